"""Prodigy's JSONL. Only accepted, complete annotations count."""

from collections.abc import Iterator
from typing import Any

from tfner.corpus.exports.drafts import Draft, Mark, shaped_as
from tfner.corpus.objects import Objects
from tfner.corpus.units import is_even
from tfner.messages import shown


def fits(value: dict[str, Any]) -> bool:
    has_answer = value.get("answer") in ("accept", "reject", "ignore")
    return has_answer or "_input_hash" in value or (isinstance(value.get("spans"), list) and "entities" not in value)


def read(objects: Objects) -> Iterator[Draft]:
    for where, value in objects:
        with shaped_as("Prodigy", where):
            text, answer, spans = value["text"], value.get("answer"), value.get("spans")
            marks = [Mark(span["start"], span["end"], span["label"], span.get("text")) for span in spans or ()]
            skipped = "" if answer in (None, "accept") else f"its answer is {shown(answer)}"
            if value.get("_is_binary") or value.get("_view_id") == "ner":
                skipped = skipped or "it judges one suggestion, and leaves the rest of the text unknown"
            tokens = () if is_even(text) else value.get("tokens") or ()
            yield Draft(
                text,
                None if answer is None and spans is None else marks,
                where,
                value.get("id"),
                key=None if answer is None else text,
                skipped=skipped,
                witnesses=[Mark(token["start"], token["end"], "token", token["text"]) for token in tokens],
            )
