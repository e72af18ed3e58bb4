"""The Policy Tree: the best tree of depth two, over the clauses that a sentence may use."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from targetif.grammar import nodes, walk
from targetif.numeric import Floats
from targetif.search.candidates.clauses import Candidate
from targetif.search.candidates.pool import Pool
from targetif.search.optimizer.bits import unpack
from targetif.search.optimizer.simd import LANES
from targetif.search.screening import strengths

_MOST_CANDIDATES, _BLOCK = 1500, 4096


def policy_tree(pool: Pool, gains: Floats, offers: Sequence[str]) -> nodes.Sentence:
    """The depth-two tree over `pool`'s candidate clauses with the greatest total gain, as a sentence.

    `gains` are (offers, rows). O(offers x rows x clauses^2).
    """
    if len(pool) > _MOST_CANDIDATES:
        pool = pool.screened(strengths(pool, gains.T), _MOST_CANDIDATES)
    # The gain of each action on each pair of clauses. Doing nothing comes first, and gains 0.
    pairs, unit = np.zeros((len(gains) + 1, len(pool), len(pool))), float(np.abs(gains).max()) or 1.0
    for start in range(0, pool.rows, _BLOCK):
        words = np.ascontiguousarray(pool.bits[:, start // LANES : (start + _BLOCK) // LANES])
        block = unpack(words, min(_BLOCK, pool.rows - start)).astype(np.float32)
        for total, line in zip(pairs[1:], gains, strict=True):
            total += (block * (line[start : start + _BLOCK] / unit).astype(np.float32)) @ block.T
    singles, rounding = pairs.diagonal(axis1=1, axis2=2), 1e-7 * float(np.abs(gains).sum()) / unit
    roots, totals = singles[:, :, None], np.append(0, gains.sum(axis=1) / unit)[:, None, None]

    # For the side where the root holds and the side where it fails: the gain in each of the child's leaves.
    others = singles[:, None, :] - pairs
    sides = [(pairs, roots - pairs), (others, totals - roots - others)]
    values = [yes.max(axis=0) + no.max(axis=0) for yes, no in sides]
    root = int(np.argmax(values[0].max(axis=1) + values[1].max(axis=1)))

    def branch(side: int) -> _Branch:
        child = int(values[side][root].argmax())
        yes, no = (leaf[:, root, child] for leaf in sides[side])
        if (yes + no).max() > values[side][root, child] - rounding:
            return _Branch(pool.candidates[child], *[int((yes + no).argmax())] * 2)
        return _Branch(pool.candidates[child], int(yes.argmax()), int(no.argmax()))

    tree = pool.candidates[root], branch(0), branch(1)
    return _target(*tree) if len(gains) == 1 else _send(*tree, (None, *offers))


class _Branch(NamedTuple):
    """One side of the tree's root: its clause, and the action where that holds and where it fails."""

    question: Candidate
    yes: int
    no: int

    @property
    def targeted(self) -> nodes.Condition:
        if self.yes == self.no:
            return nodes.Constant(self.yes > 0)
        return self.question.holds if self.yes else self.question.fails


def _send(question: Candidate, first: _Branch, second: _Branch, names: Sequence[str | None]) -> nodes.Send:
    rules = [(first.no, question.holds), (second.yes, second.question.holds)]
    if first.yes != first.no:
        rules.insert(0, (first.yes, walk.join(nodes.And, [question.holds, first.question.holds])))
    while rules and rules[-1][0] == second.no:
        rules.pop()
    return nodes.Send(tuple(nodes.Rule(names[action], test) for action, test in rules), names[second.no])


def _target(question: Candidate, first: _Branch, second: _Branch) -> nodes.Target:
    sides = [question.holds, first.targeted], [question.fails, second.targeted]
    return nodes.Target(walk.join(nodes.Or, [walk.join(nodes.And, side) for side in sides]))
