"""The prior odds that a term shapes the effect, before the difference between the arms is seen.

The outcome pooled over the arms informs them: where customers differ in what they do, they are likelier to
differ in how they respond.
"""

from collections.abc import Sequence
from decimal import Decimal
from math import log

import numpy as np
from scipy.special import expit, log_ndtr

from targetif.numeric import Floats
from targetif.search.candidates.categories import level_of
from targetif.search.candidates.pool import Pool
from targetif.search.denoise.averaging import log_bayes_factor
from targetif.search.denoise.terms import centred
from targetif.search.optimizer.sentence import Sentence

# The prior variance of a step, as the squared z-score that it would have on half of the rows. The data raise
# the first where a term is stronger than that; the second is for the pooled outcome.
STRENGTH, _POOLED_STRENGTH, GREATEST_STRENGTH = 25.0, 8.0, 1e4
RIDGES = 0.25 / STRENGTH, 0.25 / _POOLED_STRENGTH
# Extra log odds for the model with no terms, in which the effect is the same for all; and the same
# for an effect that may well be none at all.
SAME_FOR_ALL = 3.0, 5.0
# Neighbouring cuts are nearly one clause, so a pool counts as this many times smaller.
_NEIGHBOURS = 4.0
# The log number of ways to split the rows with one, two and three given clauses, tempered likewise.
_LOG_SHAPES = (0.0, 0.55, 1.35)
# A trend's odds are this many in the number of candidates; the one along the predicted outcome has its own.
_TREND_CLAUSES, _BASELINE_ODDS = 30.0, 0.25
# The odds of a bend in a column, and of a product of two, as a share of those of their trends.
_BEND, _PRODUCT = 0.3, 0.3
# The odds of a step on one number of a column, as a share of a cut's. Most such columns are quantities.
_CODE = 0.15
# The share of the prior that goes to the columns, and to the sentences, that predict the pooled outcome.
_FOLLOWING = 0.6


def of_trends(pool: Pool, leanings: dict[str, float], products: Sequence[tuple[str, str]]) -> list[float]:
    """The log odds of each column's trend, then each one's bend, the predicted outcome and the `products`."""
    odds = log(min(_TREND_CLAUSES / pool.considered, _BASELINE_ODDS))
    straight = {name: odds + leanings[name] for name in pool.ordered_cuts}
    bent = [own + log(_BEND) for own in straight.values()]
    paired = [straight[one] + straight[other] + log(_PRODUCT) for one, other in products]
    return [*straight.values(), *bent, log(_BASELINE_ODDS), *paired]


def of_step(sentence: Sentence, pool: Pool, leanings: dict[str, float]) -> float:
    """The log odds that the effect jumps on a sentence's rows. Lengths are about equally likely."""
    choices = log(max(pool.considered / _NEIGHBOURS, 2))
    used = [pool.candidates[clause] for clause in {step.clause for step in sentence.steps}]
    own = sum(leanings.get(candidate.column, 0.0) - pool.rivals.get(candidate, 0.0) for candidate in used)
    own += log(_CODE) * sum(isinstance(level_of(candidate.comparison), Decimal) for candidate in used)
    return own - len(used) * choices - _LOG_SHAPES[len(used) - 1]


def column_leanings(columns: list[str], products: Floats) -> dict[str, float]:
    """Each column's log prior weight, higher if it predicts the outcome (last in the cross `products`)."""
    count, products = len(columns), centred(products)[1]
    gram = products[:count, :count]
    inverse = np.linalg.inv(gram + np.diag(0.01 * np.abs(gram.diagonal()) + 1e-6))
    slopes, information = inverse @ products[count, :count], 1 / inverse.diagonal()
    # Before the data, about five columns are expected to matter, each with a z-score of about three.
    included = expit(0.45 * slopes**2 * information - 1.2 + log(5 / count)) + 0.5 / count
    weights = 1 - _FOLLOWING + _FOLLOWING * included / included.mean()
    return dict(zip(columns, np.log(weights).tolist(), strict=True))


def following(pulls: Floats, information: Floats, log_odds: Floats) -> Floats:
    """Changes to sentences' prior `log_odds`, favouring those whose outcome is high where their effect is."""
    ridge = RIDGES[1]
    upward = log(2) + log_ndtr(pulls / np.sqrt(information + ridge))
    support = log_bayes_factor(pulls[None], information, ridge) + upward
    # Only one of them can be what the pooled outcome shows, however many fit it.
    total = np.logaddexp.reduce(support + log_odds, initial=0.0)
    return np.asarray(np.logaddexp(log(1 - _FOLLOWING), log(_FOLLOWING) + support - total))
