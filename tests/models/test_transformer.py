import json
import shutil
import sys
from collections import Counter

import numpy as np
import pytest
import safetensors.numpy
import scipy.linalg
import scipy.special
import tensorflow as tf

import tfner
from tests.encoders import make_encoder
from tests.helpers import found, travel
from tests.networks import new_encoder, settings_for
from tfner import Record
from tfner.heads.kinds import HeadOptions
from tfner.heads.prototypes import PrototypeHead
from tfner.heads.tags import ABSENT
from tfner.models.arithmetic import elementwise


def open_layer(folder):
    return new_encoder(settings_for(encoder=folder, dropout=0.1, output_dropout=0.1))


def textbook(weights, ids, first_position, layers, merge=None):
    """BERT for one sequence, in float64, straight from a checkpoint's own names.

    `merge` is a matrix that the states are multiplied by after the first layer.
    """

    def dense(name, values):
        return values @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(name, values):
        unit = (values - values.mean(1, keepdims=True)) / np.sqrt(values.var(1, keepdims=True) + 1e-5)
        return unit * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    word, position, kind = (weights[f"embeddings.{n}_embeddings.weight"] for n in ("word", "position", "token_type"))
    hidden = norm("embeddings", word[ids].astype(float) + position[first_position:][: len(ids)] + kind[0])
    for layer in (f"encoder.layer.{index}" for index in range(layers)):
        parts = (np.hsplit(dense(f"{layer}.attention.self.{name}", hidden), 2) for name in ("query", "key", "value"))
        heads = [scipy.special.softmax(q @ k.T / 4, axis=1) @ v for q, k, v in zip(*parts, strict=True)]
        hidden = norm(f"{layer}.attention.output", hidden + dense(f"{layer}.attention.output.dense", np.hstack(heads)))
        inner = dense(f"{layer}.intermediate.dense", hidden)
        hidden = norm(f"{layer}.output", hidden + dense(f"{layer}.output.dense", inner * scipy.special.ndtr(inner)))
        hidden = merge @ hidden if merge is not None and layer.endswith(".0") else hidden
    return hidden


@pytest.mark.parametrize(("family", "first_position"), [("roberta", 2), ("bert", 0)])
def test_packed_rows_equal_the_textbook_on_each_row_alone(tmp_path, family, first_position):
    layer = open_layer(make_encoder(tmp_path, family, layers=2))
    weights, pieces = safetensors.numpy.load_file(tmp_path / "model.safetensors"), layer.featurizer
    rows = [["Mira"], ["the", "train", "to", "1234", "is", "late"] * 4, [], ["Oslo", "."], ["we", "met", "Zoë"]]
    features = pieces.encode(tf.constant([word for row in rows for word in row]), tf.constant([*map(len, rows)]))
    assert len(features.packing.window_ids) < 4
    for row, states in zip(rows, layer(features).numpy(), strict=True):
        split = pieces.split(tf.constant(row, tf.string))
        ids = [pieces.saved["start"], *split.values.numpy(), pieces.saved["end"]]
        expected = textbook(weights, ids, first_position, layers=2)[split.row_starts().numpy() + 1]
        np.testing.assert_allclose(states[: len(row)], expected, atol=1e-5)


def test_a_merged_state_is_half_a_words_first_subword_and_half_the_mean_of_all(slim_encoder):
    layer = open_layer(str(slim_encoder))
    weights = safetensors.numpy.load_file(slim_encoder.with_name("full") / "model.safetensors")
    pieces = layer.featurizer
    rows = [["Zoë"], ["the", "train", "to", "1234", "is", "late"] * 4, [], ["Oslo", "98765"], ["we", "met", "Zoë"]]
    features = pieces.encode(tf.constant([word for row in rows for word in row]), tf.constant([*map(len, rows)]))
    assert len(features.mergings[0].packing.places) == sum(len(row) + 2 for row in rows if row) < len(features.ids)
    for row, states in zip(rows, layer(features).numpy(), strict=True):
        words = [[pieces.saved["start"]], *pieces.split(tf.constant(row, tf.string)).to_list(), [pieces.saved["end"]]]
        merge = scipy.linalg.block_diag(*((np.eye(len(ids))[0] + 1 / len(ids)) / 2 for ids in words))
        expected = textbook(weights, np.concatenate(words), 2, 2, merge)[1:-1]
        np.testing.assert_allclose(states[: len(row)], expected, atol=1e-5)


