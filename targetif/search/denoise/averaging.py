"""Bayesian averaging over linear models with a few terms each, from their cross products alone."""

import numpy as np
from numpy.typing import ArrayLike

from targetif.numeric import Floats

_MODELS_A_SIZE = 256
_MOST_TERMS = 10
# Larger models are not tried once a size holds this much less log probability than the best size.
_NEGLIGIBLE = 4.0
# A doubtful effect is zero half of the time, and otherwise has 4 or 32 times the variance of its noise.
_DOUBTFUL_VARIANCES = np.array([0.0, 0.0, 4.0, 32.0])


def log_bayes_factor(pulls: Floats, information: Floats, ridge: float) -> Floats:
    """The log Bayes factor for coefficients estimated as pull / information, of prior variance 1 / ridge.

    The first axis of `pulls` runs over independent responses, each with a coefficient of its own.
    """
    squares = np.einsum("r...,r...->...", pulls, pulls)
    return np.asarray(0.5 * (squares / (information + ridge) - len(pulls) * np.log1p(information / ridge)))


def probabilities(log_weights: Floats) -> Floats:
    return np.asarray(np.exp(log_weights - np.logaddexp.reduce(log_weights)))


def shrunk(estimate: float, variance: float) -> float:
    """The posterior mean of an effect that may well be zero."""
    if variance <= 0:
        return estimate
    kept = _DOUBTFUL_VARIANCES / (1 + _DOUBTFUL_VARIANCES)
    fits = 0.5 * (estimate**2 / variance * kept - np.log1p(_DOUBTFUL_VARIANCES))
    return float(estimate * probabilities(fits) @ kept)


def average_models(
    gram: Floats, pulls: Floats, log_odds: Floats, ridge: float, empty: float = 0.0
) -> tuple[float, Floats]:
    """Average over sparse linear models. Return their total log evidence and the posterior mean coefficients.

    `gram` is X'X and `pulls` has X'y for each response y, whose noises are independent and of variance 1. A
    term enters for all responses at once, with prior odds exp(`log_odds`) and, for each, a normal coefficient
    of variance 1 / `ridge`. Evidence is relative to the model with no terms, which has the extra log odds
    `empty`. The best few hundred models of each size are kept, grown from those of the size before; each
    carries a Cholesky factor, so that trying every next term costs one pass.
    """
    count = len(gram)
    penalized = gram + ridge * np.eye(count)
    fingerprints = np.random.default_rng(0).integers(1 << 58, size=count)
    models, weights = np.zeros((1, 0), np.intp), np.zeros(1)
    left_pulls, left_information, factors = pulls[:, None], gram.diagonal()[None], np.zeros((1, 0, count))
    evidence, means = [empty], list[ArrayLike]([np.zeros(pulls.shape)])
    for size in range(1, min(_MOST_TERMS, count) + 1):
        grown = weights[:, None] + log_odds + log_bayes_factor(left_pulls, left_information, ridge)
        np.put_along_axis(grown, models, -np.inf, axis=1)
        # A model of this size can be reached from as many smaller ones.
        tried = min(_MODELS_A_SIZE * size, grown.size - models.size)
        best = np.argpartition(-grown.ravel(), tried - 1)[:tried]
        parents, terms = np.divmod(best[np.argsort(-grown.ravel()[best], kind="stable")], count)
        identities = fingerprints[models].sum(axis=1)[parents] + fingerprints[terms]
        kept = np.sort(np.unique(identities, return_index=True)[1])[:_MODELS_A_SIZE]
        parents, terms = parents[kept], terms[kept]

        models, weights = np.column_stack([models[parents], terms]), grown[parents, terms]
        factors, pivots = factors[parents], np.sqrt(left_information[parents, terms] + ridge)[:, None]
        earlier = np.einsum("mk,mkt->mt", factors[np.arange(len(terms)), :, terms], factors)
        line = (penalized[terms] - earlier) / pivots
        left_pulls = left_pulls[:, parents] - line * (left_pulls[:, parents, terms, None] / pivots)
        left_information = np.maximum(left_information[parents] - line**2, 0)
        factors = np.concatenate([factors, line[:, None]], axis=1)

        fits = np.linalg.solve(penalized[models[:, :, None], models[:, None]], pulls.T[models])
        evidence.append(float(np.logaddexp.reduce(weights)))
        weighted = (fits * probabilities(weights)[:, None, None]).reshape(-1, len(pulls))
        means.append([np.bincount(models.ravel(), own, count) for own in weighted.T])
        if evidence[-1] < max(0, *evidence[1:]) - _NEGLIGIBLE:
            break
    return float(np.logaddexp.reduce(evidence)), np.tensordot(
        probabilities(np.array(evidence)), np.array(means), 1
    )
