"""A trained model in this process. Importing this module does not import TensorFlow; opening a model does."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tfner.core import model_folder
from tfner.core.files import PathLike
from tfner.core.messages import UserError, listed, log, quoted, warn_ignored
from tfner.core.model_folder import ModelFiles
from tfner.core.process import check_not_forked, is_forked, start_tensorflow
from tfner.corpus.records import Record
from tfner.corpus.scripts import SCRIPTS, scripts_of_vocabulary
from tfner.corpus.words import PATTERNS
from tfner.heads.calibration import Calibration
from tfner.models.encoders.kinds import encoder_kind
from tfner.models.options import ModelOptions, PrecisionOptions
from tfner.pretrained.quantisation import is_quantised
from tfner.rules.definitions import Rule
from tfner.rules.rule_set import RuleSet
from tfner.scoring.f1 import score
from tfner.tagging.base import BaseTagger, RedactionOptions
from tfner.tagging.predictions import Decoding, Predictions, end_to_end

if TYPE_CHECKING:
    from tfner.models.network import Network
    from tfner.tagging.finder import Finder
    from tfner.tagging.pipeline import Pipeline
    from tfner.text.reading.words import Words

Rows = Sequence[Sequence[str]]  # The words of each sentence.
_LISTS_SCRIPTS = 5  # The first version of the model folder that has `unknown_scripts`.
UNCALIBRATED = "The model was made from names alone, so its scores are not calibrated. Examples would improve it."


@dataclasses.dataclass(eq=False, repr=False)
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
        rules: The terms and patterns that apply besides the model.
        training: The settings and results of the run that made the model.
    """

    network: "Network"
    word_pattern: str
    multiline_types: Sequence[str] = ()
    segmenter: str = ""
    unknown_scripts: Sequence[str] = ()
    reads_documents: bool = False
    rules: RuleSet = dataclasses.field(default_factory=RuleSet)
    training: dict[str, Any] = dataclasses.field(default_factory=dict)
    _finder: "Finder | None" = None  # `dataclasses.replace` hands it on, so that other rules need no new trace.

    def __post_init__(self) -> None:
        from tfner.tagging.finder import Finder
        from tfner.tagging.pipeline import Pipeline

        self._finder = self._finder or Finder(self.network, self.multiline_types, self.unknown_scripts)
        self._pipeline = Pipeline(self._finder, self.word_pattern, self.segmenter, self.rules)

    @property
    def pipeline(self) -> "Pipeline":
        check_not_forked()
        return self._pipeline

    @property
    def types(self) -> tuple[str, ...]:
        """The entity types that the model has learned. Its rules may have further labels."""
        return self.network.head.types

    @property
    def precision(self) -> str:
        """What it tags in: "float32", "bfloat16" or "int8"."""
        return self.network.encoder.precision

    @property
    def calibration(self) -> Calibration:
        return self.network.head.calibration

    @property
    def temperature(self) -> float:
        """Divides the logits before they become scores. It never changes which entities are found."""
        return self.calibration.temperature

    @temperature.setter
    def temperature(self, value: float) -> None:
        self.network.head.calibration = self.calibration._replace(temperature=value)

    @property
    def outside_bias(self) -> float:
        """Is added to the logit of O when entities are chosen. Below 0 it finds more, with the same scores."""
        return self.calibration.outside_bias

    @outside_bias.setter
    def outside_bias(self, value: float) -> None:
        self.network.head.calibration = self.calibration._replace(outside_bias=value)

    def save(self, model_dir: PathLike, *, overwrite: bool = False) -> None:
        """Writes a model folder, which appears whole or not at all."""
        model_folder.check_destination(Path(model_dir), overwrite=overwrite)
        model_folder.write_model(self.to_files(), Path(model_dir))

    def to_files(self) -> ModelFiles:
        check_not_forked()
        names = ("multiline_types", "unknown_scripts", "reads_documents", "training")
        manifest = {name: getattr(self, name) for name in names}
        splitting = next(name for name, pattern in PATTERNS.items() if pattern == self.word_pattern)
        files = self.network.to_files({"splitting": splitting, **manifest})
        return files._replace(rules=self.rules.to_json(), segmenter=self.segmenter)

    def __reduce__(self) -> tuple:
        return _unpickle, (self.to_files(), self.precision)

    def predict(self, records: Sequence[Record], outputs: Sequence[np.ndarray] | None = None) -> Predictions:
        """Runs the network once, or takes each record's `outputs`, to be decoded under several calibrations."""
        return Predictions(self.pipeline, records).with_outputs(outputs)

    def dev_f1(self, dev: Sequence[Record]) -> float:
        """Returns the F1 of a model in training, whose mistakes call for none of `evaluate`'s advice."""
        return score(dev, list(self.tag_records(dev))).f1

    def _tag_chunk(self, records: Sequence[Record]) -> list[Record]:
        return self._read(records).tag(Decoding(self.calibration))

    def _redact_chunk(self, records: Sequence[Record], options: RedactionOptions) -> list[Record]:
        labels = self.pipeline.labels
        for name in options.types:
            if name not in labels:
                raise UserError(f"--types: there is no type {quoted(name)}. There are {listed(labels)}.")
        return self._read(records).redact(Decoding(self.calibration), options)

    def _read(self, records: Sequence[Record]) -> Predictions:
        predictions = Predictions(self.pipeline, records)
        if self.warns_of_unread:
            self._report_unread(records, predictions.unread_counts())
        return predictions

    def passages(self, records: Sequence[Record]) -> list[list[list[str]]]:
        """Returns the words that the encoder reads, for each passage of each record."""
        return Predictions(self.pipeline, records).passages()

    def words(self, records: Sequence[Record]) -> list[list[str]]:
        """Returns the words of each record's `passages` end to end, without those that stand for breaks."""
        return Predictions(self.pipeline, records).by_word(lambda words: map(bytes.decode, words.values.numpy()))

    def confidences(self, records: Sequence[Record]) -> list[list[float]]:
        """Returns the probability of the likeliest answer for each of the records' `words`, as tagging reads them."""

        def best_of(words: "Words") -> list[float]:
            best = np.zeros(len(words.values))
            arrays = (words.values.numpy(), words.lengths.numpy(), words.is_break.numpy())
            for place, values in self.pipeline.finder.probabilities(*arrays, self.temperature):
                best[place] = values.max(axis=1)
            return best.tolist()

        return self._read(records).by_word(best_of)

    def word_states(self, rows: Rows) -> np.ndarray:
        """Returns float32[words, size]: the encoder's output for the rows' words, end to end."""
        words, lengths = end_to_end(rows)
        states = np.zeros((len(words), self.network.encoder.size), np.float32)
        for place, values in self.pipeline.finder.states(words, lengths):
            states[place] = values
        return states


