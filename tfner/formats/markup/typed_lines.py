"""Divides the lines of a typed file into examples, and writes an example as lines.

An example is one line, unless a mark runs on to the next, or it stands between two fences: lines of three quote marks.
"""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from tfner.core.messages import UserError, log

FENCE = '["“”]{3}'  # A word processor curls the quote marks.
LINE_END = re.compile(r"\r\n?|\n")
_FENCE_LINE = re.compile(rf"\s*{FENCE}\s*")
_FENCE_BESIDE_TEXT = re.compile(rf'^\s*{FENCE}|(?<![\\"“”]){FENCE}\s*$')
_RULE = re.compile(r"\s*(-{3,}|={3,})\s*")
_BULLET = re.compile(r"[*-] +")
_ADVICE = 'For an example of several lines, put """ alone on the line above it and on the line below it.'


def is_fence(line: str) -> bool:
    return _FENCE_LINE.fullmatch(line) is not None


def split_examples(lines: Iterable[str], unbroken: re.Pattern[str]) -> dict[int, str]:
    """Returns each example by its first line's number. No example ends inside a match of `unbroken`."""
    fenced: dict[int, str] = {}
    plain: dict[int, str] = {}
    numbered = enumerate(lines, 1)
    run: list[str] = []  # Neighbouring lines, none of them blank.
    for number, line in itertools.chain(numbered, [(0, "")]):
        if line.strip() and not is_fence(line):
            run.append(line.strip())
            last = number
            continue
        if run:
            plain.update(_split_run("\n".join(run), last + 1 - len(run), unbroken))
            run = []
        if is_fence(line):
            inside = itertools.takewhile(lambda other: not is_fence(other), (other for _, other in numbered))
            fenced[number + 1] = _join_fenced(list(inside), line)
    if all(map(_BULLET.match, plain.values())):
        plain = {number: _BULLET.sub("", example, 1) for number, example in plain.items()}
    return {number: example for number, example in sorted((plain | fenced).items()) if example}


def _split_run(text: str, number: int, unbroken: re.Pattern[str]) -> Iterator[tuple[int, str]]:
    start = 0
    for found in re.finditer(rf"{unbroken.pattern}|\n|\Z", text):
        if found[0] in ("\n", ""):
            yield number, text[start : found.start()]
            number += text.count("\n", start, found.end())
            start = found.end()


def _join_fenced(lines: Sequence[str], fence: str) -> str:
    """Reads the file's own kind of line end, which is that of the fence, as LF. Any other kind belongs to the text."""
    text = "".join([*lines[:-1], *(line.rstrip("\r\n") for line in lines[-1:])])
    own = LINE_END.search(fence)
    return text.replace(own[0], "\n") if own else text


def check_fences(lines: Sequence[str], name: object) -> None:
    """Refuses fences that do not pair up, and warns of other attempts at an example of several lines."""
    fences = [number for number, line in enumerate(lines, 1) if is_fence(line)]
    beside = [number for number, line in enumerate(lines, 1) if _FENCE_BESIDE_TEXT.search(line) and not is_fence(line)]
    if fences and beside:
        raise UserError(f'{name}:{beside[0]}: """ shares its line with text. {_ADVICE} If it is text, write \\""".')
    if len(fences) % 2:
        raise UserError(f'{name}:{fences[-1]}: this """ has no partner, or an earlier one has none. {_ADVICE}')
    rules = [number for number, line in enumerate(lines, 1) if _RULE.fullmatch(line)]
    if not fences and (beside or rules):
        log.warning(
            f"{name}:{min(beside + rules)}: each line is read as an example of its own, this one too. {_ADVICE}"
        )


def as_lines(example: str) -> str:
    """Returns the lines that `split_examples` reads as this example, whose own fences must have been escaped."""
    if not LINE_END.search(example):
        return example + "\n"
    end = "\r\n" if example.endswith("\r") else "\n"  # A lone LF would make one line end with that CR.
    return f'"""\n{example}{end}"""\n'
