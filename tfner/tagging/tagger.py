"""A trained model in this process. Importing this module does not import TensorFlow; opening a model does."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tfner.core import model_folder
from tfner.core.files import PathLike
from tfner.core.messages import UserError, listed, log, quoted, warn_ignored
from tfner.core.model_folder import ModelFiles
from tfner.core.process import check_not_forked, is_forked, start_tensorflow
from tfner.corpus.records import Record
from tfner.corpus.scripts import SCRIPTS
from tfner.corpus.words import PATTERNS
from tfner.models.encoders.kinds import encoder_kind
from tfner.models.options import ModelOptions, PrecisionOptions
from tfner.pretrained.quantisation import is_quantised
from tfner.rules.definitions import Rule, RuleSource, read_rules
from tfner.rules.rule_set import RuleSet
from tfner.scoring.f1 import score
from tfner.tagging.base import BaseTagger, RedactionOptions
from tfner.tagging.predictions import Predictions

if TYPE_CHECKING:
    from tfner.models.network import Network
    from tfner.tagging.finder import Decoding

Rows = Sequence[Sequence[str]]  # The words of each sentence.
UNCALIBRATED = "The model was made from names alone, so its scores are not calibrated. Examples would improve it."


class Tagger(BaseTagger):
    """Finds entities. `tfner.train` and `tfner.load` make one.

        >>> tagger = tfner.load("model")
        >>> [(entity.text, entity.label) for entity in tagger.tag(["Mira visits Oslo."])[0]]
        [('Mira', 'PER'), ('Oslo', 'LOC')]

    Attributes:
        network: The Keras model. A loaded transformer keeps packed copies of its weights, so do not change them.
        word_pattern: The regular expression that splits raw text into words.
        multiline_types: The types whose entities may cross a line end or a column gap, as some did in training.
        segmenter: A SentencePiece model in base64, which finds the words of Thai, Lao, Khmer and Myanmar. Without one,
            each of their letters is a word.
        unknown_scripts: The scripts that it cannot read, such as "Han". It finds no entity in their words.
        reads_documents: Whether it learned from texts of several lines, so that commands read a text file as one text.
        temperature: Divides the logits before they become scores. It never changes which entities are found.
        outside_bias: Is added to the logit of O when entities are chosen. Below 0 it finds more, with the same scores.
        training: The settings and results of the run that made the model.
    """

    def __init__(
        self,
        network: "Network",
        word_pattern: str,
        multiline_types: Sequence[str] = (),
        *,
        segmenter: str = "",
        unknown_scripts: Sequence[str] = (),
    ) -> None:
        from tfner.tagging.pipeline import Pipeline

        self.network, self.word_pattern = network, word_pattern
        self.multiline_types, self.unknown_scripts = tuple(multiline_types), tuple(unknown_scripts)
        self.segmenter = segmenter
        self.reads_documents = False
        self.temperature, self.outside_bias = 1.0, 0.0
        self.training: dict[str, Any] = {}
        self.rules = RuleSet()
        self.pipeline = Pipeline(network, word_pattern, multiline_types, segmenter, unknown_scripts)

    @property
    def types(self) -> tuple[str, ...]:
        """The entity types that the model has learned. Its rules may have further labels."""
        return self.network.tags.types

    @property
    def precision(self) -> str:
        """What it tags in: "float32", "bfloat16" or "int8"."""
        return self.network.encoder.precision

    @property
    def decoding(self) -> "Decoding":
        from tfner.tagging.finder import Decoding

        return Decoding(self.temperature, self.outside_bias)

    def set_rules(self, saved: RuleSet, added: Sequence[Rule] = ()) -> None:
        self.rules = saved.plus(added, self.word_pattern)
        self.pipeline.set_rules(self.rules)

    def save(self, model_dir: PathLike, *, overwrite: bool = False) -> None:
        """Writes a model folder, which appears whole or not at all."""
        model_folder.check_destination(Path(model_dir), overwrite=overwrite)
        model_folder.write_model(self.to_files(), Path(model_dir))

    def to_files(self) -> ModelFiles:
        check_not_forked()
        names = ("temperature", "outside_bias", "multiline_types", "unknown_scripts", "reads_documents", "training")
        manifest = {name: getattr(self, name) for name in names}
        splitting = next(name for name, pattern in PATTERNS.items() if pattern == self.word_pattern)
        files = self.network.to_files({"splitting": splitting, **manifest})
        return files._replace(rules=self.rules.to_json(), segmenter=self.segmenter)

    def __reduce__(self) -> tuple:
        return _unpickle, (self.to_files(), self.precision)

    def predict(self, records: Sequence[Record], logits: Sequence[np.ndarray] | None = None) -> Predictions:
        """Runs the network once, or takes each record's `logits`, to be decoded under several calibrations."""
        return Predictions(self.pipeline, records).with_logits(logits)

    def dev_f1(self, dev: Sequence[Record]) -> float:
        """Returns the F1 of a model in training, whose mistakes call for none of `evaluate`'s advice."""
        return score(dev, list(self.tag_records(dev))).f1

    def _tag_chunk(self, records: Sequence[Record]) -> list[Record]:
        return self._read(records).tag(self.decoding)

    def _redact_chunk(self, records: Sequence[Record], options: RedactionOptions) -> list[Record]:
        if unknown := [name for name in options.types if name not in self.pipeline.labels]:
            raise UserError(
                f"--types: there is no type {quoted(unknown[0])}. There are {listed(self.pipeline.labels)}."
            )
        return self._read(records).redact(self.decoding, options)

    def _read(self, records: Sequence[Record]) -> Predictions:
        predictions = Predictions(self.pipeline, records)
        if self.warns_of_unread:
            self._report_unread(records, predictions.unread_counts())
        return predictions

    def passages(self, records: Sequence[Record]) -> list[Rows]:
        """Returns the words that the encoder reads, for each passage of each record."""
        return list(Predictions(self.pipeline, records).passages())

    def words(self, records: Sequence[Record]) -> list[list[str]]:
        """Returns the words of each record's `passages` end to end, without those that stand for breaks."""
        predictions = Predictions(self.pipeline, records)
        return list(map(_without_breaks, predictions.passages(), predictions.breaks()))

    def word_states(self, rows: Rows) -> Iterator[tuple[int, np.ndarray]]:
        """Yields each row's index and the encoder's output for it, float32[words, size], from the shortest row on."""
        return self._run_in_batches(lambda _, *batch: self.pipeline.finder.states(*batch), rows)

    def marginals(self, rows: Rows, temperature: float = 1.0) -> list[np.ndarray]:
        """Returns float32[words, tags] for each row: the probability of each tag. A very long row is read in parts."""
        results = [np.zeros((len(row), len(self.network.tags)), np.float32) for row in rows]
        for number, part, values in self._marginals(rows, [[False] * len(row) for row in rows], temperature):
            results[number][part] = values
        return results

    def confidences(self, records: Sequence[Record]) -> list[list[float]]:
        """Returns the probability of the likeliest tag for each of the records' `words`, as tagging reads them."""
        predictions = self._read(records)
        passages, breaks = predictions.passages(), predictions.breaks()
        best = [[np.zeros(len(row), np.float32) for row in own] for own in passages]
        best_rows = _flattened(best)
        for number, part, values in self._marginals(_flattened(passages), _flattened(breaks), self.temperature):
            best_rows[number][part] = values.max(axis=1)
        return [list(map(float, own)) for own in map(_without_breaks, best, breaks)]

    def _marginals(
        self, rows: Rows, breaks: Sequence[Sequence[bool]], temperature: float
    ) -> Iterator[tuple[int, slice, np.ndarray]]:
        """Yields a row's index, a part of the row, and that part's marginals."""
        size = self.pipeline.finder.section_words
        places = [(n, slice(start, start + size)) for n, row in enumerate(rows) for start in range(0, len(row), size)]

        def run(indices: list[int], words: np.ndarray, lengths: np.ndarray) -> Any:
            is_break = np.concatenate([breaks[number][part] for number, part in map(places.__getitem__, indices)])
            return self.pipeline.finder.marginals(words, lengths, is_break, np.float32(temperature))

        for index, values in self._run_in_batches(run, [rows[number][part] for number, part in places]):
            yield *places[index], values

    def _run_in_batches(self, function: Callable, rows: Rows) -> Iterator[tuple[int, np.ndarray]]:
        """Calls `function(indices, words, lengths)` on rows of similar length. Yields each row's index and result."""
        check_not_forked()
        batches: list[list[int]] = []
        for index in sorted(range(len(rows)), key=lambda index: len(rows[index])):
            if not batches or (len(batches[-1]) + 1) * len(rows[index]) > self.pipeline.finder.batch_words:
                batches.append([])
            batches[-1].append(index)
        for batch in batches:
            lengths = np.array([len(rows[index]) for index in batch], np.int32)
            words = np.array(_flattened(rows[index] for index in batch), object)
            outputs = function(batch, words, lengths).numpy()
            yield from zip(batch, np.split(outputs, lengths.cumsum()[:-1]), strict=True)


