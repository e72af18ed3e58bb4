"""Arrow columns as NumPy views. Polars, pandas' extension types, lists and files all come this way."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from datetime import date, time
from decimal import Decimal
from enum import Enum
from functools import cache, partial
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from targetif.compiler.cells import BLANKS, find_moment, fold
from targetif.compiler.kinds import Kind
from targetif.compiler.lower import Code
from targetif.errors import DataError
from targetif.runtime.buffers import column_of, from_dictionary, holds_text
from targetif.runtime.column import TICKS_A_DAY, Column, Source
from targetif.runtime.numerals import narrowest
from targetif.runtime.sources import typed
from targetif.runtime.spelling import PLAIN, Habits, Surveys, spelled
from targetif.runtime.written import Written
from targetif.runtime.zones import stored_instants

# Python objects that mean what they print as. The type of a UUID or an interval is told by its name.
_SCALARS = (
    int,
    float,
    Decimal,
    date,
    time,
    np.integer,
    np.floating,
    np.bool_,
    np.datetime64,
    Enum,
    type(None),
)
_PRINTED = ("UUID", "Interval", "NAType", "NaTType")


def converted_source(name: str, cells: Any) -> Source:
    """The source for a list, or for another library's column that NumPy cannot show as it is."""
    try:
        is_coded = hasattr(cells, "to_physical") and hasattr(
            getattr(cells.dtype, "categories", None), "to_series"
        )
        return arrow_source(name, polars_categorical(cells) if is_coded else to_arrow(cells))
    except (pa.ArrowException, TypeError) as error:
        held = str(error) if str(error).startswith("objects of") else str(getattr(cells, "dtype", "objects"))
        return opaque(
            name,
            held,
            pa.chunked_array(
                [[cell is None or str(cell) in ("nan", "(nan+0j)", "<NA>", "NaT") for cell in cells]],
                pa.bool_(),
            ),
        )


def to_arrow(cells: Any) -> pa.ChunkedArray:
    """Raises one of Arrow's errors, or a `TypeError`, for cells of a type that has no meaning here."""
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
        if types.is_timestamp(array.type):
            is_changed = (
                len({getattr(cell, "tzinfo", None) for cell in compress(cells, array.is_valid().tolist())})
                > 1
            )
        else:
            is_changed = types.is_float64(array.type) and bool(set(map(type, cells)) & {np.float32, bool})
        # It would also cut the time from a timestamp that follows a date, and with it the zone.
        if not is_changed and not (types.is_date(array.type) and any(map(find_moment, cells))):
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
    cell = getattr(cell, "start_time", cell)  # A pandas period is its first day.
    if not isinstance(cell, _SCALARS) and type(cell).__name__ not in _PRINTED:
        raise TypeError(f"objects of the type {type(cell).__name__}")
    cell = cell.value if isinstance(cell, Enum) else cell
    return None if fold(str(cell)) in BLANKS else str(cell)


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
    if isinstance(kind, pa.BaseExtensionType) and (plain := _plain(cells)) is not None:
        return arrow_source(name, plain, habits, first_row, surveys)
    if (column := _typed_column(name, cells)) is not None:
        return typed(replace(column, first_row=first_row))
    if not holds_text(kind) and not types.is_time(kind):
        return opaque(name, str(kind), cells.is_null(), first_row)
    return spelled(written_cells(name, cells, first_row or 0), habits, surveys)


def _plain(cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """An extension type that has a meaning here, as one of Arrow's own: pandas' periods and bands, UUIDs."""
    name = cells.type.extension_name
    if name == "arrow.uuid":
        return to_arrow([cell and str(cell) for cell in cells.to_pylist()])
    if name not in ("pandas.period", "pandas.interval"):
        return None
    stored = cells.to_pandas()
    return to_arrow(stored.dt.start_time if name == "pandas.period" else list(map(_written, stored)))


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
        instants = cache(partial(stored_instants, cells)) if zone else None
        return replace(
            days, origin=None if types.is_date(kind) else "timestamp", zone=zone, instants=instants
        )
    if types.is_duration(kind):
        ticks = column_of(name, Kind.NUMBER, cells)
        return replace(ticks, stored=ticks.values / TICKS_A_DAY[kind.unit], origin="duration")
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


def opaque(name: str, held: str, nulls: pa.ChunkedArray, first_row: int | None = None) -> Source:
    """The source for lists, records, bytes and any other type: they can be missing or not, and no more."""

    def read(kind: Kind | None, codes: frozenset[Code]) -> Column:
        if kind is not None:
            raise DataError(
                f"`{name}` holds {held}, which cannot be compared as {kind.value}. Convert the column."
            )
        return Column(
            name,
            Kind.TEXT,
            -column_of(name, Kind.FLAG, nulls).values.astype(np.int8),
            levels=(held,),
            first_row=first_row,
        )

    return read
