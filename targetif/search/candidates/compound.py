"""Clauses that do the work of several: a range of a number, or a group of categories.

There are too many to offer them all, so each column offers those that best separate the gains.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from targetif.experiment import Experiment
from targetif.grammar import nodes
from targetif.numeric import Floats
from targetif.search.candidates.categories import level_of, one_of
from targetif.search.candidates.clauses import Candidate, worded
from targetif.search.candidates.levels import LARGEST_GROUP
from targetif.search.candidates.pool import Pool, candidate_bits

# A compound clause must explain this share of the gains' variance more than its column's best simple clause.
_LEAST_IMPROVEMENT, _A_VALUE = 0.01, 0.005


def with_compounds(pool: Pool, gains: Floats, training: Experiment, vocabulary: nodes.Document) -> Pool:
    """Add range and category-group clauses to the candidates. `gains` must be denoised, or they fit noise."""
    centred = gains - gains.mean()
    sums = pool.sums(centred, np.ones(pool.rows)).T / pool.rows
    variance = float(centred.var())

    def explained(part: Floats) -> float:
        return float(part[0] ** 2 / max(part[1] * (1 - part[1]), 1 / pool.rows))

    added: list[Candidate] = []
    for places in pool.places.values():
        own = {pool.candidates[place]: sums[place] for place in places}
        parts = {candidate.comparison: part for candidate, part in own.items() if candidate.comparison}
        bar = max(explained(sums[place]) for place in places) + _LEAST_IMPROVEMENT * variance
        blanks = any(isinstance(candidate.holds, nodes.MissingOr | nodes.Missing) for candidate in own)
        ranges = sorted(_ranges(parts), key=lambda pair: -explained(pair[1]))
        added += (new for test, part in ranges[:3] if explained(part) > bar for new in worded(test, blanks))
        # Each further value in a group must earn its place too.
        groups = [(test, explained(part) - _A_VALUE * variance * size) for test, size, part in _groups(parts)]
        groups.sort(key=lambda pair: -pair[1])
        added += (new for test, merit in groups[:3] if merit > bar for new in worded(test, blanks))
    if not (added := [new for new in added if new not in pool.candidates]):
        return pool
    return pool.with_candidates(added, [candidate_bits(new, training, vocabulary) for new in added])


def _ranges(parts: dict[nodes.Comparison, Floats]) -> Iterator[tuple[nodes.Comparison, Floats]]:
    cuts = [cut for cut in parts if isinstance(cut, nodes.Compare) and cut.relation in (">", ">=")]
    for low, high in combinations(sorted(cuts, key=lambda cut: cut.value), 2):
        if low.value < high.value:
            test: nodes.Comparison
            test = nodes.Range(low.operand, low.value, high.value, low.relation == ">=", high.relation == ">")
            if getattr(low.operand, "is_count", False) and low.relation == high.relation == ">=":
                most = high.value - 1
                is_one = most == low.value
                test = (
                    nodes.Compare(low.operand, "=", most)
                    if is_one
                    else nodes.Range(low.operand, low.value, most)
                )
            yield test, parts[low] - parts[high]


def _groups(parts: dict[nodes.Comparison, Floats]) -> Iterator[tuple[nodes.Comparison, int, Floats]]:
    """Clauses that group the categories of highest, and of lowest, mean gain, each with its (gain, share)."""
    values = {test: value for test in parts if (value := level_of(test)) is not None}
    means = {level: parts[level][0] / parts[level][1] for level in values if parts[level][1] > 0}
    levels = sorted(means, key=means.__getitem__)
    for ranked in (levels, levels[::-1]):
        for size in range(2, min(LARGEST_GROUP, (len(levels) + 1) // 2) + 1):
            group = one_of(ranked[0].operand, [values[level] for level in ranked[:size]])
            yield group, size - 2, np.sum([parts[one] for one in ranked[:size]], 0)
