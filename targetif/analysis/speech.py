"""Facts about a customer, in words that a representative could read aloud."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date
from decimal import Decimal
from typing import Any

from targetif.analysis.customer import Customer, Fact
from targetif.grammar import walk
from targetif.grammar.nodes import (
    Clause,
    Compare,
    CompareDate,
    Decision,
    Flag,
    Missing,
    MissingOr,
    Not,
    OneOf,
    Phrase,
    Relation,
    Value,
    WithinLast,
)
from targetif.grammar.printer import Printer, print_action
from targetif.grammar.spelling import can_write, print_predicate, print_value
from targetif.words import listed

_OPPOSITES: dict[Relation, Relation] = {">": "<=", ">=": "<", "<": ">=", "<=": ">"}


def _all_of(parts: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(parts))
    return listed(distinct, len(distinct))


def receives(decision: Decision, verb: str = "is") -> str:
    """`is not targeted`, `would be sent "Catalog"`"""
    if isinstance(decision, bool):
        first, *rest = verb.split()
        return " ".join([first, *([] if decision else ["not"]), *rest, "targeted"])
    return f"{verb} sent {print_action(decision)}"


def as_json(cells: Mapping[str, Any]) -> dict[str, Any]:
    def plain(cell: Any) -> Any:
        if not isinstance(cell, Decimal):
            return cell.isoformat() if isinstance(cell, date) else cell
        if not cell.is_finite():
            return str(cell)
        return int(cell) if cell == cell.to_integral_value() else float(cell)

    return {column: plain(cell) for column, cell in cells.items()}


def shown(value: Value | None, unit: str | None = None) -> str:
    """A cell, which unlike a policy's value may hold a line break."""
    return repr(value) if isinstance(value, str) and not can_write(value) else print_value(value, unit)


def _merged(facts: Iterable[Fact]) -> list[Fact]:
    """The texts that one column is not, as one list."""
    merged: dict[object, Fact] = {}
    for fact in facts:
        if isinstance(fact.subject, OneOf) and not fact.holds:
            key = fact.subject.column, fact.subject.exact
            earlier = getattr(merged.get(key, fact).subject, "values", ())
            values = tuple(dict.fromkeys(earlier + fact.subject.values))
            merged[key] = Fact(replace(fact.subject, values=values), False)
        else:
            merged[fact] = fact
    return list(merged.values())


class Speaker:
    def __init__(self, customer: Customer) -> None:
        self._customer = customer
        self._printer = Printer(customer.judge.document)

    def cell(self, clause: Clause) -> str:
        """`recency is 7`"""
        value = shown(self._customer.value(clause), self._printer.unit(clause.column))
        return f"{self._printer.column(clause.column)} is {value}"

    def reason(self, fact: Fact) -> str:
        """`recency is 7, which is above 2`, or `she lives in Chicago (city is "Chicago")`."""
        subject, holds = fact
        if isinstance(subject, Phrase):
            cells = _all_of(map(self.cell, walk.clauses(subject)))
            subject = replace(subject, pronoun=subject.pronoun or None)
            return f"{self._printer.condition(subject if holds else Not(subject))} ({cells})"
        test = walk.when_filled(subject)
        if self._customer.value(subject) is None:
            if isinstance(subject, Missing | MissingOr):
                return self.cell(subject)
            return f"{self.cell(subject)}, so it does not count as {self._predicate(subject, True)[3:]}"
        is_equality = (isinstance(test, OneOf) and len(test.values) == 1) or getattr(
            test, "relation", ""
        ) == "="
        if isinstance(test, Flag | Missing) or (is_equality and holds):
            return self.cell(subject)
        since = f" of {self._customer.judge.as_of}" if isinstance(test, WithinLast) else ""
        return f"{self.cell(subject)}, which {self._filled(test, holds)}{since}"

    def supposition(self, facts: Iterable[Fact]) -> str:
        """`recency were at most 2 and channel were "Web"`, for facts that hold of this customer."""
        parts = []
        for subject, holds in _merged(facts):
            assert not isinstance(subject, Phrase)
            if self._customer.value(subject) is None:
                predicate = "is missing"
            else:
                predicate = self._filled(walk.when_filled(subject), holds)
                # "Not above 2" is true of a blank, and "missing or above 2" is not false of one.
                if isinstance(subject, MissingOr) and predicate.startswith("is not "):
                    predicate = self._predicate(subject, False)
            parts.append(f"{self._printer.column(subject.column)} were{predicate.removeprefix('is')}")
        return _all_of(parts)

    def _filled(self, clause: Clause, holds: bool) -> str:
        """What is true of a cell that is not blank. Only for such a cell is "not above" simply "at most"."""
        if not holds and isinstance(clause, Compare | CompareDate) and clause.relation != "=":
            return self._predicate(replace(clause, relation=_OPPOSITES[clause.relation]), True)
        if not holds and isinstance(clause, Flag):
            return self._predicate(replace(clause, value=not clause.value), True)
        return self._predicate(clause, holds)

    def _predicate(self, clause: Clause, holds: bool) -> str:
        return print_predicate(clause, self._printer.unit(clause.column), negated=not holds)
