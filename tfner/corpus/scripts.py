"""Decides which scripts a model cannot read: those that neither its encoder's vocabulary nor its training text has.

Every model reads the Latin script, and any script that is not listed here. Emoji count as one more script.
"""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence

import re2

from tfner.corpus.records import Record
from tfner.corpus.splits import count_types

EMOJI = "Emoji"
_BY_UNICODE_NAME = (
    "Arabic Armenian Bengali Cyrillic Devanagari Ethiopic Georgian Greek Gujarati Gurmukhi Hangul Hebrew Kannada Khmer "
    "Lao Malayalam Myanmar Oriya Sinhala Tamil Telugu Thaana Thai Tibetan"
)
SCRIPTS = {  # An RE2 pattern for one letter of each, by its name in a model folder.
    **{name: rf"[^\P{{{name}}}\pN\pP\pS\pC]" for name in _BY_UNICODE_NAME.split()},
    "Han": r"[\p{Han}\p{Hiragana}\p{Katakana}]",  # Chinese and Japanese.
    EMOJI: r"[\x{231a}-\x{23ff}\x{2600}-\x{27bf}\x{2b00}-\x{2bff}\x{1f000}-\x{1faff}]",
}
UNSPACED = r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"  # A letter of the alphabets that put no space between words.
_MIN_GREEK_LETTERS = 3  # Fewer in a row are a symbol, as in μg.
# A vocabulary reads a script if this many of its entries are in it. An English one has little more than the letters.
_MIN_ENTRIES, _MIN_HAN_ENTRIES = 200, 1000
_MIN_TEXT_SHARE, _MIN_TYPE_SHARE = 0.01, 0.05  # Of the training text's characters, and of one type's entities.


def word_in(scripts: Iterable[str]) -> str:
    """Returns an RE2 pattern that fully matches a word in one of these scripts, with no Latin letter."""
    letters = (SCRIPTS[name] * (_MIN_GREEK_LETTERS if name == "Greek" else 1) for name in scripts)
    return rf"\P{{Latin}}*(?:{'|'.join(letters)})\P{{Latin}}*"


def scripts_of_vocabulary(entries: Iterable[str]) -> set[str]:
    """Returns the scripts in which a pre-trained vocabulary has enough words or subwords. Emoji never count."""
    lines = "\n".join(entry for entry in entries if not entry.isascii()).encode()
    least = dict.fromkeys(SCRIPTS.keys() - {EMOJI}, _MIN_ENTRIES) | {"Han": _MIN_HAN_ENTRIES}
    return {name for name, count in least.items() if _occurs(f"{SCRIPTS[name]}.*", lines, count)}


def scripts_of_examples(records: Sequence[Record]) -> set[str]:
    """Returns the scripts that training teaches. A stray word in a large corpus teaches none."""
    text = "".join(record.text for record in records)
    data, least = text.encode(), int(_MIN_TEXT_SHARE * len(text)) + 1
    present = [name for name, letter in SCRIPTS.items() if _occurs(letter, data, 1)]
    entities = [entity for record in records for entity in record.entities or () if not entity.text.isascii()]
    totals = count_types(records)

    def is_in_entities(name: str) -> bool:
        counts = Counter(entity.label for entity in entities if _occurs(SCRIPTS[name], entity.text.encode(), 1))
        return any(count >= _MIN_TYPE_SHARE * totals[label] for label, count in counts.items())

    return {name for name in present if is_in_entities(name) or (name != EMOJI and _occurs(SCRIPTS[name], data, least))}


def _occurs(pattern: str, data: bytes, times: int) -> bool:
    return any(itertools.islice(re2.finditer(pattern.encode(), data), times - 1, None))
