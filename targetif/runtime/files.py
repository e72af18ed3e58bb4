"""Reading a whole table from a file."""

from collections.abc import Iterable

from targetif.files import PathLike
from targetif.runtime.batches import open_batches
from targetif.runtime.spelling import DateOrder, DecimalMark
from targetif.runtime.table import Table


def read_table(
    path: PathLike,
    *,
    columns: Iterable[str] | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: DecimalMark | None = None,
    dates: DateOrder | None = None,
    sheet: str | None = None,
) -> Table:
    """Read delimited text, a workbook, or a Parquet file or folder; or only its `columns`.

    The other options settle what a file leaves ambiguous.
    """
    return open_batches(
        path,
        columns=columns,
        encoding=encoding,
        delimiter=delimiter,
        decimal=decimal,
        dates=dates,
        sheet=sheet,
    ).read()
