"""Writes a tfner transformer and its head as an ONNX graph, so that other runtimes compute with the same weights."""

import json
from pathlib import Path

import numpy as np
import onnx
import safetensors.numpy

_CONTRIB = "com.microsoft"


class _Graph:
    """Maps int64[batch, time] ids and cases, and int32[batch] lengths, to float32[batch, time, tags]."""

    def __init__(self, model_dir: Path) -> None:
        manifest = json.loads((model_dir / "tfner.json").read_text())
        self.sizes = manifest["transformer"]
        self.head_layers = manifest["model"]["head_layers"]
        arrays = safetensors.numpy.load_file(model_dir / manifest["files"]["weights"])
        self.weights = {name.removeprefix("encoder/"): array for name, array in arrays.items()}
        self.nodes: list[onnx.NodeProto] = []

    def add(self, op: str, *inputs: str | np.ndarray, name: str = "", **attributes: object) -> str:
        """Adds a node, and returns the name of its output. An array becomes a constant."""
        output = name or f"{op}_{len(self.nodes)}"
        names = [value if isinstance(value, str) else f"{output}/{index}" for index, value in enumerate(inputs)]
        self.weights |= {key: value for key, value in zip(names, inputs, strict=True) if not isinstance(value, str)}
        self.nodes.append(onnx.helper.make_node(op, names, [output], output, **attributes))
        return output

    def product(self, name: str, inputs: str) -> str:
        return self.add("MatMul", inputs, f"{name}/kernel", name=name)

    def dense(self, name: str, inputs: str) -> str:
        return self.add("Add", self.product(name, inputs), f"{name}/bias")

    def norm(self, name: str, inputs: str) -> str:
        return self.add("LayerNormalization", inputs, f"{name}/scale", f"{name}/bias", epsilon=self.sizes["epsilon"])

    def fused_layer(self, name: str, hidden: str, _: str) -> str:
        """Uses the ops that ONNX Runtime's transformer optimiser fuses a BERT into."""

        def add_and_norm(dense: str, norm: str, inputs: str, residual: str) -> str:
            weights = (f"{name}/{norm}/scale", f"{name}/{norm}/bias", f"{name}/{dense}/bias")
            product = self.product(f"{name}/{dense}", inputs)
            epsilon = self.sizes["epsilon"]
            return self.add("SkipLayerNormalization", product, residual, *weights, domain=_CONTRIB, epsilon=epsilon)

        weights = (f"{name}/attention/kernel", f"{name}/attention/bias")
        attended = self.add("Attention", hidden, *weights, "lengths", domain=_CONTRIB, num_heads=self.sizes["heads"])
        hidden = add_and_norm("output", "attention_norm", attended, hidden)
        inner = self.add("BiasGelu", self.product(f"{name}/up", hidden), f"{name}/up/bias", domain=_CONTRIB)
        return add_and_norm("down", "norm", inner, hidden)

    def standard_layer(self, name: str, hidden: str, mask: str) -> str:
        """Uses the standard ops of an export from PyTorch, which OpenVINO fuses by itself."""
        heads = self.sizes["heads"]
        size = self.sizes["size"]
        parts = []
        for index, order in enumerate(([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])):
            for role in ("kernel", "bias"):
                thirds = np.split(self.weights[f"{name}/attention/{role}"], 3, -1)
                self.weights[f"{name}/{index}/{role}"] = thirds[index]
            split = self.add("Reshape", self.dense(f"{name}/{index}", hidden), np.array([0, 0, heads, size // heads]))
            parts.append(self.add("Transpose", split, perm=order))
        scores = self.add("Mul", self.add("MatMul", *parts[:2]), np.array((heads / size) ** 0.5, np.float32))
        attended = self.add("MatMul", self.add("Softmax", self.add("Add", scores, mask)), parts[2])
        attended = self.add("Reshape", self.add("Transpose", attended, perm=[0, 2, 1, 3]), np.array([0, 0, size]))
        hidden = self.norm(f"{name}/attention_norm", self.add("Add", self.dense(f"{name}/output", attended), hidden))
        fed = self.dense(f"{name}/down", self.add("Gelu", self.dense(f"{name}/up", hidden)))
        return self.norm(f"{name}/norm", self.add("Add", fed, hidden))


def write_onnx(model_dir: Path, path: Path, *, is_fused: bool) -> None:
    graph = _Graph(model_dir)
    add = graph.add
    positions = add("Range", np.array(0), add("Gather", add("Shape", "ids"), np.array(1)), np.array(1))
    hidden = add("Add", add("Gather", "pieces", "ids"), add("Gather", "positions", positions))
    if graph.sizes.get("cases"):
        hidden = add("Add", hidden, add("Gather", "cases", "case_ids"))
    lengths = add("Reshape", add("Cast", "lengths", to=onnx.TensorProto.INT64), np.array([-1, 1, 1, 1]))
    mask = add("Where", add("Less", positions, lengths), np.array(0, np.float32), np.array(-1e4, np.float32))
    states = [graph.norm("norm", hidden)]
    layer = graph.fused_layer if is_fused else graph.standard_layer
    for index in range(graph.sizes["layers"]):
        states.append(layer(f"layer_{index}", states[-1], mask))
    read = states[:0:-2][: graph.head_layers][::-1]
    add("Identity", graph.dense("head", add("Concat", *read, axis=2)), name="logits")

    helper = onnx.helper
    types = onnx.TensorProto
    used = {name for node in graph.nodes for name in node.input}
    inputs = [helper.make_tensor_value_info(name, types.INT64, ["batch", "time"]) for name in ("ids", "case_ids")]
    inputs.append(helper.make_tensor_value_info("lengths", types.INT32, ["batch"]))
    outputs = [helper.make_tensor_value_info("logits", types.FLOAT, ["batch", "time", None])]
    constants = [onnx.numpy_helper.from_array(array, name) for name, array in graph.weights.items() if name in used]
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(_CONTRIB, 1)]
    body = helper.make_graph(graph.nodes, "tagger", inputs, outputs, constants)
    onnx.save(helper.make_model(body, opset_imports=opsets, ir_version=10), path)
