"""The worker for `tools.checks.addons_parity`: the CRF of tensorflow-addons."""

import tensorflow as tf
import tensorflow_addons as tfa

from tools.peers.launch import serve


def _loss_and_gradients(logits: tf.Tensor, gold: tf.Tensor, transitions: tf.Tensor, lengths: tf.Tensor) -> list:
    with tf.GradientTape() as tape:
        tape.watch([logits, transitions])
        log_likelihood, _ = tfa.text.crf_log_likelihood(logits, gold, lengths, transitions)
        total = tf.reduce_sum(log_likelihood)
    gradients = tape.gradient(total, [logits, transitions], unconnected_gradients="zero")
    return [log_likelihood, *map(tf.convert_to_tensor, gradients)]


def results(logits: list, gold: list, lengths: list, transitions: list) -> list:
    """Returns the log-likelihood, its two gradients, the best path and its score."""
    tensors = [tf.constant(value) for value in (logits, gold, transitions, lengths)]
    path, score = tfa.text.crf_decode(tensors[0], *tensors[2:])
    return [value.numpy().tolist() for value in (*_loss_and_gradients(*tensors), path, score)]


if __name__ == "__main__":
    serve(results)
