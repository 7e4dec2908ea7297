"""The interface between a head and the rest of tfner. `tests/heads/minimal_head.py` is a short example."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfner.corpus.records import Record
from tfner.corpus.schemes import Span
from tfner.heads.calibration import Calibration, Decode, calibrate

EXCLUDED = -1e5  # The logit of what `Head.exclude` rules out. It is below any that a head gives.


class Head(keras.layers.Layer):
    """Turns each word's states into `width` outputs, and the outputs of a passage into entities.

    A subclass is made as `cls(options, types, size, initializer)`, where `size` is that of a word's states. Only the
    head knows what its outputs and targets mean: the rest of tfner batches and pads them, and hands them back. In a
    padded batch, `outputs` is float32[batch, time, width], `lengths` is int32[batch], and the padding must not matter.
    """

    width: int
    target_specs: Any  # A `tf.TensorSpec` for each array of `targets`, in the same structure.
    is_slow_without_xla = False  # Whether `decode` is worth compiling even for a few short texts.

    def __init__(self, types: Sequence[str]) -> None:
        super().__init__()
        self.types = tuple(types)
        self.calibration = Calibration()
        self.built = True  # A subclass makes its weights at once, so Keras need not build it on its first call.

    @classmethod
    def sizes_in(cls, weights: Mapping[str, np.ndarray]) -> dict[str, int]:
        """Returns any further keywords of the constructor, which only the shapes of the saved weights tell."""
        return {}

    def named_weights(self) -> dict[str, keras.Variable]:
        """Returns every weight, under its name in a model folder, such as "head/kernel"."""
        raise NotImplementedError

    def call(self, states: tf.Tensor) -> tf.Tensor:
        """Turns float32[words, size] into float32[words, width]. A word's outputs depend on its own states alone."""
        raise NotImplementedError

    def targets(self, spans: Sequence[Span], length: int, types: frozenset[str]) -> Any:
        """Returns arrays with an entry for each of `length` words, whose corpus labels only these `types`."""
        raise NotImplementedError

    def loss(self, outputs: tf.Tensor, targets: Any, lengths: tf.Tensor) -> tf.Tensor:
        """Returns the loss, summed over a padded batch."""
        raise NotImplementedError

    def exclude(self, outputs: tf.Tensor, is_excluded: tf.Tensor, crossing_types: Collection[str] = ()) -> tf.Tensor:
        """Changes float32[words, width] so that no entity has an excluded word, unless its type may cross one."""
        raise NotImplementedError

    def favour_entities(self, outputs: tf.Tensor, amounts: tf.Tensor) -> tf.Tensor:
        """Changes float32[words, width] so that each word's log odds of being in an entity rise by its amount."""
        raise NotImplementedError

    def decode(
        self, outputs: tf.Tensor, lengths: tf.Tensor, calibration: Calibration, *, xla: bool
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the entities of a padded batch, and float32[entities]: the probability of each.

        The entities are int32[entities, 4]: the row, the first word, the exclusive end, and the index into `types`.
        With `xla` it may compile itself. Without, it must keep to the ops that TF Serving has.
        """
        raise NotImplementedError

    def probabilities(self, outputs: tf.Tensor, lengths: tf.Tensor, temperature: tf.Tensor) -> tf.Tensor:
        """Returns float32[batch, time, width]: the probability of each of the answers that a word can get."""
        raise NotImplementedError

    def calibrate(self, held_out: Sequence[Record], decode: Decode, target_recall: float | None) -> dict[str, Any]:
        """Fits `calibration` to records that the model has not learned from, and returns its scores on them."""
        self.calibration, scores = calibrate(held_out, decode, target_recall, self.calibration)
        return scores

    def with_caution(self, outputs: tf.Tensor, caution: tf.Tensor, calibration: Calibration) -> tf.Tensor:
        """Favours entities at each word whose `caution` is above 0, unless the calibration already does so enough.

        `caution` is float32[words], in calibrated log odds.
        """
        lacking = tf.nn.relu(calibration.temperature * caution + calibration.outside_bias)
        return self.favour_entities(outputs, tf.where(caution > 0, lacking, 0.0))

    def penalise_starts(self, penalty: float) -> None:
        """Applies --start_penalty to the trained weights, if the head has a score for starting an entity."""
