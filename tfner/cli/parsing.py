"""absl flags: defined from the library's options, parsed with short errors, and listed for `--help`."""

import dataclasses
import difflib
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from absl import flags

from tfner.files import expand_home
from tfner.messages import UserError, shown
from tfner.options import Options, kind_of

_DEFINERS: dict[type, Callable[..., Any]] = {int: flags.DEFINE_integer, float: flags.DEFINE_float}


def define_options(values: flags.FlagValues, *classes: type[Options]) -> None:
    """A flag for each field. The class itself checks choices and ranges."""
    for field in (field for options in classes for field in dataclasses.fields(options)):
        choices = field.metadata["choices"]
        text = field.metadata["help"] + (f" One of {', '.join(choices)}." if choices else "")
        default = "" if field.default == () else field.default
        _DEFINERS.get(kind_of(field), flags.DEFINE_string)(field.name, default, text, flag_values=values)


def define_paths(values: flags.FlagValues, **helps: str) -> None:
    for name, text in helps.items():
        flags.DEFINE_string(name, None, text, flag_values=values)


def define_output(values: flags.FlagValues) -> None:
    define_paths(values, output="File to write. Default: standard output.")
    flags.DEFINE_bool("overwrite", False, "Replace an existing --output.", flag_values=values)


def keywords(values: flags.FlagValues, *classes: type[Options]) -> dict[str, Any]:
    """The values of the flags that `define_options` made."""
    return {field.name: values[field.name].value for options in classes for field in dataclasses.fields(options)}


def optional_path(values: flags.FlagValues, name: str) -> Path | None:
    value = values[name].value
    if value == "":
        raise UserError(f"--{name} is empty. Give it a path.")
    return None if value is None else expand_home(value)


def required_path(values: flags.FlagValues, name: str) -> Path:
    path = optional_path(values, name)
    if path is None:
        raise UserError(f"--{name} is missing. {values[name].help}")
    return path


def parse(values: flags.FlagValues, command: str, arguments: Sequence[str]) -> None:
    """Parses flags and flag files. A later value replaces an earlier one."""
    try:
        _, *others = values([command, *arguments])
    except flags.UnrecognizedFlagError as error:
        close = difflib.get_close_matches(error.flagname, list(values), n=1)
        advice = f"Did you mean --{close[0]}?" if close else f"See `tfner {command} --help`."
        raise UserError(f"{command} has no flag --{error.flagname}. {advice}") from None
    except flags.CantOpenFlagFileError as error:
        raise UserError(f"--flagfile: {str(error).split(': ', 2)[-1]}. Check the name.") from None
    except UnicodeError:
        raise UserError("--flagfile is not text. Save it as UTF-8, with one --flag=value a line.") from None
    except flags.Error as error:
        raise UserError(f"{str(error).rstrip('.')}. See `tfner {command} --help`.") from None
    if others:
        raise UserError(f"{shown(others[0])} is not a flag. Write --flag=value; see `tfner {command} --help`.")


def describe(values: flags.FlagValues) -> str:
    """The flags in the order of their definition."""
    entries = [(name, values[name].help, values[name].default) for name in values]
    entries.append(("flagfile", "File of more flags, one a line. Flags after it win.", None))
    return "\n".join(
        textwrap.fill(
            text + ("" if default is None or default is False or default == "" else f" Default: {default}."),
            width=100,
            initial_indent=f"  --{name:20}",
            subsequent_indent=" " * 24,
        )
        for name, text, default in entries
    )
