"""Tiny runs of the tools that measure models."""

import json

import pytest

import tfner
from tests.helpers import marked
from tools.accuracy import few_shot


def test_few_shot_gives_the_f1_of_evaluate_and_repeats_no_run(data_folder, encoder, tmp_path, monkeypatch, capsys):
    """The tool computes a frozen encoder's output only once, so it does not score by `evaluate` itself."""
    taggers = []
    train = tfner.train

    def remember(*arguments, **settings):
        taggers.append(train(*arguments, **settings))
        return taggers[-1]

    monkeypatch.setattr(tfner, "train", remember)
    flags = ["--corpora=conll2003", "--sets=1", "--split=test", f"encoder='{encoder}'"]
    for _ in range(2):
        few_shot.main([str(data_folder), str(tmp_path / "runs"), *flags])
    (tagger,) = taggers
    expected = 100 * tagger.evaluate(tfner.read(data_folder / "conll2003" / "test.jsonl")).f1
    (file,) = (tmp_path / "runs").iterdir()
    assert 0 < json.loads(file.read_text())["F1"] == pytest.approx(expected)
    assert capsys.readouterr().out.count(f"F1 {expected:.3f}") == 2


def test_the_calibration_error_is_taken_in_bins():
    gold = marked("[a](X) b [c](X)")
    scores = {0: 0.95, 2: 0.91, 4: 0.3}
    found = [tfner.Entity(start, start + 1, gold.text[start], "X", score) for start, score in scores.items()]
    error = few_shot.calibration_error([gold], [tfner.Record(gold.text, tuple(found))])
    assert error == pytest.approx((abs(0.95 + 0.91 - 1) + abs(0.3 - 1)) / 3)
