"""From a library's column to a `Source`, which reads it as the kind that a clause needs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from datetime import date
from decimal import Decimal
from typing import Any

import numpy as np

from targetif.compiler.kinds import Kind
from targetif.compiler.lower import AnyOf, Code, Formula
from targetif.errors import DataError
from targetif.runtime.column import Coded, Column, Source, namespace, whole
from targetif.runtime.execute import execute
from targetif.runtime.program import Program, Step, as_number, compare


def lazily(make: Callable[[], Source]) -> Source:
    # A wide table makes thousands of these, and `functools.cache` is slow to set up.
    made: list[Source] = []

    def read(kind: Kind | None, codes: frozenset[Code]) -> Column:
        if not made:
            made.append(make())
        return made[0](kind, codes)

    return read


def source_of(name: str, fetch: Callable[[], Any]) -> Source:
    """The source for the cells that `fetch` returns. It is not called until the column is read."""
    return lazily(lambda: _source(name, fetch()))


def _source(name: str, cells: Any) -> Source:
    if isinstance(cells, Column):
        return cells.source or typed(cells)
    if isinstance(cells, Coded):
        return typed(_coded(name, cells))
    if hasattr(cells, "iloc"):
        if hasattr(cells, "cat") and cells.cat.categories.inferred_type in ("string", "interval"):
            from targetif.runtime.spelling import spelled
            from targetif.runtime.written import Written

            levels = tuple(map(str, cells.cat.categories))
            return spelled(Written(name, Column(name, Kind.TEXT, cells.array.codes, levels=levels)))
        if hasattr(cells, "cat") and cells.cat.categories.dtype == object:
            cells = cells.astype(object)
        cells = cells.sparse.to_dense() if hasattr(cells, "sparse") else cells
        cells = cells.to_numpy() if isinstance(cells.dtype, np.dtype) else cells
    elif hasattr(cells, "to_physical") and str(cells.dtype) in ("Object", "Int128", "UInt128"):
        cells = cells.to_list()  # Arrow has no such types.
    if isinstance(cells, np.ndarray):
        if cells.dtype.kind in "biufM":
            return typed(_from_numpy(name, cells))
    elif hasattr(cells, "__array_namespace__") or hasattr(cells, "__cuda_array_interface__"):
        return typed(Column(name, Kind.FLAG if "bool" in str(cells.dtype) else Kind.NUMBER, cells))
    from targetif.runtime.arrow import converted_source

    return converted_source(name, cells)


def _from_numpy(name: str, cells: Any) -> Column:
    nulls = np.ma.getmaskarray(cells) if isinstance(cells, np.ma.MaskedArray) else None
    array = np.asarray(cells, dtype=np.float64 if cells.itemsize > 8 else cells.dtype.newbyteorder("="))
    if array.dtype.kind == "M":
        nulls = np.isnat(array) if nulls is None else nulls | np.isnat(array)
        days = array.astype("datetime64[D]", copy=False).view(np.int64)
        return Column(name, Kind.DATE, days, nulls, origin="timestamp")
    return Column(name, Kind.FLAG if array.dtype == bool else Kind.NUMBER, array, nulls)


def _coded(name: str, cells: Coded) -> Column:
    if "int" not in str(getattr(cells.codes, "dtype", "")):
        raise DataError(f"The codes of `{name}` must be an array of whole numbers.")
    return Column(name, Kind.TEXT, cells.codes, levels=tuple(map(str, cells.levels)), trusted=False)


def typed(column: Column) -> Source:
    """The source for a column whose storage fixes its kind."""

    def read(kind: Kind | None, codes: frozenset[Code]) -> Column:
        found = without_codes(column, codes)
        if found.kind.serves(kind):
            return found
        assert kind is not None
        row = first_filled(found)
        if row is None:
            return Column.blank(column.name, len(column))
        raise found.misfit(kind, row)

    return read


def first_filled(column: Column) -> int | None:
    if column.missing is None:
        return 0 if len(column) else None
    xp = namespace(column.missing)
    return None if xp.all(column.missing) else int(xp.argmin(xp.asarray(column.missing, dtype=xp.int8)))


def without_codes(column: Column, codes: frozenset[Code]) -> Column:
    """Blank the cells that equal a code, and text that is only spaces."""
    if column.kind is Kind.TEXT:
        kept = np.ones(len(column.levels), dtype=bool)
        kept[column.codes_of(["", *(code for code in codes if isinstance(code, str))])] = False
        return column.only(kept)
    form = {Kind.NUMBER: Decimal, Kind.DATE: date}.get(column.kind)
    values = [code for code in codes if not isinstance(code, str) and form and isinstance(code, form)]
    if not values:
        return column
    matches: Formula[Step] = AnyOf(tuple(compare(column.stored, "=", as_number(value)) for value in values))
    xp = namespace(column.stored)
    nulls = execute(Program(xp, len(column), matches))
    if not xp.any(nulls):
        return column
    return replace(column, nulls=nulls if column.nulls is None else nulls | whole(column.nulls))


def blanking(source: Source, blanks: frozenset[Code]) -> Source:
    return lambda kind, codes: source(kind, codes | blanks)


def inferred(source: Source, codes: frozenset[Code] = frozenset()) -> Column:
    """A column as the kind it seems to be, with one level for each text that the language can tell apart."""
    column = source(None, codes)
    if column.first_row is None and first_filled(column) is None:
        column = Column.blank(column.name, len(column))
    elif column.kind is Kind.TEXT:
        from targetif.runtime.buffers import merged

        column = merged(column)
    return replace(column, source=blanking(source, codes))
