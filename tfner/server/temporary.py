"""Makes the export that `tfner serve --model_dir` serves, and removes it afterwards."""

import contextlib
import gc
from collections.abc import Iterator
from pathlib import Path

from tfner.core.messages import log
from tfner.core.model_folder import read_manifest
from tfner.core.scratch import scratch_folder
from tfner.rules.definitions import read_rules
from tfner.server.versions import start_tensorflow_for
from tfner.serving.export import export
from tfner.tagging.tagger import check_model


@contextlib.contextmanager
def temporary_export(model_dir: Path, rules: Path | None, precision: str) -> Iterator[Path]:
    """Yields the export's folder. TensorFlow starts here, after the checks, as `export` would not tune it to serve."""
    files = read_manifest(model_dir)
    check_model(files)
    checked_rules = [{"label": rule.label, rule.kind: rule.value} for rule in read_rules(rules)]
    log.info(f"Exporting {model_dir} to a temporary folder. To skip this step, serve an --export_dir.")
    start_tensorflow_for(files.encoder_name)
    with scratch_folder() as folder:
        export(model_dir, export_dir=folder, rules=checked_rules, precision=precision)
        del checked_rules
        gc.collect()  # Frees the tagger that the export was made from.
        yield folder
