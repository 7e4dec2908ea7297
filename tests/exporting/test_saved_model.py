"""The exported graph, through the session loader in a process without tfner and without ICU's data."""

import contextlib
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import tensorflow as tf
import tensorflow_text
from tensorflow.core.protobuf import saved_model_pb2

import tfner
from tests.client.standin import ask_merged
from tests.encoders import make_encoder
from tests.helpers import travel
from tests.networks import settings_for
from tfner import Entity, Record, Tagger
from tfner.client.protocol import REDACT, TEXT, TOKENS, read_outputs, request_for
from tfner.corpus.words import CHARACTER_PATTERN
from tfner.exporting import export as export_module
from tfner.exporting import sample_texts, saved_model
from tfner.exporting.verify import SessionTagger, check_equal
from tfner.models import precision
from tfner.models.encoders.transformer import TransformerEncoder
from tfner.models.network import Network
from tfner.models.options import ModelOptions
from tfner.pretrained.source import open_pretrained, reading_any_case
from tfner.server.versions import load_version
from tfner.tagging.base import MAX_CHARACTERS
from tools.checks.server_version import hide_icu_data

STORED = Path(__file__).parents[1] / "stored"
SERVER_OPS = set(Path(__file__).with_name("server_ops.txt").read_text().split("\n\n")[1].split())
SENTENCES = [record.text for record in travel(1000, seed=1)]
ODD = [
    "",
    " ",
    "\0",
    "😀 Mira 👩\u200d🔬 visits Oslo",
    "米拉 Mira 去 Oslo。",
    "Mira\r\nvisits\r\n\r\nNew York\r\n",
    "\ufeffZoe\u0308",
]
ODD += ["x" * 3000, "<s> Mira </s> [SEP]", "ORSK\nMills\tAX-1 <a href='/Mira'>_Mi&shy;ra_</a> 4111111111111111"]
ODD += ["Oﬁce of ＯＲＳＫ mills: Mi&#xfb01;ra AX-e\u0301\r\n"]
RULES = [{"label": "ORG", "pattern": "Orsk Mills"}, {"label": "ID", "regex": "AX-."}, {"label": "C", "builtin": "card"}]
LONG = " ".join(" ".join(SENTENCES).split()[:5000])


