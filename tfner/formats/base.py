"""The types that every reader and writer works with."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

from tfner.core.files import files_in, is_text, read_lines
from tfner.core.messages import UserError, counted, log, quoted
from tfner.core.settings import Options, option
from tfner.corpus.alignment import UNITS
from tfner.corpus.records import Record
from tfner.corpus.schemes import SCHEMES
from tfner.formats.containers import cells, csv_tables, json_files, tables, workbooks
from tfner.formats.containers.json_files import Objects
from tfner.formats.containers.tables import HeaderTest, Table

_PART_CHARACTERS = 500_000  # A part of this size is enough to detect a file's columns and tag scheme.
_Item = TypeVar("_Item")


class ReaderOptions(Options):
    """The settings that a reader sees. `options.ReadOptions` adds the names of the formats, which need the readers."""

    format: str = option("auto", "Format of the input.")
    encoding: str = option("utf-8", "Encoding of the input.")
    tag_column: int | None = option(None, "Column of the tags, from 1. Default: recognised.", least=1)
    word_column: int | None = option(None, "Column of the words, from 1. Default: recognised.", least=1)
    labels: tuple[str, ...] = option(
        (), "Names of the integer tags 0, 1, 2, ..., as in O,B-PER,I-PER; or typed types that look like links."
    )
    offset_unit: str = option("auto", "What offsets count; auto is the unit that fits.", choices=("auto", *UNITS))

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            "".encode(self.encoding)
        except (LookupError, ValueError):
            raise UserError(f"--encoding is {quoted(self.encoding)}; name one such as utf-8 or latin-1.") from None


@dataclasses.dataclass
class Source:
    """A file or folder to read, and how to read it. A reader takes its `lines`, its `objects` or a `table` in it."""

    path: Path
    options: ReaderOptions
    streaming: bool = False  # Whether memory must stay bounded. See `parts`.
    texts_only: bool = False  # Whether the caller drops the labels, so that a reader need not find any.
    rows: Sequence[dict[str, Any]] | None = None  # A caller's table, for which `path` is only a name.
    seen: dict[str, dict[str, Any]] | None = None  # If given, it collects each object that is read, by its place.

    @functools.cached_property
    def start(self) -> list[str]:
        """Returns the first 200 lines that are not blank."""
        return list(itertools.islice(filter(str.strip, self.lines()), 200))

    @property
    def first_line(self) -> str:
        return self.start[0] if self.start else ""

    @functools.cached_property
    def is_table(self) -> bool:
        """Returns whether this is a table whose cells have types, and so not CSV."""
        return self.rows is not None or tables.is_typed_table(self.path)

    @functools.cached_property
    def has_csv_rows(self) -> bool:
        """Returns whether this is a text file that starts as a table with a column of texts or words."""
        return not self.is_table and self.table_of_objects() is not None

    def lines(self, *, keep_ends: bool = False) -> Iterator[str]:
        """Yields the lines of a text file. A column file or typed examples may also have been pasted into a sheet."""
        if workbooks.is_workbook(self.path):
            end = "\n" if keep_ends else ""
            return ("\t".join(map(cells.as_text, row)) + end for row in workbooks.read_sheet(self.path))
        return read_lines(self.path, self.options.encoding, keep_ends=keep_ends)

    def table(self, fits: HeaderTest, delimiters: str = tables.DELIMITERS) -> Table | None:
        """Returns the table below the first header that `fits`."""
        return tables.find_table(
            self.path, fits, self.options.encoding, rows=self.rows, delimiters=delimiters, may_be_dump=False
        )

    def table_of_objects(self) -> Table | None:
        """Returns the table whose rows are the `objects`, or None if those are JSON."""
        if self.is_table:
            return tables.open_table(self.path, _names_texts, rows=self.rows)
        if not self.path.is_file() or json_files.is_zip(self.path) or self.first_line.lstrip().startswith(("{", "[")):
            return None
        table = tables.find_table(
            self.path, lambda header: _names_texts(header) and tables.count_filled(header) > 1, self.options.encoding
        )
        first = next(self.lines(), "")
        if not table and first.count("\t") == 1 and " " in first.strip().partition("\t")[2]:  # These need no header.
            lines = csv_tables.with_csv_quoting(self.lines(keep_ends=True), 2)
            return tables.CsvTable(self.path, ["sentence", "tags"], csv_tables.Dialect("\t"), lines)
        return table

    def objects(self) -> Objects:
        """Yields each JSON object, or each row of a table, after its `file:line`."""
        for where, value in itertools.chain.from_iterable(self.objects_by_file()):
            if self.seen is not None:
                self.seen[where] = value
            yield where, value

    def objects_by_file(self) -> Iterable[Objects]:
        if self.is_table or self.has_csv_rows:
            table = self.table_of_objects()
            return [table.objects()] if table else []
        return json_files.objects_by_file(self.path, self.options.encoding)

    def files(self, *suffixes: str) -> list[Path]:
        """Returns the file, or those at any depth of the folder that have one of these suffixes."""
        return files_in(self.path, *suffixes) if self.path.is_dir() else [self.path]

    def name_of(self, file: Path) -> str:
        """Returns the path of one of the source's files, relative to its folder."""
        return file.relative_to(self.path if self.path.is_dir() else self.path.parent).as_posix()

    def parts(
        self, items: Iterable[_Item], may_end: Callable[[_Item], bool] = lambda _: True
    ) -> Iterator[tuple[int, Iterable[_Item]]]:
        """Yields `items` in parts, each with the number of its first item. There is one part unless streaming."""
        first = 1
        if not self.streaming:
            yield first, items
            return
        size = 0
        full: list[_Item] = []  # It is held back, so that a short remainder can join it.
        growing: list[_Item] = []
        for item in items:
            growing.append(item)
            size += len(str(item))
            if size >= _PART_CHARACTERS and may_end(item):
                if full:
                    yield first, full
                first += len(full)
                full = growing
                growing = []
                size = 0
        yield first, full + growing


