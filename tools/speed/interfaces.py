"""Times each feature of a model through Python, its export and the command, on small and large inputs.

    python -m tools.speed.interfaces MODEL_DIR FILE [--precision=int8] [--texts=300] [--seed=0] [--no_commands]

A seeded sample of the labelled FILE gives the sentences, and the documents are those joined by the hundred. Python and
the export take turns, and the export's time includes the JSON to and from its process. A command's includes start-up.
"""

import contextlib
import functools
import random
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import tfner
from tools.common.command_line import new_parser, run_tool
from tools.common.corpora import write_jsonl
from tools.common.internals import SessionTagger, print_table
from tools.common.processes import run_tfner
from tools.common.timing import seconds
from tools.speed.rules import in_turns

_ROUNDS, _LATENCY_TEXTS, _DOCUMENT_SENTENCES = 3, 20, 100
_RULES = [{"label": "TERM", "pattern": "New York"}, {"label": "YEAR", "regex": "19[0-9]{2}"}]
_FIRST_ENTITY = """
import sys, time, tfner, tfner.core.process
tfner.core.process.start_tensorflow()
start = time.perf_counter()
tfner.load(sys.argv[1], precision=sys.argv[2]).tag(["Mira visits Oslo."])
print(time.perf_counter() - start)
"""


def first_entity_seconds(model_dir: str, precision: str) -> float:
    """Returns the time from the end of TensorFlow's import to the first entity, in a new process."""
    return float(subprocess.check_output([sys.executable, "-c", _FIRST_ENTITY, model_dir, precision]))


def time_calls(calls: dict[str, Callable], sentences: list[str]) -> None:
    firsts = range(0, len(sentences), _DOCUMENT_SENTENCES)
    documents = [" ".join(sentences[first : first + _DOCUMENT_SENTENCES]) for first in firsts]
    words, few = sum(len(text.split()) for text in sentences), sentences[:_LATENCY_TEXTS]
    singly = [lambda texts, call=call: [call([text]) for text in texts] for call in calls.values()]
    columns = [[f"{1000 * statistics.median(t) / len(few):.1f}" for t in in_turns(singly, few, _ROUNDS)]]
    for texts in (sentences, documents):
        columns.append([f"{words / statistics.median(t):,.0f}" for t in in_turns([*calls.values()], texts, _ROUNDS)])
    headings = ["", "one sentence, ms", "sentences, words a second", "documents, words a second"]
    print_table(headings, [list(row) for row in zip(calls, *columns, strict=True)], has_total=False)


def time_commands(model: list[str], records: list[tfner.Record], folder: Path) -> None:
    files = [write_jsonl(part, folder / f"{len(part)}.jsonl") for part in (records[:1], records)]
    commands = {"tag": ["--input"], "redact": ["--input"], "evaluate": ["--data"], "suggest": ["--count=1", "--input"]}
    rows = [
        [name, *(f"{run_tfner(name, *model, *others, f'{flag}={file}').seconds:.1f}" for file in files)]
        for name, (*others, flag) in commands.items()
    ]
    print_table(["command", "one sentence, s", f"{len(records):,} sentences, s"], rows, has_total=False)


def main(arguments: list[str]) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("model_dir")
    parser.add_argument("file")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--texts", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no_commands", action="store_true")
    flags = parser.parse_args(arguments)
    records = random.Random(flags.seed).sample(tfner.read(flags.file), flags.texts)
    load = functools.partial(tfner.load, flags.model_dir, precision=flags.precision)
    first = statistics.median(first_entity_seconds(flags.model_dir, flags.precision) for _ in range(_ROUNDS))
    print(f"The first entity comes {first:.1f} s after TensorFlow's import.")

    with tempfile.TemporaryDirectory() as name:
        folder, tagger = Path(name), load()
        export = functools.partial(tfner.export, export_dir=folder / "served", precision=flags.precision)
        print(f"The export takes {seconds(export, flags.model_dir):.0f} s.")
        with contextlib.closing(SessionTagger(folder / "served/1")) as session:
            calls = {"tag": tagger.tag, "tag, export": session.tag, "tag with rules": load(rules=_RULES).tag}
            calls |= {"redact": tagger.redact, "redact, export": session.redact}
            calls["suggest"] = lambda texts: tfner.suggest(tagger, texts, 1)
            time_calls(calls, [record.text for record in records])
        if not flags.no_commands:
            time_commands([f"--model_dir={flags.model_dir}", f"--precision={flags.precision}"], records, folder)


if __name__ == "__main__":
    run_tool(main)
