"""What users have stored opens whole in every later release, so the folders in `stored` are never rewritten.

The models are tiny, and were trained on `travel`.
Those named v1 were made by tfner 0.1.0, and those named v4 by 0.2.0.
"""

import tarfile
from pathlib import Path

import pytest

import tfner
from tests.helpers import travel
from tests.server.running import serving
from tfner.comparison.runs import ResultStore

STORED = Path(__file__).with_name("stored")


def assert_finds_both_entities(tagger, scores=None, tolerance=1e-4):
    (entities,) = tagger.tag(["7 : Ana Lima visits Oslo."])
    assert [(e.start, e.end, e.text, e.label) for e in entities] == [
        (4, 12, "Ana Lima", "PER"),
        (20, 24, "Oslo", "LOC"),
    ]
    assert scores is None or [entity.score for entity in entities] == pytest.approx(scores, abs=tolerance)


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


def assert_applies_the_rules_of_v4(tagger):
    found = ["İpek Işık", "red–fox", "blue-heron", "Orsk STRASSE", "สมชาย", "AX-1\r\n2"]
    assert [entity.text for entity in tagger.tag([", ".join(found)])[0]] == found


@pytest.mark.parametrize(
    ("name", "scores", "tolerance"), [("transformer-v4", [0.90712, 0.99624], 1e-4), ("int8-v4", [0.911, 0.9963], 5e-3)]
)
def test_a_stored_transformer_tags_as_it_did_also_when_saved_again(name, scores, tolerance, tmp_path):
    tfner.load(STORED / name, rules=[{"label": "NEW", "pattern": "grey–wolf"}]).save(tmp_path)
    tagger = tfner.load(tmp_path)
    assert_finds_both_entities(tagger, scores, tolerance)
    assert_applies_the_rules_of_v4(tagger)
    assert [entity.label for entity in tagger.tag(["blue–heron, grey-wolf"])[0]] == ["CUSTOMER", "NEW"]


def test_a_stored_export_is_served_as_it_was(tmp_path):
    with tarfile.open(STORED / "export-v4.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    with serving(tmp_path / "export-v4") as url:
        client = tfner.Client(f"{url}/labels/stable")
        assert_finds_both_entities(client, [0.90712, 0.99624])
        assert_applies_the_rules_of_v4(client)
        assert client.redact(["7 : Ana Lima visits Oslo."]) == ["7 : [PER] visits [LOC]."]
