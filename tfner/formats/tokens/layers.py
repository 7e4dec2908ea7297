"""Decides what to do with further columns of tags: nested entities are read with the rest, and others are reported."""

from collections.abc import Mapping, Sequence

from tfner.core.messages import counted, log
from tfner.corpus import problems, schemes
from tfner.corpus.records import Record
from tfner.corpus.schemes import OUTSIDE, Span, is_bare, is_tag
from tfner.formats.base import Skipped
from tfner.formats.tokens.to_records import Sentence, tag_names, to_records

CHUNK_TAGS = frozenset({"B-NP", "I-NP", "B-VP", "I-VP"})
_MIN_NESTED = 0.9  # The share of a layer's spans that must overlap those of other layers.


def _spans(column: Sequence[list[str]], labels: Sequence[str]) -> set[Span]:
    """Decodes a column, with its words counted through. Syntactic chunks and cells that are no tags give no spans."""
    names = tag_names(set().union(*column), labels)
    if not CHUNK_TAGS.isdisjoint(names.values()):
        return set()
    bare = is_bare(set(names.values()))
    valid = {tag: name for tag, name in names.items() if name not in ("", "_") and (bare or is_tag(name))}
    return set(schemes.decode([valid.get(tag, OUTSIDE) for tags in column for tag in (*tags, "")], bare=bare))


def _find_layers(spans: Mapping[int, set[Span]]) -> list[int]:
    """Returns the column with most spans and those that nest with it, from the inside out or from the outside in."""
    layers: list[int] = []
    known: list[Span] = []
    for index in sorted(spans, key=lambda index: -len(spans[index])):
        if not layers or _is_layer(spans[index], known):
            layers.append(index)
            known += spans[index]
    return sorted(layers)


def _is_layer(spans: set[Span], known: Sequence[Span]) -> bool:
    """Tells a layer from predictions, which repeat spans or stand alone, and from finer types for the same words."""
    covered = {word for start, end, _ in known for word in range(start, end)}
    edges = {(start, end) for start, end, _ in known}
    nested = sum(not covered.isdisjoint(range(start, end)) for start, end, _ in spans.difference(known))
    same_words = sum((start, end) in edges for start, end, _ in spans)
    return nested > 0 and nested >= _MIN_NESTED * len(spans) and 2 * same_words <= len(known)


def layered_records(
    parsed: Sequence[Sentence | Skipped], columns: Sequence[int], path: object, labels: Sequence[str]
) -> list[Record]:
    """Like `to_records`, for sentences with the tags of these `columns`, which count from 0.

    It reads the first of them, and those that nest with it.
    """
    if len(columns) < 2:
        return to_records(parsed, path, labels)
    sentences = [each for each in parsed if isinstance(each, Sentence) and each.layers]
    chosen = columns[0]
    spans = {
        index: _spans([each.layers[columns.index(index)] for each in sentences], labels) for index in sorted(columns)
    }
    layers = _find_layers(spans)
    if chosen not in layers:
        layers = [chosen]
    for index, found in spans.items():
        if found and index not in layers:
            message = (
                f"read the tags of column {chosen + 1}, and left out {counted(len(found), 'span')} in column "
                f"{index + 1}. Choose with --tag_column."
            )
            problems.report("unread", f"{path}:{sentences[0].lines[0]}", message)
    if len(layers) > 1:
        numbers = ", ".join(str(index + 1) for index in layers)
        log.info(f"{path}: the entities of columns {numbers} nest, so all are read. --tag_column reads one alone.")
    for each in sentences:
        each.layers = [each.layers[columns.index(index)] for index in layers]
    return to_records(parsed, path, labels)
