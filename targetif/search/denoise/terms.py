"""The shapes that an effect may take: trends along the columns, and steps on the rows of short sentences."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from targetif.numeric import Bytes, Floats, Words
from targetif.search.optimizer.bits import pack, sentence_mask, unpack
from targetif.search.optimizer.sentence import Sentence
from targetif.search.optimizer.simd import LANES
from targetif.threads import over_blocks

_Result = TypeVar("_Result")

# So many rows of every term fit the cache, and add up in single precision with no harm.
_BATCH = 2048
_BLOCKS = 16


@dataclass(frozen=True)
class Terms:
    """Regressors' values: `trends` has column ranks, (trends, rows), and `bits` each sentence's row mask."""

    trends: Bytes
    bits: Words

    @classmethod
    def of(cls, sentences: Sequence[Sentence], trends: Bytes, clauses: Words) -> "Terms":
        """The `trends`, then a 0/1 regressor for each sentence, evaluated on the bit masks in `clauses`."""
        rows = trends.shape[1]
        steps = [pack(sentence_mask(sentence, clauses, rows)) for sentence in sentences]
        return cls(trends, np.array(steps, np.uint32).reshape(len(steps), clauses.shape[1]))

    def __len__(self) -> int:
        return len(self.trends) + len(self.bits)

    def _batches(self, rows: slice, spare: int) -> Iterator[tuple[slice, NDArray[np.float32]]]:
        """Yield slices of `rows`, each with a matrix of the terms' values and `spare` unset lines."""
        for start in range(rows.start, rows.stop, _BATCH):
            batch = slice(start, min(start + _BATCH, rows.stop))
            values = np.empty((len(self) + spare, batch.stop - start), np.float32)
            values[: len(self.trends)] = self.trends[:, batch]
            words = self.bits[:, start // LANES : (start + _BATCH) // LANES]
            values[len(self.trends) : len(self)] = unpack(words.copy(), batch.stop - start)
            yield batch, values

    def products(self, weights: Floats, others: Sequence[Floats]) -> Floats:
        """The matrix X'WX of the terms, the arrays in `others` and a constant. It adds across partitions."""
        shape, roots = (len(self) + len(others) + 1,) * 2, np.sqrt(weights).astype(np.float32)

        def of(rows: slice) -> Floats:
            products = np.zeros(shape)
            for batch, values in self._batches(rows, len(others) + 1):
                values[len(self) : -1], values[-1] = [line[batch] for line in others], 1
                values *= roots[batch]
                products += values @ values.T
            return products

        return sum(self._on_threads(of), np.zeros(shape))

    def combine(self, coefficients: Floats) -> Floats:
        """For each line of `coefficients`, each row's sum of the terms times them."""
        single = coefficients.astype(np.float32)
        blocks = self._on_threads(lambda rows: [single @ values for _, values in self._batches(rows, 0)])
        return np.concatenate([sums for block in blocks for sums in block], axis=1, dtype=np.float64)

    def _on_threads(self, work: Callable[[slice], _Result]) -> list[_Result]:
        rows = self.trends.shape[1]
        return over_blocks(work, rows, _BATCH * (rows // (_BATCH * _BLOCKS) + 1))


def centred(products: Floats) -> tuple[Floats, Floats]:
    """The weighted means and the centred cross products, from the total of `Terms.products`."""
    means = products[-1, :-1] / products[-1, -1]
    return means, products[:-1, :-1] - np.outer(means, products[-1, :-1])


def trend_values(cuts: Sequence[list[int]], clauses: Words, weights: Floats) -> Bytes:
    """For each column, how many of its thresholds (`cuts`) each row passes: a rank, with blanks midway."""
    values = np.zeros((len(cuts), len(weights)), np.uint8)
    for line, places in zip(values, cuts, strict=True):
        unpack(clauses[places], len(weights)).view(np.uint8).sum(axis=0, out=line)
    return values


def with_bends(cuts: Sequence[int], ranks: Bytes) -> Bytes:
    """Add a line for each column's `ranks` among so many `cuts`: the distance from the middle rank."""
    bends = [
        np.abs(2 * line.astype(np.int16) - count).clip(0, 255)
        for line, count in zip(ranks, cuts, strict=True)
    ]
    return np.vstack([ranks, *bends], dtype=np.uint8, casting="unsafe")


def with_products(cuts: dict[str, list[int]], pairs: Sequence[tuple[str, str]], trends: Bytes) -> Bytes:
    """Add a line for each pair of columns: the product of their centred ranks, mapped to 0-255."""

    def centred_rank(name: str) -> Floats:
        return np.asarray(2.0 * trends[list(cuts).index(name)] / len(cuts[name]) - 1)

    products = [np.rint(127.5 * (1 + centred_rank(one) * centred_rank(other))) for one, other in pairs]
    return np.vstack([trends, *products], dtype=np.uint8, casting="unsafe") if pairs else trends
