"""What users have stored opens whole in every later release, so the folders in `stored` are never rewritten.

The models are tiny, and were trained on `travel`. Those named v1 were made by tfner 0.1.0.
"""

from pathlib import Path

import pytest

import tfner
from tests.helpers import travel
from tfner.comparison.runs import ResultStore

STORED = Path(__file__).with_name("stored")


def assert_finds_both_entities(tagger, scores=None):
    (entities,) = tagger.tag(["7 : Ana Lima visits Oslo."])
    assert [(e.start, e.end, e.text, e.label) for e in entities] == [
        (4, 12, "Ana Lima", "PER"),
        (20, 24, "Oslo", "LOC"),
    ]
    assert scores is None or [entity.score for entity in entities] == pytest.approx(scores, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "scores"),
    [
        ("model-v1", [0.97641, 0.95302]),
        ("hashed-v2", [0.85931, 0.99073]),
        ("probe-v1", [0.99906, 0.99601]),
        ("prototypes-v1", None),
    ],
)
def test_a_stored_model_tags_as_it_did(name, scores):
    tagger = tfner.load(STORED / name)
    assert_finds_both_entities(tagger, scores)
    assert tagger.evaluate(travel(50)).f1 > 0.85


def test_a_stored_encoder_gives_the_probe_that_it_gave(tmp_path):
    tagger = tfner.train(travel(60), model_dir=tmp_path, encoder=STORED / "encoder-v1")
    assert_finds_both_entities(tagger, [0.99906, 0.99601])


def test_stored_results_of_compare_open():
    found = {name: result.f1 for name, result in ResultStore(STORED / "runs-v1").of_other_versions().items()}
    assert found == {"ca866e75311e8858": 0, "5e29fd47fb1c9847": 1, "adf22efaa1b96ace": 1, "da2911eb5aeb761d": 1}


def test_stored_terms_still_match_their_hashes():
    (entities,) = tfner.load(STORED / "rules-v3").tag(["ORSK\nMills, Straße & Holt’s, 米拉 and AX-123456"])
    assert [entity.text for entity in entities if entity.score == 1] == [
        "ORSK\nMills",
        "Straße & Holt’s",
        "米拉",
        "AX-123456",
    ]
