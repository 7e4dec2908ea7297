from collections import Counter

import keras
import numpy as np
import pytest
import scipy.special
import tensorflow as tf

from tests.helpers import NO_DROPOUT, marked, travel
from tests.networks import end_to_end, new_network, settings_for
from tfner.corpus.words import WORD_PATTERN
from tfner.models.encoders import transformer
from tfner.recipes.prototypes import deal_groups
from tfner.runs.devices import open_devices
from tfner.training import objectives
from tfner.training.episodes import Episodes
from tfner.training.examples import Examples, sentences
from tfner.training.optimizer import Optimizer
from tfner.training.step import Step

SEED = tf.constant([0, 0], tf.int64)
ABC = [marked(f"{number} [Mira]({a}) visits [Oslo]({b})") for number in range(6) for a, b in ("AB", "BC", "CD", "DA")]


def setup(encoder, records, head="linear", **settings):
    settings = settings_for(encoder=encoder, head=head, join_rate=0, precision="float32", **NO_DROPOUT | settings)
    examples = Examples(records, WORD_PATTERN)
    return new_network(settings, examples), examples, settings


def loss_of(objective, batches):
    return sum(float(objective.loss(*objective.encode(*objective.inputs(batch)), SEED)) for batch in batches)


def outputs(function, network, examples):
    """For each word, the function's output and the gold tag."""
    words, lengths = [word for example in examples for word in example.words], [len(e.words) for e in examples]
    gold = [tag for words, spans, _ in examples for tag in network.head.tags.encode(spans, len(words))]
    return function(tf.constant(words), tf.constant(lengths)).numpy(), np.array(gold)


@pytest.mark.parametrize(
    ("rule", "peer"),
    [
        ("adam", lambda: keras.optimizers.AdamW(0.1, 0.2)),
        ("momentum", lambda: keras.optimizers.SGD(0.1, 0.9, weight_decay=0.2)),
    ],
)
def test_updates_equal_those_of_keras(rule, peer):
    random = np.random.default_rng(0)
    start = random.normal(size=(4, 3)).astype(np.float32)
    ours, theirs = keras.Variable(start), keras.Variable(start)
    optimizer, peer = Optimizer([ours], rule, 0.1, decay=0.2), peer()
    for step in range(1, 5):
        gradient = tf.constant(random.normal(size=(4, 3)), tf.float32)
        optimizer.apply([gradient], tf.constant(0.5), tf.constant(1.0), tf.constant(float(step)))
        peer.apply([gradient * 0.5], [theirs])
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_momentum_keeps_moving_the_rows_that_a_sparse_gradient_lacks():
    ours, theirs = (keras.Variable(np.ones((4, 3), np.float32)) for _ in range(2))
    optimizer, peer = Optimizer([ours], "momentum", 0.1, is_table=True), keras.optimizers.SGD(0.1, 0.9)
    for step, rows in enumerate(([0, 2], [2], [1, 3], [0]), 1):
        values = tf.constant(np.random.default_rng(step).normal(size=(len(rows), 3)), tf.float32)
        gradient = tf.IndexedSlices(values, tf.constant(rows), tf.constant([4, 3]))
        optimizer.apply([gradient], tf.constant(0.5), tf.constant(1.0), tf.constant(float(step)))
        peer.apply([tf.convert_to_tensor(gradient) * 0.5], [theirs])
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_a_split_batch_makes_the_same_update_and_only_its_words_move(encoder, monkeypatch):
    results = []
    for limit in (10_000, 40):
        monkeypatch.setattr(transformer, "_MAX_SUBWORDS_PER_PASS", limit)
        network, examples, settings = setup(
            encoder, travel(20), optimizer="sgd", learning_rate=0.1, word_learning_rate=0.1
        )
        before = network.encoder.word_table.numpy()
        objective = objectives.Supervised(network, settings, lambda _, examples=examples: [examples])
        steps = objective.batches(0)
        assert (len(steps), len(objective.parts(steps[0])) > 3) == (1, limit == 40)
        with open_devices("single") as devices:
            list(Step(objective, devices).run(steps, [1.0]))
        results.append([weight.numpy() for weight in network.weights])
    for whole, split in zip(*results, strict=True):
        np.testing.assert_allclose(split, whole, atol=1e-5)
    used = {int(piece) for piece in objective.encode(*objective.inputs(steps[0]))[0].ids}
    assert set(np.flatnonzero((network.encoder.word_table.numpy() != before).any(axis=1))) == used


