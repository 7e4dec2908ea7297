"""What every recipe does. Each row of the tables in `tfner.recipes.plan` is held to it."""

import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

import tfner
from tests.encoders import FAST
from tests.helpers import ROOT, TINY, loads_tensorflow, travel, write
from tests.recipes.cases import CASES, COMMANDS, RECIPES, plan_for
from tfner.core import model_folder
from tfner.core.settings import Options
from tfner.recipes.plan import Command, Plan
from tfner.runs.workspace import Workspace
from tfner.workflows import lifecycle

TEST = travel(100, seed=1)
_NO_USE = {"tfner.core.settings", "dataclasses", "__post_init__", "check"}  # These only check or copy settings.


class Fit(NamedTuple):
    plan: Plan
    files: model_folder.ModelFiles
    read: set[str]  # The settings that the run has read.
    stopped: Path  # Its folder as it was before the last checkpoint, so in its last stage. A probe has none.


def run_case(name, model_dir, request):
    encoder, teacher = map(request.getfixturevalue, ("encoder", "model_dir"))
    command, case, used = RECIPES[name][0], CASES[name], plan_for(name).used
    tiny = TINY if command.name == "distill" else FAST | {"encoder": encoder, "batch_size": 4}
    tiny = {"epochs": 1 if case.records > 1000 else 5} | tiny
    if "epochs" not in used:  # A rate would ask for fine-tuning in place of the probe.
        tiny = {"encoder": encoder}
    if command.name == "adapt":  # It changes no weight, so its encoder must know entities already.
        tiny = {"encoder": ROOT / "tests/stored/encoder-v1"}
    settings = {key: value for key, value in tiny.items() if key in used and key in command.fields} | case.settings
    if "name_encoder" in used:
        settings |= {"name_encoder": str(encoder), "batch_size": 16}
    if case.has_earlier:
        settings = {"extend": request.getfixturevalue("transformer_dir")}
    if case.has_unlabeled:
        settings["unlabeled"] = [record.text for record in travel(300, seed=2)]
    data = teacher if command.name == "distill" else write(model_dir.with_name("train.jsonl"), travel(case.records))
    if name == "train-FromNames":
        data, settings = None, {"types": "PER,LOC", "encoder": request.getfixturevalue("named_encoder")}
    getattr(tfner, command.name)(data, model_dir=model_dir, **settings)
    return model_folder.read_model(model_dir)


def record_plans_and_reads(patch):
    """Returns the plans that will be made, and the settings that will be read from a mapping or a group."""
    plans, read, make_plan, job = [], set(), Command.plan, lifecycle.Job

    def note(name):
        caller = sys._getframe(2)
        if _NO_USE.isdisjoint([caller.f_code.co_name, caller.f_globals["__name__"]]):
            read.add(name)

    class Recording(dict):
        def __getitem__(self, name):
            note(name)
            return super().__getitem__(name)

    def plan(command, request):
        plans.append(make_plan(command, request))
        return plans[-1]._replace(settings=Recording(plans[-1].settings))

    def get_attribute(options, name):
        note(name)
        return object.__getattribute__(options, name)

    patch.setattr(Command, "plan", plan)
    patch.setattr(lifecycle, "Job", lambda run, settings, *rest: job(run, Recording(settings), *rest))
    patch.setattr(Options, "__getattribute__", get_attribute)
    return plans, read


@pytest.fixture(scope="module", params={type(recipe): name for name, (_, recipe) in reversed(RECIPES.items())}.values())
def name(request):
    """The first row of each class, as the others only wrap another recipe in the same way."""
    return request.param


@pytest.fixture(scope="module")
def fit(name, tmp_path_factory, request, encoder, model_dir, transformer_dir, named_encoder):
    """The models that a case starts from are made first, so that their runs are not recorded."""
    folder, real = tmp_path_factory.mktemp("fit"), Workspace.write

    def copy_and_write(*arguments, **keywords):
        shutil.rmtree(folder / "stopped", ignore_errors=True)
        shutil.copytree(folder / "model", folder / "stopped")
        real(*arguments, **keywords)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tfner.training.loop._CHECKPOINT_BYTES_A_SECOND", float("inf"))
        patch.setattr(Workspace, "write", copy_and_write)
        plans, read = record_plans_and_reads(patch)
        files = run_case(name, folder / "model", request)
    return Fit(plans[-1], files, read, folder / "stopped")


def test_the_tables_have_no_two_recipes_of_one_name_and_every_case_has_a_recipe():
    assert len(RECIPES) == sum(len(command.recipes) for command in COMMANDS.values())
    assert CASES.keys() <= RECIPES.keys()


def test_planning_needs_no_tensorflow():
    program = "from tests.recipes.cases import *\nfor name in RECIPES: plan_for(name).fingerprint({})"
    assert not loads_tensorflow(program)


@pytest.mark.parametrize("row", RECIPES)
def test_a_request_chooses_it(row):
    assert plan_for(row).recipe is RECIPES[row][1]


def test_it_learns_and_saves_its_name(name, fit, tmp_path):
    command, recipe = RECIPES[name]
    assert (fit.plan.recipe, fit.plan.ignored) == (recipe, {})
    if command.name == "pretrain":
        saved = fit.files.manifest["pretraining"]
        tagger = tfner.adapt(travel(25), model_dir=tmp_path, encoder=fit.files.path)
        assert saved["history"][-1]["loss"] < saved["history"][0]["loss"] / 2
    else:
        saved, tagger = fit.files.manifest["training"], tfner.load(fit.files.path)
    assert saved["recipe"] == recipe.name
    assert tagger.evaluate(TEST).f1 > 0.8


def test_it_reads_every_setting_that_it_claims_to_use(fit):
    assert fit.plan.used.keys() - fit.read == set()


def test_it_resumes_or_runs_again_to_the_same_model(name, fit, request):
    assert Workspace(fit.stopped).has_progress == ("epochs" in fit.plan.used)
    again = run_case(name, fit.stopped, request)
    assert again.manifest == fit.files.manifest  # It holds the weights' checksum, every loss, and the calibration.
