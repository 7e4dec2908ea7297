"""What the rest of tfner relies on in a head. Every row of `HEADS` is held to it."""

import pkgutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import tfner
from tests.heads import minimal_head
from tests.helpers import ROOT, TINY, found, travel
from tests.networks import new_encoder, settings_for
from tfner import Record, UserError
from tfner.corpus.schemes import Span
from tfner.corpus.words import WORD_PATTERN
from tfner.heads.calibration import Calibration
from tfner.heads.kinds import HEADS
from tfner.models.network import Network
from tfner.models.options import ModelOptions

CASES = {  # At least one line for each row of `HEADS`.
    "linear": {"head": "linear"},
    "crf": {"head": "linear", "decoder": "crf", "scheme": "bio"},
    "prototype": {"head": "prototype", "decoder": "greedy", "scheme": "io"},
    "minimal": {"head": "minimal"},
}
SERVER_OPS = set((ROOT / "tests/exporting/server_ops.txt").read_text().split("\n\n")[1].split())
TYPES = ("LOC", "PER")
SIZE = 6
LENGTHS = [12, 5, 0]


@pytest.fixture(autouse=True)
def minimal_row(monkeypatch):
    monkeypatch.setitem(HEADS, "minimal", minimal_head.KIND)


@pytest.fixture(params=CASES)
def settings(request, minimal_row):
    return settings_for(encoder="bilstm", lstm_size=SIZE, keep_words="all", **CASES[request.param])


@pytest.fixture
def head(settings):
    options = ModelOptions.pick(settings)
    return as_if_trained(pkgutil.resolve_name(options.head_kind.class_name)(options, TYPES, SIZE, "zeros"))


def as_if_trained(head):
    random = np.random.default_rng(0)
    head.set_weights([random.uniform(0.1, 1, weight.shape) for weight in head.weights])
    return head


def random_outputs(head, seed=0, time=12):
    return tf.constant(np.random.default_rng(seed).normal(0, 3, (len(LENGTHS), time, head.width)), tf.float32)


def decode(head, outputs, lengths=LENGTHS, **calibration):
    """Returns each entity's score by its row, start, end and type."""
    spans, scores = head.decode(outputs, tf.constant(lengths), Calibration(**calibration), xla=False)
    return dict(zip(map(tuple, spans.numpy().tolist()), scores.numpy().tolist(), strict=True))


def test_every_head_has_a_case():
    missing = HEADS.keys() - {case["head"] for case in CASES.values()}
    assert not missing, f"Add a line for each of {missing} to CASES in {Path(__file__).name}."


def test_a_words_outputs_depend_on_its_own_states_alone(head):
    states = tf.random.stateless_normal([5, SIZE], [0, 0])
    assert (head(states).shape, head.types) == ((5, head.width), TYPES)
    np.testing.assert_allclose(head(states[3:]), head(states)[3:], atol=1e-4)


def test_the_outputs_that_lower_its_loss_decode_to_the_spans(head):
    spans = [Span(0, 2, "PER"), Span(2, 3, "LOC"), Span(4, 7, "LOC")]
    arrays = head.targets(spans, 7, frozenset(TYPES))
    targets = tf.nest.map_structure(lambda spec, array: tf.constant(array[None], spec.dtype), head.target_specs, arrays)
    outputs = tf.Variable(tf.zeros([1, 7, head.width]))
    for _ in range(3):
        with tf.GradientTape() as tape:
            loss = head.loss(outputs * 1, targets, tf.constant([7]))
        outputs.assign_sub(5 * tape.gradient(loss, outputs))
    assert list(decode(head, outputs * 1, [7])) == [(0, 0, 2, 1), (0, 2, 3, 0), (0, 4, 7, 0)]
    assert float(head.loss(outputs * 1, targets, tf.constant([0]))) == 0


def test_padding_changes_nothing(head):
    outputs = random_outputs(head)
    is_word = tf.sequence_mask(LENGTHS, 15)[:, :, None]
    padded = tf.where(is_word, tf.pad(outputs, [[0, 0], [0, 3], [0, 0]]), random_outputs(head, 1, 15))
    entities = decode(head, outputs)
    assert entities and decode(head, padded) == pytest.approx(entities, abs=1e-5)
    assert all(0 <= start < end <= LENGTHS[row] for row, start, end, _ in entities)
    probabilities = [head.probabilities(each, tf.constant(LENGTHS), 2.0)[1, :5] for each in (outputs, padded)]
    np.testing.assert_allclose(*probabilities, atol=1e-5)
    np.testing.assert_allclose(np.sum(probabilities[0], axis=1), 1, atol=1e-5)


