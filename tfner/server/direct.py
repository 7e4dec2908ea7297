"""Serves a model folder without an export: its signatures call the pipeline, as a `Tagger` does."""

import functools
import secrets
from pathlib import Path
from typing import Any

import numpy as np

from tfner.client.protocol import TEXT
from tfner.core.model_folder import read_model
from tfner.core.process import usable_cores
from tfner.rules.definitions import read_rules
from tfner.server.versions import Served, Version, start_tensorflow_for
from tfner.tagging.predictions import Decoding
from tfner.tagging.tagger import Tagger, check_model, open_tagger


class DirectSession:
    """Has the interface of an export's `Session`. Each signature but the default one is traced on its first call."""

    def __init__(self, tagger: Tagger) -> None:
        from tfner.exporting.signatures import INPUTS, Signatures

        self.inputs = {name: {spec.name: spec for spec in specs} for name, specs in INPUTS.items()}
        self._functions = Signatures(tagger, lambda: Decoding(tagger.calibration)).functions
        self.run(TEXT, {"text": np.array(["Mira Holt visits Oslo."], object)})

    @functools.cached_property
    def signatures(self) -> dict[str, Any]:
        """The `SignatureDef` of each signature. Its outputs are those of a call on an empty batch."""
        import tensorflow as tf

        def describe(name: str, tensor: Any) -> Any:
            shape = tf.TensorShape([None] * tensor.shape.rank).as_proto()
            return tf.compat.v1.TensorInfo(name=name, dtype=tensor.dtype.as_datatype_enum, tensor_shape=shape)

        signatures = {}
        for name, inputs in self.inputs.items():
            empty = {key: tf.zeros([0] * spec.shape.rank, spec.dtype) for key, spec in inputs.items()}
            parts = [
                {key: describe(key, part[key]) for key in part} for part in (empty, self._functions[name](**empty))
            ]
            signatures[name] = tf.compat.v1.saved_model.build_signature_def(*parts, tf.saved_model.PREDICT_METHOD_NAME)
        return signatures

    def run(self, name: str, inputs: dict[str, np.ndarray], *, is_long: bool = False) -> dict[str, np.ndarray]:
        return {key: tensor.numpy() for key, tensor in self._functions[name](**inputs).items()}


class ModelVersion:
    """Has the interface of `Versions`, for a model folder. That is version 1, and is read only once."""

    def __init__(self, model_dir: Path, rules: Path | None, precision: str) -> None:
        files = read_model(model_dir)
        check_model(files)
        added_rules = read_rules(rules)
        # A long text keeps up to four threads busy, with two groups of windows from each of two batches.
        # It would hold up the sentences if there were no others.
        start_tensorflow_for(files.encoder_name, TF_NUM_INTEROP_THREADS=str(usable_cores() + 4))
        tagger = open_tagger(files, precision, added_rules)
        fingerprint = secrets.token_hex(4)  # The next start may have other weights, rules or precision.
        version = Version(1, tagger.types, fingerprint, DirectSession(tagger))
        self.served = Served("tfner", {1: version}, {"stable": 1}, {})

    def refresh(self) -> None:
        pass
