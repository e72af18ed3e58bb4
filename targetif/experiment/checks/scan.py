"""One reading of each column: how it differs between the arms, and what it knows of the outcome."""

import re
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from targetif.compiler.kinds import Kind
from targetif.experiment.balance import Assignment, Difference, bin_sums, differences
from targetif.experiment.bins import Binning
from targetif.experiment.cells import floats, known_values
from targetif.experiment.checks.findings import Leak
from targetif.experiment.checks.giveaways import Events, Giveaways
from targetif.experiment.experiment import Experiment
from targetif.experiment.names import CONTROL, says
from targetif.experiment.sizes import FEWEST_ROWS
from targetif.experiment.ties import centred, tamed
from targetif.experiment.whole import Whole
from targetif.numeric import Bytes, Floats
from targetif.runtime.column import EPOCH, Column
from targetif.runtime.table import Table

_CELLS_AT_ONCE = 150_000_000
_NOTHING = re.compile(r"(no|not|none|nothing|n/?a|null|0)(?![^\W_])|-+$", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Scanned:
    """What one column shows.

    `pooled` compares all treated rows with the control, and `difference` is the clearest of that and each
    arm's comparison. `shift` is how far it would move the average effect, in standard errors, if it was there
    before treatment. `trend` is the z-score of the outcome's slope in it. `late` counts dates after the
    experiment. `codes` are its bins, kept only if it differs. It `is_empty_in_control` if it is blank, 0 or
    the like there.
    """

    name: str
    pooled: Difference
    difference: Difference
    shift: float
    trend: float
    giveaway: str | None
    holds_only_events: bool
    late: int
    codes: Bytes | None
    is_empty_in_control: bool

    @property
    def differs(self) -> bool:
        return self.difference.imbalanced

    def leak(self, rows: Experiment) -> Leak | None:
        reasons = []
        # An estimated propensity says that assignment depended on the columns; a note names them.
        if self.differs and not (rows.design.roles.estimates and self.name in rows.predictors):
            reasons.append(f"differs between arms: {self.difference}")
        if self.giveaway:
            reasons.append(f"gives the outcome away: {self.giveaway}")
        if self.late:
            reasons.append(f"is after --as-of {rows.as_of} in {self.late:,} rows")
            if rows.table.column(self.name).has_short_years:
                reasons[-1] += ", unless its two-digit years are of the last century: export four digits"
        return Leak(self.name, ". It also ".join(reasons) + ".") if reasons else None


def _is_empty(column: Column) -> bool:
    values = known_values(column)
    if column.kind is Kind.TEXT and len(values):
        commonest = int(np.bincount(values).argmax())
        values = (values != commonest) | (
            not _NOTHING.match(column.levels[commonest]) and not says(column.levels[commonest], CONTROL)
        )
    return bool(np.count_nonzero(values) <= 0.02 * len(column))


def _own_table(part: Experiment) -> Table:
    return part.table


class Scanner:
    """Scans columns, of which `among` share the allowance for false alarms."""

    def __init__(self, whole: Whole, among: int) -> None:
        self.whole, self.sample = whole, whole.sample
        # A column may differ in one arm only, so each is also compared with the control.
        sizes = np.bincount(self.sample.arm, minlength=len(self.sample.arms))
        self._arms = [
            0,
            *(arm for arm in range(1, len(sizes)) if len(sizes) > 2 and sizes[arm] >= FEWEST_ROWS),
        ]
        self._among = among * len(self._arms)
        self.events, self._controls = Events(self.sample), np.flatnonzero(~self.sample.treated)

    @cached_property
    def _views(self) -> list[tuple[Experiment, Floats]]:
        """Each comparison's rows, and their standardized outcomes within the arms."""
        views = [_against(arm, self.sample) for arm in self._arms]
        outcomes = [centred(tamed(rows.outcome), rows.treated) for rows in views]
        return [(rows, it / (it.std() or 1)) for rows, it in zip(views, outcomes, strict=True)]

    def of_sample(self) -> "Scanner":
        """The same, reading no row outside the sample."""
        scanner = copy(self)
        scanner.whole = self.sample
        return scanner

    def scan(
        self, names: Sequence[str], table_of: Callable[[Experiment], Table] = _own_table
    ) -> list[Scanned]:
        """`table_of` may make columns that the table lacks."""
        step = max(_CELLS_AT_ONCE // len(self.sample), 1)
        return [
            scanned
            for start in range(0, len(names), step)
            for scanned in self._scan(Binning(table_of(self.sample), names[start : start + step]), table_of)
        ]

    def _scan(self, binning: Binning, table_of: Callable[[Experiment], Table]) -> list[Scanned]:
        held = binning.names if table_of is _own_table else ()
        compared, sums = [], []
        for arm, (rows, outcome) in zip(self._arms, self._views, strict=True):
            some = binning.take(self.sample.compared(arm)) if arm else binning
            everywhere = self.whole.binned(binning, partial(_view, arm, table_of), "Comparing the arms", held)
            compared.append(differences(some, rows.assignment, self._among, everywhere=everywhere))
            sums.append(bin_sums(some.codes, np.ones(len(rows)), outcome))
        table = table_of(self.sample)
        giveaways, late = Giveaways(self.events, binning, table), _late_dates(self.whole, held)
        trends = _trends(*sums[0]) * binning.layout.ordered
        found = []
        for index, name in enumerate(binning.names):
            view = min(range(len(compared)), key=lambda view: _order(compared[view][index], view))
            difference, (counts, totals) = compared[view][index], sums[view][:, index]
            shift = (
                difference.surprises @ (totals / np.maximum(counts, 1)) / difference.variances.sum() ** 0.5
            )
            found.append(
                Scanned(
                    name,
                    compared[0][index],
                    difference,
                    abs(float(shift)),
                    float(trends[index]),
                    giveaways.find(index),
                    difference.imbalanced and giveaways.holds_only_events(index),
                    late.get(name, 0),
                    binning.codes[:, index].copy() if difference.imbalanced else None,
                    difference.imbalanced and _is_empty(table.column(name).take(self._controls)),
                )
            )
        return found


def find_leaks(whole: Whole, columns: Sequence[str]) -> list[Leak]:
    """The signs that any of these columns was measured after treatment, unless `before` vouches for it."""
    sample = whole.sample
    names = [name for name in columns if name not in sample.before]
    scanned = Scanner(whole, len(columns)).scan(names) if names else []
    return list(filter(None, (it.leak(sample) for it in scanned)))


def middle_ranks(counts: Floats) -> Floats:
    """Each bin's standardized rank, along the last axis. Blanks lie in the middle."""
    filled = counts.copy()
    filled[..., 0] = 0
    ranks = filled.cumsum(axis=-1) - (filled + filled.sum(axis=-1, keepdims=True)) / 2
    ranks[..., 0] = 0
    spread = np.sqrt((counts * ranks**2).sum(axis=-1, keepdims=True) / counts.sum(axis=-1, keepdims=True))
    return np.asarray(ranks / np.maximum(spread, 1e-300))


def _trends(counts: Floats, totals: Floats) -> Floats:
    return np.asarray((middle_ranks(counts) * totals).sum(axis=1) / counts.sum(axis=1) ** 0.5)


def _order(difference: Difference, view: int) -> tuple[bool, float]:
    """The pooled comparison speaks for a column wherever it shows the difference."""
    return not (view == 0 and difference.imbalanced), difference.p_value


def _against(arm: int, rows: Experiment) -> Experiment:
    return rows.against(arm) if arm else rows


def _view(arm: int, table_of: Callable[[Experiment], Table], part: Experiment) -> tuple[Table, Assignment]:
    return table_of(rows := _against(arm, part)), rows.assignment


def _late_dates(whole: Whole, names: Sequence[str]) -> dict[str, int]:
    sample = whole.sample
    if sample.as_of is None:
        return {}
    day = sample.as_of.toordinal() - EPOCH
    dates = [name for name in names if sample.table.column(name).kind is Kind.DATE]

    def count(part: Experiment) -> dict[str, int]:
        return {name: int((floats(part.table.column(name)) > day).sum()) for name in dates}

    return whole.add_up(count, dates, "Checking the dates") if dates else {}
