"""Compiled text against the copies in `approved/`, which were read over when they last changed.

This is the only check on the exact SQL of engines that the tests cannot run, and on how short the rest is.
After a deliberate change, run these tests with TARGETIF_APPROVE=1 and read the difference in git.
"""

import os
import re
from datetime import date
from pathlib import Path

import numpy as np
import pytest

import targetif
from targetif.compiler.sql.dialects import ENGINES

MYSQL_SPACES = "'^{0}|{0}\\\\z'".format(r"[\\x20\\x09\\x0A\\x0D\\xA0]+")
APPROVED = Path(__file__).with_name("approved")
NAMED = 'Name this policy "May".'
# A condition, the types of `x` to compile it for (None is unknown), and a `Treat` code if any.
# A whole policy may stand for the condition, and "csv" for the type of a date that a CSV file showed.
SQL_CASES = {
    "numbers": [
        ("x > 9999999", [None, "integer"]),
        ("x > 10000001", [None]),
        ("x < 1024.5", [None]),
        ("x < -0.123456", [None]),
        ("x < 0.1234567", [None, "double", "float32"]),
        ("x < 0.123456789012345", [None, "double", "integer"]),
        ("x < 0.1234567890123456", [None, "double", "decimal", "integer"]),
        ("x is 0.1234567890123456", ["float32", "integer"]),
        (f"x < {2**63 - 1}", ["integer"]),
        (f"x < {2**63}", ["integer", "decimal"]),
        (f"x < {-(2**63)}", ["integer"]),
        (f"x < {-(2**63) - 1}", ["integer"]),
        (f"x < {10**38 - 1}", ["integer"]),
        (f"x < {10**38}", [None]),
    ],
    "lists": [
        ("x is one of 2, 0.5", [None, "double"]),
        ("x is one of 2, 0.1", ["float32", "integer"]),
        (f"x is one of 2, {2**63 - 1}", ["integer", "double"]),
        (f"x is one of 2, {-(2**63)}", ["integer"]),
        ("x is one of 2, 4", ["integer"], "4"),
        ("x is one of 2, 4", ["text"]),
        ("at least 2 of (x > 1, x < 5, x is 9)", ["integer"]),
    ],
    "texts": [
        ('x is "ǆσ"', [None]),
        ('x is "ık"', [None]),
        ('x is "i"', [None]),
        ('x is one of "true", "false"', [None, "text"]),
        ('x is "äö"', [None]),
        ('x is "äöü 1"', [None]),
        ('x is missing or " "', [None]),
        ('x is exactly "a "', [None]),
        ('x is exactly "${a}"', [None]),
        ('x is exactly "a" xor y is missing', [None]),
        ('x is "ßθω[*?X"', [None]),
        ('x is exactly one of "a\x7fb", "c"', [None]),
        ('x is exactly "\x80"', [None]),
        ('x is exactly "\u202e"', [None]),
        ('x is exactly "\0"', [None]),
    ],
    "flags": [
        ("x", [None, "boolean", "integer", "text"]),
        ("x is false", ["boolean", "text"]),
        ("not x", ["boolean"]),
        ("x", [None, "integer", "text"], "1"),
        ("x is false", [None, "integer"], "0"),
        ("x is false", [None], "2"),
    ],
    "days": [
        ("x is on 2024-01-31", ["date", "text", "timestamp", "timestamp Asia/Tokyo", "timestamp +05:30"]),
        ("x is on 2024-01-31", ["timestamp W-SU"]),
        ("x is within the last 30 days", ["date"]),
    ],
    "periods": [
        ("x is within the last 4 hours", ["date", "text", "timestamp", "timestamptz", "csv"]),
        ("x is more than 2 months ago", ["date", "timestamp"]),
        ("x is at least 1 year ago", ["date"]),
        ("x is within the last 4 hours", [None]),
        ('Count days in "Asia/Tokyo". Target a customer if x is more than 4 hours ago.', ["timestamp"]),
        ("x is within the last 4 hours", ["timestamp"], "1900-01-01"),
    ],
    "lottery": [
        (
            f"Target everyone. {NAMED} Hold out 10% of those targeted, by x.",
            [None, "integer", "text", "decimal"],
        ),
        (
            f'Send "A" if y is 1; otherwise send "B" if y is 2. {NAMED} Also target 2% of the rest, by x.',
            ["integer"],
        ),
    ],
    "zones": [
        ("x is within the last 30 days", ["text", "csv"]),
        ('Count days in "UTC". Target a customer if x is within the last 30 days.', ["text"]),
        ('Count days in "Asia/Tokyo". Target a customer if x is on 2024-01-31.', ["text"]),
    ],
    "failures": [
        ("Target everyone. Never target anyone if x.", ["text"]),
        ('Send "A" to everyone. Never target anyone if x.', ["integer", "boolean"]),
    ],
    "blanks": [
        ("x is missing", [None, "integer", "double", "decimal", "boolean", "date", "text"]),
        ("x is missing", [None], "999999"),
        ("x is missing", [None], "1000000"),
        ("x is missing", [None], "0.5"),
        ("x is missing", [None], "0"),
        ("x is missing", [None, "date", "text"], "1900-01-01"),
        ("x is missing or true", ["integer", "text"]),
    ],
}
EVENTS = "Events in orders are dated by t and matched by id."


