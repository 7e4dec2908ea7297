"""The interface of a document. `kinds/plain.py` has the smallest example."""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from tfner.core.files import read_lines, suffix_of
from tfner.core.outputs import open_output
from tfner.documents.fields import Fields, find_fields
from tfner.formats.options import TextOptions

Part = tuple[str, Any]  # A context, such as a column's header or a key, and the text or other value that it has.
Edit = Callable[[str, Any], Any]  # Returns the value to write for a part. It is the same object if nothing changes.
Write = Callable[[Any], object]  # Adds a block's content to an output.


class Block(NamedTuple):
    """Parts that are read and written together, such as the cells of a row. Tagging makes one record of them."""

    where: str = ""
    parts: Collection[Part] = ()
    render: Callable[[Edit], Any] = lambda _: None  # Returns the content to write, with every part edited.
    blank: Any = None  # The content that keeps its place if it is refused. With None, its whole file is refused.
    fields: Fields = Fields()  # Which parts are texts.
    is_title: bool = False  # A title is redacted, since it may name a person, but it is no record to tag.
    error: str | None = None  # Why it cannot be read.


def unchanged(content: Any) -> Block:
    """Returns a block without parts, such as a header or a closing bracket. Content of None writes nothing."""
    return Block(render=lambda _: content, fields=Fields(texts=()))


@dataclasses.dataclass
class Document:
    """A file, or standard input if `path` is None. A subclass reads one kind."""

    kind = ""  # Its name in messages. --format takes it too, if the choices in `formats/options.py` list it.
    suffixes: ClassVar[Sequence[str]] = ()
    has_fields: ClassVar[bool] = True  # Whether --text_field and --keep_columns apply.

    path: Path | None
    options: TextOptions
    # The text fields, if the document is to be written back. Then whatever cannot be written back exactly is refused,
    # and no message quotes the file.
    rewritten: Sequence[str] = ()

    @property
    def name(self) -> str:
        return str(self.path or "standard input")

    @classmethod
    def recognises(cls, path: Path, options: TextOptions) -> bool:
        """Returns whether a file is of this kind."""
        return suffix_of(path) in cls.suffixes

    def may_be_labelled(self) -> bool:
        """Returns whether this may be labelled data, whose texts only the reader of its format can give."""
        return False

    def blocks(self) -> Iterator[Block]:
        """Yields the whole file in order, in at least one block if it is `rewritten`."""
        raise NotImplementedError

    def open_output(self, output: Path | None) -> contextlib.AbstractContextManager[Write]:
        """Opens a file of the same kind, for the content of the blocks. It appears whole or not at all."""
        raise NotImplementedError

    def find_fields(self, names: Iterable[str], where: str, header: list[str] | None = None) -> Fields:
        texts = self.rewritten or [self.options.text_field]
        return find_fields(names, where, texts, self.options.id_field, header=header, may_quote=not self.rewritten)


class TextDocument(Document):
    """A document that is a text file. Its blocks' content is text, and its encoding and byte-order mark stay."""

    def split(self, lines: Iterator[str]) -> Iterator[Block]:
        """Yields the blocks in these lines, which have their ends."""
        raise NotImplementedError

    def blocks(self) -> Iterator[Block]:
        lines = read_lines(self.path, self.options.encoding, keep_ends=True, keep_mark=True)
        first = next(lines, "")
        yield unchanged("\ufeff" if first.startswith("\ufeff") else "")
        first = first.removeprefix("\ufeff")
        yield from self.split(itertools.chain([first] if first else [], lines))

    @contextlib.contextmanager
    def open_output(self, output: Path | None) -> Iterator[Write]:
        with open_output(output, self.options.encoding) as file:

            def write(content: str) -> None:
                file.write(content)
                if self.path is None:  # The sender may be waiting for each answer.
                    file.flush()

            yield write
