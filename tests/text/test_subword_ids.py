import functools

import pytest
import tensorflow as tf
import transformers
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.encoders import make_encoder
from tfner.pretrained.source import open_pretrained
from tfner.text.subword_ids import SubwordFeaturizer

LETTERS = "aaaeeeMiraOslo'sll019.-/<>[]ëÖΣς漢한😀\0\u0301\u200b\xad\ufffd"
WORDS = st.text(LETTERS, min_size=1, max_size=12) | st.sampled_from(["visits", "Oslo", "train", "New York"])


@pytest.fixture(scope="module", params=["roberta", "bert", "xlm-roberta"])
def pair(request, tmp_path_factory):
    """Our featurizer, and Hugging Face's ids for a word."""
    folder = make_encoder(tmp_path_factory.mktemp("encoder"), request.param)
    theirs = transformers.AutoTokenizer.from_pretrained(folder, add_prefix_space=True, split_special_tokens=True)
    featurizer = SubwordFeaturizer(open_pretrained(str(folder)).vocabulary, positions=512)
    featurizer.split = tf.function(featurizer.split, [tf.TensorSpec([None], tf.string)], autograph=False)
    return featurizer, functools.partial(theirs.encode, add_special_tokens=False)


@settings(max_examples=60)
@given(st.lists(WORDS, min_size=1, max_size=30))
@example(["aaaaa", "aaa", "eee", "a" * 100, "a" * 101, "\u200b", "a\0b"])
def test_ids_equal_hugging_faces(pair, words):
    featurizer, reference = pair
    expected = [reference(word) or [featurizer.saved["unknown"]] for word in words]
    assert featurizer.split(tf.constant(words)).to_list() == expected


def test_special_tokens_are_text_and_a_huge_word_keeps_its_beginning(pair):
    featurizer, reference = pair
    *marks, huge = featurizer.split(tf.constant(["<s>", "</s>", "<pad>", "[SEP]", "[CLS]", "a." * 100_000])).to_list()
    assert {featurizer.saved["start"], featurizer.saved["end"]}.isdisjoint(subword for ids in marks for subword in ids)
    assert huge == reference("a." * 128)[:128]


def test_each_word_points_at_its_first_subword_in_a_window_that_fits(pair):
    featurizer, reference = SubwordFeaturizer(pair[0].saved, positions=42), pair[1]
    rows = [["Mira", "visits", "Oslo"], [], [f"{number}a." for number in range(100)], ["😀" * 200, "Kyoto"] * 5]
    features = featurizer.encode(tf.constant([word for row in rows for word in row]), tf.constant([*map(len, rows)]))
    ids, positions = features.ids.numpy(), features.positions.numpy()
    for row, firsts in zip(rows, features.firsts.numpy(), strict=True):
        assert ids[firsts[: len(row)]].tolist() == [reference(word)[0] for word in row]
    assert positions.max() < 42
    assert ((ids == featurizer.saved["start"]) == (positions == 0)).all()
    # No two subwords share a place, and the subwords at a window's places are that window's.
    window_ids = tf.gather_nd(features.packing.window_ids, features.packing.places).numpy()
    assert window_ids.tolist() == (positions == 0).cumsum().tolist()
