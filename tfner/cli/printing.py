"""Prints results for a person or a program: tables, JSON, and tagged texts."""

import json
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tfner.core.messages import escape_controls, printable
from tfner.corpus.highlight import Marker
from tfner.corpus.records import Record
from tfner.formats.options import WriteOptions
from tfner.formats.writing import save_records

_HEADINGS = {
    "test": "Scores on the test set:",
    "dev": "Scores on the dev set:",
    "cross_validation": "Cross-validated scores, on records of --train that were held out:",
    "agreement": "Agreement with the teacher, on texts that were held out:",
}


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]], *, has_total: bool = True) -> None:
    """Prints names in the first column and numbers in the others. With `has_total`, the last row is bold."""
    import rich.box  # Only the commands that print a table pay for rich.
    import rich.console
    import rich.table
    import rich.text

    table = rich.table.Table(headings[0], box=rich.box.SIMPLE_HEAD, show_edge=False)
    for heading in headings[1:]:
        table.add_column(heading, justify="right")
    for row in rows:
        is_total = has_total and row is rows[-1]
        table.add_row(rich.text.Text(printable(row[0])), *row[1:], style="bold" if is_total else "")
    rich.console.Console(width=1000).print(table)


def print_scores(scores: Mapping[str, Any], *, with_coverage: bool = False) -> None:
    """Prints `Scores`, given as a dict: a row for each type and one for all, in per cent."""
    rates = ["precision", "recall", "F1"]
    if with_coverage:
        rates.append("covered")
    rows = [
        [name, *(f"{100 * row[rate.lower()]:.2f}" for rate in rates), str(row["support"])]
        for name, row in [*scores["types"].items(), ("(all)", scores)]
    ]
    print_table(["type", *rates, "support"], rows)
    if with_coverage:
        print(f"\nOver-covered: {scores['over_covered']:.2%} of the letters and digits outside gold entities.")


def print_results(training: Mapping[str, Any]) -> None:
    """Prints the most trustworthy of a finished run's scores, if it has any."""
    name = next((name for name in _HEADINGS if name in training), None)
    if name is None:
        return
    print(_HEADINGS[name])
    print_scores(training[name])
    if interval := training[name].get("interval"):
        low, high = interval
        if low < high:
            print(f"The 95% interval of F1 is {100 * low:.0f} to {100 * high:.0f}.")
        else:  # Resampling finds no spread, which is far from certainty.
            print("There is no 95% interval of F1, as these records all score alike. New text may score otherwise.")


def print_json(value: Any) -> None:
    """Prints JSON in which non-Latin text stays readable, and a terminal's control characters are escaped."""
    text = json.dumps(value, ensure_ascii=False)
    print(re.sub("[\x7f-\x9f\ud800-\udfff]", lambda match: f"\\u{ord(match[0]):04x}", text))


def write_tagged(records: Iterable[Record], output: Path | None, options: WriteOptions) -> None:
    """Writes tagged records. On a terminal it highlights the entities in their texts, unless a format was asked for."""
    if output or not sys.stdout.isatty() or options != WriteOptions():
        save_records(records, output, options)
        return
    marker = Marker()
    in_colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    for record in records:
        text = marker.for_terminal(record.text, record.entities or (), in_colour=in_colour)
        name = "" if record.id is None else escape_controls(f"{record.id}: ")
        print(name + (f"(refused: {escape_controls(record.error)})" if record.error else text))
