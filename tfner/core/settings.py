"""Settings as dataclass fields, so that one name, default, help text and range serve both Python and the flags.

Settings travel as one flat mapping from names to values. Each part of tfner declares a group of them, as a subclass of
`Options`, and picks that group out of the mapping.
"""

import dataclasses
import difflib
import math
import os
import types
import typing
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, ClassVar, Self, dataclass_transform

from tfner.core.messages import UserError, quoted

Settings = Mapping[str, Any]


def option(
    default: Any,
    help: str,
    *,
    choices: Collection[str] = (),
    least: float = -math.inf,
    most: float = math.inf,
    is_path: bool = False,
    needs: tuple[str, Callable[[Settings], object]] | None = None,
) -> Any:
    """Declares a field of an `Options` class.

    `is_path` marks a setting that names input files, which may be URLs. `needs` is a condition without which the
    setting has no effect: its description for the warning, and its test on the run's other settings.
    """
    metadata = {"help": help, "choices": choices, "range": (least, most), "is_path": is_path, "needs": needs}
    return dataclasses.field(default=default, metadata=metadata)


@dataclass_transform(frozen_default=True)
class Options:
    """A group of settings: a frozen dataclass that checks its values. A subclass's docstring is its title."""

    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field]]

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True)(cls)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value is not None or field.default is not None:
                object.__setattr__(self, field.name, _checked(field, value))

    @classmethod
    def pick(cls, settings: Settings) -> Self:
        """Takes this group's values out of `settings`, with the defaults for those that are missing."""
        return cls(**{field.name: settings[field.name] for field in dataclasses.fields(cls) if field.name in settings})


def fields_of(groups: Iterable[type[Options]]) -> dict[str, dataclasses.Field]:
    """Returns the settings in these groups, by name."""
    return {field.name: field for group in groups for field in dataclasses.fields(group)}


def kind_of(field: dataclasses.Field) -> type:
    """Returns the plain type of a field: `int` for `int | None`, and `tuple` for `tuple[str, ...]`."""
    hint: Any = field.type
    if isinstance(hint, types.UnionType):
        hint = typing.get_args(hint)[0]
    return typing.get_origin(hint) or hint


def from_keywords(keywords: Settings, *groups: type[Options], also: Iterable[str] = ()) -> list[Any]:
    """Makes one instance of each group from a user's keywords. Refuses a keyword that is in no group, nor in `also`."""
    known = [*also, *fields_of(groups)]
    for keyword in keywords:
        if keyword not in known:
            close = difflib.get_close_matches(keyword, known, n=1)
            advice = f"Did you mean {close[0]!r}?" if close else f"The settings are {', '.join(known)}."
            raise UserError(f"There is no setting {keyword!r}. {advice}")
    return [group.pick(keywords) for group in groups]


def _checked(field: dataclasses.Field, value: Any) -> Any:
    """Converts a value to the field's type, and checks it against the field's choices and range."""
    kind = kind_of(field)
    choices = field.metadata["choices"]
    least, most = field.metadata["range"]
    found = f"--{field.name} is {quoted(value)}"
    if kind is tuple:  # A list may be a comma-separated string, as on the command line.
        items = os.fspath(value).split(",") if isinstance(value, str | os.PathLike) else value or ()
        return tuple(str(item).strip() for item in items if item)
    if kind is str and isinstance(value, os.PathLike):
        value = os.fspath(value)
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
