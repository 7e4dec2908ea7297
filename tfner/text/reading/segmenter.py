"""Joins the letters of Thai, Lao, Khmer and Myanmar into the subwords of an encoder's vocabulary.

These scripts have no spaces, so each letter is split off as a word. An encoder makes nothing of single letters, as it
was pre-trained on longer subwords. Rules and redaction's repeats go by the letters, whatever the encoder.
"""

import base64
import functools

import tensorflow as tf
import tensorflow_text

from tfner.core.tracing import traced
from tfner.core.vectors import (
    as_vectors,
    changes,
    following,
    indices_of,
    numbered,
    previous,
    repeated_ids,
    row_ids,
    select,
    sum_by,
    take,
)
from tfner.corpus.scripts import UNSPACED
from tfner.text.reading.words import WORD_SPECS, Words
from tfner.text.strings import join_rows


class Segmenter:
    """Maps the `Words` of raw texts to fewer `Words`. `model` is what `segmenter_of` returns."""

    def __init__(self, model: str) -> None:
        self.table = tensorflow_text.SentencepieceTokenizer(base64.b64decode(model))
        self._traced = traced(self._segment, WORD_SPECS)

    def __call__(self, words: Words) -> Words:
        return self._traced(words)

    def _segment(self, words: Words) -> Words:
        is_letter = tf.strings.regex_full_match(words.values, UNSPACED)
        return as_vectors(tf.cond(tf.reduce_any(is_letter), lambda: self._join(words, is_letter), lambda: words))

    def _join(self, words: Words, is_letter: tf.Tensor) -> Words:
        passages = repeated_ids(words.lengths)
        touches = tf.equal(words.starts, previous(words.ends, -1)) & ~changes(passages)
        continues_run = is_letter & previous(is_letter, False) & touches
        letters = tf.where(is_letter, words.values, "")
        starts_subword = self._starts_subword(letters, ~continues_run & is_letter)
        is_mark = tf.strings.regex_full_match(letters, r"\pM")  # A subword may start with a vowel sign or a tone.
        starts_word = ~continues_run | (starts_subword & ~is_mark)

        firsts = indices_of(starts_word)
        lasts = following(firsts, tf.size(starts_word)) - 1
        values = join_rows(words.values, numbered(starts_word) - 1, tf.size(firsts))
        starts, is_break, follows_wall = take([words.starts, words.is_break, words.follows_wall], firsts)
        lengths = sum_by(starts_word, passages, tf.size(words.lengths))
        return Words(values, starts, tf.gather(words.ends, lasts), is_break, follows_wall, lengths, words.texts)

    def _starts_subword(self, letters: tf.Tensor, starts_run: tf.Tensor) -> tf.Tensor:
        """Returns bool[words]. `letters` has an empty string for any other word, and offsets here count its bytes."""
        offsets = tf.cumsum(tf.strings.length(letters), exclusive=True)
        run_offsets = select(offsets, starts_run)
        run_ids = tf.maximum(numbered(starts_run) - 1, 0)
        _, within_run, _ = self.table.tokenize_with_offsets(join_rows(letters, run_ids, tf.size(run_offsets)))
        subword_offsets = tf.gather(run_offsets, row_ids(within_run)) + tf.cast(within_run.values, tf.int32)
        return tf.searchsorted(subword_offsets, offsets, side="right") > tf.searchsorted(subword_offsets, offsets)


@functools.lru_cache(4)
def open_segmenter(model: str) -> Segmenter:
    """Training and its taggers share one, which is then traced once."""
    return Segmenter(model)
