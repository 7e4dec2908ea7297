"""A figure that is called held-out was measured on text that the model did not learn from."""

import dataclasses
from pathlib import Path

import pytest

import tfner
from tests.helpers import TINY, marked, travel, write
from tfner import Record, UserError
from tfner.core.model_folder import read_manifest
from tfner.formats.options import FieldOptions, ReadOptions
from tfner.workflows.inputs import read_held_out, read_unlabeled

TRAIN = travel(150)
NEW = [dataclasses.replace(record, text=record.text + " new") for record in travel(20, seed=1)]


def entities(records):
    return sum(len(record.entities) for record in records)


@pytest.mark.parametrize("keeps", [False, True])
def test_shared_texts_are_counted_aloud_and_measured_only_on_request(command, encoder, keeps):
    files = {"train": TRAIN, "dev": NEW[:10] + TRAIN[:30], "test": NEW[10:] + TRAIN[:7]}
    flags = [f"--{name}={write(Path(f'{name}.jsonl'), records)}" for name, records in files.items()]
    flags += [f"--encoder={encoder}", "--recipe=probe", f"--keep_shared={keeps}"]
    status, _, error = command("train", *flags, "--model_dir=model")
    assert status == 0
    assert "--dev shares 30 of its 40 texts" in error and "--test shares 7 of its 17 texts" in error
    assert "The F1 describes texts like those of --test." in error
    training = read_manifest(Path("model")).manifest["training"]
    expected = (files["dev"], files["test"]) if keeps else (NEW[:10], NEW[10:])
    assert (training["dev"]["support"], training["test"]["support"]) == tuple(map(entities, expected))


def test_a_copy_in_another_case_is_shared_too():
    dev, train = [marked("[MIRA](PER) left."), marked("all quiet")], [marked("[Mira](PER) left .")]
    with pytest.raises(UserError, match="shares 1 of its 2 texts"):
        read_held_out(dev, ReadOptions(), "--dev", train, keep_shared=False)


def test_a_student_does_not_learn_from_what_is_measured(tmp_path, model_dir, capsys):
    settings = {name: value for name, value in TINY.items() if name != "encoder"}
    student = tfner.distill(
        model_dir, unlabeled=TRAIN + NEW, train=TRAIN[:9], dev=NEW + TRAIN[:9], model_dir=tmp_path, **settings
    )
    assert student.training["dev"]["support"] == entities(NEW)
    assert "`unlabeled`: left out 20 texts" in capsys.readouterr().err
    with pytest.raises(UserError, match="only texts that the model is measured on"):
        read_unlabeled([Record(NEW[0].text)], ReadOptions(), FieldOptions(), NEW)
