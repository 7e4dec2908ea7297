"""Noisy supervised pre-training (Huang et al., section 3.2), which teaches an encoder entities in general,
and pre-training with the names of the types.

Each part of the corpora is an epoch to the loop, so that a checkpoint can follow it.
"""

import functools
from collections import Counter
from collections.abc import Callable

from tfner.core.settings import Options, Settings, option
from tfner.heads.kinds import NAMES_SETTINGS
from tfner.pretrained.packaged import NAME_ENCODER
from tfner.pretrained.source import open_name_encoder
from tfner.pretrained.type_names import SavedNamesHead, read_wording
from tfner.recipes.base import LOOP_OPTIONS, FitResult, Job, Recipe, Request, TrainingData
from tfner.recipes.finetune import check_finds_entities
from tfner.recipes.prototypes import EpisodicTraining
from tfner.runs.run import DeviceOptions
from tfner.runs.workspace import TrainingFailed
from tfner.tagging.tagger import Tagger
from tfner.training.names.label_sets import LabelSet, broaden
from tfner.training.options import AugmentationOptions, BatchOptions, EpisodeOptions


class PretrainingOptions(Options):
    """Pre-training."""

    objective: str = option(
        "tags",
        "What a word chooses among: its corpus's tags, or the types' names, for --types.",
        choices=("tags", "names"),
    )
    epochs: int = option(1, "Passes over the data.", least=1)
    max_records: int | None = option(None, "Learn from a random sample of this many records. Default: all.", least=1)


class NameEncoderOptions(Options):
    """Pre-training with names."""

    name_encoder: str = option(NAME_ENCODER.name, "The sentence encoder that reads a type's name. It stays frozen.")


_OPTIONS = (PretrainingOptions, DeviceOptions, AugmentationOptions, *LOOP_OPTIONS)


class LinearPretraining(Recipe):
    name = "finetune"
    options = (*_OPTIONS, BatchOptions)

    def check(self, request: Request) -> None:
        request.model.refuse_crf("pretrain learns")

    def fit(self, job: Job) -> FitResult:
        from tfner.training.objectives import Supervised

        result = _pretrain(job, job.new_tagger(), Supervised)
        error = TrainingFailed(
            "Pre-training failed: the model finds no entity in its own training text, so it was not saved. "
            "Add data or --epochs, raise --head_learning_rate, or lower --batch_size."
        )
        check_finds_entities(result.tagger, job.data.examples.as_tokenised, error)
        return result


class EpisodicPretraining(EpisodicTraining):
    options = (*_OPTIONS, EpisodeOptions)

    def fit(self, job: Job) -> FitResult:
        from tfner.training.episodes import Episodes

        return _pretrain(job, job.new_tagger(), Episodes)


class PretrainingWithNames(Recipe):
    """Trains the encoder with a head that reads names, which `train` later folds into the prior of a linear head."""

    name = "names"
    options = (PretrainingOptions, NameEncoderOptions, *LOOP_OPTIONS)

    def suits(self, request: Request) -> bool:
        return PretrainingOptions.pick(request.given).objective == "names"

    def check(self, request: Request) -> None:
        request.model.refuse_crf("pretrain learns")
        request.require(
            "--objective=names needs a linear head, bio and one device", strategy="single", **NAMES_SETTINGS
        )

    def defaults(self, request: Request) -> Settings:
        return {"head_layers": 5, "batch_size": 32, "head_learning_rate": 3e-4, "dropout": 0.0, "output_dropout": 0.0}

    def fit(self, job: Job) -> FitResult:
        from tfner.heads.names import NamesHead
        from tfner.models.name_vectors import NameEncoder
        from tfner.training.names.objective import NamedTypes, Reader

        data = job.data
        name_encoder = job.settings["name_encoder"]
        label_sets = [_label_set(counts, data) for counts in data.label_counts]
        vectors = NameEncoder(open_name_encoder(name_encoder)).embed(set().union(*(s.texts() for s in label_sets)))
        teacher = Reader.open(data.teaching_encoder) if data.teaching_encoder else None

        tagger = job.new_tagger()
        saved = data.names_head
        size = tagger.network.encoder.size
        if saved and saved.name_encoder == name_encoder and len(saved.weights["projection"]) == size:
            head = NamesHead(saved.weights)
        else:
            head = NamesHead.create(size, vectors.matrix.shape[1], job.settings["seed"])
        objective = functools.partial(NamedTypes, label_sets=label_sets, vectors=vectors, head=head, teacher=teacher)
        result = _pretrain(job, tagger, objective)
        result.names_head = SavedNamesHead(name_encoder, {name: w.numpy() for name, w in head.named_weights().items()})
        return result


def _label_set(counts: Counter[str], data: TrainingData) -> LabelSet:
    """Takes the counts of one corpus's labels, which start with its number. The example values come from the sample."""

    def wordings_of(name: str) -> list[str]:
        return list(dict.fromkeys(read_wording(name, text).name for text in (name, *data.descriptions.get(name, ()))))

    chains = broaden({label.partition(":")[2]: count for label, count in counts.items()})
    by_label = {label: chains[label.partition(":")[2]] for label in counts}
    return LabelSet(counts, by_label, wordings_of, data.examples.as_tokenised)


def _pretrain(job: Job, tagger: Tagger, objective_class: Callable) -> FitResult:
    from tfner.training.loop import run_epochs

    parts = job.data.parts
    objective = objective_class(tagger.network, job.settings, lambda index: parts[index % len(parts)]())
    return FitResult(tagger, run_epochs(objective, job.run.stage(), len(parts) * job.settings["epochs"], noun="part"))
