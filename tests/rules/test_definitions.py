import re

import pytest

from tests.helpers import loads_tensorflow
from tfner import UserError
from tfner.rules import definitions
from tfner.rules.definitions import Rule, read_rules

TERMS = [Rule("ORG", "pattern", "Orsk Mills"), Rule("ORG", "pattern", "Holt, Inc")]


@pytest.fixture
def rules_in(tmp_path):
    def call(content, name="rules.jsonl"):
        (tmp_path / name).write_bytes(content.encode())
        return read_rules(tmp_path / name)

    return call


@pytest.mark.parametrize(
    "content",
    [
        '\ufeff{"label": "ORG", "pattern": "Orsk\\n Mills","id":1}\r\n\r\n{"label": "ORG", "pattern": "Holt, Inc"}',
        '[{"label": "ORG", "pattern": [{"ORTH": "Orsk"}, {"lower": "Mills"}]},\n'
        '{"label": "ORG", "pattern": "Holt, Inc"}]',
        'label,term\nORG,Orsk Mills\n\nORG,"Holt, Inc"\n',
        "\ufeffName;Note;Type\r\nOrsk Mills;x;ORG\r\nHolt, Inc;;ORG\r\n;;\r\n",
        'ORG,Orsk Mills\nORG,"Holt, Inc"',
        "ORG\tOrsk Mills\nORG\tHolt, Inc",
    ],
)
def test_every_form_gives_the_same_terms(rules_in, content):
    assert rules_in(content) == TERMS


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"label": "A", "regex": "(a"}', "not an expression that RE2 runs (missing )"),
        ('{"label": "A", "regex": "(?<=x)a"}', "no look-around"),
        (r'{"label": "A", "regex": "(a)\\1"}', "back-references"),
        (r'{"label": "A", "regex": "\ba\b"}', "holds a backspace"),
        (r'{"label": "A", "regex": "a\\C"}', "part of a character"),
        ('{"label": "A", "regex": "a*"}', "matches empty text"),
        (r'{"label": "A", "regex": "\\pL{100}"}', "too large"),
        ('{"label": "A", "builtin": "ssn"}', "no built-in pattern 'ssn'"),
        ('{"label": "A", "pattern": [{"IS_DIGIT": true}]}', "only spell words out"),
        ('{"label": "A", "pattern": "\u200b"}', "from 1 to 32 words"),
        ('{"label": "A", "pattern": 7}', "give some text"),
        ('{"label": "A", "pattern": "a", "regex": "a"}', "one of"),
        ('{"label": "A", "pattern": "AX-[0-9]{6}"}', 'call it "regex"'),
        (r'{"label": "A", "regex": "\d"}', "Double each backslash"),
        ('{"label": "A", "pattern": "a", "aliases": ["b"]}', "'aliases' would have no effect"),
        ('{"pattern": "a"}', 'needs a "label"'),
    ],
)
def test_a_bad_rule_is_refused_with_its_line(rules_in, line, message):
    with pytest.raises(UserError, match=rf"rules.jsonl:3: .*{re.escape(message)}"):
        rules_in('{"label": "A", "builtin": "iban"}\n\n' + line)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Orsk Mills\nHolt", "label,term"),
        ("Orsk Mills,ORG\nHolt,ORG", "label,term"),
        ("HOLT, Mira\nBERG, Ana", "label,term"),
        ("IBM,ORG\nMira Holt,PER", "label,term"),
        ("LABEL,REGEX\nID,AX", "label,term"),
        ("kind,who\nORG,Holt\nORG,Orsk", "label,term"),
        ("label,term\nORG,Holt, Inc", ":2: the row has 3 fields"),
        ("label,term\nORG,Holt\n,Orsk", ":3: a row needs both"),
        ("\n", "holds no rule"),
        ("label,term,alias\nORG,Orsk,\nORG,blue-heron,night owl", ":3: 'the column alias' would have no effect"),
        ("label,term,alias\nORG,red fox|grey wolf,", ":2: .* looks like an expression"),
        ("label,term,alias\nORG,zk-\\d\\d,", ":2: .* looks like an expression"),
    ],
)
def test_an_unclear_table_is_refused(rules_in, content, message):
    with pytest.raises(UserError, match=message):
        rules_in(content, "rules.csv")


@pytest.mark.parametrize("term", [r"CORP\dsmith", "C++", "poly[2-methoxy]", "Ca(2)+", "Who?", "$5 (net)", "Wham!*"])
def test_punctuation_alone_does_not_make_a_term_an_expression(term):
    assert read_rules([{"label": "A", "pattern": term}]) == [Rule("A", "pattern", term)]


def test_limits(monkeypatch):
    with pytest.raises(UserError, match="more than 200 expressions"):
        read_rules({"label": "A", "regex": f"a{number}"} for number in range(201))
    monkeypatch.setattr(definitions, "MAX_TERMS", 3)
    with pytest.raises(UserError, match="more than 3 terms"):
        read_rules(iter(lambda: {"label": "A", "pattern": "a"}, None))


def test_rules_are_checked_without_tensorflow():
    assert not loads_tensorflow("from tfner.rules.definitions import *; read_rules([{'label': 'A', 'regex': 'a+'}])")
