"""Runs the Beam pipeline in two worker processes beside `tfner tag`, and compares their records and their throughput.

    python -m tools.checks.bulk_tagging MODEL_DIR TEXTS [--count=N]

TEXTS has a text on each line, and they are repeated to make N. Each side also tags a few texts, and that run's time
is subtracted, which leaves the time once the models are loaded. Choose N so that `tfner tag` needs 10 seconds or more.
"""

import functools
import itertools
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from tools.common.command_line import new_parser, run_tool
from tools.common.timing import seconds

_FILES, _FEW = 8, 400
_TWO_PROCESSES = ["--direct_num_workers=2", "--direct_running_mode=multi_processing"]
_SCORE_TOLERANCE = 1e-4  # A text's neighbours in its batch change the rounding.


def run_both(model_dir: str, texts: list[str], work: Path) -> list[float]:
    """Tags the texts into `tag.jsonl` and `beam/`, and returns the seconds of each."""
    lines = [json.dumps({"id": number, "text": text}) + "\n" for number, text in enumerate(texts)]
    work.mkdir()
    (work / "all.jsonl").write_text("".join(lines))
    for part in range(_FILES):
        (work / f"part-{part}.jsonl").write_text("".join(lines[part::_FILES]))
    commands = [
        ["tfner", "tag", f"--input={work}/all.jsonl", f"--output={work}/tag.jsonl"],
        ["tfner.beam", f"--input={work}/part-*.jsonl", f"--output={work}/beam", *_TWO_PROCESSES],
    ]
    run = functools.partial(subprocess.run, check=True, capture_output=True)
    return [seconds(run, [sys.executable, "-m", *command, f"--model_dir={model_dir}"]) for command in commands]


def read_sorted(files: list[Path]) -> tuple[list[dict], list[float]]:
    """Returns the records in the order of their ids, and apart from them their scores."""
    records = sorted((json.loads(line) for file in files for line in file.open("rb")), key=lambda record: record["id"])
    return records, [entity.pop("score") for record in records for entity in record["entities"]]


def main(arguments: list[str]) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("model_dir")
    parser.add_argument("texts", type=Path)
    parser.add_argument("--count", type=int, default=100_000)
    flags = parser.parse_args(arguments)
    texts = list(itertools.islice(itertools.cycle(flags.texts.read_text("utf-8").splitlines()), flags.count + _FEW))
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder, "all")
        loading, totals = (
            run_both(flags.model_dir, texts[:_FEW], work.with_name("few")),
            run_both(flags.model_dir, texts, work),
        )
        (expected, scores), (found, others) = map(read_sorted, ([work / "tag.jsonl"], [*work.glob("beam/*/*")]))
    rates = [flags.count / (total - start) for start, total in zip(loading, totals, strict=True)]
    for name, start, rate in zip(("tfner tag", "Beam"), loading, rates, strict=True):
        print(f"{name}: {start:.1f} s to start, and then {rate:,.0f} texts a second")
    print(f"Beam has {rates[1] / rates[0]:.0%} of the throughput of tfner tag.")
    are_equal = found == expected and all(abs(a - b) <= _SCORE_TOLERANCE for a, b in zip(scores, others, strict=True))
    print(f"Beam wrote {len(found):,} records of {len(expected):,}, and they {'are equal' if are_equal else 'DIFFER'}.")
    sys.exit(not are_equal)


if __name__ == "__main__":
    run_tool(main)
