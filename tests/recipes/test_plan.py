"""A setting that is accepted changes the run, or the run says that it has no effect. Planning alone shows which."""

import pytest

from tests.helpers import ROOT
from tests.recipes.cases import RECIPES, plan_for
from tfner import UserError
from tfner.cli import flags
from tfner.cli.main import command_module
from tfner.core.settings import fields_of, kind_of
from tfner.models.encoders.kinds import ENCODERS
from tfner.recipes.base import Request
from tfner.recipes.plan import ADAPT, PRETRAIN, TRAIN

SITUATIONS = [
    (name, encoder, has_dev)
    for name, (command, _) in RECIPES.items()
    for encoder, kind in ENCODERS.items()
    if kind in command.encoders
    for has_dev in ([False, True] if "dev_share" in command.fields else [False])
]
# larger.flags serves both heads, so some of its flags are always ignored.
CONFIGS = sorted(file for file in (ROOT / "configs").rglob("*.flags") if file.stem != "larger")
COLUMNS = {"table3_bio": "p_nsp", "table3_io": "lc_nsp"}  # What each comes after.


def other_values(field, current):
    """Valid values of a setting that differ from the current one."""
    kind, (least, most) = kind_of(field), field.metadata["range"]
    if field.metadata["choices"]:
        return [choice for choice in field.metadata["choices"] if choice not in (current, "auto")]
    values = {int: [4, 6], float: [0.25, 0.375], tuple: [("some/file",)], str: ["some/name"], bool: [not current]}[kind]
    return [value for value in values if value != current and (kind not in (int, float) or least <= value <= most)][:1]


def identity(plan):
    return plan.recipe, plan.fingerprint({}).values


@pytest.mark.parametrize(("name", "encoder", "has_dev"), SITUATIONS)
def test_every_setting_changes_the_run_or_is_warned_of(name, encoder, has_dev, capsys):
    command = RECIPES[name][0]
    given = {"encoder": encoder} if "encoder" in command.fields else {}
    plain = plan_for(name, has_dev, **given)
    assert plain.ignored == {}
    for setting, field in command.fields.items():
        values = other_values(field, plain.settings[setting])
        assert values, setting
        for value in values:
            try:
                plan = plan_for(name, has_dev, **given | {setting: value})
            except UserError as error:  # A contradiction, which only a choice between parts can be.
                assert field.metadata["choices"] or setting == "encoder", error
                continue
            plan.warn_of_ignored()
            if f"`{setting}` has no effect, and is ignored: " in capsys.readouterr().err:
                assert (identity(plan), plan.settings) == (identity(plain), plain.settings), setting
            elif setting == "recipe" and plan.recipe is plain.recipe:  # It names the one that auto chose.
                assert identity(plan) == identity(plain) and value == plan.recipe.name
            else:
                assert plan.used[setting] == value and identity(plan) != identity(plain), setting
                assert any(plan.fingerprint({}).differences(plain.fingerprint({}).values)), setting


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        (
            {"episode_types": 3},
            "`episode_types` has no effect, and is ignored: this run uses a transformer and the recipe probe.",
        ),
        ({"lstm_size": 8}, "`lstm_size` has no effect"),
        ({"recipe": "probe", "epochs": 3}, "`epochs` has no effect"),
        ({"rounds": 1}, "`rounds` has no effect"),
        (
            {"encoder": "bilstm", "precision": "bfloat16"},
            "`precision` has no effect, and is ignored: it needs a transformer.",
        ),
    ],
)
def test_a_warning_names_the_setting_and_the_reason(settings, warning, capsys):
    plan_for("train-Probe", **settings).warn_of_ignored()
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(warning)


@pytest.mark.parametrize("file", CONFIGS, ids=lambda file: file.stem)
def test_no_shipped_configuration_warns(file):
    """Each is planned with the inputs that its comments ask for."""
    text = file.read_text()
    command = PRETRAIN if "`tfner pretrain`" in text else ADAPT if "`tfner adapt`" in text else TRAIN
    files = [file.with_stem(COLUMNS[file.stem]), file] if file.stem in COLUMNS else [file]
    accepted = [flag for flag in command_module(command.name).FLAGS if not flag.required]
    given, _ = command.check(flags.parse(accepted, command.name, [f"--flagfile={path}" for path in files]))
    request = Request(given, 600, is_dev_given="--dev," in text, has_unlabeled="and --unlabeled." in text)
    assert command.plan(request).ignored == {}


@pytest.mark.parametrize("command", [TRAIN, PRETRAIN, ADAPT], ids=lambda command: command.name)
def test_no_two_groups_of_a_command_name_the_same_setting(command):
    """A setting's name is its flag, so it is global. Parts that need the same setting share its group."""
    groups = [(name, group.__name__) for group in command.groups for name in fields_of([group])]
    assert [pair for pair in groups if sum(name == pair[0] for name, _ in groups) > 1] == []


def test_episodes_divide_their_gradient_by_the_batch_size():
    assert TRAIN.plan(Request({"head": "prototype", "batch_size": 4})).used["batch_size"] == 4
