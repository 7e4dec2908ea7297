"""doccano's JSONL, in each of its shapes. Its browser counts UTF-16 units."""

import json
from collections.abc import Iterable, Iterator
from typing import IO, Any

from tfner.corpus.exports.drafts import Draft, Mark, shaped_as
from tfner.corpus.objects import Objects
from tfner.corpus.records import Record
from tfner.corpus.units import Ruler
from tfner.messages import UserError, shown

UNIT = "utf16"
_SPAN_KEYS = ("label", "labels", "entities", "annotations")


def fits(value: dict[str, Any]) -> bool:
    spans = _spans(value)
    first = spans[0] if spans else None
    is_span = isinstance(first, list) or (isinstance(first, dict) and "start_offset" in first)
    return is_span or (value.get("label") == [] and value.keys().isdisjoint({"entities", "tokens", "spans"}))


def read(objects: Objects) -> Iterator[Draft]:
    """Each member's file repeats every document, touched or not. So where one has spans, an empty list is no vote."""
    drafts = []
    for where, value in objects:
        with shaped_as("doccano", where):
            spans, name = _spans(value), value.get("id")
            marks = None if spans is None else [_mark(span, where) for span in spans]
            text = value["data"] if "data" in value and "text" not in value else value["text"]
            drafts.append(Draft(text, marks, where, name, None if name is None else repr(name)))
    touched = {(draft.key, draft.text) for draft in drafts if draft.marks and draft.key}
    return (draft for draft in drafts if draft.marks or (draft.key, draft.text) not in touched)


def write(records: Iterable[Record], file: IO[str]) -> None:
    for record in records:
        value: dict[str, Any] = ({} if record.id is None else {"id": record.id}) | {"text": record.text}
        if record.entities is not None:
            ruler = Ruler(record.text, UNIT)
            value["label"] = [[ruler.to_unit(e.start), ruler.to_unit(e.end), e.label] for e in record.entities]
        file.write(json.dumps(value) + "\n")  # ASCII, as doccano guesses a file's encoding.


def _spans(value: dict[str, Any]) -> list | None:
    """The project's own key comes first. Any other is metadata from an import."""
    keys = ("entities",) if "relations" in value or "cats" in value else _SPAN_KEYS
    return next((value[key] for key in keys if isinstance(value.get(key), list)), None)


def _mark(span: Any, where: str) -> Mark:
    if isinstance(span, str):
        raise UserError(f"{where}: the label {shown(span)} has no offsets. Export a sequence labelling project.")
    if isinstance(span, dict):
        return Mark(span["start_offset"], span["end_offset"], span["label"])
    start, end, label = span
    return Mark(start, end, label)
