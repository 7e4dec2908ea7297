"""WebAnno TSV 3, which INCEpTION exports too: each sentence's text, and then a row for each of its tokens."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tfner.core.files import files_in, read_lines
from tfner.core.messages import UserError, listed, log, quoted
from tfner.corpus.records import Record
from tfner.formats.bad_records import expecting, parse_each
from tfner.formats.base import Source
from tfner.formats.containers.fences import is_fence
from tfner.formats.containers.json_files import list_json_files
from tfner.formats.offsets.to_records import Annotation, RawSpan, to_records

_SIGNATURE = "#FORMAT=WebAnno TSV 3"
_LAYER = re.compile(r"#T_(SP|CH|RL)=([^|]*)\|?(.*)")
_VALUE = re.compile(r"((?:\\.|[^\\|[])+)(?:\[([0-9]+)\])?")  # Values are stacked with bars, and a number joins tokens.
_QUOTED_ROW = re.compile(r'"[0-9.-]+"\t')
_OFFSETS = re.compile(r" *([0-9]+)-[0-9]+ *")
_ESCAPE = re.compile(r"\\([][\\|_;*tnrf]|->)")
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f"}
_NAMED_ENTITY = "NamedEntity.value"
_FIRST_LAYER = 3  # After the token's number, its offsets and its text.


class _Sentence(NamedTuple):
    lines: list[str]  # Of its text.
    rows: list[tuple[int, list[str]]]
    columns: dict[str, int]  # Where its file has each LAYER.feature that could hold types.


def detect_folder(path: Path) -> bool:
    files = files_in(path, ".tsv") if path.is_dir() and not list_json_files(path) else []
    return bool(files) and _SIGNATURE in next(read_lines(files[0], "latin-1"), "")


def detect(source: Source) -> bool:
    return any(_SIGNATURE in line for line in source.start[:2])


def read(source: Source) -> list[Record]:
    files = source.files(".tsv")
    sentences = [item for file in files for item in _sentences(file, source.options.encoding)]
    if sentences and all(len(row) == 1 for _, sentence in sentences for _, row in sentence.rows):
        raise UserError(f"{sentences[0][0]}: the rows of this text's tokens have no tabs. Save the file with tabs.")
    feature = _choose_feature(sentences, source)
    return to_records(parse_each(sentences, lambda sentence, where: _annotation(sentence, where, feature)), source)


def _sentences(file: Path, encoding: str) -> Iterator[tuple[str, _Sentence]]:
    columns: dict[str, int] = {}
    width = _FIRST_LAYER
    where = ""
    sentence = _Sentence([], [], columns)
    for number, line in enumerate(read_lines(file, encoding), 1):
        if line.startswith("#Text="):
            if sentence.rows:
                yield where, sentence
                sentence = _Sentence([], [], columns)
            if not sentence.lines:
                where = f"{file}:{number}"
            sentence.lines.append(line.removeprefix("#Text=").rstrip("\t"))
        elif _SIGNATURE in line[: len(_SIGNATURE) + 1]:  # Files may have been pasted together.
            columns = {}
            width = _FIRST_LAYER
            if not sentence.rows:
                sentence = _Sentence([], [], columns)
        elif layer := _LAYER.fullmatch(line.rstrip()):
            is_syntax = ".dkpro." in layer[2] and ".ner." not in layer[2]
            for feature in layer[3].split("|"):
                if layer[1] == "SP" and not is_syntax and not re.match(r"ROLE_|.*\.|identifier$", feature):
                    columns[f"{layer[2].rpartition('.')[2]}.{feature}"] = width
                width += 1
        elif line.strip() and not line.startswith("#") and not is_fence(line):
            where = where or f"{file}:{number}"
            is_quoted = _QUOTED_ROW.match(line)  # A spreadsheet has saved it.
            sentence.rows.append((number, next(csv.reader([line], delimiter="\t")) if is_quoted else line.split("\t")))
    if sentence.rows:
        yield where, sentence


def _choose_feature(sentences: list[tuple[str, _Sentence]], source: Source) -> str:
    """Returns the named entity layer's value if it is in use, or else the feature that labels most tokens."""
    counts: Counter[str] = Counter()
    numbers = {}
    for _, sentence in sentences:
        for name, column in sentence.columns.items():
            numbers[name] = column + 1
            if numbers[name] == source.options.tag_column:
                return name
            cells = [row[column] for _, row in sentence.rows if column < len(row) and row[column] != "_"]
            counts[name] += sum(name.endswith(".") or not cell.startswith("*") for cell in cells)
    if source.options.tag_column:
        raise UserError(f"--tag_column is {source.options.tag_column}, but {source.path} has no layer of spans there.")
    used = +counts
    if not used:
        raise UserError(f"{source.path}: no layer of spans has a label. Annotate some, and export it again.")
    chosen = max(used, key=lambda name: (name == _NAMED_ENTITY, used[name]))
    if len(used) > 1:
        rest = listed(f"{name} (--tag_column={numbers[name]})" for name in used if name != chosen)
        log.warning(f"{source.path}: read the types from {quoted(chosen)}, and left out {rest}.")
    return chosen


def _annotation(sentence: _Sentence, where: str, feature: str) -> Annotation:
    """Finds each token in the sentence's text, since tools differ in what the rows' offsets count."""
    text = _unescaped("\n".join(sentence.lines))
    column = sentence.columns.get(feature)
    spans: dict[object, RawSpan] = {}
    whole_start = whole_end = origin = 0
    with expecting("WebAnno", where):
        for number, row in sentence.rows:
            offsets = len(row) >= _FIRST_LAYER and _OFFSETS.fullmatch(row[1])
            if not offsets:
                raise UserError(f"{where}: line {number} does not start with a token's number, offsets and text.")
            token = _unescaped(row[2])
            offset = int(offsets[1])
            is_part = "." in row[0]  # The row 1-2.1 is a part of the token 1-2.
            start = text.find(token, whole_start + max(offset - origin, 0) if is_part else whole_end)
            if start < 0:
                raise UserError(f"{where}: the token {quoted(token)} of line {number} is not in this text.")
            end = start + len(token)
            if not is_part:
                whole_start = start
                whole_end = end
                origin = offset
            cell = "_" if column is None else row[column].strip()
            for value, link in _VALUE.findall(cell) if cell != "_" else ():
                label = feature.removesuffix(".") if feature.endswith(".") else _unescaped(value)
                span = RawSpan(start, end, label, line=number, unusable="it has no type" if label == "*" else "")
                first = spans.setdefault(link or (number, value), span)
                spans[link or (number, value)] = first._replace(start=min(first.start, start), end=end)
    return Annotation(text, list(spans.values()), where)


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: _CONTROLS.get(found[1], found[1]), text)
