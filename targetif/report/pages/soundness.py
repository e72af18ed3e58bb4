"""The report of `check`."""

from targetif.experiment import Soundness, Whole
from targetif.report import figures
from targetif.report.blocks import FEWEST_SHOWN
from targetif.report.page import Block, Cards, Page, Picture, Run, Section, Table
from targetif.report.pages import parts
from targetif.report.soundness import arms_table, facts_table

_COLUMNS_SHOWN = 12


def soundness_page(result: Soundness, whole: Whole) -> Page:
    experiment = whole.sample
    profit = [parts.card("Profit from targeting everyone", result.average_gain)] * (
        result.unit != result.outcome
    )
    cards = [
        ("Customers", f"{result.rows:,}", f"{result.treated_share:.1%} were treated"),
        # A fault could make these false, so they then lead nothing.
        *(
            [parts.card(f"Average effect on {result.outcome}", result.average_effect), *profit]
            if result.sound
            else []
        ),
        (
            "Smallest detectable gain",
            f"{result.smallest_detectable_gain:.3g}",
            f"per customer, in {result.unit}",
        ),
    ]
    verdict = (
        ["This experiment needs attention before it is used.", *(it.problem for it in result.findings)]
        if result.findings
        else [result.verdict]
    )

    shown = [arm for arm in result.arms if arm.rows >= FEWEST_SHOWN]
    effects = {f"{experiment.treatment_name}: {it.name}": it.effect for it in shown if it.effect}
    drawn = [
        Picture("Each arm against the control", figures.intervals(effects, f"Effect on {result.outcome}"))
    ]

    balance: list[Block] = [parts.overlap_picture(experiment, [leak.column for leak in result.leaks])]
    if result.balance:
        caption = "Differences are in standard deviations. An orange bar is larger than chance would give."
        balance.append(
            Picture("The least balanced columns", figures.balance(result.balance[:_COLUMNS_SHOWN]), caption)
        )
    leaks = Table(["Column", "Why"], [(it.column, it.reason) for it in result.leaks], labels=2)
    sections = [
        Section("Suspect columns", [leaks] if result.leaks else []),
        Section("The arms", [arms_table(result, FEWEST_SHOWN), *drawn * (len(effects) > 1)]),
        Section("Were the arms alike beforehand?", balance),
        Section("All the checks", [facts_table(result)]),
        Section("Not examined", parts.notes_blocks(result.unexamined)),
        Section("Notes", parts.notes_blocks(result.notes)),
    ]
    return Page("Is this experiment sound?", [*verdict, Cards(cards, parts.RANGES)], sections, Run(whole))
