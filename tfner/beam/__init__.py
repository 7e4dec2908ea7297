"""Bulk tagging on Apache Beam: `TaggerHandler` for `RunInference`, and the pipeline `tag_files`."""

import importlib
from typing import Any

from tfner.core.extras import import_extra

_MODULES = {"TaggerHandler": "handler", "tag_files": "pipeline"}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    """Loads a public name on its first use, so that a missing Beam is an error that a caller can catch and show."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import_extra("apache_beam", "beam", "Bulk tagging")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
