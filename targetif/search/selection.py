"""How many clauses a sentence deserves, which operators it may use, and the best sentence of that kind."""

from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from targetif.compiler.sentence_shapes import MOST_CLAUSES, SHAPES, checked_operators
from targetif.numeric import Floats
from targetif.progress import listening, stage
from targetif.search.optimizer.driver import Found
from targetif.search.optimizer.exact import MOST_CLAUSES_WITH_ARMS
from targetif.search.optimizer.sentence import Operator, Plan
from targetif.search.options import SearchOptions
from targetif.search.partitions import Spread
from targetif.search.training import Fold, Training

PLAIN: tuple[Operator, ...] = ("and", "or")

# A clause must add this share of what targeting adds to the better blanket policy, and this share of the
# average gain's standard error. An xor, which few people read easily, counts as this many more clauses.
_LEAST_SHARE, _LEAST_ERRORS, _XOR_CLAUSES = 0.01, 0.02, 4
# To beat a blanket policy, a whole sentence must add this many standard errors more.
_ENTRY_ERRORS = 0.15
_FOLDS = 5
# A list of rules for several offers needs this many clauses to say any tree of depth 2.
_CLAUSES_WITH_OFFERS = 4
# Estimated seconds of one core. Where nobody asked for a length, a proof of four or five clauses is worth
# this many. The estimate leaves out trying the many forms of five.
_PROOF_PATIENCE = {4: 1.0, 5: 0.2}
# Exact search of a length on the path is worth the first; the second if a length or a proof was asked for.
_PATH_PATIENCE, _ASKED_PATH_PATIENCE = 0.1, 3.0


class Choice(NamedTuple):
    """The class to search: sentences of at most `clauses` clauses joined by `operators`."""

    clauses: int
    operators: tuple[Operator, ...]
    path: list[Plan | None]
    """A good policy of at most 0, 1, 2... clauses, up to the most considered, if one kept the limits."""


def choose(training: Training, options: SearchOptions, most: int | None = None) -> Choice:
    """Choose how many clauses, up to `most`, and which operators to search. Zero means everyone or no one.

    Unbiased gains flatter every added clause, so each option is valued by cross-validation, unless the user
    fixed the length. Denoised gains are a forecast for new customers, and value each option themselves.
    """
    optimizer, denoised = training.optimizer, training.evidence is not None
    if most is None:
        several = training.rows.offers > 1 and options.clauses is None
        with_offers = MOST_CLAUSES_WITH_ARMS if options.method == "exact" else _CLAUSES_WITH_OFFERS
        most = with_offers if several else options.most_clauses
    raw_and_fixed = not denoised and options.clauses is not None
    plain, with_xor = (default_operators(training.rows.offers, xor=xor) for xor in (False, True))
    if options.operators or raw_and_fixed:
        classes = [options.joins if options.operators else with_xor]
    else:  # With room, groups or a list of rules say what xor says.
        classes = [plain] if most >= MOST_CLAUSES - (training.rows.offers > 1) else [plain, with_xor]
    is_asked = options.method == "exact" or options.clauses is not None
    patience = (_ASKED_PATH_PATIENCE if is_asked else _PATH_PATIENCE) / (1 if denoised else 1 + _FOLDS)
    search = partial(
        optimizer.path, limits=training.limits, greedy=options.method == "greedy", patience=patience
    )

    def paths(gains: Spread) -> list[list[Plan | None]]:
        return optimizer.each(lambda operators: search(gains, most, operators), classes)

    def values(found: list[list[Plan | None]], gains: Spread) -> Floats:
        plans = [plan for path in found for plan in path]
        worth = optimizer.each(lambda plan: optimizer.value(plan, gains) if plan else -np.inf, plans)
        return np.reshape(worth, (len(found), -1))

    def searched(fold: Fold | None) -> Any:
        """A fold's held-out gain from the best policy of each length; with no fold, all rows' policies."""
        result = paths(training.gains) if fold is None else values(paths(fold.without), fold.within)
        advance(1)
        return result

    folds = [] if denoised or raw_and_fixed or most == 0 else training.folds(_FOLDS, options.seed)
    with stage("Choosing the length", 1 if folds == [] else 1 + _FOLDS) as advance, listening(None):
        # The search of all the rows is one more task, so that it can share its passes with the folds'.
        found, *by_fold = optimizer.each(searched, chain([None], folds))
        if raw_and_fixed or most == 0:
            return Choice(most, classes[0], found[0])
        worth = values(found, training.gains) if denoised else np.sum(by_fold, axis=0)
    if worth.max() == -np.inf:
        return Choice(most, classes[-1], found[-1])
    lengths = np.arange(most + 1) + _XOR_CLAUSES * np.arange(len(classes))[:, None]
    merit = worth - price_of_a_clause(training, worth) * lengths
    if not training.limits and training.between is None:
        merit[:, 1:] -= _ENTRY_ERRORS * training.standard_error * training.size
    kind, clauses = np.unravel_index(merit.argmax(), merit.shape)
    return Choice(int(clauses), classes[kind], found[kind])


def default_operators(offers: int, *, xor: bool = False) -> tuple[Operator, ...]:
    """The operators of a search that was given none. Several offers' rules need no groups."""
    return checked_operators((*PLAIN, *(["xor"] if xor else []), *(SHAPES if offers == 1 else ())))


def price_of_a_clause(training: Training, worth: Floats) -> float:
    """The least gain that justifies another clause, given policies' gains (`worth`) from the simplest up."""
    possible = worth[worth > -np.inf]
    noise = training.standard_error * training.size
    return float(max(_LEAST_SHARE * (possible.max() - possible[0]), _LEAST_ERRORS * noise))


def fit(training: Training, choice: Choice, options: SearchOptions) -> Found:
    """Find the best sentence of `choice`'s length and operators, proving it optimal if that is quick."""
    method = options.method
    if method == "auto" and options.clauses is None and options.time_limit is None:
        work = training.optimizer.work(choice.clauses) * (1 + len(training.limits))
        is_quick = choice.clauses <= 3 or (
            training.rows.offers == 1 and work <= _PROOF_PATIENCE.get(choice.clauses, 0)
        )
        method = "auto" if is_quick else "beam"
        plan = choice.path[choice.clauses]
        if method == "beam" and plan and training.evidence is not None:
            # Denoised gains have few local optima, so a wider beam finds nothing that the path did not.
            return training.optimizer.unproven(plan, training.gains)
    return training.optimizer.best(
        training.gains, choice.clauses, method, choice.operators, options.time_limit, training.limits
    )
