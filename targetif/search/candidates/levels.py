"""Clauses on the levels of a column that the outcomes single out: a rare level, a group, or an exact cut.

A column may have thousands of levels, and far more groups, so most cannot be candidates. One joins the pool
when its evidence outweighs the number of rivals that could have shown as much by chance.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import comb, log
from typing import NamedTuple

import numpy as np

from targetif.experiment import Experiment
from targetif.grammar import nodes
from targetif.numeric import Floats, Integers, kernel
from targetif.search.candidates.categories import MOST_CODES, Categories
from targetif.search.candidates.clauses import Candidate, worded
from targetif.search.candidates.pool import Pool, candidate_bits, fewest_rows, read_column
from targetif.search.optimizer.beam import best_first
from targetif.threads import each

LARGEST_GROUP = 30
_MOST_SINGLES = 12
# The prior counts this many choices for a column's ordinary clauses.
_USUAL_CHOICES = 5
# A level's estimate is shrunk as if it had this many more rows, which showed nothing.
_PRIOR_ROWS = 50
# A set's own rows may be this much noisier than the rest before its z-score is marked down.
_TOLERATED_NOISE, _FEWEST_FOR_A_MEAN = 1.5, 8
# In a column of no more whole numbers, such as ages, a step with this much log evidence is cut exactly.
_MOST_FINELY_CUT, _CLEAR_CUT = 128, 10.0
# The log odds that a column of many whole numbers is a quantity, of which no one value is special.
_QUANTITY = 4.0


class Line(NamedTuple):
    """Noisy estimates of the rows' gains, and `weights` that are one over their variances, to a factor."""

    readings: Floats
    weights: Floats

    def standardized(self, clusters: Integers | None = None) -> Floats | None:
        """Each row's pull away from the mean, its square and its weight. The last two each add up to 1.

        Pulls are in standard errors of their total, which `clusters` can only raise.
        """
        if (total := self.weights.sum()) <= 0:
            return None
        weights = self.weights / total
        pulls = weights * (self.readings - weights @ self.readings)
        if (spread := np.linalg.norm(pulls)) == 0:
            return None
        widest = max(spread, np.linalg.norm(np.bincount(clusters, pulls))) if clusters is not None else spread
        return np.array([pulls / widest, (pulls / spread) ** 2, weights])


def with_levels(pool: Pool, lines: Sequence[Line], rows: Experiment, vocabulary: nodes.Document) -> Pool:
    """The pool with a clause for each level, and each group of levels, that stands out in one of `lines`."""
    standardized = [own for line in lines if (own := line.standardized(rows.clusters)) is not None]

    def of_column(name: str) -> dict[Candidate, float]:
        categories = Categories.of(read_column(rows, vocabulary, name))
        assert categories is not None
        if len(usable := categories.usable(fewest_rows(pool.rows))) < 3:
            return {}
        tests = dict(pick for line in standardized for pick in _picks(categories, usable, rows.arm, line))
        return {
            candidate: max(rivals - log(_USUAL_CHOICES), 0)
            for test, rivals in tests.items()
            for candidate in worded(test, pool.categorical[name].blanks, both_ways=False)
        }

    rivals = {new: cost for own in each(of_column, pool.categorical) for new, cost in own.items()}
    bits = {new: candidate_bits(new, rows, vocabulary) for new in rivals}

    def is_known(new: Candidate) -> bool:
        known = pool.bits[pool.places.get(new.column, [])] ^ bits[new]
        return bool(np.isin(np.bitwise_count(known).sum(axis=1), [0, pool.rows]).any())

    if not (added := [new for new in rivals if not is_known(new)]):
        return pool
    grown = pool.with_candidates(added, [bits[new] for new in added])
    return replace(grown, rivals={new: rivals[new] for new in added})


def with_every_level(pool: Pool, rows: Experiment, vocabulary: nodes.Document, most: int) -> Pool:
    """The pool with every level and exact cut that outcomes could pick, if that makes at most `most`."""
    added: list[Candidate] = []
    for name, (count, blanks) in pool.categorical.items():
        categories = Categories.of(read_column(rows, vocabulary, name))
        assert categories is not None
        tests = [categories.test([level]) for level in categories.usable(fewest_rows(pool.rows)).tolist()]
        if categories.is_ordered and count <= _MOST_FINELY_CUT:
            tests += map(categories.above, range(count - 1))
        added += (new for test in tests for new in worded(test, blanks, both_ways=False))
        if len(pool) + len(added) > most:
            return pool
    return pool.with_candidates(added, [candidate_bits(new, rows, vocabulary) for new in added])


