"""Named entity recognition and slot tagging. Names load on first use, so importing this costs no TensorFlow."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tfner.comparing.comparison import compare
    from tfner.corpus.inspection import inspect
    from tfner.corpus.marking import show
    from tfner.corpus.reading import read
    from tfner.corpus.records import Entity, Record
    from tfner.loading import load
    from tfner.messages import UserError
    from tfner.scoring.f1 import score
    from tfner.serving.client import Client, ServerError
    from tfner.serving.exporting import export
    from tfner.tagger import Tagger
    from tfner.training.adapting import adapt
    from tfner.training.distilling import distill
    from tfner.training.pretraining import pretrain
    from tfner.training.run import train
    from tfner.training.suggesting import suggest

__all__ = [
    "Client",
    "Entity",
    "Record",
    "ServerError",
    "Tagger",
    "UserError",
    "adapt",
    "compare",
    "distill",
    "export",
    "inspect",
    "load",
    "pretrain",
    "read",
    "score",
    "show",
    "suggest",
    "train",
]

_HOMES = {
    "Client": "tfner.serving.client",
    "Entity": "tfner.corpus.records",
    "Record": "tfner.corpus.records",
    "ServerError": "tfner.serving.client",
    "Tagger": "tfner.tagger",
    "UserError": "tfner.messages",
    "adapt": "tfner.training.adapting",
    "compare": "tfner.comparing.comparison",
    "distill": "tfner.training.distilling",
    "export": "tfner.serving.exporting",
    "inspect": "tfner.corpus.inspection",
    "load": "tfner.loading",
    "pretrain": "tfner.training.pretraining",
    "read": "tfner.corpus.reading",
    "score": "tfner.scoring.f1",
    "show": "tfner.corpus.marking",
    "suggest": "tfner.training.suggesting",
    "train": "tfner.training.run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tfner' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
