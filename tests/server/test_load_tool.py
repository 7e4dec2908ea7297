"""A tiny run of the load tool. It checks the report, and never a time."""

import contextlib
import os
from types import SimpleNamespace

import numpy as np
import pytest

from tests.helpers import travel, write
from tests.server.running import root
from tools.load import server


def test_it_counts_answers_that_differ_from_the_sessions(export_dir, url, tmp_path, monkeypatch, capsys):
    """The server runs in this process, and a session that never finds an entity makes its answers wrong."""
    nothing = {name: np.zeros((8, 0)) for name in ("start", "end", "label")} | {"count": np.zeros(8, int)}
    process, session = SimpleNamespace(pid=os.getpid()), SimpleNamespace(run=lambda *_: nothing)
    monkeypatch.setattr(server, "serving", lambda _: contextlib.nullcontext((process, root(url))))
    monkeypatch.setattr(server, "load_version", lambda _: SimpleNamespace(session=session))
    flags = ["--only=latency,sentences,long", "--seconds=0.2", "--texts=8", "--characters=50"]
    with pytest.raises(SystemExit, match="Some requests failed"):
        server.main([str(write(tmp_path / "texts.jsonl", travel(8))), str(export_dir / "1"), *flags])
    output = capsys.readouterr().out
    assert "HTTP adds" in output and "0 errors" in output and "and 0 with other spans" not in output
