"""Customers grouped by predicted uplift, and what the treatment measurably did to each group."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from targetif.experiment import Estimate, Experiment, Scores, gain_over, policy_value
from targetif.numeric import Booleans, Floats, Integers
from targetif.uplift.sample import is_yes_no

GROUPS = ("persuadables", "sure things and lost causes", "sleeping dogs")
YES_NO_THRESHOLD = 0.01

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
    """One point for a yes/no outcome; otherwise the same share of the spread as that is of a coin toss's."""
    if is_yes_no(rows):
        return YES_NO_THRESHOLD
    return float(f"{2 * YES_NO_THRESHOLD * rows.outcome.std():.2g}")


def assign_groups(uplift: Floats, threshold: float) -> Integers:
    """Each row's place in `GROUPS`."""
    return np.where(uplift > threshold, 0, np.where(uplift < -threshold, 2, 1))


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

    def groups(self, threshold: float) -> tuple[Group, ...]:
        places = assign_groups(self.uplift, threshold)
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
