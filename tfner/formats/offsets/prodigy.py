"""Prodigy's JSONL. Only accepted, complete annotations count."""

from typing import Any

from tfner.core.messages import quoted
from tfner.corpus.alignment import units_agree
from tfner.corpus.records import Record
from tfner.formats.bad_records import expecting, parse_each
from tfner.formats.base import Source
from tfner.formats.offsets.to_records import Annotation, RawSpan, to_records
from tfner.formats.unknown import refuse_spans_in


def detect(value: dict[str, Any]) -> bool:
    has_answer = _answer(value) in ("accept", "reject", "ignore")
    spans = value.get("spans") if "text" in value and "entities" not in value else None
    return has_answer or (
        isinstance(spans, list) and all(isinstance(s, dict) and {"start", "label"} <= s.keys() for s in spans[:1])
    )


def read(source: Source) -> list[Record]:
    return to_records(parse_each(source.objects(), _annotation), source)


def _annotation(value: dict[str, Any], where: str) -> Annotation:
    with expecting("Prodigy", where):
        text = value["text"]
        answer = _answer(value)
        spans = [RawSpan(s["start"], s["end"], s["label"], s.get("text")) for s in value.get("spans") or ()]
        words = () if units_agree(text) else value.get("tokens") or ()
        tokens = [RawSpan(word["start"], word["end"], "token", word["text"]) for word in words]
        labelled = None if answer is None and value.get("spans") is None else spans
        key = None if answer is None else text
        skipped = _reason_to_skip(value, answer)
        if answer and not skipped and value.get("spans") is None and "_input_hash" not in value:
            refuse_spans_in(value, where)  # Only in Prodigy's own files do missing spans surely mean no entity.
        return Annotation(text, labelled, where, value.get("id"), key, skipped, tokens=tokens)


def _reason_to_skip(value: dict[str, Any], answer: str | None) -> str:
    if answer not in (None, "accept"):
        return f"its answer is {quoted(answer)}"
    if value.get("_is_binary") or value.get("_view_id") == "ner":
        return "it judges one suggestion, and leaves the rest of the text unknown"
    if value.get("spans") is None and value.get("_view_id", "blocks") not in ("blocks", "ner_manual", "spans_manual"):
        return f"it is from the interface {quoted(value['_view_id'])}, which marks no spans"
    return ""


def _answer(value: dict[str, Any]) -> str | None:
    return None if value.get("answer") is None else str(value["answer"]).strip().casefold()
