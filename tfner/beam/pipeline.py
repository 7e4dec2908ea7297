"""The pipeline that tags the texts in Parquet or JSONL files, and writes files of the same kind."""

import glob
import os
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.io.filesystems import FileSystems
from apache_beam.metrics import Metrics, MetricsFilter
from apache_beam.ml.inference.base import RunInference
from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions

from tfner.beam.handler import TaggerHandler, list_files
from tfner.beam.tables import kind_of
from tfner.core.files import PathLike, expand_home, is_url
from tfner.core.messages import UserError
from tfner.core.outputs import check_is_folder_or_new

_LOCAL_RUNNER = "FnApiRunner"  # Beam's own default would download a program, Prism, which has no --direct_num_workers.


class Counts(NamedTuple):
    """The numbers of texts. Each field is also the name of a counter, and of a folder in the output."""

    tagged: int
    refused: int


def tag_files(
    handler: TaggerHandler,
    input: PathLike,
    output: PathLike,
    *,
    text_field: str = "text",
    id_field: str | None = None,
    options: PipelineOptions | None = None,
) -> Counts:
    """Runs the pipeline to its end. The records are those of `tfner tag`, in no particular order.

    Args:
        handler: The model.
        input: A file, or a pattern such as "gs://bucket/texts/*.parquet".
        output: A new or empty folder. It gets the folders `tagged` and `refused`.
        text_field: The column or key that holds the text.
        id_field: The one to pass on as each record's id. By default that is id, if there is one.
        options: Beam's options. Without a runner, the pipeline runs on this machine.
    """
    input = _as_name(input)
    output = _as_name(output)
    files = list_files(input, "--input")
    if not files:
        raise UserError(f"--input: no file matches {input}. Check the name.")
    kind, *others = set(map(kind_of, files))
    if others:
        raise UserError(f"--input: {input} matches both Parquet and JSONL files. Tag each kind by itself.")
    table = kind(files[0], text_field, id_field)
    _check_output(output)
    handler.read_model(skip_weights=True)

    options = options or PipelineOptions([])
    pipeline = beam.Pipeline(options.view_as(StandardOptions).runner or _LOCAL_RUNNER, options)
    results = table.read(pipeline, input) | RunInference(handler) | beam.Map(_route).with_outputs(*Counts._fields)
    table.write(results.tagged, FileSystems.join(output, "tagged", "part"), "entities")
    table.write(results.refused, FileSystems.join(output, "refused", "part"), "error")
    run = pipeline.run()
    run.wait_until_finish()
    counters = run.metrics().query(MetricsFilter().with_namespace("tfner"))["counters"]
    return Counts(*(sum(each.result for each in counters if each.key.metric.name == name) for name in Counts._fields))


def _as_name(path: PathLike) -> str:
    return str(path) if is_url(path) else str(expand_home(os.fspath(path)))


def _route(result: Any) -> Any:
    name = "refused" if result.inference.error else "tagged"
    Metrics.counter("tfner", name).inc()
    return beam.pvalue.TaggedOutput(name, result.inference)


def _check_output(output: str) -> None:
    """Beam would write beside the parts of an earlier run, and whoever reads the folder would get both."""
    if not is_url(output):
        check_is_folder_or_new(expand_home(output), "--output")
    if list_files(f"{glob.escape(output.rstrip('/'))}/**", "--output"):
        raise UserError(f"--output: {output} holds files. Name a new or empty folder.")
