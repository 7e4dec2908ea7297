"""A type that has one name in the gold data and another in the predictions scores 0, and the user is told why."""

import dataclasses
from pathlib import Path

import pytest

from tests.helpers import TINY, as_flags, travel, write


@pytest.mark.parametrize(
    ("gold", "predicted", "pairs"),
    [
        (["city"], ["City"], "city as City"),
        (["firm", "firm", "firm", "PER"], ["ORG", "ORG", "PER", "PER"], "firm as ORG"),
        (["art-work"] * 3, ["art_work", "PER", "LOC"], "art-work as art_work"),
        (["firm"], ["ORG"], None),  # One mistake.
        (["firm", "firm", "ORG"], ["ORG", "ORG", "ORG"], None),  # The gold data has both types.
        (["firm", "firm", "firm"], ["ORG", "ORG", "firm"], None),  # The predictions have both.
        (["firm"] * 4, ["ORG", "ORG", "PER", "LOC"], None),
    ],
)
def test_evaluate_names_the_pairs(command, gold, predicted, pairs):
    for name, labels in {"gold.txt": gold, "predicted.txt": predicted}.items():
        Path(name).write_text("".join(f"[Velm]({label}) {number}\n" for number, label in enumerate(labels)))
    status, _, error = command("evaluate", "--data=gold.txt", "--predictions=predicted.txt")
    assert status == 0
    assert f"another name, which counts as wrong: {pairs}." in error if pairs else error == ""


def test_training_says_so_of_its_test_set_and_so_does_python(command, tagger, capsys):
    test = [
        dataclasses.replace(r, entities=tuple(dataclasses.replace(e, label=e.label.lower()) for e in r.entities))
        for r in travel(30, seed=1)
    ]
    files = f"--train={write(Path('train.jsonl'), travel(300))}", f"--test={write(Path('test.jsonl'), test)}"
    status, _, error = command("train", *files, "--model_dir=model", "--keep_shared", *as_flags(TINY))
    assert status == 0
    assert "loc as LOC, per as PER" in error
    assert tagger.evaluate(test).f1 == 0
    assert "loc as LOC, per as PER" in capsys.readouterr().err
