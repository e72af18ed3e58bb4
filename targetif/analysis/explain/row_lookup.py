"""Pick one customer out of a table."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np

from targetif.analysis.explain.explanation import Explanation, explain, one_today
from targetif.analysis.explain.hindsight import refuse_hindsight
from targetif.compiler.as_of import AsOf, as_of_time
from targetif.compiler.checked_form import Read
from targetif.compiler.column_kinds import find_column
from targetif.compiler.lower import lower_policy
from targetif.errors import DataError, PolicyError, UsageError
from targetif.grammar.nodes import ColumnRef, Compare, CompareDate, Condition, Document, Flag, Missing, OneOf
from targetif.grammar.parser import parse_condition
from targetif.option_names import option
from targetif.runtime.checked import checked_table
from targetif.runtime.events.ids import Ids
from targetif.runtime.mask import condition_mask, policy_columns
from targetif.runtime.moments import as_time, times_of
from targetif.runtime.program import with_one_today
from targetif.tables.table import Table
from targetif.words import counted

_ROWS_SHOWN = 5


def find_row(table: Table, where: Sequence[tuple[str, str]]) -> int:
    """The number, from 1, of the row that matches all (column, value) pairs. Exactly one must match."""
    matches = np.ones(len(table), dtype=bool)
    for column, value in where:
        matches &= _matching(table, find_column(column, table.names), value)
    rows = (np.flatnonzero(matches) + 1).tolist()
    asked = " and ".join(f"{column}={value}" for column, value in where)
    if not rows:
        raise DataError(f"No row has {asked}.")
    if len(rows) > 1:
        some = ", ".join(map(str, rows[:_ROWS_SHOWN])) + (", ..." if len(rows) > _ROWS_SHOWN else "")
        advice = f"Pick one with {option('row')}, or add a {option('where')}."
        raise UsageError(f"{len(rows):,} rows have {asked} (rows {some}). {advice}")
    return int(rows[0])


def explain_row(
    document: Document, table: Table, number: int, *, as_of: AsOf = None, allow_unseen: bool = False
) -> Explanation:
    """Explain the decision that `apply` makes for one row, counted from 1."""
    if not 1 <= number <= len(table):
        rows = counted(len(table), "row")
        raise UsageError(f"There is no row {number}. The table has {rows}, counted from 1.")
    moment = as_of_time(as_of)
    table = checked_table(document, table, moment, allow_unseen=allow_unseen)
    cells = {column.name: column.cell(number - 1) for column in policy_columns(document, table).values()}
    for draw in document.draws[:1]:
        ids = Ids(table, draw.id, "this table")
        cells.setdefault(ids.name, ids.spelled(np.array([number - 1]))[0].as_py())
    if timed := lower_policy(document).in_hours:
        row = table.take(np.array([number - 1]))
        cells |= {find_column(read.column, table.names): _time(row, read) for read in timed}
        refuse_hindsight(document, cells, moment)
        return explain(document, cells, as_of=moment)

    def today_for(read: Read) -> date:
        column = table.read(read).take(np.array([number - 1]))
        moved, today = with_one_today(column, moment, read.zone)
        return today + timedelta(int(column.values[0] - moved.values[0]) if moved is not column else 0)

    refuse_hindsight(document, cells, moment, today_for)
    return explain(document, cells, as_of=one_today(document, moment, today_for))


def _time(row: Table, read: Read) -> datetime | None:
    """The time in a table of one row. An instant is in UTC."""
    own = times_of(row, read)
    if own.missing is not None:
        return None
    return as_time(own.ticks[0]).replace(tzinfo=None if own.zone is None else UTC)


def _matching(table: Table, column: str, value: str) -> Any:
    """A mask of the rows where `column` equals `value`. Text is tried first, so id 007 is not id 7."""
    operand = ColumnRef(column)
    options: list[Condition] = [OneOf(operand, (value,), exact=True), OneOf(operand, (value,))]
    with suppress(PolicyError):
        match typed := parse_condition(f"cell is {value.strip() or 'missing'}"):
            case Compare(relation="=") | CompareDate(relation="=") | Flag() | Missing():
                options.append(replace(typed, operand=operand))
    for reading in options:
        with suppress(DataError):
            if (matches := condition_mask(reading, table)).any():
                return matches
    return False
