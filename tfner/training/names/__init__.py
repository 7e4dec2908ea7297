"""Pre-training with the names of types: its batches, which need no TensorFlow, and its objective."""
