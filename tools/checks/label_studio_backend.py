"""Connects a real Label Studio to `tfner serve`, opens each task in Chromium, and reads what the page highlights.

    python -m tools.checks.label_studio_backend MODEL_DIR [--screenshots=FOLDER]

Any model will do, as rules make its entities known beforehand. Label Studio runs as in `tools.checks.label_studio`, and
reaches the server with a token. The browser may load nothing but Label Studio's own pages.
"""

import contextlib
import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

import tfner
from tools.checks.label_studio import USER, export, label_studio
from tools.checks.round_trips import check, record
from tools.common.command_line import new_parser, run_tool

_ALLOW_LOOPBACK = {"ML_BLOCK_LOCAL_IP": "false", "SSRF_PROTECTION_ENABLED": "false"}  # For the backend and its webhook.
_TERMS = {"Mira Holt": "WHO", "Oslo": "where", "北京": "where", "שרה": "WHO", "AX7": "ACCOUNT"}
_CONFIG = """<View>
  <Labels name="ner" toName="story"><Label value="Somebody" predicted_values="WHO"/><Label value="Where"/></Labels>
  <Text name="story" value="$body"/>
</View>"""
_RECORDS = [  # The project has no label for ACCOUNT.
    record("😀 👩‍🔬 Mira Holt visits 🇳🇴 Oslo with AX7.", {"Mira Holt": "Somebody", "Oslo": "Where"}),
    record(
        "Dear Mira Holt,\n\n𝒳 <b>see</b> you in 北京 or\nOslo.",
        {"Mira Holt": "Somebody", "北京": "Where", "Oslo": "Where"},
    ),
    record("one\r\ntwo 😀\r\n\r\nin Oslo today", {"Oslo": "Where"}),
    record("😀 אתמול שרה טסה אל Oslo", {"שרה": "Somebody", "Oslo": "Where"}),
]


@contextlib.contextmanager
def serving(*flags: str, token: str) -> Iterator[str]:
    """Runs `tfner serve` on a free port of loopback, and yields its URL once it is ready."""
    command = [sys.executable, "-m", "tfner", "serve", "--port=0", *flags]
    environment = os.environ | {"TFNER_TOKEN": token}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            line = process.stdout.readline()
            if not line:
                raise subprocess.CalledProcessError(process.wait(), command)
            yield line.split()[-1]
        finally:
            process.terminate()
            process.communicate()


def highlights(page: Page) -> list[str]:
    page.wait_for_selector(".htx-highlight")
    return page.locator(".htx-highlight").all_text_contents()


def main(arguments: list[str]) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("model_dir")
    parser.add_argument("--screenshots", type=Path)
    flags = parser.parse_args(arguments)
    token = secrets.token_hex(16)
    password = secrets.token_hex(16)
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        rules = home / "rules.jsonl"
        rules.write_text("".join(json.dumps({"label": kind, "pattern": term}) + "\n" for term, kind in _TERMS.items()))
        with (
            serving(f"--model_dir={flags.model_dir}", f"--rules={rules}", token=token) as url,
            label_studio(home, password, **_ALLOW_LOOPBACK) as api,
            sync_playwright() as playwright,
        ):
            project = api("POST", "/api/projects", json={"title": "backend", "label_config": _CONFIG}).json()["id"]
            tasks = [{"project": project, "data": {"body": each.text}} for each in _RECORDS]
            tasks = [api("POST", "/api/tasks", json=task).json()["id"] for task in tasks]
            backend = {"project": project, "title": "tfner", "url": url}
            refusal = api.session.post(f"{api.url}/api/ml", json=backend, timeout=120)
            check("without the token, Label Studio cannot connect", "authentication" in refusal.text, True)
            backend |= {"auth_method": "BASIC_AUTH", "basic_auth_user": "tfner", "basic_auth_pass": token}
            connected = api("POST", "/api/ml", json=backend).json()
            check("with the token, it connects", connected["state"], "CO")
            check("it is told which types the project lacks", ", without " in connected["model_version"], True)

            only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=[only_loopback, "--no-proxy-server"]
            )
            page = browser.new_page()
            page.set_default_timeout(120_000)
            page.goto(f"{api.url}/user/login/")
            page.fill("#email", USER)
            page.fill("#password", password)
            page.press("#password", "Enter")
            page.wait_for_url(lambda address: "login" not in address)
            for task, expected in zip(tasks, _RECORDS, strict=True):
                page.goto(f"{api.url}/projects/{project}/data?task={task}")
                check(
                    f"task {task} opens with its entities marked", highlights(page), [e.text for e in expected.entities]
                )
                if flags.screenshots:
                    page.screenshot(path=flags.screenshots / f"task-{task}.png")
                with page.expect_response(
                    lambda response: response.request.method == "POST" and "annotations" in response.url
                ):
                    page.get_by_role("button", name="Submit").first.click()

            found = tfner.read(export(api, project, home / "export.json"))
            by_text = {each.text: [(e.start, e.end, e.label) for e in each.entities] for each in found}
            wanted = {each.text: [(e.start, e.end, e.label) for e in each.entities] for each in _RECORDS}
            check("the submitted annotations come back at the same offsets", by_text, wanted)


if __name__ == "__main__":
    run_tool(main)
