"""`tfner serve` as a command."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import tfner
from tests.helpers import ROOT, TFNER, loads_tensorflow
from tests.server.running import TOKEN, call, root, running, until
from tfner.server.direct import DirectSession
from tfner.server.versions import Served, Version


def test_it_serves_a_model_with_rules_logs_no_text_and_finishes_a_request_after_sigterm(model_dir, tmp_path):
    (rules := tmp_path / "rules.csv").write_text("label,term\nORG,Orsk Mills\n")
    environment = os.environ | {"TFNER_TOKEN": TOKEN}
    arguments = [*TFNER, "serve", f"--model_dir={model_dir}", f"--rules={rules}", "--port=0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(arguments, cwd=ROOT, env=environment, **pipes) as server:
        try:
            _, url = (server.stdout.readline().split()[-1] for _ in range(2))
            (entities,) = tfner.Client(url, token=TOKEN).tag(["7 : Tomas visits Orsk Mills ."])
            assert [(entity.text, entity.label) for entity in entities] == [("Tomas", "PER"), ("Orsk Mills", "ORG")]
            assert call(f"{url}/Tomas?Tomas", b"Tomas", Authorization=f"Bearer {TOKEN}")[0] == 400
            assert answer_after_signal(server, url, signal.SIGTERM)["label"] == ["ORG"]
            log = "".join(server.communicate(timeout=120))
        finally:
            server.kill()
    assert server.returncode == 0
    assert [word for word in ("Tomas", "Orsk", TOKEN, "Traceback", "WARNING") if word in log] == []


def test_it_finishes_a_request_when_its_terminal_closes(folder):
    program = (
        "from tests.server.running import Capitals; from tfner.cli.main import main; from tfner.server import versions;"
        "import signal; signal.signal(signal.SIGHUP, signal.SIG_DFL); versions.load_version = Capitals().load; main()"
    )
    arguments = [sys.executable, "-c", program, "serve", f"--export_dir={folder}", "--port=0"]
    environment = os.environ | {"TFNER_TOKEN": TOKEN}
    with subprocess.Popen(arguments, cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            assert (answer_after_signal(server, url, signal.SIGHUP)["count"], server.wait(120)) == (2, 0)
        finally:
            server.kill()


def answer_after_signal(server, url, number):
    """Begins a request, and sends its body only once the signal has closed the port."""
    address, body = ("127.0.0.1", int(root(url).rpartition(":")[2])), b'{"instances": ["Orsk Mills"]}'
    head = f"POST /v1/models/tfner:predict HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {TOKEN}\r\n"
    with socket.create_connection(address, timeout=120) as connection, connection.makefile("rb") as answer:
        connection.sendall(f"{head}Content-Length: {len(body)}\r\nExpect: 100-continue\r\n\r\n".encode())
        assert answer.readline().startswith(b"HTTP/1.1 100")
        server.send_signal(number)
        until(lambda: is_closed(address))
        connection.sendall(body)
        return json.loads(answer.read().rpartition(b"\r\n")[2])["predictions"][0]


def is_closed(address):
    with socket.socket() as probe:
        return probe.connect_ex(address) != 0


@pytest.mark.parametrize(
    ("flags", "token", "message"),
    [
        ("", "", "either --model_dir or --export_dir"),
        ("--export_dir=served --rules=rules.csv", "", "give the rules to `tfner export`"),
        ("--export_dir=served --host=0.0.0.0", "", "Set TFNER_TOKEN"),
        ("--export_dir=served --host=", "", "Set TFNER_TOKEN"),
        ("--export_dir=served", "short", "from 16 to 1,000 ASCII characters"),
        ("--export_dir=served --port=70000", "", "from 0 to 65535"),
        ("--export_dir=missing", "", "Name a folder that `tfner export` made"),
        ("--export_dir=served/1", "", "Name the folder above it"),
        ("--export_dir=served", "", "no version in served"),
        ("--model_dir=served", "", "Name a folder that `tfner train` made"),
    ],
)
def test_mistakes(command, folder, monkeypatch, flags, token, message):
    monkeypatch.setenv("TFNER_TOKEN", token)
    status, output, error = command("serve", "--port=0", *flags.split())
    assert (status, output, message in error) == (1, "", True)


def test_a_port_that_is_in_use(command, model_dir):
    with socket.create_server(("127.0.0.1", 0)) as other:
        status, _, error = command("serve", f"--model_dir={model_dir}", f"--port={other.getsockname()[1]}")
    assert (status, "already in use. Change --host or --port" in error, list(Path().iterdir())) == (1, True, [])


def test_the_rules_are_checked_before_tensorflow_loads(model_dir):
    program = "import sys; from tfner.cli.main import run; assert run(sys.argv[1:]) == 1"
    assert not loads_tensorflow(program, "serve", f"--model_dir={model_dir}", "--rules=missing", "--port=0")


def test_a_model_folder_is_served_as_its_export_is(tagger, url):
    def described(signature):
        return [
            {name: (info["dtype"], info["tensor_shape"]) for name, info in signature[part].items()}
            for part in ("inputs", "outputs")
        ]

    texts = ["7 : Ana Lima visits Oslo .", "", "<b>Mira</b>\n\nNew York", {"b64": "/w=="}]
    requests = [
        {"instances": texts},
        {"signature_name": "tokens", "inputs": {"tokens": [["we", "met", "Mira"], ["a", "", ""]], "lengths": [3, 9]}},
        {"signature_name": "redact", "inputs": {"text": texts, "style": ["mask"] * 4, "types": ["", "", "X", ""]}},
    ]
    served = Served("tfner", {1: Version(1, tagger.types, "", DirectSession(tagger))}, {}, {})
    with running(SimpleNamespace(served=served, refresh=lambda: None)) as direct:
        for request in requests:
            ours, theirs = (json.dumps(call(f"{each}:predict", request), sort_keys=True) for each in (direct, url))
            assert re.sub(r"(\.\d{3})\d+", r"\1", ours) == re.sub(r"(\.\d{3})\d+", r"\1", theirs)
            assert ours.startswith("[200") and ("PER" in ours or "\\u2588" in ours)
        ours, theirs = (
            call(f"{each}/metadata")[1]["metadata"]["signature_def"]["signature_def"] for each in (direct, url)
        )
    assert {name: described(ours[name]) for name in ours} == {
        name: described(theirs[name]) for name in ("serving_default", "tokens", "redact")
    }
