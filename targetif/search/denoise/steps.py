"""The search for *steps*: short sentences on whose rows the readings are high for their noise."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np

from targetif.numeric import Floats
from targetif.search.denoise.averaging import log_bayes_factor
from targetif.search.denoise.prior import RIDGES
from targetif.search.denoise.readings import Residuals
from targetif.search.optimizer.beam import best_first, grow, literal_sums
from targetif.search.optimizer.engine import Engine, Lines, LocalEngine
from targetif.search.optimizer.exchange import cell_masks, split_forms
from targetif.search.optimizer.forms import forms
from targetif.search.optimizer.sentence import Operator, Sentence, Step
from targetif.search.optimizer.simd import LANES
from targetif.search.partitions import Spread

LONGEST_STEP = 3
# Each step costs a pass over the rows, so a large table gets a narrower beam.
_WIDTH, _MANY_ROWS = 64, 100_000
_GRID = 2.0**-36
_SHAPED: tuple[Operator, ...] = ("and", "or", "groups", "checklist")


def promising_steps(engine: Engine, residuals: Spread, rows: int, *, crossed: bool) -> dict[Sentence, float]:
    """The best few dozen sentences of each length and shape, each with its merit; if `crossed`, xors too."""
    measures, width = _measures(engine, residuals), _WIDTH if rows < _MANY_ROWS else _WIDTH // 2
    beams = grow(engine, measures, LONGEST_STEP, ("and", "or"), width, _merit)
    found = {grown.sentence: grown.merit for beam in beams for grown in beam}
    if crossed:
        found |= _crossed(engine, measures, width // 4)
    return found | dict(_shaped(engine, measures, found, width // 2))


def _measures(engine: Engine, residuals: Spread) -> Lines:
    """The arrays that a search sums: the weights, and times them each line of effects and the pooled outcome.

    The weights add up to 1, and the other lines have a weighted mean of zero.
    """

    def stacked(engine: LocalEngine, own: Residuals) -> Floats:
        return np.stack([engine.merge(own.weights * line) for line in (1, *own.effects, own.pooled)])

    measures = engine.derive(stacked, residuals)
    if not engine.is_sample:
        return measures
    # Over many parts the beam tells sentences apart by their sums, so those must be exact in any order.
    return engine.derive(lambda _, lines: np.rint(lines / _GRID) * _GRID, measures)


def _merit(sums: Floats) -> Floats:
    """A step's log Bayes factor, raised if the pooled outcome is high on its rows too.

    A sentence's complement is the same regressor, so low rows need no search.
    """
    information = np.maximum(sums[0] * (1 - sums[0]), 0)
    hint = 0.5 * np.maximum(sums[-1], 0) ** 2 / (information + RIDGES[1])
    pulls = sums[1:-1]
    return np.where(pulls.sum(axis=0) > 0, log_bayes_factor(pulls, information, RIDGES[0]) + hint, -np.inf)


def _crossed(engine: Engine, measures: Lines, width: int) -> dict[Sentence, float]:
    """The best sentences `A xor B` of all pairs. Neither clause need show alone, so a beam misses them."""
    positions, clauses = list(engine.layout.positions.values()), list(engine.layout.positions)
    weights, *pulls = engine.total(partial(_xor_sums, positions), measures)
    merits = np.triu(sum(map(np.square, pulls)) / (np.maximum(weights * (1 - weights), 0) + RIDGES[0]), 1)
    found = {}
    for place in best_first(np.where(merits > 0, merits, -np.inf).ravel(), width):
        one, other = divmod(place, len(clauses))
        steps = Step(None, clauses[one], False), Step("xor", clauses[other], False)
        found[Sentence(steps)] = float(merits[one, other] / 2)
    return found


def _xor_sums(positions: list[int], engine: LocalEngine, measures: Floats) -> Floats:
    """All but the last measure's sums where just one of two stored clauses holds, for each pair."""
    sums = []
    for line in measures[:-1]:
        both = np.triu(engine.cross_sums(line))
        both = (both + np.triu(both, 1).T)[np.ix_(positions, positions)]
        sums.append(np.add.outer(both.diagonal(), both.diagonal()) - 2 * both)
    return np.array(sums)


def _shaped(
    engine: Engine, measures: Lines, found: dict[Sentence, float], width: int
) -> Iterator[tuple[Sentence, float]]:
    """The best trees (`A and B, or not A and C`) and majorities of three, from the best pairs `found`."""
    ranked = sorted((sentence for sentence in found if len(sentence.steps) == 2), key=lambda own: -found[own])
    sets = (tuple(sorted(step.clause for step in sentence.steps)) for sentence in ranked)
    if not (pairs := list(islice(dict.fromkeys(sets), LANES // 4))):
        return
    sums, both = literal_sums(engine, measures, partial(cell_masks, pairs))
    table = forms(3, 4, _SHAPED)
    if_fails, change = (part[table.shaped] for part in split_forms(3, 4, _SHAPED)[:2])
    totals, holds = (own[:, :, 0].reshape(len(own), len(pairs), 4, -1) for own in (sums, both))
    merits, clauses = _merit(if_fails @ totals + change @ holds), list(engine.layout.positions)
    for place in best_first(merits.ravel(), width):
        pair, form, third = map(int, np.unravel_index(place, merits.shape))
        plan = table.plan(int(table.shaped[form])).numbered((*pairs[pair], clauses[third]))
        yield plan.sentence, float(merits.flat[place])
