"""The worker for `tools.speed.runtimes`: ONNX Runtime and OpenVINO, on a tfner model's own weights.

A *row* is one window's subword ids, its case ids, and the indices of the subwords whose logits are wanted.
"""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx

from tools.common.timing import cpu_instructions
from tools.peers.launch import serve
from tools.peers.onnx_graph import write_onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # Without it, OpenVINO and NNCF report nothing.

Row = tuple[list[int], list[int], list[int]]
Feed = dict[str, np.ndarray]
_THREADS = len(os.sched_getaffinity(0))
_MAY_OVERFLOW = "vnni" not in cpu_instructions()  # Both peers then advise weights of seven bits.
_RUNS: dict[str, Callable[[Feed], np.ndarray]] = {}


def _onnx_runtime(model_dir: Path, work: Path, variant: str, _: list[Row]) -> Callable[[Feed], np.ndarray]:
    import onnxruntime
    from onnxruntime import quantization

    onnxruntime.disable_telemetry_events()
    exact = work / "fused.onnx"
    path = work / ("fused.onnx" if variant == "float32" else f"fused {variant}.onnx")
    if not exact.exists():
        write_onnx(model_dir, exact, is_fused=True)
    if not path.exists():
        in_float = ("head", "/down") if variant == "int8, second feed-forward layer in float32" else ("head",)
        excluded = [node.name for node in onnx.load(exact).graph.node if node.name.endswith(in_float)]
        if variant == "int8 in blocks":  # This rounds the inputs block by block, which is the most exact.
            from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

            write_onnx(model_dir, path, is_fused=False)
            settings = {"block_size": 128, "is_symmetric": True, "accuracy_level": 4, "nodes_to_exclude": excluded}
            quantiser = MatMulNBitsQuantizer(onnx.load(path), bits=8, **settings)
            quantiser.process()
            quantiser.model.save_model_to_file(path)
        else:
            settings = {"op_types_to_quantize": ["MatMul", "Attention"], "nodes_to_exclude": excluded}
            settings["extra_options"] = {"DefaultTensorType": onnx.TensorProto.FLOAT}
            quantization.quantize_dynamic(exact, path, per_channel=True, reduce_range=_MAY_OVERFLOW, **settings)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = _THREADS
    options.add_session_config_entry("session.force_spinning_stop", "1")  # Or it would slow whoever is timed next.
    session = onnxruntime.InferenceSession(path, options)
    return lambda feed: session.run(None, feed)[0]


def _openvino(model_dir: Path, work: Path, variant: str, sample: list[Row]) -> Callable[[Feed], np.ndarray]:
    import openvino

    core = openvino.Core()
    path = work / "standard.onnx"
    quantised = work / "int8.xml"
    if not path.exists():
        write_onnx(model_dir, path, is_fused=False)
    if variant == "int8" and not quantised.exists():  # NNCF's recipe for transformers includes SmoothQuant.
        import nncf

        data = nncf.Dataset([_feed([row]) for row in sample])
        recipe = {"model_type": nncf.ModelType.TRANSFORMER, "subset_size": len(sample)}
        if _MAY_OVERFLOW:
            recipe["advanced_parameters"] = nncf.AdvancedQuantizationParameters(overflow_fix=nncf.OverflowFix.ENABLE)
        model = nncf.quantize(core.read_model(path), data, **recipe)
        openvino.save_model(model, quantised, compress_to_fp16=False)
    settings = {"INFERENCE_NUM_THREADS": _THREADS}
    if variant == "float32":
        settings["INFERENCE_PRECISION_HINT"] = "f32"
    request = core.compile_model(quantised if variant == "int8" else path, "CPU", settings).create_infer_request()
    return lambda feed: request.infer(feed)[0]


def load(runtime: str, variant: str, model_dir: str, work: str, sample: list[Row]) -> None:
    """Converts the model unless the `work` folder has it, and opens it. Static int8 is calibrated on `sample`."""
    Path(work).mkdir(parents=True, exist_ok=True)
    opener = {"ONNX Runtime": _onnx_runtime, "OpenVINO": _openvino}[runtime]
    with contextlib.redirect_stdout(sys.stderr):
        _RUNS[f"{runtime}, {variant}"] = opener(Path(model_dir), Path(work), variant, sample)


def _feed(rows: list[Row]) -> Feed:
    lengths = np.array([len(row[0]) for row in rows], np.int32)
    ids, cases = np.zeros((2, len(rows), lengths.max()), np.int64)
    for index, (row_ids, row_cases, _) in enumerate(rows):
        ids[index, : len(row_ids)] = row_ids
        cases[index, : len(row_ids)] = row_cases
    return {"ids": ids, "case_ids": cases, "lengths": lengths}


def _run_sorted(name: str, rows: list[Row], batch_size: int) -> Iterator[tuple[int, np.ndarray]]:
    order = sorted(range(len(rows)), key=lambda index: len(rows[index][0]))
    for first in range(0, len(rows), batch_size):
        batch = order[first : first + batch_size]
        for index, scores in zip(batch, _RUNS[name](_feed([rows[index] for index in batch])), strict=True):
            yield index, scores[rows[index][2]]


def logits(name: str, rows: list[Row], batch_size: int) -> list[list[list[float]]]:
    return [scores.tolist() for _, scores in sorted(_run_sorted(name, rows, batch_size), key=lambda pair: pair[0])]


def seconds(name: str, rows: list[Row], batch_size: int) -> float:
    """Returns the time from subword ids to each word's best tag."""
    start = time.perf_counter()
    for _, scores in _run_sorted(name, rows, batch_size):
        scores.argmax(axis=1)
    return time.perf_counter() - start


if __name__ == "__main__":
    serve(load, logits, seconds)
