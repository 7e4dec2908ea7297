import datetime
import decimal
import json
import zipfile
from pathlib import Path

import openpyxl
import pandas
import pyarrow
import pyarrow.feather
import pyarrow.parquet
import pytest

import tfner
from tests.formats.samples import FOUND, SPANS, TEXTS, WORDS, jsonl
from tests.helpers import found, marked, snapshot, write
from tfner import Entity, Record, UserError
from tfner.documents.texts import read_texts
from tfner.formats.containers import arrow_writing, json_files
from tfner.formats.options import TextOptions, WriteOptions
from tfner.formats.tables.data_frame import to_frame
from tfner.formats.writing import save_records

NAMES = ["B-LOC", "O", "I-LOC", "B-PER"]
TOKENS = [[word for word, _ in row] for row in WORDS]
TAGS = [[tag for _, tag in row] for row in WORDS]
NUMBERED = {"tokens": TOKENS, "ner_tags": [list(map(NAMES.index, tags)) for tags in TAGS]}
FEATURES = {"ner_tags": {"feature": {"names": NAMES, "_type": "ClassLabel"}, "_type": "List"}}
ENTITIES = [[{"start": start, "end": end, "label": label} for start, end, label in spans] for spans in SPANS]
LAYOUTS = {
    "records": {"text": TEXTS, "entities": ENTITIES},
    "lists": {"tokens": TOKENS, "ner_tags": TAGS},
    "strings": {"sentence": TEXTS, "word_labels": list(map(",".join, TAGS))},
    "a word a row": {
        "sentence_id": [number for number, row in enumerate(WORDS) for _ in row],
        "words": [word for row in TOKENS for word in row],
        "labels": [tag for row in TAGS for tag in row],
    },
}
SAVERS = {
    "a.parquet": lambda frame, path: frame.to_parquet(path),
    "a.feather": lambda frame, path: frame.to_feather(path),
    "a.xlsx": lambda frame, path: frame.to_excel(path, engine="openpyxl"),
    "a.csv": lambda frame, path: frame.to_csv(path, index=False),
}


def workbook(path, *rows, **sheets):
    book = openpyxl.Workbook()
    for sheet, content in [(book.active, rows), *((book.create_sheet(name), each) for name, each in sheets.items())]:
        for row in content:
            sheet.append(row)
    book.save(path)
    return path


def cells(path):
    return list(openpyxl.load_workbook(path).active.values)


@pytest.mark.parametrize("name", [*SAVERS, "memory"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_is_read_from_every_kind_of_table(tmp_path, layout, name):
    data = frame = pandas.DataFrame(LAYOUTS[layout])
    if name in SAVERS:
        SAVERS[name](frame, data := tmp_path / name)
        assert [record.text for record in read_texts(data, TextOptions())] == TEXTS
    records = tfner.read(data)
    assert ([record.text for record in records], found(records)) == (TEXTS, FOUND)


def test_arrays_that_went_through_parquet_and_csv_keep_their_items(tmp_path):
    pandas.DataFrame(LAYOUTS["lists"]).to_parquet(tmp_path / "a")
    frame = pandas.read_parquet(tmp_path / "a")
    frame.to_csv(tmp_path / "a.csv")
    assert "['nobody' 'left']" in (tmp_path / "a.csv").read_text(encoding="utf-8")
    assert found(tfner.read(frame)) == found(tfner.read(tmp_path / "a.csv")) == FOUND


def test_numbered_tags_get_the_names_that_datasets_saved(tmp_path):
    table = pyarrow.table(NUMBERED)
    described = table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": FEATURES}})})
    pyarrow.parquet.write_table(described, tmp_path / "a.parquet")
    (split := tmp_path / "saved" / "train").mkdir(parents=True)
    for name in ("data-0.arrow", "cache-1.arrow"):
        with pyarrow.ipc.new_stream(str(split / name), table.schema) as stream:
            stream.write(table)
    (split / "state.json").write_text(json.dumps({"_data_files": [{"filename": "data-0.arrow"}]}))
    (split / "dataset_info.json").write_text(json.dumps({"features": FEATURES}))
    (split.parent / "dataset_dict.json").write_text('{"splits": ["train"]}')
    assert found(tfner.read(tmp_path / "a.parquet")) == found(tfner.read(split)) == FOUND
    assert [record.text for record in read_texts(split, TextOptions())] == TEXTS
    with pytest.raises(UserError, match=r"Name one of them: .*saved/train"):
        tfner.read(split.parent)
    with pytest.raises(UserError, match="number with no name"):
        tfner.read(table)


def test_a_dataset_gives_the_names_of_its_tags():
    class Dataset(list):  # What tfner uses of the class in `datasets`.
        features = type("Features", (), {"to_dict": lambda _: FEATURES})()

        def with_format(self, _):
            return self

    assert found(tfner.read(Dataset(pyarrow.table(NUMBERED).to_pylist()))) == FOUND


@pytest.mark.parametrize(
    "data",
    [
        ["😀 [Mira](PER) visits [Port Velm](LOC)", "nobody left"],
        pandas.Series(["😀 [Mira](PER) visits [Port Velm](LOC)", "nobody left"]),
        [{"text": text, "entities": spans} for text, spans in zip(TEXTS, SPANS, strict=True)],
        [(text, {"entities": spans}) for text, spans in zip(TEXTS, SPANS, strict=True)],
        [
            {"text": t, "entities": [Entity(s, e, t[s:e], k) for s, e, k in x]}
            for t, x in zip(TEXTS, SPANS, strict=True)
        ],
        pandas.DataFrame({"text": TEXTS, "entities": SPANS, "id": [None, 2.0]}),
    ],
    ids=range(6),
)
def test_labelled_data_in_memory(data):
    records = tfner.read(data)
    assert ([record.text for record in records], found(records)) == (TEXTS, FOUND)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"train": [], "test": []}, "one split"),
        (["[Mira](PER)", "[Oslo] (LOC)"], "data:2: .*broken mark"),
        (["[Mira](PER)", {"text": "a"}], "data:1 is .*only strings"),
        (pandas.DataFrame({"text": ["Mira"], "marks": [[(0, 4, "PER")]]}), "under 'marks'"),
    ],
)
def test_other_data_in_memory_is_refused(data, message):
    with pytest.raises(UserError, match=message):
        tfner.read(data)


