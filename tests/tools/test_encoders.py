"""The command that makes the packaged encoders, on tiny ones."""

import itertools
import random
import re
from collections import Counter

import numpy as np
import pytest

import tfner
from tests.encoders import make_encoder
from tests.helpers import marked, travel
from tfner.corpus.words import WORD_PATTERN
from tfner.heads.names import NamesHead
from tfner.pretrained import source
from tfner.pretrained.packaged import read_adapter, write_adapter
from tfner.pretrained.type_names import PREFIX
from tfner.training.examples import Examples
from tfner.training.names.label_sets import LabelSet
from tools.encoders import corpora, generate, make, slimming, train
from tools.encoders.public import Part
from tools.encoders.schedules import Schedule


@pytest.mark.parametrize("name", ["personal", "fields", "spans"])
def test_every_template_is_filled_and_its_entities_are_whole(name):
    draws = random.Random(0)
    values = generate.Values(draws, ["en_US"])
    for section in generate.read_sections(generate.TEXTS / f"{name}.txt"):
        for record in itertools.islice(generate.generate(section, {}, values, draws), 10 * len(section.templates)):
            assert not re.search(r"\{[a-z /]+\}|\w\|\w|%[#?]{3}", record.text)
            assert all(e.text == e.text.strip() and e.label in section.values for e in record.entities)


def test_a_measured_sentence_is_left_out_however_it_is_written(monkeypatch):
    records = [marked("[Mira](PER) left, at 5."), marked("[Ana](PER) came.")]
    monkeypatch.setattr(corpora, "_measured_texts", lambda data, held_out: {corpora.letters("MIRA left at 5")})
    monkeypatch.setattr(corpora, "read_public", lambda data, draws: [Part("wfb1k", "all", records)])
    monkeypatch.setattr(corpora, "read_wikipedia", lambda data: (records, []))
    monkeypatch.setattr(corpora, "_named", lambda data, draws: [])
    monkeypatch.setattr(corpora, "_generated", lambda draws: [])
    kept = [example.words for corpus in corpora.read_corpora(None) for example in corpus.examples]
    assert kept == [["Ana", "came", "."]] * 3


def test_narrowing_drops_the_neurons_that_others_repeat_and_loses_nothing():
    draws = np.random.default_rng(0)
    own = draws.normal(size=(2000, 6)).astype(np.float32)
    inputs, kernel = np.hstack([own, 2 * own + 1]), draws.normal(size=(12, 4)).astype(np.float32)
    neurons, narrow, bias = slimming.narrow(inputs, inputs @ kernel + 3, np.ones(2000, np.float32), kernel, 6)
    assert sorted(neurons % 6) == list(range(6))
    assert np.std(inputs[:, neurons] @ narrow + bias - inputs @ kernel - 3) < 0.03 * np.std(inputs @ kernel)


@pytest.fixture
def start(tmp_path, monkeypatch):
    """A folder with an adapter of rank 2, over a tiny base that stands in for every model on the hub."""
    base = source.open_pretrained(str(make_encoder(tmp_path / "base", layers=3)))
    draws = np.random.default_rng(0)
    parts = {PREFIX + name: weight.numpy() for name, weight in NamesHead.create(64, 32, 0).named_weights().items()}
    for name, weight in base.read_weights().items():
        if name.endswith("/kernel"):
            parts[f"{name}/left"] = draws.normal(0, 0.1, (len(weight), 2))
            parts[f"{name}/right"] = draws.normal(0, 0.1, (2, weight.shape[1]))
        elif weight.ndim == 1:
            parts[name] = draws.normal(0, 0.05, weight.shape)
    (tmp_path / "start").mkdir()
    write_adapter(parts, tmp_path / "start/default.safetensors")
    for module in (source, make):
        monkeypatch.setattr(module, "open_base", lambda _: base)
    examples = Examples(travel(100), WORD_PATTERN).as_tokenised
    counts = Counter(span.label for example in examples for span in example.spans)
    labels = LabelSet(counts, {label: [label] for label in counts}, lambda name: [name.lower()], examples)
    sources = [corpora.Corpus(name, 1, examples, labels) for name in ("fewnerd", "wikipedia")]
    monkeypatch.setattr(make, "read_corpora", lambda data: sources)
    monkeypatch.setattr(make, "_SLIMMING_WORDS", 2000)
    monkeypatch.setattr(make, "DRAFT_SIZES", "32,32")
    monkeypatch.setattr(make, "SCHEDULES", {"draft": Schedule(6, 1e-2, 2, 1, "start"), "slim": Schedule(2, 0, 0, 3)})
    return tmp_path / "start"


def states(file):
    reader = train.Reader.open(source.open_adapted("default", file))
    words = train.end_to_end([record.text.split() for record in travel(20, seed=1)])
    return reader.encoder(reader.features(*map(train.tf.constant, words)))[0].numpy()


def test_the_fit_keeps_the_states_far_better_than_only_dropping_neurons(start, tmp_path):
    make.main(
        [
            "data",
            str(start),
            str(tmp_path / "work"),
            "--encoders=default",
            "--steps=0",
            "--narrow_sizes=48,40",
            "--merge_after=0",
        ]
    )
    slim, full = read_adapter(tmp_path / "work/slim.safetensors"), read_adapter(start / "default.safetensors")
    for layer in (f"layer_{index}" for index in (1, 2)):
        change = full[f"{layer}/down/kernel/left"] @ full[f"{layer}/down/kernel/right"]
        slim[f"{layer}/down/kernel"] = change[slim[f"slim/{layer}"].astype(int)]
        slim[f"{layer}/down/bias"] = full[f"{layer}/down/bias"]
    write_adapter(slim, tmp_path / "dropped")
    expected = states(start / "default.safetensors")
    fitted, dropped = (np.std(states(tmp_path / name) - expected) for name in ("work/slim.safetensors", "dropped"))
    assert 0 < fitted < 0.5 * dropped


def test_a_stopped_run_resumes_to_the_same_adapter_which_holds_what_was_learned(start, tmp_path, monkeypatch):
    def run(work, *flags):
        sizes = ("--encoders=default", "--narrow_sizes=40", "--merge_after=1")
        make.main(["data", str(start), str(tmp_path / work), *sizes, *flags])
        return read_adapter(tmp_path / work / "default.safetensors")

    def fourth_step_fails(number):
        if number == 4:
            raise KeyboardInterrupt
        return random.Random(number)

    students = []
    monkeypatch.setattr(train, "_CHECKPOINT_STEPS", 3)
    monkeypatch.setattr(train, "train", lambda *given, real=train.train: students.append(given[0]) or real(*given))
    whole = run("whole")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(train, "random", type("module", (), {"Random": fourth_step_fails}))
        run("stopped")
    with pytest.raises(tfner.UserError, match="another steps"):
        run("stopped", "--steps=7")
    np.testing.assert_equal(run("stopped"), whole)

    words = train.end_to_end([record.text.split() for record in travel(20, seed=1)])
    features = students[0].reader.features(*map(train.tf.constant, words))
    learned = students[0](features, np.zeros((1, 32), np.float32))[0].numpy()
    saved, before = (states(tmp_path / f"whole/{name}.safetensors") for name in ("draft", "draft-slim/adapter"))
    assert np.std(saved - learned) < 0.1 * np.std(before - learned)
    heads = [
        read_adapter(file)[f"{PREFIX}projection"]
        for file in (tmp_path / "whole/draft.safetensors", start / "default.safetensors")
    ]
    from_draft, from_start = (np.std(whole[f"{PREFIX}projection"] - head) for head in heads)
    assert 0 < from_draft < from_start
