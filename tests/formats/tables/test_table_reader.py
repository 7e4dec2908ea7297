import csv

import pyarrow
import pyarrow.feather
import pyarrow.parquet
import pytest
import xlsxwriter

from tfner.formats.containers.tables import find_table, open_table

ROWS = [{"ID": 1, "Text": 'Mira, "Bo"\nleft', "Tags": '["O"]'}, {"ID": 2, "Text": "Zoë", "Tags": None}]
KINDS = ["csv", "tsv", "xlsx", "parquet", "feather", "memory"]


def has_text(header):
    return "text" in header


def saved(tmp_path, kind):
    """Returns the path of `ROWS` as another library writes them, and the keywords that open them."""
    path = tmp_path / f"table.{kind}"
    cells = [["A title"], list(ROWS[0]), *(list(row.values()) for row in ROWS)]
    if kind == "xlsx":
        with xlsxwriter.Workbook(path) as workbook:
            sheet = workbook.add_worksheet()
            for number, row in enumerate(cells):
                sheet.write_row(number, 0, row)
    elif kind in ("csv", "tsv"):
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, "excel" if kind == "csv" else "excel-tab").writerows(cells)
    elif kind == "parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), path)
    elif kind == "feather":
        pyarrow.feather.write_feather(pyarrow.Table.from_pylist(ROWS), path)
    return path, {"rows": ROWS} if kind == "memory" else {}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_table_gives_the_same_names_and_cells(tmp_path, kind):
    path, keywords = saved(tmp_path, kind)

    def table():
        return find_table(path, has_text, **keywords)

    assert (table().names, table().header) == (["ID", "Text", "Tags"], ["id", "text", "tags"])
    assert [cells for _, cells in table().text_rows()] == [["1", ROWS[0]["Text"], '["O"]'], ["2", "Zoë", ""]]
    assert [list(row.values())[1:] for _, row in table().objects()] == [[ROWS[0]["Text"], ["O"]], ["Zoë", None]]
    if kind not in ("csv", "tsv"):
        assert [row for _, row in table().rows()] == ROWS


@pytest.mark.parametrize("kind", KINDS)
def test_without_a_header_that_fits_the_likeliest_is_there_for_a_message(tmp_path, kind):
    path, keywords = saved(tmp_path, kind)
    assert find_table(path, lambda header: "body" in header, **keywords) is None
    assert open_table(path, lambda header: "body" in header, **keywords).names == list(ROWS[0])


def test_a_cell_may_pass_the_csv_modules_limit_which_stays_as_it_was(tmp_path):
    limit = csv.field_size_limit(1000)
    try:
        (tmp_path / "a.csv").write_text(f"text\n{'x' * 2000}\n{'y' * 2000}\n")
        seen = [(len(row["text"]), csv.field_size_limit()) for _, row in open_table(tmp_path / "a.csv", any).rows()]
        assert seen == [(2000, 1000), (2000, 1000)]
    finally:
        csv.field_size_limit(limit)
