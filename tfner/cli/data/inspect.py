"""Show what labelled data holds, and what is worth fixing in it.

usage: tfner inspect --data=F [--dev=F] [--scheme=iobes|bio] [--json]

With --dev it also finds texts that are in both sets, and says whether constrained decoding or a CRF suits the data.
"""

from pathlib import Path
from typing import Any

from tfner.cli.flags import Flag, option_flags
from tfner.cli.printing import print_json, print_table
from tfner.core.messages import counted, printable
from tfner.formats.options import ReadOptions
from tfner.workflows.inspect import InspectOptions, inspect

_MAX_PER_KIND = 20
_STATISTICS = ("ambiguity", "strictly_dominated", "easy_first", "easy_last")
FLAGS = [
    Flag("data", "The labelled data to look at.", required=True),
    Flag("dev", "The dev set that goes with it."),
    Flag("json", "Print JSON, with every problem.", bool),
    *option_flags(InspectOptions, ReadOptions),
]


def run(data: Path, dev: Path | None = None, json: bool = False, **given: Any) -> None:
    found = inspect(data, dev=dev, **given)
    if json:
        print_json(found)
        return
    _print_sizes(found)
    if dev:
        shares = [
            (name.replace("_", " "), "-" if found[name] is None else f"{found[name]:.1%}") for name in _STATISTICS
        ]
        print(f"\nTag dynamics in {found['statistics_scheme'].upper()} (Lester et al., Table 6):")
        print(f"  {', '.join(map(' '.join, shares))}\n  {found['advice']}")
    print(f"\n{counted(len(found['problems']), 'problem')}{':' if found['problems'] else '.'}")
    for kind in sorted({problem["kind"] for problem in found["problems"]}):
        problems = [problem for problem in found["problems"] if problem["kind"] == kind]
        for problem in problems[:_MAX_PER_KIND]:
            print(printable(f"{problem['where']}: {kind}: {problem['message']}"))
        if more := problems[_MAX_PER_KIND:]:
            print(f"... and {len(more):,} more of the kind {kind}. --json lists them all.")


def _print_sizes(found: dict[str, Any]) -> None:
    print(f"Format: {found['format']}" + (f", in the scheme {found['scheme']}" if found["scheme"] else ""))
    print("Records: {records:,} ({without_entities:,} without an entity, {unlabelled:,} unlabelled)".format(**found))
    print(f"Words: {found['tokens']:,}")
    for noun, key in (("a record", "record_lengths"), ("an entity", "entity_lengths")):
        print("Words in {}: {shortest:,} to {longest:,}, median {median:,g}".format(noun, **found[key]))
    print()
    counts = found["entities"]
    rows = [*counts.items(), ("(all)", sum(counts.values()))]
    print_table(["type", "entities"], [[name, f"{count:,}"] for name, count in rows])
