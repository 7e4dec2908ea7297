"""The settings for reading and writing files."""

from tfner.core.messages import UserError
from tfner.core.settings import Options, option
from tfner.formats.base import ReaderOptions, WriterOptions
from tfner.formats.registry import FORMATS, WRITERS

_FORMATS = sorted(FORMATS.keys() - {"wifine"})  # That one is recognised whatever --format says.


class ReadOptions(ReaderOptions):
    """How to read labelled data."""

    format: str = option(
        "auto",
        "Format of the input; auto recognises it, and document is one typed example per file.",
        choices=("auto", *_FORMATS),
    )


class FieldOptions(Options):
    """Which fields of a table or a JSON object hold the text and the id."""

    text_field: str = option("text", "Column or JSON key that holds the text.")
    id_field: str | None = option(None, "Column or JSON key to pass on as the record's id. Default: id, if any.")


class TextOptions(FieldOptions, ReadOptions):
    """How to read text to tag."""

    format: str = option(
        "auto",
        "Format of the input; text is one text per line, and document one per file.",
        choices=("auto", "text", "csv", *_FORMATS),
    )
    keep_columns: bool = option(False, "Write the input's other columns or JSON keys with each text.")


class RewriteOptions(Options):
    """How to find the texts in a file that is to be written again."""

    format: str = option(
        "auto",
        "Format of the input; text is one text per line, and document one per file.",
        choices=("auto", "document", "text", "csv", "jsonl"),
    )
    encoding: str = option("utf-8", "Encoding of the input, and of the output.")
    text_field: tuple[str, ...] = option((), "Columns or JSON keys that hold text, as in subject,body. Default: text.")

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "text_field", self.text_field or ("text",))
        self.for_reading()

    def for_reading(self) -> TextOptions:
        """Returns the checked settings with which to read the first text field."""
        return TextOptions(format=self.format, encoding=self.encoding, text_field=self.text_field[0])


class WriteOptions(WriterOptions):
    """How to write records."""

    to: str = option(
        "auto",
        "Format to write; auto is conll with a --scheme, else what the output's name says, else jsonl.",
        choices=("auto", *sorted(WRITERS)),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scheme != "auto" and self.to != "auto" and not WRITERS[self.to].has_tags:
            raise UserError(f"--scheme is {self.scheme!r}, but {self.to} holds spans and no tags. Use --to=conll.")
