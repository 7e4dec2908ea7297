"""Pre-trains packaged encoders on an accelerator, from what `tools.encoders.prepare` made. It needs no TensorFlow.

    python -m tools.encoders.train WORK_DIR OUTPUT_DIR default small multilingual [--leave_out=A,B]

It needs JAX and Optax, and those of tfner's dependencies that load before TensorFlow. tfner's compiled program gives
the loss and its gradient. This driver adds the optimiser, which learns a change to the rounded base, and saves that
change as OUTPUT_DIR/NAME.safetensors. `small` needs `default` there as its teacher.
"""

import argparse
import functools
import multiprocessing
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tfner.pretrained.packaged import add_adapter, read_adapter, write_adapter
from tfner.pretrained.type_names import PREFIX as NAMES_PREFIX
from tools.encoders import batches


class Schedule(NamedTuple):
    steps: int
    rate: float
    rank: int  # Of the change to each matrix. With 0, the whole matrix changes.
    kept: float  # The share of the change that is saved. Less than all of it does better on types unlike these.
    leave_out: tuple[str, ...] = ("languages",)  # Corpora, by the start of their names.


_HEAD_RATE = 3e-4
SCHEDULES = {
    "default": Schedule(4000, 5e-4, 48, 0.7),
    "small": Schedule(5000, 5e-4, 0, 0.8),
    "multilingual": Schedule(2500, 5e-4, 48, 0.7, leave_out=()),
}


class Encoder:
    """An encoder's starting weights on the device, and its compiled programs."""

    def __init__(self, folder: Path, adapter: Path | None = None) -> None:
        import jax

        weights = read_adapter(folder / "start.safetensors")
        weights |= {name: weights[name].T for name in batches.FROZEN}
        if adapter:
            parts = read_adapter(adapter)
            weights = add_adapter(weights, parts) | {n: parts[n] for n in parts if n.startswith(NAMES_PREFIX)}
        weights["pieces"] = np.pad(weights["pieces"], [(0, int(weights.pop("unused_pieces")[0])), (0, 0)])
        self.folder = folder
        self.weights = {name: jax.device_put(weights[name]) for name in sorted(weights)}

    @functools.cache  # noqa: B019  (There are three encoders at most.)
    def program(self, name: str) -> Callable[..., list[Any]]:
        import jax
        import jax.extend

        device = jax.devices()[0]
        options = jax.extend.backend.get_compile_options(1, 1)
        compiled = device.client.compile_and_load((self.folder / f"{name}.mlir").read_text(), [device], options)
        return lambda weights, *others: compiled.execute([*weights, *jax.device_put(jax.tree.leaves(others), device)])


@functools.cache
def _inputs(folder: Path, names: tuple[str, ...]) -> tuple[Any, ...]:
    return *batches.read_corpora(folder), [batches.read_json(folder / name / "pieces.json.xz") for name in names]


def _draw(folder: Path, names: tuple[str, ...], leave_out: tuple[str, ...], seed: int) -> Any:
    corpora, vectors, tables = _inputs(folder, names)
    return batches.draw_batch([c for c in corpora if not c.name.startswith(leave_out)], vectors, tables, seed)


def starting_change(weights: dict[str, Any], rank: int) -> dict[str, np.ndarray]:
    """Returns an adapter that changes nothing, with the untrained names' head."""
    random = np.random.default_rng(0)
    parts = {}
    for name, weight in weights.items():
        if name.startswith(NAMES_PREFIX):
            parts[name] = np.array(weight)
        elif rank and name.endswith("/kernel"):
            left = random.normal(0, weight.shape[0] ** -0.5, (weight.shape[0], rank))
            parts[f"{name}/left"] = left.astype(np.float32)
            parts[f"{name}/right"] = np.zeros((rank, weight.shape[1]), np.float32)
        elif name not in batches.FROZEN:
            parts[name] = np.zeros(weight.shape, np.float32)
    return parts


def _owner(weight_name: str) -> str:
    return "head" if weight_name.startswith(NAMES_PREFIX) else "encoder"


