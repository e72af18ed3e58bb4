"""Columns that a search would quietly do without: numbers spoiled by a word, and dates with no as-of day."""

from collections.abc import Iterator, Sequence
from datetime import date
from itertools import accumulate, islice

import numpy as np

from targetif.compiler.cells import BLANKS
from targetif.compiler.kinds import Kind, fold
from targetif.experiment import names as name_says
from targetif.experiment.cells import known_values
from targetif.experiment.checks.findings import Finding, Remedy
from targetif.experiment.checks.order import has_order
from targetif.experiment.experiment import Experiment
from targetif.experiment.names import says
from targetif.experiment.tallies import Span
from targetif.experiment.ties import ties_of
from targetif.experiment.whole import Whole
from targetif.runtime.column import EPOCH, Column
from targetif.runtime.notation import is_number, read_date
from targetif.words import listed

_STRAY_SHARE, _LEVELS_READ, _MOST_CODES = 0.1, 200, 5
_CATEGORIES = 30
_CLEAR = 4.0


def stray_findings(whole: Whole, names: Sequence[str]) -> Iterator[Finding]:
    """A few words among numbers or dates make the whole column text."""
    rows = whole.sample
    spoiled = [name for name in names if _is_mostly_values(rows.table.column(name), name in rows.vouched)]
    if not spoiled:
        return
    found = whole.add_up(
        lambda part: {it: _strays(part, it) for it in spoiled}, spoiled, "Looking for stray cells"
    )
    if not (found := {name: cells for name, cells in found.items() if cells}):
        return
    evidence = []
    for name, cells in found.items():
        cell, span = min(cells.items(), key=lambda it: (it[1].low, it[0]))
        evidence.append(
            f'{name} holds "{cell[:60]}"{f" in row {span.low:,.0f}" if np.isfinite(span.low) else ""}.'
        )
    codes = sorted({cell for cells in found.values() for cell in cells})
    remedies = [Remedy("Correct the cells, or leave a column out with --ignore.")]
    if len(codes) <= _MOST_CODES:
        remedies.append(Remedy("If they stand for blanks:", {"missing": codes}))
    problem = f"A few cells keep {listed([f'`{it}`' for it in found])} from being read as numbers or dates."
    yield Finding("columns", problem, evidence, remedies)


def _is_value(text: str) -> bool:
    folded = fold(text)
    return folded in BLANKS or is_number(text) or any(read_date(folded, day_first=it) for it in (True, False))


def _is_mostly_values(column: Column, named: bool) -> bool:
    """A few values serve as well as categories, and so do some more if the user has named the column."""
    labels = (name_says.ID, name_says.POSTCODE, name_says.PERSONAL, name_says.PERSON_ID)
    if column.kind is not Kind.TEXT or any(says(column.name, it) for it in labels):
        return False
    levels = column.levels
    if len(levels) <= (_CATEGORIES if named else 1 / _STRAY_SHARE):
        return False
    some = [levels[at] for at in range(0, len(levels), len(levels) // _LEVELS_READ + 1)]
    most = _STRAY_SHARE * len(some)
    return all(strays <= most for strays in accumulate(not _is_value(it) for it in some))


def _strays(part: Experiment, name: str) -> dict[str, Span]:
    column = part.table.column(name)
    if column.kind is not Kind.TEXT:
        return {}
    codes, firsts = np.unique(column.values, return_index=True)
    rows = part.source_rows[firsts] + (1.0 if has_order(part) else np.inf)
    cells = (
        (column.levels[code], row)
        for code, row in zip(codes.tolist(), rows.tolist(), strict=True)
        if code >= 0
    )
    return {cell: Span(row, row) for cell, row in islice((it for it in cells if not _is_value(it[0])), 50)}


def date_finding(rows: Experiment, names: Sequence[str]) -> Iterator[Finding]:
    """Of the dates that no sentence can read, those matter that the user named or that shape the effect."""
    if rows.as_of is not None or not names:
        return
    named = rows.design.features.named
    if not (
        wanted := [it.column for it in ties_of(rows, names) if it.moderation >= _CLEAR or it.column in named]
    ):
        return
    remedy = Remedy("Give the day on which the arms were drawn as --as-of.")
    days = [known_values(rows.table.column(it)).max() for it in names if not says(it, name_says.BIRTH)]
    if days and (latest := int(max(days)) + EPOCH) <= date.today().toordinal():
        remedy = Remedy(
            f"{remedy.advice} If that was the latest day in the table:",
            {"as_of": str(date.fromordinal(latest))},
        )
    yield Finding(
        "columns",
        f"A sentence could use {listed([f'`{it}`' for it in wanted])}, but only with a fixed day, "
        "which would go "
        "stale. It must count back from the day of the experiment.",
        remedies=[remedy],
    )
