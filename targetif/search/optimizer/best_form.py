"""Finding the best policy on one set of clauses, from the sums in each cell of the set's truth table.

The CPU and the GPU both send here the few sets that an upper bound does not prune, so ties break in one
place.
"""

from typing import NamedTuple

import numpy as np

from targetif.compiler.sentence_shapes import MOST_CLAUSES
from targetif.compiler.truth_tables import CLAUSE_RANK
from targetif.numeric import Booleans, Floats, Integers, Words, kernel
from targetif.search.optimizer.simd import lowest_bit

# A *record* is the incumbent, the best policy so far, as one array that kernels update in place.
# The smaller of two records, compared item by item, is the better.
LOSS, RANK, CLAUSES = 0, 1, 2
FORM = CLAUSES + MOST_CLAUSES

# A form's cells are valued a quarter at a time, from tables of the sums of all subsets of each quarter.
_QUARTERS = 4


class Sieve(NamedTuple):
    """A search's limits, and the upper bound that prunes exact search, as the compiled loops read them.

    *Measures* are the distinct per-row arrays among the arms' gains and the amounts that are limited.
    """

    terms: Integers
    """(quantities, arms): the measure that holds each of the problem's lines."""
    lows: Floats
    highs: Floats
    mix: Floats
    """(arms, measures): each arm's priced gain, as a combination of measures."""
    offset: float
    """What is added to the priced gain to make the bound."""


class ScanSpec(NamedTuple):
    """What the kernels need to bound and evaluate all the sets of clauses of one size."""

    sieve: Sieve
    form_cells: Words
    form_ranks: Integers
    clause: Integers
    flipped: Booleans
    peels: bool
    shaped: Integers
    """Whether every form but the `shaped` ones joins each clause once, so that its last can be peeled off."""


def new_record(value: float, rank: float) -> Floats:
    return np.array([-value, rank, *[-1.0] * (MOST_CLAUSES + 1)])


@kernel
def value_needed(record: Floats, size: int) -> float:
    """The least whole value at which a policy on `size` clauses could replace `record`, the best so far."""
    return float(-record[LOSS] + (record[RANK] < size * CLAUSE_RANK))


