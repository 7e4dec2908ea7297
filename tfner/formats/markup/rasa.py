"""Rasa's NLU data, in YAML or in the older Markdown. Only the examples of intents are records."""

import contextlib
import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from tfner.core.files import files_in, read_lines, suffix_of
from tfner.core.messages import UserError, quoted
from tfner.corpus import problems
from tfner.corpus.records import Record
from tfner.formats.bad_records import LAYOUT_ERRORS, parse_each
from tfner.formats.base import Source
from tfner.formats.containers.fences import is_fence
from tfner.formats.containers.json_files import announce_files, list_json_files
from tfner.formats.offsets.to_records import Annotation, RawSpan, to_records

YAML_SUFFIXES = (".yml", ".yaml")
INTENT = "intent"  # This and the next are keys of a record's `extra`.
ATTRIBUTES = "rasa_attributes"
_NLU_KEY = re.compile(r"""^ *["']?nlu["']? *:\s*(#.*)?$""", re.MULTILINE)
_HEADING = re.compile(r"\s*##+\s*(intent|synonym|regex|lookup)\s*:", re.IGNORECASE)
_WORD_LISTS = ("synonym", "regex", "lookup")
_ITEM = re.compile(r"\s*[-*+]\s*(.*)", re.DOTALL)
_COMMENT = re.compile(r"<!--(?:(?!<!--).)*?-->", re.DOTALL)
_MARK = re.compile(  # [Oslo](city), [Oslo](city:value), [Oslo]{"entity": "city"}, or a list of such objects.
    r"\[([^][]+)\](?:\((?!\w+://|mailto:)([^:()]+)(?::([^)]{0,1000}))?\)|(\{[^{}]+\}|\[\s*\{[^][]+\}\s*\]))"
)
_BROKEN_MARK = re.compile(r"""\]\((?!\w+://|mailto:)|\]\s*\{|\] +\([\w-]+(:[^()]*)?\)|\{\s*["']entity["']""")


class _Item(NamedTuple):
    """An example, an item of a word list, or something else, of which only the kind is known."""

    kind: str  # The key that it stands under, such as "intent", "lookup" or "responses".
    name: str = ""  # That of its intent or its list.
    text: str = ""
    where: str = ""


def detect_folder(path: Path) -> bool:
    return path.is_dir() and not list_json_files(path) and bool(_nlu_files(path, "latin-1"))


def detect(source: Source) -> bool:
    if suffix_of(source.path) in YAML_SUFFIXES:
        return True
    return any(map(_HEADING.match, source.start)) or bool(_NLU_KEY.search("\n".join(source.start)))


def is_certain(source: Source) -> bool:
    """Returns whether the file has an example, since other YAML is plain text to tag."""
    with problems.collecting(), contextlib.suppress(UserError):
        return any(item.kind == "intent" for item in _items(source))
    return False


def read(source: Source) -> list[Record]:
    """Reads a file, or those with NLU data at any depth of a folder. `extra` holds the intent, roles and the like."""
    if source.path.is_dir():
        announce_files(source.path, _nlu_files(source.path, source.options.encoding))
    examples = [(item.where, item) for item in _items(source) if item.kind == "intent"]
    if not examples:
        raise UserError(
            f'{source.path}: found no examples of an intent, under "nlu:" or "## intent:" as Rasa has them. '
            "tfner reads no other YAML."
        )
    return to_records(parse_each(examples, lambda item, where: parse_example(item.text, item.name, where)), source)


def read_rest(source: Source) -> tuple[dict[tuple[str, str], list[str]], Counter[str]]:
    """Returns the synonyms, regexes and lookups, and a count of all else that is no example, under its key."""
    lists: dict[tuple[str, str], list[str]] = {}
    others: Counter[str] = Counter()
    with problems.collecting():  # `read` reports them.
        for item in _items(source):
            if item.kind in _WORD_LISTS:
                lists.setdefault((item.kind, item.name), []).append(item.text)
            elif item.kind != "intent":
                others[item.kind] += 1
    return lists, others


def _nlu_files(folder: Path, encoding: str) -> list[Path]:
    """Returns the files in which a line starts NLU data. Read as Latin-1, one may begin with a byte-order mark."""

    def is_nlu(file: Path) -> bool:
        lines = (line.removeprefix("ï»¿") for line in read_lines(file, encoding))
        return any(_HEADING.match(line) or (suffix_of(file) != ".md" and _NLU_KEY.match(line)) for line in lines)

    return list(filter(is_nlu, files_in(folder, *YAML_SUFFIXES, ".md")))


def _items(source: Source) -> Iterator[_Item]:
    encoding = source.options.encoding
    for file in _nlu_files(source.path, encoding) if source.path.is_dir() else [source.path]:
        text = "\n".join("" if is_fence(line) else line for line in read_lines(file, encoding))
        is_yaml = suffix_of(file) in YAML_SUFFIXES or _NLU_KEY.search(text)
        yield from _in_yaml(text, file) if is_yaml else _in_markdown(text, file)


