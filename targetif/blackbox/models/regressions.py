"""The boosted doubly robust learner, and the user's own models."""

from typing import Any

import numpy as np

from targetif.blackbox.learner import fit_estimator, predict, side_by_side
from targetif.blackbox.models.task import FOLDS, Fitted, Predict, Task
from targetif.errors import UsageError
from targetif.numeric import Floats


def boosted(task: Task) -> Fitted:
    return _learned(task, None, task.precision)


def _learned(task: Task, base: Any, weights: Floats) -> Fitted:
    """The doubly robust learner: a regression of each row's doubly robust gain on its terms."""

    def fit(fold: int) -> Predict:
        rows = task.folds != fold
        model = fit_estimator(
            base, task.inputs.raw[rows], task.gains[rows], weights[rows], task.seed_of(fold)
        )
        return lambda inputs: predict(model, inputs.raw)

    return task.averaged(side_by_side(fit, range(FOLDS), task.inputs.raw.nbytes))


def own_model(model: Any, task: Task) -> Fitted:
    """A scikit-learn regressor, as the base of the doubly robust learner, or else a function.

    The function takes the matrix, who was treated and each row's reward. It returns a function from a matrix
    to a predicted gain, or a yes/no decision, for each row.
    """
    if hasattr(model, "fit"):
        return _learned(task, model() if isinstance(model, type) else model, task.rows.weights)

    def fit(fold: int) -> Predict:
        rows = task.folds != fold
        fitted = model(task.inputs.raw[rows], task.rows.treated[rows], task.rows.payoff.reward[rows])
        return lambda inputs: _signed(fitted(inputs.raw), len(inputs.raw))

    # A user's function need not be safe to call from several threads.
    return task.averaged(map(fit, range(FOLDS)))


def _signed(predictions: Any, rows: int) -> Floats:
    """Decisions become votes of -1 and 1, so that their average is above 0 where most folds target."""
    values = np.asarray(predictions, np.float64).ravel()
    if len(values) != rows:
        raise UsageError(f"it gave {len(values):,} predictions for {rows:,} rows")
    return 2 * values - 1 if np.isin(values, (0, 1)).all() else values
