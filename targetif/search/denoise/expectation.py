"""The posterior mean of each row's gain, by Bayesian regression on its noisy estimates (*readings*).

For each component of the gain (*signal*), effect / scale = average + a sparse sum of terms + normal noise.
Several offers share their terms, each with its own coefficients, so all the rows help to find a group that
responds. The outcome pooled over the arms shapes only the prior.
Only the difference between the arms ever sets the size of an effect.
"""

from collections.abc import Sequence
from functools import partial
from operator import mul
from typing import NamedTuple

import numpy as np

from targetif.numeric import Floats
from targetif.progress import stage
from targetif.search.candidates.pool import Pool
from targetif.search.denoise import prior
from targetif.search.denoise.averaging import average_models, probabilities, shrunk
from targetif.search.denoise.outliers import with_excess
from targetif.search.denoise.readings import Offer, Residuals, SignalRows, Whitening, noises
from targetif.search.denoise.signals import Signal
from targetif.search.denoise.steps import promising_steps
from targetif.search.denoise.terms import Terms, centred, with_bends, with_products
from targetif.search.optimizer.bits import pack
from targetif.search.optimizer.driver import Optimizer
from targetif.search.optimizer.sentence import Sentence
from targetif.search.partitions import Partitions, Spread

# A step's own rows may be this much noisier than predicted before its z-score is marked down.
_TOLERATED_NOISE = 1.5
# A fit with this much log evidence may hide weaker steps, so its residuals are searched too.
_CLEAR_EVIDENCE, _ROUNDS = 8.0, 3
_PRODUCTS = 2


class Shapes(NamedTuple):
    """The regressors for denoising gains: candidate clauses (masks in `bits`) and column ranks (`trends`)."""

    parts: Partitions
    pool: Pool
    optimizer: Optimizer
    bits: Spread
    trends: Spread


def expected_gains(evidence: Sequence[Spread], shapes: Shapes) -> tuple[Spread, float]:
    """The rows' denoised gains, unweighted, as (offers, rows): their posterior mean given the `evidence`.

    Also the standard error of their average: the scale on which a difference is too small to matter.
    """
    parts = shapes.parts
    signals: list[tuple[Signal, ...]] = [parts.on_sample(offer).signals for offer in evidence]
    layouts = [[len(signal.scales) for signal in own] for own in signals]
    if any(layout != layouts[0] for layout in layouts):
        # Offers whose gains split differently have no terms to share.
        apart, errors = zip(*parts.each(lambda own: expected_gains([own], shapes), evidence), strict=True)
        return parts.map(lambda *lines: np.vstack(lines), *apart), float(np.mean(errors))

    def denoise(number: int) -> tuple[Spread, float]:
        rows = [parts.map(partial(SignalRows, number), offer) for offer in evidence]
        model = _SignalModel(rows, shapes, signals[0][number].doubtful)
        fits = list(parts.each(model.fit, range(layouts[0][number])))
        weights = probabilities(np.array([fit.log_evidence for fit in fits]))
        advance(len(fits))
        effects = parts.map(lambda *each: sum(map(mul, weights, each)), *(fit.effects for fit in fits))
        return effects, fits[-1].standard_error

    with stage("Denoising the gains", sum(layouts[0])) as advance:
        known = list(parts.each(partial(with_excess, parts, shapes.pool, shapes.bits), evidence))
        effects, errors = zip(*parts.each(denoise, range(len(layouts[0]))), strict=True)
    stacked = parts.map(lambda *lines: np.array(lines), *known)
    return parts.map(lambda known, *each: sum(each, known), stacked, *effects), errors[0]


class _Fit(NamedTuple):
    """A fit of the effect as proportional to one per-row scale: its log evidence and each row's effects."""

    log_evidence: float
    effects: Spread
    standard_error: float


