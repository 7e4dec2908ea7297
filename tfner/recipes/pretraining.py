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
from tfner.pretrained.type_names import SavedNamesHead, spell_out
from tfner.recipes.base import LOOP_OPTIONS, FitResult, Job, Recipe, Request
from tfner.recipes.finetune import check_finds_entities
from tfner.recipes.prototypes import EpisodicTraining
from tfner.runs.run import DeviceOptions
from tfner.runs.workspace import TrainingFailed
from tfner.tagging.tagger import Tagger
from tfner.training.names.tasks import Names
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
        from tfner.models.encoders.transformer import TransformerEncoder
        from tfner.models.name_vectors import embed_names
        from tfner.training.names.objective import NamedTypes, Reader

        data = job.data
        name_encoder = job.settings["name_encoder"]
        wordings = {}
        for label in data.examples.types:
            own = label.partition(":")[2]  # Without the number of its corpus.
            wordings[label] = list(dict.fromkeys(map(spell_out, (own, *data.descriptions.get(own, ())))))
        places = {name: place for place, name in enumerate(sorted(set().union(*wordings.values())))}
        vectors = embed_names(open_name_encoder(name_encoder), list(places))
        names = Names({label: [places[name] for name in found] for label, found in wordings.items()}, vectors)
        source = data.teaching_encoder
        teacher = None
        if source and source.names_head:
            layers = len(source.names_head.weights["projection"]) // source.architecture.size
            encoder = TransformerEncoder.create(source, {"head_layers": layers, "seed": 0}, Counter())
            teacher = Reader(encoder, NamesHead(source.names_head.weights))

        tagger = job.new_tagger()
        saved = data.names_head
        size = tagger.network.encoder.size
        if saved and saved.name_encoder == name_encoder and len(saved.weights["projection"]) == size:
            head = NamesHead(saved.weights)
        else:
            head = NamesHead.create(size, vectors.shape[1], job.settings["seed"])
        result = _pretrain(job, tagger, functools.partial(NamedTypes, names=names, head=head, teacher=teacher))
        result.names_head = SavedNamesHead(name_encoder, {name: w.numpy() for name, w in head.named_weights().items()})
        return result


def _pretrain(job: Job, tagger: Tagger, objective_class: Callable) -> FitResult:
    from tfner.training.loop import run_epochs

    parts = job.data.parts
    objective = objective_class(tagger.network, job.settings, lambda index: parts[index % len(parts)]())
    return FitResult(tagger, run_epochs(objective, job.run.stage(), len(parts) * job.settings["epochs"], noun="part"))
