"""From predicted outcomes to each customer's best arm, at the experiment's prices."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from targetif.blackbox.encoding import Matrix
from targetif.blackbox.learner import fit_estimator, predict
from targetif.experiment.payoff import Payoff
from targetif.numeric import Floats
from targetif.uplift.model import UpliftModel
from targetif.uplift.sample import Sample


@dataclass(frozen=True)
class Decider:
    """`buyers` predicts, for each arm, the chance of a purchase. Only a redemption cost needs it."""

    model: UpliftModel
    buyers: tuple[Any, ...]

    @classmethod
    def of(cls, model: UpliftModel, sample: Sample, seed: int) -> Decider:
        rows = sample.rows
        arms = (
            [rows.action == arm for arm in range(len(rows.actions))] if rows.payoff.redemption.any() else []
        )
        bought = (rows.outcome > 0) * 1.0
        return cls(model, tuple(fit_estimator(None, sample.matrix[it], bought[it], seed=seed) for it in arms))

    def gains(self, matrix: Matrix, payoff: Payoff) -> Floats:
        """Each treatment's predicted gain over control, (treatments, rows)."""
        if not payoff.is_profit:
            return self.model.effects(matrix)
        buying = np.clip([predict(it, matrix) for it in self.buyers] or 0.0, 0, 1)
        margin, effects = payoff.margin, self.model.effects(matrix)
        # Where the arms share a margin the untreated outcome cancels, and its rounding would break ties.
        same = (margin == margin[0]).all()
        untreated = payoff.expected(np.zeros(len(matrix)) if same else self.model.outcomes(matrix)[0], buying)
        return np.asarray(margin[1:] * effects + (untreated[1:] - untreated[0]))
