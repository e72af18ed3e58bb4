"""Exact search: every set of up to five clauses is either evaluated or pruned by its upper bound."""

from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np

from targetif.compiler.sentence_shapes import MOST_CLAUSES
from targetif.compiler.truth_tables import CLAUSE_RANK
from targetif.numeric import Floats
from targetif.progress import stage
from targetif.search.optimizer.best_form import (
    CLAUSES,
    FORM,
    LOSS,
    RANK,
    ScanSpec,
    evaluate_short,
    new_record,
)
from targetif.search.optimizer.engine import Engine, LocalEngine, SharedState
from targetif.search.optimizer.forms import forms
from targetif.search.optimizer.problem import Problem, Scored, blanket
from targetif.search.optimizer.sentence import Operator
from targetif.search.optimizer.sieve import distinct_lines, make_sieve
from targetif.search.optimizer.simd import LANES

MOST_CLAUSES_WITH_ARMS = 3

# Rough costs on one core. They are fixed, so that `auto` makes the same choice on every machine.
_SECONDS_A_WORD = 2e-9
_SECONDS_A_PART = 2e-9
_SECONDS_A_CALL = 5e-5
_UNPLACED = (MOST_CLAUSES + 1) * CLAUSE_RANK


class Solution(NamedTuple):
    """The best policy that a search reached, whether it is proven best, and whether Ctrl-C cut it short."""

    best: Scored
    proven: bool
    interrupted: bool = False


def exact_search(
    problem: Problem,
    max_clauses: int,
    operators: tuple[Operator, ...],
    known: Scored,
    deadline: float = np.inf,
    catch_interrupt: bool = False,
) -> Solution:
    """Try all policies of up to `max_clauses` for the best that at least equals `known`, or else keep that.

    The deadline ends the search with the best policy so far. With `catch_interrupt`, so does Ctrl-C.
    """
    engine, layout = problem.engine, problem.engine.layout
    first, lanes = int(layout.starts[0]), len(layout.clause)
    shared = SharedState(new_record(known.value, _UNPLACED), deadline)
    if (simplest := blanket(problem)).value > -np.inf:
        shared.offer(new_record(simplest.value, simplest.plan.otherwise))
    sizes = range(1, min(max_clauses, lanes - first) + 1)
    measures, terms = distinct_lines(problem)
    sets = sum(comb(lanes - first, size) for size in sizes[2:])
    finished = interrupted = False
    try:
        with stage("Searching every sentence", sets) as advance:
            pairs, totals = engine.total(_pair_sums, measures)
            sieve = make_sieve(problem, terms, pairs, totals, first)
            for size in sizes:
                table = forms(size, max_clauses, operators, problem.arms)
                peels = size == max_clauses and problem.arms == 1
                order = layout.clause, layout.flipped
                spec = ScanSpec(sieve, table.cells, table.ranks, *order, peels, table.shaped)
                if size < 3:
                    evaluate_short(size, pairs, totals, first, spec, shared.record)
                    continue
                prefixes = [()] if size == 3 else combinations(range(first, lanes - 3), size - 3)
                for done in engine.scan(measures, pairs, prefixes, spec, shared):
                    advance(done)
                    if shared.stop[0]:
                        break
                if shared.stop[0]:
                    break
            finished = not shared.stop[0]
    except KeyboardInterrupt:
        if not catch_interrupt:
            raise
        interrupted = True
    finally:
        shared.stop[0] = True

    record = shared.record
    best = known if record[RANK] == _UNPLACED else simplest
    if clauses := [int(clause) for clause in record[CLAUSES:FORM] if clause >= 0]:
        plan = forms(len(clauses), max_clauses, operators, problem.arms).plan(int(record[FORM]))
        best = Scored(plan.numbered(clauses), -record[LOSS])
    return Solution(best, finished, interrupted)


def _pair_sums(engine: LocalEngine, measures: Floats) -> tuple[Floats, Floats]:
    return np.array([engine.cross_sums(line) for line in measures]), measures.sum(axis=1)


def exact_seconds(engine: Engine, max_clauses: int) -> float:
    """Estimate one core's seconds for `exact_search`, for each arm and limit."""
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
