"""Times a transformer in each precision beside ONNX Runtime and OpenVINO, in turns, and gives each side's F1.

    python -m tools.speed.runtimes MODEL_DIR FILE WORK_DIR [--texts=300] [--seed=0] [--small=MODEL_DIR]

A seeded sample of the labelled sentences in FILE is used. tfner goes from unsorted raw text to scored entities. The
peers have the same weights, get ready-made piece ids in sorted batches of their best size, and only take an argmax.
For their F1, tfner decodes their logits. WORK_DIR keeps their converted models.
"""

import functools
import itertools
import random
import statistics
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

import tfner
from tools.common.command_line import new_parser, run_tool
from tools.common.internals import piece_rows, print_table
from tools.common.timing import cpu_instructions, seconds
from tools.peers.launch import Ask, start_worker

_PEERS = {
    "ONNX Runtime": ("float32", "int8", "int8, second feed-forward layer in float32", "int8 in blocks"),
    "OpenVINO": ("float32", "its defaults", "int8"),
}
_ROUNDS, _BATCH_SIZES, _LATENCY_TEXTS, _SAMPLE_TEXTS = 3, (4, 8, 16, 32), 30, 100
_MAX_F1_LOSS = 0.005  # A peer that loses more than this against float32 does not count.


class Side(NamedTuple):
    name: str
    f1: float
    seconds: Callable[[Sequence[int]], float]  # Times the records with these indices.


def our_side(name: str, tagger: tfner.Tagger, records: list[tfner.Record]) -> Side:
    return Side(name, tagger.evaluate(records).f1, lambda some: seconds(tagger.tag, [records[i].text for i in some]))


def peer_side(ask: Ask, name: str, tagger: tfner.Tagger, records: list[tfner.Record], rows: list[list]) -> Side:
    """`rows` has the rows of each record. The batch size is the fastest on a third of them."""

    def time(size: int, some: Sequence[int]) -> float:
        return ask("seconds", name, [row for index in some for row in rows[index]], size)

    size = min(_BATCH_SIZES, key=lambda size: time(size, range(len(rows) // 3)))
    logits = iter(ask("logits", name, [row for group in rows for row in group], size))
    known = [np.concatenate([next(logits) for _ in group], dtype=np.float32) for group in rows]
    tagged = tagger.predict(records, known).decode(tagger.temperature, tagger.outside_bias)
    return Side(f"{name}, batch {size}", tfner.score(records, tagged).f1, functools.partial(time, size))


def report(sides: list[Side], records: list[tfner.Record]) -> None:
    """Prints each side's figures. A ratio is a median, against the fastest peer that counts in each round."""
    words, few = sum(len(record.text.split()) for record in records), range(min(_LATENCY_TEXTS, len(records)))
    many, one = np.zeros((2, _ROUNDS, len(sides)))
    for turn, (index, side) in itertools.product(range(_ROUNDS), enumerate(sides)):
        many[turn, index] = side.seconds(range(len(records)))
        one[turn, index] = statistics.median(side.seconds([text]) for text in few)
    counts = np.array([not s.name.startswith("tfner") and s.f1 >= sides[0].f1 - _MAX_F1_LOSS for s in sides])
    best_many, best_one = (np.where(counts, times, np.inf).min(axis=1, keepdims=True) for times in (many, one))
    columns = np.median([words / many, best_many / many, 1000 * one, one / best_one], axis=1).T
    rows = [
        [side.name, f"{100 * side.f1:.2f}", *map(format, figures, (",.0f", ".2f", ".1f", ".2f"))]
        for side, figures in zip(sides, columns, strict=True)
    ]
    print(f"The CPU has {cpu_instructions()}.")
    print_table(
        ["", "F1", "words a second", "times the best peer", "one sentence, ms", "of its time"], rows, has_total=False
    )


def main(arguments: list[str]) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("model_dir", type=Path)
    parser.add_argument("file")
    parser.add_argument("work", type=Path)
    parser.add_argument("--texts", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--small", help="a second model, which only tfner runs")
    flags = parser.parse_args(arguments)
    records = [tfner.Record(record.text, record.entities) for record in tfner.read(flags.file)]
    random.Random(flags.seed).shuffle(records)
    records, others = records[: flags.texts], records[-_SAMPLE_TEXTS:]  # Static int8 is calibrated on the others.

    tagger = tfner.load(flags.model_dir)
    sides = [our_side("tfner, float32", tagger, records)]
    sides += [our_side(f"tfner, {p}", tfner.load(flags.model_dir, precision=p), records) for p in ("bfloat16", "int8")]
    for precision in ("float32", "int8") if flags.small else ():
        sides.append(our_side(f"tfner, small, {precision}", tfner.load(flags.small, precision=precision), records))
    passages = tagger.passages(records)
    flat = iter(piece_rows(tagger, [passage for group in passages for passage in group]))
    rows = [[next(flat) for _ in group] for group in passages]
    sample = piece_rows(tagger, [passage for group in tagger.passages(others) for passage in group])
    with start_worker("runtimes") as ask:
        for runtime, variants in _PEERS.items():
            for variant in variants:
                ask("load", runtime, variant, str(flags.model_dir), str(flags.work), sample)
                sides.append(peer_side(ask, f"{runtime}, {variant}", tagger, records, rows))
        report(sides, records)


if __name__ == "__main__":
    run_tool(main)
