"""Hugging Face's tokenizers in graph ops. A splitter maps string[words] to subword ids, int[words, (subwords)]."""

import base64
import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_text

from tfner.core.vectors import following, indices_of, previous, repeated_ids
from tfner.text.strings import characters, split_at
from tfner.text.unicode import normalise

_SPACE = r"\t-\r \x85\xa0\x{1680}\x{2000}-\x{200a}\x{2028}\x{2029}\x{202f}\x{205f}\x{3000}"
# GPT-2's pattern without its look-ahead, which RE2 lacks and which matters only in a run of white space.
_CHUNK = rf"'s|'t|'re|'ve|'m|'ll|'d| ?\p{{L}}+| ?\p{{N}}+| ?[^{_SPACE}\p{{L}}\p{{N}}]+|[{_SPACE}]+"
_PUNCTUATION = r"!-/:-@\[-`{-~\p{P}"
_IDEOGRAPHS = (
    r"\x{3400}-\x{4dbf}\x{4e00}-\x{9fff}\x{f900}-\x{faff}\x{20000}-\x{2a6df}\x{2a700}-\x{2b81f}\x{2b920}-\x{2ceaf}"
    r"\x{2f800}-\x{2fa1f}"
)


class BytePairs:
    """RoBERTa's byte-level byte-pair encoding. Each word is split as if a space came before it.

    `byte_ids` has the ids of the 256 bytes. `merges` has the ids of (left, right, merged) subwords, by priority.
    """

    def __init__(self, byte_ids: Sequence[int], merges: Sequence[Sequence[int]]) -> None:
        left, right, merged = np.array(merges, np.int64).reshape(-1, 3).T
        pairs, ranks = np.unique(np.append(left << 32 | right, -1), return_index=True)  # A table cannot be empty.
        self._no_merge = len(merged)
        self.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(pairs, ranks), self._no_merge)
        self._byte_ids = tf.constant(byte_ids, tf.int64)
        self._merged = tf.constant(np.append(merged, 0))

    def __call__(self, words: tf.Tensor) -> tf.RaggedTensor:
        spaced = " " + words
        chunks = split_at(spaced, _CHUNK)
        data = tf.io.decode_raw(tf.strings.reduce_join(spaced), tf.uint8)
        ids = tf.gather(self._byte_ids, tf.cast(data, tf.int32))
        chunk_ids = repeated_ids(tf.strings.length(chunks.values))
        shapes = (tf.TensorShape([None]), tf.TensorShape([None]), tf.TensorShape([]))
        ids, chunk_ids, _ = tf.while_loop(lambda _, __, merged: merged, self._merge, (ids, chunk_ids, True), shapes)
        splits = tf.searchsorted(chunk_ids, tf.cast(chunks.row_splits, tf.int32))
        return tf.RaggedTensor.from_row_splits(ids, splits, validate=False)

    def _merge(self, ids: tf.Tensor, chunk_ids: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Applies each chunk's highest-priority merge wherever it occurs. `chunk_ids` has each subword's chunk."""
        positions = tf.range(tf.size(ids))
        ranks = self.table.lookup(ids * 2**32 + following(ids, 0))
        has_next = tf.equal(chunk_ids, following(chunk_ids, -1))
        ranks = tf.where(has_next, ranks, tf.constant(self._no_merge, tf.int64))
        best_ranks = tf.gather(tf.math.segment_min(ranks, chunk_ids), chunk_ids)
        is_best = tf.equal(ranks, best_ranks) & (ranks < self._no_merge)
        # In "aaa" two pairs overlap, and the first wins: every other pair of a run merges.
        runs = tf.cumsum(tf.cast(~is_best, tf.int32), exclusive=True)
        merges = is_best & tf.equal((positions - tf.gather(tf.math.segment_min(positions, runs), runs)) % 2, 0)
        kept = indices_of(~previous(merges, False))
        ids = tf.where(merges, tf.gather(self._merged, ranks), ids)
        return tf.gather(ids, kept), tf.gather(chunk_ids, kept), tf.reduce_any(merges)


@dataclasses.dataclass
class WordPieces:
    """BERT's normaliser and WordPiece. The fields have the names that they have in `tokenizer.json`."""

    vocab: Mapping[str, int]
    unk_token: str
    continuing_subword_prefix: str
    max_input_chars_per_word: int
    handle_chinese_chars: bool
    strip_accents: bool
    lowercase: bool

    def __post_init__(self) -> None:
        entries = tf.lookup.KeyValueTensorInitializer(list(self.vocab), list(self.vocab.values()), tf.string, tf.int64)
        self.table = tf.lookup.StaticHashTable(entries, -1)
        self._tokenizer = tensorflow_text.WordpieceTokenizer(
            self.table,
            self.continuing_subword_prefix,
            max_bytes_per_word=4 * self.max_input_chars_per_word,
            unknown_token=self.unk_token,
        )

    def __call__(self, words: tf.Tensor) -> tf.RaggedTensor:
        replace = tf.strings.regex_replace
        words = replace(replace(words, r"[\t\n\r\p{Z}]", " "), r"[\p{Cc}\p{Cf}\p{Co}\x{fffd}]", "")
        if self.handle_chinese_chars:
            words = replace(words, f"[{_IDEOGRAPHS}]", r" \0 ")
        if self.strip_accents:
            words = replace(normalise(words, "NFD"), r"\p{Mn}", "")
        if self.lowercase:
            words = _lower_by_letter(words)
        parts = tf.strings.split(replace(words, f"[{_PUNCTUATION}]", r" \0 "))
        is_too_long = characters(parts.values) > self.max_input_chars_per_word
        parts = parts.with_values(tf.where(is_too_long, " ", parts.values))  # A space becomes the unknown subword.
        return self._tokenizer.tokenize(parts).merge_dims(1, 2)


class SentencePieces:
    def __init__(self, model: str) -> None:
        self.table = tensorflow_text.SentencepieceTokenizer(base64.b64decode(model))

    def __call__(self, words: tf.Tensor) -> tf.RaggedTensor:
        return self.table.tokenize(words)


def _lower_by_letter(words: tf.Tensor) -> tf.Tensor:
    """Lower-cases each letter by itself, as Hugging Face's tokenizers do, so no sigma becomes a final sigma."""
    return tf.strings.lower(tf.strings.regex_replace(words, "Σ", "σ"), "utf-8")


SPLITTERS: dict[str, Any] = {"bpe": BytePairs, "wordpiece": WordPieces, "sentencepiece": SentencePieces}
NORMALISERS: dict[str, Callable[[tf.Tensor], tf.Tensor]] = {  # By their names in Hugging Face's tokenizers.
    **{form: functools.partial(normalise, form=form) for form in ("NFC", "NFD", "NFKC", "NFKD")},
    "Lowercase": _lower_by_letter,
    "StripAccents": lambda words: tf.strings.regex_replace(words, r"\p{M}", ""),
}
