"""The files and the commands that start TF Serving on an export."""

import json
import re
import shlex
from pathlib import Path

from tfner.client.protocol import MAX_BATCH_SIZE, URL
from tfner.core.messages import UserError
from tfner.core.outputs import atomic_write
from tfner.exporting.sample_texts import SENTENCES

IMAGE = "tensorflow/serving:2.20.0"
COMPOSE = "compose.yaml"
BATCHING = "batching.config"
MODELS = "models.config"
DESCRIPTION = "assets.extra/tfner.json"
_USED_VERSIONS = ".versions"  # A folder with an empty file for each version number that was ever used.
_XLA_FLAG = "--xla_cpu_compilation_enabled"
_COMPOSE = f"""\
# TF Serving has no authentication, so its ports are published on this machine's loopback alone.
services:
  tfner:
    image: {IMAGE}  # Needs an x86-64 CPU with AVX.
    restart: unless-stopped
    ports:
      - "127.0.0.1:8500:8500"  # gRPC
      - "127.0.0.1:8501:8501"  # REST
    volumes:
      - .:/models/tfner:ro
    environment:
      MODEL_NAME: tfner
      TF_ENABLE_ONEDNN_OPTS: "1"  # Faster matrix products. They need AVX2, and are far slower without it.
    command:
      - --enable_batching=true
      - --batching_parameters_file=/models/tfner/{BATCHING}
      - --rest_api_timeout_in_ms=600000
      - --model_config_file=/models/tfner/{MODELS}
      - --model_config_file_poll_wait_seconds=5
      - --allow_version_labels_for_unavailable_models=true  # At start-up, labels are read before any version loads.
"""
_BATCHING = f"""\
# A request of more texts than this is refused.
max_batch_size {{ value: {MAX_BATCH_SIZE} }}
batch_timeout_micros {{ value: 1000 }}
max_enqueued_batches {{ value: 64 }}
num_batch_threads {{ value: 2 }}
# Requests to the signature "tokens" differ in width.
pad_variable_length_inputs: true
# Leave this off: the parts of a split request would come back in different widths, which the server cannot join.
enable_large_batch_splitting {{ value: false }}
"""
_MODELS = """\
# A running server reads this file again every few seconds. tfner never changes it.
model_config_list {{
  config {{
    name: "tfner"
    base_path: "/models/tfner"
    model_platform: "tensorflow"
    # Every version in the folder is served, and takes memory. To retire one, delete its folder.
    model_version_policy {{ all {{}} }}
    # /labels/stable stays on this version until you change the number. Add a line for each further label.
    version_labels {{ key: "stable" value: {version} }}
  }}
}}
"""


def next_version(export_dir: Path) -> int:
    """Returns the next unused number. A deleted one is never reused, as a label or a job may still refer to it."""
    return max([*version_numbers(export_dir), *version_numbers(export_dir / _USED_VERSIONS)], default=0) + 1


def check_allows_xla(export_dir: Path) -> None:
    """Raises `UserError` if an existing compose file starts a server that would refuse an XLA-compiled version."""
    compose = export_dir / COMPOSE
    outside_comments = rf"(?m)^[^#\n]*{_XLA_FLAG}(?!=false|=0)".encode()
    if compose.is_file() and not re.search(outside_comments, compose.read_bytes()):
        raise UserError(
            f"--xla: {compose} starts the server without XLA. Add `- {_XLA_FLAG}=true` to its command and restart "
            "the server, or name another --export_dir."
        )


def write_missing(export_dir: Path, *, xla: bool) -> None:
    """Records the version numbers in use, and writes the server's files. One that exists is never overwritten."""
    versions = version_numbers(export_dir)
    (export_dir / _USED_VERSIONS).mkdir(exist_ok=True)
    for version in set(versions).difference(version_numbers(export_dir / _USED_VERSIONS)):
        (export_dir / _USED_VERSIONS / str(version)).touch()
    descriptions = export_dir.glob(f"[0-9]*/{DESCRIPTION}")  # The server loads the earlier versions too.
    texts = {MODELS: _MODELS.format(version=max(versions, default=1)), BATCHING: _BATCHING, COMPOSE: _COMPOSE}
    if xla or any(json.loads(file.read_bytes())["xla"] for file in descriptions):
        texts[COMPOSE] += f"      - {_XLA_FLAG}=true\n"
    for name, text in texts.items():
        if not (export_dir / name).exists():
            with atomic_write(export_dir / name) as file:
                file.write(text)


def instructions(export_dir: Path) -> str:
    """Returns the text that tells the user which versions are served, how to start the server and how to query it."""
    text = SENTENCES[0]
    count = len(version_numbers(export_dir))
    notice = f"{export_dir} holds {count} versions, and each takes memory. To retire one, delete its folder.\n"
    return (notice if count > 1 else "") + (
        "Serve it here, or with TF Serving (x86-64 only). A running server loads the new version by itself:\n"
        f"  tfner serve --export_dir={shlex.quote(str(export_dir))}\n"
        f"  docker compose --file={shlex.quote(str(export_dir / COMPOSE))} up --detach\n"
        "Query it:\n"
        f"  echo {shlex.quote(text)} | tfner tag --server={URL}\n"
        f"  curl {URL}:predict --data {shlex.quote(json.dumps({'instances': [text]}))}"
    )


def version_numbers(folder: Path) -> list[int]:
    return [int(path.name) for path in folder.glob("*") if path.name.isdecimal()]
