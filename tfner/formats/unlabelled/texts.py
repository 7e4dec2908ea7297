"""Reads the texts to tag, one at a time."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tfner.core.files import NotTextError, check_exists, read_lines, suffix_of, walk
from tfner.core.messages import UserError, log, warn_ignored
from tfner.corpus import problems
from tfner.corpus.records import Record
from tfner.formats.base import Source
from tfner.formats.containers import arrow_files, workbooks
from tfner.formats.containers.csv_tables import TABLE_SUFFIXES
from tfner.formats.containers.json_files import (
    JSON_SUFFIXES,
    Objects,
    is_zip,
    list_json_files,
    objects_at,
    read_objects,
)
from tfner.formats.detection import detect_format, table_format
from tfner.formats.options import TextOptions
from tfner.formats.reading import read_records
from tfner.formats.registry import FORMATS
from tfner.formats.tokens import parallel
from tfner.formats.unlabelled.text_tables import check_fields, fields_wanted, other_fields, read_text_table, record_of
from tfner.formats.unlabelled.typed_tables import read_arrow_texts, read_sheet_texts

_PROSE = (".md", ".markdown", ".rst", ".eml", ".html", ".htm")  # These are plain text, whatever they start with.
_TYPED_TABLES = {"arrow": read_arrow_texts, "workbook": read_sheet_texts}


def read_texts(path: Path | None, options: TextOptions, *, may_be_labelled: bool = False) -> Iterator[Record]:
    """Yields unlabelled records from a file, a folder, or standard input if `path` is None.

    Lines, CSV, JSONL, Parquet and Arrow stream, and other data is read whole. With `may_be_labelled`, a `.txt` file may
    be a column file, and any file may be typed examples. Reading those changes the text, so leave it off for tagging.
    """
    if path is not None:
        check_exists(path)
    is_folder = path is not None and path.is_dir() and not arrow_files.is_saved_dataset(path)
    kind = _corpus_format(path, options) if path and is_folder else format_of(path, options, may_be_labelled)
    if options.keep_columns and kind not in (None, "csv", "jsonl", *_TYPED_TABLES):
        warn_ignored("keep_columns", f"the input is read as {kind}, and not as a table or JSONL with --text_field")
    if kind:
        yield from _read_as(kind, path, options)
    elif path:
        yield from _read_folder(path, options)


def _read_as(kind: str, path: Path | None, options: TextOptions) -> Iterator[Record]:
    name = path or "standard input"
    if kind == "jsonl":
        objects = objects_at(path, options.encoding) if path else read_objects(read_lines(None, options.encoding), name)
        yield from _from_jsonl(objects, options)
    elif kind == "csv":
        yield from read_text_table(path, options)
    elif kind == "text":
        for number, line in enumerate(read_lines(path, options.encoding), 1):
            yield Record(line, where=f"{name}:{number}")
    elif kind == "document":
        yield Record("".join(read_lines(path, options.encoding, keep_ends=True)), where=str(name))
    elif path is None:
        raise UserError(f"--format={kind} cannot read standard input. Name the file with --input.")
    elif kind in _TYPED_TABLES:
        yield from _TYPED_TABLES[kind](path, options)
    else:
        with problems.collecting():  # Problems with the labels do not matter here, so they are not logged.
            if read := FORMATS[kind].read_texts:
                records = list(read(Source(path, options)))
            else:
                records = read_records(path, options, FORMATS[kind], keep_skipped=True)
        for record in records:  # A bad record may have lost its text.
            yield Record(record.text, id=record.id, error=None if record.text else record.error, where=record.where)


def format_of(path: Path | None, options: TextOptions, may_be_labelled: bool = False) -> str:
    """Returns "text", "document", "csv", "jsonl", "arrow", "workbook", or the name of a labelled format."""
    if options.format != "auto":
        return options.format
    if path is None or not (path.is_file() or path.is_dir()):  # A pipe can be read only once.
        return "text"
    suffix, source = suffix_of(path), Source(path, options)
    if source.is_table:
        return _table_format(source, options)
    if suffix in _PROSE or (suffix == ".txt" and not may_be_labelled):
        return "text"
    is_jsonl = suffix in JSON_SUFFIXES and not is_zip(path) and "".join(source.start[:1]).startswith('{"')
    if is_jsonl and _has_text(next(source.objects())[1], options.text_field):  # This spares a search for labels.
        return "jsonl"
    format = detect_format(path, options)
    if format.detect_object:  # Each object gives a text, unless a tool nests or repeats them.
        if suffix == ".txt":
            return "text"
        first = next(source.objects(), ("", {}))[1]
        if source.has_csv_rows and suffix not in TABLE_SUFFIXES:
            return "text" if format.takes_unknown_objects else format.name
        if source.has_csv_rows:
            has_column = _has_text(first, "text") or options.text_field != TextOptions().text_field
            return "csv" if has_column or format.takes_unknown_objects else format.name
        return "jsonl" if _has_text(first, options.text_field) and not is_zip(path) else format.name
    keeps_markup = format.is_inline and (not may_be_labelled or suffix in TABLE_SUFFIXES)
    if not keeps_markup and format.is_certain(source):
        return format.name
    return format.fallback or ("csv" if suffix in TABLE_SUFFIXES else "text")


def _has_text(first: dict[str, Any], field: str) -> bool:
    """Returns whether an object has the text field, and not a list of words under that name."""
    return field in first and not isinstance(first[field], list)


def _table_format(source: Source, options: TextOptions) -> str:
    """Returns the kind of a table, or its labelled format if its texts are not simply one in each row."""
    kind = "workbook" if workbooks.is_workbook(source.path) else "arrow"
    if options.text_field != TextOptions().text_field:
        return kind
    first = {name.casefold(): value for name, value in next(source.objects(), ("", {}))[1].items()}
    format = table_format(source) if _has_text(first, "text") else detect_format(source.path, options)
    return kind if format is None or format.takes_unknown_objects else format.name


def _corpus_format(folder: Path, options: TextOptions) -> str | None:
    """Returns the format of a folder whose files must be read together, such as the members' files of one export."""
    if options.format in ("text", "document", "csv", "jsonl"):
        return None
    if options.format != "auto":
        return detect_format(folder, options).name if FORMATS[options.format].reads_folders else None
    for format in FORMATS.values():
        if format.ignores_format_flag and format.detect_path and format.detect_path(folder):
            return format.name
    files = {path for path, reason in walk(folder) if not reason}
    if files and files == set(list_json_files(folder)):
        with contextlib.suppress(UserError):  # The files differ in their format, or one is broken.
            format = detect_format(folder, options)
            return None if format.streams else format.name
    return None


