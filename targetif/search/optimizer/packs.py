"""Arranging a clause matrix so that sums over it are cheap. Nothing here depends on the gains.

Clauses are grouped into *packs*: a few related clauses, on which the rows show few distinct patterns,
called *states*. A row then updates one state's sum where it would have updated one sum for each clause.
The grouping is a guess made on a sample and affects speed only.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise

import numpy as np

from targetif.numeric import Booleans, Bytes, Floats, Integers, Words, kernel
from targetif.search.optimizer.bits import by_column, by_row, pack, unpack
from targetif.search.optimizer.sentence import Plan, Sentence
from targetif.search.optimizer.simd import LANES, count_bits
from targetif.threads import each

PACK_CLAUSES = 16
PACK_STATES = 256
SAMPLE_WORDS = 128


@dataclass(frozen=True)
class ClauseOrder:
    """The distinct clauses in the order that the kernels use, grouped into *packs* of related ones.

    A *position* is an index in this order. The first positions are padding, up to whole 32-bit words.
    """

    clause: Integers
    """The caller's number for the clause at each position."""
    flipped: Booleans
    """Whether a position holds the complement of its clause, because that is the rarer side."""
    opposite: dict[int, int]
    """For a clause, another of the caller's clauses that is its exact complement."""
    starts: Integers
    """Pack p holds the positions from `starts[p]` up to `starts[p + 1]`."""


@dataclass(frozen=True)
class Layout(ClauseOrder):
    """The bit-packed clause matrix. It keeps its `ClauseOrder`, but may split that order's clause groups."""

    merged: Integers | None
    """The distinct row that each of the caller's rows became, if equal rows were merged."""
    words: Words
    """(positions / 32, rows): which clauses hold on each row."""
    states: Bytes
    """(packs, rows): each row's state. In state 0 none of the pack's clauses holds."""
    patterns: Integers
    """(packs, 256): the clauses that hold in each state, as bits; 0 for a state that no row has."""

    @property
    def rows(self) -> int:
        return int(self.words.shape[1])

    @property
    def packs(self) -> int:
        return len(self.states)

    @cached_property
    def columns(self) -> Words:
        """For each stored clause, a bit mask of the rows that satisfy it, as (positions, rows / 32)."""
        return by_column(self.words)

    @cached_property
    def positions(self) -> dict[int, int]:
        """A map from the caller's clause numbers, rising, to stored positions. Duplicates have none."""
        return {int(self.clause[at]): int(at) for at in np.argsort(self.clause)[self.starts[0] :]}

    @cached_property
    def busy(self) -> Floats:
        """For each pack (group of related clauses), the share of rows on which any of its clauses holds."""
        return np.array([np.count_nonzero(states) / self.rows for states in self.states])

    @cached_property
    def everyone(self) -> Words:
        return pack(np.ones(self.rows, np.bool_))

    def holds(self, clause: int) -> Words:
        """The rows on which a clause holds, as packed bits. The spare bits of the last word may be set."""
        stored: Words = self.columns[self.positions[clause]]
        return ~stored if self.flipped[self.positions[clause]] else stored

    def targeted(self, sentence: Sentence) -> Words:
        """The rows on which a sentence holds, as packed bits."""
        return sentence.fold(self.holds, np.zeros_like(self.everyone)) & self.everyone

    def unpacked(self, rows: Words) -> Booleans:
        return unpack(rows, self.rows)

    def arms(self, plan: Plan) -> Integers:
        return plan.arms(lambda sentence: self.unpacked(self.targeted(sentence)))

    def merge(self, values: Floats) -> Floats:
        """Turn a number for each of the caller's rows into a total for each distinct row."""
        if self.merged is None:
            return np.ascontiguousarray(values, np.float64)
        return np.bincount(self.merged, values, self.rows).astype(np.float64, copy=False)

    def pack_of(self, position: int) -> int:
        return int(np.searchsorted(self.starts, position, side="right")) - 1


