"""A column seen as categories: one of text, or of whole numbers, which may be codes."""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple, Self

import numpy as np

from targetif.compiler.column_kinds import Kind
from targetif.grammar import nodes
from targetif.grammar.clause_printer import can_write
from targetif.numeric import Integers
from targetif.search.candidates.cuts import roundest
from targetif.tables.column import Column, NumPyArray

MOST_CODES = 12
"""A column with no more different whole numbers gets a clause for each."""
_HEAD = 1000
_WIDEST_SPAN = 1 << 17


class Categories(NamedTuple):
    """Each row's level as `codes`, with -1 for a blank, and each level's value and count of rows."""

    name: str
    codes: Integers
    values: Sequence[str] | Integers
    counts: Integers

    @classmethod
    def of(cls, column: Column) -> Self | None:
        """The column's categories, unless it has other values than text or whole numbers."""
        if column.kind is Kind.TEXT:
            codes = (
                np.where(column.missing, -1, column.values) if column.missing is not None else column.values
            )
            counts = np.bincount(codes + 1, minlength=len(column.levels) + 1)[1:]
            return cls(column.name, codes.astype(np.intp), column.levels, counts)
        if column.kind is not Kind.NUMBER or column.origin == "duration":
            return None
        filled = slice(None) if column.missing is None else ~column.missing
        numbers = column.values[filled]
        if not len(numbers) or not all(map(_are_whole, (numbers[:_HEAD], numbers))):
            return None
        low, high = int(numbers.min()), int(numbers.max())
        if max(-low, high) >= 2**53:
            return None
        if high - low < _WIDEST_SPAN:
            offsets = numbers.astype(np.intp) - low
            present = np.bincount(offsets) > 0
            values, own = np.flatnonzero(present) + low, (present.cumsum() - 1)[offsets]
        else:
            values, own = np.unique_inverse(numbers.astype(np.int64))
        codes = np.full(len(column), -1, np.intp)
        codes[filled] = own
        return cls(column.name, codes, values, np.bincount(own))

    @property
    def is_ordered(self) -> bool:
        return isinstance(self.values, np.ndarray)

    def usable(self, fewest: int) -> Integers:
        """The levels that have at least `fewest` rows, and that a policy can hold."""
        levels = np.flatnonzero(self.counts >= max(fewest, 1))
        if self.is_ordered:
            return levels
        return levels[np.flatnonzero([can_write(str(self.values[level])) for level in levels.tolist()])]

    def test(self, levels: Sequence[int]) -> nodes.Comparison:
        """The clause that holds on the rows of these levels."""
        values = (self.values[level] for level in levels)
        return one_of(
            nodes.ColumnRef(self.name), [own if isinstance(own, str) else Decimal(int(own)) for own in values]
        )

    def above(self, level: int) -> nodes.Comparison:
        """The clause that holds on the numbers above this level's, at the roundest threshold that does."""
        low, high = (Decimal(int(value)) for value in self.values[level : level + 2])
        value = roundest(low, high)
        return nodes.Compare(nodes.ColumnRef(self.name), ">=" if value == high else ">", value)


def one_of(operand: nodes.Operand, values: Sequence[str | Decimal]) -> nodes.Comparison:
    """The clause that the operand has one of these values, which are all texts or all numbers."""
    if texts := sorted(value for value in values if isinstance(value, str)):
        return nodes.OneOf(operand, tuple(texts))
    numbers = tuple(sorted(map(Decimal, values)))
    return (
        nodes.OneOfNumbers(operand, numbers) if len(numbers) > 1 else nodes.Compare(operand, "=", numbers[0])
    )


def level_of(test: nodes.Comparison | None) -> str | Decimal | None:
    """The one value of a column that a clause asks for, if it does."""
    match test:
        case nodes.OneOf(_, (value,), False):
            return value
        case nodes.Compare(nodes.ColumnRef(), "=", number):
            return number
    return None


def _are_whole(numbers: NumPyArray) -> bool:
    return numbers.dtype.kind in "iu" or bool(
        np.isfinite(numbers).all() and (numbers == np.rint(numbers)).all()
    )
