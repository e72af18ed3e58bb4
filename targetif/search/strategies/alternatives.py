"""Near-best sentences that are really different: the best that does without each column of the chosen one."""

from typing import NamedTuple

import numpy as np

from targetif.policy import Policy
from targetif.progress import listening, stage
from targetif.search.optimizer.sentence import Plan
from targetif.search.options import SearchOptions
from targetif.search.screening import strengths
from targetif.search.selection import Choice
from targetif.search.training import Training

_MOST_CANDIDATES = 96
_MOST_SHOWN = 3


class RunnerUp(NamedTuple):
    """The best policy found that does not read the column `without`."""

    without: str
    policy: Policy
    kept: float
    """The share that it keeps of what the chosen sentence adds to the better blanket policy."""


def runners_up(training: Training, chosen: Plan, choice: Choice, options: SearchOptions) -> list[RunnerUp]:
    """The best few policies that each avoid one of the chosen plan's columns, best first."""
    pool, gains = training.pool, training.gains
    plans = choice.path[0] or Plan(), chosen
    blanket, value = training.optimizer.each(lambda plan: training.optimizer.value(plan, gains), plans)
    added = value - blanket
    used = dict.fromkeys(pool.candidates[step.clause].column for step in chosen.steps)
    if added <= 0 or len(pool.places) < 2:
        return []
    promise = strengths(pool, training.parts.on_sample(gains))
    promise[[step.clause for step in chosen.steps]] = np.inf

    def source(name: str) -> object:
        """A count and a total of the same events say much the same."""
        own = training.parts.experiment.sample.operands.get(name)
        return (own.events, own.filters, own.window) if own else name

    def without(name: str) -> RunnerUp | None:
        others = [
            place
            for place, candidate in enumerate(pool.candidates)
            if source(candidate.column) != source(name)
        ]
        rest = pool.take(others).screened(promise[others], _MOST_CANDIDATES)
        optimizer = training.parts.optimizer(rest, training.vocabulary, options)
        path = list(filter(None, optimizer.path(gains, chosen.clauses, choice.operators, training.limits)))
        values = optimizer.each(lambda plan: optimizer.value(plan, gains), path)
        shares = {plan: (value - blanket) / added for plan, value in zip(path, values, strict=True)}
        # The shortest sentence that is nearly as good as the longest.
        plan = next((plan for plan in path if shares[plan] >= shares[path[-1]] - 0.02), Plan())
        advance(1)
        return RunnerUp(name, training.policy(plan, rest), shares[plan]) if plan.clauses else None

    runners: dict[Policy, RunnerUp] = {}
    with stage("Looking for other sentences", len(used)) as advance, listening(None):
        for runner in filter(None, training.optimizer.each(without, used)):
            runners.setdefault(runner.policy, runner)
    return sorted(runners.values(), key=lambda runner: -runner.kept)[:_MOST_SHOWN]
