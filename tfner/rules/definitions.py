"""Reads and checks a user's rules. It needs no TensorFlow."""

import itertools
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import re2

from tfner.core.files import PathLike, check_exists, expand_home, is_text, read_lines
from tfner.core.messages import UserError, listed, log, quoted
from tfner.corpus.words import split_words
from tfner.formats.containers.csv_tables import Dialect
from tfner.formats.containers.json_files import read_objects
from tfner.formats.containers.tables import CsvTable, open_csv
from tfner.rules.builtin_patterns import BUILTINS

MAX_TERMS = 2_000_000
MAX_TERM_WORDS = 32
MAX_EXPRESSIONS = 200
_MAX_PROGRAM_SIZE = 20_000  # RE2's instructions for one expression.
_MAX_UNREPEATED = 10  # Rows of a table without a header, if few of its labels repeat.
_KINDS = ("pattern", "regex", "builtin")  # The key that makes a rule a term, an expression or a built-in pattern.
_REMARKS = ("id", "comment", "note", "notes", "description")  # Keys and columns that cannot mean a way to match.
_SIGNS_OF_EXPRESSION = (
    r"\\[dwsb](?![A-Za-z])|^\\b|\\[.(]|\\p[L{]",  # An escape, but not the name in CORP\dsmith.
    r"\[\^?(?:0-9|A-Z|a-z|\d-\d\])",  # A range, but not the brackets of a chemical.
    r"\{\d+(?:,\d*)?\}|\.[*+]|[)\]][?*]",  # A repeat.
    r"\S *\| *\S|\(\?|^\^.*\$$",  # Alternatives, flags, or both anchors.
)
_LIKE_EXPRESSION = re.compile("|".join(_SIGNS_OF_EXPRESSION))
_LABEL_COLUMNS = ("label", "type", "entity", "entity_type", "category", "tag")
_TERM_COLUMNS = ("term", "pattern", "name", "text", "phrase", "value")

RuleSource = PathLike | Iterable[Mapping[str, Any]]  # A file, or the objects that its lines would hold.


class Rule(NamedTuple):
    label: str
    kind: str
    value: str


def read_rules(source: RuleSource | None) -> list[Rule]:
    """Returns the rules in a JSONL or CSV file, or in a caller's dicts. A bad one raises `UserError` with its line."""
    if source is None:
        return []
    if isinstance(source, str | os.PathLike):
        check_exists(path := expand_home(os.fspath(source)))
        objects = _objects_in(path)
    else:
        objects = ((f"rule {number}", value) for number, value in enumerate(source, 1))
    rules: list[Rule] = []
    keys: set[str] = set()
    for where, value in itertools.islice(objects, MAX_TERMS + MAX_EXPRESSIONS + 1):
        rules.append(checked_rule(value, where))
        keys.update(map(str, value))
    if remarks := keys.intersection(_REMARKS):
        log.warning(f"--rules: these keys have no effect, and are ignored: {quoted(listed(remarks))}.")
    if not rules and isinstance(source, str | os.PathLike):
        raise UserError(f"--rules: {source} holds no rule. Write one a line, or leave the flag out.")
    terms = sum(rule.kind == "pattern" for rule in rules)
    if terms > MAX_TERMS:
        raise UserError(f"--rules has more than {MAX_TERMS:,} terms, which is the limit.")
    if len(rules) - terms > MAX_EXPRESSIONS:
        raise UserError(f"--rules has more than {MAX_EXPRESSIONS} expressions. Join those of one label with |.")
    return rules


def checked_rule(value: Any, where: str) -> Rule:
    kinds = [kind for kind in _KINDS if kind in value] if isinstance(value, Mapping) else []
    if len(kinds) != 1 or not _is_text(value.get("label")):
        raise UserError(f'{where}: a rule needs a "label", and one of "pattern", "regex" and "builtin".')
    kind = kinds[0]
    body = value[kinds[0]]
    if unread := [key for key in value if key not in (kind, "label", *_REMARKS) and value[key] not in (None, "")]:
        raise UserError(
            f"{where}: {quoted(unread[0])} would have no effect. Give each term a rule of its own, and remove it."
        )
    if kind == "pattern" and isinstance(body, list):
        body = _token_pattern_as_term(body, where)
    if not _is_text(body):
        raise UserError(f'{where}: "{kind}" is {quoted(body)}; give some text.')
    if kind == "pattern":
        body = " ".join(body.split())
        if _LIKE_EXPRESSION.search(body):
            raise UserError(
                f"{where}: {quoted(body)} looks like an expression, and would be matched as it is spelled. "
                r'In JSONL, call it "regex". If it is meant as spelled, put it between \\Q and \\E there.'
            )
        if not 0 < len(split_words(body)) <= MAX_TERM_WORDS:
            raise UserError(f"{where}: a term must have from 1 to {MAX_TERM_WORDS} words.")
    elif kind == "regex":
        _check_expression(body, where)
    elif body not in BUILTINS:
        raise UserError(f"{where}: there is no built-in pattern {quoted(body)}. They are {listed(BUILTINS)}.")
    return Rule(value["label"].strip(), kind, body)


