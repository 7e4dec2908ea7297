"""Each private interface is in use, and tfner works alike without it."""

import functools
import importlib.metadata
import sys

import pytest
import tensorflow as tf
from tensorflow.python import eager, framework
from tensorflow_text.python.ops import regex_split_ops

import tfner
from tfner.core import private_apis
from tfner.text.reading.words import text_reader

TEXTS = ["we met Mira in Oslo .", "", "Tomas\0 visits Lyon&#46;\n\nwe met\tMira"]


@pytest.fixture(autouse=True)
def unchecked(monkeypatch):
    """Each test has the interfaces checked anew, and leaves no graph behind that was traced without them."""
    monkeypatch.setattr(private_apis, "works", functools.cache(private_apis.works.__wrapped__))
    monkeypatch.setattr(private_apis, "_kernels_of", private_apis._kernels_of.__wrapped__)
    yield
    text_reader.cache_clear()


def test_all_of_them_work_in_this_tensorflow(tagger, capsys):
    def split_and_decode(texts, logits):
        return private_apis.regex_split(texts, "( )", ""), private_apis.viterbi(logits, [1], [[True] * 3] * 3)

    graph = tf.function(split_and_decode).get_concrete_function(tf.TensorSpec([None], tf.string), tf.zeros([1, 1, 2]))
    assert len(graph.graph.get_operations()) < 30  # The public functions have hundreds.
    tagger.tag(TEXTS)
    private_apis.is_tpu_build()
    assert capsys.readouterr().err == ""


def test_a_model_tags_alike_when_all_of_them_are_gone(model_dir, tagger, monkeypatch, capsys):
    expected = tagger.tag(TEXTS)
    private_apis.works.cache_clear()
    text_reader.cache_clear()
    monkeypatch.delattr(eager, "context")
    for module in ("tensorflow.python.eager.context", regex_split_ops.__name__):
        monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setitem(sys.modules, "tensorflow_text.python.ops.viterbi_constrained_sequence_op", None)
    found = tfner.load(model_dir).tag(TEXTS)
    assert [[(e.start, e.end, e.label, pytest.approx(e.score, abs=1e-5)) for e in each] for each in expected] == [
        [(e.start, e.end, e.label, e.score) for e in each] for each in found
    ]
    warnings = capsys.readouterr().err
    assert [warnings.count(f"for {name} fails") for name in ("call_graph", "regex_split", "viterbi")] == [1, 1, 1]


def test_one_that_gives_wrong_results_is_not_used(capsys):
    doubled = private_apis._with_fallback(lambda number: 2 * number, lambda run: run(3) == 6)(lambda number: number)
    assert doubled(4) == 8
    assert "its results are wrong" in capsys.readouterr().err


@pytest.mark.parametrize("installed", [[], ["tensorflow-tpu"]])
def test_without_the_list_of_kernels_the_packages_tell_the_build(installed, monkeypatch):
    monkeypatch.delattr(framework.kernels, "get_registered_kernels_for_op")
    monkeypatch.setattr(importlib.metadata, "distributions", lambda name: [name] if name in installed else [])
    assert private_apis.is_tpu_build() == bool(installed)
