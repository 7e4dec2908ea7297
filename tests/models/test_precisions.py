"""bfloat16 and int8, against float32, with this CPU's instructions and without."""

import functools
import json
import pickle
import platform

import numpy as np
import pytest
import safetensors.numpy
import tensorflow as tf

import tfner
from tests.encoders import make_encoder
from tests.helpers import travel
from tests.networks import merging_encoder, new_encoder, settings_for
from tfner.core import private_apis
from tfner.core.model_folder import read_model
from tfner.corpus.words import WORD_PATTERN
from tfner.models import precision
from tfner.models.arithmetic import onednn
from tfner.models.network import Network
from tfner.models.options import ModelOptions
from tfner.pretrained import quantisation
from tfner.tagging.tagger import Tagger, open_tagger
from tfner.text.batches import ROW_SPECS

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the kernels are for x86-64")
TEXTS = [record.text for record in travel(30, seed=3)]


def spans(tagger):
    return [[(e.start, e.end, e.label) for e in entities] for entities in tagger.tag(TEXTS)]


def states(tagger):
    return tagger.word_states([text.split() for text in TEXTS])


def test_every_precision_computes_what_plain_float32_does(tmp_path, monkeypatch, capsys):
    """Three layers show that each packed kernel keeps its own weights. The last two have merged states."""
    settings = settings_for(encoder=merging_encoder(make_encoder(tmp_path / "full", layers=3), tmp_path / "slim"))
    plain = Tagger(Network(ModelOptions.pick(settings), ["X"], new_encoder(settings)), WORD_PATTERN)
    expected, files = states(plain), plain.to_files()
    errors = {name: (states(open_tagger(files, name)) - expected).std() for name in ("auto", "bfloat16", "int8")}
    assert errors["auto"] < 1e-5 and 1e-4 < errors["bfloat16"] < 0.02 and 1e-4 < errors["int8"] < 0.04

    capsys.readouterr()
    monkeypatch.setattr(precision, "cpu_flags", list)
    for name in ("bfloat16", "int8"):
        assert (states(open_tagger(files, name)) - expected).std() == pytest.approx(errors[name], rel=0.5)
        assert f"{name} is slower than float32 on this machine" in capsys.readouterr().err


@functools.cache
def states_in_plain_ops(folder, name):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(precision, "cpu_flags", lambda: ["asimd", "bf16", "i8mm"])  # Linux on Arm.
        plain = tfner.load(folder, precision=name)
        assert private_ops(plain) == set()
        return states(plain)


def private_ops(tagger):
    graph = tf.function(tagger.network.word_states).get_concrete_function(*ROW_SPECS).graph
    definition = graph.as_graph_def()
    nodes = [*definition.node, *(node for function in definition.library.function for node in function.node_def)]
    return {node.op for node in nodes if node.op.startswith("_")}


@on_x86
@pytest.mark.parametrize(
    ("name", "flag", "ops"),
    [
        ("float32", "avx2", {"_MklNativeFusedConv2D", "_MklNativeFusedMatMul"}),
        ("float32", "avx512f", {"_MklNativeFusedMatMul"}),
        ("int8", "avx2", {"_FusedQuantizedConv2D"}),
        ("int8", "avx512_vnni", {"_QuantizedMatMul"}),
    ],
)
def test_each_cpu_gets_its_kernels_which_compute_what_plain_ops_do(
    name, flag, ops, transformer_dir, monkeypatch, capsys
):
    """oneDNN runs each of them on any x86-64 CPU, if slowly. In int8 a rounding may tip, so a few values may differ."""
    monkeypatch.setattr(precision, "cpu_flags", lambda: [flag])
    tagger = tfner.load(transformer_dir, precision=name)
    found = states(tagger)
    assert (tagger.tag([""]), private_ops(tagger), "slower" in capsys.readouterr().err) == ([[]], ops, False)
    errors = np.abs(found - states_in_plain_ops(transformer_dir, name))
    assert np.quantile(errors, 0.9 if name == "int8" else 1) < 1e-5


def test_bfloat16_gets_its_kernel_only_on_a_cpu_with_its_instructions(transformer_dir):
    expected = {"_MklNativeFusedMatMul"} if precision.instruction_sets("bfloat16") else set()
    assert private_ops(tfner.load(transformer_dir, precision="bfloat16")) == expected


@on_x86
@pytest.mark.parametrize(
    ("name", "flag", "broken", "fault", "ops"),
    [
        ("float32", "avx2", "_MklNativeFusedConv2D", "missing", set()),
        ("float32", "avx512f", "_MklNativeFusedMatMul", "wrong", set()),
        ("int8", "avx2", "_FusedQuantizedConv2D", "missing", set()),
        ("int8", "avx512_vnni", "_QuantizedMatMul", "wrong", {"_FusedQuantizedConv2D"}),
    ],
)
def test_a_kernel_that_is_missing_or_wrong_is_left_out_with_a_warning(
    name, flag, broken, fault, ops, transformer_dir, monkeypatch, capsys
):
    def node(op, inputs, **settings):
        if op != broken:
            return real_node(op, inputs, **settings)
        return real_node("_Gone" if fault == "missing" else op, inputs, **settings) * 1.01

    real_node = onednn.add_node
    monkeypatch.setattr(onednn, "add_node", node)
    monkeypatch.setattr(private_apis, "works", functools.cache(private_apis.works.__wrapped__))
    monkeypatch.setattr(precision, "cpu_flags", lambda: [flag])
    taggers = [tfner.load(transformer_dir, precision=name) for _ in range(2)]
    assert capsys.readouterr().err.count(f"oneDNN's kernel for {name} fails") == 1
    assert private_ops(taggers[1]) == ops


