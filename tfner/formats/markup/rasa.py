"""Rasa's NLU data, in YAML or in the older Markdown. Only the examples of intents are records."""

import contextlib
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from tfner.core.files import SURROGATE, files_in, read_lines, suffix_of
from tfner.core.messages import UserError, counted, log, quoted
from tfner.corpus import problems
from tfner.corpus.highlight import segments
from tfner.corpus.records import Record
from tfner.formats.bad_records import parse_each
from tfner.formats.base import Source, Target
from tfner.formats.containers.fences import is_fence
from tfner.formats.containers.json_files import announce_files, list_json_files
from tfner.formats.offsets.to_records import Annotation, RawSpan, to_records

YAML_SUFFIXES = (".yml", ".yaml")
_NLU_KEY = re.compile(r"""^ *["']?nlu["']? *:\s*(#.*)?$""", re.MULTILINE)
_HEADING = re.compile(r"\s*##+\s*(intent|synonym|regex|lookup)\s*:", re.IGNORECASE)
_OTHER_BLOCKS = ("synonym", "regex", "lookup")
_ITEM = re.compile(r"\s*[-*+]\s*(.*)", re.DOTALL)
_COMMENT = re.compile(r"<!--(?:(?!<!--).)*?-->", re.DOTALL)
_MARK = re.compile(  # [Oslo](city), [Oslo](city:value), [Oslo]{"entity": "city"}, or a list of such objects.
    r"\[([^][]+)\](?:\((?!\w+://|mailto:)([^:()]+)(?::[^)]{0,1000})?\)|(\{[^{}]+\}|\[\s*\{[^][]+\}\s*\]))"
)
_BROKEN_MARK = re.compile(r"""\]\((?!\w+://|mailto:)|\]\s*\{|\] +\([\w-]+(:[^()]*)?\)|\{\s*["']entity["']""")
_Examples = Iterator[tuple[str, str]]  # Each marked-up example comes after its `file:line`.


def detect_folder(path: Path) -> bool:
    return path.is_dir() and not list_json_files(path) and any(_is_nlu(file, "latin-1") for file in _files(path))


def detect(source: Source) -> bool:
    if suffix_of(source.path) in YAML_SUFFIXES:
        return True
    return any(map(_HEADING.match, source.start)) or bool(_NLU_KEY.search("\n".join(source.start)))


def is_certain(source: Source) -> bool:
    """Returns whether the file has an example, since other YAML is plain text to tag."""
    with problems.collecting(), contextlib.suppress(UserError):
        return any(_examples(source.path, source.options.encoding))
    return False


def _files(folder: Path) -> list[Path]:
    return files_in(folder, *YAML_SUFFIXES, ".md")


def _is_nlu(file: Path, encoding: str) -> bool:
    """Returns whether any line starts NLU data. Read as Latin-1, a first line may begin with a byte-order mark."""
    lines = (line.removeprefix("ï»¿") for line in read_lines(file, encoding))
    return any(_HEADING.match(line) or (suffix_of(file) != ".md" and _NLU_KEY.match(line)) for line in lines)


def read(source: Source) -> list[Record]:
    """Reads a file, or those with NLU data at any depth of a folder."""
    files, encoding = [source.path], source.options.encoding
    if source.path.is_dir():
        files = [file for file in _files(source.path) if _is_nlu(file, encoding)]
        announce_files(source.path, files)
    examples = [example for file in files for example in _examples(file, encoding)]
    if not examples:
        raise UserError(
            f'{source.path}: found no examples of an intent, under "nlu:" or "## intent:" as Rasa has them. '
            "tfner reads no other YAML."
        )
    return to_records(parse_each(examples, _annotation), source)


def _examples(file: Path, encoding: str) -> _Examples:
    text = "\n".join("" if is_fence(line) else line for line in read_lines(file, encoding))
    is_yaml = suffix_of(file) in YAML_SUFFIXES or _NLU_KEY.search(text)
    return _in_yaml(text, file) if is_yaml else _in_markdown(text, file)


def _in_markdown(text: str, file: Path) -> _Examples:
    kind = None
    for number, line in enumerate(_COMMENT.sub(lambda found: "\n" * found[0].count("\n"), text).split("\n"), 1):
        if line.lstrip().startswith("##"):
            heading = _HEADING.match(line)
            kind = heading and heading[1].lower()
        elif kind == "intent":
            yield from _list_item(line, f"{file}:{number}")
        elif kind != "regex" and _ITEM.match(line) and _MARK.search(line):
            message = f'left out {quoted(line.strip())}, as it is not under a heading such as "## intent:greet".'
            problems.report("skipped", f"{file}:{number}", message)