def _read_folder(folder: Path, options: TextOptions) -> Iterator[Record]:
    """Yields each file's records, with its path as their default id. An unreadable file gives an error record."""
    count = 0
    for path, reason in list(walk(folder)):
        name = path.relative_to(folder).as_posix()
        if reason := reason or reason_to_skip(path):
            log.warning(f"{path}: left out, as {reason}.")
            continue
        try:
            kind = format_of(path, options)
            for record in _read_as("document" if kind == "text" else kind, path, options):
                count += 1
                place = name + record.where.removeprefix(str(path)) * record.where.startswith(str(path))
                yield dataclasses.replace(record, id=place) if record.id is None else record
        except NotTextError as error:
            log.warning(f"Left out {error}")
        except UserError as error:
            count += 1
            yield Record("", id=name, error=str(error), where=str(path))
    if not count:
        raise UserError(f"{folder}: the folder has no text that tfner can read. Name a file, or a folder of texts.")


def reason_to_skip(path: Path) -> str | None:
    """Returns why a file in a folder of texts is not one of them, or None."""
    if suffix_of(path) == ".ann" or (path.suffix == ".conf" and path.with_name("annotation.conf").exists()):
        return "it holds brat's labels or settings"
    if os.path.samestat(path.stat(), os.fstat(1)):  # Reading it while it grows would never end.
        return "this command is writing to it"
    if path.name == "_SUCCESS":
        return "it only marks a finished job of Spark or Hadoop"
    if parallel.is_label_file(path):
        return "it holds the labels of a file of words"
    return None


def _from_jsonl(objects: Objects, options: TextOptions) -> Iterator[Record]:
    for index, (where, value) in enumerate(objects):
        if index == 0:
            check_fields(list(value), where, fields_wanted(options))
        extra = other_fields(value, options.text_field, options.id_field or "id", options)
        yield record_of(value, options, where, extra)
