"""Finding cells that a policy could read in two ways, such as NA. A table that holds one is refused.

Unlike the other safeguards, these checks concern what a cell means, so computing a mask runs them too.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from decimal import Decimal

import numpy as np

from targetif.compiler import lower
from targetif.compiler.as_of import as_of_day
from targetif.compiler.cells import TIME_UNITS, fold
from targetif.compiler.checked_form import Formula, Operand, Read, Test, Within, leaves, reads_of
from targetif.compiler.column_kinds import Kind, operand_key, wanted_kind
from targetif.compiler.lower import Lowering
from targetif.grammar import nodes, walk
from targetif.grammar.clause_printer import print_name, print_value
from targetif.option_names import option
from targetif.runtime.mask import choices
from targetif.runtime.program import operand_values, with_one_today
from targetif.runtime.safeguards.stop import Stop
from targetif.tables.column import EPOCH, Array, Column, look_up, namespace
from targetif.tables.table import Table
from targetif.tables.values.blank_marks import marks_held
from targetif.tables.values.notation import has_short_year

_PERCENT = ("percent", "%", "pct")
# The days from a date in the 1900s to the same date in the 2000s, from March 1900 on.
_CENTURY = 36_525


@dataclass
class AmbiguityTally:
    """The ambiguous cells seen so far, by clause. Tallies of separate batches can be added.

    `found` has the first (problem, advice), and `scales` has counts that tell percentages from fractions.
    """

    found: dict[nodes.Clause, tuple[str, str]] = field(default_factory=dict)
    scales: dict[nodes.Clause, Array] = field(default_factory=dict)

    def __add__(self, other: "AmbiguityTally") -> "AmbiguityTally":
        clauses = self.scales | other.scales
        scales = {clause: self.scales.get(clause, 0) + other.scales.get(clause, 0) for clause in clauses}
        return AmbiguityTally(other.found | self.found, scales)


class AmbiguousCells:
    """The checks for ambiguous cells that one policy needs. Most policies need none."""

    def __init__(self, document: nodes.Document) -> None:
        self._document, lowering = document, Lowering.of(document)
        clauses = dict.fromkeys(walk.decision_clauses(document))
        self._operands = {clause: lowering.operand(clause) for clause in clauses}
        self._limits = {
            clause: _largest_limit(lowering.formula(clause))
            for clause in clauses
            if wanted_kind(clause) is Kind.NUMBER
        }
        self._in_never = set(walk.never_clauses(document))
        self._named = lower.named_marks(clauses)

    def refuse(self, table: Table, as_of: date) -> None:
        for stop in self.stops(self.survey(table, as_of)):
            raise stop.error

    def survey(self, table: Table, as_of: date) -> AmbiguityTally:
        tally = AmbiguityTally()
        for clause, operand in self._operands.items():
            column = operand_values(table, operand)
            if found := next(self._in_clause(clause, operand, column, table, as_of), None):
                tally.found[clause] = found
            if operand.unit in _PERCENT and clause in self._limits and column.kind is Kind.NUMBER:
                tally.scales[clause] = _scale(column, self._limits[clause])
        tally.found |= self._centuries(table, as_of)
        return tally

    def stops(self, tally: AmbiguityTally) -> Iterator[Stop]:
        for clause in self._operands:
            if clause in tally.found:
                yield Stop("ambiguous-cell", clause, *tally.found[clause])
            elif clause in tally.scales:
                filled, fractions, near = tally.scales[clause]
                limit = self._limits[clause]
                if limit and 2 * fractions > filled and not near:
                    problem = (
                        f"`{clause.operand}` is in percent, so {limit:f}% means {limit:f}. But its cells "
                        "look like fractions, and none comes near that."
                    )
                    advice = (
                        f"Take the unit out of its `Call`, and write the number as the column holds it: "
                        f"{limit / 100:f} for fractions, or {limit:f} if they are percentages."
                    )
                    yield Stop("ambiguous-cell", clause, problem, advice)

    def _in_clause(
        self, clause: nodes.Clause, operand: Operand, column: Column, table: Table, as_of: date
    ) -> Iterator[tuple[str, str]]:
        test = walk.when_filled(clause)
        if walk.asks_for_blanks(clause):
            for mark in sorted(marks_held(column, operand.texts)):
                # Nothing shows it to be a blank; or something does, but the sentence takes it for a value.
                if fold(mark) in self._named[operand_key(clause)] or not table.context.is_blank(mark):
                    yield doubtful_mark(column.name, mark)
        yield from _duration(operand, column)
        if isinstance(test, nodes.OneOf):
            yield from _encoding(test, column, table.context.guessed_encoding)
        ends_today = isinstance(test, nodes.WithinLast) or (
            isinstance(test, nodes.Ago) and "<" in test.relation
        )
        if ends_today and clause in self._in_never:
            yield from _tomorrow(operand, column, as_of)
        if operand.unit in _PERCENT and column.largest_percentage is not None:
            yield (
                f"`{column.name}` has cells such as 12%, which mean 0.12, but its `Call` makes that 12.",
                "Take the unit out of the `Call`, and write 0.12 for 12%.",
            )

    def _centuries(self, table: Table, as_of: date) -> dict[nodes.Clause, tuple[str, str]]:
        """The (problem, advice), by clause, if a decision depends on the century of a year such as '55."""
        latest_first = reversed(self._operands.items())
        firsts = {read: clause for clause, operand in latest_first for read in reads_of(operand)}
        future = {read: future_short_years(table, read, as_of) for read in firsts}
        moved = {read: rows for read, rows in future.items() if rows is not None}
        for reads in [*([read] for read in moved), *([list(moved)] if len(moved) > 1 else [])]:
            earlier, policy = table, lower.lower_policy(self._document)
            for read in reads:
                column = table.read(read)
                days = column.values - _CENTURY * moved[read]
                earlier = earlier.replacing(read, replace(column, stored=days, instants=None))
            changed = choices(policy, table, as_of) != choices(policy, earlier, as_of)
            for read in reads:
                if (rows := changed & moved[read]).any():
                    year = table.read(read).cell(row := int(rows.argmax())).year
                    written = table.read(Read(read.column, Kind.TEXT)).cell(row)
                    problem = (
                        f'`{read}` holds "{written}", which could be in {year - 100} or {year}, '
                        "and the decision depends on which."
                    )
                    return {firsts[read]: (problem, "Export the dates with years of four digits.")}
        return {}


