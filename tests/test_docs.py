import contextlib
import json
import re
import shlex
import shutil
from pathlib import Path

import tfner
from tests.helpers import TINY, as_flags, travel, write
from tests.server.running import serving
from tfner.exporting.deployment import URL
from tools.docs import reference

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"


def test_the_python_page_runs(tmp_path, monkeypatch, capsys):
    page = (DOCS / "reference" / "python.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "train.jsonl", travel(300))
    write(tmp_path / "test.jsonl", travel(20, seed=1))
    train = tfner.train
    monkeypatch.setattr(tfner, "train", lambda *data, **settings: train(*data, **settings | TINY))
    names = {}
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(block, names)
    assert "12 16 Oslo LOC" in capsys.readouterr().out
    assert names["path"].shape == (2, 5)


def test_the_tutorial_runs(command, monkeypatch):
    """The server runs in a thread, and a tiny BiLSTM takes the place of the default encoder."""
    blocks = re.findall(r"```sh\n(.*?)```", (DOCS / "tutorial.md").read_text(encoding="utf-8"), re.DOTALL)
    url, outputs = URL, {}
    with contextlib.ExitStack() as stack:
        for line in "".join(blocks).splitlines():
            program, *arguments = shlex.split(line.replace(URL, url))
            if program == "echo":  # The command runs in this process, so a file takes the place of the pipe.
                text, _, program, *arguments = [*arguments, "--input=piped.txt"]
                Path("piped.txt").write_text(text)
            if program == "cp":
                shutil.copytree(ROOT / arguments[1], arguments[2])
            elif program == "cd":
                monkeypatch.chdir(arguments[0])
            elif arguments[0] == "serve":
                url = stack.enter_context(serving(Path(arguments[1].removeprefix("--export_dir="))))
            else:
                assert program == "tfner"
                tiny = as_flags(TINY | {"epochs": 60}) if arguments[0] == "train" else []
                status, output, error = command(*arguments, *tiny)
                assert status == 0, error
                outputs.setdefault(arguments[0], []).append(output)
    local, served = ([entity["text"] for entity in json.loads(output)["entities"]] for output in outputs["tag"])
    assert local and local == served
    assert len(outputs["suggest"][0].splitlines()) == 3 and Path("report.html").exists()


def test_the_command_reference_is_current():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.render(), "Run python -m tools.docs.reference"


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def links(page):
    """Returns the file and the anchor of each link that stays inside the repository."""
    targets = re.findall(r"]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`]*`", "", prose(page)))
    return [((page.parent / name).resolve() if name else page, anchor) for name, anchor in targets]


def test_links_lead_somewhere():
    found = [(page, *link) for page in [*ROOT.glob("*.md"), *DOCS.rglob("*.md")] for link in links(page)]
    assert len(found) > 100
    for page, target, anchor in found:
        assert target.exists(), (page, target)
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", prose(target))
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert anchor in anchors, (page, target, anchor)


def test_the_readme_lists_every_page():
    assert set(DOCS.rglob("*.md")) <= {target for target, _ in links(ROOT / "README.md")}
