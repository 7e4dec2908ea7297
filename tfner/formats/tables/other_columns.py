"""Finds the columns or JSON keys of labelled data that its reader does not use, so that a conversion can keep them."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from tfner.corpus.records import Record
from tfner.formats.base import Source
from tfner.formats.containers import arrow_files
from tfner.formats.containers.cells import find_text_table
from tfner.formats.offsets import entity_csv, jsonl
from tfner.formats.registry import FORMATS, Format
from tfner.formats.tables.key_use import SAMPLE_ROWS, KeyUse, Row, has_value, sample_of

_RecordOf = dict[int, Record]  # The record that was read from a row, by the `id` of that row.
_NESTED = re.compile(r"(.*) \(record (\d+)\)")  # The place of a record in an object that holds many.
_SPAN_KEYS = {"start", "end", "text", "label"}
_CONTEXT_ROWS = 200  # Enough rows with a word each to hold several sentences.


class Found(NamedTuple):
    records: list[Record]
    unread: Counter[str]  # The number of values under each key that is neither read nor kept.
    tag_names: Sequence[str] = ()  # The class labels of the column of tags, if the table stores any.


def with_other_columns(records: list[Record], source: Source, format: Format) -> Found:
    """Puts the unused columns of each record's row into its `extra`. `source` has `seen` the rows."""
    if not format.detect_object:
        return Found(records, _count_unused_cells(source, format))
    rows = _rows_of(records, source)
    record_of = dict(zip(map(id, rows), records, strict=True))
    labelled = (row for row, record in zip(rows, records, strict=True) if row and record.entities)
    keys = KeyUse(source, format, list(itertools.islice(labelled, SAMPLE_ROWS)))
    columns = _by_key(rows)
    if not any(has_value(row[""]) for row in columns.get("", ())):  # A separator at the end of each line makes this.
        columns.pop("", None)
    used = [name for name, having in columns.items() if _is_own(name, having, keys) or keys.is_used(name, having)]
    kept = {
        name: having
        for name, having in columns.items()
        if name not in used and not all(_repeats_text(row[name], record_of[id(row)]) for row in having)
    }
    unread: Counter[str] = Counter()
    for name in used:
        for key, having in _unused_inside(name, columns[name], keys, record_of).items():
            if format.takes_unknown_objects:  # An entity has no place for another key, so its column is kept whole.
                kept[name] = columns[name]
            elif all(isinstance(row[name], dict) for row in having):  # Such as the columns imported into a tool.
                for row in having:
                    row[f"{name}.{key}"] = row[name][key]
                kept[f"{name}.{key}"] = having
            else:
                unread[f"{name}.{key}"] = len(having)
    new_names = _new_names(kept, record_of, source)
    unread.update({name: len(having) for name, having in kept.items() if name not in new_names})
    class_labels = arrow_files.class_labels(source.path) if arrow_files.holds_table(source.path) else {}
    if new_names:
        typed = _typed_cells(source, new_names.keys() - class_labels.keys())
        records = [
            _with_extra(record, row | typed.get(record.where, {}), new_names)
            for record, row in zip(records, rows, strict=True)
        ]
    return Found(records, unread, next((class_labels[name] for name in used if name in class_labels), ()))


def _rows_of(records: Sequence[Record], source: Source) -> list[Row]:
    """Returns the object that each record was read from, or an empty one if it has none of its own."""
    objects = source.seen or {}
    rows = []
    for record in records:
        if record.where not in objects and (nested := _NESTED.fullmatch(record.where)):
            number = int(nested[2])
            items = (item for each in _lists(objects.get(nested[1])) for item in each[number - 1 : number])
            rows.append(next((item for item in items if isinstance(item, dict) and record.text in item.values()), {}))
        else:
            rows.append(objects.get(record.where, {}))
    return rows


def _lists(value: Any, depth: int = 2) -> Iterator[list[Any]]:
    if isinstance(value, list):
        yield value
    elif isinstance(value, dict) and depth:
        for inner in value.values():
            yield from _lists(inner, depth - 1)


