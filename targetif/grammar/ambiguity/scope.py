"""Flags wording of unclear scope: a test that two columns may share, or a `not` that may cover more."""

import re
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

from targetif.grammar import nodes, walk
from targetif.grammar.connectives import Item, quote
from targetif.grammar.keywords import VALUE_WORDS
from targetif.grammar.lexer import Token
from targetif.grammar.nodes import Clause, Condition, Operand
from targetif.grammar.printer import print_condition
from targetif.grammar.source import Source

_ON_VALUES = nodes.Compare | nodes.Range | nodes.OneOf | nodes.OneOfNumbers
_NAMED_AS_YES_NO = re.compile(r"(is|has|was|can)(_|(?-i:[A-Z]))", re.IGNORECASE)


def doubt_shared_tests(items: Sequence[Item], joiners: Sequence[str], source: Source) -> None:
    """Flag `bounced and unsubscribed are false` as ambiguous: the test may or may not cover both names.

    `joiners` holds the words between the items, as they were written.
    """
    first = 0
    for at, item in enumerate(items[1:], 1):
        ends_list = at > 1 and joiners[at - 2] == ","
        cuts = joiners[at - 1].startswith(",") and joiners[at - 1] != "," and not ends_list
        if not items[at - 1].is_name or cuts:
            first = at
        elif item.verb is not None and _may_share(items[first:at], joiners[at - 1], item):
            _doubt_subjects(items[first : at + 1], joiners[first:at], source)


def _subject(item: Item) -> Operand:
    return next(walk.clauses(item.node)).operand


def _may_share(names: Sequence[Item], joiner: str, item: Item) -> bool:
    operand = _subject(item)
    if item.node in (nodes.Flag(operand), nodes.Compare(operand, "=", Decimal(1))):
        return False  # Both readings are the same.
    if names[-1].node == nodes.Flag(operand):
        return False  # Nobody says the same of one column twice.
    tests = list(map(walk.when_filled, walk.clauses(item.node)))
    if all(map(_fits_yes_no, tests)) or (item.verb or "").startswith("are"):
        return True
    if all(_NAMED_AS_YES_NO.match(str(_subject(name))) for name in names):
        return False
    # Two subjects joined by `and` would take `are`, and in SQL they cannot share a test at all.
    is_one_subject = joiner.lower() == "but" or (joiner.lower() == "and" and item.verb in ("is", "was"))
    is_on_values = all(isinstance(test, _ON_VALUES) for test in tests)
    return not (joiner in ("AND", "&", "&&") or (is_one_subject and is_on_values))


def _fits_yes_no(test: Clause) -> bool:
    if isinstance(test, nodes.OneOf):
        return all(value.casefold() in VALUE_WORDS.union("yntf01") for value in test.values)
    if isinstance(test, nodes.OneOfNumbers):
        return set(test.values) <= {0, 1}
    if isinstance(test, nodes.Compare):
        return test.relation == "=" and test.value in (0, 1)
    return isinstance(test, nodes.Flag | nodes.Missing)


def _doubt_subjects(items: Sequence[Item], joiners: Sequence[str], source: Source) -> None:
    *names, last = items
    subjects = list(map(_subject, names))

    def reading(conditions: list[Condition]) -> str:
        parts = zip(map(_print_part, conditions), joiners, strict=True)
        said = "".join(f"{part}{'' if joiner[0] == ',' else ' '}{joiner} " for part, joiner in parts)
        return said + _print_part(last.node)

    shared = reading([_about(last.node, subject) for subject in subjects])
    problem = f"`{subjects[-1]}` could share the test after it, or be a yes/no column."
    advice = f"Write the one that you mean:\n  {shared}\n  {reading(list(map(nodes.Flag, subjects)))}"
    source.doubt(source.span(names[0].start, last.end), problem, advice)


def _about(condition: Condition, operand: Operand) -> Condition:
    """A copy of `condition` in which every clause tests the column `operand` instead."""
    if isinstance(condition, nodes.MissingOr):
        return nodes.MissingOr(replace(condition.comparison, operand=operand))
    if isinstance(condition, Clause):
        return replace(condition, operand=operand)
    return walk.rebuild(condition, lambda part: _about(part, operand))


def _print_part(condition: Condition) -> str:
    inner = condition.part if isinstance(condition, nodes.Not) else condition
    is_plain = isinstance(inner, Clause) and not isinstance(inner, nodes.MissingOr)
    return print_condition(condition) if is_plain else f"({print_condition(condition)})"


def doubt_running_nots(items: Sequence[Item], joiners: Sequence[Token]) -> None:
    """Flag `not A or B` as ambiguous: in English `not` covers both, and in code only the first."""
    for at, joiner in enumerate(joiners):
        runs_on = joiner.type == "COMMA" or (joiner.type != "AND" and not joiner.value)
        if runs_on and items[at].after_not is not None and items[at + 1].after_not is None:
            source, last = joiner.source, at + 1
            while last < len(joiners) and (joiner.type == "COMMA" or not joiners[last].value):
                last += 1
            item, end = items[at], items[last].end
            rest = source.words(item.end, end)
            advice = (
                f"Write the one that you mean:\n  not ({quote(source, item.after_not or 0, end)})\n"
                f"  ({quote(source, item.start, item.end)}){'' if rest[0] == ',' else ' '}"
                f"{quote(source, item.end, end)}"
            )
            problem = "`not` could cover only the next clause, or those after it too."
            source.doubt(source.span(item.start, end), problem, advice)
