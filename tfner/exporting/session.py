"""Runs an export as TF Serving does: in a session, after its warm-up requests.

`tfner serve` imports it. It is also a script that imports no tfner, so that it can check an export anywhere:

    python session.py EXPORT_DIR/VERSION [GRAPPLER_PASS ...]

The script reads one JSON request a line, with `signature_name` and `inputs`, and answers each with `outputs` or an
`error`. A lone surrogate in a string stands for a byte that is not UTF-8. A request with only `outside_bias`
sets the bias on O for those that follow.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_text  # noqa: F401  (Registers the text ops, which the server links.)
from tensorflow_serving.apis import prediction_log_pb2

WARMUP_FILE = "assets.extra/tf_serving_warmup_requests"


class Session:
    """One version of an export, loaded on the CPU and warmed up. Threads may share it.

    The graph is pruned, and optimised by one round of the `passes`. Without any, every pass runs twice, as in
    TF Serving. That doubles the wait.
    """

    def __init__(self, path: Path, *passes: str) -> None:
        pools = [{"global_name": "tfner"}, {"global_name": "tfner-long"}]
        config = tf.compat.v1.ConfigProto(device_count={"GPU": 0}, session_inter_op_thread_pool=pools)
        if passes:
            rewriting = config.graph_options.rewrite_options
            rewriting.meta_optimizer_iterations = rewriting.ONE
            rewriting.disable_tfg_optimizer = True
            rewriting.optimizers[:] = ["pruning", *passes]
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=config)
        with self._session.graph.as_default():
            self.signatures = dict(tf.compat.v1.saved_model.load(self._session, ["serve"], str(path)).signature_def)
        self.inputs = {
            name: {key: tf.TensorSpec(info.tensor_shape, info.dtype) for key, info in signature.inputs.items()}
            for name, signature in self.signatures.items()
        }
        for data in tf.data.TFRecordDataset(str(path / WARMUP_FILE)):
            warmup = prediction_log_pb2.PredictionLog.FromString(data.numpy()).predict_log.request
            inputs = {key: tf.make_ndarray(value) for key, value in warmup.inputs.items()}
            self.run(warmup.model_spec.signature_name, inputs)

    def run(self, name: str, inputs: dict[str, np.ndarray], *, is_long: bool = False) -> dict[str, np.ndarray]:
        """Runs the signature of this name. Strings go in and come out as arrays of `bytes` objects.

        A run that `is_long` uses other threads than the rest, which it would otherwise hold up for many seconds.
        """
        signature = self.signatures[name]
        feeds = {tensor.name: inputs[key] for key, tensor in signature.inputs.items()}
        options = tf.compat.v1.RunOptions(inter_op_thread_pool=int(is_long))
        return self._session.run({key: tensor.name for key, tensor in signature.outputs.items()}, feeds, options)

    def set_outside_bias(self, bias: float) -> None:
        with self._session.graph.as_default() as graph:
            variable = graph.get_tensor_by_name("outside_bias:0")
            self._session.run(tf.raw_ops.AssignVariableOp(resource=variable, value=tf.constant(bias, tf.float32)))


def main(path: str, *passes: str) -> None:
    session = Session(Path(path), *passes)
    for line in sys.stdin:
        request = json.loads(line)
        try:
            outputs = {}
            if "outside_bias" in request:
                session.set_outside_bias(request["outside_bias"])
            else:
                outputs = session.run(request["signature_name"], _as_bytes(request["inputs"]))
            answer: dict[str, Any] = {"outputs": {key: value.tolist() for key, value in outputs.items()}}
        except (tf.errors.OpError, LookupError, ValueError) as error:
            answer = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(answer, default=bytes.decode), flush=True)


def _as_bytes(value: Any) -> Any:
    """Encodes the strings in a request, into arrays of objects because NumPy's string arrays drop a final NUL."""
    if isinstance(value, dict):
        return {key: np.array(_as_bytes(item), object) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_bytes(item) for item in value]
    return value.encode(errors="surrogateescape") if isinstance(value, str) else value


if __name__ == "__main__":
    main(*sys.argv[1:])
