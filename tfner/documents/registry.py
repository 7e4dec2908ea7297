"""The table of the kinds of document, and how a file's kind is chosen.

1. --format names the kind, or a labelled format. Otherwise standard input and pipes are lines of text.
2. The first row of `KINDS` that recognises the file gives its kind. Any other file is lines of text.
3. If that kind finds no texts where it expects them, and the file is certainly labelled data, it is read as that.
"""

from collections.abc import Sequence
from pathlib import Path

from tfner.core.files import suffix_of
from tfner.core.messages import UserError
from tfner.documents.base import Document
from tfner.documents.kinds.json_objects import JsonObjects
from tfner.documents.kinds.labelled import Labelled, labelled_format
from tfner.documents.kinds.plain import Lines, WholeText
from tfner.documents.kinds.tables import Arrow, Csv, Workbook
from tfner.formats.options import TextOptions

KINDS: Sequence[type[Document]] = (Arrow, Workbook, Lines, JsonObjects, Csv, WholeText)
BY_NAME = {kind.kind: kind for kind in KINDS}


def open_document(
    path: Path | None, options: TextOptions, rewritten: Sequence[str] = (), *, expects_labels: bool = False
) -> Document:
    """Returns a file, or standard input for None, as its kind of document.

    With `expects_labels`, a `.txt` file may be labelled data too, and labels may be markup within prose. Reading those
    changes the text, so leave it off for tagging.
    """
    if options.format in BY_NAME:
        return BY_NAME[options.format](path, options, rewritten)
    if options.format != "auto":
        if path is None:
            raise UserError(f"--format={options.format} cannot read standard input. Name the file with --input.")
        return Labelled(path, options, kind=options.format)
    if path is None or not (path.is_file() or path.is_dir()):  # A pipe can be read only once.
        return Lines(path, options, rewritten)
    document = next((kind for kind in KINDS if kind.recognises(path, options)), Lines)(path, options, rewritten)
    if document.may_be_labelled() or (expects_labels and suffix_of(path) == ".txt"):
        format = labelled_format(path, options, removes_markup=expects_labels and not document.has_fields)
        if format:
            return Labelled(path, options, kind=format)
    return document


def as_one_text(document: Document) -> Document:
    """Returns lines of text as one text, and any other document as it is."""
    return WholeText(document.path, document.options, document.rewritten) if type(document) is Lines else document
