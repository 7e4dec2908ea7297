"""Decides in which format labelled data is read. The first step that gives an answer wins.

1. A folder with Documents and FineNE is WiFiNE. Otherwise a --format other than auto decides.
2. Some formats show in the names of their files: `BY_PATH`.
3. Parquet, Arrow, a workbook or a table in memory: a row is an entity, a record as in JSON, or a word.
4. A text file with a header that names a column of texts or words, such as most CSV: a row is an entity, or `_of_csv`.
5. JSON, or a folder or a zip of it, is known by the keys of its objects: `SIGNATURES`, then `BY_OBJECT`.
6. Any other file is known by its first lines: `BY_LINES`. That includes CSV without such a header.

Within each table the first test that passes wins. A format in none of them is read only if --format names it.
"""

import contextlib
import itertools
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from tfner.core.files import check_exists, suffix_of
from tfner.core.messages import UserError
from tfner.formats.base import ReaderOptions, Source
from tfner.formats.containers import json_files, python_files
from tfner.formats.containers.cells import is_text_heading
from tfner.formats.containers.csv_tables import TABLE_SUFFIXES
from tfner.formats.markup import inline_xml, rasa, typed
from tfner.formats.offsets import (
    brat,
    doccano,
    entity_csv,
    i2b2,
    json_tools,
    jsonl,
    label_studio,
    multiwoz,
    prodigy,
    pubtator,
)
from tfner.formats.registry import FORMATS, Format
from tfner.formats.tokens import conll, conllu, docbin, huggingface, parallel, token_csv, webanno, wifine
from tfner.formats.unknown import span_key

_Tests = Mapping[str, Callable[[Any], bool]]  # By the name of the format that each one recognises.

BY_PATH: _Tests = {
    "wifine": wifine.detect,  # Documents/ and FineNE/
    "parallel": parallel.detect,  # seq.in, or NAME.words
    "brat": brat.detect,  # NAME.ann, or NAME.txt beside it
    "docbin": docbin.detect,  # NAME.spacy, or a file that starts as one
    "rasa": rasa.detect_folder,  # This and the next two are folders without JSON files.
    "webanno": webanno.detect_folder,
    "i2b2": i2b2.detect_folder,
}
# A key that only one tool writes. A tool also exports the keys that were imported into it, so this says most.
SIGNATURES = {"label_studio": "annotation_id", "doccano": "Comments", "prodigy": "_input_hash"}
BY_OBJECT: _Tests = {
    "jsonl": jsonl.detect,  # "text", and "entities" with "start" and "label"
    "multiwoz": multiwoz.detect,  # "turns"
    "label_studio": label_studio.detect,  # "data", or spans with "labels"
    **{shape.name: shape.detect for shape in json_tools.TOOLS},
    "doccano": doccano.detect,  # "text", and spans as triples or with "start_offset"
    "huggingface": huggingface.detect,  # words and as many tags, as lists or between spaces
    "prodigy": prodigy.detect,  # "answer", or "text" and "spans"
    **{shape.name: shape.detect for shape in json_tools.HOME_MADE},  # any usual names for a text and its spans
}
BY_LINES: _Tests = {
    "rasa": rasa.detect,  # YAML, or "## intent:"
    "webanno": webanno.detect,  # "#FORMAT=WebAnno TSV 3"
    "pubtator": pubtator.detect,  # "123|t|Title"
    "spacy_python": lambda source: python_files.holds_pairs(source.start),  # ("Mira", {"entities": ...})
    "inline_xml": inline_xml.detect,  # <PER>Mira</PER> left
    "i2b2": i2b2.detect,  # any other XML
    "conllu": conllu.detect,  # ten or more columns, of which the first numbers the words
    "entity_csv": entity_csv.detect,  # a header with start, end, label and text
    "token_csv": token_csv.detect,  # a header of three or more columns, with one of words and one of tags
    "typed": typed.detect,  # [Mira](PER) left
    "conll": lambda _: True,  # all else
}
INLINE = ("spacy_python", "inline_xml", "typed")  # Their labels are markup within prose.

_JSON_START = re.compile(r"""\s*(\[\s*)?\{\s*(["'][^\t]*:|\}?\s*$)|\s*\[\s*(\[\s*"[^\t]*",|"[^\t]*",\s*\{\s*")""")
_MAX_CSV_ROWS = 200
_MAX_OBJECTS = 20_000  # How far to look in each file. Unlabelled objects, which show no format, may come first.


def detect_format(path: Path, options: ReaderOptions) -> Format:
    """Returns the format in which to read a file or a folder."""
    check_exists(path)
    if options.format != "auto" and not wifine.detect(path):
        return FORMATS[options.format]
    return FORMATS[first_match(BY_PATH, path) or detect_content(Source(path, options))]


