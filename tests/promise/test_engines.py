"""Compiled SQL on each engine's awkward types, collations and session time zones, against known answers."""

import sqlite3
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import duckdb
import pyarrow as pa
import pytest

import targetif
from targetif.errors import PolicyError
from tests.compiler.backends import mysql, postgres

# At any hour, these two are on different days.
SESSION_ZONES = ["Pacific/Kiritimati", "Pacific/Pago_Pago"]
INSTANTS = {"duckdb": "timestamptz", "postgres": "timestamptz", "mysql": "timestamp NULL"}
WALL_CLOCKS = {"duckdb": "timestamp", "postgres": "timestamp", "mysql": "datetime"}
_SET_ZONE = {
    "duckdb": "SET TimeZone = '{}'",
    "postgres": "SET TIME ZONE '{}'",
    "mysql": "SET time_zone = '{}'",
}
each_server = pytest.mark.parametrize("engine", INSTANTS)
each_engine = pytest.mark.parametrize("engine", [*INSTANTS, "sqlite"])


@contextmanager
def cursor_of(engine):
    if engine == "postgres":
        with postgres().transaction(force_rollback=True), postgres().cursor() as cursor:
            yield cursor
    elif engine == "mysql":
        with mysql().cursor() as cursor:
            cursor.execute("DROP TEMPORARY TABLE IF EXISTS t")
            cursor.execute("SET sql_mode = ''")  # As older servers are set, which lets 0000-00-00 in.
            yield cursor
            cursor.execute("SET sql_mode = DEFAULT")
    else:
        with closing(duckdb.connect() if engine == "duckdb" else sqlite3.connect(":memory:")) as connection:
            yield connection.cursor()


def answers(engine, sql, kind, cells, *setup):
    """For a column `x` of this type, filled in UTC from SQL literals. Session zones must all agree."""
    with cursor_of(engine) as cursor:
        for statement in (
            *setup,
            *(
                [_SET_ZONE[engine].format("+00:00" if engine == "mysql" else "UTC")]
                if engine in _SET_ZONE
                else []
            ),
        ):
            cursor.execute(statement)
        cursor.execute(f"CREATE TEMPORARY TABLE t (n integer, x {kind})")
        cursor.execute(f"INSERT INTO t VALUES {', '.join(f'({n}, {cell})' for n, cell in enumerate(cells))}")
        found = set()
        for zone in SESSION_ZONES:
            if engine in _SET_ZONE:
                cursor.execute(_SET_ZONE[engine].format(zone))
            cursor.execute(f"SELECT {sql} FROM t ORDER BY n")
            decisions = "".join(str(int(answer)) for (answer,) in cursor.fetchall())
            cursor.execute(f"SELECT count(*) FROM t WHERE {sql}")
            assert cursor.fetchall()[0][0] == decisions.count("1")
            found.add(decisions)
    assert len(found) == 1
    return found.pop()


def target(condition, before=""):
    return targetif.parse(f"{before} Target a customer if {condition}.")


def never(condition, before=""):
    return targetif.parse(f"{before} Target everyone. Never target anyone if {condition}.")


@pytest.fixture
def export(tmp_path):
    def read(*cells):
        (tmp_path / "export.csv").write_text("n,x\n" + "".join(f"1,{cell}\n" for cell in cells))
        return targetif.read_table(tmp_path / "export.csv")

    return read


@each_server
@pytest.mark.parametrize("kind", ["float4", "float8", "decimal(12, 4)"])
def test_a_sample_does_not_tell_how_wide_a_float_is(engine, kind, export):
    samples = [
        export(0.7, 0.69),
        export(1, 2),
        *([pa.table({"x": [0.7]})] if engine != "duckdb" else []),
        None,
    ]
    for sample in samples:
        assert (
            answers(engine, target("x is at least 0.7").to_sql(engine, data=sample), kind, [0.7, 0.69])
            == "10"
        )
        sql = target("x is above 1234.567").to_sql(engine, data=sample)
        assert answers(engine, sql, kind, [1234.567, 1234.568]) == "01"


EVENINGS = ["'2026-10-01 00:30:00'", "'2026-10-01 13:30:00'", "'2026-10-01 23:30:00'", "NULL"]


@each_server
@pytest.mark.parametrize(
    ("before", "declared", "of_instants"),
    [
        ("", "timestamp", "1110"),
        ("", "timestamp America/Chicago", "0110"),
        ('Count days in "Australia/Sydney".', "timestamp", "1100"),
        ('Count days in "Australia/Sydney".', "timestamp America/Chicago", "1100"),
    ],
)
def test_no_day_follows_the_sessions_zone(engine, before, declared, of_instants):
    sql = target("x is on 2026-10-01", before).to_sql(engine, types={"x": declared})
    assert answers(engine, sql, INSTANTS[engine], EVENINGS) == of_instants
    assert answers(engine, sql, WALL_CLOCKS[engine], EVENINGS) == "1110"


