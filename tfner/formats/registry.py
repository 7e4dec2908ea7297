"""The table of formats. To add a format, write its module and add a row to `FORMATS`."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from tfner.corpus.records import Record
from tfner.formats.base import Source, Target
from tfner.formats.containers.json_files import JSON_SUFFIXES
from tfner.formats.offsets import brat, doccano, entity_csv, i2b2, jsonl, label_studio, multiwoz, prodigy, typed
from tfner.formats.tokens import conll, conllu, huggingface, parallel, token_csv, wifine


class Writer(NamedTuple):
    name: str  # The value of --to.
    write: Callable[[Iterable[Record], Target], None]
    suffixes: tuple[str, ...] = ()  # An output with one of these is written by the first row that lists it.
    has_tags: bool = False  # Whether --scheme applies.


class Format(NamedTuple):
    """A format of labelled data. One without a `detect_` function is read only if --format names it."""

    name: str  # The value of --format.
    read: Callable[[Source], Iterable[Record]]
    writer: Writer | None = None

    # Detection tries these three stages in turn. Within a stage, the first row that matches wins.
    detect_path: Callable[[Path], bool] | None = None  # Looks at the names of files.
    detect_object: Callable[[dict[str, Any]], bool] | None = None  # Looks at one JSON object.
    detect_text: Callable[[Source], bool] | None = None  # Looks at the first lines of any other file.
    signature_key: str | None = None  # A JSON key that only this tool writes. It outranks every `detect_object`.
    ignores_format_flag: bool = False  # Whether it is detected even if --format names another, and is no choice there.

    streams: bool = False  # Whether records are independent, and `read` can yield them in bounded memory.
    reads_folders: bool = False  # Whether `read` takes a folder too. Set it for every JSON format.
    companions: Callable[[Path], Iterable[Path]] = lambda _: ()  # Files beside a path that `read` may open too.
    skips_texts: bool = False  # Whether reading may skip texts of the file, or merge repeated ones.
    hides_unfinished: bool = False  # Whether a text that nobody annotated looks like one without entities.
    for_predictions: Callable[[Source, Path], str] | None = None  # Names the format to read predictions in.

    # Reading labels may change a text, so a file of texts to tag is read in this format only if `is_certain` agrees.
    is_certain: Callable[[Source], bool] = lambda _: True
    fallback: str | None = None  # How to read the file otherwise: "text" or "csv". By default its name decides.
    is_inline: bool = False  # Whether the labels are markup within prose, which a text to tag always keeps.
    read_texts: Callable[[Source], Iterable[Record]] | None = None  # Replaces `read` if that requires labels.


# fmt: off
FORMATS = {format.name: format for format in (
    Format("wifine", wifine.read, detect_path=wifine.detect, ignores_format_flag=True, streams=True),
    Format("parallel", parallel.read, detect_path=parallel.detect, streams=True, reads_folders=True,
           companions=parallel.tag_files),
    Format("brat", brat.read, detect_path=brat.detect, reads_folders=True, companions=brat.companions,
           hides_unfinished=True),
    Format("jsonl", jsonl.read, Writer("jsonl", jsonl.write, JSON_SUFFIXES), detect_object=jsonl.detect,
           streams=True, reads_folders=True),
    Format("multiwoz", multiwoz.read, detect_object=multiwoz.detect, reads_folders=True,
           companions=multiwoz.acts_files),
    Format("label_studio", label_studio.read, Writer("label_studio", label_studio.write, (".json",)),
           detect_object=label_studio.detect, signature_key="annotation_id", reads_folders=True, skips_texts=True,
           for_predictions=label_studio.for_predictions),
    Format("label_studio_predictions", partial(label_studio.read, predictions=True), reads_folders=True),
    Format("doccano", doccano.read, Writer("doccano", doccano.write, JSON_SUFFIXES),
           detect_object=doccano.detect, signature_key="Comments", reads_folders=True, skips_texts=True,
           hides_unfinished=True),
    Format("doccano_confirmed", partial(doccano.read, confirmed=True), reads_folders=True, skips_texts=True),
    Format("huggingface", huggingface.read, detect_object=huggingface.detect, streams=True, reads_folders=True,
           read_texts=partial(huggingface.read, with_tags=False)),
    Format("prodigy", prodigy.read, detect_object=prodigy.detect, signature_key="_input_hash",
           reads_folders=True, skips_texts=True),
    Format("i2b2", i2b2.read, detect_path=i2b2.detect_folder, detect_text=i2b2.detect, reads_folders=True,
           is_certain=i2b2.is_certain, fallback="text"),
    Format("conllu", conllu.read, detect_text=conllu.detect, read_texts=partial(conllu.read, with_tags=False)),
    Format("entity_csv", entity_csv.read, Writer("csv", entity_csv.write, (".csv", ".tsv")),
           detect_text=entity_csv.detect),
    Format("token_csv", token_csv.read, detect_text=token_csv.detect,
           is_certain=token_csv.is_certain, fallback="csv"),
    Format("typed", typed.read, Writer("typed", typed.write), detect_text=typed.detect,
           is_certain=typed.is_certain, is_inline=True),
    Format("document", typed.read_documents, reads_folders=True),
    Format("conll", conll.read, Writer("conll", conll.write, (".conll", ".bio", ".iob", ".tsv"), has_tags=True),
           detect_text=lambda _: True, streams=True, is_certain=conll.is_certain),  # It matches all, so it is last.
)}
# fmt: on
WRITERS = {format.writer.name: format.writer for format in FORMATS.values() if format.writer}
