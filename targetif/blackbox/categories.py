"""Columns of many levels as a few terms each: the level's mean effect, and its mean outcome.

A mean is shrunk by empirical Bayes, under a mixture of normal priors, so that a rare level keeps a strong
effect and noise does not. A column gets a term only if its levels differ. A training row's term comes from
the other folds, so no model sees a row's own outcome among its inputs.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import log
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import logsumexp

from targetif.compiler.kinds import Kind
from targetif.experiment import Experiment
from targetif.experiment.cells import floats
from targetif.experiment.checks.later import open_questions
from targetif.experiment.checks.scan import find_leaks
from targetif.numeric import Floats, Integers
from targetif.runtime.table import Column

Aspect = Literal["value", "month", "weekday"]

# Fewer levels than this are well served by a term for each, or by cuts.
_MANY_LEVELS, _ROWS_A_LEVEL = 8, 3
_ROUNDS, _MOST_CROSSINGS = 40, 2
# Twice the log of a likelihood ratio, which noise passes about once in a thousand times.
_CLEAR = 10.0


def readable_codes(whole: Experiment) -> tuple[str, ...]:
    """The numbered groups that no sentence may cut, without any that might have been measured later."""
    codes = whole.design.features.codes
    doubtful = {it.column for it in find_leaks(whole, codes)}
    doubtful |= {it.column for it in open_questions(whole, codes, chosen=False)}
    return tuple(name for name in codes if name not in doubtful)


@dataclass(frozen=True, eq=False)
class Category:
    """The `levels` of one `aspect` of a column, with a blank as one of them."""

    column: str
    aspect: Aspect
    levels: pa.Array

    def places(self, column: Column) -> Integers:
        """Each row's level. One that the training rows lacked comes last."""
        if (column.kind is Kind.TEXT) != pa.types.is_string(self.levels.type):
            return np.full(len(column), len(self.levels))
        found = pc.index_in(_cells(column, self.aspect), self.levels).fill_null(len(self.levels))
        return np.asarray(found, np.intp)


@dataclass(frozen=True, eq=False)
class LevelMeans:
    """One term. `means` are distances from the overall mean, by place."""

    name: str
    category: Category
    means: Floats


class Crossing(NamedTuple):
    """Each level's contrast across a `cut` in another `term`, which `share` of the rows lie above."""

    means: LevelMeans
    values: Floats
    term: int
    cut: float
    share: float


def _cells(column: Column, aspect: Aspect) -> pa.Array:
    if column.kind is Kind.TEXT:
        return pa.array(column.levels, pa.string()).take(pa.array(column.values, mask=column.missing))
    values = np.nan_to_num(floats(column)) + 0.0
    if aspect == "month":
        values = values.astype("datetime64[D]").astype("datetime64[M]").astype(np.float64) % 12
    return pa.array(values % 7 if aspect == "weekday" else values, mask=column.missing)


class _Grouping(NamedTuple):
    """A category of the training rows. `cells` number each row's fold and level together."""

    category: Category
    cells: Integers
    folds: int
    may_be_amount: bool

    def means(self, readings: _Readings, surcharge: float = 0) -> tuple[Floats, Floats] | None:
        """By level from all the rows, and by row from the other folds; or `None` if the levels are alike."""
        size = self.folds * (len(self.category.levels) + 1)
        sums = np.reshape([np.bincount(self.cells, it, size) for it in readings.lines], (4, self.folds, -1))
        moments = _moments(whole := sums.sum(axis=1), readings.noise)
        prior = _Prior(*moments)
        if prior.evidence < _CLEAR + surcharge or (self.may_be_amount and not _is_rough(*moments)):
            return None
        others = [prior.shrunk(*_moments(whole - it, readings.noise)) for it in sums.transpose(1, 0, 2)]
        return prior.shrunk(*moments), np.ravel(others)[self.cells]


class _Readings:
    def __init__(self, values: Floats, weights: Floats) -> None:
        terms = weights * (values - np.average(values, weights=weights))
        self.lines = weights, terms, weights**2, terms**2
        self.noise = float(terms @ terms / (weights @ weights)) or 1.0


