"""doccano's JSONL, in each of its variants. doccano counts offsets in UTF-16 units."""

import json
from collections.abc import Iterable
from typing import Any

from tfner.core.files import is_text
from tfner.core.messages import UserError, counted, quoted
from tfner.corpus import problems
from tfner.corpus.alignment import Ruler
from tfner.corpus.records import Record
from tfner.formats.bad_records import expecting, parse_objects
from tfner.formats.base import Skipped, Source, Target, warn_left_out
from tfner.formats.containers.json_files import first_list
from tfner.formats.offsets.to_records import Annotation, RawSpan, as_offset, to_records

_UNIT = "utf16"
_SPAN_KEYS = ("label", "labels", "entities", "annotations")
# doccano keeps other keys as metadata and exports them again. These two hold what doccano's keys would lose.
_ID = "tfner_id"
_LABELLED = "tfner_labelled"


def detect(value: dict[str, Any]) -> bool:
    items = _span_list(value)
    first = items[0] if items else None
    is_triple = isinstance(first, list) and len(first) == 3 and as_offset(first[0]) >= 0
    is_span = is_triple or (isinstance(first, dict) and {"start_offset", "label"} <= first.keys())
    is_empty = value.get("label") == [] or _LABELLED in value
    has_text = isinstance(value.get("text", value.get("data")), str)
    return has_text and (is_span or (is_empty and value.keys().isdisjoint({"entities", "tokens", "spans"})))


def read(source: Source, *, confirmed: bool = False) -> list[Record]:
    """Reads the annotations. Every member's file lists every text, so an empty list counts only if all agree.

    A text that tfner wrote unlabelled stays unlabelled while it has no span, unless all texts are `confirmed`.
    """
    untouched = {}
    annotated = set()

    def parse(value: dict[str, Any], where: str) -> Annotation:
        with expecting("doccano", where):
            items = _span_list(value)
            is_untouched = items == [] and value.get(_LABELLED) is False and not confirmed
            spans = None if items is None or is_untouched else [_span(item, where) for item in items]
            text = value["data"] if "data" in value and "text" not in value else value["text"]
            name = value.get("id") if value.get(_ID) is None else json.loads(value[_ID])
            key = None if value.get("id") is None else repr(value["id"])
            annotation = Annotation(text, spans, where, name, key)
        if is_untouched:
            untouched[key, text] = where
        elif spans and key:
            annotated.add((key, text))
        return annotation

    parsed = parse_objects(source.objects(), parse)
    left = [where for text, where in untouched.items() if text not in annotated]
    if left:
        message = (
            f"left {counted(len(left), 'text')} unlabelled, first this one, as each had no labels before doccano and "
            "has no span now. If you exported only approved texts, --format=doccano_confirmed reads them as having no "
            "entity."
        )
        problems.report("unlabelled", left[0], message)
    kept = (
        each for each in parsed if isinstance(each, Skipped) or each.spans or (each.key, each.text) not in annotated
    )
    return to_records(kept, source, _UNIT)


def write(records: Iterable[Record], target: Target) -> None:
    """Writes the same keys on every line, because doccano's import fails on a gap in the metadata."""
    left_out = []
    for number, record in enumerate(records, 1):
        if not record.text or not is_text(record.text):
            left_out.append(record.where)
            continue
        ruler = Ruler(record.text, _UNIT)
        items = [[ruler.to_unit(e.start), ruler.to_unit(e.end), e.label] for e in record.entities or ()]
        value = {
            "id": record.id if _is_safe_id(record.id) else f"record {number}",
            "text": record.text,
            "label": None if record.entities is None else items,
            _ID: json.dumps(record.id),
            _LABELLED: record.entities is not None,
        }
        target.file.write(json.dumps(value) + "\n")  # ASCII, as doccano guesses a file's encoding.
    warn_left_out(left_out, "empty or malformed text", ", which doccano cannot import")


def _is_safe_id(name: Any) -> bool:
    """Returns whether an id survives the import, which turns null into NaN, and can turn integers into floats."""
    return (isinstance(name, str) and name.isprintable()) or (type(name) is int and abs(name) < 2**53)


def _span_list(value: dict[str, Any]) -> list | None:
    """Returns the spans under the project's key. Any other such key is metadata from an import."""
    return first_list(value, ("entities",) if "relations" in value or "cats" in value else _SPAN_KEYS)


def _span(item: Any, where: str) -> RawSpan:
    if isinstance(item, str):
        raise UserError(f"{where}: the label {quoted(item)} has no offsets. Export a sequence labelling project.")
    if isinstance(item, dict):
        return RawSpan(item["start_offset"], item["end_offset"], item["label"])
    start, end, label = item
    return RawSpan(start, end, label)
