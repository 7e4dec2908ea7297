"""Declares flags, parses them with absl, and lists them for `--help`."""

import dataclasses
import difflib
import itertools
import textwrap
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import absl.flags

from tfner.core.files import expand_home, is_url
from tfner.core.messages import UserError, quoted
from tfner.core.settings import Options, kind_of

if TYPE_CHECKING:
    from tfner.recipes.plan import Command

_DEFINERS: dict[type, Callable[..., Any]] = {
    bool: absl.flags.DEFINE_bool,
    int: absl.flags.DEFINE_integer,
    float: absl.flags.DEFINE_float,
    list: absl.flags.DEFINE_multi_string,
}


class Flag(NamedTuple):
    name: str
    help: str
    kind: type = Path  # A `list` is a flag that may be repeated.
    required: bool = False
    group: str = "Inputs and outputs."


OUTPUT = [Flag("output", "File to write. Default: standard output."), Flag("overwrite", "Replace --output.", bool)]
MODEL_INPUT = Flag("model_dir", "The folder that `tfner train` made.", required=True)
MODEL_OUTPUT = [
    Flag("model_dir", "The folder to save the model in.", required=True),
    Flag("overwrite", "Replace a finished model, or a different unfinished run.", bool),
]
TEST = Flag("test", "Labelled data to score once, at the end.")
SAVED_RULES = Flag("rules", "Terms and patterns to save with the model, as JSONL or CSV.")
KEEP_SHARED = Flag("keep_shared", "Score texts of --dev and --test that --train has too, as benchmarks do.", bool)
FLAGFILE = Flag("flagfile", "File of more flags, one per line. Later flags override it.")


def option_flags(*groups: type[Options]) -> list[Flag]:
    """Returns a flag for each setting in these groups. The library fills in the defaults and checks the values."""
    return [_flag(group, field, {"": field.default}) for group in groups for field in dataclasses.fields(group)]


def command_flags(command: "Command") -> list[Flag]:
    """Like `option_flags`, for a command that makes a model. The help gives each encoder's default."""
    fields = ((group, field) for group in command.groups for field in dataclasses.fields(group))
    return [_flag(group, field, command.defaults_of(field)) for group, field in fields if field.name in command.fields]


def _flag(group: type[Options], field: dataclasses.Field, defaults: dict[str, Any]) -> Flag:
    text = field.metadata["help"]
    if choices := field.metadata["choices"]:
        text += f" One of {', '.join(choices)}."
    default, *others = set(defaults.values())
    if others:
        by_encoder = (f"{value} for {title}" for title, value in defaults.items() if value is not None)
        text += f" Default: {'; '.join(by_encoder)}."
    elif default not in (None, ()):
        text += f" Default: {default}."
    return Flag(field.name, text, kind_of(field), group=str(group.__doc__).splitlines()[0])


def parse(flags: Sequence[Flag], command: str, arguments: Sequence[str], owner: str | None = None) -> dict[str, Any]:
    """Returns the flags that were given, directly or in flag files. Messages name the `owner`, or else the command."""
    values = absl.flags.FlagValues()
    for flag in flags:
        _DEFINERS.get(flag.kind, absl.flags.DEFINE_string)(flag.name, None, flag.help, flag_values=values)
    try:
        _, *others = values([command, *arguments])
    except absl.flags.UnrecognizedFlagError as error:
        close = difflib.get_close_matches(error.flagname, list(values), n=1)
        advice = f"Did you mean --{close[0]}?" if close else f"See `{command} --helpfull`."
        raise UserError(f"{owner or command} has no flag --{error.flagname}. {advice}") from None
    except absl.flags.CantOpenFlagFileError as error:
        raise UserError(f"--flagfile: {str(error).split(': ', 2)[-1]}. Check the name.") from None
    except UnicodeError:
        raise UserError("--flagfile is not text. Save it as UTF-8, with one --flag=value per line.") from None
    except absl.flags.Error as error:
        raise UserError(f"{str(error).rstrip('.')}. See `{command} --help`.") from None
    if others:
        raise UserError(f"{quoted(others[0])} is not a flag. Write --flag=value; see `{command} --help`.")
    takes_urls = MODEL_OUTPUT[0] in flags  # A command that makes a model works on local copies.
    given = {}
    for flag in flags:
        value = values[flag.name].value
        if value is not None:
            is_path = flag.kind is Path and not (takes_urls and is_url(value))
            given[flag.name] = as_path(flag.name, value) if is_path else value
        elif flag.required:
            raise UserError(f"--{flag.name} is missing. It gives {flag.help[0].lower()}{flag.help[1:]}")
    return given


def as_path(name: str, value: str) -> Path:
    if value == "":
        raise UserError(f"--{name} is empty. Give it a path.")
    if is_url(value):
        raise UserError(f"--{name} is {quoted(value)}, but only train, import, pretrain, adapt and distill take URLs.")
    return expand_home(value)


def describe(flags: Iterable[Flag]) -> str:
    return "\n".join(
        textwrap.fill(flag.help, width=100, initial_indent=f"  --{flag.name:20}", subsequent_indent=" " * 24)
        for flag in flags
    )


def describe_by_group(flags: Iterable[Flag]) -> str:
    groups = itertools.groupby(flags, lambda flag: flag.group)
    return "\n\n".join(f"{title}\n{describe(members)}" for title, members in groups)
