import fcntl
import gc
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

import tfner
from tests.encoders import FAST, add_classifier, fit_columns, make_encoder
from tests.helpers import TINY, travel, use_two_devices, write
from tests.server.running import serving
from tfner.cli.main import run
from tfner.core.messages import log_to_stderr
from tfner.core.process import start_tensorflow

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")  # Tiny models gain nothing from more, and tests run in parallel.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")  # They compile far longer than they run.
gc.set_threshold(50_000, 50)  # As the command does.
start_tensorflow()
log_to_stderr()
use_two_devices()
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="module", autouse=True)
def frozen_heap():
    """TensorFlow never frees a graph that has trained, and each later collection would walk all of its objects."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def data():
    """The folder of real corpora."""
    if not os.environ.get("TFNER_DATA"):
        pytest.skip("TFNER_DATA names no folder of corpora")
    return Path(os.environ["TFNER_DATA"])


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """Gives a function that returns the path of something that only the first worker to need it will `make`."""
    folder = tmp_path_factory.getbasetemp()
    folder = (folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder) / "shared"

    def once(name, make):
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with (folder / f"{name.partition('/')[0]}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not path.exists():
                make(path)
        return path

    return once


@pytest.fixture(scope="session")
def model_dir(shared):
    """A small trained model. Tests must not change it."""
    return shared("trained/model", lambda path: tfner.train(travel(300), model_dir=path, **TINY))


@pytest.fixture(scope="session")
def tagger(model_dir):
    return tfner.load(model_dir)


@pytest.fixture(scope="session")
def export_dir(model_dir, shared):
    """That model's export. Tests must not change it."""
    return shared("exports", lambda path: tfner.export(model_dir, export_dir=path / "new/served")) / "new/served"


@pytest.fixture(scope="session")
def url(export_dir):
    """The URL of that export in `tfner serve`."""
    with serving(export_dir) as url:
        yield url


@pytest.fixture(scope="session")
def encoder(shared):
    """The folder of a tiny random RoBERTa. Tests must not change it."""
    return shared("encoders/tiny", make_encoder)


@pytest.fixture(scope="session")
def slim_encoder(shared):
    """The folder of a tiny encoder that merges subwords after the first of its two layers."""
    from tests.networks import merging_encoder

    return shared("slim/merging", lambda path: merging_encoder(make_encoder(path.with_name("full"), layers=2), path))


@pytest.fixture(scope="session")
def transformer_dir(shared, encoder):
    """That encoder, fine-tuned. Tests must not change it."""
    settings = {"encoder": encoder, "epochs": 12, "recipe": "finetune"} | FAST
    return shared("fine-tuned/model", lambda path: tfner.train(travel(300), model_dir=path, **settings))


@pytest.fixture(scope="session")
def classifier(tmp_path_factory, encoder):
    """That encoder with a fitted head, as a Hugging Face model for token classification. Tests must not change it."""
    folder = tmp_path_factory.mktemp("classifier")
    return add_classifier(encoder, folder / "fine-tuned", fit_columns(encoder, folder / "probe"))


@pytest.fixture(scope="session")
def named_encoder(tmp_path_factory, shared, encoder):
    """That encoder, pre-trained with names, which it also reads. Tests must not change it."""
    settings = {"objective": "names", "encoder": encoder, "name_encoder": str(encoder), "epochs": 8, "batch_size": 16}
    settings |= FAST | {"types": {"PER": "we met", "LOC": "the train"}}
    corpus = write(tmp_path_factory.mktemp("named") / "corpus.jsonl", travel(200))
    return shared("named/encoder", lambda path: tfner.pretrain(corpus, model_dir=path, **settings))


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright  # The TPU check runs other tests without it.

    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs `tfner ...` in this process, in an empty folder, and gives the status and the two outputs."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        capsys.readouterr()
        return run([str(argument) for argument in arguments]), *capsys.readouterr()

    return call


@pytest.fixture
def read(tmp_path):
    """Reads text or bytes as a labelled file."""

    def call(content, name="data.conll", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tfner.read(tmp_path / name, **options)

    return call
