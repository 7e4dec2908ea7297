"""Redacting files: the same kind comes back, only texts change, and what is not understood is not passed on."""

import contextlib
import csv
import gzip
import io
import itertools
import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.formats.samples import save
from tests.helpers import snapshot
from tfner import Record, UserError
from tfner.documents.rewriting import Rewriting
from tfner.formats.options import RewriteOptions

CELLS = st.lists(
    st.sampled_from(["Mira", "a", " ", ",", ";", "\t", '"', "\n", "\r\n", "é", "\\", "{", ":"]), max_size=5
)
drawn = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=50)


def hide(text):
    return text.replace("Mira", "[PER]")


def stand_in(records):
    """Hides one name, and refuses a text with a skull. Like a tagger, it reads ahead."""
    records = iter(records)
    while chunk := list(itertools.islice(records, 3)):
        yield from (Record("", error="It is refused.") if "☠" in r.text else Record(hide(r.text)) for r in chunk)


def rewrite(source, output, redact=stand_in, overwrite=False, **options):
    Rewriting(source, output, RewriteOptions(**options), overwrite=overwrite).run(redact)


@pytest.fixture
def redacted(tmp_path):
    """Redacts text or bytes as a file of this name, and returns the same type."""

    def call(content, name, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        rewrite(tmp_path / name, tmp_path / f"out-{name}", overwrite=True, **options)
        result = (tmp_path / f"out-{name}").read_bytes()
        return result if isinstance(content, bytes) else result.decode()

    return call


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "\ufeffDear Mira,\r\n\r\nbye\rMira"),
        ("a.log", "[10:02] Mira logged in\n"),
        ("a.txt", ""),
        ("a.csv", '\ufeffsep=;\r\nOf Mira;\r\n\r\nId;Text\r\n"007";Mira\r\n;\r\nId;Text\r\n"";"a ""Mira""\r\nb"'),
        ("a.csv", 'id, text\n1, "Mira, hi"\n2,  Mira\n'),
        ("a.csv", "text\nMira\n\nMira left\n"),
        ("a.tsv", 'id\ttext\n1\t"Mira left\n2\t"Mira" is 5" tall\n'),
        ("a.jsonl", '{"n":1.10, "n":1e400,"text":"Mira","text" : "to Mira" }\r\n\r\n{"text":null}\n{"text":""}'),
        ("a.jsonl", '\ufeff{"text": "Mira \\u00e9", "tokens": 2, "entities": [{"start": 0, "label": "X"}]}\n'),
        ("a.json", '[\n  {\n    "text": "Mira é"\n  },\n  {"a": {"b": "}"}, "text": "Mira"}\n]\n'),
    ],
)
def test_nothing_changes_but_the_texts(redacted, name, content):
    assert redacted(content, name) == hide(content)


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16", "utf-16-be", "utf-8-sig"])
def test_the_encoding_stays(redacted, encoding):
    assert redacted("é Mira\r\n".encode(encoding), "a.txt", encoding=encoding) == "é [PER]\r\n".encode(encoding)


def test_gzip_stays(redacted):
    assert gzip.decompress(redacted(gzip.compress(b"text\nMira\n"), "a.csv.gz")) == b"text\n[PER]\n"


def test_a_mask_that_the_encoding_lacks_is_named(tmp_path):
    source = save(tmp_path, {"a.txt": "Mira"}) / "a.txt"
    with pytest.raises(UserError, match="latin-1 has no '█'"):
        rewrite(source, tmp_path / "b.txt", lambda records: (Record("█") for _ in records), encoding="latin-1")
    assert list(tmp_path.iterdir()) == [source]


@drawn
@given(st.lists(st.tuples(CELLS, CELLS, CELLS), max_size=4), st.sampled_from(",;\t"), st.booleans())
def test_a_table_reads_as_the_csv_module_wrote_it(redacted, rows, delimiter, quotes_all):
    rows = [["".join(subject), "x" + "".join(other), "".join(body)] for subject, other, body in rows]
    file, quoting = io.StringIO(), csv.QUOTE_ALL if quotes_all else csv.QUOTE_MINIMAL
    csv.writer(file, delimiter=delimiter, quoting=quoting).writerows([["subject", "other", "body"], *rows])
    result = redacted(file.getvalue(), "a.csv", text_field="body,subject")
    _, *found = csv.reader(io.StringIO(result, newline=""), delimiter=delimiter)
    assert found == [[hide(subject), other, hide(body)] for subject, other, body in rows]


