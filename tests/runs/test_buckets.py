"""file:// goes through `tf.io.gfile` as gs:// does."""

import tempfile
from pathlib import Path

import pytest
import tensorflow as tf

import tfner
from tests.helpers import TINY, as_flags, snapshot, travel, write
from tfner import UserError
from tfner.core import model_folder
from tfner.training.progress import Progress


def test_a_run_between_urls_resumes_and_equals_a_local_one(tmp_path, command, monkeypatch, model_dir):
    url = f"file://{tmp_path}"
    write(tmp_path / "train.jsonl", travel(300))
    arguments = ["train", f"--train={url}/train.jsonl", f"--model_dir={url}/model", *as_flags(TINY)]

    def interrupt(progress, result, is_best):
        if result["epoch"] == 5:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Progress, "epoch", interrupt)
        assert command(*arguments)[0] == 130
    status, _, error = command(*arguments)
    assert (status, "Resuming after" in error) == (0, True)
    stored, local = ({path.name for path in root.iterdir()} for root in (tmp_path / "model", model_dir))
    assert stored == local  # The names hold checksums.
    assert f"{url}/model holds a finished model" in command(*arguments)[2]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "train.jsonl"]


def test_mistakes_name_the_url_and_change_nothing(tmp_path, command):
    url = f"file://{tmp_path}"
    (tmp_path / "broken.jsonl").write_text("{")
    before = snapshot(tmp_path)
    for train, model_dir, message in [
        (f"{url}/broken.jsonl", f"{url}/model", f"{url}/broken.jsonl:1: not valid JSON"),
        (f"{url}/missing", f"{url}/model", f"{url}/missing: "),
        (travel(5), url, f"{url} holds files that tfner did not make"),
        (travel(5), "nosuch://bucket/model", "no file system"),
    ]:
        with pytest.raises(UserError, match=message):
            tfner.train(train, model_dir=model_dir)
    assert (
        "only train, import, pretrain, adapt and distill take URLs"
        in command("export", "--model_dir=m", f"--export_dir={url}/e")[2]
    )
    assert snapshot(tmp_path) == before


def test_a_model_that_cannot_be_stored_is_kept(tmp_path, monkeypatch):
    def refuse_weights(source, target, overwrite=False):
        if source.endswith(".safetensors"):
            raise tf.errors.PermissionDeniedError(None, None, "Denied")
        copy(source, target, overwrite)

    copy = tf.io.gfile.copy
    monkeypatch.setattr(tf.io.gfile, "copy", refuse_weights)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(UserError, match=r"Denied\. The model is in") as caught:
        tfner.train(travel(300), model_dir=f"file://{tmp_path}/model", **TINY)
    assert model_folder.read_model(Path(str(caught.value).split(" is in ")[1].rstrip("."))).weights
    assert not model_folder.holds_model(tmp_path / "model")


def test_another_spelling_does_not_let_an_input_be_replaced(model_dir):
    with pytest.raises(UserError, match="is an input"):
        tfner.train(travel(5), unlabeled=["a"], teacher=f"file://{model_dir}", model_dir=model_dir, overwrite=True)


def test_adapt_reads_and_writes_urls(tmp_path, command, encoder):
    url = f"file://{tmp_path}"
    write(tmp_path / "support.jsonl", travel(20))
    flags = [f"--support={url}/support.jsonl", f"--encoder=file://{encoder}", f"--model_dir={url}/model"]
    status, _, error = command("adapt", *flags)
    assert status == 0, error
    assert model_folder.read_model(tmp_path / "model").manifest["types"] == ["LOC", "PER"]
