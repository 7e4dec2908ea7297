"""Everything that the tools need from tfner beyond its public API. No other tool imports tfner's inner modules.

Importing this module does not import TensorFlow, because tfner must first tune the process for the encoder.
"""

import itertools
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import tfner
from tfner.cli.learn.compare import print_comparison, settings_of
from tfner.cli.main import run as run_command
from tfner.cli.printing import print_table
from tfner.comparison.plot import write_plot
from tfner.core.messages import log_to_stderr
from tfner.core.model_folder import holds_model, read_model
from tfner.core.process import start_tensorflow
from tfner.corpus.alignment import SpanAccount, clean_spans, word_spans
from tfner.corpus.schemes import Span
from tfner.corpus.splits import SampleOptions, duplicate_groups, sample
from tfner.corpus.words import WORD_PATTERN, split_words, word_offsets, word_texts
from tfner.formats.offsets.jsonl import to_json
from tfner.formats.options import TextOptions, WriteOptions
from tfner.formats.unlabelled.texts import read_texts
from tfner.formats.writing import save_records
from tfner.models.encoders.kinds import encoder_kind
from tfner.models.options import ModelOptions
from tfner.pretrained.adapter import add_adapter, read_rounded, write_rounded
from tfner.pretrained.packaged import NAME_ENCODER, PACKAGED, adapter_file
from tfner.pretrained.source import ROBERTA, open_base, open_pretrained, reading_any_case
from tfner.pretrained.type_names import PREFIX as NAMES_PREFIX
from tfner.pretrained.type_names import spell_out
from tfner.recipes.base import Request
from tfner.recipes.plan import TRAIN
from tfner.runs.workspace import TrainingFailed
from tfner.server.versions import load_version
from tfner.serving.sample_texts import texts_to_check
from tfner.serving.verify import SessionTagger, check_equal, check_redacts_alike
from tfner.tagging.base import MAX_CHARACTERS
from tfner.training.examples import Example, Examples
from tfner.training.names import tasks as name_tasks
from tools.common.processes import resident_bytes

if TYPE_CHECKING:
    from tfner.pretrained.source import Pretrained
    from tfner.training.objectives import Batch

__all__ = [  # The names that are passed on unchanged.
    "MAX_CHARACTERS",
    "NAMES_PREFIX",
    "NAME_ENCODER",
    "PACKAGED",
    "ROBERTA",
    "WORD_PATTERN",
    "Example",
    "Examples",
    "SessionTagger",
    "Span",
    "SpanAccount",
    "TrainingFailed",
    "adapter_file",
    "add_adapter",
    "check_equal",
    "check_redacts_alike",
    "clean_spans",
    "duplicate_groups",
    "holds_model",
    "load_version",
    "log_to_stderr",
    "name_tasks",
    "open_base",
    "open_pretrained",
    "print_comparison",
    "print_table",
    "read_rounded",
    "reading_any_case",
    "run_command",
    "settings_of",
    "spell_out",
    "split_words",
    "texts_to_check",
    "to_json",
    "word_spans",
    "write_plot",
    "write_rounded",
]


def copy_texts(source: Path, output: Path) -> None:
    """Reads and writes as `tag --keep_columns` does, with no model in between."""
    save_records(read_texts(source, TextOptions(keep_columns=True)), output, WriteOptions())


def words_of(record: tfner.Record, pattern: str = WORD_PATTERN) -> list[str]:
    """Returns the record's tokens, or else the words that the pattern finds in its text."""
    return word_texts(record, word_offsets(record, pattern))


def sample_shots(records: Sequence[tfner.Record], shots: int, seed: int) -> list[tfner.Record]:
    """Returns the records that `tfner sample` draws."""
    return sample(records, SampleOptions(shots=shots, seed=seed))[0]


def hub_name(model_dir: Path) -> str:
    """Returns the name under which the transformers library finds a model's encoder, without any adapter."""
    name = read_model(model_dir).encoder_name
    return PACKAGED[name].name if name in PACKAGED else name


def piece_rows(tagger: tfner.Tagger, passages: Sequence[Sequence[str]]) -> list[list[list[int]]]:
    """Returns the piece ids, the case ids and the words' first pieces of each passage, which must fit one window."""
    import tensorflow as tf

    words, lengths = tf.constant([word for passage in passages for word in passage]), [*map(len, passages)]
    features = tagger.network.encoder.featurizer.encode(words, tf.constant(lengths))
    starts = np.flatnonzero(features.positions.numpy() == 0)
    ids, cases = (np.split(field.numpy(), starts[1:]) for field in (features.ids, features.cases))
    firsts = [row[:length] - start for row, length, start in zip(features.firsts.numpy(), lengths, starts, strict=True)]
    return [[part.tolist() for part in row] for row in zip(ids, cases, firsts, strict=True)]


def has_transformer(model_dir: Path) -> bool:
    return "transformer" in read_model(model_dir).manifest


def native_precision() -> str:
    """Returns "bfloat16" if the hardware computes in it, and otherwise "float32". This imports TensorFlow."""
    from tfner.models.precision import training_dtype

    return training_dtype("auto").name


def peak_gigabytes(session: SessionTagger) -> float:
    """Returns the peak memory so far of the process that runs an export. This needs Linux."""
    return resident_bytes(session._process.pid, peak=True) / 1e9


def start_training(encoder: str) -> None:
    """Starts TensorFlow as `tfner.train` does for this encoder. It must come before anything else imports that."""
    start_tensorflow(encoder_kind(encoder).training_environment)


