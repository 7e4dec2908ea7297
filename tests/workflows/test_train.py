import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tfner
from tests.helpers import TFNER, TINY, as_flags, marked, snapshot, travel, write
from tfner import Record, UserError
from tfner.core import model_folder
from tfner.runs.fingerprint import Fingerprint
from tfner.runs.run import Run
from tfner.runs.workspace import Workspace
from tfner.training.step import Step

CONFIGS = Path(__file__).parents[2] / "configs"


@pytest.mark.parametrize(
    ("decoder", "scheme"), [("constrained", "io"), ("crf", "iobes"), ("unconstrained_crf", "bio"), ("greedy", "iobes")]
)
def test_every_decoder_learns_with_one_trace(tmp_path, monkeypatch, decoder, scheme):
    traces, real = [], Step._gradients
    monkeypatch.setattr(Step, "_gradients", lambda step, batch: traces.append(1) or real(step, batch))
    tfner.train(travel(400), model_dir=tmp_path, decoder=decoder, scheme=scheme, **TINY)
    assert len(traces) == 1
    assert tfner.load(tmp_path).evaluate(travel(50, seed=1)).f1 > 0.95
    transitions = model_folder.read_model(tmp_path).weights.get("decoder/transitions")
    assert (transitions is not None and transitions.any()) == decoder.endswith("crf")


def test_a_killed_run_resumes_to_the_same_model(tmp_path, command, model_dir):
    write(tmp_path / "train.jsonl", travel(300))
    arguments = ["train", "--train=train.jsonl", *as_flags(TINY)]  # As for `model_dir`.

    with subprocess.Popen([*TFNER, *arguments, "--model_dir=killed"], stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("epoch 2/"))
        process.kill()
    assert process.returncode == -signal.SIGKILL
    with pytest.raises(UserError, match="has not finished"):
        tfner.load("killed")

    before = snapshot(tmp_path / "killed")
    write(tmp_path / "other.jsonl", travel(301))
    status, _, error = command(*arguments, "--model_dir=killed", "--seed=1", "--train=other.jsonl")
    assert (status, snapshot(tmp_path / "killed")) == (1, before)
    assert "--seed (0, now 1) and the content of --train" in error

    status, _, error = command(*arguments, "--model_dir=killed")
    assert (status, "Resuming after epoch" in error, "epoch 1/" in error) == (0, True, False)
    # The manifest holds the weights' checksum, each epoch's loss and F1, and the temperature.
    assert Path("killed/tfner.json").read_text() == (model_dir / "tfner.json").read_text()
    assert not (tmp_path / "killed" / model_folder.UNFINISHED).exists()


def test_an_unfinished_run_of_the_first_release_is_refused_by_name_and_can_be_replaced(tmp_path, command, encoder):
    unfinished = tmp_path / "model" / model_folder.UNFINISHED
    unfinished.mkdir(parents=True)
    (unfinished / "recipe.json").write_text('{"command": "train"}')
    np.savez(unfinished / "checkpoint.npz", weights=np.zeros(3))
    write(tmp_path / "train.jsonl", travel(20))
    arguments = ["train", "--train=train.jsonl", "--model_dir=model", f"--encoder={encoder}", "--dev_share=0"]
    before = snapshot(tmp_path)
    status, _, error = command(*arguments)
    assert (status, snapshot(tmp_path)) == (1, before)
    assert "an unfinished run of another version of tfner" in error and "add --overwrite" in error
    status, _, error = command(*arguments, "--overwrite")
    assert (status, "Resuming" in error, unfinished.exists()) == (0, False, False), error
    assert model_folder.holds_model(tmp_path / "model")


def test_the_best_epoch_is_kept_and_patience_ends_the_run(tmp_path):
    """The dev set calls a name an entity that training does not, so learning more can only harm it."""
    dev = [*travel(30, seed=1), *[marked("1 : [Zoë](PER) visits [Oslo](LOC) .")] * 30]
    train = travel(200) + [marked("1 : Zoë visits Oslo .")] * 8
    tagger = tfner.train(train, dev=dev, model_dir=tmp_path, keep_shared=True, **TINY | {"epochs": 60, "patience": 3})
    scores = [epoch["dev_f1"] for epoch in tagger.training["history"]]
    assert len(scores) == tagger.training["best_epoch"] + 3 < 60
    assert tfner.load(tmp_path).evaluate(dev).f1 == max(scores) > scores[-1]
    events = EventAccumulator(str(tmp_path / "tensorboard"), {"tensors": 0}).Reload()
    assert [event.step for event in events.Tensors("dev_f1")] == list(range(1, len(scores) + 1))


