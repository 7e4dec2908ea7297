"""Files that were edited by hand, copied from a web page, or written by a script of someone's own."""

import json

import pytest

import tfner
from tfner import UserError
from tfner.documents.rewriting import Rewriting
from tfner.documents.texts import read_texts
from tfner.formats.options import RewriteOptions, TextOptions

SPAN = {"start": 0, "end": 4, "label": "PER"}
PAIR = '("Mira left", {"entities": [(0, 4, "PER")]})'
RASA = "nlu:\n- intent: go\n  examples: |\n    - [Mira](PER) left\n"
WEBANNO = "#FORMAT=WebAnno TSV 3.3\n#T_SP=webanno.custom.Name|value\n\n#Text=Mira left\n"
ROWS = "1-1\t0-4\tMira\tPER\n1-2\t5-9\tleft\t_\n"


def write(path, content):
    path.write_text(content, encoding="utf-8")
    return path


def record(**keys):
    return json.dumps({"text": "Mira left"} | keys)


READABLE = {
    "fenced.jsonl": f"```jsonl\n{record(entities=[SPAN])}\n```\n",
    "fenced.json": '```json\n[\n ["Mira left", {"entities": [[0, 4, "PER"]]}]\n]\n```\n',
    "comment.json": '// by hand\n[\n  // the first\n ["Mira left", {"entities": [[0, 4, "PER"],\n],}],\n]',
    "comma.jsonl": record(entities=[SPAN])[:-1] + ",}",
    "digits.jsonl": record(entities=[SPAN | {"start": "0", "end": "4"}]),
    "digits.json": '[["Mira left", {"entities": [["0", "4", "PER"]]}]]',
    "columns.jsonl": record(spans={key: [value] for key, value in SPAN.items()}),
    "printed.txt": f"{PAIR}\n\n",
    "commas.txt": f"{PAIR},\n",
    "none.py": f"DATA = [{PAIR}, None]",
    "nested.csv": "text,annotation\nMira left,\"{'entities': [(0, 4, 'PER')]}\"\n",
    "fenced.csv": "```csv\ntext,labels\nMira left,B-PER O\n```\n",
    "spans.csv": "text,start,end,label\nMira left,0,4,PER\nMira left,,,\n",
    "words.csv": "sentence,text,start,end,label\n1,Mira,0,4,B-PER\n1,left,5,9,O\n",
    "fenced.yml": f"```yaml\n{RASA}```\n",
    "deep.md": "### intent:go\n- [Mira](PER) left\n",
    "class.txt": '<span class="PER">Mira</span> left\n',
    "fenced.tsv": f"```tsv\n{WEBANNO}{ROWS}```\n",
    "quoted.tsv": WEBANNO + '"1-1"\t"0-4"\t"Mira"\t"PER"\n"1-2"\t"5-9"\t"left"\t"_"\n',
}


@pytest.mark.parametrize("name", READABLE)
def test_an_untidy_file_is_read(tmp_path, name):
    (read,) = tfner.read(write(tmp_path / name, READABLE[name]))
    assert (read.text, [(each.text, each.label) for each in read.entities]) == ("Mira left", [("Mira", "PER")])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.yml", RASA + "- intnet: stay\n  examples: |\n    - in [Orsk](LOC)\n", "a.yml:5: left out a block"),
        ("a.md", "## intent:go\n- [Mira](PER) left\n## intent stay\n- in [Orsk](LOC)\n", "a.md:4: left out"),
        ("a.txt", '<entity name="PER">Mira</entity> left\n', "read the name of <entity> as a type"),
        ("a.csv", "text,intent\n[Mira](PER) left,go\n", "To read the marks"),
        ("a.jsonl", record(entities=[SPAN | {"end": 3}]), "If their ends are inclusive"),
    ],
)
def test_what_may_be_misread_is_named(tmp_path, caplog, name, content, message):
    tfner.read(write(tmp_path / name, content))
    assert message in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", record(marks=json.dumps([SPAN])), "seem to be under 'marks'"),
        ("a.jsonl", record(tokens=["Mira", "left"], entities=[SPAN | {"end": 1}]), '`format="word_spans"`'),
        ("a.csv", "sentence,name\nMira left,Mira\n", "'sentence', 'name'"),
        ("a.py", f"DATA = [{PAIR}, 3]", "not a pair"),
        ("a.yml", RASA.replace(": go", ":\xa0go"), "no-break spaces"),
        ("a.tsv", f"{WEBANNO}A title\n{ROWS}", "line 5 does not start"),
        ("a.tsv", WEBANNO + ROWS.replace("\t", ";"), "have no tabs"),
    ],
)
def test_a_refusal_names_its_cause(tmp_path, name, content, message):
    with pytest.raises(UserError, match=message):
        tfner.read(write(tmp_path / name, content))


def test_a_text_keeps_what_looks_like_a_trailing_comma(tmp_path):
    text = 'a ",] \\ ,} // b'
    assert tfner.read(write(tmp_path / "a.jsonl", record(text=text, entities=[])[:-1] + ",}"))[0].text == text


def test_each_row_of_subtitles_is_a_text_to_tag(tmp_path):
    path = write(tmp_path / "a.csv", "text,start,end,label\nthank you,1,2,host\nthank you,3,4,guest\n")
    assert [each.text for each in read_texts(path, TextOptions())] == ["thank you"] * 2


def test_redaction_does_not_pass_a_comment_on(tmp_path):
    path, output = write(tmp_path / "a.jsonl", f"{record()}\n// by Mira\n"), tmp_path / "out.jsonl"
    with pytest.raises(UserError, match="not valid JSON"):
        Rewriting(path, output, RewriteOptions()).run(iter)
    assert not output.exists()
