"""The rule behind `--recipe=auto`: the more words are labelled, the more of the network learns."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

from tfner.corpus.options import FieldOptions, ReadOptions
from tfner.messages import UserError, shown
from tfner.models.options import ModelOptions
from tfner.options import from_keywords
from tfner.training.options import LoopOptions, TrainOptions, check_episodes

OPTIONS = (ModelOptions, TrainOptions, ReadOptions, FieldOptions)
_MOST_PROBED, _MOST_FEW = 1500, 12_000  # Words. Past the second, plain fine-tuning needs no help.
_PROBE_LIMIT = 100_000  # Words. Their states take 15 kB each, three times over.
_WORDS_A_RUN, _EPOCHS = 24_000, range(3, 9)  # Few words get more epochs, for a run of about the same length.

_PROBE = {"head_layers": 5, "start_penalty": 1.5}
_FEW = {"head_layers": 5, "start_penalty": 1.5, "head_start": "probe", "swap_rate": 0.5, "dev_share": 0.2}
_FEW |= {"batch_size": 8, "learning_rate": 1e-4, "head_learning_rate": 1e-4, "join_rate": 0.0}
# What only fine-tuning has a use for.
_TUNING = {field.name for field in dataclasses.fields(LoopOptions)} - {"seed", "precision"}
_TUNING |= {"patience", "dropout", "output_dropout", "head_start", "swap_rate"}
_PAPERS = {"rounds", "unlabeled_weight"}  # These ask for the paper's self-training.


class Plan(NamedTuple):
    """Every setting of a run.

    Attributes:
        is_auto: Whether the rule chose for a transformer, which then self-trains in its own way.
        is_few: Whether the data is too small to leave a dev set out of the saved model.
    """

    model: ModelOptions
    options: TrainOptions
    reading: ReadOptions
    fields: FieldOptions
    is_auto: bool
    is_few: bool


def plan(settings: Mapping[str, Any], words: int = 0, *, self_trains: bool = False) -> Plan:
    """Checks the user's settings, and fills in the others for so many labelled words."""
    given = ({"head": "prototype"} if settings.get("recipe") == "episodes" else {}) | dict(settings)
    model, options, *_ = from_keywords(given, *OPTIONS)
    options.check(is_transformer=model.is_transformer)
    check_episodes(model)
    _check(model, options, given, words, self_trains=self_trains)
    is_auto = options.recipe == "auto" and model.is_transformer and model.head == "linear"
    is_auto &= options.strategy == "single" and _PAPERS.isdisjoint(given)
    learns_transitions = model.decoder.endswith("crf")
    chosen: dict[str, Any] = {}
    if model.head == "prototype":
        recipe = "episodes"
    elif options.recipe == "probe" or (
        is_auto and words <= _MOST_PROBED and not learns_transitions and _TUNING.isdisjoint(given)
    ):
        recipe, chosen = "probe", _PROBE
    else:
        recipe = "finetune"
        if is_auto and words <= _MOST_FEW:
            chosen = _FEW | {"epochs": min(_EPOCHS, key=lambda epochs: abs(epochs * words - _WORDS_A_RUN))}
            chosen |= {"start_penalty": 0.0} if learns_transitions else {}
    model, options, reading, fields = from_keywords(chosen | given | {"recipe": recipe}, *OPTIONS)
    return Plan(model, options, reading, fields, is_auto or recipe == "probe", bool(chosen))


def _check(model: ModelOptions, options: TrainOptions, given: Mapping[str, Any], words: int, self_trains: bool) -> None:
    if options.recipe not in (("auto", "episodes") if model.head == "prototype" else ("auto", "probe", "finetune")):
        recipe = "episodes" if model.head == "prototype" else "finetune"
        raise UserError(
            f"--recipe is {options.recipe!r}, but a {model.head} head learns by {recipe}. Leave one flag out."
        )
    if model.head == "prototype":
        if self_trains:
            raise UserError(
                "--unlabeled trains a student with a linear head. Leave out --head=prototype and --recipe=episodes."
            )
        for name in {"head_start", "start_penalty", "swap_rate"}.intersection(given):
            raise UserError(f"--{name} is a setting of a linear head. Leave it out, or write --head=linear.")
    for name in _PAPERS.intersection(given) if options.recipe == "probe" else ():
        raise UserError(f"--{name} is a setting of the paper's self-training, which needs --recipe=finetune.")
    if not model.is_transformer and "probe" in (options.recipe, options.head_start):
        raise UserError("--encoder is 'bilstm', but a probe needs a pre-trained transformer. Leave one flag out.")
    if options.recipe == "probe" and model.decoder.endswith("crf"):
        raise UserError(
            f"--decoder is {model.decoder!r}, but a probe learns no transitions. Use constrained or greedy."
        )
    for name in sorted(_TUNING.intersection(given)) if options.recipe == "probe" else ():
        raise UserError(f"--{name} is {shown(given[name])}, but --recipe=probe fine-tunes nothing. Leave one flag out.")
    if "probe" in (options.recipe, options.head_start) and words > _PROBE_LIMIT:
        raise UserError(
            f"--train has {words:,} words, and the probe's limit is {_PROBE_LIMIT:,}. Use --recipe=finetune."
        )
