"""Tiny runs of the benchmarks, with stand-ins for the peers. They check the reports, and never a real time."""

import re

import numpy as np

import tfner
from tools.speed import interfaces, runtimes, tagging


def test_tagging_reports_spacys_fastest_settings(tagger, labelled, set_constants, stand_in, monkeypatch, capsys):
    def seconds(texts, batch_size, processes):
        return 0.5 if (batch_size, processes) == (256, 1) else 1.0

    monkeypatch.setattr(tfner, "load", lambda _: tagger)
    worker = stand_in(train=lambda _: None, seconds=seconds)
    set_constants(tagging, _ROUNDS=1, _LATENCY_TEXTS=2, _TEXTS_IN_A_ROW=2, start_worker=worker)
    tagging.main(["model", labelled, labelled])
    words = sum(len(record.text.split()) for record in tfner.read(labelled))
    assert re.search(rf"spaCy, batch 256, processes 1 +{2 * words:,} +500\.0 +500\.0", capsys.readouterr().out)


def test_interfaces_reports_latency_and_throughput(set_constants, capsys):
    """Each call returns the seconds that it is to be credited with."""
    set_constants(interfaces, seconds=lambda call, texts: call(texts))
    interfaces.print_times({"tag": lambda texts: 0.01 * len(texts)}, ["Mira visits Oslo"] * 200)
    assert capsys.readouterr().out.split()[-4:] == ["tag", "10.0", "300", "30,000"]


def test_runtimes_scores_a_peer_by_its_own_logits(transformer_dir, labelled, set_constants, stand_in, capsys):
    """The stand-in answers O for every word."""
    tags = len(tfner.load(transformer_dir).network.head.tags)
    worker = stand_in(
        load=lambda *_: None,
        seconds=lambda *_: 1.0,
        logits=lambda _, rows, __: [np.eye(tags)[[0] * len(row[2])].tolist() for row in rows],
    )
    set_constants(runtimes, _ROUNDS=1, _PEERS={"Peer": ["only"]}, start_worker=worker)
    runtimes.main([str(transformer_dir), labelled, "work", "--texts=6"])
    output = capsys.readouterr().out
    assert re.search(r"tfner, int8 +[1-9]", output) and re.search(r"Peer, only, batch 4 +0\.00", output)
