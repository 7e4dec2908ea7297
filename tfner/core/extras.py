"""Imports a library that only an extra installs."""

import importlib
from typing import Any

from tfner.core.messages import UserError


def import_extra(module: str, extra: str, purpose: str) -> Any:
    """Returns the module, or tells the user which extra has it. `purpose` starts that message."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError:
        raise UserError(f"{purpose} needs {module}. Run `pip install '.[{extra}]'` in your clone of tfner.") from None
