"""Customers grouped by predicted uplift, and what the treatment measurably did to each group."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from targetif.experiment import Estimate, Experiment, Scores, gain_over, policy_value
from targetif.numeric import Booleans, Floats, Integers

GROUPS = ("persuadables", "sure things and lost causes", "sleeping dogs", "unconfirmed")
PERSUADABLES, UNMOVED, DOGS, UNCONFIRMED = range(len(GROUPS))

_FEWEST_IN_AN_ARM = 10
_PROFIT_STEPS = 20


@dataclass(frozen=True)
class Group:
    """`effect` is `None` where an arm has too few of the group's rows to measure it."""

    name: str
    rows: int
    share: float
    predicted: float | None
    effect: Estimate | None

    @property
    def finding(self) -> str:
        if self.effect is None:
            return "too few to judge" if self.rows else "none"
        return "helped" if self.effect.low > 0 else "harmed" if self.effect.high < 0 else "no clear effect"

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"effect": self.effect and self.effect.to_dict(), "finding": self.finding}


@dataclass(frozen=True)
class ProfitPoint:
    """The gain over targeting no one, per customer, from treating the top `share`."""

    share: float
    gain: Estimate

    def to_dict(self) -> dict[str, Any]:
        return {"share": self.share, "gain": self.gain.to_dict()}


def default_threshold(rows: Experiment) -> float:
    """2% of the outcome's standard deviation; or, for a rare outcome, a tenth of its mean."""
    outcome = rows.outcome
    return float(f"{min(0.02 * outcome.std(), 0.1 * np.abs(outcome - np.median(outcome)).mean()):.2g}")


@dataclass(frozen=True)
class Grouping:
    """Groups by predicted uplift. Those that the holdout does not bear out are pooled as `unconfirmed`."""

    threshold: float
    unconfirmed: tuple[int, ...] = ()

    def places(self, uplift: Floats) -> Integers:
        """Each row's place in `GROUPS`."""
        places = np.where(
            uplift > self.threshold, PERSUADABLES, np.where(uplift < -self.threshold, DOGS, UNMOVED)
        )
        return np.where(np.isin(places, self.unconfirmed), UNCONFIRMED, places)

    def confirmed_by(self, measured: Sequence[Group]) -> "Grouping":
        """A name stands if the measured effect has its sign or, for the unmoved, is surely small."""
        threshold, (helped, unmoved, harmed, _) = self.threshold, (it.effect for it in measured)
        # Small, that is, beside the threshold or beside the least that the other groups show.
        small = max(2 * threshold, helped.low / 2 if helped else 0, -harmed.high / 2 if harmed else 0)
        stands = {
            PERSUADABLES: helped and helped.low > 0,
            UNMOVED: unmoved and -small <= unmoved.low <= threshold and -threshold <= unmoved.high <= small,
            DOGS: harmed and harmed.high < 0,
        }
        return Grouping(threshold, tuple(place for place, it in stands.items() if not it))


@dataclass(frozen=True)
class Measurer:
    """Held-out rows: each treatment's predicted effect, as (treatments, rows), and the rows' scores."""

    effects: Floats
    scores: Scores

    @cached_property
    def uplift(self) -> Floats:
        return np.asarray(self.effects.max(axis=0))

    @property
    def weights(self) -> Floats:
        return self.scores.weights

    def effect(self, members: Booleans) -> Estimate | None:
        """The average effect of giving these rows their best treatments."""
        best, got = self.effects[:, members].argmax(axis=0) + 1, self.scores.action[members]
        if min((got == best).sum(), (got == 0).sum()) < _FEWEST_IN_AN_ARM:
            return None
        return gain_over(best, 0 * best, self.scores.take(members))

    def group(self, name: str, members: Booleans) -> Group:
        weights = self.weights[members]
        predicted = float(np.average(self.uplift[members], weights=weights)) if members.any() else None
        effect = self.effect(members)
        return Group(name, int(members.sum()), float(weights.sum() / self.weights.sum()), predicted, effect)

    def groups(self, grouping: Grouping) -> tuple[Group, ...]:
        places = grouping.places(self.uplift)
        return tuple(self.group(name, places == place) for place, name in enumerate(GROUPS))

    def deciles(self) -> tuple[Group, ...]:
        """Highest uplift first. Tied rows stay together, so a decile may be oversized or absent."""
        places = _slices(self.uplift, self.weights, 10)
        return tuple(self.group(str(place + 1), places == place) for place in np.unique(places))


def profit_curve(predicted: Floats, arms: Integers, scores: Scores) -> tuple[ProfitPoint, ...]:
    """What giving the highest predicted gains their `arms` earns, from no one to everyone."""
    places = _slices(predicted, scores.weights, _PROFIT_STEPS)
    values = (policy_value(arms * (places <= last), scores) for last in (-1, *np.unique(places)))
    return tuple(ProfitPoint(value.share, value.gain_over_nobody) for value in values)


def _slices(predicted: Floats, weights: Floats, count: int) -> Integers:
    """Which of `count` equal slices, highest first, holds the middle of each row's block of ties."""
    blocks = np.unique(-predicted, return_inverse=True)[1]
    sizes = np.bincount(blocks, weights)
    return np.asarray(((sizes.cumsum() - sizes / 2) * count / sizes.sum()).astype(np.intp)[blocks])