class Categories:
    """The training rows' columns that could be categories. Numbers may be amounts or codes."""

    def __init__(self, rows: Experiment, columns: Sequence[str], folds: Integers) -> None:
        self._groupings = []
        for column in map(rows.table.column, columns):
            is_code = column.name not in rows.features
            for aspect in _aspects(column):
                cells = _cells(column, aspect)
                levels = cells.unique().sort()
                has_many = is_code or aspect != "value" or len(levels) > _MANY_LEVELS
                if has_many and len(levels) * _ROWS_A_LEVEL <= len(rows):
                    numbers = folds * (len(levels) + 1) + np.asarray(pc.index_in(cells, levels), np.intp)
                    category, is_amount = Category(column.name, aspect, levels), column.kind is Kind.NUMBER
                    self._groupings.append(
                        _Grouping(category, numbers, int(folds.max()) + 1, is_amount and not is_code)
                    )

    def terms(self, name: str, values: Floats, weights: Floats) -> Iterator[tuple[LevelMeans, Floats]]:
        """A term for each category that these values differ by, with its value for the training rows."""
        readings = _Readings(values, weights)
        for it in self._groupings:
            if found := it.means(readings):
                yield (
                    LevelMeans(
                        f"{name} by {it.category.aspect} of {it.category.column}", it.category, found[0]
                    ),
                    found[1],
                )

    def crossings(
        self, name: str, gains: Floats, weights: Floats, matrix: NDArray[np.float32]
    ) -> Iterator[Crossing]:
        """For each category, the terms of `matrix` whose bearing on the gains differs most by level."""
        groupings = [it for it in self._groupings if not it.may_be_amount]
        if not (groupings and matrix.size):
            return
        cuts = np.median(matrix[:: len(matrix) // 2000 + 1], axis=0)
        cuts = np.where(cuts < matrix.max(axis=0), cuts, np.nextafter(cuts, -np.inf, dtype=np.float32))
        shares = (matrix > cuts).mean(axis=0)
        usable = np.flatnonzero(np.abs(shares - 0.5) < 0.4)
        sides = (matrix[:, usable] > cuts[usable]) - shares[usable].astype(np.float32)
        for it in groupings if len(usable) else ():
            places = it.cells % (len(it.category.levels) + 1)
            means = np.bincount(places, weights * gains) / np.maximum(np.bincount(places, weights), 1e-300)
            residuals = gains - means[places]
            by_level = csr_array(((weights * residuals).astype(np.float32), (places, np.arange(len(places)))))
            totals, sizes = by_level @ sides, np.bincount(places, weights)
            totals -= np.outer(sizes / sizes.sum(), totals.sum(axis=0))
            squares = (totals**2 / np.maximum(by_level**2 @ sides**2, 1e-30)).sum(axis=0)
            for at in np.argsort(-squares)[:_MOST_CROSSINGS].tolist():
                found = it.means(_Readings(residuals * sides[:, at], weights), 2 * log(len(usable)))
                if found:
                    term, label = (
                        int(usable[at]),
                        f"contrast {at} of {name} by {it.category.aspect} of {it.category.column}",
                    )
                    yield Crossing(
                        LevelMeans(label, it.category, found[0]),
                        found[1],
                        term,
                        float(cuts[term]),
                        float(shares[term]),
                    )

    def steadied(self, gains: Floats, leverage: Floats, weights: Floats) -> Floats:
        """The gains without the noise from levels whose usual outcome the outcome models could not follow.

        `leverage` is what a unit of a row's outcome adds to its gain. Its mean is zero, so no bias comes in.
        """
        readings = None
        for it in self._groupings:
            if readings is None:
                residuals = (gains - np.average(gains, weights=weights)) / np.where(
                    leverage, leverage, np.inf
                )
                readings = _Readings(residuals, weights * leverage**2)
            if found := it.means(readings):
                gains, readings = gains - leverage * found[1], None
        return gains


def _aspects(column: Column) -> list[Aspect]:
    if column.kind is Kind.DATE:
        return ["month", "weekday"]
    if column.kind is Kind.NUMBER and (np.nan_to_num(head := column.values[:5000]) % 1).any():
        # Codes such as 10.4 repeat, and most amounts do not.
        return ["value"] if (np.unique(head, return_counts=True)[1] == 1).mean() < 0.2 else []
    return ["value"] if column.kind in (Kind.NUMBER, Kind.TEXT) else []


def _moments(sums: Floats, noise: float) -> tuple[Floats, Floats]:
    """Each level's mean and its variance. A level's own spread can only raise that, as one big sale does."""
    weight, total, square_weight, square = sums
    seen = weight > 1e-9 * weight.max()
    weight = np.where(seen, weight, np.inf)
    means = total / weight
    # A mean of under four rows says too little to be taken out of their spread.
    own = square - means**2 * square_weight * (1 - 4 * square_weight / weight**2).clip(0)
    return means, np.where(seen, np.maximum(own, noise * square_weight) / weight**2, np.inf)


def _is_rough(means: Floats, variances: Floats) -> bool:
    """Whether neighbouring values differ, as codes do. An amount's differ at a step, or little by little."""
    seen = np.isfinite(variances)
    means, variances = means[seen], variances[seen]
    weights = 1 / (variances + max(float(np.median(means**2 - variances)), 0))
    together = np.sqrt(weights[1:] * weights[:-1]) @ (means[1:] * means[:-1])
    if together >= weights @ (means**2 - variances) / 2:
        return False
    pairs = len(means) // 2 * 2
    return (
        _Prior(means[:pairs:2] - means[1:pairs:2], variances[:pairs:2] + variances[1:pairs:2]).evidence
        >= _CLEAR / 2
    )


class _Prior:
    """A mixture of normal distributions about zero, fitted to noisy means by EM."""

    def __init__(self, means: Floats, variances: Floats) -> None:
        seen = np.isfinite(variances)
        means, variances = means[seen], variances[seen]
        self.evidence, self._spreads, self._shares = 0.0, np.zeros(1), np.ones(1)
        if not len(means) or (largest := 2 * (means**2 - variances).max()) <= variances.min():
            return
        self._spreads = np.append(0, np.geomspace(variances.min() / 4, largest, 8))
        logs = self._logs(means, variances)
        chances, shares = np.exp(logs - logs.max(axis=1, keepdims=True)), np.full(9, 1 / 16)
        shares[0] = 0.5
        for _ in range(_ROUNDS):
            shares *= chances.T @ (1 / (chances @ shares)) / len(means)
        self._shares = shares + 1e-12
        self.evidence = 2 * float((logsumexp(logs, axis=1, b=self._shares) - logs[:, 0]).sum())

    def _logs(self, means: Floats, variances: Floats) -> Floats:
        totals = variances[:, None] + self._spreads
        return np.asarray(-(np.log(totals) + means[:, None] ** 2 / totals) / 2)

    def shrunk(self, means: Floats, variances: Floats) -> Floats:
        """The posterior means. That of a level with no rows is 0."""
        variances = np.where(np.isfinite(variances), variances, 1.0)
        logs = self._logs(means, variances)
        chances = np.exp(logs - logs.max(axis=1, keepdims=True)) * self._shares
        kept = self._spreads / (variances[:, None] + self._spreads)
        return np.asarray(means * (chances * kept).sum(axis=1) / chances.sum(axis=1))
