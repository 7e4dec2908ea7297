"""Installs the peers' environments, starts a worker in one, and exchanges JSON with it, one request a line.

The environments are separate because tfner has no PyTorch, and tensorflow-addons needs TensorFlow 2.15. The workers
import this module too, so it uses only the standard library.
"""

import contextlib
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

Ask = Callable[..., Any]  # Takes the name of a worker's function and its arguments, and returns its result.
CHECKOUT = Path(__file__).resolve().parents[2]
_PACKAGES = {  # By the name of the environment.
    "addons": ["tensorflow-cpu==2.15.1", "tensorflow-addons==0.23.0"],
    # doccano's old pandas and environs do not limit these two, and fail with their later releases.
    "doccano": ["doccano==1.8.4", "marshmallow<4", "numpy<2"],
    "label_studio": ["label-studio==1.23.2"],
    "presidio": ["presidio-analyzer==2.2.366", "spacy==3.8.21"],
    "runtimes": ["onnxruntime==1.32.0", "onnx==1.24.0", "onnx-ir", "openvino==2026.5.1", "nncf==3.4.0", "safetensors"],
    "serving": ["tensorflow==2.20.0", "tensorflow-text==2.20.1", "tensorflow-serving-api==2.20.0"],
    "spacy": ["spacy==3.8.21"],
    "transformers": ["torch==2.13.0", "transformers==5.27.1"],
}


def python_of(name: str) -> Path:
    """Returns the interpreter of an environment in .peers/, which is installed on first use."""
    environment = CHECKOUT / ".peers" / name
    python = environment / "bin" / "python"
    installed = environment / "installed"
    if not installed.exists():
        needs_python_311 = name in ("addons", "doccano") and sys.version_info[:2] != (3, 11)
        base = shutil.which("python3.11") if needs_python_311 else sys.executable
        if base is None:
            sys.exit(f"The environment {name} needs Python 3.11. Put python3.11 on the PATH.")
        subprocess.run([base, "-m", "venv", environment], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *_PACKAGES[name]], check=True)
        installed.touch()
    return python


@contextlib.contextmanager
def start_worker(name: str, environment: str | None = None) -> Iterator[Ask]:
    """Starts NAME_worker.py, by default in the environment of the same name, and yields a way to call its functions."""
    command = [python_of(environment or name), "-m", f"tools.peers.{name}_worker"]
    variables = os.environ | {"PYTHONPATH": str(CHECKOUT), "TF_CPP_MIN_LOG_LEVEL": "3", "PYTHONWARNINGS": "ignore"}
    variables |= {"TRANSFORMERS_VERBOSITY": "error", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=variables) as worker:

        def ask(*request: Any) -> Any:
            print(json.dumps(request), file=worker.stdin, flush=True)
            answer = worker.stdout.readline()
            if not answer:
                raise RuntimeError(f"The {name} worker ended with status {worker.wait()} during {request[0]!r}.")
            return json.loads(answer)

        yield ask


def serve(*functions: Callable[..., Any]) -> None:
    """Runs a worker's side: answers calls of these functions until standard input ends."""
    by_name = {function.__name__: function for function in functions}
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print(json.dumps(by_name[name](*arguments)), flush=True)
