"""The types that every reader and writer works with."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple, TypeVar

from tfner.core.files import files_in, read_lines
from tfner.corpus.records import Record
from tfner.formats.containers import arrow_files, cells, json_files, workbooks
from tfner.formats.containers.csv_tables import find_table
from tfner.formats.containers.json_files import Objects

if TYPE_CHECKING:  # The options take their choices from the table of formats, which imports this module.
    from tfner.formats.options import ReadOptions, WriteOptions

_PART_CHARACTERS = 500_000  # A part of this size is enough to detect a file's columns and tag scheme.
_Item = TypeVar("_Item")


@dataclasses.dataclass
class Source:
    """A file or folder to read, and how to read it.

    A reader takes its `lines` or its `objects`. A table of any kind has both: the lines of CSV, and an object a row.
    """

    path: Path
    options: "ReadOptions"
    streaming: bool = False  # Whether memory must stay bounded. See `parts`.
    rows: Sequence[dict[str, Any]] | None = None  # A caller's table, for which `path` is only a name.
    seen: dict[str, dict[str, Any]] | None = None  # If given, it collects each object that is read, by its place.

    @functools.cached_property
    def start(self) -> list[str]:
        """Returns the first 200 lines that are not blank."""
        return list(itertools.islice(filter(str.strip, self.lines()), 200))

    @functools.cached_property
    def is_table(self) -> bool:
        """Returns whether this is a table whose cells have types, and so not CSV."""
        return self.rows is not None or arrow_files.holds_table(self.path) or workbooks.is_workbook(self.path)

    def lines(self, *, keep_ends: bool = False) -> Iterator[str]:
        if not self.is_table:
            return read_lines(self.path, self.options.encoding, keep_ends=keep_ends)
        lines = cells.as_csv_lines(self._cells())
        return lines if keep_ends else (line.removesuffix("\r\n") for line in lines)

    def _cells(self) -> Iterable[Iterable[Any]]:
        if self.rows is None and workbooks.is_workbook(self.path):
            return workbooks.read_sheet(self.path)
        names = arrow_files.column_names(self.path) if self.rows is None else list(self.rows[0])
        return itertools.chain([names], (map(row.get, names) for _, row in self._typed_rows()))

    def _typed_rows(self) -> Objects:
        if self.rows is None:
            return arrow_files.read_rows(self.path)
        return ((f"{self.path}:{number}", row) for number, row in enumerate(self.rows, 1))

    def objects(self) -> Objects:
        for where, value in itertools.chain.from_iterable(self.objects_by_file()):
            if self.seen is not None:
                self.seen[where] = value
            yield where, value

    def objects_by_file(self) -> Iterable[Objects]:
        if self.rows is not None or arrow_files.holds_table(self.path):
            return [cells.with_parsed_cells(self._typed_rows())]
        if self.is_table or self.has_csv_rows:
            table = cells.find_text_table(self.lines(keep_ends=True), self.path, may_be_narrow=self.is_table)
            table = table or find_table(self.lines(keep_ends=True), self.path, any)  # A message will name its columns.
            return [cells.table_objects(table)] if table else []
        return json_files.objects_by_file(self.path, self.options.encoding)

    @functools.cached_property
    def has_csv_rows(self) -> bool:
        """Returns whether this is a text file that starts as a table with a column of texts."""
        if not self.path.is_file() or json_files.is_zip(self.path) or "".join(self.start[:1]).lstrip()[:1] in "{[":
            return False
        return cells.find_text_table(self.lines(keep_ends=True), self.path) is not None

    def files(self, *suffixes: str) -> list[Path]:
        """Returns the file, or those at any depth of the folder that have one of these suffixes."""
        return files_in(self.path, *suffixes) if self.path.is_dir() else [self.path]

    def name_of(self, file: Path) -> str:
        """Returns the path of one of the source's files, relative to its folder."""
        return file.relative_to(self.path if self.path.is_dir() else self.path.parent).as_posix()

    def parts(
        self, items: Iterable[_Item], size_of: Callable[[_Item], int], may_end: Callable[[_Item], bool] = lambda _: True
    ) -> Iterator[tuple[int, Iterable[_Item]]]:
        """Yields `items` in parts, each with the number of its first item. There is one part unless streaming."""
        if not self.streaming:
            yield 1, items
            return
        first, size = 1, 0
        full: list[_Item] = []  # It is held back, so that a short remainder can join it.
        growing: list[_Item] = []
        for item in items:
            growing.append(item)
            size += size_of(item)
            if size >= _PART_CHARACTERS and may_end(item):
                if full:
                    yield first, full
                first, full, growing, size = first + len(full), growing, [], 0
        yield first, full + growing


class Skipped(Record):
    """A text whose annotation does not count, such as a cancelled one. Its `error` gives the reason."""


class Shared(NamedTuple):
    """What an input says about all of its records, for the writers whose format has a place for it."""

    tag_names: Sequence[str] = ()  # The names of the tags 0, 1, 2, ...
    word_lists: Sequence[
        tuple[str, str, Sequence[str]]
    ] = ()  # Rasa's synonyms, regexes and lookups: kind, name, items.


class Target(NamedTuple):
    """An open file to write, and how to write it."""

    file: IO[str]
    path: Path | None  # None is standard output.
    options: "WriteOptions"
    shared: Shared = Shared()

    @property
    def binary(self) -> IO[bytes]:
        return binary_of(self.file)


def kept_columns(record: Record, taken: Collection[str]) -> dict[str, Any]:
    """Returns the input's other columns. One whose name the output has `taken` gets the prefix input_."""
    extra, kept = record.extra or {}, {}
    for name, value in extra.items():
        renamed = name
        while renamed.casefold() in taken or (renamed != name and renamed in extra):
            renamed = f"input_{renamed}"
        kept[renamed] = value
    return kept


def binary_of(file: IO[str]) -> IO[bytes]:
    """Returns the stream of bytes under an open text file."""
    return file.buffer  # type: ignore[attr-defined]
