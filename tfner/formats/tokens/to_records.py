"""Turns sentences of words and tags, from any tokenised format, into records."""

import dataclasses
import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import chain, compress, zip_longest
from operator import not_
from typing import Any

from tfner.core.messages import UserError, counted, quoted
from tfner.corpus import problems, schemes
from tfner.corpus.alignment import tidy_spans
from tfner.corpus.records import Entity, Offsets, Record
from tfner.corpus.schemes import OUTSIDE, Span, is_bare, is_integer, is_tag
from tfner.corpus.words import word_gap
from tfner.formats.base import Skipped

_STACK = re.compile(r"[|+](?=[BIESLUM]-)")  # Between the tags of nested entities in one cell, as in I-ORG|B-LOC.


@dataclasses.dataclass(slots=True)
class Sentence:
    """Words, their tags as written, and the line that each word's tags stand on."""

    words: list[str]
    layers: list[list[str]]  # A tag for each word in each. Nested entities need several; an unlabelled text has none.
    lines: Sequence[int]
    id: Any = None
    where: str = ""  # Its place, if that says more than its first line.


def to_records(parsed: Sequence[Sentence | Skipped], path: object, labels: Sequence[str]) -> list[Record]:
    """Checks and decodes the tags of the file `path`, and joins the words into texts. `labels` name integer tags.

    There is a record for each sentence. One with a bad tag is `Skipped`, unless most that have entities are like that.
    The sentences are changed in place.
    """
    sentences = [each for each in parsed if isinstance(each, Sentence)]
    _drop_empty_words(sentences, path)
    first_lines = _first_lines(sentences)
    if any(map(_STACK.search, first_lines)):
        for sentence in sentences:
            sentence.layers = [layer for tags in sentence.layers for layer in _unstacked(tags)]
        first_lines = _first_lines(sentences)
    clean, bare = _clean_tags(first_lines, path, labels)
    gap = word_gap(chain.from_iterable(sentence.words for sentence in sentences))
    invalid = first_lines.keys() - clean
    needs_renaming = list(clean) != list(clean.values())
    records: list[Record] = []
    faulty = []
    decoded = []  # Each sound sentence that has entities, with those of its first layer.
    for each in parsed:
        if isinstance(each, Skipped):
            records.append(each)
        elif fault := _fault(each, invalid, gap, path):
            records.append(fault)
            if fault.text.strip():
                faulty.append(fault)
        else:
            if needs_renaming:
                each.layers = [[clean[tag] for tag in tags] for tags in each.layers]
            spans = [schemes.decode(tags, bare=bare) for tags in each.layers]
            if any(spans):
                decoded.append((each, spans[0]))
            records.append(record_of_words(each, chain(*spans), gap, path))
    if len(faulty) > len(decoded):
        raise UserError(f"{faulty[0].where}: {faulty[0].error}.")
    problems.current().scheme = "bare" if bare and decoded else _report_repairs(decoded, path)
    return tidy_spans(records, path) if any(len(sentence.layers) > 1 for sentence in sentences) else records


def _drop_empty_words(sentences: Sequence[Sentence], path: object) -> None:
    """Leaves out and counts the rows that have an O and no word. A sentence of only those is left to be skipped."""
    left_out: list[int] = []
    for sentence in sentences:
        if "" in sentence.words:
            kept = [
                word or set(tags) != {OUTSIDE} for word, *tags in zip(sentence.words, *sentence.layers, strict=True)
            ]
            if any(kept):
                left_out += compress(sentence.lines, map(not_, kept))
                sentence.words = list(compress(sentence.words, kept))
                sentence.layers = [list(compress(tags, kept)) for tags in sentence.layers]
                sentence.lines = list(compress(sentence.lines, kept))
    if left_out:
        message = f"left out {counted(len(left_out), 'row')} with an O and no word, first this one."
        problems.report("skipped", f"{path}:{left_out[0]}", message)


def _unstacked(tags: list[str]) -> Iterable[list[str]]:
    return map(list, zip_longest(*map(_STACK.split, tags), fillvalue=OUTSIDE))


def _first_lines(sentences: Sequence[Sentence]) -> dict[str, int]:
    """Returns each distinct tag, with the first line that has it."""
    first_lines: dict[str, int] = {}
    for sentence in sentences:
        for tags in sentence.layers:
            if not first_lines.keys() >= set(tags):
                for tag, line in zip(tags, sentence.lines, strict=True):
                    first_lines.setdefault(tag, line)
    return first_lines


