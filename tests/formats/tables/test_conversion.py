"""A conversion keeps what the output's format can hold, and counts aloud what it cannot."""

import json
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
import yaml

import tfner
from tests.formats.samples import jsonl, save
from tests.formats.test_contract import SAMPLES
from tests.helpers import found, marked, write

MIRA = {"text": "Mira left", "entities": [{"start": 0, "end": 4, "label": "PER"}]}
RASA = """\
version: "3.1"
nlu:
- intent: book_flight
  examples: |
    - from [Berlin]{"entity": "city", "role": "departure"} to [NYC]{"entity": "city", "role": "to", "value": "New York"}
- intent: "no"
  examples: |
    - never
- lookup: city
  examples: |
    - Oslo
    - Port Velm
- regex: flight_no
  examples: |
    - [A-Z]{2}\\d{3,4}
"""


def converted(command, content, name="in.jsonl"):
    """Returns the objects that `convert` prints, and its messages."""
    save(Path(), {name: content})
    status, output, error = command("convert", f"--input={name}")
    assert status == 0, error
    return list(map(json.loads, output.splitlines())), error


def dataset(folder):
    """Returns a saved dataset's tags, and the names of its class labels if it has any."""
    table = pyarrow.ipc.open_stream(f"{folder}/data-00000-of-00001.arrow").read_all()
    described = table.schema.metadata and json.loads(table.schema.metadata[b"huggingface"])["info"]["features"]
    return table["ner_tags"].to_pylist(), described and described["ner_tags"]["feature"]["names"]


def test_parquet_keeps_its_other_columns_and_their_types(command):
    others = {"doc_id": ["a"], "split": ["train"], "small": pyarrow.array([1], pyarrow.int8())}
    entities = [[{"start": 0, "end": 4, "label": "PER", "kb_id": "Q1"}]]
    pyarrow.parquet.write_table(pyarrow.table({"text": ["Mira left"], "entities": entities} | others), "in.parquet")
    assert command("convert", "--input=in.parquet", "--output=out.parquet") == (0, "", "")
    assert command("convert", "--input=out.parquet", "--output=again.parquet") == (0, "", "")
    table = pyarrow.parquet.read_table("out.parquet")
    assert table.select(others).equals(pyarrow.table(others)) and table["input_entities"].to_pylist() == entities
    assert pyarrow.parquet.read_table("again.parquet").equals(table)


@pytest.mark.parametrize(
    ("name", "content", "kept"),
    [
        ("a.jsonl", jsonl(MIRA | {"meta": {"page": 2}, "error": "E4"}), {"meta": {"page": 2}, "input_error": "E4"}),
        ("a.jsonl", jsonl({"sentence": "Mira left", "spans": [[0, 4, "PER"]], "label": "sad"}), {"label": "sad"}),
        ("a.jsonl", jsonl({"words": ["Mira", "left"], "ner": ["B-PER", "O"], "pos": ["N", "V"]}), {"pos": ["N", "V"]}),
        ("a.jsonl", jsonl({"text": "Mira left", "tokens": ["Mira", "left"], "tags": ["B-PER", "O"]}), {}),
        ("a.csv", 'Text,Entities,Order ID,\nMira left,"[[0, 4, ""PER""]]",007,\n', {"Order ID": "007"}),
        (
            "a.json",
            '{"rasa_nlu_data": {"common_examples": [{"text": "Mira left", "intent": "tell", '
            '"entities": [{"start": 0, "end": 4, "entity": "PER"}]}]}}',
            {"intent": "tell"},
        ),
        (
            "a.json",
            '[{"data": {"text": "Mira left", "source": "mail"}, "annotations": [{"result": [{"type": "labels", '
            '"value": {"start": 0, "end": 4, "labels": ["PER"]}}]}]}]',
            {"data.source": "mail"},
        ),
    ],
    ids=range(7),
)
def test_only_the_keys_that_were_not_read_are_kept(command, name, content, kept):
    (row,), _ = converted(command, content, name=name)
    assert row.pop("entities") == [MIRA["entities"][0] | {"text": "Mira"}] and row.pop("text") == "Mira left"
    assert {key: value for key, value in row.items() if key != "tokens"} == kept


@pytest.mark.parametrize("name", [name for name in SAMPLES if name != "docbin"])
def test_what_is_kept_of_any_format_does_not_change_how_the_output_reads(command, name):
    save(Path(), SAMPLES[name])
    source, format = Path(next(iter(SAMPLES[name]))).parts[0], "auto" if name == "wifine" else name
    assert command("convert", f"--input={source}", f"--format={format}", "--output=out.jsonl")[0] == 0
    assert tfner.read("out.jsonl") == tfner.read(source, format=format)


def test_a_kept_column_is_never_read_back_as_the_labels(command):
    nobody = {"tokens": ["nobody", "left"], "ner_tags": ["O", "O"], "tags": ["B-NP", "B-VP"]}
    save(Path(), {"a.jsonl": jsonl(nobody, nobody | {"tokens": ["Mira", "left"], "ner_tags": ["B-PER", "O"]})})
    assert command("convert", "--input=a.jsonl", "--output=b.jsonl")[0] == 0
    assert found(tfner.read("b.jsonl")) == [[], [("Mira", "PER")]] and "B-VP" in Path("b.jsonl").read_text()


@pytest.mark.parametrize(
    ("to", "lost"),
    [
        ("conll", "2 of 'source', 1 of 'id', 1 of 'score'."),
        ("doccano", "2 of 'source', 1 of 'score'."),
        ("label_studio", "2 of 'source'."),
    ],
)
def test_what_a_format_cannot_hold_is_counted(command, to, lost):
    scored = {"id": 7, "entities": [MIRA["entities"][0] | {"score": 0.5}]}
    save(Path(), {"a.jsonl": jsonl(MIRA | scored | {"source": "a"}, MIRA | {"source": "b"})})
    assert f"as {to}: {lost}" in command("convert", "--input=a.jsonl", f"--to={to}")[2]


