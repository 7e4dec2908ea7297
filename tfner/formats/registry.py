"""The formats that tfner reads, and those that it writes. `detection` says which of them a given file is read as."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tfner.corpus.records import Record
from tfner.formats.base import Source, Target
from tfner.formats.containers.json_files import JSON_SUFFIXES
from tfner.formats.markup import inline_xml, rasa, rasa_writing, typed
from tfner.formats.offsets import (
    brat,
    doccano,
    entity_csv,
    i2b2,
    json_tools,
    jsonl,
    label_studio,
    multiwoz,
    prodigy,
    pubtator,
)
from tfner.formats.tables import arrow_records, saved_dataset
from tfner.formats.tokens import conll, conllu, docbin, huggingface, parallel, token_csv, webanno, wifine


class Format(NamedTuple):
    """A format of labelled data."""

    name: str  # The value of --format.
    read: Callable[[Source], Iterable[Record]]
    streams: bool = False  # Whether records are independent, and `read` can yield them in bounded memory.
    companions: Callable[[Path], Iterable[Path]] = lambda _: ()  # Files beside a path that `read` may open too.
    skips_texts: bool = False  # Whether reading may skip texts of the file, or merge repeated ones.
    hides_unfinished: bool = False  # Whether a text that nobody annotated looks like one without entities.


class Writer(NamedTuple):
    """A format of --to."""

    write: Callable[[Iterable[Record], Target], None]
    suffixes: tuple[str, ...] = ()  # An output with one of these is written by the first row that lists it.
    has_tags: bool = False  # Whether --scheme applies.
    keeps_columns: bool = False  # Whether it has a place for the input's other columns.
    holds: tuple[str, ...] = ()  # Without `keeps_columns`: which of "id", "score" and other columns it has a place for.
    is_binary: bool = False  # Whether it writes bytes, and so needs --output.


_FORMATS = (
    Format("brat", brat.read, companions=brat.companions, hides_unfinished=True),
    Format("conll", conll.read, streams=True),
    Format("conllu", conllu.read),
    Format("docbin", docbin.read),
    Format("doccano", doccano.read, skips_texts=True, hides_unfinished=True),
    Format("doccano_confirmed", partial(doccano.read, confirmed=True), skips_texts=True),
    Format("document", typed.read_documents),
    Format("entity_csv", entity_csv.read),
    Format("huggingface", huggingface.read, streams=True),
    Format("i2b2", i2b2.read),
    Format("inline_xml", inline_xml.read),
    Format("jsonl", jsonl.read, streams=True),
    Format("label_studio", label_studio.read, skips_texts=True),
    Format("label_studio_predictions", partial(label_studio.read, predictions=True)),
    Format("multiwoz", multiwoz.read, companions=multiwoz.acts_files),
    Format("parallel", parallel.read, streams=True, companions=parallel.tag_files),
    Format("prodigy", prodigy.read, skips_texts=True),
    Format("pubtator", pubtator.read),
    Format("rasa", rasa.read),
    Format("spacy_python", json_tools.read_python),
    Format("token_csv", token_csv.read),
    Format("typed", typed.read),
    Format("webanno", webanno.read),
    Format("wifine", wifine.read, streams=True),
    *(
        Format(shape.name, shape.read, skips_texts=shape.drops_blank)
        for shape in json_tools.TOOLS + json_tools.HOME_MADE
    ),
)
FORMATS = {format.name: format for format in _FORMATS}
WRITERS = {
    "jsonl": Writer(jsonl.write, JSON_SUFFIXES, keeps_columns=True),
    "label_studio": Writer(label_studio.write, (".json",), holds=("id", "score")),
    "doccano": Writer(doccano.write, JSON_SUFFIXES, holds=("id",)),
    "spacy": Writer(docbin.write, (".spacy",), is_binary=True),
    "rasa": Writer(rasa_writing.write, rasa.YAML_SUFFIXES, holds=rasa_writing.HOLDS),
    "typed": Writer(typed.write),
    "csv": Writer(entity_csv.write, (".csv", ".tsv"), keeps_columns=True),
    "conll": Writer(conll.write, (".conll", ".bio", ".iob", ".tsv"), has_tags=True),
    "xlsx": Writer(entity_csv.write_workbook, (".xlsx",), keeps_columns=True, is_binary=True),
    "parquet": Writer(partial(arrow_records.write, "parquet"), (".parquet",), keeps_columns=True, is_binary=True),
    "arrow": Writer(partial(arrow_records.write, "file"), (".arrow", ".feather"), keeps_columns=True, is_binary=True),
    "datasets": Writer(saved_dataset.write, has_tags=True, keeps_columns=True, is_binary=True),
}
