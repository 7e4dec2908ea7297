"""Detects and reads a JSON format from a description of where its keys are. `json_tools` has the descriptions."""

import contextlib
import functools
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from tfner.core.messages import UserError, listed, log, quoted
from tfner.corpus.records import Record
from tfner.corpus.words import word_gap
from tfner.formats.bad_records import LAYOUT_ERRORS, expecting, flattened, parse_objects
from tfner.formats.base import Source
from tfner.formats.containers.json_files import Objects, as_object
from tfner.formats.offsets.to_records import EXACT_FIT, Annotation, RawSpan, as_offset, score_fit, to_records
from tfner.formats.unknown import refuse_spans_in

_MAX_SAMPLE = 2000  # Records to look at, to detect a format or how it counts.


class Shape(NamedTuple):
    """Where a format has its texts and spans.

    Each place is a path, in which `.` goes one level down, `*` is every key or item, and `|` separates alternatives.
    """

    name: str  # The value of --format.
    title: str  # For messages.
    records: str = ""  # The lists of records, if one object can hold a whole file's.
    text: str = "text"  # In a record: its text, or with the unit "word" its words.
    spans: str = "entities"  # In a record: the list of spans, or one for each annotator.
    start: str = "start"  # This and the next three are in a span.
    end: str = "end"
    label: str = "label"
    stored: str = "text"
    positions: str = ""  # In a span: a list of the number of each of its words, in place of a start and an end.
    fields: str = ""  # In a record: a mapping of texts, if the format does not say which of them has the spans.
    takes_lists: bool = False  # Whether a span may also be a list, such as [0, 4, "PER"].
    end_is: Literal["exclusive", "inclusive", "length", "unknown"] = "exclusive"
    unit: Literal["codepoint", "utf16", "word"] = "codepoint"
    needs: str = ""  # A key of the file's objects, without which the format is not detected.
    may_omit_spans: bool = False  # Whether a record with no list of spans has no entity. Otherwise it is unlabelled.
    drops_blank: bool = False  # Whether a blank text is no record.
    adapt: Callable[[dict[str, Any]], dict[str, Any]] = lambda record: record  # Puts spans where a path can reach them.
    reason_to_skip: Callable[[dict[str, Any]], str] = lambda _: ""

    def detect(self, value: dict[str, Any]) -> bool:
        """Returns whether the object has a record with a span in this shape."""
        if (self.needs and self.needs not in value) or {list, dict}.isdisjoint(map(type, value.values())):
            return False
        for _, record in itertools.islice(_records(self, [("", value)]), _MAX_SAMPLE):
            with contextlib.suppress(*LAYOUT_ERRORS):
                record = self.adapt(record)
                spans = next(filter(None, _span_lists(self, record)), None)
                text = _text(self, record) if spans else None
                if spans and text is not None:
                    end = as_offset(_span(self, spans[0]).end)
                    if self.unit != "word" or end <= len(text):
                        return True
        return False

    def read(self, source: Source, objects: Objects | None = None) -> list[Record]:
        """Reads the source's objects, or else these."""
        records = list(_records(self, objects or source.objects()))
        if source.seen is not None:
            source.seen.update((where, record) for where, record in records if isinstance(record, dict))
        shape = _with_field(self, records, source) if self.fields else self
        parsed = flattened(parse_objects(records, functools.partial(_annotations, shape)))
        annotations = [each for each in parsed if isinstance(each, Annotation)]
        if self.unit == "word":
            _count_characters(annotations, self, source)
            return to_records(parsed, source)
        if self.end_is == "unknown":
            _settle_ends([each for each in annotations if each.spans], source)
        return to_records(parsed, source, self.unit)


