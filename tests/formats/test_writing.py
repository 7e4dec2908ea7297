import csv
import dataclasses
import gzip
import io
import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import tfner
from tests.helpers import found, marked, travel, write
from tfner import Entity, Record
from tfner.formats.options import WriteOptions
from tfner.formats.writing import write_records

WORDS = st.sampled_from(
    ["Mira", "😀", "e\u0301", "👩\u200d🔬", "北京", "=1+1", "'=", "'", '"', ",", "[a](B)", "\\", "-", "None"]
)
LABELS = st.sampled_from([None, None, "PER", "Job Title", "Ω-x"])


@st.composite
def records(draw, gaps):
    text, entities = "", []
    for word, label in [(draw(WORDS), "PER"), *draw(st.lists(st.tuples(WORDS, LABELS), max_size=6))][
        draw(st.booleans()) :
    ]:
        text += draw(st.sampled_from(gaps)) if text else ""
        if label:
            word += draw(st.sampled_from(["", gaps[-1] + "x"]))
            entities.append(Entity(len(text), len(text) + len(word), word, label))
        text += word
    return Record(text or "x", tuple(entities))


def written(originals, **options):
    file = io.StringIO()
    write_records(originals, file, Path("out"), WriteOptions(**options))
    return file.getvalue()


@pytest.mark.parametrize("to", ["jsonl", "csv", "doccano", "label_studio", "typed"])
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(drawn=st.data())
def test_records_survive_a_writer_and_its_reader(read, to, drawn):
    gaps = [" ", "\t", "\u2028", '\n"""\n', "\r", "\n\n", "\r\n"]
    originals = [marked("[Mira](PER) left"), *drawn.draw(st.lists(records(gaps), max_size=4))]
    if to != "typed":
        originals = [
            dataclasses.replace(record, id=f"={number}") for number, record in enumerate([*originals, Record("new")])
        ]
    kind = "label_studio_predictions" if to == "label_studio" else "auto"
    assert read(written(originals, to=to), format=kind) == originals


@pytest.mark.parametrize("scheme", ["bio", "iobes", "iob1", "bilou", "bmes"])
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=30)
@given(originals=st.lists(records([" ", "\r\n"]), max_size=4))
def test_a_column_file_keeps_all_but_the_white_space(read, scheme, originals):
    def squeezed(records):
        return [("".join(r.text.split()), [("".join(e.text.split()), e.label) for e in r.entities]) for r in records]

    originals = [marked("then [Mira Holt](PER) left"), *originals]
    assert squeezed(read(written(originals, scheme=scheme))) == squeezed(originals)


def test_no_cell_of_a_csv_is_a_formula():
    entities = (Entity(0, 4, "=1+1", "@SUM(1)", 0.5), Entity(5, 7, "-2", "+x"))
    text = written([Record("=1+1 -2", entities, id="\t=id"), Record(" =2", error="=3")], to="csv")
    rows = list(csv.reader(io.StringIO(text.removeprefix("\ufeff"))))
    assert rows[1] == ["1", "'\t=id", "0", "4", "'=1+1", "'@SUM(1)", "0.5", "", "'=1+1 -2"]
    assert not [cell for row in rows for cell in row if cell.strip().startswith(tuple("=+-@"))]


def test_pre_annotations_are_as_the_tools_import_them():
    originals = [Record("😀 Mira", (Entity(2, 6, "Mira", "PER", 0.5),))]
    assert json.loads(written(originals, to="doccano")).items() >= {"text": "😀 Mira", "label": [[3, 7, "PER"]]}.items()
    (task,) = json.loads(written(originals, to="label_studio", from_name="ner"))
    (result,) = task["predictions"][0]["result"]
    assert (task["data"], result["from_name"], result["to_name"]) == ({"text": "😀 Mira"}, "ner", "text")
    assert result["value"] == {"start": 2, "end": 6, "text": "Mira", "labels": ["PER"]}
    assert json.loads(written([], to="label_studio")) == []


@pytest.mark.parametrize("flag", ["--to=label_studio", "--to=doccano", "--to=csv"])
def test_what_tag_writes_can_be_scored(command, model_dir, flag):
    gold = [marked("7 : [Mira](PER) visits [Oslo](LOC) ."), marked("8 : nothing happened .")]
    write(Path("gold.jsonl"), gold)
    assert command("tag", f"--model_dir={model_dir}", "--input=gold.jsonl", "--output=out", flag)[0] == 0
    assert json.loads(command("evaluate", "--data=gold.jsonl", "--predictions=out", "--json")[1])["f1"] == 1


@pytest.mark.parametrize("name", ["o.tsv", "o.jsonl.gz", "o.csv.gz", "o.conll.gz"])
def test_an_output_holds_what_its_name_says(command, name):
    records = travel(5)
    assert command("convert", f"--input={write(Path('in.jsonl'), records)}", f"--output={name}")[0] == 0
    content = (gzip.decompress if name.endswith(".gz") else bytes)(Path(name).read_bytes()).decode("utf-8-sig")
    assert content.startswith(
        {"tsv": "record\tid", "jsonl": '{"text"', "csv": "record,id", "conll": "864\tO"}[name.split(".")[1]]
    )
    assert found(tfner.read(name)) == found(records)
