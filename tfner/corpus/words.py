"""Splits texts into words.

Python's `re` and the graph's RE2 both run these patterns. They spell out code-point ranges in place of `\\s` and
`\\p{L}`, whose meaning differs between the two engines and between versions of Unicode.
"""

import itertools
import re
from collections.abc import Iterable, Sequence

from tfner.corpus.records import Entity, Offsets, Record
from tfner.corpus.visible import visible_text

SPACE = r"\x09-\x0d\x1c-\x20\x85\xa0" "\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000"
_ALONE = (  # Characters that are words by themselves.
    r"\x00-\x2f\x3a-\x40\x5b-\x60\x7b-\xa9\xab-\xb1\xb4\xb6-\xb8\xbb\xbf\xd7\xf7"  # Latin-1 signs
    "\u037e\u0387\u055a-\u055f\u0589\u05be\u060c\u061b\u061f\u066a\u06d4\u0964\u0965\u1361-\u1368"  # other punctuation
    "\u0e00-\u0eff\u0f0b-\u0f12\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Tibetan breaks, Myanmar, Khmer: no spaces
    "\u200b\u200e-\u206f\u20a0-\u20cf\u2103\u2109\u2116\u2120\u2122\u2190-\u2bff\u2e00-\u2fff"  # signs and symbols
    "\u3001-\u30ff\u3200-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"  # CJK punctuation, kana and ideographs
    "\ufe10-\ufe1f\ufe30-\ufe6f\ufeff\uff01-\uff0f\uff1a-\uff20\uff3b-\uff40\uff5b-\uff9f\uffe0-\uffff"  # wide signs
    "\U0001f000-\U0001faff"  # emoji
)
_MARKS = "\u0300-\u036f\u200d\u20d0-\u20ff\u3099\u309a\ufe00-\ufe0f\U0001f3fb-\U0001f3ff\U000e0020-\U000e01ef"

_PARTICLES = "은는이가을를에의와과도로으만께한부까처보입씨님랑였예인"  # What a Korean particle starts with.
_PREFIXES = "وفبلكובלמהשכ"  # The Arabic and Hebrew letters that can be a conjunction, a preposition or an article.
_ABBREVIATIONS = "[A-Z\xc0-\xd6\xd8-\xde\u0410-\u042f]|Co|Corp|Inc|Ltd|Bros|St|Mt|Jr|Sr|Dr|Mr|Mrs|Ms"  # Initials too.
_LETTER = f"[^{SPACE}{_ALONE}]"
HYPHENATION = r"-\r?\n[ \t]*"  # Before a lower-case letter, this is within a word.


def _pattern(word: str) -> str:
    alternatives = [
        r"https?://[A-Za-z0-9.-]*[A-Za-z0-9]",  # The rest of a URL is split like any text.
        r"(?:[A-Za-z]\.){2,}",  # U.S.
        r"[0-9]{1,3}(?:\.[0-9]{3}){1,5},[0-9]{1,2}\b",  # 1.200,50
        r"[0-9]{1,4}(?:(?:,[0-9]{2,3}){0,5},[0-9]{3}(?:\.[0-9]+)?|,[0-9]{1,2})[A-Za-z]*\b",  # 1,200.50 and 3,5
        r"[0-9]+(?:\.[0-9]+)+",
        r"['’](?:[sStTdDmM]|re|ve|ll|RE|VE|LL)\b",
        word,
        f"[^{SPACE}][{_MARKS}]*",
    ]
    return "|".join(alternatives)


_WORD = f"{_LETTER}+(?:{HYPHENATION}[a-z\xdf-\xf6\xf8-\xff\u03ac-\u03ce\u0430-\u045f]{_LETTER}*)*"
WORD_PATTERN = _pattern(_WORD)
# The tokens of CoNLL and of most corpora like it. A model from elsewhere has learned no tag for their later parts.
COMPOUND_PATTERN = _pattern(f"(?:{_ABBREVIATIONS})\\.|(?:O['’])?{_WORD}(?:-{_WORD})*")
# Nothing but a dictionary tells an affix from a part of a stem, so this cuts at every one that could be an affix.
AFFIX_PATTERN = _pattern(f"[{_PREFIXES}][\u064b-\u0652]*|{_LETTER}[^{SPACE}{_ALONE}{_PARTICLES}]*")
CHARACTER_PATTERN = f"[^{SPACE}]"
PATTERNS = {  # By their saved names.
    "words": WORD_PATTERN,
    "compounds": COMPOUND_PATTERN,
    "affixes": AFFIX_PATTERN,
    "characters": CHARACTER_PATTERN,
}


def split_words(text: str, pattern: str = WORD_PATTERN) -> tuple[Offsets, ...]:
    """Returns the offsets of each word. Only white space and what a reader does not see lie between the words."""
    visible = visible_text(text)
    words = map(re.Match.span, re.finditer(pattern, visible.text if visible else text, re.ASCII))  # RE2's \b is ASCII.
    return tuple(((visible.starts[start], visible.ends[end - 1]) for start, end in words) if visible else words)


def split_as_written(text: str) -> tuple[Offsets, ...]:
    """Like `split_words`, but markup and invisible characters are kept, and no word holds a line end."""
    return tuple(map(re.Match.span, re.finditer(WORD_PATTERN, text.replace("\n", " "), re.ASCII)))


def word_offsets(record: Record, pattern: str) -> tuple[Offsets, ...]:
    """Returns the offsets of the record's tokens, or else of the words that the pattern finds."""
    return split_words(record.text, pattern) if record.tokens is None else record.tokens


def words_within_entities(record: Record) -> tuple[Offsets, ...]:
    """Returns the record's tokens, or else splits its text into words and again at the entities' edges."""
    if record.tokens is not None:
        return record.tokens
    edges = {offset for entity in record.entities or () for offset in (entity.start, entity.end)}
    words = split_as_written(record.text)
    if edges.issubset(itertools.chain.from_iterable(words)):
        return words
    return tuple(
        part
        for start, end in words
        for part in itertools.pairwise([start, *sorted(edges.intersection(range(start + 1, end))), end])
    )


def word_texts(record: Record, words: Iterable[Offsets]) -> list[str]:
    return [record.text[start:end] for start, end in words]


def is_character_level(word_lengths: Iterable[int]) -> bool:
    """Returns whether nearly all words are single characters, as in a corpus of one character a row."""
    lengths = list(word_lengths)
    return bool(lengths) and lengths.count(1) >= 0.98 * len(lengths)


def word_gap(words: Iterable[str]) -> str:
    """Returns what to put between the words of a corpus, to make its texts."""
    return "" if is_character_level(map(len, words)) else " "


def pattern_for(records: Sequence[Record]) -> str:
    """Returns the pattern that splits raw text most like the tokens and the entities of these records."""
    if is_character_level(end - start for record in records for start, end in record.tokens or ()):
        return CHARACTER_PATTERN
    has_affixes = any(_touches_affix(record.text, entity) for record in records for entity in record.entities or ())
    return AFFIX_PATTERN if has_affixes else WORD_PATTERN


def pattern_for_rules(pattern: str) -> str:
    """Returns the pattern by which a model's terms and repeated names are found. They match within a compound too."""
    return WORD_PATTERN if pattern == COMPOUND_PATTERN else pattern


def _touches_affix(text: str, entity: Entity) -> bool:
    before = text[entity.start - 1 : entity.start] or " "
    after = text[entity.end : entity.end + 1] or " "
    return (before in _PREFIXES and entity.text[:1].isalnum()) or (after in _PARTICLES and entity.text[-1:].isalnum())
