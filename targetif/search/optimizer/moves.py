"""Local search moves, which improve a sentence by small edits."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from targetif.compiler.sentence_shapes import connectives
from targetif.numeric import Words
from targetif.search.optimizer.beam import joined, literal_sums
from targetif.search.optimizer.exact import exact_search
from targetif.search.optimizer.packs import Layout
from targetif.search.optimizer.problem import Problem, Scored, best_of
from targetif.search.optimizer.sentence import Operator, Plan, Sentence, Step

Steps = tuple[Step, ...]


def best_move(problem: Problem, steps: Steps, max_clauses: int, operators: tuple[Operator, ...]) -> Scored:
    """The best sentence made by taking out one clause or none, then putting in any clause anywhere, or none.

    That covers replacing a clause, shifting its threshold, negating it, changing a connective, reordering,
    adding and dropping. All are valued from one pass over the rows.
    """
    bases = [*shortened(steps), steps] if len(steps) < max_clauses else shortened(steps)
    gaps = [(base[:at], base[at:]) for base in bases for at in range(min(1, len(base)), len(base) + 1)]

    def masks(layout: Layout) -> list[Words]:
        rows = []
        for before, after in gaps:
            if_true, if_false = map(layout.targeted, _outcomes(after))
            passed, flipped = if_true & ~if_false, if_false & ~if_true
            start = layout.targeted(Sentence(before, everyone=not before))
            rows += [if_false, passed, passed & start, flipped, flipped & start]
        return rows

    sums, both = literal_sums(problem.engine, problem.one_arm, masks)
    fixed, start_sums = sums[:, 0::5], sums[:, 2::5] - sums[:, 4::5]
    alone, together = both[:, 1::5] - both[:, 3::5], both[:, 2::5] - both[:, 4::5]

    found, clauses = [], list(problem.engine.layout.positions)
    for gap, (before, after) in enumerate(gaps):
        if before and not after:
            kept = problem.merit(start_sums[:, gap]).item()
            found.append(Scored(Plan.of(Sentence(before)), kept))
        for operator in connectives(operators) if before else ("and",):
            totals = fixed[:, gap] + joined(operator, start_sums[:, gap], alone[:, gap], together[:, gap])
            merits = problem.merit(totals)
            negated, index = divmod(int(np.argmax(merits)), len(clauses))
            step = Step(operator if before else None, clauses[index], bool(negated))
            found.append(Scored(Plan.of(Sentence((*before, step, *after))), float(merits.max())))
    return best_of(found)


def endings(steps: Steps, freed: int) -> Iterator[Steps]:
    """Yield each way to drop `freed` clauses and keep the rest as a sentence's end, the present end first."""
    joinable = (steps[0]._replace(operator=steps[1].operator), *steps[1:])
    return reversed(list(combinations(joinable, len(steps) - freed)))


def solve_opening(
    problem: Problem, ending: Steps, room: int, operators: tuple[Operator, ...], known: Scored
) -> Scored:
    """Search exactly for up to `room` clauses to put before `ending`; keep `known` if that is better."""
    hole, fixed = problem.hole(*map(Plan.of, _outcomes(ending)))
    opening = exact_search(hole, room, operators, Scored(Plan(), known.value - fixed)).best
    if not opening.plan.rules:
        return known
    found = Scored(Plan.of(Sentence(opening.plan.steps + ending)), opening.value + fixed)
    return best_of([known, found])


def shortened(steps: Steps) -> list[Steps]:
    """Every sentence that is made by dropping one of these clauses."""
    rests = (steps[:out] + steps[out + 1 :] for out in range(len(steps)))
    return [(rest[0]._replace(operator=None), *rest[1:]) if rest else () for rest in rests]


def _outcomes(ending: Steps) -> tuple[Sentence, Sentence]:
    """What a sentence with this ending reduces to if its opening holds, and if its opening fails."""
    return Sentence(ending, everyone=True), Sentence(ending)
