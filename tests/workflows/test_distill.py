import numpy as np
import pytest
import scipy.special
import tensorflow as tf

import tfner
from tests.helpers import NO_DROPOUT, TINY, as_flags, marked, snapshot, travel, write
from tests.networks import new_encoder, settings_for
from tfner import UserError
from tfner.corpus.words import WORD_PATTERN
from tfner.models.network import Network
from tfner.models.options import ModelOptions
from tfner.training.examples import count_words, sentences
from tfner.training.objectives import SoftLabels

SMALL = {name: value for name, value in TINY.items() if name != "encoder"}


def test_a_bilstm_learns_from_a_transformer_and_text_alone(command, tmp_path, transformer_dir):
    teacher = tfner.load(transformer_dir)
    teacher.temperature, teacher.outside_bias = 0.5, -0.25
    teacher.save("teacher")
    (tmp_path / "texts.txt").write_text("".join(record.text + "\n" for record in travel(400, seed=2)))
    write(tmp_path / "one.jsonl", travel(1, seed=3))
    paths = ["--teacher=teacher", "--unlabeled=texts.txt", "--train=one.jsonl", "--model_dir=student"]
    status, output, error = command("distill", *paths, *as_flags(SMALL))
    assert (status, output.startswith("Agreement with the teacher")) == (0, True), error
    student = tfner.load("student")
    assert (student.network.options.encoder, student.types, student.outside_bias) == ("bilstm", teacher.types, -0.5)
    assert student.evaluate(travel(100, seed=1)).f1 > 0.9


def test_joined_sentences_keep_each_words_soft_label():
    settings = settings_for(encoder="bilstm", min_count=1, lstm_size=8, scheme="bio", **NO_DROPOUT)
    rows = sentences(travel(20), WORD_PATTERN)

    def labels(words):
        return np.array([np.random.default_rng(list(word.encode())).dirichlet([1] * 3) for word in words])

    counts = count_words(2 * rows)  # Training would give a word that occurs once a random row.
    network = Network(ModelOptions.pick(settings), ["X"], new_encoder(settings, counts))
    objective = SoftLabels(network, settings, [row._replace(soft_labels=labels(row.words)) for row in rows])
    batch = objective.batches(0)[0]
    words, lengths, *_ = inputs = objective.inputs(batch)
    assert max(lengths) > max(len(row.words) for row in rows)
    log_probabilities = scipy.special.log_softmax(network.word_outputs(words, lengths), axis=1)
    expected = -np.sum(labels([word.decode() for word in words.numpy()]) * log_probabilities)
    loss = objective.loss(*objective.encode(*inputs), tf.constant([0, 0], tf.int64))
    assert float(loss) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"train": [marked("[a](ORG)")]}, "types that `teacher` lacks: 'ORG'"),
        ({"unlabeled": ["1 : nothing happened ."] * 3}, "finds no entity in `unlabeled`"),
        ({"decoder": "crf"}, "no setting 'decoder'"),
    ],
)
def test_a_mistake_leaves_nothing(model_dir, tmp_path, settings, message):
    with pytest.raises(UserError, match=message):
        tfner.distill(model_dir, **{"unlabeled": travel(9), "model_dir": tmp_path / "student"} | settings)
    assert snapshot(tmp_path) == {}
