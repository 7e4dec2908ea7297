import shutil

import numpy as np
import pytest

from tfner import UserError
from tfner.core.files import checksum
from tfner.pretrained import hub, packaged
from tfner.pretrained.packaged import PACKAGED, adapter_file
from tfner.pretrained.source import open_pretrained


def test_the_packaged_adapters_are_small():
    assert sum(adapter_file(name).stat().st_size for name in PACKAGED) <= 48_000_000


def test_an_adapter_adds_whole_and_factored_changes_to_within_its_quantisation(tmp_path):
    random = np.random.default_rng(0)
    left, right, whole = (random.uniform(-1, 1, shape) for shape in ((9, 2), (2, 6), (4, 4)))
    whole[:, 0] *= 1000  # A large column must not coarsen the others.
    packaged.write_adapter({"a/left": left, "a/right": right, "b": np.full(6, 0.25), "c": whole}, tmp_path / "file")
    base = {name: np.ones(shape, np.float32) for name, shape in (("a", (9, 6)), ("b", 6), ("c", (4, 4)), ("d", 2))}
    changed = packaged.add_adapter(base, packaged.read_adapter(tmp_path / "file"))
    assert {weight.dtype.name for weight in changed.values()} == {"float32"}
    np.testing.assert_allclose(changed["a"], 1 + left @ right, atol=0.02)
    np.testing.assert_allclose(changed["c"][:, 1:], 1 + whole[:, 1:], atol=0.004)
    assert (changed["b"] == 1.25).all() and (changed["d"] == 1).all()


def test_a_folder_wins_over_a_packaged_encoder_of_its_name(encoder, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(encoder, tmp_path / "small").parent)
    assert open_pretrained("small").name == "small/" and "not the packaged encoder" in capsys.readouterr().err


def test_the_default_asks_for_its_revision_and_refuses_other_weights(encoder, tmp_path, monkeypatch):
    path, asked, base = shutil.copytree(encoder, tmp_path / "snapshot"), [], PACKAGED["default"]
    monkeypatch.setattr(hub, "download", lambda *request: asked.append(request) or path)
    pinned = {
        "config.json": checksum(path / "config.json", 64),
        "model.safetensors": base.checksums["model.safetensors"],
    }
    monkeypatch.setitem(PACKAGED, "default", base._replace(checksums=pinned))
    with pytest.raises(UserError, match=r"model\.safetensors does not match its checksum"):
        open_pretrained("default")
    assert asked == [("FacebookAI/roberta-base", list(pinned), base.revision)]
