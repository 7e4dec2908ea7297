"""Reads the texts to tag, one at a time."""

import csv
import itertools
import sys
from collections.abc import Iterator
from pathlib import Path

from tfner.corpus import parallel
from tfner.corpus.jsonl import read_objects
from tfner.corpus.layout import looks_like_columns
from tfner.corpus.options import TextOptions
from tfner.corpus.reading import check_exists, is_jsonl, read_records
from tfner.corpus.records import Record
from tfner.files import read_lines
from tfner.messages import UserError, listed, shown


def read_texts(path: Path | None, options: TextOptions, *, txt_may_be_columns: bool = False) -> Iterator[Record]:
    """Unlabelled records from a file, a folder or, for None, standard input.

    Everything streams, except column files and parallel files, which are read whole to find their layout.
    """
    if path is not None:
        check_exists(path)
    kind = _recognise(path, options, txt_may_be_columns) if options.format == "auto" else options.format
    name = path or "standard input"
    if kind == "jsonl":
        yield from _from_jsonl(read_lines(path, options.encoding), name, options)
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
        yield from (Record(record.text, where=record.where) for record in read_records(path, options))


def _recognise(path: Path | None, options: TextOptions, txt_may_be_columns: bool) -> str:
    if path is None or not (path.is_dir() or path.is_file()):  # A pipe can be read only once.
        return "text"
    if path.is_dir():
        return "parallel" if any(map(parallel.is_word_file, path.iterdir())) else "text"
    suffix = path.suffix.lower()
    if suffix == ".csv" or (suffix == ".txt" and not txt_may_be_columns) or parallel.is_word_file(path):
        return "csv" if suffix == ".csv" else "text"
    start = list(itertools.islice(filter(str.strip, read_lines(path, options.encoding)), 200))
    if start and suffix != ".txt" and is_jsonl(path, start[0], options):
        return "jsonl"
    if looks_like_columns(start):
        return "conll"
    return "csv" if suffix == ".tsv" else "text"


def _from_folder(folder: Path, options: TextOptions) -> Iterator[Record]:
    names = sorted(
        file.relative_to(folder)
        for file in folder.rglob("*")
        if file.suffix.lower() == ".txt" and not file.name.startswith(".") and file.is_file()
    )
    if not names:
        raise UserError(f"{folder}: the folder has no .txt file. Name a file, or a folder of texts.")
    for name in names:
        text = "".join(read_lines(folder / name, options.encoding, keep_ends=True))
        yield Record(text, id=name.as_posix(), where=str(folder / name))


def _from_jsonl(lines: Iterator[str], name: object, options: TextOptions) -> Iterator[Record]:
    for index, (where, value) in enumerate(read_objects(lines, name)):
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
