"""A table's columns as the numeric matrix that a model reads, remembering where each term came from."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from targetif.compiler.kinds import Kind
from targetif.experiment.cells import floats, known_values
from targetif.numeric import Integers
from targetif.runtime.table import Column, Table, as_table

Matrix: TypeAlias = NDArray[np.float32]

MOST_LEVELS = 30
# Models square and add their inputs in single precision.
_LARGEST = 1e15


class _Number:
    """The value itself. A blank takes the median, and gets a term of its own if training rows had any."""

    def __init__(self, column: Column) -> None:
        known = np.clip(known_values(column).astype(np.float64), -_LARGEST, _LARGEST)
        self._median = float(np.median(known)) if len(known) else 0.0
        self.terms = [column.name, *[f"{column.name} is missing"] * (column.missing is not None)]

    def encode(self, column: Column, out: Matrix) -> None:
        values = np.full(len(column), np.nan) if column.kind is Kind.TEXT else floats(column)
        blank = np.isnan(values)
        out[0] = np.where(blank, self._median, np.clip(values, -_LARGEST, _LARGEST))
        out[1:] = blank


class _Text:
    """A yes/no term for each of the commonest values, and one for a blank. Any other value is all zeros."""

    def __init__(self, column: Column) -> None:
        counts = np.bincount(known_values(column), minlength=len(column.levels))
        commonest = np.argsort(-counts, kind="stable")[: min(MOST_LEVELS, np.count_nonzero(counts))]
        self._places = {column.levels[code]: place for place, code in enumerate(sorted(commonest.tolist()))}
        self.terms = [f'{column.name} is "{level}"' for level in self._places]
        self.terms += [f"{column.name} is missing"] * (column.missing is not None)

    def encode(self, column: Column, out: Matrix) -> None:
        places = np.array([*(self._places.get(level, -1) for level in column.levels), len(self._places)])
        codes = column.values if column.kind is Kind.TEXT else np.full(len(column), -1)
        out[:] = places[codes] == np.arange(len(out))[:, None]


class Encoding:
    """Learned from the training rows, and applied to any rows.

    `terms` names the matrix's columns, and `sources[term]` is the place in `columns` of the one it came from.
    """

    def __init__(self, table: Table, columns: Sequence[str]) -> None:
        self.columns = tuple(columns)
        read = [table.column(name) for name in columns]
        self._encoders = [_Text(it) if it.kind is Kind.TEXT else _Number(it) for it in read]
        self.terms = tuple(term for encoder in self._encoders for term in encoder.terms)
        self.sources: Integers = np.repeat(np.arange(len(read)), [len(it.terms) for it in self._encoders])

    def encode(self, table: object) -> Matrix:
        """A (rows, terms) matrix with no blank in it."""
        rows = as_table(table)
        lines, start = np.empty((len(self.terms), len(rows)), np.float32), 0
        for name, encoder in zip(self.columns, self._encoders, strict=True):
            encoder.encode(rows.column(name), lines[start : start + len(encoder.terms)])
            start += len(encoder.terms)
        return np.ascontiguousarray(lines.T)
