"""Calendar days in SQL."""

from datetime import date

from sqlglot import exp

from targetif.compiler.lower import DaysAgo
from targetif.compiler.sql.dialects import Engine, Sql, as_text, call, cast, compared
from targetif.compiler.sql.storage import Stored
from targetif.compiler.sql.texts import trimmed
from targetif.errors import PolicyError, UsageError

_ISO_LENGTH = len("2024-01-31")
_SECONDS_A_DAY = 86_400


def day_of(engine: Engine, cell: Sql, stored: Stored) -> Sql:
    """The cell's calendar day in its own time zone, or NULL for a blank."""
    if stored.storage is None:
        raise needs_type(stored, "as a date, as a timestamp in some zone, or as text", "date")
    if stored.storage == "text" or engine.name == "sqlite":
        text = trimmed(engine, as_text(cell))
        day = call("SUBSTR", text, exp.Literal.number(1), exp.Literal.number(_ISO_LENGTH))
        if engine.name == "sqlite":
            return call("DATE", day)
        fifth = call("SUBSTR", text, exp.Literal.number(5), exp.Literal.number(1))
        return exp.Case(
            ifs=[exp.If(this=compared(fifth, "=", exp.Literal.string("-")), true=cast(day, "date"))]
        )
    if stored.storage == "date":
        return cell
    if stored.zone is None:
        return cast(cell, "date")
    zone = engine.string(stored.zone)
    # PostgreSQL reads an offset such as +05:30 with the opposite sign.
    if stored.zone[0].isalpha():
        if engine.name in ("duckdb", "postgres"):
            return cast(exp.AtTimeZone(this=cell.copy(), zone=zone), "date")
        if engine.name == "bigquery":
            return call("DATE", cell, zone)
        if engine.name == "snowflake":
            return cast(call("CONVERT_TIMEZONE", zone, cell), "date")
        if engine.name == "spark":
            # Its CONVERT_TIMEZONE goes by the session's clock, on which an hour each autumn comes twice.
            seconds = call("UNIX_SECONDS", call("FROM_UTC_TIMESTAMP", cell, zone))
            count = call("FLOOR", exp.Div(this=seconds, expression=exp.Literal.number(_SECONDS_A_DAY)))
            return call("DATE_FROM_UNIX_DATE", cast(count, "int"))
    raise PolicyError(
        f"`{stored.name}` holds timestamps in the zone {stored.zone}, whose days {engine.name} cannot "
        f"give reliably. Store the local day in a date column, and give --type {stored.name}=date."
    )


def day_literal(engine: Engine, limit: date | DaysAgo, as_of: date | None) -> Sql:
    """Without an as-of day, days count back from the day on which the query runs."""
    if isinstance(limit, DaysAgo):
        if as_of is None:
            return _before_today(engine, limit.days)
        limit = limit.on(as_of)
    written = exp.Literal.string(limit.isoformat())
    return written if engine.name == "sqlite" else cast(written, "date")


def _before_today(engine: Engine, days: int) -> Sql:
    count = exp.Literal.number(days)
    if engine.name == "sqlite":
        return call("DATE", *map(exp.Literal.string, ("now", "localtime", f"-{days} days")))
    if not days:
        return exp.CurrentDate()
    if engine.name in ("mysql", "spark"):
        return call("SUBDATE" if engine.name == "mysql" else "DATE_SUB", exp.CurrentDate(), count)
    return exp.Sub(this=exp.CurrentDate(), expression=count)


def needs_type(stored: Stored, ways: str, example: str) -> UsageError:
    return UsageError(
        f"The SQL for `{stored.name}` depends on whether it is stored {ways}. "
        f"Give a sample of the table with --data FILE, or say so with --type {stored.name}={example}."
    )
