"""Times a transformer in each precision beside ONNX Runtime and OpenVINO, in turns, and gives each side's F1.

    python -m tools.speed.runtimes MODEL_DIR FILE WORK_DIR [--texts=300] [--seed=0] [--small=MODEL_DIR]

A seeded sample of the labelled sentences in FILE is used. tfner goes from unsorted raw text to scored entities. The
peers have the same weights, get ready-made subword ids in sorted batches of their best size, and only take an argmax.
For their F1, tfner decodes their logits. WORK_DIR keeps their converted models. The peers' graphs do not merge
subwords, so the model must have an encoder that does not either, such as FacebookAI/roberta-base.
"""

import functools
import random
import statistics
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

import tfner
from tfner.cli.printing import print_table
from tools.common.command_line import new_parser, run_tool
from tools.common.timing import cpu_instructions, seconds
from tools.peers.launch import Ask, start_worker

_PEERS = {
    "ONNX Runtime": ("float32", "int8", "int8, second feed-forward layer in float32", "int8 in blocks"),
    "OpenVINO": ("float32", "its defaults", "int8"),
}
_ROUNDS = 3
_BATCH_SIZES = (4, 8, 16, 32)
_LATENCY_TEXTS = 30
_SAMPLE_TEXTS = 100
_MAX_F1_LOSS = 0.005  # A peer that loses more than this against float32 does not count.


class Side(NamedTuple):
    name: str
    f1: float
    seconds: Callable[[Sequence[int]], float]  # Times the records with these indices.


def our_side(name: str, tagger: tfner.Tagger, records: list[tfner.Record]) -> Side:
    def time(indices: Sequence[int]) -> float:
        return seconds(tagger.tag, [records[index].text for index in indices])

    return Side(f"{name}, {tagger.precision}", tagger.evaluate(records).f1, time)


def subword_rows(tagger: tfner.Tagger, passages: Sequence[Sequence[str]]) -> list[list[list[int]]]:
    """Returns each passage's subword ids, case ids, and the index of each word's first subword.

    Each passage must fit one window.
    """
    import tensorflow as tf  # Only now, as `tfner.load` must first tune the process.

    rows = []
    for words in passages:
        features = tagger.network.encoder.featurizer.encode(tf.constant(words), tf.constant([len(words)]))
        rows.append([field.numpy().tolist() for field in (features.ids, features.cases, features.firsts[0])])
    return rows


def peer_side(ask: Ask, name: str, tagger: tfner.Tagger, records: list[tfner.Record], rows: list[list]) -> Side:
    """`rows` has the rows of each record. The batch size is the fastest on a third of them."""

    def time(size: int, indices: Sequence[int]) -> float:
        return ask("seconds", name, [row for index in indices for row in rows[index]], size)

    size = min(_BATCH_SIZES, key=lambda size: time(size, range(len(rows) // 3)))
    logits = iter(ask("logits", name, [row for group in rows for row in group], size))
    known = [np.concatenate([next(logits) for _ in group], dtype=np.float32) for group in rows]
    tagged = tagger.predict(records, known).decode(tagger.calibration)
    return Side(f"{name}, batch {size}", tfner.score(records, tagged).f1, functools.partial(time, size))


def report(sides: list[Side], records: list[tfner.Record]) -> None:
    """Prints each side's figures. A ratio is a median, against the fastest peer that counts in each round."""
    times = np.zeros((_ROUNDS, len(sides)))
    latencies = np.zeros((_ROUNDS, len(sides)))
    indices = range(len(records))
    for turn in range(_ROUNDS):
        for column, side in enumerate(sides):
            times[turn, column] = side.seconds(indices)
            latencies[turn, column] = statistics.median(side.seconds([index]) for index in indices[:_LATENCY_TEXTS])
    counts = [not side.name.startswith("tfner") and side.f1 >= sides[0].f1 - _MAX_F1_LOSS for side in sides]
    best_times = times[:, counts].min(axis=1, initial=np.inf)
    best_latencies = latencies[:, counts].min(axis=1, initial=np.inf)
    words = sum(len(record.text.split()) for record in records)
    rows = [
        [
            side.name,
            f"{100 * side.f1:.2f}",
            f"{np.median(words / time):,.0f}",
            f"{np.median(best_times / time):.2f}",
            f"{np.median(1000 * latency):.1f}",
            f"{np.median(latency / best_latencies):.2f}",
        ]
        for side, time, latency in zip(sides, times.T, latencies.T, strict=True)
    ]
    print(f"The CPU has {cpu_instructions()}.")
    headings = ["", "F1", "words a second", "relative throughput", "latency, ms", "relative latency"]
    print_table(headings, rows, has_total=False)


def main(arguments: list[str]) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("model_dir", type=Path)
    parser.add_argument("file")
    parser.add_argument("work", type=Path)
    parser.add_argument("--texts", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--small", type=Path, help="a second model, which only tfner runs")
    flags = parser.parse_args(arguments)
    records = [tfner.Record(record.text, record.entities) for record in tfner.read(flags.file)]
    random.Random(flags.seed).shuffle(records)
    calibration = records[-_SAMPLE_TEXTS:]  # For the peers' static int8.
    records = records[: flags.texts]

    tagger = tfner.load(flags.model_dir)
    if tagger.network.encoder.architecture.merge_after:
        raise tfner.UserError(f"{flags.model_dir} merges subwords, which the peers' graphs do not. Name another model.")
    sides = [our_side("tfner", tagger, records)]
    for precision in ("bfloat16", "int8"):
        sides.append(our_side("tfner", tfner.load(flags.model_dir, precision=precision), records))
    if flags.small:
        for precision in ("float32", "int8"):
            sides.append(our_side("tfner, small", tfner.load(flags.small, precision=precision), records))
    rows = [subword_rows(tagger, passages) for passages in tagger.passages(records)]
    sample = [row for passages in tagger.passages(calibration) for row in subword_rows(tagger, passages)]
    with start_worker("runtimes") as ask:
        for runtime, variants in _PEERS.items():
            for variant in variants:
                ask("load", runtime, variant, str(flags.model_dir), str(flags.work), sample)
                sides.append(peer_side(ask, f"{runtime}, {variant}", tagger, records, rows))
        report(sides, records)


if __name__ == "__main__":
    run_tool(main)