@kernel
def evaluate_set(cells: Floats, positions: Integers, spec: ScanSpec, record: Floats) -> None:
    """Try every policy on the clauses at `positions`, and update `record`, the best so far, if one beats it.

    `cells` has each quantity's sum in each truth table cell. Cost: four look-ups for each policy and arm.
    """
    size, sieve = len(positions), spec.sieve
    need = value_needed(record, size)
    only_shaped = spec.peels and _peeled_bound(cells, sieve.mix[0], size) + sieve.offset < need
    count = len(spec.shaped) if only_shaped else len(spec.form_cells)
    if count == 0:
        return

    # Forms speak of the caller's clauses in rising order, not of positions and their stored sides.
    places = np.zeros(size, np.int64)
    for i in range(size):
        for other in positions:
            places[i] += spec.clause[other] < spec.clause[positions[i]]
    width = max(cells.shape[1] // _QUARTERS, 1)
    subsets = np.zeros((len(cells), _QUARTERS, 1 << width))
    for cell in range(cells.shape[1]):
        renamed = 0
        for i in range(size):
            renamed |= ((cell >> i & 1) ^ spec.flipped[positions[i]]) << places[i]
        for measure in range(len(cells)):
            subsets[measure, renamed >> lowest_bit(width), 1 << (renamed & width - 1)] = cells[measure, cell]
    for table in subsets.reshape(-1, 1 << width):
        for subset in range(1, len(table)):
            lowest = subset & -subset
            table[subset] = table[subset - lowest] + table[lowest]

    def total(form: int, quantity: int) -> float:
        value, low = 0.0, (1 << width) - 1
        for arm in range(spec.form_cells.shape[1]):
            bits, measure = np.int64(spec.form_cells[form, arm]), np.uint64(sieve.terms[quantity, arm])
            for quarter in range(_QUARTERS):
                value += subsets[measure, quarter, np.uint64(bits >> quarter * width & low)]
        return value

    best, winner = need - 1, -1
    for tried in range(count):
        form = spec.shaped[tried] if only_shaped else tried
        value = total(form, 0)
        if value > best:
            allowed = True
            for quantity in range(1, len(sieve.terms)):
                allowed &= sieve.lows[quantity] <= total(form, quantity) <= sieve.highs[quantity]
            if allowed:
                best, winner = value, form
    if winner < 0:
        return
    entry = np.full(len(record), -1.0)
    entry[LOSS], entry[RANK], entry[FORM] = -best, spec.form_ranks[winner], winner
    for i in range(size):
        entry[CLAUSES + places[i]] = spec.clause[positions[i]]
    item = 0
    while item < FORM and entry[item] == record[item]:
        item += 1
    if entry[item] < record[item]:
        for item in range(len(record)):
            record[item] = entry[item]


@kernel
def _peeled_bound(cells: Floats, mix: Floats, size: int) -> float:
    """Bound any sentence's gain on a truth table's `cells`: its last clause fixes or flips a whole side."""
    priced = np.zeros(cells.shape[1])
    for measure in range(len(cells)):
        for cell in range(len(priced)):
            priced[cell] += mix[measure] * cells[measure, cell]
    bound = -np.inf
    for last in range(size):
        holds = fails = best_holds = best_fails = best_flipped = 0.0
        for cell in range(len(priced)):
            if cell >> last & 1:
                inside, outside = priced[cell], priced[cell ^ 1 << last]
                holds += inside
                fails += outside
                best_holds += max(inside, 0.0)
                best_fails += max(outside, 0.0)
                best_flipped += max(inside, outside)
        bound = max(bound, max(holds, 0.0) + best_fails, max(fails, 0.0) + best_holds, best_flipped)
    return bound


@kernel
def evaluate_short(
    size: int, pairs: Floats, totals: Floats, first: int, spec: ScanSpec, record: Floats
) -> None:
    """Try all sets of `size` (1 or 2) clauses from `first` on, and keep the best policy in `record`."""
    mix = spec.sieve.mix
    cells, positions = np.zeros((len(totals), 1 << size)), np.zeros(size, np.int64)
    for a in range(first, pairs.shape[1]):
        for b in range(a + size - 1, pairs.shape[1] if size == 2 else a + 1):
            for measure in range(len(totals)):
                both = pairs[measure, a, b]
                only_a, only_b = pairs[measure, a, a] - both, pairs[measure, b, b] - both
                cells[measure, 0], cells[measure, -1] = totals[measure] - both - only_a - only_b, both
                if size == 2:
                    cells[measure, 1], cells[measure, 2] = only_a, only_b
            bound = spec.sieve.offset
            for cell in range(1 << size):
                best = 0.0
                for arm in range(len(mix)):
                    priced = 0.0
                    for measure in range(len(totals)):
                        priced += mix[arm, measure] * cells[measure, cell]
                    best = max(best, priced)
                bound += best
            if bound >= value_needed(record, size):
                positions[0], positions[-1] = a, b
                evaluate_set(cells, positions, spec, record)


@kernel
def triple_cells(
    abc: float, ab: float, ac: float, bc: float, a: float, b: float, c: float, total: float
) -> tuple[float, float, float, float, float, float, float, float]:
    """The sums in three clauses' eight truth table cells, from those of overlaps; a is the lowest bit."""
    only_ab, only_ac, only_bc = ab - abc, ac - abc, bc - abc
    only_a, only_b, only_c = a - ab - only_ac, b - ab - only_bc, c - ac - only_bc
    return total - a - b + ab - only_c, only_a, only_b, only_ab, only_c, only_ac, only_bc, abc


@kernel
def evaluate_triples(
    triples: Integers,
    sums: Floats,
    prefix: Integers,
    pairs: Floats,
    totals: Floats,
    spec: ScanSpec,
    record: Floats,
) -> None:
    """Try the policies on each of `triples` plus the clauses in `prefix`; keep the best so far in `record`.

    The prefix's truth values cut the rows into parts. For each part and summed quantity, `sums[i]` is the sum
    where all of triple i holds, `pairs` that where two clauses hold, and `totals` that over all rows.
    """
    parts, measures = totals.shape
    cells, positions = np.zeros((measures, 8 * parts)), np.zeros(len(prefix) + 3, np.int64)
    for i in range(len(prefix)):
        positions[i] = prefix[i]
    for i in range(len(triples)):
        a, b, c = triples[i, 0], triples[i, 1], triples[i, 2]
        positions[-3], positions[-2], positions[-1] = a, b, c
        for part in range(parts):
            for measure in range(measures):
                two, abc, total = pairs[part, measure], sums[i, part, measure], totals[part, measure]
                ab, ac, bc = two[a, b], two[a, c], two[b, c]
                eight = triple_cells(abc, ab, ac, bc, two[a, a], two[b, b], two[c, c], total)
                for cell in range(8):
                    cells[measure, cell * parts + part] = eight[cell]
        evaluate_set(cells, positions, spec, record)
