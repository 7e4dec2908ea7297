import csv
import gzip
import io
import re
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfner import UserError
from tfner.documents.texts import read_texts
from tfner.formats.options import TextOptions


def texts(path, content=None, **options):
    if content is not None:
        path.write_bytes(content.encode())
    return [(record.id, record.text) for record in read_texts(path, TextOptions(**options))]


@pytest.mark.parametrize(
    ("name", "content", "options", "expected"),
    [
        ("a.txt", "\ufeffone \r\n\r\ntwo\u2028three", {}, [(None, "one "), (None, ""), (None, "two\u2028three")]),
        ("a.txt", "Bo B-PER\n", {}, [(None, "Bo B-PER")]),
        ("a.log", "I left\nI came\nI won\n", {}, [(None, "I left"), (None, "I came"), (None, "I won")]),
        ("a.txt", "Bo B-PER\nleft O\n", {"format": "conll"}, [(None, "Bo left")]),
        ("a.dev", "Bo B-PER\nleft O\n", {}, [(None, "Bo left")]),
        ("a", '{"id": 0, "text": "x", "entities": 1}\n\n{"text": ""}', {}, [(0, "x"), (None, "")]),
        ("a.jsonl", '{"key": [1], "body": "x"}', {"text_field": "body", "id_field": "key"}, [([1], "x")]),
        ("a.CSV", '\ufeffID; Text\r\n7;"a;\r\n""b"""\r\n;\r\n8;\r\n', {}, [("7", 'a;\r\n"b"'), ("8", "")]),
        ("a.csv", "id,text\n1,a\n  \n2,b\n", {}, [("1", "a"), ("2", "b")]),
        ("a.csv", "text\nNone\n\nNA\n", {}, [(None, "None"), (None, ""), (None, "NA")]),
        ("a.tsv", "id\ttext\n1\tOslo, Lyon\n", {}, [("1", "Oslo, Lyon")]),
        ("a.tsv", 'id\ttext\n1\t"Hi\n2\t6"\n', {}, [("1", '"Hi'), ("2", '6"')]),
        ("a.log", "O Pedro saiu\nA Maria veio\n", {}, [(None, "O Pedro saiu"), (None, "A Maria veio")]),
        ("a.log", "play some jazz\nE-mail Bo now\n", {}, [(None, "play some jazz"), (None, "E-mail Bo now")]),
        ("a.log", "id,text\n1,Bo left\n", {}, [(None, "id,text"), (None, "1,Bo left")]),
        ("a.txt", "", {}, []),
    ],
)
def test_kinds_of_input(tmp_path, name, content, options, expected):
    assert texts(tmp_path / name, content, **options) == expected


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('text\tid\r\n"one\ntwo"\t2\r\n"Zoë, then Bo."\t3\r\n', [("2", "one\ntwo"), ("3", "Zoë, then Bo.")]),
        ('id\ttext\n1\tplain\n2\t"a ""b"" c"\n', [("1", "plain"), ("2", 'a "b" c')]),
        ('text\nOslo, Lyon\n"one\ntwo"\n', [(None, "Oslo, Lyon"), (None, "one\ntwo")]),
        ('id\ttext\n1\t"Hi"\n2\t6" nails\n', [("1", '"Hi"'), ("2", '6" nails')]),
        ('id\ttext\n1\t"Hi, you"\n2\t"No," said Bo\n', [("1", '"Hi, you"'), ("2", '"No," said Bo')]),
    ],
)
def test_a_spreadsheets_quoting_is_undone_and_a_dumps_quote_marks_stay(tmp_path, content, expected):
    assert texts(tmp_path / "a.tsv", content) == expected


@pytest.mark.parametrize("delimiter", ",;\t")
@given(st.lists(st.text('ab ,;\t"\n', max_size=6), min_size=1, max_size=5))
def test_what_a_csv_writer_wrote_reads_back(tmp_path_factory, delimiter, cells):
    content = io.StringIO()
    rows = [(str(index), f"x{cell}") for index, cell in enumerate([*cells, "two\nlines"])]
    csv.writer(content, delimiter=delimiter).writerows([("id", "text"), *rows])
    assert texts(tmp_path_factory.getbasetemp() / "written.csv", content.getvalue()) == rows


def test_standard_input_is_as_lenient_about_json_as_a_file(tmp_path, monkeypatch):
    path = tmp_path / "a.jsonl"
    expected = texts(path, '// A comment\n{"id": 1, "text": "Bo",}\n')
    with path.open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        assert texts(None, format="jsonl") == expected == [(1, "Bo")]


@pytest.mark.parametrize("start", ["Customer notes,\r\n\r\nid,text\r\n1,", "sep=;\r\nid;text\r\n1;"])
def test_lines_above_the_header_are_no_texts(tmp_path, start):
    assert texts(tmp_path / "a.csv", start + "Mira flies.\r\n") == [("1", "Mira flies.")]


