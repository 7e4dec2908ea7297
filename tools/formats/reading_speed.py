"""Times each reader on a million words, and measures the memory in which Parquet streams.

    python -m tools.formats.reading_speed LABELLED_FILE [--words=N] [--only=rasa,parquet]

The file is repeated to that many words in each format. A new process reads it with `tfner.read`, and must find every
entity without importing TensorFlow. The time is that process's CPU time, imports included.
"""

import csv
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet

import tfner
from tools.common.command_line import new_parser, run_tool
from tools.common.corpora import write_jsonl
from tools.common.processes import run_tfner
from tools.speed.data_commands import repeated

_READ = """import sys, time, tfner
print(sum(len(r.entities) for r in tfner.read(sys.argv[1])), time.process_time(), "tensorflow" in sys.modules)"""
_STREAM = """import os, pathlib, sys
from tools.common.internals import copy_texts
from tools.common.processes import resident_bytes
copy_texts(*map(pathlib.Path, sys.argv[1:]))
print(resident_bytes(os.getpid(), peak=True) // 2**20)"""
_STREAMED_ROWS = (100_000, 400_000)
Records = list[tfner.Record]


def _spans(record: tfner.Record, *keys: str, end: Callable[[Any], int] = lambda entity: entity.end) -> list[dict]:
    return [dict(zip(keys, (e.start, end(e), e.label), strict=True)) for e in record.entities]


def _pair(record: tfner.Record) -> list:
    return [record.text, {"entities": [[e.start, e.end, e.label] for e in record.entities]}]


def _chunks(record: tfner.Record) -> list[tuple[str, str | None]]:
    chunks, done = [], 0
    for entity in record.entities:
        chunks += [(record.text[done : entity.start], None), (entity.text, entity.label)]
        done = entity.end
    return [*chunks, (record.text[done:], None)]


def _tagged(record: tfner.Record) -> list[tuple[str, str]]:
    return [
        (word, f"{'I' if index else 'B'}-{label}" if label else "O")
        for text, label in _chunks(record)
        for index, word in enumerate(text.split())
    ]


def _gliner(record: tfner.Record) -> dict:
    words, spans = [], []
    for text, label in _chunks(record):
        spans += [[len(words), len(words) + len(text.split()) - 1, label]] * bool(label)
        words += text.split()
    return {"tokenized_text": words, "ner": spans}


def _cluener(record: tfner.Record) -> dict:
    labels: dict = {}
    for entity in record.entities:
        labels.setdefault(entity.label, {}).setdefault(entity.text, []).append([entity.start, entity.end - 1])
    return {"text": record.text, "label": labels}


def _webanno(records: Records) -> Iterable[str]:
    yield "#FORMAT=WebAnno TSV 3.3\n#T_SP=de.tudarmstadt.ukp.dkpro.core.api.ner.type.NamedEntity|value\n"
    for number, record in enumerate(records, 1):
        yield f"\n#Text={record.text}"
        for link, (text, label) in enumerate(_chunks(record), 1):
            yield from (f"{number}-1\t0-1\t{word}\t{f'{label}[{link}]' if label else '_'}" for word in text.split())


def _pubtator(records: Records) -> Iterable[str]:
    for number, record in enumerate(records):
        yield f"\n{number}|t|{record.text}\n{number}|a|"
        yield from (f"{number}\t{e.start}\t{e.end}\t{e.text}\t{e.label}" for e in record.entities)


def _marked(record: tfner.Record, mark: str) -> str:
    return "".join(mark.format(text, label) if label else text for text, label in _chunks(record))


def _lines(make: Callable[[tfner.Record], Any]) -> Callable[[Records], Iterable[str]]:
    return lambda records: (json.dumps(make(record)) for record in records)


def _inclusive(entity: tfner.Entity) -> int:
    return entity.end - 1


