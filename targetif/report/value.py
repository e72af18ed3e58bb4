"""What a policy earns: its tables, and the terminal's view of `evaluate`."""

from collections.abc import Sequence

from targetif.experiment import Evaluation, GroupRate, PolicyValue
from targetif.report.blocks import Notes, Table
from targetif.report.console import say
from targetif.report.terminal import show


def value_table(value: PolicyValue) -> Table:
    rows = [(name, *estimate.figures()) for name, estimate in value.estimates().items()]
    return Table(
        [f"Per customer, in {value.unit}", "Estimate", "95% interval"],
        [(name, estimate, f"{low} to {high}") for name, estimate, low, high in rows],
    )


def rates_table(rates: Sequence[GroupRate], fewest: int = 0) -> Table:
    rows = [(it.column, it.group, f"{it.rows:,}", f"{it.share:.1%}") for it in rates if it.rows >= fewest]
    hidden = f"Groups of fewer than {fewest} customers are not shown." * (len(rows) < len(rates))
    return Table(["Protected column", "Group", "Rows", "Targeted"], rows, labels=2, caption=hidden)


def show_evaluation(result: Evaluation) -> None:
    say(f"{result.sentence}\n")
    show(
        [
            result.reach(),
            value_table(result),
            result.verdict,
            rates_table(result.protected),
            Notes(result.notes),
        ]
    )
