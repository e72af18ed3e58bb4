"""Exact search: every set of up to five clauses is either judged or ruled out by its bound."""

from collections.abc import Sequence
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np

from targetif.compiler.truth_tables import CLAUSE_RANK, MOST_CLAUSES
from targetif.numeric import Floats
from targetif.progress import stage
from targetif.search.optimizer.engine import Engine, LocalEngine, Race
from targetif.search.optimizer.forms import forms
from targetif.search.optimizer.judge import CLAUSES, FORM, LOSS, RANK, Bench, judge_short, new_record
from targetif.search.optimizer.native import LANES
from targetif.search.optimizer.problem import Problem
from targetif.search.optimizer.sentence import Operator, Plan
from targetif.search.optimizer.sieve import distinct_lines, make_sieve

MOST_CLAUSES_WITH_ARMS = 3

# Rough costs on one core. They are fixed, so that `auto` makes the same choice on every machine.
_SECONDS_A_WORD = 2e-9
_SECONDS_A_PART = 2e-9
_SECONDS_A_CALL = 5e-5
_UNPLACED = (MOST_CLAUSES + 1) * CLAUSE_RANK


class Scored(NamedTuple):
    """A plan and its value in a problem's whole numbers; minus infinity if it breaks a limit."""

    plan: Plan
    value: float

    def badness(self) -> tuple[float, tuple[int, ...]]:
        return -self.value, self.plan.awkwardness()


def best_of(rivals: Sequence[Scored]) -> Scored:
    value = max(rival.value for rival in rivals)
    return min((rival for rival in rivals if rival.value == value), key=Scored.badness)


def blanket(problem: Problem) -> Scored:
    """The best policy of no clauses."""
    totals = np.insert(problem.totals, 0, 0, axis=1)
    arm = int(np.argmax(problem.merit(totals)))
    return Scored(Plan((), arm), float(problem.merit(totals)[arm]))


def exact_search(
    problem: Problem,
    max_clauses: int,
    operators: tuple[Operator, ...],
    known: Scored,
    deadline: float = np.inf,
) -> tuple[Scored, bool]:
    """The best policy that is at least as good as `known`, or else `known`; and whether the search ended.

    Ctrl-C ends a search of four clauses or more, which can be long, as the deadline does.
    """
    engine, layout = problem.engine, problem.engine.layout
    first, lanes = int(layout.starts[0]), len(layout.clause)
    race = Race(new_record(known.value, _UNPLACED), deadline)
    if (simplest := blanket(problem)).value > -np.inf:
        race.offer(new_record(simplest.value, simplest.plan.otherwise))
    sizes = range(1, min(max_clauses, lanes - first) + 1)
    measures, terms = distinct_lines(problem)
    finished = False
    try:
        with stage(
            "Searching every sentence", sum(comb(lanes - first, size) for size in sizes[2:])
        ) as advance:
            pairs, totals = engine.total(_pair_sums, measures)
            sieve = make_sieve(problem, terms, pairs, totals, first)
            for size in sizes:
                table = forms(size, max_clauses, operators, problem.arms)
                peels = size == max_clauses and problem.arms == 1
                bench = Bench(sieve, table.cells, table.ranks, layout.clause, layout.flipped, peels)
                if size < 3:
                    judge_short(size, pairs, totals, first, bench, race.record)
                    continue
                prefixes = [()] if size == 3 else combinations(range(first, lanes - 3), size - 3)
                for done in engine.scan(measures, pairs, prefixes, bench, race):
                    advance(done)
                    if race.stop[0]:
                        break
                if race.stop[0]:
                    break
            finished = not race.stop[0]
    except KeyboardInterrupt:
        if max_clauses <= 3:
            raise
    finally:
        race.stop[0] = True

    record = race.record
    if record[RANK] == _UNPLACED:
        return known, finished
    if not (clauses := [int(clause) for clause in record[CLAUSES:FORM] if clause >= 0]):
        return simplest, finished
    plan = forms(len(clauses), max_clauses, operators, problem.arms).plan(int(record[FORM]))
    return Scored(
        plan.with_steps(lambda step: step._replace(clause=clauses[step.clause])), -record[LOSS]
    ), finished


def _pair_sums(engine: LocalEngine, measures: Floats) -> tuple[Floats, Floats]:
    return np.array([engine.cross_sums(line) for line in measures]), measures.sum(axis=1)


def exact_seconds(engine: Engine, max_clauses: int) -> float:
    """About how long `exact_search` takes on one core, for each arm and limit."""
    layout, a_part = engine.layout, _SECONDS_A_PART + engine.seconds_a_sum
    words = len(layout.words) - layout.starts[:-1] // LANES + 1
    later = np.cumsum((layout.busy * words)[::-1])[::-1]
    pack_seconds = _SECONDS_A_WORD * engine.rows * (layout.busy * later + 2) + _SECONDS_A_CALL
    before = layout.starts[1:] - layout.starts[0]
    seconds = _SECONDS_A_WORD * engine.rows * float(later[0]) + 10 * _SECONDS_A_CALL
    for size in range(3, max_clauses + 1):
        prefixes = np.array([float(comb(int(count), size - 3)) for count in before])
        seconds += prefixes @ pack_seconds + a_part * 2 ** (size - 3) * comb(int(before[-1]), size)
    return seconds
