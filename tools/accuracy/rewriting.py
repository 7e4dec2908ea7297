"""Rewrites labelled sentences as they appear in real documents. The results are raw texts with exact offsets."""

import html
import itertools
import json
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import tfner
from tools.common.corpora import Part, from_parts

Records = Sequence[tfner.Record]
Rewrite = Callable[[Records], list[tfner.Record]]

WIDTH = 72
_DOCUMENT_SENTENCES = 10
_LIST_ITEMS = 6
_COLUMNS = 3
_LIGATURES = {"ffi": "ﬃ", "ffl": "ﬄ", "ff": "ﬀ", "fi": "ﬁ", "fl": "ﬂ"}
_LETTER = r"[^\W\d_]"
_SYLLABLE = re.compile(rf"{_LETTER}{{3}}(?={_LETTER}{{3}})")  # Three letters that leave three more in their word.


def _parts(record: tfner.Record, characters: Sequence[str] | None = None) -> list[Part]:
    """Cuts a record at its entities. `characters` has a replacement, of any length, for each character of the text."""
    characters = record.text if characters is None else characters
    parts = []
    done = 0
    for entity in record.entities:
        parts += [(characters[done : entity.start], None), (characters[entity.start : entity.end], entity.label)]
        done = entity.end
    return [("".join(piece), label) for piece, label in [*parts, (characters[done:], None)]]


def _each_part(change: Callable[[str], str]) -> Rewrite:
    """Changes the entities and the text between them alike, so that the change gives no entity away."""
    return lambda records: [from_parts((change(words), label) for words, label in _parts(r)) for r in records]


def _soft_hyphens(text: str) -> str:
    return _SYLLABLE.sub("\\g<0>\u00ad", text)


def _ligatures(text: str) -> str:
    return re.sub("|".join(_LIGATURES), lambda match: _LIGATURES[match[0]], text)


def _invisible(text: str) -> str:
    """Puts zero-width characters inside long words, and direction marks beside spaces."""
    zero_width = itertools.cycle("\u200b\u2060\u200d\ufeff")
    spaces = itertools.cycle(["\u200e ", " \u202a", "\u202c "])
    return re.sub(" ", lambda _: next(spaces), _SYLLABLE.sub(lambda match: match[0] + next(zero_width), text))


def _references(text: str) -> str:
    """Escapes the text for HTML in ASCII, and makes every second space a no-break space."""
    spaces = itertools.cycle(["&nbsp;", " "])
    return re.sub(" ", lambda _: next(spaces), html.escape(text).encode("ascii", "xmlcharrefreplace").decode())


def _around_entities(before: str, after: str) -> Rewrite:
    def surrounded(part: Part) -> list[Part]:
        return [(before, None), part, (after, None)] if part[1] else [part]

    return lambda records: [from_parts(itertools.chain(*map(surrounded, _parts(record)))) for record in records]


def _in_field(record: tfner.Record, before: str, escape: Callable[[str], str], after: str) -> tfner.Record:
    return from_parts([(before, None), *((escape(words), label) for words, label in _parts(record)), (after, None)])


def _in_json(records: Records) -> list[tfner.Record]:
    def escape(text: str) -> str:
        return json.dumps(text, ensure_ascii=False)[1:-1]

    return [_in_field(record, '{"url":"https://example.com/p","text":"', escape, '","id":7}') for record in records]


def _in_csv(records: Records) -> list[tfner.Record]:
    quotes = ('"' if {",", '"'} & set(record.text) else "" for record in records)
    return [
        _in_field(record, f"7,https://example.com/p,{quote}", lambda text: text.replace('"', '""'), f"{quote},open")
        for record, quote in zip(records, quotes, strict=True)
    ]


def _batches(items: Sequence, size: int) -> list[Sequence]:
    return [items[first : first + size] for first in range(0, len(items), size)]


