"""What every row of a table shows about its columns, such as that one is never blank. No outcome is read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from targetif.compiler.cells import BLANKS
from targetif.compiler.column_kinds import Kind, fold
from targetif.compiler.lower import Lowering
from targetif.experiment import BaseExperiment, Experiment
from targetif.experiment.parts.tallies import add
from targetif.grammar import nodes, walk
from targetif.grammar.clause_printer import can_write
from targetif.runtime.mask import condition_mask
from targetif.tables.column import Column
from targetif.tables.column_values import known_values

_MOST_VALUES = 32
# A value in fewer rows than this is a sign of others that have not been seen yet.
_FEWEST_ROWS = 10
# Past this, single precision cannot tell a whole number from the next.
_LARGEST_WHOLE = 2**24
_HEAD = 1000


@dataclass(frozen=True)
class Facts:
    """What one column holds, as a tally that adds across parts. The defaults rule nothing out."""

    blanks: bool = True
    fractions: bool = True
    negatives: bool = True
    """Whether any number is below 0, or any date after the as-of day."""
    counts: Mapping[Any, int] | None = None
    """The rows of each text or whole number, if there are only a few."""

    def __add__(self, other: "Facts") -> "Facts":
        counts = None if self.counts is None or other.counts is None else add(self.counts, other.counts)
        # Text that is all digits in one part is read there as numbers.
        are_few = counts is not None and len(counts) <= _MOST_VALUES and len(set(map(type, counts))) < 2
        return Facts(
            self.blanks or other.blanks,
            self.fractions or other.fractions,
            self.negatives or other.negatives,
            counts if are_few else None,
        )

    @property
    def values(self) -> list[Any]:
        """The values in order, if they are so few and so common that new rows should bring no others."""
        return sorted(self.counts) if self.counts and min(self.counts.values()) >= _FEWEST_ROWS else []


class TableFacts:
    """The facts of the `whole` experiment's columns. If it lies in parts, one pass reads all `columns`."""

    def __init__(self, whole: BaseExperiment, vocabulary: nodes.Document, columns: Iterable[str]) -> None:
        self._whole, self._vocabulary = whole, vocabulary
        self._together = () if whole.sample is whole else tuple(map(nodes.ColumnRef, columns))
        self._known: dict[nodes.Operand, Facts] = {}
        self._alike: dict[nodes.Condition, nodes.Condition] = {}

    def facts(self, operand: nodes.Operand) -> Facts:
        if isinstance(operand, nodes.Aggregate) and operand.is_count:
            return Facts(blanks=False, fractions=False, negatives=False)
        if operand not in self._known:
            new = [one for one in dict.fromkeys((operand, *self._together)) if one not in self._known]
            tally = partial(_of_part, new, self._vocabulary)
            self._known |= self._whole.add_up(tally, [one.name for one in new], "Choosing the words")
        return self._known[operand]

    def first_alike(self, clause: nodes.Condition, others: Sequence[nodes.Condition]) -> nodes.Condition:
        """The first of `others` that holds for just the rows that `clause` does, or else `clause`."""
        if clause not in self._alike:
            tally = partial(_differences, clause, others, self._vocabulary)
            rows = self._whole.add_up(tally, walk.columns_of(clause), "Choosing the words")
            self._alike[clause] = others[rows.index(0)] if 0 in rows else clause
        return self._alike[clause]


def column_of(operand: nodes.Operand, vocabulary: nodes.Document, rows: Experiment) -> Column:
    """The operand's cells, with the vocabulary's codes as blanks."""
    codes = Lowering.of(vocabulary).operand(nodes.Missing(operand)).codes
    return rows.table.column(operand.name, missing=codes)


def _differences(
    clause: nodes.Condition, others: Sequence[nodes.Condition], vocabulary: nodes.Document, rows: Experiment
) -> list[int]:
    mask = partial(condition_mask, table=rows.table, document=vocabulary, as_of=rows.as_of)
    holds = mask(clause)
    return [int(np.count_nonzero(holds != mask(other))) for other in others]


def _of_part(
    operands: Sequence[nodes.Operand], vocabulary: nodes.Document, rows: Experiment
) -> dict[nodes.Operand, Facts]:
    return {operand: _facts(operand, vocabulary, rows) for operand in operands}


def _facts(operand: nodes.Operand, vocabulary: nodes.Document, rows: Experiment) -> Facts:
    column = column_of(operand, vocabulary, rows)
    blanks, is_plain = column.missing is not None, isinstance(operand, nodes.ColumnRef)
    if column.first_filled() is None:
        return Facts(blanks, fractions=False, negatives=False, counts={})
    if column.origin == "duration":  # A policy reads it in a unit of its own.
        return Facts()
    if column.kind is Kind.TEXT:
        return _of_text(column)
    if column.kind is Kind.NUMBER:
        return _of_numbers(known_values(column), blanks, counted=is_plain)
    if column.kind is Kind.DATE and is_plain and rows.as_of:
        mask = partial(condition_mask, table=rows.table, document=vocabulary, as_of=rows.as_of)
        blank = mask(nodes.Missing(operand))
        past = mask(nodes.Ago(operand, ">=", nodes.Period(0)))
        return Facts(bool(blank.any()), negatives=not (blank | past).all())
    return Facts(blanks)


def _of_text(column: Column) -> Facts:
    rows = column.level_counts()
    if np.count_nonzero(rows) > _MOST_VALUES:
        return Facts(column.missing is not None)
    counts = {column.levels[code]: int(rows[code]) for code in np.flatnonzero(rows).tolist()}
    if BLANKS.intersection(map(fold, counts)):  # Whether NA is a blank depends on the sentence.
        return Facts()
    return Facts(column.missing is not None, counts=counts if all(map(can_write, counts)) else None)


def _of_numbers(values: NDArray[Any], blanks: bool, *, counted: bool) -> Facts:
    low, high = values.min(), values.max()
    is_whole = low > -_LARGEST_WHOLE and high < _LARGEST_WHOLE and (values == np.floor(values)).all()
    counts = None
    if counted and is_whole and len(np.unique(values[:_HEAD])) <= _MOST_VALUES:
        distinct, rows = np.unique(values, return_counts=True)
        if len(distinct) <= _MOST_VALUES:
            counts = {Decimal(int(value)): int(count) for value, count in zip(distinct, rows, strict=True)}
    return Facts(blanks, not is_whole, bool(low < 0), counts)
