"""Compiling a policy's condition, for one table, to comparisons on arrays joined by AND, OR, XOR and NOT.

This settles everything that a clause means: thresholds are in the array's own type, text is codes, dates are
days, and blanks are explicit. What is left is IEEE and Boolean arithmetic, so a back end (the array code in
`execute`, or a fused kernel) needs to know nothing of the language.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from targetif.compiler.as_of import as_of_day
from targetif.compiler.checked_form import (
    AllOf,
    Among,
    Answer,
    AnyOf,
    Blank,
    Differ,
    Formula,
    Negated,
    Operand,
    Quorum,
    Read,
    Test,
    TimeAgo,
    Within,
)
from targetif.compiler.column_kinds import Kind, fold
from targetif.compiler.times import HOUR
from targetif.errors import DataError
from targetif.grammar.nodes import Relation
from targetif.runtime import moments
from targetif.tables.column import EPOCH, Array, Column, Pieces, as_number, exact_bound, holds_floats, whole
from targetif.tables.table import Table


@dataclass(frozen=True, eq=False)
class Threshold:
    """The row-wise test `array RELATION value`, false for NaN. `value` is exact in the array's type."""

    array: Array
    relation: Relation
    value: int | float


@dataclass(frozen=True, eq=False)
class IsNan:
    """The row-wise test that is true where `array` is NaN."""

    array: Array


@dataclass(frozen=True, eq=False)
class IsTrue:
    """A step of a compiled condition whose answers are those in `array`, a column of bools."""

    array: Array


@dataclass(frozen=True, eq=False)
class LookUp:
    """The row-wise test `table[array]` on category codes. The last bool, for a blank (-1), is false."""

    array: Array
    table: Array


Step: TypeAlias = Threshold | IsNan | IsTrue | LookUp

ALWAYS: Formula[Step] = AllOf(())
NEVER: Formula[Step] = AnyOf(())

# Up to this many, comparing codes is faster than a gather.
_MOST_CODES_COMPARED = 12


@dataclass(frozen=True, eq=False)
class Program:
    """A condition compiled to a `formula` over one table's arrays, which gives a bool for each row.

    Each of `guards` pairs a column with a test for its invalid rows: yes/no numbers other than 0 and 1, or
    category codes out of range. Whatever runs the program must raise an error if any row is invalid.
    """

    xp: Any  # The array library that runs it and holds the answer.
    rows: int
    formula: Formula[Step]
    guards: tuple[tuple[Column, Formula[Step]], ...] = ()


def operand_values(table: Table, operand: Operand) -> Column:
    """The column of values that a clause tests. Running a policy and checking it both fetch them here."""
    match operand:
        case Read():
            return table.read(operand)


def bind(formula: Formula[Test], table: Table, as_of: date) -> Program:
    """Compile a formula to comparisons on this table's arrays. Relative dates count back from `as_of`."""
    guards: dict[Column, Formula[Step]] = {}
    columns: dict[Operand, Column] = {}  # A large table keeps only a few of them.

    def bind_test(part: Test) -> Formula[Step]:
        if (column := columns.get(part.operand)) is None:
            column = columns[part.operand] = operand_values(table, part.operand)
        if not column.trusted:
            below, above = Decimal(-1), Decimal(len(column.levels) - 1)
            strays = compare(column.stored, "<", below), compare(column.stored, ">", above)
            guards[column] = AnyOf(strays)
        if isinstance(part, Blank):
            marks = table.context.blank_levels(column, part.operand.texts)
            return AnyOf((blank(column), _among(column, marks))) if marks else blank(column)
        if column.kind is Kind.BLANK:
            return NEVER
        if isinstance(part, Answer) and column.kind is Kind.NUMBER:
            guards[column] = _neither_yes_nor_no(column)
        return _unless_null(_steps(part, column, table, as_of), column)

    bound = _with_steps(formula, bind_test)
    return Program(table.xp, len(table), bound, tuple(guards.items()))


def _with_steps(formula: Formula[Test], bind_test: Callable[[Test], Formula[Step]]) -> Formula[Step]:
    """The formula with each test bound. Inside `bind`, this recursion would keep the table alive."""
    visit = partial(_with_steps, bind_test=bind_test)
    match formula:
        case AllOf(parts):
            return AllOf(tuple(map(visit, parts)))
        case AnyOf(parts):
            return AnyOf(tuple(map(visit, parts)))
        case Differ(left, right):
            return Differ(visit(left), visit(right))
        case Quorum(count, parts):
            return Quorum(count, tuple(map(visit, parts)))
        case Negated(inner):
            return Negated(visit(inner))
    return bind_test(formula)


def blank(column: Column) -> Formula[Step]:
    if column.kind is Kind.TEXT:
        return compare(column.stored, "<", Decimal(0))
    nan = (IsNan(column.stored),) if holds_floats(column.stored) else ()
    return AnyOf(nan if column.nulls is None else (*nan, IsTrue(column.nulls)))


