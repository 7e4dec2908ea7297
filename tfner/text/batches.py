"""What every encoder's input has in common: rows of words laid end to end, and the featurizer that encodes them."""

from typing import Any, Protocol

import tensorflow as tf

from tfner.text.windows import Windows

MAX_WORD_CHARACTERS = 256  # A longer word is encoded from its beginning.
# A batch travels without padding: the words of all rows end to end, and the number of words in each row.
ROW_SPECS = (tf.TensorSpec([None], tf.string), tf.TensorSpec([None], tf.int32))


class Featurizer(Protocol):
    """Turns words into an encoder's input. It uses only graph ops, so training, tagging and the export all share it."""

    tables: list[Any]  # The lookup tables, which an export must track.
    max_call_size: int  # In tagging, one call of the encoder reads windows of about this total size.

    def windows(self, words: tf.Tensor, lengths: tf.Tensor) -> Windows:
        """Plans the windows in which to tag these texts."""

    def encode(self, words: tf.Tensor, lengths: tf.Tensor) -> Any:
        """Returns a named tuple of tensors with `lengths`, and a method `paddable` as `WordFeatures` has."""


def pad_rows(values: tf.Tensor, lengths: tf.Tensor, padding: object = None) -> tf.Tensor:
    """Turns rows that lie end to end into [batch, time, ...]. The default padding is zero, or the empty string."""
    return tf.RaggedTensor.from_row_lengths(values, lengths, validate=False).to_tensor(padding)


def truncate(words: tf.Tensor, characters: int = MAX_WORD_CHARACTERS) -> tf.Tensor:
    return tf.strings.substr(words, 0, characters, unit="UTF8_CHAR")
