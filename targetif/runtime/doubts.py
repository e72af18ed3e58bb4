"""Cells that a policy could read in two ways. No decision is made on a table that holds one.

Unlike the other safeguards, these are about what a cell means, so masks make them too.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from decimal import Decimal

import numpy as np

from targetif.compiler.cells import TIME_UNITS, fold
from targetif.compiler.kinds import Kind
from targetif.compiler.lower import Lowering, Read, Within, as_of_day, leaves, lower_policy
from targetif.grammar import nodes, walk
from targetif.grammar.spelling import print_name, print_value
from targetif.runtime.column import EPOCH, Array, Column, namespace
from targetif.runtime.marks import marks_held
from targetif.runtime.mask import choices
from targetif.runtime.notation import has_short_year
from targetif.runtime.program import with_one_today
from targetif.runtime.stop import Stop
from targetif.runtime.table import Table

_PERCENT = ("percent", "%", "pct")
_LAST_SHORT_YEAR = date(2068, 12, 31).toordinal() - EPOCH
# The days from a date in the 1900s to the same date in the 2000s, from March 1900 on.
_CENTURY = 36_525


@dataclass
class Evidence:
    """What some rows have shown: the first problem and advice for each clause, and counts for percentages."""

    found: dict[nodes.Clause, tuple[str, str]] = field(default_factory=dict)
    scales: dict[nodes.Clause, Array] = field(default_factory=dict)

    def __add__(self, other: Evidence) -> Evidence:
        scales = {it: self.scales.get(it, 0) + other.scales.get(it, 0) for it in self.scales | other.scales}
        return Evidence(other.found | self.found, scales)


class Doubts:
    """The checks that one policy needs. Most policies need none."""

    def __init__(self, document: nodes.Document) -> None:
        self._document, lowering = document, Lowering.of(document)
        clauses = dict.fromkeys(walk.decision_clauses(document))
        self._reads = {clause: lowering.read(clause) for clause in clauses}
        self._bounds = {
            clause: test
            for clause in clauses
            for test in leaves(lowering.formula(clause))
            if type(test) is Within
        }
        self._in_never = {it for never in document.all(nodes.Never) for it in walk.clauses(never.condition)}
        # A mark that only the sentence takes for a value must not open a `Never` rule by the way.
        rules = tuple(it for it in document.in_force if isinstance(it, nodes.Never | nodes.TreatAsText))
        self._rules = Lowering.of(nodes.Document(rules))

    def refuse(self, table: Table, as_of: date) -> None:
        for stop in self.stops(self.survey(table, as_of)):
            raise stop.error

    def survey(self, table: Table, as_of: date) -> Evidence:
        evidence, surveyed = Evidence(), set()
        for clause, read in self._reads.items():
            column = table.read(read)
            found = list(self._in_clause(clause, read, column, table, as_of))
            if read not in surveyed:
                surveyed.add(read)
                found += (*_duration(read, column), *self._century(read, column, table, as_of))
            if found:
                evidence.found[clause] = found[0]
            if read.unit in _PERCENT and clause in self._bounds and column.kind is Kind.NUMBER:
                evidence.scales[clause] = _scale(column, _largest_limit(self._bounds[clause]))
        return evidence

    def stops(self, evidence: Evidence) -> Iterator[Stop]:
        for clause in self._reads:
            if clause in evidence.found:
                yield Stop("doubtful-cell", clause, *evidence.found[clause])
            elif clause in evidence.scales:
                (filled, fractions, near), limit = (
                    evidence.scales[clause],
                    _largest_limit(self._bounds[clause]),
                )
                if limit and 2 * fractions > filled and not near:
                    problem = (
                        f"`{clause.column}` is in percent, so {limit:f}% means {limit:f}. But its cells "
                        "look like fractions, and none comes near that."
                    )
                    advice = (
                        f"Take the unit out of its `Call`, and write the number as the column holds it: "
                        f"{limit / 100:f} for fractions, or {limit:f} if they are percentages."
                    )
                    yield Stop("doubtful-cell", clause, problem, advice)

    def _in_clause(
        self, clause: nodes.Clause, read: Read, column: Column, table: Table, as_of: date
    ) -> Iterator[tuple[str, str]]:
        test = walk.when_filled(clause)
        if isinstance(clause, nodes.Missing | nodes.MissingOr):
            yield from _marks(
                read, self._rules.read(clause) if clause in self._in_never else read, column, table
            )
        if isinstance(test, nodes.OneOf) and (encoding := table.context.guessed_encoding):
            yield from _encoding(test, encoding)
        if isinstance(test, nodes.WithinLast) and clause in self._in_never:
            yield from _tomorrow(read, column, as_of)
        if read.unit in _PERCENT and column.largest_percentage is not None:
            yield (
                f"`{column.name}` has cells such as 12%, which mean 0.12, but its `Call` makes that 12.",
                "Take the unit out of the `Call`, and write 0.12 for 12%.",
            )

    def _century(self, read: Read, column: Column, table: Table, as_of: date) -> Iterator[tuple[str, str]]:
        """A two-digit year in the future may as well be past: a birth in '55, or a lease until then."""
        if column.kind is not Kind.DATE or column.origin != "text":
            return
        today = max(as_of_day(as_of), date.today()).toordinal() - EPOCH
        if not (future := (column.values > today) & (column.values <= _LAST_SHORT_YEAR)).any():
            return
        text = table.read(Read(read.column, Kind.TEXT))
        codes = np.unique(text.values[future]).tolist()
        short = [code for code in codes if code >= 0 and has_short_year(fold(text.levels[code]))]
        if not (moved := future & np.isin(text.values, short)).any():
            return
        earlier = replace(column, stored=column.values - _CENTURY * moved, instants=None)
        policy = lower_policy(self._document)
        changed = choices(policy, table, as_of) != choices(policy, table.replacing(read, earlier), as_of)
        if (changed := changed & moved).any():
            year = column.cell(row := int(changed.argmax())).year
            yield (
                f'`{column.name}` holds "{text.cell(row)}", which could be in {year - 100} or {year}, and '
                "the decision depends on which.",
                "Export the dates with years of four digits.",
            )


