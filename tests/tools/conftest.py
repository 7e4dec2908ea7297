import ast
import contextlib
import json

import pytest

from tests.helpers import travel, write
from tools.peers.launch import CHECKOUT


@pytest.fixture
def labelled(tmp_path):
    """The name of a small labelled file."""
    return str(write(tmp_path / "labelled.jsonl", travel(130)))


@pytest.fixture
def data_folder(tmp_path):
    """A data folder with made-up sentences as conll2003, and tiny files of vectors."""
    folder = tmp_path / "data"
    for name in ("conll2003", "vectors"):
        (folder / name).mkdir(parents=True)
    for seed, (split, count) in enumerate((("train", 150), ("dev", 20), ("test", 20))):
        write(folder / "conll2003" / f"{split}.jsonl", travel(count, seed))
    for size in (50, 100):
        (folder / "vectors" / f"glove.6B.{size}d.txt").write_text("oslo 0.5 0.1\nmira -0.5 0.1\n")
    return folder


@pytest.fixture
def set_constants(monkeypatch):
    """Replaces names in a tool's module, to make its run small."""

    def replace(module, **values):
        for name, value in values.items():
            monkeypatch.setattr(module, name, value)

    return replace


@pytest.fixture
def stand_in():
    """Makes a `start_worker` whose answers come from these functions. Each call must fit the real worker's function."""

    def make(**answers):
        @contextlib.contextmanager
        def start_worker(name, environment=None):
            source = ast.parse((CHECKOUT / f"tools/peers/{name}_worker.py").read_text(encoding="utf-8"))
            arities = {node.name: len(node.args.args) for node in source.body if isinstance(node, ast.FunctionDef)}
            served = [argument.id for argument in source.body[-1].body[0].value.args]

            def ask(function, *arguments):
                assert function in served and len(arguments) == arities[function]
                return answers[function](*json.loads(json.dumps(arguments)))

            yield ask

        return start_worker

    return make
