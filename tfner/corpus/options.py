"""Settings that settle what a file's content leaves open."""

import dataclasses

from tfner.messages import UserError, shown
from tfner.options import Options, option


@dataclasses.dataclass(frozen=True)
class ReadOptions(Options):
    """How to read labelled data."""

    format: str = option(
        "auto", "Format of the input; auto recognises it.", choices=("auto", "conll", "parallel", "jsonl")
    )
    encoding: str = option("utf-8", "Encoding of the input.")
    tag_column: int | None = option(None, "Column of the tags, from 1. Default: recognised.", least=1)
    word_column: int | None = option(None, "Column of the words, from 1. Default: recognised.", least=1)
    labels: tuple[str, ...] = option((), "Names of the integer tags 0, 1, 2, ..., as in O,B-PER,I-PER.")

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            "".encode(self.encoding)
        except (LookupError, ValueError):
            raise UserError(f"--encoding is {shown(self.encoding)}; name one such as utf-8 or latin-1.") from None


@dataclasses.dataclass(frozen=True)
class FieldOptions(Options):
    """Where a table of texts keeps them."""

    text_field: str = option("text", "CSV column or JSON key that holds the text.")
    id_field: str | None = option(None, "CSV column or JSON key to hand on as the record's id. Default: id, if any.")


@dataclasses.dataclass(frozen=True)
class TextOptions(FieldOptions, ReadOptions):
    """How to read text to tag."""

    format: str = option(
        "auto",
        "Format of the input; text is one text a line.",
        choices=("auto", "text", "csv", "jsonl", "conll", "parallel"),
    )
