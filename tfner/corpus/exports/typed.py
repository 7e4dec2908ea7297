"""Examples typed by hand, one a line: [Mira](PER) visits [Oslo](LOC)."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import IO

from tfner.corpus.exports.drafts import Draft, Mark
from tfner.corpus.records import Record
from tfner.messages import UserError, shown

_LABEL = r"\w[\w .&/-]{0,99}(?<!\.html)(?<!\.md)"  # No colon, so a Markdown link is no mark.
_MARK = re.compile(rf"\[((?:\\.|[^][\\])*)\]\( ?({_LABEL})\)")
_PART = re.compile(rf"\\.|{_MARK.pattern}")
_ESCAPE, _SPECIAL = re.compile(r"\\([][()\\*-])"), re.compile(r"[][()\\]|^[*-](?= )")
_BULLET = re.compile(r"[*-] +")
_BROKEN = re.compile(r"\]\((?!\w+://|mailto:)|\] +\([A-Z_]{2,}\)|\][{（]|\]\w+\)")
_BRACKETED = re.compile(rf"[([]({_LABEL})[])]")


def fits(lines: Sequence[str]) -> bool:
    """A long column file may hold the odd word that looks like a mark."""
    return 20 * sum("](" in line and bool(_MARK.search(line)) for line in lines) >= max(len(lines), 1)


def read(lines: Iterable[str], name: object) -> Iterator[Draft]:
    """A line without a mark is a negative example, so one with a mistyped mark must not pass for it."""
    numbered = {number: line.strip() for number, line in enumerate(lines, 1) if line.strip()}
    if all(map(_BULLET.match, numbered.values())):
        numbered = {number: _BULLET.sub("", line, 1) for number, line in numbered.items()}
    types = {part[2].strip() for line in numbered.values() for part in _PART.finditer(line) if part[2]}
    for number, line in numbered.items():
        rest = _PART.sub(" \0 ", line)
        if _BROKEN.search(rest) or not types.isdisjoint(_BRACKETED.findall(rest)):
            raise UserError(
                f"{name}:{number}: {shown(line)} has a broken mark. Write [Mira](PER) with no mark inside it, "
                "and put a backslash before a bracket that is text."
            )
        pieces, marks, size, done = [], [], 0, 0
        for part in (part for part in _PART.finditer(line) if part[2]):
            before, words = (_ESCAPE.sub(r"\1", piece) for piece in (line[done : part.start()], part[1]))
            pieces += [before, words]
            size, done = size + len(before) + len(words), part.end()
            marks.append(Mark(size - len(words), size, part[2]))
        yield Draft("".join(pieces) + _ESCAPE.sub(r"\1", line[done:]), marks, f"{name}:{number}")


def write(records: Iterable[Record], file: IO[str]) -> None:
    for record in records:
        if record.entities is None or "\n" in record.text or "\r" in record.text:
            fault = "has no labels" if record.entities is None else "has a line break"
            raise UserError(f"{record.where}: the text {fault}, so it cannot be a typed line. Use --to=jsonl.")
        done = 0
        for entity in record.entities:
            if not re.fullmatch(_LABEL, entity.label):
                raise UserError(f"{record.where}: the type {shown(entity.label)} cannot be typed. Use --to=jsonl.")
            file.write(f"{_escaped(record.text[done : entity.start])}[{_escaped(entity.text)}]({entity.label})")
            done = entity.end
        file.write(_escaped(record.text[done:]) + "\n")


def _escaped(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", text)
