"""The one graph from text to entities. A `Tagger` runs it in this process, and `tfner export` saves it for a server.

    texts --read--> words --segment, find--> entities --apply the rules--> entities
                                                      --redact-----------> texts

`find` batches the passages by length, runs the network, decodes, and maps word positions back to offsets. Decoding
holds about fifteen numbers for each word and tag, so a batch has a limited number of those cells. A passage with more
is decoded in sections: each looks some way ahead, and the next starts where no entity is cut.
"""

import functools
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from tfner.chain.compiling import using_xla
from tfner.core.tracing import traced
from tfner.core.vectors import select
from tfner.corpus.words import COMPOUND_PATTERN
from tfner.models.decoder import Decoder
from tfner.models.network import Network
from tfner.tagging.unread import Unread
from tfner.text.batches import ROW_SPECS, pad_rows
from tfner.text.documents.compounds import with_names_in_compounds
from tfner.text.documents.segmenter import open_segmenter
from tfner.text.documents.spans import Entities, without_overlaps
from tfner.text.documents.words import WORD_SPECS, Words, read_tokens, text_reader
from tfner.text.windows import CONTEXT

_MAX_BATCH_WORDS, _MAX_CELLS, _MIN_SECTION_WORDS = 8192, 1 << 23, 1024
_LOOKAHEAD = 128  # Words. What follows them has next to no effect on the path before them.
_FORBIDDEN = -1e5  # The logit of a tag that a word cannot have. It is below any that a head gives.
_NUMBER = tf.TensorSpec([])


class TaggingGraph:
    """A network's functions for tagging. Each is traced on its first call, and takes tensors or arrays."""

    def __init__(
        self,
        network: Network,
        word_pattern: str,
        multiline_types: Sequence[str],
        segmenter: str,
        unknown_scripts: Sequence[str],
    ) -> None:
        tags = network.tags
        self._network, self._keeps_compounds = network, word_pattern == COMPOUND_PATTERN
        self._segmenter = open_segmenter(segmenter) if segmenter else None
        self.unread = Unread(unknown_scripts, tags.types)
        # The lookup tables, which an export must track.
        self.tables = [*network.encoder.featurizer.tables, *([self._segmenter.table] if self._segmenter else [])]
        self._decoder, self.section_words = network.decoder, section_words(len(tags))
        self.batch_words = min(_MAX_BATCH_WORDS, self.section_words)  # Padding included.
        # A break is outside all entities, or inside one of a multi-line type.
        may_cross = np.isin(tags.type_ids, [tags.types.index(name) for name in multiline_types]) & tags.with_prefix("I")
        self._is_allowed_at_break = may_cross | tags.with_prefix("O")
        self._is_outside = tags.with_prefix("O").astype(np.float32)

        # These two return `Words`.
        self.read_texts = lambda texts: text_reader(word_pattern)(texts, tf.constant(not multiline_types))
        self.read_tokens = read_tokens
        # These take rows of words end to end and their lengths, and return a vector for each word.
        self.logits, self.states = traced(self._logits, *ROW_SPECS), traced(network.word_states, *ROW_SPECS)
        # `marginals(words, lengths, is_break, temperature)`
        self.marginals = traced(self._marginals, *ROW_SPECS, WORD_SPECS.is_break, _NUMBER)
        # `find[uses_xla](words, is_wanted, extra_biases, temperature, outside_bias)` returns the `Entities` of the
        # wanted passages. `extra_biases` is float32[words]. It is added to the logits of O, and affects the scores too.
        # `find_by_logits` does the same with float32[words, tags] in place of the words' strings.
        self.find = self._trace_find(self.logits, WORD_SPECS)
        with_logits = WORD_SPECS._replace(values=tf.TensorSpec([None, len(tags)]))
        self.find_by_logits = self._trace_find(lambda logits, _: logits, with_logits)

    def segment(self, words: Words) -> Words:
        """Returns the words that the encoder reads, given those of `read_texts`."""
        return self._segmenter(words) if self._segmenter else words

    def look_again(
        self, texts: tf.Tensor, words: Words, entities: Entities, find: Callable[[Words], Entities]
    ) -> Entities:
        """Adds the names within compounds to the entities of raw texts, if the model keeps compounds whole."""
        if not self._keeps_compounds:
            return entities
        return with_names_in_compounds(texts, words, entities, lambda finer: find(self.segment(finer)))

    def _logits(self, words: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        logits = self._network.word_logits(words, lengths)
        if not self.unread.unknown_scripts:
            return logits
        return tf.where(self.unread.may_be_tagged(words)[:, None] | (self._is_outside > 0), logits, _FORBIDDEN)

    def _at_breaks(self, logits: tf.Tensor, is_break: tf.Tensor) -> tf.Tensor:
        """Forbids the tags that a break cannot have."""
        return tf.where(~is_break[:, None] | self._is_allowed_at_break, logits, _FORBIDDEN)

    def _trace_find(self, to_logits: Callable, words: Words) -> list[Callable]:
        def find(uses_xla: bool, words: Words, *tensors: tf.Tensor) -> Entities:
            with using_xla(uses_xla):
                return self._find(to_logits, words, *tensors)

        signature = (words, tf.TensorSpec([None], tf.bool), tf.TensorSpec([None]), _NUMBER, _NUMBER)
        return [traced(functools.partial(find, uses_xla), *signature) for uses_xla in (False, True)]

    def _find(
        self, to_logits: Callable, words: Words, is_wanted: tf.Tensor, extra_biases: tf.Tensor, *calibration: tf.Tensor
    ) -> Entities:
        """Tags the passages from the longest to the shortest, so that a long one causes its neighbours no padding."""
        offsets, sizes = tf.cumsum(words.lengths, exclusive=True), tf.where(is_wanted, words.lengths, 0)
        order = tf.argsort(sizes, direction="DESCENDING")[: tf.math.count_nonzero(sizes, dtype=tf.int32)]

        def word_logits(indices: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
            logits = to_logits(tf.gather(words.values, indices), lengths)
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
    return max(1 << (_MAX_CELLS // tags).bit_length() - 1, _MIN_SECTION_WORDS)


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
