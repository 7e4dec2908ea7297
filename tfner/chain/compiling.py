"""Helpers for the chain algorithms: input checks, a loop over time, and XLA compilation for a few padded shapes."""

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

from tfner.chain.tags import TagSet
from tfner.core.private_apis import is_tpu_build
from tfner.core.tracing import traced

_MIN_SHAPE = (1, 16)  # Batch, time.
_POWERS_OF_TWO = [[1 << exponent] for exponent in range(31)]
_USES_XLA = contextvars.ContextVar("uses_xla", default=True)


@contextlib.contextmanager
def using_xla(is_wanted: bool) -> Iterator[None]:
    """Turns XLA on or off for what is traced in this block. Off gives plain ops, which any server can run."""
    token = _USES_XLA.set(is_wanted)
    try:
        yield
    finally:
        _USES_XLA.reset(token)


def runs_plain_ops() -> bool:
    """Whether `using_xla` has turned XLA off, so that every op of a loop costs a dispatch."""
    return not _USES_XLA.get()


def compiled(arguments: tuple[str, ...], results: tuple[str, ...] | str) -> Callable[[Callable], Callable]:
    """Returns a decorator that runs `function(tags, *tensors)` under XLA, with no gradient.

    The function is traced once for each tag set. XLA compiles once for each shape, so batch and time are padded with
    zeros to powers of two, and the results are sliced back. The first tensor is [batch, time, ...].
    `arguments` and `results` name each tensor's leading axes: "bt" for [batch, time, ...], "b" for [batch, ...], or "".
    """

    def decorate(function: Callable) -> Callable:
        @functools.lru_cache(maxsize=256)
        def trace(tags: TagSet | None, *specs: tf.TensorSpec) -> Callable:
            kernel = tf.function(functools.partial(function, tags), jit_compile=not is_tpu_build(), autograph=False)

            def padded(*tensors: tf.Tensor) -> Any:
                size = tf.shape(tensors[0])[:2]
                padding = tf.unstack(_next_power_of_two(tf.maximum(size, _MIN_SHAPE)) - size, 2)
                cuts = tuple(map(slice, tf.unstack(size, 2)))
                inputs = (_pad(tensor, padding[: len(axes)]) for tensor, axes in zip(tensors, arguments, strict=True))
                outputs = kernel.get_concrete_function(*specs)(*inputs)
                return tf.nest.map_structure(lambda output, axes: output[cuts[: len(axes)]], outputs, results)

            return traced(padded, *specs)

        @functools.wraps(function)
        def call(tags: TagSet | None, *tensors: tf.Tensor) -> Any:
            if runs_plain_ops():
                return function(tags, *tensors)
            specs = (
                tf.TensorSpec([None] * len(axes) + tensor.shape[len(axes) :], tensor.dtype)
                for tensor, axes in zip(tensors, arguments, strict=True)
            )
            return trace(tags, *specs)(*(tf.stop_gradient(t) if t.dtype.is_floating else t for t in tensors))

        return call

    return decorate


def _next_power_of_two(sizes: tf.Tensor) -> tf.Tensor:
    return tf.reduce_min(tf.where(sizes <= _POWERS_OF_TWO, _POWERS_OF_TWO, tf.int32.max), axis=0)


def _pad(tensor: tf.Tensor, padding: list[tf.Tensor]) -> tf.Tensor:
    """Pads the end of each leading axis."""
    if not padding:
        return tensor
    return tf.pad(tensor, [[0, size] for size in padding] + [[0, 0]] * (tensor.shape.rank - len(padding)))


def as_batch(logits: Any, lengths: Any, tags: TagSet | None) -> tuple[tf.Tensor, tf.Tensor]:
    """Checks a caller's logits and lengths, and returns them as float32[batch, time, tags] and int32[batch]."""
    logits = tf.cast(logits, tf.float32)
    lengths = tf.cast(lengths, tf.int32)
    shape = tuple(logits.shape)
    rows = tuple(lengths.shape)
    if len(shape) != 3 or len(rows) != 1 or len({shape[0], rows[0]} - {None}) > 1:
        raise ValueError(f"Expected logits [batch, time, tags] and lengths [batch]; got {shape} and {rows}.")
    if tags is not None and shape[2] != len(tags):
        raise ValueError(f"The logits have {shape[2]} tags, but the tag set has {len(tags)}.")
    return logits, lengths


def scan(
    step: Callable, state: Any, like: tf.Tensor, lengths: tf.Tensor, *, reverse: bool = False
) -> tuple[Any, tf.Tensor]:
    """Runs `state, output = step(state, position)` over the positions of the longest row.

    `step` must keep the shapes of `state`, which is a tensor or a tuple of them. `lengths` is int32[batch].
    Returns the last state and the stacked outputs, which are zero past the longest row. `like` is a tensor
    [batch, time, ...] with the shape and dtype of those outputs.
    """
    time = tf.shape(like)[1]
    count = tf.clip_by_value(tf.reduce_max(lengths), 1, time)

    def body(done: tf.Tensor, state: Any, outputs: tf.TensorArray) -> tuple[tf.Tensor, Any, tf.TensorArray]:
        position = count - 1 - done if reverse else done
        next_state, output = step(state, position)
        next_state = tf.nest.map_structure(lambda new, old: tf.ensure_shape(new, old.shape), next_state, state)
        return done + 1, next_state, outputs.write(position, output)

    outputs = tf.TensorArray(like.dtype, time, element_shape=like.shape[:1] + like.shape[2:])
    _, state, outputs = tf.while_loop(lambda done, *_: done < count, body, (0, state, outputs))
    return state, tf.transpose(outputs.stack(), [1, 0, *range(2, like.shape.rank)])


def at(tensor: tf.Tensor, position: tf.Tensor) -> tf.Tensor:
    """Returns `tensor[:, position]`, in a form that XLA accepts inside a loop."""
    return tf.gather(tensor, position, axis=1)
