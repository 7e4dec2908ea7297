"""Prepares the pre-training of the packaged encoders, so that a machine with JAX and no TensorFlow can run it.

    PYTHONHASHSEED=0 python -m tools.encoders.prepare DATA WORK_DIR [--encoders=default,small,multilingual]

DATA is the data folder, with `pretrain` and `open`. WORK_DIR gets the corpora and the vectors of their types' names.
For each encoder it gets the subwords of every word, the starting weights in eight bits, and the loss of
`tfner pretrain --objective=names` with its gradient, compiled to StableHLO. A file that is already there is kept.
"""

import json
import lzma
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfner.heads.name_targets import NameTargets
from tfner.heads.names import names_losses
from tfner.models.name_vectors import embed_names
from tfner.pretrained.hugging_face import open_base
from tfner.pretrained.packaged import NAME_ENCODER, PACKAGED, write_adapter
from tfner.pretrained.source import reading_any_case
from tfner.training.names import tasks as name_tasks
from tools.common.command_line import new_parser, run_tool
from tools.encoders import batches
from tools.encoders.corpora import read_corpora
from tools.encoders.names_model import NamesModel


def write_json(value: Any, path: Path) -> None:
    path.write_bytes(lzma.compress(json.dumps(value, ensure_ascii=False).encode(), preset=1))


def write_corpora(data: Path, folder: Path) -> None:
    corpora = read_corpora(data)
    names = sorted({name for corpus in corpora for names in corpus.wordings.values() for name in names})
    vectors = embed_names(open_base(NAME_ENCODER), names)
    np.savez(folder / "names.npz", names=names, vectors=vectors.astype(np.float16))
    rows = [corpus._replace(examples=[(" ".join(e.words), e.spans) for e in corpus.examples]) for corpus in corpora]
    write_json(rows, folder / "corpora.json.xz")
    print(f"{sum(len(row.examples) for row in rows):,} examples, {len(corpora)} label sets, {len(names):,} names.")


def write_encoder(model: NamesModel, words: Iterable[str], folder: Path) -> None:
    """Saves each word's case and subwords, and the weights. Only the embeddings of those subwords are kept."""
    forms = sorted({form for word in words for form in name_tasks.case_forms(word)})
    pieces, cases = model.split(forms)
    marks = [model.reader.encoder.featurizer.saved[mark] for mark in ("start", "end")]
    used = sorted({*marks, *(piece for row in pieces for piece in row)})
    rows = {piece: row for row, piece in enumerate(used)}
    table = {form: [case, *map(rows.get, ids)] for form, case, ids in zip(forms, cases.tolist(), pieces, strict=True)}
    write_json({"marks": [rows[mark] for mark in marks], "words": table}, folder / "pieces.json.xz")
    weights = {name: weight.numpy() for name, weight in model.weights.items()}
    # A table's scales are by row, as a word's vector may be far longer than another's.
    weights["unused_pieces"] = np.array([len(weights["pieces"]) - len(used)])
    weights |= {"pieces": weights["pieces"][used].T, "positions": weights["positions"].T}
    write_adapter(weights, folder / "start.safetensors")


def write_programs(model: NamesModel, name_size: int, folder: Path, *, has_teacher: bool) -> None:
    """Saves the programs `read` and `learn`. Their arguments start with the weights, in the order of their names."""

    def specs(shapes: Iterable[tuple[tuple[int, ...], type]]) -> list[tf.TensorSpec]:
        return [tf.TensorSpec(shape, dtype) for shape, dtype in shapes]

    def learn(weights: list, features: list, vectors: Any, targets: list, *teacher: Any) -> list:
        learned = [weight for name, weight in zip(model.weights, weights, strict=True) if name not in batches.FROZEN]
        with tf.GradientTape() as tape:
            tape.watch(learned)
            outputs = model.read(weights, features, vectors)
            terms = names_losses(outputs, teacher or None, NameTargets(*targets))
        return [terms, *tape.gradient(terms, learned)]

    def write(name: str, function: Callable, *signature: Any) -> None:
        def from_flat(*arguments: Any) -> Any:
            return function(*tf.nest.pack_sequence_as(signature, arguments))

        compiled = tf.function(from_flat, jit_compile=True, autograph=False)
        text = compiled.experimental_get_compiler_ir(*tf.nest.flatten(signature))("stablehlo")
        # JAX's plug-ins know the error function only under CHLO's name.
        (folder / f"{name}.mlir").write_text(re.sub(r"mhlo(\.erf \S+ : )(\S+)", r"chlo\1\2 -> \2", text))

    shapes = {name: tuple(weight.shape) for name, weight in model.weights.items()}
    common = (specs((shape, np.float32) for shape in shapes.values()), specs(batches.FEATURES))
    common += (tf.TensorSpec([batches.NAMES, name_size]),)
    write("read", model.read, *common)
    teacher = []
    if has_teacher:  # Its states, from five layers, and its logits.
        teacher = [tf.TensorSpec([batches.WORDS, 5 * 768]), tf.TensorSpec([batches.WORDS, 1 + 2 * batches.NAMES])]
    write("learn", learn, *common, specs(batches.TARGETS), *teacher)


def main(arguments: list[str]) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work_dir", type=Path)
    parser.add_argument("--encoders", default=",".join(PACKAGED))
    flags = parser.parse_args(arguments)
    flags.work_dir.mkdir(parents=True, exist_ok=True)
    if not (flags.work_dir / "corpora.json.xz").exists():
        write_corpora(flags.data, flags.work_dir)
    corpora, names = batches.read_corpora(flags.work_dir)
    words = {word for corpus in corpora for text, _ in corpus.examples for word in text.split(" ")} | {","}
    for name in flags.encoders.split(","):
        folder = flags.work_dir / name
        size = names.shape[1]
        if not (folder / "learn.mlir").exists():
            folder.mkdir(exist_ok=True)
            model = NamesModel(reading_any_case(open_base(PACKAGED[name])), size)
            write_encoder(model, words, folder)
            write_programs(model, size, folder, has_teacher=name in batches.TEACHERS)


if __name__ == "__main__":
    run_tool(main)
