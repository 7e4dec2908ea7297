"""tfner as a guest in another program: what it leaves alone there. Each host is a new process."""

import json
import os
import platform
import subprocess
import sys

import pytest

from tests.helpers import ROOT
from tfner.models.encoders.kinds import ENCODERS

OUR_VARIABLES = {"TF_CPP_MIN_LOG_LEVEL", "TF_ENABLE_ONEDNN_OPTS", "TF_FORCE_GPU_ALLOW_GROWTH", "KERAS_BACKEND"}
OUR_VARIABLES |= {
    name for kind in ENCODERS.values() for name in (*kind.training_environment, *kind.tagging_environment)
}
HOST = """
import ctypes, json, logging, os, sys

looked_up, look_up = [], ctypes.CDLL.__getitem__
ctypes.CDLL.__getitem__ = lambda library, name: looked_up.append(name) or look_up(library, name)
before = dict(os.environ)
import tfner

found = [len(tfner.load(folder).tag(["7 : Ana Lima visits Oslo."])[0]) for folder in sys.argv[1:]]
loggers = [logging.getLogger(name) for name in logging.root.manager.loggerDict if name.split(".")[0] == "tfner"]
print(json.dumps({
    "found": found,
    "loggers": [[len(logger.handlers), logger.propagate, logger.level] for logger in loggers],
    "root_handlers": len(logging.root.handlers),
    "variables": {name: value for name, value in os.environ.items() if before.get(name) != value},
    "calls_mallopt": "mallopt" in looked_up,
}))
"""
LISTENING_HOST = """
import logging, sys, tfner
from tfner.core.messages import log

logging.basicConfig(stream=sys.stdout, format="host got %(name)s %(levelname)s %(message)s")
log.warning("the text \\x1b[2J\\u202e is 100% odd")
"""


def run_host(program, *arguments, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("TF", "KERAS", "XLA"))}
    environment |= {"CUDA_VISIBLE_DEVICES": "-1", **variables}  # A GPU that cannot be used would get a warning.
    command = [sys.executable, "-c", program, *arguments]
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, check=True)


@pytest.fixture(scope="module")
def host():
    """What a host reports after it has tagged with a transformer and a BiLSTM, and its standard error."""
    result = run_host(HOST, "tests/stored/probe-v1", "tests/stored/hashed-v2")
    return json.loads(result.stdout), result.stderr


def test_logging_is_left_to_the_host(host):
    report, _ = host
    assert report["loggers"] and all(logger == [0, True, 0] for logger in report["loggers"])
    assert report["root_handlers"] == 0


def test_loading_and_tagging_print_nothing(host):
    report, error = host
    assert (report["found"], error) == ([2, 2], "")


def test_the_process_is_tuned_by_default(host):
    report, _ = host
    assert report["variables"]["TF_CPP_MIN_LOG_LEVEL"] == "3"
    assert report["calls_mallopt"] == (platform.libc_ver()[0] == "glibc")


def test_tuning_can_be_turned_off():
    report = json.loads(run_host(HOST, "tests/stored/probe-v1", TFNER_TUNE_PROCESS="0").stdout)
    added = report["variables"].items() - {("TF_CPP_MIN_LOG_LEVEL", "1")}  # TensorFlow sets that itself.
    assert (report["found"], OUR_VARIABLES.intersection(dict(added)), report["calls_mallopt"]) == ([2], set(), False)


def test_a_hosts_handler_gets_the_messages_with_control_characters_escaped():
    result = run_host(LISTENING_HOST)
    assert (result.stdout, result.stderr) == ("host got tfner WARNING the text \\x1b[2J\\u202e is 100% odd\n", "")


