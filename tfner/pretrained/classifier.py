"""Opens a fine-tuned Hugging Face model for token classification: an encoder, a linear head and its labels."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tfner.core import model_folder
from tfner.core.files import expand_home
from tfner.core.messages import UserError, counted, listed, quoted
from tfner.pretrained.bert_family import Pretrained
from tfner.pretrained.hugging_face import Checkpoint, open_checkpoint
from tfner.pretrained.labels import Labels, read_labels

_KERNEL = "classifier.weight"
_BIAS = "classifier.bias"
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
    flag = "--source_labels" if names else "--source"
    own = checkpoint.config.id2label
    names = names or [own[output] for output in sorted(own)]
    if len(names) != head.shape[1]:
        raise UserError(
            f"{flag}: the model has {counted(head.shape[1], 'output')} and {counted(len(names), 'label')}. "
            "Give --source_labels a label for each output, in order."
        )
    return Classifier(checkpoint.encoder, head, read_labels(names, flag), _sample_words(checkpoint.tokenizer))


def _read_head(checkpoint: Checkpoint) -> np.ndarray:
    """Refuses any head but transformers' own, since leaving out a CRF or a further layer would change the tags."""
    weights = checkpoint.other_weights
    encoder = checkpoint.encoder
    if extra := [name for name in weights if name not in (_KERNEL, _BIAS) and not _UNUSED.fullmatch(name)]:
        found = f"has weights that tfner cannot run: {quoted(listed(extra))}"
    elif _KERNEL not in weights or _BIAS not in weights:
        found = "has no classifier"
    elif weights[_KERNEL].shape != (*weights[_BIAS].shape, encoder.architecture.size):
        found = "has a classifier that does not read the last layer"
    else:
        return np.vstack([weights[_KERNEL].T, weights[_BIAS]]).astype(np.float32)
    raise UserError(f"--source: {encoder.name} {found}. To use its encoder, give it to `tfner train` as --encoder.")


def _sample_words(tokenizer: Any) -> list[str]:
    subwords = (tokenizer.decode([subword]).strip(" ▁Ġ") for subword in range(tokenizer.get_vocab_size()))
    words = [subword for subword in subwords if subword.isalpha()]
    return words[:: max(len(words) // _SAMPLE_WORDS, 1)]
