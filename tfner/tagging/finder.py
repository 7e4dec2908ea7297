"""Finds a model's own entities among words.

It batches the passages by length, runs the network, decodes, and maps word positions back to offsets. Decoding holds
about fifteen numbers for each word and tag, so a batch has a limited number of logits. A passage with more is decoded
in sections: each looks some way ahead, and the next starts where no entity is cut.
"""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfner.chain.compiling import using_xla
from tfner.core.tracing import traced
from tfner.core.vectors import select
from tfner.models.decoder import Decoder
from tfner.models.network import Network
from tfner.tagging.unread import Unread
from tfner.text.batches import ROW_SPECS, pad_rows
from tfner.text.reading.spans import Entities, concatenate, without_overlaps
from tfner.text.reading.words import WORD_SPECS, Words
from tfner.text.windows import CONTEXT

_MAX_BATCH_WORDS = 8192
_MAX_LOGITS = 1 << 23
_MIN_SECTION_WORDS = 1024
_LOOKAHEAD = 128  # Words. What follows them has next to no effect on the path before them.
_FORBIDDEN = -1e5  # The logit of a tag that a word cannot have. It is below any that a head gives.
_NUMBER = tf.TensorSpec([])
# XLA takes over a second to compile each shape. That pays for many steps of long texts, and for a CRF with many tags.
_LONG_TEXT_WORDS = 500
_MAX_PLAIN_STEPS = 10_000
_MAX_PLAIN_CRF_TAGS = 64


class Decoding(NamedTuple):
    """The settings of one call. `Tagger` describes the first two."""

    temperature: float | tf.Tensor = 1.0
    outside_bias: float | tf.Tensor = 0.0
    xla: bool | None = None  # Whether to compile the decoder. None decides by the texts, which a trace cannot do.


