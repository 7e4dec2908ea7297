"""Finds the columns or JSON keys that --text_field and --id_field name, and makes a record of a row."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from tfner.core.files import NotTextError
from tfner.core.messages import UserError, listed, quoted
from tfner.corpus.records import Record
from tfner.formats.containers.cells import as_json, as_plain, finite
from tfner.formats.containers.tables import folded

NO_CONTEXT = ""  # The context of a part that has no header or key, such as a line or a title.


class Fields(NamedTuple):
    """The contexts of the parts that are texts, and that of the id, as the file spells them."""

    texts: Sequence[str] = (NO_CONTEXT,)
    id: str = "id"

    def record(self, row: dict[str, Any], where: str = "", *, keep_columns: bool = False) -> Record:
        """Returns a row's first text and its id, or an error if it has no text."""
        name = self.texts[0]
        text = as_plain(row.get(name))
        identifier = row.get(self.id)
        if identifier is not None and type(identifier) not in (str, int):
            identifier = _as_id(as_plain(identifier))
        error = None
        if not isinstance(text, str):
            error = f"{quoted(name)} is {quoted(text) if name in row else 'missing'}, not text."
            text = ""
        extra = None
        if keep_columns:  # An id with a name of its own is kept under that name too.
            written = (name, self.id) if self.id.casefold() == "id" else (name,)
            extra = {key: value for key, value in row.items() if key not in written}
        return Record(text, id=identifier, error=error, where=where, extra=extra)


def _as_id(value: Any) -> Any:
    """Returns an id that every writer can write, so a date or a decimal becomes text."""
    return finite(value) if isinstance(value, str | int | float | list | dict | None) else as_json(value)


def find_fields(
    names: Iterable[str],
    where: str,
    text_fields: Sequence[str],
    id_field: str | None,
    *,
    header: list[str] | None = None,
    may_quote: bool = True,
) -> Fields:
    """Returns the fields among a table's columns or an object's keys. Each one that was asked for must be there once.

    Args:
        names: The columns or keys.
        where: Their place, for a message.
        text_fields: The values of --text_field.
        id_field: That of --id_field.
        header: The `Table.header` of a table, in which case does not matter.
        may_quote: Whether a message may list the names. A file without a header has data in their place.
    """
    names = list(names)
    keys = header or names

    def matches(field: str) -> list[str]:
        wanted = folded([field])[0] if header else field
        return [name for name, key in zip(names, keys, strict=True) if key == wanted]

    def only(field: str, flag: str) -> str:
        found = matches(field)
        if len(found) == 1:
            return found[0]
        shown = quoted(listed(keys)) if may_quote else f"{len(found) or 'none'} of that name"
        error = NotTextError if flag == "--text_field" and not found else UserError
        raise error(f"{where}: expected one field {quoted(field)}, and found {shown}. Name the right one with {flag}.")

    texts = [only(field, "--text_field") for field in text_fields]
    return Fields(texts, next(iter(matches("id")), "id") if id_field is None else only(id_field, "--id_field"))
