"""Every method of Huang et al., on a tiny random encoder, from the paper's own configurations."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import tfner
from tests.encoders import FAST
from tests.helpers import FEW_SHAPES, TINY, as_flags, marked, snapshot, travel, write
from tfner import Record, UserError
from tfner.cli.main import run
from tfner.core import model_folder
from tfner.pretrained.source import open_pretrained
from tfner.runs.fingerprint import Fingerprint
from tfner.runs.workspace import Workspace

CONFIGS = Path(__file__).parents[2] / "configs" / "huang2021"
TEST = travel(100, seed=1)


def flags(*names):
    return [*(f"--flagfile={CONFIGS / name}.flags" for name in names), *as_flags(FAST)]


def renamed(records, **names):
    """The same sentences under other types. A type with no new name is left unlabelled."""
    return [
        Record(
            r.text, tuple(tfner.Entity(e.start, e.end, e.text, names[e.label]) for e in r.entities if e.label in names)
        )
        for r in records
    ]


@pytest.fixture(scope="module")
def pretrained(encoder, tmp_path_factory):
    """A folder with the output of each NSP configuration, from two corpora whose labels disagree."""
    path = tmp_path_factory.mktemp("pretrained")
    first = write(path / "first.jsonl", renamed(travel(500, seed=5), PER="person", LOC="city"))
    second = write(path / "second.jsonl", renamed(travel(500, seed=6), PER="city", LOC="place"))
    for head, more in (("linear", "--batch_size=16"), ("prototype", "--epochs=3")):
        paths = [f"--train={first},{second}", f"--encoder={encoder}", f"--model_dir={path / f'nsp_{head}'}"]
        assert run(["pretrain", *flags(f"nsp_{head}"), *paths, "--epochs=3", more]) == 0
    return path


@pytest.mark.parametrize("names", ["p", "lc_nsp table3_io", "p_nsp larger table3_bio", "lc_st"])
def test_each_column_learns(command, tmp_path, encoder, pretrained, monkeypatch, names):
    arguments = [f"--train={write(tmp_path / 'train.jsonl', travel(40))}", f"--model_dir={tmp_path / 'model'}"]
    arguments += [f"--test={write(tmp_path / 'test.jsonl', TEST)}"]
    arguments += [] if "nsp" in names else [f"--encoder={encoder}", "--epochs=20"]
    if "st" in names:
        (tmp_path / "more.txt").write_text("".join(record.text + "\n" for record in travel(200, seed=2)))
        arguments.append(f"--unlabeled={tmp_path / 'more.txt'}")
    monkeypatch.chdir(pretrained)
    status, _, error = command("train", *flags(*names.split()), *arguments)
    assert status == 0, error
    manifest = model_folder.read_model(tmp_path / "model").manifest
    assert manifest["training"]["test"]["f1"] > 0.8
    assert manifest["model"]["head"] == ("prototype" if names.startswith("p") else "linear")
    assert ("dev" in manifest["training"], "teachers" in manifest["training"]) == (False, "st" in names)


@pytest.mark.parametrize(
    "settings", [{"decoder": "crf", "precision": "bfloat16", "recipe": "finetune"} | FEW_SHAPES, {"recipe": "episodes"}]
)
def test_a_transformer_learns_with_a_dev_set(encoder, tmp_path, settings):
    settings = FAST | settings | {"dropout": 0.1}
    tfner.train(travel(300), model_dir=tmp_path, encoder=encoder, epochs=8, **settings)
    assert tfner.load(tmp_path).evaluate(TEST).f1 > 0.9
    weights = model_folder.read_model(tmp_path).weights
    assert {array.dtype for array in weights.values()} == {np.dtype(np.float32)}
    assert "decoder" not in settings or weights["decoder/transitions"].any()


def test_pretraining_helps_tagging_without_training(command, tmp_path, encoder, pretrained):
    write(tmp_path / "support.jsonl", travel(25, seed=3))
    scores = {}
    for name, source, kind in (("plain", encoder, "single"), ("nsp", pretrained / "nsp_prototype", "multiple")):
        flagfile = f"--flagfile={CONFIGS}/table4_{kind}.flags"
        assert (
            command("adapt", flagfile, "--support=support.jsonl", f"--encoder={source}", f"--model_dir={name}")[0] == 0
        )
        scores[name] = tfner.load(name).evaluate(TEST).f1
    assert scores["nsp"] > max(0.9, scores["plain"])
    adapted, source = model_folder.read_model(tmp_path / "nsp"), model_folder.read_model(pretrained / "nsp_prototype")
    assert all((adapted.weights[name] == array).all() for name, array in source.weights.items())
    assert (
        len(adapted.weights["head/counts"]),
        len(model_folder.read_model(tmp_path / "plain").weights["head/counts"]),
    ) == (
        2,
        1,
    )
    with pytest.raises(UserError, match="encoder without types"):
        tfner.load(pretrained / "nsp_prototype")


def test_extending_equals_adapting_to_both_sets_at_once(pretrained, tmp_path, capsys):
    encoder, records = pretrained / "nsp_linear", travel(60, seed=4)
    people, places = ([r for r in records if {e.label for e in r.entities} == {label}] for label in ("PER", "LOC"))
    tfner.adapt(people, model_dir=tmp_path / "people", encoder=encoder, prototypes="single")
    before = snapshot(tmp_path / "people")
    extended = tfner.adapt(
        places, model_dir=tmp_path / "both", extend=tmp_path / "people", prototypes="single", encoder="./missing"
    )
    assert "`encoder` has no effect, and is ignored: `extend` keeps that of its model" in capsys.readouterr().err
    whole = tfner.adapt(people + places, model_dir=tmp_path / "whole", encoder=encoder, prototypes="single")
    for name, weight in whole.network.named_weights().items():
        np.testing.assert_allclose(extended.network.named_weights()[name], weight, atol=1e-3)
    assert (extended.types, extended.evaluate(TEST).f1 > 0.8) == (("LOC", "PER"), True)
    with pytest.raises(UserError, match="is an input"):
        tfner.adapt(places, model_dir=tmp_path / "people", extend=tmp_path / "people", overwrite=True)
    assert snapshot(tmp_path / "people") == before


def test_a_student_learns_what_only_its_teacher_knows(transformer_dir, encoder, tmp_path):
    few, texts = [marked("1 : [Mira](PER) visits [Oslo](LOC) .")] * 4, [record.text for record in travel(400, seed=2)]
    settings = {
        "teacher": transformer_dir,
        "unlabeled": texts,
        "encoder": encoder,
        "epochs": 60,
        "batch_size": 4,
        **FAST,
    }
    taught, deaf = (
        tfner.train(few, model_dir=tmp_path / str(weight), unlabeled_weight=weight, **settings).evaluate(TEST).f1
        for weight in (1, 0)
    )
    assert taught > 0.7 > 0.4 > deaf


def test_pretraining_learns_from_a_single_step_and_fails_if_it_learns_only_o(encoder, tmp_path):
    tfner.pretrain(
        write(tmp_path / "few.jsonl", travel(4)), model_dir=tmp_path / "a", encoder=encoder, head="prototype"
    )
    before, after = (open_pretrained(str(path)).read_weights()["norm/scale"] for path in (encoder, tmp_path / "a"))
    assert (before != after).any()
    corpus = write(tmp_path / "sparse.jsonl", [marked("a [b](X) c")] + [marked("a b c")] * 300)
    with pytest.raises(UserError, match="finds no entity"):
        tfner.pretrain(corpus, model_dir=tmp_path / "b", encoder=encoder, **FAST)
    assert not (tmp_path / "b").exists()


def test_a_bilstm_crf_self_trains_for_two_rounds(tmp_path):
    settings = TINY | {"unlabeled": travel(60, seed=2), "rounds": 2, "decoder": "crf", "epochs": 6, "dev_share": 0}
    tagger = tfner.train(travel(200), model_dir=tmp_path, **settings | FEW_SHAPES)
    assert (len(tagger.training["teachers"]), tagger.evaluate(TEST).f1 > 0.9) == (2, True)


def test_an_unfinished_run_is_not_resumed_by_another_command(encoder, tmp_path):
    (tmp_path / model_folder.UNFINISHED).mkdir()
    stored = Fingerprint({"command": "pretrain"}, {}).values
    (tmp_path / model_folder.UNFINISHED / "fingerprint.json").write_text(json.dumps(stored))
    Workspace(tmp_path).write("checkpoint-", [], {})
    with pytest.raises(UserError, match="unfinished run of 'pretrain'"):
        tfner.adapt(travel(9), model_dir=tmp_path, encoder=encoder)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train --head=prototype --decoder=crf", "learn no transitions"),
        ("train --head=linear --recipe=episodes", "a linear head learns by finetune"),
        ("train --recipe=episodes --unlabeled=data.jsonl", "student with a linear head"),
        ("train --encoder=bilstm --recipe=probe", "a probe needs a pre-trained transformer"),
        ("train --recipe=probe --decoder=crf", "a probe learns no transitions"),
        ("train --target_recall=0.9 --dev_share=0", "--target_recall needs held-out records"),
        ("train --head=prototype --distance=scaled", "only adapt takes"),
        ("train --unlabeled=empty.txt", "--unlabeled has no text"),
        ("train --encoder=tiny --unlabeled=chinese.txt", "100% of the text of --unlabeled, such as '北'"),
        ("train --teacher=bilstm_model", "Add --unlabeled"),
        ("train --teacher=bilstm_model --unlabeled=data.jsonl --encoder=tiny", "that of --teacher is 'iobes'"),
        ("train --encoder=bilstm_model", "has no transformer. Name one, or write --encoder=bilstm"),
        ("train --encoder=data.jsonl", "is a file"),
        ("pretrain --encoder=bilstm", "pretrain needs a transformer"),
        ("pretrain --decoder=crf", "learns no transitions"),
        ("pretrain --train=data.jsonl,empty.txt", "empty.txt has no entity"),
        ("adapt --extend=bilstm_model", "has no prototypes"),
    ],
)
def test_flags_that_do_not_fit_together_are_named(command, tmp_path, model_dir, encoder, arguments, message):
    write(tmp_path / "data.jsonl", travel(20))
    (tmp_path / "empty.txt").write_text("\n")
    (tmp_path / "chinese.txt").write_text("北京\tB-LOC\n。\tO\n\n" * 30)
    shutil.copytree(model_dir, tmp_path / "bilstm_model")
    shutil.copytree(encoder, tmp_path / "tiny")
    name, *rest = arguments.split()
    status, _, error = command(
        name, "--support=data.jsonl" if name == "adapt" else "--train=data.jsonl", "--model_dir=new", *rest
    )
    assert (status, message in error, (tmp_path / "new").exists()) == (1, True, False), error
