"""Loops over time, and XLA compilation that is not repeated for every shape."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfner.chain.tags import TagSet

_SMALLEST_SHAPE = (1, 16)  # Batch, time.


def compiled(arguments: tuple[str, ...], results: tuple[str, ...]) -> Callable[[Callable], Callable]:
    """Decorates `function(tags, *tensors)`, whose first tensor is [batch, time, ...] and which returns a tuple.

    There is one trace for each tag set. XLA compiles once for each shape, so batch and time are padded with zeros to
    powers of two, and the results are cut back. No gradient flows through, and a tensor may be None.

    Args:
        arguments: The leading axes of each tensor: "bt" for [batch, time, ...], "b" for [batch, ...], else "".
        results: The same for each result.
    """

    def decorate(function: Callable) -> Callable:
        @functools.lru_cache(maxsize=256)
        def trace(tags: TagSet | None, layout: tuple[tuple[tf.DType, tuple[int, ...]] | None, ...]) -> Callable:
            kernel = tf.function(functools.partial(function, tags), jit_compile=True, autograph=False)

            def padded(*given: tf.Tensor) -> tuple[tf.Tensor, ...]:
                size = tf.shape(given[0])[:2]
                extra = _power_of_two(tf.maximum(size, _SMALLEST_SHAPE)) - size
                remaining = iter(given)
                tensors = [entry and _pad(next(remaining), extra, len(axes)) for entry, axes in described]
                outputs = zip(kernel(*tensors), results, strict=True)
                return tuple(_cut(output, size, len(axes)) for output, axes in outputs)

            described = list(zip(layout, arguments, strict=True))
            specs = [tf.TensorSpec([None] * len(axes) + list(entry[1]), entry[0]) for entry, axes in described if entry]
            with tf.init_scope():
                return tf.function(padded, autograph=False).get_concrete_function(*specs)

        @functools.wraps(function)
        def call(tags: TagSet | None, *tensors: tf.Tensor | None) -> Any:
            layout = tuple(
                None if tensor is None else (tensor.dtype, tuple(tensor.shape)[len(axes) :])
                for tensor, axes in zip(tensors, arguments, strict=True)
            )
            given = [tensor for tensor in tensors if tensor is not None]
            return trace(tags, layout)(*(tf.stop_gradient(t) if t.dtype.is_floating else t for t in given))

        return call

    return decorate


def _power_of_two(size: tf.Tensor) -> tf.Tensor:
    powers = tf.constant([2**exponent for exponent in range(31)])
    return tf.reduce_min(tf.where(powers >= size[:, None], powers, 2**30), axis=1)


def _pad(tensor: tf.Tensor, extra: tf.Tensor, axes: int) -> tf.Tensor:
    if not axes:
        return tensor
    widths = tf.pad(extra[:axes, None], [[0, tensor.shape.rank - axes], [1, 0]])
    return tf.ensure_shape(tf.pad(tensor, widths), tensor.shape)


def _cut(tensor: tf.Tensor, size: tf.Tensor, axes: int) -> tf.Tensor:
    return tensor[tuple(slice(size[axis]) for axis in range(axes))] if axes else tensor


def as_batch(logits: Any, lengths: Any, tags: TagSet | None) -> tuple[tf.Tensor, tf.Tensor]:
    """A caller's arrays as float32[batch, time, tags] and int32[batch]."""
    logits, lengths = as_tensor(logits, tf.float32), as_tensor(lengths, tf.int32)
    shape, rows = tuple(logits.shape), tuple(lengths.shape)
    if len(shape) != 3 or len(rows) != 1 or len({shape[0], rows[0]} - {None}) > 1:
        raise ValueError(f"Expected logits [batch, time, tags] and lengths [batch]; got {shape} and {rows}.")
    if tags is not None and shape[2] != len(tags):
        raise ValueError(f"The logits have {shape[2]} tags, but the tag set has {len(tags)}.")
    return logits, lengths


def as_tensor(value: Any, dtype: tf.DType) -> tf.Tensor:
    tensor = value if isinstance(value, tf.Tensor) else tf.convert_to_tensor(value)
    return tensor if tensor.dtype == dtype else tf.cast(tensor, dtype)


def scan(
    step: Callable, state: Any, like: tf.Tensor, lengths: tf.Tensor, *, reverse: bool = False
) -> tuple[Any, tf.Tensor]:
    """Runs `state, output = step(state, position)` over the positions of the longest row.

    Args:
        step: Keeps the shapes of `state`.
        state: A tensor or a tuple of them.
        like: [batch, time, ...], with the shape and type of the stacked outputs.
        lengths: int32[batch].
        reverse: Whether to go from the last position to the first.

    Returns:
        The last state, and the outputs, which are zero past the longest row.
    """
    time = tf.shape(like)[1]
    count = tf.clip_by_value(tf.reduce_max(lengths), 1, time)

    def body(done: tf.Tensor, state: Any, outputs: tf.TensorArray) -> tuple[tf.Tensor, Any, tf.TensorArray]:
        position = count - 1 - done if reverse else done
        following, output = step(state, position)
        following = tf.nest.map_structure(lambda new, old: tf.ensure_shape(new, old.shape), following, state)
        return done + 1, following, outputs.write(position, output)

    outputs = tf.TensorArray(like.dtype, time, element_shape=like.shape[:1] + like.shape[2:])
    _, state, outputs = tf.while_loop(lambda done, *_: done < count, body, (0, state, outputs))
    return state, tf.transpose(outputs.stack(), [1, 0, *range(2, like.shape.rank)])


def at(tensor: tf.Tensor, position: tf.Tensor) -> tf.Tensor:
    """`tensor[:, position]`, in a form that XLA takes inside a loop."""
    return tf.gather(tensor, position, axis=1)
