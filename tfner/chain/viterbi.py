"""Decodes logits into entities, by Viterbi under the transition mask alone, in O(types) a word.

A path is either between entities or inside one of some type, so the recursion carries one "closed" score and an "open"
score for each type. BIO is the same recursion as IOBES, with B standing in for S and I for E.
"""

from typing import Any

import tensorflow as tf

from tfner.chain import few_rows
from tfner.chain.compiling import as_batch, at, compiled, scan
from tfner.chain.tags import IMPOSSIBLE, TagSet


def constrained_decode(logits: Any, lengths: Any, tags: TagSet) -> tf.Tensor:
    """Returns int32[batch, time]: the tag ids of the best legal path, and 0 (O) in the padding.

    >>> constrained_decode([[[0, 1, 2], [0, 1, 2]]], [2], TagSet(["PER"], "bio")).numpy().tolist()  # B-PER, I-PER.
    [[1, 2]]
    """
    return _decode(tags, *as_batch(logits, lengths, tags))


def greedy_decode(logits: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    """Returns int32[batch, time]: each word's best tag, legal or not, and 0 (O) in the padding."""
    inside = tf.sequence_mask(lengths, tf.shape(logits)[1])
    return tf.where(inside, tf.argmax(logits, axis=2, output_type=tf.int32), 0)


def decode_spans(path: Any, lengths: Any, tags: TagSet) -> tf.Tensor:
    """Returns int32[spans, 4]: the row, start, exclusive end and type index of each entity in int[batch, time] tag ids.

    An illegal path is read by conlleval's rule: a tag that cannot continue an entity starts one.

    >>> decode_spans([[0, 1, 2]], [3], TagSet(["PER"], "bio")).numpy().tolist()  # O, B-PER, I-PER.
    [[0, 1, 3, 0]]
    """
    path = tf.cast(path, tf.int32)
    path = tf.where(tf.sequence_mask(lengths, tf.shape(path)[1]), path, 0)
    padded = tf.pad(path, [[0, 0], [1, 1]])
    previous = padded[:, :-1]  # The tag before each gap between words.
    following = padded[:, 1:]
    joined = (
        (tf.gather(tags.type_ids, previous) == tf.gather(tags.type_ids, following))
        & tf.gather(tags.with_prefix("BI"), previous)
        & tf.gather(tags.with_prefix("IE"), following)
    )
    starts = tf.where((following > 0) & ~joined)
    ends = tf.where((previous > 0) & ~joined)
    type_ids = tf.gather(tags.type_ids, tf.gather_nd(following, starts))
    return tf.concat([tf.cast(starts, tf.int32), tf.cast(ends[:, 1:], tf.int32), type_ids[:, None]], axis=1)


def block_of(tags: TagSet, is_first: tf.Tensor, is_last: tf.Tensor) -> tf.Tensor:
    """Returns where each word's block of tags starts, given whether it is the first and the last of its entity."""
    first, inner, last, single = tags.blocks
    return tf.where(is_last, tf.where(is_first, single, last), tf.where(is_first, first, inner))


@compiled(("bt", "b"), "bt")
def _decode(tags: TagSet, logits: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    if tags.scheme == "io":  # Every path is legal.
        return greedy_decode(logits, lengths)
    lengths = tf.minimum(lengths, tf.shape(logits)[1])

    def in_steps() -> tf.Tensor:
        return _backtrack(tags, _backpointers(tags, logits, lengths), lengths)

    if few_rows.may_suit(tags):
        return tf.cond(few_rows.suits(logits), lambda: few_rows.best_path(tags, logits, lengths), in_steps)
    return in_steps()


def _backpointers(tags: TagSet, logits: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    """Returns int32[batch, time, 2]: the start and type (-1 for O) of the best segment that ends at each word."""
    batch = tf.shape(logits)[0]
    time = tf.shape(logits)[1]
    types = len(tags.types)
    type_ids = tf.range(types, dtype=tf.float32)

    def step(state: tuple[tf.Tensor, ...], position: tf.Tensor) -> tuple[tuple[tf.Tensor, ...], tf.Tensor]:
        closed, opened, opened_at = state  # [batch, 1], [batch, types], [batch, types]
        scores = at(logits, position)
        first, inner, last, single = (scores[:, block : block + types] for block in tags.blocks)

        outside = closed + scores[:, :1]
        one_word = closed + single
        several_words = opened + last
        closing = tf.maximum(one_word, several_words)
        best = tf.reduce_max(closing, axis=1, keepdims=True)
        # This is an argmax, written as a maximum of floats because XLA vectorises only that on a CPU.
        best_type = tf.cast(tf.reduce_max(tf.where(closing >= best, type_ids, 0.0), axis=1, keepdims=True), tf.int32)
        start = tf.gather(tf.where(several_words > one_word, opened_at, position), best_type, batch_dims=1)
        is_entity = best > outside
        backpointer = tf.concat([tf.where(is_entity, start, position), tf.where(is_entity, best_type, -1)], axis=1)

        started = closed + first
        continued = opened + inner
        closed = tf.maximum(outside, best)
        opened = tf.maximum(started, continued)
        # Scores stay near zero, so that float32 is as exact at the end of a long text as at its start.
        top = tf.maximum(closed, tf.reduce_max(opened, axis=1, keepdims=True))
        return (closed - top, opened - top, tf.where(continued > started, opened_at, position)), backpointer

    state = (tf.zeros([batch, 1]), tf.fill([batch, types], IMPOSSIBLE), tf.zeros([batch, types], tf.int32))
    return scan(step, state, tf.zeros([batch, time, 2], tf.int32), lengths)[1]


def _backtrack(tags: TagSet, backpointers: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    """Follows the backpointers from each row's end, one segment (an entity or an O) at a time, and returns the tags."""
    starts, type_ids = tf.unstack(backpointers, axis=2)

    def step(state: tuple[tf.Tensor, ...], position: tf.Tensor) -> tuple[tuple[tf.Tensor, ...], tf.Tensor]:
        is_last = position < state[0]
        start = tf.where(is_last, at(starts, position), state[0])
        type_id = tf.where(is_last, at(type_ids, position), state[1])
        block = block_of(tags, tf.equal(start, position), is_last)
        return (start, type_id), tf.where(type_id < 0, 0, block + type_id)

    # The padding acts as one segment of O that starts at the row's length.
    return scan(step, (lengths, -tf.ones_like(lengths)), starts, lengths, reverse=True)[1]
