"""Checklists and lists of numbers: each wording has one reading, or an error that shows what to write."""

from decimal import Decimal

import pytest

import targetif
from targetif.grammar import walk
from targetif.grammar.nodes import And, AtLeast, ColumnRef, Constant, Flag, Not, OneOfNumbers, Or
from targetif.grammar.parser import parse_condition, parse_policy, parse_template, parse_vocabulary
from targetif.grammar.printer import print_condition, print_sentence
from targetif.grammar.rewording import reword
from targetif.grammar.source import ParseError

A, B, C = ABC = tuple(Flag(ColumnRef(name)) for name in "abc")
EVENTS = "Events in orders are dated by day and matched by id."


@pytest.mark.parametrize(
    ("wordings", "meaning"),
    [
        (
            "at least 2 of|At Least Two Of|2 or more of|2+ of|more than 1 of|no fewer than two of",
            AtLeast(2, ABC),
        ),
        ("at least 2 of the following:|at least 2 of these", AtLeast(2, ABC)),
        ("any of|at least one of", AtLeast(1, ABC)),
        ("all of|at least 3 of", AtLeast(3, ABC)),
        ("at most 1 of|fewer than 2 of|one or fewer of|not at least 2 of", Not(AtLeast(2, ABC))),
        ("none of|less than 1 of", Not(AtLeast(1, ABC))),
    ],
)
def test_ways_to_give_the_count(wordings, meaning):
    for words in wordings.split("|"):
        for items in ("(a, b, c)", "(a, b, and c)", "(a, b, or c)"):
            assert parse_condition(f"{words} {items}") == meaning


@pytest.mark.parametrize(
    "items",
    [
        ['x is one of "a", "b"', "y is one of 2, 4", 'z is not one of "c", "d"', "w is 1"],
        ["x is above 1,250", "y is at least 2", "z is missing or at most 3", "w is between 1 and 5"],
        ["x is 1", "2 or more of (a, b, c)", "x is missing", "at least 1 of (a, b)", "none of (a, b)"],
        ["not a", "(a or b)", "neither a nor b", "either a or b but not both", "not (a and b)"],
        ["she has at least 2 orders", 'she has no orders with kind one of "a", "b"', "x is 1"],
        ["x is 1", "(at least 2 of them)", "has 2 of each", "x is 2"],
    ],
)
def test_an_item_means_what_it_does_alone(items):
    def parsed(condition):
        words = 'Define "at least 2 of them" as a. Define "has 2 of each" as b.'
        return parse_policy(f"{EVENTS} {words} Target anyone if {condition}.")

    document = parsed(f"at least 2 of ({', '.join(items)})")
    assert document.sentence.condition == AtLeast(2, tuple(parsed(item).sentence.condition for item in items))
    assert parsed(print_condition(document.sentence.condition, document)) == document


@pytest.mark.parametrize(
    ("typed", "printed"),
    [
        ("x is missing or at least 2 of (y=1, z=1)", "x is missing, or at least 2 of (y is 1, z is 1)"),
        ("x > 1 and at most 1 of (y=1, z=1)", "x is above 1, and fewer than 2 of (y is 1, z is 1)"),
        ("x is 1 or any of (y=1, z=1)", "x is 1, or at least 1 of (y is 1, z is 1)"),
        ("x is 1 or any of (2, 3) or one of (4)", "x is one of 1, 2, 3, 4"),
        ("none of (x in (1, 2), y=1)", "none of ((x is one of 1, 2), y is 1)"),
        ("NOT (at least 2 of (y > 1, z > 1))", "fewer than 2 of (y is above 1, z is above 1)"),
        ("x is not 7, 2 or 4", "x is not one of 7, 2, 4"),
        ("x is 2 or 4 or missing", "x is missing or one of 2, 4"),
        ("x is one of 2", "x is 2"),
        ('x is exactly "a" or exactly one of "b", "c"', 'x is exactly one of "a", "b", "c"'),
    ],
)
def test_beside_other_wording(typed, printed):
    assert print_condition(parse_condition(typed)) == printed


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("at least 2 of (a, b or c)", "b, c\n      counts as two\n  (b or c)\n      counts as one"),
        ("at least 2 of (a and b, c, d)", "(a and b)"),
        ("at least 1 of (a, and b)", "(a and b)"),
        ("at least 2 of (a, b, and c, or d)", "(b and c)"),
        ("at least 2 of (a, b, but c)", "inside one item"),
        ("at least 2 of (x is above 3, but below 9, a)", "remove the comma"),
        ("at least 2 of (x is missing, or above 9, a)", "remove the comma"),
        ("at least 2 of (not a, b, or c)", "(not a), b, or c"),
        ("at least 2 of (math, art is above 50, a)", "math is true, art is above 50"),
        ('at least 2 of (x is 1, channel is "Web", Phone)', '"Web", "Phone"'),
        ("at least 2 of (x is one of 1,250, a)", "one number or several"),
        ("fewer than 2 of (x <> 1, y > 2)", "x is neither missing nor 1"),
        ("2 of (a, b, c)", "If it does, write `at least 2 of (...)`."),
        ("exactly 2 of (a, b, c)", "`at least 2 of (...) and at most 2 of (...)`"),
        ("x is 1 or exactly one of (a, b)", "`at least 1 of (...) and at most 1 of (...)`"),
        ("exactly 3 of (a, b, c)", "Write `at least 3 of (...)`."),
        ("at least 0 of (a, b)", "`none of`"),
        ("at least 3 of (a, b)", "from 1 to 2"),
        ("at least 1.5 of (a, b)", "from 1 to 2"),
        ("half of (a, b)", "from 1 to 2"),
        ("at most 2 of (a, b)", "always true"),
        ("more than 2 of (a, b)", "never true"),
        ("at least 1 of (a)", "two items or more"),
        ("at least 2 of a, b, c", "go in parentheses"),
        ("at least 2 of (a; b; c)", "commas between"),
        ("at least 2 of (a, (b or c)", "not closed"),
        ("at least 2 of (a, b, c) are true", "End it at its closing parenthesis"),
        ("she has at least 2 of (a, b, c)", "no subject"),
        ("x is at least 2 of (a, b, c)", "no subject"),
        (f"at least 2 of ({', '.join('a' * 51)})", "limit of 50 items"),
    ],
)
def test_what_is_refused(typed, said):
    with pytest.raises(ParseError) as caught:
        parse_policy(f"Target anyone if {typed}.")
    assert said in f"{caught.value.problem} {caught.value.advice}"