@drawn
@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=3), st.sampled_from([None, 1]), st.booleans())
def test_an_array_reads_as_the_json_module_wrote_it(redacted, rows, indent, is_ascii):
    rows = [{"other": [{"x" + "".join(other): 1.5}], "text": "".join(text)} for other, text in rows]
    result = redacted(json.dumps(rows, indent=indent, ensure_ascii=is_ascii), "a.json")
    assert json.loads(result) == [row | {"text": hide(row["text"])} for row in rows]


def test_other_fields_are_named_and_do_not_give_the_text_away(redacted, capsys):
    text = "Please call Mira tomorrow"
    row = {"id": 1, "text": text, "owner": "Mira", "raw": {"html": f"<p>{text}</p>"}, "tokens": text.split()}
    result = json.loads(redacted(json.dumps(row | {"entities": [{"text": "Mira"}]}), "a.jsonl"))
    assert result == row | {
        "text": hide(text),
        "raw": {"html": f"<p>{hide(text)}</p>"},
        "tokens": None,
        "entities": None,
    }
    passed, revealing, copies, emptied = capsys.readouterr().err.splitlines()
    assert "unredacted: 'id', 'owner', 'raw'." in passed and revealing.endswith("readable in 'owner'.")
    assert copies.endswith("in 'raw'.") and emptied.endswith(": 'entities', 'tokens'.")
    assert redacted("Id,text,,Copy\n1,Mira,x,Mira\n", "a.csv") == "Id,text,,Copy\n1,[PER],x,[PER]\n"
    assert "unredacted: 'Id', 'column 3'." in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "content", "options", "expected"),
    [
        ("a.txt", "Mira\r\nHolt ☠\r\nbye", {"format": "text"}, "[PER]\r\n\r\nbye"),
        ("a.csv", "id,text\nHolt,Holt ☠\n2,Mira\n", {}, "id,text\n,\n2,[PER]\n"),
        ("a.jsonl", '{"text": "Mira"}\n{"body": "Holt"}\n', {}, '{"text": "[PER]"}\n{}\n'),
        ("a.jsonl", '{"text": "Mira"}\n{"text": ["Holt"], "text": "a"}\n', {}, '{"text": "[PER]"}\n{}\n'),
        ("a.json", '[\n{"Holt": 1, "text": "☠"},\n{"text": "Mira"}]', {}, '[\n{},\n{"text": "[PER]"}]'),
    ],
)
def test_a_refused_row_leaves_an_empty_one(redacted, tmp_path, capsys, name, content, options, expected):
    with pytest.raises(UserError, match="left out 1 part"):
        redacted(content, name, **options)
    messages = capsys.readouterr().err
    assert (tmp_path / f"out-{name}").read_bytes().decode() == expected
    assert f"{name}:2: " in messages and "Holt" not in messages


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", "Holt ☠", "It is refused"),
        ("a.txt", b"Holt \xe9", "not utf-8"),
        ("a.eml", "To: Holt\nContent-Transfer-Encoding: base64\n\nSG9sdA==\n", "base64"),
        ("a.csv", "1,Holt\n2,left\n", "expected one field 'text'"),
        ("a.csv", "text,text,Holt\na,b,c\n", "found 2 of that name"),
        ("a.csv", "id,kind,body\n1,text,Holt\n2,mail,Holt\n", "line 1 looks like the header"),
        ("a.csv", "id,text\n1,hi\n2,hi, Holt\n", "a.csv:3: the row has 3 fields"),
        ("a.csv", "id,text,owner\n1,hi,x\nHolt,x\n", "a.csv:3: the row has 2 fields"),
        ("a.csv", 'id,text\n1,"Holt\n', "not valid CSV"),
        ("a.csv", "\n" * 10 + "text\nHolt\n", "found no header"),
        ("a.csv", "record,start,end,entity,label,text\n1,0,4,Holt,PER,Holt\n", "labelled data"),
        ("a.jsonl", '{"Holt": "left"}\n', "expected one field 'text'"),
        ("a.jsonl", '{"text": "a"}\n"Holt"\n', "a.jsonl:2: .* not a JSON object"),
        ("a.json", '[{"text": "a"}] Holt', "not valid JSON"),
        ("a.conll", "Holt\tB-PER\n", "labelled data"),
    ],
)
def test_a_file_that_is_not_understood_gives_no_output_and_is_not_quoted(
    redacted, tmp_path, capsys, name, content, cause
):
    with pytest.raises(UserError, match=cause) as raised:
        redacted(content, name)
    assert "holt" not in (str(raised.value) + capsys.readouterr().err).replace(str(tmp_path), "").lower()
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_folder_keeps_its_tree_without_what_was_refused(tmp_path, capsys):
    good = {"a.txt": "Mira\n", "b/c/d.csv": "text\nMira\n", "b/empty.md": "", "z.jsonl": '{"text": "Mira"}\n'}
    bad = {"b/late.csv": "id,text\n1,a\n2,b,c\n", "e/scan.pdf": "%PDF-1.4 Mira", "f.txt": "☠", "a.ann": "T1 Mira"}
    source = save(tmp_path / "in", good | bad | {".notes": "Mira"})
    with pytest.raises(UserError, match="left out 4 parts"):
        rewrite(source, tmp_path / "out")
    expected = save(tmp_path / "expected", {name: hide(content) for name, content in good.items()})
    assert snapshot(tmp_path / "out") == snapshot(expected)
    messages = capsys.readouterr().err
    assert all(name in messages for name in [*bad, ".notes", "names of files"]) and "Mira" not in messages


