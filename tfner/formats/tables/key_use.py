"""Tests whether a reader uses a key.

Readers accept many names for a text or its labels, and do not say which they took. A key is in use if a few rows read
differently without it.
"""

import contextlib
import dataclasses
import itertools
import logging
from collections.abc import Iterator, Sequence
from typing import Any

from tfner.core.messages import UserError, log
from tfner.corpus import problems
from tfner.corpus.records import Record
from tfner.formats.base import Source
from tfner.formats.registry import Format

Row = dict[str, Any]
SAMPLE_ROWS = 5


@dataclasses.dataclass
class KeyUse:
    source: Source
    format: Format
    labelled: Sequence[Row]  # These go with every sample, since a reader may need entities to settle how offsets count.

    def is_used(self, name: str, having: Sequence[Row], inner: str | None = None) -> bool:
        """Tests the key `name`, or else the key `inner` below it. `having` are the rows that have that key."""
        sample = [*self.labelled, *sample_of(name, having)]
        if inner is None:
            changed = [_without(row, name) for row in sample]
        else:
            changed = [row | {name: _without(row[name], inner)} if name in row else row for row in sample]
        return self._read(sample) != self._read(changed)

    def _read(self, rows: list[Row]) -> list[Record] | str:
        with problems.collecting(), _silence():
            try:
                return list(self.format.read(Source(self.source.path, self.source.options, rows=rows)))
            except UserError as error:
                return str(error)


def has_value(cell: Any) -> bool:
    return cell not in (None, "", [], {})


def sample_of(name: str, having: Sequence[Row]) -> Sequence[Row]:
    """Returns a few rows, with a value under `name` if any has one."""
    return list(itertools.islice((row for row in having if has_value(row[name])), SAMPLE_ROWS)) or having[:SAMPLE_ROWS]


def _without(value: Any, key: str) -> Any:
    if isinstance(value, list):
        return [_without(item, key) for item in value]
    return {name: inner for name, inner in value.items() if name != key} if isinstance(value, dict) else value


@contextlib.contextmanager
def _silence() -> Iterator[None]:
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)
