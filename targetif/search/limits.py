"""The user's limits on share and spend, as limits on the training rows."""

import numpy as np

from targetif.errors import UsageError
from targetif.experiment import Experiment, Scores
from targetif.numeric import Booleans
from targetif.search.optimizer.problem import Limit
from targetif.search.options import SearchOptions


def limits_of(
    options: SearchOptions, rows: Experiment, whole: Experiment, scores: Scores, allowed: Booleans
) -> tuple[Limit, ...]:
    """A budget is for all of the experiment's rows, so the training rows get their share of it."""
    limits = []
    if options.max_share is not None or options.min_share is not None:
        limits.append(share_limit(rows, allowed, options.min_share, options.max_share))
    if options.budget is not None:
        if not scores.costs[1:].any():
            raise UsageError("--budget limits what treatment costs, so it needs --margin and --cost.")
        costs = (scores.costs[1:] * rows.weights * allowed).T
        own = options.budget * rows.weights.sum() / whole.weights.sum()
        limits.append(Limit(f"--budget {options.budget:g}", costs, high=own))
    return tuple(limits)


def share_limit(rows: Experiment, allowed: Booleans, least: float | None, most: float | None) -> Limit:
    ends = [f"--{end}-share {share:g}" for end, share in (("min", least), ("max", most)) if share is not None]
    total = float(rows.weights.sum())
    low, high = -np.inf if least is None else least * total, np.inf if most is None else most * total
    return Limit(" with ".join(ends), rows.weights * allowed, low, high)
