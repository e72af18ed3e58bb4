"""Groups and checklists: their tables, their proofs, and the exchanges that find them without a proof."""

from itertools import product

import numpy as np
import pytest

from targetif.compiler.sentence_shapes import Sentence, Step, checked_operators, described
from targetif.compiler.vc_bounds import class_size
from targetif.errors import LimitError, UsageError
from targetif.search import Limit, Optimizer, best_sentence
from targetif.search.optimizer.forms import forms
from tests.search.brute_force import every_shaped_mask
from tests.search.optimizer.problems import random_clauses

SHAPED = ("and", "or", "groups", "checklist")


def cube(size):
    return np.array(list(product((False, True), repeat=size)))[:, ::-1]


def steps(*clauses):
    return tuple(Step(None, clause, False) for clause in clauses)


@pytest.mark.parametrize(
    ("size", "length"), [(3, 3), (3, 5), (4, 4), pytest.param(5, 5, marks=pytest.mark.slow)]
)
def test_the_class_is_every_formula_of_and_and_or_with_a_checklist_at_most(size, length):
    masks = np.concatenate(list(every_shaped_mask(cube(size), length).values()))
    assert class_size(size, length, SHAPED).sentences == len(np.unique(masks, axis=0))


def test_a_group_of_three_may_follow_an_xor():
    a, b, c, d, e = cube(5).T
    table = ((a ^ b) | c & d & e) @ 2 ** np.arange(32)
    assert table in forms(5, 5, ("and", "or", "xor", "groups")).cells


def test_groups_make_the_known_number_of_read_once_formulas():
    """There are 52 and 472 series-parallel networks on four and five labelled edges; each may be negated."""
    counts = [len(forms(size, size, ("and", "or", "groups")).cells) for size in (4, 5)]
    assert counts == [52 * 2**4, 472 * 2**5]


@pytest.mark.parametrize(("size", "length"), [(2, 4), (3, 3), (3, 4), (4, 5)])
def test_each_form_is_worded_as_its_table_says(size, length):
    table, corners = forms(size, length, SHAPED), cube(size)
    for form in range(0, len(table.cells), 7 if size > 3 else 1):
        sentence = table.plan(form).sentence
        holds = sentence.fold(lambda clause: corners[:, clause], np.zeros(len(corners), bool))
        assert holds @ 2 ** np.arange(len(corners)) == table.cells[form, 0]
        assert len(sentence.steps) <= length
        assert sentence.steps[0].operator is None
        assert (sentence.shapes > 0) == (form in table.shaped)


@pytest.mark.parametrize(
    ("length", "count"),
    [(3, 7), (4, 5), *(pytest.param(5, count, marks=pytest.mark.slow) for count in (4, 6))],
)
@pytest.mark.parametrize("seed", range(6))
def test_exact_search_finds_the_best_of_any_shape_in_the_fewest_clauses(length, count, seed):
    random = np.random.default_rng([seed, length])
    clauses = random.random((90, count)) < 0.5 if seed % 2 else random_clauses(random, 90, count)
    gains, loads = random.integers(-9, 10, 90).astype(float), random.integers(1, 4, 90).astype(float)
    high = 70 if seed > 3 else np.inf
    masks = {0: np.array([[False] * 90, [True] * 90])} | every_shaped_mask(clauses, length)
    values = [np.where(own @ loads <= high, own @ gains, -np.inf).max() for own in masks.values()]
    limits = [Limit("the budget", loads, high=high)] if seed > 3 else []
    found = best_sentence(clauses, gains, length, "exact", SHAPED, limits=limits)
    assert found.proven_optimal
    assert (found.value, found.plan.clauses) == (max(values), np.argmax(values))
    assert found.mask(clauses) @ gains == found.value


@pytest.mark.parametrize("method", ["exact", "beam"])
@pytest.mark.parametrize(
    "rule", [lambda a, b, c, d: ~a & ~b | ~c & ~d, lambda a, b, c, d: 1 * ~a + ~b + ~c >= 2]
)
def test_a_shape_survives_when_its_negations_become_the_opposite_clauses(method, rule):
    corners = cube(4)
    clauses, helped = np.hstack([corners, ~corners]), rule(*corners.T)
    found = best_sentence(clauses, np.where(helped, 1, -1), 4, method, SHAPED)
    assert not any(step.negated for step in found.sentence.steps)
    assert (found.mask(clauses) == helped).all()


RULES = {
    "two groups": (4, lambda a, b, c, d, e: a & b | c & d),
    "their dual": (4, lambda a, b, c, d, e: (a | b) & (c | d)),
    "a tree": (4, lambda a, b, c, d, e: np.where(a, b, ~c)),
    "an interaction": (4, lambda a, b, c, d, e: a ^ b),
    "a long list": (4, lambda a, b, c, d, e: (a | b | c) & d),
    "a majority": (3, lambda a, b, c, d, e: 1 * a + b + ~c >= 2),
    "a checklist": (5, lambda a, b, c, d, e: 1 * a + b + c + d + e >= 3),
}


@pytest.fixture(scope="module")
def cuts():
    """Nineteen cuts of each of twelve columns, whose neighbours crowd a beam."""
    values = np.random.default_rng(0).random((6000, 12))
    clauses = (values[:, :, None] > np.arange(1, 20) / 20).reshape(6000, -1)
    return clauses, Optimizer.of(clauses)