def _with_field(shape: Shape, records: Sequence[tuple[str, dict[str, Any]]], source: Source) -> Shape:
    """Returns the shape that reads the field in which the spans fit best. A tie goes only to one named text."""
    fits: Counter[str] = Counter()
    marked = 0
    for _, record in records:
        with contextlib.suppress(*LAYOUT_ERRORS):  # Reading reports such a record.
            adapted = shape.adapt(record)
            spans = [_span(shape, span) for spans in _span_lists(shape, adapted) for span in spans]
            fits.update({name: score_fit(text, spans, shape.unit) for name, text in adapted[shape.fields].items()})
            marked += bool(spans)
        if marked == _MAX_SAMPLE:
            break
    if len(fits) < 2 or not marked:
        return shape
    best = [name for name, fit in fits.items() if fit == max(fits.values())]
    if len(best) > 1 and "text" not in best:
        raise UserError(
            f"{records[0][0]}: the spans fit the fields {listed(map(quoted, best))} equally well. "
            'Rename the one that was annotated to "text".'
        )
    chosen = "text" if "text" in best else best[0]
    if chosen != "text":
        log.info(f"{source.path}: read the texts from the field {quoted(chosen)}, in which the spans fit best.")

    def adapt(record: dict[str, Any]) -> dict[str, Any]:
        adapted = shape.adapt(record)
        return adapted | {"text": adapted[shape.fields][chosen]}

    return shape._replace(text="text", adapt=adapt)


@functools.cache
def _steps(path: str) -> list[list[str]]:
    return [alternative.split(".") for alternative in path.split("|") if alternative]


def _matches(value: Any, path: str) -> Iterator[list[Any]]:
    """Yields the values that each alternative of a path leads to, if it leads to any."""
    for steps in _steps(path):
        if steps[0] == "*" or steps[0] in value:
            found = [value]
            for step in steps:
                found = [child for parent in found for child in _children(parent, step) if child is not None]
            if found:
                yield found


def _children(parent: Any, step: str) -> Iterable[Any]:
    if isinstance(parent, dict):
        return parent.values() if step == "*" else [parent.get(step)]
    if isinstance(parent, list) and step == "*":
        return parent
    return parent[int(step) :][:1] if isinstance(parent, list) and step.isdecimal() else ()


def _records(shape: Shape, objects: Iterable[tuple[str, dict[str, Any]]]) -> Objects:
    """Yields the records inside each object, or else the object itself."""
    for where, value in objects:
        lists = () if _text(shape, value) is not None else _matches(value, shape.records)
        items = next(filter(None, (_items(found) for found in lists)), [])
        if any(isinstance(item, dict) for item in items):
            yield from ((f"{where} (record {n})", item) for n, item in enumerate(items, 1) if item is not None)
        else:
            yield where, value


def _items(found: list[Any]) -> list[Any]:
    return [as_object(item) for items in found if isinstance(items, list) for item in items]


def _text(shape: Shape, record: dict[str, Any]) -> Any:
    kind = list if shape.unit == "word" else str
    return next((text for found in _matches(record, shape.text) for text in found if isinstance(text, kind)), None)


def _span_lists(shape: Shape, record: dict[str, Any]) -> list[list[Any]]:
    """Returns the lists of the first alternative that has a span, or else any empty ones."""
    empty: list[list[Any]] = []
    for found in _matches(record, shape.spans):
        lists = [spans for spans in found if isinstance(spans, list) and all(isinstance(s, dict | list) for s in spans)]
        if any(lists):
            return lists
        empty = empty or lists
    return empty


def _span(shape: Shape, span: Any) -> RawSpan:
    """Returns a span whose end is exclusive, unless the shape does not know how its ends count."""
    if isinstance(span, list) and not shape.takes_lists:
        raise TypeError
    if shape.positions:
        numbers = sorted(set(map(as_offset, span[shape.positions])))
        unusable = "it has a gap" if numbers[-1] - numbers[0] >= len(numbers) else ""
        return RawSpan(numbers[0], numbers[-1] + 1, span[shape.label], unusable=unusable)
    stored = None
    if isinstance(span, list):
        if all(isinstance(item, str) and item.isdecimal() for item in span[:2]):
            span = [*map(int, span[:2]), *span[2:]]
        start, end = [item for item in span if as_offset(item) >= 0 and not isinstance(item, str)][:2]
        names = [item for item in span if isinstance(item, str)]
        label = names[1] if len(names) > 1 and isinstance(span[0], str) else names[0]  # The span's text may come first.
    else:
        start, end, label = (_required(span, path) for path in (shape.start, shape.end, shape.label))
        if shape.unit != "word":
            stored = next(_matches(span, shape.stored), [None])[0]
    if min(as_offset(start), as_offset(end)) >= 0:
        start = as_offset(start)
        end = as_offset(end) + {"inclusive": 1, "length": start}.get(shape.end_is, 0)
    if label == []:
        return RawSpan(start, end, "").untyped()
    return RawSpan(start, end, label[0] if isinstance(label, list) else label, stored)


