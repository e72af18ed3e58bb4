"""One cell, as `decide_one` and the compiled Python read it."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from targetif.compiler import cells
from targetif.compiler.lower import blank_codes

DAY = date(2024, 1, 31)
TYPED = [cells.read_number, cells.read_flag, cells.read_day]
BLANK_WORDS = ["", "NA", "n/a", "#N/A", "<NA>", "NaN", "-nan", "NaT", "NULL", "None", "\\N", ".", *"-–—"]


def read(reader, cell, *codes):
    return reader({"x": cell}, "x", blank_codes(codes))


@pytest.mark.parametrize("reader", [*TYPED, cells.read_text, cells.read_any])
def test_a_column_is_found_by_its_name_then_by_its_only_other_case(reader):
    assert reader({" X": None, "y": object()}, "x") is None
    assert reader({"X": object(), "x": None}, "x") is None
    for row in ({"y": None}, {"X": None, "x ": None}):
        with pytest.raises(KeyError):
            reader(row, "x")


def test_a_mark_is_blank_unless_the_policy_takes_it_for_text():
    for word in BLANK_WORDS:
        assert [read(reader, word) for reader in TYPED] == [None] * 3
        assert read(cells.read_text, word) is read(cells.read_any, word) is None
        assert cells.read_text({"x": word}, "x", (), {cells.fold(word)} - {""}) == (word or None)


def test_only_surrounding_spaces_and_case_are_folded():
    assert cells.fold(" \t\r\n\xa0X A\xa0 \t\r\n") == "x a"
    assert cells.fold("İΣς É") == "iσσ é"


def test_yes_and_no():
    for cell in [True, np.True_, 1, 1.0, Decimal("1.00"), "1.000", "TRUE", "t", " Yes", "Y"]:
        assert read(cells.read_flag, cell) is True
    for cell in [False, np.False_, 0, -0.0, Decimal("0.00"), "0.000", "False", "F", "no ", "n"]:
        assert read(cells.read_flag, cell) is False


@pytest.mark.parametrize(
    ("reader", "cell", "codes", "expected"),
    [
        (cells.read_number, "-9007199254740993", [], -9007199254740993),
        (cells.read_number, "+9007199254740993", [], 9007199254740993),
        (cells.read_number, np.float32(0.1), [], 0.1),
        (cells.read_number, "n.d.", ["N.D."], None),
        (cells.read_number, "-999.00", [-999], None),
        (cells.read_number, float("nan"), [], None),
        (cells.read_text, float("nan"), [], None),
        (cells.read_text, " Unknown", ["unknown"], None),
        (cells.read_flag, "maybe", ["Maybe"], None),
        (cells.read_flag, "y", ["Y"], None),
        (cells.read_flag, "1.0", [1], None),
        (cells.read_flag, "0", [1], False),
        (cells.read_flag, "y", [1], True),
        (cells.read_flag, True, ["true"], True),
        (cells.read_flag, 9.0, [9], None),
        (cells.read_day, datetime(2024, 1, 31, 23, 59), [], DAY),
        (cells.read_day, "2024-01-31T08:00", [DAY], None),
        (cells.read_day, "never", ["never"], None),
        (cells.read_any, True, ["true"], True),
        (cells.read_any, False, ["false"], False),
        (cells.read_any, -1.0, [-1], None),
        (cells.read_any, datetime(2024, 1, 31, 8), [DAY], None),
        (cells.read_any, (1, 2), [], (1, 2)),
        (cells.read_any, "007", [], "007"),
        (cells.read_text, pd.Interval(0, 5), [], "(0, 5]"),
        (cells.read_day, pd.Period("2024-02"), [], date(2024, 2, 1)),
        (cells.read_number, timedelta(3), [], 3.0),
    ],
)
def test_a_cell_is_read_as(reader, cell, codes, expected):
    found = read(reader, cell, *codes)
    assert (found, type(found)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("reader", "cell"),
    [
        (cells.read_number, "lots"),
        (cells.read_number, True),
        (cells.read_text, 5),
        (cells.read_flag, 2),
        (cells.read_flag, "maybe"),
        (cells.read_day, 20240131),
        (cells.read_day, "31/01/2024"),
    ],
)
def test_a_cell_of_another_type_is_named(reader, cell):
    with pytest.raises(ValueError, match=f"`x` should hold .*{cell}"):
        read(reader, cell)


def test_a_duration_is_counted_in_a_fixed_unit_or_in_whole_days():
    assert cells.read_number({"x": timedelta(hours=36)}, "x", unit="day") == 1.5
    assert cells.read_number({"x": timedelta(hours=36)}, "x", unit="hour") == 36
    for cell, unit in ((timedelta(hours=36), None), (timedelta(3), "month")):
        with pytest.raises(ValueError, match="Give their unit"):
            cells.read_number({"x": cell}, "x", unit=unit)


def test_only_a_cell_with_a_zone_names_an_instant():
    moment = datetime(2024, 1, 31, 23, tzinfo=UTC)
    for cell in (moment, "2024-01-31T23:00Z", "2024-01-31 18:00-05:00", "2024-02-01 4:30 am +0530"):
        assert cells.find_moment(cell) == moment
    for cell in (moment.replace(tzinfo=None), "2024-01-31T23:00", DAY, None):
        assert cells.find_moment(cell) is None


@pytest.mark.parametrize("row", [{"X": "2024-01-01 00:00+09:00"}, {"x": "2024-01-01 00:00+09:00", "X": None}])
def test_today_is_in_the_cells_zone_if_both_have_one(row):
    late = datetime(2024, 1, 31, 23, tzinfo=UTC)
    assert cells.read_today(row, "x", late) == date(2024, 2, 1)
    assert cells.read_today(row, "x", late.replace(tzinfo=None)) == DAY
    assert cells.read_today({"x": "2024-01-01"}, "x", late) == DAY