def test_a_phrase_cannot_pass_for_a_checklist():
    with pytest.raises(ParseError, match="read two ways"):
        parse_policy('Define "at least 1 of (a, b)" as a and b. Target anyone if at least 1 of (a, b).')


def test_a_list_is_one_clause_and_a_checklist_is_its_items():
    policy = targetif.parse("Target anyone if at least 2 of (plan is one of 2, 4, 7, a, b).")
    listed = OneOfNumbers(ColumnRef("plan"), tuple(map(Decimal, "247")))
    assert (policy.clauses, policy.document.sentence.condition) == (3, AtLeast(2, (listed, A, B)))


@pytest.mark.parametrize(("unit", "listed"), [("dollars", "$5, $1250"), ("days", "5, 1250 days")])
def test_a_list_carries_its_unit_and_no_commas_inside_numbers(unit, listed):
    document = parse_policy(f'Call x "x", in {unit}. Target anyone if x is 5 or 1250.')
    assert print_sentence(document) == f"Target anyone if x is one of {listed}."


def test_a_long_checklist_has_an_item_to_a_line():
    text = """\
Target a customer if
    at least 2 of (
        (plan is one of 2, 4, 7),
        days_since_last_order is missing or above 90,
        none of (
            complaints_this_year is above 2,
            returns_this_year is above 5,
            bounced is true
        ),
        at least 1 of (a is true, b is true)
    ),
    and age is at least 18.
"""
    assert targetif.format_text(" ".join(text.split())) == text


@pytest.mark.parametrize(
    ("fillers", "filled"),
    [
        ((B, C), AtLeast(2, ABC)),
        ((B, Constant(True)), Or((A, B))),
        ((B, Constant(False)), And((A, B))),
        ((Constant(True), Constant(True)), Constant(True)),
        ((Constant(False), Constant(False)), Constant(False)),
    ],
)
def test_holes_are_items(fillers, filled):
    template = parse_template("Target anyone if at least 2 of (a, ..., ...)")
    assert walk.fill(template, fillers).sentence.condition == filled


@pytest.mark.parametrize(
    ("found", "said"),
    [
        ("at least 2 of (c, b, a)", "she is keen"),
        ("at least 2 of (a, a, b, c)", "at least 2 of (a is true, a is true, b is true, c is true)"),
        ("at least 1 of (a, b, c)", "at least 1 of (a is true, b is true, c is true)"),
        (
            "at least 2 of (plan is 4 or 2, a, b)",
            "at least 2 of (she has a family plan, a is true, b is true)",
        ),
    ],
)
def test_rewording(found, said):
    words = 'Define "is keen" as at least 2 of (a, b, c). Define "has a family plan" as plan is one of 2, 4.'
    reworded = reword(parse_policy(f"Target anyone if {found}."), parse_vocabulary(words))
    assert print_sentence(reworded) == f"Target anyone if {said}."


def test_a_blank_test_deep_in_a_sentence_keeps_its_parentheses():
    words = "(k is missing or below 0) and x is above 1, or y is 1, and f is 1"
    assert targetif.parse(f"Target a customer if {words}.").sentence == f"Target a customer if {words}."