def _flattened(rows: Iterable[Iterable]) -> list:
    return list(itertools.chain.from_iterable(rows))


def _without_breaks(passages: Iterable[Iterable], breaks: Iterable[Iterable[bool]]) -> list:
    return [value for value, is_break in zip(_flattened(passages), _flattened(breaks), strict=True) if not is_break]


def load(model_dir: PathLike, *, precision: str = "auto", rules: RuleSource | None = None) -> Tagger:
    """Opens the model in a folder.

    A transformer tags in float32, unless it is stored in int8 or `precision` is "bfloat16" or "int8". One that tags in
    int8 is also saved in it.
    `rules` is a file of rules or a list of dicts. They apply besides any that were saved with the model.

    >>> tfner.load("model").types
    ('LOC', 'PER')
    """
    return open_tagger(model_folder.read_model(Path(model_dir)), precision, read_rules(rules))


def open_tagger(files: ModelFiles, precision: str = "auto", rules: Sequence[Rule] = ()) -> Tagger:
    """Starts TensorFlow, and builds the tagger from the contents of its folder and any further rules."""
    manifest, precision = files.manifest, _tagging_precision(files, precision)
    check_model(files)
    start_tensorflow()
    from tfner.models.network import Network
    from tfner.models.precision import warn_if_emulated

    warn_if_emulated(precision)
    with model_folder.reporting_damage(files.path, files.flag):
        tagger = Tagger(
            Network.from_files(files, precision),
            word_pattern_of(files),
            manifest["multiline_types"],
            segmenter=files.segmenter,
            unknown_scripts=manifest["unknown_scripts"],
        )
        tagger.reads_documents = manifest["reads_documents"]
        tagger.temperature, tagger.outside_bias = manifest["temperature"], manifest.get("outside_bias", 0.0)
        tagger.training = manifest["training"]
        tagger.set_rules(RuleSet.from_json(files.rules), rules)
        if tagger.training.get("recipe") == "names" and "dev" not in tagger.training:
            log.warning(UNCALIBRATED)
    return tagger


