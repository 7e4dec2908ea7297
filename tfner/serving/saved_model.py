"""Saves a tagger's graph as a SavedModel with three signatures: to tag raw text, to tag tokens, and to redact."""

import functools
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from tfner.core.vectors import select
from tfner.serving.protocol import BAD_CHOICE, DOCUMENTS, REDACT, REFUSED, TEXT, TOKENS, UNREAD, WARMUP_FILE, Request
from tfner.tagging.base import MAX_CHARACTERS, STYLES
from tfner.tagging.tagger import Tagger
from tfner.text.documents.spans import Entities
from tfner.text.documents.words import Words
from tfner.text.strings import characters, is_utf8

_INPUTS = {
    TEXT: [tf.TensorSpec([None], tf.string, "text")],
    TOKENS: [tf.TensorSpec([None, None], tf.string, "tokens"), tf.TensorSpec([None], tf.int32, "lengths")],
    REDACT: [tf.TensorSpec([None], tf.string, name) for name in ("text", "style", "types")],
}


def write_saved_model(tagger: Tagger, path: Path, *, xla: bool) -> None:
    """Writes the SavedModel. `xla` keeps the decoder compiled, which a server refuses unless it is set to allow XLA."""
    outside_bias = tf.Variable(tagger.outside_bias, dtype=tf.float32, name="outside_bias")  # The check changes it.

    def find(words: Words, *, is_cautious: bool = False) -> Entities:
        calibration = [tf.constant(tagger.temperature, tf.float32), outside_bias.read_value()]
        extra = (
            tagger.rule_steps.extra_biases(words.values, *calibration)
            if is_cautious
            else tf.zeros(tf.shape(words.starts))
        )
        return tagger.graph.find[xla](words, tf.ones_like(words.lengths, tf.bool), extra, *calibration)

    def find_in_texts(texts: tf.Tensor, words: Words, find: Callable[[Words], Entities]) -> Entities:
        return tagger.graph.look_again(texts, words, find(tagger.graph.segment(words)), find)

    def unread(words: Words, is_accepted: tf.Tensor) -> dict[str, tf.Tensor]:
        return {UNREAD: tagger.graph.unread.count(words, tf.size(is_accepted))} if tagger.graph.unread.scripts else {}

    def tag(texts: tf.Tensor | None, words: Words, is_accepted: tf.Tensor) -> dict[str, tf.Tensor]:
        found = find(words) if texts is None else find_in_texts(texts, words, find)
        entities = tagger.rule_steps.apply(texts, words, found)
        return _padded(entities, tagger.rule_steps.labels, is_accepted) | unread(words, is_accepted)

    def from_text(text: tf.Tensor) -> dict[str, tf.Tensor]:
        text, is_accepted = _accepted_texts(text)
        outputs = tag(text, tagger.graph.read_texts(text), is_accepted)
        return outputs | {DOCUMENTS: tf.ones_like(is_accepted)} if tagger.reads_documents else outputs

    def from_tokens(tokens: tf.Tensor, lengths: tf.Tensor) -> dict[str, tf.Tensor]:
        tokens, lengths, is_accepted = _accepted_tokens(tokens, lengths)
        return tag(None, tagger.graph.read_tokens(tokens, lengths), is_accepted)

    def redact(text: tf.Tensor, style: tf.Tensor, types: tf.Tensor) -> dict[str, tf.Tensor]:
        text, is_accepted = _accepted_texts(text)
        words = tagger.graph.read_texts(text)
        found = find_in_texts(text, words, functools.partial(find, is_cautious=True))
        entities, types = tagger.graph.unread.hide(words, found, types)
        result = tagger.rule_steps.redact(text, words, entities, style, types)
        is_understood = result.knows_types & tf.strings.regex_full_match(style, "|".join(STYLES))
        counts = tf.where(is_understood, tf.where(is_accepted, result.counts, REFUSED), BAD_CHOICE)
        return {"count": counts, "text": tf.where(is_understood, result.texts, "")} | unread(words, is_accepted)

    signatures = {
        name: tf.function(function, autograph=False).get_concrete_function(*_INPUTS[name])
        for name, function in ((TEXT, from_text), (TOKENS, from_tokens), (REDACT, redact))
    }
    # A module does not track what a Keras 3 model holds. Python's loader gets by without that, and a session does not.
    module = tf.Module()
    module.weights = list({id(weight): weight for graph in signatures.values() for weight in graph.variables}.values())
    module.tables = tagger.graph.tables
    tf.saved_model.save(module, str(path), signatures, tf.saved_model.SaveOptions(experimental_custom_gradients=False))


def write_warmup(requests: Iterable[Request], path: Path) -> None:
    """Writes the requests that the server runs before it starts to serve a version."""
    (path / WARMUP_FILE).parent.mkdir(exist_ok=True)
    with tf.io.TFRecordWriter(str(path / WARMUP_FILE)) as writer:
        for request in requests:
            entry = prediction_log_pb2.PredictionLog()
            predict = entry.predict_log.request
            predict.model_spec.signature_name = request["signature_name"]
            for spec in _INPUTS[request["signature_name"]]:
                predict.inputs[spec.name].CopyFrom(tf.make_tensor_proto(request["inputs"][spec.name], spec.dtype))
            writer.write(entry.SerializeToString())


def _accepted_texts(texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the texts with nothing in place of a refused one, and bool[batch] for which are accepted."""
    is_accepted = (characters(texts) <= MAX_CHARACTERS) & is_utf8(texts)
    return tf.where(is_accepted, texts, ""), is_accepted


def _accepted_tokens(tokens: tf.Tensor, lengths: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns the tokens of the valid rows end to end, how many each row has, and bool[batch] for which are valid."""
    width = tf.shape(tokens)[1]
    inside = tf.sequence_mask(lengths, width)  # What follows may be anything: the server pads with a real token.
    sizes = tf.reduce_sum(tf.where(inside, tf.maximum(characters(tokens), 1), 0), axis=1)
    is_accepted = (lengths >= 0) & (lengths <= width) & (sizes <= MAX_CHARACTERS)
    is_accepted &= tf.reduce_all(is_utf8(tokens) | ~inside, axis=1)
    return select(tokens, inside & is_accepted[:, None]), tf.where(is_accepted, lengths, 0), is_accepted


def _padded(entities: Entities, labels: Sequence[str], is_accepted: tf.Tensor) -> dict[str, tf.Tensor]:
    """Pads the entities to [batch, entities], as the server needs in order to merge requests."""
    counts = tf.math.unsorted_segment_sum(tf.ones_like(entities.texts), entities.texts, tf.size(is_accepted))

    def by_text(values: tf.Tensor, padding: object) -> tf.Tensor:
        return tf.RaggedTensor.from_row_lengths(values, counts, validate=False).to_tensor(padding)

    return {
        "count": tf.where(is_accepted, counts, REFUSED),
        "start": by_text(entities.starts, -1),
        "end": by_text(entities.ends, -1),
        "label": by_text(tf.gather(labels, entities.types), ""),
        "score": by_text(entities.scores, 0.0),
    }
