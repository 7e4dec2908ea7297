"""Self-attention within each window of a batch, whose subwords lie end to end."""

from typing import NamedTuple

import tensorflow as tf

from tfner.models.arithmetic.elementwise import dropout


class Attention(NamedTuple):
    """The indices that take subwords to their places in rows and back. They are computed once, for all layers."""

    to_rows: tf.Tensor  # int32[3, rows, heads, time, 1], into the queries, keys and values of all subwords and heads
    from_rows: tf.Tensor  # int32[subwords, heads, 1], into the results of all rows and heads
    mask: tf.Tensor  # float32[rows, 1, query, key]

    @classmethod
    def plan(cls, places: tf.Tensor, window_ids: tf.Tensor, heads: int) -> "Attention":
        """Takes the fields of a `Packing`."""
        count = tf.shape(places)[0]
        head_ids = tf.range(heads)
        # Padding gets some subword, which the mask then hides. Those that are only padding share a place, and add up.
        subwords = tf.minimum(tf.scatter_nd(places, tf.range(count), tf.shape(window_ids)), count - 1)
        # [rows, 1, time] + [3, 1, heads, 1]
        to_rows = subwords[:, None, :] * 3 * heads + tf.reshape(tf.range(3 * heads), [3, 1, heads, 1])
        from_rows = (places[:, :1] * heads + head_ids) * tf.shape(window_ids)[1] + places[:, 1:]
        mask = tf.where(tf.equal(window_ids[:, None, :, None], window_ids[:, None, None, :]), 0.0, -1e9)
        return cls(to_rows[..., None], from_rows[..., None], mask)

    def only_for(self, subwords: tf.Tensor) -> "Attention":
        """Returns the plan for the results of these subwords alone, which still attend to all."""
        return self._replace(from_rows=tf.gather(self.from_rows, subwords))

    def apply(self, projected: tf.Tensor, rate: float, seed: tf.Tensor | None) -> tf.Tensor:
        """Maps the queries, keys and values, [subwords, 3 * size], to float32[subwords, size]."""
        size = projected.shape[1] // 3
        width = size // self.from_rows.shape[1]
        flat = tf.reshape(tf.cast(projected, tf.float32), [-1, width])
        queries, keys, values = tf.unstack(tf.gather_nd(flat, self.to_rows), 3)  # [rows, heads, time, width]
        weights = tf.nn.softmax(tf.matmul(queries, keys, transpose_b=True) * width**-0.5 + self.mask)
        attended = tf.reshape(dropout(weights, rate, seed) @ values, [-1, width])
        return tf.reshape(tf.gather_nd(attended, self.from_rows), [-1, size])
