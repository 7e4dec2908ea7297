"""Records survive the writers of binary files and of Rasa, and their readers."""

import dataclasses
import shutil

import pytest
import spacy
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import tfner
from tests.helpers import marked
from tfner import Entity, Record
from tfner.formats.options import WriteOptions
from tfner.formats.writing import save_records

WORDS = [
    "Mira",
    "😀",
    "e\u0301",
    "北京",
    "=1+1",
    "'=",
    '"',
    ",",
    ";",
    "\\",
    "-",
    "#",
    "a: b",
    "None",
    "007",
    "_x000D_",
    "&lt;",
]
GAPS = [" ", "  ", "\t", "\n", "\r\n", "\u2028", "\x01", ""]


@st.composite
def records(draw, words=WORDS):
    text, entities = "", []
    parts = st.tuples(st.sampled_from(GAPS), st.sampled_from(words), st.sampled_from([None, "PER", "Job: (x)", "Ω"]))
    for gap, word, label in draw(st.lists(parts, min_size=1, max_size=6)):
        text += gap * bool(text)
        entities += [Entity(len(text), len(text) + len(word), word, label)] if label else []
        text += word
    return Record(text, tuple(entities))


@pytest.mark.parametrize("to", ["parquet", "arrow", "datasets", "xlsx", "spacy", "rasa"])
@settings(max_examples=30)
@given(drawn=st.data())
def test_records_survive(tmp_path_factory, to, drawn):
    originals = drawn.draw(st.lists(records(WORDS if to == "rasa" else [*WORDS, "[a](B)"]), min_size=1, max_size=5))
    if to != "rasa":
        originals.insert(drawn.draw(st.integers(0, 1)), Record(" not labelled\n"))
    if to not in ("rasa", "spacy"):
        originals = [dataclasses.replace(record, id=f"={number}") for number, record in enumerate(originals)]
    folder = tmp_path_factory.mktemp(to)
    save_records(originals, folder / "out", WriteOptions(to=to))
    assert [dataclasses.replace(record, tokens=None) for record in tfner.read(folder / "out")] == originals
    shutil.rmtree(folder)


def test_spacy_reads_what_tfner_writes(tmp_path):
    save_records([marked("Ask  [Mira Holt](PER)s\nteam."), Record("new")], tmp_path / "a.spacy", WriteOptions())
    first, second = spacy.tokens.DocBin().from_disk(tmp_path / "a.spacy").get_docs(spacy.Vocab())
    assert [token.text for token in first] == ["Ask", " ", "Mira", "Holt", "s", "\n", "team", "."]
    assert [token.ent_iob_ for token in first] == list("OOBIOOOO") and first.ents[0].label_ == "PER"
    assert not second.has_annotation("ENT_IOB")


def test_rasas_yaml_is_as_its_docs_have_it(tmp_path, capsys):
    originals = [marked("to [Oslo](city)"), Record("[a](B)", ()), Record("new"), marked("two\n[lines](a:b)")]
    save_records(originals, tmp_path / "a.yml", WriteOptions())
    assert yaml.safe_load((tmp_path / "a.yml").read_text())["nlu"] == [
        {"intent": "inform", "examples": "- to [Oslo](city)\n"},
        {"intent": "inform", "examples": [{"text": 'two\n[lines]{"entity": "a:b"}'}]},
    ]
    assert "Left out 2 texts" in capsys.readouterr().err