def test_the_temperature_changes_only_the_scores_and_the_bias_only_the_entities(head):
    outputs = random_outputs(head)
    usual = decode(head, outputs)
    warm = decode(head, outputs, temperature=3.0)
    assert warm.keys() == usual.keys() and 0 < np.mean([*warm.values()]) < np.mean([*usual.values()]) <= 1
    biased = decode(head, outputs, outside_bias=2.0)
    shared = biased.keys() & usual.keys()
    assert shared and all(biased[span] == pytest.approx(usual[span], abs=1e-5) for span in shared)
    assert decode(head, outputs, outside_bias=100.0) == {}


def test_caution_adds_what_the_bias_lacks(head):
    outputs = random_outputs(head)[0]

    def with_caution(caution, bias):
        cautious = head.with_caution(outputs, tf.fill([12], caution), Calibration(2.0, bias))
        return decode(head, cautious[None], [12], outside_bias=bias).keys()

    assert not with_caution(0.0, 100.0)
    assert with_caution(1.5, 100.0) == decode(head, outputs[None], [12], outside_bias=-3.0).keys() != set()


@pytest.mark.parametrize("crossing_types", [(), ("PER",)])
def test_only_a_crossing_type_has_an_excluded_word(head, crossing_types):
    is_excluded = np.arange(200) % 3 == 1
    outputs = head.exclude(random_outputs(head, time=200)[0], tf.constant(is_excluded), crossing_types)
    entities = decode(head, outputs[None], [200], outside_bias=-100.0)
    assert {TYPES[label] for _, start, end, label in entities if is_excluded[start:end].any()} == set(crossing_types)


def test_the_stock_server_has_every_op(head):
    def find(states, is_excluded):
        outputs = head.exclude(head.favour_entities(head(states), states[:, 0]), is_excluded, ["PER"])
        return head.decode(outputs[None], tf.shape(states)[:1], Calibration(), xla=False)

    specs = (tf.TensorSpec([None, SIZE]), tf.TensorSpec([None], tf.bool))
    graph = tf.function(find, specs, autograph=False).get_concrete_function().graph.as_graph_def()
    nodes = [*graph.node, *(node for inner in graph.library.function for node in inner.node_def)]
    assert {node.op for node in nodes} - SERVER_OPS == set()


def test_it_comes_back_from_a_folder(settings, tmp_path):
    network = Network(ModelOptions.pick(settings), TYPES, new_encoder(settings, Counter(a=2)))
    head = as_if_trained(network.head)
    head.calibration = Calibration(1.5, -0.5)
    assert sorted(map(id, head.named_weights().values())) == sorted(map(id, head.weights))
    tfner.Tagger(network, WORD_PATTERN).save(tmp_path)
    restored = tfner.load(tmp_path).network.head
    assert (type(restored), restored.types, restored.calibration) == (type(head), TYPES, (1.5, -0.5))
    np.testing.assert_equal(restored.get_weights(), head.get_weights())


def test_a_head_without_tags_goes_through_the_whole_pipeline(tmp_path):
    folder = tmp_path / "model"
    trained = tfner.train(travel(300), model_dir=folder, head="minimal", **TINY | {"epochs": 30})
    assert trained.temperature != 1
    tagger = tfner.load(folder)
    assert tagger.evaluate(travel(100, seed=1)).f1 > 0.9
    text = "7 : Ana Lima visits Oslo ."
    assert found(tagger.tag_records([text])) == [[("Ana Lima", "PER"), ("Oslo", "LOC")]]
    assert tagger.redact([text]) == ["7 : [PER] visits [LOC] ."]
    assert not any("\t" in entity.text for entity in tagger.tag([text.replace("a L", "a\tL")])[0])
    assert len(tfner.suggest(tagger, [Record(text)], 1)) == 1
    # The export compares itself with the tagger in a fresh process, and does not appear if the two differ.
    assert (tfner.export(folder, export_dir=tmp_path / "served") / "saved_model.pb").exists()
    with pytest.raises(UserError, match="neither a teacher nor a student"):
        tfner.distill(folder, unlabeled=[text], model_dir=tmp_path / "student")
    with pytest.raises(UserError, match="a probe cannot fit"):
        tfner.train(travel(9), model_dir=tmp_path / "probe", head="minimal", recipe="probe")
