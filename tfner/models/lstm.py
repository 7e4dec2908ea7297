"""A bidirectional LSTM whose weights train through a fused CPU kernel or through Keras, and tag through plain ops."""

from collections.abc import Callable

import keras
import tensorflow as tf


class BidirectionalLstm(keras.layers.Layer):
    """float32[batch, time, inputs] to [batch, time, size]. Rows are padded on the right; the padding's output is junk.

    Attributes:
        fused: Whether training uses `BlockLSTMV2`, the fastest on a CPU. XLA cannot compile it, and a GPU has cuDNN.
    """

    def __init__(self, inputs: int, size: int, seed: int) -> None:
        super().__init__()
        self.fused = not tf.config.get_visible_devices("GPU")
        self.directions = [
            keras.layers.LSTM(
                size // 2,
                return_sequences=True,
                kernel_initializer=keras.initializers.GlorotUniform(seed + index),
                recurrent_initializer=keras.initializers.Orthogonal(seed=seed + index),
            )
            for index in range(2)
        ]
        for direction in self.directions:
            direction.build((None, None, inputs))
        self.built = True

    def named_weights(self) -> dict[str, keras.Variable]:
        return {
            f"{side}/{name}": getattr(direction.cell, name)
            for side, direction in zip(("forward", "backward"), self.directions, strict=True)
            for name in ("kernel", "recurrent_kernel", "bias")
        }

    def call(self, inputs: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        def reverse(tensor: tf.Tensor) -> tf.Tensor:
            return tf.reverse_sequence(tensor, lengths, seq_axis=1, batch_axis=0)

        forward, backward = self.directions
        return tf.concat([self._run(forward, inputs), reverse(self._run(backward, reverse(inputs)))], axis=2)

    def look_up(self, table: tf.Tensor, ids: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        """As `call` on `gather(table, ids)`, with half the work: each row of the table is read once, and no padding.

        With the longest row first, the rows that are still running at each step are the first so many.
        """
        order, positions = tf.argsort(lengths, direction="DESCENDING"), tf.range(tf.shape(ids)[1])
        is_running = positions[:, None] < tf.gather(lengths, order)  # [time, rank]
        counts = tf.reduce_sum(tf.cast(is_running, tf.int32), axis=1)
        starts, ranks = tf.cumsum(counts, exclusive=True), tf.math.invert_permutation(order)[:, None]
        is_word, outputs = positions < lengths[:, None], []
        for lstm, steps in zip(self.directions, (positions, lengths[:, None] - 1 - positions), strict=True):
            steps = tf.where(is_word, steps, 0)  # [batch, time]: a position's step, and so too a step's position.
            by_step = tf.transpose(tf.gather(tf.gather(ids, steps, batch_dims=1), order))
            states = _packed_lstm(lstm.cell, table, tf.boolean_mask(by_step, is_running), starts, counts)
            outputs.append(tf.gather(states, tf.where(is_word, tf.gather(starts, steps) + ranks, 0)))
        return tf.concat(outputs, axis=2)

    def _run(self, lstm: keras.layers.LSTM, inputs: tf.Tensor) -> tf.Tensor:
        if not self.fused:
            return lstm(inputs)
        kernel = tf.concat([lstm.cell.kernel, lstm.cell.recurrent_kernel], axis=0)
        outputs = _fused_lstm(tf.transpose(inputs, [1, 0, 2]), kernel, tf.convert_to_tensor(lstm.cell.bias))
        return tf.transpose(outputs, [1, 0, 2])


def _packed_lstm(
    cell: keras.layers.LSTMCell, table: tf.Tensor, ids: tf.Tensor, starts: tf.Tensor, counts: tf.Tensor
) -> tf.Tensor:
    """float32[words, units], for ids that lie step after step: `counts` of them at each, from `starts` on."""
    projected, recurrent = table @ cell.kernel.value + cell.bias.value, tf.convert_to_tensor(cell.recurrent_kernel)

    def step(time: tf.Tensor, output: tf.Tensor, memory: tf.Tensor, results: tf.TensorArray) -> tuple:
        count = tf.gather(counts, [time])
        gates = tf.gather(projected, tf.slice(ids, tf.gather(starts, [time]), count)) + output[: count[0]] @ recurrent
        read, kept, new, shown = tf.split(gates, 4, axis=1)
        memory = tf.sigmoid(kept) * memory[: count[0]] + tf.sigmoid(read) * tf.tanh(new)
        output = tf.sigmoid(shown) * tf.tanh(memory)
        return time + 1, output, memory, results.write(time, output)

    state, rows = tf.zeros([counts[0], cell.units]), tf.TensorShape([None, cell.units])
    results = tf.TensorArray(tf.float32, tf.size(counts), infer_shape=False, element_shape=rows)
    shapes = (tf.TensorShape([]), rows, rows, tf.TensorShape(None))
    return tf.while_loop(lambda time, *_: time < tf.size(counts), step, (0, state, state, results), shapes)[3].concat()


@tf.custom_gradient
def _fused_lstm(inputs: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor) -> tuple[tf.Tensor, Callable]:
    """[time, batch, inputs] to [time, batch, units], with the gates in Keras's order.

    The gradient that TensorFlow registers for `BlockLSTMV2` is silently wrong: it takes the gates in version 1's order.
    This one is also faster than `BlockLSTMGradV2`, as it leaves all but one small matrix product until after the loop.
    """
    size, units = inputs.shape[2], bias.shape[0] // 4
    state, no_peephole = tf.zeros([tf.shape(inputs)[1], units]), tf.zeros([units])
    cell = tf.raw_ops.BlockLSTMV2(
        seq_len_max=tf.shape(inputs, tf.int64)[0],
        x=inputs,
        cs_prev=state,
        h_prev=state,
        w=kernel,
        wci=no_peephole,
        wcf=no_peephole,
        wco=no_peephole,
        b=bias,
    )

    def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, ...]:
        def previous(values: tf.Tensor) -> tf.Tensor:
            return tf.concat([state[None], values[:-1]], axis=0)

        # What each gate's input does to the cell or, for the output gate, to the output; and the cell to the output.
        through_sigmoid, through_tanh = tf.raw_ops.SigmoidGrad, tf.raw_ops.TanhGrad
        slopes = [
            through_sigmoid(y=cell.i, dy=cell.ci),
            through_sigmoid(y=cell.f, dy=previous(cell.cs)),
            through_tanh(y=cell.ci, dy=cell.i),
            through_sigmoid(y=cell.o, dy=cell.co),
        ]
        gate_slopes, cell_slopes = tf.concat(slopes, axis=2), through_tanh(y=cell.co, dy=cell.o)
        recurrent = tf.transpose(kernel[size:])

        def step(time: tf.Tensor, by_output: tf.Tensor, by_cell: tf.Tensor, results: tf.TensorArray) -> tuple:
            by_output += upstream[time]
            by_cell += by_output * cell_slopes[time]
            by_gates = tf.concat([by_cell, by_cell, by_cell, by_output], axis=1) * gate_slopes[time]
            return time - 1, by_gates @ recurrent, by_cell * cell.f[time], results.write(time, by_gates)

        steps = tf.shape(inputs)[0]
        start = (steps - 1, state, state, tf.TensorArray(tf.float32, steps))
        by_gates = tf.reshape(tf.while_loop(lambda time, *_: time >= 0, step, start)[3].stack(), [-1, 4 * units])
        read = tf.reshape(tf.concat([inputs, previous(cell.h)], axis=2), [-1, size + units])
        by_inputs = tf.reshape(tf.matmul(by_gates, kernel[:size], transpose_b=True), tf.shape(inputs))
        return by_inputs, tf.matmul(read, by_gates, transpose_a=True), tf.reduce_sum(by_gates, axis=0)

    return cell.h, gradient