@functools.cache
def _functions() -> tuple[Any, Callable, Callable]:
    """Returns the optimiser, the function that applies an adapter, and the one that updates it."""
    import jax
    import optax

    optimiser = optax.chain(optax.clip_by_global_norm(1000.0), optax.scale_by_adam(b2=0.99))

    def changed(weights: dict[str, Any], parts: dict[str, Any]) -> list[Any]:
        merged = add_adapter(weights, parts) | {name: parts[name] for name in parts if name.startswith(NAMES_PREFIX)}
        return [merged[name] for name in sorted(weights) if name not in batches.FROZEN]

    def update(weights: dict[str, Any], parts: dict[str, Any], state: Any, gradients: list[Any], rates: Any) -> Any:
        steps, state = optimiser.update(jax.vjp(functools.partial(changed, weights), parts)[1](gradients)[0], state)
        parts = {name: parts[name] - rates[_owner(name)] * steps[name] for name in parts}
        return parts, state, changed(weights, parts)

    return optimiser, jax.jit(changed), jax.jit(update)


def with_frozen(encoder: Encoder, learned: list[Any]) -> list[Any]:
    remaining = iter(learned)
    return [weight if name in batches.FROZEN else next(remaining) for name, weight in encoder.weights.items()]


def train(encoder: Encoder, teacher: Encoder | None, schedule: Schedule, drawn: Iterator[Any]) -> dict[str, Any]:
    """Takes a step for each batch, and returns the adapter."""
    import jax

    optimiser, changed, update = _functions()
    parts = jax.device_put(starting_change(encoder.weights, schedule.rank), jax.devices()[0])
    state = jax.device_put(jax.jit(optimiser.init)(parts), jax.devices()[0])
    learned = changed(encoder.weights, parts)
    losses = []
    started = time.monotonic()
    for step, (features, vectors, targets) in enumerate(drawn, 1):
        taught = teacher.program("read")(teacher.weights.values(), features[1], vectors) if teacher else []
        terms, *gradients = encoder.program("learn")(
            with_frozen(encoder, learned), features[0], vectors, targets, taught
        )
        factor = min(step / (0.06 * schedule.steps), (schedule.steps + 1 - step) / (0.94 * schedule.steps))
        rates = {"encoder": np.float32(schedule.rate) * factor, "head": np.float32(_HEAD_RATE) * factor}
        parts, state, learned = update(encoder.weights, parts, state, gradients, rates)
        losses.append((terms, np.count_nonzero(targets[2])))
        if step % max(schedule.steps // 5, 1) == 0:
            words = sum(count for _, count in losses)
            means = np.sum([np.asarray(terms) for terms, _ in losses], axis=0) / words
            print(
                f"step {step}: {time.monotonic() - started:.0f} s, {words:,} words, losses {means.round(3)}", flush=True
            )
            losses.clear()
    is_whole = {name: name.startswith(NAMES_PREFIX) or name.endswith("/left") for name in parts}
    return {name: np.asarray(part) * (1 if is_whole[name] else schedule.kept) for name, part in parts.items()}


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work_dir", type=Path)
    parser.add_argument("output_dir", type=Path)
    parser.add_argument("encoders", nargs="+", choices=SCHEDULES)
    parser.add_argument("--leave_out", help="corpora to measure on, such as recipes,wetlab")
    flags = parser.parse_args(arguments)
    with multiprocessing.Pool(8) as pool:  # It must fork before JAX starts.
        for name in flags.encoders:
            schedule = SCHEDULES[name]
            teacher = batches.TEACHERS.get(name)
            leave_out = (*schedule.leave_out, *(flags.leave_out.split(",") if flags.leave_out else ()))
            draw = functools.partial(_draw, flags.work_dir, (name, teacher) if teacher else (name,), leave_out)
            drawn = pool.imap(draw, range(schedule.steps), chunksize=4)
            taught_by = None
            if teacher:
                taught_by = Encoder(flags.work_dir / teacher, flags.output_dir / f"{teacher}.safetensors")
            parts = train(Encoder(flags.work_dir / name), taught_by, schedule, drawn)
            write_adapter(parts, flags.output_dir / f"{name}.safetensors")


if __name__ == "__main__":
    main(sys.argv[1:])
