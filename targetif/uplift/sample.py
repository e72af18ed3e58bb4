"""Rows of an experiment, in the form that learners read."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from targetif.blackbox.categories import Categories
from targetif.blackbox.encoding import Encoding, Matrix
from targetif.experiment import Experiment, Scores, assign_folds, score
from targetif.experiment.payoff import Payoff
from targetif.numeric import Booleans, Floats


@dataclass(frozen=True, eq=False)
class Sample:
    """`scores` are doubly robust, and in the outcome's own units whatever the prices."""

    rows: Experiment
    encoding: Encoding
    matrix: Matrix
    scores: Scores
    gains: Floats
    """Each treatment's doubly robust effect, (treatments, rows), less the noise of levels' outcomes."""
    seed: int = 0

    @classmethod
    def of(cls, rows: Experiment, seed: int = 0, codes: Sequence[str] = ()) -> Sample:
        encoding = Encoding(rows.table, rows.features, codes)
        scores = score(_unpriced(rows), seed=seed)
        sample = cls(rows, encoding, encoding.encode(rows.table), scores, _gains(scores), seed)
        return sample._with_means(encoding.columns)

    def on(self, rows: Experiment) -> Sample:
        """Other rows, read in the same way. Nothing is fitted to them."""
        return self._reading(rows, self.scores.on(_unpriced(rows)))

    def _reading(self, rows: Experiment, scores: Scores) -> Sample:
        return Sample(rows, self.encoding, self.encoding.encode(rows.table), scores, _gains(scores))

    def take(self, rows: Booleans) -> Sample:
        """Some of the rows, with level means of their own."""
        part = Sample(
            self.rows.take(rows),
            self.encoding,
            self.matrix[rows],
            self.scores.take(rows),
            self.gains[:, rows],
            self.seed,
        )
        columns = list(dict.fromkeys(it.category.column for it in self.encoding.means))
        return part._with_means(columns) if columns else part

    def split(self, rows: Booleans) -> tuple[Sample, Sample]:
        """These rows to learn from, and the others as those would read them."""
        part = self.take(rows)
        return part, part._reading(self.rows.take(~rows), self.scores.take(~rows))

    def _with_means(self, columns: Sequence[str]) -> Sample:
        rows = self.rows
        categories = Categories(rows, columns, assign_folds(rows, seed=self.seed))
        plain = self.encoding.with_means(self.matrix, [])[1]
        found, gains = list(categories.terms("outcome", rows.outcome, rows.weights)), []
        for name, line, leverage in zip(rows.actions[1:], self.gains, leverages(rows), strict=True):
            gains.append(categories.steadied(line, leverage, rows.weights))
            found += categories.terms(f"effect of {name}", gains[-1], rows.weights)
            found += [it[:2] for it in categories.crossings(name, gains[-1], rows.weights, plain)]
        encoding, matrix = self.encoding.with_means(plain, found)
        return replace(self, encoding=encoding, matrix=matrix, gains=np.array(gains))

    @property
    def balancing_weights(self) -> Floats:
        """Weights that make every arm look like all the rows."""
        action, chances = self.scores.action, self.scores.chances
        return np.asarray(
            self.rows.weights * chances.mean(axis=1)[action] / chances[action, np.arange(len(action))]
        )


def _gains(scores: Scores) -> Floats:
    return np.atleast_2d(scores.gains.T) / scores.weights


def leverages(rows: Experiment) -> Floats:
    """What a unit of each row's outcome adds to each treatment's gain, as (treatments, rows)."""
    inverse = (rows.action == np.arange(len(rows.actions))[:, None]) / rows.chances
    return np.asarray(inverse[1:] - inverse[0])


def is_yes_no(rows: Experiment) -> bool:
    return bool(np.isin(rows.outcome, (0, 1)).all())


def _unpriced(rows: Experiment) -> Experiment:
    plain = copy(rows)
    plain.payoff = Payoff.plain(rows.payoff.outcome, len(rows.actions))
    return plain
