"""Fitting the black boxes and choosing the best. No outcome outside the training rows is read here."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from targetif.blackbox.lineup import Fit
from targetif.blackbox.models.task import Task
from targetif.errors import ExperimentError, LimitError, TargetifError
from targetif.experiment import Experiment
from targetif.numeric import Booleans, Floats
from targetif.progress import stage
from targetif.search.optimizer.problem import Limit
from targetif.words import listed


@dataclass
class Contest:
    """By name: each black box's decisions for all rows and its validation gain, or else why it failed.

    `validated` holds, for each training row that validates, the decision of a fit that never saw it.
    """

    decisions: dict[str, Booleans] = field(default_factory=dict)
    validated: dict[str, Booleans] = field(default_factory=dict)
    validation: dict[str, float] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    @property
    def best(self) -> str:
        return max(self.validation, key=self.validation.__getitem__)

    @contextmanager
    def attempt(self, name: str) -> Iterator[None]:
        """Whatever stops one model, the others are still worth reporting."""
        try:
            with stage(name):
                yield
        except Exception as error:
            kind = [] if isinstance(error, TargetifError) else [type(error).__name__]
            self.failures[name] = ": ".join([*kind, *str(error).strip().splitlines()[:1]])


def hold_contest(
    task: Task,
    fits: Mapping[str, Fit],
    given: Mapping[str, Booleans],
    whole: Experiment,
    training: Booleans,
    allowed: Booleans,
    limits: Sequence[Limit],
) -> Contest:
    """`training` marks the task's rows among `whole`, and `allowed` those that no `Never` rule excludes."""
    contest, inputs = Contest(), task.inputs_of(whole)
    weights = task.rows.weights * task.validating
    scale = task.validating / task.validating.mean()
    validation_limits = [Limit(it.name, np.ravel(it.loads) * scale, it.low, it.high) for it in limits]

    def enter(name: str, decisions: Booleans, validated: Booleans) -> None:
        contest.decisions[name], contest.validated[name] = decisions & allowed, validated & allowed[training]
        contest.validation[name] = float(np.average(task.gains * contest.validated[name], weights=weights))

    with stage("Fitting the black boxes", len(fits)) as advance:
        for name, fit in fits.items():
            with contest.attempt(name):
                model = fit(task)
                predicted = model.predict(inputs)
                if not (np.isfinite(predicted).all() and np.isfinite(model.validation).all()):
                    raise ValueError("some of its predictions are not numbers")
                validated = model.validation > cutoff(model.validation, validation_limits)
                enter(name, predicted > cutoff(predicted[training], limits), validated)
            advance(1)
    for name, decisions in given.items():
        with contest.attempt(name):
            require_within(decisions[training], limits)
            enter(name, decisions, decisions[training])
    if not contest.decisions:
        causes = "".join(f"\n  {name}: {cause}" for name, cause in contest.failures.items())
        raise ExperimentError(f"no black box could be fitted:{causes}")
    return contest


def cutoff(predicted: Floats, limits: Sequence[Limit]) -> float:
    """The level nearest 0 such that targeting the rows predicted above it keeps every limit."""
    if not limits:
        return 0.0
    order = np.argsort(predicted)
    levels = np.unique(np.append(predicted, [0.0, np.nextafter(predicted.min(), -np.inf)]))
    untargeted, kept = np.searchsorted(predicted[order], levels, side="right"), np.ones(len(levels), bool)
    for limit in limits:
        totals = np.append(np.cumsum(np.ravel(limit.loads)[order][::-1])[::-1], 0)[untargeted]
        kept &= _within(totals, limit)
    if not kept.any():
        raise LimitError(
            f"No cut in its ranking of the customers meets {listed([it.name for it in limits])}."
        )
    return float(levels[kept][np.abs(levels[kept]).argmin()])


def require_within(decisions: Booleans, limits: Sequence[Limit]) -> None:
    if broken := [it.name for it in limits if not _within(np.ravel(it.loads) @ decisions, it)]:
        raise LimitError(f"It breaks {listed(broken)} on the training rows.")


def _within(totals: Floats, limit: Limit) -> Booleans:
    rounding = 1e-9 * np.abs(np.ravel(limit.loads)).sum()
    return np.asarray((totals >= limit.low - rounding) & (totals <= limit.high + rounding))
