"""Turns texts with spans, from any format with offsets, into records."""

import dataclasses
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from tfner.core.files import is_text
from tfner.core.messages import UserError, counted, log, quoted
from tfner.corpus import problems
from tfner.corpus.alignment import Ruler, SpanAccount, new_entity, tidy_spans, units_agree
from tfner.corpus.records import Offsets, Record
from tfner.corpus.words import split_words
from tfner.formats.base import Skipped, Source

_MISALIGNED = "its offsets do not fit its text"
EXACT_FIT = 3  # The score of a span that fits its text exactly.


class RawSpan(NamedTuple):
    """A span as a tool wrote it, with offsets in the tool's unit."""

    start: int
    end: int
    label: str
    stored: str | None = None  # The span's text, if the tool stores it.
    score: float | None = None
    line: int = 0  # The span's line, if that differs from its text's.
    unusable: str = ""  # Why it cannot be an entity.

    def untyped(self) -> "RawSpan":
        return self._replace(label="?", unusable="it has no type")


@dataclasses.dataclass
class Annotation:
    """One annotation of one text, as a tool wrote it."""

    text: str
    spans: Sequence[RawSpan] | None  # None if the text is not annotated.
    where: str
    id: Any = None
    key: Hashable = None  # What all annotations of a text share. None if a text can have only one.
    skipped: str = ""  # Why the annotation does not count.
    is_truth: bool = False  # Whether the tool calls it the ground truth.
    tokens: Sequence[RawSpan] = ()  # Words with stored text, which help to detect the offset unit.
    words: Sequence[str] | None = None  # Those of a tokenised source. Only white space may lie between them.
    extra: dict[str, Any] | None = None  # For `Record.extra`.

    def __post_init__(self) -> None:
        if not is_text(self.text):
            raise UserError(f"{self.where}: the text is {quoted(self.text)}, not valid text. Fix or remove the record.")
        self.set_spans(self.spans)
        self.tokens = [self._checked(token) for token in self.tokens]

    def set_spans(self, spans: Sequence[RawSpan] | None) -> None:
        self.spans = None if spans is None else [self._checked(span) for span in spans]

    def _checked(self, span: RawSpan) -> RawSpan:
        start = as_offset(span.start)
        end = as_offset(span.end)
        if not 0 <= start <= end:
            found = f"{quoted(span.start)} and {quoted(span.end)}"
            raise UserError(f"{self.where}: a span has the offsets {found}. Give whole numbers from 0, in order.")
        if not (is_text(span.label) and span.label.strip()):
            raise UserError(f"{self.where}: a span has the type {quoted(span.label)}. Export the types' names.")
        return RawSpan(start, end, *span[2:])


def as_offset(offset: Any) -> int:
    """Returns an offset, or -1 if it is invalid. A spreadsheet may have turned 12 into 12.0 or "12"."""
    if type(offset) is int:
        return offset if 0 <= offset < 10**15 else -1
    digits = str(offset).strip().removesuffix(".0")
    return int(digits) if digits.isdecimal() and len(digits) < 16 else -1


def to_records(
    annotations: Iterable[Annotation | Skipped], source: Source, usual_unit: str = "codepoint"
) -> list[Record]:
    """Returns one record for each text. `usual_unit` is what the format's offsets normally count."""
    groups: dict[Hashable, list[Annotation]] = {}
    for index, each in enumerate(annotations):
        if isinstance(each, Skipped):
            each = Annotation(each.text, None, each.where, each.id, skipped=each.error or "")
        groups.setdefault(index if each.key is None else (each.key, each.text), []).append(each)
    chosen = [_choose(group) for group in groups.values()]
    asked = source.options.offset_unit
    units = _find_units(chosen, source.path, usual_unit) if asked == "auto" else [asked] * len(chosen)
    account = SpanAccount()
    records = [_record(annotation, unit, account) for annotation, unit in zip(chosen, units, strict=True)]
    misaligned = sum(record.error == _MISALIGNED for record in records)
    if 2 * misaligned > sum(bool(annotation.spans) for annotation in chosen if not annotation.skipped):
        first = next(problem for problem in account.rejected if "offsets" in problem.message)
        raise UserError(f"{first.where}: {first.message} Check that the texts are unchanged, or set --offset_unit.")
    return tidy_spans(records, source.path, account)


def _choose(group: Sequence[Annotation]) -> Annotation:
    """Returns the ground truth, or else the version that most annotations agree on. The last wins a tie."""
    valid = [each for each in group if each.spans is not None and not each.skipped]
    if len(valid) < 2:
        return (valid or [each for each in group if each.skipped] or group)[-1]
    versions = [frozenset((*_trimmed(each.text, span), span.label) for span in each.spans or ()) for each in valid]
    votes = Counter(versions)
    best = max(range(len(valid)), key=lambda index: (valid[index].is_truth, votes[versions[index]], index))
    if len(votes) > 1:
        others = [each for each, version in zip(valid, versions, strict=True) if version != versions[best]]
        lost = counted(len(frozenset().union(*votes) - versions[best]), "span")
        message = (
            f"{len(valid)} annotations of {quoted(valid[best].text)} differ. This one is kept, and "
            f"{len(others)} with {lost} that it lacks left out, first {others[0].where}."
        )
        problems.report("disagreement", valid[best].where, message)
    return valid[best]


