"""The exact search's kernels against plain sums and enumeration, with no heuristic to cover for them.

The mutation run executes these with the kernels as plain Python, so the problems are small.
"""

from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest

from targetif.compiler.truth_tables import CLAUSE_RANK
from targetif.search import Limit, Optimizer
from targetif.search.optimizer import best_form, sums, triple_scan
from targetif.search.optimizer.best_form import Sieve
from targetif.search.optimizer.engine import LowerSums, SharedState
from targetif.search.optimizer.exact import exact_search
from targetif.search.optimizer.forms import forms
from targetif.search.optimizer.problem import Scored, pose
from targetif.search.optimizer.sentence import Plan, Sentence, Step
from tests.search.brute_force import JOIN, brute_force, every_mask, every_plan, totals

ALL = tuple(JOIN)
NO_RANK = 9 * CLAUSE_RANK


def whole_numbers(rng, *shape, reach=50):
    return rng.integers(-reach, reach + 1, shape).astype(float)


def engine_of(clauses):
    return Optimizer.of(clauses, device="cpu", threads=1).engine


def stored(layout):
    """(rows, positions): where each position holds."""
    return (layout.words.T[:, :, None] >> np.arange(32) & 1).reshape(layout.rows, -1)


def solve(clauses, gains, length, limits=(), known=-np.inf, operators=ALL):
    """The plan and value of the exact search alone. Given the optimum as `known`, every bound is strained."""
    problem, rounding = pose(engine_of(clauses), gains.reshape(len(clauses), -1), limits)
    rival = Scored(None, np.ldexp(known, rounding.exponent))
    best, proven, interrupted = exact_search(problem, length, operators, rival)
    assert proven and not interrupted
    return best.plan, np.ldexp(best.value, -rounding.exponent)


def arms(plan, clauses):
    return plan.arms(lambda it: it.fold(clauses.T.__getitem__, np.zeros(len(clauses), bool)))


def test_rows_are_sorted_by_state_without_those_that_add_nothing():
    states, gains = np.uint8([3, 1, 0, 255, 1, 3, 1]), np.array([1.0, 1, 1, -1, 0, 2, 2])
    rows = np.zeros(7, np.uint32)
    ends = sums.sort_by_state(gains, states, rows)
    assert rows[: ends[-1]].tolist() == [1, 6, 0, 5, 3]
    assert ends.tolist() == [0, 2, 2, *[4] * 252, 5]


def test_the_total_under_each_mask():
    rng = np.random.default_rng(0)
    gains, masks = whole_numbers(rng, 9), rng.integers(2**32, size=(2, 9), dtype=np.uint32)
    expected = [gains @ (word >> bit & 1) for word in masks for bit in range(32)]
    assert sums.mask_totals(gains, masks).tolist() == expected


@pytest.mark.parametrize(("rows", "count", "busy"), [(40, 36, 1), (9, 3, 0.3), (17_000, 20, 0.01)])
def test_sums_over_pairs(rows, count, busy):
    rng = np.random.default_rng(rows)
    engine = engine_of(rng.random((rows, count)) < 0.4)
    holds, first = stored(engine.layout), engine.layout.starts[0]
    gains = whole_numbers(rng, len(holds)) * (rng.random(len(holds)) < busy)
    expected = np.triu((holds.T * gains) @ holds)[first:]
    assert (np.triu(engine.cross_sums(gains))[first:] == expected).all()


@pytest.mark.parametrize(("count", "before", "slab"), [(7, 0, (0, 5)), (36, 0, (1, 19)), (20, 2, (3, 18))])
def test_sums_over_triples(count, before, slab):
    rng = np.random.default_rng(count)
    engine = engine_of(rng.random((24, count)) < 0.4)
    holds, first = stored(engine.layout), int(engine.layout.starts[0])
    measures, slab = whole_numbers(rng, 2, len(holds)), range(first + slab[0], first + slab[1])
    prefix = tuple(range(first, first + before))
    part = holds[:, list(prefix)] @ 2 ** np.arange(before)
    lines = np.concatenate([measures * (part == number) for number in range(2**before)])
    triples = [it for it in combinations(range(slab.start, holds.shape[1]), 3) if it[0] in slab]
    assert (engine.slab_sums(measures, prefix, slab)[2] == lines @ holds[:, triples].prod(axis=2)).all()


