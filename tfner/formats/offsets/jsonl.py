"""tfner's JSONL: a JSON object a line, with a text and its entities."""

import dataclasses
import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tfner.core.files import is_text
from tfner.core.messages import UserError, log, quoted
from tfner.corpus.alignment import Ruler, mismatch_message, new_entity, tidy_spans
from tfner.corpus.records import Entity, Offsets, Record
from tfner.formats.bad_records import parse_each
from tfner.formats.base import Source, Target, kept_columns
from tfner.formats.containers.cells import as_json
from tfner.formats.offsets.to_records import as_offset, cuts_a_word
from tfner.formats.unknown import EXAMPLE, has_own_entities

KEYS = ("id", "text", "entities", "error", "tokens")
_FOREIGN_KEYS = ("label", "labels", "spans", "annotations", "ner_tags", "tags", "Entities")
_MAX_SAMPLE = 200  # Records to look at, to check how the offsets count.
_encode = json.JSONEncoder(ensure_ascii=False, default=as_json).encode


def detect(value: dict[str, Any]) -> bool:
    if has_own_entities(value):  # Beside another tool's words, only an entity's text shows what the offsets count.
        return not (_lacks_span_text(value) and _are_words(value.get("tokens")))
    is_own_row = "error" in value and value.get("entities", True) in (None, [])  # A table has every column in each row.
    return is_own_row and isinstance(value.get("text"), str)


def _lacks_span_text(value: dict[str, Any]) -> bool:
    return has_own_entities(value) and "text" not in value["entities"][0]


def read(source: Source) -> Iterator[Record]:
    unit = "codepoint" if source.options.offset_unit == "auto" else source.options.offset_unit
    for _, part in source.parts(source.objects()):
        rest = iter(part)
        first = list(itertools.islice(rest, _MAX_SAMPLE))
        records = parse_each(itertools.chain(first, rest), lambda value, where: _record(value, where, unit))
        _warn_of_cut_words([each for (_, value), each in zip(first, records, strict=False) if _lacks_span_text(value)])
        yield from tidy_spans(records, source.path)


def _warn_of_cut_words(records: Sequence[Record]) -> None:
    """Warns if the offsets seem to count in another way. A home-made file can have tfner's keys by chance."""
    spans = [(record, entity) for record in records for entity in record.entities or ()]
    cut = [record for record, entity in spans if cuts_a_word(record.text, entity.start, entity.end)]
    if 2 * len(cut) > len(spans):
        log.warning(f"{cut[0].where}: most entities cut a word. If their ends are inclusive, add --format=spans.")


def write(records: Iterable[Record], target: Target) -> None:
    target.file.writelines(to_json(record) + "\n" for record in records)


def from_json(line: str, where: str) -> Record:
    """Parses a line that `to_json` wrote."""
    return _record(json.loads(line), where)


def to_json(record: Record) -> str:
    """Returns a record's line, without the line end."""
    value = to_object(record)
    line = _encode(value)
    return line if is_text(line) else json.dumps(value, default=as_json)


def to_object(record: Record) -> dict[str, Any]:
    value: dict[str, Any] = {} if record.id is None else {"id": record.id}
    value["text"] = record.text
    if record.error is not None:
        value["error"] = record.error
    elif record.entities is not None:
        value["entities"] = list(map(_as_span, record.entities))
    if record.tokens is not None:
        value["tokens"] = record.tokens
    if record.extra:
        value |= kept_columns(record, KEYS)
    return value


def _as_span(entity: Entity) -> dict[str, Any]:
    span = {"start": entity.start, "end": entity.end, "text": entity.text, "label": entity.label}
    if entity.score is not None:
        span["score"] = round(entity.score, 6)
    if entity.broader:
        span["broader"] = entity.broader
    return span


def _record(value: dict[str, Any], where: str, unit: str = "codepoint") -> Record:
    text = value.get("text")
    spans = value.get("entities")
    tokens = value.get("tokens")
    error = value.get("error") if spans is None and isinstance(value.get("error"), str) else None
    if spans is None and not error:
        for key in _FOREIGN_KEYS:
            if isinstance(value.get(key), list):
                raise UserError(f'{where}: the labels are under "{key}", and not under "entities". Write {EXAMPLE}.')
    if not isinstance(text, str):
        found = quoted(text) if "text" in value else f"missing from the keys {quoted(list(value))}"
        raise UserError(f'{where}: "text" is {found}. Write {EXAMPLE}.')
    if spans is not None and not isinstance(spans, list):
        raise UserError(f'{where}: "entities" is {quoted(spans)}, not a list. Write {EXAMPLE}.')
    if error is None and not is_text(text):
        raise UserError(f"{where}: the text holds half of a UTF-16 surrogate pair. Fix or remove that character.")
    ruler = Ruler(text, unit)
    return Record(
        text,
        None if spans is None else tuple([_entity(span, text, ruler, where) for span in spans]),
        None if tokens is None or _are_words(tokens) else _tokens(tokens, text, where),
        value.get("id"),
        error,
        where,
    )


def _entity(span: Any, text: str, ruler: Ruler, where: str) -> Entity:
    label = span.get("label") if isinstance(span, dict) else None
    if not (is_text(label) and label.strip()):
        raise UserError(f'{where}: the entity {quoted(span)} has no type name under "label". Write {EXAMPLE}.')
    start = as_offset(span.get("start"))
    end = as_offset(span.get("end"))
    if not 0 <= start <= end <= ruler.length:
        raise UserError(
            f'{where}: an entity has "start" {quoted(span.get("start"))} and "end" {quoted(span.get("end"))}. '
            f"Give whole numbers, in order, from 0 to the text's length of {ruler.length}."
        )
    entity = new_entity(text, ruler.to_code_points(start), ruler.to_code_points(end), label, span.get("score"))
    stored = span.get("text")
    if stored not in (None, entity.text) and str(stored).split() != entity.text.split():
        raise UserError(mismatch_message(where, start, end, entity.text, stored))
    broader = span.get("broader")
    return dataclasses.replace(entity, broader=broader.strip()) if is_text(broader) else entity


def _are_words(tokens: Any) -> bool:
    """Returns whether these are another tool's tokens, and not pairs of offsets."""
    return isinstance(tokens, list) and bool(tokens) and all(isinstance(token, str | dict) for token in tokens)


def _tokens(tokens: Any, text: str, where: str) -> tuple[Offsets, ...]:
    offsets = []
    done = 0
    for token in tokens if isinstance(tokens, list) else [tokens]:
        start, end = map(as_offset, token) if isinstance(token, list) and len(token) == 2 else (-1, -1)
        if not done <= start < end <= len(text):
            raise UserError(
                f'{where}: "tokens" holds {quoted(token)}. List [start, end] pairs within the text, in order and '
                "without overlap, or leave the key out."
            )
        offsets.append((start, end))
        done = end
    return tuple(offsets)
