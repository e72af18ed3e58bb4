"""The shapes that an effect may take: a trend along one column, or a step on the rows of a short sentence."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from targetif.numeric import Bytes, Floats, Words
from targetif.search.denoise.averaging import log_bayes_factor
from targetif.search.optimizer import Optimizer
from targetif.search.optimizer.beam import grow
from targetif.search.optimizer.bits import pack, unpack
from targetif.search.optimizer.native import LANES
from targetif.search.optimizer.sentence import Sentence

LONGEST_TERM = 3
_BEAM_WIDTH = 64
# So many rows of every term fit the cache, and add up in single precision with no harm.
_BATCH = 2048


@dataclass(frozen=True)
class Terms:
    """`trends` is (trends, rows), and `bits` holds the rows of each of `sentences`."""

    trends: Bytes
    sentences: tuple[Sentence, ...]
    bits: Words

    @classmethod
    def of(cls, trends: Bytes) -> "Terms":
        return cls(trends, (), pack(np.zeros((0, trends.shape[1]), np.bool_)))

    def __len__(self) -> int:
        return len(self.trends) + len(self.sentences)

    def with_sentences(self, sentences: Iterable[Sentence], optimizer: Optimizer) -> "Terms":
        known = {hash(line.tobytes()) for line in self.bits}
        masks = ((it, pack(optimizer.mask(it))) for it in sentences)
        added = {it: bits for it, bits in masks if hash(bits.tobytes()) not in known}
        return replace(
            self, sentences=(*self.sentences, *added), bits=np.vstack([self.bits, *added.values()])
        )

    def _batches(self, spare: int) -> Iterator[tuple[slice, NDArray[np.float32]]]:
        """The terms' values on some rows at a time, above `spare` free lines."""
        rows = self.trends.shape[1]
        for start in range(0, rows, _BATCH):
            batch = slice(start, min(start + _BATCH, rows))
            values = np.empty((len(self) + spare, batch.stop - start), np.float32)
            values[: len(self.trends)] = self.trends[:, batch]
            words = self.bits[:, start // LANES : (start + _BATCH) // LANES]
            values[len(self.trends) : len(self)] = unpack(words.copy(), batch.stop - start)
            yield batch, values

    def moments(self, weights: Floats, others: Sequence[Floats]) -> tuple[Floats, Floats]:
        """Weighted means and centred cross products of the terms, followed by the lines of `others`."""
        products, roots = np.zeros((len(self) + len(others) + 1,) * 2), np.sqrt(weights).astype(np.float32)
        for batch, values in self._batches(len(others) + 1):
            values[len(self) : -1], values[-1] = [line[batch] for line in others], 1
            values *= roots[batch]
            products += values @ values.T
        means = products[-1, :-1] / products[-1, -1]
        return means, products[:-1, :-1] - np.outer(means, products[-1, :-1])

    def combine(self, coefficients: Floats) -> Floats:
        single = coefficients.astype(np.float32)
        return np.concatenate([single @ values for _, values in self._batches(0)], dtype=np.float64)


def promising_sentences(
    optimizer: Optimizer,
    weights: Floats,
    residuals: Floats,
    pooled: Floats | float,
    ridges: tuple[float, float],
) -> dict[Sentence, float]:
    """Sentences on whose rows the residuals are highest, for their noise, each with its merit.

    A high pooled outcome counts too. Both have a weighted mean of zero. A sentence's complement is the same
    term, so low rows need no search.
    """
    measures = np.stack([optimizer.merge(weights * line) for line in (1, residuals, pooled)])
    total = float(weights.sum())

    def merit(sums: Floats) -> Floats:
        information = np.maximum(sums[0] * (1 - sums[0] / total), 0)
        hint = 0.5 * np.maximum(sums[2], 0) ** 2 / (information + ridges[1])
        return np.where(sums[1] > 0, log_bayes_factor(sums[1], information, ridges[0]) + hint, -np.inf)

    beams = grow(optimizer.engine, measures, LONGEST_TERM, ("and", "or"), _BEAM_WIDTH, merit)
    return {grown.sentence: grown.merit for beam in beams for grown in beam}
