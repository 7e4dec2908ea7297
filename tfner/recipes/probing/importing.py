"""The recipe of `tfner import`: the head is that of a Hugging Face model, and nothing is trained."""

import numpy as np
import scipy

from tfner.core.messages import UserError, listed, log
from tfner.core.process import start_tensorflow
from tfner.core.settings import Options, option
from tfner.corpus.words import PATTERNS
from tfner.pretrained.classifier import Classifier
from tfner.recipes.base import FitResult, Job, Recipe, RecipeOptions, Request
from tfner.recipes.probing.logistic_regression import assign_head
from tfner.recipes.probing.priors import logits_of

_NEVER = 20.0  # A tag that the model lacks has the logit of O, less this.
_START_PENALTY = 1.0  # Where I-X stands in for a missing B-X, an entity should continue sooner than start again.
_MAX_IOB1_STARTS = 0.1  # The share of B- among first words. It is near 1 under BIO, and near 0 under IOB1.


class SourceOptions(Options):
    """How --source was trained."""

    source_labels: tuple[str, ...] = option(
        (), "A label for each of the model's outputs, in order, as in O,B-PER,I-PER. Default: those in its config.json."
    )
    source_scheme: str = option(
        "auto",
        "What labels with B- and I- mean. In iob1, I- starts an entity. auto tries the model on single words.",
        choices=("auto", "bio", "iob1"),
    )
    splitting: str = option(
        "auto",
        "How raw text is split. auto is compounds, which keeps Jean-Luc whole, unless --dev needs finer words.",
        choices=("auto", *PATTERNS),
    )


class Importing(Recipe):
    name, options = "import", (RecipeOptions,)

    def resolve(self, request: Request) -> tuple[dict[str, object], set[str]]:
        """Of its group of settings, only --target_recall applies to a head that is not trained."""
        settings, used = super().resolve(request)
        return settings, used - {"recipe", "start_penalty"}

    def fit(self, job: Job) -> FitResult:
        tagger, classifier = job.new_tagger(), job.data.classifier
        assert classifier
        assign_head(tagger, np.stack([_column(classifier, tag) for tag in tagger.network.tags.names], axis=1))
        return FitResult(tagger)


def with_scheme(classifier: Classifier, scheme: str) -> Classifier:
    """Settles whether labels with B- and I- are BIO or IOB1. Decoding IOB1 as BIO would lose most entities."""
    labels = classifier.labels
    if labels.scheme != "bio":
        if scheme != "auto":
            raise UserError(f"--source_scheme is {scheme!r}, but the labels are {labels.scheme}. Leave the flag out.")
        return classifier
    never_inside = [name for name in labels.types if f"I-{name}" not in labels.outputs]
    if scheme == "iob1" and never_inside:
        raise UserError(f"--source_scheme is 'iob1', but these types have no I- label: {listed(never_inside)}.")
    if scheme == "bio" or never_inside or (scheme == "auto" and share_of_starts(classifier) > _MAX_IOB1_STARTS):
        return classifier
    log.info("The model starts its entities with I-, as in IOB1. Two entities of one type that touch will be one.")
    return classifier._replace(labels=labels.as_iob1())


def share_of_starts(classifier: Classifier) -> float:
    """Returns the share of B- in the probability that the model gives to entities, over texts of a single word."""
    source, outputs = classifier.encoder, classifier.labels.outputs
    start_tensorflow()
    import tensorflow as tf

    from tfner.models.encoders.transformer import TransformerEncoder

    encoder = TransformerEncoder(
        {"encoder": source.name}, source.architecture, source.vocabulary, source.read_weights()
    )
    states = encoder(encoder.featurizer.encode(tf.constant(classifier.words), tf.ones(len(classifier.words), tf.int32)))
    totals = scipy.special.softmax(logits_of(classifier.head, states[:, 0].numpy().astype(float)), axis=1).sum(axis=0)
    begin, inside = (sum(totals[output] for tag, output in outputs.items() if tag[0] == prefix) for prefix in "BI")
    return float(begin / (begin + inside))


def _column(classifier: Classifier, tag: str) -> np.ndarray:
    """Returns the weights and the bias for one of tfner's tags."""
    outputs, inner = classifier.labels.outputs, f"I{tag[1:]}"
    if tag in outputs:
        return classifier.head[:, outputs[tag]]
    other, penalty = (inner, _START_PENALTY) if tag[0] == "B" and inner in outputs else ("O", _NEVER)
    column = classifier.head[:, outputs[other]].copy()
    column[-1] -= penalty
    return column