def _required(span: dict[str, Any], path: str) -> Any:
    for found in _matches(span, path):
        return found[0]
    raise KeyError(path.partition("|")[0])


def _annotations(shape: Shape, record: dict[str, Any], where: str) -> list[Annotation]:
    """Returns a record's annotations, one for each annotator. With the unit "word", their offsets still count words."""
    with expecting(shape.title, where):
        record = shape.adapt(record)
        text = _text(shape, record)
        if text is None:
            raise KeyError(shape.text.partition("|")[0])
        words = None
        if shape.unit == "word":
            words = text
            text = " ".join(words)
        lists = _span_lists(shape, record)
        if not lists and "|" not in shape.spans and record.get(shape.spans) is not None:
            raise TypeError
        if not any(lists):
            _check_for_other_spans(shape, record, where)
            if shape.drops_blank and not text.strip():
                return []
        versions: Sequence[list[RawSpan] | None] = [[_span(shape, span) for span in spans] for spans in lists]
        key = where if len(lists) > 1 else None
        return [
            Annotation(text, spans, where, record.get("id"), key, shape.reason_to_skip(record), words=words)
            for spans in versions or [[] if shape.may_omit_spans else None]
        ]


def _check_for_other_spans(shape: Shape, record: dict[str, Any], where: str) -> None:
    """Refuses a record in which no span was found, if it holds something else in their place or has them elsewhere."""
    for key in shape.spans.split("|"):
        items = record.get(key)
        if isinstance(items, list) and not all(isinstance(item, str) for item in items):  # Strings may be classes.
            raise TypeError
    if shape.may_omit_spans and shape.spans not in record:
        refuse_spans_in(record, where)


def _count_characters(annotations: Sequence[Annotation], shape: Shape, source: Source) -> None:
    """Converts offsets that count words. Ends of an unknown kind are inclusive if any equals its start."""
    shift = 0
    if shape.end_is == "unknown":
        shift = int(any(span.start == span.end for each in annotations for span in each.spans or ()))
        log.info(f"{source.path}: read the offsets as numbers of words, with the end {'in' if shift else 'ex'}cluded.")
    gap = word_gap(word for each in annotations for word in each.words or ())
    marked = [each for each in annotations if each.spans]
    for each in annotations:
        words = each.words or []
        each.text = gap.join(words)
        starts = [0, *itertools.accumulate(len(word) + len(gap) for word in words)]
        if any(span.end + shift > len(words) for span in each.spans or ()):
            each.skipped = f"a span passes the end of its {len(words)} words"
            each.spans = []
        elif each.spans:
            each.spans = [
                span._replace(
                    start=starts[span.start], end=max(starts[span.start], starts[span.end + shift] - len(gap))
                )
                for span in each.spans
            ]
    bad = [each for each in marked if each.skipped]
    if 2 * len(bad) > len(marked):
        raise UserError(
            f"{bad[0].where}: {bad[0].skipped}. If the offsets count characters, give each record its text."
        )


def _settle_ends(annotations: Sequence[Annotation], source: Source) -> None:
    """Finds out whether the ends are inclusive, and whether what seems to be each span's text really is that."""
    sample = annotations[:_MAX_SAMPLE]
    count = sum(len(each.spans or ()) for each in sample)

    def changed(spans: Iterable[RawSpan] | None, shift: int, has_text: bool) -> list[RawSpan]:
        return [span._replace(end=span.end + shift, stored=span.stored if has_text else None) for span in spans or ()]

    def fit(shift: int, has_text: bool) -> int:
        return sum(score_fit(each.text, changed(each.spans, shift, has_text), "codepoint") for each in sample)

    stores_text = all(span.stored is not None for each in sample for span in each.spans or ())
    has_text = stores_text and max(fit(0, True), fit(1, True)) > EXACT_FIT * count / 4
    shift = int(fit(1, has_text) > fit(0, has_text))
    if shift:
        log.info(f"{source.path}: read each span's end as inclusive, as more spans fit that way.")
    if not has_text and fit(shift, False) < 2 * count and source.options.format == "auto":
        raise UserError(
            f"{sample[0].where}: most spans would cut a word if their offsets counted characters. If they do, add "
            "--format=spans. If they count words, add --format=word_spans, which needs each record's list of tokens."
        )
    for each in annotations:
        each.spans = changed(each.spans, shift, has_text)
