"""The settings for reading and writing files."""

from tfner.core.messages import UserError, quoted
from tfner.core.settings import Options, option
from tfner.corpus.alignment import UNITS
from tfner.corpus.schemes import SCHEMES
from tfner.formats.registry import FORMATS, WRITERS

_FORMATS = sorted(name for name, format in FORMATS.items() if not format.ignores_format_flag)


class ReadOptions(Options):
    """How to read labelled data."""

    format: str = option(
        "auto",
        "Format of the input; auto recognises it, and document is one typed example per file.",
        choices=("auto", *_FORMATS),
    )
    encoding: str = option("utf-8", "Encoding of the input.")
    tag_column: int | None = option(None, "Column of the tags, from 1. Default: recognised.", least=1)
    word_column: int | None = option(None, "Column of the words, from 1. Default: recognised.", least=1)
    labels: tuple[str, ...] = option(
        (), "Names of the integer tags 0, 1, 2, ..., as in O,B-PER,I-PER; or typed types that look like links."
    )
    offset_unit: str = option("auto", "What offsets count; auto is the unit that fits.", choices=("auto", *UNITS))

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            "".encode(self.encoding)
        except (LookupError, ValueError):
            raise UserError(f"--encoding is {quoted(self.encoding)}; name one such as utf-8 or latin-1.") from None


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


class WriteOptions(Options):
    """How to write records."""

    to: str = option(
        "auto",
        "Format to write; auto is conll with a --scheme, else what the output's name says, else jsonl.",
        choices=("auto", *sorted(WRITERS)),
    )
    scheme: str = option("auto", "Scheme of a column file's tags; auto is bio.", choices=("auto", *SCHEMES))
    from_name: str = option("label", "For Label Studio: the name of the <Labels> tag.")
    to_name: str = option("text", "For Label Studio: the name of the <Text> tag.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scheme != "auto" and self.to != "auto" and not WRITERS[self.to].has_tags:
            raise UserError(f"--scheme is {self.scheme!r}, but {self.to} holds spans and no tags. Use --to=conll.")
