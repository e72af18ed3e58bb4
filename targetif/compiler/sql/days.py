"""Calendar days in SQL. An instant's day, and today, are taken in one zone, which is never the session's.

A column that is said to hold timestamps may or may not keep a zone, so the engine is asked which. The
exception is Spark, whose timestamps have no zone but the session's unless the policy names one.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from sqlglot import exp

from targetif.compiler.as_of import as_of_day
from targetif.compiler.checked_form import TimeAgo
from targetif.compiler.sql import build
from targetif.compiler.sql.build import Sql
from targetif.compiler.sql.dialects import SqlEngine
from targetif.compiler.sql.storage import StoredColumn, type_option
from targetif.compiler.sql.texts import trimmed
from targetif.errors import PolicyError, UsageError
from targetif.option_names import option

_ISO_LENGTH = len("2024-01-31")
_SECONDS_A_DAY = 86_400
_UTC_ENDINGS = ("%Z", "%UTC", "%GMT", "%+00", "%+0000", "%+00:00")
_ZONE_ENDINGS = ("%Z", "%UTC", "%GMT", "%+%", "%-%")


@dataclass(frozen=True)
class Days:
    """Builds the SQL for a column's days. With no `as_of`, today is the day on which the query runs."""

    engine: SqlEngine
    cell: Sql
    stored: StoredColumn
    policy_zone: str | None
    as_of: date | None

    @property
    def _zone(self) -> str | None:
        zone = self.policy_zone or self.stored.zone
        # PostgreSQL reads an offset such as +05:30 with the opposite sign.
        if zone and not zone[0].isalpha() and self.engine.name != "sqlite":
            raise PolicyError(
                f"`{self.stored.name}` holds timestamps at the offset {zone}, whose days SQL cannot give "
                'reliably. Name their zone in the policy, as in `Count days in "Asia/Kolkata".`'
            )
        return zone

    @property
    def may_be_text(self) -> bool:
        return self.stored.storage in ("text", "written") or self.engine.name == "sqlite"

    @property
    def _may_be_instant(self) -> bool:
        has_zones = self.engine.name != "sqlite" and (self.engine.name != "spark" or self._zone is not None)
        is_known_not = self.stored.certain and not self.stored.zoned
        return has_zones and self.stored.storage in ("timestamp", "written") and not is_known_not

    def day(self) -> Sql:
        """The cell's calendar day, or NULL for a blank."""
        engine, cell = self.engine, self.cell
        if self.stored.storage is None:
            raise needs_type(self.stored, "as a date, as a timestamp, or as text", "date")
        if self._may_be_instant and self.stored.certain and engine.name != "mysql":
            return self._day_in_zone(cell)
        instants = [self._is_instant()] if self._may_be_instant else []
        if self.policy_zone and self.may_be_text and engine.reads_offsets:
            instants.append(self._ends_in(_ZONE_ENDINGS))
        ways = [(build.any_of(instants), self._day_in_zone(cell))] if instants else []
        if self.stored.storage == "written" and engine.name == "postgres":
            # How it prints a date depends on the session's DateStyle.
            has_no_zone = engine.has_type(cell, ["date", "timestamp without time zone"])
            ways.append((has_no_zone, build.cast(cell, "date")))
        plain = cell.copy() if self.stored.storage == "date" else build.cast(cell, "date")
        day = build.first_of(ways, self._day_of_text() if self.may_be_text else plain)
        if engine.name == "mysql" and self.stored.storage != "text":
            # Its 0000-00-00 is a blank.
            is_filled = build.compared(build.call("DAYOFMONTH", cell), ">", build.number(0))
            return build.first_of([(is_filled, day)])
        return day

    def limit(self, limit: date | TimeAgo) -> Sql:
        if isinstance(limit, TimeAgo):
            if self.as_of is None:
                return self._before_today(limit)
            named = zone if (zone := self._zone) and zone[0].isalpha() else None
            limit = limit.on(as_of_day(self.as_of, named))
        written = build.string(limit.isoformat())
        return written if self.engine.name == "sqlite" else build.cast(written, "date")

    def faults(self, *, counts_back: bool) -> Iterator[tuple[Sql, str]]:
        """SQL conditions under which a time zone would silently give a wrong day, each with its error."""
        zone, name, needs_today = self._zone, self.stored.name, counts_back and self.as_of is None
        converts = zone not in (None, "UTC") and (needs_today or self._may_be_instant)
        if self.engine.name == "mysql" and converts:
            unknown = build.is_null(self._converted(build.call("UTC_TIMESTAMP")))
            yield unknown, f"The server does not know the zone {zone}. Load it with mysql_tzinfo_to_sql."
        unconverted = self.policy_zone and not self.engine.reads_offsets
        may_name_zone = self.may_be_text and self.stored.storage != "date"
        if may_name_zone and (unconverted or (needs_today and zone is None)):
            zoned = [self._ends_in(_ZONE_ENDINGS)]
            zoned += [build.negated(self._ends_in(_UTC_ENDINGS))] if zone == "UTC" else []
            zoned += [build.negated(self._is_instant())] if self._may_be_instant else []
            can_read = self.engine.reads_offsets
            fix = "Add Count days in to the policy" if can_read else "Store its days as dates"
            yield build.all_of(zoned), f"{name} holds text that names a time zone. {fix}."

    def names_zone(self) -> Sql:
        """SQL that is true if the cell is an instant, or text that ends in a zone."""
        ways = [self._is_instant()] if self.engine.name != "sqlite" and self.stored.storage != "text" else []
        return build.any_of([*ways, *([self._ends_in(_ZONE_ENDINGS)] if self.may_be_text else [])])

    def _is_instant(self) -> Sql:
        return self.engine.has_type(self.cell, self.engine.instant_types)

    def _text_from(self, start: int, *length: int) -> Sql:
        text = trimmed(self.engine, build.as_text(self.cell))
        return build.call("SUBSTR", text, *map(build.number, (start, *length)))

    def _ends_in(self, endings: tuple[str, ...]) -> Sql:
        time = exp.Upper(this=self._text_from(_ISO_LENGTH + 1))
        return build.any_of([exp.Like(this=time.copy(), expression=build.string(end)) for end in endings])

    def _day_of_text(self) -> Sql:
        day = self._text_from(1, _ISO_LENGTH)
        if self.engine.name == "sqlite":
            return build.call("DATE", day)
        dashed = build.compared(self._text_from(5, 1), "=", build.string("-"))
        filled = build.negated(build.one_of(day, [build.string("0000-00-00")]))
        return build.first_of([(build.all_of([dashed, filled]), build.cast(day, "date"))])

    def _day_in_zone(self, moment: Sql) -> Sql:
        name, named = self.engine.name, self.engine.string(self._zone or "UTC")
        if name == "mysql":
            seconds = build.call("FLOOR", build.call("UNIX_TIMESTAMP", moment))
            epoch = build.string("1970-01-01 00:00:00")
            since = build.call("TIMESTAMPADD", exp.Var(this="SECOND"), seconds, epoch)
            return build.cast(self._converted(since), "date")
        is_instant = isinstance(moment, exp.CurrentTimestamp) or (
            self.stored.certain and not self.may_be_text
        )
        instant = moment.copy() if is_instant else build.cast(moment, "timestamptz")
        if name in ("duckdb", "postgres"):
            return build.cast(exp.AtTimeZone(this=instant, zone=named), "date")
        if name == "bigquery":
            return build.call("DATE", instant, named)
        if name == "snowflake":
            return build.cast(build.call("CONVERT_TIMEZONE", named, instant), "date")
        # Spark's CONVERT_TIMEZONE goes by the session's clock, on which an hour each autumn comes twice.
        seconds = build.call("UNIX_SECONDS", build.call("FROM_UTC_TIMESTAMP", instant, named))
        count = build.call("FLOOR", exp.Div(this=seconds, expression=build.number(_SECONDS_A_DAY)))
        return build.call("DATE_FROM_UNIX_DATE", build.cast(count, "int"))

    def _converted(self, in_utc: Sql) -> Sql:
        """MySQL's SQL to convert a UTC time to the zone. UTC skips it, as zones may not be loaded."""
        if self._zone in (None, "UTC"):
            return in_utc
        return build.call("CONVERT_TZ", in_utc, build.string("+00:00"), self.engine.string(self._zone))

    def _before_today(self, limit: TimeAgo) -> Sql:
        name, zone, length = self.engine.name, self._zone, limit.length
        months = 0 if limit.unit == "day" else length * (12 if limit.unit == "year" else 1)
        if name == "sqlite":
            if zone not in (None, "UTC"):
                raise PolicyError(
                    f"SQLite has no time zones, so it cannot tell the day in {zone}. "
                    f"Give {option('as_of')}, and compile again for each run."
                )
            now = "now", *([] if zone else ["localtime"])
            # It has 31 April run on into May, so the month's last day is the limit.
            steps = [(f"-{months} months",), ("start of month", f"{1 - months} months", "-1 day")]
            days = [
                build.call("DATE", *map(build.string, (*now, *step)))
                for step in (steps if months else [(f"-{length} days",)])
            ]
            return build.call("MIN", *days) if months else days[0]
        if name == "mysql":
            in_zone = build.cast(self._converted(build.call("UTC_TIMESTAMP")), "date")
        else:
            in_zone = self._day_in_zone(exp.CurrentTimestamp())
        ways = [(self._is_instant(), in_zone)] if self._may_be_instant else []
        today, count = in_zone if zone else build.first_of(ways, exp.CurrentDate()), build.number(length)
        if not length:
            return today
        if months:
            return _months_before(name, today, months)
        if name in ("mysql", "spark"):
            return build.call("SUBDATE" if name == "mysql" else "DATE_SUB", today, count)
        return exp.Sub(this=today, expression=count)


def _months_before(engine: str, day: Sql, months: int) -> Sql:
    """A day so many months earlier. Snowflake's ADD_MONTHS would keep a month's last day the last."""
    if engine == "spark":
        return build.call("ADD_MONTHS", day, build.number(-months))
    if engine == "snowflake":
        return build.call("DATEADD", build.raw("MONTH"), build.number(-months), day)
    if engine in ("mysql", "bigquery"):
        return build.call("DATE_SUB", day, build.raw(f"INTERVAL {months} MONTH"))
    return build.cast(exp.Sub(this=day, expression=build.raw(f"INTERVAL '{months} months'")), "date")


def needs_type(stored: StoredColumn, ways: str, example: str) -> UsageError:
    return UsageError(
        f"The SQL for `{stored.name}` depends on whether it is stored {ways}. "
        f"Give a sample of the table with {option('data')}, "
        f"or say so with {type_option(stored.name, example)}."
    )
