"""The client against servers that misbehave."""

import socket
import threading
import time
from pathlib import Path

import pytest

import tfner
from tests.client.standin import listening
from tests.helpers import snapshot
from tfner.client import client


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(client, "_FIRST_PAUSE", 0.001)


def whole_texts(handler, body):
    """Answers that each whole text is one entity."""
    texts = body["inputs"]["text"]
    columns = {"count": 1, "start": [0, -1], "label": ["X", ""], "score": [0.5, 0]}
    return 200, {"outputs": {k: [v] * len(texts) for k, v in columns.items()} | {"end": [[len(t), -1] for t in texts]}}


def scripted(*answers):
    """Returns a handler that gives these answers in turn, and then repeats the last."""

    def answer(handler, body):
        answer.bodies.append(body)
        reply = answers[min(len(answer.bodies), len(answers)) - 1]
        return reply(handler, body) if callable(reply) else reply

    answer.bodies = []
    return answer


def hang_up(handler, body):
    handler.close_connection = True


def cut_short(handler, body):
    handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{")


def stall(handler, body):
    threading.Event().wait(4)


def drip(handler, body):
    handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n")
    for _ in range(80):
        time.sleep(0.05)
        try:
            handler.wfile.write(b" ")
        except OSError:
            return


def redirect(handler, body):
    handler.wfile.write(f"HTTP/1.1 307 Moved\r\nLocation: {handler.path}\r\nContent-Length: 0\r\n\r\n".encode())


def test_it_batches_and_keeps_order():
    texts = [str(number) * (1 + number % 7) for number in range(100)] + ["y" * 15_000] * 2
    with listening(answer := scripted(whole_texts)) as url:
        assert [entity.text for (entity,) in tfner.Client(url, batch_size=32).tag(texts)] == texts
    assert [len(body["inputs"]["text"]) for body in answer.bodies] == [32, 32, 32, 4, 1, 1]


def test_it_retries_temporary_failures():
    with listening(answer := scripted((503, {"error": "queue"}), hang_up, (429, {}), cut_short, whole_texts)) as url:
        assert tfner.Client(url, retries=4).tag(["a"])[0][0].label == "X"
    assert len(answer.bodies) == 5


@pytest.mark.parametrize(
    ("failure", "tries", "message"),
    [
        ((400, {"error": "Bad \x1b[2J input"}), 1, "status 400: Bad \\x1b[2J input"),
        ((500, "<html>"), 1, "status 500"),
        ((503, {"error": "The queue is full"}), 4, "The queue is full. It was tried 4 times"),
        ((200, {"outputs": [[0.1]]}), 1, "not what a model from `tfner export` gives"),
        (lambda handler, body: whole_texts(handler, {"inputs": {"text": ["too long"]}}), 1, "not what a model"),
        (hang_up, 4, "cannot be reached"),
        (stall, 1, "no answer in 2 s"),
        (drip, 1, "no answer in 2 s"),
        (redirect, 1, "status 307"),
    ],
)
def test_a_failure_after_the_first_answers_leaves_no_output(command, failure, tries, message):
    Path("texts.txt").write_text("a\n" * 4097)  # The first 4,096 are written before the last is sent.
    before = snapshot(Path())
    with listening(answer := scripted(whole_texts, failure)) as url:
        timeout = 2 if failure in (stall, drip) else 60  # A busy machine can take seconds over the first answer.
        flags = ["--input=texts.txt", "--output=out", f"--timeout={timeout}", "--batch_size=4096"]
        status, output, error = command("tag", f"--server={url}", *flags)
    assert (status, output, len(answer.bodies), snapshot(Path())) == (1, "", 1 + tries, before)
    assert message in error and url in error and error.count("\n") == 1


def test_a_server_that_is_down(command):
    Path("texts.txt").write_text("a\n")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1/models/tfner"
        status, _, error = command("tag", f"--server={url}", "--input=texts.txt", "--output=out")
        with pytest.raises(tfner.ServerError, match="refused"):
            tfner.Client(url).tag(["a"])
    assert (status, "cannot be reached" in error, Path("out").exists()) == (1, True, False)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--server=127.0.0.1:1", "Give a model's URL"),
        ("--server=http://127.0.0.1:1", "Give a model's URL"),
        ("--server=http://me:secret@127.0.0.1:1/v1/models/m", "user name or a password"),
        ("--server=http://127.0.0.1:1/v1/models/m --model_dir=m", "either --model_dir or --server"),
    ],
)
def test_bad_flags(command, flags, message):
    status, _, error = command("tag", *flags.split())
    assert (status, message in error, "secret" in error) == (1, True, False)


def test_a_setting_of_the_other_kind_of_tagger_is_ignored_with_a_warning(command, model_dir):
    Path("texts.txt").write_text("7 : we met Mira today .\n")
    with listening(whole_texts) as url:
        for source, setting, warning in [
            (
                f"--server={url}",
                "--precision=float32",
                "--precision has no effect, and is ignored: it needs --model_dir.\n",
            ),
            (
                f"--model_dir={model_dir}",
                "--timeout=1",
                "--timeout has no effect, and is ignored: it needs --server.\n",
            ),
        ]:
            plain = command("tag", "--input=texts.txt", source)[1]
            assert command("tag", "--input=texts.txt", source, setting) == (0, plain, warning)