@each_server
@pytest.mark.parametrize(
    ("before", "of_instants"), [("", "1110"), ('Count days in "Australia/Sydney".', "1100")]
)
def test_dates_from_a_csv_file_may_be_stored_as_any_type(engine, before, of_instants, export):
    sql = target("x is on 2026-10-01", before).to_sql(engine, data=export("2026-10-01 00:30:00"))
    setup = ["SET DateStyle = 'SQL, DMY'"] * (engine == "postgres")
    assert answers(engine, sql, INSTANTS[engine], EVENINGS, *setup) == of_instants
    for kind in (WALL_CLOCKS[engine], "date", "text"):
        assert answers(engine, sql, kind, EVENINGS, *setup) == "1110"


@each_server
@pytest.mark.parametrize("zone", [*SESSION_ZONES, None])
def test_someone_messaged_just_now_is_left_out(engine, zone, export):
    condition = "x is within the last 0 days and x is not missing"
    named = never(condition, f'Count days in "{zone}".' if zone else "")
    for sql in (
        named.to_sql(engine, types={"x": "timestamp"}),
        named.to_sql(engine, data=export("2020-01-01T00:00:00Z")),
        never(condition).to_sql(engine, types={"x": f"timestamp {zone or ''}"}),
    ):
        assert answers(engine, sql, INSTANTS[engine], ["CURRENT_TIMESTAMP", "'2020-01-01'", "NULL"]) == "011"
    if zone:
        today = f"'{datetime.now(ZoneInfo(zone)):%F}'"
        assert answers(engine, named.to_sql(engine, types={"x": "date"}), "date", [today]) == "0"


@each_engine
def test_text_that_names_a_zone_is_converted_or_fails_the_query(engine):
    cells = ["'2026-10-01T13:30:00Z'", "'2026-10-01T09:30:00-05:00'", "'2026-10-01 23:30'"]
    sql = target("x is on 2026-10-01", 'Count days in "Australia/Sydney".').to_sql(
        engine, types={"x": "text"}
    )
    if engine in ("duckdb", "postgres"):
        assert answers(engine, sql, "text", cells) == "101"
    else:
        with pytest.raises(Exception, match="names a time zone"):
            answers(engine, sql, "text", cells)
    recent = target("x is within the last 0 days")
    with pytest.raises(Exception, match="names a time zone"):
        answers(engine, recent.to_sql(engine, types={"x": "text"}), "text", cells)
    now = f"{datetime.now(UTC):%FT%TZ}"
    assert answers(engine, recent.to_sql(engine, data=pa.table({"x": [now]})), "text", [f"'{now}'"]) == "1"


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "W-SU"])
def test_a_moment_given_as_now_falls_on_its_day_in_the_columns_zone(zone):
    now, policy = datetime(2024, 1, 31, 23, 30, tzinfo=UTC), target("x is within the last 0 days")
    sql = policy.to_sql("duckdb", types={"x": f"timestamp {zone}"}, as_of=now)
    assert answers("duckdb", sql, "timestamptz", ["'2024-01-31 23:00:00'", "'2024-01-31 12:00:00'"]) == "10"


def test_sqlite_takes_a_day_for_a_column_at_a_fixed_offset():
    now, policy = datetime.fromisoformat("2024-02-01 05:00+05:30"), target("x is within the last 0 days")
    sql = policy.to_sql("sqlite", types={"x": "timestamp +05:30"}, as_of=now)
    assert answers("sqlite", sql, "text", ["'2024-02-01 01:00+05:30'", "'2024-01-31 23:00+05:30'"]) == "10"


def test_a_zone_that_sql_cannot_be_sure_of_is_refused(export):
    with pytest.raises(PolicyError, match="Count days in"):
        target("x is on 2026-10-01").to_sql("postgres", data=export("2026-10-01 00:30:00+10"))
    with pytest.raises(PolicyError, match="SQLite has no time zones"):
        target("x is within the last 3 days", 'Count days in "Asia/Tokyo".').to_sql(
            "sqlite", types={"x": "date"}
        )
    sql = never("x is within the last 3 days", 'Count days in "Asia/Tokyo".').to_sql(
        "mysql", types={"x": "date"}
    )
    with pytest.raises(Exception, match="does not know the zone Asia/Tokyo"):
        answers("mysql", sql, "date", ["CURRENT_DATE"])


ICU = "CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level1', deterministic = false)"