def test_a_few_examples_are_enough_epochs_by_default(tmp_path, capsys):
    records = [*travel(12), Record("Lyon is unlabelled")]
    tagger = tfner.train(records, model_dir=tmp_path, encoder="bilstm", lstm_size=32)
    assert tagger.evaluate(records).f1 == 1
    notices = capsys.readouterr().err
    assert all(words in notices for words in ("1 unlabelled record", "without an entity", "too few records to spare"))


def test_a_model_of_one_character_a_row_splits_raw_text_that_way(tmp_path, read):
    records = read("去 O\nA B-ROAD\n1 I-ROAD\n2 O\n次 O\n\n" * 40)
    tagger = tfner.train(records, model_dir=tmp_path / "model", **TINY)
    assert [entity.text for entity in tagger.tag(["去A12次"])[0]] == ["A1"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"learning_rate": 0.5, "epochs": 3, "word_dropout": 1}, "finds no entity"),
        ({"learning_rate": 1e38}, "diverged: the loss is"),
        ({"learning_rate": 1e30, "clip_norm": 0}, "diverged: the loss is"),
        ({"learning_rate": 1e3}, "diverged: the loss is"),
        (
            {"learning_rate": 1e30, "epochs": 1, "batch_size": 200, "batch_words": 10_000},
            "diverged: the largest weight",
        ),
    ],
)
def test_a_failed_run_is_loud_and_leaves_nothing(tmp_path, settings, message):
    records = [marked("a [b](X) c")] + [marked("a b c")] * 100
    with pytest.raises(UserError, match=message):
        tfner.train(records, model_dir=tmp_path / "new" / "model", **TINY | settings)
    assert snapshot(tmp_path) == {}


def test_resuming_notices_dropped_types(tmp_path, encoder, monkeypatch):
    fingerprints = []

    def stop(run, fingerprint):
        fingerprints.append(fingerprint)
        raise KeyboardInterrupt

    monkeypatch.setattr(Run, "start", stop)
    for types in ({"PER": "a person"}, None):
        with pytest.raises(KeyboardInterrupt):
            tfner.train(travel(20), types=types, model_dir=tmp_path, encoder=encoder)
    assert list(fingerprints[1].differences(fingerprints[0].values)) == ["the content of --types"]


def test_two_runs_cannot_share_a_folder(tmp_path):
    first_run = Workspace(tmp_path).locked(Fingerprint({"command": "train"}, {}), overwrite=False)
    with first_run, pytest.raises(UserError, match="another run"):
        tfner.train(travel(5), model_dir=tmp_path, encoder="bilstm", overwrite=True)


def test_calibration_cools_a_model_that_is_too_sure(model_dir):
    tagger = tfner.load(model_dir)
    dev = [record if index % 4 else Record(record.text, ()) for index, record in enumerate(travel(200, seed=1))]

    def mean_score():
        return np.mean([entity.score for record in tagger.tag_records(dev) for entity in record.entities])

    precision = tagger.evaluate(dev).precision
    assert mean_score() > precision + 0.1
    tagger.network.head.calibrate(dev, tagger.predict(dev).decode, None)
    assert mean_score() == pytest.approx(precision, abs=0.05)


def test_a_target_makes_the_model_cover_more(model_dir):
    """The model has to be pushed to call an unknown word in a strange place an entity."""
    tagger = tfner.load(model_dir)
    dev = [
        *travel(20, seed=1),
        *(marked(f"7 : nothing [{name}](PER) .") for name in ("Miro", "Tom", "Anna", "Zoe", "Jo")),
    ]
    before = tagger.evaluate(dev).covered
    scores = tagger.network.head.calibrate(dev, tagger.predict(dev).decode, 0.99)
    assert tagger.evaluate(dev).covered == scores["covered"] > before


@pytest.mark.parametrize("name", ["ontonotes", "wnut17"])
def test_the_papers_settings_learn(tmp_path, command, name):
    write(tmp_path / "train.jsonl", travel(400))
    flagfile = CONFIGS / "lester2020" / f"{name}.flags"
    smaller = ["--lstm_size=64", "--word_size=16", "--epochs=12"]
    assert command("train", f"--flagfile={flagfile}", "--train=train.jsonl", "--model_dir=model", *smaller)[0] == 0
    training = model_folder.read_model(tmp_path / "model").manifest["training"]
    assert (training["optimizer"], training["dev"]["f1"] > 0.8) == ("sgd", True)


def test_real_slots_score_alike_as_tokens_and_as_raw_text(data, tmp_path):
    train, dev = tfner.read(data / "snips/train")[:4000], tfner.read(data / "snips/valid")
    vectors = data / "vectors/glove.6B.50d.subset.txt.gz"
    tagger = tfner.train(train, dev=dev, model_dir=tmp_path, encoder="bilstm", vectors=vectors, epochs=8, lstm_size=200)
    on_tokens = tagger.evaluate(dev).f1
    assert on_tokens > 0.8
    assert tagger.evaluate(Record(record.text, record.entities) for record in dev).f1 > on_tokens - 0.015
