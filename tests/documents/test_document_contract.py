"""What every row of `KINDS` must do. A new kind needs a row in `SAMPLES`."""

import json
import random

import openpyxl
import pandas
import pytest

from tfner import Record, UserError
from tfner.documents.registry import KINDS, open_document
from tfner.documents.rewriting import Rewriting
from tfner.documents.texts import read_texts
from tfner.formats.options import RewriteOptions, TextOptions

TEXTS = ['Mira met "Zoë", twice', "nobody left"]
FRAME = pandas.DataFrame({"id": ["a", "b"], "Text": TEXTS, "n": [1, 2]})


def save_text(content):
    return lambda path: path.write_text(content, encoding="utf-8")


def sheet_values(path):
    return list(openpyxl.load_workbook(path).active.values)


def text_of(path):
    return path.read_bytes().decode()


# For each kind: a file's name, a function that saves `TEXTS` in it, their context, and a reader that is not tfner's.
SAMPLES = {
    "text": ("a.txt", save_text("\n".join(TEXTS)), "", text_of),
    "document": ("a.txt", save_text("\n".join(TEXTS)), "", text_of),
    "jsonl": ("a.jsonl", save_text("".join(json.dumps({"text": text}) + "\n" for text in TEXTS)), "text", text_of),
    "csv": ("a.csv", lambda path: FRAME.to_csv(path, index=False), "Text", text_of),
    "workbook": ("a.xlsx", lambda path: FRAME.to_excel(path, index=False), "Text", sheet_values),
    "arrow": ("a.parquet", FRAME.to_parquet, "Text", lambda path: pandas.read_parquet(path).to_dict("records")),
}
NAMED_BY_FLAG = ("text", "document")  # For other kinds, the file alone decides.


@pytest.fixture(params=[kind.kind for kind in KINDS])
def kind(request):
    assert request.param in SAMPLES, f"Add a small file of the kind {request.param} to SAMPLES in {__file__}."
    return request.param


@pytest.fixture
def path(kind, tmp_path):
    name, save, _, _ = SAMPLES[kind]
    save(tmp_path / name)
    return tmp_path / name


@pytest.fixture
def format(kind):
    return kind if kind in NAMED_BY_FLAG else "auto"


def rewrite(path, format, change):
    output = path.with_stem("out")
    rewriting = Rewriting(path, output, RewriteOptions(format=format), overwrite=True)
    rewriting.run(lambda records: (Record(change(record.text)) for record in records))
    return output


def test_a_sample_is_of_its_kind_and_its_texts_have_their_context(kind, path, format):
    document = open_document(path, TextOptions(format=format))
    contexts = {context for block in document.blocks() for context, value in block.parts if "Mira" in str(value)}
    assert (document.kind, contexts) == (kind, {SAMPLES[kind][2]})


def test_tagging_and_redaction_see_the_same_texts(path, format):
    seen = []
    rewrite(path, format, lambda text: seen.append(text) or text)
    records = list(read_texts(path, TextOptions(format=format)))
    assert [record.text for record in records] == list(filter(None, seen))
    assert "\n".join(record.text for record in records) == "\n".join(TEXTS)
    assert all(record.where.startswith(str(path)) for record in records)


@pytest.mark.parametrize("name", ["Mira", "[PER]"])
def test_other_software_reads_the_output_as_the_input_with_only_the_edit(kind, path, format, name):
    read = SAMPLES[kind][3]
    output = rewrite(path, format, lambda text: text.replace("Mira", name))
    assert repr(read(output)) == repr(read(path)).replace("Mira", name)


def test_a_damaged_file_gives_a_result_or_a_message_that_does_not_quote_it(path, format):
    chooser = random.Random(0)
    whole = path.read_bytes()
    for _ in range(30):
        start = chooser.randrange(len(whole))
        path.write_bytes(whole[:start] + whole[start + chooser.choice([1, 5, len(whole)]) :])
        try:
            rewrite(path, format, str)
        except UserError as error:
            assert "Mira" not in str(error)