def arrange(columns: Words, rows: int, threads: int) -> Layout:
    """Order and lay out clauses that are given as packed bits, (clauses, rows / 32), merging equal rows."""
    counts = np.bitwise_count(columns).sum(axis=1, dtype=np.int64)
    flipped = (2 * counts > rows) | ((2 * counts == rows) & (columns[:, 0] & 1 == 1))
    everyone = pack(np.ones(rows, np.bool_))
    sides = ((line ^ everyone if flipped[at] else line).tobytes() for at, line in enumerate(columns))
    return lay_out(order_clauses(columns, rows, flipped, sides), columns, rows, threads, merge=True)


def order_clauses(columns: Words, rows: int, flipped: Booleans, sides: Iterable[Hashable]) -> ClauseOrder:
    """Drop duplicate clauses and group related ones into packs. `columns` may hold just a sample of the rows.

    `flipped` marks clauses stored as their complements. `sides` has a key that identifies each one's stored
    rows.
    """
    distinct, opposite = _distinct(sides, flipped)
    sampled = np.linspace(0, columns.shape[1] - 1, min(SAMPLE_WORDS, columns.shape[1])).astype(np.int64)
    sample = np.ascontiguousarray(columns[np.ix_(distinct, sampled)])
    sample[flipped[distinct]] ^= pack(np.ones(rows, np.bool_))[sampled]
    groups = _group(sample, _state_budget(rows))
    padding = -len(distinct) % LANES
    clause = np.concatenate([np.full(padding, -1), distinct[np.concatenate(groups)]])
    return ClauseOrder(clause, flipped[clause], opposite, np.cumsum([padding, *map(len, groups)]))