def test_sums_over_a_pack_that_has_every_state():
    engine = engine_of(np.array(list(product([False, True], repeat=8))))
    layout, holds = engine.layout, stored(engine.layout)
    states, starts = (holds[:, 24:] @ 2 ** np.arange(8)).astype(np.uint8)[None], np.array([24, 32])
    engine.layout = replace(layout, starts=starts, states=states, patterns=np.arange(256)[None])
    measures, triples = whole_numbers(np.random.default_rng(0), 2, 256), list(combinations(range(24, 32), 3))
    expected = measures @ holds[:, triples].prod(axis=2)
    assert (engine.slab_sums(measures, (), range(24, 32))[2] == expected).all()


def scanned(engine, measures, positions, spec, record):
    pairs = np.array([engine.cross_sums(line) for line in measures])
    if len(positions) < 3:
        best_form.evaluate_short(len(positions), pairs, measures.sum(axis=1), positions[0], spec, record)
        return record
    shared = SharedState(record, np.inf)
    list(engine.scan(measures, pairs, [tuple(positions[:-3])], spec, shared))
    return shared.record


def listed(engine, measures, positions, spec, record):
    """The way in which rows in many places are judged."""
    prefix, slab = tuple(positions[:-3]), range(positions[-3], positions[-1] + 1)
    whole, later, triples = engine.slab_sums(measures, prefix, slab)
    pairs = np.pad(later, [(0, 0), (slab.start, 0), (slab.start, 0)])
    pairs = pairs if prefix else np.array([engine.cross_sums(line) for line in measures])
    triple_scan.sift_list(
        triples, slab.stop, LowerSums.of(prefix, slab.start, pairs, whole, spec.sieve.mix), spec, record
    )
    return record


@pytest.mark.parametrize("mix", [[[1]], [[2]], [[1, -2]], [[1], [-1]], [[1, 0, 2], [0, 1, -1]]])
@pytest.mark.parametrize(
    ("size", "route"), [(1, scanned), (2, scanned), (3, scanned), (4, scanned), (3, listed), (4, listed)]
)
def test_a_set_is_judged_just_when_its_best_arm_for_each_cell_would_reach_the_record(size, route, mix):
    rng, mix = np.random.default_rng(size), np.array(mix, float)
    engine = engine_of(np.array(list(product([False, True], repeat=size))))
    layout, form = engine.layout, forms(size, size, ("and",))
    positions = list(range(32 - size, 32))
    drawn = whole_numbers(rng, mix.shape[1], 2**size)
    for measures in (drawn, -drawn):
        bound, value = np.maximum(mix @ measures, 0).max(axis=0).sum(), -10_000
        for shortfall in (0, 0.5):
            sieve = Sieve(np.zeros((1, 1), int), np.zeros(1), np.zeros(1), mix, value - bound - shortfall)
            spec = best_form.ScanSpec(
                sieve, form.cells, form.ranks, layout.clause, layout.flipped, False, form.shaped
            )
            record = route(engine, measures, positions, spec, best_form.new_record(value, NO_RANK))
            assert (record[best_form.RANK] == NO_RANK) == bool(shortfall)


