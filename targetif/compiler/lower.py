"""Reduces a syntax tree to the checked form: formulas of four simple tests under five connectives.

Phrases, ranges, `is missing or`, `Never` and `Treat` are settled here, once, so that a back end only has
to say how it reads a column and compares a value.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from decimal import Decimal

from targetif.compiler.cells import BLANKS
from targetif.compiler.checked_form import (
    AllOf,
    Among,
    Answer,
    AnyOf,
    Blank,
    Code,
    DecisionList,
    Differ,
    Formula,
    Negated,
    Operand,
    Quorum,
    Read,
    Summary,
    Test,
    TimeAgo,
    Within,
)
from targetif.compiler.column_kinds import Kind, fold, operand_key, spellings, wanted_kind
from targetif.compiler.thresholds import plain_digits
from targetif.errors import UsageError
from targetif.grammar import nodes, walk
from targetif.grammar.clause_printer import singular
from targetif.grammar.nodes import Relation

__all__ = [
    "Code",
    "DecisionList",
    "Lowering",
    "Operand",
    "Read",
    "Summary",
    "blank_codes",
    "event_readings",
    "lower",
    "lower_policy",
    "named_marks",
]

_TURNED: dict[Relation, Relation] = {">": "<", ">=": "<=", "<": ">", "<=": ">=", "=": "="}
_PLAIN_NUMBER = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?")
_PLAIN_DAY = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


def blank_codes(values: Iterable[Code | float]) -> frozenset[Code]:
    """Every form in which a missing-value code may be stored: -999 and "-999" are the same code."""
    codes: set[Code] = set()
    for value in values:
        is_number = isinstance(value, int | float | Decimal)
        text = plain_digits(Decimal(str(value))) if is_number else fold(str(value))
        codes.update(spellings(text))
        if _PLAIN_NUMBER.fullmatch(text):
            codes.add(Decimal(text))
        elif _PLAIN_DAY.fullmatch(text):
            with suppress(ValueError):
                codes.add(date.fromisoformat(text))
    return frozenset(codes)


def lower_policy(document: nodes.Document) -> DecisionList:
    """Reduce a whole policy, `Never` rules included, to first-match rules over formulas of simple tests."""
    *branches, last = walk.decision_list(document)
    lowering = Lowering.of(document)
    rules = tuple((choice, lowering.formula(condition)) for choice, condition in branches)
    return DecisionList(rules, last.choice, walk.decisions(document))


def lower(condition: nodes.Condition, document: nodes.Document | None = None) -> Formula[Test]:
    """Reduce a condition to a formula of simple tests. `document` supplies `Treat`s and columns' types."""
    return Lowering(condition, document).formula(condition)


def event_readings(document: nodes.Document) -> nodes.Document:
    """The statements of a policy that bear on how the cells of its event tables are read."""
    kinds = nodes.Treat | nodes.TreatAsText | nodes.Call | nodes.CountDays
    return nodes.Document(tuple(statement for statement in document.in_force if isinstance(statement, kinds)))


def named_marks(clauses: Iterable[nodes.Clause]) -> defaultdict[str, set[str]]:
    """For each column's key, the usual signs of a blank, such as NA, that these clauses match as text."""
    marks: defaultdict[str, set[str]] = defaultdict(set)
    for clause in map(walk.when_filled, clauses):
        if isinstance(clause, nodes.OneOf):
            marks[operand_key(clause)].update(BLANKS.intersection(map(fold, clause.values)))
    return marks


