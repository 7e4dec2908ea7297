"""Merging, the limits and new versions, on a made-up model that can be made to wait or to fail."""

import contextlib
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import tfner
from tests.server.running import add_version, call, root, until
from tfner.exporting import deployment
from tfner.server import admission, batching
from tfner.server.versions import Versions


def tag(url, *texts):
    return call(f"{url}:predict", {"instances": texts})


@pytest.fixture
def while_busy(capitals, monkeypatch):
    """Keeps the model busy until these calls wait in the queue, in their order, and the block has ended."""
    queued, add = [], batching._Queue.add
    monkeypatch.setattr(batching._Queue, "add", lambda queue, job: add(queue, job) or queued.append(job))

    @contextlib.contextmanager
    def hold(url, *calls, text="hold"):
        with ThreadPoolExecutor(1 + len(calls)) as pool:
            answers = [pool.submit(tag, url, text)]
            until(lambda: capitals.batches)
            for arguments in calls:
                answers.append(pool.submit(tag, *arguments))
                until(lambda: len(queued) == len(answers))
            try:
                yield answers[1:]
            finally:
                capitals.released.set()
        assert answers[0].result()[0] == 200

    return hold


def test_waiting_requests_are_merged_by_version_and_each_gets_what_it_would_alone(start, folder, capitals, while_busy):
    add_version(folder, 2, "NEW")
    deployment.write_missing(folder, xla=False)
    url = start()
    calls = [(url, "Al Bo Cy"), (f"{url}/versions/1", "Di"), (url, *["x"] * 256), (url, "no", "to Ed")]
    with while_busy(url, *calls) as answers:
        assert call(url)[0] == 200
    assert capitals.batches == [["hold"], ["Al Bo Cy", "no", "to Ed"], ["Di"], ["x"] * 256]
    assert [answer.result() for answer in answers] == [tag(*arguments) for arguments in calls]
    assert [row["label"] for index in (1, 3) for row in answers[index].result()[1]["predictions"]] == [
        ["NAME"],
        [""],
        ["NEW"],
    ]


def test_a_request_that_fails_neither_fails_nor_sees_another_and_its_text_is_not_logged(start, while_busy, capsys):
    url = start()
    with while_busy(url, (url, "Mira"), (url, "fail", "Tomas")) as (good, bad):
        pass
    assert good.result()[0] == 200
    assert bad.result() == (500, {"error": "ValueError: cannot tag ['fail', 'Tomas']"})
    log = capsys.readouterr().err
    assert "failed with ValueError" in log and "Tomas" not in log


def test_callers_that_were_just_answered_may_join_those_that_wait(start, capitals, monkeypatch):
    """The pause would outlast the test, so only the returning caller or a full batch can end it."""
    queued, add = [], batching._Queue.add
    monkeypatch.setattr(batching._Queue, "add", lambda queue, job: add(queue, job) or queued.append(job))
    monkeypatch.setattr(batching, "_PAUSE_SHARE", 1e9)
    monkeypatch.setattr(batching, "_MAX_PAUSE", 600)
    url = start()
    with ThreadPoolExecutor(2) as pool:
        returning = pool.submit(lambda: (tag(url, "hold"), tag(url, "Oslo")))
        until(lambda: capitals.batches)
        waiting = pool.submit(tag, url, "Mira")
        until(lambda: len(queued) == 2)
        capitals.released.set()
    assert (returning.result()[1][0], waiting.result()[0], tag(url, *["x"] * 256)[0]) == (200, 200, 200)
    assert (tag(url, "Al")[0], capitals.batches) == (200, [["hold"], ["Mira", "Oslo"], ["x"] * 256, ["Al"]])


def test_a_long_text_holds_up_neither_a_sentence_nor_the_status(start, while_busy):
    url = start()
    with while_busy(url, text="hold" + " x" * 20_000):
        assert (tag(url, "Mira")[0], call(url)[0], call(f"{root(url)}/health")[0]) == (200, 200, 200)


@pytest.mark.parametrize(("limit", "value"), [("MAX_REQUESTS", 2), ("MAX_QUEUED_BYTES", 50)])
def test_a_full_queue_refuses_at_once_and_recovers(start, while_busy, monkeypatch, limit, value):
    monkeypatch.setattr(admission, limit, value)
    url = start()
    with while_busy(url, (url, "Mira")) as (waiting,):
        for _ in range(3):
            status, answer = tag(url, "Oslo")
            assert (status, "queue is full" in answer["error"], call(url)[0]) == (503, True, 200)
    assert (waiting.result()[0], tag(url, "Oslo")[0]) == (200, 200)