def _clean_tags(first_lines: dict[str, int], path: object, labels: Sequence[str]) -> tuple[dict[str, str], bool]:
    """Returns the standard spelling of each valid tag, and whether the tags are bare types."""
    names = tag_names(filter(None, first_lines), labels)
    unnamed = [tag for tag, name in names.items() if is_integer(name)]
    if unnamed and all(map(is_integer, names)):
        raise UserError(
            f"{path}:{first_lines[unnamed[0]]}: the tag {unnamed[0]} is a number with no name. "
            "Name the tags 0, 1, 2, ... in order, as in --labels=O,B-PER,I-PER."
        )
    if is_bare(set(names.values())):
        return {tag: name for tag, name in names.items() if name not in ("", "o", "0")}, True
    return {tag: _standard(name) for tag, name in names.items() if is_tag(name)}, False


def tag_names(tags: Iterable[str], labels: Sequence[str]) -> dict[str, str]:
    """Returns the name of each tag: itself, or for an integer the one in `labels`."""
    by_number = {str(number): name for number, name in enumerate(labels)}
    return {tag: unicodedata.normalize("NFC", by_number.get(tag, tag)) for tag in tags}


def _standard(tag: str) -> str:
    return tag if tag == OUTSIDE else f"{tag[0]}-{tag[2:] or schemes.UNTYPED}"


def _fault(sentence: Sentence, invalid: set[str], gap: str, path: object) -> Skipped | None:
    """Returns what stands for a sentence that lacks a word or has an invalid tag, and None for any other."""
    if not invalid and "" not in sentence.words:
        return None
    for line, word, *tags in zip(sentence.lines, sentence.words, *sentence.layers, strict=True):
        bad = [tag for tag in tags if tag in invalid]
        if not word:
            reason = "the row has no word. Give it a word and a tag"
        elif bad:
            fault = f"{quoted(bad[0])} is not a tag" if bad[0] else "the row has no tag"
            reason = f"{fault}. Write the letter O, or a prefix and a type as in B-PER"
        else:
            continue
        return Skipped(gap.join(sentence.words), id=sentence.id, error=reason, where=sentence.where or f"{path}:{line}")
    return None


def _report_repairs(decoded: Sequence[tuple[Sentence, list[Span]]], path: object) -> str:
    """Returns the scheme that most rows follow, and reports each other row as repaired."""
    illegal: dict[str, list[tuple[int, str, str]]] = {}  # For each scheme, the rows that it would write otherwise.
    for name in schemes.SCHEMES[:-1]:  # The last is bare.
        illegal[name] = [
            (line, tag, legal)
            for sentence, spans in decoded
            if (written := schemes.encode(spans, len(sentence.words), name)) != sentence.layers[0]
            for line, tag, legal in zip(sentence.lines, sentence.layers[0], written, strict=True)
            if tag != legal
        ]
        if not illegal[name]:
            break
    scheme = min(illegal, key=lambda name: len(illegal[name]))
    for line, tag, legal in illegal[scheme]:
        message = f"{quoted(tag)} is not legal here in {scheme.upper()}; read as {quoted(legal)}."
        problems.report("repaired", f"{path}:{line}", message)
    return scheme


def record_of_words(sentence: Sentence, spans: Iterable[Span], gap: str, path: object) -> Record:
    """Builds a record. A word of white space stays in the text, but is not a token or an entity's edge."""
    text = gap.join(sentence.words)
    offsets: list[Offsets | None] = []
    start = 0
    for word in sentence.words:
        end = start + len(word)
        offsets.append((start, end) if word.strip() else None)
        start = end + len(gap)
    entities = []
    lines = []
    for first, last, label in spans:
        inside = list(filter(None, offsets[first:last]))
        if inside:
            start = inside[0][0]
            end = inside[-1][1]
            entities.append(Entity(start, end, text[start:end], label))
            if len(sentence.layers) > 1:  # An inner entity will be listed with its own line.
                lines.append((start, sentence.lines[first]))
        else:
            message = f"rejected a {quoted(label)} span that is only white space."
            problems.report("rejected", f"{path}:{sentence.lines[first]}", message)
    return Record(
        text,
        tuple(entities) if sentence.layers else None,
        tuple(filter(None, offsets)),
        sentence.id,
        where=sentence.where or f"{path}:{sentence.lines[0]}",
        lines=tuple(sorted(lines)),
    )
