"""Tiny runs of the benchmarks, with stand-ins for the peers. They check the reports, and never a time."""

import re
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import tfner
from tfner.cli.flags import parse
from tfner.cli.main import command_module
from tools.memory import pretraining
from tools.memory import tagging as memory
from tools.speed import (
    accelerator,
    chain,
    commands,
    data_commands,
    interfaces,
    run_all,
    runtimes,
    serving,
    tagging,
    training,
    transformer,
)

SPACY = {"train": lambda _: None, "seconds": lambda *_: 1.0}


def test_tagging(model_dir, labelled, loads_once, set_constants, stand_in, capsys):
    set_constants(tagging, _ROUNDS=1, _LATENCY_TEXTS=2, start_worker=stand_in(**SPACY))
    tagging.main([str(model_dir), labelled, labelled])
    assert [line[:8] for line in capsys.readouterr().out.splitlines()] == ["spaCy, b", "tfner, a", "tfner is"]


def test_memory(tmp_path, set_constants, check_flags, monkeypatch, capsys):
    """An export is slow to make, so the session's process is started and measured, but is sent no text."""
    set_constants(memory, run_tfner=check_flags)
    monkeypatch.setattr(tfner, "export", lambda model_dir, *, export_dir: export_dir / "1")
    monkeypatch.setattr(memory.SessionTagger, "tag", lambda *_: None)
    memory.main([str(tmp_path), "--types=3", "--characters=40", "--decoder=crf"])
    assert "3 types, export" in capsys.readouterr().out
    assert tfner.load(tmp_path / "model").types == ("T0", "T1", "T2")


def test_serving(tagger, labelled, set_constants, stand_in, capsys):
    session = SimpleNamespace(tag=tagger.tag, close=lambda: None)
    set_constants(serving, _ROUNDS=1, _LATENCY_TEXTS=2, start_worker=stand_in(**SPACY), SessionTagger=lambda _: session)
    serving.main([labelled, "served/1", "--texts=5"])
    assert capsys.readouterr().out.count("times spaCy") == 2


def test_training_gives_the_peers_ids_that_fit_their_tables(labelled, set_constants, stand_in, capsys):
    settings, batches = {}, []
    worker = stand_in(build=settings.update, store_batches=lambda _, new: batches.extend(new), train=lambda *_: (1, 1))
    set_constants(training, _ROUNDS=1, _BATCH_SIZES=(4,), _WORDS_PER_TURN=40, _WORD_SIZE=8, start_worker=worker)
    training.main([labelled])
    assert capsys.readouterr().out.count("words a second at batch 4") == 4
    for name, parts in zip(("words", "characters", "tags"), zip(*batches, strict=True), strict=True):
        assert 0 < max(map(np.max, parts)) < settings[name]
    source = Path(training.__file__).parents[1].joinpath("peers/bilstm_worker.py").read_text()
    assert set(re.findall(r"\bs\.(\w+)", source)) <= settings.keys()


def test_transformer(encoder, adapted, labelled, set_constants, stand_in, monkeypatch, capsys):
    monkeypatch.setattr(tfner, "load", lambda _, *, precision: adapted[1])
    monkeypatch.chdir(encoder.parent)  # The model knows its encoder only by the folder's last name.
    worker = stand_in(pipeline_seconds=lambda *_: 1.0, step_seconds=lambda *_: 1.0)
    set_constants(transformer, _ROUNDS=1, _TEXTS=12, _BATCH=2, start_worker=worker)
    transformer.main([str(adapted[0]), labelled])
    output = capsys.readouterr().out
    assert [output.count(part) for part in ("tagging in float32", "tagging in bfloat16", " step on ")] == [3, 2, 2]


def test_runtimes_scores_a_peer_by_its_own_logits(transformer_dir, labelled, set_constants, stand_in, capsys):
    """The stand-in answers O for every word."""
    tags = len(tfner.load(transformer_dir).network.tags)
    worker = stand_in(
        load=lambda *_: None,
        seconds=lambda *_: 1.0,
        logits=lambda _, rows, __: [np.eye(tags)[[0] * len(row[2])].tolist() for row in rows],
    )
    set_constants(runtimes, _ROUNDS=1, _PEERS={"Peer": ["only"]}, start_worker=worker)
    runtimes.main([str(transformer_dir), labelled, "work", "--texts=6"])
    output = capsys.readouterr().out
    assert re.search(r"tfner, int8 +[1-9]", output) and re.search(r"Peer, only, batch 4 +0\.00", output)


