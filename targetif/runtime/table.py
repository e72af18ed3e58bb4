"""A table of any library, seen as named columns that are converted when first used."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from targetif.compiler.kinds import Kind, find_column
from targetif.compiler.lower import Code, Read, blank_codes
from targetif.errors import DataError
from targetif.runtime.column import Array, Coded, Column, Source, namespace, taken
from targetif.runtime.sources import blanking, inferred, remembering, source_of
from targetif.runtime.spelling import stray_text

__all__ = ["Coded", "Column", "Table", "as_table"]


class Table:
    """`notes` says what reading a file left out, such as title rows. `xp` is the library of its masks.
    A table is `typed` unless it came from a file that holds only text. A batch starts at its file's
    `first_row`, counted from 0.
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
    ) -> None:
        self.first_row = first_row
        self._sources = [(name, remembering(source)) for name, source in sources]
        self.names = tuple(name for name, _ in self._sources)
        self.xp = xp
        self.typed = typed
        self.notes = tuple(notes)
        self._rows = rows
        self._found: dict[str, Source] = {}
        self._inferred: dict[Source, Column] = {}

    def __len__(self) -> int:
        return self._rows

    def __repr__(self) -> str:
        return f"<Table of {self._rows:,} rows and {len(self.names):,} columns>"

    def _source(self, name: str) -> Source:
        if name not in self._found:
            self._found[name] = self._sources[self.names.index(find_column(name, self.names))][1]
        return self._found[name]

    def column(self, name: str) -> Column:
        """A column as the kind it seems to be. Text levels are trimmed, sorted and distinct but for case."""
        source = self._source(name)
        if source not in self._inferred:
            self._inferred[source] = inferred(source)
        return self._inferred[source]

    def read(self, read: Read) -> Column:
        """A column as a clause needs it. Text that looks like numbers serves as either."""
        return self._source(read.column)(read.kind, read.codes)

    def stray_text(self, name: str) -> str | None:
        """A note, if a few words are all that keep a column from being numbers."""
        return stray_text(self.column(name))

    def kinds(self) -> dict[str, Kind]:
        return {name: self.column(name).kind for name in self.names}

    def take(self, rows: Array) -> Table:
        """The rows at these positions, or where this mask is true. Columns keep their kinds and levels."""
        rows = np.asarray(rows)
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp, copy=False)
        return _Part(self, rows)

    def without(self, codes: Iterable[Code | float]) -> Table:
        """This table with missing-value codes blanked in every column."""
        blanks = blank_codes(codes)
        sources = ((name, blanking(source, blanks)) for name, source in self._sources)
        return Table(sources, self._rows, xp=self.xp, notes=self.notes, typed=self.typed) if blanks else self


class _Part(Table):
    def __init__(self, whole: Table, rows: Array) -> None:
        sources = ((name, taken(source, rows)) for name, source in whole._sources)
        super().__init__(sources, len(rows), xp=whole.xp, notes=whole.notes, typed=whole.typed)
        self._columns = cache(lambda name: whole.column(name).take(rows))

    def column(self, name: str) -> Column:
        return self._columns(name)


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
    if "pandas.DataFrame" in libraries:
        names, pick = frame.columns, lambda position: frame.iloc[:, position]
    elif "polars.DataFrame" in libraries:
        names, pick = frame.columns, frame.to_series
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
