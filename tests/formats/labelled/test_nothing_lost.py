"""Every span, row and cell of a labelled file is read, or is listed as left out."""

import json
import random

import pytest

import tfner
from tests.formats.samples import jsonl, zipped
from tests.helpers import found
from tfner import UserError
from tfner.corpus import schemes
from tfner.corpus.problems import collecting
from tfner.formats.options import ReadOptions
from tfner.formats.reading import stream_records

WORDS = ["Ilse", "met", "the", "mayor", "of", "Leeds"]
OUTER = ["B-PER", "O", "B-PER", "I-PER", "I-PER", "I-PER"]
INNER = ["O", "O", "O", "O", "O", "B-GPE"]
INNER_FIRST = ["B-PER", "O", "O", "O", "O", "B-GPE"], ["O", "O", *OUTER[2:]]
ENTITIES = [("Ilse", "PER"), ("the mayor of Leeds", "PER")]
SPAN = {"start": 0, "end": 4, "label": "PER"}


@pytest.fixture
def account(read):
    """Returns a file's entities, and the kind and the line of each problem."""

    def call(content, name="data", **options):
        with collecting() as findings:
            records = read(content, name, **options)
        return found(records), [(each.kind, int(each.where.rpartition(":")[2])) for each in findings.problems]

    return call


def rows(*columns, separator="\t"):
    return "".join(separator.join(cells) + "\n" for cells in zip(*columns, strict=True))


NESTED = {
    "outer first": (rows(WORDS, OUTER, INNER, ["O"] * 6, [""] * 6), 6),
    "outer last": (rows(WORDS, INNER, OUTER), 6),
    "from the inside out": (rows(WORDS, *INNER_FIRST), 6),
    "stacked": (rows(WORDS, [*OUTER[:5], "I-PER|B-GPE"]), 6),
    "csv": ("sentence,word,tag,inner_tag\n" + rows("111111", WORDS, OUTER, INNER, separator=","), 7),
    "conllu": (rows("123456", WORDS, *["______"] * 8, OUTER, INNER), 6),
    "keys": (jsonl({"tokens": WORDS, "ner_tags": OUTER, "nested_ner_tags": INNER}), 1),
}


@pytest.mark.parametrize("name", NESTED)
def test_layers_give_the_outer_spans_and_list_the_inner(account, name):
    content, line = NESTED[name]
    assert account(content) == ([ENTITIES], [("rejected", line)])


def test_every_span_of_random_layers_is_kept_or_listed(account, tmp_path):
    chooser, content, expected, inner = random.Random(0), "", [], 0
    for _ in range(50):
        words = [f"word{letter}" for letter in "abcdefgh"]
        nest = [(1, 7), (chooser.randint(1, 3), 6), (4, 5)][: chooser.randint(0, 3)]
        expected.append([(" ".join(words[1:7]), "X")] if nest else [])
        inner += len(nest[1:])
        layers = [[schemes.Span(*edges, "X")] for edges in reversed(nest)] + [[]] * (3 - len(nest))
        content += rows(words, *(schemes.encode(layer, 8, "bio") for layer in layers)) + "\n"
    entities, problems = account(content)
    assert (entities, [kind for kind, _ in problems]) == (expected, ["rejected"] * inner)
    assert found(stream_records(tmp_path / "data", ReadOptions())) == expected


def test_a_named_layer_is_read_alone(account):
    assert account(rows(WORDS, OUTER, INNER), tag_column=3) == ([[("Leeds", "GPE")]], [])


@pytest.mark.parametrize(
    ("last", "entities"),
    [
        (["B-PER", "O", "O", "O", "O", "B-GPE"], [("Ilse", "PER"), ("Leeds", "GPE")]),
        (["O", "B-PER", "O", "O", "O", "B-GPE"], [("met", "PER"), ("Leeds", "GPE")]),
        ([tag.replace("PER", "JOB") for tag in OUTER], [("Ilse", "JOB"), ("the mayor of Leeds", "JOB")]),
    ],
)
def test_predictions_and_finer_types_are_no_layers(account, last, entities):
    assert account(rows(WORDS, OUTER, last)) == ([entities], [("unread", 1)])


def test_a_column_that_marks_nothing_is_not_chosen(account):
    content = "sentence,word,tag,inner_tag\n" + rows("111111", WORDS, OUTER, "OOOOOO", separator=",")
    assert account(content) == ([ENTITIES], [])


