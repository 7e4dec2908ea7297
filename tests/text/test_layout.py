import random
import textwrap

import numpy as np
import pytest

from tfner.corpus.words import WORD_PATTERN
from tfner.text.reading.words import text_reader

PROSE = (
    "The estate was handled for more than twenty years by Tomas van der Brenner, who left his post as a director of "
    "the Velmont Savings Bank last spring. Mr. Holt and his sister have asked the court in Port Velm to look at the "
    "accounts again, as they do not agree with what the bank has told them about the sale of the house in New York."
)
SENTENCE = "We have looked at the accounts and found nothing that needs a second look."


def read(*texts, cuts_passages=True):
    """Each text's passages, joined by ¶, with | for a break."""
    words = text_reader(WORD_PATTERN)(np.array(texts, object), np.bool_(cuts_passages))
    values = np.where(words.is_break, b"|", words.values)
    passages = [b" ".join(row).decode() for row in np.split(values, np.cumsum(words.lengths))[:-1]]
    return [" ¶ ".join(np.array(passages)[words.texts.numpy() == index]) for index in range(len(texts))]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Mira Holt\n\nBrenner", "Mira Holt | Brenner"),
        ("Our offices:\r\nOslo\r\nBergen\r\n", "Our offices : | Oslo | Bergen"),
        ("Oslo\rBergen\u2028Lyon\fPorto", "Oslo | Bergen | Lyon | Porto"),
        ("Mira Holt\tOslo\nTomas   Lyon", "Mira Holt | Oslo | Tomas | Lyon"),
        ("  Mira  Holt  ", "Mira Holt"),
        (f"{SENTENCE}\n\nMira", f"{SENTENCE[:-1]} . ¶ Mira"),
        ("<ul><li>Oslo</li><li><b>New</b> York</li></ul>", "Oslo | New York"),
        ("<td>Mira</td><td>Oslo</td>", "Mira | Oslo"),
        ('a <a href="x">Mira</a>\n<i id="y">Oslo</i>', 'a Mira | Oslo ¶ < a href = " x " > ¶ < i id = " y " >'),
        ("see [Oslo](/oslo) now", "see Oslo now ¶ ] ( / oslo )"),
        ("Oslo<br class=x>Lyon <td id='x'>Rome", "Oslo | Lyon | Rome ¶ < br class = x > ¶ < td id = ' x ' >"),
        ("<a id=1>Mira</a><a id=2>Ana</a>", "Mira | Ana ¶ < a id = 1 > ¶ < a id = 2 >"),
        (
            "Please send this letter on to Mira\nHolt as soon as you can",
            "Please send this letter on to Mira Holt as soon as you can",
        ),
        ('{"a": "Mira", "b": "it is a long one"}', '{ " a " : " Mira " , " b " : " ¶ it is a long one ¶ " }'),
        ('7,"it is a long one",Mira', '7 , " ¶ it is a long one ¶ " , Mira'),
        ("7,it is a long one,Mira", "7 , ¶ it is a long one ¶ , Mira"),
        ("1,200 of us paid them 3,400", "1,200 of us paid them 3,400"),
        ("> Mira\n> > Oslo", "> Mira | Oslo"),
    ],
)
def test_breaks_and_passages(text, expected):
    assert read(text) == read("x\n", text, "\ty")[1:2] == [expected]


def justified(line, width):
    *words, last = line.split()
    spaces = width - len(line) + len(words)
    gaps = [" " * ((spaces + index) // len(words)) for index in range(len(words))]
    return line if line.endswith(PROSE.split()[-1]) else "".join(map(str.__add__, words, gaps)) + last


def test_wrapping_prose_changes_no_word():
    texts = [textwrap.fill(PROSE, width) for width in range(28, 130)]
    texts += [text.replace("\n", "\r\n") for text in texts] + [textwrap.indent(text, "    ") for text in texts]
    texts += [textwrap.fill(PROSE, 60).replace("\n", "\n> "), PROSE.replace("years by Tomas", "years by To-\nmas")]
    texts += ["\n".join(justified(line, width) for line in textwrap.wrap(PROSE, width)) for width in range(50, 90)]
    assert set(read(*texts)) == set(read(PROSE))


@pytest.mark.parametrize(
    "line",
    [
        "- {} asked about the sale of the house and the bank",
        "2024-05-02 10:11:09 INFO login accepted for the user {}",
        "Customer: I am writing about the order that I placed for {}",
        "4711,{},Velmont,Savings,Oslo,Norway,2024,active,yes,no",
        "{}\tsaid that it is in the second drawer of the desk",
        "{} Savings and Loan Bank",
        "{} Holt, Senior Director of Sales, Velmont Savings Bank",
    ],
)
def test_lines_of_one_length_are_not_taken_for_wrapped_prose(line):
    lines = [line.format(name) for name in random.Random(0).choices(["Mira", "Tomas", "Ines"], k=6)]
    assert read("\n".join(lines))[0].replace("¶", "|") == " | ".join(read(*lines))


def test_a_text_is_read_alike_alone_and_among_others():
    pieces = [*PROSE.split()[:20], *" " * 30, *"\n" * 3, "\t", "-", ":", ",", '"', "<a b=c>", "x" * 30]
    texts = ["".join(random.Random(seed).choices(pieces, k=seed % 90)) for seed in range(200)]
    texts += [f"{PROSE[:40]}\n{PROSE[41:103]}\n{PROSE[104:150]}\nBank", "x" * 40]
    assert read(*texts) == [read(text)[0] for text in texts]


def test_without_cuts_a_break_stands_for_the_end_of_each_passage():
    text = f"{SENTENCE}\n\n{SENTENCE}\nMira"
    assert read(text, cuts_passages=False) == [read(text)[0].replace("¶", "|")] != read(text)


def test_a_text_without_words_has_no_passage():
    words = text_reader(WORD_PATTERN)(np.array(["", "\n\n", "<p>\u200b</p>"], object), np.True_)
    assert [len(field) for field in words] == [0] * len(words)
