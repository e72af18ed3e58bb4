"""The options that settle an ambiguous table file, shared by every command that reads one."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from cyclopts import Parameter

from targetif.report.console import complain

if TYPE_CHECKING:
    from targetif.runtime.batches import Batches
    from targetif.runtime.table import Table


@Parameter(name="*", group="Reading the table")
@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read a table file, where the file itself does not tell.

    Parameters
    ----------
    encoding
        The file's encoding, if it is not UTF-8, UTF-16 or Windows-1252.
    delimiter
        The character between cells, or the word tab or space.
    decimal
        The mark before the decimals, for numbers such as 1.234.
    dates
        The order of day and month, for dates such as 01/02/2024.
    sheet
        The sheet of a workbook.
    """

    encoding: str | None = None
    delimiter: str | None = None
    decimal: Literal["point", "comma"] | None = None
    dates: Literal["day-first", "month-first"] | None = None
    sheet: str | None = None

    def read(self, path: Path) -> Table:
        """Read the table, and tell the user of any rows that were left out."""
        from targetif.runtime.files import read_table

        table = read_table(path, **asdict(self))
        for note in table.notes:
            complain(f"note: {note}")
        return table

    def batches(self, path: Path, columns: Iterable[str] | None = None) -> Batches:
        from targetif.runtime.batches import open_batches

        batches = open_batches(path, columns=columns, **asdict(self))
        for note in batches.notes:
            complain(f"note: {note}")
        return batches


AS_FOUND = Reading()
