"""spaCy's DocBin, which spaCy itself reads and writes. It is the extra `spacy`."""

import itertools
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from tfner.core.extras import import_extra
from tfner.core.files import SURROGATE, suffix_of
from tfner.core.messages import UserError, counted, log
from tfner.corpus.records import Record
from tfner.corpus.words import words_within_entities
from tfner.formats.base import Source, Target
from tfner.formats.containers.json_files import announce_files
from tfner.formats.offsets.to_records import Annotation, RawSpan, to_records

MAX_BYTES = 2_000_000_000  # When unpacked. spaCy takes about 100 bytes for each token.
_SIGNATURE = b"\xa7version"  # The first key of the packed mapping.
_MISSING = 0  # In the attribute ENT_IOB.


def detect(path: Path) -> bool:
    if path.is_dir():
        return any(suffix_of(file) == ".spacy" for file in path.iterdir())
    if not path.is_file():
        return False
    with path.open("rb") as file:
        try:
            return zlib.decompressobj().decompress(file.read(4096), 16)[1:].startswith(_SIGNATURE)
        except zlib.error:
            return suffix_of(path) == ".spacy"


def read(source: Source) -> list[Record]:
    files = source.files(".spacy")
    if source.path.is_dir():
        announce_files(source.path, files)
    return to_records((annotation for file in files for annotation in _annotations(file)), source)


def _annotations(file: Path) -> Iterator[Annotation]:
    spacy = import_extra("spacy", "spacy", f"Reading {file}")
    with file.open("rb") as opened:
        packed = opened.read()
    try:
        _check_size(packed, file)
        for number, doc in enumerate(spacy.tokens.DocBin().from_bytes(packed).get_docs(spacy.Vocab()), 1):
            yield _annotation(doc, f"{file}:{number}")
    except UserError:
        raise
    except (zlib.error, ValueError, LookupError, TypeError):
        raise UserError(f"{file}: this is not a whole DocBin of spaCy. Save it again with DocBin.to_disk.") from None


def _check_size(packed: bytes, file: Path) -> None:
    unpacker, size = zlib.decompressobj(), 0
    for start in range(0, len(packed), 1 << 14):
        if (size := size + len(unpacker.decompress(packed[start : start + (1 << 14)]))) > MAX_BYTES:
            raise UserError(f"{file} unpacks to more than the limit of {MAX_BYTES:,} bytes. Split it.")


def _annotation(doc: Any, where: str) -> Annotation:
    """Takes the entities, or in a document without any, the span categorizer's spans."""
    strings, rows = doc.vocab.strings, doc.to_array(["ORTH", "SPACY", "ENT_IOB"]).tolist()
    words = [strings[orth] for orth, _, _ in rows]
    text = "".join(word + " " * has_space for word, (_, has_space, _) in zip(words, rows, strict=True))
    entities, unknown = doc.ents, sum(state == _MISSING for *_, state in rows)
    uses_spans = not entities and "sc" in doc.spans
    spans = [
        RawSpan(span.start_char, span.end_char, span.label_) for span in (doc.spans["sc"] if uses_spans else entities)
    ]
    if not uses_spans and rows and unknown == len(rows):
        return Annotation(text, None, where, words=words)
    skipped = "some of its tokens are not annotated" if unknown and not uses_spans else ""
    return Annotation(text, spans, where, skipped=skipped, words=words)


def write(records: Iterable[Record], target: Target) -> None:
    spacy = import_extra("spacy", "spacy", "--to=spacy")
    vocabulary, docs, left_out = spacy.Vocab(), spacy.tokens.DocBin(attrs=["ENT_IOB", "ENT_TYPE"]), []
    for record in records:
        if SURROGATE.search(record.text):
            left_out.append(record.where)
            continue
        doc = spacy.tokens.Doc(vocabulary, *_words_and_spaces(record))
        if record.entities is not None:
            doc.set_ents([doc.char_span(entity.start, entity.end, entity.label) for entity in record.entities])
        docs.add(doc)
    target.binary.write(docs.to_bytes())
    if left_out:
        log.warning(
            f"Left out {counted(len(left_out), 'malformed text')}, which spaCy cannot hold, first {left_out[0]}."
        )


def _words_and_spaces(record: Record) -> tuple[list[str], list[bool]]:
    """Cuts the text as spaCy does: one space belongs to the word before it, and other white space is a token."""
    spans = [*words_within_entities(record), *((entity.start, entity.end) for entity in record.entities or ())]
    cuts = sorted({0, len(record.text), *itertools.chain.from_iterable(spans)})
    words: list[str] = []
    spaces: list[bool] = []
    for piece in (record.text[start:end] for start, end in itertools.pairwise(cuts)):
        if words and piece.startswith(" ") and not spaces[-1]:
            piece, spaces[-1] = piece[1:], True
        if piece:
            words.append(piece)
            spaces.append(False)
    return words, spaces
