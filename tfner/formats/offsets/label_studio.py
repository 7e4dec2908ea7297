"""Label Studio's JSON and JSON-MIN. Its CoNLL export is an ordinary column file."""

import functools
import json
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from tfner.core.messages import UserError, log, quoted
from tfner.corpus.records import Entity, Record
from tfner.formats.bad_records import expecting, flattened, parse_each, parse_objects
from tfner.formats.base import Skipped, Source, Target, well_formed
from tfner.formats.offsets.to_records import Annotation, RawSpan, to_records

_METADATA_KEYS = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"}
_URL = re.compile(r"(\w+://|/data/)\S+")
_HOW_TO_EXPORT_PREDICTIONS = (
    "For an export that has them, run this where Label Studio is installed: label-studio export PROJECT_ID JSON "
    """--export-path=tasks.json --export-serializer-context='{"predictions": {"only_id": false}}'"""
)


class _Result(NamedTuple):
    spans: list[RawSpan] | None
    skipped: str = ""
    is_truth: bool = False


class _LabellingTask(NamedTuple):
    texts: dict[str, str]  # The fields that may hold its text.
    results: list[_Result]
    id: Any
    key: str  # What the objects of one task share. JSON-MIN has one for each annotation.
    where: str


def detect(value: dict[str, Any]) -> bool:
    is_full = isinstance(value.get("data"), dict) and "text" not in value
    first_items = (field[0] for field in value.values() if isinstance(field, list) and field)
    return is_full or any(isinstance(item, dict) and {"start", "labels"} <= item.keys() for item in first_items)


def read(source: Source, *, predictions: bool = False) -> list[Record]:
    """Reads the tasks' annotations, or with `predictions` a model's predictions in their place."""

    def parse(value: dict[str, Any], where: str) -> _LabellingTask:
        with expecting("Label Studio", where):
            is_full = isinstance(value.get("data"), dict)
            data = value["data"] if is_full else value
            if predictions:
                results = _predictions(value, where)
            else:
                results = _full_results(value, where) if is_full else _min_results(value, where)
        texts = {key: text for key, text in data.items() if isinstance(text, str) and key not in _METADATA_KEYS}
        name = data.get("id", value.get("id"))
        key = where if is_full or name is None else repr(name)
        return _LabellingTask(texts, results or [_Result(None)], name, key, where)

    tasks = parse_objects(source.objects(), parse)
    field = _text_field(task for task in tasks if isinstance(task, _LabellingTask))
    parsed = parse_each(((task.where, task) for task in tasks), functools.partial(_annotations, field))
    return to_records(flattened(parsed), source)


def _text_field(tasks: Iterable[_LabellingTask]) -> str:
    """Returns the field that the spans point into. The configuration that names it is not exported."""
    found: Counter[str] = Counter()
    sizes: Counter[str] = Counter()
    for texts, results, *_ in tasks:
        stored = [span.stored for result in results for span in result.spans or () if isinstance(span.stored, str)][:3]
        for key, text in texts.items():
            found[key] += sum(part in text for part in stored)
            sizes[key] += len(text)
    return max(sizes, key=lambda key: (found[key], key == "text", sizes[key]), default="text")


def _annotations(field: str, task: _LabellingTask | Skipped, where: str) -> list[Annotation] | Skipped:
    if isinstance(task, Skipped):
        return task
    text = task.texts.get(field)
    if text is None:
        raise UserError(f"{where}: the task has no text under {quoted(field)}. Fix or remove it.")
    if _URL.fullmatch(text) and any(span.stored is None for each in task.results for span in each.spans or ()):
        raise UserError(f"{where}: the text is only the address {quoted(text)}. Import the texts themselves.")
    return [
        Annotation(text, spans, where, task.id, task.key, skipped, is_truth)
        for spans, skipped, is_truth in task.results
    ]


def for_predictions(source: Source, gold: Path) -> str:
    """Returns the format in which to score the tasks: that of their predictions, if they have any."""
    if any(task.get("predictions") for _, task in source.objects()):
        log.info(f"{source.path}: scoring the tasks' predictions, and not their annotations.")
        return "label_studio_predictions"
    if source.path.samefile(gold):
        raise UserError(f"--predictions: {source.path} has annotations and no prediction. {_HOW_TO_EXPORT_PREDICTIONS}")
    log.info(f"{source.path}: scoring the tasks' annotations, as they have no predictions.")
    return "label_studio"


