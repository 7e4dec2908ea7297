"""Settings as dataclass fields, so that a name, default, help text and range serve both Python and the flags."""

import dataclasses
import difflib
import math
import os
import types
import typing
from collections.abc import Mapping
from typing import Any

from tfner.messages import UserError, shown


def option(
    default: Any, help: str, *, choices: tuple[str, ...] = (), least: float = -math.inf, most: float = math.inf
) -> Any:
    """A field of an `Options` class."""
    return dataclasses.field(default=default, metadata={"help": help, "choices": choices, "range": (least, most)})


def kind_of(field: dataclasses.Field) -> type:
    """The plain type of a field: `int` for `int | None`, `tuple` for `tuple[str, ...]`."""
    hint: Any = field.type
    if isinstance(hint, types.UnionType):
        hint = typing.get_args(hint)[0]
    return typing.get_origin(hint) or hint


@dataclasses.dataclass(frozen=True)
class Options:
    """Checks its fields when it is made. A list may be given as a comma-separated string, as on the command line."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value is not None or field.default is not None:
                object.__setattr__(self, field.name, _checked(field, value))


def from_keywords(keywords: Mapping[str, Any], *classes: type[Options]) -> list[Any]:
    """One instance of each class, made from the keywords that name its fields."""
    names = [[field.name for field in dataclasses.fields(options)] for options in classes]
    known = [name for group in names for name in group]
    for keyword in keywords:
        if keyword not in known:
            close = difflib.get_close_matches(keyword, known, n=1)
            advice = f"Did you mean {close[0]!r}?" if close else f"The settings are {', '.join(known)}."
            raise UserError(f"There is no setting {keyword!r}. {advice}")
    return [
        options(**{name: keywords[name] for name in group if name in keywords})
        for options, group in zip(classes, names, strict=True)
    ]


def _checked(field: dataclasses.Field, value: Any) -> Any:
    kind, choices, (least, most) = kind_of(field), field.metadata["choices"], field.metadata["range"]
    found = f"--{field.name} is {shown(value)}"
    if kind is tuple:
        items = os.fspath(value).split(",") if isinstance(value, str | os.PathLike) else value or ()
        return tuple(str(item).strip() for item in items if item)
    if kind is float and isinstance(value, int):
        value = float(value)
    if not isinstance(value, kind):
        raise UserError(f"{found}; give a value of type {kind.__name__}.")
    if choices and value not in choices:
        raise UserError(f"{found}; choose one of {', '.join(choices)}.")
    if isinstance(value, int | float) and not (math.isfinite(value) and least <= value <= most):
        wanted = f"of {least} or more" if most == math.inf else f"from {least} to {most}"
        raise UserError(f"{found}; give a number {wanted}.")
    return value
