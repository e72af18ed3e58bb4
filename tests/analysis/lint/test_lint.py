"""Each rule: where it must fire, and the near misses where it must not."""

import pytest

import targetif
from targetif.analysis.lint.findings import RULES
from targetif.analysis.lint.linter import fix_text, lint_text
from targetif.compiler.proofs import logic
from targetif.errors import UsageError
from tests.conftest import ROOT

DATA = {
    "spend": [5.0, 20.0, None, -3.0],
    "years": [3, -999, 0, 8],
    "visits": [1, 2, 3, 4],
    "zone": ["Suburban", "Urban", "Rural", "Urban"],
    "opted_out": ["yes", None, "no", "no"],
    "country": ["NA", "US", None, "US"],
    "gender": ["F", "M", "F", "M"],
}


def target(condition, rest=""):
    return f"Target a customer if {condition}. {rest}"


def rules(text, **options):
    return sorted({found.rule for found in lint_text(text, **options).findings})


FIRES = [
    ("syntax", target("spend is over")),
    ("syntax", 'Define "x" as a.'),
    ("ambiguous", target("a or b and c")),
    ("limit", target("(" * 60)),
    ("circular-definition", target("p", 'Define "p" as q. Define "q" as p or a.')),
    ("never-fires", target("spend > 5 and spend < 3")),
    ("never-fires", target("spend is above 5 but below 1")),
    ("never-fires", target('zone is "A" and zone is "B"')),
    ("never-fires", target('zone is exactly "A" and zone is not " a"')),
    ("never-fires", target("spend is missing and spend > 1")),
    ("never-fires", target("spend is -999", "Treat -999 as missing.")),
    ("never-fires", target("a and a is 0")),
    ("never-fires", target("d is after 2024-01-01 and d is before 2024-01-02")),
    ("never-fires", target("d in the last 7 days and d is not in the last 30 days")),
    (
        "never-fires",
        target("d in the last 7 days and e in the last 7 days and d < 2024-01-01 and e > 2024-01-07"),
    ),
    ("always-fires", target("spend > 5 or spend is not above 5")),
    ("always-fires", target('zone is not "A" or zone is not "B"')),
    ("always-fires", target("spend > 5 or spend is missing or at most 5")),
    ("swallowed-by-never", target("age < 10", "Never target anyone if age < 18.")),
    ("swallowed-by-never", target("a or b", "Never target anyone if a. Never target anyone if b.")),
    ("impossible-never", target("a", "Never target anyone if age < 18 and age > 65.")),
    ("never-fires", 'Send "A" if a; otherwise send "B" if x > 5 and x < 3.'),
    ("always-fires", 'Send "A" if a or not a; otherwise send "B".'),
    ("action-never-sent", 'Send "A" if x > 1; otherwise send "B" if x > 5.'),
    ("action-never-sent", 'Send "A" if a; otherwise send nothing if not a; otherwise send "B".'),
    ("swallowed-by-never", 'Send "A" if age < 10; otherwise send "B". Never target anyone if age < 18.'),
    ("redundant-rule", 'Send "A" if x > 1; otherwise send "B" if b; otherwise send "A" if x > 5.'),
    ("redundant-rule", 'Send "A" if a; otherwise send "B" if b; otherwise send "B".'),
    ("redundant-rule", 'Send "A" if a; otherwise send nothing if b.'),
    ("redundant-clause", 'Send "A" if a; otherwise send "B" if b and not a.'),
    ("too-many-clauses", 'Send "A" if a and b and c; otherwise send "B" if d and e and f.'),
    ("unused-definition", 'Send "A" if a. Define "p" as b.'),
    ("mixed-types", target('zip is "1" or zip > 5')),
    ("redundant-clause", target("spend > 5 and spend > 3")),
    ("redundant-clause", target("a, or a and b")),
    ("redundant-clause", target("a or b", "Never target anyone if b.")),
    ("redundant-clause", target("p", 'Define "p" as x > 1 or x > 2.')),
    ("unused-definition", target("a", 'Define "p" as b.')),
    ("unused-definition", target("a", 'Call b "the bee".')),
    ("too-many-clauses", target("p and e and f", 'Define "p" as a and b and c and d.')),
    ("invisible-character", target('zone is "Ur\u200bban"')),
    ("invisible-character", 'Send "Mens\xa0E-Mail" if a.'),
    ("invisible-character", target("a", "# \u202e")),
]
FIRES_WITH_DATA = [
    ("protected-column", target("p", 'Define "p" as Gender is "F".')),
    ("unknown-column", target("vists > 1")),
    ("unknown-column", target("visits > 1", "Treat 0 as missing in vists.")),
    ("type-mismatch", target("zone > 1")),
    ("type-mismatch", target("visits is true")),
    ("misspelled-value", target('zone is "Surburban"')),
    ("ambiguous-cell", target("country is missing")),
    ("unknown-value", target('zone is one of "Urban", "Coast"')),
    ("matches-no-row", target("visits > 4")),
    ("undeclared-code", target("years is at most 5")),
    ("undeclared-code", target("years is missing or above 5")),
    ("unstated-blanks", target("spend > 5")),
    ("unstated-blanks", target("visits > 1", "Treat 4 as missing.")),
    ("unstated-blanks", 'Send "A" if spend > 5; otherwise send "B".'),
    ("unknown-column", 'Send "A" if visits > 1; otherwise send "B" if vists > 1.'),
    ("protected-column", 'Send "A" if gender is "F"; otherwise send "B".'),
    ("unstated-never-blanks", target("visits > 1", "Never target anyone if opted_out.")),
]


