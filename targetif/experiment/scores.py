"""Unbiased scores: for each row, an estimate of what it would earn under each action."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from targetif.errors import UsageError
from targetif.experiment.arrays import Keys, own, row_numbers, taken_arrays
from targetif.experiment.experiment import Experiment
from targetif.experiment.intervals import Noise
from targetif.experiment.outcomes import OutcomeModels, Predictions
from targetif.experiment.splits import assign_folds
from targetif.experiment.tallies import sums_by
from targetif.experiment.whole import Whole
from targetif.numeric import Booleans, Floats, Integers

Method: TypeAlias = Literal["auto", "dr", "ipw"]

METHOD_NAMES = {"dr": "doubly robust", "ipw": "inverse propensity weighted"}


@dataclass(frozen=True, eq=False)
class Scores:
    """One score per row and action, already multiplied by the row's weight. Higher is better.

    `by_action`, `chances` and `costs` are (actions, rows), with the control first. `best_offer` is the one
    that earns most on the rows that the scores were fitted to. The other fields are what an interval needs.
    `residuals` are rewards less their predictions, `eventful`
    marks the rows whose outcome is not the usual one, and `noise` describes the training rows' residuals.
    """

    by_action: Floats
    action: Integers
    chances: Floats
    costs: Floats
    actions: tuple[str, ...]
    best_offer: int
    weights: Floats
    clusters: Integers | None
    cluster_keys: Keys | None
    residuals: Floats
    eventful: Booleans
    noise: Noise
    method: Literal["dr", "ipw"]
    unit: str
    lower_is_better: bool
    predictions: Predictions | None = None
    models: OutcomeModels | None = field(default=None, repr=False)

    def __len__(self) -> int:
        return len(self.action)

    @property
    def untreated(self) -> Floats:
        return np.asarray(self.by_action[0])

    @property
    def treated(self) -> Floats:
        return np.asarray(self.by_action[self.best_offer])

    @cached_property
    def gains(self) -> Floats:
        """Against the control: one for each row, or (rows, offers) if there are several offers."""
        gains = self.by_action[1:] - self.untreated
        return np.asarray(gains[0] if len(gains) == 1 else gains.T)

    def take(self, rows: ArrayLike) -> Scores:
        taken = taken_arrays(self, rows := row_numbers(rows))
        taken.pop("gains", None)
        return replace(self, **taken, predictions=self.predictions and self.predictions.take(rows))

    def on(self, holdout: Experiment) -> Scores:
        """Score other rows in the same way, fitting nothing to them."""
        predictions = None if self.models is None else self.models.predict(holdout)
        scores = scores_from(holdout, predictions)
        return replace(scores, best_offer=self.best_offer, noise=self.noise, models=self.models)

    def versus(self, experiment: Experiment, arm: int) -> Scores:
        """The scores of `experiment.versus(arm)`, from the same models."""
        return scores_from(experiment.versus(arm), self.predictions and self.predictions.of_actions([0, arm]))


def score(
    experiment: Experiment,
    method: Method = "auto",
    *,
    seed: int = 0,
    folds: ArrayLike | None = None,
    columns: Sequence[str] | None = None,
) -> Scores:
    """Score every row by inverse propensity weighting, or doubly robustly ("dr", which "auto" means).

    Outcome models read `columns` (default: the features) and are cross-fitted over `folds`, one label a row
    (default: five folds drawn from `seed`).
    """
    require_scorable(experiment, method)
    if method == "ipw":
        return scores_from(experiment, None)
    folds = assign_folds(experiment, seed=seed) if folds is None else np.asarray(folds)
    if folds.shape != (len(experiment),) or len(np.unique(folds)) < 2:
        raise UsageError(f"Folds must label each of the {len(experiment):,} rows, with two labels or more")
    models = OutcomeModels(experiment, folds, experiment.features if columns is None else columns)
    return replace(scores_from(experiment, models.out_of_fold), models=models)


class Scorer:
    """Scores the parts of an experiment, with outcome models that are fitted to its sample.

    A row's fold follows from its key, so a row of the sample is still scored by a model that never saw it.
    A part must hold `columns`. The best offer is the one whose arm earns most.
    """

    def __init__(
        self,
        experiment: Whole,
        method: Method = "auto",
        *,
        seed: int = 0,
        columns: Sequence[str] | None = None,
    ) -> None:
        require_scorable(experiment, method)
        sample, self._seed = experiment.sample, seed
        self.method: Literal["dr", "ipw"] = "ipw" if method == "ipw" else "dr"
        self.columns = () if method == "ipw" else tuple(sample.features if columns is None else columns)
        self._models = None
        if method != "ipw":
            self._models = OutcomeModels(sample, assign_folds(sample, seed=seed), self.columns)
        matters = method == "ipw" or sample.offers > 1 or sample.payoff.redemption.any()
        weights, rewards, buyers = (experiment if matters else sample).add_up(
            _arm_totals, doing="Averaging the arms"
        )
        self._baseline = _Baseline(rewards / weights, buyers / weights, np.median(sample.payoff.outcome))
        self.best_offer = 1 + int((rewards if method == "ipw" else rewards / weights)[1:].argmax())
        self._noise = self(sample).noise

    def __call__(self, part: Experiment) -> Scores:
        """For rows of the experiment itself."""
        return self._scores(part, assign_folds(part, seed=self._seed) if self._models else None)

    def on(self, holdout: Experiment) -> Scores:
        """For other rows."""
        return replace(self._scores(holdout, None), noise=self._noise)

    def _scores(self, part: Experiment, folds: Integers | None) -> Scores:
        predictions = None if self._models is None else self._models.predict(part, folds)
        scores = scores_from(part, predictions, baseline=self._baseline)
        return replace(scores, best_offer=self.best_offer, models=self._models)


@dataclass(frozen=True)
class _Baseline:
    """What a part cannot tell: each action's mean reward and share of buyers, and the usual outcome."""

    reward: Floats
    buying: Floats
    usual: float