WATCHFUL_HOST = """
import csv, gc, json, logging, os, pathlib, random, signal, sys, warnings
import huggingface_hub, keras, numpy, pyarrow, scipy.optimize, sklearn.metrics, starlette.convertors, tensorflow_text
import tensorflow as tf
from transformers import AutoConfig, AutoTokenizer  # What the libraries do as they are imported is not tfner's doing.

def state(loggers):
    return {
        "variables": dict(os.environ),
        "loggers": {each.name: (each.level, each.propagate, each.handlers[:], each.filters[:]) for each in loggers},
        "log filters": [handler.filters[:] for each in loggers for handler in each.handlers],
        "warnings": warnings.filters[:],
        "collector": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
        "signals": [signal.getsignal(number) for number in signal.valid_signals()],
        "blocked modules": [name for name, module in sys.modules.items() if module is None],
        "interpreter": (sys.path[:], sys.getrecursionlimit(), sys.stdout, sys.stderr, os.fstat(2).st_ino, os.getcwd()),
        "csv": csv.field_size_limit(),
        "random": (random.getstate(), repr(numpy.random.get_state())),
        "numpy": (numpy.geterr(), numpy.get_printoptions()),
        "hub": huggingface_hub.utils.are_progress_bars_disabled(),
        "convertors": dict(starlette.convertors.CONVERTOR_TYPES),
        "keras": (keras.config.floatx(), keras.config.dtype_policy().name),
        "tensorflow": (
            tf.config.experimental.tensor_float_32_execution_enabled(),
            tf.config.optimizer.get_experimental_options(),
            tf.config.get_soft_device_placement(),
        ),
    }

loggers = [logging.root, *map(logging.getLogger, list(logging.root.manager.loggerDict))]
before = state(loggers)
import tfner

folder, encoder = map(pathlib.Path, sys.argv[1:])
public = [getattr(tfner, name) for name in tfner.__all__]
(folder / "words.csv").write_text("sentence,word,tag\\n1,Mira,B-PER\\n1,left,O\\n")
records = tfner.read(folder / "words.csv")
tagger = tfner.train(records, model_dir=folder / "model", encoder=encoder)
tagger.redact(["Mira left"])
try:
    tfner.train(records, model_dir=folder / "other", encoder="no/such-model")
except tfner.UserError as error:
    print(error, file=sys.stderr)
after = state(loggers)
print(json.dumps([name for name in before if before[name] != after[name]]))
"""


def test_nothing_else_is_changed(tmp_path, encoder):
    """The host has imported TensorFlow, so even the variables stay."""
    result = run_host(WATCHFUL_HOST, tmp_path, encoder, HF_HUB_OFFLINE="1", HF_HOME=str(tmp_path))
    assert "'no/such-model' is not fully cached" in result.stderr
    assert json.loads(result.stdout) == []


def test_reading_and_the_client_need_no_file_locks():
    """Windows has no `fcntl`."""
    program = """
import sys; sys.modules["fcntl"] = None
import tfner
print(tfner.Client.__name__, len(tfner.read("tfner/cli/demo_data/test.jsonl")))
"""
    assert run_host(program).stdout == "Client 20\n"


OTHER_BACKEND_HOST = """
import importlib, sys, types, tfner

def report():
    for use in (lambda: tfner.load("tests/stored/model-v1"), lambda: importlib.import_module("tfner.chain")):
        try:
            use()
        except tfner.UserError as error:
            print(error)

report()
sys.modules["keras"] = types.SimpleNamespace(config=types.SimpleNamespace(backend=lambda: "torch"))
report()
"""


def test_another_backend_of_keras_is_refused_with_the_remedy(tmp_path):
    """The first backend is not installed. The second stands for one that the host has already imported."""
    (tmp_path / "keras.json").write_text('{"backend": "absent"}')
    messages = run_host(OTHER_BACKEND_HOST, KERAS_HOME=str(tmp_path)).stdout.splitlines()
    assert all("KERAS_BACKEND=tensorflow" in message for message in messages)
    assert [("absent" in message, "'torch'" in message) for message in messages] == [(True, False)] * 2 + [
        (False, True)
    ] * 2
