"""Writes a folder that `datasets.load_from_disk` opens, with words and tags as its training scripts expect."""

import json
import uuid
from collections.abc import Iterable, Mapping, Sequence

from tfner.core.messages import UserError, log, quoted
from tfner.corpus import schemes
from tfner.corpus.records import Record
from tfner.formats.base import Target, binary_of
from tfner.formats.containers.arrow_files import INFO, STATE
from tfner.formats.containers.arrow_writing import writing_table
from tfner.formats.containers.cells import as_text
from tfner.formats.tables.arrow_records import record_types, to_row
from tfner.formats.tokens.conll import tagged_words

DATA_FILE = "data-00000-of-00001.arrow"
_STATE: dict = {  # `datasets` needs all of these keys.
    "_data_files": [{"filename": DATA_FILE}],
    "_format_kwargs": {},
    "_format_columns": None,
    "_format_type": None,
    "_split": None,
    "_output_all_columns": False,
}


def write(records: Iterable[Record], target: Target) -> None:
    """Writes the columns of a record, `tokens` and `ner_tags`.

    Tags are class labels only if the input names them all, and otherwise strings. Numbers that were taken from the
    records would differ between two splits as soon as one of them lacks a type.
    """
    import pyarrow

    assert target.path
    scheme = target.options.tag_scheme
    names = _in_scheme(target.shared.tag_names, scheme)
    numbers = {name: number for number, name in enumerate(names)}
    tag_type = pyarrow.int64() if names else pyarrow.string()
    types = record_types() | {"tokens": pyarrow.list_(pyarrow.string()), "ner_tags": pyarrow.list_(tag_type)}
    features = {"ner_tags": {"feature": {"names": names, "_type": "ClassLabel"}, "_type": "Sequence"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}  # `datasets` infers the other features.
    with writing_table(binary_of(target.file), "stream", types, target.path, metadata if names else None) as add_row:
        for record, words, tags in tagged_words(records, scheme):
            row = to_row(record)
            if "ner_tags" in row:
                row["input_ner_tags"] = row["ner_tags"]
            row["tokens"] = list(map(as_text, words))
            row["ner_tags"] = _numbered(tags, numbers, record.where) if names else tags
            if record.entities is None:
                row["ner_tags"] = None
            add_row(row)
    if not names:
        log.info("Wrote the tags as strings. For class labels, convert every split with the same --labels=O,B-PER,...")
    target.path.with_name(INFO).write_text("{}", encoding="utf-8")
    target.path.with_name(STATE).write_text(json.dumps(_STATE | {"_fingerprint": uuid.uuid4().hex[:16]}), "utf-8")


def _in_scheme(names: Sequence[str], scheme: str) -> list[str]:
    """Returns the names as they are if they have the scheme's prefixes, or else that scheme's tags for their types."""
    if schemes.OUTSIDE not in names:
        return []
    tags = [name for name in names if name != schemes.OUTSIDE]
    parts = [("", tag) if schemes.is_bare(names) else (tag[:2], tag[2:]) for tag in tags]
    prefixes = dict.fromkeys(schemes.PREFIXES["bio" if scheme == "iob1" else scheme])
    if {prefix for prefix, _ in parts} == prefixes.keys():
        return list(names)
    return [schemes.OUTSIDE, *dict.fromkeys(prefix + label for _, label in parts for prefix in prefixes)]


def _numbered(tags: Sequence[str], numbers: Mapping[str, int], where: str) -> list[int]:
    try:
        return [numbers[tag] for tag in tags]
    except KeyError as error:
        raise UserError(f"{where}: the tag {quoted(error.args[0])} has no number. List all tags in --labels.") from None
