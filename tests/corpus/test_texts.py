import pytest

from tfner import UserError
from tfner.corpus.options import TextOptions
from tfner.corpus.texts import read_texts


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
        ("a.csv", "text\nNone\n\nNA\n", {}, [(None, "None"), (None, ""), (None, "NA")]),
        ("a.tsv", "id\ttext\n1\tOslo, Lyon\n", {}, [("1", "Oslo, Lyon")]),
        ("a.tsv", 'id\ttext\n1\t"Hi\n2\t6"\n', {}, [("1", '"Hi'), ("2", '6"')]),
        ("a.log", "O Pedro saiu\nA Maria veio\n", {}, [(None, "O Pedro saiu"), (None, "A Maria veio")]),
        ("a.log", "play some jazz\nE-mail Bo now\n", {}, [(None, "play some jazz"), (None, "E-mail Bo now")]),
        ("a.txt", "", {}, []),
    ],
)
def test_kinds_of_input(tmp_path, name, content, options, expected):
    assert texts(tmp_path / name, content, **options) == expected


def test_a_folder_is_one_untouched_text_a_file(tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner" / "b.TXT").write_bytes(b"one\r\ntwo\n")
    (tmp_path / "a.txt").write_bytes(b"")
    (tmp_path / "c.pdf").write_bytes(b"\xff")
    assert texts(tmp_path) == [("a.txt", ""), ("inner/b.TXT", "one\r\ntwo\n")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,body\n1,x\n", "a.csv:1.*--text_field"),
        ("a.jsonl", '{"body": "x"}', "a.jsonl:1.*--text_field"),
        ("a.csv", "id,text\n1,Oslo, Lyon\n", "a.csv:2: the row has 3 fields"),
        ("a.csv", 'id,text\n1,"never closed\n2,x\n', "a.csv:3: not valid CSV"),
    ],
)
def test_refusals(tmp_path, name, content, message):
    with pytest.raises(UserError, match=message):
        texts(tmp_path / name, content)
