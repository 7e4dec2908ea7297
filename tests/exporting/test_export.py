"""`export`, and then `tag` and `evaluate` with the export behind a server."""

import contextlib
import dataclasses
import json
import re
import shlex
import shutil
import socket
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest
import tensorflow as tf
import yaml
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

import tfner
from tests.helpers import marked, snapshot, travel, write
from tests.server.running import call
from tfner import Record, UserError
from tfner.client.protocol import URL
from tfner.exporting import deployment, export, sample_texts, saved_model
from tfner.exporting.verify import SessionTagger, check_equal
from tfner.formats.offsets.jsonl import from_json
from tfner.tagging.base import MAX_CHARACTERS


def test_a_second_export_is_the_next_version_and_keeps_the_users_files(command, model_dir, export_dir, url):
    target = shutil.copytree(export_dir, Path("my export"))
    (target / "1").rename(target / "9")
    (target / "compose.yaml").write_text("# - --xla_cpu_compilation_enabled=true")
    (target / "batching.config").unlink()
    before = snapshot(target)
    Path("texts.txt").write_text("Mira visits Oslo.\n" * 1000)
    arguments = ["export", f"--model_dir={model_dir}", f"--export_dir={target}", "--check=texts.txt"]
    assert "starts the server without XLA" in command(*arguments, "--xla")[2]
    status, output, error = command(*arguments)
    assert (status, "Exported my export/10." in output, "tags 1,040 texts as the model" in error) == (0, True, True)
    assert before.items() <= snapshot(target).items()
    names = sorted(path.name for path in target.iterdir())
    assert names == [".versions", "10", "9", "batching.config", "compose.yaml", "models.config"]

    here, start, _, curl = (shlex.split(line) for line in output.splitlines() if line.startswith("  "))
    assert here == ["tfner", "serve", "--export_dir=my export"]
    assert start == ["docker", "compose", "--file=my export/compose.yaml", "up", "--detach"]
    if shutil.which("curl"):
        curl = [part.replace(URL, url) for part in curl]
        (row,) = json.loads(subprocess.check_output([*curl, "--silent", "--noproxy", "*"]))["predictions"]
        assert (row["start"][0], row["label"][0]) == (0, "PER")


def test_the_compose_file_is_pinned_and_on_loopback(export_dir, tmp_path):
    deployment.write_missing(tmp_path, xla=True)
    plain, compiled = (
        yaml.safe_load((path / "compose.yaml").read_text())["services"]["tfner"] for path in (export_dir, tmp_path)
    )
    assert re.fullmatch(r"tensorflow/serving:\d+\.\d+\.\d+", plain["image"])
    assert [port.split(":")[0] for port in plain["ports"]] == ["127.0.0.1"] * 2
    assert compiled["command"] == [*plain["command"], "--xla_cpu_compilation_enabled=true"]
    deployment.check_allows_xla(tmp_path)


def test_an_export_that_differs_never_appears(model_dir, export_dir, tmp_path, monkeypatch):
    tagger = tfner.load(model_dir)
    tagger.temperature *= 2
    tagger.save(tmp_path / "model")
    monkeypatch.setattr(export, "_write", lambda _, path, *__, **___: shutil.copytree(export_dir / "1", path))
    with pytest.raises(UserError, match=r"differs from the model on 'Mira Holt.*No version was added"):
        tfner.export(tmp_path / "model", export_dir=tmp_path / "new" / "served")
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_a_difference_is_seen_though_the_model_finds_no_entity(model_dir, tmp_path, monkeypatch):
    def write_other(tagger, path, xla):
        tagger.temperature *= 2
        graph_writer(tagger, path, xla=xla)
        tagger.temperature /= 2

    tagger = tfner.load(model_dir)
    tagger.outside_bias = 1000.0
    tagger.save(tmp_path / "model")
    graph_writer = saved_model.write_saved_model
    monkeypatch.setattr(saved_model, "write_saved_model", write_other)
    monkeypatch.setattr(export, "check_redacts_alike", lambda *_, **__: None)  # Redaction would find some.
    with pytest.raises(UserError, match=r"agrees with the model on only.*No version was added"):
        tfner.export(tmp_path / "model", export_dir=tmp_path / "new" / "served")
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_an_export_that_does_not_load_is_said(tmp_path):
    with contextlib.closing(SessionTagger(tmp_path)) as session, pytest.raises(UserError, match="does not exist"):
        session.tag(["Mira"])


@pytest.mark.parametrize("other", ["Mira [left](PER)", "[Mira](LOC) left", "Mira left", "[Mira](PER) [left](PER)"])
def test_the_comparison_sees_each_kind_of_difference(other):
    with pytest.raises(UserError, match="differs"):
        check_equal([marked("[Mira](PER) left")], [marked(other)])


def test_other_folders_are_refused(model_dir, export_dir, tmp_path):
    (tmp_path / "notes.txt").touch()
    for target, message in [
        (tmp_path, "holds files and no export"),
        (model_dir, "holds files and no export"),
        (tmp_path / "notes.txt" / "below", "is not a folder"),
        (export_dir / "1", "is one version"),
    ]:
        with pytest.raises(UserError, match=message):
            tfner.export(model_dir, export_dir=target)