def open_tagger(files: ModelFiles, precision: str = "auto", rules: Sequence[Rule] = ()) -> Tagger:
    """Starts TensorFlow, and builds the tagger from the contents of its folder and any further rules."""
    manifest = files.manifest
    precision = _tagging_precision(files, precision)
    check_model(files)
    start_tensorflow()
    from tfner.models.network import Network
    from tfner.models.precision import warn_if_emulated

    warn_if_emulated(precision)
    with model_folder.reporting_damage(files.path, files.flag):
        network = Network.from_files(files, precision)
        word_pattern = word_pattern_of(files)
        if manifest["training"].get("recipe") == "names" and "dev" not in manifest["training"]:
            log.warning(UNCALIBRATED)
        return Tagger(
            network,
            word_pattern,
            tuple(manifest["multiline_types"]),
            files.segmenter,
            unknown_scripts_of(files, network.encoder.pretrained_words),
            manifest["reads_documents"],
            RuleSet.from_json(files.rules).plus(rules, word_pattern),
            manifest["training"],
        )


def unknown_scripts_of(files: ModelFiles, vocabulary: Callable[[], Sequence[str]]) -> list[str]:
    """Returns the scripts that a stored model cannot read, given a way to list its encoder's vocabulary.

    Older formats list none. A model from names had no training text, so it reads only those of its vocabulary.
    """
    manifest = files.manifest
    is_older = manifest.get("format_version", _LISTS_SCRIPTS) < _LISTS_SCRIPTS
    if is_older and manifest["training"].get("recipe") == "names":
        return sorted(SCRIPTS.keys() - scripts_of_vocabulary(vocabulary()))
    return manifest["unknown_scripts"]


def stored_precision(files: ModelFiles) -> str:
    return "int8" if is_quantised(files.weights) else "float32"


def _tagging_precision(files: ModelFiles, given: str) -> str:
    """Resolves `auto` to the precision that the model is stored in, whatever the machine."""
    kind = encoder_kind(files.encoder_name)
    stored = stored_precision(files)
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
    manifest = files.manifest
    if "pretraining" in manifest:
        raise UserError(
            f"{files.flag}: {files.path} holds an encoder without types. Give it to train or adapt as --encoder."
        )
    with model_folder.reporting_damage(files.path, files.flag):
        if not (manifest["types"] and ModelOptions.pick(manifest["model"])):
            raise ValueError("it has no types")
        if manifest["splitting"] not in PATTERNS:
            raise ValueError(f"it splits text into {quoted(manifest['splitting'])}")
        for name in manifest["unknown_scripts"]:
            if name not in SCRIPTS:
                raise ValueError(f"it names the script {quoted(name)}")
        if not isinstance(manifest["reads_documents"], bool):
            raise ValueError(f"its reads_documents is {quoted(manifest['reads_documents'])}")
        Calibration.from_manifest(manifest)


def _unpickle(files: ModelFiles, precision: str) -> Tagger:
    """In a fork it returns an empty tagger, whose use raises the error that says why.

    To raise it here would kill a pool's worker, and leave the pool waiting for ever.
    """
    return object.__new__(Tagger) if is_forked() else open_tagger(files, precision)
