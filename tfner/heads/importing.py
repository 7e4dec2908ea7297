"""Turns the classifier of a Hugging Face model into a linear head. It loads without TensorFlow."""

from collections.abc import Callable

import numpy as np
import scipy

from tfner.core.messages import UserError, listed, log
from tfner.core.settings import Options, Settings, option
from tfner.pretrained.classifier import Classifier
from tfner.pretrained.labels import Labels

_NEVER = 20.0  # A tag that the model lacks has the logit of O, less this.
_START_PENALTY = 1.0  # Where I-X stands in for a missing B-X, an entity should continue sooner than start again.
_MAX_IOB1_STARTS = 0.1  # The share of B- among first words. It is near 1 under BIO, and near 0 under IOB1.


class LabelOptions(Options):
    """How --source was trained."""

    source_labels: tuple[str, ...] = option(
        (), "A label for each of the model's outputs, in order, as in O,B-PER,I-PER. Default: those in its config.json."
    )
    source_scheme: str = option(
        "auto",
        "What labels with B- and I- mean. In iob1, I- starts an entity. auto tries the model on single words.",
        choices=("auto", "bio", "iob1"),
    )


def check_scheme(labels: Labels, options: LabelOptions) -> None:
    """Refuses a --source_scheme that contradicts the labels."""
    scheme = options.source_scheme
    if labels.scheme != "bio" and scheme != "auto":
        raise UserError(f"--source_scheme is {scheme!r}, but the labels are {labels.scheme}. Leave the flag out.")
    if scheme == "iob1" and _never_inside(labels):
        raise UserError(
            f"--source_scheme is 'iob1', but these types have no I- label: {listed(_never_inside(labels))}."
        )


def _never_inside(labels: Labels) -> list[str]:
    return [name for name in labels.types if f"I-{name}" not in labels.outputs]


def convert_classifier(
    classifier: Classifier, options: LabelOptions, encode: Callable[[list[str]], np.ndarray]
) -> tuple[Settings, np.ndarray]:
    """Returns the settings of a linear head, and the matrix to assign to it.

    `encode` gives float32[words, size] for words that are each a text.
    """
    from tfner.chain import TagSet

    if _is_iob1(classifier, options.source_scheme, encode):
        log.info("The model starts its entities with I-, as in IOB1. Two entities of one type that touch will be one.")
        classifier = classifier._replace(labels=classifier.labels.as_iob1())
    tags = TagSet(classifier.labels.types, classifier.labels.scheme)
    return {"scheme": tags.scheme}, np.stack([_column(classifier, tag) for tag in tags.names], axis=1)


def _is_iob1(classifier: Classifier, scheme: str, encode: Callable) -> bool:
    """Settles whether labels with B- and I- are BIO or IOB1. Decoding IOB1 as BIO would lose most entities."""
    labels = classifier.labels
    if labels.scheme != "bio" or scheme != "auto" or _never_inside(labels):
        return scheme == "iob1"
    logits = encode(classifier.words).astype(float) @ classifier.head[:-1] + classifier.head[-1]
    totals = scipy.special.softmax(logits, axis=1).sum(axis=0)
    begin, inside = (sum(totals[n] for tag, n in labels.outputs.items() if tag[0] == prefix) for prefix in "BI")
    return begin <= _MAX_IOB1_STARTS * (begin + inside)


def _column(classifier: Classifier, tag: str) -> np.ndarray:
    """Returns the weights and the bias for one of tfner's tags."""
    outputs = classifier.labels.outputs
    inner = f"I{tag[1:]}"
    if tag in outputs:
        return classifier.head[:, outputs[tag]]
    other, penalty = (inner, _START_PENALTY) if tag[0] == "B" and inner in outputs else ("O", _NEVER)
    column = classifier.head[:, outputs[other]].copy()
    column[-1] -= penalty
    return column
