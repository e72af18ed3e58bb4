"""How a database would store the columns of a sample table, as far as the sample tells."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from targetif.compiler.cells import BLANKS, fold
from targetif.compiler.check import check
from targetif.compiler.kinds import Kind, find_column
from targetif.compiler.lower import Read, lower_policy
from targetif.compiler.sql.storage import READABLE_TEXT, Storage, Stored, declared
from targetif.errors import PolicyError
from targetif.grammar import nodes, walk

if TYPE_CHECKING:
    from targetif.runtime.table import Column, Table


def stored_columns(document: nodes.Document, data: object, types: Mapping[str, str]) -> dict[str, Stored]:
    """What `types` declares, and what the table `data` shows of the other columns. Either may be empty."""
    used = walk.columns(document)
    known: dict[str, Stored] = {}
    for name, words in types.items():
        find_column(name, dict.fromkeys(map(fold, used)))
        known |= {column: declared(column, words) for column in used if fold(column) == fold(name)}
    # Text may spell anything, so it is no reason to refuse a clause.
    fixed = {name: stored.kind for name, stored in known.items() if stored.kind and stored.storage != "text"}
    check(document, dict.fromkeys(used, Kind.BLANK) | fixed)
    if data is not None:
        from targetif.runtime.mask import policy_mask
        from targetif.runtime.table import as_table

        table = as_table(data)
        policy_mask(document, table)  # It reports every misfit.
        for read in lower_policy(document).reads:
            name = find_column(read.column, table.names)
            given = known.get(read.column)
            known[read.column] = replace(given or _shown(read, table), name=name)
    return known


def _shown(read: Read, table: Table) -> Stored:
    column = table.read(read)
    kind = None if column.kind is Kind.BLANK else column.kind
    if column.origin != "text":
        return Stored(read.column, kind, kind and _storage(column), column.zone)
    if kind in READABLE_TEXT:
        for level in table.read(Read(read.column, Kind.TEXT, read.codes)).levels:
            if fold(level) not in BLANKS and not READABLE_TEXT[kind].fullmatch(fold(level)):
                raise PolicyError(
                    f'`{read.column}` holds {kind.value} written like "{level}", which SQL cannot read. '
                    "Convert the column in the database, and say what it became, as in "
                    f"--type {read.column}={'date' if kind is Kind.DATE else 'double'}."
                )
    storage: Storage | None = "text"
    if not table.typed and kind in (Kind.NUMBER, Kind.FLAG):
        # A CSV file has no types. Whoever loads it gives numbers a number type, but yes and no any type.
        storage = _storage(column) if kind is Kind.NUMBER else None
        if storage == "integer" and column.missing is not None:
            storage = None  # pandas would load it as floats with NaN.
    return Stored(read.column, kind, storage)


def _storage(column: Column) -> Storage:
    if column.origin is not None and column.origin != "text":
        return column.origin
    if column.kind is Kind.NUMBER:
        dtype = str(column.stored.dtype)
        return "integer" if "int" in dtype else "double" if "64" in dtype else "float32"
    return "boolean" if column.kind is Kind.FLAG else "date" if column.kind is Kind.DATE else "text"
