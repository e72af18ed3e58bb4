"""The results of `check`: their tables, and the terminal's view."""

from targetif.experiment import Soundness
from targetif.report.blocks import Notes, Table
from targetif.report.terminal import show

_COLUMNS_SHOWN = 8


def show_soundness(result: Soundness) -> None:
    show(
        [
            arms_table(result),
            facts_table(result),
            _balance(result),
            Notes(result.notes),
            result.verdict,
            Notes(result.gaps),
        ]
    )


def arms_table(result: Soundness, fewest: int = 0) -> Table:
    rows = [
        (arm.name, f"{arm.rows:,}", f"{arm.share:.1%}", f"{arm.mean:,.5g}", str(arm.effect or "control"))
        for arm in result.arms
        if arm.rows >= fewest
    ]
    hidden = f"Arms of fewer than {fewest} customers are not shown." * (len(rows) < len(result.arms))
    return Table(
        ["Arm", "Rows", "Share", f"Mean {result.outcome}", "Effect (95% interval)"], rows, caption=hidden
    )


def facts_table(result: Soundness) -> Table:
    return Table([], list(result.facts().items()), labels=2)


def _balance(result: Soundness) -> Table:
    rows = [
        (
            it.column,
            f"{it.standardized_difference:+z.3f}",
            f"{it.p_value:.2g}",
            "yes" if it.imbalanced else "no",
        )
        for it in result.balance[:_COLUMNS_SHOWN]
    ]
    return Table(["Least balanced columns", "Standardized difference", "p", "Differs"], rows)
