"""Times training of the default BiLSTM-CRF beside the same model in PyTorch, in Keras 2, and without a CRF.

    python -m tools.speed.training LABELLED_FILE

All sides take the same batches in turns. A batch's sentences have the same length, so no peer works on padding. The
peers are given ids, while tfner starts from words. Each side's falling loss shows that it learns.
"""

import functools
import itertools
import random
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import tfner
from tools.common.command_line import new_parser, run_tool
from tools.common.internals import WORD_PATTERN, Example, Examples, Trainer, Untrained, start_training
from tools.peers.launch import start_worker

_ROUNDS, _BATCH_SIZES, _WORDS_PER_TURN, _WORD_SIZE = 3, (16, 32, 64, 128), 16_000, 150
Batches = list[list[Example]]
Turn = Callable[[], tuple[float, float]]  # Passes once over the batches, and returns the seconds and the summed loss.


def unpadded_batches(examples: list[Example], size: int) -> Batches:
    """Returns a sample of an epoch's batches. The sentences of each batch have the same length."""
    batches: Batches = []
    for _, group in itertools.groupby(sorted(examples, key=lambda e: len(e.words)), lambda e: len(e.words)):
        rows = list(group)
        random.Random(0).shuffle(rows)
        batches += [rows[first : first + size] for first in range(0, len(rows), size)]
    random.Random(0).shuffle(batches)
    return batches[: np.searchsorted(np.cumsum([words_in([batch]) for batch in batches]), _WORDS_PER_TURN) + 1]


def words_in(batches: Batches) -> int:
    return sum(len(example.words) for batch in batches for example in batch)


def timed_pass(trainer: Trainer, batches: Batches) -> tuple[float, float]:
    start = time.perf_counter()
    loss = trainer.train(batches)
    return time.perf_counter() - start, loss


def peer_settings(model: Untrained) -> dict[str, Any]:
    """Returns what the peers need to build the same model: its settings, and the sizes of its tables."""
    encoder, tags = model.network.encoder, len(model.network.tags)
    return model.settings | {
        "words": encoder.word_table.shape[0],
        "characters": encoder.characters.shape[0],
        "tags": tags,
    }


def main(arguments: list[str]) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("labelled_file")
    flags = parser.parse_args(arguments)
    start_training("bilstm")
    examples = Examples(tfner.read(flags.labelled_file), WORD_PATTERN)
    models = {
        decoder: Untrained(
            examples.types, examples.word_counts(), encoder="bilstm", decoder=decoder, word_size=_WORD_SIZE
        )
        for decoder in ("crf", "constrained")
    }
    trainers = {decoder: Trainer(model) for decoder, model in models.items()}

    with start_worker("bilstm", environment="chain") as ask:
        ask("build", peer_settings(models["crf"]))
        turns: dict[str, dict[int, Turn]] = {}
        words = {}
        for size in _BATCH_SIZES:
            batches = unpadded_batches(examples.as_tokenised, size)
            words[size] = words_in(batches)
            ask("store_batches", size, [[ids.tolist() for ids in trainers["crf"].bilstm_ids(b)] for b in batches])
            for decoder, trainer in trainers.items():
                turns.setdefault(f"tfner, {decoder}", {})[size] = functools.partial(timed_pass, trainer, batches)
            for peer in ("PyTorch and pytorch-crf", "Keras 2 and tensorflow-addons"):
                turns.setdefault(peer, {})[size] = functools.partial(ask, "train", peer.split()[0], size)

        def speed(label: str, size: int) -> float:
            seconds, loss = turns[label][size]()
            losses.setdefault(label, []).append(loss / words[size])
            return words[size] / seconds

        losses: dict[str, list[float]] = {}
        for label, size in itertools.product(turns, _BATCH_SIZES):  # This traces, and compiles each shape.
            speed(label, size)
        tried = {label: {size: speed(label, size) for size in _BATCH_SIZES} for label in turns}
        best = {label: max(speeds, key=speeds.__getitem__) for label, speeds in tried.items()}
        rounds = [{label: speed(label, best[label]) for label in turns} for _ in range(_ROUNDS)]

    for label in turns:
        ratio = statistics.median(speeds["tfner, crf"] / speeds[label] for speeds in rounds)
        each = ", ".join(f"{size}: {speed:,.0f}" for size, speed in tried[label].items())
        print(
            f"{label}: {statistics.median(speeds[label] for speeds in rounds):,.0f} words a second at batch "
            f"{best[label]} ({each}); loss from {losses[label][0]:.2f} to {losses[label][-1]:.2f}; "
            f"tfner's CRF is {ratio:.2f} times as fast"
        )


if __name__ == "__main__":
    run_tool(main)
