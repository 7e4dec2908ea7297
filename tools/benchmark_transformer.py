"""Times a training step beside PyTorch's, and tagging beside the Hugging Face pipeline, in turns and at one precision.

    python tools/benchmark_transformer.py MODEL_DIR FILE [--precision=bfloat16]

MODEL_DIR is a fine-tuned hub model, and FILE is labelled sentences, of which a seeded sample is used in its own order.
"""

import argparse
import random
import statistics
import time
from collections.abc import Callable

import numpy as np
from peers import peers

import tfner
from tfner.runtime import start_tensorflow

_ROUNDS, _BATCH, _TEXTS, _BATCH_SIZES = 3, 16, 128, (1, 4, 16, 64)


def seconds(function: Callable, *arguments: object) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def our_step(name: str, precision: str) -> Callable[[list[list[str]]], float]:
    """One step on rows of words, text pipeline included. As in PyTorch, the embeddings learn too."""
    from tfner.models.options import ModelOptions
    from tfner.options import from_keywords
    from tfner.pretrained.source import open_encoder
    from tfner.training.building import build_transformer
    from tfner.training.examples import Example
    from tfner.training.objectives import Batch, Supervised, same_notes
    from tfner.training.options import LoopOptions
    from tfner.training.step import Step

    settings = {"encoder": name, "precision": precision, "word_learning_rate": 5e-5}
    model, options = from_keywords(settings, ModelOptions, LoopOptions)
    network = build_transformer(open_encoder(name), ["X"], model, options)
    step = Step(Supervised(network, lambda _: [], seed=0), options)

    def take(rows: list[list[str]]) -> float:
        examples = [Example(row, []) for row in rows]
        return next(step.run([Batch(examples, same_notes(examples, np.ones(3)))], [1.0]))

    return take


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model_dir")
    parser.add_argument("file")
    parser.add_argument("--precision", default="float32", choices=("float32", "bfloat16"))
    flags = parser.parse_args()
    start_tensorflow(is_transformer=True)
    tagger = tfner.load(flags.model_dir, precision=flags.precision)
    name, texts = tagger.network.options.encoder, [record.text for record in tfner.read(flags.file)]
    texts = random.Random(0).sample(texts, _TEXTS)

    with peers("transformers") as ask:
        runs = {"tfner": lambda texts: seconds(tagger.tag, texts)}
        for size in _BATCH_SIZES:
            runs[f"pipeline, batch {size}"] = lambda texts, n=size: ask(
                "pipeline_seconds", name, texts, n, flags.precision
            )
        tagger.tag(texts)  # Tracing and compiling.
        runs["pipeline, batch 1"](texts[:4])
        times = {label: [run(texts)] for label, run in runs.items()}
        best = min(list(runs)[1:], key=times.__getitem__)
        for label in ["tfner", best] * (_ROUNDS - 1):
            times[label].append(runs[label](texts))
        speeds = {
            label: sum(len(text.split()) for text in texts) / statistics.median(own) for label, own in times.items()
        }
        for label, speed in speeds.items():
            print(f"tagging, {label}: {speed:.0f} words a second")
        print(f"tagging: {speeds['tfner'] / speeds[best]:.2f} times as fast as the {best}", flush=True)

        step = our_step(name, flags.precision)
        real = [[text.split() for text in texts[first : first + _BATCH]] for first in range(0, 6 * _BATCH, _BATCH)]
        for label, batches in (("real sentences", real), ("16 × 32 pieces, no padding", [[["the"] * 30] * _BATCH] * 6)):
            pairs = [(seconds(step, rows), ask("step_seconds", name, rows, flags.precision)) for rows in batches][1:]
            ours, theirs = (statistics.median(side) for side in zip(*pairs, strict=True))
            ratio = statistics.median(first / second for first, second in pairs)
            print(f"a step on {label}: {ours:.2f} s, and {theirs:.2f} s in PyTorch; the median ratio is {ratio:.2f}")


if __name__ == "__main__":
    main()
