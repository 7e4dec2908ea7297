"""The rule of --recipe=auto, the probe, folds and what is fitted on them, on a tiny random encoder."""

import random

import numpy as np
import pytest
import scipy.optimize
import scipy.special

import tfner
from tests.encoders import make_encoder
from tests.helpers import marked, travel, write
from tfner import Entity, Record, UserError, chain
from tfner.corpus.splits import folds
from tfner.heads.base import Head
from tfner.heads.priors import Prior
from tfner.heads.probe import fit_probe
from tfner.recipes import pseudo_labels
from tfner.recipes.base import Request
from tfner.recipes.plan import TRAIN
from tfner.training.objectives import Supervised

TEST = travel(100, seed=1)


def plan(settings, words):
    return TRAIN.plan(Request(TRAIN.check(settings)[0], words))


@pytest.mark.parametrize(
    ("settings", "words", "recipe", "is_few"),
    [
        ({}, 600, "probe", True),
        ({"decoder": "greedy", "seed": 3}, 600, "probe", True),
        ({"epochs": None, "strategy": "single"}, 600, "probe", True),
        ({}, 4000, "finetune", True),
        ({"decoder": "crf"}, 600, "finetune", True),
        ({"epochs": 2}, 600, "finetune", True),
        ({}, 60_000, "finetune", False),
        ({"recipe": "finetune"}, 600, "finetune", False),
        ({"recipe": "probe"}, 60_000, "probe", True),
        ({"encoder": "bilstm"}, 600, "finetune", False),
        ({"head": "prototype"}, 600, "episodes", False),
    ],
)
def test_the_rule_chooses_by_size_and_keeps_what_the_user_set(settings, words, recipe, is_few):
    chosen = plan(settings, words)
    assert (chosen.recipe.name, chosen.recipe.cross_validates) == (recipe, is_few)
    assert {name: value for name, value in settings.items() if value is not None}.items() <= chosen.used.items()


def test_long_texts_with_few_entities_get_a_probe():
    sizes = ((4000, 200), (4000, 800), (60_000, 200))
    chosen = [TRAIN.plan(Request({}, words, entities=entities)).recipe.name for words, entities in sizes]
    assert chosen == ["probe", "finetune", "finetune"]


def test_a_transformers_episodes_have_dropout_only_on_request():
    def dropout(**settings):
        used = plan(settings, 600).used
        return used["dropout"], used["output_dropout"]

    assert dropout(recipe="episodes") == dropout(head="prototype") == (0, 0)
    assert dropout(head="prototype", dropout=0.2) == (0.2, 0) and dropout(recipe="finetune") == (0.1, 0.1)


def test_a_probe_refuses_more_words_than_fit_in_memory():
    with pytest.raises(UserError, match="100,001 words"):
        plan({"recipe": "probe"}, 100_001)


def test_the_probe_equals_a_direct_fit_of_its_three_parts():
    generator, tags = np.random.default_rng(0), chain.TagSet(["A", "B"], "bio")
    gold = generator.choice(4, 60, p=[0.55, 0.15, 0.15, 0.15])  # I-B has no example.
    states = generator.normal(size=(60, 3)) + generator.normal(size=(4, 3))[gold]
    states = (states / states.std(axis=0) * 3 + 5).astype(np.float32)
    features = np.c_[(states - states.mean(axis=0)) / 3 / np.sqrt(3), np.ones(60)]
    weights = np.power([(gold == tag).sum() for tag in gold], -0.75)

    def log_probabilities(flat):
        by_tag, by_type, by_prefix = np.split(flat.reshape(4, 11), [5, 8], axis=1)
        summed = 0.5 * by_tag + by_type[:, [0, 1, 2, 1, 2]] + by_prefix[:, [0, 1, 1, 2, 2]]
        return scipy.special.log_softmax(features @ summed, axis=1)

    def loss(flat):
        return flat @ flat / 100 - log_probabilities(flat)[range(60), gold] @ weights / weights.mean()

    expected = np.exp(log_probabilities(scipy.optimize.minimize(loss, np.zeros(44)).x))
    nothing, everything = np.zeros((4, 5), np.float32), np.ones(5, bool)
    *kernel, bias = fit_probe(states, gold, Prior(tags, nothing, nothing, None, everything, everything))
    np.testing.assert_allclose(scipy.special.softmax(states @ kernel + bias, axis=1), expected, atol=0.02)


@pytest.mark.parametrize("seed", range(5))
def test_folds_keep_copies_together_and_spread_a_rare_type(seed):
    rare = [marked(f"[{number}](RARE) !") for number in range(5)]
    records = [*travel(23, seed), *rare, marked("[mira](PER)  LEFT"), marked("[Mira](PER) left")]
    dealt = folds(records, seed)
    assert sorted(index for fold in dealt for index in fold) == list(range(30))
    assert [sum(23 <= index < 28 for index in fold) for fold in dealt] == [1] * 5
    assert any({28, 29} <= set(fold) for fold in dealt)
    assert folds([*rare[:4], marked("none")], seed) == []


