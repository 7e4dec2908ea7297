"""Turns sentences of words and tags, from any tokenised format, into records."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate, chain, compress, zip_longest
from operator import add
from typing import NamedTuple

from tfner.core.messages import UserError, counted, quoted
from tfner.corpus import problems, schemes
from tfner.corpus.alignment import clean_spans
from tfner.corpus.records import Entity, Record
from tfner.corpus.schemes import OUTSIDE, PREFIXED, Span
from tfner.corpus.words import is_character_level
from tfner.formats.base import Skipped

_INTEGER = re.compile(r"-?[0-9]+")
_SURELY_PREFIXED = re.compile(r"[BIbi][-_].*|[BI]|.*[-_][BI]")
_STACK = re.compile(r"[|+](?=[BIESLUM]-)")  # Between the tags of nested entities in one cell, as in I-ORG|B-LOC.


class Sentence(NamedTuple):
    """Words, their tags as written, and the line that each tag stands on."""

    words: list[str]
    tags: list[str]
    lines: Sequence[int]
    layers: Sequence[list[str]] = ()  # Further tags for each word, of nested entities.


def is_tag(cell: str) -> bool:
    """Returns whether `cell` is O or has a scheme's prefix."""
    return cell == OUTSIDE or PREFIXED.fullmatch(cell) is not None


def is_integer(cell: str) -> bool:
    return _INTEGER.fullmatch(cell) is not None


def is_bare(tags: Collection[str]) -> bool:
    """Returns whether these distinct tags are types without prefixes. `E-MAIL` alone counts as such a type."""
    types = [tag for tag in tags if tag != OUTSIDE]
    if OUTSIDE not in tags or any(_SURELY_PREFIXED.fullmatch(tag) for tag in types):
        return False
    return 2 * sum(tag.startswith(("S-", "U-")) for tag in types) < len(types)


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
    gap = "" if is_character_level(map(len, chain.from_iterable(each.words for each in sentences))) else " "
    skipped = _skip_faulty(sentences, clean, first_lines.keys() - clean, gap, path)
    sound = [sentence for index, sentence in enumerate(sentences) if index not in skipped]
    if any(tag != name for tag, name in clean.items()):
        sound = [_renamed(sentence, clean) for sentence in sound]
    spans = [schemes.decode(sentence.tags, bare=bare) for sentence in sound]
    problems.current().scheme = "bare" if bare and any(spans) else _report_repairs(sound, spans, path)
    for sentence, found in zip(sound, spans, strict=True):
        for tags in sentence.layers:
            found += schemes.decode(tags, bare=bare)
    records = [_record(sentence, found, gap, path) for sentence, found in zip(sound, spans, strict=True)]
    remaining = iter(clean_spans(records, path) if any(sentence.layers for sentence in sound) else records)
    return [skipped.get(index) or next(remaining) for index in range(len(sentences))]


def _without_empty_words(sentences: Sequence[Sentence], path: object) -> Sequence[Sentence]:
    """Leaves out and counts the rows that have an O and no word."""
    result = list(sentences)
    lines = []
    for index, sentence in enumerate(sentences):
        if "" in sentence.words:
            rows = zip(sentence.words, sentence.tags, *sentence.layers, strict=True)
            kept = [bool(word) or set(tags) != {OUTSIDE} for word, *tags in rows]
            if any(kept):  # Otherwise the whole sentence is skipped.
                lines += [line for line, is_kept in zip(sentence.lines, kept, strict=True) if not is_kept]
                words, tags, *layers = (
                    list(compress(column, kept)) for column in (sentence.words, sentence.tags, *sentence.layers)
                )
                result[index] = Sentence(words, tags, list(compress(sentence.lines, kept)), layers)
    if lines:
        message = f"left out {counted(len(lines), 'row')} with an O and no word, first this one."
        problems.report("skipped", f"{path}:{lines[0]}", message)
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
    by_number = {str(number): name for number, name in enumerate(labels)}
    names = {tag: unicodedata.normalize("NFC", by_number.get(tag, tag)) for tag in first_lines if tag}
    if all(map(is_integer, names)) and (tag := next((tag for tag in names if is_integer(names[tag])), None)):
        raise UserError(
            f"{path}:{first_lines[tag]}: the tag {tag} is a number with no name. "
            "Name the tags 0, 1, 2, ... in order, as in --labels=O,B-PER,I-PER."
        )
    if is_bare(set(names.values())):
        return {tag: name for tag, name in names.items() if name not in ("", "o", "0")}, True
    return {tag: _standard(name) for tag, name in names.items() if is_tag(name)}, False


