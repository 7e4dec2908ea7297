"""The table of formats. To add a format, write its module and add a row to `FORMATS`.

A JSON format that differs from others only in its keys needs no module, but a row in `offsets/json_tools.py`.
"""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from tfner.corpus.records import Record
from tfner.formats.base import Source, Target
from tfner.formats.containers import python_files
from tfner.formats.containers.json_files import JSON_SUFFIXES
from tfner.formats.markup import inline_xml, rasa, rasa_writing, typed
from tfner.formats.offsets import (
    brat,
    doccano,
    entity_csv,
    i2b2,
    json_shapes,
    json_tools,
    jsonl,
    label_studio,
    multiwoz,
    prodigy,
    pubtator,
)
from tfner.formats.tables import arrow_records, saved_dataset
from tfner.formats.tokens import conll, conllu, docbin, huggingface, parallel, token_csv, webanno, wifine


class Writer(NamedTuple):
    name: str  # The value of --to.
    write: Callable[[Iterable[Record], Target], None]
    suffixes: tuple[str, ...] = ()  # An output with one of these is written by the first row that lists it.
    has_tags: bool = False  # Whether --scheme applies.
    keeps_columns: bool = False  # Whether --keep_columns applies.
    holds: tuple[str, ...] = ()  # Without `keeps_columns`: which of "id", "score" and other columns it has a place for.
    is_binary: bool = False  # Whether it writes to `Target.binary`, and so needs --output.
    extra: str | None = None  # The library that it needs, which the extra of the same name installs.
    file_in_folder: str | None = None  # If the output is a folder, the file to open in it. Others go beside that.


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
    takes_unknown_objects: bool = False  # Whether it gets the objects that no row recognises.
    header_decides: bool = False  # Whether its `detect_text` outranks `detect_object` on the rows of a table.
    reads_tables: bool = False  # Whether `detect_text` applies to the rows of a workbook or another table too.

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


def _shaped(shapes: Iterable[json_shapes.Shape]) -> list[Format]:
    return [
        Format(
            shape.name,
            partial(json_shapes.read, shape),
            detect_object=partial(json_shapes.detect, shape),
            reads_folders=True,
            skips_texts=shape.drops_blank,
        )
        for shape in shapes
    ]


# fmt: off
FORMATS = {format.name: format for format in (
    Format("wifine", wifine.read, detect_path=wifine.detect, ignores_format_flag=True, streams=True),
    Format("parallel", parallel.read, detect_path=parallel.detect, streams=True, reads_folders=True,
           companions=parallel.tag_files),
    Format("brat", brat.read, detect_path=brat.detect, reads_folders=True, companions=brat.companions,
           hides_unfinished=True),
    Format("docbin", docbin.read, Writer("spacy", docbin.write, (".spacy",), is_binary=True, extra="spacy"),
           detect_path=docbin.detect, reads_folders=True),
    Format("jsonl", jsonl.read, Writer("jsonl", jsonl.write, JSON_SUFFIXES, keeps_columns=True),
           detect_object=jsonl.detect, takes_unknown_objects=True, streams=True, reads_folders=True),
    Format("multiwoz", multiwoz.read, detect_object=multiwoz.detect, reads_folders=True,
           companions=multiwoz.acts_files),
    Format("label_studio", label_studio.read,
           Writer("label_studio", label_studio.write, (".json",), holds=("id", "score")),
           detect_object=label_studio.detect, signature_key="annotation_id", reads_folders=True, skips_texts=True,
           for_predictions=label_studio.for_predictions),
    Format("label_studio_predictions", partial(label_studio.read, predictions=True), reads_folders=True),
    *_shaped(json_tools.TOOLS),
    Format("doccano", doccano.read, Writer("doccano", doccano.write, JSON_SUFFIXES, holds=("id",)),
           detect_object=doccano.detect, signature_key="Comments", reads_folders=True, skips_texts=True,
           hides_unfinished=True),
    Format("doccano_confirmed", partial(doccano.read, confirmed=True), reads_folders=True, skips_texts=True),
    Format("huggingface", huggingface.read, detect_object=huggingface.detect, streams=True, reads_folders=True,
           read_texts=partial(huggingface.read, with_tags=False)),
    Format("prodigy", prodigy.read, detect_object=prodigy.detect, signature_key="_input_hash",
           reads_folders=True, skips_texts=True),
    *_shaped(json_tools.HOME_MADE),
    Format("rasa", rasa.read, Writer("rasa", rasa_writing.write, rasa.YAML_SUFFIXES, holds=rasa_writing.HOLDS),
           detect_path=rasa.detect_folder, detect_text=rasa.detect, reads_folders=True, is_certain=rasa.is_certain,
           fallback="text"),
    Format("webanno", webanno.read, detect_path=webanno.detect_folder, detect_text=webanno.detect, reads_folders=True),
    Format("pubtator", pubtator.read, detect_text=pubtator.detect),
    Format("spacy_python", json_tools.read_python, detect_text=lambda source: python_files.holds_pairs(source.start),
           is_inline=True),
    Format("inline_xml", inline_xml.read, detect_text=inline_xml.detect, is_inline=True),
    Format("i2b2", i2b2.read, detect_path=i2b2.detect_folder, detect_text=i2b2.detect, reads_folders=True,
           is_certain=i2b2.is_certain, fallback="text"),
    Format("conllu", conllu.read, detect_text=conllu.detect, read_texts=partial(conllu.read, with_tags=False)),
    Format("entity_csv", entity_csv.read, Writer("csv", entity_csv.write, (".csv", ".tsv"), keeps_columns=True),
           detect_text=entity_csv.detect, reads_tables=True, header_decides=True,
           is_certain=entity_csv.is_certain, fallback="csv"),
    Format("token_csv", token_csv.read, detect_text=token_csv.detect, reads_tables=True,
           is_certain=token_csv.is_certain, fallback="csv"),
    Format("typed", typed.read, Writer("typed", typed.write), detect_text=typed.detect,
           is_certain=typed.is_certain, is_inline=True),
    Format("document", typed.read_documents, reads_folders=True),
    Format("conll", conll.read, Writer("conll", conll.write, (".conll", ".bio", ".iob", ".tsv"), has_tags=True),
           detect_text=lambda _: True, streams=True, is_certain=conll.is_certain),  # It matches all, so it is last.
)}
_TABLE_WRITERS = (  # What these write is read back by the rows above, since a table is only a container.
    Writer("parquet", partial(arrow_records.write, "parquet"), (".parquet",), keeps_columns=True, is_binary=True),
    Writer("arrow", partial(arrow_records.write, "file"), (".arrow", ".feather"), keeps_columns=True, is_binary=True),
    Writer("xlsx", entity_csv.write_workbook, (".xlsx",), keeps_columns=True, is_binary=True),
    Writer("datasets", saved_dataset.write, has_tags=True, keeps_columns=True, is_binary=True,
           file_in_folder=saved_dataset.DATA_FILE),
)
# fmt: on
WRITERS = {
    writer.name: writer for writer in (*(format.writer for format in FORMATS.values()), *_TABLE_WRITERS) if writer
}
