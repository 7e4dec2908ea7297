"""Opens a fine-tuned Hugging Face model for token classification: an encoder, a linear head and its labels."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tfner.core import model_folder
from tfner.core.files import expand_home
from tfner.core.messages import UserError, counted, listed, quoted
from tfner.pretrained.hugging_face import Checkpoint, open_checkpoint
from tfner.pretrained.labels import Labels, read_labels
from tfner.pretrained.source import Pretrained, from_checkpoint

_HEAD = ("classifier.weight", "classifier.bias")
_UNUSED = re.compile(r"(pooler|cls|lm_head)\..*|embeddings\.(position|token_type)_ids")  # transformers skips them too.
_SAMPLE_WORDS = 256


class Classifier(NamedTuple):
    encoder: Pretrained
    head: np.ndarray  # float32[size + 1, outputs], whose last row is the bias.
    labels: Labels
    words: list[str]  # A sample of the words in its vocabulary.


def open_classifier(name: str, names: Sequence[str] = ()) -> Classifier:
    """Finds and checks the model that --source names. `names` take the place of its own labels."""
    if model_folder.holds_model(expand_home(name)):
        raise UserError(f"--source: {name} is a tfner model already. Use it as it is.")

    def check_task(config: Any) -> None:
        if not all(each.endswith("ForTokenClassification") for each in config.architectures or ()):
            raise UserError(
                f"--source: {quoted(name)} is a {listed(config.architectures)}, and not a model for token "
                "classification. To use its encoder, give it to `tfner train` as --encoder."
            )

    checkpoint = open_checkpoint(name, "--source", check_task)
    head = _read_head(checkpoint)
    flag, own = "--source_labels" if names else "--source", checkpoint.config.id2label
    names = names or [own[output] for output in sorted(own)]
    if len(names) != head.shape[1]:
        raise UserError(
            f"{flag}: the model has {counted(head.shape[1], 'output')} and {counted(len(names), 'label')}. "
            "Give --source_labels a label for each output, in order."
        )
    return Classifier(from_checkpoint(checkpoint), head, read_labels(names, flag), _sample_words(checkpoint))


def _read_head(checkpoint: Checkpoint) -> np.ndarray:
    """Refuses any head but transformers' own, since leaving out a CRF or a further layer would change the tags."""
    weights, size = checkpoint.other_weights, checkpoint.architecture.size
    if extra := [name for name in weights if name not in _HEAD and not _UNUSED.fullmatch(name)]:
        found = f"has weights that tfner cannot run: {quoted(listed(extra))}"
    elif not weights.keys() >= set(_HEAD):
        found = "has no classifier"
    elif weights[_HEAD[0]].shape != (*weights[_HEAD[1]].shape, size):
        found = "has a classifier that does not read the last layer"
    else:
        return np.vstack([weights[_HEAD[0]].T, weights[_HEAD[1]]]).astype(np.float32)
    raise UserError(f"--source: {checkpoint.name} {found}. To use its encoder, give it to `tfner train` as --encoder.")


def _sample_words(checkpoint: Checkpoint) -> list[str]:
    tokenizer = checkpoint.tokenizer
    pieces = (tokenizer.decode([piece]).strip(" ▁Ġ") for piece in range(tokenizer.get_vocab_size()))
    words = [piece for piece in pieces if piece.isalpha()]
    return words[:: max(len(words) // _SAMPLE_WORDS, 1)]
