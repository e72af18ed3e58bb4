"""A mask as a small program: comparisons on typed arrays, joined by the connectives of `compiler.lower`.

Binding settles everything that a clause means: thresholds are in the array's own type, text is codes,
dates are days, and blanks are explicit. What is left is IEEE and Boolean arithmetic, so a back end (the
array code in `mask`, or a fused kernel) needs to know nothing of the language.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cache
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from targetif.compiler.kinds import Kind, fold
from targetif.compiler.lower import (
    AllOf,
    Among,
    Answer,
    AnyOf,
    Blank,
    DaysAgo,
    Differ,
    Formula,
    Negated,
    Test,
    Within,
    as_of_day,
)
from targetif.compiler.thresholds import float_bound, integer_bound
from targetif.errors import DataError
from targetif.grammar.nodes import Relation
from targetif.runtime.column import EPOCH, Array, Column, Pieces, holds_floats, namespace, whole

if TYPE_CHECKING:
    from targetif.runtime.table import Table


@dataclass(frozen=True, eq=False)
class Compare:
    """`array RELATION value`, false for NaN. `value` is exact in the array's type."""

    array: Array
    relation: Relation
    value: int | float


@dataclass(frozen=True, eq=False)
class IsNan:
    array: Array


@dataclass(frozen=True, eq=False)
class IsTrue:
    """An array of bools, as it is."""

    array: Array


@dataclass(frozen=True, eq=False)
class LookUp:
    """`table[array]`. `table` is a NumPy array of bools whose last entry, for the code -1, is false."""

    array: Array
    table: Array


Step: TypeAlias = Compare | IsNan | IsTrue | LookUp

ALWAYS: Formula[Step] = AllOf(())
NEVER: Formula[Step] = AnyOf(())

# Up to this many, comparing codes is faster than a gather.
_MOST_CODES_COMPARED = 12


@dataclass(frozen=True, eq=False)
class Program:
    """`formula` is the mask. Each guard marks a column's bad rows: numbers read as yes/no that are not 0, 1
    or blank, or codes outside the levels. A back end must refuse to answer if any guard holds anywhere."""

    xp: Any  # The array library that runs it and holds the answer.
    rows: int
    formula: Formula[Step]
    guards: tuple[tuple[Column, Formula[Step]], ...] = ()


def bind(formula: Formula[Test], table: Table, as_of: date) -> Program:
    guards: dict[Column, Formula[Step]] = {}
    read = cache(table.read)  # A large table keeps only a few columns.

    def visit(part: Formula[Test]) -> Formula[Step]:
        match part:
            case AllOf(parts):
                return AllOf(tuple(map(visit, parts)))
            case AnyOf(parts):
                return AnyOf(tuple(map(visit, parts)))
            case Differ(left, right):
                return Differ(visit(left), visit(right))
            case Negated(inner):
                return Negated(visit(inner))
        column = read(part.read)
        if not column.trusted:
            below, above = Decimal(-1), Decimal(len(column.levels) - 1)
            guards[column] = AnyOf((compare(column.stored, "<", below), compare(column.stored, ">", above)))
        if isinstance(part, Blank):
            marks = table.context.blank_levels(column, part.read.texts)
            return AnyOf((blank(column), _among(column, marks))) if marks else blank(column)
        if column.kind is Kind.BLANK:
            return NEVER
        if isinstance(part, Answer) and column.kind is Kind.NUMBER:
            guards[column] = _neither_yes_nor_no(column)
        return _unless_null(_steps(part, column, as_of), column)

    bound = visit(formula)
    return Program(table.xp, len(table), bound, tuple(guards.items()))


def blank(column: Column) -> Formula[Step]:
    if column.kind is Kind.TEXT:
        return compare(column.stored, "<", Decimal(0))
    nan = (IsNan(column.stored),) if holds_floats(column.stored) else ()
    return AnyOf(nan if column.nulls is None else (*nan, IsTrue(column.nulls)))


def compare(array: Array, relation: Relation, value: Decimal) -> Formula[Step]:
    xp = namespace(array)
    bound: tuple[Relation, float] | bool
    if holds_floats(array):
        bound = float_bound(relation, value, xp.finfo(array.dtype).bits)
    else:
        limits = xp.iinfo(array.dtype)
        bound = integer_bound(relation, value, int(limits.min), int(limits.max))
    if isinstance(bound, bool):
        return ALWAYS if bound else NEVER
    return Compare(array, *bound)


def _steps(test: Within | Among | Answer, column: Column, as_of: date) -> Formula[Step]:
    match test:
        case Within(_, bounds):
            _refuse_other_scale(test, column)
            if test.counts_back:
                column, as_of = with_one_today(column, as_of, test.read.zone)
            limits = (
                (sign, limit.on(as_of) if isinstance(limit, DaysAgo) else limit) for sign, limit in bounds
            )
            return AllOf(tuple(compare(column.stored, sign, as_number(limit)) for sign, limit in limits))
        case Answer(_, value):
            if column.kind is Kind.NUMBER:
                return compare(column.stored, "=", Decimal(value))
            return IsTrue(column.stored) if value else Negated(IsTrue(column.stored))
        case Among():
            return _among(column, matching_codes(test, column))


def with_one_today(column: Column, as_of: date, zone: str | None) -> tuple[Column, date]:
    """The column, and today's date in its zone.

    Cells in different zones may have different todays. Each day is then shifted, so that it lies as far from
    the one date returned as from its own today.
    """
    today = as_of_day(as_of, zone)
    if zone or not isinstance(as_of, datetime) or column.instants is None:
        return column, today
    from targetif.runtime.zones import day_number, todays

    ahead = todays(column, as_of) - day_number(today)
    if isinstance(ahead, int):
        return column, today + timedelta(ahead)
    return replace(column, stored=whole(column.stored) - ahead), today


def _refuse_other_scale(test: Within, column: Column) -> None:
    """Beside cells such as 12%, which mean 0.12, a threshold of 10 was surely meant as 10%."""
    largest = column.largest_percentage
    for _, limit in test.bounds:
        if largest is not None and isinstance(limit, Decimal) and abs(limit) > max(1, 2 * largest):
            raise DataError(
                f"`{column.name}` is written in per cent, so 12% is read as 0.12, and no cell comes near "
                f"{limit:f}. For {limit:f}%, write {limit / 100:f}, with no unit."
            )


def as_number(limit: Decimal | date) -> Decimal:
    """A limit on the scale of `Column.stored`."""
    return Decimal(limit.toordinal() - EPOCH) if isinstance(limit, date) else limit


def matching_codes(test: Among, column: Column) -> list[int]:
    return [
        code
        for code in column.codes_of(map(fold, test.values))
        if not test.exact or column.levels[code] in test.values
    ]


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
