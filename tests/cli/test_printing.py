import pytest

from tfner.cli.printing import print_results


@pytest.mark.parametrize(
    ("interval", "expected"), [([0.79, 1.0], "interval of F1 is 79 to 100."), ([1.0, 1.0], "There is no 95% interval")]
)
def test_an_interval_without_width_is_not_passed_off_as_certainty(capsys, interval, expected):
    scores = {"precision": 1.0, "recall": 1.0, "f1": 1.0, "support": 5, "types": {}, "interval": interval}
    print_results({"cross_validation": scores})
    assert expected in capsys.readouterr().out
