"""Redacts a file or a folder: cuts it into pieces, sends their texts to be redacted, and writes the pieces."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from operator import itemgetter
from pathlib import Path
from typing import Any

from tfner.core.files import HIDDEN, check_exists, read_lines, walk
from tfner.core.messages import UserError, counted, log, quoted, warn_ignored
from tfner.core.outputs import atomic_folder, open_output
from tfner.core.scratch import scratch_folder
from tfner.corpus.records import Record
from tfner.formats.base import Source
from tfner.formats.containers.arrow_files import is_saved_dataset
from tfner.formats.containers.json_files import is_zip
from tfner.formats.containers.workbooks import is_workbook
from tfner.formats.options import RewriteOptions
from tfner.formats.rewriting import objects, plain, tables, typed_tables
from tfner.formats.rewriting.destinations import check_file_output, check_folder_output
from tfner.formats.rewriting.other_fields import OtherFields
from tfner.formats.rewriting.pieces import Piece, refused, unchanged
from tfner.formats.unlabelled.texts import format_of, reason_to_skip

Redact = Callable[[Iterable[Record]], Iterator[Record]]  # Streams each record back with its text redacted, or an error.
_Cut = tuple[Path | None, Piece]  # A piece, after the file that it comes from.
_Done = tuple[Path | None, Piece, list[Record]]  # The same, and its redacted texts.

_CUTTERS = {
    "document": plain.cut_document,
    "text": plain.cut_lines,
    "csv": tables.cut_table,
    "jsonl": objects.cut_objects,
}
_TABLE_CUTTERS = {"arrow": typed_tables.cut_arrow, "workbook": typed_tables.cut_workbook}
_MAX_PIECES_AHEAD = 1000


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
        self._source, self._output, self._options = source, output, options
        self._others, self._refusals = OtherFields(), 0
        if source is not None:
            check_exists(source)
            if is_saved_dataset(source):
                raise UserError(
                    f"{source} is a saved dataset, which cannot be written back. Name an .arrow file in it."
                )
        if source is not None and source.is_dir():
            listing = list(walk(source))
            check_folder_output(source, output, overwrite=overwrite, inputs=[*dict(listing), *other_inputs])
            pieces = self._cut_folder(listing)
        else:
            kind = self._kind_of(source)
            check_file_output(source, output, kind, overwrite=overwrite, other_inputs=other_inputs)
            if kind in ("document", "text") and options.text_field != RewriteOptions().text_field:
                warn_ignored("text_field", "the input is read as plain text. --format=csv or jsonl would change that")
            pieces = ((source, piece) for piece in self._cut(source, kind))
        ahead = []
        for cut in itertools.islice(pieces, _MAX_PIECES_AHEAD):
            ahead.append(cut)
            if cut[1].texts:
                break
        self._pieces = itertools.chain(ahead, pieces)

    def run(self, redact: Redact) -> None:
        """Writes the output. If any part of the input was left out of it, a `UserError` then says so."""
        done = _redacted(self._pieces, redact)
        try:
            if self._source and self._output and self._source.is_dir():
                self._write_folder(done, self._source, self._output)
            else:
                self._write_file(done, self._source, self._output)
        finally:  # Standard output keeps the rows from before an error.
            self._others.report()
        if self._refusals:
            raise UserError(
                f"left out {counted(self._refusals, 'part')} of the input, as named above. The rest is written."
            )

    def _kind_of(self, path: Path | None) -> str:
        kind = format_of(path, self._options.for_reading())
        if kind in _TABLE_CUTTERS:
            return kind
        if kind not in _CUTTERS or (path and is_zip(path)):
            found = (
                "is a zip" if path and is_zip(path) and not is_workbook(path) else f"looks like labelled data ({kind})"
            )
            raise UserError(
                f"{path}: this {found}, which cannot be written back. Give its texts as plain text, CSV or JSONL, "
                "or name one of those with --format."
            )
        return "document" if kind == "text" and self._options.format == "auto" else kind

    def _cut(self, path: Path | None, kind: str) -> Iterator[Piece]:
        if path and kind in _TABLE_CUTTERS:
            yield from _TABLE_CUTTERS[kind](path, self._options, self._others)
            return
        lines = read_lines(path, self._options.encoding, keep_ends=True, keep_mark=True)
        first = next(lines, "")
        unmarked = first.removeprefix("\ufeff")
        yield unchanged(first[: len(first) - len(unmarked)])  # So even an empty file has a piece.
        yield from _CUTTERS[kind](itertools.chain(filter(None, [unmarked]), lines), path, self._options, self._others)

    def _cut_folder(self, listing: Iterable[tuple[Path, str | None]]) -> Iterator[_Cut]:
        for path, reason in listing:
            if reason == HIDDEN:
                log.warning(f"{path}: left out, as {reason}.")
            elif reason := reason or reason_to_skip(path):
                yield path, refused(f"{path}: {reason}.")
            else:
                try:
                    yield from ((path, piece) for piece in self._cut(path, self._kind_of(path)))
                except UserError as error:
                    yield path, refused(str(error))
                except OSError as error:
                    yield path, refused(f"{path}: cannot read it: {error.strerror}.")

    def _write_folder(self, done: Iterable[_Done], source: Path, output: Path) -> None:
        # Each file is written apart and then moved, so that a refused one leaves no empty folder with its name.
        with atomic_folder(output.resolve()) as folder, scratch_folder(folder.parent) as staging:
            count = 0
            for path, of_file in itertools.groupby(done, itemgetter(0)):
                assert path
                target = folder / path.relative_to(source)
                try:
                    self._write_file(of_file, path, staging / path.name)
                except _RefusedFileError as error:
                    self._refuse(str(error))
                    continue
                target.parent.mkdir(parents=True, exist_ok=True)
                (staging / path.name).rename(target)
                count += 1
            if not count:
                raise UserError(f"{source}: the folder has no file that tfner can redact. Name a folder of texts.")
        log.warning(f"Wrote {counted(count, 'file')} to {output}. The names of files and folders are not redacted.")

    def _write_file(self, done: Iterable[_Done], source: Path | None, output: Path | None) -> None:
        with contextlib.ExitStack() as stack:
            write = None  # It is opened after the first piece, which refuses a file that cannot be read.
            for _, piece, records in done:
                error = piece.error or next((f"{piece.where}: {r.error}" for r in records if r.error), None)
                if error and piece.blank is None:
                    raise _RefusedFileError(error)
                if error:
                    self._refuse(error)
                write = write or stack.enter_context(self._opened(source, output))
                try:
                    write(piece.blank if error else piece.render([record.text for record in records]))
                except UnicodeEncodeError as failure:  # The input's own characters fit, so this one is from redaction.
                    raise UserError(
                        f"{piece.where}: {self._options.encoding} has no {quoted(failure.object[failure.start])}. "
                        "Choose another --style, or save the input as UTF-8."
                    ) from None

    @contextlib.contextmanager
    def _opened(self, source: Path | None, output: Path | None) -> Iterator[Callable[[Any], object]]:
        """Yields a function that writes what a piece renders."""
        if source and Source(source, self._options.for_reading()).is_table:
            with typed_tables.open_table(source, output) as add_row:
                yield add_row
        else:
            with open_output(output, self._options.encoding) as file:
                # The sender on standard input may be waiting for each answer.
                yield file.write if source else lambda content: (file.write(content), file.flush())

    def _refuse(self, error: str) -> None:
        self._refusals += 1
        log.warning(f"Left out {error}")


def _redacted(cuts: Iterable[_Cut], redact: Redact) -> Iterator[_Done]:
    """Adds each piece's redacted texts. One without any sends an empty text, so that such pieces cannot pile up."""
    cuts, ahead = itertools.tee(cuts)
    results = redact(Record(text, where=piece.where) for _, piece in ahead for text in piece.texts or [""])
    for path, piece in cuts:
        records = [next(results) for _ in piece.texts or [""]]
        yield path, piece, records[: len(piece.texts)]