def detect_content(source: Source) -> str:
    """Takes steps 3 to 6. Objects that show no format go to the reader of JSONL, which says what they lack."""
    if (source.is_table or source.has_csv_rows) and entity_csv.detect(source):
        return "entity_csv"
    if source.is_table:
        return _of_objects(source) or ("token_csv" if token_csv.is_certain(source) else "jsonl")
    if source.has_csv_rows:
        return _of_csv(source)
    if _holds_json(source):
        return _of_objects(source) or "jsonl"
    if source.path.is_dir():
        raise UserError(
            f"{source.path}: expected seq.in and seq.out, NAME.words and NAME.ner, or files of one of the kinds .ann, "
            ".json, .jsonl, .parquet, .spacy, .xml, Rasa and WebAnno. "
            "Name a labelled file, or add --format=document if each file is one typed example."
        )
    return first_match(BY_LINES, source)


def first_match(tests: _Tests, subject: Any) -> str:
    """Returns the name of the first format whose test passes, or ""."""
    return next((name for name, test in tests.items() if test(subject)), "")


def _of_csv(source: Source) -> str:
    """A row is a record as in JSON, or else the file is known by its first lines."""
    by_lines = first_match(BY_LINES, source)
    with contextlib.suppress(UserError):  # A column file can start like a table, and then break the rules of CSV.
        by_objects = _of_objects(source, _MAX_CSV_ROWS)
        if by_objects:
            return by_objects
        if _has_sentences(source) and _is_doubtful(by_lines, source):
            return "jsonl"  # It is a table of texts. Its labels, if it has any, are in a form that no format reads.
    return by_lines


def _has_sentences(source: Source) -> bool:
    """Returns whether most rows have several words in the column `text`, or in a .csv file any column of texts."""
    is_csv = suffix_of(source.path) == ".csv"
    found = [
        any(
            isinstance(cell, str) and " " in cell.strip()
            for name, cell in row.items()
            if name == "text" or (is_csv and is_text_heading(name))
        )
        for _, row in itertools.islice(source.objects(), _MAX_CSV_ROWS)
    ]
    return 2 * sum(found) > len(found)


def _is_doubtful(name: str, source: Source) -> bool:
    """Returns whether the lines may only seem to be of this format, as marks do that lie in a table's cells."""
    if name in INLINE and suffix_of(source.path) in TABLE_SUFFIXES:
        return True
    return (name == "typed" and not typed.is_certain(source)) or (name == "conll" and not conll.is_certain(source))


def _holds_json(source: Source) -> bool:
    if source.path.is_dir():
        return bool(json_files.list_json_files(source.path))
    has_suffix = suffix_of(source.path) in json_files.JSON_SUFFIXES
    if json_files.is_zip(source.path):
        return True
    start = [line for line in source.start if not (has_suffix and json_files.is_remark(line))]
    first = start[0] if start else ""
    if _JSON_START.match(" ".join(start[:3]) if first.strip() == "[" else first):
        return True
    # The suffix counts only where the first line is broken JSON, so that the error is one about JSON.
    return has_suffix and "\t" not in first and not any(BY_LINES[name](source) for name in INLINE)


def _of_objects(source: Source, most: int = _MAX_OBJECTS) -> str:
    """Returns the format of each file's first object that shows one, or "". The files must agree.

    Many formats write an empty list of spans alike, so an object with one gives only a guess. That counts if no other
    object decides, and none seems to hold spans in another layout, which would be read as text without entities.
    """
    found: dict[str, str] = {}  # The first place that shows each format.
    guesses: dict[str, str] = {}
    for objects in source.objects_by_file():
        guess: dict[str, str] = {}
        has_unread_spans = False
        for where, value in itertools.islice(objects, most):
            signed = {name: where for name, key in SIGNATURES.items() if key in value}
            name = first_match(BY_OBJECT, value)
            if signed or (name and not _rests_on_empty_list(name, value)):
                found = (signed or {name: where}) | found
                break
            if name and not guess:
                guess = {name: where}
            if not has_unread_spans and any(isinstance(item, list | dict) for item in value.values()):
                has_unread_spans = span_key(value) is not None
        else:
            if not has_unread_spans:
                guesses = guess | guesses
    found = found or guesses
    if len(found) > 1:
        kinds = " and ".join(f"{name} ({where})" for name, where in sorted(found.items()))
        raise UserError(f"{source.path} looks like {kinds}. Read one file at a time, or choose with --format.")
    return next(iter(found), "")


def _rests_on_empty_list(name: str, value: dict[str, Any]) -> bool:
    """Returns whether an object may have matched a format by no more than an empty list."""
    filled = {key: item for key, item in value.items() if item != []}
    return len(filled) < len(value) and not (span_key(value) and BY_OBJECT[name](filled))
