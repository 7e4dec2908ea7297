import json
import shutil

import numpy as np
import pytest
import safetensors.numpy

import tfner
from tests.encoders import add_classifier, make_encoder
from tests.helpers import found, marked, snapshot, travel, write
from tests.networks import end_to_end
from tests.pretrained.test_source import configure
from tfner import UserError
from tfner.corpus.words import COMPOUND_PATTERN, WORD_PATTERN, split_words

TEST = travel(60, seed=1)
WORDS = ["Mira", "Holt", "visits", "Oslo"]
PINNED = {  # Each word's logit of B-PER, as transformers' PyTorch model of the family gives it.
    "camembert": [3.38841, -6.54978, 0.76708, -4.87444],
    "distilbert": [-5.88618, 3.25375, 0.50728, 5.15984],
    "electra": [2.11197, 1.304, -2.25756, 5.74285],
}


def random_columns(labels="I-PER O B-PER"):
    return dict(zip(labels.split(), np.random.default_rng(0).normal(size=(len(labels.split()), 33)), strict=True))


def logits_by_tag(tagger):
    logits = tagger.network.encoder(tagger.network.encoder.featurizer.encode(*end_to_end([WORDS])))[0]
    return dict(zip(tagger.network.head.tags.names, tagger.network.head(logits).numpy().T, strict=True))


@pytest.fixture(scope="module")
def imported(classifier, tmp_path_factory):
    path, rules = tmp_path_factory.mktemp("imported"), [{"label": "FIRM", "pattern": "Orsk Mills"}]
    tfner.import_model(classifier, model_dir=path, dev=travel(60, seed=2), test=TEST, rules=rules, target_recall=0.5)
    return path, tfner.load(path)


@pytest.mark.parametrize("family", PINNED)
def test_logits_equal_pytorchs(tmp_path, family):
    source = add_classifier(make_encoder(tmp_path / "encoder", family, layers=2), tmp_path / "source", random_columns())
    tfner.import_model(source, model_dir=tmp_path / "model", source_scheme="bio")
    np.testing.assert_allclose(logits_by_tag(tfner.load(tmp_path / "model"))["B-PER"], PINNED[family], atol=1e-4)


def test_it_is_calibrated_and_scored_and_reveals_no_path(imported, classifier):
    path, tagger = imported
    assert tagger.training["test"]["f1"] > 0.9 and tagger.training["dev"]["support"] > 0
    assert tagger.temperature != 1 and tagger.outside_bias < 0
    assert str(classifier.parent) not in (path / "tfner.json").read_text()


def test_a_compound_is_one_word_for_the_model_and_several_for_its_rules(imported):
    tagger, text = imported[1], "J. O'Neil of Acme Inc. met Jean-Luc at an Orsk Mills-owned site."
    words = [text[start:end] for start, end in split_words(text, tagger.word_pattern)]
    assert words == [
        "J.",
        "O'Neil",
        "of",
        "Acme",
        "Inc.",
        "met",
        "Jean-Luc",
        "at",
        "an",
        "Orsk",
        "Mills-owned",
        "site",
        ".",
    ]
    assert ("Orsk Mills", "FIRM") in found(tagger.tag_records([text]))[0]
    assert tagger.redact([f"{text} The Orsk-led one."], types=["FIRM"])[0].endswith(
        "[FIRM]-owned site. The [FIRM]-led one."
    )


def test_the_dev_set_or_a_flag_chooses_finer_words(classifier, tmp_path):
    def pattern(**given):
        return tfner.import_model(classifier, model_dir=tmp_path, overwrite=True, source_scheme="bio", **given)

    assert pattern().word_pattern == COMPOUND_PATTERN
    assert pattern(splitting="words").word_pattern == WORD_PATTERN
    assert pattern(dev=[marked("[Mira](PER) is [Oslo](LOC)-based")]).word_pattern == WORD_PATTERN


def test_it_is_extended(imported, tmp_path):
    path, tagger = imported
    examples = [marked(f"{number} : the [train](VEHICLE) to Oslo is late .") for number in range(8)]
    extended = tfner.train(examples, extend=path, model_dir=tmp_path / "extended", dev_share=0)
    assert found(extended.tag_records(["9 : the train to Kyoto is late ."])) == [
        [("train", "VEHICLE"), ("Kyoto", "LOC")]
    ]
    assert extended.word_pattern == tagger.word_pattern and extended.rules.labels == ("FIRM",)


