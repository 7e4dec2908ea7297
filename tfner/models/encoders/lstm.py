"""A bidirectional LSTM, with a hand-written gradient for training on a CPU and a padding-free path for tagging."""

import functools
from collections.abc import Callable

import keras
import tensorflow as tf

from tfner.core.vectors import select

_FEW_ROWS = 1  # With no more, the dispatch of a loop's ops takes longer than their arithmetic.


class BidirectionalLstm(keras.layers.Layer):
    """Maps float32[batch, time, inputs] to [batch, time, size]. Padding is on the right; its output is undefined."""

    def __init__(self, inputs: int, size: int, seed: int) -> None:
        super().__init__()
        # Fused training uses the hand-written gradient on a CPU, and cuDNN on a GPU: the device's fastest path.
        self.fused = True  # Otherwise it takes Keras's plain loop, which XLA can compile.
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
        reverse = functools.partial(tf.reverse_sequence, seq_lengths=lengths, seq_axis=1, batch_axis=0)
        forward, backward = self.directions
        if not self.fused or tf.config.get_visible_devices("GPU"):
            forward.use_cudnn = backward.use_cudnn = "auto" if self.fused else False
            return tf.concat([forward(inputs), reverse(backward(reverse(inputs)))], axis=2)
        rows, time, _ = tf.unstack(tf.shape(inputs), 3)
        indices = tf.reshape(tf.range(rows * time), [rows, time])
        flat = tf.reshape(inputs, [-1, inputs.shape[2]])
        outputs = [
            _lstm_with_gradient(forward.cell, flat, tf.transpose(indices)),
            _lstm_with_gradient(backward.cell, flat, tf.transpose(reverse(indices))),
        ]
        return tf.reshape(tf.concat(outputs, axis=1), [rows, time, 2 * forward.units])

    def look_up(self, table: tf.Tensor, ids: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        """Returns `call(gather(table, ids), lengths)`, by the way that is fastest for this many rows."""
        return tf.cond(
            tf.size(lengths) <= _FEW_ROWS,
            lambda: self._in_one_op(table, ids, lengths),
            lambda: self._without_padding(table, ids, lengths),
        )

    def _in_one_op(self, table: tf.Tensor, ids: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        reverse = functools.partial(tf.reverse_sequence, seq_lengths=lengths, seq_axis=0, batch_axis=1)
        forward, backward = (lstm.cell for lstm in self.directions)
        inputs = tf.gather(table, tf.transpose(ids))  # [time, batch, inputs]
        outputs = [_block_lstm(forward, inputs), reverse(_block_lstm(backward, reverse(inputs)))]
        return tf.transpose(tf.concat(outputs, axis=2), [1, 0, 2])

    def _without_padding(self, table: tf.Tensor, ids: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        """Halves the work by projecting each table row once.

        It also skips the padding: rows are sorted longest first, so those still running at a step are always a prefix.
        """
        order = tf.argsort(lengths, direction="DESCENDING")
        positions = tf.range(tf.shape(ids)[1])
        is_running = positions[:, None] < tf.gather(lengths, order)  # [time, rank]
        counts = tf.reduce_sum(tf.cast(is_running, tf.int32), axis=1)
        starts = tf.cumsum(counts, exclusive=True)
        ranks = tf.math.invert_permutation(order)[:, None]
        is_word = positions < lengths[:, None]
        outputs = []
        for lstm, steps in zip(self.directions, (positions, lengths[:, None] - 1 - positions), strict=True):
            steps = tf.where(is_word, steps, 0)  # [batch, time]: maps positions to steps, and steps to positions.
            by_step = tf.transpose(tf.gather(tf.gather(ids, steps, batch_dims=1), order))
            states = _packed_lstm(lstm.cell, table, select(by_step, is_running), starts, counts)
            outputs.append(tf.gather(states, tf.where(is_word, tf.gather(starts, steps) + ranks, 0)))
        return tf.concat(outputs, axis=2)


def _lstm_step(pre_activations: tf.Tensor, cell_state: tf.Tensor) -> tuple[tf.Tensor, ...]:
    """Runs one step from the gates' pre-activations. Returns the output, the cell state, its tanh and the gates."""
    input_gate, forget_gate, candidate, output_gate = tf.split(pre_activations, 4, axis=1)  # Keras's order.
    input_gate, forget_gate, output_gate = map(tf.sigmoid, (input_gate, forget_gate, output_gate))
    candidate = tf.tanh(candidate)
    cell_state = forget_gate * cell_state + input_gate * candidate
    cell_tanh = tf.tanh(cell_state)
    return output_gate * cell_tanh, cell_state, cell_tanh, input_gate, forget_gate, candidate, output_gate


def _block_lstm(cell: keras.layers.LSTMCell, inputs: tf.Tensor) -> tf.Tensor:
    """Maps float32[time, batch, inputs] to [time, batch, units]."""
    time, rows = tf.unstack(tf.shape(inputs, tf.int64)[:2], 2)
    state = tf.zeros([rows, cell.units])
    no_peephole = tf.zeros([cell.units])
    kernel = tf.concat([cell.kernel.value, cell.recurrent_kernel.value], axis=0)
    peepholes = dict.fromkeys(("wci", "wcf", "wco"), no_peephole)
    return tf.raw_ops.BlockLSTMV2(
        seq_len_max=time, x=inputs, cs_prev=state, h_prev=state, w=kernel, b=cell.bias.value, **peepholes
    ).h


def _packed_lstm(
    cell: keras.layers.LSTMCell, table: tf.Tensor, ids: tf.Tensor, starts: tf.Tensor, counts: tf.Tensor
) -> tf.Tensor:
    """Returns float32[words, units] for `ids` in step order: step t reads `counts[t]` from `starts[t]`."""
    projected = table @ cell.kernel.value + cell.bias.value
    recurrent = tf.convert_to_tensor(cell.recurrent_kernel)

    def step(time: tf.Tensor, output: tf.Tensor, cell_state: tf.Tensor, results: tf.TensorArray) -> tuple:
        count = tf.gather(counts, [time])
        gates = tf.gather(projected, tf.slice(ids, tf.gather(starts, [time]), count)) + output[: count[0]] @ recurrent
        output, cell_state, *_ = _lstm_step(gates, cell_state[: count[0]])
        return time + 1, output, cell_state, results.write(time, output)

    state = tf.zeros([counts[0], cell.units])
    rows = tf.TensorShape([None, cell.units])
    results = tf.TensorArray(tf.float32, tf.size(counts), infer_shape=False, element_shape=rows)
    shapes = (tf.TensorShape([]), rows, rows, tf.TensorShape(None))
    return tf.while_loop(lambda time, *_: time < tf.size(counts), step, (0, state, state, results), shapes)[3].concat()


def _lstm_with_gradient(cell: keras.layers.LSTMCell, inputs: tf.Tensor, order: tf.Tensor) -> tf.Tensor:
    """Maps float32[words, inputs] to [words, units]. `order` is int32[time, batch]: the word that each step reads.

    The forward and the backward loop each do one small matrix product a step. All others are batched outside the loops.
    In the gradient, `d_x` is the derivative of the loss with respect to `x`.
    """
    steps, rows = tf.unstack(tf.shape(order), 2)
    units = cell.units
    order = tf.reshape(order, [-1])
    inverse_order = tf.math.invert_permutation(order)
    zeros = tf.zeros([rows, units])
    sigmoid_grad = tf.raw_ops.SigmoidGrad
    tanh_grad = tf.raw_ops.TanhGrad
    new_array = functools.partial(tf.TensorArray, tf.float32, steps, clear_after_read=False)

    @tf.custom_gradient
    def run(inputs: tf.Tensor, kernel: tf.Tensor, recurrent: tf.Tensor, bias: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        inputs = tf.gather(inputs, order)
        projected = tf.reshape(inputs @ kernel + bias, [steps, rows, 4 * units])

        def step(time: tf.Tensor, output: tf.Tensor, cell_state: tf.Tensor, history: list[tf.TensorArray]) -> tuple:
            output, next_cell, *others = _lstm_step(projected[time] + output @ recurrent, cell_state)
            values = (output, cell_state, *others)
            history = [array.write(time, value) for array, value in zip(history, values, strict=True)]
            return time + 1, output, next_cell, history

        start = (0, zeros, zeros, [new_array() for _ in range(7)])
        outputs, *saved = tf.while_loop(lambda time, *_: time < steps, step, start)[3]
        outputs = tf.reshape(outputs.stack(), [-1, units])

        def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, ...]:
            upstream = tf.reshape(tf.gather(upstream, order), [steps, rows, units])
            transposed = tf.transpose(recurrent)

            def step(time: tf.Tensor, d_output: tf.Tensor, d_cell: tf.Tensor, results: tf.TensorArray) -> tuple:
                last_cell, cell_tanh, input_gate, forget_gate, candidate, output_gate = (a.read(time) for a in saved)
                d_output += upstream[time]
                d_cell += tanh_grad(y=cell_tanh, dy=d_output * output_gate)
                parts = [
                    sigmoid_grad(y=input_gate, dy=d_cell * candidate),
                    sigmoid_grad(y=forget_gate, dy=d_cell * last_cell),
                    tanh_grad(y=candidate, dy=d_cell * input_gate),
                    sigmoid_grad(y=output_gate, dy=d_output * cell_tanh),
                ]
                d_gates = tf.concat(parts, axis=1)
                return time - 1, d_gates @ transposed, d_cell * forget_gate, results.write(time, d_gates)

            d_gates = tf.while_loop(lambda time, *_: time >= 0, step, (steps - 1, zeros, zeros, new_array()))[3].stack()
            d_gates = tf.reshape(d_gates, [-1, 4 * units])
            return (
                tf.gather(tf.matmul(d_gates, kernel, transpose_b=True), inverse_order),
                tf.matmul(inputs, d_gates, transpose_a=True),
                tf.matmul(outputs[:-rows], d_gates[rows:], transpose_a=True),
                tf.reduce_sum(d_gates, axis=0),
            )

        return tf.gather(outputs, inverse_order), gradient

    return run(inputs, *map(tf.convert_to_tensor, (cell.kernel, cell.recurrent_kernel, cell.bias)))
