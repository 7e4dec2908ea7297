"""The methods that a `Tagger` and a `Client` share, and the limits on their input."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from tfner.core.files import is_text
from tfner.core.messages import UserError, log, quoted
from tfner.core.settings import Options, option
from tfner.corpus.highlight import show
from tfner.corpus.records import Entity, Record, text_records
from tfner.scoring.f1 import Scores, evaluate_predictions

MAX_CHARACTERS = 1_000_000  # In one text.
MAX_TYPES = 1000  # Of a new model.
_CHUNK_CHARACTERS = 300_000  # Tagging reads this far ahead, to find texts of similar length to batch.
_CHUNK_RECORDS = 4096
STYLES = ("label", "mask", "pseudonym")
UNREADABLE = "UNREADABLE"  # The label under which redaction hides words in a script that the model cannot read.


class RedactionOptions(Options):
    """Redaction."""

    style: str = option(
        "label", "What replaces a name: [PER], one █ for each character, or [PER 1] by name.", choices=STYLES
    )
    types: tuple[str, ...] = option((), "Hide only these types. Default: all, and the built-in patterns.")


class ScoreOptions(Options):
    """Which entities to keep."""

    min_score: float = option(0.0, "Leave out the entities whose score is lower than this.", least=0, most=1)


class BaseTagger:
    """A subclass implements `_tag_chunk` and `_redact_chunk`, which each take a list of records."""

    warns_of_unread = True  # Until it has warned of a text in a script that the model cannot read.

    def tag(self, texts: Iterable[str], *, min_score: float = 0.0) -> list[list[Entity]]:
        """Returns each text's entities that score `min_score` or more. A text that is refused raises `UserError`."""
        records = list(text_records(texts, "tag"))
        _raise_first(map(refusal_reason, records))  # This spares the work on the others.
        tagged = list(self.tag_records(records, min_score=min_score))
        _raise_first(record.error for record in tagged)
        return show(tagged)

    def tag_records(
        self, records: Iterable[Record], more_waiting: Callable[[], bool] = lambda: True, *, min_score: float = 0.0
    ) -> Iterator[Record]:
        """Streams each record back, in order, with its entities or an error. One with tokens is tagged on those.

        Whenever `more_waiting` returns False, the records read so far are yielded before the next is read.
        """
        least = ScoreOptions(min_score).min_score
        for chunk in in_chunks(text_records(records, "tag_records"), more_waiting):
            tagged = self._tag_chunk(chunk)
            yield from (_with_scores_from(least, record) for record in tagged) if least else tagged

    def redact(self, texts: Iterable[str], *, style: str = "label", types: Iterable[str] = ()) -> list[str]:
        """Returns the texts with whatever is probably an entity hidden. A text that is refused raises `UserError`.

        It also hides the repeats of each name within a text, and the matches of the rules and the built-in patterns.

        Args:
            texts: Each is one document.
            style: "label" writes [PER], "mask" one █ for each character, and "pseudonym" [PER 1].
            types: The labels to hide. By default it hides all.
        """
        records = list(text_records(texts, "redact"))
        _raise_first(map(refusal_reason, map(_as_raw, records)))
        redacted = list(self.redact_records(records, style=style, types=types))
        _raise_first(record.error for record in redacted)
        return [record.text for record in redacted]

    def redact_records(
        self,
        records: Iterable[Record],
        more_waiting: Callable[[], bool] = lambda: True,
        *,
        style: str = "label",
        types: Iterable[str] = (),
    ) -> Iterator[Record]:
        """Streams each record back as `tag_records` does, with its text redacted, or with no text and an error."""
        options = RedactionOptions.pick({"style": style, "types": types})
        for chunk in in_chunks(map(_as_raw, text_records(records, "redact_records")), more_waiting):
            yield from self._redact_chunk(chunk, options)

    def evaluate(self, records: Iterable[Record]) -> Scores:
        """Returns the model's precision, recall and F1 on labelled records."""
        gold = list(records)
        evaluation = evaluate_predictions(gold, list(self.tag_records(gold)))
        evaluation.warn_of_renamed()
        return evaluation.scores

    def _report_unread(self, records: Sequence[Record], counts: Iterable[int]) -> None:
        """Warns, once, if a record has words in a script that the model cannot read. The message quotes none."""
        first = next((record for record, count in zip(records, counts, strict=True) if count), None)
        if first and self.warns_of_unread:
            self.warns_of_unread = False
            log.warning(
                f"{first.where}: the text has words in a script that the model cannot read. Here and in any later "
                f"text, it finds no entity in such words, and redaction hides them all as {UNREADABLE}. "
                "Train with --encoder=multilingual, or with examples in that script."
            )

    def _tag_chunk(self, records: Sequence[Record]) -> list[Record]:
        raise NotImplementedError

    def _redact_chunk(self, records: Sequence[Record], options: RedactionOptions) -> list[Record]:
        raise NotImplementedError


def refusal_reason(record: Record) -> str | None:
    """Returns the reason why no model can tag this record, or None."""
    text = record.text
    if record.error:
        return record.error
    if not isinstance(text, str):
        return f"{quoted(text)} is not a string."
    if len(text) > MAX_CHARACTERS:
        return f"The text has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}. Split it."
    if not is_text(text):
        return "The text holds half of a UTF-16 surrogate pair. Fix or remove that character."
    return None


def entity_at(record: Record, start: int, end: int, label: str, score: float) -> Entity:
    """Returns the entity at the pipeline's offsets, which count tokens if the record has them."""
    if record.tokens is not None:
        start, end = record.tokens[start][0], record.tokens[end - 1][1]
    return Entity(start, end, record.text[start:end], label, score)


def with_entities(record: Record, entities: Iterable[Entity], error: str | None) -> Record:
    found = None if error else tuple(entities)  # Spelled out, as `dataclasses.replace` takes a twentieth of tagging.
    return Record(record.text, found, record.tokens, record.id, error, record.where, record.lines, record.extra)


def with_text(record: Record, text: str, error: str | None) -> Record:
    """Returns a redacted record. It keeps neither the entities nor the tokens, and has no text if it was refused."""
    return Record("" if error else text, id=record.id, error=error, where=record.where)


def _with_scores_from(least: float, record: Record) -> Record:
    return with_entities(record, (e for e in record.entities or () if (e.score or 0) >= least), record.error)


def _as_raw(record: Record) -> Record:
    """Drops the tokens of a record to redact, and refuses what is not a string without quoting it."""
    kind = type(record.text)
    error = None if issubclass(kind, str) else f"It is of type {kind.__name__}, and not a string."
    return with_text(record, record.text, record.error or error)


def in_chunks(records: Iterable[Record], more_waiting: Callable[[], bool] = lambda: True) -> Iterator[list[Record]]:
    """Yields as many records at a time as are worth batching together."""
    chunk: list[Record] = []
    characters = 0
    for record in records:
        chunk.append(record)
        characters += len(record.text)
        if characters >= _CHUNK_CHARACTERS or len(chunk) >= _CHUNK_RECORDS or not more_waiting():
            yield chunk
            chunk = []
            characters = 0
    yield chunk


def _raise_first(errors: Iterable[str | None]) -> None:
    for index, error in enumerate(errors):
        if error:
            raise UserError(f"Text {index}: {error}")
