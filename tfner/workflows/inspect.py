"""Summarises labelled data, and lists the problems in it."""

import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from tfner.core.messages import counted, quoted
from tfner.core.settings import Options, from_keywords, option
from tfner.corpus.alignment import SpanAccount, word_spans
from tfner.corpus.problems import Problem, collecting
from tfner.corpus.records import Record
from tfner.corpus.splits import count_types, duplicate_groups
from tfner.corpus.tag_ambiguity import Sentence, measure_dynamics
from tfner.corpus.words import pattern_for, word_offsets, word_texts
from tfner.formats.options import ReadOptions
from tfner.formats.reading import Data, read_data

_MIN_EXAMPLES = 5


class InspectOptions(Options):
    """Tag statistics."""

    scheme: str = option("auto", "Scheme of the statistics for --dev; auto is iobes.", choices=("auto", "iobes", "bio"))


def inspect(data: Data, *, dev: Data | None = None, **settings: Any) -> dict[str, Any]:
    """Returns the statistics and problems that `tfner inspect --json` prints. The keywords are its other flags.

    >>> from tfner import Entity
    >>> inspect([Record("Mira left", (Entity(0, 4, "Mira", "PER"),))])["entities"]
    {'PER': 1}
    """
    options, reading = from_keywords(settings, InspectOptions, ReadOptions)
    with collecting() as found:
        records = read_data(data, reading, "--data")
    with collecting() as found_in_dev:
        dev_records = [] if dev is None else read_data(dev, reading, "--dev")

    pattern = pattern_for(records)
    account = SpanAccount()
    sentences, dev_sentences = (_sentences(part, pattern, account) for part in (records, dev_records))
    types = count_types(records)
    problems = [*found.problems, *found_in_dev.problems]
    for _, where, message in account.adjusted + account.rejected:
        problems.append(Problem("boundary", where, f"a span is off the word boundaries. For training: {message}"))
    problems += [*_duplicate_problems(records, dev_records), *_type_problems(records, dev_records, types)]
    result = {
        "format": found.format,
        "scheme": found.scheme,
        "records": len(records),
        "unlabelled": sum(record.entities is None for record in records),
        "without_entities": sum(record.entities == () for record in records),
        "tokens": sum(len(words) for words, _ in sentences),
        "entities": dict(sorted(types.items(), key=lambda item: (-item[1], item[0]))),
        "record_lengths": _length_summary([len(words) for words, _ in sentences]),
        "entity_lengths": _length_summary([span.end - span.start for _, spans in sentences for span in spans]),
        "problems": [problem._asdict() for problem in problems],
    }
    if dev is not None:
        scheme = "iobes" if options.scheme == "auto" else options.scheme
        dynamics = measure_dynamics(_labelled(records, sentences), _labelled(dev_records, dev_sentences), scheme)
        result |= dynamics._asdict() | {"statistics_scheme": scheme, "advice": dynamics.advice(scheme)}
    return result


def _sentences(records: Sequence[Record], pattern: str, account: SpanAccount) -> list[Sentence]:
    pairs = ((record, word_offsets(record, pattern)) for record in records)
    return [(word_texts(record, words), word_spans(record, words, account)) for record, words in pairs]


def _labelled(records: Sequence[Record], sentences: Sequence[Sentence]) -> Iterator[Sentence]:
    return (sentence for record, sentence in zip(records, sentences, strict=True) if record.entities is not None)


def _length_summary(lengths: Sequence[int]) -> dict[str, float]:
    lengths = lengths or [0]
    return {"shortest": min(lengths), "median": statistics.median(lengths), "longest": max(lengths)}


def _duplicate_problems(records: Sequence[Record], dev: Sequence[Record]) -> Iterator[Problem]:
    """Yields the texts that are in both sets, and the copies of a text that are labelled differently."""
    both = [*records, *dev]
    for group in duplicate_groups(both):
        first, *others = [index for index in group if both[index].entities is not None] or [0]
        labels = _labels(both[first]) if others else None
        for index in others:
            record = both[index]
            if first < len(records) <= index:
                yield Problem("shared", record.where, f"{quoted(record.text)} is in both sets: {both[first].where}.")
            if _labels(record) != labels:
                message = f"{quoted(record.text)} is labelled in another way at {both[first].where}."
                yield Problem("conflict", record.where, message)


def _labels(record: Record) -> list[tuple[int, int, str]]:
    """Returns each entity's gap, length and type, ignoring case and white space, in which copies may differ."""
    labels = []
    done = 0
    for entity in record.entities or ():
        before, inside = ("".join(part.casefold().split()) for part in (record.text[done : entity.start], entity.text))
        labels.append((len(before), len(inside), entity.label))
        done = entity.end
    return labels


def _type_problems(records: Sequence[Record], dev: Sequence[Record], counts: Counter[str]) -> Iterator[Problem]:
    places: dict[str, str] = {}
    for record in (*records, *dev):
        for entity in record.entities or ():
            if entity.label not in places:
                places[entity.label] = record.where_of(entity)
    spellings: dict[str, str] = {}
    for name in sorted(places, key=lambda name: -counts[name]):
        usual = spellings.setdefault(name.casefold(), name)
        if usual != name:
            yield Problem("case", places[name], f"the type {quoted(name)} differs from {quoted(usual)} only by case.")
        if not counts[name]:
            yield Problem("unseen", places[name], f"the type {quoted(name)} is only in --dev, so it will be missed.")
        elif counts[name] < _MIN_EXAMPLES:
            message = f"the type {quoted(name)} has {counted(counts[name], 'example')}; label {_MIN_EXAMPLES} or more."
            yield Problem("rare", places[name], message)
