"""Sends records through a real Label Studio: tfner writes, Label Studio imports and exports, and tfner reads.

    python -m tools.checks.label_studio

Label Studio is installed on first use, and runs on loopback with a database that is thrown away. Its analytics, error
reports and version check are off. Annotations are made through its API, from its predictions; no browser is run.
"""

import contextlib
import dataclasses
import json
import os
import secrets
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import tfner
from tools.checks.round_trips import (
    MALFORMED,
    RECORDS,
    Api,
    capture_tfner,
    check,
    converted,
    free_port,
    running,
    wait_for,
)
from tools.common.command_line import new_parser, run_tool
from tools.peers.launch import python_of

USER = "trip@example.org"
_CONFIG = """<View>
  <Labels name="label" toName="text"><Label value="PER"/><Label value="LOC"/><Label value="Job Title"/></Labels>
  <Text name="text" value="$text"/>
</View>"""


def environment_for(home: Path) -> dict[str, str]:
    settings = {"COLLECT_ANALYTICS": "false", "LATEST_VERSION_CHECK": "false", "FEATURE_FLAGS_OFFLINE": "true"}
    settings |= {"SENTRY_DSN": "", "FRONTEND_SENTRY_DSN": "", "BASE_DATA_DIR": str(home)}
    others = {key: value for key, value in os.environ.items() if not key.startswith(("LABEL_STUDIO_", "HEARTEX_"))}
    others |= {"XDG_CONFIG_HOME": str(home), "XDG_DATA_HOME": str(home), "XDG_CACHE_HOME": str(home)}
    others["PATH"] = f"{python_of('label_studio').parent}{os.pathsep}{others['PATH']}"
    return others | {f"LABEL_STUDIO_{key}": value for key, value in settings.items()}


@contextlib.contextmanager
def label_studio(home: Path, password: str = "", **variables: str) -> Iterator[Api]:
    port = free_port()
    token = secrets.token_hex(20)
    command = ["label-studio", "start", "--no-browser", "--internal-host=127.0.0.1", f"--port={port}"]
    command += [f"--username={USER}", f"--password={password or secrets.token_hex()}"]
    command += [f"--user-token={token}", "--enable-legacy-api-token"]
    with running(command, environment_for(home) | variables, home / "server.log"):
        api = Api(port)
        api.session.headers["Authorization"] = f"Token {token}"
        wait_for(lambda: api("GET", "/health"), 600)
        yield api


def export(api: Api, project: int, path: Path, kind: str = "JSON", *, every_task: bool = False) -> Path:
    """Saves the file that the page's Export button gives."""
    options = {"exportType": kind, "download_all_tasks": every_task}
    path.write_bytes(api("GET", f"/api/projects/{project}/export", params=options).content)
    return path


def snapshot(api: Api, project: int, path: Path) -> Path:
    """Saves a snapshot: an export with whole predictions, which needs no command on the server."""
    exports = f"/api/projects/{project}/exports/"
    request = {"predictions": {"only_id": False}}
    address = exports + str(api("POST", exports, json={"serialization_options": request}).json()["id"])
    wait_for(lambda: api("GET", address).json()["status"] == "completed")
    path.write_bytes(api("GET", f"{address}/download").content)
    return path


def annotate(api: Api, tasks: list[dict]) -> None:
    """Accepts the predictions. The last task's are cleared, and the one before it is skipped."""
    for task in tasks:
        for prediction in task["predictions"]:
            result = [] if task is tasks[-1] else prediction["result"]
            annotation = {"result": result, "was_cancelled": task is tasks[-2]}
            api("POST", f"/api/tasks/{task['id']}/annotations/", json=annotation)


def without_ids(records: list[tfner.Record]) -> list[tfner.Record]:
    """Drops the ids, because a record without one comes back with its task's, as every record does in JSON-MIN."""
    return [dataclasses.replace(record, id=None) for record in records]


def main(arguments: list[str]) -> None:
    new_parser(__doc__).parse_args(arguments)
    with tempfile.TemporaryDirectory() as name, label_studio(Path(name)) as api:
        home = Path(name)
        project = api("POST", "/api/projects", json={"title": "trip", "label_config": _CONFIG}).json()["id"]
        file = converted([*RECORDS, MALFORMED], "label_studio", home / "sent.json")
        counts = api("POST", f"/api/projects/{project}/import", files={"file": (file.name, file.read_bytes())}).json()
        check("tasks and predictions are imported", (counts["task_count"], counts["prediction_count"]), (8, 6))

        found = tfner.read(export(api, project, home / "new.json", every_task=True))
        check("tasks without annotations are unlabelled", [record.entities for record in found], [None] * len(RECORDS))
        whole = snapshot(api, project, home / "snapshot.json")
        found = tfner.read(whole, format="label_studio_predictions")
        check("a snapshot has the texts and predictions", without_ids(found), without_ids(RECORDS))
        ids = {
            record.text: str(record.id) if record.id == 2**70 else record.id
            for record in RECORDS
            if record.id is not None
        }
        check("the ids come back", {record.text: record.id for record in found if record.text in ids}, ids)

        annotate(api, json.loads(whole.read_bytes()))
        every = without_ids([*RECORDS[:-2], dataclasses.replace(RECORDS[-1], entities=())])
        done = [record for record in every if record.entities is not None]
        for kind in ("JSON", "JSON_MIN"):
            for every_task, expected in ((False, done), (True, every)):
                found = tfner.read(export(api, project, home / "export.json", kind, every_task=every_task))
                which = "every task" if every_task else "the annotated tasks"
                check(f"{kind} of {which} has the annotations", without_ids(found), expected)

        for kind in ("JSON_MIN", "JSON"):
            usual = export(api, project, home / "usual.json", kind)
            refusal = capture_tfner("evaluate", f"--data={usual}", f"--predictions={usual}")
            check(
                f"the usual {kind} is refused as predictions",
                (refusal.returncode, refusal.stdout),
                (1, ""),
            )
        advice = shlex.split(refusal.stderr[refusal.stderr.index("label-studio export") :])
        command = [part.replace("PROJECT_ID", str(project)) for part in advice]
        subprocess.run(command, env=environment_for(home), cwd=home, check=True, capture_output=True)
        scored = {"the advised command": home / "tasks.json", "a snapshot": snapshot(api, project, whole)}
        for source, path in scored.items():
            for gold in (path, usual):
                result = capture_tfner("evaluate", f"--data={gold}", f"--predictions={path}", "--json")
                scores = json.loads(result.stdout or "{}")
                found = scores.get("precision", result.stderr), scores.get("recall")
                check(f"the predictions from {source} are scored against {gold.name}", found, (6 / 7, 1))


if __name__ == "__main__":
    run_tool(main)
