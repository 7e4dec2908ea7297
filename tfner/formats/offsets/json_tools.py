"""The table of JSON formats that differ only in their keys and in how they count. `json_shapes` reads each row."""

import itertools
import re
from collections.abc import Collection
from typing import Any

from tfner.core.messages import listed
from tfner.corpus.records import Record
from tfner.formats.base import Source
from tfner.formats.containers.python_files import read_pairs
from tfner.formats.offsets.json_shapes import Shape
from tfner.formats.unknown import span_key

# In a flat export, all other keys are fields.
_ARGILLA_KEY = re.compile(r"id|status|_server_id|.*\.(responses|suggestion).*")


def _dataturks(record: dict[str, Any]) -> dict[str, Any]:
    """An annotation has its types once, and its offsets in a list of points."""
    if record.get("annotation") is None:
        return record
    return record | {"spans": [point | each for each in record["annotation"] for point in each["points"]]}


def _snips(record: dict[str, Any]) -> dict[str, Any]:
    """An utterance is a list of chunks, some of which are slots."""
    text = ""
    spans = []
    for chunk in record["data"]:
        label = chunk.get("slot_name") or chunk.get("entity")
        if label:
            spans.append([len(text), len(text) + len(chunk["text"]), label])
        text += chunk["text"]
    return {"text": text, "entities": spans}


def _cluener(record: dict[str, Any]) -> dict[str, Any]:
    """The labels map each type to its names, and each name to its places."""
    if record.get("label") is None:
        return record
    spans = [
        {"start": start, "end": end, "label": label, "text": name}
        for label, names in record["label"].items()
        for name, places in names.items()
        for start, end in places
    ]
    return record | {"spans": spans}


def _argilla(record: dict[str, Any]) -> dict[str, Any]:
    """Gathers the fields and the submitted answers of version 2, and why any others do not count."""
    answers = _argilla_answers(record)
    if not answers and "fields" not in record:
        return record
    fields = record.get("fields") or {key: record[key] for key in record if not _ARGILLA_KEY.fullmatch(key)}
    # An export without the answers' status shows only by the record's whether they were submitted.
    usual = "pending" if record.get("status") == "pending" else "submitted"
    submitted = [value for value, status in answers if (status or usual) == "submitted"]
    return record | {
        "fields": {name: text for name, text in fields.items() if isinstance(text, str)},
        "submitted": submitted,
        "unsubmitted": [] if submitted else [value for value, _ in answers],  # Their record is left out.
        "statuses": {status or usual for _, status in answers},
    }


def _argilla_answers(record: dict[str, Any]) -> list[tuple[Any, str | None]]:
    """Returns each answer that may be to a span question, with its status. A flat export has QUESTION.responses."""
    questions = [
        [(answer.get("value"), answer.get("status")) for answer in answers or ()]
        for answers in (record.get("responses") or {}).values()
    ]
    for key in record:
        if key.endswith(".responses"):
            questions.append(list(itertools.zip_longest(record[key] or (), record.get(f"{key}.status") or ())))
    with_spans = [answers for answers in questions if any(span_key({"value": value}) for value, _ in answers)]
    return [answer for answers in with_spans or questions for answer in answers]


def _argilla_status(record: dict[str, Any]) -> str:
    if str(record.get("status")).casefold() == "discarded":
        return "it was discarded"
    if record.get("statuses") and not record["submitted"]:
        return f"it has no submitted answer, only the status {listed(record['statuses'])}"
    return ""


def _span_by_span(record: dict[str, Any]) -> dict[str, Any]:
    """`datasets` stores a list of spans as a mapping of lists, such as {"start": [0, 17], "end": [4, 21], ...}."""
    return record | {
        key: [dict(zip(value, span, strict=True)) for span in zip(*value.values(), strict=True)]
        for key, value in record.items()
        if isinstance(value, dict) and len(value) > 2 and _are_columns(value.values())
    }