def test_what_is_not_read_is_counted(command):
    spans = [{"start": 0, "end": 4, "label": "PER", "kb_id": "Q1", "surface": "Mira"}]
    assert "not read: 1 of 'spans.kb_id'." in converted(command, jsonl({"text": "Mira left", "spans": spans}))[1]
    words = "Sentence #,Word,POS,Tag\n1,Mira,N,B-PER\n1,left,V,O\n2,Go,V,O\n"
    assert "not read: 3 of 'POS'." in converted(command, words, name="a.csv")[1]


def test_a_sample_keeps_columns_and_its_rest_has_no_labels(command):
    linked = {"entities": [MIRA["entities"][0] | {"kb_id": "Q1"}], "source": "mail"}
    save(Path(), {"a.jsonl": jsonl(MIRA | linked, {"text": "Anna left"} | linked)})
    drawn = json.loads(command("sample", "--data=a.jsonl", "--shots=1", "--rest=rest.jsonl")[1])
    assert drawn["source"] == "mail" and list(json.loads(Path("rest.jsonl").read_text())) == ["text", "source"]


def test_rasa_keeps_intents_roles_values_and_word_lists(command):
    save(Path(), {"a.yml": RASA + "responses:\n  utter_hi:\n  - text: Hi\n"})
    assert command("convert", "--input=a.yml", "--to=rasa") == (
        0,
        RASA,
        "Left out values that tfner does not read: 1 of 'responses'.\n",
    )
    assert "as parquet: 2 of 'lookup', 1 of 'regex'." in command("convert", "--input=a.yml", "--output=a.parquet")[2]
    assert command("convert", "--input=a.parquet", "--to=rasa") == (0, RASA.partition("- lookup")[0], "")


def test_rasas_markdown_becomes_yaml(command):
    save(Path(), {"a.md": "## intent:go\n- to [PV](city:Port Velm)\n## synonym:Oslo\n- OSL\n## lookup:x\ndata/x.txt\n"})
    _, output, error = command("convert", "--input=a.md", "--to=rasa")
    assert yaml.safe_load(output)["nlu"] == [
        {"intent": "go", "examples": '- to [PV]{"entity": "city", "value": "Port Velm"}\n'},
        {"synonym": "Oslo", "examples": "- OSL\n"},
    ]
    assert "1 of 'lookup without a dash'" in error


def test_brackets_that_rasa_would_take_for_a_mark_are_left_out_and_listed(command):
    texts = [
        "[Oslo] is nice",
        "Oslo is a city[1][2]",
        "see [docs](https://x.org) on Oslo",
        "[ sic Oslo",
        "[1] Oslo [2]",
    ]
    spans = [[{"start": text.index("Oslo"), "end": text.index("Oslo") + 4, "label": "LOC"}] for text in texts]
    save(Path(), {"a": jsonl(*({"text": text, "entities": each} for text, each in zip(texts, spans, strict=True)))})
    _, output, error = command("convert", "--input=a", "--to=rasa")
    assert yaml.safe_load(output)["nlu"] == [{"intent": "inform", "examples": "- [1] [Oslo](LOC) [2]\n"}]
    assert "Left out 4 texts" in error and "a:1, a:2, a:3, a:4." in error


def test_two_splits_agree_on_their_tags_though_one_lacks_a_type(command):
    write(Path("a.jsonl"), [marked("[Mira](PER) to [Oslo](LOC)")])
    write(Path("b.jsonl"), [marked("to [Oslo](LOC)")])

    def saved(name, *flags):
        assert command("convert", f"--input={name}", "--to=datasets", "--output=out", "--overwrite", *flags)[0] == 0
        return dataset("out")

    assert saved("a.jsonl") == ([["B-PER", "O", "B-LOC"]], None) and saved("b.jsonl") == ([["O", "B-LOC"]], None)
    names = ["B-PER", "I-PER", "O", "B-LOC"]
    labels = f"--labels={','.join(names)}"
    assert saved("a.jsonl", labels) == ([[0, 2, 3]], names) and saved("b.jsonl", labels) == ([[2, 3]], names)
    Path("out").rename("numbered")
    assert saved("numbered") == ([[2, 3]], names)
    assert saved("numbered", "--scheme=io") == ([[0, 2]], ["O", "I-PER", "I-LOC"])
    error = command("convert", "--input=a.jsonl", "--to=datasets", "--output=c", "--labels=O,B-PER,I-PER")[2]
    assert "'B-LOC' has no number" in error and not Path("c").exists()


def test_the_class_labels_of_the_tags_are_kept_and_other_columns_get_their_names(command):
    names = {"chunk_tags": ["O", "B-NP", "B-VP"], "ner_tags": ["O", "B-LOC", "I-LOC", "B-PER", "I-PER"]}
    features = {
        key: {"feature": {"names": each, "_type": "ClassLabel"}, "_type": "List"} for key, each in names.items()
    }
    columns = {"tokens": [["Mira", "left"]], "chunk_tags": [[1, 2]], "ner_tags": [[3, 0]]}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pyarrow.parquet.write_table(pyarrow.table(columns, metadata=metadata), "a.parquet")
    assert command("convert", "--input=a.parquet", "--to=datasets", "--output=out")[0] == 0
    assert dataset("out") == ([[3, 0]], names["ner_tags"])
    assert ["B-NP", "B-VP"] in json.loads(command("convert", "--input=out")[1]).values()
