"""A table of any library, seen as named columns that are converted when first used."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any

import numpy as np

from targetif.compiler.cells import TIME_UNITS, fold
from targetif.compiler.kinds import Kind, find_column
from targetif.compiler.lower import Code, Read, blank_codes
from targetif.errors import DataError
from targetif.runtime.column import Array, Coded, Column, Source, namespace, taken
from targetif.runtime.marks import Context
from targetif.runtime.sources import blanking, first_filled, inferred, source_of, without_codes

__all__ = ["Coded", "Column", "Table", "as_table"]

# A table of more cells than this keeps only its last few columns, if it can make the others again.
MOST_KEPT_CELLS = 1 << 26
_FEW_COLUMNS = 4


class Table:
    """`notes` says what reading a file left out, such as title rows. `xp` is the library of its masks.

    A table is `typed` unless it came from a file that holds only text. A batch starts at its file's
    `first_row`, counted from 0, and shares its `context`. Sources that are `repeatable` make a column again
    at little cost.
    """

    def __init__(
        self,
        sources: Iterable[tuple[str, Source]],
        rows: int,
        *,
        xp: Any = np,
        notes: Iterable[str] = (),
        typed: bool = True,
        first_row: int = 0,
        repeatable: bool = False,
        context: Context | None = None,
    ) -> None:
        named = list(sources)
        self.names = tuple(name for name, _ in named)
        self.xp = xp
        self.typed = typed
        self.notes = tuple(notes)
        self.first_row = first_row
        self._rows = rows
        uses = Counter(self.names)
        self._places = {name: place for place, name in enumerate(self.names) if uses[name] == 1}
        # No cache refers to the table, so that a batch is freed as soon as it is dropped.
        kept = _FEW_COLUMNS if repeatable and rows * len(named) > MOST_KEPT_CELLS else None
        read = lru_cache(kept)(lambda place, kind, codes: named[place][1](kind, codes))
        cached: list[Source] = [partial(read, place) for place in range(len(named))]
        self._sources = cached = list(map(_sharing, cached)) if kept else cached
        self.context = context = context or Context.of(self.names, cached)
        self._column = lru_cache(kept)(lambda place: _settled(cached[place], context))
        self._kept = kept

    def __len__(self) -> int:
        return self._rows

    def __repr__(self) -> str:
        return f"<Table of {self._rows:,} rows and {len(self.names):,} columns>"

    def _place(self, name: str) -> int:
        if name not in self._places:
            self._places[name] = self.names.index(find_column(name, self.names))
        return self._places[name]

    def column(self, name: str, texts: Container[str] = ()) -> Column:
        """A column as the kind it seems to be. Text levels are trimmed, sorted and distinct but for case.

        A mark such as NULL is a blank, unless it is among the folded `texts`.
        """
        place = self._place(name)
        return _settled(self._sources[place], self.context, texts) if texts else self._column(place)

    def read(self, read: Read) -> Column:
        """A column as a clause needs it. Text that looks like numbers serves as either.

        Marks such as NULL are still levels, since only a test for blanks can tell.
        """
        source = self._sources[self._place(read.column)]
        column = source(read.kind, read.codes)
        if (read.zone and column.instants) or (read.unit in TIME_UNITS and column.origin == "duration"):
            # A code is in the policy's unit. A day's may be in the cell's zone or in the policy's.
            column = source(
                read.kind, frozenset(code for code in read.codes if not isinstance(code, Decimal))
            )
            return without_codes(_rescaled(column, read), read.codes)
        return column

    def replacing(self, read: Read, column: Column) -> Table:
        """This table with another column for one reading."""
        sources, place = list(self._sources), self._place(read.column)
        own = sources[place]
        sources[place] = lambda kind, codes: column if kind is read.kind else own(kind, codes)
        return self._derived(sources, self._rows, self.first_row)

    def kinds(self) -> dict[str, Kind]:
        return {name: self.column(name).kind for name in self.names}

    def take(self, rows: Array) -> Table:
        """The rows at these positions, or where this mask is true. Columns keep their kinds and levels."""
        rows = np.asarray(rows)
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp, copy=False)
        part = self._derived([taken(source, rows) for source in self._sources], len(rows))
        sources, whole = part._sources, self._column

        def column(place: int) -> Column:
            own = sources[place](None, frozenset())
            # Levels, and whether a column is all blank, are those of the whole.
            if own.kind is Kind.TEXT or first_filled(own) is None:
                return whole(place).take(rows)
            return replace(own, source=sources[place])

        part._column = lru_cache(part._kept)(column)
        return part

    def without(self, codes: Iterable[Code | float]) -> Table:
        """This table with missing-value codes blanked in every column."""
        if not (blanks := blank_codes(codes)):
            return self
        return self._derived(
            [blanking(source, blanks) for source in self._sources], self._rows, self.first_row
        )

    def _derived(self, sources: list[Source], rows: int, first_row: int = 0) -> Table:
        named = zip(self.names, sources, strict=True)
        return Table(
            named,
            rows,
            xp=self.xp,
            notes=self.notes,
            typed=self.typed,
            first_row=first_row,
            repeatable=True,
            context=self.context,
        )


def _settled(source: Source, context: Context, texts: Container[str] = ()) -> Column:
    column = inferred(source)
    marks = frozenset(fold(column.levels[code]) for code in context.blank_levels(column, texts))
    return inferred(source, marks) if marks else column


def _rescaled(column: Column, read: Read) -> Column:
    if read.zone:
        from targetif.runtime.zones import in_zone

        return in_zone(column, read.zone)
    # Through whole microseconds, so that an hour in days is exactly 1 again.
    microseconds = np.round(column.stored * (TIME_UNITS["day"] * 1e6))
    return replace(column, stored=microseconds / (TIME_UNITS[read.unit or "day"] * 1e6))


def _sharing(source: Source) -> Source:
    """A column that seems to be what a clause needs is not made, or kept, a second time."""

    def read(kind: Kind | None, codes: frozenset[Code]) -> Column:
        if kind not in (None, Kind.TEXT):
            with suppress(DataError):
                if (guessed := source(None, codes)).kind.serves(kind):
                    return guessed
        return source(kind, codes)

    return read


def as_table(table: object) -> Table:
    """Wrap pandas, Polars, Arrow, a mapping of arrays or lists, or a list of rows. Nothing is copied."""
    if isinstance(table, Table):
        return table
    if isinstance(table, Mapping):
        return _from_mapping(table)
    if isinstance(table, np.ndarray) and table.dtype.names:
        return _from_mapping({name: table[name] for name in table.dtype.names})
    if isinstance(table, Sequence) and table and all(isinstance(row, Mapping) for row in table):
        names = dict.fromkeys(name for row in table for name in row)
        return _from_mapping({name: [row.get(name) for row in table] for name in names})
    return _from_frame(table)


def _from_frame(frame: Any) -> Table:
    libraries = {kind.__module__.partition(".")[0] + "." + kind.__name__ for kind in type(frame).__mro__}
    if "pyspark.DataFrame" in libraries:
        raise DataError(
            "A Spark DataFrame is never collected. Use targetif.spark_column(policy, frame) for its "
            "decisions, or pass a small part of it, such as frame.limit(10000).toArrow()."
        )
    if "pandas.DataFrame" in libraries:
        names, pick = frame.columns, lambda position: frame.iloc[:, position]
    elif "polars.DataFrame" in libraries:
        names, pick = frame.columns, frame.to_series
    elif "polars.LazyFrame" in libraries:
        return _from_frame(frame.collect())
    elif libraries & {"pyarrow.Table", "pyarrow.RecordBatch"}:
        names, pick = frame.schema.names, frame.column
    elif hasattr(frame, "__arrow_c_stream__") and hasattr(frame, "columns"):
        import pyarrow as pa

        return _from_frame(pa.table(frame))
    else:
        hint = " To read a file, use targetif.read_table(path)." if isinstance(frame, str) else ""
        raise DataError(
            "A table must be a pandas or Polars DataFrame, an Arrow table, or a dict of columns, "
            f"not a {type(frame).__name__}.{hint}"
        )
    sources = ((str(name), source_of(str(name), partial(pick, place))) for place, name in enumerate(names))
    return Table(sources, len(frame))


def _from_mapping(columns: Mapping[Any, Any]) -> Table:
    lengths: dict[int, str] = {}
    xp: Any = np
    for name, cells in columns.items():
        array = (
            cells.codes if isinstance(cells, Coded) else cells.stored if isinstance(cells, Column) else cells
        )
        shape: tuple[int, ...] = (
            array.shape if hasattr(array, "shape") else (len(array),) if hasattr(array, "__len__") else ()
        )
        if len(shape) != 1 or isinstance(array, str | bytes | Mapping | set):
            raise DataError(
                f"`{name}` must be a list or a one-dimensional array. For one row, use decide_one."
            )
        lengths.setdefault(shape[0], name)
        if xp is np and (hasattr(array, "__array_namespace__") or hasattr(array, "__cuda_array_interface__")):
            xp = namespace(array)
    if len(lengths) > 1:
        listed = ", ".join(f"`{name}` has {rows:,}" for rows, name in lengths.items())
        raise DataError(f"The columns must have the same number of rows, but {listed}.")
    sources = ((str(name), source_of(str(name), partial(columns.__getitem__, name))) for name in columns)
    return Table(sources, next(iter(lengths), 0), xp=xp)
