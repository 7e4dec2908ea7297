"""Finds files, and reads their lines of text."""

import codecs
import contextlib
import gzip
import hashlib
import io
import itertools
import json
import os
import re
import shutil
import sys
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeGuard

from tfner.core.messages import UserError
from tfner.core.scratch import scratch_folder

PathLike = str | os.PathLike[str]
_SURROGATE = re.compile("[\ud800-\udfff]")
HIDDEN = "it is hidden"  # One of the reasons that `walk` gives.

_SIGNATURES = {  # The first bytes of binary files that people often pass as text.
    rb"%PDF-\d": "a PDF",
    rb"PK\x03\x04": "a zip archive, or a Word or Excel file",
    rb"\xd0\xcf\x11\xe0": "a Word, Excel or Outlook file",
    rb"\{\\rtf": "an RTF document",
    rb"PAR1\x15": "a Parquet file",
    rb"ARROW1\0|\xff\xff\xff\xff": "an Arrow file",
    rb"\x80[\x02-\x05]": "a Python pickle, which is never opened, as that can run code",
    rb"\x93NUMPY|\x89HDF": "a file of arrays, from NumPy or HDF5",
    rb"Obj\x01|ORC[\x00-\x1f][\x00-\x08]": "an Avro or ORC table",
    rb"x[\x9c\xda]": "compressed by zlib, as spaCy's DocBin is",
    rb"7z\xbc\xaf|Rar!\x1a": "a 7-Zip or RAR archive",
    rb"version https://git-lfs": "a pointer of Git LFS, in place of the file that `git lfs pull` fetches",
    rb"SQLite format 3\0": "an SQLite database",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "an image",
    rb"BZh\d1AY&SY|\xfd7zXZ|\x28\xb5\x2f\xfd": "compressed, but not by gzip",
    rb"(?s).{257}ustar[ \0]": "a tar archive",
}
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1a]")
_MAX_STRAY_CONTROLS = 8  # Control characters that even a short text may have.


class NotTextError(UserError):
    """A file holds no text to read. A folder's reader names such a file and goes on."""


def is_text(value: object) -> TypeGuard[str]:
    """Returns whether this is a string that UTF-8 can encode. JSON may hold half of a UTF-16 pair, which it cannot."""
    return isinstance(value, str) and (value.isascii() or not _SURROGATE.search(value))


def expand_home(name: str) -> Path:
    """Expands a leading `~/`, which a shell leaves alone in `--flag=~/file`."""
    return Path(name).expanduser() if name.startswith("~/") else Path(name)


def is_url(name: object) -> bool:
    return isinstance(name, str) and re.match(r"[a-z][a-z0-9+.-]+://", name) is not None


