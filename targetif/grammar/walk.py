"""Queries on a syntax tree, and the small transformations of one tree into another."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from targetif.errors import UsageError
from targetif.grammar import nodes
from targetif.grammar.nodes import (
    Aggregate,
    Clause,
    Comparison,
    Condition,
    Document,
    Operand,
    Relation,
    Span,
    Statement,
)

_Change = Callable[[Condition], Condition]
_OPPOSITES: dict[Relation, Relation] = {">": "<=", ">=": "<", "<": ">=", "<=": ">"}


def children(condition: Condition) -> tuple[Condition, ...]:
    """The conditions directly inside this one. A phrase holds its meaning; a clause holds none."""
    if isinstance(condition, nodes.And | nodes.Or | nodes.AtLeast):
        return condition.parts
    if isinstance(condition, nodes.Not):
        return (condition.part,)
    if isinstance(condition, nodes.Xor):
        return (condition.left, condition.right)
    if isinstance(condition, nodes.Phrase):
        return (condition.meaning,)
    return ()


def descend(condition: Condition) -> Iterator[Condition]:
    """Every node of a condition, in reading order, including those inside defined phrases."""
    pending = [condition]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(children(node))


def clauses(condition: Condition) -> Iterator[Clause]:
    """Every clause of a condition, in reading order and with repeats, including those inside phrases."""
    return (node for node in descend(condition) if isinstance(node, Clause))


def columns_of(node: Operand | Condition) -> list[str]:
    """The columns that an operand or a condition reads, in reading order and with repeats.

    A value from events counts as one column, under its name. `event_columns` has those behind it.
    """
    if isinstance(node, Operand):
        return [node.name]
    return [name for clause in clauses(node) for name in columns_of(clause.operand)]


def operand_key(operand: Operand, fold: Callable[[str], str] = str.casefold) -> str:
    """A key that identifies the column that a clause tests, however it is spelled.

    It is the column's name after `fold`, which by default drops letter case.
    """
    return operand.name if isinstance(operand, Aggregate) else fold(operand.name)


def event_columns(operand: Operand) -> list[str]:
    """The columns of an event table that an operand sums up or filters by. A plain column has none."""
    if not isinstance(operand, Aggregate):
        return []
    filtered = [name for test in operand.filters for name in columns_of(test)]
    return filtered if operand.column is None else [operand.column, *filtered]


def named_columns(condition: Condition) -> list[str]:
    """Every column that a condition names, whether of the customers or of their events."""
    behind = (name for clause in clauses(condition) for name in event_columns(clause.operand))
    return [*columns_of(condition), *behind]


def is_relative(clause: Clause) -> bool:
    """Whether a clause compares a date with today, as `is within the last` and `ago` do."""
    return isinstance(when_filled(clause), nodes.WithinLast | nodes.Ago)


def clause_count(condition: Condition) -> int:
    return sum(1 for _ in clauses(condition))


def when_filled(clause: Clause) -> Comparison | nodes.Missing:
    """The test that a clause makes of a non-blank cell: the clause without any `missing or`."""
    return clause.comparison if isinstance(clause, nodes.MissingOr) else clause


def one_by_one(clause: Clause) -> list[Comparison | nodes.Missing]:
    """The test that a clause makes of a non-blank cell, or one for each number if it lists several."""
    if not isinstance(test := when_filled(clause), nodes.OneOfNumbers):
        return [test]
    return [nodes.Compare(test.operand, "=", value, span=test.span) for value in test.values]


def asks_for_blanks(node: Condition) -> bool:
    """Whether this is an `is missing` or an `is missing or ...` clause."""
    return isinstance(node, nodes.Missing | nodes.MissingOr)


def opposite(clause: Clause) -> Comparison | None:
    """The reverse of a comparison on non-blank cells, `at most 5` for `above 5`; `None` if it has none."""
    if isinstance(clause, nodes.Compare | nodes.CompareDate) and clause.relation != "=":
        return replace(clause, relation=_OPPOSITES[clause.relation])
    return replace(clause, value=not clause.value) if isinstance(clause, nodes.Flag) else None


def place(node: nodes.Node) -> Span:
    """Where a node was written; the start of the text, for one that was not parsed from any."""
    return node.span or Span(0, 0, 1, 1)


def rebuild(condition: Condition, change: _Change) -> Condition:
    """Apply `change` to each direct part of a connective or checklist. Any other node is left as it is."""
    if isinstance(condition, nodes.AtLeast):
        return replace(condition, parts=tuple(map(change, condition.parts)))
    if isinstance(condition, nodes.And | nodes.Or):
        return type(condition)(tuple(map(change, condition.parts)), span=condition.span)
    if isinstance(condition, nodes.Not):
        return nodes.Not(change(condition.part), span=condition.span)
    if isinstance(condition, nodes.Xor):
        return nodes.Xor(change(condition.left), change(condition.right), span=condition.span)
    return condition


def expand(condition: Condition) -> Condition:
    """The condition with every phrase replaced by what it means."""
    return expand(condition.meaning) if isinstance(condition, nodes.Phrase) else rebuild(condition, expand)


def negate(condition: Condition) -> Condition:
    """The logical NOT of a condition. A constant is flipped, and an outer `Not` is removed, not doubled."""
    if isinstance(condition, nodes.Constant):
        return nodes.Constant(not condition.value)
    return condition.part if isinstance(condition, nodes.Not) else nodes.Not(condition)


def join(connective: type[nodes.And] | type[nodes.Or], parts: Sequence[Condition]) -> Condition:
    """`And` or `Or` of any number of parts, with `Constant` parts folded away."""
    neutral = connective is nodes.And
    kept = [part for part in parts if not isinstance(part, nodes.Constant)]
    if any(isinstance(part, nodes.Constant) and part.value != neutral for part in parts):
        return nodes.Constant(not neutral)
    if not kept:
        return nodes.Constant(neutral)
    return kept[0] if len(kept) == 1 else connective(tuple(kept))


def at_least(count: int, parts: Sequence[Condition]) -> Condition:
    """A checklist of any count and parts, with `Constant` parts folded away. It may be an `And` or `Or`."""
    kept = [part for part in parts if not isinstance(part, nodes.Constant)]
    count -= parts.count(nodes.Constant(True))
    if not 0 < count <= len(kept):
        return nodes.Constant(count <= 0)
    if count in (1, len(kept)):
        return join(nodes.Or if count == 1 else nodes.And, kept)
    return nodes.AtLeast(count, tuple(kept))


def conditions(statement: Statement) -> tuple[Condition, ...]:
    """The conditions that a `Target`, `Send` or `Never` statement tests, in order."""
    if isinstance(statement, nodes.Send):
        return tuple(rule.condition for rule in statement.rules)
    return (statement.condition,) if isinstance(statement, nodes.Target | nodes.Never) else ()


def all_conditions(document: Document) -> list[Condition]:
    return [condition for statement in document.in_force for condition in conditions(statement)]


def all_nodes(document: Document) -> list[Condition]:
    """Every condition node in the `Target` or `Send` statement and the `Never` rules, with repeats."""
    return [node for condition in all_conditions(document) for node in descend(condition)]


def all_clauses(document: Document) -> list[Clause]:
    return [node for node in all_nodes(document) if isinstance(node, Clause)]


def phrases_in(wholes: Iterable[Condition]) -> set[str]:
    return {node.text for whole in wholes for node in descend(whole) if isinstance(node, nodes.Phrase)}


def never_clauses(document: Document) -> list[Clause]:
    return [clause for never in document.all(nodes.Never) for clause in clauses(never.condition)]


def treats(statements: Iterable[Statement]) -> list[nodes.Treat | nodes.TreatAsText]:
    return [statement for statement in statements if isinstance(statement, nodes.Treat | nodes.TreatAsText)]


def unused(document: Document) -> list[nodes.Define | nodes.Call]:
    """The `Define` and `Call` statements that a policy never uses. A vocabulary counts as having none."""
    if not document.sentences:
        return []
    phrases = phrases_in(all_conditions(document))
    named = [name for condition in all_conditions(document) for name in named_columns(condition)]
    # These statements may name a column in a `Call`'s words.
    named += (str(column) for example in document.all(nodes.Example) for column, _ in example.cells)
    named += (name for treat in treats(document.in_force) for name in treat.columns)
    used = {column.strip().casefold() for column in named}
    return [
        *(define for define in document.all(nodes.Define) if define.phrase not in phrases),
        *(call for call in document.all(nodes.Call) if call.column.strip().casefold() not in used),
    ]


def standalone(document: Document) -> Document:
    """The document with each `Use` replaced by the statements it imports, except unused definitions."""
    if not any(isinstance(statement, nodes.Use) for statement in document.statements):
        return document
    spare = set(map(id, unused(document))).difference(map(id, document.statements))
    return Document(tuple(statement for statement in document.in_force if id(statement) not in spare))


def sentence_clauses(document: Document) -> list[Clause]:
    """The clauses that count toward a policy's length: those of its `Target` or `Send`, not its `Never`s."""
    return [clause for condition in conditions(document.sentence) for clause in clauses(condition)]


