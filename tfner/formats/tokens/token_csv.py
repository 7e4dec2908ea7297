"""CSV with a word a row, and a column that tells the sentences apart."""

import itertools
import re
from collections.abc import Container

from tfner.core.messages import log
from tfner.corpus.records import Record
from tfner.corpus.schemes import OUTSIDE, is_tag
from tfner.formats.bad_records import no_header
from tfner.formats.base import Source
from tfner.formats.containers.tables import DELIMITERS, Table, is_blank
from tfner.formats.tokens.conll import HEADER_TAG, HEADER_WORD, sentence_starts
from tfner.formats.tokens.conll_layout import check_column_flags
from tfner.formats.tokens.layers import layered_records
from tfner.formats.tokens.to_records import Sentence

_DELIMITERS = ",;|"  # A file with tabs is detected as a column file.
_GROUP = re.compile(
    r"(sent(ence)?|doc(ument)?|utterance|example|text|record)[ _.-]*(#|id|idx|index|no\.?|nr|num|number)?"
)
_SYNTAX = re.compile(r"(u?pos|chunk).*")
_MAX_SAMPLE = 200  # Rows to look at, to detect the format.
_Rows = list[tuple[int, list[str]]]  # The cells of each, after its line.


def detect(source: Source) -> bool:
    return _find(source, _DELIMITERS) is not None


def is_certain(source: Source) -> bool:
    """Returns whether a cell below the header is a tag, because a table of whole texts can have the same header."""
    table = _find(source, _DELIMITERS)
    rows = itertools.islice(table.text_rows() if table else (), _MAX_SAMPLE)
    return any(is_tag(cell.strip()) for _, cells in rows for cell in cells)


def _find(source: Source, delimiters: str) -> Table | None:
    """Rules out two columns of CSV, which are a column file, and "id,text,label", which holds whole texts."""

    def is_header(header: list[str]) -> bool:
        words = list(filter(HEADER_WORD.fullmatch, header))
        has_words = any(_GROUP.fullmatch(name) for name in header if name != "text") if words == ["text"] else words
        return (len(header) > 2 or source.is_table) and bool(has_words) and any(map(HEADER_TAG.fullmatch, header))

    return source.table(is_header, delimiters)


def read(source: Source) -> list[Record]:
    table = _find(source, DELIMITERS)
    if table is None:
        raise no_header(source, "sentence, word and tag")
    rows = list(table.text_rows())
    sample = [cells for _, cells in rows[:5000]]
    word, tag = _columns(table, sample, source)
    unchosen = () if source.options.tag_column else set(range(len(table.header))) - {word, tag}
    columns = [tag, *(index for index in unchosen if _holds_tags(index, sample))]
    sentences = [
        Sentence(
            [cells[word].strip() or cells[word] for _, cells in run],
            [[cells[index].strip() for _, cells in run] for index in columns],
            [line for line, _ in run],
        )
        for run in _split(rows, table, (word, tag))
    ]
    return layered_records(sentences, columns, table.name, source.options.labels)


def _split(rows: _Rows, table: Table, taken: Container[int]) -> list[_Rows]:
    """Returns each sentence's rows. One starts at a new value in its column, or else after an empty row."""
    groups = [index for index, name in enumerate(table.header) if _GROUP.fullmatch(name) and index not in taken]
    cuts: set[int] = set()
    if not groups and not any(is_blank(cells) for _, cells in rows[:-1]):
        numbering = table.header.index("id") if "id" in table.header else 0
        if numbering not in taken:
            cuts = set(sentence_starts([cells[numbering].strip() for _, cells in rows]))
        if not cuts and len(rows) > 100:
            log.warning(
                f"{table.name}: nothing splits its {len(rows):,} rows into sentences. Add a column named sentence."
            )
    names_sentences = any(table.header[index].startswith(("sent", "utt")) for index in groups)
    runs: list[_Rows] = []
    last = [""] * len(groups)
    is_open = False
    for number, (line, cells) in enumerate(rows):
        if is_blank(cells):
            is_open = is_open and names_sentences
            continue
        key = [cells[index].strip() or earlier for index, earlier in zip(groups, last, strict=True)]
        if key != last or not is_open or number in cuts:
            runs.append([])
        runs[-1].append((line, cells))
        last = key
        is_open = True
    return runs


def _holds_tags(index: int, rows: list[list[str]]) -> bool:
    return 2 * sum(is_tag(row[index]) for row in rows) > len(rows)


def _columns(table: Table, rows: list[list[str]], source: Source) -> tuple[int, int]:
    """Returns the word and tag columns. Prefers the last tag column with prefixed entities, and no syntax."""
    header = table.header
    check_column_flags(source, len(header))
    words = [index for index, name in enumerate(header) if HEADER_WORD.fullmatch(name)]
    tags = [index for index, name in enumerate(header) if HEADER_TAG.fullmatch(name)]
    word = min(words, key=lambda index: header[index] == "text")
    marking = {index for index in tags if any(row[index].strip() not in ("", OUTSIDE) for row in rows)}
    tag = max(tags, key=lambda i: (not _SYNTAX.match(header[i]), _holds_tags(i, rows), i in marking, i))
    word = (source.options.word_column or word + 1) - 1
    tag = (source.options.tag_column or tag + 1) - 1
    if len(words) + len(tags) > 2 or table.line > 1:
        log.info(
            f"{table.name}:{table.line or 1}: words from column {word + 1}, tags from column {tag + 1} of this header."
        )
    return word, tag
