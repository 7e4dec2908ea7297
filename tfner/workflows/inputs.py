"""Reads a run's data, and keeps what it measures apart from what it learns from.

Texts that differ only in case or white space count as the same text.
"""

import dataclasses
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from tfner.core.files import PathLike, is_text
from tfner.core.messages import UserError, counted, log, quoted
from tfner.corpus.records import Record, text_records
from tfner.corpus.splits import text_key
from tfner.documents.texts import read_texts
from tfner.formats.options import FieldOptions, ReadOptions, TextOptions
from tfner.formats.reading import Data, read_labelled

Texts = PathLike | Iterable[str | Record]


def read_held_out(
    data: Data | None,
    options: ReadOptions,
    flag: str,
    train: Sequence[Record],
    *,
    keep_shared: bool,
    needs_entities: bool = False,
) -> list[Record]:
    """Reads --dev or --test, and leaves out the texts that `train` has too.

    With `keep_shared` they stay, as they do in a benchmark's published figures. Either way, a warning counts them.
    """
    needs_entities |= flag == "--dev"
    records = [] if data is None else read_labelled(data, options, flag, needs_entities=needs_entities)
    keys = set(map(text_key, train if records else ()))
    shared = [record for record in records if text_key(record) in keys]
    if not shared:
        return records
    new = [record for record in records if text_key(record) not in keys]
    count = counted(len(records), "text")
    found = f"{flag} shares {len(shared):,} of its {count} with --train, first {shared[0].where}"
    if not any(record.entities for record in new):
        raise UserError(f"{found}, and has no other with an entity. Give texts that the model does not learn from.")
    if keep_shared:
        log.warning(f"{found}. --keep_shared scores them too, so its figures are not wholly held out.")
        return records
    log.warning(f"{found}. Only the other {len(new):,} are measured. --keep_shared scores all, as benchmarks do.")
    return new


def read_unlabeled(
    data: Texts | None, reading: ReadOptions, fields: FieldOptions, measured: Sequence[Record]
) -> list[Record]:
    """Reads --unlabeled, and leaves out the texts that the model is `measured` on. Its only --format is document."""
    if data is None:
        return []
    if isinstance(data, str | os.PathLike):
        reading = reading if reading.format == "document" else dataclasses.replace(reading, format="auto")
        options = TextOptions(**vars(reading), **vars(fields))
        records = list(read_texts(Path(data), options, may_be_labelled=True))
    else:
        records = [Record(record.text, tokens=record.tokens) for record in text_records(data, "unlabeled")]
    for record in records:
        if record.error or not is_text(record.text):
            reason = record.error or f"{quoted(record.text)} is not valid text."
            raise UserError(f"--unlabeled: {record.where}: {reason}")
    if not any(record.text.strip() for record in records):
        raise UserError("--unlabeled has no text. Give it some, or leave the flag out.")
    keys = set(map(text_key, measured))
    kept = [record for record in records if text_key(record) not in keys]
    if not any(record.text.strip() for record in kept):
        raise UserError("--unlabeled has only texts that the model is measured on. Give it others.")
    if count := len(records) - len(kept):
        log.warning(f"--unlabeled: left out {counted(count, 'text')} that the model is measured on.")
    return kept