def typed(time, **types):
    return {"types": {"orders.t": time, **{f"orders.{name}": kind for name, kind in types.items()}}}


def sampled(own, its, time=date(2024, 1, 1)):
    return {"data": {"id": [own]}, "events": {"orders": {"id": [its], "t": [time]}}}


RECENT = "she has no orders in the last 4 hours and her last order is less than 2 months ago"
# A condition, what is known of the tables, and any statements.
QUERY_CASES = [
    (
        "she has at least 2 distinct x values in her orders between 11 and 13 months ago, "
        "or the average y of her orders with z true in the last 7 days is above 5",
        typed("date", y="double", z="boolean"),
    ),
    ("the total x of her orders is 5 or the largest y of her orders is missing", typed("date", y="integer")),
    (RECENT, typed("timestamptz")),
    (RECENT, typed("timestamptz"), ' Count days in "Asia/Tokyo".'),
    (RECENT, typed("timestamp"), ' Count days in "Asia/Tokyo".'),
    (RECENT, typed("timestamptz") | {"as_of": "2024-03-01 10:30Z"}),
    (RECENT, typed("text") | {"as_of": "2024-03-01"}),
    ("her first order is at most 0 days ago or her first order is on 2024-01-31", {"table": "a.b"}),
    ("she has no orders", sampled("7", 7.0)),
    ("she has no orders and x is more than 4 hours ago", {"types": {"x": "timestamp", "t": "date"}}),
    ("the total x of her orders is above 0.1234567890123456789", typed("date", x="decimal")),
    ("she has at most 2 distinct x values in her orders", typed("date"), ' Treat "NA" as text in x.'),
    ("she has no orders", sampled("7", np.float32(7))),
    ("x is above 5", {"table": "{{ ref('people') }}"}),
    (
        "she has no orders and has a größe",
        typed("date"),
        " Events in größe are dated by u and matched by id.",
    ),
    (
        "x is more than 4 hours ago and she has no orders",
        {"types": {"x": "timestamp Asia/Tokyo", "t": "date"}, "as_of": "2024-03-01"},
    ),
    ("her last order is more than 3 days ago or her first order is within the last 3 days", typed("date")),
    ("her last order is on 2024-01-31", typed("timestamp Asia/Tokyo") | {"as_of": "2024-03-01 10:30"}),
    ("she has no orders", typed("timestamptz") | {"as_of": "2024-03-01 10:30"}),
    (
        "she has no orders",
        typed("timestamptz") | {"as_of": "2024-03-01 10:30"},
        ' Count days in "Asia/Tokyo".',
    ),
    ("she has no orders", sampled(7, 7, "2024-01-01 10:00Z") | {"as_of": "2024-03-01"}),
    ("the total x of her orders is missing or above 0.1234567", typed("date", x="decimal")),
    ("the total x of her orders is above 5", typed("date", x="text")),
    ("the number of distinct x values in her orders is 2", typed("date", x="integer")),
    (
        "the number of distinct x values in her orders is 2",
        typed("date", x="text"),
        ' Treat "NA" as text in x.',
    ),
]
POLICY = targetif.parse("""
Treat -1 as missing in `30d spend`. Treat 1900-01-01 as missing in joined.
Send "Catalog" if `30d spend` is above 0.1 but at most 9007199254740992 and joined is within the last 3 days;
otherwise send "東京 WIDE & Co" if channel is one of "Web", "Phone" or joined is on or before 2024-01-31;
otherwise send "Coupon" if `The name of this column is a long one, Ok?` is below 9007199254740991;
otherwise send "A-long-name-with-hyphens-that-stays-on-its-line" if `a b`; otherwise send "E".
Never target anyone if opted_out.
""")


