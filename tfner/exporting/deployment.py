"""The files and the commands that start TF Serving on an export."""

import json
import re
import shlex
from pathlib import Path

from tfner.client.protocol import MAX_BATCH_SIZE, URL
from tfner.core.messages import UserError, counted
from tfner.core.outputs import atomic_write
from tfner.exporting.sample_texts import SENTENCES

IMAGE = "tensorflow/serving:2.20.0"
COMPOSE, BATCHING, MODELS = "compose.yaml", "batching.config", "models.config"
DESCRIPTION = "assets.extra/tfner.json"
_USED_VERSIONS = ".versions"  # A folder with an empty file for each version number that was ever used.
_XLA_FLAG = "--xla_cpu_compilation_enabled"
_MODELS_FLAGS = f"""\
      - --model_config_file=/models/tfner/{MODELS}
      - --model_config_file_poll_wait_seconds=5
      - --allow_version_labels_for_unavailable_models=true  # At start-up, labels are read before any version loads.
"""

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
{_MODELS_FLAGS}"""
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
    if compose.is_file() and not _has_flag(compose, rf"{_XLA_FLAG}(?!=false|=0)"):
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
    xla = xla or any(json.loads(file.read_bytes())["xla"] for file in descriptions)
    texts = {
        MODELS: _MODELS.format(version=max(versions, default=1)),
        BATCHING: _BATCHING,
        COMPOSE: _COMPOSE + f"      - {_XLA_FLAG}=true\n" * xla,
    }
    for name, text in texts.items():
        if not (export_dir / name).exists():
            with atomic_write(export_dir / name) as file:
                file.write(text)


def instructions(export_dir: Path) -> str:
    """Returns the text that tells the user which versions are served, how to start the server and how to query it."""
    text = SENTENCES[0]
    return (
        f"{_versions_notice(export_dir)}"
        "Serve it here, or with TF Serving (x86-64 only). A running server loads the new version by itself:\n"
        f"  tfner serve --export_dir={shlex.quote(str(export_dir))}\n"
        f"  docker compose --file={shlex.quote(str(export_dir / COMPOSE))} up --detach\n"
        "Query it:\n"
        f"  echo {shlex.quote(text)} | tfner tag --server={URL}\n"
        f"  curl {URL}:predict --data {shlex.quote(json.dumps({'instances': [text]}))}"
    )


def _versions_notice(export_dir: Path) -> str:
    if not _has_flag(export_dir / COMPOSE, r"--model_config_file\b"):
        flags = ", ".join(f"`{flag}`" for flag in re.findall(r"- --\S+", _MODELS_FLAGS))
        return (
            f"{export_dir / COMPOSE} does not name {MODELS}, so its server keeps only the newest version and has no "
            f"labels. For /versions/N and /labels/L, add {flags} to its command, and start it again.\n"
        )
    count = len(version_numbers(export_dir))
    return (
        f"{export_dir} holds {counted(count, 'version')}, and each that is served takes memory. "
        "To retire one, delete its folder.\n"
    ) * (count > 1)


def _has_flag(compose: Path, pattern: str) -> bool:
    """Returns whether the flag is in the compose file, outside comments."""
    return re.search(rf"(?m)^[^#\n]*{pattern}".encode(), compose.read_bytes()) is not None


def version_numbers(folder: Path) -> list[int]:
    return [int(path.name) for path in folder.glob("*") if path.name.isdecimal()]