def _in_yaml(text: str, file: Path) -> _Examples:
    from tfner.formats.containers.yaml_files import Text, parse_yaml  # Only YAML pays for the import.

    for document in parse_yaml(text, file):
        blocks = document.get("nlu") if isinstance(document, dict) else None
        for block in blocks if isinstance(blocks, list) else ():
            examples = block.get("examples") if isinstance(block, dict) and "intent" in block else None
            if examples is None and isinstance(block, dict) and block.keys().isdisjoint(_OTHER_BLOCKS):
                line = min((key.line for key in block), default=1)
                message = f'left out a block with the keys {quoted(list(block))}. It needs "intent" and "examples".'
                problems.report("skipped", f"{file}:{line}", message)
            if isinstance(examples, Text):
                if not examples.keeps_lines and " - " in examples:
                    raise UserError(f"{file}:{examples.line}: these examples run into one line. Write examples: |")
                for number, line in enumerate(examples.split("\n"), examples.line):
                    yield from _list_item(line, f"{file}:{number}")
            for item in examples if isinstance(examples, list) else ():
                example = item.get("text") if isinstance(item, dict) else item
                if not isinstance(example, Text):
                    number = block["intent"].line if isinstance(block["intent"], Text) else 1
                    raise UserError(f"{file}:{number}: an example of this intent is not text. Write examples: |")
                yield f"{file}:{example.line}", example.strip(" \r\n")


def _list_item(line: str, where: str) -> _Examples:
    if (item := _ITEM.match(line)) and (example := item[1].strip(" \r\n")):
        yield where, example
    elif not item and line.strip() and not line.lstrip().startswith("#"):
        problems.report("skipped", where, f"left out {quoted(line.strip())}, as it does not start with a dash.")


def _annotation(example: str, where: str) -> Annotation:
    """An entity's role, group and value are no part of its type."""
    text, spans, done = "", [], 0
    is_broken = bool(_BROKEN_MARK.search(_MARK.sub("\0", example)))
    for mark in _MARK.finditer(example):
        text += example[done : mark.start()]
        try:
            described = json.loads(mark[3]) if mark[3] else {"entity": mark[2]}
            for each in described if isinstance(described, list) else [described]:
                spans.append(RawSpan(len(text), len(text) + len(mark[1]), each["entity"]))
        except (ValueError, LookupError, TypeError, RecursionError):
            is_broken = True
        text, done = text + mark[1], mark.end()
    text += example[done:]
    if is_broken:
        raise UserError(
            f'{where}: {quoted(example)} has a broken mark. Write [Oslo](city) or [Oslo]{{"entity": "city"}}.'
        )
    return Annotation(text, spans, where)


def write(records: Iterable[Record], target: Target) -> None:
    """Writes YAML, with all examples under one intent. Rasa has no escapes, so some texts cannot be written."""
    left_out: list[str] = []

    def examples() -> Iterator[str]:
        for record in records:
            if example := _marked_up(record):
                yield example
            else:
                left_out.append(record.where)

    target.file.write('version: "3.1"\nnlu:\n')
    for is_plain, group in itertools.groupby(examples(), lambda each: each.isprintable()):
        target.file.write(f"- intent: inform\n  examples:{' |' * is_plain}\n")
        for example in group:
            target.file.write(f"    - {example}\n" if is_plain else f'  - text: "{_escaped(example)}"\n')
    if left_out:
        texts = counted(len(left_out), "text")
        log.warning(f"Left out {texts} that Rasa cannot hold (empty, unlabelled or with markup), first {left_out[0]}.")


def _marked_up(record: Record) -> str:
    """Returns a record as an example, or "" if that would not read back as the same."""
    if record.entities is None or SURROGATE.search(record.text):
        return ""
    parts = segments(record.text, record.entities)
    example = "".join(_mark(part, entity.label) if entity else part for part, entity in parts).strip()
    try:
        back = _annotation(example, record.where)
    except UserError:
        return ""
    found = [(back.text[span.start : span.end], span.label) for span in back.spans or ()]
    return example if (back.text, found) == (record.text.strip(), [(e.text, e.label) for e in record.entities]) else ""


def _mark(text: str, label: str) -> str:
    is_simple = re.fullmatch(r"[^:()]+", label)
    return f"[{text}]({label})" if is_simple else f"[{text}]{json.dumps({'entity': label}, ensure_ascii=False)}"


def _escaped(text: str) -> str:
    """Returns what stands between the double quotes of a YAML string."""
    return "".join(char if char.isprintable() and char not in '"\\' else f"\\U{ord(char):08x}" for char in text)
