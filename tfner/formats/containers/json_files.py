"""Reads the JSON objects of a file, a zip or a folder, each with its file and line."""

import contextlib
import itertools
import json
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from tfner.core.files import NotTextError, files_in, read_lines
from tfner.core.messages import UserError, counted, listed, log, printable
from tfner.formats.containers.fences import is_fence

MAX_ZIP_BYTES = 500_000_000  # When unpacked.
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
Objects = Iterator[tuple[str, dict[str, Any]]]  # Each object comes after its `file:line`.
_MAX_NAMES_SHOWN = 5
_SPACE = re.compile(r"\s*")
_TRAILING_COMMA = re.compile(r",(?=\s*[]}])")
_STRING_OR_TRAILING_COMMA = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*"?)|' + _TRAILING_COMMA.pattern)
_PAIR_LINE = re.compile(r"""\s*\[\s*".*[]}]\s*\]\s*""")
_ZIPPED = {  # A member that shows what a zip is.
    "word/document.xml": "a Word document. Save it as plain text",
    "ppt/presentation.xml": "a PowerPoint file. Save its text as plain text",
    "xl/workbook.bin": "a binary Excel workbook. Save it as .xlsx",
    "TypeSystem.xml": "a UIMA CAS XMI export. In INCEpTION or WebAnno, export WebAnno TSV 3",
    "content.xml": "an OpenDocument file. Save a text as plain text, and a spreadsheet as .xlsx or CSV",
}


def first_bytes(path: Path, count: int) -> bytes:
    """Returns the start of a file, or nothing for a folder or a pipe."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(count)


def is_zip(path: Path) -> bool:
    return first_bytes(path, 4) in (b"PK\x03\x04", b"PK\x05\x06")


def list_json_files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.iterdir() if _is_json_name(file.name) and file.is_file())


def announce_files(folder: Path, files: list[Path], *suffixes: str) -> None:
    """Logs which files were read, because a folder may also hold a test set, or have others with these `suffixes`."""
    names = [file.relative_to(folder).as_posix() for file in files]
    others = len(files_in(folder, *suffixes)) - len(names)
    message = f"{folder}: read {counted(len(names), 'file')} as one: {listed(names[:_MAX_NAMES_SHOWN])}"
    message += ", ...." if len(names) > _MAX_NAMES_SHOWN else "."
    if others > 0:
        message += f" Left out {counted(others, 'file')} in folders below it."
    log.info(message)


def objects_at(path: Path | None, encoding: str) -> Objects:
    """Yields the objects of a JSON file, of all JSON files in a zip or a folder, or of standard input for None."""
    if path is None:
        return read_objects(read_lines(None, encoding), "standard input", lenient=True)
    return itertools.chain.from_iterable(objects_by_file(path, encoding))


def objects_by_file(path: Path, encoding: str) -> Iterator[Objects]:
    """Yields each file's objects. A zip is read in memory, and `zipfile` stops at a member's declared size."""
    if not is_zip(path):
        files = list_json_files(path) if path.is_dir() else [path]
        yield from (read_objects(read_lines(file, encoding), file, lenient=True) for file in files)
        return
    with reading_zip(path), zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if _is_json_name(member.filename.rpartition("/")[2])]
        if not members:
            kinds = (kind for name, kind in _ZIPPED.items() if name in archive.namelist())
            raise NotTextError(f"{path}: this is {next(kinds, 'a zip with no .jsonl or .json file. Unpack it')}.")
        check_unpacked_size(path, members)
        for name in sorted({member.filename for member in members}):
            yield _in_member(path, zipfile.Path(archive, name), encoding)


def check_unpacked_size(path: Path, members: list[zipfile.ZipInfo]) -> None:
    size = sum(member.file_size for member in members)
    if size > MAX_ZIP_BYTES:
        raise UserError(f"{path} unpacks to {size:,} bytes, and the limit is {MAX_ZIP_BYTES:,}. Unpack it first.")
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise NotImplementedError("its method of compression is unusual")


def _in_member(path: Path, member: zipfile.Path, encoding: str) -> Objects:
    with reading_zip(path):
        yield from read_objects(read_lines(member, encoding), f"{path}/{printable(member.at)}", lenient=True)


@contextlib.contextmanager
def reading_zip(path: Path) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError, ValueError, KeyError) as error:
        cause = "it has a password" if "password" in str(error) else printable(str(error))
        raise UserError(f"{path}: cannot read the zip ({cause}). Unpack it, or export it again.") from None


def _is_json_name(name: str) -> bool:
    return name.lower().removesuffix(".gz").endswith(JSON_SUFFIXES) and not name.startswith(".")


def read_objects(lines: Iterable[str], name: object, *, lenient: bool = False) -> Objects:
    """Yields the objects in `lines`. JSONL streams, while an array or an indented object is read whole.

    `lenient` also takes what `as_object` does, and passes over null, trailing commas and what `is_remark`.
    """
    for where, value in _read_values(lines, name, lenient=lenient):
        value = as_object(value) if lenient else value
        if isinstance(value, dict):
            yield where, value
        elif value is not None or not lenient:
            raise UserError(f"{where}: this value is not a JSON object. Write one object a line.")


def as_object(value: Any) -> Any:
    """Returns spaCy's pair of a text and its annotations in the form of its documents, and any other value as it is."""
    if isinstance(value, list) and len(value) == 2 and isinstance(value[0], str) and isinstance(value[1], dict | list):
        others = dict(value[1]) if isinstance(value[1], dict) else {"entities": value[1]}
        return {"ents": others.pop("entities", None), **others, "text": value[0]}
    return value


