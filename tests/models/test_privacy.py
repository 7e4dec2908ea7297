"""By default a BiLSTM's files neither list its training words nor let anyone look them up."""

import json

import numpy as np
import pytest
import scipy.stats
import tensorflow as tf

import tfner
from tests.helpers import TINY, marked, snapshot, travel
from tests.networks import new_encoder, settings_for
from tfner.core import model_folder
from tfner.corpus.words import WORD_PATTERN
from tfner.text.hash_buckets import HashBuckets
from tfner.text.strings import fingerprints
from tfner.training.examples import Examples

PRIVATE = [marked("[Zelda Quarrington](PER) has psoriasis , card 4111111111111111 , in [北京](LOC)")] * 5
SECRETS = ["zelda", "quarrington", "psoriasis", "4111111111111111", "北", json.dumps("北")[1:-1]]


def secrets_in(root):
    """The weights are too much like random bytes to search for a single character."""
    files = {path: content.lower() for path, content in snapshot(root).items() if content}
    return {
        s
        for s in SECRETS
        for path, content in files.items()
        if s.encode() in content and (len(s) > 4 or path.suffix == ".json")
    }


def test_no_file_of_a_model_a_student_or_an_export_has_a_training_word(tmp_path, monkeypatch):
    monkeypatch.setattr("tfner.exporting.export._compare", lambda *_: None)  # It writes nothing, and is slow.
    (tmp_path / "vectors.txt").write_text("oslo 1 0 0\nunseen 0 0 1\nzelda 1 1 0\n")
    settings = TINY | {"vectors": tmp_path / "vectors.txt", "max_vectors": 2}
    records = travel(200) + PRIVATE
    tfner.train(records, model_dir=tmp_path / "made" / "model", **settings)
    del settings["encoder"]
    tfner.distill(tmp_path / "made" / "model", unlabeled=records, model_dir=tmp_path / "made" / "student", **settings)
    tfner.export(tmp_path / "made" / "student", export_dir=tmp_path / "made" / "served")
    assert secrets_in(tmp_path / "made") == set()
    for name in ("model", "student"):
        saved = model_folder.read_model(tmp_path / "made" / name)
        assert saved.vocabulary == {"tuned": [], "frozen": ["oslo", "unseen"]}
        assert saved.weights["encoder/frozen_words"].tolist() == [[1, 0, 0], [0, 0, 1]]  # Training has not marked them.


@pytest.mark.parametrize(("keep_words", "expected"), [("all", set(SECRETS[:5])), ("pretrained", {"北"})])
def test_lists_of_words_and_characters_can_be_asked_for(tmp_path, keep_words, expected):
    tfner.train(travel(400) + PRIVATE, model_dir=tmp_path, keep_words=keep_words, **TINY)
    assert secrets_in(tmp_path) == expected
    assert tfner.load(tmp_path).evaluate(travel(50, seed=1)).f1 > 0.9


def test_the_buckets_of_training_words_look_like_any_others():
    words = [[f"{start}{number}" for number in range(3000)] for start in "ab"]
    buckets = HashBuckets.for_words(dict.fromkeys(words[0], 1), np.random.default_rng(0))
    seen, unseen = (fingerprints(tf.constant(forms)).numpy() for forms in words)
    trained, decoys = buckets.look_up(seen).numpy(), buckets.look_up(unseen).numpy()
    assert len(set(trained)) == buckets.row_count > 0.97 * len(seen)  # Every row has been trained, and few are shared.
    sharers = np.bincount(buckets.rows)
    assert scipy.stats.ks_2samp(trained, decoys).pvalue > 0.01
    assert scipy.stats.ks_2samp(sharers[trained], sharers[decoys]).statistic < 0.15
    assert abs(scipy.stats.spearmanr(seen % len(buckets), trained).statistic) < 0.05


def test_a_new_character_is_read_as_a_known_one_of_its_category():
    buckets = HashBuckets.for_characters("Mab7北", np.random.default_rng(0))

    def rows(characters):
        return buckets.look_up(tf.constant(list(map(ord, characters)))).numpy().tolist()

    assert rows("É3京") == rows("M7北") and set(rows("cdefghijk")) == set(rows("ab"))
    assert rows("😀€") == [5, 5]


def test_the_seed_does_not_give_the_decoys_away():
    def buckets(records):
        counts = Examples(records, WORD_PATTERN).word_counts()
        return new_encoder(settings_for(encoder="bilstm"), counts).featurizer.word_buckets

    first, again, other = (buckets([marked(f"to [{name}](PER)")] * 2) for name in ("Zelda", "Zelda", "Mira"))
    assert (first.rows == again.rows).all()
    assert (first.row_count, other.row_count, np.mean(first.rows == other.rows)) == (2, 2, pytest.approx(0.5, abs=0.05))