# fmt: off
_WRITTEN_BY_TFNER = ("rasa", "spacy", "parquet", "arrow", "xlsx", "datasets")
_LINES: dict[str, Callable[[Records], Iterable[str]]] = {
    "rasa_markdown": lambda records: ["## intent:a", *(f"- {_marked(r, '[{0}]({1})')}" for r in records)],
    "inline_xml": lambda records: (_marked(r, "<{1}>{0}</{1}>") for r in records),
    "pubtator": _pubtator,
    "webanno": _webanno,
    "spacy_pairs": lambda records: [json.dumps(list(map(_pair, records)), indent=1)],
    "spacy_python": lambda records: ["DATA = [", *(f"{tuple(_pair(r))}," for r in records), "]"],
    "ner_annotator": lambda records: [json.dumps({"classes": [], "annotations": list(map(_pair, records))})],
    "presidio": _lines(lambda r: {
        "full_text": r.text, "spans": _spans(r, "start_position", "end_position", "entity_type")}),
    "dataturks": _lines(lambda r: {"content": r.text, "annotation": [
        {"label": [s.pop("label")], "points": [s]} for s in _spans(r, "start", "end", "label", end=_inclusive)]}),
    "azure": lambda records: [json.dumps({"assets": {"utterances": [
        {"text": r.text, "entities": _spans(r, "offset", "length", "category", end=lambda e: len(e.text))}
        for r in records]}})],
    "luis": _lines(lambda r: {"text": r.text, "entities": _spans(r, "startPos", "endPos", "entity", end=_inclusive)}),
    "rasa_json": lambda records: [json.dumps({"rasa_nlu_data": {"common_examples": [
        {"text": r.text, "entities": _spans(r, "start", "end", "entity")} for r in records]}})],
    "argilla": _lines(lambda r: {"text": r.text, "annotation": _spans(r, "start", "end", "label"), "status": "Edited"}),
    "ground_truth": _lines(lambda r: {
        "source": r.text, "job": {"annotations": {"entities": _spans(r, "startOffset", "endOffset", "label")}}}),
    "snips": lambda records: [json.dumps({"Intent": [
        {"data": [{"text": text, "entity": label} for text, label in _chunks(r)]} for r in records]})],
    "cluener": _lines(_cluener),
    "gliner": _lines(_gliner),
    "spans": _lines(lambda r: {"sentence": r.text, "mentions": _spans(r, "begin", "end", "type")}),
}
# fmt: on


def write_sample(kind: str, records: Records, source: Path) -> Path:
    path = source.with_name(kind)
    if kind in _WRITTEN_BY_TFNER:
        run_tfner("convert", f"--input={source}", f"--to={kind}", f"--output={path}")
    elif kind == "sentence_csv":
        with path.open("w", newline="", encoding="utf-8") as file:
            rows = (map(list, zip(*_tagged(record), strict=True)) for record in records)
            csv.writer(file).writerows([("tokens", "tags"), *rows])
    else:
        path.write_text("\n".join(_LINES[kind](records)), encoding="utf-8")
    return path


def streaming_megabytes(records: Records, rows: int, folder: Path) -> int:
    """Returns the peak memory, on Linux, of reading and writing a Parquet file of one row group."""
    texts = [f"{records[number % len(records)].text} {number}" for number in range(rows)]
    pyarrow.parquet.write_table(pyarrow.table({"text": texts, "row": range(rows)}), folder / "in", row_group_size=rows)
    return int(subprocess.check_output([sys.executable, "-c", _STREAM, folder / "in", folder / f"{rows}.parquet"]))


def main(arguments: list[str]) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("labelled_file")
    parser.add_argument("--words", type=int, default=1_000_000)
    parser.add_argument("--only", default=",".join([*_WRITTEN_BY_TFNER, *_LINES, "sentence_csv", "memory"]))
    flags = parser.parse_args(arguments)
    records = repeated(tfner.read(flags.labelled_file), flags.words)
    entities = sum(len(record.entities) for record in records)
    print(f"{flags.words:,} words in {len(records):,} records, with {entities:,} entities")
    with tempfile.TemporaryDirectory() as folder:
        source = write_jsonl(records, Path(folder, "source.jsonl"))
        for kind in flags.only.split(","):
            if kind == "memory":
                for rows in _STREAMED_ROWS:
                    print(f"Parquet to Parquet, {rows:,} rows: {streaming_megabytes(records, rows, Path(folder))} MB")
                continue
            command = [sys.executable, "-c", _READ, write_sample(kind, records, source)]
            found, seconds, has_tensorflow = subprocess.check_output(command, text=True).split()
            faults = f", but found {found} entities" * (int(found) != entities)
            print(
                f"{kind:14}{float(seconds):5.1f} s{faults}{', with TensorFlow' * (has_tensorflow == 'True')}",
                flush=True,
            )


if __name__ == "__main__":
    run_tool(main)
