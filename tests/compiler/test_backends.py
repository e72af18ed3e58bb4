"""One table of cases and one Hypothesis strategy, over every back end."""

import os
import unicodedata
from datetime import UTC, date, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import targetif
from targetif.compiler.tree_growth import MAX_LEAVES, asked_first, tree_size
from targetif.grammar.nodes import Never
from tests import reference, strategies
from tests.compiler.backends import BACKENDS, rows

NAN, INF, BIG = float("nan"), float("inf"), 2**53
DOUBLE, SINGLE, WHOLE, TEXT, DAY = pa.float64(), pa.float32(), pa.int64(), pa.string(), pa.date32()
THOUSANDTHS = pa.decimal128(18, 3)
CHICAGO = ZoneInfo("America/Chicago")
ABOUT_TEN = [9.5, 10.0, 10.5, None, NAN, INF, -INF]
TENTHS = [0.1, float(np.nextafter(np.float32(0.1), np.float32(1))), 0.05, None]
DAYS = [date(2024, 1, 30), date(2024, 1, 31), date(2024, 3, 1), date(2024, 3, 2), None]
HOSTILE = ["O'Fallon", "a\\b", '"; DROP TABLE customers; --', "<script>", "[red]", "=SUM(A1)", "100%s", "{0}"]
RUSSIAN = "Съешь же ещё этих мягких французских булок да выпей чаю"


def case(condition, kind, cells, answers, name="x", before=""):
    text = f"{before} Target a customer if {condition}."
    return pytest.param(
        text, {name: (kind, cells)}, [digit == "1" for digit in answers], id=before + condition
    )


def sends(text, *answers):
    return pytest.param(text, {"x": (DOUBLE, [1.0, 2.0, 3.0, None])}, list(answers), id=text)


def literal(text):
    return '"' + text.replace('"', '""') + '"'


