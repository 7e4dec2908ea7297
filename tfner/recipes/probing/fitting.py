"""What the recipes that use a probe share: its checks, its prior and its regression."""

from typing import TYPE_CHECKING

import numpy as np

from tfner.core.messages import UserError, listed, warn_ignored
from tfner.core.settings import Options, option
from tfner.pretrained.source import open_name_encoder
from tfner.pretrained.type_names import read_wording
from tfner.recipes.base import Job, Request
from tfner.tagging.predictions import Predictions
from tfner.tagging.tagger import Tagger
from tfner.training.examples import Examples

if TYPE_CHECKING:
    from tfner.heads.priors import Prior
    from tfner.heads.probe import Regression

_MAX_WORDS = 100_000  # Each word's vector takes 15 kB, and the solver holds three copies.
_NEEDS_NAMES = (
    "type names work only with default, small, multilingual or an encoder from `pretrain --objective=names`, "
    "with --head_layers unchanged"
)


class NameOptions(Options):
    """The names of the types."""

    name_weight: float | None = option(
        None,
        "Weight of the types' names beside the examples; 0 ignores them. Default: less as the examples grow.",
        least=0,
        most=2,
        needs=("a head that starts from a probe", lambda s: s.get("head_start", "probe") == "probe"),
    )


def check_probe(request: Request) -> None:
    model = request.model
    if not model.encoder_kind.is_pretrained:
        raise UserError(
            f"--encoder is {model.encoder!r}, but a probe needs a pre-trained transformer. Leave one flag out."
        )
    if not model.head_kind.has_probe:
        raise UserError(f"--head is {model.head!r}, which a probe cannot fit. Leave one flag out.")
    if request.words > _MAX_WORDS:
        raise UserError(
            f"--train has {request.words:,} words, and the probe's limit is {_MAX_WORDS:,}. Use --recipe=finetune."
        )


def open_regression(
    job: Job, tagger: Tagger, examples: Examples, start_penalty: float = 0.0, earlier: Tagger | None = None
) -> "Regression":
    """Encodes the examples, and returns the regression that fits the tagger's head to them."""
    from tfner.heads.probe import Regression

    prior = open_prior(job, tagger, earlier)
    states = tagger.word_states([passage.words for passage in examples.all_passages])
    return Regression(tagger.network.head, prior, states, examples.all_passages, start_penalty)


def open_prior(job: Job, tagger: Tagger, earlier: Tagger | None = None) -> "Prior":
    """Returns the prior of a tagger's new head. The job keeps it, as reading the names takes a second or two."""
    from tfner.heads.names import NamesHead
    from tfner.heads.priors import Prior
    from tfner.models.name_vectors import NameEncoder
    from tfner.models.value_prototypes import ValuePrototypes

    if job.prior:
        return job.prior
    data = job.data
    encoder = tagger.network.encoder
    weight = NameOptions.pick(job.settings).name_weight
    saved = data.names_head
    # The encoder of an older `default` was not pre-trained with names, and does not lower capitals.
    if saved and (
        len(saved.weights["projection"]) != encoder.size or "lowers_capitals" not in encoder.to_files().vocabulary
    ):
        saved = None
    new_types = set(tagger.types).difference(earlier.types if earlier else ())
    only_named = new_types.difference(data.examples.labelled_types)
    if only_named and (not saved or weight == 0):
        raise UserError(
            f"--types: this run cannot read names, and these types have no example: {listed(only_named)}. "
            "Add examples, or leave out any --head_layers, --name_weight or --extend."
        )
    job.prior = Prior.of(tagger.network.head, data.examples.labelled_types, earlier.network.head if earlier else None)
    if not saved:
        for flag, value in (("name_weight", weight), ("types", data.descriptions)):
            if value:
                warn_ignored(flag, _NEEDS_NAMES)
    elif weight != 0 and new_types:
        wordings = [read_wording(label, data.descriptions.get(label, [label])[0]) for label in tagger.types]
        vectors = NameEncoder(open_name_encoder(saved.name_encoder)).of(wordings)
        prototypes = ValuePrototypes(encoder).weights([wording.values for wording in wordings])
        job.prior = job.prior.with_names(NamesHead(saved.weights), vectors, prototypes, weight)
    return job.prior


def record_sizes(examples: Examples) -> list[int]:
    """Counts the words that the encoder reads of each record."""
    return [sum(len(passage.words) for passage in row) for row in examples.passages]


def predict_from(tagger: Tagger, examples: Examples, outputs: np.ndarray) -> Predictions:
    """Returns the predictions for the examples' records, given the head's outputs for all of their words."""
    return tagger.predict(examples.records, np.split(outputs, np.cumsum(record_sizes(examples))[:-1]))