def write(records: Iterable[Record], target: Target) -> None:
    """Writes tasks with predictions, which Label Studio shows as pre-annotations."""
    opening = "["
    for record in well_formed(records, "Label Studio cannot export again"):
        task: dict[str, Any] = {"data": {"text": record.text}}
        if record.id is not None:
            task["data"]["id"] = json.loads(json.dumps(record.id), parse_int=_exportable)
        if record.entities is not None:
            result = [
                as_result(entity, f"r{index}", target.options.from_name, target.options.to_name)
                for index, entity in enumerate(record.entities)
            ]
            task["predictions"] = [{"model_version": "tfner", "result": result}]
        target.file.write(f"{opening}\n{json.dumps(task)}")
        opening = ","
    target.file.write("[]\n" if opening == "[" else "\n]\n")


def as_result(entity: Entity, name: str, from_name: str, to_name: str) -> dict[str, Any]:
    """Returns an entity as one result of a prediction, whose other results must have other names."""
    value = {"start": entity.start, "end": entity.end, "text": entity.text, "labels": [entity.label]}
    score = {} if entity.score is None else {"score": round(entity.score, 6)}
    return {"id": name, "type": "labels", "from_name": from_name, "to_name": to_name, "value": value, **score}


def _exportable(digits: str) -> int | str:
    """Keeps an integer beyond 64 bits as a string, because it makes a project's export to JSON-MIN fail."""
    return int(digits) if abs(int(digits)) < 2**63 else digits


def _full_results(task: dict[str, Any], where: str) -> list[_Result]:
    results = []
    for item in task.get("annotations") or task.get("completions") or ():
        skipped = "it was cancelled" if item.get("was_cancelled") or item.get("skipped") else ""
        results.append(_Result(_spans(item["result"], where), skipped, bool(item.get("ground_truth"))))
    return results


def _predictions(task: dict[str, Any], where: str) -> list[_Result]:
    """Returns the task's last prediction. An export from Label Studio's web page has only their ids."""
    predictions = task.get("predictions") or []
    if any(isinstance(item, int) for item in predictions):
        raise UserError(f"{where}: the task has only the ids of its predictions. {_HOW_TO_EXPORT_PREDICTIONS}")
    return [_Result(_spans(item["result"], where)) for item in predictions[-1:]]


def _min_results(row: dict[str, Any], where: str) -> list[_Result]:
    """Parses a row of JSON-MIN. One without spans is a negative example if it has an annotation."""
    lists = map(_as_list, row.values())
    items = [item for values in lists for item in values if isinstance(item, dict) and {"start", "end"} <= item.keys()]
    marked = [item for item in items if "label" not in item]  # One with that key is metadata from an import.
    spans = _spans([{"type": "labels" if "labels" in item else "", "value": item} for item in marked], where)
    return [_Result(spans)] if spans or row.get("annotation_id") or row.get("annotator") else []


def _as_list(value: Any) -> list:
    """Returns the value as a list. An export that went through CSV holds its spans as a string of JSON."""
    if isinstance(value, str) and value.startswith('[{"') and '"start"' in value:
        return json.loads(value)
    return value if isinstance(value, list) else [value]


def _spans(results: list[dict[str, Any]], where: str) -> list[RawSpan]:
    """Returns a span for each type of each result. The rule for overlaps later keeps a result's first type."""
    spans = []
    for result in results:
        if result.get("type") == "labels":
            value = result["value"]
            span = RawSpan(value["start"], value["end"], "?", value.get("text"), result.get("score"))
            labels = [value["labels"]] if isinstance(value["labels"], str) else value["labels"]
            spans += [span._replace(label=label) for label in labels] or [span.untyped()]
    covered = {(span.start, span.end) for span in spans}
    for value in (result.get("value") or {} for result in results):  # A control may add to a span that has a type.
        if "start" in value and (value["start"], value.get("end")) not in covered:
            raise UserError(f"{where}: the span {quoted(value)} is not from <Labels> on <Text>. Label with those tags.")
    return spans
