import numpy as np
import pytest
import tensorflow as tf

from tfner.models.encoders.lstm import BidirectionalLstm


@pytest.mark.parametrize(("fused", "kernels"), [(True, 2), (False, 0)])
def test_a_gpu_trains_with_cudnn_unless_the_step_is_compiled(monkeypatch, fused, kernels):
    """The graph is traced and not run, so a mocked GPU is enough."""
    monkeypatch.setattr("keras.src.backend.tensorflow.rnn._is_gpu_available", lambda: True)
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda _: ["GPU:0"])
    lstm = BidirectionalLstm(5, 8, seed=0)
    lstm.fused = fused
    graph = tf.function(lstm, autograph=False).get_concrete_function(tf.zeros([2, 3, 5]), tf.constant([3, 1])).graph
    assert [operation.type for operation in graph.get_operations()].count("CudnnRNNV3") == kernels


def test_the_fused_lstm_equals_keras_in_outputs_and_gradients():
    lstm = BidirectionalLstm(5, 8, seed=0)
    inputs, weights = tf.random.stateless_normal([3, 7, 5], [0, 0]), tf.random.stateless_normal([3, 7, 8], [0, 1])
    lengths = tf.constant([7, 1, 4])
    results = []
    for lstm.fused in (True, False):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            outputs = lstm(inputs, lengths)
            total = tf.reduce_sum(tf.boolean_mask(outputs * weights, tf.sequence_mask(lengths)))
        results.append([outputs, *tape.gradient(total, [inputs, *lstm.trainable_weights])])
    assert len(results[0]) == 8
    for fused, portable in zip(*results, strict=True):
        np.testing.assert_allclose(fused, portable, atol=1e-5)


@pytest.mark.parametrize("lengths", [[1, 7, 0, 4, 7], [5]])
def test_tagging_equals_keras_on_rows_of_any_length(lengths):
    lstm, table = BidirectionalLstm(5, 8, seed=0), tf.random.stateless_normal([6, 5], [0, 0])
    ids, lengths = tf.random.stateless_uniform([len(lengths), 7], [0, 1], 0, 6, tf.int32), tf.constant(lengths)
    lstm.fused = False
    ours, theirs = lstm.look_up(table, ids, lengths), lstm(tf.gather(table, ids), lengths)
    is_word = tf.sequence_mask(lengths, 7)
    np.testing.assert_allclose(ours[is_word], theirs[is_word], atol=1e-5)