@pytest.mark.parametrize("seed", range(12))
def test_the_peeled_bound_frees_all_but_the_last_clause(seed):
    rng, size = np.random.default_rng(seed), 2 + seed % 2
    cells, mix = whole_numbers(rng, 2, 2**size), np.array([1.0, -2.0])
    corners = np.arange(2**size)[:, None] >> np.arange(size) & 1
    best = max(
        (mix @ cells) @ join(np.array(rest)[np.delete(corners, last, 1) @ 2 ** np.arange(size - 1)], side)
        for last in range(size)
        for rest in product([False, True], repeat=2 ** (size - 1))
        for side in (corners[:, last] == 1, corners[:, last] == 0)
        for join in JOIN.values()
    )
    assert best_form._peeled_bound(cells, mix, size) == best


def test_a_longer_policy_has_to_earn_more_than_the_record():
    record = best_form.new_record(7, 2 * CLAUSE_RANK)
    assert [best_form.value_needed(record, size) for size in (1, 2, 3)] == [7, 7, 8]
    assert record[best_form.CLAUSES :].tolist() == [-1] * 6


def test_a_stopped_scan_judges_nothing():
    engine = engine_of(np.array(list(product([False, True], repeat=3))))
    layout, form, measures = engine.layout, forms(3, 3, ALL), np.ones((1, 8))
    sieve = Sieve(np.zeros((1, 1), int), np.zeros(1), np.zeros(1), np.ones((1, 1)), 0.0)
    spec = best_form.ScanSpec(
        sieve, form.cells, form.ranks, layout.clause, layout.flipped, False, form.shaped
    )
    shared = SharedState(best_form.new_record(0, NO_RANK), np.inf)
    shared.stop[0], shared.stopped = True, lambda: False  # As when the stop comes after a kernel has begun.
    list(engine.scan(measures, engine.cross_sums(measures[0])[None], [()], spec, shared))
    assert shared.record[best_form.RANK] == NO_RANK


@pytest.mark.parametrize("seed", range(10))
def test_ties_go_to_the_plainest_sentence_and_then_to_the_first_clauses(seed):
    rng = np.random.default_rng(seed)
    clauses = np.array(list(product([False, True], repeat=4)))[rng.permutation(16)[:13]]
    gains = whole_numbers(rng, 13, reach=1) * (rng.random(13) < 0.7)
    firsts = [Step(None, *literal) for literal in product(range(4), (False, True))]
    joins = [Step(*step) for step in product(ALL, range(4), (False, True))]
    sentences = [Sentence(steps) for more in range(3) for steps in product(firsts, *[joins] * more)]

    def badness(plan):
        return -gains @ arms(plan, clauses), plan.awkwardness(), sorted({it.clause for it in plan.steps})

    masks = np.array([it.fold(clauses.T.__getitem__, np.zeros(13, bool)) for it in sentences])
    tied = [Plan.of(sentences[at]) for at in np.flatnonzero(masks @ gains == (masks @ gains).max())]
    assert badness(solve(clauses, gains, 3)[0]) == min(map(badness, [Plan(), Plan((), 1), *tied]))


@pytest.mark.parametrize(
    ("count", "length", "offers", "limited"),
    [
        *product([1, 5], [1, 2, 3], [1, 2], [False, True]),
        (36, 2, 1, False),
        (12, 3, 1, False),
        (12, 3, 1, True),
        (6, 4, 1, False),
        (6, 4, 1, True),
        (3, 2, 3, True),
        (5, 5, 1, False),
    ],
)
def test_the_search_alone_reaches_the_optimum_of_enumeration(count, length, offers, limited):
    rng = np.random.default_rng([count, length, offers])
    clauses, gains = rng.random((40, count)) < rng.uniform(0.3, 0.7, count), whole_numbers(rng, 40, offers)
    operators = ALL if length < 5 else ("and", "or")
    if offers == 1:
        plans = np.concatenate([masks for _, masks in every_mask(clauses, length, operators)])
    else:
        plans = every_plan(clauses, length, offers)
    costs = rng.integers(1, 9, gains.shape).astype(float)
    limits = [Limit("share", np.ones_like(gains), 14, 40), Limit("budget", costs, high=130)] * limited
    for limit in limits:
        used = totals(plans, limit.loads)
        plans = plans[(limit.low <= used) & (used <= limit.high)]
    optimum = totals(plans, gains).max(initial=-np.inf)
    for known in {optimum, -np.inf if length < 4 else optimum}:
        plan, value = solve(clauses, gains, length, limits, known, operators)
        assert value == optimum
        if len(plans):
            assert (plans == arms(plan, clauses)).all(axis=1).any()
            assert totals(arms(plan, clauses)[None], gains) == optimum


