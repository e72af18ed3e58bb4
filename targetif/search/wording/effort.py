"""The effort of reading a condition. The figures only rank wordings, and the tests hold the ranks."""

from collections.abc import Container

from targetif.grammar import nodes, walk
from targetif.grammar.clause_printer import is_between

_VALUE, _NEXT_VALUE, _BOUND, _BETWEEN, _TWO_BOUNDS = 10, 15, 20, 30, 50
_MISSING_OR, _NOT, _NEITHER = 10, 12, 30


def effort(condition: nodes.Condition, phrased: Container[nodes.Condition] = ()) -> int:
    """How hard a condition is to read. The clauses in `phrased` have the user's own words, and take none."""
    if condition in phrased:
        return 0
    match condition:
        case nodes.Not(nodes.MissingOr(comparison)):
            return _NEITHER + effort(comparison)
        case nodes.Not(nodes.AtLeast() as checklist):
            return _NOT + effort(checklist, phrased)
        case nodes.Not(part):
            return _NOT + effort(part)
        case nodes.MissingOr(comparison):
            return _MISSING_OR + effort(comparison)
        case nodes.OneOf(values=values) | nodes.OneOfNumbers(values=values):
            return _VALUE + _NEXT_VALUE * (len(values) - 1)
        case nodes.Range():
            return _BETWEEN if is_between(condition) else _TWO_BOUNDS
        case nodes.Flag(value=value):
            return _VALUE + (not value)
        case nodes.Missing() | nodes.Compare(relation="="):
            return _VALUE
    if isinstance(condition, nodes.Clause):
        return _BOUND
    return sum(effort(part, phrased) for part in walk.children(condition))


def is_awkward(clause: nodes.Condition) -> bool:
    """Whether a clause reads worse than two would: `is not both ...`, `is neither missing nor between`."""
    match clause:
        case nodes.Not(nodes.Range() as test):
            return not is_between(test)
        case nodes.Not(nodes.MissingOr(nodes.Range())):
            return True
    return False