@on_x86
@pytest.mark.parametrize("size", [63, 64])
def test_the_largest_inputs_do_not_overflow_a_sum_of_16_bits(size):
    random = np.random.default_rng(size)
    parts = quantisation.quantise_dense("down", random.uniform(-1, 1, (size, 48)), np.zeros(48), np.ones((2, size)))
    kernel, inputs = parts["down/kernel"], np.full((8, size), 255, np.uint8)
    assert 255 * np.abs(kernel[:-1:2].astype(int) + kernel[1::2]).max() < 2**15
    operands = tf.constant(kernel), tf.zeros(48), None, tf.fill([48], 127.0)
    product = tf.function(lambda inputs: onednn.int8_dense(inputs, *operands))(inputs)
    np.testing.assert_array_equal(product, inputs.astype(int) @ kernel)


def test_quantising_keeps_a_layers_output_when_a_few_features_are_huge():
    random = np.random.default_rng(0)
    inputs = random.normal(size=(500, 64)) * np.where(np.arange(64) < 2, 60, 1) + np.arange(64)
    kernel, bias = random.normal(size=(64, 16)) / np.where(np.arange(64) < 2, 60, 1)[:, None], random.normal(size=16)
    parts = {name[3:]: array for name, array in quantisation.quantise_dense("up", kernel, bias, inputs).items()}
    quantised = np.floor(inputs * parts["input_scales"] + parts["input_shifts"])
    assert parts["kernel"].dtype == np.int8 and quantised.min() >= 0 and quantised.max() <= 255
    expected = inputs @ kernel + bias
    assert np.std(quantised @ parts["kernel"] * parts["limits"] / 127 + parts["bias"] - expected) < 0.04 * 8


def test_a_model_in_int8_is_stored_so_and_stays_so(transformer_dir, tmp_path, capsys):
    exact, quantised = tfner.load(transformer_dir), tfner.load(transformer_dir, precision="int8")
    assert (exact.precision, quantised.precision) == ("float32", "int8") and spans(quantised) == spans(exact)
    quantised.save(tmp_path / "int8")
    weights = read_model(tmp_path / "int8").weights
    assert {array.dtype.name for name, array in weights.items() if "layer" in name and "kernel" in name} == {"int8"}
    assert weights["encoder/pieces"].dtype == np.int8
    stored = pickle.loads(pickle.dumps(tfner.load(tmp_path / "int8", precision="float32")))
    assert "the model is stored in int8" in capsys.readouterr().err
    assert stored.precision == "int8" and stored.tag(TEXTS) == quantised.tag(TEXTS) != exact.tag(TEXTS)

    with pytest.raises(tfner.UserError, match="stored in int8, which cannot be trained"):
        tfner.train(travel(20), model_dir=tmp_path / "new", encoder=tmp_path / "int8")
    files = read_model(tmp_path / "int8")
    files.weights["encoder/layer_0/up/limits"] = files.weights["encoder/layer_0/up/limits"].astype(np.float64)
    with pytest.raises(tfner.UserError, match=r"damaged.*of type float64"):
        open_tagger(files)
    del files.weights["encoder/layer_0/up/limits"]
    with pytest.raises(tfner.UserError, match=r"damaged.*scales do not fit"):
        open_tagger(files)


def test_bfloat16_leaves_the_saved_weights_exact(transformer_dir, model_dir, tmp_path, capsys):
    tfner.load(transformer_dir, precision="bfloat16").save(tmp_path)
    assert read_model(tmp_path).manifest["files"] == read_model(transformer_dir).manifest["files"]
    assert tfner.load(model_dir, precision="bfloat16").precision == "float32"
    assert "`precision` has no effect, and is ignored: the BiLSTM runs only in float32" in capsys.readouterr().err


def test_train_quantises_a_model_before_it_scores_and_saves_it(encoder, tmp_path):
    tagger = tfner.train(travel(30), model_dir=tmp_path / "model", encoder=encoder, precision="int8", test=travel(9, 1))
    stored = safetensors.numpy.load_file(next((tmp_path / "model").glob("weights-*")))
    assert tagger.precision == "int8" and tagger.training["recipe"] == "probe" and quantisation.is_quantised(stored)
    assert json.loads((tmp_path / "model/tfner.json").read_text())["training"]["cross_validation"]["support"] > 0
    with pytest.raises(tfner.UserError, match="an encoder in int8 cannot be trained"):
        tfner.pretrain("missing", model_dir=tmp_path / "encoder", precision="int8")


def test_training_leaves_the_arrays_that_it_started_from(transformer_dir):
    files = read_model(transformer_dir)
    before = files.weights["encoder/layer_0/up/kernel"].copy()
    open_tagger(files).network.named_weights()["encoder/layer_0/up/kernel"].value.assign_add(np.ones_like(before))
    np.testing.assert_array_equal(files.weights["encoder/layer_0/up/kernel"], before)


@pytest.mark.parametrize(("flags", "name"), [(["avx2", "avx512_bf16"], "bfloat16"), (["avx2", "avx512f"], "float32")])
def test_auto_trains_in_bfloat16_where_the_hardware_has_it(flags, name, monkeypatch):
    monkeypatch.setattr(precision, "cpu_flags", lambda: flags)
    assert precision.training_dtype("auto").name == name
