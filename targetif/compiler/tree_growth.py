"""A condition as a decision tree: Algorithms 3 to 5 of "Optimal Comprehensible Targeting", for any formula.

`A and B` grows B's tree on the leaves where A holds, `A or B` on those where it fails, and `A xor B` on all
of them, inverted where A holds. The paper adds one clause at a time; here B may be any condition. So a
path asks each clause of the policy at most once, and the depth is at most the number of clauses. In a list of
rules, the next rule's tree grows on the leaves where this one fails. A checklist asks its items in turn,
until enough have held or too few are left.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from targetif.compiler.proofs.logic import Logic
from targetif.compiler.proofs.netlist import TRUE, UndecidedError
from targetif.errors import PolicyError
from targetif.grammar import nodes, walk

MAX_LEAVES = 256


@dataclass(frozen=True)
class Split:
    """A decision tree's inner node: a `question` (a clause or one-clause phrase) and its two subtrees."""

    question: nodes.Clause | nodes.Phrase
    yes: Subtree
    no: Subtree


Subtree: TypeAlias = Split | nodes.Decision


class Cases(NamedTuple):
    """A policy and its `rules`: a decision and when it is taken. The first match wins, and the last holds."""

    document: nodes.Document
    rules: list[tuple[nodes.Decision, nodes.Condition]]


class _Ends(NamedTuple):
    """The number of a tree's leaves that give one answer (yes or no), and the depth of the deepest."""

    leaves: int = 0
    depth: int = 0

    def then(self, below: _Ends) -> _Ends:
        if not (self.leaves and below.leaves):
            return _Ends()
        return _Ends(self.leaves * below.leaves, self.depth + below.depth)

    def beside(self, other: _Ends) -> _Ends:
        return _Ends(self.leaves + other.leaves, max(self.depth, other.depth))


def tree_size(cases: Cases) -> tuple[int, int]:
    """The leaf count and depth of the rules' decision tree before pruning, found without building it."""
    size = _Ends()
    for _, condition in reversed(cases.rules):
        yes, no = _ends(condition)
        size = yes.beside(no.then(size))
    return size


def _ends(condition: nodes.Condition) -> tuple[_Ends, _Ends]:
    parts = [_ends(part) for part in walk.children(condition)]
    if not parts:
        if isinstance(condition, nodes.Constant):
            return _Ends(int(condition.value)), _Ends(int(not condition.value))
        return _Ends(1, 1), _Ends(1, 1)
    if isinstance(condition, nodes.AtLeast):
        # The ends of the tree for the items still to come, by how many of them must hold.
        needing = [(_Ends(1), _Ends()), *[(_Ends(), _Ends(1))] * condition.count]
        for left, (yes, no) in enumerate(reversed(parts), 1):
            needing[1 : left + 1] = [
                (yes.then(less[0]).beside(no.then(same[0])), yes.then(less[1]).beside(no.then(same[1])))
                for less, same in pairwise(needing[: left + 1])
            ]
        return needing[-1]
    yes, no = parts[0]
    for next_yes, next_no in parts[1:]:
        if isinstance(condition, nodes.And):
            yes, no = yes.then(next_yes), no.beside(yes.then(next_no))
        elif isinstance(condition, nodes.Or):
            yes, no = yes.beside(no.then(next_yes)), no.then(next_no)
        else:
            yes, no = yes.then(next_no).beside(no.then(next_yes)), yes.then(next_yes).beside(no.then(next_no))
    return (no, yes) if isinstance(condition, nodes.Not) else (yes, no)


def grow(cases: Cases) -> Subtree:
    leaves, depth = tree_size(cases)
    if leaves > MAX_LEAVES:
        size = f"{leaves:,}" if leaves < 10**12 else f"about 10^{len(str(leaves)) - 1}"
        raise PolicyError(
            f"This policy's tree would have {size} leaves and {depth:,} levels, too many to print; the limit "
            f"is {MAX_LEAVES} leaves. Every other compiled form takes a policy of any length."
        )
    root: Subtree = None
    for decision, condition in reversed(cases.rules):
        root = _graft(condition, decision, root)
    return _Pruning(cases.document).pruned(root, {})


def _graft(condition: nodes.Condition, yes: Subtree, no: Subtree) -> Subtree:
    """The tree that leads to `yes` where `condition` holds, and otherwise to `no`."""
    match condition:
        case nodes.Constant(value):
            return yes if value else no
        case nodes.Not(part):
            return _graft(part, no, yes)
        case nodes.And(parts):
            for part in reversed(parts):
                yes = _graft(part, yes, no)
            return yes
        case nodes.Or(parts):
            for part in reversed(parts):
                no = _graft(part, yes, no)
            return no
        case nodes.Xor(left, right):
            return _graft(left, _graft(right, no, yes), _graft(right, yes, no))
        case nodes.AtLeast(count, parts):
            needing = [yes, *[no] * count]
            for part in reversed(parts):
                needing[1:] = [
                    less if less is same else _graft(part, less, same) for less, same in pairwise(needing)
                ]
            return needing[-1]
        case nodes.Phrase(_, meaning) if walk.clause_count(meaning) > 1:
            return _graft(meaning, yes, no)
    assert isinstance(condition, nodes.Clause | nodes.Phrase)
    return Split(condition, yes, no)


class _Pruning:
    """Takes out of a policy's tree each question that changes nothing, or that its path has settled."""

    def __init__(self, document: nodes.Document) -> None:
        # `Age` and `age` may be two columns of one table, so neither settles the other.
        self._logic = Logic([document], names=walk.columns(document))

    def pruned(self, branch: Subtree, known: dict[str | None, int]) -> Subtree:
        """`known` has a wire for the path's answers on each column, and under `None` those on events."""
        if not isinstance(branch, Split):
            return branch
        operand = next(walk.clauses(branch.question)).operand
        topic = None if isinstance(operand, nodes.Aggregate) else operand.name
        before, holds = known.get(topic, TRUE), self._logic.signal(branch.question)
        ways = [
            self.pruned(below, known | {topic: self._logic.circuit.all([before, answer])})
            for below, answer in ((branch.yes, holds), (branch.no, -holds))
            if self._is_possible(before, answer)
        ]
        is_idle = len(ways) == 1 or (not isinstance(ways[0], Split) and ways[0] == ways[1])
        return ways[0] if is_idle else Split(branch.question, *ways)

    def _is_possible(self, *signals: int) -> bool:
        try:
            return self._logic.circuit.possible(*signals)
        except UndecidedError:
            return True


def depth_of(branch: Subtree) -> int:
    return 1 + max(depth_of(branch.yes), depth_of(branch.no)) if isinstance(branch, Split) else 0


def leaves_of(branch: Subtree) -> int:
    return leaves_of(branch.yes) + leaves_of(branch.no) if isinstance(branch, Split) else 1


def asked_first(document: nodes.Document) -> Cases:
    """A policy as (decision, condition) rules, `Never`s first, so that a tree draws each of them once."""
    decisions, branches = walk.decisions(document), walk.exclusions(document) + walk.branches(document)
    return Cases(document, [(decisions[choice], condition) for choice, condition in branches])
