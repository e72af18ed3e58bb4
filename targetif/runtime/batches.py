"""A table file, a batch of rows at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from targetif.runtime.files import read_table
from targetif.runtime.table import Table, as_table
from targetif.runtime.text import PathLike


class Batches:
    def __init__(self, table: Table, batch_rows: int) -> None:
        self._table, self._batch_rows = table, batch_rows
        self.names, self.notes, self.estimated_rows = table.names, table.notes, len(table)

    def select(self, columns: Iterable[str]) -> Batches:
        chosen = as_table({(it := self._table.column(name)).name: it for name in columns})
        return Batches(chosen, self._batch_rows)

    def read(self) -> Table:
        return self._table

    def __iter__(self) -> Iterator[Table]:
        for start in range(0, len(self._table) or 1, self._batch_rows):
            batch = self._table.take(np.arange(start, min(start + self._batch_rows, len(self._table))))
            batch.first_row = start
            yield batch


def open_batches(path: PathLike, *, batch_rows: int = 1 << 20, **options: Any) -> Batches:
    return Batches(read_table(path, **options), batch_rows)