def _names_texts(header: list[str]) -> bool:
    return any(map(cells.is_text_heading, header))


class Skipped(Record):
    """A text whose annotation does not count, such as a cancelled one. Its `error` gives the reason."""


class Shared(NamedTuple):
    """What an input says about all of its records, for the writers whose format has a place for it."""

    tag_names: Sequence[str] = ()  # The names of the tags 0, 1, 2, ...
    word_lists: Mapping[tuple[str, str], list[str]] = {}  # Rasa's synonyms, regexes and lookups, by kind and name.


def warn_left_out(places: Sequence[str], noun: str, reason: str = "") -> None:
    """Counts the records that a writer has left out, if there are any."""
    if places:
        log.warning(f"Left out {counted(len(places), noun)}{reason}, first {places[0]}.")


def well_formed(records: Iterable[Record], reason: str) -> Iterator[Record]:
    """Leaves out and counts the records whose text holds half of a surrogate pair."""
    left_out = []
    for record in records:
        if is_text(record.text):
            yield record
        else:
            left_out.append(record.where)
    warn_left_out(left_out, "malformed text", f", which {reason}")


def kept_columns(record: Record, taken: Collection[str]) -> dict[str, Any]:
    """Returns the input's other columns. One whose name the output has `taken` gets the prefix input_."""
    extra = record.extra or {}
    kept = {}
    for name, value in extra.items():
        renamed = name
        while renamed.casefold() in taken or (renamed != name and renamed in extra):
            renamed = f"input_{renamed}"
        kept[renamed] = value
    return kept


def binary_of(file: IO[str]) -> IO[bytes]:
    """Returns the stream of bytes under an open text file."""
    return file.buffer  # type: ignore[attr-defined]


class WriterOptions(Options):
    """The settings that a writer sees. `options.WriteOptions` adds the names of the formats, which need the writers."""

    to: str = option("auto", "Format to write.")
    scheme: str = option("auto", "Scheme of a column file's tags; auto is bio.", choices=("auto", *SCHEMES))
    from_name: str = option("label", "For Label Studio: the name of the <Labels> tag.")
    to_name: str = option("text", "For Label Studio: the name of the <Text> tag.")

    @property
    def tag_scheme(self) -> str:
        return "bio" if self.scheme == "auto" else self.scheme


class Target(NamedTuple):
    """An open file to write, and how to write it."""

    file: IO[str]
    path: Path | None  # None is standard output.
    options: WriterOptions
    shared: Shared = Shared()
