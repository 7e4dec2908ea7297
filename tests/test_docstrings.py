"""The `>>>` examples of the whole package. A tiny encoder stands in for the default, and training is kept short."""

import doctest
import functools
import importlib
import shutil
from pathlib import Path

import pytest

import tfner
from tests.encoders import FAST
from tests.helpers import TINY, travel, write
from tfner.comparison import compare, worker
from tfner.pretrained import source

PACKAGE = Path(tfner.__file__).parent
MODULES = [
    ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for file in sorted(PACKAGE.rglob("*.py"))
    if ">>> " in file.read_text(encoding="utf-8")
]
SMALL = {name: value for name, value in TINY.items() if name != "encoder"}


@pytest.fixture
def example_files(tmp_path, monkeypatch, encoder, classifier):
    monkeypatch.chdir(tmp_path)
    Path("fine-tuned").symlink_to(classifier)
    Path("examples.txt").write_text("[Mira](PER) visits [Oslo](LOC).\nwe met [Tomas](PER) in [Lyon](LOC).\n")
    Path("texts.txt").write_text("".join(record.text + "\n" for record in travel(400, seed=2)))
    for seed, name in enumerate(["corpus", "train", "dev"]):
        write(Path(f"{name}.jsonl"), travel(300, seed))
    monkeypatch.setattr(source, "open_adapted", lambda *_: source.open_pretrained(str(encoder)))
    monkeypatch.setattr(compare, "execute", lambda run, runs_dir, keep_model: worker.work(run, runs_dir, keep_model))
    shorter = {
        "pretrain": FAST | {"epochs": 3, "batch_size": 4},
        "distill": SMALL,
        "compare": SMALL | {"seeds": 1, "epochs": 1},
    }
    for name, settings in shorter.items():
        monkeypatch.setattr(tfner, name, functools.partial(getattr(tfner, name), **settings))


@pytest.mark.parametrize("name", MODULES)
def test_the_examples_are_true(name, example_files, model_dir, tagger):
    tests = doctest.DocTestFinder().find(importlib.import_module(name), extraglobs={"tfner": tfner, "tagger": tagger})
    sources = [example.source for test in tests for example in test.examples]
    if not any('model_dir="model"' in line for line in sources):  # The other examples find a model there.
        shutil.copytree(model_dir, "model")
    report = []
    failures = sum(doctest.DocTestRunner(verbose=False).run(test, out=report.append).failed for test in tests)
    assert sources and not failures, "".join(report)
