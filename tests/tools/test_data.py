import functools
import hashlib
import http.server
import subprocess
import sys
import threading
import zipfile

import pytest

from tools.peers.launch import CHECKOUT


@pytest.fixture
def publisher(tmp_path):
    """Serves a folder on loopback, and yields the folder, its address and the requests so far."""
    folder, requests = tmp_path / "published", []
    folder.mkdir()

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()


def test_downloads_are_checked_kept_and_not_repeated(tmp_path, publisher, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (folder, url, requests), data = publisher, tmp_path / "data"
    for name in ("good", "changed", "mine", "gone"):
        (folder / name).write_text("Oslo B-LOC\n")
    with zipfile.ZipFile(folder / "all.zip", "w") as archive:
        archive.writestr("small.txt", "oslo 0.5")
        archive.writestr("large.txt", "oslo 0.5 0.5")
    rows = [
        f"c/{path.name}\t{hashlib.sha256(path.read_bytes()).hexdigest()}\t{url}/{path.name}"
        + "\tsmall.txt" * (path.suffix == ".zip")
        for path in folder.iterdir()
    ]
    (tmp_path / "list.tsv").write_text("\n".join(["file\tsha256\turl\tmembers", *rows]))
    (folder / "changed").write_text("Oslo O\n")
    (folder / "gone").unlink()
    (data / "c").mkdir(parents=True)
    (data / "c" / "mine").write_text("my own")
    command = [sys.executable, "-m", "tools.data.download", data, f"--list={tmp_path / 'list.tsv'}"]

    first = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
    assert first.returncode == 1 and "Files that failed: 3" in first.stderr and "Traceback" not in first.stderr
    assert sorted(path.name for path in (data / "c").iterdir()) == ["all.zip", "good", "mine", "small.txt"]
    assert [(data / "c" / name).read_text() for name in ("good", "mine")] == ["Oslo B-LOC\n", "my own"]
    assert (data / "c" / "good").stat().st_mode == (data / "c" / "mine").stat().st_mode
    assert f"To supply in {data / 'conll2003'}" in first.stdout

    requests.clear()
    (data / "c" / "mine").unlink()
    for name in ("changed", "gone"):
        (folder / name).write_text("Oslo B-LOC\n")
    assert subprocess.run(command, cwd=CHECKOUT, capture_output=True).returncode == 0
    assert sorted(requests) == ["/changed", "/gone", "/mine"]


def test_the_listed_checksums_are_those_of_the_real_corpora(data):
    rows = [line.split("\t") for line in (CHECKOUT / "tools/data/downloads.tsv").read_text().splitlines()[1:]]
    known = {file: sha256 for file, sha256, *_ in rows if (data / file).exists()}
    contents = {file: (data / file).read_bytes() for file in known}
    for file in (file for file in known if file.startswith("mit_movie")):  # Copies of it often have CRLF.
        contents[file] = contents[file].replace(b"\r", b"").rstrip(b"\n") + b"\n\n"
    assert (
        len(known) > 40 and {file: hashlib.sha256(content).hexdigest() for file, content in contents.items()} == known
    )