CASES = [
    case("x is above 10", DOUBLE, ABOUT_TEN, "0010010"),
    case("x is not above 10", DOUBLE, ABOUT_TEN, "1101101"),
    case("x is at most 10", DOUBLE, ABOUT_TEN, "1100001"),
    case("x is at least 10", SINGLE, ABOUT_TEN, "0110010"),
    case("x is below 10", SINGLE, ABOUT_TEN, "1000001"),
    case("x is not 10", DOUBLE, ABOUT_TEN, "1011111"),
    case("x is missing", DOUBLE, ABOUT_TEN, "0001100"),
    case("x is missing or at most 10", DOUBLE, ABOUT_TEN, "1101101"),
    case("x is between 9.5 and 10", DOUBLE, ABOUT_TEN, "1100000"),
    case("x is above 9.5 but below 10.5", DOUBLE, ABOUT_TEN, "0100000"),
    case("either x is above 9.5 or x is below 10.5 but not both", DOUBLE, ABOUT_TEN, "1010011"),
    case("x is one of 10, 9.5", DOUBLE, ABOUT_TEN, "1100000"),
    case("x is not one of 10, 9.5", SINGLE, ABOUT_TEN, "0011111"),
    case("x is missing or one of 10, 11", DOUBLE, ABOUT_TEN, "0101100"),
    case("x is one of 0.1, 2", SINGLE, TENTHS, "1000"),
    case("x is one of 2, 16777217", SINGLE, [2.0, 16777216.0], "10"),
    case("x is one of 0.5, 9007199254740993", WHOLE, [0, 1, 2**53, 2**53 + 1], "0001"),
    case("x is one of -1, 2, 9007199254740993", WHOLE, [-1, 2, 2**53], "010", before="Treat -1 as missing."),
    case("at least 2 of (x is above 9.5, x is below 10.5, x is missing)", DOUBLE, ABOUT_TEN, "0100000"),
    case("at least 2 of (x is not 10, x is missing or 9.5, x > 10)", DOUBLE, ABOUT_TEN, "1011110"),
    case("at most 1 of (x is 10, x is above 9, x is below 10)", DOUBLE, ABOUT_TEN, "0011111"),
    case("x is above 0.1", SINGLE, TENTHS, "0100"),
    case("x is 0.1", SINGLE, TENTHS, "1000"),
    case("x is at most 0.1", SINGLE, TENTHS, "1010"),
    case("x is at least 0.100000001", SINGLE, TENTHS, "0100"),
    case("x is below 0.10000000149011612", SINGLE, TENTHS, "1010"),
    case("x is above 0.3", DOUBLE, [0.3, 0.1 + 0.2], "01"),
    case("x is at least 0.30000000000000004", DOUBLE, [0.3, 0.1 + 0.2], "01"),
    case("x is below 0.10000000000000000001", DOUBLE, [0.1, 0.10000000000000002], "10"),
    case("x is at least 0.0000014", DOUBLE, [0.0000014, 0.0000013999, 0.0], "100"),
    case("x is above 0.0000014", SINGLE, [0.0000014, 0.0000014001, 0.0], "010"),
    case("x is at least 129.99", SINGLE, [129.99, 129.98], "10"),
    case("x is above 129.99", pa.decimal128(9, 2), [Decimal("129.99"), Decimal("130.00"), None], "010"),
    case("x is above 16777216", SINGLE, [16777216.0, 16777218.0], "01"),
    case("x is 16777217", SINGLE, [16777216.0, 16777218.0], "00"),
    case(f"x is {BIG + 1}", WHOLE, [BIG, BIG + 1, BIG + 2, None], "0100"),
    case(f"x is above {BIG}.5", WHOLE, [BIG, BIG + 1, None], "010"),
    case(f"x is at least {BIG + 1}", DOUBLE, [float(BIG), float(BIG + 2), NAN], "010"),
    case(f"x is below {2**70}", WHOLE, [2**63 - 1, -(2**63), None], "110"),
    case("x is 1152921504606847000", WHOLE, [2**60, 1152921504606847000], "01"),
    case("x is below 2.5", WHOLE, [2, 3, -5], "101"),
    case("x is 2.5", WHOLE, [2, 3], "00"),
    case("x is below 1000 and x is above -1000", pa.int8(), [127, -128, None], "110"),
    case("x is not 0 and x is not above 0", DOUBLE, [-5.0, 0.0, -0.0, 5.0], "1000"),
    case(
        'x is "Chicago"',
        TEXT,
        ["Chicago", " CHICAGO\t", "chicago\xa0", "Chicago Heights", "", None],
        "111000",
    ),
    case('x is not "Chicago"', TEXT, ["Chicago", "Boston", None], "011"),
    case('x is exactly "aB3"', TEXT, ["aB3", "ab3", "aB3 ", None], "1000"),
    case('x is one of "Web", "Phone"', TEXT, ["phone", "Web", "Never seen"], "110"),
    case(
        "x is one of " + ", ".join(f'"v{n}"' for n in range(20)),
        TEXT,
        [*(f"V{n}" for n in range(22)), None],
        "1" * 20 + "000",
    ),
    case("x is missing", TEXT, ["NULL", "\\N", " <NA>", "#NULL!", "", "  ", None, "US"], "11111110"),
    case("x is missing", TEXT, ["NA", "null", "US"], "010", before='Treat "NA" as text in x.'),
    case("x is missing", TEXT, ["NA", "US"], "10", before='Treat "NA" as missing.'),
    case('x is "NULL"', TEXT, ["NULL", None, "US"], "100"),
    case('x is "NA" xor x is missing', TEXT, ["NA", "NULL", "US"], "110"),
    case("flag", TEXT, ["ja", "Nein", "SÍ", "FAUX", "#DIV/0!"], "10100", "flag"),
    case('x is "NA"', TEXT, ["NA", "US", None], "100"),
    case('x is "02134"', TEXT, ["02134", "2134"], "10"),
    case(
        'x is "Größe"',
        TEXT,
        ["GRÖẞE", "größe", unicodedata.normalize("NFD", "GRÖßE"), "Grösse", "Große"],
        "11100",
    ),
    case('x is "οδός"', TEXT, ["ΟΔΌΣ", "οδός", "οδος"], "110"),
    case('x is "Istanbul"', TEXT, ["İSTANBUL", "istanbul", "ıstanbul"], "110"),
    case(f'x is "{RUSSIAN} [*?]"', TEXT, [RUSSIAN.upper() + " [*?]", RUSSIAN + " [ab]"], "10"),
    case('x is "a\x1b[31mb"', TEXT, ["A\x1b[31mb", "ab"], "10"),
    *(case(f"x is {literal(text)}", TEXT, [text.upper(), "plain"], "10") for text in HOSTILE),
    *(
        case(f"`{name.replace('`', '``')}` is above 1", WHOLE, [1, 2], "01", name)
        for name in [
            "30d",
            "True",
            "order",
            "terms and conditions",
            "Größe",
            "a`b",
            "row",
            "a.b",
            *HOSTILE[:6],
        ]
    ),
    case("x", pa.bool_(), [True, False, None], "100"),
    case("x is false", pa.bool_(), [True, False, None], "010"),
    case("x is not true", WHOLE, [1, 0, None], "011"),
    case("x is missing or false", DOUBLE, [1.0, 0.0, NAN, None], "0111"),
    case("x", THOUSANDTHS, [Decimal(1), Decimal(0), None], "100"),
    case("x is missing or false", THOUSANDTHS, [Decimal(1), Decimal(0), None], "011"),
    case("x is false", DOUBLE, [-0.0, 1.0], "10"),
    case("x is missing", THOUSANDTHS, [Decimal(-90), Decimal(-900)], "10", before="Treat -90 as missing."),
    case("flag", TEXT, ["Yes", "no", " Y", "N", "TRUE", "", None], "1010100", "flag"),
    case("flag is missing or false", TEXT, ["Yes", "no", "NA", None], "0111", "flag"),
    case("x is before 2024-01-31", DAY, DAYS, "10000"),
    case("x is not on or after 2024-01-31", DAY, DAYS, "10001"),
    case("x is within the last 30 days", DAY, DAYS, "01100"),
    case("x is missing", DAY, DAYS, "00001"),
    case(
        "x is on 1969-12-31",
        pa.timestamp("us"),
        [datetime(1969, 12, 31, 23, 59), datetime(1970, 1, 1), None],
        "100",
    ),
    case(
        "x is on 2024-01-31",
        pa.timestamp("us", "America/Chicago"),
        [datetime(2024, 1, 31, 23, tzinfo=CHICAGO), datetime(2024, 1, 31, 1, tzinfo=UTC).astimezone(CHICAGO)],
        "10",
    ),
    case(
        "x is on 2024-02-01",
        pa.timestamp("us", "America/Chicago"),
        [datetime(2024, 1, 31, hour, tzinfo=CHICAGO) for hour in (6, 7)],
        "01",
        before='Count days in "Australia/Sydney".',
    ),
    case(
        "written is on 2024-01-31",
        TEXT,
        ["2024-01-31T23:00:00-06:00", "2024-01-31", "2024-02-01", "NA", ""],
        "11000",
        "written",
    ),
    case("x is above 1 or x is missing", DOUBLE, [None, None], "11"),
    case("x is below 0", WHOLE, [-999, -5, None], "010", before="Treat -999 as missing."),
    case("x is missing", DOUBLE, [-999.0, -5.0, NAN], "101", before="Treat -999 as missing."),
    case("x is missing or true", WHOLE, [-999, 0, 1], "101", before="Treat -999 as missing."),
    case("x is below 0", WHOLE, [-999], "1", before="Treat -999 as missing in y."),
    case("x is missing or 0", SINGLE, [0.1, 0.2], "10", before="Treat 0.1 as missing."),
    case('x is not "unknown"', TEXT, ["Unknown ", "a"], "11", before='Treat "UNKNOWN" as missing.'),
    case('x is "unknown"', TEXT, ["unknown", "a"], "00", before='Treat "UNKNOWN" as missing.'),
    case("x is missing", TEXT, ["Unknown ", "a"], "10", before='Treat "UNKNOWN" as missing.'),
    case(
        "x is before 2000-01-01",
        DAY,
        [date(1900, 1, 1), date(1999, 1, 1)],
        "01",
        before="Treat 1900-01-01 as missing.",
    ),
    case(
        "x is missing or above 1",
        WHOLE,
        [1, 2, 9, None],
        "0101",
        before="Never target anyone if x is above 5.",
    ),
    case("she is big", WHOLE, [1, 9], "01", before='Define "is big" as x is above 5.'),
    pytest.param("Target everyone.", {"x": (WHOLE, [1, None])}, [True, True], id="everyone"),
    pytest.param("Target no one.", {"x": (WHOLE, [1, None])}, [False, False], id="no one"),
    sends('Send "A" if x is above 2; otherwise send "B" if x is above 1.', None, "B", "A", None),
    sends('Send "B" if x is above 1; otherwise send "A" if x is above 2.', None, "B", "B", None),
    sends('Send "A" if x is 1; otherwise send nothing if x is 2; otherwise send "B".', "A", None, "B", "B"),
    sends('Send "A" if x is 1; otherwise send "B" if x is below 3; otherwise send "A".', "A", "B", "A", "A"),
    sends(
        'Send "A" if x is 1; otherwise send "B". Never target anyone if x is below 3.', None, None, "B", "B"
    ),
    sends('Treat 3 as missing. Send "A" if x is missing; otherwise send "B" if x > 1.', None, "B", "A", "A"),
    sends('Send "A" to everyone.', "A", "A", "A", "A"),
    sends('Send "A" to everyone. Never target anyone if x is 2.', "A", None, "A", "A"),
    sends("Send nothing to anyone.", None, None, None, None),
    sends("Send nothing if x is 1.", None, None, None, None),
    *(
        sends(f"Send {literal(text)} if x is 2.", None, text, None, None)
        for text in [*HOSTILE, "007", "None", "false", " padded ", RUSSIAN, "a\x1b[31mb"]
    ),
]


