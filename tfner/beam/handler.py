"""The model handler with which Beam's `RunInference` runs a tagger."""

import contextlib
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from apache_beam.io.filesystems import FileSystems
from apache_beam.ml.inference.base import ModelHandler, PredictionResult

from tfner.core import model_folder
from tfner.core.files import PathLike, expand_home, is_url
from tfner.core.messages import UserError
from tfner.core.process import start_tensorflow
from tfner.core.scratch import scratch_folder
from tfner.corpus.records import Record
from tfner.models.encoders.kinds import encoder_kind
from tfner.models.options import PrecisionOptions
from tfner.rules.definitions import RuleSource, read_rules
from tfner.tagging.base import ScoreOptions
from tfner.tagging.tagger import Tagger, check_model, open_tagger

_BATCH_TEXTS = 4096  # The tagger sorts a batch by length, so a large one is faster.
_BATCH_CHARACTERS = 300_000


class LoadedModel:
    """A tagger that Beam can share between processes, which pickle each call's arguments and result."""

    def __init__(self, tagger: Tagger) -> None:
        self._tagger = tagger

    def tag(self, records: list[Record], min_score: float) -> list[Record]:
        return list(self._tagger.tag_records(records, min_score=min_score))


class TaggerHandler(ModelHandler[str | Record, PredictionResult, LoadedModel]):
    """Tags texts or records. Each result's `inference` is a `Record`, with its entities or else with an error.

        results = texts | RunInference(TaggerHandler("gs://bucket/model"))

    Beam loads the model once in each worker process, and that process's threads share it. With `large_model=True`
    a machine's processes share one copy.

    Args:
        model_dir: A model's folder that every worker can read: a path, or a URL of one of Beam's file systems.
        precision: As for `tfner.load`.
        rules: Terms and patterns besides the model's own. They are read here, and travel with the handler.
        min_score: Entities that score lower are left out.
        **settings: Those of Beam's `ModelHandler`, such as `max_batch_duration_secs` for a stream.
    """

    def __init__(
        self,
        model_dir: PathLike,
        *,
        precision: str = "auto",
        rules: RuleSource | None = None,
        min_score: float = 0.0,
        **settings: Any,
    ) -> None:
        texts = settings.setdefault("max_batch_size", _BATCH_TEXTS)
        batching = {"min_batch_size": texts}
        if settings.get("batch_length_fn") is None:  # Beam batches either by length or up to a weight.
            batching |= {"max_batch_weight": _BATCH_CHARACTERS, "element_size_fn": _size}
        super().__init__(**batching | settings)
        self._model_dir = os.fspath(model_dir)
        self._precision = PrecisionOptions(precision).precision
        self._rules = read_rules(rules)
        self._min_score = ScoreOptions(min_score).min_score

    def read_model(self, *, skip_weights: bool = False) -> model_folder.ModelFiles:
        """Raises `UserError` unless this machine can read the model. It needs no TensorFlow."""
        with _local_copy(self._model_dir) as folder:
            files = model_folder.read_model(folder, skip_weights=skip_weights)
            check_model(files)
            return files

    def load_model(self) -> LoadedModel:
        files = self.read_model()
        start_tensorflow(encoder_kind(files.encoder_name).tagging_environment)
        return LoadedModel(open_tagger(files, self._precision, self._rules))

    def update_model_path(self, model_path: str | None = None) -> None:
        """Takes the folder or the `tfner.json` of the next model to load. Beam gives an empty path for no change."""
        if model_path:
            self._model_dir = model_path.removesuffix(f"/{model_folder.MANIFEST}")

    def run_inference(
        self, batch: Sequence[str | Record], model: LoadedModel, inference_args: dict[str, Any] | None = None
    ) -> list[PredictionResult]:
        tagged = model.tag([_as_record(example) for example in batch], self._min_score)
        pairs = zip(batch, tagged, strict=True)
        return [PredictionResult(example, record, model_id=self._model_dir) for example, record in pairs]

    def get_num_bytes(self, batch: Sequence[str | Record]) -> int:
        """Counts characters for Beam's metrics. By default, it would pickle each batch to measure it."""
        return sum(map(_size, batch))


def _as_record(example: Any) -> Record:
    """A value that is no string, such as a table's null, is refused by itself and does not fail its batch."""
    record = example if isinstance(example, Record) else Record(example)
    if isinstance(record.text, str):
        return record
    return Record("", id=record.id, error=f"It is of type {type(record.text).__name__}, and not a string.")


def _size(example: Any) -> int:
    return len(_as_record(example).text) + 1


@contextlib.contextmanager
def _local_copy(model_dir: str) -> Iterator[Path]:
    """Yields the model's folder. For a URL, that is a temporary copy of the model's files."""
    if not is_url(model_dir):
        yield expand_home(model_dir)
        return
    with scratch_folder() as folder:
        for file in list_files(f"{model_dir.rstrip('/')}/*", "--model_dir"):
            parent, name = FileSystems.split(file)
            is_wanted = name == model_folder.MANIFEST or model_folder.DATA_FILE.fullmatch(name)
            if is_wanted and parent.rstrip("/") == model_dir.rstrip("/"):
                with FileSystems.open(file) as source, (folder / name).open("wb") as copy:
                    shutil.copyfileobj(source, copy, 1 << 24)
        try:
            yield folder
        except UserError as error:
            raise UserError(str(error).replace(str(folder), model_dir)) from None


def list_files(pattern: str, flag: str) -> list[str]:
    """Returns the paths or URLs that match a pattern, in order."""
    try:
        FileSystems.get_filesystem(pattern)
    except ValueError:
        raise UserError(
            f"{flag}: Beam has no file system for {pattern}. Install its extra, such as apache-beam[gcp] for gs://."
        ) from None
    return sorted(file.path for file in FileSystems.match([pattern])[0].metadata_list)
