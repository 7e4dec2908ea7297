"""A sentence in each object or row, with its words and its tags, as in the datasets of Hugging Face."""

import dataclasses
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from tfner.core.files import SURROGATE
from tfner.core.messages import UserError, quoted
from tfner.corpus.records import Record
from tfner.corpus.schemes import OUTSIDE
from tfner.formats.bad_records import parse_each
from tfner.formats.base import Skipped, Source
from tfner.formats.containers.json_files import Objects, first_list
from tfner.formats.tokens.to_records import Sentence, is_integer, is_tag, to_records
from tfner.formats.unknown import span_key

_WORD_KEYS = ("tokens", "words", "token", "word", "sentence", "sentences", "text", "utterance")
_TAG_KEYS = (
    *("ner_tags", "ner", "tags", "labels", "label", "slots", "slot_labels", "slot_tags", "ner_labels", "ner_tag"),
    *("tag", "word_labels", "entity_tags", "bio_tags", "bio_labels", "iob_tags", "iob_labels", "bio", "iob"),
)
_TAG_SEPARATOR = re.compile(r"\s*,\s*|\s+")


class _Row(NamedTuple):
    sentence: Sentence
    is_labelled: bool
    id: Any
    where: str


def detect(value: dict[str, Any]) -> bool:
    tags = _tags(value, _TAG_KEYS)
    words = first_list(value, _WORD_KEYS)
    if words and isinstance(words[0], str):
        return tags is not None or not ("text" in value or span_key(value))
    # A table with a word in each row has the same columns, so one word in a string shows nothing.
    if not tags or len(tags) < 2 or not all(type(tag) is int or is_tag(str(tag)) or OUTSIDE in tags for tag in tags):
        return False
    return len(_words(value, tags) or ()) == len(tags)


def read(source: Source, *, with_tags: bool = True) -> Iterator[Record]:
    """Reads a record from each object. One without tags, or with a negative tag, is unlabelled."""
    for _, part in source.parts(source.objects(), lambda item: len(str(item[1]))):
        for name, objects in itertools.groupby(part, lambda item: item[0].rpartition(":")[0]):
            yield from _read_file(objects, name, source.options.labels, _TAG_KEYS if with_tags else ())


def _read_file(objects: Objects, name: str, labels: Sequence[str], tag_keys: Sequence[str]) -> Iterator[Record]:
    parsed = parse_each(objects, lambda value, where: _row(value, where, tag_keys))
    rows = [row for row in parsed if isinstance(row, _Row) and row.sentence.words]
    blank = iter(to_records([row.sentence for row in rows if not row.is_labelled], name))
    tagged = iter(to_records([row.sentence for row in rows if row.is_labelled], name, labels))
    for row in parsed:
        if isinstance(row, Skipped):
            yield row
        elif row.sentence.words:
            record = next(tagged) if row.is_labelled else dataclasses.replace(next(blank), entities=None)
            yield Record(record.text, record.entities, record.tokens, row.id, where=row.where)


def _row(value: dict[str, Any], where: str, tag_keys: Sequence[str]) -> _Row:
    tags = _tags(value, tag_keys)
    words = _words(value, tags)
    if words is None or not {str} >= set(map(type, words)) or SURROGATE.search("".join(words)):
        raise UserError(f'{where}: "tokens" is {quoted(words)}. Give a list of strings, each of valid Unicode.')
    if tags is not None and (len(tags) != len(words) or not all(map(_is_valid, tags))):
        raise UserError(f"{where}: the tags {quoted(tags)} are not one for each of its {len(words)} words.")
    is_labelled = tags is not None and not any(type(tag) is int and tag < 0 for tag in tags)
    names = list(map(str, tags or ())) if is_labelled else [OUTSIDE] * len(words)
    lines = [int(where.rpartition(":")[2].split()[0])] * len(words)
    return _Row(Sentence([word or " " for word in words], names, lines), is_labelled, value.get("id"), where)


def _tags(value: dict[str, Any], keys: Sequence[str]) -> list[Any] | None:
    """Returns the first list that is not one of spans, or else the tags in a string, between spaces or commas."""
    present = [value[key] for key in keys if key in value]
    for tags in present:
        if isinstance(tags, list) and not (tags and isinstance(tags[0], list | dict)):
            return tags
    for tags in (_TAG_SEPARATOR.split(text.strip()) for text in present if isinstance(text, str)):
        if any(map(is_tag, tags)):
            return tags
        if len(tags) > 1 and all(map(is_integer, tags)):
            return [int(tag[:9]) for tag in tags]
    return None


def _words(value: dict[str, Any], tags: list[Any] | None) -> list[Any] | None:
    """Returns the list of words, or else splits a text: into characters if it has a tag for each."""
    if (words := first_list(value, _WORD_KEYS)) is not None:
        return words
    texts = [value[key] for key in _WORD_KEYS if isinstance(value.get(key), str)]
    splits = [split(text) for split in (str.split, list) for text in texts]
    return next((words for words in splits if tags is None or len(words) == len(tags)), splits[0] if splits else None)


def _is_valid(tag: Any) -> bool:
    return type(tag) is int or (isinstance(tag, str) and (tag.isascii() or not SURROGATE.search(tag)))
