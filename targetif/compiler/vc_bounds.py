"""How large a class of sentences is, and so how much it can overfit.

The class is the sentences of at most `clauses` clauses, each drawn from `candidates` free
clauses, negated or not, with repeats allowed. Two sentences count once if they are the same function.
"""

import math
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from targetif.compiler.sentence_shapes import CONNECTIVES, MOST_CLAUSES, OPERATORS, SHAPES, Operator
from targetif.compiler.tree_growth import MAX_LEAVES, asked_first, depth_of, grow, tree_size
from targetif.compiler.truth_tables import functions, uses_every_clause
from targetif.errors import UsageError
from targetif.grammar import nodes


class ClassSize(NamedTuple):
    """How many logically distinct policies a search can choose from; an upper bound unless `exact`."""

    sentences: int
    exact: bool


class VCBounds(NamedTuple):
    """A lower and an upper bound on a Vapnik-Chervonenkis dimension."""

    low: int
    high: int


def tree_depth(document: nodes.Document) -> int:
    """The depth of the policy's decision tree. Repeated questions count only if it is too large to build."""
    rules = asked_first(document)
    leaves, depth = tree_size(rules)
    return depth_of(grow(rules)) if leaves <= MAX_LEAVES else depth


def class_size(candidates: int, clauses: int, operators: Iterable[str] = CONNECTIVES) -> ClassSize:
    """The number of logically distinct sentences of at most l = `clauses` clauses out of k = `candidates`.

    N = sum over j of C(k, j) b_j, where b_j counts the functions that depend on j given clauses and no
    others. Past five clauses it is the bound 2k(5k)^(l-1), or the number of all functions if that is less.
    With shapes a clause may also join a group, and a checklist has a length and a count: l^2 2k(8k)^(l-1).
    """
    names = frozenset(operators)
    if candidates < 1 or clauses < 1 or not names <= set(OPERATORS):
        raise UsageError("A class needs at least one candidate and one clause, joined by and, or or xor.")
    if clauses <= MOST_CLAUSES:
        counts = enumerate(_functions_by_support(clauses, tuple(name for name in OPERATORS if name in names)))
        return ClassSize(sum(math.comb(candidates, used) * count for used, count in counts), True)
    bound = 2 * candidates * (5 * candidates) ** (clauses - 1)
    if names.intersection(SHAPES):
        bound = clauses**2 * 2 * candidates * (8 * candidates) ** (clauses - 1)
    # The count of all functions is only worked out where it could be the less.
    is_few = candidates < bound.bit_length().bit_length()
    return ClassSize(min(bound, 2**2**candidates) if is_few else bound, False)


@cache
def _functions_by_support(clauses: int, operators: tuple[Operator, ...]) -> tuple[int, ...]:
    """For j from 0 to `clauses`, how many functions a sentence can state that depend on just j given clauses.

    Those for j = 0 join a clause to its negation: `and` makes no one, `or` everyone, and `xor` either.
    """
    constants = 0 if clauses == 1 else 2 if "xor" in operators else min(len(operators), 2)
    tables = ((functions(size, clauses, operators).tables, size) for size in range(1, clauses + 1))
    return constants, *(int(uses_every_clause(every[:, None], size).sum()) for every, size in tables)


def vc_bounds(candidates: int, clauses: int, operators: Iterable[str] = CONNECTIVES) -> VCBounds:
    """Bounds on the VC dimension of the N sentences of at most l = `clauses` out of k = `candidates` clauses.

    They are l floor(log2 floor(k/l)) <= VC <= floor(log2 N). The lower bound gives each of l groups of
    candidates its own points to shatter. It needs candidates that can take any combination of values;
    thresholds on one column cannot, so for them only the upper bound holds.
    """
    names = frozenset(operators)
    size = class_size(candidates, clauses, names).sentences
    lengths = range(1, min(clauses if names else 1, candidates) + 1)
    low = max(length * max(1, (candidates // length).bit_length() - 1) for length in lengths)
    return VCBounds(low, size.bit_length() - 1)
