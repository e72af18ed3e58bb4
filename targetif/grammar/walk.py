"""Questions about a syntax tree, and the small ways of making one tree from another."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from targetif.errors import UsageError
from targetif.grammar.nodes import (
    And,
    Call,
    Clause,
    Comparison,
    Condition,
    Constant,
    Decision,
    Define,
    Document,
    Example,
    Hole,
    Missing,
    MissingOr,
    Never,
    Node,
    Not,
    Or,
    Phrase,
    Rule,
    Send,
    Span,
    Statement,
    Target,
    Treat,
    TreatAsText,
    Use,
    Xor,
)


def children(condition: Condition) -> tuple[Condition, ...]:
    """The conditions directly inside this one. A phrase holds its meaning; a clause holds none."""
    if isinstance(condition, And | Or):
        return condition.operands
    if isinstance(condition, Not):
        return (condition.operand,)
    if isinstance(condition, Xor):
        return (condition.left, condition.right)
    if isinstance(condition, Phrase):
        return (condition.meaning,)
    return ()


def descend(condition: Condition) -> Iterator[Condition]:
    """Every node, in reading order, looking through phrases."""
    pending = [condition]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(children(node))


def clauses(condition: Condition) -> Iterator[Clause]:
    """Every clause, in reading order and with repeats, looking through phrases."""
    return (node for node in descend(condition) if isinstance(node, Clause))


def clause_count(condition: Condition) -> int:
    return sum(1 for _ in clauses(condition))


def when_filled(clause: Clause) -> Comparison | Missing:
    """What a clause asks of a cell that is not blank."""
    return clause.comparison if isinstance(clause, MissingOr) else clause


def place(node: Node) -> Span:
    """Where a node was written; the start of the text, for one that was not parsed from any."""
    return node.span or Span(0, 0, 1, 1)


def rebuild(condition: Condition, change: Callable[[Condition], Condition]) -> Condition:
    """The same connective over changed children. A clause or a phrase is returned as it is."""
    if isinstance(condition, And | Or):
        return type(condition)(tuple(map(change, condition.operands)), span=condition.span)
    if isinstance(condition, Not):
        return Not(change(condition.operand), span=condition.span)
    if isinstance(condition, Xor):
        return Xor(change(condition.left), change(condition.right), span=condition.span)
    return condition


def expand(condition: Condition) -> Condition:
    """The condition with every phrase replaced by what it means."""
    return expand(condition.meaning) if isinstance(condition, Phrase) else rebuild(condition, expand)


def negate(condition: Condition) -> Condition:
    """The exact complement, without a double negative."""
    if isinstance(condition, Constant):
        return Constant(not condition.value)
    return condition.operand if isinstance(condition, Not) else Not(condition)


def join(connective: type[And] | type[Or], operands: Sequence[Condition]) -> Condition:
    """`And` or `Or` of any number of operands, with `Constant` operands folded away."""
    neutral = connective is And
    kept = [operand for operand in operands if not isinstance(operand, Constant)]
    if any(isinstance(operand, Constant) and operand.value != neutral for operand in operands):
        return Constant(not neutral)
    if not kept:
        return Constant(neutral)
    return kept[0] if len(kept) == 1 else connective(tuple(kept))


def conditions(statement: Statement) -> tuple[Condition, ...]:
    """The conditions that a `Target`, `Send` or `Never` statement tests, in order."""
    if isinstance(statement, Send):
        return tuple(rule.condition for rule in statement.rules)
    return (statement.condition,) if isinstance(statement, Target | Never) else ()


def all_conditions(document: Document) -> list[Condition]:
    return [condition for statement in document.in_force for condition in conditions(statement)]


def unused(document: Document) -> list[Define | Call]:
    """The definitions that the decision does not use. In a vocabulary, all are for later use."""
    if not document.sentences:
        return []
    reached = [node for rule in all_conditions(document) for node in descend(rule)]
    phrases = {node.text for node in reached if isinstance(node, Phrase)}
    named = [node.column for node in reached if isinstance(node, Clause)]
    # These statements may name a column in a `Call`'s words.
    named += (column for example in document.all(Example) for column, _ in example.cells)
    named += (name for it in document.in_force if isinstance(it, Treat | TreatAsText) for name in it.columns)
    used = {column.strip().casefold() for column in named}
    return [
        *(define for define in document.all(Define) if define.phrase not in phrases),
        *(call for call in document.all(Call) if call.column.strip().casefold() not in used),
    ]


def standalone(document: Document) -> Document:
    """The document with each `Use` replaced by what it adds, less the definitions that go unused."""
    if not any(isinstance(statement, Use) for statement in document.statements):
        return document
    spare = set(map(id, unused(document))).difference(map(id, document.statements))
    return Document(tuple(statement for statement in document.in_force if id(statement) not in spare))


def sentence_clauses(document: Document) -> list[Clause]:
    """The clauses that count toward a policy's length. `Never` rules do not."""
    return [clause for condition in conditions(document.sentence) for clause in clauses(condition)]