def _are_columns(values: Collection[Any]) -> bool:
    return all(isinstance(each, list) for each in values) and len(set(map(len, values))) == 1


_ANY_KEYS: dict[str, Any] = {
    "records": "data|examples|records|sentences|utterances|documents|annotations|items|dataset",
    "takes_lists": True,
    "adapt": _span_by_span,
    "end_is": "unknown",
    "spans": "entities|ents|spans|annotations|annotation|labels|label|ner|mentions|entity_list|entity_mentions|slots"
    "|named_entities|privacy_mask|pii_spans|Entities|spans.sc"
    "|entities.entities|annotation.entities|annotations.entities|labels.entities|label.entities",
    "start": "start|begin|start_offset|start_idx|start_index|start_char|start_pos|start_position|char_start|startOffset"
    "|startIndex|BeginOffset|span.0|span.start|offset.0|offsets.0|char_span.0|position.0",
    "end": "end|end_offset|end_idx|end_index|end_char|end_pos|end_position|char_end|endOffset|endIndex|EndOffset"
    "|stop|span.1|span.end|offset.1|offsets.1|char_span.1|position.1",
    "label": "label|type|entity_type|entity_group|entity_label|tag|category|labels|class|Type|slot|slot_name"
    "|tag_name|label_name|entity",
    "stored": "text|name|word|mention|surface|entity_text|Text|entity",
}

_SPACY = Shape("spacy", "spaCy", spans="ents", takes_lists=True)

# fmt: off
TOOLS = (
    Shape("ner_annotator", "NER Annotator", spans="ents", records="annotations", needs="classes", takes_lists=True,
          drops_blank=True),
    _SPACY,
    Shape("presidio", "Presidio", text="full_text", spans="spans", start="start_position", end="end_position",
          label="entity_type", stored="entity_value"),
    Shape("dataturks", "Dataturks", text="content", spans="spans", needs="annotation", adapt=_dataturks,
          end_is="inclusive", unit="utf16"),
    Shape("azure", "Azure", records="assets.utterances", start="offset", end="length", label="category|entityName",
          end_is="length", unit="utf16", may_omit_spans=True),
    Shape("luis", "LUIS", records="utterances", start="startPos", end="endPos", label="entity", end_is="inclusive",
          unit="utf16", may_omit_spans=True),
    Shape("rasa_json", "Rasa", records="rasa_nlu_data.common_examples", needs="rasa_nlu_data", label="entity",
          stored="", may_omit_spans=True),
    Shape("argilla", "Argilla", text="text|fields.text|fields.*", needs="status", adapt=_argilla, takes_lists=True,
          spans="annotation|submitted.*|unsubmitted.*", fields="fields", reason_to_skip=_argilla_status),
    Shape("ground_truth", "Ground Truth", text="source", spans="*.annotations.entities", start="startOffset",
          end="endOffset"),
    Shape("snips", "Snips", records="intents.*.utterances|*", text="text|data.0.text", adapt=_snips,
          takes_lists=True),
    Shape("cluener", "CLUENER", spans="spans", needs="label", adapt=_cluener, end_is="inclusive"),
    Shape("gliner", "GLiNER", text="tokenized_text", spans="ner", takes_lists=True, end_is="inclusive", unit="word"),
    Shape("w2ner", "W2NER", text="sentence", spans="ner", positions="index", label="type", unit="word"),
)
HOME_MADE = (  # These take the usual names of keys, so detection tries them after every tool.
    Shape("spans", "the rest of the file", **_ANY_KEYS,
          text="text|sentence|content|utterance|raw_text|source_text|full_text|generated_text|document|query|Text"),
    Shape("word_spans", "the rest of the file", **_ANY_KEYS, text="tokens|words|tokenized_text|sentence|text",
          unit="word"),
)
# fmt: on


def read_python(source: Source) -> list[Record]:
    """Reads spaCy's pairs from a list in Python's syntax."""
    return _SPACY.read(source, read_pairs(source.lines(), source.path))
