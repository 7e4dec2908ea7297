import contextlib

import pytest

from tests.server.running import Capitals, add_version, serving
from tfner.server import app, label_studio, versions


@pytest.fixture
def capitals(monkeypatch):
    """Makes every version that is loaded from now on run in this stand-in."""
    model = Capitals()
    monkeypatch.setattr(versions, "load_version", model.load)
    monkeypatch.setattr(app, "_POLL_SECONDS", 0.01)
    monkeypatch.setattr(versions.gc, "collect", lambda: None)
    label_studio._warn_once.cache_clear()
    return model


@pytest.fixture
def folder(tmp_path):
    add_version(tmp_path / "served", 1)
    return tmp_path / "served"


@pytest.fixture
def start(capitals, folder):
    """Starts a server on the made-up export, and returns the model's URL."""
    with contextlib.ExitStack() as stack:
        yield lambda token=None: stack.enter_context(serving(folder, token))
        capitals.released.set()