def test_exports_at_the_same_time_get_versions_of_their_own(tmp_path):
    for index in range(8):
        (tmp_path / f".{index}" / "variables").mkdir(parents=True)
    with ThreadPoolExecutor(8) as pool:
        versions = list(pool.map(export._publish, list(tmp_path.iterdir()), [tmp_path] * 8))
    assert sorted(int(version.name) for version in versions) == list(range(1, 9))


def test_tag_through_a_server_equals_the_model_and_needs_no_tensorflow(command, model_dir, url):
    texts = [record.text * (index % 4) for index, record in enumerate(travel(600, seed=1))]
    texts[5:8] = ["x" * (MAX_CHARACTERS + 1), "😀\0 Mira\r\n", "\ud83d"]
    write(Path("texts.jsonl"), [Record(text, id=index) for index, text in enumerate(texts)])
    assert command("tag", f"--model_dir={model_dir}", "--input=texts.jsonl", "--output=local")[0] == 1
    program = "import sys; from tfner.cli.main import run; print(run(sys.argv[1:]), 'tensorflow' in sys.modules)"
    arguments = ["tag", f"--server={url}", "--input=texts.jsonl", "--output=served"]
    assert subprocess.check_output([sys.executable, "-c", program, *arguments], text=True) == "1 False\n"
    local, served = (
        [from_json(line, name) for line in Path(name).read_text().split("\n")[:-1]] for name in ("local", "served")
    )
    check_equal(local, served)
    assert [record.id for record in served] == list(range(600))


def test_evaluate_through_a_server_uses_the_gold_tokens(command, model_dir, url):
    """The first record's one token can be no name."""
    gold = [dataclasses.replace(marked("[Mira](PER) visits Oslo"), tokens=((0, 16),)), *travel(20, seed=1)]
    write(Path("gold.jsonl"), gold)
    local, served = (
        command("evaluate", flag, "--data=gold.jsonl", "--json")[1]
        for flag in (f"--model_dir={model_dir}", f"--server={url}/")
    )
    assert local == served and 0.8 < json.loads(served)["recall"] < 1
    assert "404: Servable not found" in command("evaluate", f"--server={url}2", "--data=gold.jsonl")[2]


def test_the_page_on_exports_runs(url, capsys):
    class Service(prediction_service_pb2_grpc.PredictionServiceServicer):
        def Predict(self, request, context):
            texts = [text.decode() for text in request.inputs["text"].string_val]
            outputs = call(f"{url}:predict", {"inputs": texts})[1]["outputs"]
            assert request.model_spec.name == "tfner"
            return predict_pb2.PredictResponse(outputs={k: tf.make_tensor_proto(v) for k, v in outputs.items()})

    server = grpc.server(ThreadPoolExecutor(1))
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(Service(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    page = (Path(__file__).parents[2] / "docs" / "export.md").read_text(encoding="utf-8")
    page = page.replace(URL, url).replace("127.0.0.1:8500", f"127.0.0.1:{port}")
    try:
        for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
            exec(block, {})
    finally:
        server.stop(None)
    assert capsys.readouterr().out.count("12 16 LOC") == 2


@pytest.fixture
def real_url(export_dir, tmp_path):
    """The real TF Serving, started as the Compose file says."""
    if shutil.which("tensorflow_model_server"):
        with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
            port, rest_port = first.getsockname()[1], second.getsockname()[1]
        flags = yaml.safe_load((export_dir / "compose.yaml").read_text())["services"]["tfner"]["command"]
        models = (export_dir / "models.config").read_text().replace("/models/tfner", str(export_dir))
        (tmp_path / "models.config").write_text(models)
        shutil.copy(export_dir / "batching.config", tmp_path)
        flags = [flag.replace("/models/tfner", str(tmp_path)) for flag in flags]
        flags += [
            f"--port={port}",
            f"--rest_api_port={rest_port}",
            "--model_name=tfner",
            f"--model_base_path={export_dir}",
        ]
        with subprocess.Popen(["tensorflow_model_server", *flags]) as process:
            yield f"http://127.0.0.1:{rest_port}/v1/models/tfner"
            process.kill()
    elif shutil.which("docker") and subprocess.run(["docker", "info"], capture_output=True).returncode == 0:
        compose = ["docker", "compose", f"--file={export_dir}/compose.yaml", f"--project-name={uuid.uuid4().hex}"]
        try:
            subprocess.run([*compose, "up", "--detach"], check=True)
            yield URL
        finally:
            subprocess.run([*compose, "down"], check=True)
    else:
        pytest.skip("neither tensorflow_model_server nor a Docker engine is here")


def test_the_real_server(real_url, tagger):
    """Many clients at once, so that the server merges their requests."""
    raw, tokenised = sample_texts.raw_and_tokenised(
        sample_texts.texts_to_check(["Mira", "Oslo", "visits"]), tagger.word_pattern
    )
    client, records = tfner.Client(f"{real_url}/labels/stable", retries=12), [*raw, *tokenised]
    with ThreadPoolExecutor(8) as pool:
        served = list(pool.map(lambda record: next(client.tag_records([record])), records))
    check_equal(list(tagger.tag_records(records)), served)
