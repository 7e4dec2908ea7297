"""Draws tfner's batches of pre-training with names, and pads them to the fixed shapes of the compiled programs."""

import json
import lzma
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tfner.corpus.schemes import Span
from tfner.heads.name_targets import lay_out
from tfner.training.examples import Example
from tfner.training.names import tasks as name_tasks

ROWS = 32
WIDTH = 192
WORDS = 5120
NAMES = 384
_TEXTS = 768
FEATURES = [  # The shape and the type of each field of tfner's `SubwordFeatures`, in order.
    ((ROWS * WIDTH,), np.int32),
    ((ROWS * WIDTH,), np.int32),
    ((ROWS * WIDTH,), np.int32),
    ((ROWS * WIDTH, 2), np.int32),
    ((ROWS, WIDTH), np.int32),
    ((1, WORDS), np.int32),
]
TARGETS = [  # The same for `NameTargets`.
    ((NAMES,), np.int32),
    ((_TEXTS, NAMES), np.bool_),
    ((WORDS,), np.int32),
    ((WORDS,), np.int32),
    ((WORDS,), np.bool_),
    ((WORDS,), np.int32),
]
FROZEN = ("pieces", "positions")
TEACHERS = {"small": "default"}
_TASK_PIECES = 1130  # Before the re-cased copies are added.


class Corpus(NamedTuple):
    name: str
    share: float
    examples: list[Any]  # Each is its words, joined by spaces, and its spans.
    wordings: dict[str, list[int]]


def read_json(path: Path) -> Any:
    return json.loads(lzma.decompress(path.read_bytes()))


def read_corpora(folder: Path) -> tuple[list[Corpus], np.ndarray]:
    """Returns the prepared corpora, and the vectors that their wordings are indices into."""
    saved = np.load(folder / "names.npz")
    places = {name: place for place, name in enumerate(saved["names"].tolist())}
    corpora = [
        Corpus(name, share, examples, {label: list(map(places.get, names)) for label, names in wordings.items()})
        for name, share, examples, wordings in read_json(folder / "corpora.json.xz")
    ]
    return corpora, saved["vectors"].astype(np.float32)


class Packer:
    """Packs texts into the rows of one batch, as an encoder's features. `pieces` is what `prepare` saved for it."""

    def __init__(self, pieces: dict[str, Any]) -> None:
        self._table = pieces["words"]
        self._marks = pieces["marks"]
        self._free = [WIDTH] * ROWS
        self._ids, self._cases, self._positions, self._windows = np.zeros((4, ROWS, WIDTH), np.int32)
        self._firsts: list[int] = []

    def places_for(self, texts: Sequence[Sequence[str]]) -> list[int] | None:
        """Returns the first row with room for each text, or None if they do not all fit."""
        free = list(self._free)
        rows = []
        for size in (2 + sum(len(self._table[word]) - 1 for word in text) for text in texts):
            row = next((row for row, room in enumerate(free) if room >= size), None)
            if row is None:
                return None
            free[row] -= size
            rows.append(row)
        return rows if len(self._firsts) + sum(map(len, texts)) <= WORDS else None

    def add(self, texts: Sequence[Sequence[str]], rows: Sequence[int]) -> None:
        for text, row in zip(texts, rows, strict=True):
            start = WIDTH - self._free[row]
            ids = [self._marks[0]]
            cases = [0]
            for case, *pieces in map(self._table.get, text):
                self._firsts.append(row * WIDTH + start + len(ids))
                ids += pieces
                cases += [case] * len(pieces)
            place = row, slice(start, start + len(ids) + 1)
            self._ids[place] = [*ids, self._marks[1]]
            self._cases[place] = [*cases, 0]
            self._positions[place] = range(len(ids) + 1)
            self._windows[place] = start + 1
            self._free[row] -= len(ids) + 1

    def features(self) -> list[np.ndarray]:
        places = np.indices((ROWS, WIDTH)).reshape(2, -1).T
        flat = (array.ravel() for array in (self._ids, self._cases, self._positions))
        return _padded([*flat, places, self._windows, np.array([self._firsts])], FEATURES)


def draw_batch(
    corpora: Sequence[Corpus], vectors: np.ndarray, tables: Sequence[dict[str, Any]], seed: int
) -> tuple[list[list[np.ndarray]], np.ndarray, list[np.ndarray]]:
    """Returns a batch's features under each table of pieces, the vectors of its names, and its targets."""
    draws = random.Random(seed)
    rows = []
    for corpus in draws.choices(corpora, [corpus.share for corpus in corpora], k=name_tasks.TASKS):
        examples = []
        size = 0
        while size < _TASK_PIECES:
            text, spans = draws.choice(corpus.examples)
            examples.append(Example(text.split(" "), [Span(*span) for span in spans]))
            size += 2 + sum(len(tables[0]["words"][word]) - 1 for word in examples[-1].words)
        names = name_tasks.Names(corpus.wordings, vectors)
        rows += name_tasks.make_task(examples, list(corpus.wordings), names, draws)
    draws.shuffle(rows)
    packers = [Packer(table) for table in tables]
    kept = []
    used = set()
    for row in rows:
        texts = [words for words in (row.words, row.recased) if words]
        places = [packer.places_for(texts) for packer in packers]
        if None not in places and len(used.union(row.offered)) <= NAMES and len(kept) < _TEXTS:
            for packer, found in zip(packers, places, strict=True):
                packer.add(texts, found)
            kept.append(row)
            used.update(row.offered)
    targets = _padded(lay_out(kept)[1], TARGETS)
    return [packer.features() for packer in packers], vectors[targets[0]], targets


def _padded(arrays: Sequence[np.ndarray], shapes: Sequence[tuple[tuple[int, ...], type]]) -> list[np.ndarray]:
    results = [np.zeros(*shape) for shape in shapes]
    for result, array in zip(results, arrays, strict=True):
        result[tuple(map(slice, array.shape))] = array
    return results
