"""The JSON files in a zip or a folder, as one run of objects."""

import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tfner.corpus.objects import read_objects
from tfner.files import read_lines
from tfner.messages import UserError, printable

MAX_ZIP_BYTES = 500_000_000  # Unpacked.
_SUFFIXES = (".json", ".jsonl", ".ndjson")


def is_zip(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")


def json_files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.iterdir() if _is_json(file.name) and file.is_file())


def objects_at(path: Path, encoding: str) -> Iterator[tuple[str, dict[str, Any]]]:
    if is_zip(path):
        yield from _in_zip(path, encoding)
    else:
        for file in json_files(path) if path.is_dir() else [path]:
            yield from read_objects(read_lines(file, encoding), file)


def _in_zip(path: Path, encoding: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Nothing is unpacked to the disk. For the two usual methods, `zipfile` stops at a member's declared size."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if _is_json(member.filename.rpartition("/")[2])]
            if not members:
                raise UserError(
                    f"{path}: the zip has no .jsonl or .json file. Unpack it, or save a spreadsheet as CSV."
                )
            if (size := sum(member.file_size for member in members)) > MAX_ZIP_BYTES:
                raise UserError(
                    f"{path} unpacks to {size:,} bytes, and the limit is {MAX_ZIP_BYTES:,}. Unpack it yourself."
                )
            if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
                raise NotImplementedError("its method of compression is unusual")
            for name in sorted({member.filename for member in members}):
                yield from read_objects(read_lines(zipfile.Path(archive, name), encoding), f"{path}/{printable(name)}")
    except UserError:
        raise
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError, ValueError, KeyError) as error:
        cause = "it has a password" if "password" in str(error) else printable(str(error))
        raise UserError(f"{path}: cannot read the zip ({cause}). Unpack it, or export it again.") from None


def _is_json(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES) and not name.startswith(".")
