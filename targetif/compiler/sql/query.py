"""Compiles a policy to a whole query, which sums each event table by customer and joins the sums."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date

from sqlglot import exp

from targetif.compiler.added_columns import AddedColumns
from targetif.compiler.checked_form import DecisionList, Operand, Read, Summary, TimeAgo
from targetif.compiler.lower import lower_policy
from targetif.compiler.sql import build
from targetif.compiler.sql.build import Sql
from targetif.compiler.sql.dialects import TEMPLATE, SqlEngine, comment
from targetif.compiler.sql.draws import spelled_id
from targetif.compiler.sql.expression import INDENT, block, decision_sql, draw_of, lottery_columns
from targetif.compiler.sql.moments import Clock
from targetif.compiler.sql.operands import SqlOperand, failures, fetch, formula_sql
from targetif.compiler.sql.storage import StoredColumn
from targetif.compiler.times import MILLION
from targetif.errors import PolicyError
from targetif.grammar import nodes, walk
from targetif.grammar.nodes import Relation, Window
from targetif.grammar.printer import Printer

CUSTOMERS = "customers"
KEY = "targetif_id"
_USUAL = AddedColumns()

_DBT_TABLE = re.compile(r"\{\{ *(?:ref|source)\([\w'\", ]+\) *\}\}")
_FUNCTIONS = {"total": "SUM", "average": "AVG", "largest": "MAX", "last": "MAX", "first": "MIN"}


@dataclass(frozen=True)
class StoredTable:
    """A table that a query reads: its `source` in SQL, and its columns under the policy's names."""

    source: str
    columns: Mapping[str, StoredColumn] = field(default_factory=dict)

    def stored(self, name: str) -> StoredColumn:
        return self.columns.get(name) or StoredColumn(name)


def table_sql(engine: SqlEngine, name: str) -> str:
    """The SQL for a table's name. dbt's `{{ ref('orders') }}` stays as it is."""
    return name if _DBT_TABLE.fullmatch(name) else engine.table(name)


class EventSums:
    """The SQL that sums up one event table by customer. `aliases` names each value in its result."""

    def __init__(
        self,
        document: nodes.Document,
        engine: SqlEngine,
        events: str,
        table: StoredTable,
        as_of: date | None,
        prefix: str = "",
        as_text: bool = False,
    ) -> None:
        self._engine, self._table, self._as_of, self._as_text = engine, table, as_of, as_text
        reads = [
            read for read in lower_policy(document).reads if read.summary and read.summary.events == events
        ]
        self._summaries = {read: read.summary for read in reads if read.summary}
        self.aliases = {
            read: f"{prefix}{own.function}_{at}" for at, (read, own) in enumerate(self._summaries.items(), 1)
        }
        first = next(iter(self._summaries.values()))
        self.id, self._time = table.stored(first.id), table.stored(first.time.column)
        self._clock = Clock(engine, self._column(self._time), self._time, first.time.zone, as_of)
        printer, clauses = Printer(document), walk.decision_clauses(document)
        self._words = {str(clause.operand): printer.operand(clause.operand) for clause in clauses}
        in_rules = {str(clause.operand) for clause in walk.never_clauses(document)}
        guarding = (summary for read, summary in self._summaries.items() if read.column in in_rules)
        self._guarded = {read for summary in guarding for read in (*summary.filtered, summary.value) if read}
        used = (read for summary in self._summaries.values() for read in (*summary.filtered, summary.value))
        self._known = {read: fetch(engine, read, table.columns, as_of) for read in used if read}

    def _column(self, stored: StoredColumn) -> Sql:
        return self._engine.column(stored.name, keeps_case=stored.keeps_case)

    @property
    def key(self) -> str:
        key = self._engine.render(self._column(self.id))
        return _spelled(self._engine, key, self.id) if self._as_text else key

    def operands(self, table: str) -> dict[Operand, SqlOperand]:
        """Each value as a column of the result, whose alias is `table`."""
        return {
            read: SqlOperand(
                self._engine, read, self._time, build.raw(f"{table}.{alias}" if table else alias), self._as_of
            )
            for read, alias in self.aliases.items()
        }

    def conditions(self) -> list[str]:
        """What an event must meet to count at all. The first, if any is needed, fails on a misread cell."""
        faults = [(fault, self._engine.failure(why, self._clock.cell)) for fault, why in self._clock.faults()]
        faults += failures(DecisionList(()), self._known, self._guarded)
        checks = [build.first_of(faults, exp.true())] if faults else []
        windows = [summary.window for summary in self._summaries.values()]
        widest = [
            one for one in windows if one and all(other and one.far.covers(other.far) for other in windows)
        ]
        start = self._clock.within(_bounds(widest[0])[:1]) if widest else []
        return list(map(self._engine.render, [*checks, *start, *self._clock.is_past()]))

    def values(self) -> dict[str, str]:
        """The SQL for each value, by its alias."""
        return {
            self.aliases[read]: self._engine.render(self._sum(own)) for read, own in self._summaries.items()
        }

    def select(self) -> str:
        values = zip(self.aliases, self.values().items(), strict=True)
        lines = [f"{comment(self._words[read.column])}\n{sql} AS {alias}" for read, (alias, sql) in values]
        columns = block([",\n".join([f"{self.key} AS {KEY}", *lines])])
        where = f"\n{INDENT}AND ".join(self.conditions())
        return f"SELECT\n{columns}\nFROM {self._table.source}\nWHERE {where}\nGROUP BY {self.key}"

    def _sum(self, summary: Summary) -> Sql:
        tests = self._clock.within(_bounds(summary.window)) if summary.window else []
        tests += [formula_sql(part, self._known) for part in summary.filter.parts]
        cell = build.number(1) if summary.function == "count" else self._clock.value()
        if summary.value:
            column = self._known[summary.value]
            cell, tests = (
                column.amount() if summary.is_amount else column.distinct(),
                tests + column.is_filled(),
            )
        chosen = build.first_of([(build.all_of(tests), cell)]) if tests else cell
        if summary.function in ("count", "distinct"):
            counted = exp.Distinct(expressions=[chosen]) if summary.value else chosen if tests else exp.Star()
            return exp.Count(this=counted)
        if self._engine.name != "sqlite" or not summary.is_amount:
            return build.call(_FUNCTIONS[summary.function], chosen)
        # One division, so that the result is the float nearest to the exact value.
        whole = self._engine.render(build.call("MAX" if summary.function == "largest" else "SUM", chosen))
        count = f"COUNT({self._engine.render(chosen)}) * " if summary.function == "average" else ""
        return build.raw(f"{whole} / ({count}{MILLION}.0)")


