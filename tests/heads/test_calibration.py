"""--target_recall, on made-up predictions whose true coverage is known at every bias."""

import types

import numpy as np
import pytest
import scipy.stats

from tfner import Entity, Record
from tfner.heads.calibration import Calibration, calibrate, least_coverage, match_calibration, report_recall


class Thresholds:
    """Each record has an entity and another word. Either is found, with the wrong type, below a bias of its own."""

    def __init__(self, entities, others):
        self.thresholds = list(zip(entities, others, strict=True))
        self.gold = [Record(f"Bo {index:04}", (Entity(0, 2, "Bo", "PER"),)) for index in range(len(entities))]

    def decode(self, calibration):
        bias = calibration.outside_bias

        def found(text, thresholds):
            spans = Entity(0, 2, "Bo", "X", 0.5), Entity(3, 7, text[3:], "X", 0.5)
            return tuple(span for span, threshold in zip(spans, thresholds, strict=True) if bias <= threshold)

        return [Record(r.text, found(r.text, pair)) for r, pair in zip(self.gold, self.thresholds, strict=True)]


@pytest.fixture
def aim(capsys):
    def call(entities, others, target=0.95):
        predictions = Thresholds(entities, others)
        calibration, scores = calibrate(predictions.gold, predictions.decode, target, Calibration())
        report_recall(scores, calibration, target)
        return types.SimpleNamespace(**calibration._asdict(), **scores), capsys.readouterr().err

    return call


def test_the_lower_bound_is_the_exact_binomial_one():
    exact = scipy.stats.binomtest(47, 50, alternative="greater").proportion_ci(0.9).low
    assert (least_coverage(47 / 50, 50), least_coverage(0, 50)) == pytest.approx((exact, 0))


def test_a_claim_holds_on_new_entities(aim):
    random, truth = np.random.default_rng(0), scipy.stats.logistic(2, 1.5)
    runs = [aim(truth.rvs(60, random), [-20] * 60, 0.9) for _ in range(10)]
    assert all("should be reached" in message for _, message in runs)
    assert all(0.9 < truth.sf(result.outside_bias) < 0.9999 for result, _ in runs)


def test_many_entities_need_little_margin(aim):
    result, message = aim(np.linspace(1, -4, 400), np.linspace(-2, -12, 400), 0.5)
    assert 0.53 < result.covered < 0.7 and f"covers {result.covered:.1%} of 400" in message


def test_too_few_examples_are_named_and_still_get_a_bias(aim):
    result, message = aim([5] * 20, [-9] * 20)
    assert "may not be reached: there are too few examples" in message and -9 < result.outside_bias < -1


@pytest.mark.parametrize("lowest", [-8, -0.3])
def test_a_target_out_of_reach_gets_a_bias_that_leaves_most_of_the_text(aim, lowest):
    result, message = aim(np.linspace(1, -11, 60), np.linspace(-0.2, lowest, 60)[::-1] - 0.06)
    assert "may not be reached: it is out of reach" in message
    assert result.outside_bias < 0 and result.over_covered <= 1 / 3


def test_a_student_hides_as_much_as_its_teacher():
    teacher, student = (Thresholds(np.linspace(3, -4, 41) + shift, [-99] * 41) for shift in (0, -2))
    found = match_calibration(teacher.decode, student.decode, Calibration(1.0, -2.0), has_target=True)
    assert -4 - found.temperature / 2 <= found.outside_bias <= -4
