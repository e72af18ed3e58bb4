"""What the proofs know of events, and that no generated log contradicts it."""

from itertools import combinations

import pytest

import targetif
from tests.runtime.events.reference import CLOCKS, EVENTS, MOMENTS, World


def policy(condition):
    return targetif.parse(f"{EVENTS}Target anyone if {condition}.")


def implies(one, other, **as_of):
    return policy(f"({one}) and not ({other})").diff(targetif.parse("Target no one."), **as_of).equivalent


SOME, GARDEN = "she has at least 1 order", 'with category "Garden"'


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("she has at least 3 orders in the last 30 days", "she has at least 2 orders in the last 90 days"),
        (f"{SOME} in the last 28 days", f"{SOME} in the last 1 month"),
        (f"{SOME} in the last 24 hours", f"{SOME} in the last 2 days"),
        (f"{SOME} between 11 and 13 months ago", f"{SOME} in the last 2 years"),
        (f"{SOME} {GARDEN} in the last 7 days", SOME),
        ("she has more than 1 order", "she has at least 2 orders"),
        (
            "the number of distinct a values in her orders is below 1",
            "the number of distinct a values in her orders is 0",
        ),
        ("her last order is within the last 30 days", f"{SOME} in the last 30 days"),
        ("her last order is more than 90 days ago", "she has no orders in the last 90 days"),
        ("the total amount of her orders is above 0", SOME),
        (f"{SOME} with amount above 100", f"{SOME} with amount at least 50"),
        (f"{SOME} with amount 7", f"{SOME} with amount below 8"),
        (f'{SOME} {GARDEN} and with category "Toys"', "x is true"),
        ("her last order in the last 30 days is more than 90 days ago", "x is true"),
        ("joined is within the last 28 days", "joined is within the last 1 month"),
    ],
)
def test_known_ties(one, other):
    assert implies(one, other)
    assert one.startswith(("she has more", "her last order is within", "the number")) or not implies(
        other, one
    )


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (f"{SOME} in the last 30 days", f"{SOME} in the last 1 month"),
        (f"{SOME} in the last 1 month", f"{SOME} in the last 30 days"),
        (f"{SOME} in the last 1 day", f"{SOME} in the last 24 hours"),
        ("she has no orders in the last 90 days", "her last order is more than 90 days ago"),
        (f"{SOME} with amount at least 50", f"{SOME} with amount above 50"),
        (f"{SOME} with amount above 100", f"{SOME} with amount below 500"),
        (f"{SOME} with amount above 100", f"{SOME} with amount 50"),
        ("she has no orders", "`the number of her orders` is 0"),
        # A refund.
        (
            "the total amount of her orders in the last 7 days is above 5",
            "the total amount of her orders is above 5",
        ),
    ],
)
def test_what_only_seems_to_follow(one, other):
    assert not implies(one, other)


@pytest.mark.parametrize("clock", CLOCKS)
def test_no_customer_contradicts_a_proof(clock):
    world = World(clock, MOMENTS[0], customers=300)
    clauses = [
        world.clause(function)
        for function in ["count"] * 5 + ["last", "first", "largest", "distinct", "total"]
    ]
    for (one, first), (other, second) in combinations(clauses, 2):
        for left, right in set(zip(first, second, strict=True)):
            seen = f"({'' if left else 'not '}({one})) and ({'' if right else 'not '}({other}))"
            assert not policy(seen).diff(targetif.parse("Target no one.")).equivalent, seen


def test_one_value_in_two_wordings():
    one, other = (
        policy(f"the total amount of her orders in the last {it} is above 5")
        for it in ("12 months", "1 year")
    )
    assert one.diff(other).equivalent


def test_lint_sees_a_clause_that_a_longer_window_makes_needless():
    found = policy(f"{SOME} in the last 30 days and {SOME} in the last 90 days").lint().findings
    assert [it.rule for it in found] == ["redundant-clause"]


def test_an_explanation_gives_the_count_and_a_change_that_events_could_make():
    orders = [{"ordered_at": "2024-02-20"}, {"ordered_at": "2024-02-21"}]
    said = str(
        policy("she has no orders in the last 90 days").explain(
            {}, events={"orders": orders}, as_of="2024-03-01"
        )
    )
    assert "because she has 2 orders in the last 90 days" in said
    assert "if she had no orders in the last 90 days" in said
