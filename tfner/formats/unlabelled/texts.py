"""Reads the texts to tag, one at a time."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator
from pathlib import Path

from tfner.core.files import NotTextError, check_exists, read_lines, suffix_of, walk
from tfner.core.messages import UserError, log, quoted
from tfner.corpus import problems
from tfner.corpus.records import Record
from tfner.formats.base import Source
from tfner.formats.containers.json_files import Objects, is_zip, list_json_files, objects_at, read_objects
from tfner.formats.detection import detect_format
from tfner.formats.options import TextOptions
from tfner.formats.reading import read_records
from tfner.formats.registry import FORMATS
from tfner.formats.tokens import parallel
from tfner.formats.unlabelled.text_tables import check_fields, fields_wanted, read_text_table

_PROSE = (".md", ".markdown", ".rst", ".eml", ".html", ".htm")  # These are plain text, whatever they start with.
TABLE_SUFFIXES = (".csv", ".tsv")


def read_texts(path: Path | None, options: TextOptions, *, may_be_labelled: bool = False) -> Iterator[Record]:
    """Yields unlabelled records from a file, a folder, or standard input if `path` is None.

    Lines, CSV and JSONL stream, and other labelled data is read whole. With `may_be_labelled`, a `.txt` file may be a
    column file, and any file may be typed examples. Reading those changes the text, so leave it off for texts to tag.
    """
    if path is not None:
        check_exists(path)
    if path is None or not path.is_dir():
        yield from _read_as(format_of(path, options, may_be_labelled), path, options)
    elif kind := _corpus_format(path, options):
        yield from _read_as(kind, path, options)
    else:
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
    else:
        with problems.collecting():  # Problems with the labels do not matter here, so they are not logged.
            if read := FORMATS[kind].read_texts:
                records = list(read(Source(path, options)))
            else:
                records = read_records(path, options, FORMATS[kind], keep_skipped=True)
        yield from (Record(record.text, id=record.id, where=record.where) for record in records)


def format_of(path: Path | None, options: TextOptions, may_be_labelled: bool = False) -> str:
    """Returns "text", "document", "csv", "jsonl" (objects with a text field), or the name of a labelled format."""
    if options.format != "auto":
        return options.format
    if path is None or not path.is_file():  # A pipe can be read only once.
        return "text"
    suffix = suffix_of(path)
    if suffix in _PROSE or (suffix == ".txt" and not may_be_labelled):
        return "text"
    format, source = detect_format(path, options), Source(path, options)
    if format.detect_object:  # Each object gives a text, unless a tool nests or repeats them.
        if suffix == ".txt":
            return "text"
        first = next(source.objects(), ("", {}))[1]
        return "jsonl" if options.text_field in first and not is_zip(path) else format.name
    keeps_markup = format.is_inline and (not may_be_labelled or suffix in TABLE_SUFFIXES)
    if not keeps_markup and format.is_certain(source):
        return format.name
    return format.fallback or ("csv" if suffix in TABLE_SUFFIXES else "text")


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
    if parallel.is_label_file(path):
        return "it holds the labels of a file of words"
    return None


def _from_jsonl(objects: Objects, options: TextOptions) -> Iterator[Record]:
    for index, (where, value) in enumerate(objects):
        if index == 0:
            check_fields(list(value), where, fields_wanted(options))
        text, identifier = value.get(options.text_field), value.get(options.id_field or "id")
        if isinstance(text, str):
            yield Record(text, id=identifier, where=where)
        else:
            found = quoted(text) if options.text_field in value else "missing"
            yield Record("", id=identifier, error=f"{quoted(options.text_field)} is {found}, not text.", where=where)