class Untrained:
    """A new `network` and its `settings`, as `tfner.train` would make them to fine-tune with these keywords."""

    def __init__(self, types: Sequence[str], word_counts: Counter[str] | None = None, **keywords: Any) -> None:
        given, _ = TRAIN.check(keywords | {"recipe": "finetune"})
        self.settings = dict(TRAIN.plan(Request(given)).settings)
        options, word_counts = ModelOptions.pick(self.settings), word_counts or Counter()
        kind = options.encoder_kind
        start_training(options.encoder)
        from tfner.models.network import Network

        encoder = kind.load_class().create(kind.open_source(self.settings, word_counts), self.settings, word_counts)
        self.network = Network(options, types, encoder)


class Trainer:
    """Takes tfner's training steps on batches that the caller chooses, at constant learning rates."""

    def __init__(self, model: Untrained) -> None:
        from tfner.runs.devices import Devices
        from tfner.training.objectives import Supervised
        from tfner.training.step import Step

        self._tags, self._objective = model.network.tags, Supervised(model.network, model.settings, lambda _: [])
        self._step = Step(self._objective, Devices())

    def train(self, batches: Sequence[Sequence[Example]]) -> float:
        """Takes a step on each batch, starting from its words, and returns the summed loss."""
        return sum(self._step.run(list(map(self._rows, batches)), itertools.repeat(1.0)))

    def bilstm_ids(self, batch: Sequence[Example]) -> list[np.ndarray]:
        """Returns a batch as a BiLSTM reads it: each word's hashed row, its character ids, and its gold tag."""
        features, targets = self._objective.encode(*self._objective.inputs(self._rows(batch)))
        places = features.places.numpy()
        return [features.hashed_rows.numpy()[places], features.spellings.numpy()[places], targets.tags.numpy()]

    def _rows(self, batch: Sequence[Example]) -> "Batch":
        from tfner.training.objectives import GoldTargets, Row

        allowed = np.ones((max(len(example.words) for example in batch), len(self._tags)), bool)
        return [
            Row(words, GoldTargets(self._tags.encode(spans, len(words)), allowed[: len(words)]))
            for words, spans, _ in batch
        ]


def count_lookup_forms(records: Sequence[tfner.Record], pattern: str) -> Counter[str]:
    """Counts words as training a BiLSTM does, under the form by which it looks them up. This imports TensorFlow."""
    from tfner.text.word_ids import lookup_forms

    counts, forms = Examples(records, pattern).word_counts(), Counter()
    for form, count in zip(lookup_forms(list(counts)), counts.values(), strict=True):
        forms[form] += count
    return forms


class HashedTable(NamedTuple):
    """The hashed word vectors of a BiLSTM, as anyone with its folder can read them."""

    vectors: np.ndarray  # float32[rows, size]
    slot_rows: np.ndarray  # int32[slots]: the row that each slot names.

    def rows_of(self, forms: Sequence[str]) -> np.ndarray:
        """Returns int32[forms]: the row of each lookup form."""
        import tensorflow as tf

        from tfner.text.slots import Slots, word_keys

        return Slots(self.slot_rows).look_up(word_keys(tf.constant(forms, tf.string))).numpy()


def hashed_table(tagger: tfner.Tagger) -> HashedTable:
    """Returns the tagger's hashed word vectors. Raises `UserError` if it has none."""
    encoder = tagger.network.encoder
    if getattr(encoder, "hashed_words", None) is None:
        raise tfner.UserError("The model has no hashed rows. Train one with --encoder=bilstm --keep_words=hashed.")
    return HashedTable(encoder.hashed_words.numpy(), encoder.featurizer.word_slots.rows)


def name_vectors(names: Sequence[str]) -> np.ndarray:
    """Returns float32[names, size], as the packaged encoders' heads read them. This imports TensorFlow."""
    from tfner.models.names_head import embed_names

    return embed_names(open_base(NAME_ENCODER), names)


class NamesModel:
    """A packaged encoder's base with a new names' head, as `tfner pretrain` starts it. This imports TensorFlow."""

    def __init__(self, source: "Pretrained", name_size: int) -> None:
        import tensorflow as tf

        from tfner.models.arithmetic.floats import Arithmetic
        from tfner.models.encoders.transformer import TransformerEncoder
        from tfner.models.names_head import NamesHead
        from tfner.training.names import losses

        settings = {"encoder": source.name, "head_layers": 5, "dropout": 0.0, "output_dropout": 0.0}
        encoder = TransformerEncoder(settings, source.architecture, source.vocabulary, source.read_weights())
        encoder._tagging = Arithmetic(encoder.named_weights(), source.architecture.epsilon, tf.bfloat16)
        self.losses, self.reader = losses, losses.Reader(encoder, NamesHead.create(encoder.size, name_size, 0))
        head = {NAMES_PREFIX + name: weight for name, weight in self.reader.head.named_weights().items()}
        self.weights = dict(sorted((encoder.named_weights() | head).items()))

    def split(self, words: Sequence[str]) -> tuple[list[list[int]], np.ndarray]:
        """Returns each word's pieces, and its case."""
        import tensorflow as tf

        from tfner.text.subword_ids import word_cases

        tensor = tf.constant(words)
        return self.reader.encoder.featurizer.split(tensor).to_list(), word_cases(tensor).numpy()

    def read(self, weights: Sequence[Any], features: Sequence[Any], vectors: Any) -> tuple[Any, Any]:
        """Returns the words' states and logits, computed with these tensors in place of the model's `weights`."""
        import keras

        from tfner.text.subword_ids import SubwordFeatures

        with keras.StatelessScope(list(zip(self.weights.values(), weights, strict=True))):
            return self.reader(SubwordFeatures(*features, lengths=None), vectors, seed=None)
