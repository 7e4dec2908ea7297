"""Lets a run read and write URLs such as gs://bucket/name. It works on local copies, which `tf.io.gfile` transfers."""

import contextlib
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tfner.core.files import is_url
from tfner.core.messages import UserError, first_line, listed
from tfner.core.model_folder import DATA_FILE, MANIFEST, UNFINISHED, holds_model
from tfner.core.process import start_tensorflow
from tfner.core.scratch import scratch_folder
from tfner.runs.workspace import EVENTS

_TFNER_FILE = re.compile("|".join([MANIFEST, UNFINISHED, DATA_FILE.pattern, EVENTS]))


class BucketCache:
    """The local copies of one run. Use `open_bucket_cache` to get one."""

    def __init__(self, scratch: Path, environment: Mapping[str, str]) -> None:
        self._scratch = scratch
        self._environment = environment
        self.urls: dict[Path, str] = {}
        self._model: Path | None = None
        self._uploaded: dict[str, tuple[int, int]] = {}  # The size and time of each model file at the last upload.

    def local_path(self, source: Any) -> Any:
        """Downloads a file or a folder, and returns the copy's path. Anything but a URL is returned as it is."""
        if not is_url(source):
            return source
        with self._file_system(source) as gfile:
            local = self._new_path(source)
            _download(gfile, source, local)
        return local

    def local_model_dir(self, model_dir: Any) -> Path:
        """Returns the folder to work in. For a URL, that is a copy of tfner's files there."""
        if not is_url(model_dir):
            return Path(model_dir)
        with self._file_system(model_dir) as gfile:
            local = self._model = self._new_path(model_dir)
            names = [name.rstrip("/") for name in gfile.listdir(model_dir)] if gfile.exists(model_dir) else []
            local.mkdir()
            for name in names:
                if _TFNER_FILE.fullmatch(name):
                    _download(gfile, f"{self.urls[local]}/{name}", local / name)
                else:  # A placeholder, so that a folder with other files is refused as a local one would be.
                    (local / name).touch()
        self._uploaded = _file_states(local)
        return local

    def upload_model_dir(self) -> None:
        """Uploads the changes to that copy. If a finished model cannot be uploaded, it is kept on this machine."""
        if self._model is None:
            return
        try:
            self._upload(self._model)
        except UserError as error:
            if (self._model / UNFINISHED).exists() or not holds_model(self._model):
                raise
            raise UserError(f"{error} The model is in {shutil.move(self._model, tempfile.mkdtemp())}.") from None

    def _upload(self, model: Path) -> None:
        """Each file appears whole, the manifest comes after what it names, and only then is anything removed."""
        url = self.urls[model]
        files = _file_states(model)
        partial = f"{url}/{UNFINISHED}/.tfner-partial"
        with self._file_system(url) as gfile:
            gfile.makedirs(f"{url}/{UNFINISHED}")
            for name in sorted(files, key=lambda name: (name == MANIFEST, name.endswith(".npz"))):
                if files[name] != self._uploaded.get(name):
                    gfile.makedirs(f"{url}/{name}".rpartition("/")[0])
                    gfile.copy(str(model / name), partial, overwrite=True)
                    gfile.rename(partial, f"{url}/{name}", overwrite=True)
            for name in self._uploaded.keys() - files.keys():
                if gfile.exists(f"{url}/{name}"):
                    gfile.remove(f"{url}/{name}")
            if not (model / UNFINISHED).exists():
                gfile.rmtree(f"{url}/{UNFINISHED}")
        self._uploaded = files

    def _new_path(self, url: str) -> Path:
        """Returns a path for a copy. It keeps the file's name, as format detection may need that."""
        local = Path(tempfile.mkdtemp(dir=self._scratch), Path(url).name.replace("..", "_"))
        self.urls[local] = url.rstrip("/")
        return local

    @contextlib.contextmanager
    def _file_system(self, url: str) -> Iterator[Any]:
        start_tensorflow(self._environment)
        import tensorflow as tf

        try:
            yield tf.io.gfile
        except tf.errors.UnimplementedError:
            schemes = listed(filter(None, tf.io.gfile.get_registered_schemes()))
            raise UserError(f"{url}: TensorFlow has no file system for this. It has these: {schemes}.") from None
        except tf.errors.OpError as error:
            raise UserError(f"{url}: {first_line(error.message)}.") from None


@contextlib.contextmanager
def open_bucket_cache(environment: Mapping[str, str]) -> Iterator[BucketCache]:
    """Deletes the copies when the block ends. An error that names a copy is changed to name its URL."""
    with scratch_folder() as scratch:
        cache = BucketCache(scratch, environment)
        try:
            yield cache
        except UserError as error:
            for local, url in cache.urls.items():
                error.args = (str(error).replace(str(local), url),)
            raise


def _download(gfile: Any, url: str, local: Path) -> None:
    if gfile.isdir(url):
        local.mkdir()
        for name in gfile.listdir(url):
            if name.rstrip("/") not in ("", ".", ".."):  # A bucket allows any name.
                _download(gfile, f"{url.rstrip('/')}/{name}", local / Path(name).name)
    else:
        gfile.copy(url, str(local))


def _file_states(local: Path) -> dict[str, tuple[int, int]]:
    files = (path for path in local.rglob("*") if path.is_file())
    return {path.relative_to(local).as_posix(): (path.stat().st_size, path.stat().st_mtime_ns) for path in files}
