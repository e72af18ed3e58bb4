"""Doubly robust gains, split into parts that add up to them and that differ in how noisy they are.

Whether a customer buys is far easier to learn than how much she spends, so the two are denoised apart.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import sqrt
from typing import Any, TypeVar

import numpy as np

from targetif.experiment import Experiment, Scores
from targetif.experiment.arrays import Keys
from targetif.experiment.models.outcomes import Predictions
from targetif.experiment.parts.tallies import Additive, ByCluster, sums_by
from targetif.numeric import Booleans, Floats, Integers
from targetif.search.denoise.averaging import shrunk

# A predicted chance is pulled this far toward its mean before it sets a row's weight.
_CAUTION = 0.2
_VARIANCE_GROUPS = 5

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Signal:
    """One additive component of each row's gain, such as the change in buying, estimated without bias."""

    readings: Floats
    precision: Floats
    """One over a reading's variance, up to a factor. It rests on the columns, never on the row's arm."""
    scales: tuple[Floats, ...]
    """Rival guesses at what the effect is proportional to."""
    baseline: Floats
    surprise: Floats
    """The predicted outcome, and how far the row's own lies above its prediction."""
    pooling: Floats
    """Turns a surprise into a reading of both arms together, whose noise is uncorrelated with the gain's."""
    doubtful: bool = False
    """Whether the average effect may well be exactly zero."""


@dataclass(frozen=True)
class Evidence:
    """Some rows' doubly robust gains, split up for denoising.

    A row's gain is `known` plus its signals plus `excess`, which was cut off the extreme outcomes.
    """

    known: Floats
    signals: tuple[Signal, ...]
    excess: Floats
    excess_spread: Floats
    """The standard deviation of `excess` over the arms that the row could have got."""
    clusters: Integers | None
    cluster_keys: Keys | None
    counted: Floats
    """Each row's weight, or 0 for a row that only needs a prediction."""

    def only(self, rows: Booleans) -> "Evidence":
        return replace(self, counted=self.counted * rows)

    def total_excess(self) -> "Excess":
        terms = self.excess * self.counted
        return Excess(float(terms.sum()), self.variance_of_sum(terms), float(self.counted.sum()))

    def variance_of_sum(self, terms: Floats) -> "Variance":
        """The variance of a sum of terms with mean zero, one for each row."""
        clusters, keys = self.clusters, self.cluster_keys
        clustered = None if clusters is None else ByCluster.of(_squares, clusters, keys, terms)
        return Variance(float(terms @ terms), clustered)


@dataclass(frozen=True, eq=False)
class Variance(Additive):
    """The variance of a sum over rows, tallied both as if the rows were independent and by cluster."""

    independent: float
    clustered: ByCluster[float] | None

    def total(self) -> float:
        """The larger of the variances by row and by cluster, so that clustering can only raise it."""
        return max(self.independent, self.clustered.total() if self.clustered else 0.0)


@dataclass(frozen=True, eq=False)
class Excess(Additive):
    """The total gain that winsorizing cut off extreme outcomes, with its variance and the rows' weight."""

    total: float
    variance: Variance
    weight: float

    def average(self) -> float:
        """The mean gain cut off outliers, shrunk to zero. It can move the average, but not whom to target."""
        return shrunk(self.total, self.variance.total()) / self.weight


def _squares(sums: Floats) -> float:
    return float((sums[1] ** 2).sum())


class Statistics:
    """A cache of named statistics, such as means and quantiles, so that all partitions split gains alike.

    Each is computed once, from the first rows that are read: the experiment's sample.
    """

    def __init__(self) -> None:
        self._fixed: dict[str, Any] = {}

    def __call__(self, name: str, compute: Callable[[], _Value]) -> _Value:
        if name not in self._fixed:
            self._fixed[name] = compute()
        value: _Value = self._fixed[name]
        return value


def read_evidence(experiment: Experiment, scores: Scores, fixed: Statistics | None = None) -> Evidence:
    """Split the rows' doubly robust gains, in `scores`, into a predicted part, noisy signals and outliers."""
    fixed = fixed or Statistics()
    predictions, payoff, treated = scores.predictions, experiment.payoff, experiment.treated
    assert predictions is not None
    # A row with no chance of one arm is never counted, so any chance will do to predict it.
    propensity = np.where(experiment.is_drawn, experiment.propensity, 0.5)
    shares = np.stack([1 - propensity, propensity])
    chance, size = (predictions.chance * shares).sum(axis=0), (predictions.size * shares).sum(axis=0)
    margin = _away_from_zero(payoff.margin.mean(axis=0), fixed)
    # What one unit of outcome adds to a row's gain, and to its pooled reading.
    leverage = np.where(treated, payoff.margin[1] / shares[1], -payoff.margin[0] / shares[0])
    pooling = margin / np.sqrt(shares.prod(axis=0))

    buying = chance if predictions.usual == 0 else np.float64(1)
    known = np.diff(payoff.expected(predictions.usual + chance * size, buying), axis=0)[0]
    readings = scores.gains / experiment.weights - known
    levels = 0.0 if scores.levels is None else scores.levels / margin
    rows = _Rows(experiment, predictions, shares, chance, size, margin, leverage, pooling, levels)
    is_whole = fixed("one signal", lambda: (predictions.chance == 1).all())
    signals, excess = (_whole_outcome if is_whole else _chance_and_size)(rows, readings, fixed)
    clusters = experiment.clusters, experiment.cluster_keys
    return Evidence(known, signals, leverage * excess, pooling * excess, *clusters, experiment.weights)


