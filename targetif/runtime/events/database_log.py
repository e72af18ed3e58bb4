"""A log in a database, which sums it there: by customer, by the stretch of time, and by the filtered columns.

Events within a day or two of a window's edge come back one by one. So the database needs only plain dates, no
zone or join, and every boundary, filter and id is settled by the same code as for a file.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import types

from targetif.compiler.checked_form import Read, Summary
from targetif.compiler.column_kinds import Kind
from targetif.compiler.sql import build
from targetif.compiler.sql.operands import SqlOperand
from targetif.compiler.sql.storage import Storage, StoredColumn
from targetif.compiler.times import MILLION
from targetif.runtime.events.ids import Customers
from targetif.runtime.events.logs import BATCH_ROWS, Amounts, EventBatch, EventLog
from targetif.runtime.moments import DAY
from targetif.tables.arrow_buffers import holds_text
from targetif.tables.batches import Batches, open_batches
from targetif.tables.column import EPOCH, NumPyArray
from targetif.tables.databases.database import Relation
from targetif.tables.formats.sheet import Sheet
from targetif.tables.table import Table

_HEAD_ROWS = 2000
_COUNT, _FIRST = "targetif_count", "targetif_first"
_STORAGE: dict[Storage, Any] = {
    "integer": types.is_integer,
    "decimal": types.is_decimal,
    "double": types.is_float64,
    "float32": types.is_float32,
}


class DatabaseLog(EventLog):
    """A log that is a table of a database."""

    is_summed = True

    def __init__(self, name: str, relation: Relation, reading: Mapping[str, Any]) -> None:
        self.name, self.names, self.rows = name, relation.names, None
        self.relation, self._reading, self._engine = relation, reading, relation.database.engine

    @property
    def notes(self) -> Sequence[str]:
        return ()

    def _opened(self, sheet: Sheet) -> Batches:
        return open_batches(sheet, name=self.name, **self._reading)

    @cached_property
    def _head(self) -> Sheet:
        return self.relation.read(ending=f"LIMIT {_HEAD_ROWS}" if self.relation.database.dialect else "")

    def head(self, columns: Sequence[str]) -> Table:
        return self._opened(self._head).read()

    def _type(self, column: str) -> pa.DataType:
        return self._head.schema.field(column).type

    def rows_of(self, customers: Customers, chosen: NumPyArray, columns: Sequence[str]) -> Table:
        ids, key = customers.ids.spelled(chosen).to_pylist(), self.relation.column(columns[0])
        kind = self._type(columns[0])
        if types.is_integer(kind) or types.is_decimal(kind) or types.is_floating(kind):
            listed = [text for text in ids if text.isascii() and text.removeprefix("-").isdigit()]
        else:
            key = (
                self._engine.render(build.as_text(build.raw(key))) if self._engine.name == "postgres" else key
            )
            listed = [self._engine.render(self._engine.string(text)) for text in ids]
        ending = f"WHERE {key} IN ({', '.join(listed) or 'NULL'})"
        return self._opened(self.relation.read(columns, ending)).read()

    def batches(self, summaries: Sequence[Summary], edges: Sequence[NumPyArray]) -> Iterator[EventBatch]:
        relation, columns, time = (
            self.relation,
            self.columns_of(summaries),
            self.column(summaries[0].time.column),
        )
        if not self._can_group(time):
            yield from map(EventBatch, self._opened(relation.read(columns)).joined(BATCH_ROWS))
            return
        tested = [
            read
            for one in summaries
            for read in (*one.filtered, None if one.is_amount else one.value)
            if read
        ]
        values = {
            self.column(one.value.column): one.value for one in summaries if one.value and one.is_amount
        }
        untested = values.keys() - {self.column(read.column) for read in tested} - {columns[0], time}
        summed = [name for name in values if name in untested and self._can_sum(name)]
        keys = [name for name in columns if name != time and name not in summed]
        moment = relation.column(time)
        blanks = (code.toordinal() - EPOCH for code in summaries[0].time.codes if isinstance(code, date))
        stretches = self._stretches(moment, [*edges, *(np.array([day * DAY]) for day in blanks)])
        is_tested = any(self.column(read.column) == time for read in tested)
        groups = [*map(self._exactly, keys), [moment] if is_tested else stretches]
        parts = {name: relation.fetched(name) for name in keys}
        parts |= {time: relation.fetched(time, f"MAX({moment})"), _COUNT: "COUNT(*)"}
        parts[_FIRST] = relation.fetched(time, f"MIN({moment})")
        for number, name in enumerate(summed):
            parts |= zip(_sum_names(number), self._sums(name, values[name]), strict=True)
        selected = ", ".join(
            f"{sql} AS {self._engine.name_of(name, keeps_case=True)}" for name, sql in parts.items()
        )
        grouping = ", ".join(sql for group in groups for sql in group)
        hints = relation.hints(columns) | ({_FIRST: hint} if (hint := relation.hint(time)) else {})
        sql = f"SELECT {selected} FROM {relation.source} q GROUP BY {grouping}"
        for table in self._opened(relation.database.read(sql, relation.name, hints)).joined(BATCH_ROWS):
            sums = {name: _amounts(table, number) for number, name in enumerate(summed)}
            yield EventBatch(table, _numbers(table, _COUNT).astype(np.int64), _FIRST, sums)

    def _can_group(self, time: str) -> bool:
        """Whether the database can order the column's times. SQLite can if they are text of one ISO form."""
        if self.relation.database.dialect != "sqlite":
            is_time = types.is_timestamp(self._type(time)) or types.is_date(self._type(time))
            return is_time and self.relation.database.dialect is not None
        cell = self.relation.column(time)
        forms = (f"DATE({cell})", f"DATETIME({cell})", f"STRFTIME('%Y-%m-%dT%H:%M:%S', {cell})")
        unlike = ", ".join(f"TOTAL({cell} IS NOT {form} OR TYPEOF({cell}) <> 'text')" for form in forms)
        return self.relation.database.cells(
            f"SELECT MIN({unlike}) FROM {self.relation.source} q", self.name
        ) == [0]

    def _can_sum(self, name: str) -> bool:
        if self._engine.name != "sqlite":
            return any(fits(self._type(name)) for fits in _STORAGE.values()) and self.relation.fetched(
                name
            ) == self.relation.column(name)
        is_odd = f"TYPEOF({self.relation.column(name)}) IN ('text', 'blob')"
        first = f"SELECT 1 FROM {self.relation.source} q WHERE {is_odd} LIMIT 1"
        return not self.relation.database.cells(first, self.name)

    def _exactly(self, name: str) -> list[str]:
        """What to group by, so that no collation merges two spellings."""
        cell = self.relation.column(name)
        exact = {
            "mysql": "CAST({} AS BINARY)",
            "sqlite": "{} COLLATE BINARY",
            "snowflake": "COLLATE({}, 'utf8')",
        }
        exact |= dict.fromkeys(("postgres", "duckdb"), 'CAST({} AS TEXT) COLLATE "C"')
        form = exact.get(self._engine.name) if holds_text(self._type(name)) else None
        return [cell, form.format(cell)] if form else [cell]

    def _stretches(self, moment: str, edges: Sequence[NumPyArray]) -> list[str]:
        """What to group by: the stretch between two edges and, near an edge, the time itself."""
        spans = sorted(
            (int(edge.min()) // DAY - 1, int(edge.max()) // DAY + 2) for edge in edges if len(edge)
        )
        cuts: list[int] = []
        for start, stop in spans:
            cuts[len(cuts) - 1 :] = (
                [max(stop, cuts[-1])] if cuts and start <= cuts[-1] else [*cuts[-1:], start, stop]
            )
        days = [
            date.fromordinal(min(max(cut + EPOCH, date(1000, 1, 1).toordinal()), date.max.toordinal()))
            for cut in cuts
        ]
        earlier = [f"WHEN {moment} < '{day}' THEN" for day in days]
        stretch = " ".join(f"{when} {place}" for place, when in enumerate(earlier))
        near = " ".join(f"{when} {moment if place % 2 else 'NULL'}" for place, when in enumerate(earlier))
        return [f"CASE {stretch} WHEN {moment} IS NOT NULL THEN -1 END", f"CASE {near} END"]

    def _sums(self, name: str, read: Read) -> list[str]:
        storage = next((storage for storage, fits in _STORAGE.items() if fits(self._type(name))), None)
        stored = StoredColumn(name, Kind.NUMBER, storage, certain=True)
        column = SqlOperand(self._engine, read, stored, build.raw(self.relation.column(name)), None)
        filled = column.is_filled()
        cell = self._engine.render(
            build.first_of([(filled[0], column.amount())]) if filled else column.amount()
        )
        scale = 1 if self._engine.name == "sqlite" else MILLION
        sums = (
            build.cast(build.raw(f"{function}({cell}) * {scale}.0"), "double") for function in ("SUM", "MAX")
        )
        return [*map(self._engine.render, sums), f"COUNT({cell})"]


def _sum_names(number: int) -> list[str]:
    return [f"targetif_{part}_{number}" for part in Amounts._fields]


def _numbers(table: Table, name: str) -> NumPyArray:
    return np.asarray(table.read(Read(name, Kind.NUMBER)).values, np.float64)


def _amounts(table: Table, number: int) -> Amounts:
    total, largest, filled = (np.round(_numbers(table, name)) for name in _sum_names(number))
    return Amounts(
        np.where(filled > 0, total, 0), np.where(filled > 0, largest, -np.inf), filled.astype(np.int64)
    )
