"""Shared plumbing: errors, files, settings, the process, the model folder, and helpers for TensorFlow graphs.

Only `private_apis`, `tracing` and `vectors` import TensorFlow.
"""