@pytest.mark.parametrize("name", RULES)
def test_the_path_finds_a_planted_rule_without_exact_search(cuts, name):
    (clauses, optimizer), (length, rule) = cuts, RULES[name]
    helped = rule(*clauses[:, [19 * 2 + 9, 19 * 5 + 11, 19 * 7 + 8, 19 * 8 + 10, 19 * 11 + 9]].T)
    path = optimizer.path(np.where(helped, 1.0, -1.0), 5, SHAPED)
    assert path[-1] == path[length] != path[length - 1]
    assert (optimizer.mask(path[-1].sentence) == helped).all()


@pytest.mark.parametrize(
    ("length", "rule"),
    [
        (6, lambda own: own[0] & own[1] | own[2] & own[3] | own[4] & own[5]),
        (6, lambda own: (own[0] | own[1]) & (own[2] | ~own[3]) & (own[4] | own[5])),
        (7, lambda own: own[:7].sum(axis=0) >= 4),
    ],
)
def test_shapes_grow_past_five_clauses(cuts, length, rule):
    clauses, optimizer = cuts
    helped = rule(clauses[:, 10::19].T)
    found = optimizer.path(np.where(helped, 1.0, -1.0), 8, SHAPED)[-1]
    assert (optimizer.mask(found.sentence) == helped).all()
    assert found.clauses == length


def test_long_shapes_are_worth_what_the_search_took_them_for_and_keep_to_a_limit():
    random = np.random.default_rng(5)
    clauses, gains = random.random((600, 12)) < 0.5, random.integers(-9, 10, 600).astype(float)
    optimizer = Optimizer.of(clauses)
    path = optimizer.path(gains, 9, (*SHAPED, "xor"), [Limit("the share", high=200)])
    values = [optimizer.value(plan, gains) for plan in path]
    assert values == sorted(values)
    assert any(plan.sentence.shapes and plan.clauses > 5 for plan in path)
    assert all(optimizer.mask(plan.sentence).sum() <= 200 for plan in path)


def test_a_patient_path_is_exact_at_every_length():
    random = np.random.default_rng(3)
    optimizer, gains = Optimizer.of(random.random((400, 24)) < 0.5), random.normal(size=400)
    path = optimizer.path(gains, 4, SHAPED, patience=np.inf)
    best = [optimizer.best(gains, length, "exact", SHAPED).value for length in range(5)]
    assert [optimizer.value(plan, gains) for plan in path] == pytest.approx(best)


def test_exchanges_keep_to_the_limits(cuts):
    clauses, optimizer = cuts
    gains = np.where(RULES["two groups"][1](*clauses[:, 9:100:19].T), 1.0, -1.0)
    path = optimizer.path(gains, 5, SHAPED, [Limit("the share", low=900, high=1500)])
    assert all(900 <= optimizer.mask(plan.sentence).sum() <= 1500 for plan in path[1:])
    assert optimizer.value(path[-1], gains) > 1450
    with pytest.raises(LimitError):
        optimizer.best(gains, 4, "beam", SHAPED, limits=[Limit("the share", low=7000)])


def test_a_shape_is_never_used_unless_it_is_allowed(cuts):
    clauses, optimizer = cuts
    gains = np.where(RULES["a majority"][1](*clauses[:, 9:100:19].T), 1.0, -1.0)
    assert not any(plan.sentence.shapes for plan in optimizer.path(gains, 5, ("and", "or", "xor")))
    assert not any(plan.sentence.needed for plan in optimizer.path(gains, 5, ("and", "or", "groups")))


def test_sentences_and_classes_are_put_in_words():
    groups = (*steps(0), Step("and", 1, False), Step("or", 2, True), Step("and", 3, False, grouped=True))
    assert str(Sentence(groups)) == "(clause 0 and clause 1) or (not clause 2 and clause 3)"
    assert str(Sentence(steps(4, 5, 6), needed=2)) == "at least 2 of (clause 4, clause 5, clause 6)"
    assert [described(length, SHAPED) for length in (1, 2, 3, 4, 6)] == [
        "up to 1 clause",
        "up to 2 clauses joined by and/or",
        "up to 3 clauses joined by and/or (also in a checklist)",
        "up to 4 clauses joined by and/or (also in groups or in a checklist)",
        "up to 6 clauses joined by and/or (also in groups or in a checklist)",
    ]
    assert described(4, ("and", "or", "xor", "groups")).endswith("xor (also in groups joined by and/or)")
    assert [str(Sentence(everyone=everyone)) for everyone in (True, False)] == ["everyone", "no one"]


def test_blanket_sentences_and_shapes_are_ranked():
    everyone, no_one = Sentence(everyone=True), Sentence()
    assert [own.fold(None, np.False_) for own in (everyone, no_one)] == [True, False]
    assert no_one.awkwardness() < everyone.awkwardness()
    group = Step("or", 2, False), Step("and", 3, False, grouped=True), Step("and", 4, False, grouped=True)
    assert Sentence((*steps(0), Step("and", 1, False), *group, *group)).shapes == 2
    table = forms(4, 4, SHAPED)
    ranked = [table.plan(form).awkwardness() for form in range(len(table.cells))]
    assert ranked == sorted(ranked)


def test_operators_are_checked_and_put_in_order():
    assert checked_operators("checklist, OR,groups,xor,and") == ("and", "or", "xor", "groups", "checklist")
    assert checked_operators("or") == ("or",)
    assert checked_operators(["groups", "or", "and"]) == ("and", "or", "groups")
    with pytest.raises(UsageError, match="and,or,groups"):
        checked_operators("or,groups")
    for names in ([], ["and", "nor"]):
        with pytest.raises(UsageError, match="one or more"):
            checked_operators(names)
