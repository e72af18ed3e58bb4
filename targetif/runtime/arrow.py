"""Arrow columns as NumPy views. Polars, pandas' extension types, lists and files all come this way."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from targetif.compiler.cells import BLANKS, fold
from targetif.compiler.kinds import Kind
from targetif.compiler.lower import Code
from targetif.errors import DataError
from targetif.runtime.buffers import column_of, from_dictionary, holds_text
from targetif.runtime.column import Column, Source
from targetif.runtime.numerals import narrowest
from targetif.runtime.sources import typed
from targetif.runtime.spelling import PLAIN, Habits, Surveys, spelled
from targetif.runtime.written import Written


def to_arrow(cells: Any) -> pa.ChunkedArray:
    if isinstance(cells, pa.ChunkedArray):
        return cells
    if isinstance(cells, pa.Array):
        return pa.chunked_array([cells])
    if hasattr(cells, "iloc"):
        return to_arrow(pa.array(cells))
    if hasattr(cells, "__arrow_c_stream__"):
        return pa.chunked_array(cells)
    with suppress(pa.ArrowException, OverflowError, TypeError, ValueError):
        array = pa.array(cells, from_pandas=True)
        # Arrow would move every timestamp into the first one's zone, and widen a float32 beside a float.
        if not types.is_timestamp(array.type) and not (
            types.is_float64(array.type) and not {type(cell) for cell in cells}.isdisjoint({np.float32, bool})
        ):
            return to_arrow(array)
    return to_arrow(pa.array([_written(cell) for cell in cells], pa.string()))


def polars_categorical(cells: Any) -> pa.ChunkedArray:
    """Polars' own export renumbers every row. Its stored codes serve as they are."""
    levels = pa.chunked_array(cells.dtype.categories.to_series()).combine_chunks()
    chunks = pa.chunked_array(cells.to_physical()).chunks
    coded = [pa.DictionaryArray.from_arrays(chunk, levels, safe=False) for chunk in chunks]
    return pa.chunked_array(coded) if coded else to_arrow([])


def _written(cell: object) -> str | None:
    if isinstance(cell, str):
        return cell.encode(errors="replace").decode()
    if fold(str(cell)) in BLANKS:
        return None
    return str(cell.date() if isinstance(cell, datetime) else cell)


def arrow_source(
    name: str,
    cells: pa.ChunkedArray,
    habits: Habits = PLAIN,
    first_row: int | None = None,
    surveys: Surveys | None = None,
) -> Source:
    """A batch gives its `first_row` in the file, and the `surveys` of the whole column."""
    kind = cells.type
    if not len(cells) or types.is_null(kind) or (first_row is None and cells.null_count == len(cells)):
        return typed(Column.blank(name, len(cells)))
    if types.is_dictionary(kind) and not holds_text(kind):
        return arrow_source(name, cells.cast(kind.value_type), habits, first_row, surveys)
    if types.is_nested(kind) or types.is_binary(kind) or types.is_large_binary(kind):
        return _opaque(name, cells, first_row)
    if (column := _typed_column(name, cells)) is not None:
        return typed(replace(column, first_row=first_row))
    return spelled(written_cells(name, cells, first_row or 0), habits, surveys)


def _typed_column(name: str, cells: pa.ChunkedArray) -> Column | None:
    kind = cells.type
    if types.is_decimal(kind):
        # Arrow's own cast to float is not always the nearest float.
        values = narrowest(cells.cast(pa.string()), whole=not kind.scale)
        return replace(column_of(name, Kind.NUMBER, values), origin="decimal")
    if types.is_timestamp(kind) or types.is_date(kind):
        zone = getattr(kind, "tz", None)
        days = column_of(
            name, Kind.DATE, pc.cast(pc.local_timestamp(cells) if zone else cells, pa.date32(), safe=False)
        )
        return replace(days, origin=None if types.is_date(kind) else "timestamp", zone=zone)
    if types.is_boolean(kind):
        return column_of(name, Kind.FLAG, cells)
    return column_of(name, Kind.NUMBER, cells) if types.is_integer(kind) or types.is_floating(kind) else None


def written_cells(name: str, cells: pa.ChunkedArray, first_row: int) -> Written:
    """Text, or cells that are read as the text that they print as, such as times of day."""
    if not holds_text(cells.type):
        cells = pa.chunked_array([list(map(_written, cells.to_pylist()))], pa.string())
    return Written(
        name, from_dictionary(name, cells) if types.is_dictionary(cells.type) else cells, first_row
    )


def _opaque(name: str, cells: pa.ChunkedArray, first_row: int | None) -> Source:
    """Lists, records and bytes can be missing or not, and nothing else."""

    def read(kind: Kind | None, codes: frozenset[Code]) -> Column:
        if kind is not None:
            raise DataError(f"`{name}` holds {cells.type}, which cannot be compared as {kind.value}.")
        return Column(
            name,
            Kind.TEXT,
            -column_of(name, Kind.FLAG, cells.is_null()).values.astype(np.int8),
            levels=(str(cells.type),),
            first_row=first_row,
        )

    return read
