"""What the round trips through annotation tools share: made-up records, a server on loopback, and the checks."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import requests

from tfner import Entity, Record
from tools.common.corpora import write_jsonl


def record(text: str, spans: dict[str, str] | None, name: Any = None) -> Record:
    """Returns a record whose entities are the first occurrences of the keys of `spans`."""
    entities = (Entity(text.index(key), text.index(key) + len(key), key, spans[key]) for key in spans or ())
    return Record(text, None if spans is None else tuple(entities), id=name)


RECORDS = [
    record("😀 Mira visits 🇳🇴 Oslo.", {"Mira": "PER", "Oslo": "LOC"}, 7),
    record("Dear Tomas,\r\n\r\nsee you in Port\r\nVelm.\r\n", {"Tomas": "PER", "Port\r\nVelm": "LOC"}),
    record("nothing to find here", {}, "a/b.txt"),
    record("Nobody has read about Ana yet.", None),
    record("👩‍🔬 Nor about Lyon.", None, 1.5),
    record(" Zoe\u0308 left\u2028for 北京\u0085today ", {"Zoe\u0308": "PER", "北京": "LOC"}, 2**70),
    record('"Jonas" wrote a\\nb <b>', {"Jonas": "Job Title"}, {"file": "x", "page": [1]}),
    record("007", {"007": "PER"}, "007"),
]
MALFORMED = Record("half a pair: \ud83d", error="refused")  # `tfner tag` writes this. No tool can store it.


def capture_tfner(*arguments: str) -> subprocess.CompletedProcess[str]:
    """Runs a command, and returns its exit status and its output."""
    return subprocess.run([sys.executable, "-m", "tfner", *arguments], capture_output=True, text=True)


def converted(records: Sequence[Record], to: str, path: Path) -> Path:
    """Writes the records for an annotation tool with `tfner convert`, and returns the file."""
    source = write_jsonl(records, path.with_suffix(".source.jsonl"))
    capture_tfner("convert", f"--input={source}", f"--to={to}", f"--output={path}").check_returncode()
    return path


def check(claim: str, found: Any, expected: Any) -> None:
    if found != expected:
        sys.exit(f"FAILED: {claim}\n  found:    {found!r}\n  expected: {expected!r}")
    print(f"ok: {claim}", flush=True)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def running(command: Sequence[Any], environment: dict[str, str], log: Path) -> Iterator[None]:
    """Runs a server, and ends it with its workers. If the block fails, the end of its log is shown."""
    with log.open("w") as file:
        process = subprocess.Popen(command, env=environment, stdout=file, stderr=file, start_new_session=True)
    try:
        yield
    except Exception:
        print(log.read_text()[-3000:], file=sys.stderr)
        raise
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_for(attempt: Callable[[], Any], seconds: float = 300) -> Any:
    """Repeats `attempt` until its result is true, and returns that. The server need not be listening yet."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(requests.ConnectionError):
            if result := attempt():
                return result
        time.sleep(0.5)
    raise TimeoutError(f"The server gave no result in {seconds} seconds.")


class Api:
    """A REST API on loopback. A status other than success is an error."""

    def __init__(self, port: int) -> None:
        self.url = f"http://127.0.0.1:{port}"
        self.session = requests.Session()
        self.session.trust_env = False  # This ignores any proxy.

    def __call__(self, method: str, path: str, **options: Any) -> requests.Response:
        response = self.session.request(method, self.url + path, timeout=120, **options)
        if not response.ok:
            raise RuntimeError(f"{method} {path}: {response.status_code} {response.text[:1000]}")
        return response
