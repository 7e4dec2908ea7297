"""Real weights from the hub. The pinned states are PyTorch's, as `tools/compare_transformers.py` prints them."""

import numpy as np
import pytest
import tensorflow as tf

import tfner
from tests.helpers import marked
from tfner.models.options import ModelOptions
from tfner.pretrained.source import open_encoder
from tfner.training.building import load_encoder

WORDS = ["Mira", "Holt", "visits", "Trondheim", "."]
PINNED = {  # The first number of each word's state.
    "FacebookAI/roberta-base": [0.34264, 0.05112, -0.03606, 0.0074, -0.04218],
    "distilbert/distilroberta-base": [0.05361, 0.13193, 0.0372, 0.07359, 0.01533],
    "FacebookAI/xlm-roberta-base": [0.00278, 0.0368, -0.08671, 0.03161, -0.05441],
    "google-bert/bert-base-cased": [-0.22251, 0.32572, 0.52937, -0.29917, 0.16632],
}


def downloaded(name):
    try:
        return open_encoder(name)
    except tfner.UserError as error:
        if "could not be downloaded" in str(error) or "the hub offers no such model" in str(error):
            pytest.skip(f"{name} cannot be had here")
        raise


@pytest.mark.parametrize("name", PINNED)
def test_states_equal_pytorchs(name):
    encoder = load_encoder(downloaded(name), ModelOptions(name))
    states = encoder(encoder.vocabulary.encode(tf.constant(WORDS), tf.constant([len(WORDS)])))
    np.testing.assert_allclose(states[0, :, 0], PINNED[name], atol=1e-4)


def test_real_weights_tag_unseen_names_from_a_few_examples(tmp_path):
    name = downloaded("distilbert/distilroberta-base").name
    people, places = ["Anna", "Peter", "Maria", "John"], ["Paris", "Berlin", "Madrid", "Tokyo"]
    frames = ["Today [{0}](PER) flew to [{1}](LOC) .", "We met [{0}](PER) in [{1}](LOC) last week ."]
    examples = [marked(frame.format(*pair)) for frame in frames for pair in zip(people, places, strict=True)]
    tagger = tfner.train(examples, model_dir=tmp_path / "model", encoder=name, epochs=20)
    entities = tagger.tag(["Yesterday Laura drove to Lisbon."])[0]
    assert [(entity.text, entity.label) for entity in entities] == [("Laura", "PER"), ("Lisbon", "LOC")]
    with pytest.raises(tfner.UserError, match="xlm-roberta-base"):
        tfner.train([marked("我住在[北京](LOC)。")], model_dir=tmp_path / "chinese", encoder=name)
