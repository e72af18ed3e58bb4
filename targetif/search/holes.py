"""Searching one part of a policy while the rest stays as it is."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from targetif.numeric import Floats, Integers
from targetif.search.training import Training


def under(actions: Integers, amounts: ArrayLike) -> Floats:
    """Each row's amount under its action, from one amount for each row, or for each row and offer."""
    by_offer = np.reshape(amounts, (len(actions), -1))
    offers = np.clip(actions - 1, 0, by_offer.shape[1] - 1)
    return np.asarray(by_offer[np.arange(len(actions)), offers] * (actions > 0))


def worth(training: Training, actions: Integers) -> float:
    """The searched gain of these actions, or minus infinity if they break a limit."""
    for limit in training.limits:
        total = under(actions, limit.loads).sum()
        if not limit.low - 1e-12 * abs(total) <= total <= limit.high + 1e-12 * abs(total):
            return -np.inf
    return float(under(actions, training.gains).sum())


def ceiling(training: Training) -> float:
    """The searched gain of giving every row its best action."""
    return float(training.gains.reshape(len(training.rows), -1).max(axis=1, initial=0).sum())


def hole(training: Training, if_true: Integers, if_false: Integers) -> tuple[Training, float]:
    """The search for a sentence that picks between two actions, and the gain if it never holds."""

    def change(amounts: ArrayLike) -> tuple[Floats, float]:
        fixed = under(if_false, amounts)
        return under(if_true, amounts) - fixed, float(fixed.sum())

    limits = []
    for limit in training.limits:
        loads, used = change(limit.loads)
        # Subtracting what the rest uses must not lose a total that meets the limit exactly.
        slack = 1e-12 * abs(used)
        limits.append(
            limit._replace(loads=loads, low=limit.low - used - slack, high=limit.high - used + slack)
        )
    gains, fixed = change(training.gains)
    part = replace(training, gains=gains, limits=tuple(limits), at_stake=lambda gains: change(gains)[0])
    return part, fixed
