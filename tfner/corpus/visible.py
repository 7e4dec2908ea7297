"""Defines the visible text: what a reader sees, without markup, character references or invisible characters.

Words are found in the visible text, and their offsets are mapped back to the untouched one. `text.reading.visible`
does the same in graph ops, from the same tables. So every pattern here must mean the same in Python's `re` and in RE2.
"""

import html
import html.entities
import re
import unicodedata
from typing import NamedTuple

_HIDDEN = "\u2060"  # A word joiner, which is invisible.
TAG_SPACE = "\u200a"  # Stands for an inline tag. Unlike spaces, several of these make no column.
BLOCK_TAG = "(?i:p|br|hr|div|h[1-6]|li|ul|ol|dl|dt|dd|tr|table|thead|tbody|blockquote|pre|option|title|html|head|body)"
CELL_TAG = "(?i:td|th)"


def _emphasis(mark: str, count: int) -> tuple[str, str]:
    # `\b` knows only ASCII, and would find an edge in José_Muñoz_Álvarez.
    before, after = (r"()\B", r"\B") if mark == "*" else (rf"""(^|[ \t\n(\["'>:{_HIDDEN}“‘])""", r"\b")
    inner = rf"[^{mark} \t\r\n]"
    pattern = rf"{before}[{mark}]{{{count}}}({inner}(?:[^{mark}]*{inner})?)[{mark}]{{{count}}}{after}"
    return pattern, rf"\1{_HIDDEN * count}\2{_HIDDEN * count}"


# The first step: substitutions that depend on their context. Each keeps the text's length.
REWRITES = (
    *(_emphasis(mark, count) for mark in "*_" for count in (3, 2, 1)),
    (r"\[([^\]\[]*\]\((?:https?:|mailto:|[/#.]))", rf"{_HIDDEN}\1"),  # The bracket that opens a Markdown link.
    ("\xad(\r?\n)", r"-\1"),  # A soft hyphen shows at the end of a line.
    (r'\\r\\n([A-Z0-9"\\ ])', f"{_HIDDEN * 3}\n\\1"),  # Line breaks and tabs in a JSON string, but not in C:\new.
    (r'\\n\\n([A-Za-z0-9"\\ ])', f"{_HIDDEN * 2}\n\n\\1"),
    (r'\\n([A-Z0-9"\\ ])', f"{_HIDDEN}\n\\1"),
    (r'\\t([A-Z0-9"\\ ])', f"{_HIDDEN}\t\\1"),
)

# The second step replaces each `SPECIAL` part: references are decoded, ligatures are spelled out, and then these apply.
REPLACEMENTS = (
    ("[\xad\u034f\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2064\u2066-\u2069\ufeff]+|<wbr ?/?>", ""),
    (r"\n(?:> ?)+", "\n"),  # The marks of a quoted e-mail.
    (r"</?(?i:a|b|i|u|em|strong|span|font|mark|small|sub|sup|code|abbr|cite)>", TAG_SPACE),
    (f"</?{BLOCK_TAG} ?/?>", "\n\n"),
    (f"</?{CELL_TAG}>", "\t"),
    ("%20", "_"),  # It separates words, and leaves its URL in one piece.
    ("%40", "@"),
)
LIGATURE = "[\ufb00-\ufb06\ufb50-\ufbb1\ufbd3-\ufbff\ufe80-\ufefc]"  # With the shapes of Arabic letters, as in PDFs.
SPELLED_OUT = {
    ligature: unicodedata.normalize("NFKC", ligature)
    for ligature in re.findall(LIGATURE, "".join(map(chr, range(0xFB00, 0xFF00))))
}
NUMERIC_REFERENCE = r"&#[0-9]{1,7};|&#[xX][0-9A-Fa-f]{1,6};|\\u[0-9A-Fa-f]{4}"
SPECIAL = "|".join([r"&[A-Za-z][A-Za-z0-9]{1,31};", NUMERIC_REFERENCE, LIGATURE, *(old for old, _ in REPLACEMENTS)])
NAMED_REFERENCES = {f"&{name}": new for name, new in html.entities.html5.items() if name[-1] == ";" and len(new) == 1}
NAMED_REFERENCES |= {f"&#{number};": html.unescape(f"&#{number};") for number in range(128, 160)}  # As in Windows-1252.
MAY_DIFFER = rf"[_*\\]|\]\(|{SPECIAL}"  # A text without a match is its own visible text.

_may_differ, _special = (re.compile(pattern, re.ASCII) for pattern in (MAY_DIFFER, SPECIAL))


class Visible(NamedTuple):
    """A visible text, with the offsets in the untouched text at which each of its characters starts and ends."""

    text: str
    starts: list[int]
    ends: list[int]


def visible_text(text: str) -> Visible | None:
    """Returns the visible text, or None if it is plain that this is the text itself."""
    if not _may_differ.search(text):
        return None
    for old, new in REWRITES:
        text = re.sub(old, new, text, flags=re.ASCII)
    parts: list[str] = []
    starts: list[int] = []
    ends: list[int] = []
    done = 0
    for start, end in [*map(re.Match.span, _special.finditer(text)), (len(text), len(text))]:
        new = _replacement(text[start:end])
        if new != text[start:end] or start == end:
            parts += [text[done:start], new]
            starts += [*range(done, start), *[start] * len(new)]
            ends += [*range(done + 1, start + 1), *[end] * len(new)]
            done = end
    return Visible("".join(parts), starts, ends)


def _replacement(part: str) -> str:
    if part in NAMED_REFERENCES:
        part = NAMED_REFERENCES[part]
    elif re.fullmatch(NUMERIC_REFERENCE, part):
        number = int(part.strip("&#xX\\u;"), 10 if part[1] == "#" and part[2].isdigit() else 16)
        part = chr(number) if 0 < number < 0xD800 or 0xE000 <= number <= 0x10FFFD else "\ufffd"
    part = SPELLED_OUT.get(part, part)
    for old, new in REPLACEMENTS:
        part = re.sub(old, new, part, flags=re.ASCII)
    return part