def _joins_as_text(engine: SqlEngine, *ids: StoredColumn) -> bool:
    """Whether ids must be spelled out to match as they do in `apply`: across types, and by letter case."""
    kinds = {column.storage for column in ids}
    return "text" in kinds or (engine.name == "mysql" and None in kinds)


def _spelled(engine: SqlEngine, key: str, column: StoredColumn) -> str:
    form = {"mysql": "CAST({} AS BINARY)", "sqlite": "{} COLLATE BINARY"}.get(engine.name, "{}")
    return form.format(engine.render(spelled_id(engine, build.raw(key), column)))


def _bounds(window: Window) -> list[tuple[Relation, TimeAgo]]:
    ends = zip((">=", "<="), filter(None, (window.far, window.near)), strict=False)
    return [(sign, TimeAgo(end.length, end.unit)) for sign, end in ends]  # type: ignore[misc]


def to_query(
    document: nodes.Document,
    engine: SqlEngine,
    customers: StoredTable,
    events: Mapping[str, StoredTable],
    as_of: date | None = None,
    *,
    selected: str = f"{CUSTOMERS}.*",
    names: AddedColumns = _USUAL,
) -> str:
    """A query that gives the `selected` columns of each customer, her decision, and what any lottery adds."""
    plain: list[Read] = [read for read in lower_policy(document).reads if not read.summary]
    known = {read: fetch(engine, read, customers.columns, as_of, CUSTOMERS) for read in plain}
    steps, joins = [], []
    for declared in walk.event_tables(document):
        own, log = customers.stored(declared.id), events[declared.name]
        as_text = _joins_as_text(engine, own, log.stored(declared.id))
        sums = EventSums(document, engine, declared.name, log, as_of, as_text=as_text)
        alias = f"{declared.name}_summary"
        alias = alias if alias.isascii() else engine.name_of(alias)
        known |= sums.operands(alias)
        steps.append(f"{alias} AS (\n{block([sums.select()])}\n)")
        key = f"{CUSTOMERS}.{engine.name_of(own.name, keeps_case=own.keeps_case)}"
        joins.append(f"LEFT JOIN {alias} ON {alias}.{KEY} = {_spelled(engine, key, own) if as_text else key}")
    draw = draw_of(document, engine, customers.columns, CUSTOMERS)
    added = [f"{decision_sql(document, engine, known, draw)} AS {names.decision}"]
    for name, sql in (lottery_columns(document, engine, known, draw, names, as_of) if draw else {}).items():
        added.append(f"{sql} AS {name if name.isascii() else engine.name_of(name)}")
    columns = block([",\n".join([selected, *added])])
    opening = ["WITH " + ",\n".join(steps)] if steps else []
    query = "\n".join([*opening, f"SELECT\n{columns}", f"FROM {customers.source} AS {CUSTOMERS}", *joins])
    if any(map(TEMPLATE.search, _DBT_TABLE.split(query))):
        raise PolicyError("A name holds `{{`, `{%` or `{#`, which dbt would run as a template. Rename it.")
    return query