def _by_key(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """Returns the rows that have each key."""
    columns: dict[str, list[Row]] = {}
    for row in rows:
        for name in row:
            columns.setdefault(name, []).append(row)
    return columns


def _is_own(name: str, having: Sequence[Row], keys: KeyUse) -> bool:
    """Returns whether this is a column that tfner writes, though it is empty or only repeats the entities."""
    if not keys.format.takes_unknown_objects:
        return False
    if name in ("tokens", "ner_tags") and arrow_files.is_saved_dataset(keys.source.path):
        return True
    return name in jsonl.KEYS and not any(has_value(row[name]) for row in having)


def _repeats_text(cell: Any, record: Record) -> bool:
    """Of a text and its words, either may stand in for the other, so that neither seems to be in use."""
    if isinstance(cell, list) and record.tokens:
        return cell == [record.text[start:end] for start, end in record.tokens]
    return cell == record.text


def _unused_inside(name: str, having: Sequence[Row], keys: KeyUse, record_of: _RecordOf) -> dict[str, list[Row]]:
    """Returns the unused keys of a column's objects, such as a span's link, each with a row for every value."""
    holders: dict[str, list[Row]] = {}
    for row in having:
        if not isinstance(cell := row[name], list | dict):
            continue
        for item in cell if isinstance(cell, list) and cell and isinstance(cell[0], dict) else [cell]:
            for key in item.keys() - _SPAN_KEYS if isinstance(item, dict) else ():
                if has_value(item[key]) and item[key] is not False:
                    holders.setdefault(key, []).append(row)
    return {
        key: rows
        for key, rows in sorted(holders.items())
        if not keys.is_used(name, rows, key) and not _quotes_entities(name, key, rows, record_of)
    }


def _quotes_entities(name: str, key: str, having: Sequence[Row], record_of: _RecordOf) -> bool:
    """Returns whether a key of the spans only repeats each span's text."""
    for row in {id(row): row for row in having}.values():
        texts = {entity.text for entity in record_of[id(row)].entities or ()}
        spans = row[name] if isinstance(row[name], list) else [None]
        if not all(isinstance(span, dict) and str(span.get(key)) in texts for span in spans):
            return False
    return True


def _new_names(kept: dict[str, list[Row]], record_of: _RecordOf, source: Source) -> dict[str, str]:
    """Returns each column's name in the output, which must not be taken for another tool's file when it is read.

    A column that would cause this gets the prefix input_, or is left out if that does not help.
    """
    spelled = _spellings(source)
    names: dict[str, str] = {}
    for name, having in kept.items():
        prefixed = f"input_{spelled.get(name, name)}"
        while prefixed in kept:
            prefixed = f"input_{prefixed}"
        for new in (prefixed,) if name.casefold() in jsonl.KEYS else (spelled.get(name, name), prefixed):
            written = (
                {"text": record_of[id(row)].text, "entities": [], new: row[name]} for row in sample_of(name, having)
            )
            if not any(map(_shows_another_format, written)):
                names[name] = new
                break
    return names


def _spellings(source: Source) -> dict[str, str]:
    """Returns the names of a sheet's columns as its header has them, by the lower-case keys of its objects."""
    if arrow_files.holds_table(source.path) or not (source.is_table or source.has_csv_rows):
        return {}
    table = find_text_table(source.lines(keep_ends=True), source.path, may_be_narrow=source.is_table)
    return dict(zip(table.header, table.names, strict=True)) if table else {}


def _shows_another_format(row: Row) -> bool:
    """A row without entities may show the formats that any such row does."""

    def formats(row: Row) -> set[str]:
        shaped = {name for name, format in FORMATS.items() if format.detect_object and format.detect_object(row)}
        return shaped | {name for name, format in FORMATS.items() if format.signature_key in row}

    return bool(formats(row) - formats({"text": row["text"], "entities": []}))


def _typed_cells(source: Source, names: Collection[str]) -> dict[str, Row]:
    """Returns these columns of a Parquet or Arrow table as scalars, which keep their types, by the row's place."""
    if not arrow_files.holds_table(source.path):
        return {}
    return dict(arrow_files.read_rows(source.path, names, as_scalars=True))


def _with_extra(record: Record, row: Row, names: dict[str, str]) -> Record:
    extra = {names[name]: value for name, value in row.items() if name in names}
    return Record(
        record.text, record.entities, record.tokens, record.id, record.error, record.where, record.lines, extra
    )


def _count_unused_cells(source: Source, format: Format) -> Counter[str]:
    """Counts the values in the unused columns of a table whose rows are words or entities, and not records."""
    table = find_text_table(source.lines(keep_ends=True), source.path)
    if table is None:
        return Counter()
    rows = (dict(zip(table.names, cells, strict=True)) for _, cells in table.rows())
    first = list(itertools.islice(rows, _CONTEXT_ROWS))
    keys = KeyUse(source, format, first)
    own = entity_csv.COLUMNS if format.read is entity_csv.read else ()
    unused = [name for name in table.names if name.casefold() not in own and not keys.is_used(name, [])]
    return Counter(name for row in itertools.chain(first, rows if unused else ()) for name in unused if row[name])