def test_each_corpus_has_a_softmax_of_its_own(encoder):
    network, _, settings = setup(encoder, ABC)
    corpora = [Examples(ABC[first::4], WORD_PATTERN) for first in (0, 2)]
    expected = 0
    for corpus in corpora:
        logits, gold = outputs(network.word_outputs, network, corpus.as_tokenised)
        allowed = [index for index, name in enumerate(network.head.tags.names) if name[2:] in ("", *corpus.types)]
        expected += (scipy.special.logsumexp(logits[:, allowed], axis=1) - logits[range(len(gold)), gold]).sum()
    objective = objectives.Supervised(network, settings, lambda _: corpora)
    assert loss_of(objective, objective.batches(0)) == pytest.approx(expected, rel=1e-5)


def test_self_training_minimises_equation_6(encoder):
    network, examples, settings = setup(encoder, travel(8), batch_size=4, unlabeled_weight=0.3)
    unlabeled = sentences(travel(128, seed=1), WORD_PATTERN)
    soft = [np.random.default_rng(index).dirichlet(np.ones(5), len(e.words)) for index, e in enumerate(unlabeled)]
    logits, gold = outputs(network.word_outputs, network, examples.as_tokenised)
    on_labelled = -scipy.special.log_softmax(logits, axis=1)[range(len(gold)), gold].sum() / 8
    logits, _ = outputs(network.word_outputs, network, unlabeled)
    on_unlabeled = -(scipy.special.log_softmax(logits, axis=1) * np.concatenate(soft)).sum() / 128
    taught = [example._replace(soft_labels=labels) for example, labels in zip(unlabeled, soft, strict=True)]
    objective = objectives.MixedLabels(network, settings, examples, taught, epochs=2)
    steps = objective.batches(0) + objective.batches(1)
    assert loss_of(objective, steps) / (4 * len(steps)) == pytest.approx(on_labelled + 0.3 * on_unlabeled, rel=1e-5)


def test_an_episode_has_the_papers_shape_and_loss(encoder):
    network, examples, settings = setup(
        encoder, ABC, "prototype", episode_types=2, episode_support=3, episode_queries=4
    )
    objective = Episodes(network, settings, lambda _: [examples])
    steps = objective.batches(0)
    np.testing.assert_equal(objective.batches(0)[0], steps[0])
    assert [row.words for row in steps[0]] != [row.words for row in objective.batches(1)[0]]
    for rows in steps:
        support = sum(all(row.targets[1]) for row in rows)
        types = {network.head.tags.type_ids[tag] for row in rows for tag in row.targets[0].tags if tag}
        assert (support, len(rows), len(types)) == (6, 14, 2)

    def states_and_tags(rows):
        states = network.word_states(*end_to_end([row.words for row in rows])).numpy()
        return states, np.concatenate([row.targets[0].tags for row in rows])

    states, gold = states_and_tags(steps[0][:6])
    present = sorted(set(gold))
    means = np.stack([states[gold == tag].mean(axis=0) for tag in present])
    states, gold = states_and_tags(steps[0][6:])
    log_probabilities = scipy.special.log_softmax(-((states[:, None] - means) ** 2).sum(axis=2), axis=1)
    expected = -sum(row[present.index(tag)] for row, tag in zip(log_probabilities, gold, strict=True))
    assert loss_of(objective, steps[:1]) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("shots", "groups"), [(1, 1), (5, 1), (10, 2), (50, 10)])
def test_each_group_gets_five_sentences_of_each_type(shots, groups):
    records = [marked(f"[{number}]({label})") for number in range(shots) for label in "ABC"]
    dealt = deal_groups(Examples(records, WORD_PATTERN).as_tokenised)
    counts = [Counter(example.spans[0].label for example in group) for group in dealt]
    assert counts == [dict.fromkeys("ABC", min(shots, 5))] * groups
