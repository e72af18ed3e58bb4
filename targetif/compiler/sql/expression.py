"""The checked form in SQL. Each test is made two-valued, so the connectives need no thought of NULL."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from sqlglot import exp

from targetif.compiler.cells import BLANKS, NO, YES
from targetif.compiler.kinds import Kind
from targetif.compiler.lower import (
    AllOf,
    Among,
    Answer,
    AnyOf,
    Blank,
    Differ,
    Formula,
    Negated,
    Read,
    Test,
    Within,
    lower_policy,
)
from targetif.compiler.sql import days, numbers, texts
from targetif.compiler.sql.dialects import (
    Engine,
    Sql,
    all_of,
    any_of,
    as_text,
    compared,
    enclosed,
    engine_named,
    is_null,
    negated,
    one_of,
    or_false,
)
from targetif.compiler.sql.storage import Stored
from targetif.errors import PolicyError
from targetif.grammar import nodes

# A whole number below this prints in plain digits in every type and engine.
_PRINTS_PLAINLY = 10**6


def to_sql(
    document: nodes.Document, dialect: str, columns: Mapping[str, Stored], as_of: date | None = None
) -> str:
    """`columns` says what is known of each column, under the policy's name for it.

    A "Send" policy gives the action's name, or the empty string: NULL would slip through `<> 'Catalog'`.
    """
    engine = engine_named(dialect)

    def visit(formula: Formula[Test]) -> Sql:
        match formula:
            case AllOf(parts):
                return all_of(list(map(visit, parts)))
            case AnyOf(parts):
                return any_of(list(map(visit, parts)))
            case Differ(left, right):
                return exp.Paren(this=exp.NEQ(this=enclosed(visit(left)), expression=enclosed(visit(right))))
            case Negated(part):
                return negated(visit(part))
        stored = columns.get(formula.read.column) or Stored(formula.read.column)
        cell = engine.column(stored.name)
        if stored.parsed and formula.read.kind is Kind.NUMBER:
            cell = exp.TryCast(
                this=texts.trimmed(engine, as_text(cell)), to=exp.DataType.build("double"), safe=True
            )
            stored = Stored(stored.name, Kind.NUMBER, "double")
        return _Column(engine, formula.read, stored, cell, as_of).test(formula)

    policy = lower_policy(document)
    if policy.formula is None:
        names = [engine.string(str(action or "")) for action in policy.decisions]
        cases = [exp.If(this=visit(formula), true=names[choice].copy()) for choice, formula in policy.rules]
        rest = names[policy.otherwise]
        return engine.render(exp.Case(ifs=cases, default=rest) if cases else rest)
    whole = visit(policy.formula)
    # In parentheses, it keeps its meaning beside the conditions that a query adds.
    return engine.render(exp.Paren(this=whole) if isinstance(whole, exp.Connector | exp.Not) else whole)


@dataclass(frozen=True)
class _Column:
    engine: Engine
    read: Read
    stored: Stored
    source: Sql
    as_of: date | None

    @property
    def cell(self) -> Sql:
        return self.source.copy()

    @property
    def text(self) -> Sql:
        return as_text(self.cell)

    def test(self, test: Test) -> Sql:
        # These two engines keep true as 1, and a code blanks the number but not the truth value.
        hidden = self.engine.name in ("sqlite", "mysql") and self.read.kind in (Kind.FLAG, None)
        if hidden and self.stored.kind is None and not self.read.codes.isdisjoint({Decimal(0), Decimal(1)}):
            raise days.needs_type(
                self.stored, "as numbers or as true and false, because of `Treat`", "integer"
            )
        match test:
            case Blank():
                return self._blank()
            case Among(_, values, exact):
                among = texts.among_exactly if exact else texts.among_folded
                return or_false(among(self.engine, self.text, values))
            case Answer(_, value):
                return or_false(self._answer(value))
            case Within(_, bounds) if self.read.kind is Kind.DATE:
                day = days.day_of(self.engine, self.cell, self.stored)
                limits = [(sign, limit) for sign, limit in bounds if not isinstance(limit, Decimal)]
                parts = [
                    compared(day, sign, days.day_literal(self.engine, at, self.as_of)) for sign, at in limits
                ]
                return or_false(all_of([*parts, *map(negated, self._day_codes(day))]))
            case Within(_, bounds):
                return self._number([(sign, limit) for sign, limit in bounds if isinstance(limit, Decimal)])

    def _number(self, bounds: list[tuple[nodes.Relation, Decimal]]) -> Sql:
        storage = self.stored.storage
        if storage == "text":
            raise PolicyError(
                f"`{self.stored.name}` is stored as text, which SQL would not compare as numbers. "
                f"Convert the column in the database, and give --type {self.stored.name}=double."
            )
        parts = [numbers.comparison(self.engine, self.cell, storage, sign, limit) for sign, limit in bounds]
        capped = any(isinstance(part, exp.EQ | exp.LT | exp.LTE) for part in parts)
        if not capped and (guard := numbers.is_a_number(self.engine, self.cell, storage)) is not None:
            parts.append(guard)
        # Unlike COALESCE, this form lets an engine use an index or skip blocks.
        present = exp.Is(this=self.cell, expression=exp.Not(this=exp.Null()))
        return all_of([present, *parts, *map(negated, self._number_codes())])

    def _answer(self, value: bool) -> Sql:
        if self.stored.storage == "boolean":
            if self.engine.name != "sqlite":
                return self.cell if value else exp.Not(this=self.cell)
            return texts.among_folded(self.engine, self.text, YES if value else NO)
        if self.stored.kind is Kind.NUMBER and self.stored.storage not in (None, "text"):
            blanked = Decimal(value) in self.read.codes
            equal = numbers.comparison(self.engine, self.cell, self.stored.storage, "=", Decimal(value))
            return exp.false() if blanked else equal
        words = [word for word in (YES if value else NO) if word not in self._printed_codes()]
        return self._prints_as(words)

    def _blank(self) -> Sql:
        kind, storage = self.read.kind or self.stored.kind, self.stored.storage
        if kind is Kind.FLAG and self.stored.kind is Kind.NUMBER:
            kind = Kind.NUMBER
        if kind is Kind.DATE and (storage is not None or self.read.codes):
            day = days.day_of(self.engine, self.cell, self.stored)
            return any_of([is_null(day), *self._day_codes(day)])
        others: list[Sql] = []
        if kind is Kind.TEXT:
            codes = sorted(code for code in self.read.codes if isinstance(code, str))
            others = [texts.among_folded(self.engine, self.text, ["", *codes])]
        elif kind is Kind.NUMBER and storage != "text":
            odd = numbers.not_a_number(self.engine, self.cell, storage)
            others = [*([] if odd is None else [odd]), *self._number_codes()]
        elif kind is None:
            others = self._blank_of_any_type()
        elif storage != "boolean":
            others = [self._prints_as([*BLANKS, *self._printed_codes()])]
        return any_of([is_null(self.cell), *others])

    def _blank_of_any_type(self) -> list[Sql]:
        for code in self.read.codes:
            whole = isinstance(code, Decimal) and code == int(code) and abs(code) < _PRINTS_PLAINLY
            if not (whole or isinstance(code, str)):
                raise days.needs_type(self.stored, "as numbers, dates or text, because of `Treat`", "double")
        forms = [self._prints_as(["", *self._printed_codes()])]
        if self.engine.nan != "none":
            printed_nan = exp.Lower(this=self.text).isin("nan", "-nan")
            forms.append(all_of([self.engine.is_float(self.cell), printed_nan]))
        return forms

    def _prints_as(self, words: list[str]) -> Sql:
        """A column of unknown type may be a DECIMAL, with any count of zeros, or a float with a signed 0."""
        is_known = self.stored.storage is not None
        words = words if is_known or "0" not in words else [*words, "-0", "-0.0"]
        listed = texts.among_folded(self.engine, self.text, words)
        stems = [word.removesuffix("0") for word in words if word.endswith(".0")]
        if is_known or not stems:
            return listed
        stem = exp.Trim(this=self.text, expression=exp.Literal.string("0"), position="TRAILING")
        return any_of([listed, one_of(stem, list(map(self.engine.string, stems)))])

    def _printed_codes(self) -> list[str]:
        """The codes as a cell of any type prints them."""
        whole = (int(code) for code in self.read.codes if isinstance(code, Decimal) and code == int(code))
        printed = (f"{code}{zeros}" for code in whole for zeros in (".0", ".00"))
        return sorted({*printed, *(code for code in self.read.codes if isinstance(code, str))})

    def _number_codes(self) -> list[Sql]:
        codes = sorted(code for code in self.read.codes if isinstance(code, Decimal))
        return [numbers.comparison(self.engine, self.cell, self.stored.storage, "=", code) for code in codes]

    def _day_codes(self, day: Sql) -> list[Sql]:
        codes = sorted(code for code in self.read.codes if isinstance(code, date))
        return [compared(day, "=", days.day_literal(self.engine, code, None)) for code in codes]