def is_gzip_name(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def plain_name(path: Path) -> str:
    """Returns the file's name in lower case, without a final `.gz`."""
    return path.name.lower().removesuffix(".gz")


def suffix_of(path: Path) -> str:
    """Returns the suffix that tells a file's format: `.csv` for `Notes.CSV.gz`."""
    return Path(plain_name(path)).suffix


def read_lines(
    path: Path | zipfile.Path | None, encoding: str = "utf-8", *, keep_ends: bool = False, keep_mark: bool = False
) -> Iterator[str]:
    """Streams the lines of a file, or of standard input for None, and unpacks gzip.

    LF, CRLF and CR end a line, and a byte-order mark is dropped unless `keep_mark`.
    """
    name = path or "standard input"
    number = 1
    advice = "Save it as UTF-8, or name its encoding, as in --encoding=latin-1 or --encoding=utf-16."
    try:
        with open(sys.stdin.fileno(), "rb", closefd=False) if path is None else path.open("rb") as opened:
            data: Any = opened
            if data.peek(2).startswith(b"\x1f\x8b"):
                data = gzip.GzipFile(fileobj=data)
            _check_is_text(data.peek(4096)[:4096], name, encoding)
            file = io.TextIOWrapper(data, encoding, errors="surrogateescape", newline="")
            # A file is read in batches, for speed, and a pipe line by line, as its next line may be slow to come.
            size = 8192 if path is not None and path.is_file() else 0
            while lines := file.readlines(size) if size else list(itertools.islice(file, 1)):
                if not is_text("".join(lines)):
                    number += next(index for index, line in enumerate(lines) if not is_text(line))
                    raise UnicodeError
                if number == 1 and not keep_mark:
                    lines[0] = lines[0].removeprefix("\ufeff")
                number += len(lines)
                yield from lines if keep_ends else [line.rstrip("\r\n") for line in lines]
    except UnicodeError:
        raise UserError(f"{name}:{number}: this is not {encoding} text. {advice}") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise UserError(f"{name}: the compressed data is damaged or cut short. Copy the file again.") from None
    except OSError as error:
        raise UserError(f"{name}: cannot read it: {error.strerror}.") from None


def _check_is_text(start: bytes, name: object, encoding: str) -> None:
    """Refuses binary and UTF-16 data, which could decode without an error and give nonsense."""
    for signature, kind in _SIGNATURES.items():
        if re.match(signature, start):
            raise NotTextError(f"{name}: this is {kind}. tfner reads plain text: save it as .txt, .csv or .jsonl.")
    controls = len(_CONTROL.findall(start))
    if b"\0" in "a".encode(encoding) or b"\0" not in start or controls <= max(2, len(start) // 20):
        return
    for wide in ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"):
        text = codecs.getincrementaldecoder(wide)("replace").decode(start).lstrip("\ufeff")
        is_mostly_alphabetic = 2 * sum(char < "\u2000" for char in text) > len(text)
        if is_mostly_alphabetic and "\ufffd" not in text and "".join(text.split()).isprintable():
            raise UserError(
                f"{name}:1: this is not {encoding} text, but looks like {wide[:6].upper()}. "
                f"Save it as UTF-8, or add --encoding={wide}."
            )
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise UserError(f"{name}:1: this is not {encoding} text. Save it as UTF-8, or add --encoding=utf-16.")
    if controls > _MAX_STRAY_CONTROLS:
        raise NotTextError(f"{name}: this is binary data. tfner reads plain text: save it as .txt, .csv or .jsonl.")


@contextlib.contextmanager
def rereadable(path: Path) -> Iterator[Path]:
    """Yields a path that can be read more than once: `path` itself, or a temporary copy if it is a pipe."""
    if path.is_file() or path.is_dir() or not path.exists():
        yield path
        return
    with scratch_folder() as folder:
        with path.open("rb") as pipe, (folder / path.name).open("wb") as copy:
            shutil.copyfileobj(pipe, copy)
        yield folder / path.name


def check_exists(path: Path) -> None:
    if not path.exists():
        raise UserError(f"{path}: no such file or folder. Check the name.")


def walk(folder: Path) -> Iterator[tuple[Path, str | None]]:
    """Lists a folder in order, at any depth and through links. Each path comes with a reason to skip it, or None."""
    waiting = [folder]
    entered = set()
    while waiting:
        path = waiting.pop()
        try:
            if path is not folder and path.name.startswith("."):
                yield path, HIDDEN
            elif not path.is_dir():
                yield path, None if path.is_file() else "it is a broken link, or no ordinary file"
            elif (real := path.resolve()) in entered:
                yield path, "its files are read under another name"
            else:
                entered.add(real)
                waiting += sorted(path.iterdir(), reverse=True)
        except PermissionError:
            yield path, "you may not read it"


def files_in(folder: Path, *suffixes: str) -> list[Path]:
    """Lists the readable files below a folder that have one of these suffixes, gzipped or not."""
    return [path for path, reason in walk(folder) if not reason and suffix_of(path) in suffixes]


def checksum(path: Path, digits: int = 16) -> str:
    """Returns the first digits of a file's SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:digits]


def json_checksum(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
