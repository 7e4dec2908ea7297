"""Scores of predicted entities against gold ones. Nothing here imports TensorFlow."""
