"""What surrounds the exact search's kernels: the problem, its rounding, the forms and the prices."""

from contextlib import nullcontext
from fractions import Fraction
from itertools import product
from math import comb

import numpy as np
import pytest

from targetif.compiler.sentence_shapes import MOST_CLAUSES
from targetif.compiler.truth_tables import (
    CLAUSE_RANK,
    MOST_OFFERS,
    NEGATION_RANK,
    RULE_RANK,
    SHAPE_RANK,
    XOR_RANK,
)
from targetif.errors import UsageError
from targetif.progress import listening
from targetif.search import Limit
from targetif.search.optimizer import sieve
from targetif.search.optimizer.exact import Solution, exact_search, exact_seconds
from targetif.search.optimizer.forms import forms
from targetif.search.optimizer.problem import Scored, best_of, blanket, pose
from targetif.search.optimizer.sentence import Plan, Sentence, Step
from tests.search.brute_force import every_plan
from tests.search.optimizer.test_exact_kernels import ALL, arms, engine_of, whole_numbers


def cube(size):
    """Row r is cell r."""
    return (np.arange(2**size)[:, None] >> np.arange(size) & 1).astype(bool)


def posed(clauses, gains, *limits):
    """Each limit is its loads, its low end and its high end."""

    def column(values):
        return np.array(values, float).reshape(len(clauses), -1)

    given = [Limit("the limit", column(loads), low, high) for loads, low, high in limits]
    return pose(engine_of(clauses), column(gains), given)


def plan_of(clause, negated=False):
    return Plan.of(Sentence((Step(None, clause, negated),)))


@pytest.mark.parametrize(
    ("size", "length", "offers"), [(1, 2, 2), (2, 3, 1), (2, 3, 2), (2, 2, 3), (3, 3, 2)]
)
def test_the_forms_are_every_policy_that_needs_all_its_clauses_once_and_plainest_first(size, length, offers):
    table, corners = forms(size, length, ALL, offers), cube(size)
    plans = [table.plan(form) for form in range(len(table.cells))]
    made = np.array([arms(plan, corners) for plan in plans])
    every = every_plan(corners, length, offers)
    needs_all = np.all(
        [(every != every[:, np.arange(2**size) ^ 1 << it]).any(axis=1) for it in range(size)], 0
    )
    assert sorted(made.tolist()) == sorted(every[needs_all].tolist())
    assert (
        table.cells == (made[:, None] == np.arange(1, offers + 1)[:, None]) @ 2 ** np.arange(2**size)
    ).all()
    digits = [CLAUSE_RANK, RULE_RANK, XOR_RANK, SHAPE_RANK, NEGATION_RANK, 1]
    assert table.ranks.tolist() == [np.dot(plan.awkwardness(), digits) for plan in plans]
    assert [plan.awkwardness() for plan in plans] == sorted(plan.awkwardness() for plan in plans)
    shorter = {*map(tuple, every_plan(corners, length - 1, offers).tolist())}
    assert [plan.clauses < length for plan in plans] == [tuple(row) in shorter for row in made.tolist()]


@pytest.mark.parametrize("operators", [ALL, ("and",)])
def test_each_form_has_the_plainest_of_its_wordings(operators):
    def plainest(plans):
        ordered = sorted(plans, key=Plan.awkwardness, reverse=True)
        return {arms(plan, cube(2)).tobytes(): plan for plan in ordered}

    firsts = [Step(None, *literal) for literal in product(range(2), (False, True))]
    joins = [Step(*step) for step in product(operators, range(2), (False, True))]
    every = (Plan.of(Sentence(steps)) for more in range(3) for steps in product(firsts, *[joins] * more))
    sentences = [plan.sentence for plan in plainest(every).values()]
    best = plainest(
        Plan(tuple(zip(chosen, rules, strict=True)), otherwise)
        for count in (1, 2, 3)
        for rules in product(sentences, repeat=count)
        if sum(len(rule.steps) for rule in rules) <= 3
        for *chosen, otherwise in product(range(3), repeat=count + 1)
    )
    table = forms(2, 3, operators, 2)
    for plan in map(table.plan, range(len(table.cells))):
        assert plan.awkwardness() == best[arms(plan, cube(2)).tobytes()].awkwardness()


def test_no_digit_of_a_rank_carries_into_the_next():
    assert MOST_OFFERS < NEGATION_RANK
    assert (MOST_CLAUSES + 1) * NEGATION_RANK <= XOR_RANK <= RULE_RANK / MOST_CLAUSES
    assert (MOST_CLAUSES + 1) * RULE_RANK <= CLAUSE_RANK
    assert np.iinfo(forms(1, 1, ALL).cells.dtype).bits == 2**MOST_CLAUSES


def test_without_connectives_a_sentence_is_one_clause():
    assert [len(forms(size, 2, ()).cells) for size in (1, 2)] == [2, 0]


