"""Tiny runs of the tools that measure models."""

import gzip
import json

import pytest

import tfner
from tests.helpers import marked, travel
from tfner.corpus.splits import SampleOptions, sample
from tfner.formats.offsets.jsonl import to_object
from tools.accuracy import few_shot, fields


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


def test_fields_gives_the_f1_of_load_and_of_train(named_encoder, tmp_path, capsys):
    """The tool encodes each text once and fits the probe itself, so it calls neither."""
    splits = {"train": travel(30), "dev": travel(30, seed=1)}
    lines = [to_object(record) | {"split": split} for split, records in splits.items() for record in records]
    text = "\n".join(map(json.dumps, lines)).replace('"PER"', '"the train"')  # A misleading name.
    (tmp_path / "unseen").mkdir()
    (tmp_path / "unseen/trips.jsonl.gz").write_bytes(gzip.compress(text.encode()))
    fields.main([str(tmp_path), "--fields=trips", "--sets=1", f"--encoder={named_encoder}"])

    (labels,) = fields.read_field(tmp_path, "trips", "dev")
    described = {label: texts[0] for label, texts in fields.with_values(labels.types, labels.train).items()}
    support = sample(labels.train, SampleOptions(shots=5, seed=0))[0]
    taggers = [tfner.load(types=types, encoder=named_encoder) for types in (labels.types, described)]
    taggers.append(tfner.train(support, encoder=named_encoder, model_dir=tmp_path / "model", dev_share=0))
    scores = [100 * tagger.evaluate(labels.scored).f1 for tagger in taggers]
    assert len(set(scores)) > 1
    assert "names {:.1f}  values {:.1f}  five shots {:.1f}".format(*scores) in capsys.readouterr().out


def test_a_passage_is_scored_by_the_most_specific_names_in_the_list_that_suits_it():
    chains = {"Mira": "poet\nwriter\nperson", "Berg": "judge\nperson"}
    text = " ".join(chains)
    entities = (tfner.Entity(text.index(word), text.index(word) + len(word), word, chains[word]) for word in chains)
    (labels,) = fields.with_closed_lists([tfner.Record(text, tuple(entities))])
    assert len(labels.types) == 12 and [entity.label for entity in labels.scored[0].entities] == ["writer", "person"]
