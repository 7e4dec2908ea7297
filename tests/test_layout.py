import ast
import importlib
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import tfner
from tests.helpers import ROOT, travel, write
from tfner.cli.main import COMMANDS, command_module

PACKAGE = Path(tfner.__file__).parent
ROWS = [
    {"__init__", "__main__"},
    {"beam"},
    {"cli"},
    {"comparison", "server"},
    {"workflows", "exporting"},
    {"client"},
    {"recipes"},
    {"training"},
    {"runs"},
    {"tagging"},
    {"redaction"},
    {"rules", "documents"},
    {"models", "formats"},
    {"heads"},
    {"scoring"},
    {"text", "chain", "pretrained"},
    {"corpus"},
    {"core"},
]


def imported_parts(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{file} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1] for name in names if name.startswith("tfner."))


def test_a_part_imports_only_from_lower_rows():
    row = {part: index for index, parts in enumerate(ROWS) for part in parts}
    edges = {
        (file.relative_to(PACKAGE).with_suffix("").parts[0], part)
        for file in PACKAGE.rglob("*.py")
        for part in imported_parts(file)
    }
    assert ("cli", "workflows") in edges
    assert [(source, target) for source, target in edges if source != target and row[source] >= row[target]] == []


def names_in(file):
    """Yields each variable, attribute, argument and imported name, and each string."""
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        values = (getattr(node, field, None) for field in ("id", "attr", "arg", "name", "value"))
        yield from (value for value in values if isinstance(value, str))


def test_only_the_heads_the_chain_and_the_edge_of_the_files_know_tags():
    assert {file.parent.name for file in PACKAGE.rglob("*.py") if "chain" in imported_parts(file)} == {"chain", "heads"}
    of_tags = {"TagSet", "tags", "type_ids", "scheme", "transitions", "outside_bias", "OUTSIDE"}
    parts = ("tagging", "training", "recipes", "workflows", "redaction", "rules", "runs", "text")
    files = [file for part in parts for file in (PACKAGE / part).rglob("*.py")]
    assert {(file.name, name) for file in files for name in of_tags.intersection(names_in(file))} == {
        ("tagger.py", "outside_bias"),  # The public property, which hands over to the head.
        ("inspect.py", "scheme"),  # It reports on the tags of a file.
        ("pretraining.py", "tags"),  # A value of --objective.
    }


def test_contributing_lists_every_package_in_the_order_of_the_rows():
    row = {part: index for index, parts in enumerate(ROWS) for part in parts}
    listed = re.findall(r"(?m)^\| `(\w+)/` \|", (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8"))
    assert set(listed) == {file.parent.name for file in PACKAGE.glob("*/__init__.py")}
    assert listed == sorted(listed, key=row.get)


@pytest.mark.parametrize("top", ["tfner", "tests", "tools"])
def test_no_folder_has_more_than_twelve_modules(top):
    sizes = Counter(str(file.parent) for file in (ROOT / top).rglob("*.py") if file.name != "__init__.py")
    assert sizes and {folder: size for folder, size in sizes.items() if size > 12} == {}


def test_one_module_holds_the_private_interfaces():
    private = re.compile(r"\b(tensorflow(_text)?\.python|keras\.src|transformers\.utils)\b|import python\b|_call_flat")
    users = [file for file in PACKAGE.rglob("*.py") if private.search(file.read_text(encoding="utf-8"))]
    assert users == [PACKAGE / "core/private_apis.py"]


def test_every_package_says_what_it_is_for():
    inits = {file.with_name("__init__.py") for file in PACKAGE.rglob("*.py")}
    assert [file for file in inits if not ast.get_docstring(ast.parse(file.read_text(encoding="utf-8")))] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_help_is_short_and_helpfull_is_complete(command, name):
    short, full = (re.findall(r"(?m)^  --(\w+)", command(name, flag)[1]) for flag in ("--help", "--helpfull"))
    module = command_module(name)
    assert sorted(full) == sorted(["flagfile", *(flag.name for flag in module.FLAGS)])
    if name == "train" or hasattr(module, "COMMON"):
        assert sorted(short) == sorted(module.COMMON.split()) and len(short) <= 12


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("--help", 0),
        ("train --help", 0),
        ("convert --input=data.jsonl --to=conll", 0),
        ("evaluate --data=data.jsonl --predictions=data.jsonl", 0),
        ("train --train=data.jsonl --model_dir=model --decoder=best", 1),
        ("train --train=data.jsonl --model_dir=model --encoder=bilstm --vectors=data.jsonl", 1),
        ("train --train=data.jsonl --model_dir=model --test=missing", 1),
        ("evaluate --data=data.jsonl --predictions=data.jsonl --report=report.html", 0),
        ("inspect --data=data.jsonl --dev=data.jsonl", 0),
        ("suggest --model_dir=missing --input=data.jsonl --count=1", 1),
        ("sample --data=data.jsonl --shots=1", 0),
        ("train --train=data.jsonl --model_dir=model --encoder=./missing", 1),
        ("pretrain --train=data.jsonl,missing --model_dir=model", 1),
        ("adapt --support=data.jsonl --model_dir=model --decoder=crf", 1),
        ("distill --teacher=missing --unlabeled=data.jsonl --model_dir=model", 1),
        ("import --source=. --model_dir=model", 1),
        ("tag --model_dir=missing", 1),
        (f"redact --model_dir={ROOT}/tests/stored/model-v1 --input=data.jsonl --text_field=body", 1),
        ("compare --train=data.jsonl --dev=data.jsonl --runs_dir=runs --vary=decoder=best,crf", 1),
        ("export --model_dir=missing --export_dir=served", 1),
        ("evaluate --model_dir=missing --data=data.jsonl", 1),
    ],
)
def test_tensorflow_loads_only_when_it_is_needed(tmp_path, arguments, status):
    write(tmp_path / "data.jsonl", travel(5))
    program = "import sys; from tfner.cli.main import run; print(run(sys.argv[1:]), 'tensorflow' in sys.modules)"
    result = subprocess.run([sys.executable, "-c", program, *arguments.split()], cwd=tmp_path, capture_output=True)
    assert result.stdout.decode().splitlines()[-1] == f"{status} False"


@pytest.mark.parametrize("name", tfner.__all__)
def test_a_public_name_is_what_its_module_defines_and_has_an_example(name):
    public = getattr(tfner, name)
    assert public.__name__ == name and public is getattr(importlib.import_module(public.__module__), name)
    assert name in ("UserError", "ServerError") or ">>> " in public.__doc__
