"""What the rest of tfner relies on in an encoder. Every row of `ENCODERS` is held to it."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import tfner
from tests.helpers import NO_DROPOUT, ROOT, loads_tensorflow, travel
from tests.models import minimal_encoder
from tests.networks import end_to_end, new_encoder, new_network, settings_for
from tfner.core.tracing import traced
from tfner.corpus.words import WORD_PATTERN
from tfner.models.encoders.kinds import ENCODERS
from tfner.models.network import Network
from tfner.models.options import ModelOptions
from tfner.runs.devices import Devices
from tfner.text.batches import ROW_SPECS
from tfner.training.examples import Examples
from tfner.training.objectives import Supervised
from tfner.training.step import Step

TINY_SETTINGS = {  # One line for each row of `ENCODERS`. The argument is the folder of a tiny transformer.
    "default": lambda folder: {"encoder": str(folder)},
    "bilstm": lambda _: {"word_size": 4, "char_filters": 4, "char_width": 2, "lstm_size": 8, "lstm_layers": 2},
    "minimal": lambda _: {},
}
SERVER_OPS = set((ROOT / "tests/exporting/server_ops.txt").read_text().split("\n\n")[1].split())
WORD_COUNTS = Counter(word for record in travel(100) for word in record.text.split())
ROW = ["Mira", "visits", "Oslo", "unheard"]
BATCH = [["x" * 30, "😀"] * 9, ROW, [], ["."]]
SEED, OTHER_SEED = tf.constant([1, 2], tf.int64), tf.constant([1, 3], tf.int64)


@pytest.fixture(params=[*ENCODERS, "minimal", "merging"])
def settings(request, encoder, slim_encoder, monkeypatch):
    if request.param == "merging":
        return settings_for(encoder=str(slim_encoder))
    monkeypatch.setitem(ENCODERS, "minimal", minimal_encoder.KIND)
    if request.param not in TINY_SETTINGS:
        pytest.fail(f"Add a line for the encoder {request.param!r} to TINY_SETTINGS in {Path(__file__).name}.")
    settings = settings_for(**{"encoder": request.param} | TINY_SETTINGS[request.param](encoder))
    assert ModelOptions.pick(settings).encoder_kind is ENCODERS[request.param]
    return settings


def as_if_trained(settings):
    """An encoder with noise on its weights, as those that start at zero would hide a mistake."""
    encoder, random = new_encoder(settings, WORD_COUNTS), np.random.default_rng(0)
    for weight in encoder.weights:
        weight.assign(weight.numpy() + random.normal(0, 0.1, weight.shape))
    return encoder


def as_network(settings):
    return Network(ModelOptions.pick(settings), ["X"], as_if_trained(settings))


def states(encoder, rows, seed=None):
    return encoder(encoder.featurizer.encode(*end_to_end(rows)), seed=seed)


def test_each_word_gets_a_vector(settings):
    encoder = as_if_trained(settings)
    for seed in (None, SEED):
        output = states(encoder, BATCH, seed)
        assert (output.shape, output.dtype) == ((4, 18, encoder.size), tf.float32)
        assert np.isfinite(output).all()


def test_a_row_is_the_same_in_any_batch_and_in_training_without_dropout(settings):
    encoder = as_if_trained(settings | NO_DROPOUT)
    alone, known = states(encoder, [ROW])[0], ROW[:3]  # Training may read an unseen word differently each time.
    np.testing.assert_allclose(states(encoder, BATCH)[1, : len(ROW)], alone, atol=1e-5)
    in_training = states(encoder, [BATCH[0], known, []], SEED)[1, : len(known)]
    np.testing.assert_allclose(in_training, states(encoder, [known])[0], atol=1e-5)


def test_paddable_features_can_be_padded_along_every_open_axis(settings):
    encoder, rows = as_if_trained(settings | NO_DROPOUT), [ROW[:3] * 3, ROW[:3]]
    encoder.prepare_training(dtype=tf.float32, static_shapes=True, save_memory=False)
    encode = tf.function(lambda *rows: encoder.featurizer.encode(*rows).paddable(), ROW_SPECS, autograph=False)
    padded = tf.nest.map_structure(
        lambda tensor, symbolic: tf.pad(tensor, [[0, 3 * (size is None)] for size in symbolic.shape]),
        encode(*end_to_end(rows)),
        encode.get_concrete_function().structured_outputs,
    )
    output, expected = encoder(padded, seed=SEED), states(encoder, rows, SEED)
    assert output.shape[:2] == (2 + 3, 9 + 3) and np.isfinite(output).all()
    for index, row in enumerate(rows):
        np.testing.assert_allclose(output[index, : len(row)], expected[index, : len(row)], atol=1e-5)


def test_seeds_alone_decide_the_weights_and_the_dropout(settings):
    first, second = (new_encoder(settings, WORD_COUNTS) for _ in range(2))
    for name, weight in first.named_weights().items():
        np.testing.assert_array_equal(second.named_weights()[name], weight, name)
    heads = (Network(ModelOptions.pick(settings), ["X"], encoder).head for encoder in (first, second))
    np.testing.assert_array_equal(*(head.kernel for head in heads))
    dropped = states(first, [ROW], SEED).numpy()
    assert not np.array_equal(states(first, [ROW], OTHER_SEED), dropped)
    for encoder in (first, second):
        np.testing.assert_array_equal(states(encoder, [ROW], SEED), dropped)


def test_every_weight_has_one_name(settings):
    network = as_network(settings)
    for layer in (network.encoder, network):
        assert sorted(map(id, layer.named_weights().values())) == sorted(map(id, layer.weights))
    assert any(weight is network.encoder.word_table for weight in network.encoder.trainable_weights)


def test_it_comes_back_from_a_folder(settings, tmp_path):
    network = as_network(settings)
    tfner.Tagger(network, WORD_PATTERN).save(tmp_path)
    restored = tfner.load(tmp_path).network.encoder
    assert type(restored) is type(network.encoder)
    np.testing.assert_array_equal(states(restored, BATCH), states(network.encoder, BATCH))
    np.testing.assert_equal(tuple(restored.to_files()), tuple(network.encoder.to_files()))


def test_every_trainable_weight_gets_a_gradient(settings):
    encoder = as_if_trained(settings | NO_DROPOUT)
    weights = {name: weight.value for name, weight in encoder.named_weights().items() if weight.trainable}
    with tf.GradientTape() as tape:
        total = tf.reduce_sum(tf.sin(states(encoder, [ROW], SEED)))
    gradients = tape.gradient(total, weights)
    assert [name for name, g in gradients.items() if g is None or not np.any(tf.convert_to_tensor(g))] == []


def test_the_training_step_lowers_its_loss(settings):
    examples = Examples(travel(16), WORD_PATTERN)
    settings |= NO_DROPOUT | {"learning_rate": 0.01, "word_learning_rate": 0.01, "precision": "float32"}
    objective = Supervised(new_network(settings, examples), settings, lambda _: [examples])
    losses = list(Step(objective, Devices()).run(objective.batches(0)[:1] * 20, [1.0] * 20))
    assert losses[-1] < 0.9 * losses[0]


def test_windows_cover_a_long_text(settings):
    """Each word's vector is at that word's place: replacing some words moves their vectors more than the others."""
    network, words = as_network(settings), [word for record in travel(200) for word in record.text.split()]
    windows = network.encoder.featurizer.windows(*end_to_end([words]))
    assert len(windows.sizes) > 1
    places = [*range(0, len(words) - 50, 97), len(words) - 1]
    changed = [("is" if word == "the" else "the") if index in places else word for index, word in enumerate(words)]
    word_states = traced(network.word_states, *ROW_SPECS)
    before, after = (word_states(*end_to_end([row])).numpy() for row in (words, changed))
    assert before.shape == (len(words), network.encoder.size) and before.any(axis=1).all()
    moves = np.linalg.norm(after - before, axis=1)
    assert moves[places].min() > np.median(moves) and moves[places].mean() > 2 * np.delete(moves, places).mean()


def test_its_source_opens_without_tensorflow(settings):
    if settings["encoder"] == "minimal":
        pytest.skip("another process lacks its row")
    program = """
import json, sys
from tfner.models.encoders.kinds import encoder_kind

settings = json.loads(sys.argv[1])
source = encoder_kind(settings["encoder"]).open_source(settings, ["Mira"])
json.dumps(source and source.checksums)
"""
    assert not loads_tensorflow(program, json.dumps(settings))


def test_the_stock_server_has_every_op(settings):
    function = tf.function(as_network(settings).word_states, ROW_SPECS, autograph=False).get_concrete_function()
    graph = function.graph.as_graph_def()
    nodes = [*graph.node, *(node for inner in graph.library.function for node in inner.node_def)]
    assert {node.op for node in nodes} - SERVER_OPS == set()
