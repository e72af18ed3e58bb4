"""Every row of a file as whole columns. Those of a large file wait on disk until they are used."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
import pyarrow as pa

from targetif.compiler.kinds import Kind
from targetif.compiler.lower import Code
from targetif.progress import Advance
from targetif.runtime.arrow import arrow_source
from targetif.runtime.column import Array, Column, Source, whole
from targetif.runtime.sheet import Sheet, empty_table
from targetif.runtime.sources import lazily
from targetif.runtime.spelling import Habits
from targetif.runtime.spill import Extent, Spill
from targetif.runtime.threads import over_blocks, prefetched

MOST_HELD_BYTES = 1 << 28

_USUAL_CELL_BYTES = 16
_CELLS_FETCHED, _GROUPS_KEPT = 1 << 23, 2
_SPILLED = pa.schema([("", pa.string())])


def whole_sources(
    sheet: Sheet, places: Sequence[int], names: Sequence[str], habits: Habits, advance: Advance
) -> tuple[list[Source], int, bool]:
    """A source for each column, the number of rows, and whether the columns are fetched from disk."""
    if sheet.typed and _USUAL_CELL_BYTES * len(places) * sheet.estimated_rows > MOST_HELD_BYTES:
        fetch = _column_reader(sheet, places)
        sources = [_fetching(name, partial(fetch, at), habits) for at, name in enumerate(names)]
        return sources, sheet.estimated_rows, True

    held: list[pa.Table] = []
    spilled: _SpilledText | None = None
    rows = size = 0
    for block in prefetched(sheet.blocks(places)):
        held.append(block)
        rows, size = rows + block.num_rows, size + block.get_total_buffer_size()
        advance(block.num_rows)
        if size > MOST_HELD_BYTES and not sheet.typed:
            spilled = spilled or _SpilledText()
            while held:
                spilled.append(held.pop(0))
    if spilled:
        return [spilled.source(at, name, habits) for at, name in enumerate(names)], rows, True
    cells = pa.concat_tables(held) if held else empty_table(sheet.schema).select(places)
    columns = zip(names, cells.columns, strict=True)
    return [lazily(partial(arrow_source, name, column, habits)) for name, column in columns], rows, False


def _column_reader(sheet: Sheet, places: Sequence[int]) -> Callable[[int], pa.ChunkedArray]:
    """Opening a wide file costs more than reading a short column, so those are read with their neighbours."""
    size = max(1, _CELLS_FETCHED // sheet.estimated_rows)

    @lru_cache(_GROUPS_KEPT if size > 1 else 0)
    def group(number: int) -> pa.Table:
        return pa.concat_tables(sheet.blocks(places[number * size :][:size]))

    return lambda at: group(at // size).column(at % size)


def _fetching(name: str, fetch: Callable[[], pa.ChunkedArray], habits: Habits) -> Source:
    """It keeps nothing, and gives one array with any blanks in place, so that no second copy is needed."""

    def read(kind: Kind | None, codes: frozenset[Code]) -> Column:
        column = arrow_source(name, fetch(), habits)(kind, codes).joined()
        pa.default_memory_pool().release_unused()
        return column

    return read


class _SpilledText:
    """A text file's cells, stored by column. A column that has been converted is stored that way too."""

    def __init__(self) -> None:
        self._spill = Spill()
        self._blocks: list[list[Extent]] = []

    def append(self, block: pa.Table) -> None:
        def store(one: slice) -> Extent:
            cells = block.column(one.start).cast(pa.string()).combine_chunks()
            return self._spill.append(pa.RecordBatch.from_arrays([cells], schema=_SPILLED).serialize())

        self._blocks.append(over_blocks(store, block.num_columns, 1))

    def source(self, place: int, name: str, habits: Habits) -> Source:
        def fetch() -> pa.ChunkedArray:
            stored = (pa.py_buffer(self._spill.read(block[place])) for block in self._blocks)
            return pa.chunked_array([pa.ipc.read_record_batch(it, _SPILLED).column(0) for it in stored])

        convert = _fetching(name, fetch, habits)
        converted: dict[tuple[Kind | None, frozenset[Code]], Callable[[], Column]] = {}

        def read(kind: Kind | None, codes: frozenset[Code]) -> Column:
            if (kind, codes) in converted:
                return converted[kind, codes]()
            column = convert(kind, codes)
            # Millions of levels, or the text behind instants, would stay in memory.
            if isinstance(column.levels, tuple) and column.instants is None:
                stored, nulls = self._store(column.stored), self._store(column.nulls)
                rest = replace(column, stored=None, nulls=None)
                converted[kind, codes] = lambda: replace(rest, stored=stored(), nulls=nulls())
            return column

        return read

    def _store(self, array: Array | None) -> Callable[[], Array | None]:
        if array is None:
            return lambda: None
        extent, dtype = self._spill.append(np.ascontiguousarray(whole(array))), array.dtype
        return lambda: self._spill.read(extent).view(dtype)
