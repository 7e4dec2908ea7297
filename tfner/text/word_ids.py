"""Turns words into the word ids and character ids that a BiLSTM reads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf
import tensorflow_text

from tfner.text.batches import pad_rows, truncate
from tfner.text.hash_buckets import HashBuckets
from tfner.text.strings import fingerprints
from tfner.text.windows import CONTEXT, Windows, plan_windows

UNKNOWN_WORD = 0
PADDING_CHARACTER = 0
UNKNOWN_CHARACTER = 1
_SPELLING_LENGTH = 24


class WordFeatures(NamedTuple):
    """A padded batch. Each distinct word is looked up and spelled once."""

    places: tf.Tensor  # int32[batch, time]: which distinct word stands there
    word_ids: tf.Tensor  # int32[distinct words]: the place in the list of words
    hashed_rows: tf.Tensor  # int32[distinct words]: the row that the word's bucket names
    counts: tf.Tensor  # int32[distinct words]: how often training sees that bucket, which only training reads
    spellings: tf.Tensor  # int32[distinct words, characters]
    lengths: tf.Tensor  # int32[batch]

    def paddable(self) -> "WordFeatures":
        """Returns the batch in a form that may be padded with zeros along any axis, which this one already is."""
        return self


class WordFeaturizer:
    """Looks each word up in lower case, and spells it in its original case.

    The distinct `words`, in their `lookup_forms`, get the ids from 1 on. Distinct `characters` get the ids from 2 on,
    or from 1 on if they are buckets. With `word_buckets`, every word gets a hashed row as well.
    """

    max_call_size = 8192

    def __init__(
        self, words: Sequence[str], characters: str | HashBuckets, word_buckets: HashBuckets | None = None
    ) -> None:
        self.words = words
        self.characters = characters
        self.word_buckets = word_buckets
        self._word_ids = _table(words, UNKNOWN_WORD, absent="")
        self.tables = [self._word_ids]
        if isinstance(characters, HashBuckets):
            self.character_count = 1 + characters.row_count
            self._character_ids = lambda code_points: 1 + characters.look_up(code_points)
        else:
            self.tables.append(_table(list(map(ord, characters)), UNKNOWN_CHARACTER, absent=-1))
            self.character_count = 2 + len(characters)
            self._character_ids = self.tables[-1].lookup

    def windows(self, words: tf.Tensor, lengths: tf.Tensor) -> Windows:
        """Plans the windows. Each counts as large as the longest, because a batch is padded to that."""
        windows = plan_windows(tf.ones_like(words, tf.int32), lengths, CONTEXT)
        return windows._replace(sizes=tf.ones_like(windows.sizes) * tf.reduce_max(windows.sizes))

    def encode(self, words: tf.Tensor, lengths: tf.Tensor) -> WordFeatures:
        distinct, rows = tf.unique(words)
        distinct = _normalise(distinct)
        code_points = tf.strings.unicode_decode(truncate(distinct, _SPELLING_LENGTH), "UTF-8")
        spellings = code_points.with_flat_values(self._character_ids(code_points.flat_values))
        forms = tf.strings.lower(distinct, "utf-8")
        word_ids = self._word_ids.lookup(forms)
        hashed_rows = counts = tf.zeros_like(word_ids)
        if self.word_buckets:
            keys = fingerprints(forms)
            hashed_rows = self.word_buckets.look_up(keys)
            counts = self.word_buckets.counts_of(keys)
        return WordFeatures(pad_rows(rows, lengths), word_ids, hashed_rows, counts, spellings.to_tensor(), lengths)


def lookup_forms(words: Sequence[str]) -> list[str]:
    """Returns the form under which `WordFeaturizer.encode` looks each word up."""
    forms = tf.strings.lower(_normalise(tf.constant(words, tf.string)), "utf-8")
    return [form.decode() for form in forms.numpy()]


def _normalise(words: tf.Tensor) -> tf.Tensor:
    """Composes accents, which macOS stores as separate characters, and straightens curly apostrophes."""
    composed = tensorflow_text.normalize_utf8(truncate(words), "NFC")
    return tf.strings.regex_replace(composed, "’", "'")


def _table(keys: Sequence[str] | Sequence[int], unknown: int, absent: str | int) -> tf.lookup.StaticHashTable:
    """Numbers the keys from after `unknown`. A table cannot be empty, so `absent` is entered as an unknown key."""
    ids = np.arange(len(keys) + 1, dtype=np.int32) + unknown
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(tf.constant([absent, *keys]), ids), unknown)
