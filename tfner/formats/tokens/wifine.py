"""WiFiNE (Ghaddar and Langlais, 2018): Wikipedia as word ids, with its mentions in files of their own.

The layout follows third-party readers, and has not been checked against the published files.
"""

import contextlib
import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tfner.core.files import read_lines
from tfner.core.messages import UserError, counted, log, quoted
from tfner.corpus.records import Record
from tfner.corpus.schemes import Span
from tfner.formats.base import Source
from tfner.formats.tokens.to_records import Sentence, record_of_words

_NAMED = "0"  # The other kinds of mention are nouns and pronouns that refer to an entity.


class _Mention(NamedTuple):
    sentence: int
    start: int
    end: int  # It is exclusive.
    label: str  # It is empty if the name has no type.
    where: str


def detect(path: Path) -> bool:
    return (path / "Documents").is_dir() and (path / "FineNE").is_dir()


def read(source: Source) -> Iterator[Record]:
    """Streams a record for each sentence, with its named mentions under their most specific FIGER type."""
    path = source.path
    encoding = source.options.encoding
    words = _vocabulary(path / "Documents/document.vocab", encoding)
    types = _vocabulary(path / "FineNE/figer.vocab", encoding)
    untyped = overlapping = 0
    # An article and its mentions need not be in files of the same number. To SQLite, "" is a temporary file.
    with contextlib.closing(sqlite3.connect("")) as index:
        index.execute("CREATE TABLE mentions (article TEXT, mentions TEXT)")
        index.execute("CREATE INDEX by_article ON mentions (article)")
        for article, lines in _articles(path / "FineNE/FineEntity", encoding):
            named = [_mention(line, types, where) for where, line in lines if line.strip()]
            index.execute("INSERT INTO mentions VALUES (?, ?)", (article, json.dumps(list(filter(None, named)))))
        for article, lines in _articles(path / "Documents/Documents", encoding):
            by_sentence = defaultdict(list)
            for (saved,) in index.execute("SELECT mentions FROM mentions WHERE article = ?", (article,)):
                for mention in map(_Mention._make, json.loads(saved)):
                    if mention.sentence >= len(lines):
                        fault = f"article {quoted(article)} has no sentence {mention.sentence}"
                        raise UserError(f"{mention.where}: {fault}. Unpack WiFiNE again.")
                    by_sentence[mention.sentence].append(mention)
            for number, (where, line) in enumerate(lines):
                mentions = by_sentence[number]
                if not all(mention.label for mention in mentions):  # Its name would be learned as O.
                    untyped += 1
                elif line.strip() or mentions:
                    record = _record(_looked_up(line, words, where), mentions, where)
                    overlapping += len(mentions) - len(record.entities or ())
                    yield record
    if untyped or overlapping:
        log.warning(
            f"{path}: left out {counted(untyped, 'sentence')} with a name of no type, and "
            f"{counted(overlapping, 'mention')} overlapping a longer one."
        )


def _vocabulary(path: Path, encoding: str) -> list[str]:
    return [line.replace("\t", " ").partition(" ")[0] for line in read_lines(path, encoding)]


def _articles(folder: Path, encoding: str) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """Yields each article's id, with the `file:line` and the content of each of its lines."""
    for file in sorted(file for file in folder.iterdir() if not file.name.startswith(".")):
        article: tuple[str, list] | None = None
        for number, line in enumerate(read_lines(file, encoding), 1):
            if line.startswith("ID "):
                if article:
                    yield article
                article = line[3:].strip(), []
            elif article:
                article[1].append((f"{file}:{number}", line))
            elif line.strip():
                raise UserError(f"{file}:{number}: expected ID and an article's number, and found {quoted(line)}.")
        if not article:  # Otherwise the names in its articles would be learned as O.
            raise UserError(f"{file}: the file is empty. Unpack WiFiNE again.")
        yield article


def _looked_up(ids: str, vocabulary: Sequence[str], where: str) -> list[str]:
    for field in ids.split():
        if not (field.isdecimal() and int(field) < len(vocabulary)):
            raise UserError(f"{where}: {quoted(field)} is not a line number of the .vocab file. Unpack WiFiNE again.")
    return [vocabulary[int(field)] for field in ids.split()]


def _mention(line: str, types: Sequence[str], where: str) -> _Mention | None:
    fields = [field.strip() for field in line.split("\t")]
    if len(fields) < 5 or not all(map(str.isdecimal, fields[:4])):
        raise UserError(f"{where}: {quoted(line)} is not a sentence, begin, end, kind and types, separated by tabs.")
    if fields[3] != _NAMED:
        return None
    labels = (label.strip("/") for label in _looked_up(fields[4].strip("-"), types, where))
    sentence, start, end = map(int, fields[:3])
    return _Mention(sentence, start, end, max(labels, key=lambda label: label.count("/"), default=""), where)


def _record(words: list[str], mentions: Sequence[_Mention], where: str) -> Record:
    spans: list[Span] = []
    for _, start, end, label, place in sorted(mentions, key=lambda each: (each.start - each.end, each.start)):
        if not start < end <= len(words):
            raise UserError(f"{place}: words {start} to {end} are not among the {len(words)} of {where}.")
        if all(end <= span.start or span.end <= start for span in spans):
            spans.append(Span(start, end, label))
    file, _, line = where.rpartition(":")
    return record_of_words(Sentence(words, [[]], [int(line)] * len(words)), sorted(spans), " ", file)
