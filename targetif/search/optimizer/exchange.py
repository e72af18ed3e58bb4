"""Local search over sets of clauses: swap or add one clause, and take the best sentence of any shape on them.

One pass over the rows sums every clause within each cell of the set's truth table. That values every form on
every set that is one exchange away, so a single move can shift a threshold and reshape the sentence too.
"""

from collections.abc import Iterable, Iterator
from functools import cache, partial
from typing import NamedTuple, TypeAlias

import numpy as np

from targetif.numeric import Floats, Words
from targetif.search.optimizer.beam import literal_sums
from targetif.search.optimizer.forms import forms
from targetif.search.optimizer.packs import Layout
from targetif.search.optimizer.problem import Problem, Scored, best_of
from targetif.search.optimizer.sentence import Operator, Plan

Clauses: TypeAlias = tuple[int, ...]

# Forms are tried in order of an upper bound, in batches that end at these counts.
_BATCHES = 32, 256, 1024
_MOST_ROUNDS = 8


class _Base(NamedTuple):
    """A set of clauses, with the sums in its cells: in all, and where each clause of the problem holds."""

    clauses: Clauses
    totals: Floats
    """(quantities, cells)"""
    holds: Floats
    """(quantities, cells, clauses)"""


def clauses_of(*plans: Plan) -> Clauses:
    return tuple(sorted({step.clause for plan in plans for step in plan.steps}))


def exchanged(
    problem: Problem, starts: Iterable[Clauses], max_clauses: int, operators: tuple[Operator, ...]
) -> list[Scored]:
    """Climb from each set in `starts` while an exchange helps, and return every sentence that was reached.

    The problem has one arm, and `max_clauses` is at most five. All climbs share their passes over the rows.
    """
    reached, visited = list[Scored](), set[Clauses]()
    climbing = dict.fromkeys(starts, -np.inf)
    for _ in range(_MOST_ROUNDS):
        if not climbing:
            break
        visited.update(sets := list(climbing))
        sums, both = literal_sums(problem.engine, problem.one_arm, partial(cell_masks, sets))
        ends = np.cumsum([2 ** len(own) for own in sets])[:-1]
        cells = zip(np.split(sums[:, :, 0, 0], ends, 1), np.split(both[:, :, 0], ends, 1), strict=True)
        floors, climbing = climbing, {}
        for own, (totals, holds) in zip(sets, cells, strict=True):
            best = Scored(Plan(), floors[own])
            for base in _bases(_Base(own, totals, holds), max_clauses):
                best = best_of([best, *_completed(problem, base, max_clauses, operators, best.value)])
            if best.plan.rules:
                reached.append(best)
                if best.value > floors[own] and (moved := clauses_of(best.plan)) not in visited:
                    climbing[moved] = max(best.value, climbing.get(moved, -np.inf))
    return reached


def informative(problem: Problem, count: int) -> Clauses:
    """Up to `count` clauses, each of which best sorts gains from losses within the cells of those before.

    A beam takes a clause only once it pays. In `A or B or C, and D`, none of A, B and C pays until all three
    are there, but each makes the cells purer, as Gini's index measures it.
    """
    measures = problem.engine.derive(
        lambda _, lines: np.stack([lines[0, 0], np.abs(lines[0, 0])]), problem.lines
    )
    chosen, numbers = list[int](), list(problem.engine.layout.positions)
    for _ in range(min(count, len(numbers))):
        gains, stakes = literal_sums(problem.engine, measures, partial(cell_masks, [tuple(chosen)]))[1]
        purity = (gains**2 / np.maximum(stakes, 1)).sum(axis=(0, 1))
        purity[[numbers.index(clause) for clause in chosen]] = -np.inf
        chosen.append(numbers[int(purity.argmax())])
    return tuple(chosen)


def cell_masks(sets: list[Clauses], layout: Layout) -> list[Words]:
    """The rows in each cell of each set's truth table, with the first clause as the lowest bit."""
    masks: list[Words] = []
    for own in sets:
        cells = layout.everyone[None]
        for clause in own:
            holds = layout.holds(clause)
            cells = np.concatenate([cells & ~holds, cells & holds])
        masks.extend(cells)
    return masks


def _bases(whole: _Base, max_clauses: int) -> Iterator[_Base]:
    """Yield the set if it has room for one more clause, and the set less each of its clauses."""
    own, totals, holds = whole
    if len(own) < max_clauses:
        yield whole
    for out in range(len(own)):
        off = np.flatnonzero(np.arange(2 ** len(own)) >> out & 1 == 0)
        on = off + (1 << out)
        yield _Base(own[:out] + own[out + 1 :], totals[:, off] + totals[:, on], holds[:, off] + holds[:, on])


def _completed(
    problem: Problem, start: _Base, max_clauses: int, operators: tuple[Operator, ...], floor: float
) -> Iterator[Scored]:
    """Yield ever better sentences, worth more than `floor`, on a set of clauses and any one more."""
    base, totals, holds = start
    table = forms(len(base) + 1, max_clauses, operators)
    if_fails, change, parts = split_forms(len(base) + 1, max_clauses, operators)
    bounds = parts @ np.concatenate([totals[0], holds[0].max(axis=1), -holds[0].min(axis=1)])
    for quantity in range(1, problem.quantities):
        own, most, least = totals[quantity], holds[quantity].max(axis=1), holds[quantity].min(axis=1)
        bounds[parts @ np.concatenate([own, least, -most]) > problem.highs[quantity]] = -np.inf
        bounds[parts @ np.concatenate([own, most, -least]) < problem.lows[quantity]] = -np.inf
    hopeful = np.flatnonzero(bounds > floor)
    hopeful = hopeful[np.argsort(-bounds[hopeful], kind="stable")]
    numbers = list(problem.engine.layout.positions)
    for batch in np.split(hopeful, _BATCHES)[:-1]:
        if not len(batch := np.sort(batch[bounds[batch] > floor])):
            return
        merits = problem.merit((totals @ if_fails[batch].T)[:, :, None] + change[batch] @ holds)
        form, index = divmod(int(merits.argmax()), len(numbers))
        if merits[form, index] > floor:
            floor, clauses = float(merits[form, index]), (*base, numbers[index])
            yield Scored(table.plan(int(batch[form])).numbered(clauses), floor)


@cache
def split_forms(size: int, max_clauses: int, operators: tuple[Operator, ...]) -> tuple[Floats, ...]:
    """Each form by the cells of all its clauses but the last, as matrices of (forms, cells).

    They say whether it holds if the last clause fails; what changes if that holds; and, side by side, the
    first with the rises and the falls of the second.
    """
    cells = forms(size, max_clauses, operators).cells >> np.arange(2**size, dtype=np.uint32) & 1
    if_fails, if_holds = np.hsplit(cells.astype(np.float64), 2)
    change = if_holds - if_fails
    return if_fails, change, np.hstack([if_fails, change > 0, change < 0])
