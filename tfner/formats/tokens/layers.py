"""Decides what to do with further columns of tags: nested entities are read with the rest, and others are reported."""

from collections.abc import Mapping, Sequence

from tfner.core.messages import counted, log
from tfner.corpus import problems, schemes
from tfner.corpus.schemes import Span
from tfner.formats.tokens.to_records import Sentence, is_bare, is_tag

CHUNK_TAGS = frozenset({"B-NP", "I-NP", "B-VP", "I-VP"})
_MIN_NESTED = 0.9  # The share of a layer's spans that must overlap those of other layers.
_Column = Sequence[list[str]]  # The tags of each sentence.
_Spans = Sequence[list[Span]]


def with_layers(
    sentences: Sequence[Sentence], chosen: int, others: Mapping[int, _Column], path: object, labels: Sequence[str] = ()
) -> Sequence[Sentence]:
    """Adds the columns that nest with the `chosen` one, whose tags the sentences have. Columns count from 0."""
    if not (others and sentences):
        return sentences
    columns = {**others, chosen: [sentence.tags for sentence in sentences]}
    spans = {index: _spans(columns[index], labels) for index in sorted(columns)}
    layers = _find_layers(spans)
    if chosen not in layers:
        layers = [chosen]
    for index in sorted(columns.keys() - layers):
        if count := _count(spans[index]):
            message = (
                f"read the tags of column {chosen + 1}, and left out {counted(count, 'span')} in column {index + 1}. "
                "Choose with --tag_column."
            )
            problems.report("unread", f"{path}:{sentences[0].lines[0]}", message)
    if len(layers) == 1:
        return sentences
    numbers = ", ".join(str(index + 1) for index in layers)
    log.info(f"{path}: the entities of columns {numbers} nest, so all are read. --tag_column reads one alone.")
    rows = zip(sentences, *(columns[index] for index in layers), strict=True)
    return [sentence._replace(tags=first, layers=rest) for sentence, first, *rest in rows]


def _spans(column: _Column, labels: Sequence[str]) -> _Spans:
    """Decodes a column. Syntactic chunks and cells that are no tags give no spans."""
    by_number = {str(number): name for number, name in enumerate(labels)}
    names = {tag: by_number.get(tag, tag) for tag in set().union(*column)}
    if not CHUNK_TAGS.isdisjoint(names.values()):
        return [[] for _ in column]
    bare = is_bare(set(names.values()))
    names = {tag: name if name not in ("", "_") and (bare or is_tag(name)) else "O" for tag, name in names.items()}
    return [schemes.decode([names[tag] for tag in tags], bare=bare) for tags in column]


def _count(spans: _Spans) -> int:
    return sum(map(len, spans))


def _find_layers(spans: Mapping[int, _Spans]) -> list[int]:
    """Returns the column with most spans and those that nest with it, from the inside out or from the outside in."""
    first, *rest = sorted(spans, key=lambda index: -_count(spans[index]))
    layers, known = [first], spans[first]
    for index in rest:
        if _is_layer(spans[index], known):
            layers.append(index)
            known = [old + new for old, new in zip(known, spans[index], strict=True)]
    return sorted(layers)


def _is_layer(spans: _Spans, known: _Spans) -> bool:
    """Tells a layer from predictions, which repeat spans or stand alone, and from finer types for the same words."""
    nested = same_words = 0
    for new, old in zip(spans, known, strict=True):
        if new:
            covered = {word for span in old for word in range(span.start, span.end)}
            edges = {(span.start, span.end) for span in old}
            nested += sum(not covered.isdisjoint(range(span.start, span.end)) for span in set(new) - set(old))
            same_words += sum((span.start, span.end) in edges for span in new)
    return nested > 0 and nested >= _MIN_NESTED * _count(spans) and 2 * same_words <= _count(known)
