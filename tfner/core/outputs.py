"""Writes files that appear whole or not at all."""

import codecs
import contextlib
import errno
import gzip
import io
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from tfner.core.files import is_gzip_name
from tfner.core.messages import UserError, escape_controls
from tfner.core.scratch import is_scratch, scratch_folder


@contextlib.contextmanager
def naming_errors(path: Path) -> Iterator[None]:
    """Turns a failed write inside the block into an `OSError` that names `path`.

    The error of a full disk names no file, or only a temporary one. TensorFlow and safetensors wrap it in their own.
    """
    try:
        yield
    except OSError as error:
        if error.errno and (error.filename is None or is_scratch(str(error.filename))):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    except UserError:
        raise
    except Exception as error:
        for number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            if os.strerror(number) in str(error):
                raise OSError(number, os.strerror(number), str(path)) from None
        raise


@contextlib.contextmanager
def atomic_write(
    path: Path, mode: str = "w", scratch: Path | None = None, encoding: str = "utf-8"
) -> Iterator[IO[Any]]:
    """Opens a temporary file that takes the place of `path`, and its permissions, once the block has succeeded.

    The temporary file is below `scratch`, or else below the folder of `path`.
    """
    with naming_errors(path), scratch_folder(scratch or path.parent) as folder:
        temporary = folder / "partial"
        with temporary.open(mode, encoding=None if "b" in mode else encoding) as file:
            if path.exists():
                shutil.copymode(path, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)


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
    if any(source.exists() and path.samefile(source) for source in inputs):
        raise UserError(f"{flag}: {path} is an input of this command. Name another file.")
    if not overwrite:
        raise UserError(f"{flag}: {path} exists. Name another file, or add --overwrite.")


def check_is_folder_or_new(path: Path, flag: str) -> None:
    """Refuses an output folder that could not be created, because a file is in its place or in that of a parent."""
    nearest = next(folder for folder in (path, *path.absolute().parents) if folder.exists() or folder.is_symlink())
    if not nearest.is_dir():
        raise UserError(f"{flag}: {nearest} is not a folder. Name a new or empty folder.")


@contextlib.contextmanager
def output_folder(path: Path) -> Iterator[None]:
    """Creates a folder and its parents, and removes those of them again that the block leaves empty."""
    created = [folder for folder in (path, *path.parents) if not folder.exists()]
    path.mkdir(parents=True, exist_ok=True)
    try:
        with naming_errors(path):
            yield
    finally:
        for folder in created:
            with contextlib.suppress(OSError):
                folder.rmdir()


@contextlib.contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yields a new folder that takes the place of `path`, and its permissions, once the block has succeeded."""
    with naming_errors(path), scratch_folder(path.parent) as scratch:
        (scratch / "new").mkdir()
        yield scratch / "new"
        if path.exists():
            shutil.copymode(path, scratch / "new")
            path.rename(scratch / "old")
        (scratch / "new").rename(path)


class _Terminal(io.TextIOBase):
    """Standard output on a terminal. It escapes the control sequences that a text in a column file or CSV may hold."""

    def write(self, text: str) -> int:
        return sys.stdout.write(escape_controls(text))


@contextlib.contextmanager
def open_output(path: Path | None, encoding: str = "utf-8") -> Iterator[IO[str]]:
    """Opens an output for writing text. None is standard output.

    A device or pipe is written directly. A file is written atomically, through links, and compressed if named `.gz`.
    """
    if path is None and sys.stdout.isatty():
        yield _Terminal()  # type: ignore[misc]
    elif path is None:
        yield sys.stdout if encoding == "utf-8" else codecs.getwriter(encoding)(sys.stdout.buffer)  # type: ignore[misc]
    elif path.exists() and not path.is_file():
        with naming_errors(path), path.open("w", encoding=encoding) as device:
            yield device
    elif is_gzip_name(path):
        with (
            atomic_write(path.resolve(), "wb") as file,
            io.TextIOWrapper(gzip.GzipFile("", "wb", 6, file, mtime=0), encoding=encoding) as compressed,
        ):
            yield compressed
    else:
        with atomic_write(path.resolve(), encoding=encoding) as file:
            yield file
