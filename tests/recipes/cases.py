"""A request for each recipe. This module must load without TensorFlow."""

from typing import NamedTuple

from tfner.recipes import plan
from tfner.recipes.base import Request

COMMANDS = {command.name: command for command in vars(plan).values() if isinstance(command, plan.Command)}


class Case(NamedTuple):
    """What a user gives a command. `records` is a number of `travel` sentences, which have about seven words each."""

    settings: dict
    records: int = 200
    has_unlabeled: bool = False
    has_earlier: bool = False


CASES = {  # One line for each recipe in the tables of `plan`, under the name that `recipe_id` gives it.
    "train-Extension": Case({}, 100, has_earlier=True),
    "train-FromNames": Case({}, 0),
    "train-EpisodicTraining": Case({"recipe": "episodes"}),
    "train-SelfTraining": Case({"recipe": "finetune"}, has_unlabeled=True),
    "train-PseudoLabelling-Probe": Case({}, 100, has_unlabeled=True),
    "train-PseudoLabelling-FewShotFineTuning": Case({}, 250, has_unlabeled=True),
    "train-PseudoLabelling-FineTuning": Case({}, 1800, has_unlabeled=True),
    "train-Probe": Case({}, 100),
    "train-FewShotFineTuning": Case({}, 250),
    "train-FineTuning": Case({"recipe": "finetune"}),
    "pretrain-PretrainingWithNames": Case({"objective": "names"}),
    "pretrain-EpisodicPretraining": Case({"head": "prototype"}),
    "pretrain-LinearPretraining": Case({}),
    "adapt-Adaptation": Case({}, 60),
    "distill-Distillation": Case({}, 0, has_unlabeled=True),
}


def recipe_id(command, recipe):
    parts = [recipe, recipe.teacher] if hasattr(recipe, "teacher") else [recipe]
    return "-".join([command.name, *(type(part).__name__ for part in parts)])


RECIPES = {recipe_id(command, recipe): (command, recipe) for command in COMMANDS.values() for recipe in command.recipes}


def plan_for(name, has_dev=False, **settings):
    """Plans the case of this name, with further settings."""
    assert name in CASES, f"Add a line to CASES in tests/recipes/cases.py with a request that chooses {name}."
    command, case = RECIPES[name][0], CASES[name]
    given, _ = command.check(case.settings | settings)
    return command.plan(
        Request(given, 7 * case.records, has_dev, case.has_unlabeled, False, case.records > 0, case.has_earlier)
    )
