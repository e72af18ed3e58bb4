"""Exact times in SQL. A cell is compared as it is stored, with limits worked out on its own clock."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from decimal import Decimal

from sqlglot import exp

from targetif.compiler import times
from targetif.compiler.checked_form import Limit, TimeAgo
from targetif.compiler.column_kinds import Kind
from targetif.compiler.sql import build
from targetif.compiler.sql.build import Sql
from targetif.compiler.sql.days import Days
from targetif.compiler.sql.dialects import SqlEngine
from targetif.compiler.sql.storage import StoredColumn
from targetif.compiler.sql.texts import trimmed
from targetif.errors import PolicyError
from targetif.grammar.nodes import Relation

_EPOCH = datetime(1970, 1, 1)
# Each engine's types for times without a zone and with one, and its present time on the session's clock.
_TYPES = {
    "bigquery": ("DATETIME", "TIMESTAMP", "CURRENT_DATETIME()"),
    "snowflake": ("TIMESTAMP_NTZ", "TIMESTAMP_TZ", "CAST(CURRENT_TIMESTAMP() AS TIMESTAMP_NTZ)"),
    "spark": ("TIMESTAMP_NTZ", "TIMESTAMP_LTZ", "LOCALTIMESTAMP()"),
    "mysql": ("DATETIME(6)", "", "NOW(6)"),
    "postgres": ("TIMESTAMP", "TIMESTAMPTZ", "LOCALTIMESTAMP"),
    "duckdb": ("TIMESTAMP", "TIMESTAMPTZ", "LOCALTIMESTAMP"),
}
_NOW_IN_ZONE = {
    "bigquery": "CURRENT_DATETIME({zone})",
    "snowflake": "CAST(CONVERT_TIMEZONE({zone}, CURRENT_TIMESTAMP()) AS TIMESTAMP_NTZ)",
    "spark": "CONVERT_TIMEZONE({zone}, LOCALTIMESTAMP())",
    "mysql": "CONVERT_TZ(UTC_TIMESTAMP(6), '+00:00', {zone})",
}
_START_IN_ZONE = {
    "bigquery": "TIMESTAMP({day}, {zone})",
    "snowflake": "TIMESTAMP_TZ_FROM_PARTS(YEAR({day}), MONTH({day}), DAY({day}), 0, 0, 0, 0, {zone})",
    "spark": "MAKE_TIMESTAMP_LTZ(YEAR({day}), MONTH({day}), DAY({day}), 0, 0, 0, {zone})",
    "mysql": "TIMESTAMPDIFF(SECOND, '1970-01-01', CONVERT_TZ({day}, {zone}, '+00:00'))",
}


@dataclass(frozen=True)
class Clock:
    """Builds the SQL that compares a column of times. With no `as_of`, it counts from when the query runs.

    Instants are taken as Unix times in MySQL, which would compare them on the session's clock. SQLite's are
    Julian days. With `is_value`, the cell already has that form.
    """

    engine: SqlEngine
    cell: Sql
    stored: StoredColumn
    policy_zone: str | None
    as_of: date | None
    is_value: bool = False

    @property
    def _zone(self) -> str | None:
        return self.policy_zone or (self.stored.zone or "UTC" if self.stored.zoned else None)

    @property
    def _days(self) -> Days:
        return Days(
            self.engine, self.cell, StoredColumn(self.stored.name, Kind.DATE, "date"), self._zone, None
        )

    @property
    def _now(self) -> datetime:
        return self._moment(self.as_of)

    def _moment(self, as_of: date | None) -> datetime:
        try:
            zone = self.policy_zone or (self._zone if self._zone != "UTC" else None)
            return times.decision_time(self.stored.name, as_of, zone, self.stored.zoned)
        except ValueError as error:
            raise PolicyError(str(error)) from None

    def value(self) -> Sql:
        """The cell, in the form that limits have."""
        name, cell = self.engine.name, self.cell.copy()
        if self.is_value:
            return cell
        if name == "sqlite":
            return build.call("JULIANDAY", cell)
        if self.stored.storage == "text":
            if name == "mysql" and self.stored.zoned:
                raise PolicyError(
                    f"MySQL cannot read the zones in the text of `{self.stored.name}`. Convert it."
                )
            text = trimmed(self.engine, cell)
            # MySQL casts an empty text to NULL, and reads only the year from what NULLIF gives.
            return self._cast(text if name == "mysql" else build.call("NULLIF", text, build.string("")))
        return build.call("UNIX_TIMESTAMP", cell) if name == "mysql" and self.stored.zoned else cell

    def within(self, bounds: Sequence[tuple[Relation, Limit]]) -> list[Sql]:
        """The comparisons that hold if the cell's day, or its time for limits in hours, meets `bounds`."""
        parts = []
        for relation, limit in bounds:
            assert not isinstance(limit, Decimal)
            if isinstance(limit, TimeAgo) and limit.unit == "hour":
                if self.stored.storage == "date":
                    raise PolicyError(f"`{self.stored.name}` is counted in hours, but has no times of day.")
                parts.append(build.compared(self.value(), relation, self._hours_ago(limit.length)))
                continue
            if relation in (">", ">=", "="):
                parts.append(build.compared(self.value(), ">=", self._start(limit, after=relation == ">")))
            if relation in ("<", "<=", "="):
                parts.append(build.compared(self.value(), "<", self._start(limit, after=relation != "<")))
        return parts

    def is_past(self) -> list[Sql]:
        """The comparisons that hold if an event came before the moment of decision."""
        parts = [build.compared(self.value(), "<", self._hours_ago(0))]
        if self.as_of is not None and times.ticks(now := self._now) != times.midnight(now.date(), now):
            parts.append(build.compared(self.value(), "<>", self._start(TimeAgo(0))))
        return parts

    def faults(self) -> Iterator[tuple[Sql, str]]:
        """SQL conditions under which a cell is on another clock than its limits, each with its error."""
        days, name = Days(self.engine, self.cell, self.stored, None, None), self.stored.name
        if self.engine.name == "mysql" and self.as_of is None:
            yield from replace(self._days, as_of=None).faults(counts_back=True)
        if self.stored.certain or self.is_value or self.stored.storage == "date":
            return
        if self.stored.zoned:
            unzoned = build.all_of(
                [build.negated(build.is_null(self.cell)), build.negated(days.names_zone())]
            )
            yield unzoned, f"{name} has no time zone. Compile again with the database's types."
        else:
            yield days.names_zone(), f"{name} has a time zone. Compile again with the database's types."

    def _cast(self, text: Sql) -> Sql:
        return build.raw(f"CAST({self.engine.render(text)} AS {_TYPES[self.engine.name][self.stored.zoned]})")

    def _fixed(self, ticks: int) -> Sql:
        moment = _EPOCH + timedelta(microseconds=max(ticks, times.ticks(datetime.min)))
        if self.engine.name == "sqlite":
            return build.call("JULIANDAY", build.string(str(moment)))
        if self.engine.name == "mysql" and self.stored.zoned:
            return build.number(f"{Decimal(ticks).scaleb(-6).normalize():f}")
        return self._cast(build.string(f"{moment}{'+00:00' if self.stored.zoned else ''}"))

    def _start(self, limit: date | TimeAgo, *, after: bool = False) -> Sql:
        """The start of a day, or of the day `after` it."""
        name = self.engine.name
        if self.as_of is not None or isinstance(limit, date):
            day = limit if isinstance(limit, date) else limit.on(self._now.date())
            return self._fixed(times.midnight(day, self._moment(day)) if not after else self._end(day))
        written = self.engine.render(self._days.limit(limit))
        if after:
            forms = {"sqlite": "DATE({}, '+1 day')", "mysql": "ADDDATE({}, 1)", "spark": "DATE_ADD({}, 1)"}
            written = forms.get(name, "{} + 1").format(written)
        if name == "sqlite":
            written = f"JULIANDAY({written})"
        elif self.stored.zoned:
            form = _START_IN_ZONE.get(name, "CAST({day} AS TIMESTAMP) AT TIME ZONE {zone}")
            written = form.format(day=written, zone=self._zone_text())
        return self._once(written)

    def _end(self, day: date) -> int:
        if day == date.max:
            return times.ticks(datetime.max)
        return times.midnight(day + timedelta(1), self._moment(day))

    def _hours_ago(self, hours: int) -> Sql:
        name, zone = self.engine.name, self._zone
        if self.as_of is not None:
            return self._fixed(times.ticks(self._now) - hours * times.HOUR)
        if name == "sqlite":
            self._days.limit(TimeAgo(0))  # It refuses a zone that SQLite does not know.
            steps = "now", *([] if zone else ["localtime"]), *([f"-{hours} hours"] if hours else [])
            return build.call("JULIANDAY", *map(build.string, steps))
        if name == "mysql" and self.stored.zoned:
            now = "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) * 0.000001"
            return build.raw(f"{now} - {3600 * hours}" if hours else now)
        if self.stored.zoned:
            now = self.engine.render(exp.CurrentTimestamp())
        elif zone:
            now = _NOW_IN_ZONE.get(name, "(CURRENT_TIMESTAMP AT TIME ZONE {zone})").format(
                zone=self._zone_text()
            )
        else:
            now = _TYPES[name][2]
        span = f"{hours} HOUR" if name in ("mysql", "bigquery") else f"'{hours} hours'"
        return self._once(f"{now} - INTERVAL {span}" if hours else now)

    def _zone_text(self) -> str:
        is_utc = self.engine.name == "mysql" and self._zone == "UTC"  # Its zone tables may not be loaded.
        return self.engine.render(self.engine.string("+00:00" if is_utc else str(self._zone)))

    def _once(self, limit: str) -> Sql:
        """A limit that PostgreSQL works out once. Without a subquery, it would do so for every row."""
        is_plain = limit.isidentifier() or self.engine.name != "postgres"
        return build.raw(limit if is_plain else f"(SELECT {limit})")


def decided_at(engine: SqlEngine, zone: str | None, as_of: date | None) -> str:
    """The moment of decision: a day, a time as text, or the present on the zone's or session's clock."""
    if isinstance(as_of, datetime):
        return engine.render(build.string(as_of.isoformat(" ")))
    if as_of is not None:
        return f"CAST('{as_of}' AS DATE)"
    if zone is None:
        return _TYPES[engine.name][2]
    form = _NOW_IN_ZONE.get(engine.name, "(CURRENT_TIMESTAMP AT TIME ZONE {zone})")
    return form.format(zone=engine.render(engine.string(zone)))