@pytest.fixture(scope="module", autouse=True)
def without_icu_data(tmp_path_factory):
    """Gives new processes a copy of tensorflow-text that lacks the data, as TF Serving's does."""
    folder = tmp_path_factory.mktemp("packages")
    shutil.copytree(Path(tensorflow_text.__file__).parent, folder / "tensorflow_text")
    hide_icu_data(folder.rglob("*.so"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
        yield


def test_case_folding_fails_in_such_a_process():
    program = "import tensorflow_text; tensorflow_text.case_fold_utf8(['a'])"
    assert (
        "U_FILE_ACCESS_ERROR" in subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    )


@contextlib.contextmanager
def served(tagger, path, xla=False):
    saved_model.write_saved_model(tagger, path, xla=xla)
    saved_model.write_warmup([request_for([Record("warm")])], path)
    with contextlib.closing(SessionTagger(path)) as session:
        yield session


def ops_and_compiled(path):
    definition = saved_model_pb2.SavedModel.FromString((path / "saved_model.pb").read_bytes()).meta_graphs[0].graph_def
    functions = definition.library.function
    nodes = [*definition.node, *(node for function in functions for node in function.node_def)]
    is_compiled = any(
        "_XlaMustCompile" in part.attr and part.attr["_XlaMustCompile"].b for part in [*nodes, *functions]
    )
    return {node.op for node in nodes}, is_compiled


@pytest.fixture(scope="module", params=["bilstm", "crf", "roberta", "prototypes"])
def export(request, tmp_path_factory):
    stored = {"crf": STORED / "model-v1", "prototypes": STORED / "prototypes-v1"}
    source = stored.get(request.param) or request.getfixturevalue(
        "model_dir" if request.param == "bilstm" else "transformer_dir"
    )
    rules = RULES if request.param == "bilstm" else None
    tagger, path = tfner.load(source, rules=rules), tmp_path_factory.mktemp("export")
    tagger.network.encoder.prepare_export()
    tagger.temperature, tagger.outside_bias = 1.7, -3.0
    with served(tagger, path) as session:
        yield tagger, session, path


def check_alone_and_merged(tagger, session, records):
    expected = list(tagger.tag_records(records))
    assert any(record.entities for record in expected)
    requests = [request_for([record]) for record in records]
    alone = [session.ask(request)["outputs"] for request in requests]
    for outputs in (alone, ask_merged(session, requests)):
        check_equal(
            expected, [read_outputs([record], answer)[0] for record, answer in zip(records, outputs, strict=True)]
        )


def test_it_equals_the_tagger_on_odd_texts(export):
    tagger, session, _ = export
    raw, tokenised = sample_texts.raw_and_tokenised([*ODD, *SENTENCES[:10]], tagger.word_pattern)
    check_alone_and_merged(tagger, session, [*raw, Record(LONG)])
    check_alone_and_merged(tagger, session, tokenised)


@pytest.mark.parametrize("export", ["bilstm"], indirect=True)
def test_it_redacts_as_the_tagger_does_and_never_returns_a_text_that_it_did_not_understand(export):
    tagger, session, _ = export
    texts = [*ODD, *SENTENCES[:10], LONG]
    for options in [{}, {"style": "mask"}, {"style": "pseudonym", "types": ["PER", "ID"]}]:
        assert session.redact(texts, **options) == tagger.redact(texts, **options) != texts
    with pytest.raises(tfner.UserError, match="lacks one of 'PERSON'"):
        session.redact(texts, types=["PERSON"])
    inputs = {
        "text": ["Mira \udcff", *[SENTENCES[0]] * 3],
        "style": ["mask", "blur", "mask", "mask"],
        "types": ["", "", "X", ""],
    }
    outputs = session.ask({"signature_name": REDACT, "inputs": inputs})["outputs"]
    assert outputs["count"][:3] == [-1, -2, -2]
    assert outputs["text"] == ["", "", "", *tagger.redact(SENTENCES[:1], style="mask")]


def test_it_equals_the_tagger_on_real_texts(export, data):
    records = [Record(record.text) for record in tfner.read(data / "wnut17/emerging.dev.conll")]
    check_alone_and_merged(*export[:2], records)


def test_bad_texts_are_refused_and_change_no_other(export):
    _, session, _ = export
    good = SENTENCES[0]
    bad = ["x " * (MAX_CHARACTERS // 2) + "x", "Mira \udcff", "\udce2\udc82", "\udced\udca0\udc80", "\udcc0\udc80"]
    alone = session.ask(request_for([Record(good)]))["outputs"]
    count = alone["count"][0]
    outputs = session.ask({"signature_name": TEXT, "inputs": {"text": [*bad, good, "😀" * 10 + " " * 999_990]}})
    outputs = outputs["outputs"]
    assert outputs["count"][:-1] == [-1] * len(bad) + [count] and outputs["count"][-1] >= 0 < count
    assert [outputs[name][-2][:count] for name in ("start", "end", "label")] == [
        alone[name][0] for name in ("start", "end", "label")
    ]
    assert [set(outputs[name][0]) for name in ("start", "end", "label", "score")] == [{-1}, {-1}, {""}, {0}]

    words = good.split()
    rows = [words, ["\udcff", *words[1:]], ["x" * MAX_CHARACTERS, *words[1:]], words, words, ["", " ", *words[2:]]]
    lengths = [len(words)] * 3 + [-1, len(words) + 1, 2]
    outputs = session.ask({"signature_name": TOKENS, "inputs": {"tokens": rows, "lengths": lengths}})["outputs"]
    assert outputs["count"][:-1] == [count, -1, -1, -1, -1] and outputs["count"][-1] >= 0


def test_batches_without_a_word(export):
    _, session, _ = export
    for name, inputs in [(TEXT, {"text": []}), (TEXT, {"text": [""]}), (TOKENS, {"tokens": [[]], "lengths": [0]})]:
        size = len(next(iter(inputs.values())))
        assert session.ask({"signature_name": name, "inputs": inputs})["outputs"]["count"] == [0] * size
    assert "outputs" in session.ask({"signature_name": TOKENS, "inputs": {"tokens": [[""]], "lengths": [1]}})


def test_the_stock_server_has_every_op(export):
    ops, is_compiled = ops_and_compiled(export[2])
    assert (ops - SERVER_OPS, is_compiled, "RegexSplitWithOffsets" in ops) == (set(), False, True)


@pytest.mark.parametrize(
    ("family", "decoder", "scheme", "xla"),
    [("bert", "greedy", "io", False), ("xlm-roberta", "unconstrained_crf", "bio", True)],
)
def test_the_other_tokenizers_and_decoders(tmp_path, family, decoder, scheme, xla):
    """Random weights that find many entities, text split by the character, and case read as packaged encoders do."""
    settings = settings_for(encoder=make_encoder(tmp_path / family, family), decoder=decoder, scheme=scheme)
    source = reading_any_case(open_pretrained(settings["encoder"]))
    source.vocabulary["normalisers"] = ["NFKC", "NFKD"]
    encoder = TransformerEncoder.create(source, settings, Counter())
    network = Network(ModelOptions.pick(settings), ["A", "Ω"], encoder)
    network.head.kernel.assign(network.head.kernel * 50)
    tagger, records = Tagger(network, CHARACTER_PATTERN), [Record(text) for text in ODD[:7]]
    with served(tagger, tmp_path / "export", xla) as session:
        expected = list(tagger.tag_records(records))
        assert any(record.entities for record in expected)
        check_equal(expected, list(session.tag_records(records)))
    ops, is_compiled = ops_and_compiled(tmp_path / "export")
    assert (ops - SERVER_OPS, is_compiled) == (set(), xla)


def test_the_list_of_ops_has_none_that_is_random_or_needs_python_or_a_gpu():
    assert [op for op in SERVER_OPS if any(part in op for part in ("Random", "PyFunc", "Cudnn", "Xla"))] == []


def test_an_int8_export_stores_int8_and_says_how_it_agrees_with_float32(transformer_dir, tmp_path, capsys, monkeypatch):
    version = tfner.export(transformer_dir, export_dir=tmp_path, precision="int8", check=SENTENCES[:50])
    sides = (tfner.load(transformer_dir, precision=name).tag(SENTENCES[:50]) for name in ("float32", "int8"))
    exact, rounded = ({(i, e.start, e.end, e.label) for i, row in enumerate(side) for e in row} for side in sides)
    assert f"On 50 texts, int8 finds {len(exact & rounded)} of the {len(exact)} entities" in capsys.readouterr().err
    stored = tf.train.load_checkpoint(str(version / "variables/variables")).get_variable_to_dtype_map()
    assert Counter(stored.values())[tf.int8] == 5  # The pieces, and the four kernels of the one layer.
    assert ops_and_compiled(version)[0] <= SERVER_OPS  # Whatever this CPU has, that leaves out the kernel for VNNI.
    if precision.is_native("int8"):
        assert "_FusedQuantizedConv2D" in ops_and_compiled(version)[0]
        monkeypatch.setattr(precision, "cpu_flags", lambda: ["avx2"])
        assert load_version(version).number == 1
        monkeypatch.setattr(precision, "cpu_flags", lambda: ["avx"])
        with pytest.raises(tfner.UserError, match="exported for a CPU with AVX2"):
            load_version(version)


def test_an_export_never_computes_in_bfloat16(transformer_dir, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(export_module, "_compare", lambda *_: None)
    version = tfner.export(transformer_dir, export_dir=tmp_path, precision="bfloat16")
    stored = tf.train.load_checkpoint(str(version / "variables/variables")).get_variable_to_dtype_map()
    assert tf.bfloat16 not in stored.values() and "`precision` has no effect" in capsys.readouterr().err


def test_a_quantised_export_may_differ_only_in_doubtful_entities():
    def tagged(*scores):
        return [Record("a b", tuple(Entity(2 * i, 2 * i + 1, "a", "X", score) for i, score in enumerate(scores)))]

    check_equal(tagged(0.9, 0.5), tagged(0.87), is_quantised=True)
    for ours, theirs, is_quantised in (((0.9, 0.5), (0.9,), False), ((0.9, 0.7), (0.9,), True), ((0.9,), (0.7,), True)):
        with pytest.raises(tfner.UserError, match="differs from the model"):
            check_equal(tagged(*ours), tagged(*theirs), is_quantised=is_quantised)
