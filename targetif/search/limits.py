"""The user's limits on share and spend, as limits on the training rows."""

from collections.abc import Mapping

import numpy as np

from targetif.errors import UsageError
from targetif.experiment import Experiment, Scores
from targetif.numeric import Booleans, Floats
from targetif.search.optimizer.engine import Lines
from targetif.search.optimizer.problem import Limit
from targetif.search.options import SearchOptions


def limits_of(
    options: SearchOptions, rows: Experiment, whole: Experiment, scores: Scores, allowed: Booleans
) -> tuple[Limit, ...]:
    loads = loads_of(options, rows, scores, allowed)
    return limits_on(options, loads, scores, float(rows.weights.sum()), float(whole.weights.sum()))


def loads_of(
    options: SearchOptions, rows: Experiment, scores: Scores, allowed: Booleans
) -> dict[str, Floats]:
    """What treating each row adds to the "share" and to the "spend", where a search needs to know."""
    loads = {"share": rows.weights * allowed} if options.is_limited or options.frontier else {}
    if options.budget is not None:
        loads["spend"] = (scores.costs[1:] * loads["share"]).T
    return loads


def limits_on(
    options: SearchOptions, loads: Mapping[str, Lines], scores: Scores, weight: float, whole_weight: float
) -> tuple[Limit, ...]:
    """A budget is for all of the experiment's rows, so the training rows get their `weight`'s share of it."""
    limits = []
    if options.max_share is not None or options.min_share is not None:
        limits.append(share_limit(loads["share"], weight, options.min_share, options.max_share))
    if options.budget is not None:
        if not scores.costs[1:].any():
            raise UsageError("--budget limits what treatment costs, so it needs --margin and --cost.")
        own = options.budget * weight / whole_weight
        limits.append(Limit(f"--budget {options.budget:g}", loads["spend"], high=own))
    return tuple(limits)


def share_limit(loads: Lines, weight: float, least: float | None, most: float | None) -> Limit:
    ends = [f"--{end}-share {share:g}" for end, share in (("min", least), ("max", most)) if share is not None]
    low, high = -np.inf if least is None else least * weight, np.inf if most is None else most * weight
    return Limit(" with ".join(ends), loads, low, high)