@pytest.mark.parametrize(("rare", "scheme"), [("B-PER", "io"), ("I-PER", "bio")])
def test_the_tag_that_starts_entities_tells_iob1_from_bio(encoder, tmp_path, rare, scheme):
    columns = random_columns()
    columns[rare][-1] -= 30
    tagger = tfner.import_model(add_classifier(encoder, tmp_path / "source", columns), model_dir=tmp_path / "model")
    assert tagger.network.head.tags.scheme == scheme
    np.testing.assert_allclose(
        tagger.network.head.bias.numpy()[[0, -1]], [columns["O"][-1], columns["I-PER"][-1]], 1e-6
    )


def test_a_missing_tag_is_never_given_unless_it_alone_starts_its_type(encoder, tmp_path):
    source = add_classifier(encoder, tmp_path / "source", random_columns("LABEL_0 LABEL_1 LABEL_2"))
    logits = logits_by_tag(tfner.import_model(source, model_dir=tmp_path / "model", source_labels="O,B-DAY,I-PER"))
    np.testing.assert_allclose(logits["I-DAY"], logits["O"] - 20, atol=1e-4)
    np.testing.assert_allclose(logits["B-PER"], logits["I-PER"] - 1, atol=1e-4)


def reweigh(change):
    def apply(path):
        safetensors.numpy.save_file(change(safetensors.numpy.load_file(path / "model.safetensors")), path / "new")
        (path / "new").replace(path / "model.safetensors")

    return apply


@pytest.mark.parametrize(
    ("damage", "flag", "message"),
    [
        (configure(model_type="deberta-v2"), "", "--source: 'source' has the architecture 'deberta-v2'"),
        (configure(architectures=["BertForSequenceClassification"]), "", "is a BertForSequenceClassification, and not"),
        (reweigh(lambda weights: weights | {"crf.transitions": np.ones(1)}), "", "cannot run: 'crf.transitions'"),
        (reweigh(lambda weights: {n: w for n, w in weights.items() if "classifier" not in n}), "", "has no classifier"),
        (reweigh(lambda weights: weights | {"classifier.weight": np.ones((5, 64))}), "", "not read the last layer"),
        (lambda path: (path / "model.safetensors").unlink(), "", "--source: source/ has no model.safetensors"),
        (lambda path: (path / "tfner.json").touch(), "", "is a tfner model already"),
        (configure(), "--source_labels=O,B-PER", "5 outputs and 2 labels"),
        (configure(), "--source_labels=O,A,C,D,F --source_scheme=iob1", "but the labels are io"),
        (configure(), "--dev=people.jsonl", "--dev has the types 'PERSON', and the model has 'LOC, PER'. Rename"),
        (configure(), "--target_recall=0.9", "Give --dev"),
    ],
)
def test_what_cannot_be_imported_is_refused_by_its_cause(classifier, command, tmp_path, damage, flag, message):
    damage(shutil.copytree(classifier, tmp_path / "source"))
    write(tmp_path / "people.jsonl", [marked("[Mira](PERSON) left")])
    status, _, error = command("import", "--source=source", "--model_dir=model", *flag.split())
    assert (status, len(error.splitlines())) == (1, 1) and message in error
    assert not (tmp_path / "model").exists()


def test_neither_the_source_nor_a_finished_model_is_overwritten(imported, classifier):
    before = snapshot(classifier), snapshot(imported[0])
    with pytest.raises(UserError, match="holds files that tfner did not make"):
        tfner.import_model(classifier, model_dir=classifier, overwrite=True)
    with pytest.raises(UserError, match="holds a finished model"):
        tfner.import_model(classifier, model_dir=imported[0])
    assert (snapshot(classifier), snapshot(imported[0])) == before


def test_no_weights_are_fetched_for_a_model_of_another_task(classifier, tmp_path, monkeypatch):
    config = json.loads((classifier / "config.json").read_text()) | {"architectures": ["RobertaForMaskedLM"]}
    (tmp_path / "config.json").write_text(json.dumps(config))
    asked = []
    monkeypatch.setattr("tfner.pretrained.hub.download", lambda _, patterns, *__: asked.extend(patterns) or tmp_path)
    with pytest.raises(UserError, match="RobertaForMaskedLM"):
        tfner.import_model("some/tiny", model_dir=tmp_path / "model")
    assert asked == ["config.json"]
