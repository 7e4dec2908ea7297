"""Keeps the versions of an export loaded as its folder and its `models.config` say, as TF Serving does."""

import gc
import hashlib
import json
from pathlib import Path
from typing import Any, NamedTuple

from google.protobuf import text_format
from starlette.exceptions import HTTPException
from tensorflow_serving.config.model_server_config_pb2 import ModelConfig, ModelServerConfig

from tfner.core.messages import UserError, log, printable
from tfner.core.process import GRAPPLER_PASSES, start_tensorflow
from tfner.exporting.deployment import DESCRIPTION, MODELS, version_numbers
from tfner.models.encoders.kinds import encoder_kind

_NO_CONFIG = ModelConfig(name="tfner")


class Version(NamedTuple):
    """A loaded version. A request holds on to it, so it is freed only after its last request."""

    number: int
    types: tuple[str, ...]  # The model's. Its rules may have further labels.
    fingerprint: str  # Tells it from a version of the same number in another export.
    session: Any  # An export's `Session`, or a model folder's `DirectSession`.


class Served(NamedTuple):
    """What the server offers at one moment. It is never changed, only replaced."""

    name: str
    versions: dict[int, Version]  # From the newest to the oldest.
    labels: dict[str, int]
    failures: dict[int, str]  # Why a version did not load.

    def find(self, name: str, number: int | None = None, label: str | None = None) -> Version:
        """Returns the version that a URL names, or else raises TF Serving's error."""
        if label is not None:
            if name != self.name or label not in self.labels:
                raise HTTPException(400, f"Unrecognized servable version label: {label}")
            number = self.labels[label]
        version = self.versions.get(max(self.versions, default=0) if number is None else number)
        if name != self.name or version is None:
            wanted = f"Latest({name})" if number is None else f"Specific({name}, {number})"
            raise HTTPException(404, f"Servable not found for request: {wanted}")
        return version

    def newest(self) -> Version:
        return self.find(self.name)


class Versions:
    """Loads an export. One thread may then call `refresh`, while others read `served`."""

    def __init__(self, export_dir: Path) -> None:
        if not any(export_dir.glob(f"[0-9]*/{DESCRIPTION}")):
            is_version = (export_dir / DESCRIPTION).is_file()
            advice = "Name the folder above it" if is_version else "Name a folder that `tfner export` made"
            raise UserError(f"--export_dir: {export_dir} holds no version of an export. {advice}.")
        self._folder = export_dir
        self._config = _read_config(export_dir / MODELS)
        self._failed: dict[int, tuple[list, str]] = {}  # The state of a version's files, and why they did not load.
        self._problem = ""
        self.served = Served(self._config.name, {}, {}, {})
        self._update()
        if not self.served.versions:
            raise UserError(f"--export_dir: no version in {export_dir} that {MODELS} allows has loaded. Export again.")

    def refresh(self) -> None:
        """Takes up any change in the folder. A folder or config that cannot be read counts as unchanged."""
        problem = ""
        try:
            self._config = _read_config(self._folder / MODELS, is_needed=self._config is not _NO_CONFIG)
        except UserError as error:
            problem = f"{error} The server keeps to the file as it was."
        try:
            if not self._folder.is_dir():
                problem = f"{self._folder} is missing. The server keeps its versions."
            elif self._update():
                gc.collect()  # A graph has cycles.
        except OSError as error:
            problem = f"{self._folder} cannot be read: {error}. The server keeps its versions."
        if problem and problem != self._problem:
            log.warning(problem)
        self._problem = problem

    def _update(self) -> bool:
        """Replaces `served` once every new version has loaded, and returns whether a version was dropped."""
        before = self.served
        policy = self._config.model_version_policy
        numbers = sorted(version_numbers(self._folder), reverse=True)
        if policy.HasField("specific"):
            numbers = [number for number in numbers if number in policy.specific.versions]
        keeps_all = policy.HasField("all") or policy.HasField("specific")
        limit = len(numbers) if keeps_all else max(1, policy.latest.num_versions)
        versions: dict[int, Version] = {}
        for number in numbers:
            if len(versions) < limit and (version := before.versions.get(number) or self._load(number)):
                versions[number] = version
        if numbers and not versions:  # None of the wanted versions has loaded, so the earlier ones go on.
            versions = before.versions
        labels = {  # A label moves only to a version that is served.
            label: number if number in versions else before.labels.get(label, number)
            for label, number in self._config.version_labels.items()
        }
        failures = {number: self._failed[number][1] for number in numbers if number in self._failed}
        self.served = Served(self._config.name, versions, labels, failures)
        for number in versions.keys() - before.versions.keys():
            log.info(f"Version {number} is served.")
        for number in (dropped := before.versions.keys() - versions.keys()):
            log.info(f"Version {number} is no longer served.")
        return bool(dropped)

    def _load(self, number: int) -> Version | None:
        """Loads a version. One that has failed is tried again when its files change, as they do during a copy."""
        path = self._folder / str(number)
        state = []
        try:
            state = sorted((file, file.stat().st_size, file.stat().st_ctime_ns) for file in path.rglob("*"))
            if number in self._failed and self._failed[number][0] == state:
                return None
            version = load_version(path)
        except Exception as error:  # TensorFlow's loader raises many kinds, and the other versions must go on.
            self._failed[number] = state, printable(str(error)[:500])
            log.warning(f"{path} did not load: {self._failed[number][1]}")
            return None
        self._failed.pop(number, None)
        return version


def start_tensorflow_for(encoder: str, **environment: str) -> None:
    """Starts TensorFlow as suits a process that only tags with this encoder, on the CPU."""
    start_tensorflow({**encoder_kind(encoder).tagging_environment, "CUDA_VISIBLE_DEVICES": "-1", **environment})


def load_version(path: Path) -> Version:
    description = json.loads((path / DESCRIPTION).read_bytes())
    fingerprint = hashlib.sha256((path / "fingerprint.pb").read_bytes()).hexdigest()[:8]
    start_tensorflow_for(description.get("encoder", ""))
    from tfner.exporting.session import Session
    from tfner.models.precision import instruction_sets

    if (needed := description.get("instructions")) and needed not in instruction_sets(description["precision"]):
        raise UserError(f"It was exported for a CPU with {needed}. Export it again on this machine.")
    return Version(int(path.name), tuple(description["types"]), fingerprint, Session(path, *GRAPPLER_PASSES))


def _read_config(file: Path, *, is_needed: bool = False) -> ModelConfig:
    """Returns the model's entry. Without a file, only the newest version is served, as in TF Serving."""
    try:
        models = text_format.Parse(file.read_bytes(), ModelServerConfig()).model_config_list.config
    except FileNotFoundError:
        if is_needed:
            raise UserError(f"{file} is missing.") from None
        return _NO_CONFIG
    except (text_format.ParseError, UnicodeError, OSError) as error:
        raise UserError(f"{file} cannot be read: {str(error).rstrip('.')}. Correct it.") from None
    if len(models) != 1 or not models[0].name:
        raise UserError(f"{file} must have exactly one `config` with a name, as `tfner serve` serves one model.")
    return models[0]
