"""Reads the texts to tag, one at a time."""

import dataclasses
import os
from collections.abc import Iterator
from pathlib import Path

from tfner.core.files import NotTextError, check_exists, suffix_of, walk
from tfner.core.messages import UserError, log, warn_ignored
from tfner.corpus.records import Record
from tfner.documents.base import Document
from tfner.documents.kinds.labelled import Labelled, corpus_format
from tfner.documents.registry import BY_NAME, as_one_text, open_document
from tfner.formats.containers.arrow_files import is_saved_dataset
from tfner.formats.options import TextOptions
from tfner.formats.tokens import parallel


def read_texts(path: Path | None, options: TextOptions, *, may_be_labelled: bool = False) -> Iterator[Record]:
    """Yields unlabelled records from a file, a folder, or standard input if `path` is None.

    Lines, CSV, JSONL, Parquet and Arrow stream, and other data is read whole. With `may_be_labelled`, a `.txt` file may
    be a column file, and any file may be typed examples. Reading those changes the text, so leave it off for tagging.
    """
    if path is not None:
        check_exists(path)
    if path is None or not path.is_dir() or is_saved_dataset(path):
        document = open_document(path, options, expects_labels=may_be_labelled)
    elif options.format not in BY_NAME and (format := corpus_format(path, options)):
        document = Labelled(path, options, kind=format)
    else:
        yield from _read_folder(path, options)
        return
    if options.keep_columns and not document.has_fields:
        reason = f"the input is read as {document.kind}, and not as a table or JSONL with --text_field"
        warn_ignored("keep_columns", reason)
    yield from _records(document)


def _records(document: Document) -> Iterator[Record]:
    keep_columns = document.options.keep_columns and document.has_fields
    for block in document.blocks():
        if block.fields.texts and not block.is_title:
            record = block.fields.record(dict(block.parts), block.where, keep_columns=keep_columns)
            yield dataclasses.replace(record, error=block.error) if block.error else record


def _read_folder(folder: Path, options: TextOptions) -> Iterator[Record]:
    """Yields each file's records, with its path as their default id. An unreadable file gives an error record."""
    count = 0
    for path, reason in list(walk(folder)):
        name = path.relative_to(folder).as_posix()
        reason = reason or reason_to_skip(path)
        if reason:
            log.warning(f"{path}: left out, as {reason}.")
            continue
        try:
            for record in _records(as_one_text(open_document(path, options))):
                count += 1
                line = record.where.removeprefix(str(path)) if record.where.startswith(str(path)) else ""
                yield dataclasses.replace(record, id=name + line) if record.id is None else record
        except NotTextError as error:
            log.warning(f"Left out {error}")
        except UserError as error:
            count += 1
            yield Record("", id=name, error=str(error), where=str(path))
    if not count:
        raise UserError(f"{folder}: the folder has no text that tfner can read. Name a file, or a folder of texts.")


def reason_to_skip(path: Path) -> str | None:
    """Returns why a file in a folder of texts is not one of them, or None."""
    if suffix_of(path) == ".ann" or (path.suffix == ".conf" and path.with_name("annotation.conf").exists()):
        return "it holds brat's labels or settings"
    if os.path.samestat(path.stat(), os.fstat(1)):  # Reading it while it grows would never end.
        return "this command is writing to it"
    if path.name == "_SUCCESS":
        return "it only marks a finished job of Spark or Hadoop"
    if parallel.is_label_file(path):
        return "it holds the labels of a file of words"
    return None