@pytest.mark.parametrize("backend", BACKENDS)
def test_known_answers(backend):
    answers = {
        row.id + str(number): (BACKENDS[backend](targetif.parse(row.values[0]), row.values[1]), row.values[2])
        for number, row in enumerate(CASES)
    }
    assert {name: found for name, (found, expected) in answers.items() if found != expected} == {}
    assert all(list(map(type, found)) == list(map(type, expected)) for found, expected in answers.values())


@pytest.mark.parametrize(("kind", "cells"), [(DOUBLE, [0.0, 1.0]), (pa.bool_(), [False, True])])
def test_a_code_blanks_the_number_zero_but_not_false(kind, cells):
    agree(
        targetif.parse("Treat 0 as missing. Target a customer if x is false.").document, {"x": (kind, cells)}
    )


def test_the_reference_gives_the_known_answers():
    for text, table, expected in (
        row.values for row in CASES if "written" not in row.id and "flag" not in row.id
    ):
        document = targetif.parse(text).document
        assert [reference.decide(document, row, strategies.AS_OF) for row in rows(table)] == expected, text


FLOATS = [*map(float, strategies.NUMBERS), 0.30000000000000004, 130.0, 1e30, -INF, NAN, None]
NUMBER_COLUMNS = [
    (DOUBLE, FLOATS),
    (SINGLE, FLOATS),
    (WHOLE, [-5, 0, 1, 2, 129, 130, BIG, BIG + 1, BIG + 2, None]),
    (pa.int8(), [-128, -5, 0, 1, 2, 127]),
]
FLAG_COLUMNS = [(pa.bool_(), [True, False, None]), (WHOLE, [0, 1, None]), (DOUBLE, [0.0, 1.0, NAN])]
TEXT_COLUMN = (TEXT, [*strategies.TEXTS, "WEB\t", "phone", "GRÖßE", "", " ", None])
MOMENTS = [datetime(day.year, day.month, day.day, 23, 30, tzinfo=CHICAGO) for day in strategies.DAYS]
DATE_COLUMNS = [(DAY, [*strategies.DAYS, *DAYS]), (pa.timestamp("us", "America/Chicago"), [*MOMENTS, None])]


