"""Outcome models: what each customer would do without treatment, and with each offer.

An outcome that sits on one value for many rows (no purchase) is modelled in two parts, the chance of leaving
that value and the size of the move, because the chance is far easier to learn than a few large sales.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil
from typing import TYPE_CHECKING, Any

import numpy as np

from targetif.experiment.bins import Binning
from targetif.experiment.boosting import Boosted, Layout, boost, expit
from targetif.experiment.ties import ties
from targetif.numeric import Bytes, Floats, Integers
from targetif.progress import stage
from targetif.runtime.threads import each
from targetif.words import listed

if TYPE_CHECKING:
    from targetif.experiment.experiment import Experiment

_USUAL_SHARE = 0.2
_FEWEST_SIZES = 30
# More rows than this make a model slower, and hardly better.
_ENOUGH_ROWS = 1_000_000


@dataclass(frozen=True)
class Predictions:
    """Arrays of shape (actions, rows), with the control first. To minimize, the outcome is negated.

    The expected outcome is `usual + chance * size`. An outcome with no usual value has a chance of 1.
    """

    usual: float
    chance: Floats
    size: Floats

    @property
    def outcome(self) -> Floats:
        return self.usual + self.chance * self.size

    def take(self, rows: Integers) -> Predictions:
        return Predictions(self.usual, self.chance[:, rows], self.size[:, rows])

    def of_actions(self, actions: list[int]) -> Predictions:
        return Predictions(self.usual, self.chance[actions], self.size[actions])


def usual_value(outcome: Floats) -> float | None:
    """The value that many rows share and nearly all others lie to one side of, such as 0 for sales."""
    values, counts = np.unique(outcome, return_counts=True)
    if len(values) <= 2:
        return float(values[0])
    commonest = int(counts.argmax())
    below, above = counts[:commonest].sum(), counts[commonest + 1 :].sum()
    one_sided = min(below, above) <= 0.1 * (below + above)
    return (
        float(values[commonest]) if counts[commonest] >= _USUAL_SHARE * len(outcome) and one_sided else None
    )


@dataclass(frozen=True)
class _Sample:
    codes: Bytes
    layout: Layout
    action: Integers
    actions: int
    clusters: Integers | None

    def take(self, rows: Integers) -> _Sample:
        clusters = None if self.clusters is None else self.clusters[rows]
        return _Sample(self.codes.take(rows, axis=0), self.layout, self.action[rows], self.actions, clusters)


class _Regression:
    """One fit that the arms share, then a correction for each arm where the data call for one.

    `mean` is that of the fitted values, once `undo` has brought them back to the outcome's scale.
    """

    def __init__(
        self,
        sample: _Sample,
        target: Floats,
        *,
        logistic: bool,
        undo: Callable[[Floats], Floats] = np.positive,
    ) -> None:
        arms, count = sample.action, sample.actions
        overall = (target.sum() + 0.5) / (len(target) + 1) if logistic else target.mean()
        prior_rows = 2 / min(overall, 1 - overall) if logistic else 10
        means = (np.bincount(arms, target, count) + prior_rows * overall) / (
            np.bincount(arms, None, count) + prior_rows
        )
        self._starts = np.log(means / (1 - means)) if logistic else means

        residuals, design_effect = target - means[arms], 1.0
        if sample.clusters is not None and residuals.any():
            design_effect = max(
                1, (np.bincount(sample.clusters, residuals) ** 2).sum() / (residuals**2).sum()
            )

        def fit(codes: Bytes, target: Floats, start: Floats) -> tuple[Boosted, Floats]:
            return boost(codes, sample.layout, target, start, logistic=logistic, design_effect=design_effect)

        self._shared, fitted = fit(sample.codes, target, self._starts[arms])
        self._own = []
        for arm in range(count):
            rows = np.flatnonzero(arms == arm)
            own, fitted[rows] = fit(sample.codes.take(rows, axis=0), target[rows], fitted[rows])
            self._own.append(own)
        self.mean = float(undo(fitted).mean())

    def predict(self, codes: Bytes) -> Floats:
        own = np.stack([model.predict(codes) for model in self._own])
        return np.asarray(self._starts[:, None] + self._shared.predict(codes) + own)


class _FoldModel:
    """Both parts of the outcome model, fitted to one set of rows."""

    def __init__(self, sample: _Sample, moves: Floats, two_parts: bool) -> None:
        self._actions = sample.actions
        self._chance: _Regression | None = None
        self._size: _Regression | None = None
        if not two_parts:
            # Pulling in the extreme outcomes keeps the fit from chasing them; the mean is put back after.
            low, high = np.quantile(moves, [0.005, 0.995])
            self._scale = float(high - low) or 1.0
            self._size = _Regression(sample, np.clip(moves, low, high) / self._scale, logistic=False)
            self._offset = float(moves.mean() - self._scale * self._size.mean)
            return
        self._chance = _Regression(sample, (moves != 0).astype(np.float64), logistic=True)
        movers = np.flatnonzero(moves)
        sizes = moves[movers]
        self._scale = float(sizes.mean()) if len(movers) else 0.0
        if len(movers) >= _FEWEST_SIZES and np.ptp(sizes) > 0:
            # Logarithms, with the extremes pulled in, keep a few big spenders from shaping the fit.
            logs = np.log(np.abs(sizes))
            logs = np.clip(logs, *np.quantile(logs, [0.03, 0.97]))
            self._size = _Regression(sample.take(movers), logs, logistic=False, undo=np.exp)
            self._scale /= self._size.mean

    def predict(self, codes: Bytes) -> tuple[Floats, Floats]:
        ones = np.ones((self._actions, len(codes)))
        fitted = 0 * ones if self._size is None else self._size.predict(codes)
        if self._chance is None:
            return ones, self._offset + self._scale * fitted
        return expit(self._chance.predict(codes)), self._scale * np.exp(fitted)


class OutcomeModels:
    """One model per fold, each fitted to the other folds, or to as many of them as hold enough rows.

    `out_of_fold` predicts each of the experiment's rows by the model that never saw it. It does not depend on
    the order of the columns or on the number of threads, and it stays behind when the models are pickled.
    A column that could hide the effect, if it was measured later, is left out unless the user has named it.
    """

    def __init__(self, experiment: Experiment, folds: Integers, columns: Sequence[str]) -> None:
        outcome = experiment.payoff.outcome
        usual = usual_value(outcome)
        self._usual = float(np.median(outcome)) if usual is None else usual
        # Single precision drops the rounding that a constant added to the outcome leaves in the difference.
        moves = (outcome - self._usual).astype(np.float32).astype(np.float64)
        self._actions = experiment.offers + 1

        self._labels = labels = np.unique(folds)
        taught = min(ceil(_ENOUGH_ROWS * len(labels) / len(folds)), len(labels) - 1)
        with stage("Fitting outcome models", len(labels)) as advance:
            binning = Binning(experiment.table, sorted(columns))
            self.notes: tuple[str, ...] = ()
            trusted, found = (
                experiment.vouched,
                ties(binning, experiment) if {*columns} - experiment.vouched else [],
            )
            if doubtful := [
                at for at, tie in enumerate(found) if tie.could_absorb and tie.column not in trusted
            ]:
                binning.codes[:, doubtful] = 0
                self.notes = (
                    f"The outcome models do without {listed([binning.names[at] for at in doubtful])}, "
                    "which could "
                    "include the outcome. Name any that was known before treatment in --before, for narrower "
                    "intervals.",
                )
            sample = _Sample(
                binning.codes, binning.layout, experiment.action, self._actions, experiment.clusters
            )

            def fit(place: int) -> _FoldModel:
                rows = np.flatnonzero(np.isin(folds, np.roll(labels, -place - 1)[:taught]))
                return _FoldModel(sample.take(rows), moves[rows], two_parts=usual is not None)

            self._models = []
            for model in each(fit, range(len(labels))):
                self._models.append(model)
                advance(1)
            self.out_of_fold = self._by_fold(binning.codes, folds)
        self._binning = binning.without_rows()

    def __getstate__(self) -> dict[str, Any]:
        return {name: it for name, it in vars(self).items() if name != "out_of_fold"}

    def predict(self, experiment: Experiment, folds: Integers | None = None) -> Predictions:
        """The mean of all the models or, given a fold for each row, the model that left that fold out."""
        codes = self._binning.encode(experiment.table)
        if folds is not None:
            return self._by_fold(codes, folds)
        total = np.zeros((2, self._actions, len(codes)))
        for model in self._models:
            total += model.predict(codes)
        return Predictions(self._usual, *(total / len(self._models)))

    def _by_fold(self, codes: Bytes, folds: Integers) -> Predictions:
        chance, size = np.empty((2, self._actions, len(codes)))
        # No model saw a fold that had no rows in the fit, so any will do for it.
        places = np.searchsorted(self._labels, folds) % len(self._labels)

        def fill(place: int) -> None:
            rows = np.flatnonzero(places == place)
            chance[:, rows], size[:, rows] = self._models[place].predict(codes.take(rows, axis=0))

        list(each(fill, range(len(self._models))))
        return Predictions(self._usual, chance, size)
