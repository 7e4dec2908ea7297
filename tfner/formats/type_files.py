"""Reads a file that lists entity types: as lines, as a table with a header, or as JSON or YAML.

A wrong name would give a model that finds the wrong things, so whatever could be read in two ways is refused.
"""

import io
import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import yaml

from tfner.core.files import read_lines, suffix_of
from tfner.core.messages import UserError, quoted
from tfner.formats.containers.csv_tables import TABLE_SUFFIXES, Dialect
from tfner.pretrained.type_names import EXAMPLES

ADVICE = 'Give names, as in --types=person,city, or a file with lines such as "PER: the name of a person".'
_TREE_SUFFIXES = (".json", ".yaml", ".yml")
FILE_SUFFIXES = (*TABLE_SUFFIXES, *_TREE_SUFFIXES, ".txt", ".md", ".jsonl", ".toml", ".xlsx", ".xls", ".lst")

_LIST_KEYS = {"types", "labels", "entities", "entity_types", "tags"}
_LABEL_COLUMNS = {"label", "type", "tag", "entity", "entity_type", *_LIST_KEYS}
_DESCRIPTION_COLUMNS = {"description", "definition"}
# What shows that a name is a piece of some other syntax: a separator, a bracket, a quote, a list's marker or a number.
_SYNTAX = re.compile(r"""[\t\n,;:=|{}\[\]"`，、；：]|\*\*|\s[-–—#]\s|^[-*•'<]|^\d+[.)]\s|^\d+$""")
_TIGHT_DESCRIPTION = re.compile(r"([A-Z][A-Z\d_-]*):([^:a-z]*[a-z][^:]*)")  # As in PER:person, but not in SL:CITY.
_E_G = re.compile(r"(?<!\w)[eE]\.g\.")
_VALUES_AFTER_LABEL = re.compile(rf"((?:[^:,(]|:(?=[A-Z]))*[^:,(\s]),? (\(?{_E_G.pattern}.*)")


class Entry(NamedTuple):
    """One type as it was given. `where` starts a message about it."""

    where: str
    label: str
    description: str = ""


def parse_entry(where: str, text: str) -> Entry:
    """Parses `LABEL` or `LABEL: description`, either of which may end in example values."""
    text = with_colon(text.strip())
    if tight := _TIGHT_DESCRIPTION.fullmatch(text):
        return Entry(where, tight[1], tight[2])
    label, separator, description = text.partition(": ")
    # Before a description, a label such as SL:CITY or 7 can mean nothing else.
    if _SYNTAX.search(re.sub(r":|^\d+$", "", label) if separator else label):
        raise UserError(f"{where}: {quoted(text)} is not a type's name, with or without a description. {ADVICE}")
    return Entry(where, label, description)


def with_colon(text: str) -> str:
    """Writes example values that follow a label directly as its description.

    >>> with_colon("solvent (e.g. ethanol, DMF)")
    'solvent: (e.g. ethanol, DMF)'
    """
    found = _VALUES_AFTER_LABEL.fullmatch(text)
    return f"{found[1]}: {found[2]}" if found else text


def parse_list(where: str, text: str) -> list[Entry]:
    """Parses types that are joined by commas.

    The example values after `e.g.` have commas too. They end at their closing bracket, at a semicolon, or before the
    next type that has a description or values of its own.
    """
    if not EXAMPLES.search(text):
        return [parse_entry(where, item) for item in text.split(",")]
    items = _outer_items(text.rstrip("; "))
    types: list[list[str]] = []
    in_description = is_open = False  # A semicolon in a description with no values is part of it.
    for (separator, item, outside), (_, following, _) in itertools.pairwise([*items, ("", "", "")]):
        starts_type = ": " in outside or _E_G.search(item) or _E_G.match(following.strip())
        is_more = is_open and not starts_type if separator == "," else in_description
        if types and (is_more or _E_G.match(item.strip())):
            types[-1].append(separator + item)
        else:
            types.append([item])
            in_description, is_open = ": " in outside, False
        in_description &= not _E_G.search(item)
        is_open |= bool(_E_G.search(outside))
    return [parse_entry(where, "".join(parts)) for parts in types]


def _outer_items(text: str) -> list[tuple[str, str, str]]:
    """Splits at commas and semicolons outside brackets.

    Returns each item's separator before it, its text, and the part of that which is outside brackets.
    """
    items: list[tuple[str, list[str], list[str]]] = [("", [], [])]
    depth = 0
    for piece in re.split(r"([(),;])", text):
        depth = max(depth + (piece == "(") - (piece == ")"), 0)
        if piece in (",", ";") and not depth:
            items.append((piece, [], []))
        else:
            items[-1][1].append(piece)
            items[-1][2].append("" if depth else piece)
    return [(separator, "".join(pieces), "".join(outside)) for separator, pieces, outside in items]


def read_type_file(path: Path) -> list[Entry]:
    return parse_lines(path, list(read_lines(path)))


