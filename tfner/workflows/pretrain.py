"""`tfner.pretrain`: teaches a transformer entities in general, from corpora of any size."""

import contextlib
import functools
import math
import operator
import os
import shlex
from collections.abc import Iterable
from typing import Any

from tfner.core.files import PathLike, expand_home
from tfner.core.messages import UserError, counted, listed, log
from tfner.core.model_folder import ModelFiles
from tfner.corpus.words import WORD_PATTERN, pattern_for
from tfner.formats.options import ReadOptions
from tfner.formats.reading import prefetch_first, stream_records
from tfner.pretrained.source import Pretrained, open_pretrained, reading_any_case
from tfner.pretrained.type_names import PREFIX
from tfner.recipes.base import FitResult, Request, TrainingData
from tfner.recipes.plan import PRETRAIN
from tfner.runs.run import open_run
from tfner.training.disk_shuffle import DiskShuffle
from tfner.training.examples import Examples
from tfner.training.names.label_sets import BROADER, with_broader
from tfner.workflows.lifecycle import describe_settings, open_source, start_job
from tfner.workflows.type_list import Types, read_types

# A part of the corpora holds at most the larger of these two.
_PART_SENTENCES = 2048
_PART_BATCHES = 16


def pretrain(
    train: PathLike | Iterable[PathLike],
    *,
    model_dir: PathLike,
    types: Types | None = None,
    teacher: PathLike | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Trains a transformer on corpora of any size, and saves it without types. An unfinished run resumes.

        >>> results = tfner.pretrain("corpus.jsonl", model_dir="encoder")

    Args:
        train: The labelled corpora, each with types of its own: a path, paths joined by commas, or a list.
        model_dir: A new or empty folder, which then serves as an `encoder`.
        types: With `objective="names"`, further wordings of the labels: a file, a list or a mapping.
        teacher: With that objective, an encoder that was pre-trained with it, to learn from as well.
        overwrite: Whether to replace a finished model, or an unfinished run that differs.
        **settings: The other flags of `tfner pretrain`.

    Returns:
        The run's settings, and its `history`: the loss on each part of the data.
    """
    given, (reading,) = PRETRAIN.check(settings, ReadOptions)
    plan = PRETRAIN.plan(Request(given))
    has_names = plan.settings["objective"] == "names"
    if not has_names and (types is not None or teacher is not None):
        raise UserError("--types and --teacher need --objective=names. Add that, or leave them out.")
    descriptions = read_types(types, may_repeat=True)
    if isinstance(train, str):
        train = train.split(",")
    elif isinstance(train, os.PathLike):
        train = [train]
    with open_run(model_dir, given, overwrite=overwrite) as run, contextlib.ExitStack() as stack:
        paths = [expand_home(os.fspath(run.local(name))) for name in train if name]
        if not paths:
            raise UserError("--train names no corpus. Give one or more paths, joined by commas.")
        streams = [(path, prefetch_first(stream_records(path, reading))) for path in paths]
        source = open_source(run, plan)
        assert isinstance(source, Pretrained)
        source = reading_any_case(source) if has_names else source
        teaching = None if teacher is None else _open_teacher(os.fspath(teacher), plan.settings["name_encoder"])
        label_of = with_broader if has_names else operator.attrgetter("label")
        corpora = DiskShuffle(streams, plan.settings["seed"], plan.settings["max_records"], label_of)
        stack.callback(corpora.close)
        part_size = max(_PART_SENTENCES, _PART_BATCHES * plan.settings["batch_size"])
        count = min(math.ceil(corpora.sentences / part_size), corpora.size)
        unreported = set(range(count))

        def read_part(index: int) -> list[Examples]:
            found = zip(corpora.part(index, count), corpora.types, strict=True)
            part = [Examples(records, pattern_for(records), list(own)) for records, own in found if records]
            for examples in part:
                examples.segmenter = sample.segmenter
                if index in unreported:
                    examples.report("--train", plan.model)
            unreported.discard(index)
            return part

        sample = Examples([record for records in corpora.part(0, count) for record in records], WORD_PATTERN)
        labels = [label for own in corpora.types for label in sorted(own)]
        sample.types = labels[:1] if has_names else labels  # With names, the network's own head is not used.
        data = TrainingData(
            sample,
            parts=[functools.partial(read_part, index) for index in range(count)],
            label_counts=corpora.types,
            descriptions=descriptions,
            names_head=source.names_head,
            teaching_encoder=teaching,
        )
        if unknown := descriptions.keys() - {n for label in labels for n in label.partition(":")[2].split(BROADER)}:
            log.warning(f"--types has labels that --train lacks, which are ignored: {listed(unknown)}.")
        job = start_job(run, plan, data, source, train=corpora.checksum, teacher=teaching.checksum if teaching else "")
        log.info(f"Pre-training on {counted(corpora.size, 'record')}, in {counted(count, 'part')}.")
        result = plan.recipe.fit(job)
        results = describe_settings(job, plan) | {"train": [path.name for path in paths], "records": corpora.size}
        results["history"] = [{"part": entry["epoch"], "loss": entry["loss"]} for entry in result.to_json()["history"]]
        run.finish(lambda: _to_files(result, results))
    log.info(f"Saved the encoder in {model_dir}. Give it to train or adapt as --encoder={shlex.quote(str(model_dir))}.")
    return results


def _open_teacher(name: str, name_encoder: str) -> Pretrained:
    teacher = open_pretrained(name)
    if not teacher.names_head or teacher.names_head.name_encoder != name_encoder:
        raise UserError(
            f"--teacher: {name} was not pre-trained with --objective=names and the same --name_encoder. "
            "Try --teacher=default."
        )
    return teacher


def _to_files(result: FitResult, results: dict[str, Any]) -> ModelFiles:
    files = result.tagger.network.to_files({"pretraining": results}, only_encoder=True)
    if head := result.names_head:
        files.manifest["name_encoder"] = head.name_encoder
        files.weights.update({PREFIX + name: array for name, array in head.weights.items()})
    return files
