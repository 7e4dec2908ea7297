"""Reading lines of text, and writing files that appear whole or not at all."""

import contextlib
import hashlib
import io
import itertools
import os
import re
import shutil
import sys
import tempfile
import uuid
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from tfner.messages import UserError, harmless

PathLike = str | os.PathLike[str]
SURROGATE = re.compile("[\ud800-\udfff]")


def expand_home(name: str) -> Path:
    """A shell leaves the `~` of `--flag=~/file` alone."""
    return Path(name).expanduser() if name.startswith("~/") else Path(name)


def is_url(name: object) -> bool:
    return isinstance(name, str) and re.match(r"[a-z][a-z0-9+.-]+://", name) is not None


def read_lines(path: Path | zipfile.Path | None, encoding: str = "utf-8", *, keep_ends: bool = False) -> Iterator[str]:
    """Streams the lines of a file, or of standard input for None. LF, CRLF and CR end a line; a BOM is dropped."""
    for lines in _read_runs(path, encoding):
        yield from lines if keep_ends else [line.rstrip("\r\n") for line in lines]


def _read_runs(path: Path | zipfile.Path | None, encoding: str) -> Iterator[list[str]]:
    """Many lines of a file at a time, which is faster. A pipe's next line may be long in coming, so it gives one."""
    name, number = path or "standard input", 1
    advice = "Save it as UTF-8, or name its encoding, as in --encoding=latin-1 or --encoding=utf-16."
    settings: dict[str, Any] = {"encoding": encoding, "errors": "surrogateescape", "newline": ""}
    try:
        with open(sys.stdin.fileno(), closefd=False, **settings) if path is None else path.open(**settings) as file:
            size = 8192 if path is not None and path.is_file() else 0
            while lines := file.readlines(size) if size else list(itertools.islice(file, 1)):
                if SURROGATE.search("".join(lines)):
                    number += next(index for index, line in enumerate(lines) if SURROGATE.search(line))
                    raise UnicodeError
                lines[0] = lines[0].removeprefix("\ufeff") if number == 1 else lines[0]
                number += len(lines)
                yield lines
    except UnicodeError:
        raise UserError(f"{name}:{number}: this is not {encoding} text. {advice}") from None
    except OSError as error:
        raise UserError(f"{name}: cannot read it: {error.strerror}.") from None


@contextlib.contextmanager
def rereadable(path: Path) -> Iterator[Path]:
    """A pipe can be read only once, so it gets a temporary copy."""
    if path.is_file() or path.is_dir() or not path.exists():
        yield path
        return
    with tempfile.NamedTemporaryFile() as copy, path.open("rb") as pipe:
        shutil.copyfileobj(pipe, copy)
        copy.flush()
        yield Path(copy.name)


def check_exists(path: Path) -> None:
    if not path.exists():
        raise UserError(f"{path}: no such file or folder. Check the name.")


def files_in(folder: Path, *suffixes: str) -> list[Path]:
    """At any depth, in order, and without hidden ones."""
    files = (file for file in folder.rglob("*") if file.suffix.lower() in suffixes and file.is_file())
    return sorted(file for file in files if not any(part.startswith(".") for part in file.relative_to(folder).parts))


def checksum(path: Path, digits: int = 16) -> str:
    """The start of a file's SHA-256."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()[:digits]


@contextlib.contextmanager
def atomic_write(path: Path, mode: str = "w", scratch: Path | None = None) -> Iterator[IO[Any]]:
    """Opens a temporary file that takes the place of `path`, and its permissions, once the block has succeeded.

    The temporary file is in `scratch`, or else beside `path`.
    """
    temporary = (scratch or path.parent) / f".tfner-{uuid.uuid4().hex}.tmp"
    try:
        with temporary.open(mode, encoding=None if "b" in mode else "utf-8") as file:
            if path.exists():
                shutil.copymode(path, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def check_output(path: Path | None, *, overwrite: bool, inputs: Iterable[Path], flag: str = "--output") -> None:
    """Refuses an output that is a folder, has no folder, is one of `inputs`, or exists without `overwrite`."""
    if path is None:
        return
    if path.is_dir():
        raise UserError(f"{flag}: {path} is a folder. Name a file.")
    if not path.parent.is_dir():
        raise UserError(f"{flag}: the folder {path.parent} does not exist. Create it first.")
    if not path.is_file():
        return
    for source in inputs:
        if source.exists() and path.samefile(source):
            raise UserError(f"{flag}: {path} is an input of this command. Name another file.")
    if not overwrite:
        raise UserError(f"{flag}: {path} exists. Name another file, or add --overwrite.")


class _Terminal(io.TextIOBase):
    """Standard output, where a column file or CSV would hand a text's escape sequences straight to the terminal."""

    def write(self, text: str) -> int:
        return sys.stdout.write(harmless(text))


@contextlib.contextmanager
def open_output(path: Path | None) -> Iterator[IO[str]]:
    """Standard output for None, a device or pipe as it is, and otherwise an atomic write that follows links."""
    if path is None:
        yield _Terminal() if sys.stdout.isatty() else sys.stdout  # type: ignore[misc]
    elif path.exists() and not path.is_file():
        with path.open("w", encoding="utf-8") as device:
            yield device
    else:
        with atomic_write(path.resolve()) as file:
            yield file
