"""Made-up texts to warm a server up and to check an export. None of them comes from a model's training data."""

import random
from collections.abc import Sequence

from tfner.corpus.records import Record
from tfner.corpus.words import split_words

SENTENCES = (
    "Mira Holt visits Oslo on 3 June.",
    "book a table for two at a cheap thai restaurant near the station tonight",
    "Norvane Ltd's shares rose 4.5% to $1,200.50 in the U.S., said Dr. Tomas Berg.",
    "show me flights from boston to denver on monday morning",
    "@zoë 😀 loved the new Velm album https://example.org/a?b=1 #music",
    "Take 20 mg of ibuprofen for the migraine,\r\nand call 555-0142.",
    "米拉明天去北京。",
    'Thanks,\n_Mira&nbsp;Holt_\t<a href="mailto:mira@example.org">Nor\xadvane</a>\n\nHolt: 4111 1111 1111 1111',
)


def raw_and_tokenised(texts: Sequence[str], pattern: str) -> list[list[Record]]:
    """Returns one list of records for each signature: the raw texts, and the texts with tokens."""
    return [[Record(text) for text in texts], [Record(text, tokens=split_words(text, pattern)) for text in texts]]


def texts_to_check(words: Sequence[str]) -> list[str]:
    """Returns edge cases, a text of several windows, and texts of `words` in which any model may find entities."""
    chooser = random.Random(0)
    mixed = [" ".join(chooser.choices(words, k=12)) for _ in range(8)]
    return [*SENTENCES, "", " \n", "a\0b e\u0301 \u200b <s> 👩\u200d🔬", *mixed, " ".join([*SENTENCES, *mixed] * 2)]
