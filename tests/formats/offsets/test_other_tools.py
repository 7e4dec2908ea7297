"""The table of JSON formats, PubTator, WebAnno and DocBin, and files in no known format."""

import json
import random
import sys
import zlib

import pytest
import spacy

import tfner
from tests.formats.samples import FOUND, SHAPED, TEXTS, jsonl, zipped
from tests.helpers import found
from tfner import UserError
from tfner.formats.tokens import docbin


@pytest.mark.parametrize("name", SHAPED)
def test_a_file_saved_on_windows_or_damaged_gives_its_records_or_a_message(read, name):
    content, chooser = SHAPED[name], random.Random(name)
    assert found(read("\ufeff" + content.rstrip("\n").replace("\n", "\r\n"), "data")) == FOUND
    for _ in range(40):
        start = chooser.randrange(len(content))
        insert = chooser.choice(["", "null", "[]", "{}", "-1", "1.5", '"x"', "\\ud83d", *'\n\t ,"[]<>9'])
        try:
            records = read(content[:start] + insert + content[start + chooser.choice([0, 1, 2, 5]) :], "data")
        except UserError as error:
            assert "data" in str(error)
        else:
            assert all(r.text[e.start : e.end] == e.text != "" for r in records for e in r.entities or ())


@pytest.mark.parametrize(
    "value",
    [
        {"text": "ask Mira now", "entities": [{"start_idx": 4, "end_idx": 7, "type": "PER", "entity": "Mira"}]},
        {"text": "ask Mira now", "entities": [{"start": 4, "end": 7, "type": "PER"}]},
        {"text": "ask Mira now", "entities": [{"start": 4, "end": 8, "entity": "PER", "value": "M. Holt"}]},
        {"text": "ask Mira now", "spans": [["PER", 4, 8]]},
        {"examples": [{"content": "ask Mira now", "annotations": [{"span": [4, 8], "tag_name": "PER"}]}]},
        {"tokens": ["ask", "Mira", "now"], "entities": [{"start": 1, "end": 2, "type": "PER"}]},
        {"tokens": ["ask", "Mira", "now"], "ner": [[1, 1, "PER"]]},
        {
            "text": "ask Mira now",
            "tokens": ["ask", "Mira", "now"],
            "entities": [{"start": 4, "end": 8, "label": "PER"}],
        },
        {"fields": {"body": "ask Mira now"}, "status": "completed"}
        | {"responses": {"q": [{"value": [{"start": 4, "end": 8, "label": label}]} for label in ("PER", "PER", "X")]}},
        {"text": "ask Mira now", "status": "completed", "q.responses": [[{"start": 4, "end": 8, "label": "PER"}]]},
        {"intents": {"a": {"utterances": [{"data": [{"text": "Mira", "entity": "name", "slot_name": "PER"}]}]}}},
        ["ask Mira now", {"entities": [[4, 8, "PER"]]}],
    ],
    ids=range(12),
)
def test_variants_of_keys_and_of_counting(read, value):
    assert found(read(jsonl(value, value), "a.jsonl")) == [[("Mira", "PER")]] * 2


def test_a_first_record_without_spans_does_not_decide_the_format(read):
    rows = [{"text": "no", "spans": []}, {"text": "Mira", "spans": [{"begin": 0, "end": 4, "type": "PER"}]}]
    assert found(read(jsonl(*rows))) == [[], [("Mira", "PER")]]


