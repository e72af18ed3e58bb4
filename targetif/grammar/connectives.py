"""Nests conditions joined by `and`, `or` and commas, and refuses any that could be grouped in two ways."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from targetif.grammar.lexer import Token
from targetif.grammar.nodes import And, Clause, Condition, Not, Or, Xor
from targetif.grammar.source import MAX_CLAUSES, MAX_DEPTH, ParseError, Source, Stretch

_QUOTE_WIDTH = 200


class Item(NamedTuple):
    """A parsed condition, its offsets in the text, and its size and depth as the limits count them."""

    node: Condition
    start: int
    end: int
    clauses: int = 1
    depth: int = 0
    is_neither: bool = False
    cut: Token | None = None  # The `, or` in `x is missing, or above 5`: a comma inside one clause.
    is_name: bool = False  # It is a column's name alone.
    verb: str | None = None  # For a clause with a test: its first word after the name, such as `is` or `>`.
    after_not: int | None = None  # Where the negated part starts, after a `not` that no parenthesis follows.


def too_many_clauses(source: Source, at: Stretch) -> ParseError:
    limit = f"This file passes the limit of {MAX_CLAUSES:,} clauses"
    problem = f"{limit}; a phrase counts as the clauses inside it, and a list as its numbers."
    return source.error(at, problem, 'Shorten it: `is one of "a", "b"` is one clause.', "limit")


def too_deep(source: Source, at: Stretch) -> ParseError:
    problem = f"This condition passes the nesting limit of {MAX_DEPTH} levels."
    advice = "Each parenthesis, phrase, `not` and change of connective is a level. Use fewer."
    return source.error(at, problem, advice, "limit")


def checked(item: Item, source: Source) -> Item:
    if item.clauses > MAX_CLAUSES:
        raise too_many_clauses(source, item)
    if item.depth > MAX_DEPTH:
        raise too_deep(source, item)
    return item


def negated(item: Item, start: int, source: Source) -> Item:
    depth = item.depth + (not isinstance(item.node, Clause))
    node = Not(item.node, span=source.span(start, item.end))
    return checked(Item(node, start, item.end, item.clauses, depth), source)


def combine(connective: str, items: Sequence[Item], source: Source) -> Item:
    """Join parsed conditions into one, by the `connective` "AND", "OR" or "XOR"."""
    if len(items) == 1:
        return items[0]
    start, end = items[0].start, items[-1].end
    span, nodes = source.span(start, end), tuple(item.node for item in items)
    node: Condition
    if connective == "XOR":
        node = Xor(*nodes, span=span)
    else:
        node = (And if connective == "AND" else Or)(nodes, span=span)
    depth = max(item.depth + (connective == "XOR" or type(item.node) is not type(node)) for item in items)
    return checked(Item(node, start, end, sum(item.clauses for item in items), depth), source)


def resolve(items: list[Item], joiners: list[Token]) -> Item:
    """Nest conditions into one. Commas split them into groups of one connective, joined left to right."""
    if not joiners:
        return items[0]
    source = joiners[0].source
    _refuse_inner_cuts(items, joiners)
    if any(joiner.type == "COMMA" for joiner in joiners):
        return _list(items, joiners, source)
    cuts = [at for at, joiner in enumerate(joiners) if joiner.value]
    whole = None
    for before, last in zip([-1, *cuts], [*cuts, len(joiners)], strict=True):
        group = _group(items[before + 1 : last + 1], joiners[before + 1 : last], source)
        whole = group if whole is None else combine(joiners[before].type, [whole, group], source)
    assert whole is not None
    return whole


def _refuse_inner_cuts(items: list[Item], joiners: list[Token]) -> None:
    """Raise an error for a comma inside a clause that could be misread as ending a group of clauses."""
    for at, item in enumerate(items):
        if item.cut:
            beside = [*joiners[:at], *takewhile(lambda joiner: not joiner.value, joiners[at:])]
            if any(joiner.type not in (item.cut.value, "COMMA") for joiner in beside):
                problem = f"`{item.cut.text}` could go on with this clause, or start a new group."
                advice = "To go on, remove the comma. To start a group, name the column again after it."
                raise item.cut.source.error(item.cut, problem, advice, "ambiguous")


def _group(items: list[Item], joiners: list[Token], source: Source) -> Item:
    for at, joiner in enumerate(joiners):
        if items[at].is_neither:
            problem = f"`{joiner.text}` could be inside or outside `neither ... nor`."
            advice = f"To end `neither` here, write a comma: `, {joiner.text}`. Otherwise use parentheses."
            raise source.error(joiner, problem, advice, "ambiguous")
        if at and (joiner.type != joiners[0].type or joiner.type == "XOR"):
            raise _two_readings(items, joiners[at - 1], joiner, at, source)
    return combine(joiners[0].type if joiners else "", items, source)


def _two_readings(items: list[Item], first: Token, second: Token, at: int, source: Source) -> ParseError:
    stretches = (items[0], items[at - 1]), (items[at], items[at]), (items[at + 1], items[-1])
    left, middle, right = (quote(source, opening.start, closing.end) for opening, closing in stretches)
    one, two = first.text, second.text
    readings = [f"({left} {one} {middle}) {two} {right}", f"{left} {one} ({middle} {two} {right})"]
    if "XOR" not in (first.type, second.type):
        commas = f"{left} {one} {middle}, {two} {right}", f"{left}, {one} {middle} {two} {right}"
        readings = list(map("{}\n      means {}".format, commas, readings))
    advice = "Write the one that you mean:\n  {}\n  {}".format(*readings)
    return source.error(second, f"`{one}` followed by `{two}` can be read two ways.", advice, "ambiguous")


def _list(items: list[Item], joiners: list[Token], source: Source) -> Item:
    """Join a comma list, `A, B, and C` or `A, B or C`, by its last connective. Refuse any other form."""
    *commas, last = joiners
    if last.type in ("AND", "OR") and all(comma.type == "COMMA" for comma in commas):
        return combine(last.type, items, source)
    comma = next(joiner for joiner in joiners if joiner.type == "COMMA")
    if all(joiner.type == "COMMA" for joiner in joiners):
        final = quote(source, items[-1].start, items[-1].end)
        advice = f"Write `, and {final}` or `, or ...` to end the list."
        raise source.error(last, "This comma could mean `and` or `or`.", advice, "ambiguous")
    advice = (
        "Put the list in parentheses, as in `(A, B, or C) and D`, or write `and` or `or` after the comma."
    )
    raise source.error(comma, "A list beside another connective can be read two ways.", advice, "ambiguous")


def quote(source: Source, start: int, end: int) -> str:
    words = source.words(start, end)
    return words if len(words) <= _QUOTE_WIDTH else f"{words[:_QUOTE_WIDTH]} ..."
