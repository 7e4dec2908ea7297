"""Sends records through a real doccano: tfner writes, doccano imports and exports, and tfner reads.

    python -m tools.checks.doccano

doccano is installed on first use, and runs on loopback with a database that is thrown away. Its server has no telemetry
and no version check. Spans are added through its API, in the UTF-16 units that its page sends; no browser is run.
"""

import collections
import contextlib
import dataclasses
import os
import secrets
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tfner
from tools.checks.round_trips import MALFORMED, RECORDS, Api, check, converted, free_port, record, running, wait_for
from tools.common.command_line import new_parser, run_tool
from tools.peers.launch import python_of


@contextlib.contextmanager
def doccano(home: Path) -> Iterator[Api]:
    """Starts doccano under Gunicorn and logs in. `doccano webserver` is not used, as it listens on every interface."""
    programs = python_of("doccano").parent
    port = free_port()
    password = secrets.token_hex()
    (backend,) = programs.parent.glob("lib/*/site-packages/backend")
    environment = os.environ | {
        "DOCCANO_HOME": str(home),
        "DATABASE_URL": f"sqlite:///{home}/db.sqlite3",
        "MEDIA_ROOT": str(home / "media"),
        "DJANGO_SETTINGS_MODULE": "config.settings.production",
        "SECRET_KEY": secrets.token_hex(),
    }
    users = (["createuser", f"--username={name}", f"--password={password}"] for name in ("first", "second"))
    for arguments in (["init"], *users):
        subprocess.run([programs / "doccano", *arguments], env=environment, check=True, stdout=subprocess.DEVNULL)
    server = [programs / "gunicorn", f"--bind=127.0.0.1:{port}", f"--chdir={backend}", "--timeout=300", "config.wsgi"]
    with (
        running(server, environment, home / "server.log"),
        running([programs / "doccano", "task", "--concurrency=1"], environment, home / "tasks.log"),
    ):
        api = Api(port)
        login = wait_for(lambda: api("POST", "/v1/auth/login/", json={"username": "first", "password": password}))
        api.session.cookies.clear()
        api.session.headers["Authorization"] = f"Token {login.json()['key']}"
        yield api


class Project:
    """A sequence labelling project with two members."""

    def __init__(self, api: Api, *, shared: bool) -> None:
        settings = {"name": "trip", "description": "trip", "collaborative_annotation": shared}
        settings |= {"project_type": "SequenceLabeling", "resourcetype": "SequenceLabelingProject"}
        self.api = api
        self.path = f"/v1/projects/{api('POST', '/v1/projects', json=settings).json()['id']}"
        (user,) = (user for user in api("GET", "/v1/users").json() if user["username"] == "second")
        (role,) = (role for role in api("GET", "/v1/roles").json() if role["name"] == "annotator")
        api("POST", f"{self.path}/members", json={"user": user["id"], "role": role["id"]})

    def upload(self, *files: Path) -> Any:
        """Imports the files, and returns the errors that doccano shows."""
        uploads = [self.api("POST", "/v1/fp/process/", files={"filepond": (f.name, f.read_bytes())}) for f in files]
        request = {"format": "JSONL", "task": "SequenceLabeling", "uploadIds": [upload.text for upload in uploads]}
        status = self._finished(self.api("POST", f"{self.path}/upload", json=request).json()["task_id"])
        return status["error"] or status["result"]["error"]

    def approve(self, text: str, *spans: tuple[int, int, str]) -> None:
        examples = self.api("GET", f"{self.path}/examples", params={"limit": 100}).json()["results"]
        (path,) = (f"{self.path}/examples/{example['id']}" for example in examples if example["text"] == text)
        types = {kind["text"]: kind["id"] for kind in self.api("GET", f"{self.path}/span-types").json()}
        for start, end, label in spans:
            self.api("POST", f"{path}/spans", json={"start_offset": start, "end_offset": end, "label": types[label]})
        self.api("POST", f"{path}/states", json={})

    def export(self, path: Path, *, approved: bool = False) -> Path:
        request = {"format": "JSONL", "exportApproved": approved}
        task = self.api("POST", f"{self.path}/download", json=request).json()["task_id"]
        self._finished(task)
        path.write_bytes(self.api("GET", f"{self.path}/download", params={"taskId": task}).content)
        return path

    def _finished(self, task: str) -> dict[str, Any]:
        path = f"/v1/tasks/status/{task}"
        wait_for(lambda: self.api("GET", path).json()["ready"])
        return self.api("GET", path).json()


def main(arguments: list[str]) -> None:
    new_parser(__doc__).parse_args(arguments)
    with tempfile.TemporaryDirectory() as name, doccano(Path(name)) as api:
        home = Path(name)
        file = converted([*RECORDS, MALFORMED, tfner.Record("")], "doccano", home / "all.jsonl")
        for shared, kind in ((True, "a shared project"), (False, "a file for each member")):
            project = Project(api, shared=shared)
            check(f"{kind}: the import shows no error", project.upload(file), [])
            check(f"{kind}: the records come back", tfner.read(project.export(home / "all.zip")), RECORDS)
            project.approve(RECORDS[3].text)
            project.approve(RECORDS[4].text, (16, 20, "LOC"))
            done = [dataclasses.replace(RECORDS[3], entities=()), record(RECORDS[4].text, {"Lyon": "LOC"}, 1.5)]
            found = tfner.read(project.export(home / "approved.zip", approved=True), format="doccano_confirmed")
            check(f"{kind}: approved texts come back with their new spans, or as negative examples", found, done)

        numbered = [record(f"Mira has {number}", {"Mira": "PER"}, number) for number in range(1100)]
        unlabelled = [record(f"text {number}", None) for number in range(1100)]  # doccano imports 1,000 at a time.
        for claim, parts in (("only unlabelled texts", [unlabelled[:3]]), ("two long files", [numbered, unlabelled])):
            project = Project(api, shared=True)
            files = [converted(part, "doccano", home / f"{claim} {index}.jsonl") for index, part in enumerate(parts)]
            check(f"{claim}: the import shows no error", project.upload(*files), [])
            found = tfner.read(project.export(home / "long.zip"))
            sent = [item for part in parts for item in part]
            check(f"{claim}: the records come back", collections.Counter(found), collections.Counter(sent))


if __name__ == "__main__":
    run_tool(main)
