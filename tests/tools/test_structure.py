"""Every tool starts, and depends only on what it may."""

import ast
import importlib
import subprocess
import sys

import pytest

from tools.common import processes
from tools.peers import launch
from tools.peers.launch import CHECKOUT

MODULES = {".".join(path.relative_to(CHECKOUT).with_suffix("").parts): path for path in CHECKOUT.glob("tools/*/*.py")}
MODULES.pop("tools.docs.reference", None)  # It documents the commands from the inside, and the docs' tests run it.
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


def test_one_module_imports_tfners_internals_and_none_imports_the_tests():
    users = {module for module in MODULES if any(name.startswith(("tfner.", "tests")) for name in imports(module))}
    assert users == {"tools.common.internals"}
    assert not any(name.startswith("tests") for name in imports("tools.common.internals"))


def test_the_workers_need_no_tfner():
    shared = {"tools.peers.launch", "tools.peers.onnx_graph", "tools.common.timing"}
    for module in shared | {module for module in MODULES if module.endswith("_worker")}:
        assert {name for name in imports(module) if name.startswith(("tfner", "tools"))} <= shared


@pytest.mark.parametrize(
    ("module", "absent"), [("tools.speed.accelerator", "tfner"), ("tools.common.internals", "tensorflow")]
)
def test_an_import_loads_no_tensorflow(module, absent):
    program = f"import sys, {module}; sys.exit(bool({{'tensorflow', '{absent}'}} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", program], cwd=CHECKOUT, check=True)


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


def test_a_command_is_measured_and_must_succeed():
    assert 0.005 < processes.run_tfner("--version").gigabytes < 100
    with pytest.raises(subprocess.CalledProcessError):
        processes.run_tfner("no_such_command")


def test_the_tests_that_the_scripts_name_exist():
    script = (CHECKOUT / "tools/checks/tpu_install.sh").read_text()
    paths = " ".join(word for word in script.split() if word.startswith("tests/"))
    assert paths and subprocess.run(["bash", "-c", f"ls {paths}"], cwd=CHECKOUT, capture_output=True).returncode == 0
