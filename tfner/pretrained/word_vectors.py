"""Reads pre-trained word vectors: the text format of GloVe, word2vec and fastText, and word2vec's binary one."""

import gzip
import io
import re
import zlib
from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tfner.core.files import checksum, expand_home, is_gzip_name, suffix_of
from tfner.core.messages import UserError, quoted

_DECIMAL = re.compile(rb"-?[0-9]+\.[0-9]+(e-?[0-9]+)?")


class Vectors(NamedTuple):
    """The words of one file, in its order, and their vectors: float32[words, size]."""

    words: list[str]
    matrix: np.ndarray


class VectorFiles:
    """The files of --vectors. They are read at once, so that a bad file is reported before TensorFlow starts."""

    def __init__(self, names: Sequence[str], limit: int, wanted: Container[str]) -> None:
        self._paths = list(map(expand_home, names))
        self._limit = limit
        self._wanted = wanted
        self._unused = {path: read_vectors(path, limit, wanted) for path in self._paths}
        sums = [
            checksum(path) if path.is_file() else zlib.crc32(self._unused[path].matrix.data) for path in self._paths
        ]
        self.checksums = {"vectors": sums}

    def take(self) -> list[Vectors]:
        """Hands the vectors over, and forgets those that can be read again, as they may be larger than a model."""
        vectors = [self._unused.get(path) or read_vectors(path, self._limit, self._wanted) for path in self._paths]
        self._unused = {path: piped for path, piped in self._unused.items() if not path.is_file()}
        return vectors


def read_vectors(path: Path, limit: int, wanted: Container[str]) -> Vectors:
    """Reads the first `limit` words of a file, and any later ones whose lower case is `wanted`.

    A name that ends in `.gz` is unpacked, and one that ends in `.bin` or `.bin.gz` is read as binary.
    """
    rows = _binary_rows if suffix_of(path) == ".bin" else _text_rows
    words: list[str] = []
    numbers = bytearray()
    try:
        with (gzip.open if is_gzip_name(path) else open)(path, "rb") as file:
            for index, (line, raw_word, values) in enumerate(rows(file, path)):
                word = raw_word.decode(errors="replace")  # Published files hold words cut in mid-character.
                if index < limit or word.lower() in wanted:
                    words.append(word)
                    numbers += _parse(values, f"{path}:{line}").tobytes()
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise UserError(f"--vectors: cannot read {path}: {cause}. Check the name, or download it again.") from None
    if not words:
        raise UserError(f"--vectors: found no word vector to keep in {path}. Check the file and --max_vectors.")
    return Vectors(words, np.frombuffer(numbers, np.float32).reshape(len(words), -1))


def _parse(values: Any, where: str) -> np.ndarray:
    try:
        vector = np.array(values, np.float32)
    except ValueError:
        vector = np.array(np.nan)
    if not np.isfinite(vector).all():
        raise UserError(f"{where}: not all of these values are finite numbers. Write a word and its numbers a line.")
    return vector


def _text_rows(file: io.BufferedIOBase, path: Path) -> Iterator[tuple[int, bytes, list[bytes]]]:
    size = 0
    for number, line in enumerate(file, 1):
        fields = (line.removeprefix(b"\xef\xbb\xbf") if number == 1 else line).split()
        if not fields:
            continue
        if not size and _is_header(fields):
            size = int(fields[1])
            continue
        size = size or len(fields) - 1
        # A few published words hold spaces. A number in such a word is a row of another size.
        word = fields[: len(fields) - size]
        values = fields[len(fields) - size :]
        if not size or len(fields) <= size or (len(word) > 1 and _DECIMAL.fullmatch(word[-1])):
            raise UserError(
                f"{path}:{number}: {quoted(line.decode(errors='replace').strip())} is not a word and "
                f"{size or 'its'} numbers. Give every line the same number of values, separated by spaces."
            )
        yield number, b" ".join(word), values


def _binary_rows(file: io.BufferedIOBase, path: Path) -> Iterator[tuple[int, bytes, np.ndarray]]:
    header = file.readline(100).split()
    if not _is_header(header) or int(header[1]) > 16384:
        raise UserError(f"{path}:1: this is not word2vec's binary format. For fastText, use the .vec file.")
    count, size = map(int, header)
    for index in range(count):
        word = b"".join(iter(lambda: file.read(1).strip(b" "), b""))
        values = file.read(4 * size)
        if len(values) < 4 * size:
            raise EOFError(f"it ends after {index:,} of {count:,} words")
        yield index + 2, word.lstrip(b"\n"), np.frombuffer(values, "<f4")


def _is_header(fields: list[bytes]) -> bool:
    """Whether a first line gives the number of words and their size."""
    return len(fields) == 2 and all(field.isdigit() and int(field) for field in fields)