def approve(name, text):
    if os.environ.get("TARGETIF_APPROVE"):
        (APPROVED / name).write_text(text, encoding="utf-8")
    assert text == (APPROVED / name).read_text(encoding="utf-8")


def compiled(policy, dialect, known):
    """Quotes round the column, the spaces to trim and a text's time would drown the differences."""
    try:
        sql = policy.to_sql(dialect, **known)
    except targetif.TargetifError as error:
        return "refused: " + str(error).replace(dialect, "ENGINE")
    spaces = r"e?' \\t\\n\\r' \|\| CHA?R\(160\)|CHAR\(32, 9, 10, 13, 160\)|" + re.escape(MYSQL_SPACES)
    sql = re.sub(spaces, "SPACES", re.sub(r"""["`][xX]["`]""", "x", sql))
    return re.sub(r"UPPER\(SUBSTR\([^%]*?, 11\)\)", "TIME", sql)


@pytest.mark.parametrize("family", SQL_CASES)
def test_sql(family, tmp_path):
    (export := tmp_path / "export.csv").write_text("x\n2024-01-31\n")
    lines = []
    for condition, kinds, *codes in SQL_CASES[family]:
        text = "".join(f"Treat {code} as missing. " for code in codes)
        text += condition if condition.endswith(".") else f"Target a customer if {condition}."
        for kind in kinds:
            by_sql, known = {}, {"types": {"x": kind} if kind else None}
            if kind == "csv":
                known = {"data": targetif.read_table(export)}
            for dialect in ENGINES:
                by_sql.setdefault(compiled(targetif.parse(text), dialect, known), []).append(dialect)
            lines += [f"{text!r} as {kind}", *(f"    {', '.join(by)}: {sql}" for sql, by in by_sql.items())]
    approve(f"{family}.txt", "\n".join(lines) + "\n")


def test_queries():
    lines = []
    for condition, known, *statements in QUERY_CASES:
        text = f"{EVENTS}{''.join(statements)} Target a customer if {condition}."
        lines.append(f"\n-- {text!r} with {known}")
        before = []
        for dialect in ENGINES:
            # Only the lines that differ from the last dialect's, names aside.
            sql = re.sub(
                r"""["`](\w+)["`]""",
                lambda name: name[1].lower(),
                compiled(targetif.parse(text), dialect, known),
            )
            lines += [f"-- {dialect}", *(line for line in sql.splitlines() if line not in before)]
            before = sql.splitlines()
    approve("queries.txt", "\n".join(lines) + "\n")


def test_python():
    approve("events.txt", targetif.parse(f"{EVENTS}Target a customer if {QUERY_CASES[0][0]}.").to_python())
    approve("send.txt", POLICY.to_python())
    approve("target.txt", targetif.parse("Target a customer if x is 2.").to_python())


def test_drawings():
    approve("tree.dot", POLICY.to_tree().to_dot())
    approve("tree.svg", POLICY.to_tree().to_svg())


def test_json():
    approve("policy.json", targetif.parse("Target everyone.").to_json())