def test_a_body_past_the_limit_is_refused_before_it_is_sent_or_as_it_arrives(start, capsys):
    url = start()
    address = "127.0.0.1", int(root(url).rpartition(":")[2])
    head = "POST /v1/models/tfner:predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n"
    with socket.create_connection(address) as gives_up:
        gives_up.sendall(head.format(9).encode())
    with socket.create_connection(address, timeout=120) as connection:
        connection.sendall(head.format(admission.MAX_BODY_BYTES + 1).encode())
        assert connection.recv(12) == b"HTTP/1.1 413"
    assert "16,777,216 bytes" in call(f"{url}:predict", b" " * (17 << 20))[1]["error"]
    status, answer = call(f"{url}:predict", iter([b" " * (1 << 20)] * 17))
    assert (status, "16,777,216 bytes" in answer["error"]) == (413, True)
    assert tag(url, "x" * 70_000, *[""] * 255)[0] == 413
    assert (tag(url, "😀" * 1_000_000)[0], "failed" in capsys.readouterr().err) == (200, False)


def test_a_new_version_and_a_rollback_lose_no_request(start, folder):
    client, seen, done = tfner.Client(start(), retries=0), [], threading.Event()

    def keep_asking(number):
        while not done.is_set():
            ((entity,),) = client.tag([f"to N{number}"])
            assert entity.text == f"N{number}"
            seen.append(entity.label)

    with ThreadPoolExecutor(8) as pool:
        callers = pool.map(keep_asking, range(0, 10**7, 10**7 // 8 + 1))
        try:
            until(lambda: seen)
            add_version(folder, 2, "NEW")
            until(lambda: seen[-20:] == ["NEW"] * 20)
            (folder / "2").rename(folder / "retired")
            until(lambda: seen[-20:] == ["NAME"] * 20)
        finally:
            done.set()
    assert list(callers) == [None] * 8


def test_a_request_that_waits_for_a_retired_version_is_answered(start, folder, while_busy):
    url = start()
    with while_busy(url, (url, "Mira")) as (waiting,):
        add_version(folder, 2, "NEW")
        until(lambda: call(f"{url}/versions/1")[0] == 404)
    assert waiting.result()[1]["predictions"][0]["label"] == ["NAME"]


def test_the_config_chooses_the_versions_and_labels(capitals, folder, capsys):
    deployment.write_missing(folder, xla=False)
    file, versions = folder / "models.config", Versions(folder)

    def after(old="", new=""):
        file.write_text(file.read_text().replace(old, new))
        versions.refresh()
        return list(versions.served.versions), versions.served.labels

    add_version(folder, 2), add_version(folder, 10)
    assert after() == ([10, 2, 1], {"stable": 1})
    assert after("value: 1", "value: 11") == ([10, 2, 1], {"stable": 1})
    add_version(folder, 11)
    assert after() == ([11, 10, 2, 1], {"stable": 11})
    assert after("all {}", "lates { num_versions: 2 }") == after() == ([11, 10, 2, 1], {"stable": 11})
    assert capsys.readouterr().err.count("models.config cannot be read") == 1
    with pytest.raises(tfner.UserError, match="cannot be read"):
        Versions(folder)
    assert after("lates", "latest")[0] == [11, 10]
    assert after("latest { num_versions: 2 }", "specific { versions: 2 }")[0] == [2]


def test_a_version_that_does_not_load_is_reported_and_tried_again_when_it_changes(start, folder, capsys):
    url = start()
    (folder / "2").mkdir()
    until(lambda: len(call(url)[1]["model_version_status"]) == 2)
    assert [row["state"] for row in call(url)[1]["model_version_status"]] == ["END", "AVAILABLE"]
    assert (tag(url, "Mira")[0], capsys.readouterr().err.count("did not load")) == (200, 1)
    shutil.copytree(folder / "1", folder / "2", dirs_exist_ok=True)
    until(lambda: tag(f"{url}/versions/2", "Mira")[0] == 200)
    assert [row["state"] for row in call(url)[1]["model_version_status"]] == ["AVAILABLE"]


def test_a_config_or_folder_that_is_missing_for_a_moment_changes_nothing(capitals, folder, capsys):
    deployment.write_missing(folder, xla=False)
    add_version(folder, 2)
    versions = Versions(folder)
    before = versions.served
    for path in (folder / "models.config", folder):
        moved = path.rename(path.with_name("moved"))
        versions.refresh(), versions.refresh()
        assert versions.served == before
        moved.rename(path)
        versions.refresh()
    assert capsys.readouterr().err.count("is missing") == 2


def test_the_last_version_stays_if_its_successor_does_not_load(capitals, folder):
    versions = Versions(folder)
    (folder / "2").mkdir()
    (folder / "1").rename(folder / "retired")
    versions.refresh()
    assert (list(versions.served.versions), list(versions.served.failures)) == ([1], [2])
    shutil.copytree(folder / "retired", folder / "2", dirs_exist_ok=True)
    versions.refresh()
    assert (list(versions.served.versions), versions.served.failures) == ([2], {})


def test_an_error_in_listing_the_folder_does_not_stop_the_polling(start, folder, monkeypatch, capsys):
    def fail(path):
        failures.append(path)
        raise OSError("Stale file handle")

    url, failures = start(), []
    with monkeypatch.context() as patch:
        patch.setattr("tfner.server.versions.version_numbers", fail)
        until(lambda: folder in failures)
    add_version(folder, 2)
    until(lambda: call(f"{url}/versions/2")[0] == 200)
    assert capsys.readouterr().err.count(f"{folder} cannot be read: Stale file handle") == 1
