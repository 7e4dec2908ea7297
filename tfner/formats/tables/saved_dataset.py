"""Writes a folder that `datasets.load_from_disk` opens, with words and tags as its training scripts expect."""

import json
import uuid
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tfner.core.messages import UserError, log, quoted
from tfner.corpus import schemes
from tfner.corpus.alignment import SpanAccount, report_joins, word_spans
from tfner.corpus.records import Record
from tfner.corpus.words import word_texts, words_within_entities
from tfner.formats.base import Target
from tfner.formats.containers.arrow_files import INFO, STATE
from tfner.formats.containers.arrow_writing import writing_table
from tfner.formats.containers.cells import as_text
from tfner.formats.tables.arrow_records import record_types, to_row
from tfner.formats.tokens.to_records import is_bare

DATA_FILE = "data-00000-of-00001.arrow"


def write(records: Iterable[Record], target: Target) -> None:
    """Writes the columns of a record, `tokens` and `ner_tags`.

    Tags are class labels only if the input names them all, and otherwise strings. Numbers that were taken from the
    records would differ between two splits as soon as one of them lacks a type.
    """
    import pyarrow

    assert target.path
    scheme = "bio" if target.options.scheme == "auto" else target.options.scheme
    names = _in_scheme(target.shared.tag_names, scheme)
    numbers = {name: number for number, name in enumerate(names)}
    tag_type = pyarrow.int64() if names else pyarrow.string()
    types = record_types() | {"tokens": pyarrow.list_(pyarrow.string()), "ner_tags": pyarrow.list_(tag_type)}
    features = {"ner_tags": {"feature": {"names": names, "_type": "ClassLabel"}, "_type": "Sequence"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}  # `datasets` infers the other features.
    account, written = SpanAccount(), []
    with writing_table(target.binary, "stream", types, target.path, metadata if names else None) as add_row:
        for record in records:
            words = words_within_entities(record)
            spans = word_spans(record, words, account)
            if scheme in ("io", "bare"):
                written.append(spans)
            tags = schemes.encode(spans, len(words), scheme)
            row = to_row(record)
            row |= {"input_ner_tags": row["ner_tags"]} if "ner_tags" in row else {}
            row["tokens"] = list(map(as_text, word_texts(record, words)))
            row["ner_tags"] = _numbered(tags, numbers, record.where) if names else tags
            add_row(row | {"ner_tags": None} if record.entities is None else row)
    if not names:
        log.info("Wrote the tags as strings. For class labels, convert every split with the same --labels=O,B-PER,...")
    account.report("--input")
    report_joins(written, scheme)
    state: dict[str, Any] = {
        "_data_files": [{"filename": DATA_FILE}],
        "_fingerprint": uuid.uuid4().hex[:16],
        "_format_kwargs": {},
    }
    state |= dict.fromkeys(("_format_columns", "_format_type", "_split")) | {"_output_all_columns": False}
    target.path.with_name(INFO).write_text("{}", encoding="utf-8")
    target.path.with_name(STATE).write_text(json.dumps(state, indent=2), encoding="utf-8")


def _in_scheme(names: Sequence[str], scheme: str) -> list[str]:
    """Returns the names as they are if they have the scheme's prefixes, or else that scheme's tags for their types."""
    if schemes.OUTSIDE not in names:
        return []
    tags = [name for name in names if name != schemes.OUTSIDE]
    parts = [("", tag) if is_bare(names) else (tag[:2], tag[2:]) for tag in tags]
    prefixes = dict.fromkeys(schemes.PREFIXES["bio" if scheme == "iob1" else scheme])
    if {prefix for prefix, _ in parts} == prefixes.keys():
        return list(names)
    return [schemes.OUTSIDE, *dict.fromkeys(prefix + label for _, label in parts for prefix in prefixes)]


def _numbered(tags: Sequence[str], numbers: Mapping[str, int], where: str) -> list[int]:
    try:
        return [numbers[tag] for tag in tags]
    except KeyError as error:
        raise UserError(f"{where}: the tag {quoted(error.args[0])} has no number. List all tags in --labels.") from None
