"""Finds the columns or JSON keys of labelled data that its reader does not use, so that a conversion can keep them.

Readers accept many names for a text or its labels, and do not say which they took. So a key counts as used if a few
rows read differently without it.
"""

import dataclasses
import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from tfner.core.messages import UserError, log, only_errors
from tfner.corpus import problems
from tfner.corpus.records import Record
from tfner.corpus.words import word_texts
from tfner.formats.base import Source
from tfner.formats.containers import arrow_files
from tfner.formats.containers.tables import Spreadsheet
from tfner.formats.detection import BY_OBJECT, SIGNATURES
from tfner.formats.offsets import entity_csv, jsonl
from tfner.formats.registry import Format

_Row = dict[str, Any]
_Column = list[tuple[_Row, Record]]  # The rows that have a key, each with the record that was read from it.
_SPAN_KEYS = {"start", "end", "text", "label"}
_SAMPLE_ROWS = 5
_CONTEXT_ROWS = 200  # Enough rows with a word each to hold several sentences.


@dataclasses.dataclass
class _KeyTest:
    """Tests whether a format's reader uses a key."""

    source: Source
    format: Format
    labelled: list[_Row]  # These go with every sample, since a reader may need entities to settle how offsets count.

    def is_used(self, name: str, column: _Column, inner: str | None = None) -> bool:
        """Tests the key `name`, or else the key `inner` below it."""
        sample = self.labelled + [row for row, _ in _sample(name, column)]
        if inner is None:
            changed = _without(sample, name)
        else:
            changed = [row | {name: _without(row[name], inner)} if name in row else row for row in sample]
        return self._read(sample) != self._read(changed)

    def _read(self, rows: list[_Row]) -> list[Record] | str:
        try:
            with only_errors(log.name), problems.collecting():
                return list(self.format.read(Source(self.source.path, self.source.options, rows=rows)))
        except UserError as error:
            return str(error)


def with_other_columns(
    records: list[Record], source: Source, format: Format
) -> tuple[list[Record], Counter[str], Sequence[str]]:
    """Puts the unused columns of each record's row into its `extra`. `source` has `seen` the rows.

    Also returns the number of values under each key that is neither read nor kept, and the class labels that the table
    stores for its column of tags.
    """
    assert source.seen is not None
    pairs = [(source.seen.get(record.where, {}), record) for record in records]
    columns: dict[str, _Column] = defaultdict(list)
    for pair in pairs:
        for name in pair[0]:
            columns[name].append(pair)
    if _is_empty("", columns[""]):  # A separator at the end of each line makes such a column.
        del columns[""]
    labelled = (row for row, record in pairs if row and record.entities)
    keys = _KeyTest(source, format, list(itertools.islice(labelled, _SAMPLE_ROWS)))
    used = [name for name, column in columns.items() if _is_own(name, column, keys) or keys.is_used(name, column)]
    kept = {name: column for name, column in columns.items() if name not in used and not _repeats_text(name, column)}
    unread: Counter[str] = Counter()
    for name in used:
        for key, column in _unused_inside(name, columns[name], keys):
            path = f"{name}.{key}"
            if format.name == "jsonl":  # An entity has no place for another key, so its column is kept whole.
                kept[name] = columns[name]
            elif all(isinstance(row[name], dict) for row, _ in column):  # Such as the columns imported into a tool.
                kept[path] = column
                for row, _ in column:
                    row[path] = row[name][key]
            else:
                unread[path] = len(column)
    new_names = _new_names(kept, source)
    unread.update({name: len(column) for name, column in kept.items() if name not in new_names})
    class_labels: dict[str, list[str]] = {}
    if arrow_files.holds_table(source.path):  # Its other columns are kept as Arrow's scalars, which have their types.
        class_labels = arrow_files.class_labels(source.path)
        typed = dict(arrow_files.read_rows(source.path, new_names.keys() - class_labels.keys(), as_scalars=True))
        pairs = [(row | typed.get(record.where, {}), record) for row, record in pairs]
    if new_names:
        records = [
            record.with_extra({new_names[name]: value for name, value in row.items() if name in new_names})
            for row, record in pairs
        ]
    return records, unread, next((class_labels[name] for name in used if name in class_labels), ())


