"""Finds the transformer that `--encoder` names, and puts it in tfner's terms. Nothing here imports TensorFlow."""
