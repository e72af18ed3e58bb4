"""The choice of a sentence's length and operators."""

import numpy as np
import pytest

from targetif import find_policy
from targetif.experiment import assign_folds
from targetif.search.options import SearchOptions
from targetif.search.selection import choose
from targetif.search.strategies.holes import hole
from targetif.search.training import train
from tests.search.worlds import customers, experiment, planted, with_effect

UNBIASED = SearchOptions(scores="dr")


def trained(table, options=UNBIASED):
    rows = experiment(table)
    return train(rows, rows, options)


def columns(count=8, rows=8000):
    values = np.random.default_rng(7).integers(0, 16, (count, rows))
    return {f"x{index}": line for index, line in enumerate(values)}, values >= 8


@pytest.mark.parametrize(
    ("rule", "clauses", "words"),
    [
        (lambda a, b, c, d: a & b | c & d, 4, ", or "),
        (lambda a, b, c, d: (a | b) & (c | d), 4, ", and "),
        (lambda a, b, c, d: np.where(a, b, c), 4, ", or "),
        (lambda a, b, c, d: a ^ b, 4, ", "),
        (lambda a, b, c, d: 1 * a + b + c >= 2, 3, "at least 2 of ("),
    ],
)
def test_plain_shapes_are_found_and_preferred_to_xor(rule, clauses, words):
    table, halves = columns()
    helped = rule(*halves[:4])
    result = find_policy(experiment(with_effect(table, np.where(helped, 0.5, -0.5))))
    assert (result.policy.mask(table) == helped).all()
    assert (result.clauses, words in result.sentence, "not both" in result.sentence) == (clauses, True, False)
    assert "in a checklist" in result.searched


def test_xor_is_used_where_there_is_no_room_for_groups():
    table, halves = columns()
    result = find_policy(experiment(with_effect(table, np.where(halves[0] ^ halves[1], 1, -1))), clauses=2)
    assert "but not both" in result.sentence
    assert "joined by and/or/xor," in result.searched


def test_the_papers_preset_keeps_the_papers_class():
    table, halves = columns(4, 3000)
    rows = experiment(with_effect(table, np.where(halves[:3].sum(axis=0) >= 2, 1, -1)))
    result = find_policy(rows, preset="paper", method="exact", bootstrap=20, complexity=True)
    said = result.searched, result.bootstrap.covered, str(result.complexity)
    assert all("3 clauses joined by and/or/xor" in words and "checklist" not in words for words in said)
    shaped = find_policy(rows, clauses=3, bins=2, bootstrap=20, complexity=True)
    assert "at least 2 of" in shaped.sentence
    assert all("in a checklist" in words for words in (shaped.bootstrap.covered, str(shaped.complexity)))


def test_the_length_is_chosen_from_the_best_sentence_of_each_length():
    table, halves = columns(12, 5000)
    options = SearchOptions(clauses=3, method="exact")
    training = trained(with_effect(table, np.where((halves[0] | halves[1]) & halves[2], 0.4, -0.3)), options)
    choice, optimizer = choose(training, options), training.optimizer
    best = [optimizer.best(training.gains, length, "exact", choice.operators).value for length in range(4)]
    assert [optimizer.value(plan, training.gains) for plan in choice.path] == pytest.approx(best)
    assert choice.clauses == 3


def test_cross_validation_finds_unbiased_gains_of_noise_worth_no_clause():
    assert choose(trained(with_effect(customers(), 0.5)), UNBIASED).clauses == 0


def test_every_row_judges_once_what_was_found_without_it():
    training = trained(planted()[0])
    numbers = assign_folds(training.rows, 3, seed=0)
    for number, fold in enumerate(training.folds(3, seed=0)):
        assert fold.within == pytest.approx(training.gains * (numbers == number))
        assert fold.without == pytest.approx(training.gains * (numbers != number))
    assert number == 2


def test_the_folds_of_a_hole_hold_only_what_the_hole_decides():
    table = planted()[0]
    training, member = trained(table), table["member"]
    # Members are targeted unless the hole holds; no one else is, whatever it holds.
    part, _ = hole(training, np.zeros_like(member), member)
    for whole, own in zip(training.folds(3, seed=0), part.folds(3, seed=0), strict=True):
        assert own.without == pytest.approx(-whole.without * member)
        assert own.within == pytest.approx(-whole.within * member)


def test_greedy_search_is_measured_against_a_better_search_than_itself():
    table, halves = columns(24, 4000)
    helped = (halves[0] ^ halves[1]) | halves[2] & halves[3] & halves[4] & halves[5]
    rows = experiment(with_effect(table, np.where(helped, 1 + 4 * halves[2:6].all(axis=0), -1.5)))
    greedy = find_policy(rows, method="greedy")
    assert greedy.clauses > 3
    assert greedy.share_of_optimum < 0.8


def test_a_proof_for_several_offers_keeps_to_three_clauses():
    table, halves = columns(4, 6000)
    random = np.random.default_rng(1)
    arm, best = random.integers(3, size=6000), np.where(halves[0] & halves[1], 1, 2 * (halves[2] & halves[3]))
    table |= {"w": arm, "y": np.where(arm == best, 2, 0) + random.normal(size=6000)}
    rows = experiment(table, control=0, margin=1, cost={1: 0.1, 2: 0.1})
    assert find_policy(rows).clauses == 4
    proven = find_policy(rows, method="exact")
    assert (proven.clauses, proven.proven_optimal) == (3, True)
