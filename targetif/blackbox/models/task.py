"""What every black box learns from, and what it gives back.

A model is fitted once for each of five folds of the training rows, to the other four. So every training row
validates a model that never saw it, and the average of the five has learned from as many rows as the
sentence has.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from math import log, sqrt
from typing import NamedTuple, TypeAlias

import numpy as np

from targetif.blackbox.categories import Categories, Crossing
from targetif.blackbox.encoding import Encoding, Matrix
from targetif.experiment import Experiment, Scores, assign_folds, score
from targetif.numeric import Booleans, Floats, Integers
from targetif.progress import stage
from targetif.search.denoise import read_evidence

FOLDS = 5
_QUANTILES = np.array([0.01, 0.02, *np.arange(1, 24) / 24, 0.97, 0.98, 0.99, 0.995])


class Inputs(NamedTuple):
    """Some rows' terms, as encoded and as scaled to a mean of 0 and a variance of 1."""

    raw: Matrix
    scaled: Matrix

    def take(self, rows: Booleans) -> "Inputs":
        return Inputs(self.raw[rows], self.scaled[rows])


Predict: TypeAlias = Callable[[Inputs], Floats]


class Fitted(NamedTuple):
    """A prediction is in the units of a gain, so a customer is targeted where it is above 0."""

    predict: Predict
    validation: Floats
    """For each training row that validates, the prediction of a fit that never saw it."""