def test_w2ner_lists_nested_spans_and_those_with_a_gap(account):
    spans = [{"index": index, "type": "PER"} for index in (["0"], [2.0, 3, 4, 5], [5], [0, 3])]
    content = jsonl({"sentence": WORDS, "ner": []}, {"sentence": WORDS, "ner": spans})
    assert account(content) == ([[], ENTITIES], [("rejected", 2)] * 2)


def test_the_types_of_genias_xml(account):
    content = '<cons lex="a" sem="G#DNA"><cons sem="G#protein">IL-2</cons> gene</cons> is on'
    assert account(content) == ([[("IL-2 gene", "G#DNA")]], [("rejected", 1)])


@pytest.mark.parametrize(
    ("text", "key"),
    [({"tokens": WORDS}, "ner"), *(({"text": "Ilse met"}, key) for key in ("label", "spans", "entities"))],
)
@pytest.mark.parametrize("is_same_key", [True, False])
def test_spans_in_an_unknown_layout_never_become_text_without_entities(read, text, key, is_same_key):
    unread = key if is_same_key else "marks"
    empty = text | {key: []}
    with pytest.raises(UserError, match=f"data:3: .* under '{unread}'"):
        read(jsonl(empty, empty, empty | {unread: [{"words": [0], "type": "PER"}]}), "data")


def test_the_format_flag_confirms_an_empty_list(read):
    assert found(read(jsonl({"text": "Ilse", "entities": [], "marks": [SPAN]}), format="jsonl")) == [[]]


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ({"tags": ["B-PER", "O"]}, {"tags": [{"words": [0], "type": "PER"}]}),
        ({"tags": ["B-PER", "O"]}, {"marks": [SPAN]}),
        ({"tags": ["B-PER", "O"]}, {"tags": ["PER", "O"]}),
        ({"spans": [SPAN], "answer": "accept"}, {"marks": [SPAN], "answer": "accept"}),
        ({"mentions": [[0, 4, "PER"]]}, {"mentions": [0, 4, "PER"]}),
    ],
)
def test_one_record_in_another_layout_is_listed(account, good, bad):
    texts = ("Mira left", "Dina left", "Mira came")
    content = jsonl(*({"text": text} | row for text, row in zip(texts, (good, bad, good), strict=True)))
    assert account(content) == ([[("Mira", "PER")]] * 2, [("skipped", 2)])


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("text,entities", ["Mira left", '[[0,4,"PER"]]']),
        ("text,entities", ["Mira left", json.dumps([SPAN])]),
        ("text,spans", ["Mira left", json.dumps([SPAN])]),
        ("text,mentions", ["Mira left", "[(0, 4, 'PER')]"]),
        ("annotator,text,label", ["1", "Mira left", json.dumps([{"start": 0, "end": 4, "labels": ["PER"]}])]),
        ("text,tags", ["Mira left", "['B-PER', 'O']"]),
        ("tags,tokens", ["['B-PER', 'O']", "['Mira', 'left']"]),
    ],
)
def test_a_cell_that_does_not_parse_is_listed(account, header, cells):
    def line(cells):
        return ",".join('"' + cell.replace('"', '""') + '"' for cell in cells) + "\n"

    content = f"{header}\n" + line(cells) + line([*cells[:-1], cells[-1][:-1]]) + line(cells)
    assert account(content, "a.csv") == ([[("Mira", "PER")]] * 2, [("skipped", 3)])


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("text,tags\nMira left,B-PER O\nDov left,PER O\nMira left,B-PER O\n", 3),
        ("text,tags\nMira left,B-PER O\nDov,PER\nMira left,B-PER O\n", 3),
        *(
            (f"sentence,word,tag\n1,Mira,B-PER\n1,left,O\n2,ask,O\n2,{row}\n3,Mira,B-PER\n", 5)
            for row in ("Dov,PER", "Dov,", ",B-PER")
        ),
        ("Mira,B-PER\nleft,O\n\nDov,PER\n\nMira,B-PER\n", 4),
    ],
)
def test_one_bad_tag_costs_only_its_sentence(account, content, line):
    assert account(content, "a.csv") == ([[("Mira", "PER")]] * 2, [("skipped", line)])