def test_a_folder_appears_whole_or_not_at_all(tmp_path):
    def failing(records):
        yield from itertools.islice(stand_in(records), 5)
        raise UserError("The server is gone.")

    source, output = save(tmp_path / "in", dict.fromkeys("abcd", "Mira")), save(tmp_path / "out", {"a": "old"})
    before = snapshot(tmp_path)
    with pytest.raises(UserError, match="server is gone"):
        rewrite(source, output, failing, overwrite=True)
    assert snapshot(tmp_path) == before
    rewrite(source, output, overwrite=True)
    assert snapshot(output) == {Path(name): b"[PER]" for name in "abcd"}


@pytest.mark.parametrize(
    ("source", "output", "cause"),
    [
        ("in/a.txt", "in/a.txt", "is an input"),
        ("in/a.txt", "b.csv", '`format="csv"`'),
        ("in", None, "Add `output`"),
        *(("in", output, "holds an input") for output in ("in", "in/out", ".", "link/out")),
        ("in", "other", "would lose b.txt"),
        ("in", "other/b.txt", "is a file"),
    ],
)
def test_an_output_loses_nothing(tmp_path, source, output, cause):
    save(tmp_path, {"in/a.txt": "Mira", "other/b.txt": "mine"})
    (tmp_path / "link").symlink_to(tmp_path / "in")
    with pytest.raises(UserError, match=cause):
        rewrite(tmp_path / source, output and tmp_path / output, overwrite=True)


@pytest.mark.parametrize(("kind", "header", "row"), [("csv", "text\n", "Mira\n"), ("jsonl", "", '{"text": "Mira"}\n')])
def test_a_row_is_answered_before_the_next_arrives(monkeypatch, kind, header, row):
    class Answers(io.StringIO):
        def flush(self):
            if self.getvalue() == header + hide(row):
                answered.set()

    def send():
        with os.fdopen(write_end, "w") as sender:
            print(header + row, end="", file=sender, flush=True)
            return answered.wait(5)

    (read_end, write_end), answered = os.pipe(), threading.Event()
    with os.fdopen(read_end) as receiver, ThreadPoolExecutor() as pool, contextlib.redirect_stdout(Answers()):
        monkeypatch.setattr(sys, "stdin", receiver)
        was_in_time = pool.submit(send)
        rewrite(None, None, lambda records: (Record(hide(record.text)) for record in records), format=kind)
    assert was_in_time.result()