def _marks(read: Read, strictest: Read, column: Column, table: Table) -> Iterator[tuple[str, str]]:
    """Marks that `is missing` cannot place: no other column shows them to be blanks, or the two conflict."""
    for mark in sorted(marks_held(column, strictest.texts)):
        if table.context.is_blank(mark) == (fold(mark) in read.texts):
            yield doubtful_mark(column.name, mark)


def doubtful_mark(column: str, mark: str) -> tuple[str, str]:
    blank, text = (
        f"Treat {print_value(mark)} as {it} in {print_name(column)}." for it in ("missing", "text")
    )
    problem = f"The policy asks whether `{column}` is missing, and a cell holds {print_value(mark)}."
    return problem, f"If that stands for a blank, add:\n  {blank}\nIf it is a value, add:\n  {text}"


def _encoding(clause: nodes.OneOf, encoding: str) -> Iterator[tuple[str, str]]:
    for value in clause.values:
        if value.encode(encoding, "replace").decode(encoding) != value:
            yield (
                f'The table is not UTF-8. It was taken for {encoding}, which cannot spell "{value}".',
                "Name the table's encoding with --encoding, or save it as UTF-8.",
            )


def _tomorrow(read: Read, column: Column, as_of: date) -> Iterator[tuple[str, str]]:
    """It is tomorrow already further east, so a message sent there a minute ago would escape the rule."""
    if isinstance(as_of, datetime) and column.kind is Kind.DATE:
        column, today = with_one_today(column, as_of, read.zone)
        is_tomorrow = column.values == today.toordinal() - EPOCH + 1
        if (is_tomorrow if column.missing is None else is_tomorrow & ~column.missing).any():
            yield (
                f"`{column.name}` holds a date of tomorrow, which the `Never` rule would let through. It "
                "may be today in another time zone.",
                'If so, name the zone of its dates, as in `Count days in "Asia/Tokyo".` If the date is '
                f"truly in the future, give --as-of {today}.",
            )


def _duration(read: Read, column: Column) -> Iterator[tuple[str, str]]:
    if column.origin == "duration" and read.kind is Kind.NUMBER and read.unit not in TIME_UNITS:
        days = column.values if column.missing is None else column.values[~column.missing]
        if read.unit or (days != np.floor(days)).any():
            name = print_name(column.name)
            yield (
                f"`{column.name}` holds durations, and the policy does not count them in a fixed unit.",
                "Give the unit of its numbers, from seconds to weeks, as in "
                f"`Call {name} {print_value(column.name)}, in days.`",
            )


def _largest_limit(test: Within) -> Decimal:
    return max(abs(limit) for _, limit in test.bounds if isinstance(limit, Decimal))


def _scale(column: Column, limit: Decimal) -> Array:
    """How many cells are not 0, how many of those lie between -1 and 1, and how many are near the limit."""
    xp = namespace(column.values)
    filled = column.values if column.missing is None else column.values[~column.missing]
    sizes = xp.abs(xp.asarray(filled, dtype=xp.float64))
    near = (sizes >= float(limit) / 2) & (sizes <= 20 * float(limit))
    marked = sizes > 0, (sizes > 0) & (sizes < 1), near
    return np.array([int(xp.count_nonzero(rows)) for rows in marked])