@pytest.mark.parametrize(("seed", "operators"), [(16, ("or", "xor")), (19, ("xor",)), (22, ("or",))])
def test_with_fewer_connectives_a_set_is_never_judged_with_a_clause_twice(seed, operators):
    rng = np.random.default_rng(seed)
    clauses, gains = rng.random((40, 4)) < 0.5, whole_numbers(rng, 40)
    plan, value = solve(clauses, gains, 3, operators=operators)
    assert value == gains @ arms(plan, clauses) == brute_force(clauses, gains, 3, operators)[0]


def test_a_limit_with_no_room_for_rounding_is_met_at_its_ends():
    clauses, gains = np.array([[True], [False]]), np.array([1.0, -1.0])
    assert solve(clauses, gains, 1, [Limit("a budget for a free offer", np.zeros((2, 1)), 0, 0)])[1] == 1


def test_a_sentence_that_repeats_a_clause_is_not_held_to_the_peeled_bound():
    clauses = np.array(list(product([False, True], repeat=3)))
    choice = np.where(*clauses.T)
    assert (arms(solve(clauses, np.where(choice, 1.0, -1.0), 4, known=4.0)[0], clauses) == choice).all()


@pytest.mark.parametrize("chosen", [(0, 1, 2), (33, 34, 35), (1, 17, 35), (3, 4, 5), (20, 21, 30)])
def test_a_planted_triple_is_found_in_any_pack_and_word(chosen):
    clauses = np.random.default_rng(0).random((48, 36)) < 0.4
    layout = engine_of(clauses).layout
    a, b, c = clauses.T[layout.clause[layout.starts[0] + np.array(chosen)]]
    planted = (a ^ b) | c
    for known in (float(planted.sum()), -np.inf):
        plan, _ = solve(clauses, np.where(planted, 1.0, -1.0), 3, known=known)
        assert (arms(plan, clauses) == planted).all()


@pytest.mark.parametrize("seed", range(4))
def test_of_tied_triples_the_first_clauses_win_wherever_they_stand(seed):
    rng = np.random.default_rng(seed)
    corners = np.array(list(product([False, True], repeat=3)))
    # Two copies of each clause, told apart only by rows that gain nothing.
    clauses = np.concatenate([np.tile(corners, 2), rng.random((20, 6)) < 0.4])
    gains = np.append(np.where(corners.all(axis=1), 1.0, -1.0), np.zeros(20))
    assert sorted(step.clause for step in solve(clauses, gains, 3)[0].steps) == [0, 1, 2]


@pytest.mark.parametrize("alone", [False, True])
def test_a_shape_is_tried_where_no_sentence_from_left_to_right_could_win(alone):
    table = forms(3, 3, ("and", "or", "checklist"))
    last = table.shaped[-1]
    cells = np.where(table.cells[last, 0] >> np.arange(8) & 1, 1.0, -1.0)[None]
    sieve = Sieve(np.zeros((1, 1), int), np.zeros(1), np.zeros(1), np.ones((1, 1)), 0.0)
    shaped = table.shaped[-1:].copy() if alone else table.shaped
    spec = best_form.ScanSpec(sieve, table.cells, table.ranks, np.arange(3), np.zeros(3, bool), True, shaped)
    record = best_form.new_record(4, NO_RANK)
    best_form.evaluate_set(cells, np.arange(3), spec, record)
    assert (record[best_form.FORM], record[best_form.RANK]) == (last, table.ranks[last])