def parse_lines(path: Path, lines: Sequence[str]) -> list[Entry]:
    """Parses what a file with this name holds."""
    stripped = {f"{path}:{number}": line.strip() for number, line in enumerate(lines, 1)}
    rows = {where: line for where, line in stripped.items() if line and not line.startswith("#")}
    if not rows:
        return []
    (first_place, first), *others = rows.items()
    has_bullets = any(line.startswith("- ") for line in rows.values())
    if suffix_of(path) in _TREE_SUFFIXES or first.startswith(("{", "[")) or has_bullets:
        return _read_tree(path, lines)
    if entries := _read_table(rows, is_table=suffix_of(path) in TABLE_SUFFIXES):
        return entries
    names = first.split(",")
    if not others and "\t" not in first and (": " not in first or all(": " in name for name in names)):
        return parse_list(first_place, first)
    return [_parse_line(where, line) for where, line in rows.items()]


def _parse_line(where: str, line: str) -> Entry:
    label, *cells = re.split(r"\t+", line)
    if len(cells) == 1 and ": " not in label and not cells[0].isdigit():
        return Entry(where, parse_entry(where, label.removesuffix(":")).label, cells[0])
    return parse_entry(where, line)


def _read_table(rows: dict[str, str], *, is_table: bool) -> list[Entry]:
    """Returns the rows under a header that names the columns, or nothing if the lines are no such table."""
    (first_place, first), *body = rows.items()
    delimiter = max("\t,;", key=first.count)

    def split(line: str) -> list[str]:
        return [cell.strip() for cell in Dialect(delimiter, is_spaced=True).split(line)]

    header = split(first)
    columns = _columns(header)
    if columns and body and (is_table or columns[1]):
        entries = []
        for where, line in body:
            cells = split(line)
            if len(cells) > len(header) or line.count('"') % 2:
                raise UserError(f"{where}: this row does not fit the header. Keep it on one line, and quote its cells.")
            row = dict(zip(header, cells, strict=False))
            if any(cells):
                entries.append(Entry(where, row.get(columns[0], ""), row.get(columns[1], "")))
        return entries
    headings = _LABEL_COLUMNS | {"name"} if is_table or len(header) > 1 else _LIST_KEYS
    has_unknown_header = bool(body) and header[0].lower() in headings
    has_unnamed_columns = is_table and len(header) == 2 and delimiter != "\t"
    if (has_unknown_header or has_unnamed_columns) and ": " not in first:
        raise UserError(f"{first_place}: this could be a header or a type. Start with the header label,description.")
    return []


def _columns(names: list[str]) -> tuple[str, str] | None:
    """Returns the names under which a table or an object has the label and any description, if it has one of each."""
    keys = {name.lower().replace(" ", "_"): name for name in names}
    descriptions = [keys[key] for key in _DESCRIPTION_COLUMNS & keys.keys()]
    labels = [keys[key] for key in _LABEL_COLUMNS & keys.keys()]
    if descriptions and not labels and "name" in keys:
        labels = [keys["name"]]
    if len(labels) == 1 and len(descriptions) == 1:
        return labels[0], descriptions[0]
    return (labels[0], "") if labels and len(names) == 1 else None


def _read_tree(path: Path, lines: Sequence[str]) -> list[Entry]:
    """Reads YAML or JSON as nodes, which keep their lines and repeated keys, and leave a name such as NO a string."""
    stream = io.StringIO("\n".join(lines).expandtabs())  # JSON may be indented with tabs.
    stream.name = str(path)  # Each node's mark gets it.
    try:
        root = yaml.compose(stream, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        mark = getattr(error, "problem_mark", None)
        raise UserError(f"{path}:{mark.line + 1 if mark else 1}: this is not valid JSON or YAML. {ADVICE}") from None
    if isinstance(root, yaml.MappingNode) and len(root.value) == 1:
        ((key, value),) = root.value
        if _text(key).lower() in _LIST_KEYS:
            root = value
    if isinstance(root, yaml.MappingNode):
        if _columns([_text(key) for key, _ in root.value]):  # It is one type's object.
            return [_item(root)]
        return [_pair(key, value) for key, value in root.value]
    if isinstance(root, yaml.SequenceNode):
        return [_item(node) for node in root.value]
    raise UserError(f"{path}: this is neither a list of types nor a mapping from labels to descriptions. {ADVICE}")


def _item(node: yaml.Node) -> Entry:
    """Reads a list's item: a name, `LABEL: description`, or an object with a label and a description."""
    if isinstance(node, yaml.MappingNode):
        fields = {_text(key): value for key, value in node.value}
        columns = ("name", "") if list(fields) == ["name"] else _columns(list(fields))
        if columns:
            description = _text(fields[columns[1]]) if columns[1] else ""
            return Entry(_place(node), _text(fields[columns[0]]), description)
        if len(fields) == 1 and not fields.keys() & {"text", "value", "id"}:  # Those are keys, and not labels.
            return _pair(*node.value[0])
    name = _text(node)
    is_quoted = isinstance(node, yaml.ScalarNode) and node.style
    if is_quoted and ": " not in name:
        return Entry(_place(node), name)
    return parse_entry(_place(node), name)


def _pair(key: yaml.Node, value: yaml.Node) -> Entry:
    entry = Entry(_place(key), _text(key), _text(value))
    if entry.label.isdigit() or entry.description.isdigit():
        raise UserError(f"{entry.where}: this maps between labels and numbers, and not to descriptions. {ADVICE}")
    return entry._replace(description="") if entry.description in ("null", "~") else entry


def _text(node: yaml.Node) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise UserError(f"{_place(node)}: expected a type's name or its description here. {ADVICE}")
    return node.value


def _place(node: yaml.Node) -> str:
    return f"{node.start_mark.name}:{node.start_mark.line + 1}"