def with_conditions(statement: Statement, new: Sequence[Condition]) -> Statement:
    """The statement with others in the place of its `conditions`. A rule that is constant is folded away."""
    if isinstance(statement, Target) and isinstance(new[0], Constant):
        return Target(new[0], span=statement.span)  # `Target everyone.` has no noun or offer.
    if isinstance(statement, Target | Never):
        return replace(statement, condition=new[0])
    if not isinstance(statement, Send):
        return statement
    rules: list[Rule] = []
    for rule, condition in zip(statement.rules, new, strict=True):
        if condition == Constant(True):
            return replace(statement, rules=tuple(rules), otherwise=rule.action)
        if condition != Constant(False):
            rules.append(replace(rule, condition=condition))
    return replace(statement, rules=tuple(rules))


# What a policy decides. A choice is 0 for nothing, and i for the i-th action; "Target" has one action.


class Branch(NamedTuple):
    choice: int
    condition: Condition


def actions(document: Document) -> tuple[str, ...]:
    """The names in a `Send` statement, each once, in reading order. A "Target" policy has none."""
    named = [
        action for send in document.all(Send) for action in (*(r.action for r in send.rules), send.otherwise)
    ]
    return tuple(dict.fromkeys(filter(None, named)))


def decisions(document: Document) -> tuple[Decision, ...]:
    """The decision that each choice stands for."""
    return (None, *actions(document)) if document.all(Send) else (False, True)


def branches(document: Document) -> tuple[Branch, ...]:
    """The sentence as written, without `Never` rules. The first match wins, and the last always holds."""
    sentence, choice = document.sentence, decisions(document).index
    if isinstance(sentence, Target):
        return Branch(1, sentence.condition), Branch(0, Constant(True))
    written = (Branch(choice(rule.action), rule.condition) for rule in sentence.rules)
    return *written, Branch(choice(sentence.otherwise), Constant(True))


def decision_condition(document: Document) -> Condition:
    """Who is targeted: the sentence gives her an action, and no `Never` condition holds."""
    sent: Condition = Constant(False)
    for choice, condition in reversed(branches(document)):
        sent = join(Or, [condition, sent]) if choice else join(And, [negate(condition), sent])
    return join(And, [sent, *(negate(never.condition) for never in document.all(Never))])


def exclusions(document: Document) -> tuple[Branch, ...]:
    """The `Never` rules, as the branches that come before all others."""
    return tuple(Branch(0, never.condition) for never in document.all(Never))


def decision_list(document: Document) -> tuple[Branch, ...]:
    """The whole decision as `branches`, with the `Never` rules. "Target" needs only one condition."""
    if isinstance(document.sentence, Target):
        return Branch(1, decision_condition(document)), Branch(0, Constant(True))
    return exclusions(document) + branches(document)


def decision_clauses(document: Document) -> Iterator[Clause]:
    """The clauses that the decision reads, with repeats."""
    return (clause for branch in decision_list(document) for clause in clauses(branch.condition))


def columns(document: Document) -> tuple[str, ...]:
    """The columns that the decision reads, each once."""
    return tuple(dict.fromkeys(clause.column for clause in decision_clauses(document)))


# Templates.


def holes(document: Document) -> int:
    return sum(isinstance(node, Hole) for whole in all_conditions(document) for node in descend(whole))


def fill(document: Document, fillers: Sequence[Condition]) -> Document:
    """A template with a condition for each hole, in reading order. `Constant` fillers are folded away."""
    if len(fillers) != holes(document):
        raise UsageError(f"This template needs {holes(document)} conditions, not {len(fillers)}.")
    supply = iter(fillers)

    def filled(node: Condition) -> Condition:
        if isinstance(node, Hole):
            return next(supply)
        if isinstance(node, Not):
            inner = filled(node.operand)
            return node if inner == node.operand else negate(inner)
        node = rebuild(node, filled)
        if isinstance(node, Xor):
            for side, other in ((node.left, node.right), (node.right, node.left)):
                if isinstance(side, Constant):
                    return negate(other) if side.value else other
        return join(type(node), node.operands) if isinstance(node, And | Or) else node

    return Document(
        tuple(with_conditions(one, list(map(filled, conditions(one)))) for one in document.statements)
    )
