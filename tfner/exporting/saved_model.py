"""Saves a tagger's signatures as a SavedModel, with its warm-up requests."""

from collections.abc import Iterable
from pathlib import Path

import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from tfner.client.protocol import Request
from tfner.exporting.session import WARMUP_FILE
from tfner.exporting.signatures import INPUTS, Signatures
from tfner.heads.calibration import Calibration
from tfner.tagging.predictions import Decoding
from tfner.tagging.tagger import Tagger


def write_saved_model(tagger: Tagger, path: Path, *, xla: bool) -> None:
    """Writes the SavedModel. `xla` keeps the decoder compiled, which a server refuses unless it is set to allow XLA."""
    outside_bias = tf.Variable(tagger.outside_bias, dtype=tf.float32, name="outside_bias")  # The check changes it.
    functions = Signatures(
        tagger, lambda: Decoding(Calibration(tagger.temperature, outside_bias.read_value()), xla)
    ).functions
    signatures = {
        name: tf.function(function, autograph=False).get_concrete_function(*INPUTS[name])
        for name, function in functions.items()
    }
    # A module does not track what a Keras 3 model holds. Python's loader gets by without that, and a session does not.
    module = tf.Module()
    module.weights = list({id(weight): weight for graph in signatures.values() for weight in graph.variables}.values())
    module.tables = tagger.pipeline.tables
    tf.saved_model.save(module, str(path), signatures, tf.saved_model.SaveOptions(experimental_custom_gradients=False))


def write_warmup(requests: Iterable[Request], path: Path) -> None:
    """Writes the requests that the server runs before it starts to serve a version."""
    (path / WARMUP_FILE).parent.mkdir(exist_ok=True)
    with tf.io.TFRecordWriter(str(path / WARMUP_FILE)) as writer:
        for request in requests:
            entry = prediction_log_pb2.PredictionLog()
            predict = entry.predict_log.request
            predict.model_spec.signature_name = request["signature_name"]
            for spec in INPUTS[request["signature_name"]]:
                predict.inputs[spec.name].CopyFrom(tf.make_tensor_proto(request["inputs"][spec.name], spec.dtype))
            writer.write(entry.SerializeToString())