@st.composite
def tables(draw):
    schema, random = strategies.TYPICAL, np.random.default_rng(draw(st.integers(0, 2**32)))
    options = dict.fromkeys(schema.numbers, NUMBER_COLUMNS) | dict.fromkeys(schema.flags, FLAG_COLUMNS)
    options |= {name: [TEXT_COLUMN] for name in schema.texts} | dict.fromkeys(schema.dates, DATE_COLUMNS)
    table = {}
    for name, columns in options.items():
        kind, pool = columns[random.integers(len(columns))]
        table[name] = (kind, [pool[place] for place in random.integers(len(pool), size=24)])
    return table | {"written amount": (TEXT, ["1", "NA"] * 12)}  # So the table uses NA as a blank.


def stops_on_a_named_mark(document, error):
    """The sentence takes NA for a value, and a `Never` rule for one of the table's blanks."""
    return (
        'a cell holds "NA"' in str(error) and document.all(Never) and '"NA"' in str(targetif.Policy(document))
    )


def agree(document, table):
    policy = targetif.Policy(document)
    expected = [reference.decide(document, row, strategies.AS_OF) for row in rows(table)]
    for name, backend in BACKENDS.items():
        if (server := name.split()[0]) in (
            "postgres",
            "mysql",
        ) and f"TARGETIF_{server.upper()}" not in os.environ:
            continue  # test_known_answers reports the skip.
        if name == "tree" and tree_size(asked_first(document))[0] > MAX_LEAVES:
            continue
        try:
            assert backend(policy, table) == expected, f"{name}: {policy}"
        except targetif.TargetifError as error:
            if stops_on_a_named_mark(document, error):
                continue
            # Without types, SQL may ask for them, but only about a code that `Treat` makes blank.
            if "because of `Treat`" not in str(error) or "with types" in name:
                raise


