"""Traces a function into a graph that is quick to start and cheap to call."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfner.core.private_apis import call_graph
from tfner.core.process import garbage_collection_paused


def traced(function: Callable, *signature: Any) -> Callable:
    """Like `tf.function` with a fixed signature, but without its warning of retracing once there are several models."""
    is_dense = all(isinstance(spec, tf.TensorSpec) for spec in tf.nest.flatten(signature))

    @functools.cache
    def graph() -> Any:
        scope = tf.init_scope() if tf.inside_function() else contextlib.nullcontext()  # It must outlive that function.
        with scope, garbage_collection_paused():
            return tf.function(function, autograph=False).get_concrete_function(*signature)

    def call(*arguments: Any) -> Any:
        return call_graph(graph(), arguments) if is_dense and tf.executing_eagerly() else graph()(*arguments)

    return call
