"""Turns sentences of words and tags, from any tokenised format, into records."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

from tfner.core.messages import UserError, counted, quoted
from tfner.corpus import problems, schemes
from tfner.corpus.alignment import tidy_spans
from tfner.corpus.records import Entity, Offsets, Record
from tfner.corpus.schemes import OUTSIDE, Span, is_bare, is_integer, is_tag
from tfner.corpus.words import word_gap
from tfner.formats.bad_records import around_skipped
from tfner.formats.base import Skipped

_STACK = re.compile(r"[|+](?=[BIESLUM]-)")  # Between the tags of nested entities in one cell, as in I-ORG|B-LOC.


class Sentence(NamedTuple):
    """Words, their tags as written, and the line that each tag stands on."""

    words: list[str]
    tags: list[str]
    lines: Sequence[int]
    layers: Sequence[list[str]] = ()  # Further tags for each word, of nested entities.

    def rows(self) -> Iterator[tuple]:
        """Yields each word's line, the word, and its tag in each layer."""
        return zip(self.lines, self.words, self.tags, *self.layers, strict=True)


def to_records(sentences: Sequence[Sentence], path: object, labels: Sequence[str] = ()) -> list[Record]:
    """Checks and decodes the tags of the file `path`, and joins the words into texts. `labels` name integer tags.

    There is a record for each sentence. One with a bad tag is `Skipped`, unless most that have entities are like that.
    """
    sentences = _without_empty_words(sentences, path)
    first_lines = _first_lines(sentences)
    if any(map(_STACK.search, first_lines)):
        sentences = list(map(_unstacked, sentences))
        first_lines = _first_lines(sentences)
    clean, bare = _clean_tags(first_lines, path, labels)
    gap = word_gap(chain.from_iterable(sentence.words for sentence in sentences))
    invalid = first_lines.keys() - clean
    checked = [_fault(sentence, invalid, gap, path) or sentence for sentence in sentences]
    faulty = [each for each in checked if isinstance(each, Skipped) and each.text.strip()]
    if faulty and 2 * len(faulty) > sum(any(clean.get(tag) != OUTSIDE for tag in each.tags) for each in sentences):
        raise UserError(f"{faulty[0].where}: {faulty[0].error}.")

    def decoded(sound: list[Sentence]) -> list[Record]:
        if list(clean) != list(clean.values()):
            sound = [_renamed(sentence, clean) for sentence in sound]
        spans = [schemes.decode(sentence.tags, bare=bare) for sentence in sound]
        problems.current().scheme = "bare" if bare and any(spans) else _report_repairs(sound, spans, path)
        records = []
        for sentence, found in zip(sound, spans, strict=True):
            for tags in sentence.layers:
                found += schemes.decode(tags, bare=bare)
            records.append(record_of_words(sentence, found, gap, path))
        return tidy_spans(records, path) if any(sentence.layers for sentence in sound) else records

    return around_skipped(checked, decoded)


def _without_empty_words(sentences: Sequence[Sentence], path: object) -> Sequence[Sentence]:
    """Leaves out and counts the rows that have an O and no word. A sentence of only those is left to be skipped."""
    result = []
    left_out = []
    for sentence in sentences:
        if "" in sentence.words:
            kept = []
            empty = []
            for line, word, *tags in sentence.rows():
                if word or set(tags) != {OUTSIDE}:
                    kept.append((line, word, *tags))
                else:
                    empty.append(line)
            if kept:
                left_out += empty
                lines, words, tags, *layers = map(list, zip(*kept, strict=True))
                sentence = Sentence(words, tags, lines, layers)
        result.append(sentence)
    if left_out:
        message = f"left out {counted(len(left_out), 'row')} with an O and no word, first this one."
        problems.report("skipped", f"{path}:{left_out[0]}", message)
    return result


def _unstacked(sentence: Sentence) -> Sentence:
    tags, *layers = map(list, zip_longest(*map(_STACK.split, sentence.tags), fillvalue=OUTSIDE))
    return sentence._replace(tags=tags, layers=[*layers, *sentence.layers])


def _renamed(sentence: Sentence, names: dict[str, str]) -> Sentence:
    layers = [[names[tag] for tag in tags] for tags in sentence.layers]
    return Sentence(sentence.words, [names[tag] for tag in sentence.tags], sentence.lines, layers)


def _first_lines(sentences: Sequence[Sentence]) -> dict[str, int]:
    """Returns each distinct tag, with the first line that has it."""
    first_lines: dict[str, int] = {}
    for sentence in sentences:
        for tags in (sentence.tags, *sentence.layers):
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
    for line, word, *tags in sentence.rows():
        bad = [tag for tag in tags if tag in invalid]
        if not word:
            reason = "the row has no word. Give it a word and a tag"
        elif bad:
            fault = f"{quoted(bad[0])} is not a tag" if bad[0] else "the row has no tag"
            reason = f"{fault}. Write the letter O, or a prefix and a type as in B-PER"
        else:
            continue
        return Skipped(gap.join(sentence.words), error=reason, where=f"{path}:{line}")
    return None


def _report_repairs(sentences: Sequence[Sentence], spans: Sequence[list[Span]], path: object) -> str:
    """Returns the scheme that most rows follow, and reports each other row as repaired."""
    illegal: dict[str, list[tuple[int, str, str]]] = {}  # For each scheme, the rows that it would write otherwise.
    for name in schemes.SCHEMES[:-1]:  # The last is bare.
        illegal[name] = [
            (line, tag, legal)
            for sentence, entities in zip(sentences, spans, strict=True)
            if entities and (written := schemes.encode(entities, len(sentence.tags), name)) != sentence.tags
            for line, tag, legal in zip(sentence.lines, sentence.tags, written, strict=True)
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
            if sentence.layers:  # An inner entity will be listed with its own line.
                lines.append((start, sentence.lines[first]))
        else:
            message = f"rejected a {quoted(label)} span that is only white space."
            problems.report("rejected", f"{path}:{sentence.lines[first]}", message)
    where = f"{path}:{sentence.lines[0]}"
    return Record(text, tuple(entities), tuple(filter(None, offsets)), where=where, lines=tuple(sorted(lines)))
