import re
from pathlib import Path

import tfner
from tests.helpers import TINY, travel, write


def test_the_python_page_runs(tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[1] / "docs" / "python.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "train.jsonl", travel(300))
    write(tmp_path / "test.jsonl", travel(20, seed=1))
    train = tfner.train
    monkeypatch.setattr(tfner, "train", lambda *data, **settings: train(*data, **settings, **TINY))
    names = {}
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(block, names)
    assert "12 16 Oslo LOC" in capsys.readouterr().out
    assert names["path"].shape == (2, 5)
