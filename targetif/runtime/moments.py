"""Exact times on arrays: those in a column, and the moments of decision that they are compared with.

All are in the ticks of `compiler.times`, which has the same rules for one row.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import cached_property
from typing import NamedTuple, Self
from zoneinfo import ZoneInfo

import numpy as np

from targetif.compiler import times
from targetif.compiler.checked_form import Read
from targetif.compiler.column_kinds import Kind
from targetif.errors import DataError
from targetif.grammar.nodes import Period, Window
from targetif.option_names import option
from targetif.tables.column import EPOCH, TICKS_A_DAY, Column, NumPyArray, whole
from targetif.tables.table import Table

DAY = TICKS_A_DAY["us"]
UTC_NAMES = ("UTC", "Etc/UTC", "GMT", "Z", "+00:00", "-00:00")


class Times(NamedTuple):
    """A column's times as `ticks`. They are written in `zone`: "UTC", another, "" for several, or none."""

    ticks: NumPyArray
    missing: NumPyArray | None
    zone: str | None
    has_clock: bool


def times_of(table: Table, read: Read, place: str = "") -> Times:
    """The times in a column of dates or timestamps. `place` follows its name in a message."""
    column = table.read(replace(read, kind=Kind.DATE, zone=None, summary=None))
    if column.kind is Kind.BLANK:
        return Times(np.zeros(len(column), np.int64), np.ones(len(column), bool), None, False)
    ticks = column.ticks() if column.ticks else whole(column.stored).astype(np.int64) * DAY
    if column.missing is not None:
        ticks = np.where(column.missing, 0, ticks)
    return Times(ticks, column.missing, _zone(column, place), column.ticks is not None)


def _zone(column: Column, place: str) -> str | None:
    if column.instants is None or column.zone:
        return "UTC" if column.zone in UTC_NAMES else column.zone
    offsets = column.instants().offsets
    offsets = offsets if column.missing is None else offsets[~column.missing]
    if np.isnan(offsets).all():
        return None
    if np.isnan(offsets).any():
        raise mixed_zones(column.name, place)
    return "" if offsets.any() else "UTC"


def mixed_zones(name: str, place: str) -> DataError:
    return DataError(
        f"`{name}`{place} has times with a time zone and times without one. Write them all alike."
    )


def as_time(ticks: int) -> datetime:
    return datetime(1970, 1, 1) + timedelta(microseconds=int(ticks))