def test_a_probe_learns_and_prints_a_cross_validated_score(command, tmp_path, encoder):
    write(tmp_path / "few.jsonl", travel(60))
    status, output, error = command("train", "--train=few.jsonl", f"--encoder={encoder}", "--model_dir=model")
    assert (status, "recipe probe" in error, output.startswith("Cross-validated")) == (0, True, True), error
    tagger = tfner.load("model")
    held = tagger.training["cross_validation"]
    assert held["interval"][0] <= held["f1"] <= held["interval"][1] and "95% interval of F1" in output
    assert held["support"] == sum(len(record.entities) for record in travel(60))
    assert tagger.evaluate(TEST).f1 == pytest.approx(held["f1"], abs=0.1) and held["f1"] > 0.8


def test_folds_hold_out_every_use_of_a_record_and_no_rejected_one(tmp_path, encoder):
    twice = tfner.train(travel(30) * 2, model_dir=tmp_path / "twice", encoder=encoder)
    copied = tfner.train(travel(30) + travel(30), model_dir=tmp_path / "copied", encoder=encoder)
    assert twice.training["cross_validation"] == copied.training["cross_validation"]
    wordless = [Record(f"{number} x", (Entity(2, 3, "x", "PER"),), ((0, 1),)) for number in range(5)]
    with pytest.raises(tfner.UserError, match="`target_recall` needs held-out records"):
        tfner.train(travel(3) + wordless, model_dir=tmp_path / "none", encoder=encoder, target_recall=0.9)


def test_folds_see_through_a_model_that_only_remembers_and_a_target_changes_no_score(tmp_path, capsys):
    """Each text is one made-up word twice, and chance decides which of the two is the entity."""
    pick, records = random.Random(0), []
    for _ in range(40):
        word, start = "".join(pick.choices("abcdefghiklmnop", k=5)), pick.choice([0, 6])
        records.append(Record(f"{word} {word}", (Entity(start, start + 5, word, "X"),)))
    wide = make_encoder(tmp_path / "wide", layers=3, size=128)
    tfner.train(records, model_dir=tmp_path / "model", encoder=wide, start_penalty=0, target_recall=0.99)
    assert "=0.99` may not be reached: it is out of reach" in capsys.readouterr().err
    tagger = tfner.load(tmp_path / "model")
    assert (tagger.network.encoder.size, tagger.outside_bias < 0, tagger.temperature > 1) == (256, True, True)
    tagger.outside_bias = -5 * tagger.temperature
    eager = {
        (index, e.start, e.end): e.score for index, r in enumerate(tagger.tag_records(records)) for e in r.entities
    }
    tagger.outside_bias = 0
    plain = {
        (index, e.start, e.end): e.score for index, r in enumerate(tagger.tag_records(records)) for e in r.entities
    }
    assert eager != plain and (both := eager.keys() & plain.keys())
    assert [eager[span] for span in both] == pytest.approx([plain[span] for span in both])
    assert tagger.evaluate(records).precision > 0.75 > 0.6 > tagger.training["cross_validation"]["precision"]


def test_a_fold_is_measured_before_the_model_sees_it_and_is_then_learned(encoder, tmp_path, monkeypatch):
    seen, unseen_when_measured = set(), []
    inputs, calibrate = Supervised.inputs, Head.calibrate

    def note_batch(objective, rows):
        seen.update(row.words[0] for row in rows)  # Each record starts with its own number.
        return inputs(objective, rows)

    def note_fold(head, held_out, *others):
        unseen_when_measured.append(len({record.text.split()[0] for record in held_out} - seen))
        return calibrate(head, held_out, *others)

    monkeypatch.setattr(Supervised, "inputs", note_batch)
    monkeypatch.setattr(Head, "calibrate", note_fold)
    records = list({record.text.split()[0]: record for record in travel(150)}.values())[:100]
    tagger = tfner.train(records, model_dir=tmp_path, encoder=encoder, epochs=3)
    assert (unseen_when_measured, len(seen), len(tagger.training["history"])) == ([20], 100, 3)


def test_a_student_is_kept_only_if_it_stays_near_its_teacher(encoder, tmp_path, capsys):
    settings = {"encoder": encoder, "unlabeled": [record.text for record in travel(400, seed=2)], "dev_share": 0}
    teacher = tfner.train(travel(60), model_dir=tmp_path / "teacher", **settings | {"unlabeled": ["too little"]})
    assert "`unlabeled` is not used" in capsys.readouterr().err
    student = tfner.train(travel(60), model_dir=tmp_path / "student", **settings)

    def mean_score(tagger):
        return np.mean([entity.score for record in tagger.tag_records(TEST) for entity in record.entities])

    def is_the_teacher(tagger):
        return all(map(np.array_equal, *(model.network.named_weights().values() for model in (tagger, teacher))))

    assert student.evaluate(TEST).f1 > teacher.evaluate(TEST).f1 - 0.02 and not is_the_teacher(student)
    assert mean_score(student) == pytest.approx(mean_score(teacher), abs=0.02)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(pseudo_labels.STUDENT_DEFAULTS, "learning_rate", 1.0)
        assert is_the_teacher(tfner.train(travel(60), model_dir=tmp_path / "ruined", **settings))
    assert "`unlabeled` did not help" in capsys.readouterr().err