def test_of_equal_rivals_the_plainest_is_best():
    rivals = [Scored(plan_of(0, negated=True), 2), Scored(plan_of(1), 2), Scored(Plan(), 1)]
    assert best_of(rivals) == min(rivals, key=Scored.badness) == rivals[1]


def test_the_blanket_policy_is_the_best_arm_within_the_limits():
    gains = [[1, 3], [1, 3]]
    assert blanket(posed(cube(1), gains)[0]).plan == Plan((), 2)
    assert blanket(posed(cube(1), gains, ([[1, 5], [1, 5]], 0, 2))[0]).plan == Plan((), 1)
    assert blanket(posed(cube(1), [-1, -1])[0]) == (Plan(), 0)


def test_a_known_policy_stands_if_nothing_reaches_it():
    problem, _ = posed(cube(2), [1, -1, 1, 1])
    known = Scored(plan_of(7), 2 * problem.ceiling)
    assert exact_search(problem, 2, ALL, known) == Solution(known, True) == (known, True, False)


@pytest.mark.parametrize("length", [3, 4, 5])
def test_progress_counts_every_set_once_and_a_deadline_ends_it(length):
    rng = np.random.default_rng(0)
    problem, _ = posed(rng.random((60, 7)) < 0.4, whole_numbers(rng, 60))
    steps, stages = [], []
    with listening(lambda name, total: stages.append(total) or nullcontext(steps.append)):
        assert exact_search(problem, length, ("and",), blanket(problem)).proven
        assert stages == [sum(steps)] == [sum(comb(7, size) for size in range(3, length + 1))]
        steps.clear()
        assert exact_search(problem, length, ("and",), blanket(problem), deadline=0)[1:] == (False, False)
        assert steps == [0]


def test_ctrl_c_gives_the_incumbent_only_on_request_and_stops_the_threads(monkeypatch):
    problem, _ = posed(cube(4), np.where(cube(4)[:, 0], 1, -1))
    races = []

    def interrupted(engine, *arguments):
        races.append(arguments[-1])
        raise KeyboardInterrupt

    monkeypatch.setattr(type(problem.engine), "scan", interrupted)
    kept = exact_search(problem, 4, ALL, blanket(problem), catch_interrupt=True)
    assert kept == Solution((plan_of(0), problem.ceiling), proven=False, interrupted=True)
    with pytest.raises(KeyboardInterrupt):
        exact_search(problem, 4, ALL, blanket(problem))
    assert all(shared.stop[0] for shared in races)


def test_the_estimate_of_work_grows_with_clauses_and_length():
    clauses = np.random.default_rng(0).random((2000, 60)) < 0.4
    sizes = [clauses[:, :20], clauses]
    seconds = np.array([[exact_seconds(engine_of(it), length) for length in range(2, 6)] for it in sizes])
    assert (seconds > 0).all()
    assert (np.diff(seconds, axis=0) > 0).all()
    assert (np.diff(seconds, axis=1) > 0).all()


@pytest.mark.parametrize("scale", [1e-300, 1, 1e200])
def test_rounding_keeps_sums_exact_and_states_its_error(scale):
    gains = scale * np.random.default_rng(0).pareto(0.5, 1024) * np.resize([1, -1], 1024)
    problem, (exponent, error) = posed(cube(10), gains)
    whole = np.rint(np.ldexp(gains, exponent))
    assert sorted(problem.lines[0, 0]) == sorted(whole)
    assert 2**49 <= problem.sizes[0] == np.abs(whole).sum() <= 2**50
    slip = sum(
        abs(Fraction(a) - Fraction(b) / Fraction(2) ** exponent) for a, b in zip(gains, whole, strict=True)
    )
    assert error - float(slip) == pytest.approx(np.abs(gains).sum() / 2**44, rel=1e-6, abs=0)
    assert problem.ceiling == whole[whole > 0].sum()


def test_a_bound_allows_for_the_rounding_error():
    problem, rounding = posed(cube(1), [0.1, 0.2])
    assert 0 < rounding.bound(problem.ceiling) - (0.1 + 0.2) < 1e-12


def test_a_limit_that_is_met_exactly_is_kept_and_one_that_is_just_missed_is_not():
    def keeps(low, high):
        return posed(cube(2), [1, 1, 1, 1], ([0.11, 0.11, 0.11, 0.7], low, high))[0].value(plan_of(0)) > 0

    assert keeps(0.81, 0.81)
    assert posed(cube(1), [1, 1], ([0, 0], 0, 0))[0].value(plan_of(0)) > 0
    assert keeps(-1e308, 1e308)
    assert not keeps(0.81 + 1e-9, 1)
    assert not keeps(0, 0.81 - 1e-9)
    with pytest.raises(UsageError, match="asks for 2 to 1"):
        keeps(2, 1)