class Finder:
    """A network's functions for tagging. Each is traced on its first call, and takes tensors or arrays."""

    def __init__(self, network: Network, multiline_types: Sequence[str], unread: Unread) -> None:
        tags = network.tags
        self._network = network
        self._decoder = network.decoder
        self._unread = unread
        self.section_words = section_words(len(tags))
        self.batch_words = min(_MAX_BATCH_WORDS, self.section_words)  # Padding included.
        # A break is outside all entities, or inside one of a multi-line type.
        may_cross = np.isin(tags.type_ids, [tags.types.index(name) for name in multiline_types]) & tags.with_prefix("I")
        self._is_allowed_at_break = may_cross | tags.with_prefix("O")
        self._is_outside = tags.with_prefix("O").astype(np.float32)

        # These take rows of words end to end and their lengths, and return a vector for each word.
        self.logits = traced(self._logits, *ROW_SPECS)
        self.states = traced(network.word_states, *ROW_SPECS)
        self.marginals = traced(self._marginals, *ROW_SPECS, WORD_SPECS.is_break, _NUMBER)
        self._traced_find = functools.cache(self._trace_find)

    def find(self, words: Words, extra_biases: tf.Tensor, decoding: Decoding) -> Entities:
        """Returns the entities. The words' values may be their logits, float32[words, tags], in place of strings.

        `extra_biases` is float32[words]. It is added to the logits of O, and affects the scores too.
        """
        if decoding.xla is None:
            calls = self._plan_calls(words)
        else:
            calls = {decoding.xla: tf.ones_like(words.lengths, tf.bool)}
        parts = [
            self._traced_find(xla, len(words.values.shape) == 2)(words, is_wanted, extra_biases, *decoding[:2])
            for xla, is_wanted in calls.items()
        ]
        return parts[0] if len(parts) == 1 else concatenate(parts).sorted()

    def _plan_calls(self, words: Words) -> dict[bool, np.ndarray]:
        """Returns bool[passages] for those to decode under XLA, and for those not to. No text is in both."""
        lengths = words.lengths.numpy()
        texts = words.texts.numpy()
        is_large_crf = self._network.options.is_crf and len(self._network.tags) > _MAX_PLAIN_CRF_TAGS
        is_long = lengths > _LONG_TEXT_WORDS
        steps = np.sum(lengths[is_long] / np.maximum(self.batch_words // lengths[is_long], 1))
        if is_large_crf or steps <= _MAX_PLAIN_STEPS:
            return {is_large_crf: np.ones(len(texts), bool)}
        uses_xla = np.isin(texts, texts[is_long])
        return {choice: uses_xla == choice for choice in set(uses_xla.tolist())}

    def _logits(self, words: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        logits = self._network.word_logits(words, lengths)
        if not self._unread.unknown_scripts:
            return logits
        return tf.where(self._unread.may_be_tagged(words)[:, None] | (self._is_outside > 0), logits, _FORBIDDEN)

    def _at_breaks(self, logits: tf.Tensor, is_break: tf.Tensor) -> tf.Tensor:
        """Forbids the tags that a break cannot have."""
        return tf.where(~is_break[:, None] | self._is_allowed_at_break, logits, _FORBIDDEN)

    def _trace_find(self, xla: bool, has_logits: bool) -> Callable:
        def find(words: Words, *tensors: tf.Tensor) -> Entities:
            with using_xla(xla):
                return self._find(words, *tensors)

        words = WORD_SPECS._replace(values=tf.TensorSpec([None, len(self._network.tags)])) if has_logits else WORD_SPECS
        return traced(find, words, tf.TensorSpec([None], tf.bool), tf.TensorSpec([None]), _NUMBER, _NUMBER)

    def _find(self, words: Words, is_wanted: tf.Tensor, extra_biases: tf.Tensor, *calibration: tf.Tensor) -> Entities:
        """Tags the passages from the longest to the shortest, so that a long one causes its neighbours no padding."""
        offsets, sizes = tf.cumsum(words.lengths, exclusive=True), tf.where(is_wanted, words.lengths, 0)
        order = tf.argsort(sizes, direction="DESCENDING")[: tf.math.count_nonzero(sizes, dtype=tf.int32)]

        def word_logits(indices: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
            values = tf.gather(words.values, indices)
            logits = self.logits(values, lengths) if values.dtype == tf.string else values
            logits += tf.gather(extra_biases, indices)[:, None] * self._is_outside
            return self._at_breaks(logits, tf.gather(words.is_break, indices))

        def tag_batch(waiting: tf.Tensor, found: tf.Tensor, scores: tf.Tensor) -> tuple[tf.Tensor, ...]:
            """Appends to `found`, int32[entities, 4]: the passage, the first and last word among all, and the type."""
            count = tf.maximum(self.batch_words // sizes[waiting[0]], 1)
            passages = waiting[:count]
            begins, lengths = tf.gather(offsets, passages), tf.gather(sizes, passages)
            indices = tf.ragged.range(begins, begins + lengths).values
            spans, probabilities = decode_in_sections(word_logits, self._decoder, indices, lengths, *calibration)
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
        starts, ends = tf.gather(words.starts, firsts), tf.gather(words.ends, lasts)
        entities = Entities(tf.gather(words.texts, passages), starts, ends, types, scores)
        # A break alone is no entity, and an entity may enclose an aside that has one of its own.
        return without_overlaps(entities.where(starts < ends))

    def _marginals(
        self, words: tf.Tensor, lengths: tf.Tensor, is_break: tf.Tensor, temperature: tf.Tensor
    ) -> tf.Tensor:
        logits = self._at_breaks(self.logits(words, lengths), is_break)
        padded = self._decoder.marginals(pad_rows(logits, lengths), lengths, temperature)
        return select(padded, tf.sequence_mask(lengths))


def section_words(tags: int) -> int:
    """Returns the most words that are decoded at once. It is a power of two, to which XLA would pad them anyway."""
    return max(1 << (_MAX_LOGITS // tags).bit_length() - 1, _MIN_SECTION_WORDS)


def decode_in_sections(
    word_logits: Callable[[tf.Tensor, tf.Tensor], tf.Tensor],
    decoder: Decoder,
    words: tf.Tensor,
    lengths: tf.Tensor,
    temperature: tf.Tensor,
    outside_bias: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the spans and scores of `Decoder.entities`, for one text of any length or several that fit in a section.

    `words` is [words], for the texts end to end. `word_logits` turns a slice of it, and its lengths, into logits.
    """
    total, size = tf.size(words), section_words(len(decoder.tags))

    def add_section(start: tf.Tensor, spans: tf.Tensor, scores: tf.Tensor) -> tuple[tf.Tensor, ...]:
        first, end = tf.maximum(start - CONTEXT, 0), tf.minimum(start + size, total)
        # Several texts make one section, so only the length of a lone text ever changes here.
        read, decoded = lengths - (total - (end - first)), lengths - (total - (end - start))
        logits = word_logits(words[first:end], read)[start - first :]
        found, probabilities = decoder.entities(pad_rows(logits, decoded), decoded, temperature, outside_bias)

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