def test_results_become_a_frame(tagger):
    frame = to_frame(tagger.tag(["5 : nothing happened .", "7 : Mira visits Oslo ."]))
    assert frame[["record", "entity", "label"]].fillna("").values.tolist() == [
        [0, "", ""],
        [1, "Mira", "PER"],
        [1, "Oslo", "LOC"],
    ]
    assert [row.text[row.start : row.end] for row in frame.dropna(subset="label").itertuples()] == ["Mira", "Oslo"]
    assert to_frame([Record("", id="a", error="too long")])[["id", "error"]].values.tolist() == [["a", "too long"]]


OTHERS = {
    "small": pyarrow.array([1, None], pyarrow.int8()),
    "when": pyarrow.array([None, 1], pyarrow.timestamp("ns", "UTC")),
    "price": pyarrow.array([decimal.Decimal("1.10"), None]),
    "nested": pyarrow.array([None, [{"a": 1}]]),
    "entities": pyarrow.array(["old", "older"]),
}


def test_tag_keeps_the_other_columns_and_their_types(command, model_dir, monkeypatch):
    monkeypatch.setattr(arrow_writing, "_BATCH_ROWS", 1)
    pyarrow.parquet.write_table(pyarrow.table({"Body": ["7 : Mira visits Oslo .", None], **OTHERS}), "in.parquet")
    flags = [f"--model_dir={model_dir}", "--input=in.parquet", "--text_field=body"]
    status, _, error = command("tag", *flags, "--keep_columns", "--output=out.parquet")
    table = pyarrow.parquet.read_table("out.parquet").rename_columns(
        {"entities": "found", "input_entities": "entities"}
    )
    assert table.select(OTHERS).equals(pyarrow.table(OTHERS))
    assert [entity["text"] for entity in table["found"][0].as_py()] == ["Mira", "Oslo"]
    assert status == 1 and "in.parquet:2" in error and table["error"].is_valid().to_pylist() == [False, True]
    assert json.loads(command("tag", *flags, "--keep_columns")[1].splitlines()[0])["price"] == "1.10"
    assert "price" not in command("tag", *flags)[1]
    assert "no place for them" in command("tag", *flags, "--keep_columns", "--to=conll")[2]


@pytest.mark.parametrize("name", ["o.csv", "o.xlsx"])
def test_kept_tags_are_not_read_back_in_place_of_the_entities(tmp_path, name):
    record = Record("to Oslo", (Entity(3, 7, "Oslo", "LOC"),), extra={"tokens": ["to", "Oslo"], "ner_tags": ["O", "O"]})
    save_records([record], tmp_path / name, WriteOptions())
    assert tfner.read(tmp_path / name) == [record]


