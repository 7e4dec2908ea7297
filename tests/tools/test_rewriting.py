"""The rewritten sentences keep their entities, and the layout tool compares each form with its reference."""

import csv
import html
import json
import types
import unicodedata

import pytest

import tfner
from tests.helpers import marked
from tools.accuracy import layout
from tools.accuracy.rewriting import FORMS, WIDTH

SENTENCES = [
    marked('[Clifford Griffith](PER) said "no" to [Orsk & Calder](ORG) in [Copenhagen](LOC), twice.'),
    marked("The Straße in [Gießen](LOC) was named after [Zoë van der Brenner](PER)"),
    marked("Nothing happened."),
    *(marked(f"{'So ' * n}they met [Bartholomew Featherstone the {n}th](PER) that afternoon.") for n in range(12)),
]


def as_read(text):
    """What a reader sees, in lower case."""
    visible = "".join(c for c in html.unescape(text).replace("-\n", "") if unicodedata.category(c) != "Cf")
    return unicodedata.normalize("NFKC", visible).replace("\n", " ").casefold()


@pytest.mark.parametrize("name", FORMS)
def test_the_offsets_still_give_the_entities(name):
    records = FORMS[name].rewrite(SENTENCES)
    found = [(as_read(r.text[e.start : e.end]), e.label) for r in records for e in r.entities]
    assert sorted(found) == sorted((e.text.casefold(), e.label) for r in SENTENCES for e in r.entities)
    if reference := FORMS[name].reference:
        assert [r.text for r in records] != [r.text for r in FORMS[reference].rewrite(SENTENCES)]


def test_json_and_csv_can_be_parsed():
    texts = [record.text for record in SENTENCES]
    assert [json.loads(record.text)["text"] for record in FORMS["json"].rewrite(SENTENCES)] == texts
    assert [row[2] for row in csv.reader(record.text for record in FORMS["csv"].rewrite(SENTENCES))] == texts


@pytest.mark.parametrize(("name", "line_end"), [("wrapped", "\n"), ("hyphenated", "-\n")])
def test_wrapping_fills_the_lines_and_breaks_some_entities(name, line_end):
    records = FORMS[name].rewrite(SENTENCES)
    assert [as_read(r.text) for r in records] == [r.text.casefold() for r in FORMS["paragraphs"].rewrite(SENTENCES)]
    assert all(WIDTH - 15 < len(line) <= WIDTH for record in records for line in record.text.split("\n")[:-1])
    assert any(line_end in entity.text for record in records for entity in record.entities)


def test_the_tool_scores_each_form_and_tags_a_text_once(data_folder, tmp_path, monkeypatch, capsys):
    """The stand-in for a model knows the clean sentences by heart, and finds nothing in any other text."""
    known = {record.text: record.entities for record in tfner.read(data_folder / "conll2003" / "dev.jsonl")}
    tagger = types.SimpleNamespace(tag=lambda texts: [known.get(text, ()) for text in texts])
    monkeypatch.setattr(tfner, "load", lambda _: tagger)
    (tmp_path / "tfner.json").write_text("{}")
    arguments = [str(data_folder), str(tmp_path / "work"), f"--model={tmp_path}", "--forms=wrapped,underscores"]
    layout.main(arguments)
    output = capsys.readouterr().out
    rows = {row[0]: row[2:] for row in map(str.split, output.splitlines()[2:])}
    assert rows.keys() == {"clean", "underscores", "paragraphs", "wrapped"}
    assert rows["underscores"] == ["0.0", "clean", "-100.0"]
    assert rows["wrapped"] == ["0.0", "paragraphs", "+0.0"]
    monkeypatch.setattr(tfner, "load", None)
    layout.main(arguments)
    assert capsys.readouterr().out == output