@pytest.mark.parametrize(("rule", "text"), FIRES)
def test_fires(rule, text):
    assert rules(text) == [rule]


@pytest.mark.parametrize(("rule", "text"), FIRES_WITH_DATA)
def test_fires_with_data(rule, text):
    assert rules(text, data=DATA, protected="gend*") == [rule]


@pytest.mark.parametrize(
    "text",
    [
        "Target everyone.",
        "Target no one.",
        "Target everyone. Never target anyone if a.",
        'Send "A" to everyone.',
        "Send nothing\xa0to anyone.",
        'Send "A" if x > 5; otherwise send "B" if x > 1.',
        'Send "A" if x > 5; otherwise send "B" if x <= 5; otherwise send "C".',
        'Send "A" if a; otherwise send "B" if b; otherwise send "A".',
        'Send nothing if x is missing; otherwise send "A" if x > 5.',
        target("visits > 2 and visits < 3"),
        target("spend > 5 or spend <= 5"),
        target("spend is not above 5 and spend is not at most 5"),
        target("a is true or a is false"),
        target('zone is "a" and zone is not exactly "a"'),
        target("spend is -999", "Treat -999 as missing in age."),
        target("d in the last 7 days and d is before 2001-01-01"),
        target("d in the last 7 days and e in the last 7 days and d < 2024-01-01 and e > 2024-01-06"),
        target("age > 30", "Never target anyone if age < 18."),
        target("a", "Never target anyone if b and b is not missing."),
        target("p and q", 'Define "p" as r. Define "q" as b. Define "r" as a. Call b "the bee".'),
        target("a", 'Call b "the bee". Example: a, the bee is 1: target.'),
        target("a and b and c and d and e", "Never target anyone if f."),
        target("a or a is missing, and b is above 0"),
        "\ufeff" + target('name is "می\u200cخواهم"'),
    ],
)
def test_must_not_fire(text):
    assert rules(text) == []


@pytest.mark.parametrize(
    "text",
    [
        target('VISITS > 1 and zone is " urban"'),
        target("spend is missing or above 5"),
        target("years is above 5"),
        target("years is not -999"),
        target("years is missing or at most 5", "Treat -999 as missing."),
        target("spend > 5 and spend is not missing"),
        target("visits is missing or visits > 1"),
        target("visits > 1", "Never target anyone if opted_out is missing or true."),
        target(
            "visits > 1", "Never target anyone if opted_out. Never target anyone if opted_out is missing."
        ),
    ],
)
def test_must_not_fire_with_data(text):
    assert rules(text, data=DATA, protected=["gender"]) == []


def test_an_empty_table_fits():
    assert rules(target('visits > 1 and zone is "Urban"'), data={"visits": [], "zone": []}) == []


