"""The life cycle of a run, which `train`, `pretrain`, `adapt` and `distill` share, and so `compare` too.

with open_run(model_dir, ...) as run:  # Checks the destination.
    data = read(run.local(path))  # Reads the inputs, without TensorFlow unless they are URLs.
    run.start(fingerprint)  # Locks the folder, starts TensorFlow and joins the other machines.
    fit(..., run.stage("student-1"))  # Trains, or resumes.
    run.finish(files)  # Saves the model, and deletes the checkpoints.
"""

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfner.core import model_folder
from tfner.core.files import PathLike, expand_home
from tfner.core.messages import UserError
from tfner.core.process import start_tensorflow
from tfner.core.settings import Options, Settings, option
from tfner.models.encoders.kinds import ENCODERS
from tfner.models.options import ModelOptions
from tfner.pretrained.source import is_packaged
from tfner.runs.buckets import open_bucket_cache
from tfner.runs.cluster import is_chief
from tfner.runs.fingerprint import Fingerprint
from tfner.runs.stage import Stage
from tfner.runs.workspace import Workspace
from tfner.tagging.tagger import check_model

if TYPE_CHECKING:
    from tfner.runs.devices import Devices


class SeedOptions(Options):
    """Randomness."""

    seed: int = option(0, "Seed of the weights, the data order, dropout and the dev split.", least=0, most=2**31 - 1)


class DeviceOptions(Options):
    """Devices."""

    strategy: str = option(
        "single",
        "Where to train: one device, all local GPUs, the machines in TF_CONFIG, a TPU, or one device as on a TPU.",
        choices=("single", "mirrored", "multi_worker", "tpu", "xla"),
    )


class Run:
    """Use `open_run` to get one. Only the chief machine reads or writes the model folder."""

    devices: "Devices"  # Set by `start`.

    def __init__(self, stack: contextlib.ExitStack, model_dir: PathLike, settings: Settings, overwrite: bool) -> None:
        self.model_dir = model_dir
        self._stack = stack
        self._overwrite = overwrite
        self._strategy = DeviceOptions.pick(settings).strategy
        self.environment = ModelOptions.pick(settings).encoder_kind.training_environment
        self._cache = stack.enter_context(open_bucket_cache(self.environment))
        if is_chief(self._strategy):
            self._folder = self._cache.local_model_dir(model_dir)
            model_folder.check_destination(self._folder, overwrite=overwrite)
        else:
            self._folder = Path(model_dir)
        self._workspace = Workspace(self._folder, self._cache.upload_model_dir)

    def local(self, source: Any) -> Any:
        """Returns a local copy of a URL, or of each in a tuple, and anything else as it is."""
        return tuple(map(self.local, source)) if isinstance(source, tuple) else self._cache.local_path(source)

    def check_input_model(self, source: PathLike, flag: str) -> model_folder.ModelFiles:
        """Checks a trained model that the run learns from, and returns its manifest and its local path."""
        _refuse_overwriting_input(source, self.model_dir)
        files = model_folder.read_model(Path(self.local(source)), flag, skip_weights=True)
        check_model(files)
        return files

    def start(self, fingerprint: Fingerprint) -> None:
        if is_chief(self._strategy):
            self._stack.enter_context(self._workspace.locked(fingerprint, overwrite=self._overwrite))
        start_tensorflow(self.environment)
        from tfner.runs.devices import open_devices

        self.devices = self._stack.enter_context(open_devices(self._strategy))
        self.devices.check_same_run(fingerprint)

    def stage(self, name: str = "") -> Stage:
        return Stage(name, self._workspace, self.devices)

    def finish(self, to_files: Callable[[], model_folder.ModelFiles]) -> None:
        def save() -> None:
            model_folder.write_model(to_files(), self._folder)
            self._workspace.finish()

        self.devices.on_chief(save)


@contextlib.contextmanager
def open_run(model_dir: PathLike, settings: Settings, *, overwrite: bool) -> Iterator[Run]:
    """Yields a run that will save to `model_dir`. Its lock and its local copies last until the block ends."""
    with contextlib.ExitStack() as stack:
        run = Run(stack, model_dir, settings, overwrite)
        encoder = ModelOptions.pick(settings).encoder
        if encoder not in ENCODERS and not is_packaged(encoder):
            _refuse_overwriting_input(encoder, model_dir)
        yield run


def _refuse_overwriting_input(source: PathLike, model_dir: PathLike) -> None:
    first, second = (expand_home(os.fspath(path).removeprefix("file://")) for path in (source, model_dir))
    if first == second or (first.exists() and second.exists() and first.samefile(second)):
        raise UserError(f"--model_dir: {model_dir} is an input of this command. Name another folder.")