class Task:
    """The training rows, prepared once for all the models. With `paper`, models follow its Appendix E.

    `scores` are the rows' doubly robust ones, if they are at hand. `codes` are columns to read as categories,
    beside the features.
    """

    def __init__(
        self,
        rows: Experiment,
        scores: Scores | None = None,
        *,
        codes: Sequence[str] = (),
        folds: Integers | None = None,
        paper: bool = False,
        seed: int = 0,
        device: str = "auto",
    ) -> None:
        self.rows, self.paper, self.seed, self.device = rows, paper, seed, device
        self.scores = score(rows, "dr", seed=seed) if scores is None else scores
        self.folds = assign_folds(rows, FOLDS, seed) if folds is None else folds
        plain = Encoding(rows.table, rows.features, codes)
        raw, self._categories = plain.encode(rows.table), Categories(rows, plain.columns, self.folds)
        self._scales = [(_standardized if paper else _ranked)(line.astype(np.float64)) for line in raw.T]
        self._crossings: list[tuple[int, Crossing]] = []
        self.inputs = self._scaled(raw)
        self.gains, self.precision = self._steadied()
        crossings = list(self._categories.crossings("effect", self.gains, self.precision, raw))
        found = [
            *((it.means, it.values) for it in crossings),
            *self._categories.terms("effect", self.gains, self.precision),
            *self._categories.terms("outcome", rows.payoff.reward, rows.weights),
        ]
        self._crossings = list(enumerate(crossings, raw.shape[1]))
        self.encoding, raw = plain.with_means(raw, found)
        if found:
            # A level's mean is already on the scale of what it predicts, so it is not ranked.
            added = self._crossed(raw)[:, len(self._scales) :]
            self._scales += [_standardized(line.astype(np.float64)) for line in added.T]
            self.inputs = self._scaled(raw)

    def inputs_of(self, rows: Experiment) -> Inputs:
        return self._scaled(self.encoding.encode(rows.table))

    def _crossed(self, raw: Matrix) -> Matrix:
        """With each level's contrast times the side that the row is on, which a line can then use."""
        products = [
            raw[:, at] * ((raw[:, it.term] > it.cut) - np.float32(it.share)) for at, it in self._crossings
        ]
        return np.column_stack([raw, *products]) if products else raw

    def _scaled(self, raw: Matrix) -> Inputs:
        raw = self._crossed(raw)
        scaled = np.empty(raw.shape[::-1], np.float32)
        for line, scale, values in zip(scaled, self._scales, raw.T, strict=True):
            line[:] = scale(values.astype(np.float64))
        return Inputs(raw, np.ascontiguousarray(scaled.T))

    def _steadied(self) -> tuple[Floats, Floats]:
        """Doubly robust gains with the noise that the search also sets aside, and the weight each deserves.

        Extreme outcomes are pulled in, and the size of each sale counts only if treatment seems to move it.
        Without this a black box would lose to the sentence for want of clean data, not of insight.
        """
        evidence, weights = read_evidence(self.rows, self.scores), self.rows.weights
        gains, variance = evidence.known + evidence.average_excess(), np.zeros(len(weights))
        for signal in evidence.signals:
            readings = signal.readings * signal.precision * signal.scales[0] * weights
            if (
                not signal.doubtful
                or self._shows_an_effect(readings, evidence.total_variance(readings))
                or any(self._categories.terms("effect", signal.readings, signal.precision * weights))
            ):
                gains, variance = gains + signal.readings, variance + 1 / signal.precision
        precision = weights / variance
        return self._categories.steadied(gains, self._leverage, precision), precision / precision.mean()

    def _shows_an_effect(self, readings: Floats, variance: float) -> bool:
        """Whether the readings' mean, or their slope in some term, is beyond what chance would give."""
        if variance <= 0:
            return False
        scaled, unit = self.inputs.scaled, (readings / sqrt(variance)).astype(np.float32)
        slopes = np.abs(unit @ scaled) / np.sqrt(np.maximum(unit**2 @ scaled**2, 1))
        return bool(abs(unit.sum()) > 2 or slopes.max() > sqrt(2 * log(20 * len(slopes))))

    @cached_property
    def exposure(self) -> Floats:
        """The treatment less its chance."""
        return self.rows.treated - self.rows.propensity

    @property
    def _leverage(self) -> Floats:
        return self.exposure / (self.rows.propensity * (1 - self.rows.propensity))

    def response(self, gains: Floats) -> Floats:
        """The reward behind these gains, less its prediction. The gain is its slope in exposure."""
        leverage = self._leverage
        predicted = self.scores.gains / self.rows.weights - leverage * self.scores.residuals
        return predicted * self.exposure + (gains - predicted) / leverage

    def regression(self, plain: bool) -> tuple[Floats, Floats, Floats, float]:
        """The target (of variance 1), treatment and weights of a regression on alpha(x) + beta(x) W; and the
        gain that a beta of 1 stands for.

        Unless `plain`, the reward is steadied, and it and the treatment are centred.
        """
        spread = 1.0
        if plain:
            target, treatment, weights = self.rows.payoff.reward, 1.0 * self.rows.treated, self.rows.weights
        else:
            spread = float(self.exposure.std())
            target, treatment, weights = self.response(self.gains), self.exposure / spread, self.precision
        target = target - np.average(target, weights=weights)
        size = sqrt(np.average(target**2, weights=weights)) or 1
        return target / size, np.asarray(treatment, np.float64), weights, size / spread

    def seed_of(self, fold: int) -> int:
        return (self.seed * FOLDS + fold) % 2**32

    def averaged(self, by_fold: Iterable[Predict]) -> Fitted:
        """One model from the fits that leave out each fold in turn."""
        fits, validation = [], np.zeros(len(self.rows))
        with stage("Fitting each fold", FOLDS) as advance:
            for fold, predict in enumerate(by_fold):
                validation[self.folds == fold] = predict(self.inputs.take(self.folds == fold))
                fits.append(predict)
                advance(1)
        return Fitted(lambda inputs: np.mean([predict(inputs) for predict in fits], axis=0), validation)


def _standardized(values: Floats) -> Callable[[Floats], Floats]:
    mean, spread = float(values.mean()), float(values.std()) or np.inf
    return lambda new: (new - mean) / spread


def _ranked(values: Floats) -> Callable[[Floats], Floats]:
    """Each value's bin, scored by its rank, so that a long tail cannot swamp a network or a line."""
    ordered = np.sort(values)
    # A column that is mostly zeros needs bins among the rest.
    unusual = ordered[ordered != ordered[len(ordered) // 2]]
    marks = [part[(_QUANTILES * len(part)).astype(np.intp)] for part in (ordered, unusual) if len(part)]
    ends = np.unique(np.concatenate([*marks, ordered[:1]]))
    counts = np.diff(np.searchsorted(ordered, ends, side="right"), prepend=0, append=len(ordered))
    ranks = np.cumsum(counts) - counts / 2
    ranks -= np.average(ranks, weights=counts)
    ranks /= sqrt(np.average(ranks**2, weights=counts)) or np.inf
    return lambda new: ranks[np.searchsorted(ends, new)]
