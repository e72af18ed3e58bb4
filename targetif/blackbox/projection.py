"""The ex post sentence: the one that best imitates given decisions, such as a black box's.

Disagreeing on a row loses the size of its gain, so the loss is sum |gain| x 1{sentence != decision}. That is
least where sum (2 decision - 1) |gain| x sentence is greatest, which is the optimizer's own problem.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from targetif.errors import UsageError
from targetif.experiment import Estimate, Experiment
from targetif.experiment.intervals import LEVEL
from targetif.numeric import Booleans, Floats
from targetif.policy import Policy
from targetif.search.options import SearchOptions
from targetif.search.resampling import Bootstrap, bootstrap, extra_copies
from targetif.search.selection import PLAIN, WITH_XOR, choose, fit
from targetif.search.training import Training, arranged, decide, train

_MOST_CANDIDATES = 400
_LOSS_STREAM = 4


@dataclass(frozen=True)
class Projection:
    """`agreement` and `loss` (per customer) are on the rows that the sentence was fitted to."""

    policy: Policy
    agreement: float
    loss: float
    proven_optimal: bool
    """Whether no sentence of that length, over the searched candidates, has a lower loss."""
    loss_bounds: Estimate | None
    bootstrap: Bootstrap | None
    """With `bootstrap` draws, bounds on the loss and on the gains that hold for every sentence at once."""
    training: Training = field(repr=False, compare=False)
    """The candidates and the imitation gains, for searching other lengths."""


def project(
    decisions: ArrayLike,
    rows: Experiment,
    whole: Experiment | None = None,
    options: SearchOptions | None = None,
    announce: Callable[[str], None] = lambda message: None,
) -> Projection:
    """The sentence closest to one yes/no decision for each of `rows`, which are part of `whole`.

    The model behind the decisions should have been fitted to other rows, and the sentence judged on a third
    set. Without `options.clauses`, cross-validation chooses the length.
    """
    imitated = np.asarray(decisions, bool)
    if imitated.shape != (len(rows),):
        raise UsageError(f"expected one decision for each of {len(rows):,} rows, not shape {imitated.shape}")
    options = (options or SearchOptions()).with_preset()
    if options.scores == "auto":
        options = replace(options, scores="dr", operators=options.operators or PLAIN)
    training = train(rows, rows if whole is None else whole, options)
    stakes = np.abs(training.scores.gains) * training.allowed
    gains = np.where(imitated, stakes, -stakes)

    # Columns are screened on what they say of the decisions, which is not what they say of the gains.
    pool = training.whole_pool
    if len(pool) > _MOST_CANDIDATES and options.method in ("auto", "beam"):
        pool = pool.screened(pool.strengths(imitated.astype(np.float64), rows.weights), _MOST_CANDIDATES)
    if pool is not training.pool:
        training = replace(training, pool=pool, optimizer=arranged(pool, options))
    training = replace(training, gains=gains)

    found = fit(training, choose(training, options), options)
    policy = training.policy(found.sentence)
    targeted = decide(policy, rows)
    stakes /= rows.weights.sum()
    loss = float(stakes @ (targeted != imitated))
    gain_bounds = loss_bounds = None
    if options.bootstrap:
        gain_bounds = bootstrap(training, targeted, options, announce)
        reach = _loss_reach(training, stakes, imitated, options)
        loss_bounds = Estimate(loss, max(loss - reach, 0.0), loss + reach)
    agreement = float(np.average(targeted == (imitated & training.allowed), weights=rows.weights))
    return Projection(policy, agreement, loss, found.proven_optimal, loss_bounds, gain_bounds, training)


def _loss_reach(training: Training, stakes: Floats, imitated: Booleans, options: SearchOptions) -> float:
    """The bootstrap's 95% quantile of the largest error in the loss, over every sentence of the class."""
    rows, optimizer = training.rows, training.whole_optimizer(options)
    # The error in the loss of targeting no one, and of targeting everyone.
    blankets = []

    def errors() -> Iterator[Floats]:
        for extra in extra_copies(rows, options.bootstrap, [options.seed, _LOSS_STREAM]):
            error = extra * stakes
            blankets.append((error @ imitated, error @ ~imitated))
            yield np.where(imitated, error, -error)

    highest = optimizer.maxima(
        errors(), options.most_clauses, WITH_XOR if "xor" in options.connectives else PLAIN
    )
    # The class holds each sentence's complement, so one search gives the error's least and greatest value.
    nobody, everyone = np.transpose(blankets)
    return float(np.quantile(np.maximum(highest - nobody, highest + everyone), LEVEL, method="higher"))