@dataclass(frozen=True, eq=False)
class DecisionTimes:
    """Each row's moment of decision, or one for all, on the clock of some column of times.

    That clock is UTC if there is a `zone`, in which days are then counted. `days` are since 1970.
    """

    ticks: NumPyArray
    days: NumPyArray
    zone: str | None
    is_now: bool = False

    @classmethod
    def of(cls, table: Table, as_of: date, name: str, zone: str | None, zoned: bool) -> Self:
        """The moments for a table, on the clock of the column `name`. `zone` is the policy's."""
        counted_in = zone or "UTC" if zoned else None
        if table.assigned is None:
            try:
                now = times.decision_time(name, as_of, zone, zoned)
            except ValueError as error:
                raise DataError(str(error)) from None
            day = now.toordinal() - EPOCH
            return cls(np.array([times.ticks(now)]), np.array([day]), counted_in, times.is_now(as_of))
        from targetif.tables.values.time_zones import from_zone, to_zone

        own = times_of(table, Read(table.assigned, Kind.DATE))
        if zoned != (own.zone is not None) and not zone:
            with_zone, without = (name, table.assigned) if zoned else (table.assigned, name)
            raise DataError(
                f"The times in `{with_zone}` have a time zone, and those in `{without}` have none. Write "
                f"them alike, or name the zone of the latter, with {option('zone')} or `Count days in "
                '"Europe/Paris".`'
            )
        ticks = own.ticks[:1] if len(own.ticks) and np.ptp(own.ticks) == 0 else own.ticks
        local = ticks if own.zone is None else to_zone(ticks, zone or "UTC")
        if zoned and own.zone is None:
            ticks = from_zone(ticks, zone or "UTC")
        return cls(ticks if zoned else local, local // DAY, counted_in)

    @cached_property
    def _distinct_days(self) -> tuple[list[date], NumPyArray]:
        days, places = np.unique(self.days, return_inverse=True)
        return [date.fromordinal(day + EPOCH) for day in days.tolist()], places

    def midnight(self, shift: Callable[[date], date] = lambda day: day) -> NumPyArray:
        """The start of the day that `shift` makes of each day of decision."""
        days, places = self._distinct_days
        like = datetime(2000, 1, 1, tzinfo=ZoneInfo(self.zone) if self.zone else None)
        starts = np.array([times.midnight(shift(day), like) for day in days], np.int64)
        return starts if len(days) == 1 else starts[places]

    def later(self, period: Period) -> Self:
        """These moments once `period` has passed."""
        if period.unit == "hour":
            return replace(self, ticks=self.ticks + period.length * times.HOUR)
        days, places = self._distinct_days
        moved = np.array(
            [times.go_back(day, -period.length, period.unit).toordinal() - EPOCH for day in days]
        )
        ahead = replace(self, days=moved[places])
        return replace(ahead, ticks=self.ticks + ahead.midnight() - self.midnight())

    def ends(self, window: Window) -> tuple[NumPyArray, NumPyArray | None]:
        """The first tick of a past window, and the one after its last unless it runs up to the decision."""
        far, near = window.far, window.near
        if far.unit == "hour":
            stop = self.ticks - near.length * times.HOUR + 1 if near else None
            return self.ticks - far.length * times.HOUR, stop
        start = self.midnight(lambda day: times.go_back(day, far.length, far.unit))
        if near is None:
            return start, None
        return start, self.midnight(lambda day: times.go_back(day, near.length, near.unit) + timedelta(1))

    def precede(self, ticks: NumPyArray, rows: NumPyArray) -> NumPyArray:
        """Which events came before the decisions of their `rows`. Midnight stands for any time of its day."""
        before = ticks < of_rows(self.ticks, rows)
        return before if self.is_now else before & (ticks != of_rows(self.start, rows))

    @cached_property
    def start(self) -> NumPyArray:
        """The start of each day of decision."""
        return self.midnight()


def of_rows(limits: NumPyArray, rows: NumPyArray) -> NumPyArray:
    """The limit for each of these rows, where there may be one limit for all."""
    return limits if len(limits) == 1 else limits.take(rows)


def ages(table: Table, read: Read, as_of: date) -> NumPyArray:
    """The microseconds from each time in a column to its row's moment of decision."""
    own = times_of(table, read)
    if not own.has_clock and (own.missing is None or not own.missing.all()):
        raise DataError(f"`{read.column}` is counted in hours, but has no times of day. Count it in days.")
    return np.asarray(
        DecisionTimes.of(table, as_of, read.column, read.zone, own.zone is not None).ticks - own.ticks
    )


def assigned_days(table: Table, read: Read) -> NumPyArray:
    """Each row's day of assignment, since 1970, in the zone in which the column `read` has its days."""
    assert table.assigned is not None
    zone = read.zone or table.read(read).zone
    return np.asarray(table.read(Read(table.assigned, Kind.DATE, zone=zone)).values)


def decision_days(table: Table, as_of: date, name: str) -> NumPyArray | int:
    """The day of decision, or each row's, counted as the dates in the column `name` are."""
    return assigned_days(table, Read(name, Kind.DATE)) if table.assigned else as_of.toordinal() - EPOCH


def has_later_times(table: Table, as_of: date, name: str) -> bool:
    """Whether a column of dates or times holds any that follow their rows' moments of decision."""
    read, column = Read(name, Kind.DATE), table.column(name)
    is_later = column.values > decision_days(table, as_of, name)
    if table.assigned and (times_of(table, Read(table.assigned, Kind.DATE)).ticks % DAY).any():
        with suppress(DataError):  # It has no times of day, or none on the same clock.
            is_later |= ages(table, read, as_of) < 0
    return bool((is_later if column.missing is None else is_later & ~column.missing).any())
