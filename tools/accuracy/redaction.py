"""Measures the leaks and the over-redaction of `Tagger.redact` with its defaults, beside Microsoft's Presidio.

    python -m tools.accuracy.redaction DATA WORK_DIR [--benchmarks=tab144_mask,presidio,documents] [--split=test]
                                       [--words=N] [--show] [--retrain]

DATA is the data folder, with tab144, tab144_mask and presidio in open/. WORK_DIR keeps the models and both sides'
spans. A leak is a gold entity with a letter or digit left visible. Over-redaction is the share that is hidden of the
letters and digits outside all gold entities. The type under which something is hidden does not matter.

tfner hides the same text in every comparison. Presidio looks only for the types that are compared, at the highest score
threshold that gives its fewest leaks on the dev part. It leaves out organisations by default, for their many false
positives, so the shared types are compared both with and without them.
"""

import argparse
import itertools
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import tfner
from tfner.cli.printing import print_table
from tools.accuracy.leaks import Spans, count, leaked, masked_spans, over_redacted
from tools.accuracy.redaction_sets import BENCHMARKS, Benchmark
from tools.common.command_line import new_parser, run_tool
from tools.common.corpora import first_words
from tools.common.work import answers_file, digest, remembered, trained
from tools.peers.launch import CHECKOUT, start_worker

Findings = Sequence[Sequence[Sequence]]  # For each text, Presidio's start, end, type and score of each finding.
Shared = Mapping[str, Collection[str]]
_CONTEXT = 30  # The characters that --show prints on each side of a leak.


def tfner_spans(records: Sequence[tfner.Record], model_dir: Path, work: Path) -> list[Spans]:
    def redact(texts: list[str]) -> list[Spans]:
        redacted = tfner.load(model_dir).redact(texts, style="mask")
        return [masked_spans(*pair) for pair in zip(texts, redacted, strict=True)]

    return remembered(answers_file(work, model_dir), [record.text for record in records], redact)


def presidio_findings(records: Sequence[tfner.Record], work: Path) -> Findings:
    def analyze(texts: list[str]) -> Findings:
        with start_worker("presidio") as ask:
            return ask("analyze", texts)

    version = digest((CHECKOUT / "tools/peers/presidio_worker.py").read_bytes())
    return remembered(work / f"peer-{version}.json", [record.text for record in records], analyze)


def kept(findings: Findings, shared: Shared | None, threshold: float) -> list[Spans]:
    """Returns the spans that reach the threshold, of the shared types or else of all."""
    types = None if shared is None else set(itertools.chain(*shared.values()))
    return [
        [(start, end) for start, end, kind, score in found if score >= threshold and (types is None or kind in types)]
        for found in findings
    ]


def best_threshold(dev: Sequence[tfner.Record], findings: Findings, shared: Shared | None) -> float:
    """Returns the highest of the thresholds at which Presidio has its fewest leaks."""
    scores = sorted({score for found in findings for *_, score in found}, reverse=True)
    return min(scores, key=lambda score: count(dev, kept(findings, shared, score), shared).leaks, default=0.0)


def comparisons(benchmark: Benchmark) -> dict[str, Shared | None]:
    without = {label: types for label, types in benchmark.shared.items() if "ORGANIZATION" not in types}
    return {"all": None, "shared": benchmark.shared, "shared, no ORG": without}


def show_errors(records: Sequence[tfner.Record], hidden: Sequence[Spans]) -> None:
    """Prints each leak in its context, with what was hidden of it, and then the strings hidden without need."""
    needless: Counter[str] = Counter()
    for record, spans in zip(records, hidden, strict=True):
        needless.update(over_redacted(record, spans))
        for e in leaked(record, spans):
            before = record.text[max(e.start - _CONTEXT, 0) : e.start]
            after = record.text[e.end : e.end + _CONTEXT]
            parts = [record.text[max(a, e.start) : min(b, e.end)] for a, b in spans if a < e.end and b > e.start]
            print(f"Leak of {e.label}: {f'{before}«{e.text}»{after}'!r}", f"with {parts} hidden" if parts else "")
    print("Hidden without need:", ", ".join(f"{text!r} ({times})" for text, times in needless.most_common()))


def measure(name: str, flags: argparse.Namespace) -> None:
    """Prints one benchmark's table."""
    benchmark = BENCHMARKS[name](flags.data)
    records = first_words(getattr(benchmark, flags.split), flags.words)
    dev_findings = presidio_findings(benchmark.dev, flags.work)
    findings = presidio_findings(records, flags.work)
    model_dir = trained(flags.work / name, benchmark.train, retrain=flags.retrain)
    ours = tfner_spans(records, model_dir, flags.work)
    print(f"\n{name}, {flags.split}: {len(records):,} records, {sum(len(r.text.split()) for r in records):,} words")
    if flags.show:
        show_errors(records, ours)

    with_harmless = [benchmark.with_harmless.get(record.text, record) for record in records]
    rows = []
    for types, shared in comparisons(benchmark).items():
        threshold = best_threshold(benchmark.dev, dev_findings, shared)
        sides = {"tfner": ours, f"Presidio {threshold:.2f}": kept(findings, shared, threshold)}
        for side, spans in sides.items():
            outcome = count(records, spans, shared)
            shares = [outcome.covered, outcome.over_redaction, count(with_harmless, spans).over_redaction]
            rows.append([types, side, f"{outcome.leaks:,}/{outcome.entities:,}", *(f"{share:.2%}" for share in shares)])
    print_table(["types", "system", "leaks", "covered", "over", "over*"], rows, has_total=False)
    print("* This does not count any entities that annotators chose to leave readable.")


def main(arguments: list[str]) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--benchmarks", default=",".join(BENCHMARKS))
    parser.add_argument("--split", choices=("dev", "test"), default="dev")
    parser.add_argument("--words", type=int, help="redact only the first records, with about this many words")
    parser.add_argument("--show", action="store_true", help="list tfner's leaks and needless redactions on dev")
    parser.add_argument("--retrain", action="store_true", help="replace the models that WORK_DIR has")
    flags = parser.parse_args(arguments)
    if set(flags.benchmarks.split(",")).difference(BENCHMARKS):
        parser.error(f"--benchmarks must be among {', '.join(BENCHMARKS)}")
    if flags.show and flags.split == "test":
        parser.error("--show lists errors only on dev, so that nothing is tuned on the test part")
    for name in flags.benchmarks.split(","):
        measure(name, flags)


if __name__ == "__main__":
    run_tool(main)
