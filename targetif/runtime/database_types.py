"""How a database would store the columns of a sample table, as far as the sample tells."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from targetif.compiler.cells import BLANKS, fold
from targetif.compiler.checked_form import Read
from targetif.compiler.column_kinds import Kind, find_column
from targetif.compiler.lower import lower_policy
from targetif.compiler.sql.storage import READABLE_TEXT, Storage, StoredColumn, declared, type_option
from targetif.compiler.type_check import check
from targetif.errors import PolicyError
from targetif.grammar import nodes, walk

if TYPE_CHECKING:
    from targetif.tables.table import Column, Table


def stored_columns(
    document: nodes.Document, table: Table | None, types: Mapping[str, str]
) -> dict[str, StoredColumn]:
    """The database type of each column that a policy uses, for writing SQL.

    `types` declares some by name, and the rest are inferred from the sample `table`, if there is one.
    """
    behind = [(events, read.column) for events, reads in event_reads(document).items() for read in reads]
    used = [*walk.table_columns(document), *map(".".join, behind), *(column for _, column in behind)]
    for name in types:
        find_column(name, dict.fromkeys(map(fold, used)))
    reads = [read for read in lower_policy(document).reads if not read.summary]
    known = _known(reads, types, None)
    # Text may spell anything, so it is no reason to refuse a clause.
    fixed = {name: stored.kind for name, stored in known.items() if stored.kind and stored.storage != "text"}
    check(document, dict.fromkeys(walk.columns(document), Kind.BLANK) | fixed)
    ids = [own.id for own in (*walk.event_tables(document), *document.draws[:1])]
    found = _known(reads, types, table, ids)
    for name in (draw.id for draw in document.draws[:1]):
        if (
            table is not None and found[name].storage is None
        ):  # A CSV file shows at least whether ids are numbers.
            found[name] = replace(found[name], kind=table.read(Read(name, None)).kind)
    return found


def event_reads(document: nodes.Document) -> dict[str, list[Read]]:
    """For each event table, how a policy reads its columns, other than the id."""
    found: dict[str, dict[Read, None]] = {}
    for summary in lower_policy(document).summaries.values():
        reads = filter(None, (summary.time, summary.value, *summary.filtered))
        found.setdefault(summary.events, {}).update(dict.fromkeys(reads))
    return {events: list(reads) for events, reads in found.items()}


def event_columns(
    document: nodes.Document, events: nodes.Events, table: Table | None, types: Mapping[str, str]
) -> dict[str, StoredColumn]:
    """The same for an event table, whose columns `types` names as `orders.amount`, or else `amount`."""
    parted = ((name.partition("."), words) for name, words in types.items())
    theirs = set(map(fold, walk.table_columns(document)))
    own = {name: words for name, words in types.items() if fold(name) not in theirs}
    own |= {column: words for (owner, _, column), words in parted if fold(owner) == fold(events.name)}
    return _known(event_reads(document)[events.name], own, table, [events.id])


def _known(
    reads: Sequence[Read], types: Mapping[str, str], table: Table | None, ids: Sequence[str] = ()
) -> dict[str, StoredColumn]:
    used = [*(read.column for read in reads), *ids]
    named = ((column, name) for column in used for name in types if fold(column) == fold(name))
    known = {column: declared(column, types[name]) for column, name in named}
    if table is None:
        return known
    is_own = table.context.from_database
    keeps_case = is_own or any(name != name.lower() for name in table.context.names)
    found = {name: known.get(name) or _id_column(name, table) for name in ids}
    # A column that is also read as any type is stored as the others show it to be.
    for read in sorted(reads, key=lambda read: read.kind is not None):
        find_column(read.column, table.names)
        found[read.column] = known.get(read.column) or _sampled(read, table)
    return {
        name: replace(own, name=find_column(name, table.names), keeps_case=keeps_case)
        for name, own in found.items()
    }


def _id_column(name: str, table: Table) -> StoredColumn:
    """A column of ids, as text or as numbers if the table has types."""
    column = table.read(Read(name, None)) if table.typed else None
    if column is None or column.kind is Kind.BLANK:
        return StoredColumn(name)
    return StoredColumn(name, storage="text" if column.origin == "text" else _storage(column))


def _sampled(read: Read, table: Table) -> StoredColumn:
    stored, is_zoned = _shown(read, table), table.read(replace(read, zone=None)).instants is not None
    return replace(stored, zoned=is_zoned, certain=table.context.from_database and stored.storage is not None)


def _shown(read: Read, table: Table) -> StoredColumn:
    column = table.read(replace(read, zone=None))
    kind = None if column.kind is Kind.BLANK else column.kind
    if column.origin == "duration" and read.kind is not None:
        raise PolicyError(
            f"`{read.column}` holds durations, which each database stores in its own way. Store their number "
            f"of {read.unit or 'day'}s, and give {type_option(read.column, 'double')}."
        )
    if column.origin == "duration":
        return StoredColumn(read.column)
    if kind is Kind.TEXT and not table.typed:
        return StoredColumn(read.column, kind)
    if column.origin != "text":
        return StoredColumn(read.column, kind, kind and _storage(column), column.zone, sampled=True)
    if kind in READABLE_TEXT:
        for level in table.read(Read(read.column, Kind.TEXT, read.codes)).levels:
            if fold(level) not in BLANKS and not READABLE_TEXT[kind].fullmatch(fold(level)):
                raise PolicyError(
                    f'`{read.column}` holds {kind.value} written like "{level}", which SQL cannot read. '
                    "Convert the column in the database, and say what it became, as in "
                    f"{type_option(read.column, 'date' if kind is Kind.DATE else 'double')}."
                )
    if table.typed:
        return StoredColumn(read.column, kind, "text", "UTC" if _offsets(column) == {0} else None)
    # A CSV file has no types. A database may hold its numbers as floats of any width, its yes and no as
    # anything, and its times with or without a zone.
    if kind is not Kind.DATE:
        return StoredColumn(read.column, kind)
    if (offsets := _offsets(column)) - {0} and not read.zone and read.kind:
        raise PolicyError(
            f"`{read.column}` holds times at an offset from UTC, which a database may not keep. Name "
            'their zone in the policy, as in `Count days in "America/Chicago".`'
        )
    return StoredColumn(read.column, kind, "written", "UTC" if offsets == {0} else None)


def _offsets(column: Column) -> set[float]:
    """The distinct UTC offsets, in minutes, that are written in a column's timestamps."""
    if column.instants is None:
        return set()
    import numpy as np

    offsets = column.instants().offsets
    offsets = offsets if column.missing is None else offsets[~column.missing]
    return set(np.unique(offsets[~np.isnan(offsets)]).tolist())


def _storage(column: Column) -> Storage:
    if column.origin == "decimal" or column.origin == "timestamp":
        return column.origin
    if column.kind is Kind.NUMBER:
        dtype = str(column.stored.dtype)
        return "integer" if "int" in dtype else "double" if "64" in dtype else "float32"
    return "boolean" if column.kind is Kind.FLAG else "date" if column.kind is Kind.DATE else "text"
