"""Cuts plain text into pieces: the whole file, or each line."""

import re
from collections.abc import Iterator
from pathlib import Path

from tfner.core.messages import UserError
from tfner.formats.options import RewriteOptions
from tfner.formats.rewriting.other_fields import OtherFields
from tfner.formats.rewriting.pieces import Piece

_MIME_ENCODED = re.compile(
    r"^content-transfer-encoding:[ \t]*(base64|quoted-printable)|=\?[\w-]+\?[bq]\?[^\s?]+\?=", re.I | re.M
)


def cut_document(lines: Iterator[str], path: Path | None, options: RewriteOptions, _: OtherFields) -> Iterator[Piece]:
    name, text = str(path or "standard input"), "".join(lines)
    if options.format == "auto" and _MIME_ENCODED.search(text):
        raise UserError(
            f"{name}: this e-mail has parts in base64 or quoted-printable, in which names would be missed. "
            "Save it as plain text, or add --format=document to redact only what is readable."
        )
    yield Piece(name, [text], "".join)


def cut_lines(lines: Iterator[str], path: Path | None, options: RewriteOptions, _: OtherFields) -> Iterator[Piece]:
    return (_line(line, f"{path or 'standard input'}:{number}") for number, line in enumerate(lines, 1))


def _line(line: str, where: str) -> Piece:
    text = line.rstrip("\r\n")
    end = line[len(text) :]
    return Piece(where, [text], lambda redacted: redacted[0] + end, blank=end)