class Lowering:
    """Reduces a policy's conditions to formulas of simple tests, applying its `Treat`s, units and zone."""

    def __init__(self, condition: nodes.Condition, document: nodes.Document | None) -> None:
        document = document or nodes.Document(())
        self._kinds: dict[str, Kind] = {}
        in_rules = walk.never_clauses(document)
        statements = (*document.sentences, *document.all(nodes.Never))
        parts = (condition, *(rule for one in statements for rule in walk.conditions(one)))
        clauses = [clause for part in parts for clause in walk.clauses(part)]
        for clause in clauses:
            if kind := wanted_kind(clause):
                self._kinds.setdefault(operand_key(clause), kind)
        # A mark that the sentence names must not thereby escape a `Never` rule that asks for blanks.
        guarded = set(map(operand_key, filter(walk.asks_for_blanks, in_rules)))
        unguarded = (clause for clause in clauses if operand_key(clause) not in guarded)
        self._texts = named_marks([*in_rules, *unguarded])
        for statement in document.all(nodes.TreatAsText):
            for column in map(fold, statement.columns):
                self._kinds.setdefault(column, Kind.TEXT)
                self._texts[column].add(fold(statement.value))
        self._treats = [(treat.value, set(map(fold, treat.columns))) for treat in document.all(nodes.Treat)]
        calls = document.all(nodes.Call)
        self._units = {fold(call.column): singular(call.unit.lower()) for call in calls if call.unit}
        self._zone, self._document = document.zone, document
        self._summaries: dict[nodes.Aggregate, Read] = {}
        self._reads: dict[tuple[str, Kind | None], Read] = {}

    @classmethod
    def of(cls, document: nodes.Document) -> Lowering:
        return cls(nodes.Constant(True), document)

    def operand(self, clause: nodes.Clause) -> Operand:
        """The column that a clause tests, with the policy's blank codes, unit and time zone for it."""
        if isinstance(operand := clause.operand, nodes.Aggregate):
            return self.aggregate(operand)
        return self._read(operand.name, wanted_kind(clause))

    def aggregate(self, operand: nodes.Aggregate) -> Read:
        """A value from events as a column. `Treat` codes apply to the events, not to their sums."""
        if operand not in self._summaries:
            kind, zone = (Kind.DATE, self._zone) if operand.is_time else (Kind.NUMBER, None)
            self._summaries[operand] = Read(operand.name, kind, zone=zone, summary=self._summary(operand))
        return self._summaries[operand]

    def _summary(self, operand: nodes.Aggregate) -> Summary | None:
        declared = (events for events in self._document.all(nodes.Events) if events.name == operand.events)
        if (events := next(declared, None)) is None:
            return None
        own = Lowering(nodes.And(operand.filters), event_readings(self._document))
        value = None if operand.column is None else own._read(operand.column, Kind.NUMBER)
        if value and operand.is_count:
            texts = own._read(value.column, Kind.TEXT).texts
            value = Read(value.column, Kind.TEXT if texts else None, value.codes, texts)
        tests: AllOf[Test] = AllOf(tuple(map(own.formula, operand.filters)))
        time = own._read(events.time, Kind.DATE)
        return Summary(operand.function, events.name, events.id, time, value, tests, operand.window)

    def _read(self, column: str, wanted: Kind | None) -> Read:
        key = fold(column)
        kind = wanted or self._kinds.get(key)
        if (column, kind) not in self._reads:
            self._reads[column, kind] = Read(
                column,
                kind,
                blank_codes(value for value, columns in self._treats if not columns or key in columns),
                frozenset(self._texts[key] - {""} if kind is Kind.TEXT else ()),
                self._zone if kind in (Kind.DATE, None) else None,
                self._units.get(key) if kind is Kind.NUMBER else None,
            )
        return self._reads[column, kind]

    def formula(self, condition: nodes.Condition) -> Formula[Test]:
        match condition:
            case nodes.Constant(value):
                return AllOf(()) if value else AnyOf(())
            case nodes.Phrase(_, meaning):
                return self.formula(meaning)
            case nodes.Not(part):
                return Negated(self.formula(part))
            case nodes.And(parts):
                return AllOf(tuple(map(self.formula, parts)))
            case nodes.Or(parts):
                return AnyOf(tuple(map(self.formula, parts)))
            case nodes.Xor(left, right):
                return Differ(self.formula(left), self.formula(right))
            case nodes.AtLeast(count, parts):
                items = tuple(map(self.formula, parts))
                return (
                    AnyOf(items)
                    if count == 1
                    else AllOf(items)
                    if count == len(items)
                    else Quorum(count, items)
                )
            case nodes.MissingOr(comparison):
                return AnyOf((Blank(self.operand(condition)), self.formula(comparison)))
            case nodes.Hole():
                raise UsageError("A template cannot run until its holes are filled.")
            case _:
                return _test(condition, self.operand(condition))


def _test(clause: nodes.Comparison | nodes.Missing, operand: Operand) -> Formula[Test]:
    match clause:
        case nodes.Missing():
            return Blank(operand)
        case nodes.Compare(_, relation, number):
            return Within(operand, ((relation, number),))
        case nodes.Range(_, low, high, includes_low, includes_high):
            lowest: Relation = ">=" if includes_low else ">"
            return Within(operand, ((lowest, low), ("<=" if includes_high else "<", high)))
        case nodes.OneOfNumbers(_, numbers):
            return AnyOf(tuple(Within(operand, (("=", number),)) for number in dict.fromkeys(numbers)))
        case nodes.CompareDate(_, relation, day):
            return Within(operand, ((relation, day),))
        case nodes.WithinLast(_, days):
            return Within(operand, ((">=", TimeAgo(days)), ("<=", TimeAgo(0))))
        case nodes.Ago(_, relation, period):
            limit, now = (
                TimeAgo(period.length, period.unit),
                TimeAgo(0, "hour" if period.unit == "hour" else "day"),
            )
            earliest = (_TURNED[relation], limit)
            return Within(operand, (earliest, ("<=", now)) if relation in ("<", "<=") else (earliest,))
        case nodes.Flag(_, value):
            return Answer(operand, value)
        case nodes.OneOf(_, values, exact):
            forms = (form for value in values for form in spellings(value, exact))
            blanks = operand.blank_texts
            kept = (form for form in forms if fold(form) not in blanks)
            return Among(operand, tuple(dict.fromkeys(kept)), exact)