def test_a_plans_value_and_the_problem_of_a_hole_in_it():
    gains, costs = [[1, 10], [2, 20], [4, 40], [8, 80]], [[1, 1], [1, 3], [1, 1], [1, 3]]
    problem, (exponent, _) = posed(cube(2), gains, (costs, 5, 7))
    mixed = Plan(((2, plan_of(1).sentence),), 1)
    assert np.ldexp(problem.value(mixed), -exponent) == 1 + 2 + 40 + 80
    hole, fixed = problem.hole(Plan((), 2), Plan((), 1))
    assert np.ldexp(fixed, -exponent) == 15
    assert hole.value(plan_of(1)) + fixed == problem.value(mixed)
    assert hole.value(plan_of(0)) == hole.value(plan_of(0, negated=True)) == -np.inf
    assert (hole.one_arm == hole.lines[:, 0]).all()


@pytest.mark.parametrize(
    ("limits", "impossible"),
    [
        ([([1, 1, 1, 1], 4, 9)], False),
        ([([1, 1, 1, 1], 4.01, 9)], True),
        ([([1, -1, 1, 1], -9, -1)], False),
        ([([1, -1, 1, 1], -9, -1.01)], True),
        ([([0, 0, 0, 0], 0, 0)], False),
        ([([1, 1, 1, 1], 2, np.inf), ([1, 2, 3, 40], -np.inf, 3)], False),
        ([([1, 1, 1, 1], 2, np.inf), ([1, 2, 3, 40], -np.inf, 2.9)], True),
    ],
)
def test_limits_that_no_choice_of_rows_could_meet(limits, impossible):
    assert posed(cube(2), [1, 1, 1, 1], *limits)[0].is_impossible() == impossible


def sieve_of(problem):
    measures, terms = sieve.distinct_lines(problem)
    pairs = np.array([problem.engine.cross_sums(line) for line in measures])
    return sieve.make_sieve(
        problem, terms, pairs, measures.sum(axis=1), problem.engine.layout.starts[0]
    ), measures


def test_a_line_that_several_arms_share_is_summed_once():
    problem, _ = posed(cube(1), [[1, 2], [3, 4]], ([1, 1], 0, 1))
    made, measures = sieve_of(problem)
    assert len(measures) == 3
    assert (measures[made.terms] == problem.lines).all()


@pytest.mark.parametrize(
    ("low", "high", "fractional"),
    [(-np.inf, 1.5, 40 + 5), (3.5, np.inf, 40 + 10 - 6 - 10), (1, 3, 50), (-np.inf, np.inf, 50)],
)
@pytest.mark.parametrize("load", [1, 3e7])
def test_the_prices_bring_the_bound_down_to_the_best_fractional_choice_of_cells(low, high, fractional, load):
    problem, (exponent, _) = posed(cube(2), [-6, 40, -20, 10], ([load] * 4, low * load, high * load))
    made, measures = sieve_of(problem)
    bound = np.ldexp(np.maximum(made.mix @ measures, 0).sum() + made.offset, -exponent)
    assert fractional <= bound <= fractional + (0.01 if fractional < 50 else 0)


def test_the_bound_leaves_room_for_the_rounding_of_priced_sums():
    problem, _ = posed(cube(2), [-6, 40, -20, 10], ([1] * 4, -np.inf, 1.5))
    made, _ = sieve_of(problem)
    price = -made.mix[0, 1]
    room = made.offset - price * problem.highs[1]
    assert room == pytest.approx(np.dot([1, price], problem.sizes) / 2**44, abs=0.5)


def test_a_limit_on_the_gain_itself_is_priced_on_the_gains_own_line():
    gains = [-6, 40, -20, 10]
    problem, (exponent, _) = posed(cube(2), gains, (gains, -np.inf, 30))
    made, measures = sieve_of(problem)
    bound = np.ldexp(np.maximum(made.mix @ measures, 0).sum() + made.offset, -exponent)
    assert bound == pytest.approx(30, abs=0.01)


def test_of_very_many_pairs_the_strongest_and_a_spread_are_priced(monkeypatch):
    clauses, gains = cube(5).astype(int), whole_numbers(np.random.default_rng(0), 32)
    pairs = ((clauses.T * gains) @ clauses)[None]
    every = [
        [gains @ ((clauses[:, a] == x) & (clauses[:, b] == y)) for y, x in product((0, 1), repeat=2)]
        for a, b in zip(*np.triu_indices(5), strict=True)
    ]
    monkeypatch.setattr(sieve, "_MOST_PRICED_PAIRS", 15)
    assert sieve._pair_cells(pairs, gains.sum()[None])[0].T.tolist() == every
    monkeypatch.setattr(sieve, "_MOST_PRICED_PAIRS", 6)
    few = sieve._pair_cells(pairs, gains.sum()[None])[0].T.tolist()
    assert sorted(np.abs(few[:3]).sum(axis=1)) == sorted(np.abs(every).sum(axis=1))[-3:]
    assert few[3:] == every[::5]
