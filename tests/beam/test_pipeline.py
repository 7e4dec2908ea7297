import json
import subprocess
import sys

import apache_beam as beam
import pyarrow
import pyarrow.parquet
import pytest
from apache_beam.io.filesystem import FileMetadata, FileSystem
from apache_beam.io.localfilesystem import LocalFileSystem
from apache_beam.ml.inference.base import KeyedModelHandler, ModelMetadata, RunInference
from apache_beam.testing.util import assert_that, equal_to

from tests.helpers import ROOT, as_flags, snapshot, travel
from tfner import UserError
from tfner.beam import TaggerHandler, tag_files
from tfner.beam.__main__ import main
from tfner.cli.main import run

TEXTS = [record.text for record in travel(60, seed=5)] + ["", "Zoë 👍 visits Oslo .", "a " * 500_001, None]
ROWS = [{"key": number, "body": text, "other": 1.5} for number, text in enumerate(TEXTS)]
FIELDS = {"text_field": "body", "id_field": "key"}


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def read_jsonl(folder):
    return [json.loads(line) for file in folder.glob("*.jsonl") for line in file.read_bytes().splitlines()]


def comparable(records):
    """Sorts records by their ids, and allows for the rounding that differs from batch to batch."""
    for entity in (entity for record in records for entity in record.get("entities", ())):
        entity["score"] = pytest.approx(entity["score"], abs=1e-4)
    return by_id(records)


def by_id(records):
    return sorted(records, key=lambda record: record["id"])


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def expected(model_dir, tmp_path_factory):
    """What `tfner tag` writes for the rows: the tagged records, and the refused ones."""
    rows, folder = tmp_path_factory.mktemp("rows") / "all.jsonl", tmp_path_factory.mktemp("tagged")
    write_jsonl(rows, ROWS)
    run(["tag", *as_flags(FIELDS | {"model_dir": model_dir, "input": rows, "output": folder / "all.jsonl"})])
    records = comparable(read_jsonl(folder))
    assert sum(len(record.get("entities", ())) for record in records) > 40
    return records[:-2], records[-2:]


def test_two_worker_processes_write_the_records_of_tag(model_dir, tmp_path, expected, monkeypatch, capsys):
    for part in range(4):
        write_jsonl(tmp_path / f"part-{part}.jsonl", ROWS[part::4])
    with (tmp_path / "part-2.jsonl").open("ab") as file:
        file.write(b'\n// A comment\n{"body": "cut \xff')
    (tmp_path / "part-0.jsonl").write_text((tmp_path / "part-0.jsonl").read_text().replace("1.5}", "1.5,}"))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    flags = [f"--model_dir={model_dir}", "--input=part-*.jsonl", "--output=out", "--text_field=body", "--id_field=key"]
    assert main([*flags, "--direct_num_workers=2", "--direct_running_mode=multi_processing"]) == 1
    assert "Tagged 62 texts and refused 3." in capsys.readouterr().err
    assert len(list(tmp_path.glob("out/tagged/*"))) == 2  # One from each process.
    refused = read_jsonl(tmp_path / "out/refused")
    refused.remove({"text": '{"body": "cut \\xff', "error": "The line is not a JSON object in UTF-8."})
    assert (by_id(read_jsonl(tmp_path / "out/tagged")), by_id(refused)) == expected


def test_parquet_gives_the_same_records_and_keeps_the_type_of_the_ids(model_dir, tmp_path, expected):
    schema = pyarrow.schema({"key": pyarrow.int16(), "body": pyarrow.large_string(), "other": pyarrow.float32()})
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS, schema), tmp_path / "in.parquet", row_group_size=20)
    fields = {"text_field": "Body", "id_field": "KEY"}  # As for `tag`, the case of a column does not matter.
    assert tag_files(TaggerHandler(model_dir), "in.parquet", "out", **fields) == (62, 2)
    tagged, refused = (pyarrow.parquet.read_table(tmp_path / "out" / name) for name in ("tagged", "refused"))
    assert (by_id(tagged.to_pylist()), by_id(refused.to_pylist())) == expected
    assert tagged.schema.field("id").type == pyarrow.int16()


class Bucket(LocalFileSystem):
    """A file system of Beam's, in which bucket://PATH is the local file PATH."""

    match = FileSystem.match

    @classmethod
    def scheme(cls):
        return "bucket"

    def _list(self, prefix):
        files = super()._list(prefix.removeprefix("bucket://"))
        return [FileMetadata(f"bucket://{file.path}", file.size_in_bytes) for file in files]

    def _url_dirname(self, url):
        return url.rpartition("/")[0]

    def split(self, url):
        return tuple(url.rsplit("/", 1))

    def open(self, url, *arguments):
        return super().open(url.removeprefix("bucket://"), *arguments)