def test_every_rule_is_tested_and_documented():
    elsewhere = {
        "undecided",
        "missing-never",
        "unusable-events",
        "unusable-ids",
        "unequal-rates",
        "proxy-clause",
    }
    assert {rule for rule, _ in FIRES + FIRES_WITH_DATA} | elsewhere == set(RULES)
    manual = (ROOT / "docs" / "lint.md").read_text()
    assert [rule for rule, severity in RULES.items() if f"| `{rule}` | {severity} |" not in manual] == []


def test_findings_name_the_cause():
    report = str(
        lint_text(
            target('x > 5 and zone is "Surburban" and vists > 1 and x < 3'), data={**DATA, "x": [1] * 4}
        )
    )
    assert "`x is above 5` and `x is below 3` cannot both be true" in report
    assert "Did you mean `visits`?" in report
    assert 'the table has "Suburban". [misspelled-value]' in report


def test_a_misspelled_protected_name_is_refused():
    with pytest.raises(UsageError, match="Did you mean `gender`"):
        lint_text(target("visits > 1"), data=DATA, protected="zone,gendre")


def test_columns_that_differ_by_case_are_two_when_the_table_has_both():
    text = target("Age > 5 and age < 3")
    assert rules(text) == ["never-fires"]
    assert rules(text, data={"Age": [6], "age": [1]}) == []
    assert fix_text(target("Age > 5 and age > 3")) == target("Age > 5 and age > 3")


def test_a_vocabulary_needs_no_target_and_uses_nothing():
    assert lint_text('Define "p" as a. Never target anyone if b.', "shop.vocabulary").findings == ()


def test_fix_keeps_comments_and_other_statements():
    text = (
        '# top\nDefine "p" as x > 3.\nDefine "q" as y.\n'
        "Target a customer if x > 5 and p  # why\n and q.  # end\nnever target anyone if z=1.\n"
    )
    assert fix_text(text) == (
        '# top\nDefine "q" as y.\n# why\n'
        "Target a customer if x is above 5 and q.  # end\nnever target anyone if z=1.\n"
    )


def test_fix_removes_an_idle_rule():
    text = 'Send "A" if x > 1; otherwise send "A" if x > 5; otherwise send "B".'
    assert fix_text(text) == 'Send "A" if x is above 1;\notherwise send "B".'


@pytest.mark.parametrize(
    ("condition", "fixed"),
    [
        ("at least 2 of (a, b, c, (x > 5 and x < 3))", "at least 2 of (a is true, b is true, c is true)"),
        ("x > 5 and at least 2 of (a, b is true, x is above 3)", "x is above 5, and a is true or b is true"),
        ("at least 2 of (x > 9, x > 5, x > 3)", "x is above 5"),
        ("at least 2 of (a, b, (x > 5 and x > 3))", "at least 2 of (a is true, b is true, x is above 5)"),
    ],
)
def test_fix_shortens_a_checklist(condition, fixed):
    assert fix_text(target(condition)).strip() == target(fixed).strip()


@pytest.mark.parametrize("count", [1, 2, 10, 19, 20])
def test_a_long_checklist_has_nothing_to_drop(count):
    items = ", ".join(f"x{n} > {n}" for n in range(20))
    assert rules(target(f"at least {count} of ({items})")) == ["too-many-clauses"]


def test_each_number_of_a_list_is_checked_against_the_data():
    (found,) = lint_text(target("visits is one of 2, 44"), data=DATA).findings
    assert found.message == "`visits is 44` is true of no row in the data."
    assert rules(target("years is one of 3, -999"), data=DATA) == []


def test_a_not_that_seems_to_run_on_in_a_checklist():
    phrases = 'Define "has not opened" as a. Define "clicked" as b.'
    text = target("at least 2 of (she has not opened, clicked, c)", phrases)
    assert rules(text) == ["ambiguous"]
    assert rules(targetif.format_text(text)) == []


def test_a_thousand_clauses():
    pairs = ", or ".join(f"a{n} > {n} and b{n}" for n in range(499))
    report = lint_text(target(f"{pairs}, or a7 > 8 and b7"))
    assert [found.rule for found in report.findings] == ["too-many-clauses", "redundant-clause"]
    assert "`a7 is above 8 and b7 is true`" in report.findings[1].message


def test_it_says_so_when_the_solver_runs_out_of_time(monkeypatch):
    monkeypatch.setattr(logic, "SECONDS", 0)
    assert rules(target(" and ".join(f"a{n}" for n in range(40)))) == ["too-many-clauses", "undecided"]