@dataclass(frozen=True)
class _Rows:
    """The predictions and prices of some rows, averaged over the two arms by their `shares`."""

    experiment: Experiment
    predictions: Predictions
    shares: Floats
    chance: Floats
    size: Floats
    margin: Floats
    leverage: Floats
    pooling: Floats
    levels: Floats | float

    def own(self, by_arm: Floats) -> Floats:
        return np.asarray(np.where(self.experiment.treated, by_arm[1], by_arm[0]))


def _whole_outcome(rows: _Rows, readings: Floats, fixed: Statistics) -> tuple[tuple[Signal, ...], Floats]:
    surprise = rows.experiment.payoff.outcome - rows.own(rows.predictions.outcome) - rows.levels
    excess = _excess(surprise, fixed)
    surprise = surprise - excess
    level = np.abs(rows.predictions.usual + rows.size)
    edges = fixed("edges", lambda: np.quantile(rows.size, np.arange(1, _VARIANCE_GROUPS) / _VARIANCE_GROUPS))
    groups = np.digitize(rows.size, edges)
    counts, squares = fixed("squares", lambda: sums_by(groups, _VARIANCE_GROUPS, surprise**2))
    spread = _cautious((squares / np.maximum(counts, 1))[groups], fixed)
    signal = Signal(
        readings=readings - rows.leverage * excess,
        precision=_inverse(spread * rows.pooling**2),
        scales=_scales(rows.margin, level, fixed),
        baseline=rows.size,
        surprise=surprise,
        pooling=rows.pooling,
    )
    return (signal,), excess


def _chance_and_size(rows: _Rows, readings: Floats, fixed: Statistics) -> tuple[tuple[Signal, ...], Floats]:
    moves = rows.experiment.payoff.outcome - rows.predictions.usual
    moved, chances = moves != 0, _cautious(rows.predictions.chance, fixed)
    # Refunds can cancel sales, so the unit is the typical size of a move, whatever its sign.
    sizes = np.abs(rows.size)
    unit = np.where(sizes > 0, sizes, 1.0)
    relative = np.where(moved, moves - rows.size, 0) / unit
    money = rows.margin * unit
    chance = Signal(
        readings=readings - rows.leverage * unit * relative,
        precision=_inverse(money**2 * (chances * (1 - chances) / rows.shares).sum(axis=0)),
        scales=_scales(money, rows.chance * (1 - rows.chance), fixed),
        baseline=rows.chance,
        surprise=moved - rows.own(rows.predictions.chance),
        pooling=rows.pooling * np.where(rows.size < 0, -unit, unit),
    )
    if fixed("one size", lambda: not moved.any() or np.ptp(moves[moved]) == 0):
        return (chance,), np.zeros(len(moves))
    excess, kept = np.zeros((2, len(moves)))
    excess[moved] = _excess(relative[moved], fixed)
    mean = fixed("mean size", relative[moved].mean)
    kept[moved] = (relative - excess)[moved] - mean
    size = Signal(
        readings=rows.leverage * unit * kept,
        precision=_inverse(money**2 * (chances / rows.shares).sum(axis=0)),
        scales=(money * rows.chance,),
        baseline=np.zeros(len(moves)),
        surprise=kept,
        pooling=rows.pooling * unit,
        doubtful=True,
    )
    # The mean that `kept` left out belongs with the chance of buying.
    centre = rows.leverage * unit * moved * mean
    return (replace(chance, readings=chance.readings + centre), size), unit * excess


def _excess(values: Floats, fixed: Statistics) -> Floats:
    """What winsorizing sqrt(n) / 2 values at each end would cut off each value, centred to a mean of zero."""
    count = int(sqrt(len(values)) / 2)
    excess = values - np.clip(values, *fixed("extremes", lambda: np.sort(values)[[count, -1 - count]]))
    return np.asarray(excess - fixed("mean excess", excess.mean))


def _away_from_zero(margins: Floats, fixed: Statistics) -> Floats:
    """The margins, none of them zero. A margin is a scale, and so a divisor."""
    least = 1e-6 * (fixed("mean margin", lambda: float(np.abs(margins).mean())) or 1.0)
    return np.where(np.abs(margins) < least, least, margins)


def _cautious(predicted: Floats, fixed: Statistics) -> Floats:
    mean = fixed("mean prediction", lambda: predicted.mean(axis=-1, keepdims=True))
    return np.asarray((1 - _CAUTION) * predicted + _CAUTION * mean)


def _inverse(variance: Floats) -> Floats:
    return 1 / variance if variance.min() > 0 else np.ones(len(variance))


def _scales(flat: Floats, level: Floats, fixed: Statistics) -> tuple[Floats, ...]:
    """Guesses at what an effect is proportional to: `flat`, and `flat` x the outcome's `level` if varied."""
    varies = fixed("level varies", lambda: level.min() > 0 and level.std() > 0.05 * level.mean())
    return (flat, flat * level) if varies else (flat,)
