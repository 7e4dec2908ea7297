"""Times each feature of a model in Python and through its export, and the time to the first entity.

    python -m tools.speed.interfaces MODEL_DIR FILE [--precision=int8] [--texts=300] [--seed=0]

A seeded sample of the labelled FILE gives the sentences, and the documents are those joined by the hundred. Python and
the export take turns, and the export's time includes the JSON to and from its process.
"""

import contextlib
import random
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import tfner
from tfner.cli.printing import print_table
from tfner.exporting.verify import SessionTagger
from tools.common.command_line import new_parser, run_tool
from tools.common.timing import seconds

Calls = dict[str, Callable[[list[str]], object]]  # By name, a function that takes texts.
_ROUNDS = 3
_LATENCY_TEXTS = 20
_DOCUMENT_SENTENCES = 100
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


def seconds_in_turns(calls: Calls, batches: list[list[str]]) -> dict[str, float]:
    """Returns each call's median time for all of the batches. The first round only warms up."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(1 + _ROUNDS):
        for name, call in calls.items():
            times[name].append(sum(seconds(call, batch) for batch in batches))
    return {name: statistics.median(rounds[1:]) for name, rounds in times.items()}


def print_times(calls: Calls, sentences: list[str]) -> None:
    starts = range(0, len(sentences), _DOCUMENT_SENTENCES)
    documents = [" ".join(sentences[start : start + _DOCUMENT_SENTENCES]) for start in starts]
    single_sentences = [[text] for text in sentences[:_LATENCY_TEXTS]]
    singly = seconds_in_turns(calls, single_sentences)
    on_sentences = seconds_in_turns(calls, [sentences])
    on_documents = seconds_in_turns(calls, [documents])
    words = sum(len(text.split()) for text in sentences)
    rows = []
    for name in calls:
        latency = 1000 * singly[name] / len(single_sentences)
        throughputs = [f"{words / times[name]:,.0f}" for times in (on_sentences, on_documents)]
        rows.append([name, f"{latency:.1f}", *throughputs])
    print_table(["", "latency, ms", "sentences, words a second", "documents, words a second"], rows, has_total=False)


def main(arguments: list[str]) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("model_dir")
    parser.add_argument("file")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--texts", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args(arguments)
    records = random.Random(flags.seed).sample(tfner.read(flags.file), flags.texts)
    first = statistics.median(first_entity_seconds(flags.model_dir, flags.precision) for _ in range(_ROUNDS))
    print(f"The first entity comes {first:.1f} s after TensorFlow's import.")

    tagger = tfner.load(flags.model_dir, precision=flags.precision)
    with_rules = tfner.load(flags.model_dir, precision=flags.precision, rules=_RULES)
    with tempfile.TemporaryDirectory() as folder:
        export_dir = Path(folder, "served")
        export_seconds = seconds(
            lambda: tfner.export(flags.model_dir, export_dir=export_dir, precision=flags.precision)
        )
        print(f"The export takes {export_seconds:.0f} s.")
        with contextlib.closing(SessionTagger(export_dir / "1")) as session:
            calls = {
                "tag": tagger.tag,
                "tag, export": session.tag,
                "tag with rules": with_rules.tag,
                "redact": tagger.redact,
                "redact, export": session.redact,
                "suggest": lambda texts: tfner.suggest(tagger, texts, 1),
            }
            print_times(calls, [record.text for record in records])


if __name__ == "__main__":
    run_tool(main)
