"""A sentence in each object or row, with its words and its tags, as in the datasets of Hugging Face."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tfner.core.files import is_text
from tfner.core.messages import UserError, listed, log, quoted, warn_ignored
from tfner.corpus.records import Record
from tfner.corpus.schemes import OUTSIDE, is_bare, is_integer, is_tag
from tfner.formats.bad_records import parse_each
from tfner.formats.base import Skipped, Source
from tfner.formats.containers.json_files import first_list
from tfner.formats.tokens.layers import CHUNK_TAGS, layered_records
from tfner.formats.tokens.to_records import Sentence
from tfner.formats.unknown import refuse_spans_in, span_key

_WORD_KEYS = ("tokens", "words", "token", "word", "sentence", "sentences", "text", "utterance")
_TAG_KEYS = (
    *("ner_tags", "ner", "tags", "labels", "label", "slots", "slot_labels", "slot_tags", "ner_labels", "ner_tag"),
    *("tag", "word_labels", "entity_tags", "bio_tags", "bio_labels", "iob_tags", "iob_labels", "bio", "iob"),
)
_TAG_SEPARATOR = re.compile(r"\s*,\s*|\s+")
_NOT_GOLD = re.compile(r".*(pred|suggest).*|(u?pos|chunk).*", re.IGNORECASE)
_BROKEN_LIST = re.compile(r"""\s*\[(["']).*?\1,? ?\1""")
_MAX_SAMPLE = 1000  # Objects to look at, to choose the key of the tags.
_Object = tuple[str, dict[str, Any]]


def detect(value: dict[str, Any]) -> bool:
    tags = _tags(value, _TAG_KEYS)
    if tags is None and any(map(_may_be_tags, value.values())):
        keys = _keys_with_tags([value])
        # Spans say more than tags under an unusual key.
        if keys and not span_key({key: item for key, item in value.items() if key not in keys}):
            tags = _tags(value, keys)
    words = first_list(value, _WORD_KEYS)
    if words and isinstance(words[0], str):
        return tags is not None or not ("text" in value or span_key(value))
    # A table with a word in each row has the same columns, so one word in a string shows nothing.
    if not tags or len(tags) < 2 or not all(type(tag) is int or is_tag(str(tag)) or OUTSIDE in tags for tag in tags):
        return False
    return len(_words(value, tags) or ()) == len(tags)


def _may_be_tags(cell: Any) -> bool:
    """A quick test that spares detection the splitting of every text."""
    return isinstance(cell, list) or (isinstance(cell, str) and is_tag(_TAG_SEPARATOR.split(cell[:50], maxsplit=1)[0]))


def read(source: Source) -> Iterator[Record]:
    """Reads a record from each object. One without tags, or with a negative tag, is unlabelled."""
    for _, part in source.parts(source.objects()):
        for name, objects in itertools.groupby(part, lambda item: item[0].rpartition(":")[0]):
            yield from _read_file(objects, name, source)


def _read_file(objects: Iterator[_Object], name: str, source: Source) -> list[Record]:
    first = list(itertools.islice(objects, _MAX_SAMPLE))
    columns = list(dict.fromkeys(key for _, value in first for key in value))
    keys = []
    tag_keys = []
    if not source.texts_only:
        keys = _choose_keys(first, columns, source)
        tag_keys = keys[:1] + [key for key in _TAG_KEYS if key not in keys]
    parsed = parse_each(
        itertools.chain(first, objects), lambda value, where: _sentence(value, where, tag_keys, keys[1:])
    )
    filled = [each for each in parsed if isinstance(each, Skipped) or each.words]
    return layered_records(filled, list(map(columns.index, keys)), name, source.options.labels)


def _choose_keys(objects: Sequence[_Object], columns: Sequence[str], source: Source) -> list[str]:
    """Returns the key to read, and then the others whose tags mark something. The usual names come first."""
    values = [value for _, value in objects]
    number = source.options.tag_column
    if number:
        if any(_fitting_tags(value, key) for key in columns[number - 1 : number] for value in values):
            return [columns[number - 1]]
        warn_ignored("tag_column", f"column {number} of {source.path} holds no tags")
    found = _keys_with_tags(values)
    marking = [key for key, tags in found.items() if tags != {OUTSIDE}] or list(found)[:1]
    if marking and marking[0] not in _TAG_KEYS:
        if len(marking) > 1:
            choices = listed(f"{quoted(key)} (--tag_column={columns.index(key) + 1})" for key in marking)
            raise UserError(f"{objects[0][0]}: several keys hold tags. Choose one of {choices}.")
        log.info(f"{source.path}: tags from {quoted(marking[0])} (--tag_column).")
    return marking


def _keys_with_tags(values: Sequence[dict[str, Any]]) -> dict[str, set[str]]:
    """Returns each key that has an entity tag for every word, with its distinct tags. The usual names come first."""
    present = dict.fromkeys(key for value in values for key in value)
    found = {}
    for key in dict.fromkeys(filter(present.__contains__, _TAG_KEYS)) | present:
        if key in _WORD_KEYS or _NOT_GOLD.fullmatch(key):
            continue
        tags = {str(tag) for value in values for tag in _fitting_tags(value, key)}
        if key in _TAG_KEYS:
            are_tags = any(is_tag(tag) or is_integer(tag) for tag in tags)
        else:
            are_tags = is_bare(tags) or 2 * sum(map(is_tag, tags)) > len(tags)
        if are_tags and CHUNK_TAGS.isdisjoint(tags):
            found[key] = tags
    return found


def _fitting_tags(value: dict[str, Any], key: str) -> list[Any]:
    """Returns the items under a key if there is one for each word, or else none."""
    tags = _tags(value, [key])
    return tags if tags and len(tags) == len(_words(value, tags) or ()) else []


def _sentence(value: dict[str, Any], where: str, tag_keys: Sequence[str], other_keys: Sequence[str]) -> Sentence:
    tags = _tags(value, tag_keys[:1]) or _tags(value, tag_keys)
    if tags is None and tag_keys:
        cell = value.get(tag_keys[0])
        if isinstance(cell, str) and cell.strip():
            tags = _TAG_SEPARATOR.split(cell.strip())
        elif cell is not None and not isinstance(cell, str):
            raise UserError(f"{where}: {quoted(tag_keys[0])} is {quoted(cell)}. Give a tag for each word.")
        else:
            refuse_spans_in({key: item for key, item in value.items() if not _NOT_GOLD.fullmatch(key)}, where)
    words = _words(value, tags)
    if words and not first_list(value, _WORD_KEYS) and _BROKEN_LIST.match(" ".join(words[:2])):
        raise UserError(f"{where}: the words {quoted(' '.join(words))} are not a whole list. Check its brackets.")
    if words is None or not all(map(is_text, words)):
        raise UserError(f'{where}: "tokens" is {quoted(words)}. Give a list of strings, each of valid Unicode.')
    if tags is not None and (len(tags) != len(words) or not all(map(_is_valid, tags))):
        raise UserError(f"{where}: the tags {quoted(tags)} are not one for each of its {len(words)} words.")
    layers = []
    if tags is not None and not any(type(tag) is int and tag < 0 for tag in tags):
        others = (_fitting_tags(value, key) or [OUTSIDE] * len(words) for key in other_keys)
        layers = [list(map(str, layer)) for layer in (tags, *others)]
    lines = [int(where.rpartition(":")[2].split()[0])] * len(words)
    return Sentence([word or " " for word in words], layers, lines, value.get("id"), where)


def _tags(value: dict[str, Any], keys: Iterable[str]) -> list[Any] | None:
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
    words = first_list(value, _WORD_KEYS)
    if words is not None:
        return words
    texts = [value[key] for key in _WORD_KEYS if isinstance(value.get(key), str)]
    splits = [split(text) for split in (str.split, list) for text in texts]
    return next((words for words in splits if tags is None or len(words) == len(tags)), splits[0] if splits else None)


def _is_valid(tag: Any) -> bool:
    return type(tag) is int or is_text(tag)
