"""Parallel files: a sentence on each line of one file, and its tags on the same line of another."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from tfner.core.files import plain_name, read_lines
from tfner.core.messages import UserError, counted, listed
from tfner.corpus.records import Record
from tfner.formats.bad_records import parse_each
from tfner.formats.base import Source
from tfner.formats.tokens.to_records import Sentence, to_records

_PAIRS = {".words": (".ner", ".tags"), "seq.in": ("seq.out",)}  # The name endings of the words and of their tags.
_FIELD = re.compile(r"[^ \t]+")


def detect(path: Path) -> bool:
    return bool(_word_files(path))


def _word_files(path: Path) -> list[Path]:
    files = path.iterdir() if path.is_dir() else [path]
    return sorted(file for file in files if plain_name(file).endswith(tuple(_PAIRS)))


def is_label_file(path: Path) -> bool:
    """Returns whether the file holds the tags of a file beside it, or the intents of SNIPS and ATIS (`label`)."""
    name = plain_name(path)
    if name != "label" and not name.endswith(tuple(itertools.chain(*_PAIRS.values()))):
        return False
    return any(name == "label" or path in tag_files(words) for words in _word_files(path.parent))


def tag_files(words: Path) -> list[Path]:
    """Returns the files beside a file of words whose names mark them as its tags."""
    name = plain_name(words)
    wanted = [name.removesuffix(end) + partner for end in _PAIRS if name.endswith(end) for partner in _PAIRS[end]]
    return sorted(file for file in words.parent.iterdir() if plain_name(file) in wanted) if wanted else []


def read(source: Source) -> Iterator[Record]:
    """Reads a pair of files, skipping the lines that are blank in both."""
    word_file, tag_file = _pair(source.path)

    def sentence(line: tuple, where: str) -> Sentence:
        number, words, tags = line
        if len(words) != len(tags):
            raise UserError(
                f"{where}: {counted(len(tags), 'tag')} for the {counted(len(words), 'word')} of "
                f"{word_file}:{number}. Give each word one tag, on the same line of the two files."
            )
        return Sentence(words, [tags], [number] * len(tags))

    columns = (map(_FIELD.findall, read_lines(file, source.options.encoding)) for file in (word_file, tag_file))
    for first, part in source.parts(itertools.zip_longest(*columns, fillvalue=[])):
        lines = [(f"{tag_file}:{number}", (number, *pair)) for number, pair in enumerate(part, first) if any(pair)]
        for where, line in lines:
            if not all(line):  # One file has lost a line, so the pairs before this one cannot be trusted either.
                sentence(line, where)
        yield from to_records(parse_each(lines, sentence), tag_file, source.options.labels)


def _pair(path: Path) -> tuple[Path, Path]:
    found = _word_files(path)
    if not found:
        raise UserError(f"{path}: expected seq.in and seq.out, or NAME.words and NAME.ner. Name a labelled file.")
    if len(found) > 1:
        raise UserError(f"{path} holds several corpora ({listed(file.name for file in found)}). Name one of them.")
    partners = tag_files(found[0])
    if not partners:
        raise UserError(f"{found[0]}: its tags are missing. Put seq.out beside seq.in, or NAME.ner beside NAME.words.")
    return found[0], partners[0]