class _SignalModel:
    """The Bayesian regression of one component of the gain on column trends and short sentences.

    `rows` has each offer's readings. `leanings` is the log of how much likelier each column is to shape the
    effect, if it shapes the outcome.
    """

    def __init__(self, rows: list[Spread], shapes: Shapes, doubtful: bool) -> None:
        self.rows, self.shapes, self.doubtful, parts = rows, shapes, doubtful, shapes.parts
        self.noises = list(parts.each(partial(noises, parts), rows))
        sums = list(parts.each(partial(parts.total, SignalRows.outcome_sums), rows))
        counts = [len(cuts) for cuts in shapes.pool.ordered_cuts.values()]
        bent = parts.map(partial(with_bends, counts), shapes.trends)
        self.trends = parts.map(partial(SignalRows.with_baseline, span=sums[0][2]), rows[0], bent)

        def products(offer: int) -> Floats:
            (total, weight, _), noise = sums[offer], self.noises[offer][2]
            own = partial(SignalRows.outcome_products, mean=total / weight, weight=weight, noise=noise)
            return parts.total(own, rows[offer], shapes.trends, shapes.bits)

        self.leanings = dict[str, float]()
        if columns := list(shapes.pool.ordered_cuts):
            self.leanings = prior.column_leanings(
                columns, np.mean(list(parts.each(products, range(len(rows)))), 0)
            )

    def fit(self, number: int) -> _Fit:
        """Fit the effect as proportional to `scales[number]`, one guess at how its size varies by row."""
        parts, given = self.shapes.parts, zip(self.rows, self.noises, strict=True)
        offers = list(parts.each(lambda own: Offer.of(parts, *own, number), given))
        scaled, averages = [offer.rows for offer in offers], np.array([offer.average for offer in offers])
        whitening = Whitening.of(parts, residuals := parts.map(Residuals.of, *scaled), len(offers))
        log_evidence, fitted = self._searched(parts.map(whitening.applied, residuals))
        levels = np.c_[[shrunk(average, 1.0) for average in averages] if self.doubtful else averages]
        back = np.linalg.inv(whitening.matrix)
        effects = parts.map(
            lambda fit, *own: (levels + back @ fit) * [one.unit for one in own], fitted, *scaled
        )
        log_evidence += float(np.square(whitening.matrix @ averages).sum()) / 2
        return _Fit(log_evidence, effects, float(np.mean([offer.standard_error for offer in offers])))

    def _searched(self, residuals: Spread) -> tuple[float, Spread]:
        """Regress on promising sentences, adding more while evidence is clear. Give log evidence and fits."""
        parts, pool, optimizer, bits, _ = self.shapes
        sentences, known, left = list[Sentence](), set[bytes](), residuals
        for attempt in range(_ROUNDS):
            found = promising_steps(optimizer.engine, left, len(parts.experiment), crossed=attempt == 0)
            if attempt and not any(merit + prior.of_step(new, pool, {}) > 0 for new, merit in found.items()):
                break
            for sentence in found:
                if (rows := pack(optimizer.mask(sentence)).tobytes()) not in known:
                    sentences.append(sentence)
                    known.add(rows)
            products = _crossed_columns(sentences, pool)
            trends = parts.map(partial(with_products, pool.ordered_cuts, products), self.trends)
            terms = parts.map(partial(Terms.of, sentences), trends, bits)
            log_odds = prior.of_trends(pool, self.leanings, products)
            log_odds += [prior.of_step(sentence, pool, self.leanings) for sentence in sentences]
            log_evidence, fitted = self._averaged(residuals, terms, np.array(log_odds), len(sentences))
            if log_evidence < _CLEAR_EVIDENCE:
                break
            left = parts.map(
                lambda own, fit: Residuals(own.weights, own.effects - fit, 0 * own.pooled), residuals, fitted
            )
        return log_evidence, fitted

    def _averaged(
        self, residuals: Spread, terms: Spread, log_odds: Floats, sentences: int
    ) -> tuple[float, Spread]:
        """Average over sparse regressions on the `terms`. Return the log evidence and each row's fits."""
        parts, count, lines = self.shapes.parts, len(log_odds), len(self.rows)
        steps = slice(count - sentences, count)
        means, products = centred(parts.total(_products, residuals, terms))
        # A trend is scaled to vary no more than a step on half of the rows does.
        stretch = 0.5 / np.sqrt(np.maximum(products.diagonal()[:count], 0.25))
        gram = products[:count, :count] * np.outer(stretch, stretch)
        pulls, noisiness, (pooled_pulls,) = np.split(products[count:, :count] * stretch, [lines, 2 * lines])
        information = np.maximum(gram.diagonal(), 0)
        np.fill_diagonal(gram, information)

        agreeing = pooled_pulls * np.sign(pulls.sum(axis=0))
        log_odds[steps] += prior.following(agreeing[steps], information[steps], log_odds[steps])
        strongest = (np.square(pulls).sum(axis=0) / (information + 0.0025) + 2 * log_odds).max()
        ridge = 0.25 * lines / float(np.clip(strongest, prior.STRENGTH, prior.GREATEST_STRENGTH))

        # A few lucky customers give a small group a high z-score only if their own noise is ignored.
        shares, squares = means[steps], np.c_[means[count + lines : -1]]
        observed = (1 - 2 * shares) * noisiness[:, steps] + shares * (1 - shares) * squares
        variances = information[steps], np.maximum(information[steps], observed / _TOLERATED_NOISE)
        discount = 1 / (variances[0] + ridge) - 1 / (variances[1] + ridge)
        log_odds[steps] -= 0.5 * (pulls[:, steps] ** 2 * discount).sum(axis=0)

        log_evidence, coefficients = average_models(
            gram, pulls, log_odds, ridge, prior.SAME_FOR_ALL[self.doubtful]
        )
        coefficients *= stretch
        offsets = np.c_[coefficients @ means[:count]]
        return log_evidence, parts.map(lambda terms: terms.combine(coefficients) - offsets, terms)


def _products(lines: Residuals, terms: Terms) -> Floats:
    return terms.products(lines.weights, (*lines.effects, *(lines.weights * lines.effects**2), lines.pooled))


def _crossed_columns(sentences: list[Sentence], pool: Pool) -> list[tuple[str, str]]:
    """The pairs of ordered columns behind the best few `xor` steps, whose product may fit better still."""
    crossed = (sentence.steps for sentence in sentences if sentence.steps[-1].operator == "xor")
    names = (sorted(pool.candidates[step.clause].column for step in steps) for steps in crossed)
    pairs = ((one, other) for one, other in names if one != other and {one, other} <= set(pool.ordered_cuts))
    return list(dict.fromkeys(pairs))[:_PRODUCTS]
