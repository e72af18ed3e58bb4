"""The SQL for each test on a column. A test is true or false, never NULL, so AND, OR and NOT need no care."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from typing import assert_never

from sqlglot import exp

from targetif.compiler.cells import BLANKS, NO, YES
from targetif.compiler.checked_form import (
    AllOf,
    Among,
    Answer,
    AnyOf,
    Blank,
    DecisionList,
    Differ,
    Formula,
    Negated,
    Operand,
    Quorum,
    Read,
    Summary,
    Test,
    Within,
    leaves,
)
from targetif.compiler.column_kinds import Kind
from targetif.compiler.sql import build, numbers, texts
from targetif.compiler.sql.build import Sql
from targetif.compiler.sql.days import Days, needs_type
from targetif.compiler.sql.dialects import SqlEngine
from targetif.compiler.sql.moments import Clock
from targetif.compiler.sql.storage import Storage, StoredColumn, type_option
from targetif.compiler.times import MILLION
from targetif.errors import PolicyError
from targetif.grammar import nodes

# A whole number below this prints in plain digits in every type and engine.
_PRINTS_PLAINLY = 10**6


def formula_sql(formula: Formula[Test], known: Mapping[Operand, SqlOperand]) -> Sql:
    match formula:
        case AllOf(parts):
            return build.all_of([formula_sql(part, known) for part in parts])
        case AnyOf((Within(Read(kind=Kind.NUMBER, summary=None) as operand), *_)):
            # This is a list of numbers. The `or` between two clauses is written by `expression`.
            return known[operand].among([test.bounds[0][1] for test in leaves(formula)])
        case AnyOf(parts):
            return build.any_of([formula_sql(part, known) for part in parts])
        case Negated(part):
            return build.negated(formula_sql(part, known))
    assert not isinstance(formula, Differ | Quorum)
    return known[formula.operand].test(formula)


def failures(
    policy: DecisionList, known: Mapping[Operand, SqlOperand], guarded: Container[Operand]
) -> Iterator[tuple[Sql, Sql]]:
    """SQL pairs (condition, error) for cells of unknown day, or unreadable ones that are `guarded`."""
    for operand, column in known.items():
        if operand.summary:
            continue
        faults: list[tuple[Sql, str]] = list(column.clock.faults()) if operand in policy.in_hours else []
        if operand.kind is Kind.DATE and column.stored.storage is not None:
            faults += column.days.faults(counts_back=operand in policy.counted_back)
        # These two would read text as a number without a word: MySQL always, and Spark outside ANSI mode.
        coerces = column.engine.name == "mysql" or (column.engine.name == "spark" and operand in guarded)
        if coerces and operand.kind is Kind.NUMBER and column.stored.storage is None:
            is_text = column.engine.has_type(column.cell, ["STRING", "string"])
            faults.append((is_text, f"{column.stored.name} is stored as text. Convert it to numbers."))
        if operand in guarded and operand.kind and (misfit := column.misfit()) is not None:
            faults.append((misfit, f"A Never rule reads {column.stored.name} as {operand.kind.value}."))
        yield from ((fault, column.engine.failure(message, column.cell)) for fault, message in faults)


def fetch(
    engine: SqlEngine,
    operand: Operand,
    columns: Mapping[str, StoredColumn],
    as_of: date | None,
    table: str = "",
) -> SqlOperand:
    """A column's SQL, under the alias `table` if any, with what `columns` says of its stored type."""
    match operand:
        case Read():
            stored = columns.get(operand.column) or StoredColumn(operand.column)
            cell = engine.column(stored.name, keeps_case=stored.keeps_case)
        case _:
            assert_never(operand)
    if table:
        cell.set("table", build.raw(table))
    if stored.parsed and operand.kind is Kind.NUMBER:
        text = texts.trimmed(engine, build.as_text(cell))
        cell = exp.TryCast(this=text, to=exp.DataType.build("double"), safe=True)
        stored = StoredColumn(stored.name, Kind.NUMBER, "double")
    is_float = stored.storage in ("double", "float32")
    if stored.sampled and not stored.certain and is_float and engine.name in ("postgres", "mysql"):
        stored = replace(stored, storage=None)  # Their drivers hand over a REAL as a double.
    return SqlOperand(engine, operand, stored, cell, as_of)


