"""The Spark dialect and the native Column, on the one table of cases and on what is particular to Spark."""

from datetime import UTC, date, datetime

import pyarrow as pa
import pytest
from hypothesis import given, settings

import targetif
from tests import reference, strategies
from tests.compiler.backends import SPARK_FORMS, arrow, on_spark, rows
from tests.compiler.test_backends import CASES, tables
from tests.spark.sessions import on_one_worker, setting

pytestmark = on_one_worker


def target(condition, before=""):
    return targetif.parse(f"{before} Target a customer if {condition}.")


def decided(policy, frame):
    return [row.decision for row in frame.select(targetif.spark_column(policy, frame)).collect()]


@pytest.mark.parametrize("ansi", ["true", "false"])
def test_known_answers(spark, ansi):
    with setting(spark, "spark.sql.ansi.enabled", ansi):
        found = on_spark(spark, [(targetif.parse(row.values[0]), row.values[1]) for row in CASES])
    wrong = {
        (row.id, form): answers[form]
        for row, answers in zip(CASES, found, strict=True)
        for form in SPARK_FORMS
        if answers[form] != row.values[2]
    }
    assert wrong == {}


@pytest.mark.parametrize("examples", [12, pytest.param(300, marks=pytest.mark.slow)])
def test_generated_policies_agree_with_the_reference(spark, examples):
    @settings(max_examples=examples)
    @given(strategies.documents(), tables())
    def agree(document, table):
        expected = [reference.decide(document, row, strategies.AS_OF) for row in rows(table)]
        (found,) = on_spark(spark, [(targetif.Policy(document), table)], SPARK_FORMS[1:])
        assert list(found.values()) == [expected] * 2

    agree()


def test_the_largest_policies_run_as_generated_code_with_no_python(spark):
    frame = spark.range(0, 2001, numPartitions=2).toDF("x")
    deepest = "x is 0" + "".join(f", and x is not {n}" if n % 2 else f", or x is {n}" for n in range(1, 49))
    rules = "; otherwise send ".join(f'"offer {n}" if x is at most {n}' for n in range(100))
    for policy in (
        target(" or ".join(f"x is {2 * n}" for n in range(1000))),
        target(deepest),
        targetif.parse(f"Send {rules}."),
    ):
        query = frame.select(targetif.spark_column(policy, frame))
        assert [row[0] for row in query.collect()] == policy.decide({"x": list(range(2001))}).tolist()
        assert "Python" not in query._jdf.queryExecution().executedPlan().toString()


@pytest.mark.parametrize(
    ("condition", "before", "cells"),
    [
        ("x is below 100", "", ["30", " 100 ", "1e1", "NA", "", None, "-inf", "nan"]),
        (
            "x is missing or above 0.1",
            'Treat "n.d." as missing. Treat -9 as missing.',
            ["0.1", "N.D.", "-9.0", "1"],
        ),
        ("x is missing", "", ["1", "NA", "2"]),
        ("x is missing", "", ["2024-01-31", "NA", None]),
        ("x is missing", 'Treat "NA" as text in x.', ["US", "NA", None]),
        ("x is missing", "", ["US", "NULL", "\\N", None]),
        ('x is "${spark.app.name}"', "", ["${SPARK.app.name}", "pyspark-shell"]),
    ],
)
def test_strings_are_read_as_the_mask_reads_them(spark, condition, before, cells):
    policy, table = target(condition, before), pa.table({"X": cells})
    expected = policy.mask(table).tolist()
    assert len(set(expected)) == 2
    assert decided(policy, spark.createDataFrame(table)) == expected


@pytest.mark.parametrize(
    ("condition", "cell"),
    [
        ("x is above 1", "$1,200"),
        ("x is above 1", "9007199254740993"),
        ("x is true", "maybe"),
        ("x is true", 2),
        ("x is before 2024-01-01", "31/01/2023"),
        ("x is before 2024-01-01", "2023-13-45"),
    ],
)
def test_a_cell_that_cannot_be_compared_fails_the_query(spark, condition, cell):
    frame = spark.createDataFrame(pa.table({"x": [None, cell]}))
    with (
        setting(spark, "spark.sql.ansi.enabled", "false"),
        pytest.raises(Exception, match="is compared as") as error,
    ):
        decided(target(condition), frame)
    assert f'"{cell}"' in str(error.value)


