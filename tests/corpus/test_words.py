import random
import sys

import pytest
import tensorflow as tf

from tests.helpers import marked
from tfner.corpus.visible import Visible, visible_text
from tfner.corpus.words import AFFIX_PATTERN, PATTERNS, WORD_PATTERN, pattern_for, split_words
from tfner.text.reading.words import text_reader
from tfner.text.strings import is_utf8


def words(text, pattern=WORD_PATTERN):
    return [text[start:end] for start, end in split_words(text, pattern)]


@pytest.mark.parametrize(
    "expected",
    [
        "Oslo|.",
        "Mira|'s",
        "Mira|’s",
        "O|'|Sullivan",
        "Oslo|-|based|/|Lyon|:",
        "(|U.S.|)",
        "$|1,200.50|.",
        "(|https://example.org|/|a|?|b|=|1|)|.",
        "AX|-|310045|,|0655501234|,|4711",
        "1.200,50|€",
        "Zoe\u0308|👍🏽|#|snake|_|case",
        "北|京|2024|年|。",
        "नमस्ते|।",
    ],
)
def test_where_words_end(expected):
    assert words(expected.replace("|", "")) == words(expected.replace("|", " ")) == expected.split("|")


@pytest.mark.parametrize("pattern", PATTERNS.values(), ids=PATTERNS)
def test_python_and_the_graph_split_alike_and_lose_only_what_is_not_seen(pattern):
    every = [chr(point) for point in range(sys.maxunicode + 1) if not 0xD800 <= point <= 0xDFFF]
    texts = ["a".join(every[first : first + 4096]) for first in range(0, len(every), 4096)]
    pieces = [*"aSé1.,'’ /:\n\0_*-\t>😀\u0301\u200d\xadﬁ北는و[", "http://", "U.", "re", "s", "200", "](/x)", "%20"]
    pieces += ["&amp;", "&#233;", "&#x1F600;", "&#0;", "&#146;", "&shy;", "&no;", "\\n", "\\u00e9", "<b>", "<a x='y'>"]
    pick = random.Random(0).choices
    texts += ["".join(pick(pieces, k=12)) for _ in range(5000)]

    split = text_reader(pattern)(tf.constant(texts), tf.constant(True))
    columns = (tf.repeat(split.texts, split.lengths), split.starts, split.ends, split.values)
    in_graph = sorted(
        zip(*(column[~split.is_break].numpy().tolist() for column in columns), strict=True), key=lambda w: w[:2]
    )
    assert all(is_utf8(texts))
    in_python = [(number, *offsets) for number, text in enumerate(texts) for offsets in split_words(text, pattern)]
    assert [word[:3] for word in in_graph] == in_python
    seen = "".join("".join((visible_text(text) or Visible(text, [], [])).text.split()) for text in texts)
    assert b"".join(word[3] for word in in_graph).decode().replace("-", "") == seen.replace("-", "")


@pytest.mark.parametrize(
    ("written", "seen"),
    [
        ("To\xadmas\u200e Grif\ufb01th", "Tomas Griffith"),
        ("Orsk &amp; Caf&eacute;&#x2019;s&#146; &unknown;", "Orsk & Café’s’ &unknown;"),
        ("_Mira_ **Holt** __a b__ snake_case_name 2*3*4", "Mira Holt a b snake_case_name 2*3*4"),
        (r'"Hi,\nMira \u00e9" C:\new\tom', '"Hi,\nMira é" C:\\new\\tom'),
        ("**_Mira_** José_Muñoz_Álvarez", "Mira José_Muñoz_Álvarez"),
        ("a\n> > b <s> <Mira>", "a\nb <s> <Mira>"),
    ],
)
def test_what_a_reader_sees(written, seen):
    assert visible_text(written).text == seen


def test_affixes_are_split_off_only_if_the_labels_do_so():
    assert pattern_for([marked("[김미라는](PER) 갔다")]) == WORD_PATTERN
    assert (
        pattern_for([marked("[김미라](PER)는 갔다")]) == pattern_for([marked("القاهرة و[دبي](LOC)")]) == AFFIX_PATTERN
    )
    assert words("김미라는 IBM에서 ودبي", AFFIX_PATTERN) == ["김미라", "는", "IBM", "에서", "و", "دبي"]
