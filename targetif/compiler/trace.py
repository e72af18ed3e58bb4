"""The audit trail: a fingerprint of what a policy means, and the trace that its outputs carry.

Fingerprints and reason codes are kept for years, so `_canonical` must give the same text in every release.
"""

import json
from dataclasses import fields, is_dataclass
from datetime import date, datetime
from decimal import Decimal
from hashlib import sha256
from typing import Any, NamedTuple

from targetif.compiler.cells import TIME_UNITS, fold
from targetif.compiler.checked_form import AllOf, Among, AnyOf, Differ, Negated, Quorum, Read, Summary
from targetif.compiler.lottery import Lottery
from targetif.compiler.lower import lower_policy
from targetif.grammar import nodes
from targetif.grammar.clause_printer import visible


def fingerprint(document: nodes.Document) -> str:
    """A hash of the checked form and the lottery. Wording, comments and the order of `and` do not count."""
    return digest((lower_policy(document), Lottery.of(document)))[:12]


def digest(meaning: object) -> str:
    return sha256(_canonical(meaning).encode()).hexdigest()


def _canonical(item: Any) -> str:
    match item:
        case AllOf() | AnyOf():
            parts = sorted(set(map(_canonical, _flattened(item))))
            return parts[0] if len(parts) == 1 else f"{type(item).__name__}({','.join(parts)})"
        case Differ(left, right):
            return f"Differ({','.join(sorted(map(_canonical, (left, right))))})"
        case Quorum(count, items):
            return f"Quorum({count},{','.join(sorted(map(_canonical, items)))})"
        case Negated(Negated(inner)):
            return _canonical(inner)
        case Among(operand, values, exact):
            return f"Among{_canonical((operand, frozenset(values), exact))}"
        case Read(column, kind, codes, texts, zone, unit, summary):
            unit = unit if unit in TIME_UNITS else None
            return (
                f"Read{_canonical((summary or fold(column), kind and kind.name, codes, texts, zone, unit))}"
            )
        case Summary(function, events, key, time, value, test, window):
            return f"Summary{_canonical((function, fold(events), fold(key), time, value, test, window))}"
        case frozenset():
            return "{" + ",".join(sorted(map(_canonical, item))) + "}"
        case tuple():
            return f"({','.join(map(_canonical, item))})"
        case Decimal():
            return "{}/{}".format(*item.as_integer_ratio())
        case date():
            return item.isoformat()
    if is_dataclass(item):
        own = tuple(getattr(item, field.name) for field in fields(item) if field.compare)
        return f"{type(item).__name__}{_canonical(own)}"
    return json.dumps(item)


def _flattened(formula: AllOf[Any] | AnyOf[Any]) -> list[Any]:
    groups = (_flattened(part) if type(part) is type(formula) else [part] for part in formula.parts)
    return [part for group in groups for part in group]


class AuditTrace(NamedTuple):
    """Which policy decided, and as of when. `as_of` is `None` for code that is given its day when it runs."""

    name: str | None
    fingerprint: str
    as_of: str | None

    @classmethod
    def of(cls, document: nodes.Document, as_of: date | None = None) -> "AuditTrace":
        moment = as_of.isoformat(timespec="seconds") if isinstance(as_of, datetime) else str(as_of)
        return cls(document.name, fingerprint(document), None if as_of is None else moment)

    def __str__(self) -> str:
        name = "" if self.name is None else f' "{visible(self.name)}"'
        return f"Policy{name} with fingerprint {self.fingerprint}" + (
            f", as of {self.as_of}." if self.as_of else "."
        )
