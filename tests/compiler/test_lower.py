from datetime import date, datetime
from decimal import Decimal

import pytest

import targetif
from targetif.compiler.as_of import as_of_day
from targetif.compiler.checked_form import DecisionList, TimeAgo
from targetif.compiler.column_kinds import Kind
from targetif.compiler.lower import blank_codes, lower, lower_policy
from targetif.errors import UsageError
from targetif.grammar import nodes
from targetif.grammar.parser import parse_template


def reads(text):
    return lower_policy(targetif.parse(text).document).reads


@pytest.mark.parametrize(
    ("code", "forms"),
    [
        (-999.0, {"-999", Decimal(-999)}),
        (Decimal("1E+2"), {"100", Decimal(100)}),
        (" +1.50", {"+1.50", Decimal("1.5")}),
        ("1900-01-01", {"1900-01-01", date(1900, 1, 1)}),
        ("0000-00-00", {"0000-00-00"}),
        ("N.D.", {"n.d."}),
    ],
)
def test_a_code_is_blank_however_it_is_stored(code, forms):
    assert blank_codes([code]) == forms


def test_is_missing_reads_a_column_as_the_other_clauses_do():
    (missing, _) = reads("Target a customer if x is missing. Never target anyone if X is above 1.")
    assert missing.kind is Kind.NUMBER
    assert reads("Target a customer if x is missing.")[0].kind is None


def test_a_list_of_one_formula_decides_true_where_it_holds():
    single = DecisionList.of(lower(nodes.Flag(nodes.ColumnRef("x"))))
    assert single == lower_policy(targetif.parse("Target a customer if x.").document)


def test_the_as_of_day():
    day = date(2024, 1, 31)
    assert {as_of_day(given) for given in (day, "2024-01-31", datetime(2024, 1, 31, 23))} == {day}
    assert date.today() <= as_of_day(None) <= date.today()
    assert TimeAgo(100_000).on(date(200, 1, 1)) == date.min
    with pytest.raises(UsageError, match="31/01/2024"):
        as_of_day("31/01/2024")


def test_a_template_does_not_run():
    with pytest.raises(UsageError, match="holes"):
        lower_policy(parse_template("Target a customer if ..."))