class Logging(TaggerHandler):
    def load_model(self):
        print("load")
        return super().load_model()

    def run_inference(self, *arguments):
        print("batch")
        return super().run_inference(*arguments)


def test_the_handler_loads_a_url_once_and_applies_its_settings_to_keyed_texts(model_dir, tmp_path, capsys):
    rules = [{"label": "FIRM", "pattern": "Orsk Mills"}]
    handler = Logging(f"bucket://{model_dir}", rules=rules, min_score=1, max_batch_size=1)
    texts = [(1, "Orsk Mills left"), (2, "Ilse Brandt visits Varna"), (3, None)]
    with beam.Pipeline("FnApiRunner") as pipeline:
        results = pipeline | beam.Create(texts) | RunInference(KeyedModelHandler(handler))
        labels = results | beam.MapTuple(
            lambda key, r: (key, r.inference.error or [e.label for e in r.inference.entities])
        )
        assert_that(labels, equal_to([(1, ["FIRM"]), (2, []), (3, "It is of type NoneType, and not a string.")]))
    assert capsys.readouterr().out.split() == ["load", "batch", "batch", "batch"]
    with pytest.raises(UserError, match=f"bucket://{tmp_path} has no tfner.json"):
        TaggerHandler(f"bucket://{tmp_path}").read_model()


def types_found(result):
    return result.model_id, [entity.label for entity in result.inference.entities]


def test_a_shared_model_is_batched_by_length_and_refreshed(monkeypatch):
    """The first model has no rules, and the second has one for the text."""
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    old, new = (str(ROOT / "tests/stored" / name) for name in ("model-v1", "rules-v3"))
    handler = TaggerHandler(old, min_score=1, large_model=True, batch_length_fn=len, max_batch_duration_secs=60)
    with beam.Pipeline("FnApiRunner") as pipeline:
        update = pipeline | "Update" >> beam.Create([ModelMetadata(f"{new}/tfner.json", "new")])
        texts = pipeline | beam.Create(["Orsk Mills", "We met Orsk Mills" + " again" * 40])
        results = texts | RunInference(handler, model_metadata_pcoll=update)
        assert_that(results | beam.Map(types_found), equal_to([(new, ["CUSTOMER"])] * 2))


def test_an_empty_update_keeps_the_model():
    handler = TaggerHandler(ROOT / "tests/stored/model-v1")
    handler.update_model_path("")
    handler.read_model()
    handler.update_model_path("missing")
    with pytest.raises(UserError, match="missing"):
        handler.read_model()


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--input=missing/*.jsonl", "no file matches"),
        ("--input=in.*", "both Parquet and JSONL"),
        ("--input=old", "old is not a .parquet or .jsonl file"),
        ("--input=in.parquet", "this is not a Parquet file"),
        ("--input=array.json", "the first line is not a JSON object"),
        ("--text_field=body", "expected one field 'body'"),
        ("--id_field=key", "expected one field 'key'"),
        ("--output=old", "old holds files"),
        ("--output=in.jsonl", "in.jsonl is not a folder"),
        ("--model_dir=old", "old has no tfner.json"),
        ("--model_dir=unknown://model", "Beam has no file system"),
        ("--precision=half", "--precision is 'half'"),
        ("--min_score=high", "See `python -m tfner.beam --help`"),
        ("--rule=terms.csv", "has a flag --rule."),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(model_dir, tmp_path, capsys, flag, message):
    (tmp_path / "old/tagged").mkdir(parents=True)
    for name in ("in.jsonl", "in.parquet", "old/tagged/part-0.jsonl"):
        write_jsonl(tmp_path / name, [{"text": "Mira left"}])
    (tmp_path / "array.json").write_text("[]")
    before = snapshot(tmp_path)
    assert main([f"--model_dir={model_dir}", "--input", "in.jsonl", "--output=out", flag]) == 1
    assert message in capsys.readouterr().err and snapshot(tmp_path) == before


def test_without_beam_the_message_names_the_extra():
    program = (
        "import runpy, sys; sys.modules['apache_beam'] = None; runpy.run_module('tfner.beam', run_name='__main__')"
    )
    flags = ["--model_dir=model", "--input=in.jsonl", "--output=out"]
    result = subprocess.run([sys.executable, "-c", program, *flags], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 1 and "[beam]" in result.stderr and len(result.stderr.splitlines()) == 1
