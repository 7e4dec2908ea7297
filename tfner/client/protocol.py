"""Converts records to an exported model's requests, and its outputs to entities, for any transport."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from tfner.core.messages import UserError, listed, quoted
from tfner.corpus.records import Entity, Record
from tfner.tagging.base import BaseTagger, RedactionOptions, entity_at, refusal_reason, with_entities, with_text

URL = "http://127.0.0.1:8501/v1/models/tfner"  # Where both servers have the model by default.
# The names of the signatures.
TEXT = "serving_default"
TOKENS = "tokens"
REDACT = "redact"
REFUSED = -1  # The count of a text that the model refuses.
BAD_CHOICE = -2  # The count of a text to redact with an unknown style or type.
# Only some models have these two outputs.
UNREAD = "unread"  # How many of each text's words are in a script that the model cannot read.
DOCUMENTS = "reads_documents"
MAX_BATCH_SIZE = 256  # Texts in a request, as the batching configuration allows.
BATCH_CHARACTERS = 20_000  # A few seconds' work for a transformer on a CPU.

Request = dict[str, Any]  # As the REST API takes it: the `signature_name`, and the `inputs` by name.
Outputs = dict[str, list]
_REFUSAL = "The served model refused the text."
TOKEN_VARIABLE = "TFNER_TOKEN"  # Commands read the token from the environment, as other users can see a flag.


def check_token(token: str) -> None:
    """Refuses a token that a header cannot hold, or that is short enough to guess. The message never shows it."""
    if not re.fullmatch(r"[!-~]{16,1000}", token):
        raise UserError(
            f"A token ({TOKEN_VARIABLE}) must have from 16 to 1,000 ASCII characters, and no space. "
            "`openssl rand -hex 16` makes one."
        )


class ServedTagger(BaseTagger):
    """The base of taggers that send their texts to an exported model in batches. Subclasses implement `_predict`."""

    def __init__(self, batch_size: int) -> None:
        self._batch_size = batch_size

    def _predict(self, request: Request, read: Callable[[Outputs], list[Record]]) -> list[Record]:
        """Sends one request, and returns what `read` makes of the outputs."""
        raise NotImplementedError

    def _tag_chunk(self, records: Sequence[Record]) -> list[Record]:
        results = [with_entities(record, (), refusal_reason(record)) for record in records]
        return self._in_batches(results, request_for, read_outputs)

    def _redact_chunk(self, records: Sequence[Record], options: RedactionOptions) -> list[Record]:
        results = [with_text(record, record.text, refusal_reason(record)) for record in records]
        return self._in_batches(results, partial(redaction_request, options), partial(_read_redacted, options))

    def _in_batches(self, records: list[Record], to_request: Callable, read: Callable) -> list[Record]:
        """Replaces each record that has no error by the model's answer."""

        def read_and_report(sent: list[Record], outputs: Outputs) -> list[Record]:
            self._report_unread(sent, outputs[UNREAD] if UNREAD in outputs else [0] * len(sent))
            return read(sent, outputs)

        for batch in batches(records, self._batch_size):
            sent = [records[index] for index in batch]
            results = self._predict(to_request(sent), partial(read_and_report, sent))
            for index, result in zip(batch, results, strict=True):
                records[index] = result
        return records


def batches(records: Sequence[Record], batch_size: int) -> Iterator[list[int]]:
    """Yields the indices of the records without an error, in batches of one signature and of similar length."""
    for is_raw in (True, False):
        indices = [i for i, each in enumerate(records) if not each.error and (each.tokens is None) == is_raw]
        batch: list[int] = []
        for index in sorted(indices, key=lambda index: len(records[index].text)):
            is_full = (len(batch) + 1) * len(records[index].text) > BATCH_CHARACTERS
            if batch and (is_full or len(batch) == batch_size):
                yield batch
                batch = []
            batch.append(index)
        if batch:
            yield batch


def request_for(records: Sequence[Record]) -> Request:
    """Builds the request for these records. Either all of them have tokens, or none has."""
    if records[0].tokens is None:
        return {"signature_name": TEXT, "inputs": {"text": [record.text for record in records]}}
    rows = [[record.text[start:end] for start, end in record.tokens or ()] for record in records]
    width = max(1, *map(len, rows))  # The server cannot merge an empty tensor into a batch.
    inputs = {"tokens": [row + [""] * (width - len(row)) for row in rows], "lengths": [len(row) for row in rows]}
    return {"signature_name": TOKENS, "inputs": inputs}


def redaction_request(options: RedactionOptions, records: Sequence[Record]) -> Request:
    choices = {"style": [options.style] * len(records), "types": [",".join(options.types)] * len(records)}
    return {"signature_name": REDACT, "inputs": {"text": [record.text for record in records], **choices}}


def _read_redacted(options: RedactionOptions, records: Sequence[Record], outputs: Outputs) -> list[Record]:
    if BAD_CHOICE in outputs["count"]:
        raise UserError(f"--types: the served model lacks one of {quoted(listed(options.types))}. Check the spelling.")
    if not all(isinstance(text, str) for text in outputs["text"]):
        raise TypeError("a text is not a string")
    answers = zip(records, outputs["text"], outputs["count"], strict=True)
    return [with_text(record, text, _REFUSAL if count < 0 else None) for record, text, count in answers]


def read_outputs(records: Sequence[Record], outputs: Outputs) -> list[Record]:
    """Returns the records with their entities. Bad outputs raise `ValueError`, `LookupError` or `TypeError`."""
    results = []
    columns = (outputs[name] for name in ("count", "start", "end", "label", "score"))
    for record, count, *rows in zip(records, *columns, strict=True):
        entities = [_entity(record, *(row[index] for row in rows)) for index in range(count)]
        results.append(with_entities(record, entities, _REFUSAL if count == REFUSED else None))
    return results


def _entity(record: Record, start: int, end: int, label: str, score: float) -> Entity:
    if not (0 <= start < end <= len(record.text if record.tokens is None else record.tokens) and 0 <= score <= 1):
        raise ValueError("an entity does not fit its text")
    return entity_at(record, start, end, str(label), score)
