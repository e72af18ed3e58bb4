"""What every file format provides: its cells as they are stored, a block of rows at a time."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa

SAMPLE_ROWS = 200


class Sheet(ABC):
    """Cells are text as written, unless the columns are `typed`. The rest says how to write them back."""

    typed = False
    delimiter: str | None = None
    line_end = "\n"
    encoding = "utf_8"
    # The encoding, where nobody named it and the bytes would fit others as well.
    guessed_encoding: str | None = None

    @property
    @abstractmethod
    def schema(self) -> pa.Schema: ...

    @property
    @abstractmethod
    def estimated_rows(self) -> int: ...

    @property
    @abstractmethod
    def notes(self) -> tuple[str, ...]:
        """What was left out. It may cost a pass over the file, unless one has finished."""

    @abstractmethod
    def blocks(self, places: Sequence[int]) -> Iterator[pa.Table]:
        """The columns at these places. No block is empty, and text may come as a dictionary."""

    @abstractmethod
    def sample(self) -> pa.Table:
        """The text in the first `SAMPLE_ROWS` rows, which shows how the file writes numbers and dates."""


def empty_table(schema: pa.Schema) -> pa.Table:
    return pa.Table.from_batches([], schema)


def first_rows(blocks: Iterable[pa.Table], schema: pa.Schema) -> pa.Table:
    found, wanted = [], SAMPLE_ROWS
    for block in blocks:
        found.append(block.slice(0, wanted))
        if not (wanted := wanted - found[-1].num_rows):
            break
    return pa.concat_tables(found) if found else empty_table(schema)