def arm_totals(
    experiment: Experiment, *values: Floats | Booleans, groups: Integers | None = None, count: int = 1
) -> Floats:
    """(2 + values, groups x actions): rows, weight and each of `values`, had all been given each action."""
    action, actions = experiment.action, experiment.offers + 1
    weights = experiment.weights / own(experiment.chances, action)
    cells = action if groups is None else groups * actions + action
    return sums_by(cells, count * actions, weights, *(weights * it for it in values))


def arm_means(experiment: Experiment, values: Floats | Booleans) -> Floats:
    """The mean of `values` had everyone been given each action."""
    _, weights, totals = arm_totals(experiment, values)
    return np.asarray(totals / np.where(weights > 0, weights, 1))


def _arm_totals(part: Experiment) -> Floats:
    return arm_totals(part, part.payoff.reward, part.outcome > 0)[1:]


def require_scorable(experiment: Whole, method: str) -> None:
    if method not in ("auto", *METHOD_NAMES):
        raise UsageError(f"--scores must be auto, dr or ipw, not {method!r}")
    experiment.require_every_offer("rows", "Collect more rows, or leave that arm out.")


def scores_from(
    experiment: Experiment,
    predictions: Predictions | None,
    expected: Floats | None = None,
    baseline: _Baseline | None = None,
) -> Scores:
    """score[a] = expected[a] + 1{arm is a} (reward - expected[a]) / P(a). Expecting zero gives IPW."""
    payoff, action, chances = experiment.payoff, experiment.action, experiment.chances
    if predictions is not None and predictions.usual == 0:
        buying = predictions.chance
    elif payoff.redemption.any():
        buying = (baseline.buying if baseline else arm_means(experiment, experiment.outcome > 0))[:, None]
    else:
        buying = np.zeros(1)
    if predictions is not None:
        expected = payoff.expected(predictions.outcome, buying)
    if expected is None:
        by_action, surprise = np.zeros(chances.shape), payoff.reward
        residuals = surprise - (baseline.reward if baseline else arm_means(experiment, surprise))[action]
    else:
        by_action = np.array(expected, copy=True if predictions is None else None, order="C")
        surprise = residuals = payoff.reward - own(expected, action)
    for number, (line, chance) in enumerate(zip(by_action, chances, strict=True)):
        line += (action == number) * surprise / chance
    by_action *= experiment.weights
    return Scores(
        by_action=by_action,
        action=action,
        chances=chances,
        costs=payoff.costs(buying),
        actions=experiment.actions,
        best_offer=1 + int(by_action[1:].sum(axis=1).argmax()),
        weights=experiment.weights,
        clusters=experiment.clusters,
        cluster_keys=experiment.cluster_keys,
        residuals=residuals,
        eventful=payoff.outcome != (baseline.usual if baseline else np.median(payoff.outcome)),
        noise=Noise.of(residuals),
        method="ipw" if expected is None else "dr",
        unit=experiment.unit,
        lower_is_better=experiment.goal == "minimize" and not payoff.is_profit,
        predictions=predictions,
    )
