"""The leak stop: a column that was measured after treatment must not reach a sentence unnoticed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from targetif.compiler.kinds import Kind
from targetif.errors import ExperimentError
from targetif.experiment.balance import Assignment, Difference, bin_ranges, bin_sums, differences
from targetif.experiment.bins import Binning
from targetif.experiment.cells import floats
from targetif.experiment.experiment import Experiment
from targetif.experiment.outcomes import usual_value
from targetif.experiment.whole import Whole
from targetif.numeric import Floats
from targetif.progress import stage
from targetif.runtime.column import EPOCH
from targetif.runtime.table import Table

_FEWEST_EVENTS = 10
_MOST_SHOWN = 20
_CELLS_AT_ONCE = 150_000_000


@dataclass(frozen=True)
class Leak:
    """A column that looks as if it was measured after treatment, and why."""

    column: str
    reason: str

    def __str__(self) -> str:
        return f"{self.column} {self.reason}"


class LeakError(ExperimentError):
    """Some columns look as if they were measured after treatment.

    With `in_policy`, a given policy reads them, so ignoring them is no remedy.
    """

    def __init__(self, leaks: Sequence[Leak], in_policy: bool = False) -> None:
        super().__init__(leaks, in_policy)
        self.leaks, self.in_policy = tuple(leaks), in_policy
        self.columns = tuple(leak.column for leak in leaks)

    def __str__(self) -> str:
        return self.explain(lambda option: f"add {list(self.columns)} to Experiment({option}=...)")

    def explain(self, remedy: Callable[[str], str]) -> str:
        """The message, where `remedy` spells out how to pass the columns as "ignore" or as "before"."""
        count = len(self.leaks)
        subject, they_were, them = (f"{count} columns look", "they were", "them")
        if count == 1:
            subject, they_were, them = ("A column looks", "it was", "it")
        after = [f"If {they_were} measured after treatment, leave {them} out:", f"  {remedy('ignore')}"]
        if self.in_policy:
            after = [f"If {they_were} measured after treatment, take {them} out of the policy."]
        lines = [
            f"{subject} as if {they_were} measured after treatment. "
            f"A sentence that used {them} would not earn what it promised.",
            *(f"  {leak}" for leak in self.leaks[:_MOST_SHOWN]),
            *([f"  and {count - _MOST_SHOWN} more"] if count > _MOST_SHOWN else []),
            *after,
            f"If {they_were} measured before treatment, say so:",
            f"  {remedy('before')}",
            *(
                ["Some may go in one list and the rest in the other."]
                if count > 1 and not self.in_policy
                else []
            ),
        ]
        return "\n".join(lines)


def stop_on_leaks(experiment: Whole) -> None:
    """Raise `LeakError` if a feature that `before` does not vouch for looks measured after treatment."""
    if leaks := find_leaks(experiment, experiment.sample.features):
        raise LeakError(leaks)


def find_leaks(experiment: Whole, columns: Sequence[str]) -> list[Leak]:
    """With several offers, a column may differ in one arm only, so each is also compared with the control."""
    sample = experiment.sample
    names = [name for name in columns if name not in sample.before]
    arms = range(sample.offers + 1 if sample.offers > 1 else 1)
    step = max(_CELLS_AT_ONCE // len(sample), 1)
    leaks: dict[str, Leak] = {}
    with stage("Checking for leaks"):
        for arm in arms if names else ():
            rows, view = _against(arm, sample), partial(_view, arm)
            suspects, found = Suspects(rows), []
            for start in range(0, len(names), step):
                binning = Binning(rows.table, names[start : start + step])
                everywhere = experiment.binned(binning, view, "Comparing the arms")
                compared = differences(
                    binning, rows.assignment, len(columns) * len(arms), everywhere=everywhere
                )
                # Each row is in the first comparison, so the others need not count late dates again.
                found += suspects.among(binning, compared, None if arm else experiment)
            for leak in suspects.in_order(found):
                leaks.setdefault(leak.column, leak)
    return list(leaks.values())


def _against(arm: int, rows: Experiment) -> Experiment:
    return rows.against(arm) if arm else rows


def _view(arm: int, part: Experiment) -> tuple[Table, Assignment]:
    return (rows := _against(arm, part)).table, rows.assignment


class Suspects:
    """Finds the columns that differ between arms, give the outcome away or are later than the experiment."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment, outcome = experiment, experiment.outcome
        # The orientation of a 0/1 outcome does not matter: the event is whichever value is rarer.
        self.usual = float(np.median(outcome)) if len(np.unique(outcome)) == 2 else usual_value(outcome)
        self.event = np.zeros(len(outcome), bool) if self.usual is None else outcome != self.usual
        ranks = _ranks(outcome)
        self.ranks = (ranks - ranks.mean()) / (ranks.std() or 1)

    def among(self, binning: Binning, found: Sequence[Difference], dated: Whole | None) -> list[Leak]:
        """`dated` holds the rows whose dates are checked."""
        experiment, giveaways, leaks = self.experiment, _Giveaways(self, binning), []
        late = {} if dated is None else _late_dates(dated, binning.names)
        for index, difference in enumerate(found):
            if (name := difference.column) in experiment.before:
                continue
            reasons = []
            # An estimated propensity says that assignment depended on the columns; a note names them.
            if difference.imbalanced and experiment.propensity_source != "estimated":
                reasons.append(f"differs between arms: {difference}")
            if giveaway := giveaways.find(index):
                reasons.append(f"gives the outcome away: {giveaway}")
            if late.get(name):
                reasons.append(f"is after --as-of {experiment.as_of} in {late[name]:,} rows")
            if reasons:
                leaks.append(Leak(name, ". It also ".join(reasons) + "."))
        return leaks

    def in_order(self, leaks: Sequence[Leak]) -> list[Leak]:
        return sorted(leaks, key=lambda leak: self.experiment.table.names.index(leak.column))


