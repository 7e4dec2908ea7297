"""Reads the texts to tag, one at a time."""

import csv
import itertools
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from tfner.corpus import parallel
from tfner.corpus.archives import is_zip, objects_at
from tfner.corpus.layout import looks_like_columns
from tfner.corpus.objects import Objects, read_objects
from tfner.corpus.options import TextOptions
from tfner.corpus.reading import read_for_texts
from tfner.corpus.recognising import DIALECTS, recognise, start_of
from tfner.corpus.records import Record
from tfner.corpus.rows import is_boundary
from tfner.corpus.tagged import is_tag
from tfner.files import check_exists, files_in, read_lines
from tfner.messages import UserError, listed, shown


def read_texts(path: Path | None, options: TextOptions, *, txt_may_be_columns: bool = False) -> Iterator[Record]:
    """Unlabelled records from a file, a folder or, for None, standard input.

    Lines, CSV and JSONL with a text field stream. Other labelled data is read whole.
    """
    if path is not None:
        check_exists(path)
    kind = _recognise(path, options, txt_may_be_columns) if options.format == "auto" else options.format
    name = path or "standard input"
    if kind == "jsonl":
        objects = objects_at(path, options.encoding) if path else read_objects(read_lines(None, options.encoding), name)
        yield from _from_jsonl(objects, options)
    elif kind == "csv":
        yield from _from_csv(read_lines(path, options.encoding, keep_ends=True), name, options)
    elif kind == "text" and path is not None and path.is_dir():
        yield from _from_folder(path, options)
    elif kind == "text":
        for number, line in enumerate(read_lines(path, options.encoding), 1):
            yield Record(line, where=f"{name}:{number}")
    elif path is None:
        raise UserError(f"--format={kind} cannot read standard input. Name the file with --input.")
    else:
        yield from (Record(own.text, id=own.id, where=own.where) for own in read_for_texts(path, kind, options))


def _recognise(path: Path | None, options: TextOptions, txt_may_be_columns: bool) -> str:
    if path is None or not (path.is_dir() or path.is_file()):  # A pipe can be read only once.
        return "text"
    suffix = path.suffix.lower()
    if path.is_dir():
        is_parallel = any(map(parallel.is_word_file, path.iterdir()))
        if not is_parallel and (files_in(path, ".txt") or not files_in(path, ".json", ".jsonl", ".xml")):
            return "text"
    elif suffix == ".txt" and not txt_may_be_columns:
        return "text"
    kind = recognise(path, options)
    if kind in DIALECTS and suffix != ".txt":  # Each object gives a text, unless a tool nests or repeats them.
        first = next(objects_at(path, options.encoding), ("", {}))[1]
        return "jsonl" if options.text_field in first and path.is_file() and not is_zip(path) else kind
    start = start_of(path, options.encoding) if kind in ("conll", "typed", "token_csv") else []
    if kind == "token_csv":  # A table of whole texts can have the same header.
        return kind if any(is_tag(cell.strip('" ')) for line in start for cell in re.split("[,;|]", line)) else "csv"
    is_named = kind == "conll" and (suffix in (".conll", ".bio") or any(map(is_boundary, start[:1])))
    if is_named or looks_like_columns(start):
        return "conll"
    if kind == "conll" or kind in DIALECTS or (kind == "typed" and suffix in (".csv", ".tsv")):
        return "csv" if suffix in (".csv", ".tsv") else "text"
    return kind


def _from_folder(folder: Path, options: TextOptions) -> Iterator[Record]:
    names = [file.relative_to(folder) for file in files_in(folder, ".txt")]
    if not names:
        raise UserError(f"{folder}: the folder has no .txt file. Name a file, or a folder of texts.")
    for name in names:
        text = "".join(read_lines(folder / name, options.encoding, keep_ends=True))
        yield Record(text, id=name.as_posix(), where=str(folder / name))


def _from_jsonl(objects: Objects, options: TextOptions) -> Iterator[Record]:
    for index, (where, value) in enumerate(objects):
        if index == 0:
            _check_fields(list(value), where, options)
        text, identifier = value.get(options.text_field), value.get(options.id_field or "id")
        if isinstance(text, str):
            yield Record(text, id=identifier, where=where)
        else:
            found = shown(text) if options.text_field in value else "missing"
            yield Record("", id=identifier, error=f"{shown(options.text_field)} is {found}, not text.", where=where)


def _from_csv(lines: Iterator[str], name: object, options: TextOptions) -> Iterator[Record]:
    first = next(lines, "")
    if not first:
        return
    csv.field_size_limit(sys.maxsize)
    delimiter = max(",;\t", key=first.count)
    # Tab-separated dumps leave quote marks as they are, and one open mark would swallow the rows after it.
    quoted = delimiter != "\t" or '"' in first
    rows = csv.reader(
        itertools.chain([first], lines),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        strict=True,
    )
    try:
        header = [cell.strip().casefold() for cell in next(rows)]
        text_field, id_field = options.text_field.casefold(), (options.id_field or "id").casefold()
        _check_fields(header, f"{name}:1", options, fold=True)
        for row in rows:
            where = f"{name}:{rows.line_num}"
            if not any(row) and len(header) > 1:
                continue
            if any(row[len(header) :]) or 0 < len(row) <= header.index(text_field):
                raise UserError(
                    f"{where}: the row has {len(row)} fields and the header has {len(header)}. "
                    "Put quotes around a text that holds the separator or a line break."
                )
            cells = dict(zip(header, row, strict=False))
            yield Record(cells.get(text_field, ""), id=cells.get(id_field), where=where)
    except csv.Error as error:
        raise UserError(f"{name}:{rows.line_num}: not valid CSV ({error}). Double each quote mark in a text.") from None


def _check_fields(present: list[str], where: str, options: TextOptions, *, fold: bool = False) -> None:
    for flag, field in (("--text_field", options.text_field), ("--id_field", options.id_field)):
        if field is not None and present.count(field.casefold() if fold else field) != 1:
            raise UserError(
                f"{where}: expected one field {shown(field)}, and found {shown(listed(present))}. "
                f"Name the right one with {flag}."
            )
