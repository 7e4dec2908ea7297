"""`tfner.load`: opens the model in a folder, or makes one from the names of types alone, with no folder."""

import functools
import os
import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tfner.core import model_folder
from tfner.core.files import PathLike, expand_home, json_checksum
from tfner.core.messages import UserError, log
from tfner.core.process import check_not_forked, start_tensorflow
from tfner.corpus.scripts import SCRIPTS, scripts_of_vocabulary
from tfner.corpus.words import WORD_PATTERN
from tfner.models.encoders.kinds import encoder_kind
from tfner.models.options import PrecisionOptions
from tfner.pretrained.source import DEFAULT_ENCODER, Pretrained, is_packaged, open_name_encoder, open_pretrained
from tfner.pretrained.type_names import read_wording
from tfner.pretrained.vocabularies import segmenter_of
from tfner.recipes.base import Request
from tfner.recipes.plan import TRAIN
from tfner.rules.definitions import RuleSource, read_rules
from tfner.rules.rule_set import RuleSet
from tfner.tagging.tagger import UNCALIBRATED, Tagger, open_tagger
from tfner.workflows.type_list import Types, read_types

if TYPE_CHECKING:
    from tfner.heads.priors import Prior
    from tfner.heads.tags import LinearHead

_KEPT_ENCODERS = 2
_opening = threading.Lock()  # Two threads must not each open the same encoder.


def load(
    model_dir: PathLike | None = None,
    *,
    types: Types | None = None,
    encoder: PathLike | None = None,
    precision: str = "auto",
    rules: RuleSource | None = None,
) -> Tagger:
    """Opens the model in a folder, or makes one that finds the `types` by their names.

    Args:
        model_dir: The folder that `train` made.
        types: In place of a folder, the types as `train` takes them. The encoder then stays in memory, so a further
            list of types costs only a moment.
        encoder: With `types`, "default", "small", "multilingual", or the folder of one pre-trained with names.
        precision: A transformer tags in float32, unless it is stored in int8 or this is "bfloat16" or "int8". One that
            tags in int8 is also saved in it.
        rules: A file of rules or a list of dicts. They apply besides any that were saved with the model.

    >>> tfner.load("model").types
    ('LOC', 'PER')
    """
    if (model_dir is None) == (types is None):
        raise UserError("give either --model_dir or --types.")
    if model_dir is None:
        descriptions = read_types(types)
        added_rules = named_rules(rules)
        named = open_named(DEFAULT_ENCODER if encoder is None else os.fspath(encoder), precision)
        return named.tagger(descriptions, added_rules)
    if encoder is not None:
        raise UserError("--encoder needs --types, as a model folder has its own. Leave one flag out.")
    return open_tagger(model_folder.read_model(Path(model_dir)), precision, read_rules(rules))


def named_rules(rules: RuleSource | None) -> RuleSet:
    """Reads rules as `NamedEncoder.tagger` takes them."""
    return RuleSet().plus(read_rules(rules), WORD_PATTERN)


def open_named(encoder: str, precision: str) -> "NamedEncoder":
    """Returns an encoder that reads names. The last few stay open, unless their folders change."""
    precision = PrecisionOptions(precision).precision.replace("auto", "float32")
    state = ""
    if not is_packaged(encoder):
        folder = expand_home(encoder)
        if not model_folder.holds_model(folder):
            raise _cannot_read_names(encoder)
        state = json_checksum(model_folder.read_manifest(folder, "--encoder").manifest)
    check_not_forked()
    with _opening:
        return _open_named(encoder, precision, state)


@functools.lru_cache(_KEPT_ENCODERS)
def _open_named(encoder: str, precision: str, state: str) -> "NamedEncoder":
    source = open_pretrained(encoder)
    if not source.names_head:
        raise _cannot_read_names(encoder)
    return NamedEncoder(source, precision)


def _cannot_read_names(encoder: str) -> UserError:
    return UserError(
        f"--encoder: {encoder} cannot read names. Use default, small, multilingual, or a folder from "
        "`tfner pretrain --objective=names`."
    )


class NamedEncoder:
    """A frozen encoder with all that turns a list of types into a tagger, as `train` would without examples."""

    def __init__(self, source: Pretrained, precision: str) -> None:
        assert source.names_head
        name_source = open_name_encoder(source.names_head.name_encoder)
        plan = TRAIN.plan(Request({"head_layers": source.names_layers}, has_examples=False))
        start_tensorflow(encoder_kind(DEFAULT_ENCODER).tagging_environment)
        from tfner.heads.names import NamesHead
        from tfner.models.encoders.transformer import TransformerEncoder
        from tfner.models.name_vectors import NameEncoder
        from tfner.models.network import Network
        from tfner.models.precision import warn_if_emulated
        from tfner.models.value_prototypes import ValuePrototypes
        from tfner.tagging.shared_finder import SharedGraphs

        warn_if_emulated(precision)
        log.warning(UNCALIBRATED)
        encoder = TransformerEncoder.create(source, plan.settings, Counter()).frozen(precision)
        unknown_scripts = sorted(SCRIPTS.keys() - scripts_of_vocabulary(encoder.pretrained_words()))
        self._graphs = SharedGraphs(functools.partial(Network, plan.model, encoder=encoder), unknown_scripts)
        self._names = NameEncoder(name_source)
        self._values = ValuePrototypes(encoder)
        self._head = NamesHead(source.names_head.weights)
        self._segmenter = segmenter_of(source.vocabulary)
        self._training = {"recipe": plan.recipe.name, "start_penalty": plan.settings["start_penalty"]}

    def prior(self, head: "LinearHead", descriptions: Mapping[str, Sequence[str]]) -> "Prior":
        from tfner.heads.priors import Prior

        wordings = [read_wording(label, descriptions[label][0]) for label in head.types]
        prototypes = self._values.weights([wording.values for wording in wordings])
        return Prior.of(head, (), None).with_names(self._head, self._names.of(wordings), prototypes, None)

    def tagger(self, descriptions: Mapping[str, Sequence[str]], rules: RuleSet | None = None) -> Tagger:
        """Takes each label's descriptions, as `read_types` returns them."""
        from tfner.tagging.shared_finder import SharedFinder

        network = self._graphs.new_network(sorted(descriptions))
        network.head.assign(self.prior(network.head, descriptions).names_alone())
        network.head.penalise_starts(self._training["start_penalty"])
        return Tagger(
            network,
            WORD_PATTERN,
            segmenter=self._segmenter,
            unknown_scripts=self._graphs.unknown_scripts,
            rules=rules or RuleSet(),
            training=dict(self._training),
            _finder=SharedFinder(network, self._graphs),
        )
