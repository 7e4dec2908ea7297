"""Makes the export that `tfner serve --model_dir` serves, and removes it afterwards."""

import contextlib
import gc
import json
from collections.abc import Iterator
from pathlib import Path

from tfner.core.messages import log
from tfner.core.model_folder import MANIFEST, read_model
from tfner.core.scratch import scratch_folder
from tfner.rules.definitions import read_rules
from tfner.server.versions import start_tensorflow_for
from tfner.serving.export import export


@contextlib.contextmanager
def temporary_export(model_dir: Path, rules: Path | None, precision: str) -> Iterator[Path]:
    """Yields the export's folder. TensorFlow starts here, as `export` would not tune it to serve."""
    encoder = _encoder_name(model_dir)
    checked_rules = [{"label": rule.label, rule.kind: rule.value} for rule in read_rules(rules)]
    log.info(f"Exporting {model_dir} to a temporary folder. To skip this step, serve an --export_dir.")
    start_tensorflow_for(encoder)
    with scratch_folder() as folder:
        export(model_dir, export_dir=folder, rules=checked_rules, precision=precision)
        del checked_rules
        gc.collect()  # Frees the tagger that the export was made from.
        yield folder


def _encoder_name(model_dir: Path) -> str:
    """Reads only the manifest, and leaves the checksums and the other checks to `export`."""
    try:
        return str(json.loads((model_dir / MANIFEST).read_bytes())["model"]["encoder"])
    except (OSError, ValueError, LookupError, TypeError):
        return read_model(model_dir, only_manifest=True).encoder_name  # Its error says what is wrong with the folder.
