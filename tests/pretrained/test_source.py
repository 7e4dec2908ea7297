import hashlib
import http.server
import json
import os
import shutil
import subprocess
import threading

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

import tfner
from tests.encoders import make_encoder
from tests.helpers import TFNER, marked, snapshot, travel, write
from tfner import UserError
from tfner.pretrained.source import open_encoder


def configure(**changes):
    def apply(path):
        (path / "config.json").write_text(json.dumps(json.loads((path / "config.json").read_text()) | changes))

    return apply


def cut(name):
    return lambda path: (path / name).write_bytes((path / name).read_bytes()[:-200])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (configure(model_type="deberta-v2"), "architecture 'deberta-v2'.*RoBERTa"),
        (configure(model_type="mine", auto_map={"AutoConfig": "code.Config"}), "architecture 'mine'"),
        (configure(position_embedding_type="relative_key"), "relative_key positions"),
        (configure(hidden_act="silu"), "activation is 'silu'"),
        (configure(num_hidden_layers=2), "weights lack encoder.layer.1"),
        (cut("model.safetensors"), "cannot load.*Copy the whole model"),
        (cut("tokenizer.json"), "cannot load"),
        (lambda path: (path / "tokenizer.json").unlink(), "tokenizer's files are missing"),
        (lambda path: (path / "config.json").unlink(), "config.json"),
        (lambda path: (path / "model.safetensors").rename(path / "pytorch_model.bin"), "no pickled weights"),
    ],
)
def test_a_folder_that_cannot_run_is_refused_by_its_cause(encoder, tmp_path, damage, message):
    path = shutil.copytree(encoder, tmp_path / "copy")
    damage(path)
    with pytest.raises(UserError, match=message):
        open_encoder(str(path))


def test_shards_in_bfloat16_under_old_names_load(encoder, tmp_path):
    path = shutil.copytree(encoder, tmp_path / "copy")
    weights = {
        "roberta." + name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): array
        for name, array in safetensors.numpy.load_file(path / "model.safetensors").items()
    }
    (path / "model.safetensors").unlink()
    homes = {name: f"model-{index % 2}.safetensors" for index, name in enumerate(weights)}
    for file in set(homes.values()):
        shard = {name: array.astype(ml_dtypes.bfloat16) for name, array in weights.items() if homes[name] == file}
        safetensors.numpy.save_file(shard, path / file)
    (path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": homes}))
    rounded, exact = (open_encoder(str(folder)).read_weights() for folder in (path, encoder))
    for name, array in exact.items():
        np.testing.assert_allclose(rounded[name], array, atol=0.01)


@pytest.mark.parametrize("family", ["roberta", "bert"])
def test_text_that_the_vocabulary_lacks_is_refused_before_training(tmp_path, family):
    encoder = make_encoder(tmp_path / "encoder", family)
    with pytest.raises(UserError, match=r"cannot represent 100%.*--encoder=FacebookAI/xlm-roberta-base"):
        tfner.train([marked("我住在[北京](LOC)。")] * 5, model_dir=tmp_path / "model", encoder=encoder)
    assert not (tmp_path / "model").exists()


@pytest.fixture
def hub(encoder):
    """A stand-in for the hub on loopback, with one model, whose weights break off while `hub.breaks` is set."""
    files, commit = {path.name: path.read_bytes() for path in encoder.iterdir()}, "a" * 40

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            path = self.path.partition("?")[0]
            name, headers, status = path.rpartition("/")[2], {"X-Repo-Commit": commit}, 200
            if "/some/tiny" not in path:
                status, body, headers = 404, b"{}", {"X-Error-Code": "RepoNotFound"}
            elif "/tree/" in path:
                body = json.dumps(
                    [{"type": "file", "path": n, "size": len(b), "oid": "b" * 40} for n, b in files.items()]
                ).encode()
            elif path.startswith("/api/"):
                siblings = [{"rfilename": name} for name in files]
                body = json.dumps({"id": "some/tiny", "sha": commit, "siblings": siblings}).encode()
            elif server.breaks and name == "model.safetensors" and self.command == "GET":
                status, body = 400, b""
            else:
                body = files[name]
            self.send_response(status)
            for header in (headers | {"Content-Length": len(body), "ETag": hashlib.sha1(body).hexdigest()}).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.breaks = False
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_wrong_name_a_broken_download_and_no_network_each_get_one_message(hub, tmp_path):
    write(tmp_path / "support.jsonl", travel(20))
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path / "cache")}
    environment |= {"HF_HUB_DISABLE_TELEMETRY": "1", "NO_PROXY": "127.0.0.1"}

    def adapt(name, cache="cache"):
        command = [*TFNER, "adapt", "--support=support.jsonl", "--model_dir=model", f"--encoder={name}"]
        home = {"HF_HOME": str(tmp_path / cache)}
        result = subprocess.run(command, cwd=tmp_path, env=environment | home, capture_output=True, text=True)
        assert (result.stdout, len(result.stderr.splitlines())) == ("", 1), result.stderr
        return result.returncode, result.stderr

    def refusal(*arguments):
        status, error = adapt(*arguments)
        assert (status, snapshot(tmp_path / "model")) == (1, {})
        return error

    assert "'some/tinny' is not a folder, and the hub offers no such model" in refusal("some/tinny")
    hub.breaks = True
    assert "could not be downloaded" in refusal("some/tiny")
    shutil.copytree(tmp_path / "cache", tmp_path / "half", symlinks=True)
    hub.breaks = False
    program = "from tfner.pretrained.source import open_encoder; open_encoder('some/tiny')"
    subprocess.run([TFNER[0], "-c", program], env=environment, check=True)

    hub.shutdown()
    hub.server_close()
    assert "Check the network" in refusal("some/tiny", "empty")
    assert "Check the network" in refusal("some/tiny", "half")
    assert adapt("some/tiny")[0] == 0
