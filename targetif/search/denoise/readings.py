"""One signal's noisy per-row estimates (*readings*), put on a common scale for regression.

With several offers there is a line of readings for each. They share the control's rows, and so its noise,
which *whitening* takes out.
"""

from functools import partial
from math import sqrt
from operator import attrgetter
from typing import Any, NamedTuple, Self

import numpy as np

from targetif.experiment.parts.tallies import Extremes
from targetif.numeric import Bytes, Floats, Words
from targetif.search.denoise.signals import Evidence, Variance
from targetif.search.denoise.terms import Terms
from targetif.search.partitions import Partitions, Spread

# The offers' noises are taken to be this much less alike than measured, so that none is ever known exactly.
_OWN_NOISE = 0.02


class _Series(NamedTuple):
    """Noisy per-row estimates (`readings`), each modelled as `scale` times a common average, plus noise."""

    evidence: Evidence
    readings: Floats
    precision: Floats
    scale: Floats

    def sums(self) -> tuple[Any, ...]:
        evidence, readings, precision, scale = self
        pull, information = (precision * scale) @ readings, precision @ scale**2
        return pull, information, precision @ readings**2, evidence.counted.sum()

    def variance(self, average: float) -> Variance:
        evidence, readings, precision, scale = self
        return evidence.variance_of_sum(np.sqrt(precision * evidence.counted) * (readings - average * scale))


class SignalRows:
    """One gain component's noisy per-row estimates of the `effect`, the `pooled` arms and the `outcome`."""

    def __init__(self, number: int, evidence: Evidence) -> None:
        self.signal = signal = evidence.signals[number]
        # Every scale takes its noise from the first, so that their evidence can be compared.
        self.effect = _Series(
            evidence, signal.readings, signal.precision * evidence.counted, signal.scales[0]
        )
        self.pooled = self.effect._replace(readings=signal.pooling * signal.surprise)
        precision = signal.precision * signal.pooling**2 * evidence.counted
        self.outcome = _Series(evidence, signal.surprise, precision, np.ones(len(precision)))

    def outcome_sums(self) -> tuple[float, float, Extremes]:
        baseline, weights = self.signal.baseline, self.outcome.precision
        return ((baseline + self.signal.surprise) * weights).sum(), weights.sum(), Extremes.of(baseline)

    def outcome_products(
        self, trends: Bytes, bits: Words, mean: float, weight: float, noise: float
    ) -> Floats:
        """The weighted cross products of the columns' ranks (`trends`) and the standardized outcome."""
        outcome = (self.signal.baseline + self.signal.surprise - mean) * sqrt(weight / noise)
        return Terms.of((), trends, bits).products(self.outcome.precision / weight, [outcome])

    def with_baseline(self, trends: Bytes, span: Extremes) -> Bytes:
        """Add a line to `trends`: the predicted outcome, with `span` mapped to 0-255 and the rest clipped."""
        steps = np.rint(255 * (self.signal.baseline - span.low) / (span.high - span.low or 1))
        return np.vstack([trends, steps.clip(0, 255).astype(np.uint8)])


def noises(parts: Partitions, rows: Spread) -> list[float]:
    """For the effect, the pooled arms and the outcome, the factor from 1 / precision to a variance."""

    def noise(name: str) -> float:
        series = parts.map(attrgetter(name), rows)
        pull, information, squares, weight = parts.total(_Series.sums, series)
        variance = parts.total(partial(_Series.variance, average=pull / information), series).total()
        return max(variance, 1e-16 * float(squares), 1e-100) / float(weight)  # It divides, so is never zero.

    return list(parts.each(noise, ("effect", "pooled", "outcome")))


class _Standardized(NamedTuple):
    """Noisy per-row estimates, in a `unit` that gives their mean a variance of 1. `weights` add up to 1."""

    weights: Floats
    effect: Floats
    pooled: Floats
    unit: Floats

    @classmethod
    def of(cls, rows: SignalRows, scale: Floats, information: float, noises: list[float]) -> Self:
        unit, pooled_unit = (scale * sqrt(noise / information) for noise in noises[:2])
        weights = rows.effect.precision * scale**2 / information
        return cls(weights, rows.effect.readings / unit, rows.pooled.readings / pooled_unit, unit)

    def sums(self) -> tuple[Any, ...]:
        weights, effect, pooled, unit = self
        return weights @ effect, weights @ pooled, np.abs(unit).sum()

    def less(self, effect: float, pooled: float) -> Self:
        return self._replace(effect=self.effect - effect, pooled=self.pooled - pooled)


class Offer(NamedTuple):
    """One offer's standardized `rows`, less their `average`, and the standard error of the mean gain."""

    rows: Spread
    average: float
    standard_error: float

    @classmethod
    def of(cls, parts: Partitions, rows: Spread, noises: list[float], number: int) -> Self:
        """Standardize for an effect that is proportional to the signal's `scales[number]`."""
        scale = parts.map(lambda part: part.signal.scales[number], rows)
        information = float(parts.total(lambda part, scale: part.effect.precision @ scale**2, rows, scale))
        scaled = parts.map(partial(_Standardized.of, information=information, noises=noises), rows, scale)
        average, pooled, units = map(float, parts.total(_Standardized.sums, scaled))
        centred = parts.map(partial(_Standardized.less, effect=average, pooled=pooled), scaled)
        return cls(centred, average, units / len(parts.experiment))


class Residuals(NamedTuple):
    """All offers' readings under one set of `weights`: a line of `effects` each, and all arms `pooled`."""

    weights: Floats
    effects: Floats
    pooled: Floats

    @classmethod
    def of(cls, *offers: _Standardized) -> Self:
        if len(offers) == 1:
            return cls(offers[0].weights, offers[0].effect[None], offers[0].pooled)
        own = np.array([offer.weights for offer in offers])
        weights = own.mean(axis=0)
        shares = own / np.where(weights > 0, weights, 1)
        # A control row is in every offer's line. It counts once here, or its noise would be in the effects.
        pooled = (shares * [offer.pooled for offer in offers]).sum(axis=0) / np.maximum(
            (own > 0).sum(axis=0), 1
        )
        return cls(weights, shares * [offer.effect for offer in offers], pooled)

    def noise_products(self) -> tuple[Floats, float]:
        lines = self.weights * self.effects
        return lines @ lines.T, float(np.square(self.weights * self.pooled).sum())


class Whitening(NamedTuple):
    """A `matrix` that turns the offers' lines into as many with independent noise of variance 1."""

    matrix: Floats
    pooled_scale: float

    @classmethod
    def of(cls, parts: Partitions, residuals: Spread, offers: int) -> Self:
        if offers == 1:
            return cls(np.ones((1, 1)), 1.0)
        products, pooled = parts.total(Residuals.noise_products, residuals)
        spreads = np.sqrt(np.maximum(products.diagonal(), 1e-100))
        correlations = (1 - _OWN_NOISE) * products / np.outer(spreads, spreads)
        np.fill_diagonal(correlations, 1)
        variances, axes = np.linalg.eigh(correlations)
        return cls(axes / np.sqrt(variances) @ axes.T, spreads.mean() / sqrt(max(pooled, 1e-100)))

    def applied(self, own: Residuals) -> Residuals:
        return Residuals(own.weights, self.matrix @ own.effects, self.pooled_scale * own.pooled)
