"""The rule for a record that cannot be read: it is left out and listed, unless most of the file is like that."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from tfner.core.files import is_text
from tfner.core.messages import UserError, quoted
from tfner.formats.base import Skipped, Source
from tfner.formats.unknown import span_key

_Item = TypeVar("_Item")
_Parsed = TypeVar("_Parsed")
LAYOUT_ERRORS = (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)
_SCALARS = (str, int, float)


def parse_each(items: Iterable[tuple[str, _Item]], parse: Callable[[_Item, str], _Parsed]) -> list[_Parsed | Skipped]:
    """Parses items that each come after their `file:line`. One for which `parse` raises `UserError` is `Skipped`."""
    parsed: list[_Parsed | Skipped] = []
    errors = []
    for where, item in items:
        try:
            parsed.append(parse(item, where))
        except UserError as error:
            errors.append(str(error))
            parsed.append(_skipped(item if isinstance(item, dict) else {}, where, str(error)))
    if 2 * len(errors) > len(parsed):
        raise UserError(errors[0])
    return parsed


def parse_objects(
    objects: Iterable[tuple[str, dict[str, Any]]], parse: Callable[[dict[str, Any], str], _Parsed]
) -> list[_Parsed | Skipped]:
    """Like `parse_each`. It also leaves out an object with a text or a number where others have their spans.

    That is how a table's cell arrives if it cannot be parsed, and a reader that looks for a list would pass over it.
    """
    items = list(objects)
    values = [value for _, value in items if isinstance(value, dict)]
    scalar_keys = {key for value in values for key, cell in value.items() if type(cell) in _SCALARS}
    keys = {
        key
        for value in values
        for key, cell in value.items()
        if key in scalar_keys and type(cell) in (list, dict) and span_key({key: cell})
    }

    def checked(value: dict[str, Any], where: str) -> _Parsed:
        for key in sorted(keys) if isinstance(value, dict) else ():
            cell = value.get(key)
            if type(cell) in _SCALARS and str(cell).strip() not in ("", "nan"):
                raise UserError(f"{where}: {quoted(key)} is {quoted(cell)}, not a list. Check its brackets and quotes.")
        return parse(value, where)

    return parse_each(items, checked)


def flattened(parsed: Iterable[list[_Parsed] | Skipped]) -> list[_Parsed | Skipped]:
    """Joins the results of a `parse` that returns a list for each item."""
    return [each for item in parsed for each in ([item] if isinstance(item, Skipped) else item)]


def _skipped(value: dict[str, Any], where: str, message: str) -> Skipped:
    text = value.get("text")
    if not is_text(text):
        text = ""
    return Skipped(text, id=value.get("id"), error=message.removeprefix(f"{where}: ").removesuffix("."), where=where)


@contextlib.contextmanager
def expecting(tool: str, where: str) -> Iterator[None]:
    """Wraps code that assumes a tool's layout, and turns its lookup and type errors into a `UserError`."""
    try:
        yield
    except UserError:
        raise
    except LAYOUT_ERRORS as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else "a value is of another kind"
        message = f"{where}: this is not as {tool} writes it ({cause}). Export it again, or set --format."
        raise UserError(message) from None


def no_header(source: Source, columns: str) -> UserError:
    return UserError(f"{source.path}:1: found no header with the columns {columns}. Add one, or change --format.")
