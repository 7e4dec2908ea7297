"""Scores as a table."""

from collections.abc import Mapping
from typing import Any

from tfner.messages import printable


def print_scores(scores: Mapping[str, Any]) -> None:
    """Prints `Scores`, given as a dict: a row for each type and one for all, in per cent."""
    import rich.box  # Only the commands that print a table pay for rich.
    import rich.console
    import rich.table
    import rich.text

    table = rich.table.Table("type", box=rich.box.SIMPLE_HEAD, show_edge=False)
    for heading in ("precision", "recall", "F1", "support"):
        table.add_column(heading, justify="right")
    for name, row in [*scores["types"].items(), ("(all)", scores)]:
        rates = (f"{100 * row[key]:.2f}" for key in ("precision", "recall", "f1"))
        table.add_row(
            rich.text.Text(printable(name)), *rates, str(row["support"]), style="bold" if row is scores else ""
        )
    rich.console.Console(width=1000).print(table)
