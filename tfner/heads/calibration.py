"""Fits a head's temperature and its bias on O to held-out records, and measures its F1 on them."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

from tfner.core.messages import counted, log, quoted
from tfner.core.settings import Options, option
from tfner.corpus.records import Record, entity_keys
from tfner.corpus.splits import duplicate_groups
from tfner.scoring.coverage import measure_coverage, share_hidden
from tfner.scoring.f1 import evaluate_predictions

_TEMPERATURE_RANGE = (0.25, 16.0)
_PRIOR_STD = 0.7  # Of the log of the temperature. It keeps a handful of entities from deciding the temperature.
_BIASES = -np.concatenate([np.arange(0, 4, 0.25), np.arange(4, 12.1, 0.5)])  # In units of the temperature.
_CONFIDENCE = 0.9  # With which the held-out records must show that --target_recall is reached.
# The saved model is not the one that was measured, and new text is harder than the examples. So the bias goes further,
# by this many temperatures over the square root of the number of held-out entities. It was chosen on dev sentences.
_MARGIN = 8.0
_MAX_OVER_COVERED = 1 / 3


class RecallOptions(Options):
    """Recall."""

    target_recall: float | None = option(
        None,
        "Bias the model against O, so that it covers this share of new text's entities, as in 0.95.",
        least=0,
        most=1,
    )


class Calibration(NamedTuple):
    """How a head's outputs become entities and scores. Each field is a float, or a tensor in a graph."""

    temperature: Any = 1.0  # Divides the logits before they become scores. It never changes which entities are found.
    outside_bias: Any = 0.0  # Is added to the logit of no entity when entities are chosen. It changes no score.

    @classmethod
    def from_manifest(cls, manifest: dict[str, Any]) -> "Calibration":
        """Raises `ValueError` if the numbers are out of range."""
        saved = cls(manifest["temperature"], manifest.get("outside_bias", 0.0))
        if not 0 < saved.temperature < math.inf:
            raise ValueError(f"its temperature is {quoted(saved.temperature)}")
        if not math.isfinite(saved.outside_bias):
            raise ValueError(f"its bias on O is {saved.outside_bias}")
        return saved

    def with_caution(self, caution: float) -> "Calibration":
        """Returns one whose bias favours entities by so many calibrated log odds."""
        return Calibration(self.temperature, -caution * self.temperature)

    def for_student(self) -> "Calibration":
        """Returns that of a head which has learned this one's calibrated probabilities."""
        return Calibration(1.0, round(self.outside_bias / self.temperature, 2))

    def extending(self, earlier: "Calibration") -> "Calibration":
        """Returns one under which an earlier head's types keep their scores, and a cautious head stays so."""
        return Calibration(earlier.temperature, min(self.outside_bias, earlier.outside_bias))


Decode = Callable[[Calibration], list[Record]]  # Returns some records with a model's entities under a calibration.


def calibrate(
    held_out: Sequence[Record], decode: Decode, target_recall: float | None, before: Calibration
) -> tuple[Calibration, dict[str, Any]]:
    """Returns the calibration, and its scores with the 95% interval of F1. Only a target changes the bias."""
    from tfner.scoring.uncertainty import intervals  # It imports part of SciPy, which would slow every `--help`.

    temperature = _fit_temperature(held_out, decode)
    bias = before.outside_bias if target_recall is None else _fit_bias(held_out, decode, temperature, target_recall)
    calibration = Calibration(temperature, bias)
    result = evaluate_predictions(held_out, decode(calibration))
    groups = [[match for index in group for match in result.matches[index]] for group in duplicate_groups(result.gold)]
    interval = intervals(groups, list(result.scores.types))[-1, 2].tolist()
    return calibration, dataclasses.asdict(result.scores) | {"interval": interval}


def match_calibration(teacher: Decode, student: Decode, theirs: Calibration, *, has_target: bool) -> Calibration:
    """Calibrates a student without held-out labels, by its teacher's calibration on the same unlabelled text.

    It matches the teacher's mean score and, under --target_recall, how much of the text is hidden.
    """
    confidence = _scores(teacher, theirs.temperature).mean()
    temperature = _best_temperature(lambda value: abs(_scores(student, value).mean() - confidence), (-1.5, 3), 0.02)
    if not has_target:
        return Calibration(temperature, theirs.outside_bias)
    wanted = share_hidden(teacher(theirs))
    for bias in _candidate_biases(temperature)[1:]:
        if share_hidden(student(Calibration(temperature, bias))) >= wanted:
            break
    return Calibration(temperature, bias)


