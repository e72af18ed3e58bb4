"""The posterior mean of each row's gain.

For each signal and scale, effect / scale = average + a sparse sum of terms; the readings add normal noise.
The pooled outcome shapes only the prior: where customers differ in what they do, they are likelier to differ
in how they respond. Only the difference between the arms ever sets the size of an effect.
"""

from math import log, sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_ndtr

from targetif.numeric import Bytes, Floats
from targetif.progress import stage
from targetif.search.denoise.averaging import average_models, log_bayes_factor, probabilities, shrunk
from targetif.search.denoise.signals import Evidence, Signal
from targetif.search.denoise.terms import Terms, promising_sentences
from targetif.search.optimizer import Optimizer
from targetif.search.optimizer.sentence import Sentence
from targetif.search.pool import Pool

# The prior variance of a step, as the squared z-score that it would have on half of the rows. The data raise
# the first where a term is stronger than that; the second is for the pooled outcome.
_STRENGTH, _POOLED_STRENGTH, _GREATEST_STRENGTH = 25.0, 8.0, 1e4
_RIDGES = 0.25 / _STRENGTH, 0.25 / _POOLED_STRENGTH
# Neighbouring cuts are nearly one clause, so a pool counts as this many times smaller.
_NEIGHBOURS = 4.0
# The log number of ways to split the rows with one, two and three given clauses, tempered likewise.
_LOG_SHAPES = (0.0, 0.55, 1.35)
# A trend's odds are this many in the number of candidates; the one along the predicted outcome has its own.
_TREND_CLAUSES, _BASELINE_ODDS = 30.0, 0.25
# Extra log odds for the model with no terms, in which the effect is the same for all.
_SAME_FOR_ALL = 1.0
# The share of the prior that goes to the columns, and to the sentences, that predict the pooled outcome.
_FOLLOWING = 0.6
# A step's own rows may be this much noisier than predicted before its z-score is marked down.
_TOLERATED_NOISE = 1.5
# A fit with this much log evidence may hide weaker steps, so its residuals are searched too.
_CLEAR_EVIDENCE, _ROUNDS = 8.0, 3


class Expectation(NamedTuple):
    gains: Floats
    """Not multiplied by the rows' weights."""
    standard_error: float
    """Of the average gain: the scale on which a difference is too small to matter."""


def expected_gains(evidence: Evidence, pool: Pool, optimizer: Optimizer) -> Expectation:
    """Denoise `evidence` with terms made of the pool's clauses, which `optimizer` holds."""
    gains, errors = evidence.known + evidence.average_excess(), []
    with stage("Denoising the gains", sum(len(signal.scales) for signal in evidence.signals)) as advance:
        for signal in evidence.signals:
            leanings, fits = _leanings(evidence, signal, pool), []
            for scale in signal.scales:
                fits.append(_Regression(evidence, signal, scale).posterior(pool, optimizer, leanings))
                advance(1)
            weights = probabilities(np.array([it.log_evidence for it in fits]))
            gains += sum(weight * it.effects for weight, it in zip(weights, fits, strict=True))
            errors.append(fits[-1].standard_error)
    return Expectation(gains, errors[0])


class _Fit(NamedTuple):
    log_evidence: float
    effects: Floats
    standard_error: float