def compare(array: Array, relation: Relation, value: Decimal) -> Formula[Step]:
    bound = exact_bound(array, relation, value)
    if isinstance(bound, bool):
        return ALWAYS if bound else NEVER
    return Threshold(array, *bound)


def _steps(
    test: Within | Among | Answer,
    column: Column,
    table: Table,
    as_of: date,
) -> Formula[Step]:
    match test:
        case Within() if test.in_hours:
            if column.first_filled() is None:
                return NEVER
            since = -moments.ages(table, test.operand, as_of)
            return AllOf(tuple(Threshold(since, sign, -at.length * HOUR) for sign, at in test.ages))
        case Within() if test.counts_back:
            if table.assigned:
                return _own_todays(test, column, moments.assigned_days(table, test.operand))
            moved, today = with_one_today(column, as_of, test.operand.zone)
            if moved is not column:
                return _own_todays(
                    test, column, whole(column.stored) - moved.stored + today.toordinal() - EPOCH
                )
            return AllOf(
                tuple(compare(column.stored, sign, as_number(at.on(today))) for sign, at in test.ages)
            )
        case Within(_, bounds):
            _refuse_other_scale(test, column)
            limits = [(sign, at) for sign, at in bounds if not isinstance(at, TimeAgo)]
            return AllOf(tuple(compare(column.stored, sign, as_number(at)) for sign, at in limits))
        case Answer(_, value):
            if column.kind is Kind.NUMBER:
                return compare(column.stored, "=", Decimal(value))
            return IsTrue(column.stored) if value else Negated(IsTrue(column.stored))
        case Among():
            return _among(column, matching_codes(test, column))


def _own_todays(test: Within, column: Column, todays: Array) -> Formula[Step]:
    """A relative test on rows that each have their own today, in days since 1970."""
    first = int(todays.min()) if len(todays) else 0
    days, places = np.arange(first, todays.max(initial=first) + 1), todays - first
    steps: list[Formula[Step]] = []
    for sign, ago in test.ages:
        limits = [ago.on(date.fromordinal(day + EPOCH)).toordinal() - EPOCH for day in days.tolist()]
        steps.append(Threshold(whole(column.stored) - np.array(limits, int)[places], sign, 0))
    return AllOf(tuple(steps))


def with_one_today(column: Column, as_of: date, zone: str | None) -> tuple[Column, date]:
    """A date column and today's date in its zone, ready for counting days back from `as_of`.

    Cells in different zones may have different todays. Each day is then shifted, so that it lies as far from
    the one date returned as from its own today.
    """
    today = as_of_day(as_of, zone)
    if zone or not isinstance(as_of, datetime) or not as_of.tzinfo or column.instants is None:
        return column, today
    from targetif.tables.values.time_zones import day_number, todays

    ahead = todays(column, as_of) - day_number(today)
    if isinstance(ahead, int):
        return column, today + timedelta(ahead)
    return replace(column, stored=whole(column.stored) - ahead), today


def _refuse_other_scale(test: Within, column: Column) -> None:
    """Refuse a threshold such as 10 beside cells such as 12%, which mean 0.12: it surely meant 10%."""
    largest = column.largest_percentage
    for _, limit in test.bounds:
        if largest is not None and isinstance(limit, Decimal) and abs(limit) > max(1, 2 * largest):
            raise DataError(
                f"`{column.name}` is written in per cent, so 12% is read as 0.12, and no cell comes near "
                f"{limit:f}. For {limit:f}%, write {limit / 100:f}, with no unit."
            )


def matching_codes(test: Among, column: Column) -> list[int]:
    codes = column.codes_of(map(fold, test.values))
    return [code for code in codes if not test.exact or column.levels[code] in test.values]


def _among(column: Column, codes: Sequence[int]) -> Formula[Step]:
    if len(codes) <= _MOST_CODES_COMPARED:
        return AnyOf(tuple(compare(column.stored, "=", Decimal(code)) for code in codes))
    column.check_codes()
    table = np.zeros(len(column.levels) + 1, dtype=bool)
    table[codes] = True
    return LookUp(column.stored, table)


def _neither_yes_nor_no(column: Column) -> Formula[Step]:
    zero, one = Decimal(0), Decimal(1)
    array = column.stored
    if holds_floats(array):
        # "Above 0" and "is 1" agree only on 1, and on what is NaN or at most 0.
        between: Formula[Step] = Differ(compare(array, ">", zero), compare(array, "=", one))
        return _unless_null(AnyOf((compare(array, "<", zero), between)), column)
    if isinstance(array, np.ndarray | Pieces):
        # Seen as unsigned, a negative number is large, which saves a comparison.
        return _unless_null(compare(array.view(f"u{array.dtype.itemsize}"), ">", one), column)
    return _unless_null(AnyOf((compare(array, "<", zero), compare(array, ">", one))), column)


def _unless_null(steps: Formula[Step], column: Column) -> Formula[Step]:
    return steps if column.nulls is None else AllOf((steps, Negated(IsTrue(column.nulls))))
