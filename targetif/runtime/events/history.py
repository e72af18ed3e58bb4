"""Adding to a table of customers the values that a policy reads from their events."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from os import PathLike
from pathlib import Path

import numpy as np

from targetif.compiler.as_of import AsOf, as_of_time
from targetif.compiler.checked_form import Read, Summary
from targetif.compiler.lower import Lowering, lower_policy
from targetif.errors import DataError, UsageError
from targetif.grammar import nodes, walk
from targetif.option_names import is_command, option
from targetif.progress import stage
from targetif.runtime.events.census import LogCensus
from targetif.runtime.events.ids import Customers, Ids
from targetif.runtime.events.log_safeguards import LogSafeguards
from targetif.runtime.events.logs import EventLog, file_log
from targetif.runtime.events.repeats import may_repeat, refuse_order_totals, refuse_repeats, sampled
from targetif.runtime.events.sums import Sums
from targetif.runtime.moments import DAY, DecisionTimes, Times, mixed_zones, times_of
from targetif.tables.column import EPOCH, Column, NumPyArray
from targetif.tables.databases.connections import is_database, is_url, split_table
from targetif.tables.options import EventSources
from targetif.tables.table import Table

_MANY = 100
_EARLIEST, _LATEST = ((day.toordinal() - EPOCH) * DAY for day in (date.min, date.max))


def open_log(name: str, sources: EventSources) -> EventLog:
    """The log that a policy calls `name`. After a database, `#TABLE` names a table of another name."""
    source, database, table = sources.source(name), sources.home, name
    if source is None and database is None:
        example = option("events", f"{name}=FILE" if is_command() else {name: f"{name}.csv"})
        raise UsageError(f"The policy reads her {name}. Say where they are, with {example}.")
    is_named = isinstance(source, str) and not is_url(source) and not Path(source.partition("#")[0]).exists()
    if database is not None and is_named and "/" not in source:
        table = source
    elif source is not None:
        place, own = split_table(str(source)) if isinstance(source, str | PathLike) else (source, "")
        if not is_database(place):
            return file_log(name, source, sources.reading)
        from targetif.tables.databases.database import Database

        database, table = Database(place), own or name
    from targetif.runtime.events.database_log import DatabaseLog

    return DatabaseLog(name, database.beside(table), sources.reading)


class History:
    """Works out values from the events of a table's customers, as of a moment or of each row's own.

    Unless `checking` is off, it stops on what would stop `apply`. `complete` vouches that no events are
    missing. `notes` gathers what a user should be told.
    """

    def __init__(
        self,
        table: Table,
        as_of: AsOf,
        *,
        checking: bool = True,
        allow_unseen: bool = False,
        complete: bool = False,
    ) -> None:
        self.table, self._as_of, self.notes = table, as_of_time(as_of), list[str]()
        self._is_strict = checking and not allow_unseen
        self._allow_unseen, self._is_complete = allow_unseen, complete
        self.blank_amounts = Counter[str]()  # Among the events that an outcome adds up, by column.
        self._logs: dict[str, EventLog] = {}
        self._customers: dict[str, Customers] = {}

    def log(self, name: str) -> EventLog:
        if name not in self._logs:
            self._logs[name] = open_log(name, self.table.events)
        return self._logs[name]

    def customers(self, key: str) -> Customers:
        if key not in self._customers:
            self._customers[key] = Customers(self.table, key)
        return self._customers[key]

    def columns(self, document: nodes.Document, operands: list[nodes.Aggregate]) -> dict[str, Column]:
        """The values of `operands`, by name, under the statements of `document`. Each log is read once."""
        lowering, found = Lowering.of(document), dict[str, Column]()
        for events in dict.fromkeys(operand.events for operand in operands):
            own = [operand for operand in operands if operand.events == events]
            summaries = {
                operand.name: summary for operand in own if (summary := lowering.aggregate(operand).summary)
            }
            found |= self._summed(self.log(events), summaries, LogSafeguards(document, own, self._as_of))
        return {operand.name: found[operand.name] for operand in operands}

    def decided(self, log: EventLog, time: Read, zoned: bool) -> DecisionTimes:
        return DecisionTimes.of(self.table, self._as_of, f"{log.name}.{time.column}", time.zone, zoned)

    def _summed(
        self, log: EventLog, summaries: Mapping[str, Summary], safeguards: LogSafeguards
    ) -> dict[str, Column]:
        wanted = list(summaries.values())
        key, time, customers = log.column(wanted[0].id), wanted[0].time, self.customers(wanted[0].id)
        with stage(f"Summing the {log.name}", log.rows) as advance:
            with _naming(log):
                zoned = times_of(head := log.head(log.columns_of(wanted)), time).zone is not None
            decided = self.decided(log, time, zoned)
            sums = Sums(summaries, customers.rows, decided)
            census = LogCensus(log.name, customers, decided, sums.closing)
            chosen, sample = np.append(sampled(customers.rows), False), list[NumPyArray]()
            for batch in filter(lambda batch: len(batch.table), log.batches(wanted, sums.edges)):
                ids = Ids(batch.table, key, log.name)
                rows = customers.find(ids, log.name)
                census.name_strangers(ids, rows)
                with _naming(log):
                    last = times_of(batch.table, time)
                    first = times_of(batch.table, replace(time, column=batch.first)) if batch.first else last
                    _refuse_unusable(last, rows, ids, time, zoned, any(one.in_hours for one in wanted))
                    sums.add(batch, rows, last.ticks, first.ticks)
                    safeguards.add(batch.table)
                dated = slice(None) if last.missing is None else ~last.missing
                counts = None if batch.counts is None else batch.counts[dated]
                census.add(rows[dated], counts, last.ticks[dated], first.ticks[dated])
                kept = np.flatnonzero(chosen.take(rows))
                sample.append(np.array([last.ticks[kept], rows[kept]]))
                advance(len(rows))
        with _naming(log):
            notes = safeguards.enforce(head, allow_unseen=not self._is_strict)
        if not self._allow_unseen:
            census.stop_on_few_matches()
        if self._is_strict:
            census.stop_if_empty(sums.filled)
        if safeguards.has_rules and time.zone is None:
            census.stop_on_clock_ahead()
        census.stop_on_open_window()
        if not self._is_complete:
            census.stop_on_early_end()
            census.stop_on_gap()
        if not (self._allow_unseen or self._is_complete):
            census.stop_if_cut()
        ticks, owners = np.hstack([np.zeros((2, 0), np.int64), *sample])
        if census.matched and (log.is_summed or may_repeat(log, key, ticks, owners)):
            refuse_repeats(log, customers, key, time)
        for name in dict.fromkeys(
            one.value.column for one in wanted if one.value and one.function == "total"
        ):
            refuse_order_totals(log, customers, key, time, name)
        self.blank_amounts += sums.blank_amounts
        self.notes += (f"In {log.name}: {note}" for note in (*log.notes, *notes))
        self.notes += census.notes(
            sums.starts, sums.filled, ticks[: 0 if log.is_summed else None], has_rules=safeguards.has_rules
        )
        return sums.columns()


def _refuse_unusable(
    times: Times, rows: NumPyArray, ids: Ids, time: Read, zoned: bool, in_hours: bool
) -> None:
    """Raise for a customer's event with no time, and for times that cannot be set against a decision's."""
    if times.missing is not None and len(undated := np.flatnonzero(times.missing & (rows >= 0))):
        raise DataError(
            f'An event of the customer "{ids.spelled(undated[:1])[0].as_py()}" has no time in '
            f"`{time.column}`, so it may have come before the decision or after it. Give every event a "
            "time, or leave such events out."
        )
    if times.missing is not None and times.missing.all():
        return
    if not _EARLIEST < times.ticks.min() <= times.ticks.max() < _LATEST:
        raise DataError(
            f"`{time.column}` holds a time that is infinite, or thousands of years off. Correct it."
        )
    if (times.zone is not None) != zoned:
        raise mixed_zones(time.column, "")
    if times.zone not in (None, "UTC") and not time.zone:
        zone = times.zone if "/" in (times.zone or "") else "America/Chicago"
        raise DataError(
            f"The times in `{time.column}` are not in UTC, so the policy must say where its days start, as "
            f'in `Count days in "{zone}".`'
        )
    if in_hours and not times.has_clock:
        raise DataError(f"`{time.column}` has no times of day, so these events cannot be counted in hours.")
    is_misdated = times.zone == "UTC" and time.zone not in (None, "UTC") and len(rows) >= _MANY
    if is_misdated and not (times.ticks % DAY).any():
        raise DataError(
            f"Every time in `{time.column}` is midnight in UTC, so they seem to be plain dates, which "
            f"{time.zone} would shift. Store them as dates."
        )


@contextmanager
def _naming(log: EventLog) -> Iterator[None]:
    """Make an error about a column or a cell say which log it is in."""
    try:
        yield
    except DataError as error:
        raise DataError(f"In {log.name}: {str(error).removeprefix(f'In {log.name}: ')}") from None


def aggregates(document: nodes.Document) -> list[nodes.Aggregate]:
    """The values from events that a policy's decision depends on, each once."""
    operands = (clause.operand for clause in walk.decision_clauses(document))
    return list(
        {operand.name: operand for operand in operands if isinstance(operand, nodes.Aggregate)}.values()
    )


def with_history(
    document: nodes.Document, table: Table, as_of: date, *, checking: bool = True, allow_unseen: bool = False
) -> tuple[Table, list[str]]:
    """The table with a column for each value that a policy reads from events, and any notes on those."""
    summaries = lower_policy(document).summaries
    lacking = {name: summary for name, summary in summaries.items() if table.summaries.get(name) != summary}
    if not lacking:
        return table, []
    for name in lacking.keys() & set(walk.table_columns(document)):
        raise DataError(f"`{name}` is both a column and a value from events. Rename the column.")
    history = History(table, as_of, checking=checking, allow_unseen=allow_unseen)
    columns = history.columns(
        document, [operand for operand in aggregates(document) if operand.name in lacking]
    )
    return table.extended(columns, summaries={**table.summaries, **lacking}), history.notes
