"""The ex post sentence: the one that best imitates given decisions, such as a black box's.

Disagreeing on a row loses the size of its gain, so the loss is sum |gain| x 1{sentence != decision}. That is
least where sum (2 decision - 1) |gain| x sentence is greatest, which is the optimizer's own problem. With
several offers, a row loses the distance between the gains of the two actions.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from targetif.errors import UsageError
from targetif.experiment import Estimate, Experiment, actions_taken
from targetif.experiment.arrays import own
from targetif.experiment.inference.intervals import LEVEL
from targetif.numeric import Booleans, Floats
from targetif.policy import Policy
from targetif.search.assessment import resampling
from targetif.search.optimizer.sentence import Plan
from targetif.search.options import SearchOptions
from targetif.search.partitions import arranged
from targetif.search.selection import choose, default_operators, fit
from targetif.search.training import Training, train

_MOST_CANDIDATES = 400
_LOSS_STREAM = 4


@dataclass(frozen=True)
class Projection:
    """A sentence that imitates given decisions. `agreement` and `loss` (per customer) are in sample."""

    policy: Policy
    agreement: float
    loss: float
    proven_optimal: bool
    """Whether no sentence of that length, over the searched candidates, has a lower loss."""
    loss_bounds: Estimate | None
    bootstrap: resampling.Bootstrap | None
    """With `bootstrap` draws, bounds on the loss and on the gains that hold for every sentence at once."""
    training: Training = field(repr=False, compare=False)
    """The candidates and the imitation gains, for searching other lengths. A pickle leaves them out."""


def project(
    decisions: ArrayLike,
    rows: Experiment,
    whole: Experiment | None = None,
    options: SearchOptions | None = None,
    announce: Callable[[str], None] = lambda message: None,
    *,
    independent: bool = True,
) -> Projection:
    """Find the sentence closest to `decisions`: a yes, a no or an arm for each of `rows`, a part of `whole`.

    The model behind the decisions should have been fitted to other rows, and the sentence judged on a third
    set. Without `options.clauses`, cross-validation chooses the length. The loss gets bounds only if one
    model that is `independent` of all these rows made the decisions.

    >>> age, mailed = np.arange(400) // 2 % 4, np.arange(400) % 2
    >>> table = {"age": age, "mailed": mailed, "sales": np.arange(400) % 7}
    >>> project(age >= 2, targetif.Experiment(table, treatment="mailed", outcome="sales")).policy.sentence
    'Target a customer if age is at least 2.'
    """
    imitated = np.asarray(decisions, np.intp)
    if imitated.shape != (len(rows),):
        raise UsageError(f"expected one decision for each of {len(rows):,} rows, not shape {imitated.shape}")
    options = (options or SearchOptions()).with_preset()
    if options.scores == "auto":
        options = replace(options, scores="dr", operators=options.operators or default_operators(rows.offers))
    training = train(rows, rows if whole is None else whole, options)
    by_action = training.scores.by_action * training.allowed
    losses = np.abs(by_action - own(by_action, imitated))
    gains = np.ascontiguousarray((losses[0] - losses[1:]).T).reshape(training.scores.gains.shape)

    # Columns are screened on what they say of the decisions, which is not what they say of the gains.
    pool = training.whole_pool
    if len(pool) > _MOST_CANDIDATES and options.method in ("auto", "beam"):
        strengths = [pool.strengths(1.0 * (imitated == arm), rows.weights) for arm in range(1, len(losses))]
        pool = pool.screened(np.max(strengths, axis=0), _MOST_CANDIDATES)
    if pool is not training.pool:
        training = replace(training, pool=pool, optimizer=arranged(pool, options))
    training = replace(training, gains=gains)

    found = fit(training, choose(training, options), options)
    policy = training.policy(found.plan)
    actions = actions_taken(policy.document, rows)
    loss = float(own(losses, actions).sum() / rows.weights.sum())
    gain_bounds = loss_bounds = None
    if options.bootstrap:
        gain_bounds = resampling.bootstrap(training, found.plan, options, announce)
    if options.bootstrap and independent:
        stakes = losses.sum(axis=0) / rows.weights.sum()
        reach = _loss_reach(training, found.plan, stakes, imitated > 0, options)
        loss_bounds = Estimate(loss, max(loss - reach, 0.0), loss + reach)
    agreement = float(np.average(actions == imitated * training.allowed, weights=rows.weights))
    return Projection(policy, agreement, loss, found.proven_optimal, loss_bounds, gain_bounds, training)


def _loss_reach(
    training: Training, plan: Plan, stakes: Floats, imitated: Booleans, options: SearchOptions
) -> float:
    """The bootstrap 95% margin of error of the imitation loss, valid for all sentences at once.

    `stakes` is what disagreeing on each row loses, and `imitated` marks the rows that the model targets.
    """
    if (drawn := resampling.drawn_class(training, plan, options)) is None:
        return resampling.union_reach(training, options, stakes)
    rows, (optimizer, clauses) = training.rows, drawn
    # The error in the loss of targeting no one, and of targeting everyone.
    blankets = []

    def errors() -> Iterator[Floats]:
        for extra in resampling.extra_copies(rows, options.bootstrap, [options.seed, _LOSS_STREAM]):
            error = extra * stakes
            blankets.append((error @ imitated, error @ ~imitated))
            yield np.where(imitated, error, -error)

    highest = optimizer.maxima(errors(), clauses, resampling.drawn_operators(options))
    # The class holds each sentence's complement, so one search gives the error's least and greatest value.
    nobody, everyone = np.transpose(blankets)
    return float(np.quantile(np.maximum(highest - nobody, highest + everyone), LEVEL, method="higher"))
