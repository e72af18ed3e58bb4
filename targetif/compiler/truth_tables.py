"""Every Boolean function that a sentence can make of a few clauses, in its simplest wording.

`size` clauses cut the rows into 2^size cells: bit i of a cell's number says whether clause i holds.
A set of cells is a truth table, held as the bits of one word.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from targetif.compiler.sentence_shapes import CONNECTIVES, Operator, Sentence, Step, connectives
from targetif.numeric import Booleans, Integers, Words

# How hard a policy is to read, as one number, its *rank*. The units are for a "Send" policy's last offer,
# and every choice of offers is tried for each policy.
CLAUSE_RANK, RULE_RANK, XOR_RANK, SHAPE_RANK, NEGATION_RANK = 100_000, 10_000, 1000, 100, 10
MOST_OFFERS = 8


class Functions(NamedTuple):
    """Non-constant truth tables as bit masks, with each one's complexity rank and simplest `wording`."""

    tables: Words
    ranks: Integers
    wording: Callable[[int], Sentence]


class _Piece(NamedTuple):
    """A clause, group or checklist, and the operator that adds it to a sentence; none if it opens one."""

    operator: Operator | None
    words: Sentence


def functions(size: int, max_clauses: int, operators: Iterable[Operator]) -> Functions:
    """Every truth table over `size` clauses that a sentence of up to `max_clauses` can state.

    Clauses may repeat, but not within a checklist. The search is breadth first, and extends only the tables
    that are new.
    """
    everyone, holds = np.uint32(2 ** (2**size) - 1), _clause_tables(size)
    pieces = list(_pieces(size, max_clauses, tuple(operators)))
    tables = np.array([words.fold(holds.__getitem__, np.uint32(0)) & everyone for _, words in pieces])
    costs = np.array([_rank(piece) for piece in pieces])
    kinds: dict[tuple[Operator | None, int], list[int]] = {}
    for number, (name, words) in enumerate(pieces):
        kinds.setdefault((name, len(words.steps)), []).append(number)

    seen = np.array([0, everyone], np.uint32)
    levels = [(seen[:1], np.array([RULE_RANK]), np.full((1, max_clauses), -1))]
    for length in range(1, max_clauses + 1):
        grown = []
        for (name, count), usable in kinds.items():
            before = length - count
            # After one clause, a group says nothing that it could not say before that clause.
            if before >= min(count, 2) if name else before == 0:
                cells, ranks, _ = levels[before]
                parents, added = np.repeat(np.arange(len(cells)), len(usable)), np.tile(usable, len(cells))
                joined = CONNECTIVES[name or "or"](cells[parents], tables[added])
                grown.append((joined, ranks[parents] + costs[added], 0 * added + before, parents, added))
        if not grown:
            break
        cells, ranks, starts, parents, added = map(np.concatenate, zip(*grown, strict=True))
        order = np.lexsort((added, parents, -starts))
        kept = order[plainest(cells[order], ranks[order])]
        kept = kept[~np.isin(cells[kept], seen)]
        offsets = np.cumsum([0, *(len(level[0]) for level in levels)])
        moves = np.concatenate([level[2] for level in levels])[offsets[starts[kept]] + parents[kept]]
        moves[:, length - 1] = added[kept]
        seen = np.concatenate([seen, cells[kept]])
        levels.append((cells[kept], ranks[kept], moves))
    every, all_ranks, wordings = (np.concatenate(part) for part in zip(*levels[1:], strict=True))

    def wording(at: int) -> Sentence:
        used = [pieces[move] for move in wordings[at] if move >= 0]
        return Sentence(tuple(step for piece in used for step in _steps(piece)), needed=used[0].words.needed)

    return Functions(every, all_ranks, wording)


def _pieces(size: int, max_clauses: int, operators: tuple[Operator, ...]) -> Iterator[_Piece]:
    def lists(count: int) -> Iterator[tuple[Step, ...]]:
        for clauses, signs in product(combinations(range(size), count), product((False, True), repeat=count)):
            yield tuple(Step(None, clause, negated) for clause, negated in zip(clauses, signs, strict=True))

    for name in (None, *connectives(operators)):
        yield from (_Piece(name, Sentence(steps)) for steps in lists(1))
    for count in range(2, max_clauses - 1) if "groups" in operators else ():
        for (first, *rest), is_or in product(lists(count), (True, False)):
            steps = (first, *(step._replace(operator="and" if is_or else "or") for step in rest))
            yield _Piece("or" if is_or else "and", Sentence(steps))
    for count in range(3, max_clauses + 1) if "checklist" in operators else ():
        for steps, needed in product(lists(count), range(2, count)):
            yield _Piece(None, Sentence(steps, needed=needed))


def _steps(piece: _Piece) -> tuple[Step, ...]:
    """A piece's steps as they stand in a sentence."""
    if piece.operator is None:
        return piece.words.steps
    first, *rest = piece.words.steps
    return first._replace(operator=piece.operator), *(step._replace(grouped=True) for step in rest)


def uses_every_clause(tables: Words, size: int) -> Booleans:
    """For each row of truth tables (bit masks), whether each of the `size` clauses affects one of them."""
    uses: Booleans = np.ones(len(tables), np.bool_)
    for clause, holds in enumerate(_clause_tables(size)):
        uses &= ((tables & holds) >> 2**clause != tables & ~holds).any(axis=1)
    return uses


def plainest(keys: NDArray[np.integer], ranks: Integers) -> Integers:
    """For each distinct key, the index of its entry of lowest rank (the first on a tie), in index order."""
    order = np.argsort(ranks, kind="stable")
    return np.sort(order[np.unique(keys[order], return_index=True)[1]])


def _clause_tables(size: int) -> list[np.uint32]:
    return [np.uint32(sum(1 << cell for cell in range(2**size) if cell >> i & 1)) for i in range(size)]


def _rank(piece: _Piece) -> int:
    steps = piece.words.steps
    clauses = sum(CLAUSE_RANK + NEGATION_RANK * step.negated for step in steps)
    return clauses + XOR_RANK * (piece.operator == "xor") + SHAPE_RANK * (len(steps) > 1)
