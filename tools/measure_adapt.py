"""Huang et al.'s Table 4: tagging without training, by single and multiple prototypes.

    python tools/measure_adapt.py --runs=D --train=F --test=F --encoder=E [--shots=10,50] [--seeds=0,1,2]

The support sets come from `tfner sample`. A finished run is not repeated, so a test set is scored once.
"""

import argparse
import itertools
import json
import statistics
import tempfile
from pathlib import Path

import tfner
from tfner.cli.main import run

CONFIGS = Path(__file__).parent.parent / "configs" / "huang2021"


def measure(kind: str, shots: str, seed: str, flags: argparse.Namespace) -> float:
    result = flags.runs / f"{kind}-{shots}-{seed}.json"
    if not result.exists():
        with tempfile.TemporaryDirectory() as folder:
            support, model_dir = f"{folder}/support.jsonl", f"{folder}/model"
            paths = [f"--support={support}", f"--encoder={flags.encoder}", f"--model_dir={model_dir}"]
            for command in (
                ["sample", f"--data={flags.train}", f"--shots={shots}", f"--seed={seed}", f"--output={support}"],
                ["adapt", f"--flagfile={CONFIGS}/table4_{kind}.flags", *paths],
            ):
                if status := run(command):
                    raise SystemExit(status)
            result.write_text(json.dumps(100 * tfner.load(model_dir).evaluate(tfner.read(flags.test)).f1))
    return json.loads(result.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=Path, required=True, help="folder for the results of this encoder")
    for name in ("train", "test", "encoder"):
        parser.add_argument(f"--{name}", required=True)
    parser.add_argument("--shots", default="10,50")
    parser.add_argument("--seeds", default="0,1,2")
    flags = parser.parse_args()
    flags.runs.mkdir(parents=True, exist_ok=True)
    for shots, kind in itertools.product(flags.shots.split(","), ("single", "multiple")):
        scores = [measure(kind, shots, seed, flags) for seed in flags.seeds.split(",")]
        each = ", ".join(f"{score:.1f}" for score in scores)
        print(f"{kind:8} {shots:>3} shots   mean {statistics.mean(scores):.1f}   sets {each}", flush=True)


if __name__ == "__main__":
    main()