def with_conditions(statement: Statement, new: Sequence[Condition]) -> Statement:
    """The statement with its conditions replaced by `new`, in order. Constant rules are simplified away."""
    if isinstance(statement, nodes.Target) and isinstance(new[0], nodes.Constant):
        return nodes.Target(new[0], span=statement.span)  # `Target everyone.` has no noun or offer.
    if isinstance(statement, nodes.Target | nodes.Never):
        return replace(statement, condition=new[0])
    if not isinstance(statement, nodes.Send):
        return statement
    rules: list[nodes.Rule] = []
    for rule, condition in zip(statement.rules, new, strict=True):
        if condition == nodes.Constant(True):
            return replace(statement, rules=tuple(rules), otherwise=rule.action)
        if condition != nodes.Constant(False):
            rules.append(replace(rule, condition=condition))
    return replace(statement, rules=tuple(rules))


def map_conditions(statements: Iterable[Statement], change: _Change) -> tuple[Statement, ...]:
    return tuple(with_conditions(old, list(map(change, conditions(old)))) for old in statements)


# What a policy decides. A choice is 0 for nothing, and i for the i-th action; "Target" has one action.


class Branch(NamedTuple):
    """A rule of a first-match list: a condition, and its `choice` (0 for no action, i for the i-th)."""

    choice: int
    condition: Condition


