"""Running a policy's SQL in a database, and comparing each row's answer with our own decision."""

from dataclasses import asdict, dataclass
from datetime import date
from typing import Any

import numpy as np

from targetif.compiler.added_columns import AddedColumns
from targetif.compiler.as_of import as_of_time
from targetif.compiler.checked_form import DecisionList, Read
from targetif.compiler.column_kinds import Kind, find_column
from targetif.compiler.lottery import Lottery
from targetif.compiler.lower import lower_policy
from targetif.compiler.sql.query import CUSTOMERS, StoredTable, to_query
from targetif.errors import DataError, UsageError
from targetif.grammar import nodes, walk
from targetif.grammar.clause_printer import print_name
from targetif.grammar.printer import print_action
from targetif.layout.html import str_as_html
from targetif.runtime.checked import checked_table
from targetif.runtime.database_types import stored_columns
from targetif.runtime.events.history import open_log
from targetif.runtime.lottery import drawn
from targetif.runtime.mask import choices
from targetif.runtime.sql import event_tables
from targetif.tables.batches import open_batches
from targetif.tables.column import NumPyArray
from targetif.tables.databases.connections import is_database
from targetif.tables.databases.database import Database
from targetif.tables.options import EventSources, ReadingOptions
from targetif.tables.table import Table
from targetif.words import counted

_DECISION, _SHOWN = "targetif_decision", 5
_ADDED = AddedColumns(_DECISION)


@dataclass(frozen=True, repr=False)
class Verification:
    """How the `sql` of a policy fared on the `rows` of a `table`: on how many it differs from `apply`.

    `targeted` is by our own decision, and `examples` describes the first few rows that differ.
    """

    table: str
    dialect: str
    sql: str
    rows: int
    targeted: int
    differing: int
    examples: tuple[str, ...]

    @property
    def ok(self) -> bool:
        return not self.differing

    def __repr__(self) -> str:
        rows = f"{counted(self.rows, 'row')} of {self.table}"
        if self.ok:
            return f"Verified: the SQL and targetif agree on all {rows}, and target {self.targeted:,}."
        advice = (
            "Do not ship this SQL. If the tables or the day changed during this run, run it again. If the "
            "database keeps another time zone than this machine, name the right one with `Count days in`."
        )
        lines = (f"  {example}" for example in self.examples)
        return "\n".join(
            [f"Different: the SQL and targetif disagree on {self.differing:,} of the {rows}.", *lines, advice]
        )

    _repr_html_ = str_as_html

    def to_dict(self) -> dict[str, Any]:
        return {"ok": self.ok, **asdict(self), "examples": list(self.examples)}


def verify(
    document: nodes.Document,
    source: Any,
    options: ReadingOptions,
    as_of: date | str | None,
    allow_unseen: bool,
) -> Verification:
    """Compile a policy with a database's own types, run it there, and decide the same rows here."""
    if not is_database(source):
        raise UsageError(
            f"verify takes a DuckDB or SQLite file, a URL or a connection, which {source!s:.200} is not."
        )
    if (database := Database(source)).dialect is None:
        raise UsageError(f"There is no SQL dialect for a connection of {type(source).__module__}.")
    logs, sources = (
        [events.name for events in walk.event_tables(document)],
        EventSources.of(options, database),
    )
    for name in logs:
        if getattr(getattr(open_log(name, sources), "relation", None), "database", None) is not database:
            raise UsageError(
                f"The SQL reads the {name} from {database.name}, so name one of its tables for them."
            )
    is_plain = (
        options.table is None and options.query is None and CUSTOMERS in map(str.lower, database.tables)
    )
    others = [*logs, *map(str, sources.given.values())]
    relation = database.choose(CUSTOMERS if is_plain else options.table, options.query, others)
    names = list(dict.fromkeys(find_column(name, relation.names) for name in walk.table_columns(document)))
    names = names or [relation.names[0]]

    def opened(sheet: Any) -> Table:
        return open_batches(sheet, name=relation.name, **sources.reading).read().extended({}, events=sources)

    customers = StoredTable(relation.source, stored_columns(document, opened(relation.read(names)), {}))
    tables = event_tables(document, database.engine, sources, {})
    moment = None if as_of is None else as_of_time(as_of)
    selected = relation.selected(names, CUSTOMERS)
    now, run = (
        as_of_time(as_of),
        to_query(document, database.engine, customers, tables, moment, selected=selected, names=_ADDED),
    )
    table = opened(database.read(run, f"the policy's SQL on {relation.name}", relation.hints(names)))
    if not len(table):
        raise DataError(f"{relation.name} has no rows, so there is nothing to compare.")
    table, policy = checked_table(document, table, now, allow_unseen=allow_unseen), lower_policy(document)
    ours, theirs = choices(policy, table, now), _choices(policy, table)
    is_off = np.zeros(len(table), bool)
    if lottery := Lottery.of(document):
        after = drawn(lottery, ours, table, now)
        for name, chances in after.columns(lottery, ours, _ADDED, walk.actions(document)).items():
            is_off |= ~np.isclose(chances, table.read(Read(name, Kind.NUMBER)).values)
        ours = after.choices
    differing = np.flatnonzero((ours != theirs) | is_off)
    examples = tuple(
        _example(policy, table, row, theirs[row], ours[row]) for row in differing[:_SHOWN].tolist()
    )
    sql = to_query(document, database.engine, customers, tables, moment)
    return Verification(
        relation.name,
        database.dialect,
        sql,
        len(table),
        int(np.count_nonzero(ours)),
        len(differing),
        examples,
    )


def _choices(policy: DecisionList, table: Table) -> NumPyArray:
    """The database's decisions, as indexes into the policy's. One that is no decision is -1."""
    if policy.formula is not None:
        column = table.read(Read(_DECISION, Kind.FLAG))
        return np.where(
            False if column.missing is None else column.missing, -1, column.values.astype(np.int8)
        )
    column = table.read(Read(_DECISION, Kind.TEXT))
    places = [policy.decisions.index(level) if level in policy.decisions else -1 for level in column.levels]
    return np.array([*places, 0]).take(column.values) if places else np.zeros(len(table), int)


def _example(policy: DecisionList, table: Table, row: int, theirs: int, ours: int) -> str:
    def said(choice: int) -> str:
        decision = policy.decisions[choice]
        return (
            "no decision"
            if choice < 0
            else str(decision).lower()
            if isinstance(decision, bool)
            else print_action(decision)
        )

    names = {
        name: name if name in table.summaries else print_name(name)
        for name in table.names
        if not name.startswith(_DECISION)
    }
    cells = {words: table.read(Read(name, None)).cell(row) for name, words in names.items()}
    facts = ", ".join(f"{words} is {'missing' if cell is None else cell}" for words, cell in cells.items())
    return f"SQL gives {said(theirs)}, and targetif {said(ours)}, where {facts}"