def is_remark(line: str) -> bool:
    """Returns whether a line is a comment or a code fence. No string of JSON spans lines, so it is never data."""
    return line.lstrip().startswith("//") or is_fence(line)


def _without_trailing_commas(text: str) -> str:
    return _STRING_OR_TRAILING_COMMA.sub(r"\1", text) if _TRAILING_COMMA.search(text) else text


def _read_values(lines: Iterable[str], name: object, *, lenient: bool) -> Iterator[tuple[str, Any]]:
    remaining = ("" if lenient and is_remark(line) else line for line in lines)
    is_first = True
    mended = _without_trailing_commas if lenient else str
    for number, line in enumerate(remaining, 1):
        if not line.strip():
            continue
        if is_first and _starts_document(line):
            yield from _in_document(mended("\n".join(itertools.chain([line], remaining))), name, number)
            return
        is_first = False
        try:
            value = json.loads(mended(line.removeprefix("\ufeff")))  # Concatenated files each bring a byte-order mark.
        except (ValueError, RecursionError) as error:
            raise _invalid(f"{name}:{number}", error, "Write one whole object a line.") from None
        yield f"{name}:{number}", value


def _starts_document(line: str) -> bool:
    if line.lstrip().startswith("["):
        return not _PAIR_LINE.fullmatch(line)
    return line.rstrip().endswith(("{", "[", ",", ":"))


def first_list(value: dict[str, Any], keys: Iterable[str]) -> Any:
    """Returns the first list under one of `keys`, or None."""
    return next((value[key] for key in keys if isinstance(value.get(key), list)), None)


def skip_spaces(text: str, position: int) -> int:
    """Returns the first position from this one that is not white space."""
    return _SPACE.match(text, position).end()  # type: ignore[union-attr]


def _in_document(text: str, name: object, first_line: int) -> Iterator[tuple[str, Any]]:
    """Decodes one item at a time to find its line. Items that share a line also get their number."""
    decoder = json.JSONDecoder()
    line = first_line
    counted_to = 0
    number = 0
    position = skip_spaces(text, 0)
    is_array = text.startswith("[", position)
    if is_array:
        position = skip_spaces(text, position + 1)
    try:
        while not text.startswith("]", position) if is_array else position < len(text):
            number += 1
            breaks = text.count("\n", counted_to, position)
            line += breaks
            counted_to = position
            value, position = decoder.raw_decode(text, position)
            yield f"{name}:{line}" + ("" if breaks or number == 1 else f" (item {number})"), value
            position = skip_spaces(text, position)
            if text.startswith(",", position):
                position = skip_spaces(text, position + 1)
            elif is_array and not text.startswith("]", position):
                raise json.JSONDecodeError("Expecting ',' or ']'", text, position)
        if text[position + 1 :].strip():
            raise json.JSONDecodeError("Extra data", text, skip_spaces(text, position + 1))
    except (ValueError, RecursionError) as error:
        line = first_line + error.lineno - 1 if isinstance(error, json.JSONDecodeError) else line
        raise _invalid(f"{name}:{line}", error, "Check that the file was saved whole.") from None


def _invalid(where: str, error: Exception, advice: str) -> UserError:
    return UserError(f"{where}: not valid JSON ({getattr(error, 'msg', 'too large or too deep')}). {advice}")
