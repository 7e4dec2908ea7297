"""Plain text, as one text on each line or as one text in all."""

import re
from collections.abc import Iterator

from tfner.core.files import suffix_of
from tfner.core.messages import UserError
from tfner.documents.base import Block, TextDocument
from tfner.documents.fields import NO_CONTEXT

_MIME_ENCODED = re.compile(
    r"^content-transfer-encoding:[ \t]*(base64|quoted-printable)|=\?[\w-]+\?[bq]\?[^\s?]+\?=", re.I | re.M
)


class Lines(TextDocument):
    """A file with one of these `suffixes` is plain text whatever it starts with."""

    kind = "text"
    suffixes = (".txt", ".md", ".markdown", ".rst", ".eml", ".html", ".htm")
    has_fields = False

    def may_be_labelled(self) -> bool:
        return self.path is not None and suffix_of(self.path) not in self.suffixes

    def split(self, lines: Iterator[str]) -> Iterator[Block]:
        return (_line(line, f"{self.name}:{number}") for number, line in enumerate(lines, 1))


def _line(line: str, where: str) -> Block:
    text = line.rstrip("\r\n")
    end = line[len(text) :]
    return Block(where, [(NO_CONTEXT, text)], lambda edit: edit(NO_CONTEXT, text) + end, blank=end)


class WholeText(TextDocument):
    kind = "document"
    has_fields = False

    def split(self, lines: Iterator[str]) -> Iterator[Block]:
        text = "".join(lines)
        if self.rewritten and self.options.format == "auto" and _MIME_ENCODED.search(text):
            raise UserError(
                f"{self.name}: this e-mail has parts in base64 or quoted-printable, in which names would be missed. "
                "Save it as plain text, or add --format=document to redact only what is readable."
            )
        yield Block(self.name, [(NO_CONTEXT, text)], lambda edit: edit(NO_CONTEXT, text))
