"""Redaction after the model, whose entities are given here as marks."""

import numpy as np
import pytest

from tests.helpers import marked
from tfner.corpus.words import WORD_PATTERN
from tfner.rules.definitions import Rule
from tfner.rules.rule_set import RuleSet
from tfner.tagging.rule_steps import RuleSteps
from tfner.text.reading.spans import Entities
from tfner.text.reading.words import text_reader


@pytest.fixture(scope="module")
def redact():
    rules = RuleSet().plus([Rule("CUSTOMER", "pattern", "Orsk Mills")], WORD_PATTERN)
    steps = RuleSteps(["ID", "ORG", "PER"], rules, WORD_PATTERN)

    def call(*examples, style="label", types=""):
        records = list(map(marked, examples))
        texts = np.array([record.text for record in records], object)
        rows = [(n, e.start, e.end, steps.labels.index(e.label)) for n, r in enumerate(records) for e in r.entities]
        entities = Entities(*np.array(rows, np.int32).reshape(-1, 4).T, np.ones(len(rows), np.float32))
        choices = (np.full(len(texts), value, object) for value in (style, types))
        result = steps.redact(texts, text_reader(WORD_PATTERN)(texts, np.True_), entities, *choices)
        return [
            text.decode() if known else None
            for text, known in zip(result.texts.numpy(), result.knows_types, strict=True)
        ]

    return call


@pytest.mark.parametrize(
    ("example", "expected"),
    [
        ("😀 [Mira Holt](PER) é\0 left\r\n", "😀 [PER] é\0 left\r\n"),
        ("MIRA\nHOLT, Holt's, holt and Ho\xadlt are [Mira Holt](PER)", "[PER], [PER]'s, [PER] and [PER] are [PER]"),
        ("[June Baker](PER): Baker is a baker in june", "[PER]: [PER] is a baker in june"),
        ("[The Velmont Bank](ORG): Velmont is the Bank", "[ORG]: [ORG] is the Bank"),
        ("[Li Wei](PER) is Li. [42](ID) of 42", "[PER] is [PER]. [ID] of 42"),
        ("[mira holt](PER) here, ask holt", "[PER] here, ask [PER]"),
        ("[米拉](PER)说米拉吃米", "[PER]说[PER]吃米"),
        ("AX-[204817](ID)-B or /204817/ in an [Oslo](ORG)-based firm", "[ID] or /[ID]/ in an [ORG]-based firm"),
        ("orsk mills pays, says Orsk", "[CUSTOMER] pays, says [CUSTOMER]"),
        ("[mira](PER)@example.org, +47 22 33 44 55, 4111 1111 1111 1111", "[EMAIL], [PHONE], [CARD]"),
        ("[10.0.0.1](ID) and [Mira +47](PER) 22 33 44 55", "[ID] and [PHONE]"),
        ("[José Muñoz](PER): Munoz, josemunoz, jmunoz, munoz2", "[PER]: [PER], [PER], [PER], [PER]"),
        ("[Jan](PER) [김민수](PER) [1234](ID): Jan 김민수는 1234", "[PER] [PER] [ID]: [PER] [PER] [ID]"),
        ("[Mira Holt <mira](PER)@example.org>: Holt has an example", "[EMAIL]>: [PER] has an example"),
        ("Orsk\tMills: +44 20 7946 0958 07700 900123", "[CUSTOMER]: [PHONE]"),
        ("", ""),
    ],
)
def test_what_is_hidden(redact, example, expected):
    assert redact(example) == redact("Holt", example, "[x](PER)")[1:2] == [expected]


def test_a_name_in_one_text_hides_nothing_in_another(redact):
    assert redact("[Mira Holt](PER)", "Mira Holt") == ["[PER]", "Mira Holt"]


def test_a_mask_keeps_every_offset(redact):
    assert redact("é [Zoë\n😀](PER) x [Ho&shy;lt](PER)", style="mask") == ["é █████ x █████████"]


def test_pseudonyms_go_by_name_and_type_within_a_text(redact):
    first = "[Mira Holt](PER), [Ana](PER), [Velm](ORG), MIRA  HOLT, Mira, [Jo Holt](PER), Holt, [Bo](PER), Ana"
    expected = "[PER 1], [PER 2], [ORG 1], [PER 1], [PER 1], [PER 3], [PER 4], [PER 5], [PER 2]"
    assert redact(first, "[Bo](PER) [Ana](PER)", style="pseudonym") == [expected, "[PER 1] [PER 2]"]


def test_types_are_chosen_before_spans_are_merged(redact):
    text = "[mira](PER)@example.org at [Velm](ORG), +47 22 33 44 55"
    assert redact(text, types="PER,PHONE") == ["[PER] at Velm, [PHONE]"]
    assert redact(text, types="PER,PERSON") == [None]
