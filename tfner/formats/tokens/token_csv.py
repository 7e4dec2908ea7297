"""CSV with a word a row, and a column that tells the sentences apart."""

import re
from functools import partial

from tfner.core.messages import log
from tfner.corpus.records import Record
from tfner.corpus.schemes import OUTSIDE
from tfner.formats.base import Source
from tfner.formats.containers.csv_tables import Table, find_table, require_table
from tfner.formats.tokens.conll import HEADER_TAG, HEADER_WORD, sentence_starts
from tfner.formats.tokens.conll_layout import check_column_flags
from tfner.formats.tokens.layers import with_layers
from tfner.formats.tokens.to_records import Sentence, is_tag, to_records

_DELIMITERS = ",;|"  # A file with tabs is detected as a column file.
_GROUP = re.compile(
    r"(sent(ence)?|doc(ument)?|utterance|example|text|record)[ _.-]*(#|id|idx|index|no\.?|nr|num|number)?"
)
_SYNTAX = re.compile(r"(u?pos|chunk).*")


def detect(source: Source) -> bool:
    return find_table(source.lines(keep_ends=True), source.path, partial(_is_header, source), _DELIMITERS) is not None


def is_certain(source: Source) -> bool:
    """Returns whether any cell is a tag, because a table of whole texts can have the same header."""
    return any(is_tag(cell.strip('" ')) for line in source.start for cell in re.split("[,;|]", line))


def _is_header(source: Source, header: list[str]) -> bool:
    """Rules out two columns of CSV, which are a column file, and "id,text,label", which holds whole texts."""
    words = [name for name in header if HEADER_WORD.fullmatch(name)]
    has_words = bool(words) and (words != ["text"] or any(_GROUP.fullmatch(name) for name in header if name != "text"))
    return (len(header) > 2 or source.is_table) and has_words and any(map(HEADER_TAG.fullmatch, header))


def read(source: Source) -> list[Record]:
    """Reads the table. A sentence starts at a new value in its column, or else after an empty row."""
    table = require_table(
        source.lines(keep_ends=True), source.path, partial(_is_header, source), "sentence, word and tag"
    )
    rows = list(table.rows())
    sample = [cells for _, cells in rows[:5000]]
    word, tag = _columns(table, sample, source)
    groups = [index for index, name in enumerate(table.header) if _GROUP.fullmatch(name) and index not in (word, tag)]
    numbering = table.header.index("id") if "id" in table.header else 0
    ids = [cells[numbering].strip() for _, cells in rows]
    has_gaps = not all(any(map(str.strip, cells)) for _, cells in rows[:-1])
    cuts = set() if groups or has_gaps or numbering in (word, tag) else set(sentence_starts(ids))
    if not (groups or has_gaps or cuts) and len(rows) > 100:
        log.warning(f"{table.name}: nothing splits its {len(rows):,} rows into sentences. Add a column named sentence.")
    runs: list[list[tuple[int, list[str]]]] = []
    last, is_open = [""] * len(groups), False
    for number, (line, cells) in enumerate(rows):
        if not any(map(str.strip, cells)):
            is_open = is_open and any(table.header[index].startswith(("sent", "utt")) for index in groups)
            continue
        key = [cells[index].strip() or earlier for index, earlier in zip(groups, last, strict=True)]
        if key != last or not is_open or number in cuts:
            runs.append([])
        last, is_open = key, True
        runs[-1].append((line, cells))

    def column(index: int) -> list[list[str]]:
        return [[cells[index].strip() for _, cells in run] for run in runs]

    sentences = [
        Sentence([cells[word].strip() or cells[word] for _, cells in run], tags, [line for line, _ in run])
        for run, tags in zip(runs, column(tag), strict=True)
    ]
    unchosen = () if source.options.tag_column else set(range(len(table.header))) - {word, tag}
    others = {index: column(index) for index in unchosen if _holds_tags(index, sample)}
    labels = source.options.labels
    return to_records(with_layers(sentences, tag, others, table.name, labels), table.name, labels)


def _holds_tags(index: int, rows: list[list[str]]) -> bool:
    return 2 * sum(is_tag(row[index]) for row in rows) > len(rows)


def _columns(table: Table, rows: list[list[str]], source: Source) -> tuple[int, int]:
    """Returns the word and tag columns. Prefers the last tag column with prefixed entities, and no syntax."""
    header, options = table.header, source.options
    check_column_flags(source, len(header))
    words = [index for index, name in enumerate(header) if HEADER_WORD.fullmatch(name)]
    tags = [index for index, name in enumerate(header) if HEADER_TAG.fullmatch(name)]
    word = min(words, key=lambda index: header[index] == "text")
    marking = {index for index in tags if any(row[index].strip() not in ("", OUTSIDE) for row in rows)}
    tag = max(tags, key=lambda i: (not _SYNTAX.match(header[i]), _holds_tags(i, rows), i in marking, i))
    word, tag = (options.word_column or word + 1) - 1, (options.tag_column or tag + 1) - 1
    if len(words) + len(tags) > 2 or table.line > 1:
        log.info(f"{table.name}:{table.line}: words from column {word + 1}, tags from column {tag + 1} of this header.")
    return word, tag
