"""Bulk tagging on Apache Beam: `TaggerHandler` for `RunInference`, and the pipeline `tag_files`."""

from typing import Any

import lazy_loader

from tfner.core.extras import import_extra

_load, __dir__, __all__ = lazy_loader.attach(
    __name__, submod_attrs={"handler": ["TaggerHandler"], "pipeline": ["tag_files"]}
)


def __getattr__(name: str) -> Any:
    """Loads a public name on its first use, so that a missing Beam is an error that a caller can catch and show."""
    if name in __all__:
        import_extra("apache_beam", "beam", "Bulk tagging")
    return _load(name)
