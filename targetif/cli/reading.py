"""The options that settle an ambiguous table file, shared by every command that reads one."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cache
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

    def batches(self, path: Path, columns: Iterable[str] | None = None) -> Batches:
        """Open the table. The user is told of any rows that are left out, once that is known."""
        from targetif.runtime.batches import open_batches

        @cache
        def tell(notes: tuple[str, ...]) -> None:
            for note in notes:
                complain(f"note: {note}")

        batches = open_batches(path, columns=columns, **asdict(self))
        batches.on_notes = tell
        return batches

    def read(self, path: Path, now: Iterable[str] | None = None) -> Table:
        """The whole table. Columns other than those wanted `now` are read only if they are used."""
        return self.batches(path).read(now)


AS_FOUND = Reading()
