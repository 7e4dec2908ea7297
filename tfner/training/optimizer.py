"""Adam and SGD, with less memory traffic than Keras's optimizers.

Keras reads and writes a whole weight for each operation of an update, where this makes one pass, fused by XLA. Adam
also updates only the rows of an embedding table that a batch used, where Keras decays the moments of every row.
"""

from collections.abc import Sequence

import keras
import tensorflow as tf

from tfner.core.private_apis import is_tpu_build

_BETA_1 = 0.9  # It is also SGD's momentum.
_BETA_2 = 0.999
_EPSILON = 1e-7
_SLOT_COUNTS = {"adam": 2, "momentum": 1, "plain": 0}  # A slot is a state variable with the shape of its weight.


class Optimizer:
    """Updates a group of weights that share a learning rate."""

    def __init__(
        self,
        weights: Sequence[keras.Variable],
        rule: str,  # "adam", or SGD as "momentum" or "plain".
        rate: float,  # The peak learning rate.
        decay: float = 0.0,  # Decoupled weight decay, which applies only to matrices.
        *,
        is_fused: bool = True,  # Whether XLA compiles each update. That does not work on a strategy's variables.
        is_table: bool = False,  # Whether Adam is lazy: it changes only the rows with a gradient, and their moments.
    ) -> None:
        self._update = _fused_update if is_fused else _update
        self._is_lazy = is_table and rule == "adam"
        self.weights = [weight.value for weight in weights]
        self._rule = rule
        self._rate = rate
        self._decay = decay
        self._slots = [[tf.Variable(tf.zeros(weight.shape)) for _ in range(_SLOT_COUNTS[rule])] for weight in weights]

    @property
    def state(self) -> list[tf.Variable]:
        return [*self.weights, *(slot for slots in self._slots for slot in slots)]

    def apply(self, gradients: Sequence, gradient_scale: tf.Tensor, schedule: tf.Tensor, step: tf.Tensor) -> None:
        """Applies the scaled gradients at `schedule` times the learning rate. `step` counts from 1."""
        rate = step_size = self._rate * schedule
        if self._rule == "adam":
            step_size = rate * tf.sqrt(1 - _BETA_2**step) / (1 - _BETA_1**step)
        for weight, slots, gradient in zip(self.weights, self._slots, gradients, strict=True):
            if isinstance(gradient, tf.IndexedSlices) and self._rule == "momentum":
                # Every row keeps moving. Adding the gradient to the velocity first spares making it dense.
                values = gradient.values * (gradient_scale * step_size / _BETA_1)
                slots[0].scatter_add(tf.IndexedSlices(values, gradient.indices))
                self._update(weight, slots, tf.constant(0.0), gradient_scale, step_size, tf.constant(1.0), False)
            elif isinstance(gradient, tf.IndexedSlices):
                rows = gradient.indices
                slot_rows = [tf.gather(slot, rows) for slot in slots]
                delta, new_slots = _compute_update(gradient.values * gradient_scale, step_size, slot_rows)
                weight.scatter_sub(tf.IndexedSlices(delta, rows))
                for slot, values in zip(slots, new_slots, strict=True):
                    slot.scatter_update(tf.IndexedSlices(values, rows))
            else:
                decay_factor = 1 - rate * (self._decay if len(weight.shape) > 1 else 0.0)
                dense = tf.convert_to_tensor(gradient)
                self._update(weight, slots, dense, gradient_scale, step_size, decay_factor, self._is_lazy)


def _compute_update(gradient: tf.Tensor, step_size: tf.Tensor, slots: list) -> tuple[tf.Tensor, list[tf.Tensor]]:
    """Returns what to subtract from a weight, and its new slots: SGD has none, momentum one and Adam two."""
    if not slots:
        return step_size * gradient, []
    if len(slots) == 1:
        velocity = _BETA_1 * slots[0] + step_size * gradient
        return velocity, [velocity]
    first_moment = _BETA_1 * slots[0] + (1 - _BETA_1) * gradient
    second_moment = _BETA_2 * slots[1] + (1 - _BETA_2) * tf.square(gradient)
    return step_size * first_moment / (tf.sqrt(second_moment) + _EPSILON), [first_moment, second_moment]


def _update(
    weight: tf.Variable,
    slots: list[tf.Variable],
    gradient: tf.Tensor,
    gradient_scale: tf.Tensor,
    step_size: tf.Tensor,
    decay_factor: tf.Tensor,
    is_lazy: bool,
) -> None:
    delta, new_slots = _compute_update(gradient * gradient_scale, step_size, slots)
    for variable, values in zip([weight, *slots], [weight * decay_factor - delta, *new_slots], strict=True):
        if is_lazy:
            values = tf.where(tf.reduce_any(tf.not_equal(gradient, 0), axis=1, keepdims=True), values, variable)
        variable.assign(values)


_fused_update = tf.function(_update, jit_compile=not is_tpu_build(), autograph=False)  # Compiled once for each shape.