def test_sentences_without_entities_do_not_excuse_bad_tags(read):
    with pytest.raises(UserError, match=r":1: 'PER' is not a tag"):
        read("Mira PER\nleft O\n\n" * 2 + "Dov B-PER\n\n" + "nobody O\nleft O\n\n" * 9)


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("id,token,raw_tags\n1,Mira,B-PER\n1,left,O\n1,,O\n2,Mira,B-PER\n2,came,O\n2,,O\n", 4),
        ("token,tag,id\nMira,B-PER,1\nleft,O,1\n,O,1\nMira,B-PER,2\ncame,O,2\n,O,2\n", 4),
        ("Mira\tB-PER\nleft\tO\n\tO\n\nMira\tB-PER\ncame\tO\n\tO\n", 3),
    ],
)
def test_rows_without_a_word_are_counted(account, read, caplog, content, line):
    assert account(content) == ([[("Mira", "PER")]] * 2, [("skipped", line)])
    assert [record.text for record in read(content)] == ["Mira left", "Mira came"]
    assert "left out 2 rows" in caplog.text


def test_tags_under_any_key(account):
    others = {"tokens": WORDS, "ner_tags": ["O"] * 6, "tags": ["NN"] * 6, "chunks": ["B-NP"] * 6}
    assert account(jsonl({"tokens": WORDS, "text": " ".join(WORDS), "ne_tags": OUTER})) == ([ENTITIES], [])
    assert account(jsonl(others | {"ne_tags": OUTER})) == ([ENTITIES], [])
    two = jsonl({"tokens": WORDS, "first": INNER, "second": OUTER})
    with pytest.raises(UserError, match=r"'first' \(`tag_column=2`\), 'second' \(`tag_column=3`\)"):
        account(two)
    assert account(two, tag_column=3) == ([ENTITIES], [])


def flat(answers, statuses):
    return {"body": "Mira left", "ner.responses": answers, "ner.responses.status": statuses}


def test_only_argillas_submitted_answers_count(account):
    records = [
        flat([[SPAN]], ["discarded"]),
        flat([[]], ["draft"]),
        flat([[SPAN], [], []], ["submitted", "draft", "discarded"]) | {"topics.responses": [[]]},
        flat([[]], ["submitted"]),
    ]
    content = jsonl(*({"status": "pending"} | record for record in records))
    assert account(content) == ([[("Mira", "PER")], []], [("skipped", 1), ("skipped", 2)])


def nested(status="completed", **fields):
    return {
        "status": status,
        "fields": fields,
        "responses": {"ner": [{"value": [SPAN | {"start": "0"}], "user_id": "u"}]},
    }


def test_a_pending_record_of_argilla_may_hold_a_draft(account):
    content = jsonl(nested(text="Mira left"), nested("pending", text="Dina left"))
    assert account(content) == ([[("Mira", "PER")]], [("skipped", 2)])


def test_argillas_spans_go_to_the_field_that_they_fit(read):
    either = nested(title="Your trip", body="Mira left")
    assert found(read(jsonl(either, nested(title="Tickets", body="Dina left")))) == [
        [("Mira", "PER")],
        [("Dina", "PER")],
    ]
    with pytest.raises(UserError, match="fields 'body', 'title' equally well"):
        read(jsonl(either))


BIOC = "<collection><document><id>1</id><passage><offset>0</offset><text>Dov stayed .</text></passage></document>"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"<?xml version='1.0'?><!DOCTYPE collection SYSTEM 'BioC.dtd'>\n{BIOC}", "BioC XML.*PubTator"),
        (BIOC, "BioC XML.*PubTator"),
        ('<?xml version="1.0"?>\n<xmi:XMI xmlns:cas="http:///uima/cas.ecore"/>', "XMI.*WebAnno TSV 3"),
        (zipped({"admin.xmi": "", "TypeSystem.xml": ""}), "XMI.*WebAnno TSV 3"),
        ('<?xml version="1.0"?>\n<!DOCTYPE a SYSTEM "a.dtd">\n<a><b>c</b></a>', "reads no other XML"),
    ],
    ids=range(5),
)
def test_other_xml_gets_one_refusal(tmp_path, content, message):
    (path := tmp_path / "data").write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(UserError, match=message):
        tfner.read(path)
