"""A bidirectional LSTM whose weights run through a fused CPU kernel or through Keras."""

from collections.abc import Callable

import keras
import tensorflow as tf


class BidirectionalLstm(keras.layers.Layer):
    """float32[batch, time, inputs] to [batch, time, size]. Rows are padded on the right; the padding's output is junk.

    Attributes:
        fused: Whether to use `BlockLSTMV2`, the fastest on a CPU. XLA cannot compile it, and a GPU has cuDNN.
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

    def _run(self, lstm: keras.layers.LSTM, inputs: tf.Tensor) -> tf.Tensor:
        if not self.fused:
            return lstm(inputs)
        kernel = tf.concat([lstm.cell.kernel, lstm.cell.recurrent_kernel], axis=0)
        outputs = _fused_lstm(tf.transpose(inputs, [1, 0, 2]), kernel, tf.convert_to_tensor(lstm.cell.bias))
        return tf.transpose(outputs, [1, 0, 2])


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