def test_columns_that_change_between_batches_are_all_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(arrow_writing, "_BATCH_ROWS", 1)
    rows = [{"id": 1, "n": 1, "meta": {"a": 1}}, {"id": "b", "n": 1.5, "meta": {"b": "x"}, "late": {}}]
    (tmp_path / "in.jsonl").write_text(jsonl(*({"text": "x"} | row for row in rows)))
    save_records(
        read_texts(tmp_path / "in.jsonl", TextOptions(keep_columns=True)), tmp_path / "o.arrow", WriteOptions()
    )
    assert pyarrow.feather.read_table(tmp_path / "o.arrow").select(["id", "n", "meta", "late"]).to_pydict() == {
        "id": ["1", "b"],
        "n": [1, 1.5],
        "meta": [{"a": 1, "b": None}, {"a": None, "b": "x"}],
        "late": [None, "{}"],
    }


def test_parquet_is_read_a_little_at_a_time(tmp_path):
    texts = [f"{number:0200}" for number in range(100_000)]
    pyarrow.parquet.write_table(pyarrow.table({"text": texts}), tmp_path / "a", compression="none")
    before, records = pyarrow.total_allocated_bytes(), read_texts(tmp_path / "a", TextOptions())
    peak = max(pyarrow.total_allocated_bytes() for _ in records)
    assert 0 < peak - before < (tmp_path / "a").stat().st_size / 3


def test_a_workbook_keeps_its_values_and_names_its_other_sheets(tmp_path, capsys):
    day = datetime.datetime(2024, 2, 3)
    rows = [["Notes"], [], ["ID", "Text", "Label", None], [1, "a\nb", 2.5, day], [], [2, 17, "x"]]
    texts = read_texts(workbook(tmp_path / "a.xlsx", *rows, Old=[["c"]]), TextOptions(keep_columns=True))
    save_records(texts, tmp_path / "b.xlsx", WriteOptions())
    assert [row[8:] for row in cells(tmp_path / "b.xlsx")] == [
        ("text", "input_Label", "column 4"),
        ("a\nb", 2.5, day),
        ("17", "x", None),
    ]
    assert "left out Old" in capsys.readouterr().err


def test_no_cell_of_a_workbook_is_a_formula(tmp_path):
    texts = ["=1+1", "+1", "-1", "@SUM(1)", "{=A1}", "https://example.org", "<r><t>x</t></r>", "007"]
    records = [Record(text, (Entity(0, len(text), text, text),), id=text, extra={text: text}) for text in texts]
    save_records(records, tmp_path / "a.xlsx", WriteOptions())
    sheet = openpyxl.load_workbook(tmp_path / "a.xlsx").active
    assert {cell.data_type for row in sheet for cell in row} == {"s", "n"}
    assert [(row[1], row[4], row[5], row[8]) for row in list(sheet.values)[1:]] == [(text,) * 4 for text in texts]
    assert tfner.read(tmp_path / "a.xlsx") == records


def test_a_workbook_past_a_limit_is_refused(tmp_path, monkeypatch):
    with pytest.raises(UserError, match="32,767 characters"):
        save_records([Record("a" * 40_000)], tmp_path / "a.xlsx", WriteOptions())
    assert not list(tmp_path.iterdir())
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "text"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(UserError, match="spans 17,179,869,184 cells"):
        tfner.read(tmp_path / "a.xlsx")
    monkeypatch.setattr(json_files, "MAX_ZIP_BYTES", 100)
    with pytest.raises(UserError, match="the limit is 100"):
        tfner.read(tmp_path / "a.xlsx")


def test_a_workbooks_xml_does_not_expand(tmp_path):
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    with (
        zipfile.ZipFile(workbook(tmp_path / "a", ["text"], ["Mira"])) as old,
        zipfile.ZipFile(tmp_path / "b", "w") as new,
    ):
        for name in old.namelist():
            content = old.read(name).decode()
            bomb = f'<!DOCTYPE x [<!ENTITY e0 "ha">{entities}]>' + content.replace("Mira", "&e9;")
            new.writestr(name, bomb if "Mira" in content else content)
    with pytest.raises(UserError, match="cannot read the workbook"):
        tfner.read(tmp_path / "b")


@pytest.mark.parametrize("to", ["parquet", "arrow", "xlsx"])
def test_a_table_that_is_cut_short_gives_a_message(tmp_path, to):
    save_records([marked("[Mira](PER) left")], path := tmp_path / f"a.{to}", WriteOptions())
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(UserError, match="cannot read the"):
        tfner.read(path)