def _picks(
    categories: Categories, usable: Integers, arms: Integers, line: Floats
) -> Iterator[tuple[nodes.Comparison, float]]:
    """Yield the clauses that stand out, each with the log of the number that it was picked from."""
    count = len(categories.counts)
    sums = _level_sums(categories, arms, line)
    alone, bar = _evidence(sums[:, usable]), 0.0
    doubt = _QUANTITY if categories.is_ordered and count > MOST_CODES else 0.0
    if categories.is_ordered:
        # A run of high or low numbers is better said by a cut, and one number must differ from those near it.
        cuts = _evidence(sums.cumsum(axis=1))[:-1]
        alone, bar = _spikes(sums)[usable], max(cuts.max() - log(_USUAL_CHOICES), 0)
        for level in best_first(cuts, 2) if count <= _MOST_FINELY_CUT and bar > _CLEAR_CUT else ():
            yield categories.above(level), log(_USUAL_CHOICES)
    for place in best_first(alone, _MOST_SINGLES):
        if alone[place] > log(len(usable)) + doubt:
            yield categories.test([int(usable[place])]), log(len(usable)) + doubt

    means = sums[0] / (sums[2] + _PRIOR_ROWS / len(categories.codes))
    ranked = usable[np.argsort(means[usable], kind="stable")]
    sizes = np.arange(1, min(LARGEST_GROUP, len(usable) // 2) + 1)
    rivals = np.array([log(comb(len(usable), size)) for size in sizes]) + doubt * np.minimum(sizes, 3)
    for order in (ranked, ranked[::-1]):
        merits = _evidence(sums[:, order[: len(sizes)]].cumsum(axis=1)) - rivals
        if (size := int(merits.argmax()) + 1) > 1 and merits.max() > bar:
            yield categories.test(order[:size].tolist()), rivals[size - 1]


def _level_sums(categories: Categories, arms: Integers, line: Floats) -> Floats:
    """Each level's pull, squared noise and weight. What its arms' means explain is no noise."""
    sums = np.zeros((len(categories.counts) + 1, int(arms.max()) + 1, 4))
    _add_by_cell(sums, categories.codes, np.ascontiguousarray(arms, np.intp), line)
    rows, pulls, squares, weights = np.moveaxis(sums[1:], 2, 0)
    explained = np.where(rows >= _FEWEST_FOR_A_MEAN, pulls**2 / np.maximum(rows, 1), 0)
    return np.asarray(np.sum([pulls, squares - explained, weights], axis=2))


@kernel
def _add_by_cell(sums: Floats, codes: Integers, arms: Integers, line: Floats) -> None:
    for row in range(len(codes)):
        level, arm = codes[row] + 1, arms[row]
        sums[level, arm, 0] += 1
        for measure in range(3):
            sums[level, arm, measure + 1] += line[measure, row]


def _spikes(sums: Floats) -> Floats:
    """Half the squared z-score of each number's rows against those of the three numbers on either side."""
    totals = np.pad(sums, [(0, 0), (4, 3)]).cumsum(axis=1)
    own, near = sums, totals[:, 7:] - totals[:, :-7] - sums
    shares = np.maximum(own[2], 1e-12), np.maximum(near[2], 1e-12)
    variance = np.maximum(shares[0], own[1] / _TOLERATED_NOISE) / shares[0] ** 2 + 1 / shares[1]
    spikes: Floats = (own[0] / shares[0] - near[0] / shares[1]) ** 2 / variance / 2
    return spikes


def _evidence(sums: Floats) -> Floats:
    """Half the squared z-score of sets of rows. A few large outcomes must not pass for many small ones."""
    pulls, squares, shares = sums
    expected = np.maximum(shares * (1 - shares), 0)
    observed = squares * (1 - shares) ** 2 + (1 - squares) * shares**2
    return np.asarray(pulls**2 / np.maximum(np.maximum(expected, observed / _TOLERATED_NOISE), 1e-12) / 2)