@settings(max_examples=60)
@given(strategies.documents(), tables())
def test_every_back_end_agrees_with_the_reference(document, table):
    agree(document, table)


@pytest.mark.slow
@settings(max_examples=1500)
@given(strategies.documents(), tables())
def test_every_back_end_agrees_at_length(document, table):
    agree(document, table)


@settings(max_examples=40)
@given(
    st.floats(-(2.0**40), 2.0**40, width=32),
    st.integers(1, 20),
    strategies.RELATIONS,
    st.sampled_from([SINGLE, DOUBLE]),
)
def test_cells_beside_any_threshold_fall_on_the_same_side_everywhere(centre, digits, relation, kind):
    value = Decimal(f"{Decimal(centre):.{digits}g}").quantize(Decimal("1e-15")).normalize()
    near = (np.float32 if kind == SINGLE else np.float64)(value)
    cells = [float(cell) for cell in (np.nextafter(near, near - 1e6), near, np.nextafter(near, near + 1e6))]
    if value:
        agree(targetif.parse(f"Target a customer if x {relation} {value:f}.").document, {"x": (kind, cells)})


@pytest.mark.parametrize("backend", [name for name in BACKENDS if name != "tree"])
def test_a_thousand_clauses_run(backend):
    policy = targetif.parse(f"Target a customer if {' or '.join(f'x is {2 * n}' for n in range(1000))}.")
    assert BACKENDS[backend](policy, {"x": (WHOLE, [0, 1, 1998, 2000, None])}) == [
        True,
        False,
        True,
        False,
        False,
    ]


@pytest.mark.parametrize("backend", [name for name in BACKENDS if name != "tree"])
def test_the_deepest_sentence_runs(backend):
    text = "x is 0" + "".join(f", and x is not {n}" if n % 2 else f", or x is {n}" for n in range(1, 49))
    policy, table = targetif.parse(f"Target a customer if {text}."), {"x": (WHOLE, [0, 1, 2, 47, 48])}
    assert BACKENDS[backend](policy, table) == [True, False, True, False, True]


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_most_rules_run(backend):
    rules = (f'"offer {n}" if x is at most {n}' if n % 3 else f"nothing if x is {n}" for n in range(100))
    policy = targetif.parse(f'Send {"; otherwise send ".join(rules)}; otherwise send "last".')
    found = BACKENDS[backend](policy, {"x": (WHOLE, [-1, 0, 98, 99, 100])})
    assert found == ["offer 1", None, "offer 98", None, "last"]
