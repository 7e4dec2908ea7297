import os
import re

import pytest

from tfner import UserError
from tfner.pretrained.type_names import read_wording
from tfner.workflows.type_list import as_text, parse_types, read_types

NAMED = {"person": ["person"], "city": ["city"]}
DESCRIBED = {"PER": ["person"], "LOC": ["city"]}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("list.yaml", "types:\n  - person\n  - city\n\n", NAMED),
        ("list.md", "# Types\n\n- person\n- city", NAMED),
        ("list.json", '["person","city"]', NAMED),
        ("objects.json", '{"labels": [{"name": "person"}, {"label": "city"}]}', NAMED),
        ("column.csv", "Label\nperson\ncity\n", NAMED),
        ("lines.csv", "person\ncity\n", NAMED),
        ("oneline.txt", "person, city, airline\n\n", NAMED | {"airline": ["airline"]}),
        ("oneline.txt", "PER: person, LOC: city", DESCRIBED),
        ("nospace.txt", "PER:person\nLOC:city\n\n", DESCRIBED),
        ("tab.txt", "PER\tperson\n\n", {"PER": ["person"]}),
        ("t.tsv", "PER\tperson\nLOC\tcity", DESCRIBED),
        ("t.txt", "label\tdescription\nPER\tperson\nLOC\tcity", DESCRIBED),
        ("t.csv", "label,description\nPER,person\nLOC,city\n\n", DESCRIBED),
        ("t.csv", "Description;Name;Colour\nperson;PER;red\ncity;LOC;blue\n;;", DESCRIBED),
        ("t.csv", 'label,description\nPER,"a man, or woman"\nLOC', {"PER": ["a man, or woman"], "LOC": ["LOC"]}),
        ("t.json", '{\n\t"PER": "person",\n\t"LOC": "city"\n}\n\n', DESCRIBED),
        ("t.json", '[{"label": "PER", "description": "person"}, {"LOC": "city"}]', DESCRIBED),
        ("t.jsonl", '{"label": "PER", "description": "person"}', {"PER": ["person"]}),
        ("t.yml", "NO: number\nON:\n", {"NO": ["number"], "ON": ["ON"]}),
        ("t.json", '["a, b", "SL:CITY"]', {"a, b": ["a, b"], "SL:CITY": ["SL:CITY"]}),
        ("t.txt", "PER: a man, or woman", {"PER": ["a man, or woman"]}),
        ("t.txt", "SL:CITY: a town\n7: a date\nE-mail", {"SL:CITY": ["a town"], "7": ["a date"], "E-mail": ["E-mail"]}),
    ],
)
def test_a_file_gives_the_types_that_were_meant(tmp_path, name, content, expected):
    for saved in (content, "\ufeff" + content.replace("\n", "\r\n")):
        (tmp_path / name).write_bytes(saved.encode())
        assert read_types(name) == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "PER,person\nLOC,city", "t.csv:1: this could be a header or a type"),
        ("t.csv", "name\nperson", "could be a header"),
        ("t.txt", "Types\nperson", "could be a header"),
        ("t.txt", "Label\tMeaning\nPER\tperson", "could be a header"),
        ("t.csv", "label,description\nPER,a man, or woman", "t.csv:2: this row does not fit"),
        ("t.txt", "PER,person\nLOC,city", "t.txt:1: 'PER,person' is not a type's name"),
        ("t.txt", "person\nSL:CITY", "t.txt:2"),
        ("t.txt", "PER - person", "not a type's name"),
        ("t.txt", "PER\t120", "not a type's name"),
        ("t.md", "1. person\n2. city", "not a type's name"),
        ("t.toml", 'PER = "person"', "not a type's name"),
        ("t.json", '{"PER": "person"\n "LOC": "city"}', "t.json:2: this is not valid JSON"),
        ("t.json", '{"PER": "person", "PER": "man"}', "listed twice"),
        ("t.json", '{"0": "PER", "1": "LOC"}', "labels and numbers"),
        ("t.json", '{"PER": ["Mira", "Jonas"]}', "expected a type's name or its description"),
        ("t.json", '[{"text": "Mira left"}]', "expected a type's name or its description"),
        ("t.yaml", "person\ncity", "neither a list"),
        ("t.txt", "# Nothing yet", "has 0 types"),
    ],
)
def test_a_file_that_could_mean_two_things_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(UserError, match=re.escape(message)):
        read_types(name)


