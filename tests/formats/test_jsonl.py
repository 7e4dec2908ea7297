import json
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.helpers import found
from tfner import Entity, Record, UserError
from tfner.formats.offsets.jsonl import to_json


def line(text, *spans, **others):
    entities = [dict(zip(("start", "end", "label", "text"), span, strict=False)) for span in spans]
    return json.dumps({"text": text, "entities": entities, **others}) + "\n"


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(), st.text(), st.none() | st.integers() | st.text())
def test_records_survive(read, before, after, identifier):
    start = len(before)
    entity = Entity(start, start + 3, "😀e\u0301", "Job Title", 0.5)
    record = Record(f"{before}😀e\u0301\r\n\u2028{after}", (entity,), ((start, start + 3),), identifier)
    assert read(to_json(record) + "\n", "named.anything") == [record]


def test_no_entities_key_means_unlabelled(read):
    assert [record.entities for record in read('{"text": "a"}\n\n' + line("b"))] == [None, ()]


def test_every_span_is_accounted_for(read, capsys):
    records = read(
        line("in Port Velm now", (8, 12, "PER"), (2, 13, "LOC"), (0, 2, "X")) + line("a  b", (1, 3, "X")), "d.jsonl"
    )
    assert found(records[:1]) == [[("in", "X"), ("Port Velm", "LOC")]]
    assert records[1].entities is None  # Not a negative example.
    notices = capsys.readouterr().err
    assert "d.jsonl:1: trimmed ' Port Velm ' to 'Port Velm'" in notices
    assert "d.jsonl:1: rejected 'Velm'" in notices
    assert "4 spans = 1 kept + 1 adjusted + 2 rejected" in notices


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (line("😀 Mira left", (3, 7, "PER", "Mira")), "give 'ira '.*'Mira'"),
        (line("Mira", (0, 5, "PER")), "length of 4"),
        (line("Mira", (-1, 4, "PER")), "-1"),
        (line("Mira", ("n/a", 4, "PER")), "whole numbers"),
        (line("Mira", (0, 4, 3)), "no type name"),
        (line(None), '"text" is None'),
        (line("\ud83d"), "surrogate"),
        (line("a b", tokens=[[2, 3], [0, 1]]), '"tokens"'),
        (line("a b", tokens=[0, 1]), '"tokens"'),
        ('{"text": "Mira", "label": [[0, 4, "PER"]]}', 'under "label"'),
        ('{"text": "Mira", "entities": "PER"}', "not a list"),
    ],
    ids=range(11),
)
def test_a_bad_record_is_listed_and_a_file_of_them_is_refused(read, capsys, content, message):
    good, bad = line("fine", (0, 4, "X")), content.strip() + "\n"
    assert [record.text for record in read(good + bad, "d.jsonl")] == ["fine"]
    assert re.search(f"d.jsonl:2: left out, as .*{message}", capsys.readouterr().err)
    with pytest.raises(UserError, match=f"d.jsonl:2: .*{message}"):
        read(good + 2 * bad, "d.jsonl")


@pytest.mark.parametrize(
    ("content", "message"),
    [('{"text": "Mira"', "not valid JSON"), ("[" * 100_000, "not valid JSON"), ("[]", "not a JSON object")],
    ids=range(3),
)
def test_refusals_name_the_line(read, content, message):
    with pytest.raises(UserError, match=f"d.jsonl:2: .*{message}"):
        read(line("fine", (0, 4, "X")) + content, "d.jsonl")
