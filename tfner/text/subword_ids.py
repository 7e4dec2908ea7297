"""Splits words into the subwords that a transformer reads."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfner.core.tracing import traced
from tfner.core.vectors import changes, edges_of, following, indices_of, numbered, ranges, repeated_ids, row_ids, sum_by
from tfner.text.batches import ROW_SPECS, pad_rows, truncate
from tfner.text.splitters import NORMALISERS, SPLITTERS
from tfner.text.strings import contains
from tfner.text.windows import CENTRE_TO_CONTEXT, CONTEXT, Windows, plan_windows

_BYTES_A_SUBWORD = 8  # Roughly, after a word's first subword.


class Packing(NamedTuple):
    """Where the states of a batch lie in attention, which packs its windows into rows as wide as the longest."""

    places: tf.Tensor  # int32[states, 2]: the row and the column
    window_ids: tf.Tensor  # int32[rows, width]: the window at each place, from 1, and 0 in the padding

    def paddable(self) -> "Packing":
        """Returns a form that may be padded with zeros along any axis: padding lands in a spare row."""
        return Packing(self.places + tf.constant([1, 0]), tf.pad(self.window_ids, [[1, 0], [0, 0]]))


class Merging(NamedTuple):
    """How the subwords of each word become one state. A window's start and end marks each keep a state."""

    owners: tf.Tensor  # int32[subwords]: the merged state
    shares: tf.Tensor  # float32[subwords]: the subword's weight in that
    packing: Packing  # Of the merged states.


class SubwordFeatures(NamedTuple):
    """A batch whose subwords lie end to end."""

    ids: tf.Tensor  # int32[subwords], with each window's start and end marks
    cases: tf.Tensor  # int32[subwords]: the case of the subword's word, as `word_cases` numbers them
    positions: tf.Tensor  # int32[subwords]: within the window
    packing: Packing
    mergings: tuple[Merging, ...]  # One if the encoder merges subwords, or else none.
    firsts: tf.Tensor  # int32[batch, time]: the index of each word's first subword
    lengths: tf.Tensor  # int32[batch]

    def paddable(self) -> "SubwordFeatures":
        """Returns the batch in a form that may be padded with zeros along any axis."""
        mergings = tuple(merging._replace(packing=merging.packing.paddable()) for merging in self.mergings)
        return self._replace(packing=self.packing.paddable(), mergings=mergings)


