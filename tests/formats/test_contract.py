"""What every row of the table of formats must do. A new row fails here until `SAMPLES` has an entry for it."""

import ast
import dataclasses
import graphlib
import json
from pathlib import Path

import pytest

from tests.formats.samples import FILES, FOLDERS, FOUND, SHAPED, SPANS, TASKS, TEXTS, WORDS, docbin, jsonl, save
from tests.helpers import ROOT, found
from tfner.documents.texts import read_texts
from tfner.formats import detection, registry
from tfner.formats.base import Source
from tfner.formats.detection import detect_format
from tfner.formats.options import ReadOptions, TextOptions, WriteOptions
from tfner.formats.reading import input_files, read_records, stream_records
from tfner.formats.writing import output_format, write_records

# The files of each format's sample, which holds TEXTS and FOUND. The first name is the path to read.
SAMPLES = {
    "wifine": {
        "data/Documents/document.vocab": "😀\nMira\nvisits\nPort\nVelm\nnobody\nleft\n",
        "data/Documents/Documents/0": "ID 1\n0 1 2 3 4\n5 6\n",
        "data/FineNE/figer.vocab": "/PER\n/LOC\n",
        "data/FineNE/FineEntity/0": "ID 1\n0\t1\t2\t0\t0\t-\n0\t3\t5\t0\t1\t-\n",
    },
    "parallel": {"seq.in": "\n".join(TEXTS), "seq.out": "\n".join(" ".join(tag for _, tag in row) for row in WORDS)},
    "brat": {f"data/{name}": content for name, content in FOLDERS["brat"].items()},
    "i2b2": {f"data/{name}": content for name, content in FOLDERS["i2b2"].items()},
    "jsonl": {
        "data": jsonl(
            *(
                {"text": text, "entities": [{"start": start, "end": end, "label": kind} for start, end, kind in spans]}
                for text, spans in zip(TEXTS, SPANS, strict=True)
            )
        )
    },
    "multiwoz": {"data": FILES["multiwoz"]},
    "label_studio": {"data": FILES["label studio"]},
    "label_studio_predictions": {
        "data": json.dumps([{"data": task["data"], "predictions": task["annotations"]} for task in TASKS])
    },
    "doccano": {"data": FILES["doccano"]},
    "doccano_confirmed": {"data": FILES["doccano"].replace('"label": []', '"label": [], "tfner_labelled": false')},
    "huggingface": {"data": FILES["hugging face"]},
    "prodigy": {"data": FILES["prodigy"]},
    "conllu": {"data": FILES["conllu, misc"]},
    "entity_csv": {"data": FILES["entity csv"]},
    "token_csv": {"data": FILES["csv"]},
    "typed": {"data": FILES["typed"]},
    "document": dict(zip(("data/1.txt", "data/2.txt"), FILES["typed"].split("\n\n"), strict=True)),
    "docbin": {"data": docbin},  # A function, so that only its own tests import spaCy.
    **{name: {"data": content} for name, content in SHAPED.items()},
    "conll": {"data": "\n".join("".join(f"{word}\t{tag}\n" for word, tag in row) for row in WORDS)},
}
# Variants of another format's files, which only --format selects.
DETECTED_AS = {"label_studio_predictions": "label_studio", "doccano_confirmed": "doccano"}
NEVER_DETECTED = {"document"}
# Rows that match a sample too, so that the order of the table, or an object with spans, decides.
ALSO_MATCHES = {"entity_csv": ["token_csv"], "rasa": ["typed"], "word_spans": ["huggingface"]}
ALSO_MATCHES |= {"spacy": ["spacy_python"], "ner_annotator": ["spacy_python"], "w2ner": ["huggingface"]}
FALLBACKS = {"conll", "spans", "word_spans"}  # These are meant to match what other rows do.
READ_BACK_AS = {"label_studio": "label_studio_predictions"}  # tfner writes pre-annotations.
# The format that a value of --to writes, where their names differ.
WRITES = {"spacy": "docbin", "csv": "entity_csv", "xlsx": "entity_csv", "parquet": "jsonl", "arrow": "jsonl"}

every_format = pytest.mark.parametrize("name", registry.FORMATS)
every_detected_format = pytest.mark.parametrize(
    "name", [name for name in registry.FORMATS if name not in NEVER_DETECTED]
)


