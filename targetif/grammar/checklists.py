"""Builds a checklist, `at least 2 of (A, B, C)`, and refuses one whose items could be counted two ways."""

from collections.abc import Sequence

from targetif.grammar.checklist_words import Quota
from targetif.grammar.connectives import Item, checked, negated, quote
from targetif.grammar.keywords import NUMBER_WORDS
from targetif.grammar.lexer import Token
from targetif.grammar.nodes import AtLeast
from targetif.grammar.source import ParseError

MAX_ITEMS = 50


def checklist(head: Token, items: Sequence[Item], joiners: Sequence[Token], closing: Token) -> Item:
    """The condition that starts with the quota `head`. One that limits the count from above is a `Not`."""
    source = head.source
    _refuse_unclear_items(items, joiners)
    if len(items) == 1:
        advice = "Put a comma between its items, or write this condition alone."
        raise source.error(items[0], "A checklist has two items or more.", advice)
    if len(items) > MAX_ITEMS:
        problem = f"This checklist passes the limit of {MAX_ITEMS} items."
        raise source.error(head, problem, "Put the count in a column, and test that.", "limit")
    least, span = _least(head, len(items)), source.span(head.start, closing.end)
    node = AtLeast(least, tuple(item.node for item in items), span=span)
    clauses, depth = sum(item.clauses for item in items), 1 + max(item.depth for item in items)
    whole = checked(Item(node, head.start, closing.end, clauses, depth), source)
    return negated(whole, head.start, source) if head.value.relation.startswith("<") else whole


def _least(head: Token, size: int) -> int:
    """The count at which a checklist of `size` items changes its answer."""
    quota: Quota = head.value
    named = {word: number for number, word in enumerate(NUMBER_WORDS)} | {"any": 1, "all": size}
    is_digits = quota.number.isascii() and quota.number.isdigit() and len(quota.number) < 10
    count = int(quota.number) if is_digits else named.get(quota.number, -1)
    if not 0 < count <= size:
        problem = f"This checklist has {size} items, so its count is a whole number from 1 to {size}."
        advice = (
            "If no item may hold, write `none of`." if count == 0 else "Write it so, as in `at least 2 of`."
        )
        raise head.source.error(head, problem, advice)
    if quota.relation in ("", "="):
        raise _exact_count(head, count, size)
    least = count + (quota.relation in (">", "<="))
    if least > size:
        truth = "never" if quota.relation == ">" else "always"
        raise head.source.error(head, f"With {size} items, this is {truth} true.", "Correct the count.")
    return least


def _exact_count(head: Token, count: int, size: int) -> ParseError:
    """The error for `exactly 2 of` or a bare `2 of`, with the wordings that it could stand for."""
    enough, exactly = (
        f"`at least {count} of (...)`",
        f"`at least {count} of (...) and at most {count} of (...)`",
    )
    problem = f"`{head.text}` is not part of the language."
    if count == size:
        return head.source.error(head, problem, f"Write {enough}.")
    if head.value.relation:
        return head.source.error(head, problem, f"Write {exactly}, with the same items in both.")
    advice = f"If it does, write {enough}. If not, write {exactly}."
    return head.source.error(head, f"`{head.text}` may or may not allow more.", advice, "ambiguous")


def _refuse_unclear_items(items: Sequence[Item], joiners: Sequence[Token]) -> None:
    """Raise an error unless commas alone divide the items. Only the last of several may add `and` or `or`."""
    for at, joiner in enumerate(joiners):
        ends_list = 0 < at == len(joiners) - 1 and joiner.text.lower().replace(" ", "") in (",and", ",or")
        if joiner.type != "COMMA" and not ends_list:
            source, word = joiner.source, joiner.text.lstrip(", ")
            left, right = (quote(source, item.start, item.end) for item in items[at : at + 2])
            advice = (
                f"Write the one that you mean:\n  {left}, {right}\n      counts as two\n"
                f"  ({left} {word} {right})\n      counts as one"
            )
            problem = f"`{joiner.text}` could be inside one item of the checklist, or between two."
            raise source.error(joiner, problem, advice, "ambiguous")
    for cut in filter(None, (item.cut for item in items)):
        problem = f"`{cut.text}` could go on with this item of the checklist, or start the next."
        advice = (
            "To go on, remove the comma. To start an item, write a comma alone and name the column again."
        )
        raise cut.source.error(cut, problem, advice, "ambiguous")
