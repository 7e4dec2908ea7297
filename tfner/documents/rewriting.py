"""Writes a file or a folder again with its texts redacted, and all else as it was.

It fails closed: what is refused or not understood is never written, and no message quotes it.
"""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from tfner.core.files import HIDDEN, check_exists, walk
from tfner.core.messages import UserError, counted, log, quoted, warn_ignored
from tfner.core.outputs import atomic_folder
from tfner.core.scratch import scratch_folder
from tfner.corpus.records import Record
from tfner.documents.base import Block, Document
from tfner.documents.destinations import check_file_output, check_folder_output
from tfner.documents.kinds.labelled import Labelled
from tfner.documents.other_fields import OtherFields, RedactedBlock
from tfner.documents.registry import as_one_text, open_document
from tfner.documents.texts import reason_to_skip
from tfner.formats.containers.arrow_files import is_saved_dataset
from tfner.formats.containers.cells import as_plain
from tfner.formats.options import RewriteOptions

Redact = Callable[[Iterable[Record]], Iterator[Record]]  # Streams each record back with its text redacted, or an error.
_MAX_BLOCKS_AHEAD = 1000


class _Task(NamedTuple):
    """A block to redact and write."""

    document: Document
    block: Block
    texts: list[str]
    error: str | None = None  # Why it is refused before any redaction, starting with its place.


_Done = tuple[_Task, list[Record]]  # With its redacted texts.


class _RefusedFileError(UserError):
    """Nothing of a file can be written. The other files of a folder still are."""


class Rewriting:
    """One run from an input to an output, either of which is a standard stream if it is None.

    Making it checks both, and reads up to the first text, so that most mistakes show before a model is opened.
    """

    def __init__(
        self,
        source: Path | None,
        output: Path | None,
        options: RewriteOptions,
        *,
        overwrite: bool = False,
        other_inputs: Iterable[Path] = (),
    ) -> None:
        self._source = source
        self._output = output
        self._options = options
        self._others = OtherFields()
        self._refusals = 0
        if source is not None:
            check_exists(source)
        if source is not None and source.is_dir():
            if is_saved_dataset(source):
                raise UserError(
                    f"{source} is a saved dataset, which cannot be written back. Name an .arrow file in it."
                )
            listing = dict(walk(source))
            check_folder_output(source, output, overwrite=overwrite, inputs=[*listing, *other_inputs])
            tasks = self._tasks_of_folder(listing)
        else:
            document = self._open(source)
            check_file_output(document, output, overwrite=overwrite, inputs=other_inputs)
            if not document.has_fields and options.text_field != RewriteOptions().text_field:
                warn_ignored("text_field", "the input is read as plain text. --format=csv or jsonl would change that")
            tasks = _tasks_of(document)
        self._tasks, ahead = itertools.tee(tasks)
        any(task.texts for task in itertools.islice(ahead, _MAX_BLOCKS_AHEAD))  # Reads up to the first text.

    def run(self, redact: Redact) -> None:
        """Writes the output. If any part of the input was left out of it, a `UserError` then says so."""
        done = _redacted(self._tasks, redact)
        try:
            if self._source and self._output and self._source.is_dir():
                self._write_folder(done, self._source, self._output)
            else:
                self._write_file(done, self._output)
        finally:  # Standard output keeps the rows from before an error.
            self._others.report()
        if self._refusals:
            raise UserError(
                f"left out {counted(self._refusals, 'part')} of the input, as named above. The rest is written."
            )

    def _open(self, path: Path | None) -> Document:
        document = open_document(path, self._options.for_reading(), self._options.text_field)
        if isinstance(document, Labelled):
            raise UserError(
                f"{path}: this looks like labelled data ({document.kind}), which cannot be written back. "
                "Give its texts as plain text, CSV or JSONL, or name one of those with --format."
            )
        return as_one_text(document) if self._options.format == "auto" else document

    def _tasks_of_folder(self, listing: dict[Path, str | None]) -> Iterator[_Task]:
        for path, reason in listing.items():
            if reason == HIDDEN:
                log.warning(f"{path}: left out, as {reason}.")
                continue
            try:
                reason = reason or reason_to_skip(path)
                if reason:
                    raise UserError(f"{path}: {reason}.")
                yield from _tasks_of(self._open(path))
            except (UserError, OSError) as error:
                cause = f"{path}: cannot read it: {error.strerror}." if isinstance(error, OSError) else str(error)
                yield _Task(Document(path, self._options.for_reading()), Block(), [], cause)

    def _write_folder(self, done: Iterable[_Done], source: Path, output: Path) -> None:
        # Each file is written apart and then moved, so that a refused one leaves no empty folder with its name.
        with atomic_folder(output.resolve()) as folder, scratch_folder(folder.parent) as staging:
            count = 0
            for path, of_file in itertools.groupby(done, lambda each: each[0].document.path):
                assert path
                target = folder / path.relative_to(source)
                try:
                    self._write_file(of_file, staging / path.name)
                except _RefusedFileError as error:
                    self._refuse(str(error))
                    continue
                target.parent.mkdir(parents=True, exist_ok=True)
                (staging / path.name).rename(target)
                count += 1
            if not count:
                raise UserError(f"{source}: the folder has no file that tfner can redact. Name a folder of texts.")
        log.warning(f"Wrote {counted(count, 'file')} to {output}. The names of files and folders are not redacted.")

    def _write_file(self, done: Iterable[_Done], output: Path | None) -> None:
        with contextlib.ExitStack() as stack:
            write = None  # It is opened after the first block, which refuses a file that cannot be read.
            for (document, block, texts, error), records in done:
                error = error or next((f"{block.where}: {each.error}" for each in records if each.error), None)
                if error and block.blank is None:
                    raise _RefusedFileError(error)
                write = write or stack.enter_context(document.open_output(output))
                if error:
                    self._refuse(error)
                    content = block.blank
                else:
                    redacted = {text: record.text for text, record in zip(texts, records, strict=False)}
                    content = block.render(RedactedBlock(block.fields.texts, redacted, self._others).edit)
                try:
                    if content is not None:
                        write(content)
                except UnicodeEncodeError as failure:  # The input's own characters fit, so this one is from redaction.
                    raise UserError(
                        f"{block.where}: {self._options.encoding} has no {quoted(failure.object[failure.start])}. "
                        "Choose another --style, or save the input as UTF-8."
                    ) from None

    def _refuse(self, error: str) -> None:
        self._refusals += 1
        log.warning(f"Left out {error}")


def _tasks_of(document: Document) -> Iterator[_Task]:
    for block in document.blocks():
        texts: list[str] = []
        error = None
        for field in block.fields.texts:
            values = [as_plain(value) for context, value in block.parts if context == field]
            if not values or not all(isinstance(value, str | None) for value in values):
                error = error or f"{block.where}: {quoted(field)} is {'not a string' if values else 'missing'}."
            texts += filter(None, values)
        yield _Task(document, block, [] if error else texts, error)


def _redacted(tasks: Iterable[_Task], redact: Redact) -> Iterator[_Done]:
    """Adds each task's redacted texts. One without any sends an empty text, so that such tasks cannot pile up."""
    tasks, ahead = itertools.tee(tasks)
    results = redact(Record(text, where=task.block.where) for task in ahead for text in task.texts or [""])
    for task in tasks:
        yield task, [next(results) for _ in task.texts or [""]]