def _late_dates(experiment: Whole, names: Sequence[str]) -> dict[str, int]:
    sample = experiment.sample
    if sample.as_of is None:
        return {}
    day = sample.as_of.toordinal() - EPOCH
    dates = [name for name in names if sample.table.column(name).kind is Kind.DATE]

    def count(part: Experiment) -> dict[str, int]:
        return {name: int((floats(part.table.column(name)) > day).sum()) for name in dates}

    return experiment.add_up(count, dates, "Checking the dates") if dates else {}


class _Giveaways:
    """Finds columns that tell the outcome too well to be known beforehand. A strong predictor passes."""

    def __init__(self, suspects: Suspects, binning: Binning) -> None:
        self.experiment, self.binning = suspects.experiment, binning
        self.usual, self.event, self.events = suspects.usual, suspects.event, np.flatnonzero(suspects.event)
        self.rate, ones = len(self.events) / len(self.event), np.ones(len(self.event))
        self.counts, self.event_counts = bin_sums(binning.codes, ones, self.event.astype(np.float64))
        self.rank_sums, _ = bin_sums(binning.codes, suspects.ranks, ones)

    def find(self, index: int) -> str | None:
        enough = _FEWEST_EVENTS <= len(self.events) <= len(self.event) - _FEWEST_EVENTS
        return (enough and (self._marks_events(index) or self._implies_events(index))) or self._same_order(
            index
        )

    def _marks_events(self, index: int) -> str | None:
        """Some range of the column picks out the buyers, or everyone else, almost exactly."""
        ends, masks = bin_ranges(self.counts[index], self.binning.layout.ordered[index])
        inside, rate = masks @ self.counts[index] / len(self.event), self.rate
        both = masks @ self.event_counts[index] / len(self.event)
        correlations = (both - inside * rate) / np.sqrt(inside * (1 - inside) * rate * (1 - rate) + 1e-300)
        best = int(np.abs(correlations).argmax())
        if abs(correlations[best]) < 0.95:
            return None
        outcome = f"{self.experiment.outcome_name} is {'not ' * bool(correlations[best] > 0)}{self.usual:g}"
        return f"{self.binning.describe(index, *ends[best])} when {outcome}, and seldom or never otherwise"

    def _implies_events(self, index: int) -> str | None:
        """A rare event is certain beyond some value of the column, as a sale is once a coupon is used."""
        if not self.binning.layout.ordered[index] or self.rate > 0.1:
            return None
        # Such events lie in or beyond the outermost bins that hold other rows. Mostly too few do.
        events, fewest = self.event_counts[index, 1:], max(3 * _FEWEST_EVENTS, len(self.events) / 20)
        mixed = np.flatnonzero(self.counts[index, 1:] > events)
        if not len(mixed) or max(events[: mixed[0] + 1].sum(), events[mixed[-1] :].sum()) < fewest:
            return None
        values = floats(self.experiment.table.column(self.binning.names[index]))
        others, theirs = values[~self.event], values[self.events]
        low, high = np.fmin.reduce(others), np.fmax.reduce(others)
        for count, side, bound in (
            ((theirs > high).sum(), "above", high),
            ((theirs < low).sum(), "below", low),
        ):
            if count >= fewest:
                outcome = f"{self.experiment.outcome_name} is never {self.usual:g}"
                return f"{outcome} in the {count:,} rows where it is {side} {bound:g}"
        return None

    def _same_order(self, index: int) -> str | None:
        """The column ranks the rows just as the outcome does."""
        explained = (self.rank_sums[index] ** 2 / np.maximum(self.counts[index], 1)).sum() / len(self.event)
        if not self.binning.layout.ordered[index] or explained < 0.9:
            return None
        values = floats(self.experiment.table.column(self.binning.names[index]))
        known = ~np.isnan(values)
        ranks, outcome_ranks = _ranks(values[known]), _ranks(self.experiment.outcome[known])
        if known.mean() < 0.5 or not (ranks.std() and outcome_ranks.std()):
            return None
        same = abs(np.corrcoef(ranks, outcome_ranks)[0, 1]) > 0.999
        return f"it ranks the rows just as {self.experiment.outcome_name} does" if same else None


def _ranks(values: Floats) -> Floats:
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts / 2)[inverse])
