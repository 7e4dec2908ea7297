"""PubTator: an article's title and abstract, each on a line, and then a line for each mention."""

import re

from tfner.core.messages import UserError, quoted
from tfner.corpus.records import Record
from tfner.formats.bad_records import parse_each
from tfner.formats.base import Source
from tfner.formats.offsets.to_records import Annotation, RawSpan, to_records

_PASSAGE = re.compile(r"([^|\s]+) ?\| ?([ta]) ?\|(.*)", re.DOTALL)
_Lines = list[tuple[int, str]]


def detect(source: Source) -> bool:
    return _is_title(source.first_line)


def _is_title(line: str) -> bool:
    passage = _PASSAGE.match(line)
    return passage is not None and passage[2] == "t"


def read(source: Source) -> list[Record]:
    articles: list[tuple[str, _Lines]] = []
    for number, line in enumerate(source.lines(), 1):
        if line.strip():
            if not articles or _is_title(line):
                articles.append((f"{source.path}:{number}", []))
            articles[-1][1].append((number, line))
    return to_records(parse_each(articles, _article), source)


def _article(lines: _Lines, where: str) -> Annotation:
    """Offsets run over the title, one separator and the abstract. A line with a name for its start is a relation."""
    passages = []
    spans = []
    name = None
    for number, line in lines:
        cells = line.split("\t")
        passage = _PASSAGE.fullmatch(line)
        if passage:
            name = passage[1]
            passages.append(passage[3])
        elif len(cells) < 3 or cells[0].strip() != name or (cells[1].isdecimal() and len(cells) < 5):
            raise UserError(
                f"{where}: line {number}, {quoted(line)}, is no passage or mention of this article. "
                "Separate its id, start, end, text and type by tabs."
            )
        elif cells[1].strip().isdecimal():
            spans.append(RawSpan(cells[1], cells[2], cells[4], cells[3], line=number))  # type: ignore[arg-type]
    texts = [" ".join(passages).rstrip(), " ".join(map(str.rstrip, passages)).rstrip()]  # An editor may add spaces.
    checked = Annotation(texts[0], spans, where).spans or []
    text = max(texts, key=lambda text: sum(text[span.start : span.end] == span.stored for span in checked))
    return Annotation(text, [_with_quotes(span, text) for span in checked], where, name)


def _with_quotes(span: RawSpan, text: str) -> RawSpan:
    """Restores the quote marks in a mention's stored text, where PubTator has spaces."""
    found = text[span.start : span.end]
    return span._replace(stored=found) if found.replace('"', " ") == span.stored else span