def stored_precision(files: ModelFiles) -> str:
    return "int8" if is_quantised(files.weights) else "float32"


def _tagging_precision(files: ModelFiles, given: str) -> str:
    """Resolves `auto` to the precision that the model is stored in, whatever the machine."""
    kind, stored = encoder_kind(files.encoder_name), stored_precision(files)
    if PrecisionOptions(given).precision in ("auto", stored):
        return stored
    if kind.has_precisions and stored == "float32":
        return given
    warn_ignored(
        "precision", "the model is stored in int8" if stored == "int8" else f"{kind.title} runs only in float32"
    )
    return stored


def word_pattern_of(files: ModelFiles) -> str:
    return PATTERNS[files.manifest["splitting"]]


def check_model(files: ModelFiles) -> None:
    """Refuses a manifest that is not a tagger's. This needs no TensorFlow."""
    manifest, flag = files.manifest, files.flag
    if "pretraining" in manifest:
        raise UserError(f"{flag}: {files.path} holds an encoder without types. Give it to train or adapt as --encoder.")
    with model_folder.reporting_damage(files.path, files.flag):
        if not (manifest["types"] and ModelOptions.pick(manifest["model"])):
            raise ValueError("it has no types")
        if manifest["splitting"] not in PATTERNS:
            raise ValueError(f"it splits text into {quoted(manifest['splitting'])}")
        if unlisted := set(manifest["unknown_scripts"]) - SCRIPTS.keys():
            raise ValueError(f"it names the script {quoted(unlisted.pop())}")
        if not isinstance(manifest["reads_documents"], bool):
            raise ValueError(f"its reads_documents is {quoted(manifest['reads_documents'])}")
        if not 0 < manifest["temperature"] < math.inf:
            raise ValueError(f"its temperature is {quoted(manifest['temperature'])}")
        if not math.isfinite(bias := manifest.get("outside_bias", 0.0)):
            raise ValueError(f"its bias on O is {bias}")


def _unpickle(files: ModelFiles, precision: str) -> "Tagger | _ForkedTagger":
    """Never raises in a fork: that would kill a pool's worker, and leave the pool waiting for ever."""
    return _ForkedTagger() if is_forked() else open_tagger(files, precision)


class _ForkedTagger:
    """Stands in for a tagger that was sent to a forked process. Any use of it raises the error that says why."""

    def __getattr__(self, name: str) -> Callable[..., None]:
        if name.startswith("_"):
            raise AttributeError(name)
        return lambda *_, **__: check_not_forked()
