"""Checks that the output of a rewriting is of its input's kind, and that writing it loses nothing."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from tfner.core.files import is_gzip_name, suffix_of
from tfner.core.messages import UserError
from tfner.core.outputs import check_output
from tfner.documents.base import Document, TextDocument
from tfner.documents.registry import KINDS


def check_file_output(document: Document, output: Path | None, *, overwrite: bool, inputs: Iterable[Path]) -> None:
    source = document.path or Path("/dev/stdin")
    check_output(output, overwrite=overwrite, inputs=[source, *inputs])
    suffix = suffix_of(output) if output else None
    if not isinstance(document, TextDocument):
        if output is None or is_gzip_name(output) or suffix != suffix_of(source):
            raise UserError(
                f"{source} is written back as the same kind of file. Give an --output named *{source.suffix}."
            )
        return
    promised = next((kind for kind in KINDS if kind.has_fields and suffix in kind.suffixes), type(document))
    if not issubclass(promised, TextDocument):
        raise UserError(f"--output is {output}, but the input is text, and is written back as that. Change the name.")
    if promised.kind != document.kind and suffix != suffix_of(source):
        raise UserError(
            f"--output is {output}, but the input is read as {document.kind}, and is written back as that. "
            f"Change the name, or add --format={promised.kind} if that is what the input holds."
        )


def check_folder_output(source: Path, output: Path | None, *, overwrite: bool, inputs: Sequence[Path]) -> None:
    """With `overwrite`, a folder may be replaced if it could be an earlier output: the input has each of its files."""
    if output is None:
        raise UserError(f"--input: {source} is a folder. Add --output, with the name of a new folder.")
    target = output.resolve()
    folders = {source.resolve(), *(path.parent.resolve() for path in inputs if path.is_relative_to(source))}
    holds_input = any(path.resolve().is_relative_to(target) for path in (source, *inputs))
    if holds_input or folders.intersection(target.parents):
        raise UserError(f"--output: {output} holds an input of this command, or lies in one. Name another folder.")
    if not target.parent.is_dir():
        raise UserError(f"--output: the folder {output.parent} does not exist. Create it first.")
    if not target.exists():
        return
    if not target.is_dir():
        raise UserError(f"--output: {output} is a file, and --input is a folder. Name a new folder.")
    if os.path.ismount(target) or Path.cwd().is_relative_to(target):
        raise UserError(f"--output: {output} is in use, and cannot be replaced whole. Name a new folder inside it.")
    present = [path.relative_to(target) for path in target.rglob("*")]
    if present and not overwrite:
        raise UserError(f"--output: {output} is not empty. Name a new folder, or add --overwrite.")
    if foreign := next((path for path in present if not (source / path).exists()), None):
        raise UserError(f"--output: replacing {output} would lose {foreign}, which --input lacks. Name a new folder.")
