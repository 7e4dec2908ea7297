"""Reads and writes the cells of an Excel workbook (.xlsx). No formula is run, and none is written."""

import contextlib
import datetime
import functools
import math
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from tfner.core.messages import UserError, listed, log, printable
from tfner.core.scratch import scratch_folder
from tfner.formats.containers import json_files
from tfner.formats.containers.cells import as_plain, as_text

MAX_CELLS = 60_000_000  # In the rectangle that holds a sheet's values, since all of it is kept in memory.
_MAX_ROWS = 1_048_576  # This limit and the next two are Excel's own.
_MAX_COLUMNS = 16_384
_MAX_CHARACTERS = 32_767
_FILLED_CELL = re.compile(rb""" r=["']([A-Za-z]+)([0-9]+)["'][^>/]*>""")
_FAR_CELL = re.compile(rb""" r=["'](?:[A-Za-z]{2}|[A-Za-z][0-9]{8}|[A-Za-z][2-9][0-9]{6})""")  # Past Z1999999.
_DATE_FORMATS = {datetime.datetime: "yyyy-mm-dd hh:mm:ss", datetime.date: "yyyy-mm-dd", datetime.time: "hh:mm:ss"}


def is_workbook(path: Path) -> bool:
    if not json_files.is_zip(path):
        return False
    with json_files.reading_zip(path), zipfile.ZipFile(path) as archive:
        return "xl/workbook.xml" in archive.namelist()


def read_sheet(path: Path) -> list[list[Any]]:
    """Returns the rows of the first visible sheet that has any, from row 1. An empty cell is None."""
    status = path.stat()
    return _read_sheet(path, status.st_ino, status.st_mtime_ns, status.st_size)


@functools.lru_cache(maxsize=1)  # Detection reads a file several times, and a workbook can only be read whole.
def _read_sheet(path: Path, *_version: int) -> list[list[Any]]:
    import python_calamine as calamine

    _check_size(path)
    try:
        with path.open("rb") as file:
            workbook = calamine.CalamineWorkbook.from_filelike(file)
        sheets = sorted(workbook.sheets_metadata, key=lambda each: each.visible != calamine.SheetVisibleEnum.Visible)
        names = [each.name for each in sheets if each.typ == calamine.SheetTypeEnum.WorkSheet]
        loaded = (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        filled = (sheet for sheet in loaded if sheet.height)
        sheet = next(filled, None)
        if sheet is None:
            return []
        rows = sheet.to_python(skip_empty_area=False)
        others = [other.name for other in filled]
    except calamine.CalamineError as error:
        raise UserError(f"{path}: cannot read the workbook ({printable(str(error))}). Save it again.") from None
    if others:
        advice = "To read another, move it to the front."
        log.warning(f"{path}: read the sheet {printable(sheet.name)}, and left out {listed(others)}. {advice}")
    return [list(map(_as_typed, row)) for row in rows]


def _as_typed(cell: Any) -> Any:
    """Returns None for an empty cell, and a whole number as an integer. Excel stores every number as a float."""
    if cell == "":
        return None
    return int(cell) if type(cell) is float and cell.is_integer() and abs(cell) < 2**53 else cell


def _check_size(path: Path) -> None:
    with json_files.reading_zip(path), zipfile.ZipFile(path) as archive:
        json_files.check_unpacked_size(path, archive.infolist())
        for content in (archive.read(name) for name in archive.namelist() if name.endswith(".xml")):
            cells = _FILLED_CELL.findall(content) if _FAR_CELL.search(content) else []
            width = max(map(_column_number, {letters for letters, _ in cells}), default=0)
            count = width * max((int(row) for _, row in cells), default=0)
            if count > MAX_CELLS:
                raise UserError(
                    f"{path}: a sheet spans {count:,} cells, and the limit is {MAX_CELLS:,}. "
                    "Delete the cells that lie far from the table."
                )


def _column_number(letters: bytes) -> int:
    return functools.reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters.upper(), 0)


@contextlib.contextmanager
def writing_sheet(file: IO[bytes]) -> Iterator[Callable[[Sequence[Any], str], None]]:
    """Yields a function that adds a row, given its cells and its place in the input. Rows wait on disk."""
    import xlsxwriter

    with scratch_folder() as folder:
        workbook = xlsxwriter.Workbook(folder / "workbook", {"constant_memory": True, "tmpdir": folder})
        sheet = workbook.add_worksheet()
        count = 0
        formats = {kind: workbook.add_format({"num_format": code}) for kind, code in _DATE_FORMATS.items()}

        def add_row(cells: Sequence[Any], where: str) -> None:
            nonlocal count
            if count == _MAX_ROWS or len(cells) > _MAX_COLUMNS:
                raise UserError(f"{where}: a sheet ends at {_MAX_ROWS:,} rows or {_MAX_COLUMNS:,} columns. Write .csv.")
            for column, cell in enumerate(map(as_plain, cells)):
                if type(cell) is bool:
                    sheet.write_boolean(count, column, cell)
                elif (type(cell) is float and math.isfinite(cell)) or (type(cell) is int and abs(cell) < 10**15):
                    sheet.write_number(count, column, cell)
                elif type(cell) in formats and not getattr(cell, "tzinfo", None) and getattr(cell, "year", 2000) > 1900:
                    sheet.write_datetime(count, column, cell, formats[type(cell)])
                elif len(text := as_text(cell)) > _MAX_CHARACTERS:
                    raise UserError(f"{where}: a cell can hold only {_MAX_CHARACTERS:,} characters. Write .csv.")
                elif text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for its own XML.
                    sheet.write_rich_string(count, column, text[:1], text[1:2], text[2:])
                elif text:
                    sheet.write_string(count, column, text)
            count += 1

        with workbook:
            yield add_row
        file.write((folder / "workbook").read_bytes())