@pytest.fixture
def path(tmp_path, name):
    assert name in SAMPLES, f"Add a sample of {name} to SAMPLES."
    return (
        save(tmp_path, {key: file() if callable(file) else file for key, file in SAMPLES[name].items()})
        / next(iter(SAMPLES[name])).partition("/")[0]
    )


def options_for(name, kind=ReadOptions):
    return kind(format=name if name in {*DETECTED_AS, *NEVER_DETECTED} else "auto")


@every_detected_format
def test_a_sample_is_detected_as_its_format(name, path):
    assert detect_format(path, ReadOptions()).name == DETECTED_AS.get(name, name)


@every_detected_format
def test_no_other_format_claims_a_sample(name, path):
    source = Source(path, ReadOptions())
    is_json = DETECTED_AS.get(name, name) in detection.BY_OBJECT
    objects = [value for _, value in source.objects()] if is_json else []
    claims = {format for format, test in detection.BY_PATH.items() if test(path)}
    claims |= {format for format, test in detection.BY_OBJECT.items() if any(map(test, objects))}
    claims |= {format for format, key in detection.SIGNATURES.items() if any(key in value for value in objects)}
    if path.is_file() and name != "docbin":
        claims |= {format for format, test in detection.BY_LINES.items() if test(source)}
    assert claims - (FALLBACKS - {name}) == {DETECTED_AS.get(name, name), *ALSO_MATCHES.get(name, ())}


@pytest.mark.parametrize("name", detection.BY_OBJECT)
def test_every_json_format_reads_a_folder(name, path):
    folder = path.with_name("folder")
    folder.mkdir()
    path.rename(folder / "part.json")
    assert found(read_records(folder, ReadOptions())) == FOUND


def test_no_modules_of_formats_import_each_other_in_a_circle():
    """Every import counts, also one inside a function or under TYPE_CHECKING."""
    files = {
        ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): file
        for file in (ROOT / "tfner/formats").rglob("*.py")
    }
    graph = {module: set(imported_names(file)) & files.keys() for module, file in files.items()}
    assert "tfner.formats.containers.yaml_files" in graph["tfner.formats.markup.rasa"]  # This is inside a function.
    graphlib.TopologicalSorter(graph).prepare()  # It raises CycleError, which lists the circle.


def imported_names(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


@every_format
def test_a_sample_reads_and_streams_to_the_same_records(name, path):
    records = read_records(path, options_for(name))
    assert ([record.text for record in records], found(records)) == (TEXTS, FOUND)
    assert list(stream_records(path, options_for(name))) == records


@every_detected_format
def test_a_sample_gives_its_texts(name, path):
    texts = read_texts(path, options_for(name, TextOptions), may_be_labelled=True)
    assert [record.text for record in texts] == TEXTS


@every_format
def test_an_output_spares_every_file_that_is_read(name, path, monkeypatch):
    opened, real_open = set(), Path.open
    monkeypatch.setattr(Path, "open", lambda file, mode: opened.add(file) or real_open(file, mode))
    read_records(path, options_for(name))
    assert opened and opened <= set(input_files(path))


@pytest.mark.parametrize(("to", "name"), [(to, WRITES.get(to, to)) for to in registry.WRITERS if to != "datasets"])
def test_what_a_format_writes_reads_back(to, name, path, tmp_path):
    records = read_records(path, ReadOptions())
    for suffix in registry.WRITERS[to].suffixes or [""]:
        output = tmp_path / f"out{suffix}"
        with output.open("w", encoding="utf-8", newline="") as file:
            write_records(records, file, output, WriteOptions(to=to))
        assert detect_format(output, ReadOptions()).name == name
        assert read_records(output, ReadOptions(format=READ_BACK_AS.get(name, "auto"))) == records


def test_a_writer_may_claim_a_suffix_that_is_otherwise_refused(tmp_path, monkeypatch):
    monkeypatch.setitem(registry.WRITERS, "avro", registry.Writer(print, (".avro",)))
    assert output_format(tmp_path / "out.avro", WriteOptions()) == "avro"


def test_the_flags_offer_the_formats_of_the_table():
    def choices(options, name):
        return next(set(field.metadata["choices"]) for field in dataclasses.fields(options) if field.name == name)

    assert choices(ReadOptions, "format") == {"auto", *SAMPLES} - {"wifine"}
    assert choices(WriteOptions, "to") == {"auto", *registry.WRITERS}
