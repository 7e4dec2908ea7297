"""A message names the flag in a command, and the keyword in Python."""

import ast
import inspect
import pickle
import re

import pytest

import tfner
from tests.helpers import ROOT
from tfner.cli.main import COMMANDS, command_module
from tfner.core.messages import UserError, log, naming_flags

WORDINGS = {
    "--train is missing. Give --types.": "`train` is missing. Give `types`.",
    "--model_dir: a holds a model. Add --overwrite.": "`model_dir`: a holds a model. Add `overwrite=True`.",
    "Use --encoder=default, small or --format=conll.": 'Use `encoder="default"`, small or `format="conll"`.',
    "'a' (--tag_column=2), or --target_recall=0.9.": "'a' (`tag_column=2`), or `target_recall=0.9`.",
    "As in --labels=O,B-PER,I-PER.": 'As in `labels="O,B-PER,I-PER"`.',
    "Give it as --encoder='my model'.": 'Give it as `encoder="my model"`.',
    "The types' names and --dev's aren't --test's.": "The types' names and `dev`'s aren't `test`'s.",
    "--scheme is '--dev'. Leave the flag out.": "`scheme` is '--dev'. Leave the keyword out.",
}
UNCHANGED = [
    "The text 'see --train' and \"it's --dev\" and 'a\\' --test, the flag out'.",
    "Use `tfner adapt --extend`.",
    "runs/--train, a--dev, --test.jsonl and --test/a are paths.",
    "label-studio export --export-path=tasks.json",
]


@pytest.mark.parametrize(("source", "in_python"), [*WORDINGS.items(), *((text, text) for text in UNCHANGED)])
def test_errors_and_log_lines_are_worded_for_their_reader(source, in_python, capsys):
    error = UserError(source)
    log.warning(source)
    with naming_flags():
        assert str(UserError(source)) == source
        log.warning(source)
    assert capsys.readouterr().err.splitlines() == [in_python, source]
    assert str(error) == str(pickle.loads(pickle.dumps(error))) == in_python


def test_a_call_and_its_command_name_what_their_user_typed(command):
    assert command("train", "--model_dir=model")[2].startswith("tfner: --train is missing.")
    with pytest.raises(UserError, match=r"^`train` is missing\."):
        tfner.train(model_dir="model")


def test_every_switch_of_a_public_function_is_shown_with_its_value():
    functions = [value for name in tfner.__all__ if inspect.isfunction(value := getattr(tfner, name))]
    parameters = [parameter for function in functions for parameter in inspect.signature(function).parameters.values()]
    switches = {parameter.name for parameter in parameters if parameter.default is False}
    assert {str(UserError(f"--{name}")) for name in switches} == {f"`{name}=True`" for name in switches} != set()


def test_the_flags_that_errors_name_exist():
    flags = {flag.name for name in COMMANDS for flag in command_module(name).FLAGS} | {"flag", "flagfile"}
    calls = [node for path in (ROOT / "tfner").rglob("*.py") for node in ast.walk(ast.parse(path.read_text()))]
    errors = [
        ast.unparse(call) for call in calls if isinstance(call, ast.Call) and ast.unparse(call.func) == "UserError"
    ]
    named = set(re.findall(r"(?<![\w-])--([a-z_]+)\b(?!-)", re.sub("`.*?`", "", "\n".join(errors))))
    assert named - flags == set() != named
