"""Reads the list of examples in a Python file, such as spaCy's TRAIN_DATA. The file is parsed, and never run."""

import ast
import re
from collections.abc import Iterable
from typing import Any

from tfner.core.messages import UserError, listed
from tfner.formats.containers.cells import PARSE_ERRORS, as_lists, parse_python
from tfner.formats.containers.json_files import Objects, as_object

MAX_CHARACTERS = 20_000_000  # Python's parser takes about a hundred bytes for each.
_PAIR = re.compile(r"""["'],\s*\{\s*u?["']entities["']\s*:\s*[(\[]""")
_OPENING = re.compile(r"""\[\s*(#.*\n\s*)*[(\[]\s*u?["']|\A\(\s*u?["']""")


def holds_pairs(start: Iterable[str]) -> bool:
    """Returns whether these first lines have pairs such as ("Mira", {"entities": [(0, 4, "PER")]})."""
    text = "\n".join(line[:100_000] for line in start)
    return "entities" in text and bool(_PAIR.search(text) and _OPENING.search(text))


def read_pairs(lines: Iterable[str], name: object) -> Objects:
    code = "\n".join(lines).lstrip(" \t")
    if len(code) > MAX_CHARACTERS:
        raise UserError(f"{name} has over {MAX_CHARACTERS:,} characters, the limit for Python. Save it as JSON.")
    line = 1
    try:
        for item in _examples(parse_python(code, "exec"), name):
            line = item.lineno
            value = as_object(as_lists(ast.literal_eval(item)))
            if isinstance(value, dict):
                yield f"{name}:{line}", value
            elif value is not None:
                raise UserError(f"{name}:{line}: this is not a pair of a text and its entities. Fix or remove it.")
    except UserError:
        raise
    except PARSE_ERRORS as error:
        cause = error.msg if isinstance(error, SyntaxError) else "it is not made of plain strings, numbers and lists"
        line = getattr(error, "lineno", None) or line
        raise UserError(f"{name}:{line}: cannot read this as Python data ({cause}). tfner runs no code.") from None


def _examples(module: ast.Module, name: object) -> list[Any]:
    """Returns the items of the file's one list, or else its statements if it is only pairs, as `print` writes them."""
    values: list[Any] = [getattr(statement, "value", None) for statement in module.body]
    lists = [value for value in values if isinstance(value, ast.List) and any(map(_is_pair, value.elts))]
    if len(lists) == 1:
        return lists[0].elts
    pairs = [pair for value in values for pair in ([value] if _is_pair(value) else getattr(value, "elts", [None]))]
    if not lists and all(map(_is_pair, pairs)):
        return pairs
    places = listed(f"line {each.lineno}" for each in lists) or "none outside a function"
    raise UserError(f"{name}: expected one list of examples, and found {places}. Save each in its own file.")


def _is_pair(node: Any) -> bool:
    return isinstance(node, ast.Tuple | ast.List) and len(node.elts) == 2 and isinstance(node.elts[1], ast.Dict)
