"""Every private interface of TensorFlow and tensorflow-text that tfner uses.

Each is checked on a small case before its first use. If it is gone or wrong, tfner warns and takes the public one.
The gains are in CPU time, with TensorFlow 2.22 on an AMD EPYC.
"""

import functools
import importlib.metadata
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_text

from tfner.core.messages import log
from tfner.core.process import GRAPPLER_PASSES

_VITERBI_MODE = {"use_log_space": True, "use_start_and_end_states": True}


@functools.cache
def works(title: str, check: Callable[..., Any], *arguments: Any) -> bool:
    """Returns whether `check(*arguments)` is true, and warns if it is false or raises an error."""
    try:
        with tf.init_scope():
            if check(*arguments):
                return True
        fault = "its results are wrong"
    except Exception as error:  # A private interface can fail in any way.
        fault = type(error).__name__
    log.warning(f"{title} fails in this TensorFlow ({fault}), so tfner takes a slower way.")
    return False


def _with_fallback(public: Callable, check: Callable[[Callable], Any]) -> Callable[[Callable], Callable]:
    """Returns a decorator that calls `public` in place of a function that does not pass its `check`."""

    def decorate(private: Callable) -> Callable:
        @functools.wraps(private)
        def call(*arguments: Any) -> Any:
            chosen = private if works(f"The private interface for {private.__name__}", check, private) else public
            return chosen(*arguments)

        return call

    return decorate


def _negates(call: Callable) -> bool:
    graph = tf.function(lambda value: -value, autograph=False).get_concrete_function(tf.TensorSpec([]))
    return call(graph, [1.0]).numpy() == -1


@_with_fallback(lambda graph, arguments: graph(*arguments), _negates)
def call_graph(graph: Any, arguments: Sequence[Any]) -> Any:
    """Calls a concrete function of dense tensors eagerly, and limits Grappler to one round of the passes that help.

    The limit takes a third off a model's first call, and a tenth off each later sentence. Not matching the arguments
    to the signature takes another 15% off a sentence with a BiLSTM, and 2% with `small`.
    """
    from tensorflow.python.eager import context

    pairs = zip(tf.nest.flatten(arguments), graph.inputs, strict=False)  # The captured inputs come last.
    tensors = [value if isinstance(value, tf.Tensor) else tf.constant(value, spec.dtype) for value, spec in pairs]
    state = context.context()
    usual = state.function_call_options
    state.function_call_options = _with_few_passes(context, usual.executor_type, usual.config_proto_serialized)
    try:
        return graph._call_flat(tensors, graph.captured_inputs)
    finally:
        state.function_call_options = usual


@functools.cache
def _with_few_passes(context: Any, executor_type: str | None, serialised: bytes) -> Any:
    config = tf.compat.v1.ConfigProto.FromString(serialised)
    rewriting = config.graph_options.rewrite_options
    rewriting.meta_optimizer_iterations = rewriting.ONE
    rewriting.disable_tfg_optimizer = True
    rewriting.optimizers[:] = GRAPPLER_PASSES
    return context.FunctionCallOptions(executor_type, config)


@_with_fallback(tensorflow_text.regex_split, lambda split: list(split(["a b"], "( )", "").values) == [b"a", b"b"])
def regex_split(texts: tf.Tensor, pattern: str, kept_pattern: str) -> tf.RaggedTensor:
    """Is `tensorflow_text.regex_split` without the 300 ops that only check its result. They cost 80 ms at each use."""
    from tensorflow_text.python.ops.regex_split_ops import gen_regex_split_ops

    parts, _, _, splits = gen_regex_split_ops.regex_split_with_offsets(texts, pattern, kept_pattern)
    return tf.RaggedTensor.from_row_splits(tf.reshape(parts, [-1]), splits, validate=False)


@_with_fallback(
    functools.partial(tensorflow_text.viterbi_constrained_sequence, **_VITERBI_MODE),
    lambda decode: decode([[[0.0, 1.0]]], [1], np.ones((3, 3), bool)).values.numpy() == 1,
)
def viterbi(logits: tf.Tensor, lengths: tf.Tensor, allowed: np.ndarray) -> tf.RaggedTensor:
    """Is `tensorflow_text.viterbi_constrained_sequence` without 120 such ops. They cost a first call 30 ms."""
    from tensorflow_text.python.ops.viterbi_constrained_sequence_op import gen_constrained_sequence_op as ops

    paths = ops.constrained_sequence(logits, lengths, allowed, [], use_viterbi=True, **_VITERBI_MODE)
    return tf.RaggedTensor.from_row_splits(*paths, validate=False)


def is_tpu_build() -> bool:
    """Whether TensorFlow is the `tensorflow-tpu` build, which has the TPU kernels and cannot run XLA on a CPU.

    The list of packages is only the fallback: it still has that build after `tensorflow` was installed over it.
    """
    if works("The private list of kernels", _kernels_of, "MatMul"):
        return bool(_kernels_of("TPUExecute"))
    return any(importlib.metadata.distributions(name="tensorflow-tpu"))


def add_node(op: str, inputs: Sequence[tf.Tensor], **settings: Any) -> tf.Tensor:
    """Adds an op that has no Python function to the graph that is being traced, and returns its first output.

    The caller must check the op with `works`, and have a fallback. `models.arithmetic.onednn` gives the gains.
    """
    from tensorflow.python.framework import op_def_library, op_def_registry

    attributes = {
        each.name: op_def_library.value_to_attr_value(settings[each.name], each.type, each.name)
        if each.name in settings
        else each.default_value
        for each in op_def_registry.get(op).attr
    }
    if label := _kernels_of(op)[0].label:
        attributes["_kernel"] = tf.compat.v1.AttrValue(s=label.encode())
    return tf.compat.v1.get_default_graph().create_op(op, inputs, name=op[1:], attrs=attributes).outputs[0]


@functools.cache
def _kernels_of(op: str) -> Sequence[Any]:
    from tensorflow.python.framework import kernels

    return kernels.get_registered_kernels_for_op(op).kernel
