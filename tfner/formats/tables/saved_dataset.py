"""Writes a folder that `datasets.load_from_disk` opens, with words and numbered tags as its training scripts expect."""

import json
import uuid
from collections.abc import Iterable
from typing import Any

from tfner.corpus import schemes
from tfner.corpus.alignment import SpanAccount, report_joins, word_spans
from tfner.corpus.records import Record
from tfner.corpus.words import word_texts, words_within_entities
from tfner.formats.base import Target
from tfner.formats.containers.arrow_files import INFO, STATE
from tfner.formats.containers.arrow_writing import writing_table
from tfner.formats.containers.cells import as_text
from tfner.formats.tables.arrow_records import record_types, to_row

DATA_FILE = "data-00000-of-00001.arrow"


def write(records: Iterable[Record], target: Target) -> None:
    """Writes the columns of a record, `tokens` and `ner_tags`. Tags are numbered as they first appear, after O."""
    import pyarrow

    assert target.path
    scheme = "bio" if target.options.scheme == "auto" else target.options.scheme
    types = record_types() | {"tokens": pyarrow.list_(pyarrow.string()), "ner_tags": pyarrow.list_(pyarrow.int64())}
    numbers, account, written = {schemes.OUTSIDE: 0}, SpanAccount(), []
    metadata: dict[str, str] = {}  # `datasets` infers the features that this does not describe.
    with writing_table(target.binary, "stream", types, target.path, metadata) as add_row:
        for record in records:
            words = words_within_entities(record)
            spans = word_spans(record, words, account)
            written += [spans] * (scheme in ("io", "bare"))
            tags = [numbers.setdefault(tag, len(numbers)) for tag in schemes.encode(spans, len(words), scheme)]
            row = to_row(record)
            row |= {"input_ner_tags": row["ner_tags"]} if "ner_tags" in row else {}
            row["tokens"] = list(map(as_text, word_texts(record, words)))
            add_row(row | {"ner_tags": None if record.entities is None else tags})
        features = {"ner_tags": {"feature": {"names": list(numbers), "_type": "ClassLabel"}, "_type": "Sequence"}}
        metadata["huggingface"] = json.dumps({"info": {"features": features}})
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
