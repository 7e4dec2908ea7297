"""Tiny runs of the tools that measure models."""

import functools
import inspect
import json
import shutil

import numpy as np
import pytest

import tfner
from tests.helpers import TINY, as_flags, marked, travel, write
from tfner.recipes.plan import DISTILL, TRAIN
from tools.accuracy import distill, few_shot, privacy, seeds, suggest, target_recall
from tools.peers.launch import CHECKOUT


def test_seeds_keeps_its_results(data_folder, tmp_path, set_constants, check_flags, tagger, monkeypatch, capsys):
    """A trained model stands in for each run's. The flags are still checked."""
    monkeypatch.setattr(tfner, "load", lambda _: tagger)
    paths = [f"--{split}={data_folder / 'conll2003' / split}.jsonl" for split in ("train", "dev", "test")]
    arguments = [f"--runs={tmp_path / 'runs'}", *paths, "--seeds=3", *as_flags(TINY)]
    set_constants(seeds, run_tfner=check_flags)
    seeds.main(arguments)
    result, output = json.loads((tmp_path / "runs" / "3.json").read_text()), capsys.readouterr().out
    assert min(result[name] for name in ("dev", "dev, raw", "dev, documents")) > 50
    set_constants(seeds, run_tfner=None)
    seeds.main(arguments)
    assert output.endswith(capsys.readouterr().out)


def test_few_shot(data_folder, encoder, tmp_path, capsys):
    few_shot.main([str(data_folder), str(tmp_path / "runs"), "--corpora=conll2003", "--sets=1", f"encoder='{encoder}'"])
    (file,) = (tmp_path / "runs").iterdir()
    assert json.loads(file.read_text()).keys() == {"F1", "recall", "estimate", "temperature", "ECE"}
    assert capsys.readouterr().out.startswith("conll2003")


def test_target_recall(data_folder, encoder, tmp_path, capsys):
    flags = ["--corpora=conll2003", "--sets=1", f"--encoder={encoder}", "--target=0.999"]
    target_recall.main([str(data_folder), str(tmp_path / "runs"), *flags])
    (file,) = (tmp_path / "runs").iterdir()
    assert json.loads(file.read_text())["bias"] < 0 and "claimed in 0," in capsys.readouterr().out


def test_sharing_the_encoders_output_changes_no_score(adapted):
    (_, tagger), records = adapted, travel(30, seed=9)
    scorer = few_shot.Scorer(records)
    assert 0 < scorer(tagger)["F1"] == scorer(tagger)["F1"] == pytest.approx(100 * tagger.evaluate(records).f1)


def test_distill(data_folder, model_dir, tmp_path, loads_once, monkeypatch, capsys):
    """One trained model stands in for the teacher and the student. The arguments are still checked."""

    def copy_model(command, signature, *arguments, **keywords):
        bound = signature.bind(*arguments, **keywords).arguments
        command.check(bound.get("settings", {}))
        shutil.copytree(model_dir, bound["model_dir"])

    for name, command in (("train", TRAIN), ("distill", DISTILL)):
        monkeypatch.setattr(
            tfner, name, functools.partial(copy_model, command, inspect.signature(getattr(tfner, name)))
        )
    distill.main([str(data_folder), str(tmp_path / "runs"), "conll2003"])
    assert [line[:11] for line in capsys.readouterr().out.splitlines()] == ["teacher: F1", "student: F1", "The student"]


def test_suggest(labelled, tagger, tmp_path, set_constants, monkeypatch, capsys):
    """One trained model stands in for those of every size. The settings are still checked."""
    sets = []

    def train(records, model_dir, **settings):
        TRAIN.check(settings)
        sets.append({record.text for record in records})
        return tagger

    monkeypatch.setattr(tfner, "train", train)
    set_constants(suggest, _STEP=5, _MAX_SENTENCES=10, _DEV_SIZE=20)
    for _ in range(2):
        suggest.main([labelled, str(tmp_path / "results.jsonl"), "--seeds", "0"])
        assert capsys.readouterr().out.count("sentences, suggest: F1") == 2
    first, by_chance, suggested = sets
    assert first < by_chance != suggested > first and len(suggested) == 10


def test_privacy_finds_a_leak(model_dir, tmp_path, loads_once, monkeypatch, capsys):
    """In the second run, only the rows of the first file's words are not zero."""
    records = travel(30)
    others = [marked(f"at {name}{number} in [Oslo](LOC)") for number in range(20) for name in ("x", "y", "y")]
    arguments = [str(model_dir), str(write(tmp_path / "a.jsonl", records)), str(write(tmp_path / "b.jsonl", others))]

    def figures():
        privacy.main(arguments)
        return {row[0]: list(map(float, row[1:])) for row in map(str.split, capsys.readouterr().out.splitlines()[2:])}

    before = figures()
    assert (before["all"][1], before["once"][1]) == (42, 20) and 0 < before["once"][0] < before["all"][0]
    assert all(0 < value < 1 for row in before.values() for value in row[2:])

    tagger = tfner.load(model_dir)
    table = privacy.hashed_table(tagger)
    table.vectors[:] = 0
    table.vectors[table.rows_of(list(privacy.count_lookup_forms(records, tagger.word_pattern)))] = 1
    monkeypatch.setattr(privacy, "hashed_table", lambda _: table)
    assert figures()["once"][2] > 0.8


def test_privacy_needs_hashed_rows(labelled):
    with pytest.raises(tfner.UserError, match="no hashed rows"):
        privacy.main([str(CHECKOUT / "tests/stored/model-v1"), labelled, labelled])


def test_auc_counts_a_tie_as_half():
    assert privacy.auc(np.array([0, 1, 2]), np.array([2, 1]), np.array([1, 0])) == 0.875
    assert np.isnan(privacy.auc(np.array([0]), np.array([0]), np.array([], int)))
