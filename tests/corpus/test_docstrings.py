import doctest
import importlib

import pytest


@pytest.mark.parametrize(
    "name", ["corpus.records", "corpus.highlight", "formats.reading", "formats.tables.data_frame", "workflows.inspect"]
)
def test_the_examples_are_true(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(importlib.import_module(f"tfner.{name}"))
    assert attempted and not failed
