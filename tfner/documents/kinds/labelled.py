"""Labelled data in any format, for its texts alone. It cannot be written back."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from tfner.core.files import NotTextError, rereadable, walk
from tfner.core.messages import UserError
from tfner.corpus import problems
from tfner.documents.base import Block, Document
from tfner.documents.fields import NO_CONTEXT
from tfner.formats.base import Source
from tfner.formats.containers.json_files import list_json_files
from tfner.formats.detection import BY_LINES, BY_PATH, INLINE, detect_format
from tfner.formats.markup import rasa, typed
from tfner.formats.offsets import entity_csv, i2b2
from tfner.formats.options import TextOptions
from tfner.formats.reading import read_everything
from tfner.formats.registry import FORMATS
from tfner.formats.tokens import conll, token_csv, wifine

# Reading labels may change a text. Plain text or a table of texts can look like these formats, so they need more proof.
_IS_CERTAIN = {
    "conll": conll.is_certain,
    "entity_csv": entity_csv.is_certain,
    "i2b2": i2b2.is_certain,
    "rasa": rasa.is_certain,
    "token_csv": token_csv.is_certain,
    "typed": typed.is_certain,
}


class Labelled(Document):
    """A file or a folder in the format `kind`."""

    has_fields = False
    path: Path

    def __init__(self, path: Path, options: TextOptions, kind: str) -> None:
        super().__init__(path, options)
        self.kind = kind

    def blocks(self) -> Iterator[Block]:
        with problems.collecting(), rereadable(self.path) as copy:  # Problems with the labels are not logged.
            source = Source(copy, self.options, texts_only=True)
            records = read_everything(source, FORMATS[self.kind], may_mix_splits=True)
        for record in records:
            error = None if record.text else record.error  # A bad record may have lost its text.
            yield Block(record.where, [(NO_CONTEXT, record.text), ("id", record.id)], error=error)


def has_labelled_header(path: Path, options: TextOptions) -> bool:
    """Returns whether a text file has the header of a table of entities or of words, whatever its rows hold."""
    source = Source(path, options)
    with contextlib.suppress(NotTextError):
        return entity_csv.detect(source) or token_csv.detect(source)
    return False


def spreads_texts_over_rows(path: Path, options: TextOptions) -> bool:
    """Returns whether a table certainly has an entity or a word in each row, and so not a text."""
    source = Source(path, options)
    if entity_csv.is_certain(source) or token_csv.is_certain(source):
        return True
    return not source.is_table and conll.is_certain(source)


def labelled_format(path: Path, options: TextOptions, *, removes_markup: bool) -> str | None:
    """Returns the format that a file certainly has. That of JSONL is also given to unknown objects, so it is none."""
    name = detect_format(path, options).name
    if name == "jsonl" or (name in INLINE and not removes_markup):
        return None
    return name if name not in _IS_CERTAIN or _IS_CERTAIN[name](Source(path, options)) else None


def corpus_format(folder: Path, options: TextOptions) -> str | None:
    """Returns the format of a folder whose files must be read together, such as the members' files of one export."""
    if wifine.detect(folder):
        return "wifine"
    if options.format != "auto":
        is_one_file = options.format in BY_LINES and options.format not in BY_PATH
        return None if is_one_file else options.format
    files = {path for path, reason in walk(folder) if not reason}
    if files and files == set(list_json_files(folder)):
        with contextlib.suppress(UserError):  # The files differ in their format, or one is broken.
            format = detect_format(folder, options)
            return None if format.streams else format.name
    return None
