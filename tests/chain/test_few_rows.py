"""The single-op decoder and marginals, against the loops that `test_against_brute_force.py` checks."""

import numpy as np
import pytest
import tensorflow as tf

from tfner import chain
from tfner.chain import few_rows
from tfner.chain.compiling import using_xla
from tfner.chain.forward_backward import constrain


def results(tags, logits, lengths):
    path = chain.constrained_decode(logits, lengths, tags)
    spans = chain.decode_spans(path, lengths, tags)
    return path, chain.marginals(logits, lengths, tags), chain.span_probability(logits, lengths, tags, spans)


@pytest.mark.parametrize("scheme", ["iobes", "bio", "io"])
@pytest.mark.parametrize(("scale", "is_exact"), [(2, True), (2000, False)])
def test_few_rows_give_what_the_loops_give(scheme, scale, is_exact, monkeypatch):
    tags, lengths = chain.TagSet(["A", "B", "C"], scheme), tf.constant([40, 0, 1, 17])
    logits = tf.constant(np.random.default_rng(0).normal(size=(4, 40, len(tags))) * scale, tf.float32)
    constrained = constrain(tags, logits, lengths)
    assert few_rows.suits(logits) and few_rows.posterior(tags, constrained, lengths)[1] == (is_exact or scheme == "io")
    with using_xla(False):
        found = results(tags, logits, lengths)
        monkeypatch.setattr(few_rows, "suits", lambda _: tf.constant(False))
        expected = results(tags, logits, lengths)
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_a_batch_that_would_need_much_memory_is_left_to_the_loops():
    shapes = [(1, 20, 17), (500, 20, 17), (1, 20, 317), (1, 8000, 81), (0, 5, 17)]
    assert [bool(few_rows.suits(tf.zeros(shape))) for shape in shapes] == [True, False, False, False, False]


@pytest.mark.parametrize("value", [0.0, np.nan])
def test_logits_that_say_nothing_give_no_entity(value):
    with using_xla(False):
        assert not chain.constrained_decode(np.full((1, 4, 9), value), [4], chain.TagSet(["A", "B"])).numpy().any()
