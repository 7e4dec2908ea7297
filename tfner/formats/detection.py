"""Detects the format of labelled data, by asking the rows of the table of formats."""

import itertools
import re
from pathlib import Path

from tfner.core.files import check_exists, suffix_of
from tfner.core.messages import UserError
from tfner.formats.base import Source
from tfner.formats.containers import json_files
from tfner.formats.options import ReadOptions
from tfner.formats.registry import FORMATS, Format

_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*(["\'][^\t]*:|\}?\s*$)')
_MAX_OBJECTS = 20_000  # How far to look in each file. Unlabelled objects, which show no format, may come first.


def detect_format(path: Path, options: ReadOptions) -> Format:
    """Returns the format that --format names, or else the one that the names or the content of the files show."""
    check_exists(path)
    for format in FORMATS.values():
        if (options.format == "auto" or format.ignores_format_flag) and format.detect_path and format.detect_path(path):
            return format
    if options.format != "auto":
        return FORMATS[options.format]
    if _holds_json(source := Source(path, options)):
        return _json_format(source)
    if path.is_dir():
        raise UserError(
            f"{path}: expected seq.in and seq.out, NAME.words and NAME.ner, or .ann, .json, .jsonl or .xml files. "
            "Name a labelled file, or add --format=document if each file is one typed example."
        )
    return next(format for format in FORMATS.values() if format.detect_text and format.detect_text(source))


def peek_format(path: Path, options: ReadOptions) -> Format | None:
    """Returns the detected format, or None for a pipe, which detection would use up."""
    return detect_format(path, options) if path.is_file() or path.is_dir() else None


def _holds_json(source: Source) -> bool:
    if source.path.is_dir():
        return bool(json_files.list_json_files(source.path))
    if json_files.is_zip(source.path):
        return True
    first = source.start[0] if source.start else ""
    if _JSON_START.match(" ".join(source.start[:2]) if first.strip() == "[" else first):
        return True
    # The suffix counts only where the first line is broken JSON, so that the error is one about JSON.
    is_markup = (format.is_inline and format.detect_text and format.detect_text(source) for format in FORMATS.values())
    return suffix_of(source.path) in json_files.JSON_SUFFIXES and "\t" not in first and not any(is_markup)


def _json_format(source: Source) -> Format:
    """Returns the format of each file's first object that shows one. The files must agree."""
    found: dict[str, str] = {}
    for objects in json_files.objects_by_file(source.path, source.options.encoding):
        for where, value in itertools.islice(objects, _MAX_OBJECTS):
            # A tool exports the keys that were imported into it, so its signature says more than the spans' shape.
            signed = [name for name, format in FORMATS.items() if format.signature_key in value]
            shaped = (name for name, format in FORMATS.items() if format.detect_object and format.detect_object(value))
            if names := signed or list(itertools.islice(shaped, 1)):
                found |= {name: where for name in names if name not in found}
                break
    if len(found) > 1:
        kinds = " and ".join(f"{name} ({where})" for name, where in found.items())
        raise UserError(f"{source.path} looks like {kinds}. Read one file at a time, or choose with --format.")
    return FORMATS[next(iter(found), "jsonl")]