def test_hand_written_gradients_equal_automatic_ones():
    inputs, upstream, scale, bias = (tf.random.stateless_normal([5, 8], [0, seed]) * 2 for seed in range(4))
    values = [inputs, scale[0], bias[0]]

    def automatic(inputs, scale, bias):
        mean, variance = tf.nn.moments(inputs, [1], keepdims=True)
        return tf.nn.gelu((inputs - mean) / tf.sqrt(variance + 1e-5) * scale + bias)

    results = []

    def ours(*values):
        return elementwise.activate("gelu", elementwise.layer_norm(*values, 1e-5, training=True), training=True)

    for function in (automatic, ours):
        with tf.GradientTape() as tape:
            tape.watch(values)
            outputs = function(*values)
        results.append([outputs, *tape.gradient(outputs, values, upstream)])
    for expected, ours in zip(*results, strict=True):
        np.testing.assert_allclose(ours, expected, atol=2e-5)


def test_saving_memory_changes_no_gradient(encoder):
    layer = open_layer(encoder)
    features = layer.featurizer.encode(tf.constant(["Mira", "visits", "Oslo"]), tf.constant([2, 1]))
    weights, results = [weight.value for weight in layer.weights], []
    for save_memory in (False, True):
        layer.prepare_training(dtype=tf.float32, static_shapes=False, save_memory=save_memory)
        with tf.GradientTape() as tape:
            total = tf.reduce_sum(tf.sin(layer(features, seed=tf.constant([1, 2], tf.int64))))
        results.append(map(tf.convert_to_tensor, tape.gradient(total, weights)))
    for kept, recomputed in zip(*results, strict=True):
        np.testing.assert_allclose(recomputed, kept, atol=1e-5)


@pytest.mark.parametrize(("distance", "power"), [("squared", 2), ("euclidean", 1)])
def test_prototypes_average_their_groups_probabilities(distance, power):
    random = np.random.default_rng(0)
    hidden, means = random.normal(size=(6, 5)), random.normal(size=(2, 4, 5))
    counts = np.array([[3, 1, 2, 0], [1, 5, 0, 0]])
    head = PrototypeHead(HeadOptions(distance=distance, scheme="io"), ["A", "B", "C"], 5, None, groups=2)
    head.sums.assign(means * counts[:, :, None])
    head.counts.assign(counts)
    means[1, 2] = means[0, 2]  # A group without a tag borrows it, and no group has the last.
    distances = np.linalg.norm(hidden[:, None, None] - means[:, :3], axis=3) ** power
    logits = head(tf.constant(hidden, tf.float32)).numpy()
    np.testing.assert_allclose(np.exp(logits[:, :3]), scipy.special.softmax(-distances, axis=2).mean(1), atol=1e-5)
    assert (logits[:, 3] == ABSENT).all()


def test_the_scaled_distance_hardly_depends_on_a_features_unit():
    random, gold = np.random.default_rng(0), np.arange(30_000) % 3
    states = random.normal(size=(30_000, 4)) + 0.3 * random.normal(size=(3, 4))[gold]

    def probabilities(states):
        head = PrototypeHead(HeadOptions(distance="scaled", scheme="bio"), ["A"], 4, None)
        head.sums.assign([np.eye(3)[gold].T @ states])
        head.counts.assign([np.bincount(gold)])
        head.squares.assign(np.square(states).sum(axis=0))
        return np.exp(head(tf.constant(states[:50], tf.float32)))

    np.testing.assert_allclose(probabilities(states * [3, 1, 1, 0.5] + 7), probabilities(states), atol=0.02)


def test_a_long_text_is_tagged_whole_and_a_text_is_the_same_in_any_company(transformer_dir):
    tagger, records = tfner.load(transformer_dir), travel(600, seed=1)
    document = " ".join(record.text for record in records)
    assert tagger.network.encoder.featurizer.count([document.split()])[0] > 5000
    odd = "\u200b \u0301 😀 <s> <pad> " + "x" * 100_000
    long, empty, short, _ = tagger.tag([document, "", records[0].text, odd])
    expected = Counter(entity for entities in found(records) for entity in entities)
    assert (Counter(found([Record("", long)])[0]) & expected).total() > 0.85 * expected.total()
    assert long[-1].start > len(document) - 100
    alone = tagger.tag([records[0].text])[0]
    assert (empty, found([Record("", short)])) == ([], found([Record("", alone)]))
    assert [entity.score for entity in short] == pytest.approx([entity.score for entity in alone], abs=1e-4)


def test_a_saved_model_needs_no_encoder_and_tells_no_path(transformer_dir, encoder, tmp_path, monkeypatch):
    path = shutil.copytree(transformer_dir, tmp_path / "moved")
    for name in ("transformers", "huggingface_hub", "tokenizers"):
        monkeypatch.setitem(sys.modules, name, None)
    assert tfner.load(path).evaluate(travel(50, seed=2)).f1 > 0.95
    assert str(encoder.parent) not in (path / "tfner.json").read_text()

    manifest = json.loads((path / "tfner.json").read_text())
    manifest["transformer"]["layers"] = 10**9
    (path / "tfner.json").write_text(json.dumps(manifest))
    with pytest.raises(tfner.UserError, match=r"damaged.*do not fit"):
        tfner.load(path)
