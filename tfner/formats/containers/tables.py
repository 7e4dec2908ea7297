"""The one reader of tables: CSV and TSV, workbooks, Parquet, Arrow, saved datasets, and rows in memory.

`open_table` finds the header, and returns a `Table`, which gives the same rows in three forms:

    rows()       dicts of the cells as the file types them, for texts to tag
    text_rows()  lists of strings, for formats that have a word or an entity in each row
    objects()    dicts like those of a JSON file, for formats that have a record in each row
"""

import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tfner.core.files import read_lines
from tfner.core.messages import UserError
from tfner.formats.containers import arrow_files, csv_tables, workbooks
from tfner.formats.containers.cells import as_text, parsed_cell, with_parsed_cells
from tfner.formats.containers.fences import is_fence
from tfner.formats.containers.json_files import Objects

HEADER_ROWS = 10  # The header is among this many first rows. A title, or Excel's "sep=;", may come above it.
DELIMITERS = ",;|\t"
_MAX_HEADER_CHARACTERS = 100_000
_PADDING = " \t\xa0\ufeff"
_Body = Iterator[tuple[range, list[Any]]]
HeaderTest = Callable[[list[str]], bool]  # Whether a row, as `folded` gives it, is the header that a caller looks for.


class Table:
    """A header, and the rows below it, which can be read only once.

    Attributes:
        name: What messages call the table.
        header: The header's cells, without padding and in lower case.
        names: The same as the table spells them, and made distinct. They are the keys of `rows`.
        line: The number of the header's line or row. It is 0 if the header is no row, as in Parquet.
    """

    def __init__(self, name: object, header: Sequence[str], line: int = 0) -> None:
        self.name = name
        self.header = folded(header)
        self.names = _distinct(header)
        self.line = line

    def rows(self, columns: Collection[str] | None = None) -> Objects:
        """Yields each row that is not blank, after its `file:number`. Given `columns`, it may leave the others out."""
        raise NotImplementedError

    def text_rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yields the number and the cells of each row, blank or not. It has a string for each column."""
        for number, (_, row) in enumerate(self.rows(), 1):
            yield number, [as_text(row.get(name)) for name in self.names]

    def objects(self) -> Objects:
        """Like `rows`, with each cell that spells a list or a mapping parsed."""
        return with_parsed_cells(self.rows())


class MemoryTable(Table):
    """A caller's rows, such as those of a DataFrame."""

    def __init__(self, name: object, rows: Sequence[dict[str, Any]]) -> None:
        super().__init__(name, list(rows[0]))
        self.names = list(rows[0])
        self._rows = rows

    def rows(self, columns: Collection[str] | None = None) -> Objects:
        return ((f"{self.name}:{number}", row) for number, row in enumerate(self._rows, 1))


class ArrowTable(Table):
    """A Parquet or Arrow file, a folder of its parts, or a saved dataset."""

    def __init__(self, path: Path) -> None:
        names = arrow_files.schema_of(path).names
        super().__init__(path, names)
        self.names = names
        self._path = path

    def rows(self, columns: Collection[str] | None = None, *, as_scalars: bool = False) -> Objects:
        """With `as_scalars` the cells are Arrow's scalars, which keep their exact types when they are written."""
        return arrow_files.read_rows(self._path, columns, as_scalars=as_scalars)


class Spreadsheet(Table):
    """A table whose header is one of its rows. The keys of its `objects` are in lower case.

    Attributes:
        above: The cells of the rows above the header, such as a title.
        min_cells: A row that is not blank and has fewer cells is an error.
    """

    def __init__(self, name: object, header: Sequence[Any], body: _Body, above: Sequence[list[Any]] | None) -> None:
        """`above` is None if the header is not in the file."""
        super().__init__(name, list(map(as_text, header)), 0 if above is None else len(above) + 1)
        self.above = above or []
        self.min_cells = 0
        self._top = [] if above is None else [*above, list(header)]
        self._body = body

    def all_rows(self) -> _Body:
        """Yields every row from the first, with the numbers of its lines, and its cells as the file has them."""
        for number, cells in enumerate(self._top, 1):
            yield range(number, number + 1), cells
        width = len(self.header)
        for numbers, cells in self._body:
            is_long = len(cells) > width and not is_blank(cells[width:])
            if is_long or (len(cells) < self.min_cells and not is_blank(cells)):
                raise UserError(
                    f"{self.name}:{numbers.start}: the row has {len(cells)} fields and the header has {width}. "
                    "Put quotes around a cell that holds the separator or a line break."
                )
            yield numbers, cells

    def is_header(self, cells: Sequence[Any]) -> bool:
        """Returns whether a row repeats the header, as it does where files were joined."""
        return len(self.header) > 1 and folded(cells[:1]) == self.header[:1] and folded(cells) == self.header

    def rows(self, columns: Collection[str] | None = None) -> Objects:
        for number, cells in self._data_rows():
            if not is_blank(cells):
                yield f"{self.name}:{number}", dict(zip(self.names, cells, strict=True))

    def text_rows(self) -> Iterator[tuple[int, list[str]]]:
        for number, cells in self._data_rows():
            yield number, list(map(as_text, cells))

    def objects(self) -> Objects:
        for number, cells in self.text_rows():
            if not is_blank(cells) and not is_fence("".join(cells)):
                row = {name: parsed_cell(name, cell) for name, cell in zip(self.header, cells, strict=True)}
                yield f"{self.name}:{number}", row

    def _data_rows(self) -> Iterator[tuple[int, list[Any]]]:
        width = len(self.header)
        for numbers, cells in self.all_rows():
            if numbers.start > self.line and not self.is_header(cells):
                yield numbers.start, cells[:width] + [""] * (width - len(cells))