@dataclass(frozen=True)
class SqlOperand:
    """One column in one SQL engine. It builds the SQL for each test on that column."""

    engine: SqlEngine
    operand: Operand
    stored: StoredColumn
    source: Sql
    as_of: date | None

    @property
    def days(self) -> Days:
        return Days(self.engine, self.source, self.stored, self.operand.zone, self.as_of)

    @property
    def clock(self) -> Clock:
        is_value = self.operand.summary is not None
        # As in `apply`, only the policy's zone sets the moment that a plain column's hours count back from.
        stored = self.stored if is_value else replace(self.stored, zone=None)
        return Clock(self.engine, self.source, stored, self.operand.zone, self.as_of, is_value)

    @property
    def _number_type(self) -> Storage | None:
        return None if self.stored.storage == "written" else self.stored.storage

    @property
    def cell(self) -> Sql:
        return self.source.copy()

    @property
    def text(self) -> Sql:
        return build.as_text(self.cell)

    def test(self, test: Test) -> Sql:
        if self.operand.summary:
            return self._of_summary(test, self.operand.summary)
        # These two engines keep true as 1, and a code blanks the number but not the truth value.
        hidden = self.engine.name in ("sqlite", "mysql") and self.operand.kind in (Kind.FLAG, None)
        if hidden and self.stored.kind is None and self.operand.codes & {Decimal(0), Decimal(1)}:
            raise needs_type(self.stored, "as numbers or as true and false, because of `Treat`", "integer")
        match test:
            case Blank():
                return self._blank()
            case Among(_, values, exact):
                if exact:
                    return build.or_false(texts.among_exactly(self.engine, self.cell, values))
                if self.stored.storage is None and self.engine.name in ("sqlite", "mysql"):
                    # These two keep a column of true and false as 1 and 0.
                    values += tuple(bit for word, bit in (("true", "1"), ("false", "0")) if word in values)
                return build.or_false(texts.among_folded(self.engine, self.text, values))
            case Answer(_, value):
                return build.or_false(self._answer(value))
            case Within(_, bounds) if test.in_hours:
                codes = self._day_codes(self.days.day()) if self.operand.codes else []
                return build.or_false(build.all_of([*self.clock.within(bounds), *map(build.negated, codes)]))
            case Within(_, bounds) if self.operand.kind is Kind.DATE:
                day = self.days.day()
                limits = [(sign, limit) for sign, limit in bounds if not isinstance(limit, Decimal)]
                parts = [build.compared(day, sign, self.days.limit(at)) for sign, at in limits]
                return build.or_false(build.all_of([*parts, *map(build.negated, self._day_codes(day))]))
            case Within(_, bounds):
                return self._number([(sign, limit) for sign, limit in bounds if isinstance(limit, Decimal)])

    def _of_summary(self, test: Test, summary: Summary) -> Sql:
        """A test of a value from events, which the query has summed into a clean number or time, or NULL."""
        is_filled = summary.function in ("count", "distinct", "total")
        if not isinstance(test, Within):
            return exp.false() if is_filled else build.is_null(self.cell)
        if self.operand.kind is Kind.DATE:
            return build.or_false(build.all_of(self.clock.within(test.bounds)))
        cell = exp.Coalesce(this=self.cell, expressions=[build.number(0)]) if is_filled else self.cell
        limits = [(sign, limit) for sign, limit in test.bounds if isinstance(limit, Decimal)]
        parts = [numbers.comparison(self.engine, cell, "decimal", sign, limit) for sign, limit in limits]
        return build.all_of(parts) if is_filled else build.or_false(build.all_of(parts))

    def amount(self) -> Sql:
        """The cell as an exact number of six decimal places, or as whole millionths in SQLite."""
        name, storage, cell = self.engine.name, self._number_type, self.cell
        if storage == "text" and name != "sqlite":
            self._compared_type()
        if name == "sqlite":
            return build.call("ROUND", exp.Mul(this=cell, expression=build.number(MILLION)))
        if storage in ("integer", "decimal"):
            return cell
        if name == "bigquery":
            return build.call("ROUND", build.cast(cell, "decimal"), build.number(6))
        # A float32 means the decimal that it prints as.
        return build.cast(
            self.text if storage != "double" and self.engine.has_float32 else cell, "decimal(28, 6)"
        )

    def is_filled(self) -> list[Sql]:
        """What a cell that is not NULL must meet to count in a sum, or among distinct values."""
        blank = self._blank()
        return [] if blank == build.is_null(self.cell) else [build.negated(blank)]

    def distinct(self) -> Sql:
        """The cell as it is told from others: text without its case and surrounding spaces."""
        is_plain = self._number_type not in (None, "text")
        return self.cell if is_plain else texts.lowered(self.engine, self.text)

    def misfit(self) -> Sql | None:
        """SQL that is true for a non-blank cell of the wrong type; `None` if there can be no such cell."""
        kind, is_sqlite = self.operand.kind, self.engine.name == "sqlite"
        if self.stored.parsed:
            return None
        if kind is Kind.FLAG and (self.stored.storage != "boolean" or is_sqlite):
            fits = build.any_of([self._blank(), self._answer(True), self._answer(False)])
            return build.negated(build.or_false(fits))
        if kind is Kind.DATE and self.stored.storage is not None and self.days.may_be_text:
            unread = build.is_null(self.days.day())
        elif kind is Kind.NUMBER and is_sqlite:
            unread = numbers.not_a_number(self.engine, self.cell, self._number_type)
        else:
            return None
        return build.all_of([unread, build.negated(self._is_blank_text())])

    def among(self, values: list[Decimal]) -> Sql:
        """SQL that is true if the cell is one of these numbers."""
        return self._if_filled([numbers.one_of(self.engine, self.cell, self._compared_type(), values)])

    def _compared_type(self) -> Storage | None:
        if (storage := self._number_type) == "text":
            raise PolicyError(
                f"`{self.stored.name}` is stored as text, which SQL would not compare as numbers. "
                f"Convert the column in the database, and give {type_option(self.stored.name, 'double')}."
            )
        return storage

    def _number(self, bounds: list[tuple[nodes.Relation, Decimal]]) -> Sql:
        storage = self._compared_type()
        parts = [numbers.comparison(self.engine, self.cell, storage, sign, limit) for sign, limit in bounds]
        capped = any(isinstance(part, exp.EQ | exp.LT | exp.LTE) for part in parts)
        if not capped and (guard := numbers.is_a_number(self.engine, self.cell, storage)) is not None:
            parts.append(guard)
        return self._if_filled(parts)

    def _if_filled(self, parts: list[Sql]) -> Sql:
        # Unlike COALESCE, this form lets an engine use an index or skip blocks.
        present = exp.Is(this=self.cell, expression=exp.Not(this=exp.Null()))
        return build.all_of([present, *parts, *map(build.negated, self._number_codes())])

    def _answer(self, value: bool) -> Sql:
        if self.stored.storage == "boolean":
            if self.engine.name != "sqlite":
                return self.cell if value else exp.Not(this=self.cell)
            return texts.among_folded(self.engine, self.text, YES if value else NO)
        if self.stored.kind is Kind.NUMBER and self.stored.storage not in (None, "text"):
            blanked = Decimal(value) in self.operand.codes
            equal = numbers.comparison(self.engine, self.cell, self._number_type, "=", Decimal(value))
            return exp.false() if blanked else equal
        words = [word for word in (YES if value else NO) if word not in self._printed_codes()]
        if self.engine.name != "mysql":
            return self._prints_as(words)
        # Its BIT(1) prints as a control character.
        as_bit = build.one_of(build.call("HEX", self.text), [build.string(f"0{value:d}")])
        return build.any_of([self._prints_as(words), as_bit])

    def _blank(self) -> Sql:
        kind, storage = self.operand.kind or self.stored.kind, self._number_type
        if kind is Kind.FLAG and self.stored.kind is Kind.NUMBER and storage is not None:
            kind = Kind.NUMBER
        if kind is Kind.DATE and (self.stored.storage is not None or self.operand.codes):
            day = self.days.day()
            return build.any_of([build.is_null(day), *self._day_codes(day)])
        others: list[Sql] = []
        if kind is Kind.TEXT:
            others = [self._is_blank_text()]
        elif kind is Kind.NUMBER and storage != "text":
            odd = numbers.not_a_number(self.engine, self.cell, storage)
            others = [*([] if odd is None else [odd]), *self._number_codes()]
        elif kind is None:
            self._require_plain_codes()
            others = self._printed_blanks()
        elif storage != "boolean":
            others = self._printed_blanks()
        return build.any_of([build.is_null(self.cell), *others])

    def _is_blank_text(self) -> Sql:
        return texts.among_folded(self.engine, self.text, sorted(self.operand.blank_texts))

    def _require_plain_codes(self) -> None:
        for code in self.operand.codes:
            whole = isinstance(code, Decimal) and code == int(code) and abs(code) < _PRINTS_PLAINLY
            if not (whole or isinstance(code, str)):
                raise needs_type(self.stored, "as numbers, dates or text, because of `Treat`", "double")

    def _printed_blanks(self) -> list[Sql]:
        forms = [self._prints_as(sorted(BLANKS.union(self._printed_codes())))]
        if self.engine.name == "mysql" and self.operand.kind is not Kind.FLAG:
            forms.append(exp.Like(this=self.text, expression=build.string("0000-00-00 %")))
        return forms

    def _prints_as(self, words: list[str]) -> Sql:
        """SQL that is true if the cell prints as one of `words`. An unknown type may print 1.000 or -0."""
        is_known = self.stored.storage is not None
        words = words if is_known or "0" not in words else [*words, "-0", "-0.0"]
        listed = texts.among_folded(self.engine, self.text, words)
        stems = [word.removesuffix("0") for word in words if word.endswith(".0")]
        if is_known or not stems:
            return listed
        stem = exp.Trim(this=self.text, expression=build.string("0"), position="TRAILING")
        return build.any_of([listed, build.one_of(stem, list(map(self.engine.string, stems)))])

    def _printed_codes(self) -> list[str]:
        """The column's missing-value codes as text, in each form that a cell may print: -9, -9.0, -9.00."""
        whole = (int(code) for code in self.operand.codes if isinstance(code, Decimal) and code == int(code))
        printed = (f"{code}{zeros}" for code in whole for zeros in (".0", ".00"))
        return sorted({*printed, *(code for code in self.operand.codes if isinstance(code, str))})

    def _number_codes(self) -> list[Sql]:
        codes = sorted(code for code in self.operand.codes if isinstance(code, Decimal))
        return [numbers.comparison(self.engine, self.cell, self._number_type, "=", code) for code in codes]

    def _day_codes(self, day: Sql) -> list[Sql]:
        codes = sorted(code for code in self.operand.codes if isinstance(code, date))
        # A code such as 1970-01-01 is stored in UTC, and may fall on the day before in the policy's zone.
        days = [day, *([replace(self.days, policy_zone=None).day()] if self.operand.zone else [])]
        return [build.compared(day, "=", self.days.limit(code)) for code in codes for day in days]
