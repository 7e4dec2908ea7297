"""HTTP itself, on raw connections to a made-up model."""

import contextlib
import json
import re
import socket
import time

import pytest

from tests.server.running import call, root, until
from tfner.server import admission, batching

BODY = b'{"instances": ["Mira"]}'
HEAD = b"POST /v1/models/tfner:predict HTTP/1.1\r\nHost: localhost\r\n"
REST = b"Content-Length: %d\r\n\r\n%s" % (len(BODY), BODY)
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n"


def connect(url, data):
    caller = socket.create_connection(("127.0.0.1", int(root(url).rpartition(":")[2])), timeout=60)
    with contextlib.suppress(ConnectionError):
        caller.sendall(data)
    return caller


def statuses(url, data):
    """Sends the bytes, and returns the status of each answer that comes before the server ends the connection."""
    answers = b""
    with connect(url, data) as caller, contextlib.suppress(ConnectionError):
        while part := caller.recv(1 << 16):
            answers += part
    return [int(status) for status in re.findall(rb"HTTP/1.1 (\d+)", answers)]


def stalled_upload(url, declared, sent):
    """Returns a connection on which the server has begun to read a body."""
    caller = connect(url, HEAD + b"Expect: 100-continue\r\nContent-Length: %d\r\n\r\n" % declared)
    assert caller.recv(1 << 16).startswith(b"HTTP/1.1 100")
    caller.sendall(sent)
    return caller


@pytest.mark.parametrize("beginning", [b"GET /", HEAD + b"Name: ", HEAD + CHUNKED + b"0\r\nTrailer: "])
def test_a_url_header_or_trailer_without_an_end_ends_the_connection(start, beginning):
    assert statuses(start(), beginning + b"x" * (4 << 20)) in ([], [400])


def test_an_offer_to_upgrade_is_ignored(start):
    offer = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AA\r\n"
    assert statuses(start(), HEAD + offer + b"Connection: close\r\n" + REST) == [200]


def test_pipelined_requests_are_answered_in_turn(start):
    assert statuses(start(), (HEAD + REST) * 99 + HEAD + b"Connection: close\r\n" + REST) == [200] * 100


def test_a_stalled_request_loses_its_place_but_a_slow_answer_does_not(start, capitals, monkeypatch):
    monkeypatch.setattr(admission, "IDLE_SECONDS", 0.2)
    monkeypatch.setattr(admission, "MAX_REQUESTS", 2)
    url = start()
    with connect(url, HEAD + REST.replace(b"Mira", b"hold")) as patient:
        until(lambda: capitals.batches)
        assert statuses(url, HEAD + REST[:-1]) == statuses(url, HEAD + CHUNKED) == [408]
        capitals.released.set()
        assert patient.recv(12) == b"HTTP/1.1 200"


def test_bytes_that_are_only_announced_take_no_room(start):
    url = start()
    with contextlib.ExitStack() as stack:
        uploads = [stack.enter_context(stalled_upload(url, admission.MAX_BODY_BYTES, b"")) for _ in range(5)]
        assert call(f"{url}:predict", BODY)[0] == 200
        uploads[0].sendall(BODY.ljust(admission.MAX_BODY_BYTES))
        assert uploads[0].recv(12) == b"HTTP/1.1 200"


@pytest.mark.parametrize(("limit", "value"), [("MAX_REQUESTS", 2), ("MAX_QUEUED_BYTES", 2 * len(BODY))])
def test_in_a_full_queue_the_upload_that_has_been_silent_for_longest_gives_way(start, monkeypatch, limit, value):
    monkeypatch.setattr(admission, limit, value)
    url = start()
    with stalled_upload(url, len(BODY), b"") as slow, stalled_upload(url, len(BODY), BODY[:-1]) as stalled:
        time.sleep(0.05)  # The loop's clock counts in milliseconds.
        assert call(url)[0] == 200
        slow.sendall(BODY[:-1])
        assert call(url)[0] == 200
        assert call(f"{url}:predict", BODY)[0] == 200
        slow.sendall(BODY[-1:])
        assert (stalled.recv(12), slow.recv(12)) == (b"HTTP/1.1 503", b"HTTP/1.1 200")


@pytest.mark.parametrize("path", [b"/v1/models/tfner:predict", b"/predict"])
def test_a_request_whose_caller_has_left_is_not_run_and_frees_its_place(start, capitals, monkeypatch, caplog, path):
    queues, add = [], batching._Queue.add
    monkeypatch.setattr(batching._Queue, "add", lambda queue, job: add(queue, job) or queues.append(queue))
    monkeypatch.setattr(admission, "MAX_REQUESTS", 2)
    project = '<View><Labels toName="t"><Label value="NAME"/></Labels><Text name="t" value="$t"/></View>'
    body = json.dumps({"instances": ["Gone"], "label_config": project, "tasks": [{"data": {"t": "Gone"}}]}).encode()
    request = b"POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s" % (path, len(body), body)
    url = start()
    with connect(url, HEAD + REST.replace(b"Mira", b"hold")):
        until(lambda: capitals.batches)
        for _ in range(2):
            with connect(url, request):
                until(lambda: queues[0]._waiting)
            until(lambda: not queues[0]._waiting)
    capitals.released.set()
    assert (call(f"{url}:predict", BODY)[0], capitals.batches) == (200, [["hold"], ["Mira"]])
    assert "ERROR" not in caplog.text


def test_an_unknown_path_or_method_gets_an_error_in_json(start):
    url = start()
    assert call(f"{root(url)}/predict") == (404, {"error": "Not found: GET /predict"})
    assert call(f"{root(url)}/health/") == (404, {"error": "Not found: GET /health/"})
    assert call(f"{root(url)}/other", {}) == (404, {"error": "Not found: POST /other"})
    assert call(f"{url}/versions/{'9' * 5000}")[0] == 400
    assert call(f"{url}/Versions/1:Predict", BODY)[0] == 200
    lines = b"%s /v1/models/tfner HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"
    assert [statuses(url, lines % method) for method in (b"HEAD", b"PUT")] == [[200], [400]]
