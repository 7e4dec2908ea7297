"""Turns results into a pandas DataFrame."""

from collections.abc import Iterable
from typing import Any

from tfner.core.extras import import_extra
from tfner.core.messages import UserError, quoted
from tfner.corpus.highlight import TextEntities
from tfner.corpus.records import Entity, Record

_COLUMNS = ["record", "id", "start", "end", "entity", "label", "score", "error", "text"]
_TYPES = {"record": "int64", "start": "Int64", "end": "Int64", "score": "float64"}
_NO_SPAN: Any = (None, None, None, None, None)


def to_frame(results: Iterable[Record] | Iterable[list[Entity]]) -> Any:
    """Returns a DataFrame with a row for each entity, from records or from the result of `Tagger.tag`.

    `record` is the text's position, from 0. A text without entities has one row, with no label, and its
    `error` says if it was refused or is unlabelled.

    >>> frame = to_frame([Record("Mira left", (Entity(0, 4, "Mira", "PER"),))])
    >>> frame[["record", "entity", "label"]].values.tolist()
    [[0, 'Mira', 'PER']]
    """
    pandas = import_extra("pandas", "pandas", "to_frame")
    rows = []
    item: Any
    for number, item in enumerate(results):
        if isinstance(item, str | Entity):
            raise UserError(f"to_frame got {quoted(item)}. Give records, or a list of entities for each text.")
        record = item if isinstance(item, Record) else Record("", tuple(item))
        text = item.text if isinstance(item, Record | TextEntities) else None
        spans = [(each.start, each.end, each.text, each.label, each.score) for each in record.entities or ()]
        error = record.error or ("unlabelled" if record.entities is None else None)
        rows += [(number, record.id, *span, error, text) for span in spans or [_NO_SPAN]]
    frame = pandas.DataFrame(rows, columns=_COLUMNS, dtype=object).astype(_TYPES)
    inferred = frame.infer_objects()
    return inferred.assign(id=frame["id"]) if frame["id"].hasnans else inferred  # A missing id would make 3 into 3.0.
