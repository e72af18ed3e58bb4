"""Opening a table of events, or *log*, and reading it a batch at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from targetif.compiler.checked_form import Read, Summary
from targetif.compiler.column_kinds import find_column
from targetif.errors import DataError
from targetif.runtime.events.ids import Customers, Ids
from targetif.tables.batches import Batches, open_batches
from targetif.tables.column import NumPyArray
from targetif.tables.table import Table, as_table

BATCH_ROWS = 1 << 19


class Amounts(NamedTuple):
    """A column's `total` and `largest` in millionths, and its `filled` cells, for each row of a batch."""

    total: NumPyArray
    largest: NumPyArray
    filled: NumPyArray


@dataclass(frozen=True)
class EventBatch:
    """Some rows of a log. If a database has summed them, a row stands for `counts` events of one customer.

    Those lie in the same windows and pass the same filters. The table then has the last one's time, the
    column `first` has the first one's, and `amounts` has the sums of some columns.
    """

    table: Table
    counts: NumPyArray | None = None
    first: str | None = None
    amounts: Mapping[str, Amounts] = field(default_factory=dict)


class EventLog:
    """A log in a file or in memory. `name` is the policy's for it, and `names` are those of its columns."""

    is_summed = False

    def __init__(self, name: str, source: Batches | Table) -> None:
        self.name, self.names, self._source = name, source.names, source
        self.rows: int | None = source.estimated_rows if isinstance(source, Batches) else len(source)

    @property
    def notes(self) -> Sequence[str]:
        return self._source.notes if isinstance(self._source, Batches) else ()

    def column(self, name: str) -> str:
        try:
            return find_column(name, self.names)
        except DataError as error:
            raise DataError(f"In {self.name}: {error}") from None

    def head(self, columns: Sequence[str]) -> Table:
        """Some first rows, which show the types of these columns."""
        return next(iter(self._source.select(columns))) if isinstance(self._source, Batches) else self._source

    def batches(self, summaries: Sequence[Summary], edges: Sequence[NumPyArray]) -> Iterator[EventBatch]:
        """The rows, with the columns that `summaries` read. `edges` are the limits of all their windows."""
        if isinstance(self._source, Table):
            return iter([EventBatch(self._source)])
        return map(EventBatch, self._source.select(self.columns_of(summaries)).joined(BATCH_ROWS))

    def columns_of(self, summaries: Sequence[Summary]) -> list[str]:
        reads: list[Read | None] = [
            read for one in summaries for read in (one.time, one.value, *one.filtered)
        ]
        return list(
            dict.fromkeys(map(self.column, [summaries[0].id, *(read.column for read in reads if read)]))
        )

    def rows_of(self, customers: Customers, chosen: NumPyArray, columns: Sequence[str]) -> Table:
        """All the events of the customers where `chosen` is true. The first of the `columns` is their id."""

        def theirs(batch: Table) -> NumPyArray:
            return np.append(chosen, False).take(customers.find(Ids(batch, columns[0], self.name), self.name))

        if isinstance(self._source, Table):
            return self._source.take(theirs(self._source))
        return self._source.select(columns).joined(BATCH_ROWS).gather(theirs)


def file_log(name: str, source: Any, reading: Mapping[str, Any]) -> EventLog:
    """The log in a file, a stream or a table in memory. A workbook's sheet may follow its path, after a #."""
    if isinstance(source, str | PathLike):
        path, _, sheet = (source, "", "") if Path(source).exists() else str(source).partition("#")
        return EventLog(name, open_batches(path, sheet=sheet or None, **reading))
    if isinstance(source, Iterator) and hasattr(source, "__arrow_c_stream__"):
        return EventLog(name, open_batches(source, name=name, **reading))
    return EventLog(name, source if isinstance(source, Batches) else as_table(source))