def future_short_years(table: Table, read: Read, as_of: date) -> Array | None:
    """A mask of the rows whose date has a two-digit year and was parsed as in the future, or `None`."""
    if not (column := table.read(read)).has_short_years:
        return None
    today = max(as_of_day(as_of), date.today()).toordinal() - EPOCH
    if not (future := column.values > today).any():
        return None
    from targetif.tables.arrow_buffers import level_texts, values_of
    from targetif.tables.values.numerals import shapes_of

    text = table.read(Read(read.column, Kind.TEXT))
    shapes = shapes_of(level_texts(text.levels))
    is_short = np.array([has_short_year(fold(shape)) for shape in shapes.dictionary.to_pylist()])
    return future & look_up(np.append(is_short[values_of(shapes.indices)], False), text.values)


def doubtful_mark(column: str, mark: str) -> tuple[str, str]:
    """An error's problem and advice texts for a cell `mark`, such as NA, that may be a blank or a value."""
    cell, name = print_value(mark), print_name(column)
    blank, text = (f"Treat {cell} as {way} in {name}." for way in ("missing", "text"))
    problem = f"The policy asks whether `{column}` is missing, and a cell holds {cell}."
    return problem, f"If that stands for a blank, add:\n  {blank}\nIf it is a value, add:\n  {text}"


def _encoding(clause: nodes.OneOf, column: Column, guessed: str | None) -> Iterator[tuple[str, str]]:
    for value in (value for value in clause.values if not value.isascii()):
        if guessed and value.encode(guessed, "replace").decode(guessed) != value:
            yield (
                f'The table is not UTF-8. It was taken for {guessed}, which cannot spell "{value}".',
                f"Name the table's encoding with {option('encoding')}, or save it as UTF-8.",
            )
        forms = (value, value.lower(), value.upper(), value.title())
        for code in column.codes_of(fold(form.encode().decode("cp1252", "replace")) for form in forms):
            yield (
                f'`{column.name}` holds "{column.levels[code]}", which is "{value}" in UTF-8, '
                "read as Windows-1252.",
                "The table seems to mix the two encodings. Export all of it again as UTF-8.",
            )


def _tomorrow(operand: Operand, column: Column, as_of: date) -> Iterator[tuple[str, str]]:
    """Yield (problem, advice) for a date of tomorrow: it may be today further east, yet escapes `Never`."""
    if isinstance(as_of, datetime) and as_of.tzinfo and column.kind is Kind.DATE:
        column, today = with_one_today(column, as_of, operand.zone)
        is_tomorrow = column.values == today.toordinal() - EPOCH + 1
        if (is_tomorrow if column.missing is None else is_tomorrow & ~column.missing).any():
            yield (
                f"`{column.name}` holds a date of tomorrow, which the `Never` rule would let through. It "
                "may be today in another time zone.",
                'If so, name the zone of its dates, as in `Count days in "Asia/Tokyo".` If the date is '
                f"truly in the future, give {option('as_of', today)}.",
            )


def _duration(operand: Operand, column: Column) -> Iterator[tuple[str, str]]:
    if column.origin == "duration" and operand.kind is Kind.NUMBER and operand.unit not in TIME_UNITS:
        days = column.values if column.missing is None else column.values[~column.missing]
        if operand.unit or (days != np.floor(days)).any():
            name = print_name(column.name)
            yield (
                f"`{column.name}` holds durations, and the policy does not count them in a fixed unit.",
                "Give the unit of its numbers, from seconds to weeks, as in "
                f"`Call {name} {print_value(column.name)}, in days.`",
            )


def _largest_limit(formula: Formula[Test]) -> Decimal:
    bounds = (bound for test in leaves(formula) if isinstance(test, Within) for bound in test.bounds)
    return max(abs(limit) for _, limit in bounds if isinstance(limit, Decimal))


def _scale(column: Column, limit: Decimal) -> Array:
    """Count the cells that are not 0, those of them within (-1, 1), and those 0.5 to 20 times `limit`."""
    xp = namespace(column.values)
    filled = column.values if column.missing is None else column.values[~column.missing]
    sizes = xp.abs(xp.asarray(filled, dtype=xp.float64))
    near = (sizes >= float(limit) / 2) & (sizes <= 20 * float(limit))
    marked = sizes > 0, (sizes > 0) & (sizes < 1), near
    return np.array([int(xp.count_nonzero(rows)) for rows in marked])