def _scores(decode: Decode, temperature: float) -> np.ndarray:
    return np.array([entity.score for record in decode(Calibration(temperature)) for entity in record.entities or ()])


def _best_temperature(loss: Callable, log_bounds: Any, tolerance: float) -> float:
    best = scipy.optimize.minimize_scalar(lambda x: loss(math.exp(x)), bounds=log_bounds, options={"xatol": tolerance})
    return round(math.exp(best.x), 2)


def _fit_temperature(gold: Sequence[Record], decode: Decode) -> float:
    """Returns the temperature that minimises the log loss of the entities' scores."""
    truth = entity_keys(gold)
    tagged = enumerate(decode(Calibration()))
    right = np.array([(n, e.start, e.end, e.label) in truth for n, row in tagged for e in row.entities or ()], bool)
    # Platt's targets: records with no mistakes are no proof of certainty.
    targets = np.where(right, (right.sum() + 1) / (right.sum() + 2), 1 / ((~right).sum() + 2))

    def loss(temperature: float) -> float:
        scores = _scores(decode, temperature).clip(1e-6, 1 - 1e-6)
        likelihood = np.sum(targets * np.log(scores) + (1 - targets) * np.log1p(-scores))
        return (math.log(temperature) / _PRIOR_STD) ** 2 / 2 - likelihood

    return _best_temperature(loss, np.log(_TEMPERATURE_RANGE), 0.03)


def _fit_bias(gold: Sequence[Record], decode: Decode, temperature: float, target: float) -> float:
    """Returns a bias a margin beyond the mildest that surely reaches the target, or else that covers the most.

    It is never 0, and stops short of hiding too much of the other text.
    """
    biases = _candidate_biases(temperature)
    support = sum(len(record.entities or ()) for record in gold)
    margin = _MARGIN * temperature / math.sqrt(support)
    covered: dict[float, float] = {}  # By bias.
    aim = 0.0
    for bias in biases:
        coverage = measure_coverage(gold, [record.entities or () for record in decode(Calibration(temperature, bias))])
        if coverage.over_covered > _MAX_OVER_COVERED:
            break
        covered[bias] = coverage.covered()
        sure = [each for each in covered if least_coverage(covered[each], support) >= target]
        aim = sure[0] if sure else max(covered, key=covered.__getitem__)
        if (sure or covered[aim] == 1) and bias <= aim - margin:
            break
    return next((bias for bias in covered if bias <= aim - margin), min([biases[1], *covered]))


def _candidate_biases(temperature: float) -> list[float]:
    """Returns the biases worth trying, from 0 to the strongest."""
    return (np.round(_BIASES * temperature, 2) + 0.0).tolist()


def least_coverage(covered: float, support: int) -> float:
    """Returns Clopper and Pearson's lower bound for the coverage of new text, given that of `support` entities."""
    hits = round(covered * support)
    return float(scipy.special.betaincinv(hits, support - hits + 1, 1 - _CONFIDENCE)) if hits > 0 else 0.0


def report_recall(scores: dict[str, Any], calibration: Calibration, target: float) -> None:
    """Says whether the target can be expected on new text, and warns with the reason if it cannot."""
    flag = f"--target_recall={target:g}"
    least = least_coverage(scores["covered"], scores["support"])
    found = (
        f"With a bias of {calibration.outside_bias:g} on O, the model covers {scores['covered']:.1%} of "
        f"{counted(scores['support'], 'held-out entity', 'held-out entities')} and {scores['over_covered']:.1%} of the "
        f"other text. On new text of the same kind, expect it to cover {math.floor(100 * least)}% or more."
    )
    if least >= target:
        log.info(f"{flag} should be reached. {found}")
    elif scores["covered"] >= target:
        log.warning(f"{flag} may not be reached: there are too few examples to be sure. {found} Label more.")
    else:
        log.warning(
            f"{flag} may not be reached: it is out of reach without hiding much of the other text. {found} Label more."
        )
