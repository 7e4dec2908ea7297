"""tfner's JSONL: a JSON object a line, with a text and its entities."""

import itertools
import json
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tfner.core.files import SURROGATE
from tfner.core.messages import UserError, log, quoted
from tfner.corpus.alignment import Ruler, clean_spans, mismatch_message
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
    for _, part in source.parts(source.objects(), lambda item: len(str(item[1]))):
        rest = iter(part)
        first = list(itertools.islice(rest, _MAX_SAMPLE))
        records = parse_each(
            itertools.chain(first, rest), lambda value, where: _record(value, where, source.options.offset_unit)
        )
        _warn_of_cut_words([each for (_, value), each in zip(first, records, strict=False) if _lacks_span_text(value)])
        yield from clean_spans(records, source.path)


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
    return json.dumps(value, default=as_json) if SURROGATE.search(line) else line


def to_object(record: Record) -> dict[str, Any]:
    value: dict[str, Any] = {} if record.id is None else {"id": record.id}
    value["text"] = record.text
    if record.error is not None:
        value["error"] = record.error
    elif record.entities is not None:
        value["entities"] = [
            {"start": entity.start, "end": entity.end, "text": entity.text, "label": entity.label}
            | ({} if entity.score is None else {"score": round(entity.score, 6)})
            for entity in record.entities
        ]
    if record.tokens is not None:
        value["tokens"] = record.tokens
    return value | kept_columns(record, KEYS) if record.extra else value


def _record(value: dict[str, Any], where: str, unit: str = "auto") -> Record:
    text, spans, tokens = value.get("text"), value.get("entities"), value.get("tokens")
    error = value.get("error") if spans is None and isinstance(value.get("error"), str) else None
    if (
        spans is None
        and not error
        and (key := next((key for key in _FOREIGN_KEYS if isinstance(value.get(key), list)), None))
    ):
        raise UserError(f'{where}: the labels are under "{key}", and not under "entities". Write {EXAMPLE}.')
    if not isinstance(text, str):
        found = quoted(text) if "text" in value else f"missing from the keys {quoted(list(value))}"
        raise UserError(f'{where}: "text" is {found}. Write {EXAMPLE}.')
    if spans is not None and not isinstance(spans, list):
        raise UserError(f'{where}: "entities" is {quoted(spans)}, not a list. Write {EXAMPLE}.')
    if error is None and SURROGATE.search(text):
        raise UserError(f"{where}: the text holds half of a UTF-16 surrogate pair. Fix or remove that character.")
    ruler = Ruler(text, "codepoint" if unit == "auto" else unit)
    return Record(
        text,
        None if spans is None else tuple(_entity(span, text, ruler, where) for span in spans),
        None if tokens is None or _are_words(tokens) else _tokens(tokens, text, where),
        value.get("id"),
        error,
        where,
    )


def _is_range(start: Any, end: Any, length: int) -> bool:
    are_whole = all(type(offset) is int or (type(offset) is float and offset.is_integer()) for offset in (start, end))
    return are_whole and 0 <= start <= end <= length


def _number(offset: Any) -> Any:
    """Returns the number that a string of digits spells, and any other value as it is."""
    return as_offset(offset) if isinstance(offset, str) and as_offset(offset) >= 0 else offset


def _entity(span: Any, text: str, ruler: Ruler, where: str) -> Entity:
    label = span.get("label") if isinstance(span, dict) else None
    if not isinstance(label, str) or not label.strip() or SURROGATE.search(label):
        raise UserError(f'{where}: the entity {quoted(span)} has no type name under "label". Write {EXAMPLE}.')
    start, end, score = _number(span.get("start")), _number(span.get("end")), span.get("score")
    if not _is_range(start, end, ruler.length):
        raise UserError(
            f'{where}: an entity has "start" {quoted(start)} and "end" {quoted(end)}. '
            f"Give whole numbers, in order, from 0 to the text's length of {ruler.length}."
        )
    first, last = ruler.to_code_points(int(start)), ruler.to_code_points(int(end))
    found = text[first:last]
    stored = span.get("text")
    if stored is not None and str(stored).split() != found.split():
        raise UserError(mismatch_message(where, start, end, found, stored))
    score = score if type(score) in (int, float) and 0 <= score <= 1 else None
    return Entity(first, last, found, unicodedata.normalize("NFC", label.strip()), score)


def _are_words(tokens: Any) -> bool:
    """Returns whether these are another tool's tokens, and not pairs of offsets."""
    return isinstance(tokens, list) and bool(tokens) and all(isinstance(token, str | dict) for token in tokens)


def _tokens(tokens: Any, text: str, where: str) -> tuple[Offsets, ...]:
    end = 0
    for token in tokens if isinstance(tokens, list) else [tokens]:
        is_pair = isinstance(token, list) and len(token) == 2
        if not (is_pair and _is_range(token[0], token[1], len(text)) and end <= token[0] < token[1]):
            raise UserError(
                f'{where}: "tokens" holds {quoted(token)}. List [start, end] pairs within the text, in order and '
                "without overlap, or leave the key out."
            )
        end = token[1]
    return tuple((int(start), int(end)) for start, end in tokens)
