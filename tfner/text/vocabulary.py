"""The word and character ids of a BiLSTM."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf
import tensorflow_text

from tfner.text.windows import CONTEXT, Windows, plan_windows

UNKNOWN_WORD = 0
PADDING_CHARACTER, UNKNOWN_CHARACTER = 0, 1
LONGEST_WORD = 256  # Characters. A longer word is encoded from its beginning.
_SPELLING_LENGTH = 24


class Features(NamedTuple):
    """A padded batch. Each distinct word is looked up and spelled once."""

    places: tf.Tensor  # int32[batch, time]: which distinct word stands there
    word_ids: tf.Tensor  # int32[distinct words]
    spellings: tf.Tensor  # int32[distinct words, characters]
    lengths: tf.Tensor  # int32[batch]

    def paddable(self) -> "Features":
        """The same batch, such that zeros at the end of any axis change nothing."""
        return self


class Vocabulary:
    """Looks words up in lower case, and spells them in their own.

    Args:
        words: Distinct results of `lookup_forms`, for the ids from 1 on.
        characters: Distinct characters, for the ids from 2 on.
    """

    at_once = 8192

    def __init__(self, words: Sequence[str], characters: str) -> None:
        self.words, self.characters = words, characters
        self._word_ids = _table(tf.constant(words, tf.string), UNKNOWN_WORD)
        self._character_ids = _table(tf.constant([ord(char) for char in characters], tf.int32), UNKNOWN_CHARACTER)
        self.tables = [self._word_ids, self._character_ids]  # What an export must track.

    def windows(self, words: tf.Tensor, lengths: tf.Tensor) -> Windows:
        """The windows in which to tag these texts. With its padding, each is as large as the longest."""
        windows = plan_windows(tf.ones_like(words, tf.int32), lengths, CONTEXT)
        return windows._replace(sizes=tf.ones_like(windows.sizes) * tf.reduce_max(windows.sizes))

    def encode(self, words: tf.Tensor, lengths: tf.Tensor) -> Features:
        """The features of string[words], which are the rows of a batch end to end, `lengths` to a row."""
        distinct, rows = tf.unique(words)
        distinct = _normalise(distinct)
        code_points = tf.strings.unicode_decode(beginning(distinct, _SPELLING_LENGTH), "UTF-8")
        spellings = code_points.with_flat_values(self._character_ids.lookup(code_points.flat_values))
        word_ids = self._word_ids.lookup(tf.strings.lower(distinct, "utf-8"))
        return Features(pad_rows(rows, lengths), word_ids, spellings.to_tensor(), lengths)


def lookup_forms(words: Sequence[str]) -> list[str]:
    """The form under which `Vocabulary.encode` looks each word up."""
    forms = tf.strings.lower(_normalise(tf.constant(words, tf.string)), "utf-8")
    return [form.decode() for form in forms.numpy()]


def pad_rows(values: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    """[batch, time, ...], padded with zeros, from the rows end to end."""
    return tf.RaggedTensor.from_row_lengths(values, lengths, validate=False).to_tensor()


def _normalise(words: tf.Tensor) -> tf.Tensor:
    """One spelling for accents, which macOS stores apart, and for apostrophes, which editors curl."""
    composed = tensorflow_text.normalize_utf8(beginning(words, LONGEST_WORD), "NFC")
    return tf.strings.regex_replace(composed, "’", "'")


def beginning(words: tf.Tensor, length: int) -> tf.Tensor:
    return tf.strings.substr(words, 0, length, unit="UTF8_CHAR")


def _table(keys: tf.Tensor, unknown: int) -> tf.lookup.StaticHashTable:
    ids = np.arange(len(keys), dtype=np.int32) + unknown + 1
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, ids), unknown)
