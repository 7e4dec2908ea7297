"""Makes an encoder slimmer in closed form, with no gradient step.

Layer by layer, the feed-forward neurons that the others can best stand in for are dropped. The output matrix is then
fitted again by ridge regression, so that the slim model's sum before the norm matches that of the original. The fit
also makes up for part of what the layers below have lost, and of what the merging of subwords changes.
"""

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import scipy
import tensorflow as tf

from tfner.models.arithmetic.floats import Arithmetic
from tfner.models.encoders.transformer import TransformerEncoder, merge
from tfner.pretrained.packaged import SLIM
from tfner.pretrained.source import Pretrained
from tfner.tagging.predictions import end_to_end

_ROUNDS = 3  # The neurons are ranked again after each.
_RIDGE = 0.03  # The pull towards the old weights, as a share of a typical neuron's sum of squares.


class _Recorder(Arithmetic):
    """Keeps each layer's sum before its last norm."""

    def __init__(self, encoder: TransformerEncoder) -> None:
        super().__init__(encoder.named_weights(), encoder.architecture, training=True)
        self.sums: dict[str, tf.Tensor] = {}

    def norm(self, name: str, inputs: tf.Tensor) -> tf.Tensor:
        if name.endswith("/norm"):
            self.sums[name.removesuffix("/norm")] = inputs
        return super().norm(name, inputs)


class _Fitter(Arithmetic):
    """Narrows some feed-forward layers to their `sizes` as the states pass, and hands on what the narrow ones give."""

    def __init__(self, encoder: TransformerEncoder, wanted: dict[str, tf.Tensor], sizes: dict[str, int]) -> None:
        super().__init__(encoder.named_weights(), encoder.architecture, training=True)
        self.fits: dict[str, tuple[np.ndarray, np.ndarray, np.ndarray]] = {}
        self._wanted = wanted
        self._sizes = sizes

    def dense(self, name: str, inputs: tf.Tensor, activation: str | None = None) -> tf.Tensor:
        layer, _, part = name.partition("/")
        if part == "up":
            self._residual = inputs
        if part != "down" or layer not in self._sizes:
            return super().dense(name, inputs, activation)
        wanted = self._wanted.pop(layer).numpy()
        # The norm divides each row by its deviation, so an error counts less in the few rows with huge values.
        row_weights = 1 / wanted.std(axis=1)
        old = self.weights[f"{name}/kernel"].numpy()
        self.fits[layer] = narrow(inputs.numpy(), wanted - self._residual.numpy(), row_weights, old, self._sizes[layer])
        neurons, kernel, bias = self.fits[layer]
        return tf.gather(inputs, neurons, axis=1) @ kernel + bias


def narrow(
    inputs: np.ndarray, outputs: np.ndarray, row_weights: np.ndarray, old: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the `size` columns of `inputs` to keep, and the kernel and the bias that map them to `outputs`."""
    input_mean, output_mean = (np.average(rows, axis=0, weights=row_weights**2) for rows in (inputs, outputs))
    centred = (inputs - input_mean) * row_weights[:, None]
    gram = (centred.T @ centred).astype(np.float64)
    ridge = _RIDGE * np.median(np.diag(gram)) + 1e-9
    gram[np.diag_indices_from(gram)] += ridge
    products = centred.T @ ((outputs - output_mean) * row_weights[:, None]) + ridge * old

    def fit(neurons: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns their kernel, and how much the squared error would grow without each."""
        factor = scipy.linalg.cholesky(gram[np.ix_(neurons, neurons)], lower=True, check_finite=False)
        kernel = scipy.linalg.cho_solve((factor, True), products[neurons], check_finite=False)
        inverse_diagonal = np.square(scipy.linalg.lapack.dtrtri(factor, lower=True)[0]).sum(axis=0)
        return kernel.astype(np.float32), np.square(kernel).sum(axis=1) / inverse_diagonal

    neurons = np.arange(len(gram))
    for count in np.linspace(len(gram), size, _ROUNDS + 1)[1:]:
        neurons = np.sort(neurons[np.argsort(-fit(neurons)[1])[: round(count)]])
    kernel = fit(neurons)[0]
    return neurons, kernel, output_mean - input_mean[neurons] @ kernel


def slim(
    source: Pretrained,
    parts: Mapping[str, np.ndarray],
    rows: Sequence[list[str]],
    narrow_sizes: Sequence[int],
    merge_after: int,
) -> dict[str, np.ndarray]:
    """Returns the adapter of the slim encoder. `source` has the adapter `parts`, and `rows` are the sample's words."""
    settings = {"seed": 0, "dropout": 0.0, "output_dropout": 0.0}
    seed = tf.zeros([2], tf.int32)  # With a seed, as in training, the encoder pads nothing.
    words = [tf.constant(array) for array in end_to_end(rows)]
    original = TransformerEncoder.create(source, settings, Counter())
    recorder = _Recorder(original)
    original.encode_with(recorder, original.featurizer.encode(*words), seed)

    sizes = dataclasses.replace(source.architecture, merge_after=merge_after)
    merged = TransformerEncoder.create(source._replace(architecture=sizes), settings, Counter())
    features = merged.featurizer.encode(*words)
    for merging in features.mergings:
        for layer in list(recorder.sums)[merge_after:]:
            recorder.sums[layer] = merge(recorder.sums[layer], merging)
    fitter = _Fitter(merged, recorder.sums, dict(zip(reversed(recorder.sums), reversed(narrow_sizes), strict=False)))
    merged.encode_with(fitter, features, seed)

    parts = {**parts, f"{SLIM}merge_after": np.array([merge_after])}
    for layer, (neurons, kernel, bias) in fitter.fits.items():
        down = f"{layer}/down/kernel"
        earlier = parts.pop(f"{down}/left") @ parts.pop(f"{down}/right")
        parts[down] = (earlier - fitter.weights[down].numpy())[neurons] + kernel
        parts[f"{layer}/down/bias"] = parts[f"{layer}/down/bias"] + bias - fitter.weights[f"{layer}/down/bias"].numpy()
        for name in (f"{layer}/up/kernel/right", f"{layer}/up/bias"):
            parts[name] = parts[name][..., neurons]
        parts[SLIM + layer] = neurons
    return parts
