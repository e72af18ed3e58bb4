"""The Policy Tree: the best tree of depth two, over the clauses that a sentence may use."""

import numpy as np

from targetif.grammar import nodes, walk
from targetif.grammar.vocabulary import reword
from targetif.numeric import Floats
from targetif.policy import Policy
from targetif.search.optimizer.bits import unpack
from targetif.search.optimizer.native import LANES
from targetif.search.pool import Pool

_MOST_CANDIDATES, _BLOCK = 1500, 4096


def policy_tree(pool: Pool, gains: Floats, vocabulary: nodes.Document) -> Policy:
    """The tree with the greatest total gain, from the gain on each pair of clauses. O(rows x clauses^2)."""
    if len(pool) > _MOST_CANDIDATES:
        pool = pool.screened(pool.strengths(gains, np.ones(pool.rows)), _MOST_CANDIDATES)
    pairs, unit = np.zeros((len(pool), len(pool))), float(np.abs(gains).max()) or 1.0
    for start in range(0, pool.rows, _BLOCK):
        words = np.ascontiguousarray(pool.bits[:, start // LANES : (start + _BLOCK) // LANES])
        block = unpack(words, min(_BLOCK, pool.rows - start)).astype(np.float32)
        pairs += (block * (gains[start : start + _BLOCK] / unit).astype(np.float32)) @ block.T
    singles, rounding = pairs.diagonal(), 1e-7 * float(np.abs(gains).sum()) / unit

    # For the side where the root holds and the side where it fails: the gain in each of the child's leaves.
    others = singles[None, :] - pairs
    sides = [(pairs, singles[:, None] - pairs), (others, gains.sum() / unit - singles[:, None] - others)]
    values = [np.maximum(yes, 0) + np.maximum(no, 0) for yes, no in sides]
    root = int(np.argmax(values[0].max(axis=1) + values[1].max(axis=1)))

    def branch(side: int) -> nodes.Condition:
        child = int(values[side][root].argmax())
        yes, no = (float(leaf[root, child]) for leaf in sides[side])
        if min(yes, no) > -rounding or max(yes, no) < rounding:
            return nodes.Constant(yes + no > 0)
        return pool.candidates[child].holds if yes > 0 else pool.candidates[child].fails

    question, yes, no = pool.candidates[root], branch(0), branch(1)
    parts = [walk.join(nodes.And, [question.holds, yes]), walk.join(nodes.And, [question.fails, no])]
    # "A, or not A and B" is said more simply as "A or B".
    if yes == nodes.Constant(True):
        parts[1] = no
    elif no == nodes.Constant(True):
        parts[0] = yes
    return Policy(reword(nodes.Document((nodes.Target(walk.join(nodes.Or, parts)),)), vocabulary))
