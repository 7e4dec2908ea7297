import re
import shutil
from pathlib import Path

import tfner
from tests.helpers import TINY
from tfner.cli.demo import DATA


def test_the_python_page_runs(tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[1] / "docs" / "python.md").read_text(encoding="utf-8")
    monkeypatch.chdir(shutil.copytree(DATA, tmp_path / "work"))
    train = tfner.train
    monkeypatch.setattr(tfner, "train", lambda *data, **settings: train(*data, **settings, **TINY | {"epochs": 40}))
    names = {}
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(block, names)
    assert "12 16 Oslo city" in capsys.readouterr().out
    assert names["path"].shape == (2, 5)
