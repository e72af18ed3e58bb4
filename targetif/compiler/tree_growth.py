"""A condition as a decision tree: Algorithms 3 to 5 of "Optimal Comprehensible Targeting", for any formula.

`A and B` grows B's tree on the leaves where A holds, `A or B` on those where it fails, and `A xor B` on all
of them, inverted where A holds. The paper adds one clause at a time; here B may be any condition. So a
path asks each clause of the policy at most once, and the depth is at most the number of clauses. In a list of
rules, the next rule's tree grows on the leaves where this one fails.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, TypeAlias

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


# A decision and when it is taken. In a list the first match wins, and the last rule always holds.
Case: TypeAlias = tuple[nodes.Decision, nodes.Condition]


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


def tree_size(rules: Sequence[Case]) -> tuple[int, int]:
    """The leaf count and depth of the rules' decision tree before pruning, found in O(clauses)."""
    size = _Ends()
    for _, condition in reversed(rules):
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


def grow(rules: Sequence[Case]) -> Subtree:
    leaves, depth = tree_size(rules)
    if leaves > MAX_LEAVES:
        size = f"{leaves:,}" if leaves < 10**12 else f"about 10^{len(str(leaves)) - 1}"
        raise PolicyError(
            f"This policy's tree would have {size} leaves and {depth:,} levels, too many to print; the limit "
            f"is {MAX_LEAVES} leaves. Every other compiled form takes a policy of any length."
        )
    root: Subtree = None
    for decision, condition in reversed(rules):
        root = _graft(condition, decision, root)
    return _pruned(root, {})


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


def _pruned(branch: Subtree, answers: dict[nodes.Condition, bool]) -> Subtree:
    """The tree without questions that change nothing, or that the path has answered already (`answers`)."""
    if not isinstance(branch, Split):
        return branch
    question = walk.expand(branch.question)
    if question in answers:
        return _pruned(branch.yes if answers[question] else branch.no, answers)
    yes, no = _pruned(branch.yes, answers | {question: True}), _pruned(branch.no, answers | {question: False})
    return yes if not isinstance(yes, Split) and yes == no else Split(branch.question, yes, no)


def depth_of(branch: Subtree) -> int:
    return 1 + max(depth_of(branch.yes), depth_of(branch.no)) if isinstance(branch, Split) else 0


def leaves_of(branch: Subtree) -> int:
    return leaves_of(branch.yes) + leaves_of(branch.no) if isinstance(branch, Split) else 1


def asked_first(document: nodes.Document) -> list[Case]:
    """A policy as (decision, condition) rules, `Never`s first, so that a tree draws each of them once."""
    decisions, branches = walk.decisions(document), walk.exclusions(document) + walk.branches(document)
    return [(decisions[choice], condition) for choice, condition in branches]