class SubwordFeaturizer:
    """Splits words into subwords. A word that looks like a special token is plain text.

    `saved` has the `kind` of splitter, its `settings`, the ids of the `start`, `end` and `unknown` subwords, and any
    `normalisers` that come first. If it has `lowers_capitals`, a row that is all in capitals is read in lower case.
    `positions` is the most subwords that the encoder reads at once. Without `marks_case`, every word's case is 0.
    A window's centre has 256 subwords if the encoder `is_deep`, so that windows overlap less. A shallow encoder is more
    accurate with 128.
    """

    def __init__(
        self,
        saved: Mapping[str, Any],
        positions: int,
        *,
        marks_case: bool = False,
        is_deep: bool = False,
        merges: bool = False,
    ) -> None:
        self.saved = saved
        self._marks_case = marks_case
        self._merges = merges
        self.max_call_size = 2048 if tf.config.get_visible_devices("GPU") else 512  # It should fit in a CPU's cache.
        self._split = SPLITTERS[saved["kind"]](**saved["settings"])
        self._normalisers = [NORMALISERS[name] for name in saved.get("normalisers", ())]
        self.tables = [self._split.table]
        self._max_subwords = positions - 2
        # A window must hold a centre, two contexts, and a last word that is as long as a centre.
        self._context = min(CONTEXT, self._max_subwords // (2 * CENTRE_TO_CONTEXT + 2))
        self._centre = CENTRE_TO_CONTEXT * self._context
        if is_deep and 3 * self._centre + 2 * self._context <= self._max_subwords:
            self._centre *= 2
        self._traced_split = traced(self._split_words, ROW_SPECS[0])

    def split(self, words: tf.Tensor) -> tf.RaggedTensor:
        """Returns int32[words, (subwords)]. A word with no subword gets the unknown subword, and a huge word is cut."""
        return tf.RaggedTensor.from_row_splits(*self._traced_split(words), validate=False)

    def _split_words(self, words: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        distinct, rows = tf.unique(words)
        distinct = truncate(distinct)
        for normalise in self._normalisers:
            distinct = normalise(distinct)
        subwords = tf.cast(self._split(distinct), tf.int32)
        counts = tf.cast(subwords.row_lengths(), tf.int32)
        values = tf.concat([subwords.values, [self.saved["unknown"]]], axis=0)
        starts = tf.gather(tf.where(counts > 0, tf.cumsum(counts, exclusive=True), tf.size(subwords.values)), rows)
        kept = tf.gather(tf.clip_by_value(counts, 1, CENTRE_TO_CONTEXT * self._context), rows)
        indices = ranges(starts, starts + kept)
        return tf.gather(values, indices.values), indices.row_splits

    def count(self, rows: Sequence[Sequence[str]]) -> np.ndarray:
        """Counts the subwords in each row, with its start and end marks. No row may be empty."""
        sizes = self.split(tf.constant([word for row in rows for word in row])).row_lengths().numpy()
        return np.add.reduceat(sizes, np.cumsum([0, *map(len, rows[:-1])])) + 2

    def unrepresentable(self, words: Sequence[str]) -> list[str]:
        """Returns the words that get the unknown subword, or that split into more bytes than they have characters."""

        def is_lost(word: str, ids: list[int]) -> bool:
            is_in_bytes = self.saved["kind"] == "bpe" and not word.isascii() and len(ids) > len(word)
            return is_in_bytes or self.saved["unknown"] in ids

        ids = self.split(tf.constant(words, tf.string)).to_list()
        return list(itertools.compress(words, map(is_lost, words, ids)))

    def windows(self, words: tf.Tensor, lengths: tf.Tensor) -> Windows:
        """Plans the windows. If every text has too few bytes to be cut, an estimate spares splitting it twice."""
        max_unsplit_size = self._centre + 2 * self._context
        sizes = tf.strings.length(words) + 1
        totals = tf.gather(edges_of(sizes), edges_of(lengths))
        is_short = tf.reduce_all(totals[1:] - totals[:-1] <= max_unsplit_size)
        sizes = tf.cond(is_short, lambda: 1 + sizes // _BYTES_A_SUBWORD, lambda: self.split(words).row_lengths())
        return plan_windows(sizes, lengths, self._context, max_unsplit_size, self._centre)

    def encode(self, words: tf.Tensor, lengths: tf.Tensor) -> SubwordFeatures:
        """Returns the batch's features. A row that is too long for the encoder is read in several windows."""
        if self.saved.get("lowers_capitals"):
            words = _lower_capitals(words, lengths)
        subwords = self.split(words)
        windows = plan_windows(subwords.row_lengths(), lengths, self._context, max_unsplit_size=self._max_subwords)
        begins = tf.gather(subwords.row_splits, windows.starts)
        ends = tf.gather(subwords.row_splits, windows.ends)
        sizes = ends - begins + 2
        shifts = tf.cumsum(sizes, exclusive=True) + 1 - begins  # From a subword's index to its index in a window.
        firsts = subwords.row_starts() + tf.gather(shifts, windows.centres()[:, 0])
        by_window = ranges(sizes)
        owners = row_ids(by_window)
        positions = by_window.values
        # The start and end marks are read from two more places, after the last subword.
        count = tf.size(subwords.values)
        sources = tf.gather(begins - 1, owners) + positions
        sources = tf.where(tf.equal(sources, tf.gather(ends, owners)), count + 1, sources)
        sources = tf.where(tf.equal(positions, 0), count, sources)
        ids = tf.gather(tf.concat([subwords.values, [self.saved["start"], self.saved["end"]]], axis=0), sources)
        cases = tf.zeros_like(ids)
        if self._marks_case:
            cases = tf.gather(tf.pad(tf.gather(word_cases(words), row_ids(subwords)), [[0, 2]]), sources)
        packing = _pack(sizes, owners, positions)
        mergings = (_merge(row_ids(subwords), sources, owners, packing.places[:, 0]),) if self._merges else ()
        return SubwordFeatures(ids, cases, positions, packing, mergings, pad_rows(firsts, lengths), lengths)


def word_cases(words: tf.Tensor) -> tf.Tensor:
    """Returns int32[words]: 0 for no capital, 1 for a first capital, 2 for a later one, and 3 for both."""
    starts = tf.strings.regex_full_match(words, r"(?s)\p{Lu}.*")
    follows = tf.strings.regex_full_match(words, r"(?s).+\p{Lu}.*")
    return tf.cast(starts, tf.int32) + 2 * tf.cast(follows, tf.int32)


def _lower_capitals(words: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    """Lower-cases the rows with no small letter. Capitals say nothing there, and split into rare subwords.

    A row needs two words of capitals, since a lone one is more likely an abbreviation or a code.
    """
    rows = repeated_ids(lengths)

    def count(pattern: str) -> tf.Tensor:
        return tf.gather(sum_by(contains(words, pattern), rows, tf.size(lengths)), rows)

    is_in_capitals = tf.equal(count(r"\p{Ll}"), 0) & (count(r"\p{Lu}\p{Lu}") > 1)
    return tf.where(is_in_capitals, NORMALISERS["Lowercase"](words), words)


def _pack(sizes: tf.Tensor, windows: tf.Tensor, positions: tf.Tensor) -> Packing:
    """Packs windows into rows, each after the one before if there is room.

    `windows` and `positions` are int32[subwords]: each subword's window, and its position in that.
    """
    width = tf.reduce_max(sizes)
    ends = tf.scan(lambda end, size: end + size + tf.where(-end % width < size, -end % width, 0), sizes, 0)
    offsets = tf.gather(ends - sizes, windows) + positions
    places = tf.stack([offsets // width, offsets % width], axis=1)
    return Packing(places, tf.scatter_nd(places, windows + 1, [places[-1, 0] + 1, width]))


def _merge(words: tf.Tensor, sources: tf.Tensor, windows: tf.Tensor, rows: tf.Tensor) -> Merging:
    """Plans states that are half a word's first subword and half the mean of all. They stay in their subwords' rows.

    `words` has the word of each subword that `sources` points to. The others are int32[subwords], with the marks.
    """
    is_first = changes(tf.gather(tf.concat([words, [-1, -2]], axis=0), sources))
    owners = numbered(is_first) - 1
    firsts = indices_of(is_first)
    sizes = tf.gather(following(firsts, tf.size(owners)) - firsts, owners)
    shares = (tf.cast(is_first, tf.float32) + 1 / tf.cast(sizes, tf.float32)) / 2
    rows = tf.gather(rows, firsts)
    columns = tf.range(tf.size(rows)) - tf.gather(indices_of(changes(rows)), rows)
    places = tf.stack([rows, columns], axis=1)
    window_ids = tf.scatter_nd(places, tf.gather(windows, firsts) + 1, tf.reduce_max(places, axis=0) + 1)
    return Merging(owners, shares, Packing(places, window_ids))
