"""Helpers for the chain algorithms: input checks, a loop over time, and XLA compilation for a few padded shapes."""

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import tensorflow as tf

from tfner.chain.tags import TagSet
from tfner.core.private_apis import is_tpu_build
from tfner.core.tracing import traced

_MIN_SHAPE = (1, 16)  # Batch, time.

Size: TypeAlias = int | tf.Tensor  # A size is a tensor only when it is unknown at tracing time.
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


def compiled(arguments: tuple[str, ...], results: tuple[str, ...]) -> Callable[[Callable], Callable]:
    """Returns a decorator that runs `function(tags, *tensors) -> tuple` under XLA, with no gradient.

    The function is traced once for each tag set. XLA compiles once for each shape, so batch and time are padded with
    zeros to powers of two, and the results are sliced back. The first tensor is [batch, time, ...]; others may be None.
    `arguments` and `results` name each tensor's leading axes: "bt" for [batch, time, ...], "b" for [batch, ...], or "".
    """

    def decorate(function: Callable) -> Callable:
        @functools.lru_cache(maxsize=256)
        def trace(tags: TagSet | None, layout: tuple[tf.TensorSpec | None, ...]) -> tuple[Callable, Callable]:
            """Returns the function of the tensors that are not None, and the same as one graph."""

            def kernel(*given: tf.Tensor) -> tuple[tf.Tensor, ...]:
                remaining = iter(given)
                return function(tags, *(None if spec is None else next(remaining) for spec in layout))

            specs = [spec for spec in layout if spec is not None]
            axes = [len(names) for names, spec in zip(arguments, layout, strict=True) if spec is not None]
            with tf.init_scope():
                graph = tf.function(kernel, jit_compile=not is_tpu_build(), autograph=False).get_concrete_function(
                    *specs
                )

            def padded(*given: tf.Tensor) -> tuple[tf.Tensor, ...]:
                first = given[0]
                size = [tf.shape(first)[axis] if known is None else known for axis, known in enumerate(first.shape[:2])]
                padding = [_padding_to_power_of_two(*pair) for pair in zip(size, _MIN_SHAPE, strict=True)]
                outputs = graph(*(_pad(tensor, padding[:count]) for tensor, count in zip(given, axes, strict=True)))
                return tuple(_unpad(output, size[: len(names)]) for output, names in zip(outputs, results, strict=True))

            return padded, traced(padded, *specs)

        @functools.wraps(function)
        def call(tags: TagSet | None, *tensors: Any) -> tuple[tf.Tensor, ...]:
            if runs_plain_ops():
                return function(tags, *tensors)
            layout = tuple(
                None
                if tensor is None
                else tf.TensorSpec([None] * len(names) + tensor.shape[len(names) :], tensor.dtype)
                for tensor, names in zip(tensors, arguments, strict=True)
            )
            padded, in_one_graph = trace(tags, layout)
            given = (tf.stop_gradient(t) if t.dtype.is_floating else t for t in tensors if t is not None)
            # Outside a graph, padding and cutting back would take longer than the function does.
            is_eager = tf.executing_eagerly()
            needs_graph = is_eager and any(map(_padding_to_power_of_two, tensors[0].shape, _MIN_SHAPE))
            return (in_one_graph if needs_graph else padded)(*given)

        return call

    return decorate


def _padding_to_power_of_two(size: Size, minimum: int) -> Size:
    if isinstance(size, int):
        return (1 << (max(size, minimum) - 1).bit_length()) - size
    powers = tf.constant([minimum << exponent for exponent in range(26)])
    return tf.reduce_min(tf.where(powers >= size, powers, powers[-1])) - size


def _pad(tensor: tf.Tensor, padding: list[Size]) -> tf.Tensor:
    if all(isinstance(size, int) and size == 0 for size in padding):
        return tensor
    return tf.pad(tensor, [[0, size] for size in padding] + [[0, 0]] * (tensor.shape.rank - len(padding)))


def _unpad(tensor: tf.Tensor, sizes: list[Size]) -> tf.Tensor:
    if all(isinstance(size, int) and size == known for size, known in zip(sizes, tensor.shape, strict=False)):
        return tensor
    return tensor[tuple(map(slice, sizes))]


def as_batch(logits: Any, lengths: Any, tags: TagSet | None) -> tuple[tf.Tensor, tf.Tensor]:
    """Checks a caller's logits and lengths, and returns them as float32[batch, time, tags] and int32[batch]."""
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