class _Regression:
    """One signal on one scale, in units where the weights add up to 1 and the average has a variance of 1."""

    def __init__(self, evidence: Evidence, signal: Signal, scale: Floats) -> None:
        self.signal = signal
        precision = signal.precision * evidence.counted
        information = float(precision @ scale**2)
        self.weights = precision * scale**2 / information

        def in_units(readings: Floats) -> tuple[Floats, float, Floats]:
            # Every scale takes its noise from the first, so that their evidence can be compared.
            unit = scale * sqrt(_noise(evidence, precision, readings, signal.scales[0]) / information)
            average = float(self.weights @ (readings / unit))
            return unit, average, readings / unit - average

        self.unit, self.average, self.residuals = in_units(signal.readings)
        self.pooled = in_units(signal.pooling * signal.surprise)[2]

    def posterior(self, pool: Pool, optimizer: Optimizer, leanings: dict[str, float]) -> _Fit:
        """The evidence for this scale, and each row's expected effect on it."""
        terms = Terms.of(np.vstack([pool.trends.values, _as_bytes(self.signal.baseline)]))
        fit, log_evidence = np.zeros(len(self.weights)), 0.0
        for attempt in range(_ROUNDS):
            hints = 0.0 if attempt else self.pooled
            found = promising_sentences(optimizer, self.weights, self.residuals - fit, hints, _RIDGES)
            if attempt and not any(merit + _log_odds(it, pool, {}) > 0 for it, merit in found.items()):
                break
            terms = terms.with_sentences(found, optimizer)
            log_evidence, fit = self._averaged(terms, pool, leanings)
            if log_evidence < _CLEAR_EVIDENCE:
                break
        average = shrunk(self.average, 1.0) if self.signal.doubtful else self.average
        error = float(np.abs(self.unit).mean())
        return _Fit(log_evidence + self.average**2 / 2, self.unit * (average + fit), error)

    def _averaged(self, terms: Terms, pool: Pool, leanings: dict[str, float]) -> tuple[float, Floats]:
        count, steps = len(terms), slice(len(terms.trends), len(terms))
        others = self.residuals, self.pooled, self.weights * self.residuals**2
        means, products = terms.moments(self.weights, others)
        # A trend is scaled to vary no more than a step on half of the rows does.
        stretch = 0.5 / np.sqrt(np.maximum(products.diagonal()[:count], 0.25))
        gram = products[:count, :count] * np.outer(stretch, stretch)
        pulls, pooled_pulls, noisiness = products[count:, :count] * stretch
        information = np.maximum(gram.diagonal(), 0)
        np.fill_diagonal(gram, information)

        trend_odds = log(min(_TREND_CLAUSES / pool.considered, _BASELINE_ODDS))
        log_odds = np.array(
            [
                *(trend_odds + leanings[name] for name in pool.trends.columns),
                log(_BASELINE_ODDS),
                *(_log_odds(sentence, pool, leanings) for sentence in terms.sentences),
            ]
        )
        log_odds[steps] += _following(
            (pooled_pulls * np.sign(pulls))[steps], information[steps], log_odds[steps]
        )
        strongest = (pulls**2 / (information + 0.0025) + 2 * log_odds).max()
        ridge = 0.25 / float(np.clip(strongest, _STRENGTH, _GREATEST_STRENGTH))

        # A few lucky customers give a small group a high z-score only if their own noise is ignored.
        shares, squares = means[steps], means[-1]
        observed = (1 - 2 * shares) * noisiness[steps] + shares * (1 - shares) * squares
        variances = information[steps], np.maximum(information[steps], observed / _TOLERATED_NOISE)
        log_odds[steps] -= 0.5 * pulls[steps] ** 2 * (1 / (variances[0] + ridge) - 1 / (variances[1] + ridge))

        log_evidence, coefficients = average_models(gram, pulls, log_odds, ridge, _SAME_FOR_ALL)
        coefficients *= stretch
        return log_evidence, terms.combine(coefficients) - coefficients @ means[:count]


def _noise(evidence: Evidence, precision: Floats, readings: Floats, scale: Floats) -> float:
    """A reading's variance times its precision. It is never quite zero, since it divides."""
    average = (precision * scale) @ readings / (precision @ scale**2)
    variance = evidence.total_variance(np.sqrt(precision * evidence.counted) * (readings - average * scale))
    return max(variance, 1e-16 * float(precision @ readings**2), 1e-100) / float(evidence.counted.sum())


def _log_odds(sentence: Sentence, pool: Pool, leanings: dict[str, float]) -> float:
    """Each length is about as likely as any other, so a long sentence shares its chance with many more."""
    choices = log(max(pool.considered / _NEIGHBOURS, 2))
    leaning = sum(leanings.get(pool.candidates[step.clause].column, 0.0) for step in sentence.steps)
    return leaning - len(sentence.steps) * choices - _LOG_SHAPES[len(sentence.steps) - 1]


def _leanings(evidence: Evidence, signal: Signal, pool: Pool) -> dict[str, float]:
    """The log of how much likelier each column is to shape the effect, if it shapes the outcome."""
    count = len(pool.trends.columns)
    if not count:
        return {}
    precision = signal.precision * signal.pooling**2 * evidence.counted
    noise = _noise(evidence, precision, signal.surprise, np.ones(len(precision)))
    outcome = signal.baseline + signal.surprise
    outcome = (outcome - np.average(outcome, weights=precision)) * sqrt(precision.sum() / noise)
    products = Terms.of(pool.trends.values).moments(precision / precision.sum(), [outcome])[1]
    gram = products[:count, :count]
    inverse = np.linalg.inv(gram + np.diag(0.01 * np.abs(gram.diagonal()) + 1e-6))
    slopes, information = inverse @ products[count, :count], 1 / inverse.diagonal()
    # Before the data, about five columns are expected to matter, each with a z-score of about three.
    included = expit(0.45 * slopes**2 * information - 1.2 + log(5 / count)) + 0.5 / count
    weights = 1 - _FOLLOWING + _FOLLOWING * included / included.mean()
    return dict(zip(pool.trends.columns, np.log(weights).tolist(), strict=True))


def _following(pulls: Floats, information: Floats, log_odds: Floats) -> Floats:
    """Move part of the prior to the sentences whose pooled outcome is high where their effect is."""
    ridge = _RIDGES[1]
    upward = log(2) + log_ndtr(pulls / np.sqrt(information + ridge))
    support = log_bayes_factor(pulls, information, ridge) + upward
    # Only one of them can be what the pooled outcome shows, however many fit it.
    total = np.logaddexp.reduce(support + log_odds, initial=0.0)
    return np.asarray(np.logaddexp(log(1 - _FOLLOWING), log(_FOLLOWING) + support - total))


def _as_bytes(values: Floats) -> Bytes:
    return np.asarray(np.rint(255 * (values - values.min()) / (np.ptp(values) or 1)), np.uint8)