def lay_out(order: ClauseOrder, columns: Words, rows: int, threads: int, *, merge: bool = False) -> Layout:
    words = np.empty((len(order.clause) // LANES, rows), np.uint32)

    def fill(word: int) -> None:
        positions = slice(word * LANES, (word + 1) * LANES)
        chosen = columns[order.clause[positions]]
        np.invert(chosen, out=chosen, where=order.flipped[positions, None])
        chosen[order.clause[positions] < 0] = 0
        words[word] = by_row(chosen)[0, :rows]

    list(each(fill, range(len(words)), threads))
    merged = None
    if merge:
        numbers, firsts = _merge_rows(words)
        if len(firsts) < rows:
            merged, words = numbers, words.take(firsts, axis=1)
    coded = each(lambda span: _code(words, *span), pairwise(order.starts), threads)
    stops, states, patterns = map(np.array, zip(*chain(*coded), strict=True))
    starts = np.append(order.starts[0], stops)
    return Layout(order.clause, order.flipped, order.opposite, starts, merged, words, states, patterns)


def _distinct(sides: Iterable[Hashable], flipped: Booleans) -> tuple[Integers, dict[int, int]]:
    """The index of the first of each set of equal or complementary clauses, and of its first complement."""
    firsts: dict[Hashable, int] = {}
    opposite: dict[int, int] = {}
    for index, side in enumerate(sides):
        first = firsts.setdefault(side, index)
        if flipped[first] != flipped[index]:
            opposite.setdefault(first, index)
    return np.array(list(firsts.values())), opposite


def _state_budget(rows: int) -> int:
    """The most row patterns that a group of clauses may have. Two groups cost 6 x patterns^2, plus rows."""
    return int(np.clip(np.sqrt(rows / 20), 4, 128))


def _group(sample: Words, budget: int) -> list[Integers]:
    """Group related clauses, up to `budget` row patterns each. Sparse groups go first, for cheaper sums."""
    order = _related_order(sample)
    cuts = np.flatnonzero(_pack_starts(unpack(sample[order], sample.shape[1] * LANES), budget))[1:]
    groups = np.split(order, cuts)
    return sorted(groups, key=lambda group: np.bitwise_count(np.bitwise_or.reduce(sample[group])).sum())


@kernel
def _related_order(sample: Words) -> Integers:
    """Order clauses by Prim's algorithm on their correlation, which keeps the cuts of one column together."""
    clauses, rows = len(sample), sample.shape[1] * LANES

    def overlap(first: int, second: int) -> int:
        count = np.uint32(0)
        for word in range(sample.shape[1]):
            count = np.uint32(count + count_bits(sample[first, word] & sample[second, word]))
        return int(count)

    order, counts, pull = np.zeros(clauses, np.int64), np.zeros(clauses), np.zeros(clauses)
    for clause in range(clauses):
        counts[clause] = overlap(clause, clause)
    for place in range(1, clauses):
        last, strongest = order[place - 1], -1.0
        pull[last] = -1.0
        for other in range(clauses):
            if pull[other] >= 0:
                both, chance = overlap(last, other), counts[last] * counts[other] / rows
                spread = chance * (rows - counts[last]) * (rows - counts[other]) / rows
                # Nested or exclusive clauses are most likely cuts of one column.
                tied = both == min(counts[last], counts[other]) or (both == 0 and chance > 8)
                pull[other] = max(pull[other], abs(both - chance) / np.sqrt(max(spread, 1.0)) + tied)
                if pull[other] > strongest:
                    order[place], strongest = other, pull[other]
    return order


@kernel
def _pack_starts(sample: Booleans, budget: int) -> Booleans:
    """Mark where each clause group starts, to keep it to `budget` row patterns and `PACK_CLAUSES` clauses."""
    clauses, rows = sample.shape
    opens = np.zeros(clauses, np.bool_)
    state = np.zeros(rows, np.int64)
    size = 0
    for clause in range(clauses):
        renumbered = np.zeros(2 * PACK_STATES, np.int64)
        count = 0
        for row in range(rows):
            split = 2 * state[row] + sample[clause, row]
            if not renumbered[split]:
                count += 1
                renumbered[split] = count
            state[row] = renumbered[split] - 1
        if clause == 0 or count > budget or size == PACK_CLAUSES:
            opens[clause] = True
            size = 0
            for row in range(rows):
                state[row] = sample[clause, row]
        size += 1
    return opens


@kernel
def _merge_rows(words: Words) -> tuple[Integers, Integers]:
    """Number the distinct rows through a hash table; give each row's number and each number's first row."""
    rows = words.shape[1]
    hashes = np.zeros(rows, np.uint64)
    for word in range(len(words)):
        for row in range(rows):
            mixed = (hashes[row] ^ words[word, row]) * np.uint64(0x9E3779B97F4A7C15)
            hashes[row] = mixed ^ (mixed >> np.uint64(32))
    size = 2
    while size < 2 * rows:
        size *= 2
    slots = np.zeros(size, np.uint32)
    merged, firsts = np.zeros(rows, np.int64), np.zeros(rows, np.int64)
    count = 0
    for row in range(rows):
        slot = np.int64(hashes[row] >> np.uint64(1)) & (size - 1)
        while slots[slot]:
            other = firsts[slots[slot] - 1]
            word = 0
            while (
                hashes[other] == hashes[row] and word < len(words) and words[word, other] == words[word, row]
            ):
                word += 1
            if word == len(words):
                break
            slot = (slot + 1) & (size - 1)
        if not slots[slot]:
            firsts[count] = row
            count += 1
            slots[slot] = count
        merged[row] = slots[slot] - 1
    return merged, firsts[:count]


def _code(words: Words, start: int, stop: int) -> list[tuple[int, Bytes, Integers]]:
    """Number the patterns that clauses `start:stop` take on the rows, halving the range if they are too many.

    Each resulting range gives (its end, each row's pattern number, each pattern's bits).
    """
    states, patterns = np.zeros(words.shape[1], np.uint8), np.zeros(PACK_STATES, np.int64)
    low, high = words[start // LANES], words[(stop - 1) // LANES]
    if _number_states(low, high, start % LANES, stop - start, states, patterns):
        return [(stop, states, patterns)]
    middle = (start + stop) // 2
    return _code(words, start, middle) + _code(words, middle, stop)


@kernel
def _number_states(low: Words, high: Words, shift: int, size: int, states: Bytes, patterns: Integers) -> bool:
    numbers = np.zeros(1 << size, np.int64)
    numbers[0] = count = 1
    for row in range(len(states)):
        pattern = (np.int64(high[row]) << LANES | np.int64(low[row])) >> shift & ((1 << size) - 1)
        if not numbers[pattern]:
            if count == PACK_STATES:
                return False
            patterns[count] = pattern
            count += 1
            numbers[pattern] = count
        states[row] = numbers[pattern] - 1
    return True
