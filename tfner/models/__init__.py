"""Encoders, heads and decoders. `options` imports no TensorFlow."""
