"""spaCy's DocBin, which spaCy itself reads and writes. It is the extra `spacy`."""

import itertools
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tfner.core.extras import import_extra
from tfner.core.files import suffix_of
from tfner.core.messages import UserError, counted, listed, log, quoted
from tfner.corpus import problems
from tfner.corpus.records import Record
from tfner.corpus.words import words_within_entities
from tfner.formats.base import Source, Target, binary_of, well_formed
from tfner.formats.containers.json_files import announce_files, first_bytes
from tfner.formats.offsets.to_records import Annotation, RawSpan, to_records

MAX_BYTES = 2_000_000_000  # When unpacked. spaCy takes about 100 bytes for each token.
_SIGNATURE = b"\xa7version"  # The first key of the packed mapping.
_MISSING = 0  # In the attribute ENT_IOB.
_CHUNK_BYTES = 16_384
_ENTITIES = "ents"  # The name that stands for `Doc.ents` among the span groups.
_CATEGORIZED = "sc"  # The span group that the span categorizer uses by default.
_UNDECIDED = "\0"  # No document has this layer, so choosing it leaves all of them unlabelled.


class _Document(NamedTuple):
    text: str
    words: list[str]
    layers: dict[str, list[RawSpan]]  # The entities and each span group, by name.
    unknown: int  # The number of words that are neither in an entity nor marked as outside one.
    where: str


def detect(path: Path) -> bool:
    if path.is_dir():
        return any(suffix_of(file) == ".spacy" for file in path.iterdir())
    try:
        return zlib.decompressobj().decompress(first_bytes(path, 4096), 16)[1:].startswith(_SIGNATURE)
    except zlib.error:
        return suffix_of(path) == ".spacy"


def read(source: Source) -> list[Record]:
    files = source.files(".spacy")
    if source.path.is_dir():
        announce_files(source.path, files)
    documents = [document for file in files for document in _documents(file)]
    names = [_ENTITIES, *sorted({name for document in documents for name in document.layers} - {_ENTITIES})]
    layer = _choose_layer(documents, names, source)
    annotations = []
    unread: dict[str, list[str]] = defaultdict(list)  # The places of each layer's spans that are not read.
    for document in documents:
        annotations.append(_annotation(document, layer))
        taken = {(span.start, span.end, "" if span.unusable else span.label) for span in annotations[-1].spans or ()}
        for name, spans in document.layers.items():
            unread[name] += [document.where for span in spans if span[:3] not in taken]
    for number, name in enumerate(names, 1):
        if unread[name]:
            lost = f"{counted(len(unread[name]), 'span')} of {quoted(name)}"
            message = f"left out {lost}, first here. --tag_column={number} reads those."
            problems.report("skipped", unread[name][0], message)
    return to_records(annotations, source)


def _documents(file: Path) -> Iterator[_Document]:
    spacy = import_extra("spacy", "spacy", f"Reading {file}")
    with file.open("rb") as opened:
        packed = opened.read()
    try:
        _check_size(packed, file)
        for number, doc in enumerate(spacy.tokens.DocBin().from_bytes(packed).get_docs(spacy.Vocab()), 1):
            layers = {
                name: [RawSpan(span.start_char, span.end_char, span.label_) for span in spans]
                for name, spans in {**doc.spans, _ENTITIES: doc.ents}.items()
            }
            unknown = doc.to_array("ENT_IOB").tolist().count(_MISSING)
            yield _Document(doc.text, [token.text for token in doc], layers, unknown, f"{file}:{number}")
    except UserError:
        raise
    except (zlib.error, ValueError, LookupError, TypeError):
        raise UserError(f"{file}: this is not a whole DocBin of spaCy. Save it again with DocBin.to_disk.") from None


def _check_size(packed: bytes, file: Path) -> None:
    unpacker = zlib.decompressobj()
    size = 0
    for start in range(0, len(packed), _CHUNK_BYTES):
        size += len(unpacker.decompress(packed[start : start + _CHUNK_BYTES]))
        if size > MAX_BYTES:
            raise UserError(f"{file} unpacks to more than the limit of {MAX_BYTES:,} bytes. Split it.")


def _choose_layer(documents: Sequence[_Document], names: Sequence[str], source: Source) -> str | None:
    """Returns the layer that --tag_column picks, or the only one with types if the usual two have none, or None."""
    asked = source.options.tag_column
    if asked and len(names) > 1:
        if asked > len(names):
            layers = ", ".join(f"{number} for {quoted(name)}" for number, name in enumerate(names, 1))
            raise UserError(f"--tag_column is {asked}, but {source.path} has no such spans. Give {layers}.")
        return names[asked - 1]
    typed = {name for each in documents for name, spans in each.layers.items() if any(span.label for span in spans)}
    if not typed or typed & {_ENTITIES, _CATEGORIZED}:
        return None
    if len(typed) > 1:
        return _UNDECIDED
    log.info(f"{source.path}: read the span group {listed(typed)}, as no document has entities.")
    return typed.pop()


def _annotation(document: _Document, layer: str | None) -> Annotation:
    """Without a `layer`, it takes the entities, or in a document that has none, the span categorizer's spans."""
    text, words, layers, unknown, where = document
    if layer is None:
        layer = _CATEGORIZED if _CATEGORIZED in layers and not layers[_ENTITIES] else _ENTITIES
    spans = layers.get(layer)
    skipped = ""
    if layer != _ENTITIES:
        spans = spans and [span if span.label else span.untyped() for span in spans]
    elif words and unknown == len(words):
        spans = None
    elif unknown:
        skipped = "some of its tokens are not annotated"
    return Annotation(text, spans, where, skipped=skipped, words=words)


def write(records: Iterable[Record], target: Target) -> None:
    spacy = import_extra("spacy", "spacy", "--to=spacy")
    vocabulary = spacy.Vocab()
    docs = spacy.tokens.DocBin(attrs=["ENT_IOB", "ENT_TYPE"])
    for record in well_formed(records, "spaCy cannot hold"):
        doc = spacy.tokens.Doc(vocabulary, *_words_and_spaces(record))
        if record.entities is not None:
            doc.set_ents([doc.char_span(entity.start, entity.end, entity.label) for entity in record.entities])
        docs.add(doc)
    binary_of(target.file).write(docs.to_bytes())


def _words_and_spaces(record: Record) -> tuple[list[str], list[bool]]:
    """Cuts the text as spaCy does: one space belongs to the word before it, and other white space is a token."""
    spans = [*words_within_entities(record), *((entity.start, entity.end) for entity in record.entities or ())]
    cuts = sorted({0, len(record.text), *itertools.chain.from_iterable(spans)})
    words: list[str] = []
    spaces: list[bool] = []
    for part in (record.text[start:end] for start, end in itertools.pairwise(cuts)):
        if words and part.startswith(" ") and not spaces[-1]:
            part = part[1:]
            spaces[-1] = True
        if part:
            words.append(part)
            spaces.append(False)
    return words, spaces
