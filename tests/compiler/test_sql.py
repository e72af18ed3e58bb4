"""What is particular to SQL. `test_backends` checks its answers."""

import re
import sqlite3
import sys
from datetime import UTC, date, datetime, timedelta

import pyarrow as pa
import pytest
import sqlglot
from sqlglot import exp

import targetif
from targetif.compiler.column_kinds import Kind, fold
from targetif.compiler.sql.dialects import ENGINES as DIALECTS
from targetif.compiler.sql.expression import to_sql
from targetif.compiler.sql.storage import READABLE_TEXT, StoredColumn
from targetif.compiler.sql.texts import capitals
from targetif.errors import PolicyError, UsageError
from targetif.option_names import naming_flags
from targetif.tables.reading import read_table
from tests.compiler.backends import ENGINES, typed_sql
from tests.compiler.test_backends import CASES
from tests.tables.databases.servers import Stored


def policy(condition):
    return targetif.parse(f"Target a customer if {condition}.")


@pytest.mark.parametrize("dialect", sorted(DIALECTS.keys() - ENGINES.keys()))
def test_dialects_that_are_not_executed_give_one_expression_over_the_policys_columns(dialect):
    for text, table, _ in (case.values for case in CASES):
        if dialect == "bigquery" and "a.b" in table:
            continue
        (parsed,) = sqlglot.parse(f"SELECT {typed_sql(targetif.parse(text), dialect, table)}", read=dialect)
        assert len(parsed.expressions) == 1
        assert {column.name.lower() for column in parsed.find_all(exp.Column)} <= set(map(str.lower, table))


@pytest.mark.parametrize(
    ("dialect", "name", "written"),
    [
        ("snowflake", "spend_1", '"SPEND_1"'),
        ("snowflake", "Spend", '"SPEND"'),
        ("snowflake", "Total spend", '"Total spend"'),
        ("postgres", "a.b", '"a.b"'),
        ("Databricks", "spend", "`spend`"),
    ],
)
def test_how_a_column_is_named(dialect, name, written):
    assert (
        policy(f"`{name}` is 1").to_sql(dialect).startswith(f"({written} IS NOT NULL AND {written} = 1) /* ")
    )


@pytest.mark.parametrize(
    ("dialect", "name"), [("bigquery", "a.b"), ("databricks", "${a}"), ("duckdb", ""), ("duckdb", "a\x1bb")]
)
def test_a_name_that_an_engine_cannot_hold_is_refused(dialect, name):
    with pytest.raises(PolicyError, match="cannot name the column"):
        policy(f"`{name}` is 1").to_sql(dialect)


def test_a_date_asks_how_it_is_stored():
    with pytest.raises(UsageError, match=r"data=.*types=\{'joined': 'date'\}"):
        policy("joined is before 2024-01-31").to_sql()


@pytest.mark.parametrize("dialect", ENGINES)
def test_without_an_as_of_day_the_query_counts_from_its_own(dialect):
    table = {"x": (pa.date32(), [date.today() - timedelta(days) for days in (-3, 5, 40)])}
    sql = policy("x is within the last 30 days").to_sql(dialect, types={"X": "date"})
    assert str(date.today().year) not in sql
    assert ENGINES[dialect](sql, table) == [(False,), (True,), (False,)]


@pytest.mark.parametrize("dialect", ENGINES)
@pytest.mark.parametrize("condition", ["x is 1 or x is 2", "x is not 3", "x is 1 xor x is 2"])
def test_the_expression_keeps_its_meaning_beside_other_conditions(dialect, condition):
    table = {"x": (pa.int64(), [1, 2, 3])}
    assert ENGINES[dialect](f"{policy(condition).to_sql(dialect)} AND x = 2", table) == [
        (False,),
        (True,),
        (False,),
    ]


def test_a_command_asks_for_a_type_by_its_flag():
    with (
        naming_flags(),
        pytest.raises(UsageError, match=r"with --data, or say so with --type joined=date\.$"),
    ):
        targetif.parse("Target a customer if joined is on 2024-01-31.").to_sql()


def test_sqlite_compares_an_imported_text_column_as_numbers():
    connection = sqlite3.connect(":memory:")
    connection.execute("CREATE TABLE t (x TEXT, y TEXT COLLATE NOCASE)")
    connection.executemany(
        "INSERT INTO t VALUES (?, ?)", [("30", "a"), ("200.5", "A"), ("", ""), ("NA", "b")]
    )

    def run(condition):
        return [
            answer for (answer,) in connection.execute(f"SELECT {policy(condition).to_sql('sqlite')} FROM t")
        ]

    assert run("x is below 100") == [1, 0, 0, 0]
    assert run("x is above 100") == [0, 1, 0, 0]
    assert run("x is missing or 30") == [1, 0, 1, 1]
    assert run('y is exactly "a"') == [1, 0, 0, 0]
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        run('misspelled is not "a"')
    connection.close()


@pytest.mark.parametrize("dialect", ["duckdb", "sqlite"])
def test_a_text_column_of_ones_and_zeros_is_read_as_text(dialect):
    table, known = {"x": (pa.string(), [" 1", "0", "NA"])}, {"x": StoredColumn("x", Kind.NUMBER, "text")}
    for condition, answers in (("x", [True, False, False]), ("x is missing", [False, False, True])):
        sql = to_sql(policy(condition).document, dialect, known)
        assert [answer for (answer,) in ENGINES[dialect](sql, table)] == answers


