"""Shuffles corpora that are larger than memory, in a temporary SQLite database."""

import hashlib
import random
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

from tfner.core.messages import UserError, counted, log
from tfner.corpus.records import Entity, Record
from tfner.formats.offsets.jsonl import from_json, to_json

_CHARACTERS_PER_SENTENCE = 200
_CREATE_RECORDS = "CREATE TABLE records (key REAL, corpus INTEGER, place TEXT, record TEXT, size INTEGER)"
_CREATE_SHUFFLED = "CREATE TABLE shuffled AS SELECT rowid AS row, size FROM records ORDER BY key LIMIT ?"


class DiskShuffle:
    """The labelled records of several corpora in one random order, in a file that is deleted when the process ends.

    Each type is prefixed with its corpus's number, as in "2:PER", because corpora do not share a label set.
    `label_of` gives an entity's label before that, and `types` counts each corpus's entities by their labels.
    `size` counts the kept records, at most `max_records`. A record may be a document, so `sentences` is an estimate.
    """

    def __init__(
        self,
        corpora: Iterable[tuple[Path, Iterable[Record]]],
        seed: int,
        max_records: int | None,
        label_of: Callable[[Entity], str] = lambda entity: entity.label,
    ) -> None:
        self._label_of = label_of
        self._database = sqlite3.connect("")
        self._digest = hashlib.sha256()
        self._random = random.Random(seed)
        try:
            self._database.execute(_CREATE_RECORDS)
            self.types = [self._add(number, *corpus) for number, corpus in enumerate(corpora)]
            self._database.execute(_CREATE_SHUFFLED, (max_records or -1,))
        except sqlite3.OperationalError as error:
            message = f"cannot make a temporary copy of --train ({error}). Set TMPDIR to a larger disk."
            raise UserError(message) from None
        self.size, self.sentences = self._database.execute("SELECT count(*), sum(size) FROM shuffled").fetchone()
        self.checksum = self._digest.hexdigest()  # Of all labelled records that were read.

    def part(self, index: int, parts: int) -> list[list[Record]]:
        """Splits the shuffled records into `parts` equal parts, and returns part `index` as a list for each corpus."""
        found: list[list[Record]] = [[] for _ in self.types]
        for corpus, where, line in self._database.execute(
            "SELECT corpus, place, record FROM shuffled JOIN records ON records.rowid = row "
            "WHERE shuffled.rowid BETWEEN ? AND ? ORDER BY shuffled.rowid",
            (index * self.size // parts + 1, (index + 1) * self.size // parts),
        ):
            found[corpus].append(from_json(line, where))
        return found

    def close(self) -> None:
        self._database.close()

    def _add(self, corpus: int, path: Path, records: Iterable[Record]) -> Counter[str]:
        types = Counter[str]()
        prefix = f"{corpus + 1}:"
        labelled = unlabelled = 0
        for record in records:
            if record.entities is None:
                unlabelled += 1
                continue
            entities = tuple(Entity(e.start, e.end, e.text, prefix + self._label_of(e)) for e in record.entities)
            line = to_json(Record(record.text, entities, record.tokens))
            size = max(len(record.text) // _CHARACTERS_PER_SENTENCE, 1)
            row = (self._random.random(), corpus, record.where, line, size)
            self._database.execute("INSERT INTO records VALUES (?, ?, ?, ?, ?)", row)
            self._digest.update(f"{corpus}{line}".encode())
            types.update(entity.label for entity in entities)
            labelled += 1
        if not types:
            raise UserError(f"--train: {path} has no entity in its {counted(labelled, 'labelled record')}.")
        left_out = f", leaving out {unlabelled:,} without labels" if unlabelled else ""
        log.info(f"{path}: read {counted(labelled, 'record')} with {counted(len(types), 'type')}{left_out}.")
        return types
