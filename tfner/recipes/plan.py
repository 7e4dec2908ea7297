"""The table of recipes for each command, and the one place that chooses a recipe and fills in its settings.

To add a recipe, subclass `base.Recipe` in a new file, and add it to a command's table below.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tfner.core.messages import UserError, warn_ignored
from tfner.core.settings import Settings, fields_of, from_keywords
from tfner.models.encoders.kinds import ENCODERS, EncoderKind
from tfner.models.options import ModelOptions, PrecisionOptions
from tfner.recipes.base import Groups, Recipe, Request, fill_in
from tfner.recipes.distillation import Distillation
from tfner.recipes.few_shot import FewShotFineTuning
from tfner.recipes.finetune import FineTuning
from tfner.recipes.pretraining import EpisodicPretraining, LinearPretraining, PretrainingWithNames
from tfner.recipes.probing.extension import Extension
from tfner.recipes.probing.from_names import FromNames
from tfner.recipes.probing.probe import Probe
from tfner.recipes.prototypes import Adaptation, EpisodicTraining
from tfner.recipes.pseudo_labels import PseudoLabelling
from tfner.recipes.self_training import SelfTraining
from tfner.runs.fingerprint import Fingerprint
from tfner.runs.run import SeedOptions


class Plan(NamedTuple):
    """A command's chosen recipe and settings."""

    command: "Command"
    recipe: Recipe
    settings: Settings  # The value of every setting that the run may read. One that has no effect has its default.
    used: Settings  # Those of them that have an effect.
    ignored: Mapping[str, str]  # The settings that the user gave to no effect, each with the reason.

    @property
    def model(self) -> ModelOptions:
        return ModelOptions.pick(self.settings)

    @property
    def is_int8(self) -> bool:
        """Whether the trained model is quantised to int8 before it is calibrated and saved."""
        return self.used.get("precision") == "int8"

    @property
    def training_precision(self) -> str:
        """The precision that the recipe learns in, which may still be "auto"."""
        can_choose = "precision" in self.used and PrecisionOptions in self.recipe.options
        return self.settings["precision"] if can_choose else "float32"

    def warn_of_ignored(self) -> None:
        for name, reason in self.ignored.items():
            warn_ignored(name, reason)

    def fingerprint(self, checksums: Mapping[str, Any]) -> Fingerprint:
        values = {"command": self.command.name} | {n: v for n, v in self.used.items() if n in self.command.fields}
        if "recipe" in values:  # Several recipes share a name.
            values |= {"recipe": self.recipe.name, "is_few": self.recipe.cross_validates}
            values["student"] = self.settings.get("student")
        return Fingerprint(values, checksums)


class Command(NamedTuple):
    """A command that makes a model: its recipes in order of preference, its encoders, and its fixed settings."""

    name: str
    recipes: Sequence[Recipe]
    encoders: Sequence[EncoderKind]
    fixed: Settings = {}

    @property
    def groups(self) -> Groups:
        parts: list[Recipe | EncoderKind] = [*self.recipes[::-1], *self.encoders]
        return tuple(
            dict.fromkeys([ModelOptions, *(group for part in parts for group in part.options), PrecisionOptions])
        )

    @property
    def fields(self) -> dict[str, dataclasses.Field]:
        """The settings that the command accepts."""
        return {name: field for name, field in fields_of(self.groups).items() if name not in self.fixed}

    @property
    def paths(self) -> list[str]:
        """The settings that name input files."""
        return [name for name, field in self.fields.items() if field.metadata["is_path"]]

    def defaults_of(self, field: dataclasses.Field) -> dict[str, Any]:
        """Returns a setting's default under each encoder. A recipe's own defaults count if it is the only one."""
        of_recipe = self.recipes[0].defaults(Request({})) if len(self.recipes) == 1 else {}
        return {kind.title: {**kind.defaults, **of_recipe}.get(field.name, field.default) for kind in self.encoders}

    def check(self, keywords: Settings, *other_groups: Any) -> tuple[dict[str, Any], list[Any]]:
        """Checks a user's keywords. Returns the settings among them, and an instance of each of the other groups."""
        given = {name: value for name, value in keywords.items() if name in self.fields and value is not None}
        others = from_keywords(keywords, *other_groups, also=self.fields)
        settings = {**given, **self.fixed}
        fill_in(settings, self.groups)
        model = ModelOptions.pick(settings)
        if model.encoder_kind not in self.encoders:
            raise UserError(f"--encoder is {model.encoder!r}, but {self.name} needs a transformer. Leave the flag out.")
        return settings, others

    def plan(self, request: Request) -> Plan:
        """Chooses the first recipe that suits the request, whose settings have passed `check`."""
        if request.given.get("precision") == "int8" and request.model.encoder_kind.has_precisions:
            if self.name == "pretrain":
                raise UserError("--precision is 'int8', but an encoder in int8 cannot be trained. Leave the flag out.")
            others = {name: value for name, value in request.given.items() if name != "precision"}
            plan = self.plan(request._replace(given=others))
            return plan._replace(used={**plan.used, "precision": "int8"})
        recipe = next(recipe for recipe in self.recipes if recipe.suits(request))
        recipe.check(request)
        settings, used = recipe.resolve(request)
        kind = request.model.encoder_kind
        fields = fields_of((ModelOptions, *kind.options, *recipe.options))
        ignored = {}
        for name in request.given:
            if name not in used and name not in self.fixed:
                by_parts = f"this run uses {kind.title} and the recipe {recipe.name}"
                ignored[name] = f"it needs {fields[name].metadata['needs'][0]}" if name in fields else by_parts
        settings = fill_in(settings, (*self.groups, SeedOptions))
        return Plan(self, recipe, settings, {name: settings[name] for name in fields if name in used}, ignored)


_BY_SIZE = (Probe(), FewShotFineTuning(), FineTuning())  # The more words are labelled, the more of the network learns.
_TRAINING = (Extension(), FromNames(), EpisodicTraining(), SelfTraining(), *map(PseudoLabelling, _BY_SIZE), *_BY_SIZE)
_PRETRAINED = [kind for kind in ENCODERS.values() if kind.is_pretrained]
_STUDENT = {name: value for name, value in vars(ModelOptions("bilstm")).items() if name != "encoder"}

TRAIN = Command("train", _TRAINING, list(ENCODERS.values()))
PRETRAIN = Command("pretrain", (PretrainingWithNames(), EpisodicPretraining(), LinearPretraining()), _PRETRAINED)
ADAPT = Command("adapt", (Adaptation(),), _PRETRAINED, fixed={"head": "prototype"})
DISTILL = Command("distill", (Distillation(),), list(ENCODERS.values()), fixed=_STUDENT)
