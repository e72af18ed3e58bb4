"""Builds the operands and clauses on events from their tokens, and refuses those that could mislead."""

from collections.abc import Sequence

from targetif.grammar import nodes, walk
from targetif.grammar.connectives import Item
from targetif.grammar.event_printer import aggregate, print_filter, shares_filter, shares_window
from targetif.grammar.event_words import Measure, Possession
from targetif.grammar.keywords import is_plain
from targetif.grammar.lexer import Token
from targetif.grammar.nodes import Aggregate, Clause, Condition

MAX_FILTERS = 10
_ON_NUMBERS = nodes.Compare | nodes.Range | nodes.OneOfNumbers | nodes.Missing
_ON_TIMES = nodes.CompareDate | nodes.WithinLast | nodes.Ago | nodes.Missing


def with_aggregate(head: Token, qualifiers: Sequence[Token | Item]) -> Token:
    """The token `head`, stretched over its filters and window, and with the whole operand as its value."""
    source, end = head.source, (qualifiers[-1] if qualifiers else head).end
    measure: Measure = head.value.measure if isinstance(head.value, Possession) else head.value
    windows = [token for token in qualifiers if isinstance(token, Token)]
    for second in windows[1:]:
        raise source.error(second, "These events already have a window.", "Keep one.")
    written = (item.node for item in qualifiers if isinstance(item, Item))
    filters = [part for node in written for part in (node.parts if isinstance(node, nodes.And) else [node])]
    if len(filters) > MAX_FILTERS:
        problem = f"These events pass the limit of {MAX_FILTERS} filters."
        raise source.error(head, problem, "Put the answer in a column of the events.", "limit")
    window = windows[0].value if windows else None
    return head.extended(aggregate(*measure, filters, window, span=source.span(head.start, end)), end)


def counting_clause(head: Token, qualifiers: Sequence[Token | Item]) -> Item:
    """The clause `she has at least 2 orders ...`, without any `does not`."""
    bounds, operand = head.value.bounds, with_aggregate(head, qualifiers).value
    clause: Clause = nodes.Compare(operand, *bounds[0], span=head.span)
    if len(bounds) == 2:
        clause = nodes.Range(operand, bounds[0][1], bounds[1][1], span=head.span)
    return Item(clause, head.start, head.end)


def checked_filter(item: Item, verb: Token | None, word: Token) -> Item:
    """A filter's test, if it is one that can be printed and that does not depend on today."""
    if verb and verb.text in ("!=", "<>", "≠", "!"):
        problem = f"In SQL `{verb.text}` leaves out a blank, but here it would take one in."
        word.source.doubt(verb, problem, "Write `not`, which is true of a blank.")
    if any(map(walk.is_relative, walk.clauses(item.node))):
        advice = "Events have one window, on their own time. Before it, a yes/no column needs `true`."
        raise word.source.error(item, "A filter cannot count back from today.", advice)
    if not all(map(print_filter, item.node.parts if isinstance(item.node, nodes.And) else [item.node])):
        advice = "Give it one test, and join further ones with `and with`."
        raise word.source.error(item, "This is more than one filter can say.", advice)
    return item


def refuse_misfit(name: Token, condition: Condition) -> None:
    """Refuse a test of the wrong type for a value from events, such as `her last order is above 5`."""
    if isinstance(operand := name.value, Aggregate):
        fitting = _ON_TIMES if operand.is_time else _ON_NUMBERS
        if not all(isinstance(walk.when_filled(clause), fitting) for clause in walk.clauses(condition)):
            kind, test = ("time", "more than 90 days ago") if operand.is_time else ("number", "above 100")
            raise name.source.error(name, f"This is a {kind}.", f"Test it as one, as in `is {test}`.")


def doubt_loose_ends(items: Sequence[Item], joiners: Sequence[Token]) -> None:
    """Flag a clause without `is` straight after `she has ... orders`, where it could be more about them."""
    for before, joiner, item in zip(items, joiners, items[1:], strict=False):
        last = next(reversed(list(walk.clauses(before.node))), None)
        if not last or not isinstance(last.operand, Aggregate) or last.operand.span is None:
            continue
        is_open = last.operand.span.end == before.end and not joiner.text.startswith(",")
        if is_open and (item.is_name or item.verb == "") and (item.verb == "" or not last.operand.window):
            problem = "This could be more about those events, or a column of the customer's."
            advice = (
                "For a filter on those events, write `and with` before it. For other events, start again "
                "with `has`. For a column of hers, write `is` after its name."
            )
            joiner.source.doubt(item, problem, advice)


def doubt_shared_qualifiers(items: Sequence[Item], joiners: Sequence[Token]) -> None:
    """Flag neighbouring clauses between which a filter or a window could be shared."""
    for before, joiner, item in zip(items, joiners, items[1:], strict=False):
        operand = next(walk.clauses(before.node), nodes.Flag(nodes.ColumnRef(""))).operand
        if (
            joiner.text.startswith(",")
            or not isinstance(operand, Aggregate)
            or walk.place(operand).end != before.end
        ):
            continue
        is_loose = item.is_name or item.verb == ""  # `doubt_loose_ends` has those.
        if shares_filter(before.node, item.node) and not is_loose:
            if any(
                clause.span and clause.span.end == before.end
                for test in operand.filters
                for clause in walk.clauses(test)
            ):
                advice = "For a filter, write `and with`. Else put the clause before it in parentheses."
                joiner.source.doubt(item, "This could be about those events, or about the customer.", advice)
        elif shares_window(before.node, item.node):
            advice = "Give it a window of its own or, for all time, put it in parentheses."
            joiner.source.doubt(before, "The window that follows may or may not cover this too.", advice)


def declaration(name: Token, time: Token, key: Token, one: Token | None, **place: object) -> nodes.Events:
    for word in filter(None, (name, one)):
        if not is_plain(word.value) or word.text.startswith("`"):
            advice = "Choose a word such as `orders`. It need not be the name of the file or table."
            raise word.source.error(word, "Events are named by one plain word.", advice)
    return nodes.Events(name.value, time.value, key.value, one and one.value, **place)  # type: ignore[arg-type]
