"""Detects the format of labelled data, by asking the rows of the table of formats."""

import contextlib
import itertools
import re
from pathlib import Path
from typing import Any

from tfner.core.files import check_exists, suffix_of
from tfner.core.messages import UserError
from tfner.formats.base import Source
from tfner.formats.containers import json_files
from tfner.formats.containers.cells import is_text_heading
from tfner.formats.containers.csv_tables import TABLE_SUFFIXES
from tfner.formats.options import ReadOptions
from tfner.formats.registry import FORMATS, Format
from tfner.formats.unknown import span_key

_JSON_START = re.compile(r"""\s*(\[\s*)?\{\s*(["'][^\t]*:|\}?\s*$)|\s*\[\s*(\[\s*"[^\t]*",|"[^\t]*",\s*\{\s*")""")
_MAX_CSV_ROWS = 200
_MAX_OBJECTS = 20_000  # How far to look in each file. Unlabelled objects, which show no format, may come first.


def detect_format(path: Path, options: ReadOptions) -> Format:
    """Returns the format that --format names, or else the one that the names or the content of the files show."""
    check_exists(path)
    for format in FORMATS.values():
        if (options.format == "auto" or format.ignores_format_flag) and format.detect_path and format.detect_path(path):
            return format
    return detect_content(Source(path, options))


def detect_content(source: Source) -> Format:
    """Like `detect_format`, without a look at the names of files."""
    if source.options.format != "auto":
        return FORMATS[source.options.format]
    if source.is_table or source.has_csv_rows:
        for each in FORMATS.values():
            if each.header_decides and _shows(source, each):
                return each
    if source.is_table:
        return _object_format(source) or table_format(source) or FORMATS["jsonl"]
    if _holds_json(source):
        return _object_format(source) or FORMATS["jsonl"]
    if source.path.is_dir():
        raise UserError(
            f"{source.path}: expected seq.in and seq.out, NAME.words and NAME.ner, or files of one of the kinds .ann, "
            ".json, .jsonl, .parquet, .spacy, .xml, Rasa and WebAnno. "
            "Name a labelled file, or add --format=document if each file is one typed example."
        )
    in_lines = next(format for format in FORMATS.values() if _shows(source, format))
    with contextlib.suppress(UserError):  # A column file can start like a table, and then break the rules of CSV.
        if source.has_csv_rows and (format := _object_format(source, _MAX_CSV_ROWS)):
            return format
        if source.has_csv_rows and _is_table_of_texts(source, in_lines):
            return FORMATS["jsonl"]  # Its labels, if it has any, are in a form that no format reads.
    return in_lines


def _is_table_of_texts(source: Source, in_lines: Format) -> bool:
    """Returns whether most rows have a sentence in a cell, so that reading whole lines as `in_lines` would be wrong."""
    is_csv = suffix_of(source.path) == ".csv"
    rows = [row for _, row in itertools.islice(source.objects(), _MAX_CSV_ROWS)]
    texts = [
        [cell for name, cell in row.items() if name == "text" or (is_csv and is_text_heading(name))] for row in rows
    ]
    sentences = sum(any(isinstance(cell, str) and " " in cell.strip() for cell in cells) for cells in texts)
    has_marks_in_cells = in_lines.is_inline and suffix_of(source.path) in TABLE_SUFFIXES
    return 2 * sentences > len(rows) and (has_marks_in_cells or not (in_lines.fallback or in_lines.is_certain(source)))


def table_format(source: Source) -> Format | None:
    """Returns the format of a table in which a record takes several rows, if it is one."""
    formats = (format for format in FORMATS.values() if format.reads_tables and _shows(source, format))
    return next((format for format in formats if format.is_certain(source)), None)


def _shows(source: Source, format: Format) -> bool:
    return format.detect_text is not None and format.detect_text(source)


def peek_format(path: Path, options: ReadOptions) -> Format | None:
    """Returns the detected format, or None for a pipe, which detection would use up."""
    return detect_format(path, options) if path.is_file() or path.is_dir() else None


def _holds_json(source: Source) -> bool:
    if source.path.is_dir():
        return bool(json_files.list_json_files(source.path))
    if json_files.is_zip(source.path):
        return True
    has_suffix = suffix_of(source.path) in json_files.JSON_SUFFIXES
    start = [line for line in source.start if not (has_suffix and json_files.is_remark(line))]
    first = start[0] if start else ""
    if _JSON_START.match(" ".join(start[:3]) if first.strip() == "[" else first):
        return True
    # The suffix counts only where the first line is broken JSON, so that the error is one about JSON.
    is_markup = (format.is_inline and _shows(source, format) for format in FORMATS.values())
    return has_suffix and "\t" not in first and not any(is_markup)


def _object_format(source: Source, most: int = _MAX_OBJECTS) -> Format | None:
    """Returns the format of each file's first object that shows one. The files must agree.

    Many formats write an empty list of spans alike, so an object with one decides only if no later object does, and
    if none seems to hold spans in another layout. Otherwise those would be read as text without entities.
    """
    found: dict[str, str] = {}
    guesses: dict[str, str] = {}
    for objects in source.objects_by_file():
        guess: dict[str, str] = {}
        has_unread_spans = False
        for where, value in itertools.islice(objects, most):
            # A tool exports the keys that were imported into it, so its signature says more than the spans' shape.
            signed = [name for name, format in FORMATS.items() if format.signature_key in value]
            shaped = (name for name, format in FORMATS.items() if format.detect_object and format.detect_object(value))
            names = dict.fromkeys(signed or itertools.islice(shaped, 1), where)
            if signed or (names and not _may_lack_spans(value, FORMATS[next(iter(names))])):
                found = names | found
                break
            guess = guess or names
            if not has_unread_spans and any(isinstance(item, list | dict) for item in value.values()):
                has_unread_spans = span_key(value) is not None
        else:
            if not has_unread_spans:
                guesses = guess | guesses
    if len(found := found or guesses) > 1:
        kinds = " and ".join(f"{name} ({where})" for name, where in sorted(found.items()))
        raise UserError(f"{source.path} looks like {kinds}. Read one file at a time, or choose with --format.")
    return FORMATS[next(iter(found))] if found else None


def _may_lack_spans(value: dict[str, Any], format: Format) -> bool:
    """Returns whether an object may have matched a format by no more than an empty list."""
    if [] not in value.values():
        return False
    filled = {key: item for key, item in value.items() if item != []}
    return not (span_key(value) and format.detect_object and format.detect_object(filled))
