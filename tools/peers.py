"""Runs tensorflow-addons and pytorch-crf in an environment of their own, as addons needs TensorFlow 2.15."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

_ENVIRONMENT = Path(__file__).parent.parent / ".peers" / "chain"
_PACKAGES = ["tensorflow-cpu==2.15.1", "tensorflow-addons==0.23.0", "torch==2.13.0", "pytorch-crf==0.7.2"]


def _python() -> Path:
    """The peers' interpreter, installed on first use."""
    python, installed = _ENVIRONMENT / "bin" / "python", _ENVIRONMENT / "installed"
    if not installed.exists():
        base = sys.executable if sys.version_info[:2] == (3, 11) else shutil.which("python3.11")
        if base is None:
            sys.exit("tensorflow-addons needs Python 3.11. Put python3.11 on the PATH.")
        subprocess.run([base, "-m", "venv", _ENVIRONMENT], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *_PACKAGES], check=True)
        installed.touch()
    return python


@contextlib.contextmanager
def chain_peers() -> Iterator[Callable[..., Any]]:
    """Gives `ask(function, *arguments)`, which calls a function of `peer_chain.py` and returns its result."""
    command = [_python(), Path(__file__).with_name("peer_chain.py")]
    environment = os.environ | {"TF_CPP_MIN_LOG_LEVEL": "3", "PYTHONWARNINGS": "ignore"}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment) as worker:

        def ask(*request: Any) -> Any:
            print(json.dumps(request), file=worker.stdin, flush=True)
            return json.loads(worker.stdout.readline())

        yield ask