def test_text_may_be_converted_where_a_clause_needs_numbers():
    table = {"x": (pa.string(), [" 30", "200.5", "NA"])}
    known = {"x": StoredColumn("x", Kind.TEXT, "text", parsed=True)}
    cases = {"x < 30.000000000000004": [True, False, False], 'x is "na"': [False, False, True]}
    for condition, answers in cases.items():
        sql = to_sql(policy(condition).document, "duckdb", known)
        assert [answer for (answer,) in ENGINES["duckdb"](sql, table)] == answers
        assert "TYPEOF" not in sql
    assert "TRY_CAST" in to_sql(policy("x < 30").document, "spark", known)


def test_the_text_that_an_engine_can_read():
    cells = ["-1.5e3", "yes", "0", "2024-01-31 08:00", "$1,200", "31/01/2024"]
    assert {kind: list(filter(form.fullmatch, cells)) for kind, form in READABLE_TEXT.items()} == {
        Kind.NUMBER: ["-1.5e3", "0"],
        Kind.FLAG: ["yes", "0"],
        Kind.DATE: ["2024-01-31 08:00"],
    }


def test_numbers_and_dates_that_sql_would_misread_are_refused(tmp_path):
    with pytest.raises(PolicyError, match="stored as text"):
        policy("x is below 100").to_sql(data={"x": ["30"]})
    (tmp_path / "t.csv").write_text('x,day\n"$1,200",31/01/2024\n')
    table = read_table(tmp_path / "t.csv")
    with pytest.raises(PolicyError, match=r'"\$1,200".*types=.*x.: .double'):
        policy("x is below 100").to_sql(data=table)
    with pytest.raises(PolicyError, match=r"types=\{'day': 'date'\}"):
        policy("day is on 2024-01-31").to_sql(data=table)
    assert "2024-01-31" in policy("day is on 2024-01-31").to_sql(data=table, types={"day": "date"})


def test_capitals_lists_every_character_that_folds_to_a_letter():
    for letter in map(chr, range(sys.maxunicode + 1)):
        if letter.lower() != letter or letter == "ς":
            assert letter in capitals(fold(letter))


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("shop.orders", '"SHOP"."ORDERS"'),
        ('"My.Shop".`orders`', '"My.Shop"."orders"'),
        ('"a""b".Xy', '"a""b"."XY"'),
    ],
)
def test_how_a_table_is_named(name, written):
    assert f"FROM {written} AS" in policy("a is 1").to_sql("snowflake", table=name)


@pytest.mark.parametrize(
    ("dialect", "said"), [("snowflak", r"Did you mean snowflake\?"), ("zzz", "are duckdb, sqlite")]
)
def test_an_unknown_dialect(dialect, said):
    with pytest.raises(UsageError, match=said):
        policy("a is 1").to_sql(dialect)


def test_a_phrase_stands_beside_its_clauses():
    sql = targetif.parse(
        'Define "is keen" as a is 1 or b is 1. Target anyone if she is keen and c is 1.'
    ).to_sql()
    assert "/* she is keen */ (\n" in sql and "/* b is 1 */" in sql


def test_a_long_list_in_a_filter_keeps_every_value():
    events = "Events in orders are dated by day and matched by id."
    listed = targetif.parse(
        f"{events} Target anyone if she has an order with a one of {'.1, '.join(map(str, range(70)))}.1."
    )
    sql = listed.to_sql(types={"orders.a": "integer", "orders.day": "date"})
    assert re.findall(r'"a" = (\d+)\.1', sql) == list(map(str, range(70)))


def test_a_column_of_the_customers_is_told_from_the_sums_and_guarded_beside_them():
    events = "Events in orders are dated by day and matched by id."
    rule = targetif.parse(
        f"{events} Target anyone if she has no orders. Never target anyone if count_1 is missing or true."
    )
    sql = rule.to_sql(types={"count_1": "text"})
    assert 'customers."count_1"' in sql and "A Never rule reads count_1" in sql


def test_a_databases_own_types_make_the_sql_short(tmp_path):
    seen = {
        "local": [datetime(2024, 1, 1)],
        "zoned": [datetime(2024, 1, 1, tzinfo=UTC)],
        "text": ["2024-01-01 10:00Z"],
    }
    table = targetif.read_table(Stored("duckdb", tmp_path, customers=seen).address)
    for name in seen:
        by_day, by_hour = (
            targetif.parse(f'Count days in "UTC". Target anyone if {name} is more than 9 {unit} ago.').to_sql(
                data=table
            )
            for unit in ("days", "hours")
        )
        assert "TYPEOF" not in by_day and "ERROR" not in by_hour
        assert ("AS TIMESTAMPTZ" in by_day) == (name == "text")


@pytest.mark.parametrize(("name", "alias"), [("orders", "orders_summary"), ("käufe", "`käufe_summary`")])
def test_the_sums_are_named_after_the_events(name, alias):
    text = f"Events in {name} are dated by day and matched by id. Target anyone if she has no {name}."
    assert targetif.parse(text).to_sql("bigquery").startswith(f"WITH {alias} AS")
