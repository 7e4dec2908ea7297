"""Finds a model's own entities among words.

It batches the passages by length, runs the network, has the head decode, and maps word positions back to offsets.
Decoding holds about fifteen numbers for each output of the head, so a batch has a limited number of outputs. A passage
with more is decoded in sections: each looks some way ahead, and the next starts where no entity is cut.
"""

import functools
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import tensorflow as tf

from tfner.core.tracing import traced
from tfner.core.vectors import select
from tfner.heads.calibration import Calibration
from tfner.models.network import Network
from tfner.tagging.unread import Unread
from tfner.text.batches import ROW_SPECS, pad_rows
from tfner.text.reading.spans import Entities, concatenate, without_overlaps
from tfner.text.reading.words import WORD_SPECS, Words
from tfner.text.windows import CONTEXT

_MAX_BATCH_WORDS = 8192  # Padding included.
_MAX_OUTPUTS = 1 << 23
_MIN_SECTION_WORDS = 1024
_LOOKAHEAD = 128  # Words. What follows them has next to no effect on the entities before them.
_NUMBER = tf.TensorSpec([])
# XLA takes over a second to compile each shape. That pays for many steps of long texts.
_LONG_TEXT_WORDS = 500
_MAX_PLAIN_STEPS = 10_000


class Finder:
    """A network's functions for tagging. Each is traced on its first call, and takes tensors or arrays."""

    def __init__(self, network: Network, multiline_types: Sequence[str], unknown_scripts: Sequence[str]) -> None:
        self.network = network
        self.multiline_types = multiline_types
        self.unread = Unread(unknown_scripts, network.head.types)
        self._head = network.head
        self._section_words = section_words(network.head.width)
        self._batch_words = min(_MAX_BATCH_WORDS, self._section_words)

        # These take rows of words end to end and their lengths, and return a vector for each word.
        self.outputs = traced(functools.partial(self.outputs_with, network.head), *ROW_SPECS)
        self._states = traced(network.word_states, *ROW_SPECS)
        self._traced_probabilities = traced(self._probabilities, *ROW_SPECS, WORD_SPECS.is_break, _NUMBER)
        self._traced_find = functools.cache(self._trace_find)

    def find(self, words: Words, caution: tf.Tensor, calibration: Calibration, xla: bool | None) -> Entities:
        """Returns the entities. The words' values may be the head's outputs, float32[words, width], or strings.

        `caution` is as `Head.with_caution` takes it. `xla` says whether to compile the decoder. None decides by the
        texts, which a trace cannot do.
        """
        calls = self._plan_calls(words) if xla is None else {xla: tf.ones_like(words.lengths, tf.bool)}
        parts = [
            self._traced_find(choice, len(words.values.shape) == 2)(words, is_wanted, caution, calibration)
            for choice, is_wanted in calls.items()
        ]
        return parts[0] if len(parts) == 1 else concatenate(parts).sorted()

    def states(self, words: np.ndarray, lengths: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Yields each row's place among the words and its states, float32[words, size], from the shortest row on."""
        return self._in_batches(lengths, lambda indices, sizes: self._states(words[indices], sizes))

    def probabilities(
        self, words: np.ndarray, lengths: np.ndarray, is_break: np.ndarray, temperature: float
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Like `states`, for `Head.probabilities`. A very long row is read in sections."""
        size = self._section_words
        return self._in_batches(
            np.array([min(size, length - start) for length in lengths for start in range(0, length, size)], np.int32),
            lambda indices, sizes: self._traced_probabilities(words[indices], sizes, is_break[indices], temperature),
        )

    def _in_batches(self, lengths: np.ndarray, function: Callable) -> Iterator[tuple[slice, np.ndarray]]:
        """Calls `function(word indices, lengths)` on rows of similar length, so that only one batch is in memory."""
        batches: list[list[int]] = []
        for row in np.argsort(lengths, kind="stable"):
            if not batches or (len(batches[-1]) + 1) * lengths[row] > self._batch_words:
                batches.append([])
            batches[-1].append(row)
        ends = lengths.cumsum()
        for batch in batches:
            places = tuple(slice(ends[row] - lengths[row], ends[row]) for row in batch)
            values = function(np.r_[places], lengths[batch]).numpy()
            yield from zip(places, np.split(values, lengths[batch].cumsum()[:-1]), strict=True)

    def _plan_calls(self, words: Words) -> dict[bool, np.ndarray]:
        """Returns bool[passages] for those to decode under XLA, and for those not to. No text is in both."""
        lengths = words.lengths.numpy()
        texts = words.texts.numpy()
        is_long = lengths > _LONG_TEXT_WORDS
        steps = np.sum(lengths[is_long] / np.maximum(self._batch_words // lengths[is_long], 1))
        if self._head.is_slow_without_xla or steps <= _MAX_PLAIN_STEPS:
            return {self._head.is_slow_without_xla: np.ones(len(texts), bool)}
        uses_xla = np.isin(texts, texts[is_long])
        return {choice: uses_xla == choice for choice in set(uses_xla.tolist())}

    def outputs_with(self, head: Callable, words: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        """Is `outputs` before tracing, with a function from states to outputs in place of the network's head."""
        outputs = self.network.word_outputs(words, lengths, head)
        return self._head.exclude(outputs, self.unread.is_excluded(words)) if self.unread.unknown_scripts else outputs

    def find_specs(self, *, has_outputs: bool = False) -> tuple:
        """Returns the specs of the tensors that `find_with` takes."""
        words = WORD_SPECS._replace(values=tf.TensorSpec([None, self._head.width])) if has_outputs else WORD_SPECS
        return words, tf.TensorSpec([None], tf.bool), tf.TensorSpec([None]), Calibration(_NUMBER, _NUMBER)

    def _trace_find(self, xla: bool, has_outputs: bool) -> Callable:
        return traced(functools.partial(self.find_with, self.outputs, xla), *self.find_specs(has_outputs=has_outputs))

    def find_with(
        self,
        outputs_of: Callable,
        xla: bool,
        words: Words,
        is_wanted: tf.Tensor,
        caution: tf.Tensor,
        calibration: Calibration,
    ) -> Entities:
        """Is `find` before tracing, with a function in place of `outputs`.

        It tags the passages from the longest to the shortest, so that a long one causes its neighbours no padding.
        """
        head = self._head
        decode = functools.partial(head.decode, calibration=calibration, xla=xla)
        offsets = tf.cumsum(words.lengths, exclusive=True)
        sizes = tf.where(is_wanted, words.lengths, 0)
        order = tf.argsort(sizes, direction="DESCENDING")[: tf.math.count_nonzero(sizes, dtype=tf.int32)]

        def word_outputs(indices: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
            values = tf.gather(words.values, indices)
            outputs = outputs_of(values, lengths) if values.dtype == tf.string else values
            outputs = head.with_caution(outputs, tf.gather(caution, indices), calibration)
            return head.exclude(outputs, tf.gather(words.is_break, indices), self.multiline_types)

        def tag_batch(waiting: tf.Tensor, found: tf.Tensor, scores: tf.Tensor) -> tuple[tf.Tensor, ...]:
            """Appends to `found`, int32[entities, 4]: the passage, the first and last word among all, and the type."""
            count = tf.maximum(self._batch_words // sizes[waiting[0]], 1)
            passages = waiting[:count]
            begins = tf.gather(offsets, passages)
            lengths = tf.gather(sizes, passages)
            indices = tf.ragged.range(begins, begins + lengths).values
            spans, probabilities = decode_in_sections(word_outputs, decode, indices, lengths, self._section_words)
            rows, starts, ends, types = tf.unstack(spans, 4, axis=1)
            shifts = tf.gather(begins, rows)
            new = tf.stack([tf.gather(passages, rows), shifts + starts, shifts + ends - 1, types], axis=1)
            return waiting[count:], tf.concat([found, new], axis=0), tf.concat([scores, probabilities], axis=0)

        _, found, scores = tf.while_loop(
            lambda waiting, *_: tf.size(waiting) > 0,
            tag_batch,
            (order, tf.zeros([0, 4], tf.int32), tf.zeros([0])),
            (tf.TensorShape([None]), tf.TensorShape([None, 4]), tf.TensorShape([None])),
            parallel_iterations=2,  # One batch is encoded while a single thread decodes the one before.
        )
        passages, firsts, lasts, types = tf.unstack(found, axis=1)
        starts = tf.gather(words.starts, firsts)
        ends = tf.gather(words.ends, lasts)
        entities = Entities(tf.gather(words.texts, passages), starts, ends, types, scores)
        # A break alone is no entity, and an entity may enclose an aside that has one of its own.
        return without_overlaps(entities.where(starts < ends))

    def _probabilities(
        self, words: tf.Tensor, lengths: tf.Tensor, is_break: tf.Tensor, temperature: tf.Tensor
    ) -> tf.Tensor:
        outputs = self._head.exclude(self.outputs(words, lengths), is_break, self.multiline_types)
        padded = self._head.probabilities(pad_rows(outputs, lengths), lengths, temperature)
        return select(padded, tf.sequence_mask(lengths))


def section_words(width: int) -> int:
    """Returns the most words that are decoded at once. It is a power of two, to which XLA would pad them anyway."""
    return max(1 << (_MAX_OUTPUTS // width).bit_length() - 1, _MIN_SECTION_WORDS)


def decode_in_sections(
    word_outputs: Callable, decode: Callable, words: tf.Tensor, lengths: tf.Tensor, size: int
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns what `decode(padded outputs, lengths)` does, for one text of any length or several that fit in `size`.

    `words` is [words], for the texts end to end. `word_outputs` turns a slice of it, and its lengths, into outputs.
    """
    total = tf.size(words)

    def add_section(start: tf.Tensor, spans: tf.Tensor, scores: tf.Tensor) -> tuple[tf.Tensor, ...]:
        first = tf.maximum(start - CONTEXT, 0)
        end = tf.minimum(start + size, total)
        # Several texts make one section, so only the length of a lone text ever changes here.
        up_to_end = lengths - (total - end)
        outputs = word_outputs(words[first:end], up_to_end - first)[start - first :]
        decoded = up_to_end - start
        found, probabilities = decode(pad_rows(outputs, decoded), decoded)

        limit = tf.where(end < total, size - _LOOKAHEAD, size)
        is_kept = (found[:, 2] <= limit) | tf.equal(found[:, 1], 0)  # An entity that fills a section cannot wait.
        limit = tf.reduce_max(tf.concat([[limit], select(found[:, 2], is_kept)], axis=0))
        following = tf.reduce_min(tf.concat([[limit], select(found[:, 1], ~is_kept)], axis=0))
        spans = tf.concat([spans, select(found, is_kept) + start * tf.constant([0, 1, 1, 0])], axis=0)
        return start + following, spans, tf.concat([scores, select(probabilities, is_kept)], axis=0)

    return tf.while_loop(
        lambda start, *_: start < total,
        add_section,
        (0, tf.zeros([0, 4], tf.int32), tf.zeros([0])),
        (tf.TensorShape([]), tf.TensorShape([None, 4]), tf.TensorShape([None])),
        parallel_iterations=1,
    )[1:]