def test_a_saved_dataset_has_named_tags_and_replaces_only_its_like(command):
    write(Path("in.jsonl"), [marked("[Mira Holt](PER) left."), Record("new")])
    flags = ["convert", "--input=in.jsonl", "--to=datasets", "--output=out"]
    assert command(*flags)[0] == 0
    table = pyarrow.ipc.open_stream("out/data-00000-of-00001.arrow").read_all()
    first, second = table.to_pylist()
    assert first["tokens"] == ["Mira", "Holt", "left", "."] and second["ner_tags"] is None
    assert first["ner_tags"] == ["B-PER", "I-PER", "O", "O"]
    assert "--overwrite" in command(*flags)[2] and command(*flags, "--overwrite")[0] == 0
    assert "is an input" in command(*flags, "--input=out", "--overwrite")[2]
    Path("out/notes.txt").touch()
    before = snapshot(Path("out"))
    assert command(*flags, "--overwrite")[0] == 1 and snapshot(Path("out")) == before


def test_redact_gives_back_the_kind_of_table_that_it_got(command, model_dir):
    text = "7 : Mira visits Oslo ."
    columns = {"text": pyarrow.array([text, None]).dictionary_encode(), "copy": [[text], []], "tokens": [["Mira"], []]}
    pyarrow.parquet.write_table(
        pyarrow.table(columns | OTHERS, metadata={"note": text}), "a.parquet", compression="none"
    )
    assert command("redact", f"--model_dir={model_dir}", "--input=a.parquet", "--output=b.parquet")[0] == 0
    table, hidden = pyarrow.parquet.read_table("b.parquet"), "7 : [PER] visits [LOC] ."
    assert table.select(columns).to_pydict() == {"text": [hidden, None], "copy": [[hidden], []], "tokens": [None, []]}
    assert table.select(OTHERS).equals(pyarrow.table(OTHERS)) and b"note" not in (table.schema.metadata or {})

    workbook("a.xlsx", [text], ["n", "text"], [1, text], Other=[[text]])
    assert command("redact", f"--model_dir={model_dir}", "--input=a.xlsx", "--output=b.xlsx")[0] == 0
    assert cells("b.xlsx") == [(hidden, None), ("n", "text"), (1, hidden)]
    with zipfile.ZipFile("b.xlsx") as archive:
        assert not any(b"Mira" in archive.read(name) for name in archive.namelist())


@pytest.mark.parametrize(
    ("columns", "output", "message"),
    [
        ({"text": ["Mira"]}, "b.csv", "same kind"),
        ({"text": ["a"], "Mira": [1]}, "b.parquet --text_field=body", "none of that name"),
        ({"body": [["Mira"]]}, "b.parquet --text_field=body", "not a string"),
    ],
)
def test_redact_writes_no_table_that_it_does_not_understand(command, model_dir, columns, output, message):
    pyarrow.parquet.write_table(pyarrow.table(columns), "a.parquet")
    status, _, error = command("redact", f"--model_dir={model_dir}", "--input=a.parquet", *f"--output={output}".split())
    assert status == 1 and message in error and "Mira" not in error and list(Path().iterdir()) == [Path("a.parquet")]


def test_lists_that_are_spelled_as_strings_are_read_in_any_table(tmp_path):
    frame = pandas.DataFrame({"text": TEXTS, "entities": list(map(str, ENTITIES))})
    frame.to_parquet(tmp_path / "a.parquet")
    assert found(tfner.read(frame)) == found(tfner.read(tmp_path / "a.parquet")) == FOUND


def test_a_frame_of_results_reads_back_without_new_negative_examples():
    records = [Record("none", (), id=3), Record("open", None), Record("long", None, error="too long")]
    back = tfner.read(to_frame(records))
    assert [(each.id, each.entities) for each in back] == [("3", ()), (None, None), (None, None)]
    with pytest.raises(UserError, match="a list of entities for each text"):
        to_frame([Entity(0, 4, "Mira", "PER")])


def test_nan_becomes_null_in_jsonl(tmp_path):
    table = pyarrow.table({"text": ["Mira"], "id": [float("nan")], "vector": [[float("nan")]]})
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    save_records(read_texts(tmp_path / "a.parquet", TextOptions(keep_columns=True)), tmp_path / "b", WriteOptions())
    assert json.loads((tmp_path / "b").read_text()) == {"text": "Mira", "vector": [None]}


def test_a_sheet_without_a_known_column_is_not_called_empty(tmp_path):
    pandas.DataFrame({"body": ["Mira left"], "who": ["Mira"]}).to_excel(tmp_path / "a.xlsx", index=False)
    with pytest.raises(UserError, match="'body', 'who'"):
        tfner.read(tmp_path / "a.xlsx")
