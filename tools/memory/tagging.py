"""Measures the peak memory and the time of tagging the longest text allowed, locally and through an export.

    python -m tools.memory.tagging WORK_DIR [--types=500,1000] [--encoder=bilstm] [--decoder=crf] [--characters=N]

This is the worst case: there are many types, each character is a word, and a random head makes most words entities.
"""

import contextlib
import json
import time
from collections import Counter
from pathlib import Path

import tfner
from tools.common.command_line import new_parser, run_tool
from tools.common.internals import MAX_CHARACTERS, WORD_PATTERN, SessionTagger, Untrained, peak_gigabytes
from tools.common.processes import Cost, run_tfner

_WORDS = "a,b.c;d!"


def run_export(version: Path, text: str) -> Cost:
    """Tags the text with an export, and returns the cost of the process that runs it."""
    start = time.perf_counter()
    with contextlib.closing(SessionTagger(version)) as session:
        session.tag([text])
        gigabytes = peak_gigabytes(session)
    return Cost(time.perf_counter() - start, gigabytes)


def save_untrained(path: Path, types: int, **settings: str) -> None:
    model = Untrained(sorted(f"T{number}" for number in range(types)), Counter(2 * _WORDS), **settings)
    tfner.Tagger(model.network, WORD_PATTERN).save(path, overwrite=True)


def main(arguments: list[str]) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("work", type=Path)
    for name, default in (("types", "500,1000"), ("encoder", "bilstm"), ("decoder", "constrained")):
        parser.add_argument(f"--{name}", default=default)
    parser.add_argument("--characters", type=int, default=MAX_CHARACTERS)
    flags = parser.parse_args(arguments)
    text, work = (_WORDS * flags.characters)[: flags.characters], flags.work
    for types in map(int, flags.types.split(",")):
        save_untrained(work / "model", types, encoder=flags.encoder, decoder=flags.decoder)
        (work / "text.jsonl").write_text(json.dumps({"text": text}))
        local = run_tfner("tag", f"--model_dir={work / 'model'}", f"--input={work / 'text.jsonl'}")
        served = run_export(tfner.export(work / "model", export_dir=work / "served"), text)
        for name, (seconds, gigabytes) in (("tag", local), ("export", served)):
            print(f"{types:5} types, {name:7}{seconds:7.0f} s {gigabytes:5.2f} GB", flush=True)


if __name__ == "__main__":
    run_tool(main)
