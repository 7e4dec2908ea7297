"""Real weights from the hub. The pinned states are PyTorch's, as `tools.checks.transformers_parity` prints them."""

import numpy as np
import pytest

import tfner
from tests.helpers import marked
from tests.networks import end_to_end, new_encoder, settings_for
from tfner.corpus.splits import SampleOptions, sample
from tfner.pretrained.source import open_pretrained

WORDS = ["Mira", "Holt", "visits", "Trondheim", "."]
PINNED = {  # The first number of each word's state.
    "FacebookAI/roberta-base": [0.34264, 0.05112, -0.03606, 0.0074, -0.04218],
    "distilbert/distilroberta-base": [0.05361, 0.13193, 0.0372, 0.07359, 0.01533],
    "FacebookAI/xlm-roberta-base": [0.00278, 0.0368, -0.08671, 0.03161, -0.05441],
    "google-bert/bert-base-cased": [-0.22251, 0.32572, 0.52937, -0.29917, 0.16632],
}


def downloaded(name):
    try:
        return open_pretrained(name)
    except tfner.UserError as error:
        if "could not be downloaded" in str(error) or "the hub offers no such model" in str(error):
            pytest.skip(f"{name} cannot be had here")
        raise


@pytest.mark.parametrize("name", PINNED)
def test_states_equal_pytorchs(name):
    downloaded(name)
    encoder = new_encoder(settings_for(encoder=name))
    states = encoder(encoder.featurizer.encode(*end_to_end([WORDS])))
    np.testing.assert_allclose(states[0, :, 0], PINNED[name], atol=1e-4)


def test_an_imported_distilbert_has_pytorchs_logits_and_is_known_to_be_bio(tmp_path):
    downloaded("dslim/distilbert-NER")
    network = tfner.import_model("dslim/distilbert-NER", model_dir=tmp_path).network
    logits = network(network.encoder.featurizer.encode(*end_to_end([WORDS])))[
        0, :, network.head.tags.names.index("B-PER")
    ]
    np.testing.assert_allclose(logits, [7.47386, 0.18222, -0.9627, -0.69322, -0.40324], atol=1e-4)


def test_the_default_learns_from_one_example_and_tells_its_limits(tmp_path, capsys):
    downloaded("default")
    tagger = tfner.train([marked("we met [anna berg](PER) at the station today.")], model_dir=tmp_path / "model")
    found = tagger.tag(["yesterday laura smith drove home.", "the train is late."])
    assert [[entity.text for entity in entities] for entities in found] == [["laura smith"], []]
    notices = capsys.readouterr().err
    for words in ("fewer than 5 mentions", "all in lower case", "Every record has an entity", "no estimate of F1"):
        assert words in notices


def test_the_small_encoder_tags_capitals_from_names_alone(tmp_path):
    downloaded("small")
    (found,) = tfner.train(types="person,city,date", model_dir=tmp_path, encoder="small").tag(
        ["ANNA BERG LIVES IN OSLO"]
    )
    assert [(entity.text, entity.label) for entity in found] == [("ANNA BERG", "person"), ("OSLO", "city")]


def test_the_default_beats_the_papers_best_on_dev_text(data, tmp_path):
    """The paper's 51.3 is a test score, but these sentences are of the same kind."""
    downloaded("default")
    records = tfner.read(data / "mit_restaurant/restauranttrain.bio")
    tagger = tfner.train(sample(records[300:], SampleOptions(shots=5))[0], model_dir=tmp_path)
    assert (tagger.training["recipe"], tagger.evaluate(records[:300]).f1 > 0.513) == ("probe", True)
