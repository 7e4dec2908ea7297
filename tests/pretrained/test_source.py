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
import tensorflow as tf
import tokenizers
from tokenizers import normalizers

import tfner
from tests.encoders import make_encoder
from tests.helpers import TFNER, marked, snapshot, travel, write
from tfner import UserError
from tfner.pretrained.source import open_pretrained
from tfner.text.subword_ids import SubwordFeaturizer


def configure(**changes):
    def apply(path):
        (path / "config.json").write_text(json.dumps(json.loads((path / "config.json").read_text()) | changes))

    return apply


def cut(name):
    return lambda path: (path / name).write_bytes((path / name).read_bytes()[:-200])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (configure(model_type="deberta-v2"), "architecture 'deberta-v2'.*runs only bert, camembert, distilbert, "),
        (configure(model_type="mine", auto_map={"AutoConfig": "code.Config"}), "architecture 'mine'"),
        (configure(position_embedding_type="relative_key"), "relative_key positions"),
        (configure(hidden_act="silu"), "activation is 'silu'"),
        (configure(num_hidden_layers=2), "weights lack encoder.layer.1"),
        (cut("model.safetensors"), "cannot load.*Copy the whole model"),
        (cut("tokenizer.json"), "cannot load"),
        (lambda path: (path / "tokenizer.json").unlink(), "tokenizer of .*its files are missing"),
        (lambda path: (path / "config.json").unlink(), "config.json"),
        (
            lambda path: (path / "model.safetensors").rename(path / "pytorch_model.bin"),
            "no pickled weights.*save_pretrained",
        ),
    ],
)
def test_a_folder_that_cannot_run_is_refused_by_its_cause(encoder, tmp_path, damage, message):
    path = shutil.copytree(encoder, tmp_path / "copy")
    damage(path)
    with pytest.raises(UserError, match=message):
        open_pretrained(str(path))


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
    rounded, exact = (open_pretrained(str(folder)).read_weights() for folder in (path, encoder))
    for name, array in exact.items():
        np.testing.assert_allclose(rounded[name], array, atol=0.01)


@pytest.mark.parametrize("family", ["roberta", "bert"])
def test_text_that_the_vocabulary_lacks_is_refused_before_training(tmp_path, family):
    encoder = make_encoder(tmp_path / "encoder", family)
    with pytest.raises(UserError, match=r'cannot represent 100%.*`encoder="multilingual"`'):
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

    def run(*command, cache="cache"):
        home = {"HF_HOME": str(tmp_path / cache)}
        result = subprocess.run(command, cwd=tmp_path, env=environment | home, capture_output=True, text=True)
        assert result.stdout == ""
        return result.returncode, result.stderr

    def refusal(name, cache="cache"):
        # The hub's client would wait for seconds between its retries.
        impatient = "import time; time.sleep = lambda _: None; from tfner.cli.main import main; main()"
        flags = ("--support=support.jsonl", "--model_dir=model", f"--encoder={name}")
        status, error = run(TFNER[0], "-c", impatient, "adapt", *flags, cache=cache)
        assert (status, len(error.splitlines()), snapshot(tmp_path / "model")) == (1, 1, {}), error
        return error

    assert "'some/tinny' is not a folder, and the hub offers no such model" in refusal("some/tinny")
    hub.breaks = True
    assert "could not be downloaded" in refusal("some/tiny")
    shutil.copytree(tmp_path / "cache", tmp_path / "half", symlinks=True)
    hub.breaks = False
    program = "from tfner.pretrained.source import open_pretrained; open_pretrained('some/tiny').read_weights()"
    assert run(TFNER[0], "-c", program) == (0, "")

    hub.shutdown()
    hub.server_close()
    assert "Check the network" in refusal("some/tiny", "empty")
    assert "Check the network" in refusal("some/tiny", "half")
    assert run(TFNER[0], "-c", program) == (0, "")  # The cache serves, and the hub's client says nothing.


def retokenised(folder, **steps):
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    for name, step in steps.items():
        setattr(tokenizer, name, step)
    tokenizer.save(str(folder / "tokenizer.json"))
    return tokenizer


@pytest.mark.parametrize(
    ("family", "normalizer"),
    [
        ("bert", normalizers.BertNormalizer(lowercase=False)),
        ("roberta", normalizers.NFKC()),
        ("roberta", normalizers.Sequence([normalizers.NFD(), normalizers.StripAccents(), normalizers.Lowercase()])),
    ],
    ids=["cased", "NFKC", "folded"],
)
def test_the_normaliser_of_tokenizer_json_is_followed(tmp_path, family, normalizer):
    theirs = retokenised(make_encoder(tmp_path, family), normalizer=normalizer)
    words = ["Oslo", "oslo", "Ｏｓｌｏ", "ﬁve", "Zoë", "Zoe\u0308", "ΟΣ"]
    ours = SubwordFeaturizer(open_pretrained(str(tmp_path)).vocabulary, positions=512).split(tf.constant(words))
    assert ours.to_list() == [theirs.encode(" " + word, add_special_tokens=False).ids for word in words]


def test_a_tokenizer_that_is_unclear_or_cannot_run_is_refused_as_that(tmp_path):
    def refusal():
        with pytest.raises(UserError, match="cannot load the tokenizer") as error:
            open_pretrained(str(tmp_path))
        assert "again" not in str(error.value)
        return str(error.value)

    retokenised(make_encoder(tmp_path, "bert"), normalizer=normalizers.Replace("a", "b"))
    assert "Replace" in refusal()
    retokenised(tmp_path, normalizer=normalizers.BertNormalizer(lowercase=False))
    (tmp_path / "tokenizer_config.json").write_text('{"do_lower_case": true}')
    assert "says the opposite" in refusal()
    for name in ("tokenizer.json", "tokenizer_config.json"):
        (tmp_path / name).unlink()
    (tmp_path / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nOslo\nMira\nleft\n")
    assert "has capitals" in refusal()


def test_a_revision_is_asked_of_the_hub(encoder, monkeypatch):
    asked = []
    monkeypatch.setattr(
        "tfner.pretrained.hub.download", lambda name, _, revision, flag: asked.append((name, revision)) or encoder
    )
    assert open_pretrained("some/tiny@refs/pr/1").name == "some/tiny@refs/pr/1"
    assert asked == [("some/tiny", "refs/pr/1"), ("some/tiny", encoder.name)]


def test_a_model_as_the_encoder_says_that_its_types_are_dropped(transformer_dir, capsys):
    open_pretrained(str(transformer_dir))
    assert "its types are dropped: 'LOC, PER'" in capsys.readouterr().err