def _standard(tag: str) -> str:
    return tag if tag == OUTSIDE else f"{tag[0]}-{tag[2:] or schemes.UNTYPED}"


def _skip_faulty(
    sentences: Sequence[Sentence], clean: dict[str, str], invalid: set[str], gap: str, path: object
) -> dict[int, Record]:
    """Returns the sentences that lack a word or have an invalid tag, by their index."""
    skipped: dict[int, Record] = {}
    for index, sentence in enumerate(sentences):
        if (invalid or "" in sentence.words) and (fault := next(_faults(sentence, invalid), None)):
            line, reason = fault
            skipped[index] = Skipped(gap.join(sentence.words), error=reason, where=f"{path}:{line}")
    faulty = [record for record in skipped.values() if record.text.strip()]
    if faulty and 2 * len(faulty) > sum(any(clean.get(tag) != OUTSIDE for tag in each.tags) for each in sentences):
        raise UserError(f"{faulty[0].where}: {faulty[0].error}.")
    return skipped


def _faults(sentence: Sentence, invalid: set[str]) -> Iterator[tuple[int, str]]:
    for line, word, *tags in zip(sentence.lines, sentence.words, sentence.tags, *sentence.layers, strict=True):
        if not word:
            yield line, "the row has no word. Give it a word and a tag"
        for tag in filter(invalid.__contains__, tags):
            fault = f"{quoted(tag)} is not a tag" if tag else "the row has no tag"
            yield line, f"{fault}. Write the letter O, or a prefix and a type as in B-PER"


def _report_repairs(sentences: Sequence[Sentence], spans: Sequence[list[Span]], path: object) -> str:
    """Returns the scheme that most rows follow, and reports each other row as repaired."""
    found: dict[str, list[tuple[int, str, str]]] = {}  # For each scheme, the rows that it would write otherwise.
    for name in (name for name in schemes.SCHEMES if name != "bare"):
        found[name] = [
            (line, tag, legal)
            for sentence, entities in zip(sentences, spans, strict=True)
            if entities and (written := schemes.encode(entities, len(sentence.tags), name)) != sentence.tags
            for line, tag, legal in zip(sentence.lines, sentence.tags, written, strict=True)
            if tag != legal
        ]
        if not found[name]:
            break
    scheme = min(found, key=lambda name: len(found[name]))
    for line, tag, legal in found[scheme]:
        message = f"{quoted(tag)} is not legal here in {scheme.upper()}; read as {quoted(legal)}."
        problems.report("repaired", f"{path}:{line}", message)
    return scheme


def _record(sentence: Sentence, spans: list[Span], gap: str, path: object) -> Record:
    """Builds a record. A word of white space stays in the text, but is not a token or an entity's edge."""
    text, where = gap.join(sentence.words), f"{path}:{sentence.lines[0]}"
    sizes = list(map(len, sentence.words))
    starts = list(accumulate(map(len(gap).__add__, sizes[:-1]), initial=0))
    offsets: list[tuple[int, int] | None] = list(zip(starts, map(add, starts, sizes), strict=True))
    if any(map(str.isspace, sentence.words)):
        offsets = [None if word.isspace() else pair for word, pair in zip(sentence.words, offsets, strict=True)]
    entities, lines = [], []
    for first, last, label in spans:
        if inside := [token for token in offsets[first:last] if token]:
            start, end = inside[0][0], inside[-1][1]
            entities.append(Entity(start, end, text[start:end], label))
            if sentence.layers:  # An inner entity will be listed with its own line.
                lines.append((start, sentence.lines[first]))
        else:
            message = f"rejected a {quoted(label)} span that is only white space."
            problems.report("rejected", f"{path}:{sentence.lines[first]}", message)
    return Record(text, tuple(entities), tuple(filter(None, offsets)), where=where, lines=tuple(sorted(lines)))
