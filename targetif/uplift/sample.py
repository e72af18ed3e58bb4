"""Rows of an experiment, in the form that learners read."""

from __future__ import annotations

from copy import copy
from dataclasses import dataclass

import numpy as np

from targetif.blackbox.encoding import Encoding, Matrix
from targetif.experiment import Experiment, Scores, score
from targetif.experiment.payoff import Payoff
from targetif.numeric import Booleans, Floats


@dataclass(frozen=True, eq=False)
class Sample:
    """`scores` are doubly robust, and in the outcome's own units whatever the prices."""

    rows: Experiment
    encoding: Encoding
    matrix: Matrix
    scores: Scores

    @classmethod
    def of(cls, rows: Experiment, seed: int = 0) -> Sample:
        encoding = Encoding(rows.table, rows.features)
        return cls(rows, encoding, encoding.encode(rows.table), score(_unpriced(rows), seed=seed))

    def on(self, rows: Experiment) -> Sample:
        """Other rows, read in the same way. Nothing is fitted to them."""
        return Sample(rows, self.encoding, self.encoding.encode(rows.table), self.scores.on(_unpriced(rows)))

    def take(self, rows: Booleans) -> Sample:
        return Sample(self.rows.take(rows), self.encoding, self.matrix[rows], self.scores.take(rows))

    @property
    def gains(self) -> Floats:
        """Each treatment's doubly robust effect, (treatments, rows)."""
        return np.atleast_2d(self.scores.gains.T) / self.scores.weights

    @property
    def balancing_weights(self) -> Floats:
        """Weights that make every arm look like all the rows."""
        action, chances = self.scores.action, self.scores.chances
        return np.asarray(
            self.rows.weights * chances.mean(axis=1)[action] / chances[action, np.arange(len(action))]
        )


def is_yes_no(rows: Experiment) -> bool:
    return bool(np.isin(rows.outcome, (0, 1)).all())


def _unpriced(rows: Experiment) -> Experiment:
    plain = copy(rows)
    plain.payoff = Payoff.plain(rows.payoff.outcome, len(rows.actions))
    return plain
