"""Serves a model folder or a list of types, without an export: the signatures call the pipeline, as a `Tagger` does."""

import asyncio
import functools
import secrets
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from tfner.client.protocol import TEXT
from tfner.core.messages import UserError
from tfner.core.model_folder import read_model
from tfner.core.process import usable_cores
from tfner.pretrained.source import DEFAULT_ENCODER
from tfner.rules.definitions import read_rules
from tfner.server.tensors import bad_request
from tfner.server.versions import Served, Version, start_tensorflow_for
from tfner.tagging.predictions import Decoding
from tfner.tagging.tagger import Tagger, check_model, open_tagger
from tfner.workflows.load import NamedEncoder, named_rules
from tfner.workflows.type_list import Types, as_text, parse_types, read_types

# A long text keeps up to four threads busy, with two groups of windows from each of two batches.
# It would hold up the sentences if there were no others.
_THREADS = {"TF_NUM_INTEROP_THREADS": str(usable_cores() + 4)}
_KEPT_LISTS = 8  # Of the types that requests have named. The longest list takes 60 MB.
_MAX_TYPES_TEXT = 50_000  # Characters.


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
    """Has the interface of `Versions`, for one tagger. That is version 1."""

    def __init__(self, tagger: Tagger) -> None:
        self.served = Served("tfner", {1: _version(tagger)}, {"stable": 1}, {})

    @classmethod
    def open(cls, model_dir: Path, rules: Path | None, precision: str) -> "ModelVersion":
        """Reads a model folder, once."""
        files = read_model(model_dir)
        check_model(files)
        added_rules = read_rules(rules)
        start_tensorflow_for(files.encoder_name, **_THREADS)
        return cls(open_tagger(files, precision, added_rules))

    def refresh(self) -> None:
        pass


class NamedVersion(ModelVersion):
    """Serves types by their names. `types` has those of version 1 as text, and a request may give another such text."""

    def __init__(self, types: Types, rules: Path | None, open_encoder: Callable[[], NamedEncoder]) -> None:
        descriptions = read_types(types)
        self._rules = named_rules(rules)
        start_tensorflow_for(DEFAULT_ENCODER, **_THREADS)
        self._encoder = open_encoder()
        super().__init__(self._encoder.tagger(descriptions, self._rules))
        self.types = as_text(descriptions)
        self._thread = ThreadPoolExecutor(1)
        self._version_for = functools.lru_cache(_KEPT_LISTS)(self._make_version)

    async def version_for(self, types: object) -> Version:
        if not isinstance(types, str) or len(types) > _MAX_TYPES_TEXT:
            raise bad_request(f"'types' must be a string of at most {_MAX_TYPES_TEXT:,} characters.")
        if types == self.types:
            return self.served.newest()
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, self._version_for, types)
        except UserError as error:
            raise bad_request(str(error)) from None

    def _make_version(self, types: str) -> Version:
        return _version(self._encoder.tagger(parse_types(types), self._rules))


def _version(tagger: Tagger) -> Version:
    fingerprint = secrets.token_hex(4)  # The next start may have other weights, rules or precision.
    return Version(1, tagger.types, fingerprint, DirectSession(tagger))
