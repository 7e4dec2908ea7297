"""Types at call time, with no model folder."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import tensorflow as tf

import tfner
from tests.helpers import travel, write

TYPES = {"WHO": "we met, e.g. Mira, Tomas", "WHERE": "the train"}
TEXTS = [record.text for record in travel(30, seed=1)] + ["", "7 : Mira visits 北京 .\n\n8 : Tomas visits Oslo ."]


def assert_same(found, expected):
    assert sum(map(len, expected)) > 20
    for entities, others in zip(found, expected, strict=True):
        assert [(e.start, e.end, e.label) for e in entities] == [(e.start, e.end, e.label) for e in others]
        assert [e.score for e in entities] == pytest.approx([e.score for e in others], abs=1e-4)


def test_it_answers_as_the_trained_model_does_and_can_be_saved(named_encoder, tmp_path):
    trained = tfner.train(types=TYPES, encoder=named_encoder, model_dir=tmp_path / "trained")
    tagger = tfner.load(types=TYPES, encoder=named_encoder)
    assert_same(tagger.tag(TEXTS), trained.tag(TEXTS))
    assert tagger.redact(TEXTS[-1:]) == ["7 : [WHO] visits [UNREADABLE] .\n\n8 : [WHO] visits [WHERE] ."]
    tagger.save(tmp_path / "saved")
    saved, expected = tfner.load(tmp_path / "saved").to_files(), trained.to_files()
    for name in ("types", "splitting", "unknown_scripts", "transformer", "temperature"):
        assert saved.manifest[name] == expected.manifest[name]
    assert all((saved.weights[name] == array).all() for name, array in expected.weights.items())


def test_a_second_list_traces_nothing_and_leaves_the_first_as_it_was(named_encoder, monkeypatch):
    first = tfner.load(types={"A": "we met", "B": "the train"}, encoder=named_encoder)
    texts = [text for text in TEXTS if text.isascii()]  # Counting unread words has a small graph of its own.
    expected = first.tag(texts)
    monkeypatch.setattr(tf, "function", None)
    second = tfner.load(types={"A": "the train", "B": "we met"}, encoder=named_encoder)
    with ThreadPoolExecutor(2) as pool:
        again, swapped = pool.map(lambda tagger: tagger.tag(texts), (first, second))
    assert_same(again, expected)
    assert [[{"A": "B", "B": "A"}[e.label] for e in row] for row in swapped] == [[e.label for e in r] for r in expected]


def test_tag_and_evaluate_take_types_and_rules(command, named_encoder, tmp_path):
    (tmp_path / "types.txt").write_text("PER: we met\nLOC: the train\n")
    (tmp_path / "rules.jsonl").write_text('{"label": "VERB", "pattern": "visits"}')
    (tmp_path / "text.txt").write_text("7 : Mira Holt visits Oslo .\n")
    names = ("--types=types.txt", f"--encoder={named_encoder}")
    _, output, _ = command("tag", *names, "--rules=rules.jsonl", "--input=text.txt", "--to=typed")
    assert output == "7 : [Mira Holt](PER) [visits](VERB) [Oslo](LOC) .\n"
    _, output, _ = command("evaluate", *names, f"--data={write(tmp_path / 'data.jsonl', travel(30, 1))}", "--json")
    assert json.loads(output)["f1"] > 0.8
    status, _, error = command("tag", *names, "--input=text.txt", "--output=types.txt", "--to=jsonl", "--overwrite")
    assert status == 1 and "input" in error and (tmp_path / "types.txt").read_text().startswith("PER")


def test_an_encoder_whose_folder_has_changed_is_opened_again(named_encoder, transformer_dir, tmp_path):
    folder = shutil.copytree(named_encoder, tmp_path / "encoder")
    assert tfner.load(types=["a"], encoder=folder).types == ("a",)
    shutil.copytree(transformer_dir, folder, dirs_exist_ok=True)
    with pytest.raises(tfner.UserError, match="cannot read names"):
        tfner.load(types=["a"], encoder=folder)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({}, "give either"),
        ({"model_dir": "model", "types": ["a"]}, "give either"),
        ({"model_dir": "model", "encoder": "small"}, "needs `types`"),
        ({"types": ["a"], "encoder": "bilstm"}, "bilstm cannot read names"),
        ({"types": []}, "has 0 types"),
        ({"types": ["a"], "precision": "int4"}, "int4"),
    ],
)
def test_a_request_that_cannot_work_is_refused(keywords, message):
    with pytest.raises(tfner.UserError, match=message):
        tfner.load(**keywords)
