"""The files that start TF Serving. No server runs here: they are parsed as it parses them."""

import json
import re
import shutil
from pathlib import Path

import pytest
import yaml
from google.protobuf import text_format
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from tests.helpers import snapshot
from tfner.client.protocol import URL
from tfner.exporting import deployment
from tfner.exporting.export import _check_destination, _publish

PAGE = (Path(__file__).parents[2] / "docs" / "export.md").read_text(encoding="utf-8")


def export(root, xla=False):
    """Runs the steps of an export, with a version that holds no model."""
    _check_destination(root)
    description = root / ".scratch" / deployment.DESCRIPTION
    description.parent.mkdir(parents=True)
    description.write_text(json.dumps({"xla": xla}))
    version = _publish(root / ".scratch", root)
    deployment.write_missing(root, xla=xla)
    return int(version.name)


def model_in(text):
    (model,) = text_format.Parse(text, ModelServerConfig()).model_config_list.config
    return model


def service_in(root):
    return yaml.safe_load((root / "compose.yaml").read_text())["services"]["tfner"]


def test_versions_and_labels_outlast_later_exports(tmp_path):
    assert [export(tmp_path) for _ in range(3)] == [1, 2, 3]
    service = service_in(tmp_path)
    flags = dict(flag.removeprefix("--").split("=") for flag in service["command"])
    _, mount, _ = service["volumes"][0].split(":")
    model = model_in((tmp_path / Path(flags["model_config_file"]).relative_to(mount)).read_text())
    assert (model.name, model.base_path, model.model_platform) == (Path(URL).name, mount, "tensorflow")
    assert model.model_version_policy.WhichOneof("policy_choice") == "all"
    assert dict(model.version_labels) == {"stable": 1}
    assert int(flags["model_config_file_poll_wait_seconds"]) > 0
    assert flags["allow_version_labels_for_unavailable_models"] == "true"  # Or a label stops the server from starting.
    assert "holds 3 versions" in deployment.instructions(tmp_path)


def test_the_edits_that_the_docs_advise_parse_and_are_kept(tmp_path):
    export(tmp_path)
    file = tmp_path / "models.config"
    text = re.sub(r"version_labels .*", "\n".join(re.findall(r"(?m)^version_labels .*", PAGE)), file.read_text())
    file.write_text(text.replace(*re.search(r"replace `(all.*?)` with `(.*?)`", PAGE).groups()))
    before = snapshot(tmp_path)
    export(tmp_path)
    assert before.items() <= snapshot(tmp_path).items()
    model = model_in(file.read_text())
    assert dict(model.version_labels) == {"stable": 3, "canary": 4}
    assert model.model_version_policy.latest.num_versions == 3


@pytest.mark.parametrize("deleted", [["2"], ["1", "2"]])
def test_a_deleted_versions_number_never_names_another_model(tmp_path, deleted):
    export(tmp_path), export(tmp_path)
    for name in deleted:
        shutil.rmtree(tmp_path / name)
    assert export(tmp_path) == 3


def test_a_compose_file_without_the_model_config_stays_and_gets_one(tmp_path):
    export(tmp_path), export(tmp_path)
    compose = tmp_path / "compose.yaml"
    plain = re.sub(r".*--(model_config_file|allow_version).*\n", "", compose.read_text())
    compose.write_text(plain)
    (tmp_path / "models.config").unlink()
    shutil.rmtree(tmp_path / ".versions")
    assert (export(tmp_path), compose.read_text()) == (3, plain)
    assert dict(model_in((tmp_path / "models.config").read_text()).version_labels) == {"stable": 3}


def test_a_new_compose_file_allows_xla_if_an_earlier_version_needs_it(tmp_path):
    export(tmp_path, xla=True)
    (tmp_path / "compose.yaml").unlink()
    export(tmp_path)
    assert "--xla_cpu_compilation_enabled=true" in service_in(tmp_path)["command"]
