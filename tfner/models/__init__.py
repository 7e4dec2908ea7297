"""The network, which joins an encoder and a head. Only `options` and `encoders.kinds` load without TensorFlow."""
