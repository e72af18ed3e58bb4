"""Numbers that a table seems to use for a blank."""

from targetif.compiler.kinds import Kind
from targetif.runtime.column import Column

_USUAL = (-99, -999, -9999)


def likely_code(column: Column) -> int | None:
    """-999 or its kin, where that is the column's least value and no other comes near it."""
    if column.kind is not Kind.NUMBER:
        return None
    values = column.values if column.missing is None else column.values[~column.missing]
    lowest = float(values.min()) if len(values) else 0
    return int(lowest) if lowest in _USUAL and not ((values > lowest) & (values < lowest / 2)).any() else None