def _trimmed(text: str, span: RawSpan) -> tuple[int, int]:
    found = text[span.start : span.end]
    return span.start + len(found) - len(found.lstrip()), span.end - len(found) + len(found.rstrip())


def _find_units(annotations: Sequence[Annotation], name: object, usual: str) -> list[str]:
    """Returns each annotation's offset unit: the one that fits the file best, unless another fits its spans better.

    A tool keeps imported offsets unchanged, so one file can mix units.
    """
    units = list(dict.fromkeys([usual, "codepoint", "utf16", "grapheme"]))
    scores = {
        index: {unit: score_fit(each.text, [*each.spans, *each.tokens], unit) for unit in units}
        for index, each in enumerate(annotations)
        if each.spans and not units_agree(each.text)
    }
    common = max(units, key=lambda unit: sum(by_unit[unit] for by_unit in scores.values()))
    if common != usual:
        log.info(f"{name}: read the offsets as {common}, in which more spans fit than in {usual} (--offset_unit).")
    found = ["codepoint"] * len(annotations)
    for index, by_unit in scores.items():
        found[index] = max([common, *units], key=by_unit.__getitem__)
        if found[index] != common:
            message = f"read these offsets as {found[index]}, as they do not fit in {common} (--offset_unit)."
            problems.report("unit", annotations[index].where, message)
    return found


def score_fit(text: str, spans: Iterable[RawSpan], unit: str) -> int:
    """Scores how well spans fit in a unit: by their stored text, or else by whether they match word edges."""
    ruler = Ruler(text, unit)
    score = 0
    for span in spans:
        if span.end > ruler.length:
            continue
        start = ruler.to_code_points(span.start)
        end = ruler.to_code_points(span.end)
        found = text[start:end]
        if span.stored is not None:
            score += EXACT_FIT if _agrees(found, span.stored) else 0
        elif found.strip() and cuts_a_word(text, start, end):
            score += 1
        elif found.strip():
            score += EXACT_FIT if found == found.strip() else 2
    return score


def cuts_a_word(text: str, start: int, end: int) -> bool:
    pairs = (text[edge - 1 : edge + 1] for edge in (start, end) if 0 < edge < len(text))
    return any(pair.isalnum() and len(split_words(pair)) == 1 for pair in pairs)


def _agrees(found: str, stored: str) -> bool:
    """Compares texts without their white space. Label Studio stores a line break as a backslash and an n."""
    return found.replace("\\n", " ").split() == str(stored).replace("\\n", " ").split()


def _offsets_of(words: Iterable[str], text: str) -> tuple[Offsets, ...]:
    offsets = []
    end = 0
    for word in filter(None, map(str.strip, words)):
        start = text.index(word, end)
        end = start + len(word)
        offsets.append((start, end))
    return tuple(offsets)


def _record(annotation: Annotation, unit: str, account: SpanAccount) -> Record:
    """Builds a record. One misaligned span makes it `Skipped`, as its other spans cannot be trusted either."""
    text = annotation.text
    if annotation.skipped:
        return Skipped(text, id=annotation.id, error=annotation.skipped, where=annotation.where)
    ruler = Ruler(text, unit)
    parsed = []
    for span in annotation.spans or ():
        start, end = (ruler.to_code_points(min(offset, ruler.length)) for offset in (span.start, span.end))
        error = ""
        if span.end > ruler.length:
            error = f"offsets {span.start} to {span.end} pass the text's length of {ruler.length}"
        elif span.stored is not None and not _agrees(text[start:end], span.stored):
            error = f"offsets {span.start} to {span.end} should give {quoted(span.stored)}"
        parsed.append((span, new_entity(text, start, end, span.label, span.score), error))
    doubt = "another span of its record is misaligned" if any(error for *_, error in parsed) else ""
    kept = tuple(entity for span, entity, _ in parsed if not span.unusable)
    record = Record(
        text,
        kept if kept or annotation.spans == [] else None,
        None if annotation.words is None else _offsets_of(annotation.words, text),
        annotation.id,
        where=annotation.where,
        lines=tuple(sorted((entity.start, span.line) for span, entity, _ in parsed if span.line)),
        extra=annotation.extra,
    )
    for span, entity, error in parsed:
        reason = error or span.unusable or doubt
        if reason:
            account.reject(record, entity, reason)
    return Skipped(text, id=annotation.id, error=_MISALIGNED, where=annotation.where) if doubt else record
