"""The export for TF Serving, and its client. Only `graph` and `session` import TensorFlow."""
