"""Runs the six columns of Huang et al.'s Table 2 from their configurations, on some support sets.

    python tools/measure_few_shot.py --runs=D --sets=F,F,F --test=F --unlabeled=F [--columns=lc,p]

The NSP columns need the encoders D/nsp_linear and D/nsp_prototype. A self-training column takes its teacher from the
same column without ST, which is the model that it would train first. A finished run is not repeated, so a test set is
scored once. A run that finds no entity in its own training text counts as 0.
"""

import argparse
import json
import statistics
from pathlib import Path

from processes import Collapsed, run_tfner

CONFIGS = Path(__file__).parent.parent / "configs" / "huang2021"
COLUMNS = ("lc", "lc_nsp", "p", "p_nsp", "lc_st", "lc_nsp_st")


def measure(column: str, support: Path, flags: argparse.Namespace) -> dict[str, float]:
    model_dir = flags.runs / f"{column}-{support.stem}"
    result = model_dir.with_suffix(".json")
    if not result.exists():
        arguments = [f"--flagfile={CONFIGS / column}.flags", f"--train={support}", f"--test={flags.test}"]
        if "nsp" in column:
            arguments.append(f"--encoder={flags.runs / ('nsp_prototype' if column == 'p_nsp' else 'nsp_linear')}")
        try:
            if column.endswith("_st"):
                if "seconds" not in measure(column.removesuffix("_st"), support, flags):
                    raise Collapsed
                teacher = flags.runs / f"{column.removesuffix('_st')}-{support.stem}"
                arguments += [f"--unlabeled={flags.unlabeled}", f"--teacher={teacher}"]
            seconds, gigabytes = run_tfner("train", *arguments, f"--model_dir={model_dir}")
            f1 = json.loads((model_dir / "tfner.json").read_bytes())["training"]["test"]["f1"]
            result.write_text(json.dumps({"F1": 100 * f1, "seconds": seconds, "GB": gigabytes}))
        except Collapsed:
            result.write_text(json.dumps({"F1": 0}))
    return json.loads(result.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=Path, required=True, help="folder for the models and their results")
    parser.add_argument("--sets", required=True)
    parser.add_argument("--test", required=True)
    parser.add_argument("--unlabeled", required=True)
    parser.add_argument("--columns", default=",".join(COLUMNS))
    flags = parser.parse_args()
    flags.runs.mkdir(parents=True, exist_ok=True)
    for column in flags.columns.split(","):
        rows = [measure(column, Path(support), flags) for support in flags.sets.split(",")]
        scores, gigabytes = [row["F1"] for row in rows], max(row.get("GB", 0) for row in rows)
        each = ", ".join(f"{score:.1f}" for score in scores)
        print(f"{column:10} mean {statistics.mean(scores):.1f}   sets {each}   {gigabytes:.1f} GB", flush=True)


if __name__ == "__main__":
    main()
