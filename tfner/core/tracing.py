"""Traces a function into a graph that is quick to start and cheap to call."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import context

from tfner.core.process import garbage_collection_paused


def traced(function: Callable, *signature: Any) -> Callable:
    """Like `tf.function` with a fixed signature, but without its warning of retracing once there are several models."""
    specs = tf.nest.flatten(signature)

    @functools.cache
    def graph() -> Any:
        scope = tf.init_scope() if tf.inside_function() else contextlib.nullcontext()  # It must outlive that function.
        with scope, garbage_collection_paused():
            return tf.function(function, autograph=False).get_concrete_function(*signature)

    def call(*arguments: Any) -> Any:
        concrete = graph()
        if not tf.executing_eagerly() or not all(isinstance(spec, tf.TensorSpec) for spec in specs):
            return concrete(*arguments)
        # Matching the arguments to the signature would take a tenth of the time that tagging a sentence does.
        values = zip(tf.nest.flatten(arguments), specs, strict=True)
        tensors = [value if isinstance(value, tf.Tensor) else tf.constant(value, spec.dtype) for value, spec in values]
        with _optimising_briefly():
            return concrete._call_flat(tensors, concrete.captured_inputs)

    return call


@contextlib.contextmanager
def _optimising_briefly() -> Iterator[None]:
    """Limits Grappler to one round of the passes that help here. Its full work doubles the time of a first call."""
    state = context.context()
    usual = state.function_call_options
    state.function_call_options = _brief_options(usual.executor_type, usual.config_proto_serialized)
    try:
        yield
    finally:
        state.function_call_options = usual


@functools.cache
def _brief_options(executor_type: str | None, usual: bytes) -> context.FunctionCallOptions:
    config = tf.compat.v1.ConfigProto.FromString(usual)
    rewriting = config.graph_options.rewrite_options
    rewriting.meta_optimizer_iterations, rewriting.disable_tfg_optimizer = rewriting.ONE, True
    rewriting.optimizers[:] = ["function", "common_subgraph_elimination", "dependency", "remap"]
    return context.FunctionCallOptions(executor_type, config)
