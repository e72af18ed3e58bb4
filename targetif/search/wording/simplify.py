"""Dropping, merging and rewording a sentence's clauses, with no change to any possible customer's decision.

A truth table over the columns' scales shows in which cells a clause must hold and in which it must fail,
given the rest of the sentence. The plainest clause that does both takes its place, and often none is needed.
"""

from collections.abc import Container, Iterator, Sequence
from functools import reduce
from itertools import permutations
from math import prod
from operator import and_, or_
from typing import Any, TypeAlias

import numpy as np

from targetif.grammar import nodes, walk
from targetif.search.wording.effort import effort, is_awkward
from targetif.search.wording.scales import Scale, Scales

_Truths: TypeAlias = Any
"""An array with an axis for each scale, or a bool where nothing varies."""

_MOST_CASES = 1 << 16
_ANSWERS = nodes.Constant(True), nodes.Constant(False)


def is_clause(condition: nodes.Condition) -> bool:
    """Whether a condition is one clause, or the negation of one."""
    return isinstance(condition.part if isinstance(condition, nodes.Not) else condition, nodes.Clause)


def signed_clauses(condition: nodes.Condition) -> Iterator[nodes.Condition]:
    """Each clause of a condition, with its `not` if it has one."""
    if is_clause(condition):
        yield condition
    else:
        yield from (clause for part in walk.children(condition) for clause in signed_clauses(part))


class Draft:
    """A sentence as a `template` with a hole for each of its `free` clauses: all but those to be `kept`."""

    def __init__(self, sentence: nodes.Sentence, kept: Container[nodes.Condition]) -> None:
        self.free: list[nodes.Condition] = []

        def opened(node: nodes.Condition) -> nodes.Condition:
            if node in kept or not is_clause(node):
                return node if is_clause(node) else walk.rebuild(node, opened)
            self.free.append(node)
            return nodes.Hole()

        self.template = nodes.Document(walk.map_conditions([sentence], opened))

    @property
    def fixed(self) -> list[nodes.Clause]:
        return walk.sentence_clauses(self.template)

    def having(self, clauses: Sequence[nodes.Condition]) -> nodes.Sentence:
        return walk.fill(self.template, clauses).sentence


def simplified(
    sentence: nodes.Sentence,
    scales: Scales,
    kept: Container[nodes.Condition] = (),
    phrased: Container[nodes.Condition] = (),
) -> nodes.Sentence:
    """The sentence once no step makes it plainer. `kept` clauses stay, and `phrased` ones may only go."""
    while True:
        draft = Draft(sentence, kept)
        table = _TruthTable(draft, scales)
        if table.cases > _MOST_CASES:
            alone = (simplified(nodes.Target(clause), scales, (), phrased) for clause in draft.free)
            return draft.having([walk.conditions(one)[0] for one in alone])
        steps = map(draft.having, _steps(draft.free, table, scales, phrased))
        better = next((step for step in steps if len(Draft(step, kept).fixed) == len(draft.fixed)), None)
        if better is None:
            return sentence
        sentence = better


def _steps(
    free: Sequence[nodes.Condition], table: "_TruthTable", scales: Scales, phrased: Container[nodes.Condition]
) -> Iterator[Sequence[nodes.Condition]]:
    """Plainer fillings that decide alike: less a clause, with two clauses as one, or with one reworded."""

    def with_(clauses: Sequence[nodes.Condition], at: int, new: nodes.Condition) -> list[nodes.Condition]:
        return [*clauses[:at], new, *clauses[at + 1 :]]

    def plainest(yes: int, no: int, *olds: nodes.Condition) -> nodes.Condition | None:
        if not yes or not no:
            return nodes.Constant(not no)
        scale = scales.of(olds[0])

        def change(new: nodes.Condition) -> int:
            return min((scale.cells(new) ^ scale.cells(old)).bit_count() for old in olds)

        usable = (new for new in scale.clauses(yes, no) if not is_awkward(new))
        return min(usable, key=lambda new: (effort(new), change(new)), default=None)

    needs = [table.needs(free, at, scales.of(clause)) for at, clause in enumerate(free)]
    for at, (yes, no) in reversed(list(enumerate(needs))):
        if not yes or not no:
            yield with_(free, at, nodes.Constant(not no))
    own = [at for at, clause in enumerate(free) if clause not in phrased]
    for at, other in permutations(own, 2):
        for answer in _ANSWERS if (scale := scales.of(free[at])) is scales.of(free[other]) else ():
            fewer = with_(free, other, answer)
            yes, no = table.needs(fewer, at, scale)
            if not yes & no and (merged := plainest(yes, no, free[at], free[other])):
                yield with_(fewer, at, merged)
    for at in own:
        if (new := plainest(*needs[at], free[at])) and effort(new) < effort(free[at]):
            yield with_(free, at, new)


class _TruthTable:
    """A draft's decision in every case. A case has, for each scale, the cells that no clause tells apart."""

    def __init__(self, draft: Draft, scales: Scales) -> None:
        self._branches, self._scales, self._free = walk.branches(draft.template), scales, draft.free
        self._groups: dict[Scale, list[int]] = {}
        for clause in (*draft.free, *draft.fixed):
            scale = scales.of(clause)
            cells, groups = scale.cells(clause), self._groups.get(scale, [scale.possible])
            self._groups[scale] = [half for both in groups for half in (both & cells, both & ~cells) if half]
        self._shape = tuple(map(len, self._groups.values()))
        self.cases = prod(self._shape)
        self._truths: dict[nodes.Condition, _Truths] = {}
        self._wanted: _Truths = None

    def needs(self, free: Sequence[nodes.Condition], at: int, scale: Scale) -> tuple[int, int]:
        """The cells where hole `at` must be true, and must be false, if the others hold `free` clauses."""
        if self._wanted is None:
            self._wanted = np.broadcast_to(self._decisions(self._free), self._shape)
        others = tuple(axis for axis, own in enumerate(self._groups) if own is not scale)
        no, yes = (
            (self._decisions([*free[:at], answer, *free[at + 1 :]]) != self._wanted).any(axis=others)
            for answer in _ANSWERS
        )
        groups = np.array(self._groups[scale], object)
        return int(groups[yes].sum()), int(groups[no].sum())

    def _decisions(self, free: Sequence[nodes.Condition]) -> _Truths:
        supply = iter(free)
        truths = [self._truth(branch.condition, supply) for branch in self._branches]
        decided: _Truths = 0
        for branch, truth in zip(self._branches[::-1], truths[::-1], strict=True):
            decided = np.where(truth, branch.choice, decided)
        return decided

    def _truth(self, node: nodes.Condition, supply: Iterator[nodes.Condition]) -> _Truths:
        if isinstance(node, nodes.Hole):
            return self._truth(next(supply), supply)
        if isinstance(node, nodes.Clause):
            return self._of_clause(node)
        parts = [self._truth(part, supply) for part in walk.children(node)]
        match node:
            case nodes.Constant(value):
                return np.bool_(value)
            case nodes.Not():
                return ~parts[0]
            case nodes.Xor():
                return parts[0] ^ parts[1]
            case nodes.AtLeast(count):
                return sum(parts) >= count
        return reduce(or_ if isinstance(node, nodes.Or) else and_, parts)

    def _of_clause(self, clause: nodes.Clause) -> _Truths:
        if clause not in self._truths:
            scale = self._scales.of(clause)
            cells, shape = scale.cells(clause), [-1 if own is scale else 1 for own in self._groups]
            self._truths[clause] = np.reshape([bool(group & cells) for group in self._groups[scale]], shape)
        return self._truths[clause]
