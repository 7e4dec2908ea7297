"""HTTP itself, on raw connections to a made-up model."""

import contextlib
import re
import socket

import pytest

from tests.server.running import call, root, until
from tfner.server import admission

BODY = b'{"instances": ["Mira"]}'
HEAD = b"POST /v1/models/tfner:predict HTTP/1.1\r\nHost: localhost\r\n"
REST = b"Content-Length: %d\r\n\r\n%s" % (len(BODY), BODY)
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n"


def statuses(url, data):
    """Sends the bytes, and returns the status of each answer that comes before the server ends the connection."""
    answers = b""
    address = "127.0.0.1", int(root(url).rpartition(":")[2])
    with socket.create_connection(address, timeout=60) as caller, contextlib.suppress(ConnectionError):
        caller.sendall(data)
        while part := caller.recv(1 << 16):
            answers += part
    return [int(status) for status in re.findall(rb"HTTP/1.1 (\d+)", answers)]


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
    with socket.create_connection(("127.0.0.1", int(root(url).rpartition(":")[2])), timeout=60) as patient:
        patient.sendall(HEAD + REST.replace(b"Mira", b"hold"))
        until(lambda: capitals.batches)
        assert statuses(url, HEAD + REST[:-1]) == statuses(url, HEAD + CHUNKED) == [408]
        capitals.released.set()
        assert patient.recv(12) == b"HTTP/1.1 200"


def test_an_unknown_path_or_method_gets_an_error_in_json(start):
    url = start()
    assert call(f"{root(url)}/predict") == (404, {"error": "Not found: GET /predict"})
    assert call(f"{root(url)}/health/") == (404, {"error": "Not found: GET /health/"})
    assert call(f"{root(url)}/other", {}) == (404, {"error": "Not found: POST /other"})
    assert call(f"{url}/versions/{'9' * 5000}")[0] == 400
    assert call(f"{url}/Versions/1:Predict", BODY)[0] == 200
    lines = b"%s /v1/models/tfner HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"
    assert [statuses(url, lines % method) for method in (b"HEAD", b"PUT")] == [[200], [400]]
