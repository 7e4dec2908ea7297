"""Runs the real server in a thread, on a real export or on a made-up one whose answers are known beforehand."""

import contextlib
import json
import re
import threading
import time
from types import SimpleNamespace

import numpy as np
import urllib3

from tfner.exporting.deployment import DESCRIPTION
from tfner.server.app import Server, listen
from tfner.server.versions import Version, Versions

TOKEN = "a-token-of-some-length"


def serving(export_dir, token=None):
    return running(Versions(export_dir), token)


@contextlib.contextmanager
def running(versions, token=None):
    """Yields the model's URL."""
    with listen("127.0.0.1", 0, token) as listener:
        server = Server(versions, token)
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1/models/tfner"
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


def root(url):
    return url.partition("/v1/")[0]


def call(url, body=None, **headers):
    """Returns the status and the JSON of a GET, or with a body of a POST."""
    data = json.dumps(body).encode() if isinstance(body, dict) else body
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    with urllib3.PoolManager(retries=False, timeout=120) as pool:
        response = pool.request("GET" if body is None else "POST", url, body=data, headers=headers)
    return response.status, response.json()


def until(condition):
    """Waits for something that another thread does. The limit only keeps a failing test from hanging."""
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def add_version(export_dir, number, label="NAME"):
    """Publishes a version for `Capitals`."""
    draft = export_dir / ".draft" / DESCRIPTION
    draft.parent.mkdir(parents=True)
    draft.write_text(json.dumps({"types": [label], "xla": False}))
    draft.parents[1].rename(export_dir / str(number))


class Capitals:
    """Stands in for a session. A word that starts with a capital or is Hebrew scores a tenth for each letter.

    A batch fails if it holds "fail", and waits for `released` if a text starts with "hold".
    """

    def __init__(self):
        self.batches, self.released = [], threading.Event()

    def load(self, path):
        (label,) = json.loads((path / DESCRIPTION).read_text())["types"]
        session = SimpleNamespace(inputs={"serving_default": {"text": SimpleNamespace(dtype="string", shape=[None])}})
        session.run = lambda name, inputs, is_long: self.run(label, [text.decode() for text in inputs["text"]])
        return Version(int(path.name), (label,), "print", session)

    def run(self, label, texts):
        self.batches.append(texts)
        if any(text.startswith("hold") for text in texts):
            assert self.released.wait(120)
        if "fail" in texts:
            raise ValueError(f"cannot tag {texts}")
        rows = [[(*m.span(), label.encode(), len(m[0]) / 10) for m in re.finditer(r"[A-Zא-ת]\w*", t)] for t in texts]
        table = np.full((len(rows), max(map(len, rows)), 4), np.array([-1, -1, b"", 0], object))
        for index, row in enumerate(rows):
            table[index, : len(row)] = np.array(row, object).reshape(-1, 4)
        columns = {name: table[:, :, index] for index, name in enumerate(("start", "end", "label", "score"))}
        columns |= {name: columns[name].astype(kind) for name, kind in [("start", int), ("end", int), ("score", float)]}
        return {"count": np.array([len(row) for row in rows]), **columns}