def _joined(separator: str) -> Rewrite:
    def join(records: Records) -> tfner.Record:
        return from_parts([part for record in records for part in [(separator, None), *_parts(record)]][1:])

    return lambda records: [join(batch) for batch in _batches(records, _DOCUMENT_SENTENCES)]


def _wrap(record: tfner.Record, hyphenates: bool) -> tfner.Record:
    """Ends each line at the last place that fits in `WIDTH`: a space, or with `hyphenates` the inside of a word."""
    breaks = {match.start(): "\n" for match in re.finditer(" ", record.text)}
    if hyphenates:
        breaks |= {match.end() - 1: f"{match[0][-1]}-\n" for match in _SYLLABLE.finditer(record.text)}
    characters = list(record.text)
    start = 0
    while len(characters) - start > WIDTH and (later := [at for at in breaks if at >= start]):
        end = max((at for at in later if at - start + len(breaks[at]) - 1 <= WIDTH), default=min(later))
        characters[end] = breaks[end]
        start = end + 1
    return from_parts(_parts(record, characters))


def _wrapped(hyphenates: bool) -> Rewrite:
    return lambda records: [_wrap(paragraph, hyphenates) for paragraph in _joined(" ")(records)]


def _listed(first: str, after: Callable[[int, int], str]) -> Rewrite:
    """Lists the distinct entities of each type under a neutral heading.

    Args:
        first: What stands between the heading and the first item.
        after: Gives what follows an item, from its position and from how much shorter it is than the longest.
    """

    def as_list(names: Sequence[str], label: str) -> tfner.Record:
        parts = [(f"These are on the list:{first}", None)]
        longest = max(map(len, names))
        for index, name in enumerate(names):
            parts += [(name, label), (after(index, longest - len(name)), None)]
        return from_parts(parts[:-1])

    def rewrite(records: Records) -> list[tfner.Record]:
        names = defaultdict(list)
        for label, text in dict.fromkeys((e.label, e.text) for r in records for e in r.entities if "," not in e.text):
            names[label].append(text)
        return [as_list(batch, label) for label in names for batch in _batches(names[label], _LIST_ITEMS)]

    return rewrite


def _table(gap: Callable[[int], str]) -> Rewrite:
    return _listed("\n", lambda index, shortfall: gap(shortfall) if (index + 1) % _COLUMNS else "\n")


class Form(NamedTuple):
    """A way to write the sentences. Its F1 is compared with that of the form `reference`."""

    rewrite: Rewrite
    reference: str | None = "clean"


FORMS = {
    "clean": Form(_each_part(str), reference=None),
    "capitals": Form(_each_part(str.upper)),
    "lower_case": Form(_each_part(str.lower)),
    "soft_hyphens": Form(_each_part(_soft_hyphens)),
    "ligatures": Form(_each_part(_ligatures)),
    "invisible": Form(_each_part(_invisible)),
    "references": Form(_each_part(_references)),
    "underscores": Form(_around_entities("_", "_")),
    "asterisks": Form(_around_entities("**", "**")),
    "html_links": Form(_around_entities('<a href="https://example.com/p">', "</a>")),
    "markdown_links": Form(_around_entities("[", "](https://example.com/p)")),
    "json": Form(_in_json),
    "csv": Form(_in_csv),
    "lines": Form(_joined("\n")),
    "blank_lines": Form(_joined("\n\n")),
    "paragraphs": Form(_joined(" ")),
    "wrapped": Form(_wrapped(hyphenates=False), reference="paragraphs"),
    "hyphenated": Form(_wrapped(hyphenates=True), reference="paragraphs"),
    "list_commas": Form(_listed(" ", lambda *_: ", "), reference=None),
    "list_lines": Form(_listed("\n", lambda *_: "\n"), reference="list_commas"),
    "list_tabs": Form(_table(lambda _: "\t"), reference="list_commas"),
    "list_columns": Form(_table(lambda shortfall: " " * (shortfall + 4)), reference="list_commas"),
}