@pytest.mark.parametrize(
    "value",
    ["typse.json", "TYPES.YML", "config/types", "a.txt,b.txt", '["a","b"]', "[a, b]", "a;b", "a=b", "人名，地名"],
)
def test_a_missing_file_or_another_syntax_is_not_taken_for_names(value):
    with pytest.raises(UserError):
        read_types(value)


def test_types_are_read_alike_from_a_string_a_list_a_mapping_and_a_pipe():
    pipe, writer = os.pipe()
    os.write(writer, b"PER: a person\ndate/time\nfrom.city")
    os.close(writer)
    forms = (
        "PER:a person, date/time, from.city",
        ["PER: a person", "date/time", "from.city"],
        {"PER": "a person", "date/time": "", "from.city": ""},
        f"/dev/fd/{pipe}",
    )
    expected = {"PER": ["a person"], "date/time": ["date/time"], "from.city": ["from.city"]}
    assert [read_types(form) for form in forms] == [expected] * 4
    os.close(pipe)


SOLVENT = ("liquid used to dissolve", ("ethanol", "DMF"))
BY_LABEL = ("solvent", ("ethanol", "DMF"))
CITY = {"city": ("city", ())}


@pytest.mark.parametrize(
    ("types", "expected"),
    [
        ("solvent: liquid used to dissolve, e.g. ethanol, DMF", {"solvent": SOLVENT}),
        ("city, solvent: liquid used to dissolve, e.g., ethanol,DMF", CITY | {"solvent": SOLVENT}),
        ("solvent: liquid used to dissolve, e.g. ethanol, DMF; city", {"solvent": SOLVENT} | CITY),
        ("solvent: liquid used to dissolve (e.g. ethanol, DMF), city", {"solvent": SOLVENT} | CITY),
        ("solvent: liquid used to dissolve such as ethanol or DMF,city", {"solvent": SOLVENT} | CITY),
        ("solvent: liquid (e.g. ethanol, DMF) used to dissolve; city;", {"solvent": SOLVENT} | CITY),
        ("solvent: liquid (used to dissolve, e.g. ethanol, DMF), city", {"solvent": SOLVENT} | CITY),
        ("a: salt (dry), E.g. Pd(OAc)2, DMF, b: c", {"a": ("salt (dry)", ("Pd(OAc)2", "DMF")), "b": ("c", ())}),
        ("solvent, e.g. ethanol, DMF; city; a", {"solvent": BY_LABEL, "a": ("a", ())} | CITY),
        ("a: b; c; e.g. d", {"a": ("b; c", ("d",))}),
        ("SL:CITY, e.g. Oslo; EG", {"SL:CITY": ("sl:city", ("Oslo",)), "EG": ("eg", ())}),
        ("solvent, e.g. ethanol, DMF, city, e.g. Oslo", {"solvent": BY_LABEL, "city": ("city", ("Oslo",))}),
        ("solvent (e.g. ethanol, DMF, etc.), city", {"solvent": BY_LABEL} | CITY),
        ("solvent: e.g. ethanol, and DMF.", {"solvent": BY_LABEL}),
        ('due: e.g. "May 3, 2024", 1,200.50, "A and B"', {"due": ("due", ("May 3, 2024", "1,200.50", "A and B"))}),
        (["solvent, e.g. ethanol, DMF", "city"], {"solvent": BY_LABEL} | CITY),
        ({"solvent": "liquid used to dissolve. Examples: ethanol; DMF"}, {"solvent": SOLVENT}),
        ("egg: an egg, leg: e.g.", {"egg": ("an egg", ()), "leg": ("leg", ())}),
    ],
)
def test_example_values_are_told_from_descriptions_and_from_further_types(types, expected):
    found = read_types(types)
    assert {label: read_wording(label, text) for label, (text,) in found.items()} == expected
    assert parse_types(as_text(found)) == found


def test_a_file_has_example_values_on_a_types_line(tmp_path):
    (tmp_path / "t.txt").write_text("solvent, e.g. ethanol, DMF\ncity\nS: liquid used to dissolve, e.g. ethanol, DMF")
    wordings = {label: read_wording(label, text) for label, (text,) in read_types("t.txt").items()}
    assert wordings == {"solvent": BY_LABEL, "S": SOLVENT} | CITY


def test_the_text_of_any_labels_is_read_back_and_never_as_a_path(tmp_path):
    odd = read_types(["a, b", "# c", "Types"])
    assert parse_types(as_text(odd)) == odd
    (tmp_path / "secret").write_text("person")
    assert list(parse_types("secret")) == ["secret"]
