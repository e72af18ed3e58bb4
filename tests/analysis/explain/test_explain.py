import json

import numpy as np
import pandas as pd
import pytest

import targetif
from targetif.analysis.examples import run_examples
from targetif.analysis.explain.explanation import explain
from targetif.errors import DataError
from targetif.grammar.parser import parse_policy

POLICY = """
Define "lives in Chicago" as city is "Chicago", otherwise "does not live in Chicago".
Call days "the time since her last purchase", in days.
Treat -999 as missing.
Target a customer if she lives in Chicago and days is above 30.
Never target anyone if opted_out.
"""


def told(condition, row, **options):
    return str(explain(parse_policy(f"Target a customer if {condition}."), row, **options))


def test_a_targeted_customer_hears_every_way_out():
    assert str(explain(parse_policy(POLICY), {"city": "Chicago", "days": 45, "opted_out": "N"})) == (
        "This customer is targeted, because:\n"
        '  - she lives in Chicago (city is "Chicago"); and\n'
        "  - the time since her last purchase is 45 days, which is above 30 days; and\n"
        "  - opted_out is false, so a rule against targeting does not apply.\n"
        "This customer would not be targeted:\n"
        '  - if city were not "Chicago"; or\n'
        "  - if the time since her last purchase were at most 30 days; or\n"
        "  - if opted_out were true."
    )


def test_only_what_settled_it_is_given():
    explanation = explain(parse_policy(POLICY), {"city": "Chicago", "days": -999, "opted_out": 0})
    assert [reason.text for reason in explanation.reasons] == [
        "the time since her last purchase is missing, so it does not count as above 30 days"
    ]
    assert json.loads(json.dumps(explanation.to_dict()))["changes"][0]["values"] == {"days": 31}


def test_the_change_names_both_ends_of_a_window_and_the_nearest_window():
    assert told("x > 5 and x < 10, or x > 100", {"x": 3}).endswith("if x were above 5 and x were below 10.")
    assert told("x > 5 and x < 10, or x > 100", {"x": 90}).endswith("if x were above 100.")


def test_the_fewest_columns_change():
    text = told("a and b and c, or d and e", dict.fromkeys("abcde", False))
    assert text.endswith("would be targeted if d were true and e were true.")


def test_relative_dates_name_their_day():
    text = told("d is within the last 7 days", {"d": "2024-01-01"}, as_of="2024-03-01")
    assert "d is 2024-01-01, which is not within the last 7 days of 2024-03-01" in text


def test_nothing_flips_a_constant_policy():
    assert str(explain(parse_policy("Target no one. Never target anyone if a."), {})) == (
        "This customer is not targeted, because the policy targets no one.\n"
        "No change to this customer would flip the decision."
    )


def test_a_pandas_row_with_awkward_cells():
    row = pd.Series({"X": np.float32(0.1), "note": "two\nlines", "y": float("inf")})
    explanation = explain(parse_policy('Target a customer if x > 0.1 or note is "a" or y < 1.'), row)
    assert "x is 0.1, which is at most 0.1" in str(explanation)
    assert len(json.loads(json.dumps(explanation.to_dict(), allow_nan=False))["changes"]) == 3


def test_an_absent_column_is_named():
    with pytest.raises(DataError, match="Did you mean `spent`"):
        told("spend > 1", {"spent": 2})


@pytest.mark.parametrize(
    ("example", "problem"),
    [
        ('city is "Chicago", days is 31, opted_out is false: target', ""),
        ("opted_out: do not target", ""),
        ('city is "Chicago", days is 30, opted_out is false: target', "is 30 days, which is at most 30 days"),
        ("opted_out: target", "because opted_out is true, so a rule against targeting applies."),
        ('city is "Chicago", days is 31: target', "Give a value for `opted_out`"),
        ('city is "Chicago", dayss is 31, opted_out: do not target', "Did you mean `days`"),
        ("city is 5, days is 31, opted_out is false: target", "should hold text"),
    ],
)
def test_examples(example, problem):
    (outcome,) = run_examples(parse_policy(f"{POLICY}Example: {example}.")).outcomes
    assert outcome.passed == (not problem)
    assert problem in outcome.problem
    assert outcome.line == 7


def test_a_false_phrase_without_an_opposite_is_told_by_its_clause():
    text = told('she has not bought lately. Define "has not bought lately" as days > 30', {"days": 3})
    assert "because days is 3, which is at most 30." in text


TIERS = """
Send "Gift" if tier is "Gold";
otherwise send "Coupon" if tier is "Silver";
otherwise send "Card" if spend is above 50.
"""


def test_a_sent_customer_hears_her_rule_and_the_way_to_each_other_action():
    explanation = explain(parse_policy(TIERS), {"tier": "Silver", "spend": 70})
    assert str(explanation).splitlines() == [
        'This customer is sent "Coupon", because tier is "Silver", so the rule to send "Coupon" applies.',
        'This customer would be sent "Gift" if tier were "Gold".',
        'This customer would be sent "Card" if tier were not one of "Gold", "Silver".',
        'This customer would be sent nothing if tier were not one of "Gold", "Silver" '
        "and spend were at most 50.",
    ]
    assert [change["decision"] for change in explanation.to_dict()["changes"]] == ["Gift", "Card", None]


def test_an_earlier_rule_is_a_reason_where_it_could_have_applied():
    reasons = explain(parse_policy(TIERS), {"tier": "None", "spend": 70}).reasons
    assert [(reason.clause, reason.holds) for reason in reasons] == [
        ("spend is above 50", True),
        ('tier is "Gold"', False),
        ('tier is "Silver"', False),
    ]


@pytest.mark.parametrize(
    ("example", "problem"),
    [
        ('tier is "Gold": send "Gift"', ""),
        ("spend is 60: target", ""),
        ('tier is "x", spend is 5: send nothing', ""),
        ('spend is 60: send "Card"', "The decision depends on what is left out. Give a value for `tier`."),
        ('tier is "Gold": send "Gifts"', 'The policy has no action "Gifts". Did you mean "Gift"?'),
        (
            'tier is "Gold": send "Card"',
            'This customer is sent "Gift", because tier is "Gold", so the rule to send "Gift" applies.',
        ),
    ],
)
def test_examples_that_name_an_action(example, problem):
    (outcome,) = run_examples(parse_policy(f"{TIERS} Example: {example}.")).outcomes
    assert outcome.problem == problem


def test_a_checklist_is_explained_by_the_items_that_settle_it():
    policy = targetif.parse("Target anyone if at least 2 of (plan is one of 2, 4, age > 30, spend > 5).")
    met = policy.explain({"plan": 4, "age": 40, "spend": None})
    assert [reason.text for reason in met.reasons] == [
        "plan is 4, which is one of 2, 4",
        "age is 40, which is above 30",
    ]
    unmet = policy.explain({"plan": 3, "age": 20, "spend": 9})
    assert [reason.clause for reason in unmet.reasons] == ["plan is one of 2, 4", "age is above 30"]
    assert "if plan were one of 2, 4" in str(unmet)