def _in_markdown(text: str, file: Path) -> Iterator[_Item]:
    kind = name = ""
    for number, line in enumerate(_COMMENT.sub(lambda found: "\n" * found[0].count("\n"), text).split("\n"), 1):
        if line.lstrip().startswith("##"):
            heading = _HEADING.match(line)
            kind = heading[1].lower() if heading else ""
            name = line[heading.end() :].strip() if heading else ""
        elif kind not in ("intent", "regex") and _ITEM.match(line) and _MARK.search(line):
            message = f'left out {quoted(line.strip())}, as it is not under a heading such as "## intent:greet".'
            problems.report("skipped", f"{file}:{number}", message)
        elif kind:
            yield from _list_item(line, f"{file}:{number}", kind, name)


def _in_yaml(text: str, file: Path) -> Iterator[_Item]:
    from tfner.formats.containers.yaml_files import parse_yaml  # Only YAML pays for the import.

    for document in parse_yaml(text, file):
        for key, content in document.items() if isinstance(document, dict) else ():
            if key == "nlu":
                for block in content if isinstance(content, list) else ():
                    yield from _in_block(block, file) if isinstance(block, dict) else ()
            elif key != "version":
                yield from (_Item(key) for _ in (content if isinstance(content, list | dict) else [content]))


def _in_block(block: dict[Any, Any], file: Path) -> Iterator[_Item]:
    from tfner.formats.containers.yaml_files import Text

    kind = next((key for key in ("intent", *_WORD_LISTS) if key in block), "")
    examples = block.get("examples")
    if not kind or (kind == "intent" and examples is None):
        line = min((key.line for key in block), default=1)
        message = f'left out a block with the keys {quoted(list(block))}. It needs "intent" and "examples".'
        problems.report("skipped", f"{file}:{line}", message)
        return
    name = str(block[kind])
    yield from (_Item(key) for key in block if key not in (kind, "examples"))
    if isinstance(examples, Text):
        if kind == "intent" and not examples.keeps_lines and " - " in examples:
            raise UserError(f"{file}:{examples.line}: these examples run into one line. Write examples: |")
        for number, row in enumerate(examples.split("\n"), examples.line):
            yield from _list_item(row, f"{file}:{number}", kind, name)
    for item in examples if isinstance(examples, list) else ():
        example = item.get("text") if isinstance(item, dict) else item
        if isinstance(example, Text):
            yield _Item(kind, name, example.strip(" \r\n"), f"{file}:{example.line}")
        elif kind == "intent":
            number = block[kind].line if isinstance(block[kind], Text) else 1
            raise UserError(f"{file}:{number}: an example of this intent is not text. Write examples: |")
        yield from (_Item(key) for key in (item if isinstance(item, dict) else ()) if key != "text")


def _list_item(line: str, where: str, kind: str, name: str) -> Iterator[_Item]:
    item = _ITEM.match(line)
    if item and item[1]:
        yield _Item(kind, name, item[1].rstrip(" \r\n"), where)
    elif not item and line.strip() and not line.lstrip().startswith("#"):
        if kind == "intent":
            problems.report("skipped", where, f"left out {quoted(line.strip())}, as it does not start with a dash.")
        else:  # In Markdown, a lookup may name a file.
            yield _Item(f"{kind} without a dash")


def parse_example(example: str, intent: str, where: str) -> Annotation:
    """Takes the marks out of an example. An entity's role, group and value are no part of its type."""
    text = ""
    spans = []
    done = 0
    extra: dict[str, Any] = {INTENT: intent}
    is_broken = bool(_BROKEN_MARK.search(_MARK.sub("\0", example)))
    for mark in _MARK.finditer(example):
        text += example[done : mark.start()]
        try:
            described: Any = json.loads(mark[4]) if mark[4] else {"entity": mark[2], "value": mark[3] or None}
            types = described if isinstance(described, list) else [described]
            spans += [RawSpan(len(text), len(text) + len(mark[1]), each["entity"]) for each in types]
            # Of several types on one span, only the first becomes an entity.
            others = {key: value for key, value in types[0].items() if key != "entity" and value is not None}
            if others:
                start = len(text) + len(mark[1]) - len(mark[1].lstrip())
                extra.setdefault(ATTRIBUTES, []).append({"start": start} | others)
        except LAYOUT_ERRORS:
            is_broken = True
        text += mark[1]
        done = mark.end()
    text += example[done:]
    if is_broken:
        raise UserError(
            f'{where}: {quoted(example)} has a broken mark. Write [Oslo](city) or [Oslo]{{"entity": "city"}}.'
        )
    return Annotation(text, spans, where, extra=extra)
