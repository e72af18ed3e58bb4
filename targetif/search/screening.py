"""Narrowing the candidates to the columns that promise most, where there are too many to search."""

from collections.abc import Iterator, Sequence
from math import comb, log

import numpy as np

from targetif.numeric import Floats
from targetif.search.candidates.levels import Line
from targetif.search.candidates.pool import Pool
from targetif.search.denoise.signals import Evidence
from targetif.search.optimizer.beam import best_first
from targetif.search.optimizer.bits import unpack
from targetif.search.optimizer.simd import LANES
from targetif.threads import over_blocks

_MOST_CANDIDATES = 1500
_MOST_DENOISED_CANDIDATES = 400
_MOST_CROSSED_COLUMNS, _MOST_PAIRS = 256, 3
_BATCH = 4096


def screened_for_denoising(pool: Pool, evidence: Sequence[Evidence]) -> Pool:
    """Keep the columns that explain most of the effect's variance, plus half that of the outcome's."""
    if len(pool) <= _MOST_DENOISED_CANDIDATES:
        return pool
    signs = []
    for counted, signal in [(offer.counted, signal) for offer in evidence for signal in offer.signals]:
        weights = signal.precision * signal.scales[0] ** 2 * (counted > 0)
        effect, outcome = (
            pool.strengths(readings / signal.scales[0], weights)
            for readings in (signal.readings, signal.pooling * signal.surprise)
        )
        signs.append(effect + outcome / 2)
    first = [next(lines_of(offer)) for offer in evidence]
    return _screened(pool, np.max(signs, axis=0), first, _MOST_DENOISED_CANDIDATES)


def screened(pool: Pool, gains: Floats) -> Pool:
    """Keep the columns that explain most of the variance of unbiased gains."""
    if len(pool) <= _MOST_CANDIDATES:
        return pool
    return _screened(pool, strengths(pool, gains), unweighted_lines(gains), _MOST_CANDIDATES)


def strengths(pool: Pool, gains: Floats) -> Floats:
    """The share of the gains' variance that each candidate clause explains; the largest over the offers."""
    return np.asarray(np.max([pool.strengths(*line) for line in unweighted_lines(gains)], axis=0))


def lines_of(evidence: Evidence) -> Iterator[Line]:
    for signal in evidence.signals:
        scale = signal.scales[0]
        yield Line(signal.readings / scale, signal.precision * scale**2 * evidence.counted)


def unweighted_lines(gains: Floats) -> list[Line]:
    return [Line(line, np.ones(len(line))) for line in np.atleast_2d(gains.T)]


def _screened(pool: Pool, promise: Floats, lines: Sequence[Line], most: int) -> Pool:
    promise[[place for line in lines for place in _interacting(pool, promise, line)]] = np.inf
    return pool.screened(promise, most)


def _interacting(pool: Pool, promise: Floats, line: Line) -> list[int]:
    """Clauses of the pairs of columns that act together beyond chance, which neither may show alone.

    Each column stands in by the clause that comes nearest to halving the rows.
    """
    columns = sorted(pool.places.values(), key=lambda places: -promise[places].max())[:_MOST_CROSSED_COLUMNS]
    if len(columns) < 2 or (standardized := line.standardized()) is None:
        return []
    every = np.bitwise_count(pool.bits).sum(axis=1, dtype=np.int64) / pool.rows
    halves = np.array([places[np.abs(every[places] - 0.5).argmin()] for places in columns])
    halves = halves[np.abs(every[halves] - 0.5) < 0.45]
    bits, pulls, shares = pool.bits[halves], standardized[0].astype(np.float32), np.c_[every[halves]]

    def products(rows: slice) -> Floats:
        total = np.zeros((len(bits), len(bits)))
        for start in range(rows.start, rows.stop, _BATCH):
            own = pulls[start : min(start + _BATCH, rows.stop)]
            holds = unpack(bits[:, start // LANES : (start + _BATCH) // LANES].copy(), len(own))
            centred = holds - shares.astype(np.float32)
            total += (centred * own) @ centred.T
        return total

    variances = shares * (1 - shares)
    evidence = (
        np.triu(sum(over_blocks(products, pool.rows, 8 * _BATCH)) ** 2 / (variances * variances.T), 1) / 2
    )
    best = np.array(best_first(evidence.ravel(), _MOST_PAIRS), np.intp)
    pairs = best[evidence.flat[best] > log(comb(len(halves), 2) + 1)]
    return list(halves[np.concatenate(np.unravel_index(pairs, evidence.shape))].tolist())