def actions(document: Document) -> tuple[str, ...]:
    """The action names in a `Send` statement, each once, in reading order. A "Target" policy has none."""
    named = ([*(rule.action for rule in send.rules), send.otherwise] for send in document.all(nodes.Send))
    return tuple(dict.fromkeys(filter(None, chain.from_iterable(named))))


def decisions(document: Document) -> tuple[nodes.Decision, ...]:
    """A policy's possible decisions: (False, True) for "Target"; `None`, then each action, for "Send"."""
    return (None, *actions(document)) if document.all(nodes.Send) else (False, True)


def branches(document: Document) -> tuple[Branch, ...]:
    """The `Target` or `Send` statement as first-match rules, without `Never`s. The last always holds."""
    sentence, choice = document.sentence, decisions(document).index
    if isinstance(sentence, nodes.Target):
        return Branch(1, sentence.condition), Branch(0, nodes.Constant(True))
    written = (Branch(choice(rule.action), rule.condition) for rule in sentence.rules)
    return *written, Branch(choice(sentence.otherwise), nodes.Constant(True))


def decision_condition(document: Document) -> Condition:
    """The condition for being targeted: the sentence gives an action, and no `Never` rule holds."""
    sent: Condition = nodes.Constant(False)
    for choice, condition in reversed(branches(document)):
        sent = join(nodes.Or, [condition, sent]) if choice else join(nodes.And, [negate(condition), sent])
    return join(nodes.And, [sent, *(negate(never.condition) for never in document.all(nodes.Never))])


def treats_no_one(document: Document) -> bool:
    """Whether the sentence is `Target no one.` or `Send nothing to anyone.`"""
    return decision_condition(Document(document.sentences[:1])) == nodes.Constant(False)


def exclusions(document: Document) -> tuple[Branch, ...]:
    """The `Never` rules as branches that choose no action, to be tried before all other rules."""
    return tuple(Branch(0, never.condition) for never in document.all(nodes.Never))


def decision_list(document: Document) -> tuple[Branch, ...]:
    """The whole policy as first-match rules, `Never`s included. "Target" has one rule and a default."""
    if isinstance(document.sentence, nodes.Target):
        return Branch(1, decision_condition(document)), Branch(0, nodes.Constant(True))
    return exclusions(document) + branches(document)


def decision_clauses(document: Document) -> Iterator[Clause]:
    """The clauses that a policy's decision depends on, with repeats, `Never` rules included."""
    return (clause for branch in decision_list(document) for clause in clauses(branch.condition))


def columns(document: Document) -> tuple[str, ...]:
    """The columns that a policy's decision depends on, each once, `Never` rules included."""
    return tuple(dict.fromkeys(name for clause in decision_clauses(document) for name in columns_of(clause)))


def event_tables(document: Document) -> tuple[nodes.Events, ...]:
    """The `Events` statements of the tables that a policy's decision depends on."""
    operands = (clause.operand for clause in decision_clauses(document))
    used = {operand.events for operand in operands if isinstance(operand, Aggregate)}
    return tuple(events for events in dict.fromkeys(document.all(nodes.Events)) if events.name in used)


def table_columns(document: Document, *, drawn: bool = True) -> tuple[str, ...]:
    """The columns that the customers' table must have: those that clauses test, and those of ids.

    Unless the lottery is to be `drawn`, its ids are left out.
    """
    operands = (clause.operand for clause in decision_clauses(document))
    tested = [operand.name for operand in operands if isinstance(operand, nodes.ColumnRef)]
    return tuple(
        dict.fromkeys([*tested, *(own.id for own in (*event_tables(document), *document.draws[:drawn]))])
    )


# Templates.


def holes(document: Document) -> int:
    return sum(isinstance(node, nodes.Hole) for node in all_nodes(document))


def fill(document: Document, fillers: Sequence[Condition]) -> Document:
    """Replace a template's `...` holes with `fillers`, in reading order. Constants are simplified away."""
    if len(fillers) != holes(document):
        raise UsageError(f"This template needs {holes(document)} conditions, not {len(fillers)}.")
    supply = iter(fillers)

    def filled(node: Condition) -> Condition:
        if isinstance(node, nodes.Hole):
            return next(supply)
        if isinstance(node, nodes.Not):
            inner = filled(node.part)
            return node if inner == node.part else negate(inner)
        node = rebuild(node, filled)
        if isinstance(node, nodes.AtLeast) and any(isinstance(part, nodes.Constant) for part in node.parts):
            return at_least(node.count, node.parts)
        if isinstance(node, nodes.Xor):
            for side, other in ((node.left, node.right), (node.right, node.left)):
                if isinstance(side, nodes.Constant):
                    return negate(other) if side.value else other
        return join(type(node), node.parts) if isinstance(node, nodes.And | nodes.Or) else node

    return Document(map_conditions(document.statements, filled))
