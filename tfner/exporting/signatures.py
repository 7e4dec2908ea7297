"""The three signatures of a served model: to tag raw text, to tag tokens, and to redact.

They put the checks of a request before the pipeline, and pad its results. `tfner export` traces them into a SavedModel,
and `tfner serve --model_dir` calls them as they are.
"""

from collections.abc import Callable

import tensorflow as tf

from tfner.client.protocol import BAD_CHOICE, DOCUMENTS, REDACT, REFUSED, TEXT, TOKENS, UNREAD
from tfner.core.tracing import traced
from tfner.core.vectors import select
from tfner.tagging.base import MAX_CHARACTERS, STYLES
from tfner.tagging.pipeline import Reading
from tfner.tagging.predictions import Decoding
from tfner.tagging.tagger import Tagger
from tfner.text.batches import pad_rows
from tfner.text.reading.spans import ENTITY_SPECS, Entities
from tfner.text.strings import characters, is_utf8

Tensors = dict[str, tf.Tensor]
INPUTS = {
    TEXT: [tf.TensorSpec([None], tf.string, "text")],
    TOKENS: [tf.TensorSpec([None, None], tf.string, "tokens"), tf.TensorSpec([None], tf.int32, "lengths")],
    REDACT: [tf.TensorSpec([None], tf.string, name) for name in ("text", "style", "types")],
}


class Signatures:
    """`functions` has each signature by its name. They take the `INPUTS`, and return the outputs by their names."""

    def __init__(self, tagger: Tagger, decoding: Callable[[], Decoding]) -> None:
        self._tagger = tagger
        self._pipeline = tagger.pipeline
        self._decoding = decoding
        self._accept_texts = traced(_accept_texts, *INPUTS[TEXT])
        self._accept_tokens = traced(_accept_tokens, *INPUTS[TOKENS])
        self._pad = traced(self._pad_entities, ENTITY_SPECS, tf.TensorSpec([None], tf.bool))
        self.functions: dict[str, Callable[..., Tensors]] = {
            TEXT: self._tag_texts,
            TOKENS: self._tag_tokens,
            REDACT: self._redact,
        }

    def _tag_texts(self, text: tf.Tensor) -> Tensors:
        text, is_accepted = self._accept_texts(text)
        outputs = self._tag(self._pipeline.read_texts(text), is_accepted)
        if self._tagger.reads_documents:
            outputs[DOCUMENTS] = tf.ones_like(is_accepted)
        return outputs

    def _tag_tokens(self, tokens: tf.Tensor, lengths: tf.Tensor) -> Tensors:
        tokens, lengths, is_accepted = self._accept_tokens(tokens, lengths)
        return self._tag(self._pipeline.read_tokens(tokens, lengths), is_accepted)

    def _tag(self, reading: Reading, is_accepted: tf.Tensor) -> Tensors:
        entities = self._pipeline.tag(reading, self._decoding())
        return self._pad(entities, is_accepted) | self._unread(reading, is_accepted)

    def _redact(self, text: tf.Tensor, style: tf.Tensor, types: tf.Tensor) -> Tensors:
        text, is_accepted = self._accept_texts(text)
        reading = self._pipeline.read_texts(text)
        result = self._pipeline.redact(reading, self._decoding(), style, types)
        is_understood = result.knows_types & tf.strings.regex_full_match(style, "|".join(STYLES))
        counts = tf.where(is_understood, tf.where(is_accepted, result.counts, REFUSED), BAD_CHOICE)
        return {"count": counts, "text": tf.where(is_understood, result.texts, "")} | self._unread(reading, is_accepted)

    def _unread(self, reading: Reading, is_accepted: tf.Tensor) -> Tensors:
        unread = self._pipeline.finder.unread
        return {UNREAD: unread.count(reading.words, tf.size(is_accepted))} if unread.scripts else {}

    def _pad_entities(self, entities: Entities, is_accepted: tf.Tensor) -> Tensors:
        """Pads the entities to [batch, entities], as the server needs in order to merge requests."""
        counts = tf.math.unsorted_segment_sum(tf.ones_like(entities.texts), entities.texts, tf.size(is_accepted))
        return {
            "count": tf.where(is_accepted, counts, REFUSED),
            "start": pad_rows(entities.starts, counts, -1),
            "end": pad_rows(entities.ends, counts, -1),
            "label": pad_rows(tf.gather(self._pipeline.labels, entities.types), counts),
            "score": pad_rows(entities.scores, counts),
        }


def _accept_texts(texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the texts with nothing in place of a refused one, and bool[batch] for which are accepted."""
    is_accepted = (characters(texts) <= MAX_CHARACTERS) & is_utf8(texts)
    return tf.where(is_accepted, texts, ""), is_accepted


def _accept_tokens(tokens: tf.Tensor, lengths: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns the tokens of the valid rows end to end, how many each row has, and bool[batch] for which are valid."""
    width = tf.shape(tokens)[1]
    inside = tf.sequence_mask(lengths, width)  # What follows may be anything: the server pads with a real token.
    sizes = tf.reduce_sum(tf.where(inside, tf.maximum(characters(tokens), 1), 0), axis=1)
    is_accepted = (lengths >= 0) & (lengths <= width) & (sizes <= MAX_CHARACTERS)
    is_accepted &= tf.reduce_all(is_utf8(tokens) | ~inside, axis=1)
    return select(tokens, inside & is_accepted[:, None]), tf.where(is_accepted, lengths, 0), is_accepted