def test_interfaces(tagger, labelled, set_constants, check_flags, monkeypatch, capsys):
    session = SimpleNamespace(tag=tagger.tag, redact=tagger.tag, close=lambda: None)
    set_constants(interfaces, _ROUNDS=1, _LATENCY_TEXTS=1, SessionTagger=lambda _: session, run_tfner=check_flags)
    set_constants(interfaces, first_entity_seconds=lambda *_: 1.0)
    monkeypatch.setattr(tfner, "load", lambda *_, **__: tagger)
    monkeypatch.setattr(tfner, "export", lambda *_, **__: None)
    interfaces.main(["model", labelled, "--texts=3"])
    assert capsys.readouterr().out.count("suggest") == 2


def test_chain(set_constants, stand_in, capsys):
    worker = stand_in(times=lambda _: {"decode tensorflow-addons": 1.0, "loss tensorflow-addons": 1.0})
    set_constants(chain, _ROUNDS=1, _TYPES=(1,), _LENGTHS=(5,), start_worker=worker, milliseconds=call_once)
    chain.main([])
    output = capsys.readouterr().out
    assert "decode: fastest peer / tfner" in output and "loss tfner (us a word)" in output


def call_once(function, *_):
    function()
    return 1.0


def test_the_accelerators_programs_are_written(tmp_path, set_constants):
    set_constants(accelerator, _TYPES=(1,), _BATCH=2, _LENGTH=4)
    accelerator.main(["write", str(tmp_path)])
    assert len(list(tmp_path.glob("*-1.npz"))) == 4
    assert all("stablehlo" in path.with_suffix(".mlir").read_text() for path in tmp_path.glob("*.npz"))


def test_commands(model_dir, labelled, set_constants, check_flags, capsys):
    set_constants(commands, _ROUNDS=1, _SIZES=(2, 4), run_tfner=check_flags, import_tensorflow=lambda: None)
    commands.main([str(model_dir), labelled])
    output = capsys.readouterr().out
    assert "train, 13 and 130 records" in output and "tag, one text at the limit" in output


def test_data_commands(labelled, set_constants, run_here, capsys):
    set_constants(data_commands, _WORDS=(300,), run_tfner=run_here)
    data_commands.main([labelled])
    assert capsys.readouterr().out.count("300 words: inspect") == 3


def test_pretraining(tmp_path, set_constants, run_here, check_flags, capsys):
    """Only the first of the two commands is run."""
    (tmp_path / "corpus").write_text("to O\nOslo B-LOC\n\nMira B-PER\nleft O\nOslo B-LOC\n")
    runners = iter([run_here, check_flags])
    set_constants(pretraining, run_tfner=lambda *arguments: next(runners)(*arguments))
    pretraining.main([str(tmp_path / "corpus")])
    assert capsys.readouterr().out.count("times the corpus") == 2


def test_run_all_gives_each_benchmark_its_inputs(data_folder, model_dir, tmp_path, set_constants, monkeypatch):
    """The benchmarks are only recorded, and so are the commands that make their models."""
    made, started = [], {}

    def run_tfner(name, *arguments):
        flags = parse(command_module(name).FLAGS, name, arguments)
        made.append(name)
        shutil.copytree(model_dir, flags["export_dir"] / "1" if name == "export" else flags["model_dir"])

    set_constants(run_all, run_tfner=run_tfner)
    monkeypatch.setattr(subprocess, "run", lambda command, **_: started.update({command[2]: command[3:]}))
    run_all.main([str(data_folder), str(tmp_path / "work")])
    assert made == ["train", "train", "export"]
    assert list(started) == [module.__name__ for module in (tagging, training, commands, transformer, serving, chain)]
    assert all(path.exists() for paths in started.values() for path in paths)
