"""Fits a model's temperature and its bias on O to held-out records, and measures its F1 on them."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy

from tfner.core.messages import counted, log
from tfner.corpus.records import Record, entity_keys
from tfner.corpus.splits import duplicate_groups
from tfner.scoring.coverage import measure_coverage
from tfner.scoring.f1 import Score, Scores, evaluate_predictions
from tfner.tagging.predictions import Predictions
from tfner.tagging.tagger import Tagger

_TEMPERATURE_RANGE = (0.25, 16.0)
_PRIOR_STD = 0.7  # Of the log of the temperature. It keeps a handful of entities from deciding the temperature.
_BIASES = -np.concatenate([np.arange(0, 4, 0.25), np.arange(4, 12.1, 0.5)])  # In units of the temperature.
_CONFIDENCE = 0.9  # With which the held-out records must show that --target_recall is reached.
# The saved model is not the one that was measured, and new text is harder than the examples. So the bias goes further,
# by this many temperatures over the square root of the number of held-out entities. It was chosen on dev sentences.
_MARGIN = 8.0
_MAX_OVER_COVERED = 1 / 3


@dataclasses.dataclass(frozen=True)
class Calibration:
    temperature: float
    outside_bias: float
    scores: Scores  # On the held-out records, with that bias.
    interval: list[float]  # The 95% interval of F1.

    def apply_to(self, tagger: Tagger) -> "Calibration":
        tagger.temperature, tagger.outside_bias = self.temperature, self.outside_bias
        return self

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> "Calibration":
        """Undoes `dataclasses.asdict`."""
        types = {name: Score(**score) for name, score in value["scores"]["types"].items()}
        scores = Scores(**value["scores"] | {"types": types})
        return cls(value["temperature"], value["outside_bias"], scores, value["interval"])


def calibrate(
    held_out: Sequence[Record], predictions: Predictions, target_recall: float | None = None, outside_bias: float = 0.0
) -> Calibration:
    """Calibrates on `predictions` by models that did not learn from the records. A target replaces `outside_bias`."""
    from tfner.scoring.uncertainty import intervals  # It imports part of SciPy, which would slow every `--help`.

    temperature = _fit_temperature(held_out, predictions)
    bias = outside_bias if target_recall is None else _fit_bias(held_out, predictions, temperature, target_recall)
    result = evaluate_predictions(held_out, predictions.decode(temperature, bias))
    groups = [[match for index in group for match in result.matches[index]] for group in duplicate_groups(result.gold)]
    return Calibration(temperature, bias, result.scores, intervals(groups, list(result.scores.types))[-1, 2].tolist())


def _are_right(gold: Sequence[Record], tagged: Sequence[Record]) -> np.ndarray:
    """Returns bool[predicted entities]: whether each is a gold entity."""
    truth = entity_keys(gold)
    found = ((index, e.start, e.end, e.label) for index, record in enumerate(tagged) for e in record.entities or ())
    return np.array([entity in truth for entity in found], bool)


def _fit_temperature(gold: Sequence[Record], predictions: Predictions) -> float:
    """Returns the temperature that minimises the log loss of the entities' scores."""
    right = _are_right(gold, predictions.decode(1.0, 0.0))
    # Platt's targets: records with no mistakes are no proof of certainty.
    targets = np.where(right, (right.sum() + 1) / (right.sum() + 2), 1 / ((~right).sum() + 2))

    def loss(log_temperature: float) -> float:
        tagged = predictions.decode(float(np.exp(log_temperature)), 0.0)
        scores = np.array([entity.score for record in tagged for entity in record.entities or ()]).clip(1e-6, 1 - 1e-6)
        likelihood = np.sum(targets * np.log(scores) + (1 - targets) * np.log1p(-scores))
        return float((log_temperature / _PRIOR_STD) ** 2 / 2 - likelihood)

    best = scipy.optimize.minimize_scalar(loss, bounds=np.log(_TEMPERATURE_RANGE), options={"xatol": 0.03})
    return round(float(np.exp(best.x)), 2)


def _fit_bias(gold: Sequence[Record], predictions: Predictions, temperature: float, target: float) -> float:
    """Returns a bias a margin beyond the mildest that surely reaches the target, or else that covers the most.

    It is never 0, and stops short of hiding too much of the other text.
    """
    biases, support = candidate_biases(temperature), sum(len(record.entities or ()) for record in gold)
    margin = _MARGIN * temperature / math.sqrt(support)
    covered: dict[float, float] = {}  # By bias.
    aim = 0.0
    for bias in biases:
        coverage = measure_coverage(gold, [record.entities or () for record in predictions.decode(temperature, bias)])
        if coverage.over_covered > _MAX_OVER_COVERED:
            break
        covered[bias] = coverage.covered()
        sure = [each for each in covered if least_coverage(covered[each], support) >= target]
        aim = sure[0] if sure else max(covered, key=covered.__getitem__)
        if (sure or covered[aim] == 1) and bias <= aim - margin:
            break
    return next((bias for bias in covered if bias <= aim - margin), min([biases[1], *covered]))


def candidate_biases(temperature: float) -> list[float]:
    """Returns the biases worth trying, from 0 to the strongest."""
    return (np.round(_BIASES * temperature, 2) + 0.0).tolist()


def least_coverage(covered: float, support: int) -> float:
    """Returns Clopper and Pearson's lower bound for the coverage of new text, given that of `support` entities."""
    hits = round(covered * support)
    return float(scipy.special.betaincinv(hits, support - hits + 1, 1 - _CONFIDENCE)) if hits > 0 else 0.0


def report_recall(scores: Scores, bias: float, target: float) -> None:
    """Says whether the target can be expected on new text, and warns with the reason if it cannot."""
    flag, support = f"--target_recall={target:g}", scores.support
    assert scores.covered is not None and scores.over_covered is not None
    least = least_coverage(scores.covered, support)
    found = (
        f"With a bias of {bias:g} on O, the model covers {scores.covered:.1%} of "
        f"{counted(support, 'held-out entity', 'held-out entities')} and {scores.over_covered:.1%} of the other text. "
        f"On new text of the same kind, expect it to cover {math.floor(100 * least)}% or more."
    )
    if least >= target:
        log.info(f"{flag} should be reached. {found}")
    elif scores.covered >= target:
        log.warning(f"{flag} may not be reached: there are too few examples to be sure. {found} Label more.")
    else:
        log.warning(
            f"{flag} may not be reached: it is out of reach without hiding much of the other text. {found} Label more."
        )