def test_what_argilla_has_not_validated_is_no_negative_example(read):
    rows = [{"annotation": [["PER", 0, 4]]}, {"prediction": [["PER", 0, 4]]}, {"annotation": [], "status": "Discarded"}]
    records = read(jsonl(*({"text": "Mira", "status": "Default"} | row for row in rows)))
    assert [record.entities and len(record.entities) for record in records] == [1, None]


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ({"entities": [{"start": 0, "end": 4, "label": "PER"}]}, {"entities": [{"start": 0, "end": 99, "label": "X"}]}),
        ({"label": [[0, 4, "PER"]]}, {"label": [[None, 4, "X"]]}),
        ({"spans": [{"start": 0, "end": 4, "label": "PER"}]}, {"spans": [{"start": 0}]}),
        ({"ents": [[0, 4, "PER"]]}, {"ents": [[0, 99, "X"]]}),
        ({"ents": [[0, 4, "PER"]]}, {"ents": [[4, 0, "X"]]}),
        ({"ents": [[0, 4, "PER"]]}, {"ents": "Mira"}),
        ({"tags": ["B-PER", "O"]}, {"tags": ["O"]}),
        ({"tokenized_text": ["Mira"], "ner": [[0, 0, "PER"]]}, {"tokenized_text": ["Mira"], "ner": [[0, 1, "X"]]}),
    ],
)
def test_one_bad_record_is_left_out_and_listed(tmp_path, command, good, bad):
    (path := tmp_path / "a.jsonl").write_text(jsonl(*({"text": "Mira left"} | row for row in (good, bad, good))))
    result = tfner.inspect(path)
    assert (result["records"], result["entities"]) == (2, {"PER": 2})
    assert [problem["where"] for problem in result["problems"] if problem["kind"] == "skipped"] == [f"{path}:2"]
    assert command("convert", "--input=a.jsonl", "--output=b.jsonl")[0] == 0
    assert json.loads(command("evaluate", "--data=a.jsonl", "--predictions=b.jsonl", "--json")[1])["f1"] == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (jsonl({"text": "a"}, {"text": "Mira", "marks": [{"from": 0, "to": 4}]}), "data:2: .* under 'marks'"),
        (jsonl({"text": "Mira", "result": {"found": [[0, 4, "PER"]]}}), "under 'result.found'"),
        (jsonl({"text": "Mira", "names": [{"name": "Mira", "type": "PER"}]}), "under 'names'"),
        (jsonl(*({"text": "a", "entities": x} for x in ([], [], [{"text": "a", "type": "X"}]))), "under 'entities'"),
        (jsonl({"tokens": ["Mira"], "predicted": ["B-PER"]}), "under 'predicted'"),
        (jsonl({"text": "please phone Mira", "entities": [{"start": 2, "end": 3, "type": "PER"}]}), "count words"),
        ("text,marks\nask Mira,\"[(4, 8, 'PER')]\"", "data:2: .* under 'marks'"),
        (b"\x80\x04\x95\x10", "a Python pickle"),
        (b"version https://git-lfs.example/spec/v1\n", "Git LFS"),
        (zipped({"word/document.xml": ""}), "a Word document"),
    ],
    ids=range(10),
)
def test_an_unknown_file_is_named_for_what_it_is(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content, "data")


def test_a_file_without_labels_is_a_problem():
    (problem,) = tfner.inspect([{"text": "Mira", "who": ["Mira"]}])["problems"]
    assert problem["kind"] == "unlabelled" and "keys are who" in problem["message"]


def test_pubtator(read):
    content = (
        '1|t|A "red" rash.\n1|a|Then gout.\n1\t2\t12\t red  rash\tD\tX1\n1\t19\t23\tgout\tD\n1\tCID\tX1\tX2\n2|t|None.'
    )
    assert found(read(content)) == [[('"red" rash', "D"), ("gout", "D")], []]


WEBANNO = """\
#FORMAT=WebAnno TSV 3.3
#T_SP=de.tudarmstadt.ukp.dkpro.core.api.lexmorph.type.pos.POS|PosValue|coarseValue
#T_SP=de.tudarmstadt.ukp.dkpro.core.api.ner.type.NamedEntity|identifier|value
#T_SP=webanno.custom.Verb|


#Text=Port Velm Inc left
#Text=Oslo-bound a_b
1-1\t0-4\tPort\tN\tN\t*[1]|*[2]\tORG[1]|LOC[2]\t_\t
1-2\t5-9\tVelm\tN\tN\t*[1]|*[2]\tORG[1]|LOC[2]\t_\t
1-3\t10-13\tInc\tN\tN\t*[1]\tORG[1]\t_\t
1-4\t14-18\tleft\tV\tV\t_\t_\t*\t
1-5\t19-29\tOslo-bound\tA\tA\t_\t_\t_\t
1-5.1\t19-23\tOslo\t_\t_\t*\tLOC\t_\t
1-6\t30-33\ta\\_b\tN\tN\t*\tfile\\_name\t_\t
"""


def test_webanno(read, capsys):
    assert found(read(WEBANNO)) == [[("Port Velm Inc", "ORG"), ("Oslo", "LOC"), ("a_b", "file_name")]]
    notices = capsys.readouterr().err
    assert "rejected 'Port Velm' ('LOC')" in notices and "Verb. (`tag_column=8`)" in notices
    assert found(read(WEBANNO, tag_column=8)) == [[("left", "Verb")]]


def test_docbin(read, monkeypatch):
    docs = list(spacy.blank("xx").pipe([TEXTS[0]] * 4))
    docs[0].ents = [docs[0].char_span(2, 6, "PERSON")]
    docs[1].spans["sc"] = [docs[1].char_span(14, 23, "LOC")]
    docs[2].set_ents([docs[2].char_span(2, 6, "PERSON")], default="missing")
    content = spacy.tokens.DocBin(docs=docs).to_bytes()
    first, second, last = read(content)
    assert found([first, second]) == [[("Mira", "PERSON")], [("Port Velm", "LOC")]] and last.entities is None
    with pytest.raises(UserError, match="not a whole DocBin"):
        read(zlib.compress(zlib.decompress(content)[:-9]))
    monkeypatch.setattr(docbin, "MAX_BYTES", 100)
    with pytest.raises(UserError, match="limit of 100 bytes"):
        read(content)
    monkeypatch.setitem(sys.modules, "spacy", None)
    with pytest.raises(UserError, match=r"pip install .*\[spacy\]"):
        read(content)
