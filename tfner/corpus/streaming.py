"""Reads labelled data of any size in bounded memory, by giving the ordinary readers a part at a time."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from tfner.corpus import parallel, wifine
from tfner.corpus.columns import read_part
from tfner.corpus.jsonl import read_jsonl
from tfner.corpus.options import ReadOptions
from tfner.corpus.reading import check_exists, is_jsonl, is_parallel
from tfner.corpus.records import Record
from tfner.corpus.rows import is_boundary
from tfner.files import read_lines

_PART_CHARACTERS = 500_000  # A part is large enough to show its columns and its scheme.
_Line = TypeVar("_Line")


def stream_records(path: Path, options: ReadOptions) -> Iterator[Record]:
    """The same records as `read_records` gives."""
    check_exists(path)
    if wifine.is_wifine(path):
        yield from wifine.read_wifine(path, options.encoding)
    elif is_parallel(path, options):
        files = parallel.find_pair(path)
        pairs = itertools.zip_longest(*(read_lines(file, options.encoding) for file in files), fillvalue="")
        for first, part in _parts(pairs, lambda pair: sum(map(len, pair))):
            yield from parallel.read_pairs(part, files, options, first)
    else:
        lines, ahead = itertools.tee(read_lines(path, options.encoding))
        first_line = next(filter(str.strip, ahead), "")
        del ahead  # Or every line would be kept for it.
        if is_jsonl(path, first_line, options):
            for first, objects in _parts(lines, len):
                yield from read_jsonl(objects, path, first)
            return
        for first, rows in _parts(lines, len, is_boundary):
            records, layout = read_part(rows, path, options, first)
            if layout:
                options = dataclasses.replace(options, word_column=layout.word + 1, tag_column=layout.tag + 1)
            yield from records


def _parts(
    lines: Iterable[_Line], measure: Callable[[_Line], int], may_end: Callable[[_Line], bool] = lambda _: True
) -> Iterator[tuple[int, list[_Line]]]:
    """The number of each part's first line, and its lines. What is left at the end joins the last part."""
    first, size = 1, 0
    whole: list[_Line] = []
    growing: list[_Line] = []
    for line in lines:
        growing.append(line)
        size += measure(line)
        if size >= _PART_CHARACTERS and may_end(line):
            if whole:
                yield first, whole
            first, whole, growing, size = first + len(whole), growing, [], 0
    yield first, whole + growing