class SheetTable(Spreadsheet):
    """The `rows` of a workbook's sheet. An empty cell is None."""

    def __init__(self, name: object, rows: Sequence[list[Any]], fits: HeaderTest) -> None:
        def likelihood(index: int) -> tuple[bool, bool]:
            return fits(folded(rows[index])), count_filled(rows[index]) > 1  # A title may fit too.

        index = max(range(min(len(rows), HEADER_ROWS)), key=likelihood)
        body = ((range(number, number + 1), cells) for number, cells in enumerate(rows[index + 1 :], index + 2))
        super().__init__(name, rows[index], body, rows[:index])


class CsvTable(Spreadsheet):
    """The `lines` below a `header`. Every cell is a string."""

    def __init__(
        self,
        name: object,
        header: Sequence[str],
        dialect: csv_tables.Dialect,
        lines: Iterator[str],
        above: Sequence[list[str]] | None = None,
    ) -> None:
        super().__init__(name, header, dialect.parse(lines, name, 1 if above is None else len(above) + 2), above)
        self.dialect = dialect


def is_typed_table(path: Path) -> bool:
    """Returns whether this is a table whose cells have types, and so not CSV."""
    return arrow_files.holds_table(path) or workbooks.is_workbook(path)


def open_table(
    path: Path,
    fits: HeaderTest,
    encoding: str = "utf-8",
    *,
    rows: Sequence[dict[str, Any]] | None = None,
    delimiters: str = DELIMITERS,
    may_be_dump: bool = True,
) -> Table | None:
    """Returns the table below the first header that `fits`, or else below the likeliest one. A blank file has none.

    Args:
        path: A file, or a folder that holds one table. Any file that is no typed table is read as CSV.
        fits: The test of a header.
        encoding: That of CSV.
        rows: A table in memory, for which `path` is only a name.
        delimiters: Those that CSV may have. The one that gives most columns wins, and then the first.
        may_be_dump: Whether quote marks between tabs may be text, as in a database's dump, and not CSV's quoting.
    """
    if rows is not None:
        return MemoryTable(path, rows)
    if arrow_files.holds_table(path):
        return ArrowTable(path)
    if workbooks.is_workbook(path):
        sheet = workbooks.read_sheet(path)
        return SheetTable(path, sheet, fits) if sheet else None
    return open_csv(read_lines(path, encoding, keep_ends=True), path, fits, delimiters, may_be_dump=may_be_dump)


def find_table(path: Path, fits: HeaderTest, encoding: str = "utf-8", **settings: Any) -> Table | None:
    """Like `open_table`, but returns None if no header `fits`."""
    table = open_table(path, fits, encoding, **settings)
    return table if table and fits(table.header) else None


def open_csv(
    lines: Iterator[str], name: object, fits: HeaderTest, delimiters: str = DELIMITERS, *, may_be_dump: bool = True
) -> CsvTable | None:
    """Like `open_table`, for lines with their ends. It reads no line past a header that fits, so they may be a pipe."""
    start: list[str] = []
    headers: list[_Header] = []
    for line in itertools.islice(lines, HEADER_ROWS):
        start.append(line)
        if declared := csv_tables.declared_delimiter(line):
            delimiters = declared if declared in delimiters else delimiters
        elif line.strip() and len(line) < _MAX_HEADER_CHARACTERS and "\0" not in line:
            splits = [_Header(len(start), by, csv_tables.Dialect(by, is_spaced=True).split(line)) for by in delimiters]
            fitting = [header for header in splits if fits(folded(header.cells))]
            if fitting:
                headers = [max(fitting, key=lambda header: len(header.cells))]
                break
            headers += splits
    if not headers:
        return None
    number, delimiter, cells = max(headers, key=lambda header: count_filled(header.cells))
    header_line = start[number - 1]
    lines = itertools.chain(start[number:], lines)
    if may_be_dump and delimiter == "\t" and '"' not in header_line:
        lines = csv_tables.with_csv_quoting(lines, len(cells))
    dialect = csv_tables.Dialect(delimiter, is_spaced=f"{delimiter} " in header_line)
    above = [[] if csv_tables.declared_delimiter(line) else dialect.split(line) for line in start[: number - 1]]
    return CsvTable(name, cells, dialect, lines, above)


class _Header(NamedTuple):
    """One way to read a line of CSV as the header."""

    line: int
    delimiter: str
    cells: list[str]


def folded(cells: Sequence[Any]) -> list[str]:
    return [str(cell).strip(_PADDING).casefold() if cell is not None else "" for cell in cells]


def count_filled(cells: Sequence[Any]) -> int:
    return sum(map(bool, folded(cells)))


def is_blank(cells: Sequence[Any]) -> bool:
    return not any(cell is not None and str(cell).strip() for cell in cells)


def _distinct(header: Sequence[str]) -> list[str]:
    """Returns a name for each column: the header's own or, if that is empty or taken, one with the column's number."""
    names: dict[str, None] = {}
    for number, cell in enumerate(header, 1):
        name = cell.strip(_PADDING)
        while not name or name in names:
            name = f"{name or 'column'} {number}"
        names[name] = None
    return list(names)
