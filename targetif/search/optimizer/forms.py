"""Tables of *forms*: every distinct function that a policy can make of a few clauses, with its wording."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

from targetif.compiler.truth_tables import (
    CLAUSE_RANK,
    SHAPE_RANK,
    XOR_RANK,
    functions,
    plainest,
    uses_every_clause,
)
from targetif.numeric import Integers, Words
from targetif.search.optimizer.sentence import Operator, Plan


@dataclass(frozen=True)
class Forms:
    """The truth tables of the policies that depend on all of a set's clauses, simplest wording first."""

    cells: Words
    """(forms, arms): the cells that get each arm."""
    ranks: Integers
    plan: Callable[[int], Plan]
    """A form's wording, with the set's clauses numbered from 0."""

    @property
    def shaped(self) -> Integers:
        """The forms that need a group or a checklist."""
        return np.flatnonzero(self.ranks % XOR_RANK >= SHAPE_RANK)


@cache
def forms(size: int, max_clauses: int, operators: tuple[Operator, ...], arms: int = 1) -> Forms:
    every = _sentences(size, max_clauses, operators)
    if arms > 1:
        every = _plans(every, size, max_clauses, arms)
    uses_all = uses_every_clause(every.cells, size)
    order = np.flatnonzero(uses_all)[np.argsort(every.ranks[uses_all], kind="stable")]
    return Forms(every.cells[order], every.ranks[order], lambda form: every.plan(order[form]))


def _sentences(size: int, max_clauses: int, operators: tuple[Operator, ...]) -> Forms:
    tables, ranks, wording = functions(size, max_clauses, operators)
    return Forms(tables[:, None], ranks, lambda form: Plan.of(wording(form)))


def _plans(sentences: Forms, size: int, max_clauses: int, arms: int) -> Forms:
    """The truth tables of policies with several arms: each short enough list of `sentences`, any arms."""
    shapes: dict[tuple[tuple[int, ...], int], tuple[int, tuple[int, ...]]] = {}
    for rank, chosen, blocks in sorted(_lists(sentences, 2 ** (2**size) - 1, max_clauses)):
        shapes.setdefault((tuple(sorted(blocks)), blocks[-1]), (rank, chosen))
    tables, ranks, wordings = [], [], []
    for rank, chosen in shapes.values():
        choices = _arm_choices(len(chosen) + 1, arms)
        left, cells = np.uint32(2 ** (2**size) - 1), np.zeros((len(choices), arms + 1), np.uint32)
        for rule, table in enumerate([*sentences.cells[list(chosen), 0], left]):
            cells[np.arange(len(choices)), choices[:, rule]] |= left & table
            left &= ~table
        tables.append(cells[:, 1:])
        ranks.append(rank + choices[:, -1])
        wordings += [(chosen, choice) for choice in choices]
    cells, all_ranks = np.concatenate(tables), np.concatenate(ranks)
    kept = plainest(np.unique(cells, axis=0, return_inverse=True)[1], all_ranks)

    def plan(form: int) -> Plan:
        chosen, choice = wordings[kept[form]]
        wording = (sentences.plan(number).sentence for number in chosen)
        return Plan(tuple(zip(choice[:-1].tolist(), wording, strict=True)), int(choice[-1]))

    return Forms(cells[kept], all_ranks[kept], plan)


def _lists(
    sentences: Forms, left: int, clauses: int
) -> Iterator[tuple[int, tuple[int, ...], tuple[int, ...]]]:
    """Yield each rule list that splits the truth table cells `left`: its rank, sentences and cell blocks."""
    for form in np.flatnonzero(sentences.ranks // CLAUSE_RANK <= clauses).tolist():
        rank, block = int(sentences.ranks[form]), left & int(sentences.cells[form, 0])
        if block not in (0, left):
            yield rank, (form,), (block, left ^ block)
            for later, chosen, blocks in _lists(sentences, left ^ block, clauses - rank // CLAUSE_RANK):
                yield rank + later, (form, *chosen), (block, *blocks)


@cache
def _arm_choices(blocks: int, arms: int) -> Integers:
    return np.array(list(product(range(arms + 1), repeat=blocks)))
