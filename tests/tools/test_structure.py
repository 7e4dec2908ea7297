"""Every tool starts, and depends only on what it may."""

import ast
import importlib
import subprocess
import sys

import pytest

from tools.peers import launch
from tools.peers.launch import CHECKOUT

MODULES = {".".join(path.relative_to(CHECKOUT).with_suffix("").parts): path for path in CHECKOUT.glob("tools/*/*.py")}
TOOLS = sorted(name for name, path in MODULES.items() if "\ndef main(" in path.read_text(encoding="utf-8"))


def imports(module):
    """Returns the names of the modules that a module's source imports."""
    nodes = list(ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8"))))
    plain = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    return plain | {node.module for node in nodes if isinstance(node, ast.ImportFrom)}


@pytest.mark.parametrize("tool", TOOLS)
def test_help_shows_the_command_line(tool, capsys):
    with pytest.raises(SystemExit, match="0"):
        importlib.import_module(tool).main(["--help"])
    assert f"python -m {tool}" in capsys.readouterr().out


def test_the_workers_need_no_tfner():
    shared = {"tools.peers.launch", "tools.peers.onnx_graph", "tools.common.timing"}
    for module in shared | {module for module in MODULES if module.endswith("_worker")}:
        assert {name for name in imports(module) if name.startswith(("tfner", "tools"))} <= shared


def test_a_worker_answers_until_it_fails(tmp_path, monkeypatch):
    """The real worker runs in a process, and finds a stand-in for spaCy in its working directory."""
    (tmp_path / "spacy").mkdir()
    (tmp_path / "spacy" / "training.py").write_text("Example = None")
    (tmp_path / "spacy" / "__init__.py").write_text(
        "import types\ndef blank(language): return types.SimpleNamespace(pipe=lambda texts, **_: [])"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(launch, "python_of", lambda _: sys.executable)
    with launch.start_worker("spacy") as ask:
        assert [type(ask("seconds", ["Oslo"], 1, 1)) for _ in range(2)] == [float, float]
        with pytest.raises(RuntimeError, match="The spacy worker ended with status 1 during 'train'"):
            ask("train", [])


def test_the_tests_that_the_scripts_name_exist():
    script = (CHECKOUT / "tools/checks/tpu_install.sh").read_text()
    paths = " ".join(word for word in script.split() if word.startswith("tests/"))
    assert paths and subprocess.run(["bash", "-c", f"ls {paths}"], cwd=CHECKOUT, capture_output=True).returncode == 0
