from datetime import date

import pytest

import targetif
from targetif.analysis.diff.difference import Counts, Move
from targetif.analysis.diff.equivalence import diff_documents
from targetif.compiler.proofs import logic
from targetif.grammar.parser import parse_policy


def diff(old, new, **options):
    return diff_documents(*(parse_policy(f"Target a customer if {text}.") for text in (old, new)), **options)


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("not (a or b)", "not a and not b", "equivalent"),
        ("x is not above 10", "x is at most 10", "narrower"),
        ("x is not above 10", "x is missing or at most 10", "equivalent"),
        ("x is at most 2", "x is below 3", "broader"),
        ("x > 9007199254740992", "x > 9007199254740993", "narrower"),
        ('c is "Web"', 'C is " WEB"', "equivalent"),
        ('c is "Web"', 'c is exactly "Web"', "narrower"),
        ("a is true", "a is above 0", "equivalent"),
        ("a is false", "not a", "broader"),
        ("x < 0", "x < 0. Treat -999 as missing", "narrower"),
        ("x > 0", "x > 0. Treat -999 as missing", "equivalent"),
        ("x is missing", 'x is missing. Treat "?" as missing', "broader"),
        ("a", "a. Never target anyone if b", "narrower"),
        ("d is after 2024-01-31", "d is on or after 2024-02-01", "equivalent"),
        ("d in the last 7 days", "d in the last 2 weeks", "broader"),
        ("d in the last 7 days", "d is on or after 2001-01-01", "different"),
        ('zip is "60601"', "zip is 60602", "different"),
        # Whether these differ depends on how cells are spelled, so nothing may be claimed.
        ('zip is "60601"', "zip is 60601", "undecided"),
        ("d < 2024-01-01", 'd < 2024-01-01. Treat "01/01/1900" as missing', "undecided"),
    ],
)
def test_verdict(old, new, verdict):
    assert diff(old, new).verdict == verdict


def test_a_given_day_fixes_relative_dates():
    old, new = "d is within the last 2 days", "d is between 2024-02-28 and 2024-03-01"
    assert diff(old, new, as_of=date(2024, 3, 1)).equivalent
    assert diff(old, new, as_of="2024-03-02").verdict == "different"


def test_the_customer_is_an_ordinary_one_if_any_is():
    assert str(diff('x > 10 and c is "Web"', 'x >= 10 and c is "Web"').added) == 'x is 10, c is "Web"'
    assert str(diff("x is at most 10", "x is not above 10").added) == "x is missing"


def test_assumptions_are_stated():
    assert "0, 1 and blank" in str(diff("a", "a > 0"))
    assert "`a` and `A` to be one column" in str(diff("a", "A"))
    assert diff("a", "A", data={"a": [1], "A": [0]}).verdict == "different"


def test_it_counts_who_changes_side():
    counts = diff("x > 1", "x is not above 2", data={"x": [1, 2, 3, None, 5]}).counts
    assert (counts.rows, counts.old, counts.new) == (5, 3, 3)
    assert (counts.first_added, counts.first_dropped) == ((1, 4), (3, 5))


def test_long_policies(monkeypatch):
    pairs = [f"a{n} > {n} and b{n}" for n in range(500)]
    assert diff(", or ".join(pairs), ", or ".join(pairs[:0:-1])).verdict == "narrower"
    monkeypatch.setattr(logic, "SECONDS", 0)
    assert diff(", or ".join(pairs), ", or ".join(pairs[1:])).verdict == "undecided"


def test_an_idle_never_rule_does_not_limit_what_a_column_holds():
    old, new = (
        parse_policy("Target no one. Never target anyone if n."),
        parse_policy("Target a customer if n > 1."),
    )
    assert diff_documents(old, new).verdict == "broader"


def test_it_counts_who_changes_action():
    old = parse_policy('Send "A" if x > 2; otherwise send "B" if x > 1.')
    new = parse_policy('Send "B" if x > 3; otherwise send "A" if x > 2; otherwise send "C" if x < 2.')
    assert str(diff_documents(old, new, data={"x": [1, 2, 3, 4, 5]})).splitlines()[-8:] == [
        "Of 5 rows, the old policy targets 4 and the new one 4.",
        "  1 added (row 1)",
        "  1 dropped (row 2)",
        "  2 switched (rows 4, 5)",
        "By action:",
        '  2 from "A" to "B"',
        '  1 from nothing to "C"',
        '  1 from "B" to nothing',
    ]


def test_naming_the_action_is_a_change_of_decision():
    difference = diff_documents(parse_policy("Target a customer if a."), parse_policy('Send "A" if a.'))
    assert (difference.verdict, difference.added, difference.dropped) == ("different", None, None)
    assert str(difference.switched) == 'a is true (from targeted to "A")'


def test_the_counts_of_two_parts_add_up_without_row_numbers():
    old, new = map(parse_policy, ['Send "A" if x > 1.', 'Send "B" if x > 3; otherwise send "A" if x < 1.'])
    first, second = (
        diff_documents(old, new, data={"x": cells}).counts for cells in ([2, 4, 1], [0, 4, 5, 3])
    )
    moves = Move("A", "B", 3), Move("A", None, 2), Move(None, "A", 1)
    assert first + second == Counts(rows=7, old=5, new=4, added=1, dropped=2, switched=3, moves=moves)


def test_long_checklists_are_compared_by_proof():
    def checklist(count, items):
        return targetif.parse(f"Target anyone if at least {count} of ({', '.join(items)}).")

    items = [f"x{n} > {n}" for n in range(20)]
    others = checklist(10, items[::-1]), checklist(11, items), checklist(10, ["x0 > -1", *items[1:]])
    assert [checklist(10, items).diff(other).verdict for other in others] == [
        "equivalent",
        "narrower",
        "broader",
    ]