def canonical_expression(expression: str) -> str:
    """Returns the expression for the text that it is run on, which is in NFC and has LF for each line end."""
    with_line_feeds = re.sub(r"(\\\\)|\\r\\n|\r\n", lambda match: match[1] or r"\n", expression)
    return unicodedata.normalize("NFC", with_line_feeds)


def _is_text(value: object) -> bool:
    return is_text(value) and bool(value.strip()) and "\0" not in value


def _token_pattern_as_term(tokens: list, where: str) -> str:
    """Reads one of spaCy's token patterns, if it only spells its words out."""
    pairs = [pair for token in tokens for pair in (token.items() if isinstance(token, dict) else [("", None)])]
    if len(pairs) != len(tokens) or not all(k.upper() in ("ORTH", "TEXT", "LOWER") and _is_text(v) for k, v in pairs):
        raise UserError(f'{where}: a token pattern may only spell words out, by ORTH or LOWER. Use "regex".')
    return " ".join(str(word) for _, word in pairs)


def _check_expression(expression: str, where: str) -> None:
    options = re2.Options()
    options.log_errors = False
    try:
        compiled = re2.compile(expression, options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        message = f"{where}: {quoted(expression)} is not an expression that RE2 runs ({cause})."
        if re.search(r"\(\?<?[=!]|\\[1-9]", expression):
            message += " It has no look-around or back-references."
        raise UserError(message) from None
    if "\b" in expression:
        raise UserError(rf"{where}: the expression holds a backspace. In JSON, write a word boundary as \\b.")
    if r"\C" in expression.replace(r"\\", ""):
        raise UserError(rf"{where}: \C could match part of a character. Use a dot.")
    if compiled.fullmatch(""):
        raise UserError(f"{where}: {quoted(expression)} matches empty text. Make some part of it required.")
    if compiled.programsize > _MAX_PROGRAM_SIZE:
        raise UserError(f'{where}: the expression is too large. Shorten its repeats, or list terms as "pattern".')


def _objects_in(path: Path) -> Iterator[tuple[str, Any]]:
    lines = list(read_lines(path, keep_ends=True))
    if next((line.strip() for line in lines if line.strip()), "{")[0] in "{[":
        try:
            yield from read_objects((line.rstrip("\r\n") for line in lines), path)
        except UserError as error:
            if "escape" in str(error):
                raise UserError(rf"{error} Double each backslash, as in \\d.") from None
            raise
        return
    table = open_csv(iter(lines), path, _is_header, may_be_dump=False)
    if not (table and _is_header(table.header)):
        table = _without_header(path, lines)
    label, term = _columns(table.header)
    other_columns = {
        index: name if name in _REMARKS else f"the column {name or index + 1}"
        for index, name in enumerate(table.header)
        if index not in (label, term)
    }
    for line, cells in table.text_rows():
        if any(map(str.strip, cells)):
            if not (cells[label].strip() and cells[term].strip()):
                raise UserError(f"{path}:{line}: a row needs both a label and a term.")
            others = {name: cells[index].strip() for index, name in other_columns.items()}
            yield f"{path}:{line}", others | {"label": cells[label], "pattern": cells[term]}


def _is_header(header: list[str]) -> bool:
    return None not in _columns(header)


def _columns(header: list[str]) -> list[Any]:
    """Returns the columns of the label and of the term, with None for one that is missing."""
    return [next((header.index(n) for n in names if n in header), None) for names in (_LABEL_COLUMNS, _TERM_COLUMNS)]


def _without_header(path: Path, lines: list[str]) -> CsvTable:
    """Takes two columns for label and term, unless the first row may be a header or the order may be the other."""
    filled = [line for line in lines[:1000] if line.strip()]
    dialect = Dialect(next((mark for mark in "\t;," if all(mark in line for line in filled[:10])), ","))
    labels, terms = zip(*([*row, ""][:2] for row in map(dialect.split, filled)), strict=True)
    is_header = labels[0].casefold() in _LABEL_COLUMNS or (labels.count(labels[0]) == 1 and not labels[0].isupper())
    is_swapped = len(set(labels)) > len(set(terms)) or len(set(map(str.isupper, labels))) > 1
    # In a list such as "HOLT, Mira", the surnames would be saved as labels, which are not hashed.
    is_names = 2 * len(set(labels)) > len(labels) and (len(labels) > _MAX_UNREPEATED or terms[0].startswith(" "))
    if not terms[0] or is_header or is_swapped or is_names:
        raise UserError(
            f"{path}:1: cannot tell the labels from the terms. Start a CSV file with the line label,term, "
            "and a JSONL file with a rule."
        )
    return CsvTable(path, ["label", "term"], dialect, iter(lines))