def count_unused_cells(source: Source, format: Format) -> Counter[str]:
    """Counts the values in the unused columns of a table whose rows are words or entities, and not records."""
    table = source.table_of_objects() if format.name in ("entity_csv", "token_csv") else None
    if table is None:
        return Counter()
    rows = [dict(zip(table.names, cells, strict=True)) for _, cells in table.text_rows()]
    keys = _KeyTest(source, format, rows[:_CONTEXT_ROWS])
    own = entity_csv.COLUMNS if format.name == "entity_csv" else ()
    unused = [name for name in table.names if name.casefold() not in own and not keys.is_used(name, [])]
    return Counter(name for row in rows for name in unused if row[name])


def _has_value(cell: Any) -> bool:
    return cell not in (None, "", [], {})


def _is_empty(name: str, column: _Column) -> bool:
    return not any(_has_value(row[name]) for row, _ in column)


def _sample(name: str, column: _Column) -> _Column:
    """Returns a few rows, with a value under `name` if any has one."""
    filled = (pair for pair in column if _has_value(pair[0][name]))
    return list(itertools.islice(filled, _SAMPLE_ROWS)) or column[:_SAMPLE_ROWS]


def _without(value: Any, key: str) -> Any:
    if isinstance(value, list):
        return [_without(item, key) for item in value]
    return {name: inner for name, inner in value.items() if name != key} if isinstance(value, dict) else value


def _is_own(name: str, column: _Column, keys: _KeyTest) -> bool:
    """Returns whether this is a column that tfner writes, though it is empty or only repeats the entities."""
    repeats = name in ("tokens", "ner_tags") and arrow_files.is_saved_dataset(keys.source.path)
    return keys.format.name == "jsonl" and (repeats or (name in jsonl.KEYS and _is_empty(name, column)))


def _repeats_text(name: str, column: _Column) -> bool:
    """Of a text and its words, either may stand in for the other, so that neither seems to be in use."""
    return all(
        row[name] == record.text or (record.tokens and row[name] == word_texts(record, record.tokens))
        for row, record in column
    )


def _unused_inside(name: str, column: _Column, keys: _KeyTest) -> list[tuple[str, _Column]]:
    """Returns the unused keys of a column's objects, such as a span's link, each with a row for every value."""
    holders: dict[str, _Column] = defaultdict(list)
    for row, record in column:
        cell = row[name]
        quotes = {entity.text for entity in record.entities or ()}  # A key of a span may only repeat its text.
        for item in cell if isinstance(cell, list) and cell and isinstance(cell[0], dict) else [cell]:
            for key in item.keys() - _SPAN_KEYS if isinstance(item, dict) else ():
                is_quote = item is not cell and str(item[key]) in quotes
                if _has_value(item[key]) and item[key] is not False and not is_quote:
                    holders[key].append((row, record))
    return [(key, pairs) for key, pairs in sorted(holders.items()) if not keys.is_used(name, pairs, key)]


def _new_names(kept: dict[str, _Column], source: Source) -> dict[str, str]:
    """Returns each column's name in the output, which must not be taken for another tool's file when it is read.

    A column that would cause this gets the prefix input_, or is left out if that does not help.
    """
    table = source.table_of_objects()
    spellings = dict(zip(table.header, table.names, strict=True)) if isinstance(table, Spreadsheet) else {}
    names: dict[str, str] = {}
    for name, column in kept.items():
        spelled = spellings.get(name, name)
        prefixed = f"input_{spelled}"
        while prefixed in kept:
            prefixed = f"input_{prefixed}"
        for new in [prefixed] if name.casefold() in jsonl.KEYS else [spelled, prefixed]:
            if not any(_shows_a_format(new, row[name], record.text) for row, record in _sample(name, column)):
                names[name] = new
                break
    return names


def _shows_a_format(name: str, cell: Any, text: str) -> bool:
    """Returns whether a record without entities would look like a further format if it had this cell too."""
    plain = {"text": text, "entities": []}
    written = plain | {name: cell}
    return name in SIGNATURES.values() or any(test(written) and not test(plain) for test in BY_OBJECT.values())
