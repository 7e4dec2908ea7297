"""Rasa, inline XML and lists in Python."""

import pytest

import tfner
from tests.formats.samples import save
from tests.helpers import found
from tfner import UserError
from tfner.documents.texts import read_texts
from tfner.formats.options import TextOptions

RASA = """\
version: "3.1"
nlu:
- intent: book
  examples: |
    - from [Orsk]{"entity": "city", "role": "origin"} to [PV](city:Port Velm)
    - see [the map](https://example.org) [sic]
    - [two][{"entity": "count"}, {"entity": "size"}]
    - to [Calder] (city)
    no dash
- synonym: Port Velm
  examples: |
    - PV
- intent: greet
  examples:
  - text: |
      hi [Mira](name)
    metadata: {mood: good}
responses:
  utter_hi:
  - text: "[a](b)"
"""


def test_rasa(read, capsys):
    records = read(RASA, "nlu.yml")
    assert [r.text for r in records] == [
        "from Orsk to PV",
        "see [the map](https://example.org) [sic]",
        "two",
        "hi Mira",
    ]
    assert found(records) == [[("Orsk", "city"), ("PV", "city")], [], [("two", "count")], [("Mira", "name")]]
    notices = capsys.readouterr().err
    assert "nlu.yml:8: left out, as 'to [Calder] (city)' has a broken" in notices and "nlu.yml:9: left out" in notices


def test_a_rasa_project_is_read_without_its_stories(tmp_path):
    markdown = "## intent:a\n<!-- - [no](x)\n-->\n* [Bo](name) <!-- x -->\n## lookup:name\n- Al\n"
    save(tmp_path, {"nlu/a.yml": RASA, "nlu/b.md": markdown, "stories.yml": "stories: []", "README.md": "- [a](b)"})
    assert [record.text for record in tfner.read(tmp_path)][-2:] == ["hi Mira", "Bo"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "a0: &a0 [ha]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30)),
            "limit of 1,000,000",
        ),
        ("nlu: " + "[" * 200, "nested over 100"),
        ("nlu: &a [*a]", "no anchor"),
        ("nlu:\n- intent: a\n examples: |", "a.yml:3: not valid YAML"),
        ("nlu:\n- intent: a\n  examples: |\n    - x\n  intent: b", "a.yml:5: the key intent is repeated"),
        ("nlu:\n- intent: a\n  examples: >\n    - x\n    - y", "run into one line"),
        ("nlu: \x07", "U\\+0007"),
        ("pipeline: []", "no examples of an intent"),
    ],
    ids=range(8),
)
def test_yaml_that_is_refused(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content, "a.yml")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.yml", "nlu: !!python/object/apply:os.mkdir [ran]"),
        ("a.py", "import os\nos.mkdir('ran')\nDATA = [('a', {'entities': [(0, 1, os.mkdir('ran'))]})]"),
        ("a.pkl", b"\x80\x04cos\nmkdir\n(Vran\ntR."),
        ("a.csv", "tokens,tags\n\"[__import__('os').mkdir('ran')]\",\"['O']\""),
    ],
)
def test_reading_runs_no_code(read, tmp_path, monkeypatch, name, content):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError):
        read(content, name)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_other_yaml_is_text_to_tag(tmp_path):
    (tmp_path / "a.yml").write_text("services:\n  nlu:\n    image: x\n")
    assert [record.text for record in read_texts(tmp_path / "a.yml", TextOptions())][:2] == ["services:", "  nlu:"]


def test_inline_xml(read, capsys):
    lines = [
        "<?xml version='1.0'?>",
        "<DOC>",
        "  <s><ENAMEX TYPE='ORG'>A &amp; B</ENAMEX> hired <b><PER>Mira</PER></b> &x; <unk> if 1 < 2</s>",
        "<LOC>Oslo</LOC>",
        "to <PER>Bo",
        "with <START:city> Port Velm <END> .",
        "</DOC>",
    ]
    records = read("\n".join(lines), "a.xml")
    assert [record.text for record in records] == ["A & B hired Mira &x; <unk> if 1 < 2", "Oslo", "with Port Velm ."]
    assert found(records) == [[("A & B", "ORG"), ("Mira", "PER")], [("Oslo", "LOC")], [("Port Velm", "city")]]
    assert "a.xml:5: left out, as <PER> does not open and close" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('<?xml version="1.0"?>\n<!DOCTYPE d [<!ENTITY a "aa">]>\n<d>to <PER>&a;</PER></d>', "expand without limit"),
        ("<list>\n<item><id>1</id><name>Mira</name></item>\n</list>", "no other XML"),
    ],
)
def test_xml_that_is_refused(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content, "a.xml")