def test_a_policy_that_does_not_fit_the_schema_is_refused_at_once(spark):
    frame = spark.sql("SELECT 1 AS spend, array(1) AS tags, 2 AS `${env:HOME}`")
    for condition, message in [
        ("spent is above 1", "Did you mean `spend`"),
        ('spend is "high"', "holds numbers"),
        ("tags is above 1", "holds array<int>"),
    ]:
        with pytest.raises(targetif.TargetifError, match=message):
            targetif.spark_column(target(condition), frame)
    with pytest.raises(targetif.TargetifError, match="cannot name the column"):
        targetif.spark_column(target("`${a}` is above 1"), frame.toDF("spend", "tags", "${a}"))
    with pytest.raises(targetif.TargetifError, match="not a dict"):
        targetif.spark_column(target("spend is above 1"), {"spend": [1]})


def test_types_that_only_spark_has(spark):
    frame = spark.sql("SELECT 'Web' COLLATE UTF8_LCASE AS a, array() AS b, NULL AS c, X'' AS d")
    conditions = [
        'a is exactly "web"',
        'a is "web"',
        "b is missing",
        "c is missing or above 1",
        "d is missing",
    ]
    assert [decided(target(it), frame)[0] for it in conditions] == [False, True, False, True, False]


def test_a_timestamp_falls_on_its_day_in_the_sessions_zone(spark):
    # Chicago's clocks show 01:30 at both moments, between which a new day starts in Los Angeles.
    moments = [datetime(2024, 11, 3, hour, 30, tzinfo=UTC) for hour in (6, 7)]
    policy = target("x is on 2024-11-03")
    table = {"x": (pa.timestamp("us", "America/Los_Angeles"), moments)}
    assert policy.mask(arrow(table)).tolist() == [False, True]
    assert on_spark(spark, [(policy, table)]) == [
        {"spark": [False, True], "spark with types": [False, True], "spark column": [True, True]}
    ]
    with setting(spark, "spark.sql.session.timeZone", "America/Los_Angeles"):
        assert decided(policy, spark.createDataFrame(arrow(table))) == [False, True]


def test_the_policys_zone_overrules_the_sessions(spark):
    moments = [datetime(2024, 11, 3, hour, 30, tzinfo=UTC) for hour in (6, 7)]
    policy = target("x is on 2024-11-03", 'Count days in "America/Los_Angeles".')
    for cells in (moments, [moment.isoformat() for moment in moments]):
        assert decided(policy, spark.createDataFrame(pa.table({"x": cells}))) == [False, True]


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
def test_today_is_taken_in_the_policys_zone(spark, zone):
    policy = target("x is within the last 0 days", f'Count days in "{zone}".')
    assert decided(policy, spark.sql("SELECT current_timestamp() AS x")) == [True]


def test_a_doubtful_mark_is_blank_where_the_frame_says_so_and_otherwise_fails(spark):
    policy = target("x is missing")
    table = pa.table({"x": ["US", "NA"], "spend": ["1", "NA"]})
    assert decided(policy, spark.createDataFrame(table)) == [False, True]
    with pytest.raises(Exception, match='Treat "NA" as text in x'):
        decided(policy, spark.createDataFrame(table.select(["x"])))


def test_a_collation_changes_no_match(spark):
    frame = spark.sql("SELECT x COLLATE UNICODE_CI_AI AS x FROM VALUES ('aB3'), ('ab3'), ('áb3') AS t(x)")
    for condition, expected in {
        'x is exactly "aB3"': [True, False, False],
        'x is "ab3"': [True, True, False],
    }.items():
        assert decided(target(condition), frame) == expected


def test_days_count_back_from_the_query_unless_a_day_is_given(spark):
    frame = spark.sql("SELECT date_sub(current_date(), CAST(id AS int)) AS seen FROM range(2, 5)")
    policy = target("seen is within the last 3 days")
    assert decided(policy, frame) == [True, True, False]
    assert frame.where(targetif.spark_column(policy, frame, as_of=date(2001, 1, 1))).isEmpty()


def test_a_frame_is_never_collected(spark):
    frame, policy = spark.range(3), target("id is above 1")
    for call in (policy.mask, policy.decide, policy.check, lambda it: policy.to_sql("spark", data=it)):
        with pytest.raises(targetif.TargetifError, match="spark_column"):
            call(frame)