@pytest.mark.parametrize(
    ("engine", "kind", "setup"),
    [
        ("postgres", "text COLLATE blind", [ICU]),
        ("postgres", "char(8)", []),
        ("duckdb", "text COLLATE NOCASE", []),
        ("duckdb", "text COLLATE NOCASE.NOACCENT", []),
        ("sqlite", "text COLLATE NOCASE", []),
        ("mysql", "varchar(8) COLLATE utf8mb4_0900_ai_ci", []),
        ("mysql", "char(8) CHARACTER SET latin1", []),
    ],
)
def test_a_collation_changes_no_match(engine, kind, setup):
    cells = ["'aB3'", "'ab3'", "'áb3'", "NULL"]
    expected = {'x is exactly "aB3"': "1000", 'x is "AB3"': "1100", 'x is one of "ÁB3", "c"': "0010"}
    assert {
        it: answers(engine, target(it).to_sql(engine), kind, cells, *setup) for it in expected
    } == expected


def test_a_padded_value_matches_as_it_is_exported():
    sql = target('x is exactly "aB3     "').to_sql("postgres")
    assert answers("postgres", sql, "char(8)", ["'aB3'", "'ab3'"]) == "10"


@pytest.mark.parametrize(
    ("engine", "kind", "cells"),
    [
        ("mysql", "bit(1)", ["1", "0"]),
        ("mysql", "enum('N', 'Y')", ["'Y'", "'N'"]),
        ("mysql", "tinyint(1)", ["1", "0"]),
        ("postgres", "bit(1)", ["B'1'", "B'0'"]),
        ("postgres", "char(3)", ["'ja'", "'no'"]),
    ],
)
def test_an_opt_out_of_any_type_is_read(engine, kind, cells, export):
    for sample in (None, export(1, 0), export("true", "false")):
        sql = never("x is missing or true").to_sql(engine, data=sample)
        assert answers(engine, sql, kind, [*cells, "NULL"]) == "010"


@each_engine
@pytest.mark.parametrize(
    ("condition", "kind", "cell", "types"),
    [
        ("x", "text", "'opt-out'", {}),
        ("x", "integer", "2", {}),
        ("x is after 2008-01-01", "text", "'5/25/12'", {"x": "text"}),
    ],
)
def test_a_cell_that_a_never_rule_cannot_read_fails_the_query(engine, condition, kind, cell, types):
    sql = never(condition).to_sql(engine, types=types)
    assert answers(engine, sql, kind, ["NULL", *["'NA'"] * (kind == "text")]).strip("1") == ""
    with pytest.raises(Exception, match=f"A Never rule reads x as .* The cell is {cell.strip(chr(39))}"):
        answers(engine, sql, kind, [cell])


@pytest.mark.parametrize("kind", ["varchar(8)", "enum('0', '1')"])
def test_mysql_does_not_take_text_for_a_number(kind):
    with pytest.raises(Exception, match="x is stored as text"):
        answers("mysql", target("x is 1").to_sql("mysql"), kind, ["'1'"])


@each_engine
def test_the_text_true_is_found_in_a_column_that_became_boolean(engine, export):
    sql = never('x is "true"').to_sql(engine, data=export("true", "false"))
    assert answers(engine, sql, "boolean", ["TRUE", "FALSE"]) == "01"


@each_engine
def test_marks_are_blank(engine):
    cells = ["'NULL'", "'NA'", "' nan'", "'granted'"]
    for condition in ("x is missing", 'x is missing or "declined"'):
        assert answers(engine, never(condition).to_sql(engine), "text", cells) == "0001"


@pytest.mark.parametrize("kind", ["date", "datetime(6)", "timestamp NULL"])
def test_mysqls_zero_date_is_blank(kind, export):
    cells, declared = ["'0000-00-00'", "'1999-01-01'"], "date" if kind == "date" else "timestamp"
    assert answers("mysql", target("x is missing").to_sql("mysql"), kind, cells) == "10"
    for options in ({"types": {"x": declared}}, {"data": export("0000-00-00", "1999-01-01")}):
        assert answers("mysql", target("x is missing").to_sql("mysql", **options), kind, cells) == "10"
        assert (
            answers("mysql", target("x is before 2000-01-01").to_sql("mysql", **options), kind, cells) == "01"
        )


def test_snowflakes_names_fit_one_kind_of_table():
    policy = target("Recency is 1 and spend is 1")
    for header, names in [
        (None, ["RECENCY", "SPEND"]),
        (["recency", "spend"], ["RECENCY", "SPEND"]),
        (["Recency", "spend"],) * 2,
    ]:
        sql = policy.to_sql("snowflake", data=header and dict.fromkeys(header, (1,)))
        assert list(dict.fromkeys(sql.split('"')[1::2])) == names
