"""brat's standoff files: NAME.txt has a document, and NAME.ann its spans."""

import itertools
import re
from pathlib import Path

from tfner.core.files import files_in, is_gzip_name, read_lines, suffix_of
from tfner.core.messages import UserError, quoted
from tfner.corpus.records import Record
from tfner.formats.base import Source
from tfner.formats.offsets.to_records import Annotation, RawSpan, to_records

_SPAN = re.compile(r"T\S*\s+(\S+) +([0-9]{1,12} +[0-9]{1,12}(?:;[0-9]{1,12} [0-9]{1,12})*)(?:[\t ](.*))?")
_OTHER = re.compile(r"([REAMN]\d|[*#])\S*\s.*")  # Relations, events, attributes, normalisations and notes.


def detect(path: Path) -> bool:
    if path.is_dir():
        return bool(files_in(path, ".ann"))
    return suffix_of(path) == ".ann" or (suffix_of(path) == ".txt" and _pair_of(path)[1].is_file())


def companions(path: Path) -> tuple[Path, ...]:
    return _pair_of(path) if not path.is_dir() and detect(path) else ()


def _pair_of(path: Path) -> tuple[Path, Path]:
    """Returns the .txt and the .ann file of the document that `path` belongs to. Either may be gzipped."""
    plain = path.with_suffix("") if is_gzip_name(path) else path

    def named(suffix: str) -> Path:
        file = plain.with_suffix(suffix)
        gzipped = plain.with_suffix(f"{suffix}.gz")
        return gzipped if gzipped.is_file() and not file.is_file() else file

    return named(".txt"), named(".ann")


def read(source: Source) -> list[Record]:
    """Reads one document, or all in a folder. A text without an .ann file is unlabelled."""
    pairs = dict.fromkeys(map(_pair_of, source.files(".ann", ".txt")))
    return to_records((_annotation(*pair, source) for pair in pairs), source)


def _annotation(document: Path, ann_file: Path, source: Source) -> Annotation:
    if not document.is_file():
        raise UserError(f"{ann_file}: its text is missing. Put {document.name} beside it.")
    text = "".join(read_lines(document, source.options.encoding, keep_ends=True))
    if not ann_file.is_file():
        return Annotation(text, None, f"{document}:1", source.name_of(document))
    lines = enumerate(map(str.strip, read_lines(ann_file, source.options.encoding)), 1)
    spans = [_span(line, text, ann_file, number) for number, line in lines if line and not _OTHER.fullmatch(line)]
    return Annotation(text, spans, f"{ann_file}:1", source.name_of(document))


def _span(line: str, text: str, path: Path, number: int) -> RawSpan:
    """Parses a span. brat cuts one at a line break, so fragments with only white space between them are joined."""
    match = _SPAN.fullmatch(line)
    if not match:
        raise UserError(f"{path}:{number}: {quoted(line)} is not an annotation. Write T1, a tab, and as in PER 0 4.")
    fragments = sorted([int(offset) for offset in part.split()] for part in match[2].split(";"))
    start = fragments[0][0]
    end = fragments[-1][1]
    has_gaps = any(text[first[1] : second[0]].strip() for first, second in itertools.pairwise(fragments))
    if has_gaps and (match[3] or "").split() != text[start:end].split():
        return RawSpan(start, end, match[1], line=number, unusable="it has a gap")
    return RawSpan(start, end, match[1], match[3], line=number)