@pytest.mark.parametrize("name", ["notes.md", "notes.txt", "notes", "notes.xml"])
def test_a_guess_never_changes_a_text(tmp_path, name):
    lines = ["<p>See [the plan](plan.pdf) by [Mira](PER).", "", "  Indented [x](README)"]
    assert [text for _, text in texts(tmp_path / name, "\n".join(lines))] == lines


def test_typed_examples_lose_their_marks_when_that_is_asked_for(tmp_path):
    assert texts(tmp_path / "a.txt", "[Mira](PER) left", format="typed") == [(None, "Mira left")]
    assert [record.text for record in read_texts(tmp_path / "a.txt", TextOptions(), may_be_labelled=True)] == [
        "Mira left"
    ]


@pytest.mark.parametrize(
    ("name", "content"), [("a.txt", "Bo left\n"), ("a.jsonl", '{"text": "Bo left"}'), ("a.csv", "text\nBo left\n")]
)
def test_gzip_changes_nothing(tmp_path, name, content):
    (tmp_path / f"{name}.gz").write_bytes(gzip.compress(content.encode()))
    assert texts(tmp_path / f"{name}.gz") == [(None, "Bo left")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"%PDF-1.4\n1 0 obj\n", "is a PDF"),
        (b"\x89PNG\r\n\x1a\n", "is an image"),
        (bytes(range(128)) * 4, "is binary data"),
        ("Mira flies.\r\n".encode("utf-16-le"), '`encoding="utf-16-le"`'),
        ("Мира летит.\r\n".encode("utf-16-be"), '`encoding="utf-16-be"`'),
        (gzip.compress(b"Mira flies.\n" * 9)[:-9], "cut short"),
    ],
    ids=range(6),
)
@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_what_is_not_text_is_refused_by_name(tmp_path, content, message, encoding):
    (tmp_path / "a.txt").write_bytes(content)
    with pytest.raises(UserError, match=message):
        texts(tmp_path / "a.txt", encoding=encoding)


def test_a_folders_every_file_is_read_or_named(tmp_path, capsys):
    files = {
        "in/README.txt": b"",
        "in/a.jsonl": b'{"text": "one"}\n{"text": "two", "id": 7}\n',
        "in/2024/b.jsonl.gz": gzip.compress(b'{"text": "three"}'),
        "in/c.md": b"[four](x)\r\n\r\n",
        "in/d.csv": b"text\nfive\n",
        "in/e.pdf": b"%PDF-1.4",
        "in/f.csv": b"price\n3\n",
        "in/g.txt": b"Le\xf3n",
        "in/.hidden/h.txt": b"no",
        "elsewhere/i.eml": b"six",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    for name, target in (("link", "elsewhere"), ("loop", "in"), ("broken", "missing")):
        (tmp_path / "in" / name).symlink_to(tmp_path / target)
    records = list(read_texts(tmp_path / "in", TextOptions()))
    assert [(record.id, record.text) for record in records if not record.error] == [
        ("2024/b.jsonl.gz:1", "three"),
        ("README.txt", ""),
        ("a.jsonl:1", "one"),
        (7, "two"),
        ("c.md", "[four](x)\r\n\r\n"),
        ("d.csv:2", "five"),
        ("link/i.eml", "six"),
    ]
    assert [(record.id, "not utf-8" in record.error) for record in records if record.error] == [("g.txt", True)]
    assert re.findall(r"/in/([\w.]+):", capsys.readouterr().err) == [".hidden", "broken", "e.pdf", "f.csv", "loop"]


def test_the_labels_in_a_corpus_folder_are_no_texts(tmp_path):
    for name, content in {"seq.in": "Bo left", "seq.out": "B-X O", "label": "Go", "z.txt": "Al", "z.ann": ""}.items():
        (tmp_path / name).write_text(content)
    assert [text for _, text in texts(tmp_path)] == ["Bo left", "Al"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,body\n1,x\n", "a.csv:1.*`text_field"),
        ("a.jsonl", '{"body": "x"}', "a.jsonl:1.*`text_field"),
        ("a.csv", "id,text\n1,Oslo, Lyon\n", "a.csv:2: the row has 3 fields"),
        ("a.csv", 'id,text\n1,"never closed\n2,x\n', "a.csv:2: not valid CSV"),
    ],
)
def test_refusals(tmp_path, name, content, message):
    with pytest.raises(UserError, match=message):
        texts(tmp_path / name, content)


def test_a_document_is_one_text_whatever_it_looks_like(tmp_path):
    content = "text\r\n[Mira](PER)\n\nleft\n"
    assert texts(tmp_path / "a.csv", content, format="document") == [(None, content)]
    assert [(r.id, r.text) for r in read_texts(tmp_path, TextOptions(format="document"))] == [("a.csv", content)]
