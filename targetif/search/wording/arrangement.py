"""The shape and order of a condition's parts. Nothing here changes its meaning, or needs a table."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product

from targetif.grammar import nodes, walk
from targetif.search.wording.simplify import is_clause

_Chain = nodes.And | nodes.Or


def complement(condition: nodes.Condition) -> nodes.Condition:
    """The logical NOT of a condition, said of its clauses: `not A or not B` for `A and B`."""
    match condition:
        case nodes.And(parts):
            return nodes.Or(tuple(map(complement, parts)))
        case nodes.Or(parts):
            return nodes.And(tuple(map(complement, parts)))
        case nodes.Xor(left, right):
            return nodes.Xor(left, complement(right))
        case nodes.AtLeast(count, parts):
            return nodes.AtLeast(len(parts) - count + 1, tuple(map(complement, parts)))
    return walk.negate(condition)


def direct(condition: nodes.Condition) -> nodes.Condition:
    """The condition with `not` only on clauses, and no checklist that an `and` or `or` could say."""
    if isinstance(condition, nodes.Not) and not is_clause(condition):
        inner = complement(direct(condition.part))
        return inner if isinstance(inner, nodes.Not) else direct(inner)
    condition = walk.rebuild(condition, direct)
    return (
        walk.at_least(condition.count, condition.parts) if isinstance(condition, nodes.AtLeast) else condition
    )


def turned(condition: nodes.Condition) -> Iterator[nodes.Condition]:
    """The condition with one `either` or one checklist said of the complements of its parts."""
    match condition:
        case nodes.Xor(left, right):
            yield nodes.Xor(complement(left), complement(right))
            yield from (nodes.Xor(new, right) for new in turned(left))
        case nodes.AtLeast():
            yield nodes.Not(complement(condition))
        case nodes.And(parts) | nodes.Or(parts):
            for at, part in enumerate(parts):
                yield from (
                    replace(condition, parts=(*parts[:at], new, *parts[at + 1 :])) for new in turned(part)
                )


def as_cases(
    condition: nodes.Condition, are_opposite: Callable[[nodes.Condition, nodes.Condition], bool]
) -> nodes.Condition:
    """`A and C, or not A and B` in the place of `A or B, and not A or C`, which few can follow."""
    parts = condition.parts if isinstance(condition, nodes.And) else ()
    groups = [part.parts for part in parts if isinstance(part, nodes.Or) and len(part.parts) == 2]
    if len(parts) == len(groups) == 2:
        for (one, rest), (other, more) in product(*((group, group[::-1]) for group in groups)):
            if is_clause(one) and is_clause(other) and are_opposite(one, other):
                return nodes.Or((nodes.And((one, more)), nodes.And((other, rest))))
    return condition


def ordered(condition: nodes.Condition) -> nodes.Condition:
    """The condition with its parts in the order that reads best, and needs the fewest parentheses."""
    condition = walk.rebuild(condition, ordered)
    if isinstance(condition, nodes.AtLeast):
        return replace(condition, parts=_by_column(condition.parts))
    if not isinstance(condition, _Chain):
        return condition
    parts = sorted(
        _by_column(condition.parts), key=lambda part: _place(part, isinstance(condition, nodes.And))
    )
    groups = [part.parts for part in parts if isinstance(part, _Chain)]
    columns = [[walk.columns_of(part) for part in group if is_clause(part)] for group in groups]
    shared = [name for name in columns[0] if all(name in own for own in columns)] if groups[1:] else []
    if shared:
        parts = [_led_by(shared[0], part) for part in parts]
    return replace(condition, parts=tuple(parts))


def _by_column(parts: Sequence[nodes.Condition]) -> tuple[nodes.Condition, ...]:
    """The parts with those on one column side by side, and of two cuts the lower first."""
    columns = list(map(walk.columns_of, parts))

    def place(part: nodes.Condition) -> tuple[int, object]:
        return columns.index(walk.columns_of(part)), part.value if isinstance(part, nodes.Compare) else float(
            "inf"
        )

    return tuple(sorted(parts, key=place))


def _led_by(column: list[str], group: nodes.Condition) -> nodes.Condition:
    if not isinstance(group, _Chain) or not all(map(is_clause, group.parts)):
        return group
    return replace(group, parts=tuple(sorted(group.parts, key=lambda part: walk.columns_of(part) != column)))


def _place(part: nodes.Condition, beside_and: bool) -> tuple[int, int]:
    """A key that puts groups first, since only commas from the left can nest them, and long clauses last."""
    if isinstance(part, _Chain | nodes.Xor):
        return 0, -_depth(part)
    if isinstance(part, nodes.MissingOr):
        return (1 if beside_and else 4), 0
    test = part.part if isinstance(part, nodes.Not) else part
    # These hold a connective or commas of their own, which would run into the next part.
    is_long = isinstance(test, nodes.Range | nodes.MissingOr) or len(getattr(test, "values", ())) > 1
    return (5 if isinstance(test, nodes.AtLeast) else 3 if is_long else 2), 0


def _depth(condition: nodes.Condition) -> int:
    """How many connectives lie one inside another. The `or` of `missing or` counts inside an `and`."""
    if is_clause(condition):
        return 0
    parts = walk.children(condition)
    has_or = isinstance(condition, nodes.And) and any(isinstance(part, nodes.MissingOr) for part in parts)
    return 1 + max([int(has_or), *map(_depth, parts)])
