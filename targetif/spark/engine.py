"""The optimizer over partitions. Blocks of rows run the CPU's kernels, and the driver searches the sums."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial, reduce
from hashlib import sha256
from math import comb
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from targetif.experiment.tallies import Additive, add
from targetif.numeric import Floats, Integers, Words
from targetif.runtime.threads import each
from targetif.search.optimizer import Optimizer
from targetif.search.optimizer.bits import pack
from targetif.search.optimizer.cpu import CpuEngine
from targetif.search.optimizer.driver import plan_value
from targetif.search.optimizer.engine import Engine, Lower, Prefix, Race, triples_from
from targetif.search.optimizer.judge import Bench
from targetif.search.optimizer.layout import Layout, Order, lay_out, order_clauses
from targetif.search.optimizer.native import LANES
from targetif.search.optimizer.problem import Limit
from targetif.search.optimizer.scan import sift_list
from targetif.search.optimizer.sentence import Plan
from targetif.spark.jobs import ROWS_A_CORE, SharedJobs

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")

_SUMS_A_JOB = 1 << 22


@dataclass(frozen=True, eq=False)
class Census(Additive):
    """What tells equal clauses from different ones, on rows that are never in one place."""

    rows: int
    counts: Integers
    digests: NDArray[np.uint64]
    """(clauses, 2, 2): 128 bits for the rows where a clause holds, and for those where it fails."""

    @classmethod
    def of(cls, bits: Words, rows: int) -> Census:
        everyone = pack(np.ones(rows, np.bool_))
        # Without a salt, two clauses that trade places between two blocks would add up alike.
        salt = sha256(bits.tobytes()).digest()
        sides = (side.tobytes() for line in bits for side in (line, line ^ everyone))
        digests = b"".join(sha256(salt + side).digest()[:16] for side in sides)
        counts = np.bitwise_count(bits).sum(axis=1, dtype=np.int64)
        return cls(rows, counts, np.frombuffer(digests, np.uint64).reshape(-1, 2, 2))


@dataclass
class Block:
    """Some rows: each candidate clause as packed bits, and named arrays with an item for each row."""

    rows: int
    bits: Words
    arrays: dict[str, NDArray[Any]]
    census: Census
    engines: dict[int, _BlockEngine] = field(default_factory=dict)
    """Made anew for each job, which is quicker than reading them from Spark's cache."""


def joined(blocks: Sequence[Block]) -> Block:
    """Each is filled up to a whole word with rows that add nothing: their gains and loads are zero."""

    def filled(values: NDArray[Any]) -> NDArray[Any]:
        return np.concatenate([values, np.zeros((-len(values) % LANES, *values.shape[1:]), values.dtype)])

    bits = np.hstack([block.bits for block in blocks])
    arrays = {name: np.concatenate([filled(it.arrays[name]) for it in blocks]) for name in blocks[0].arrays}
    return Block(bits.shape[1] * LANES, bits, arrays, reduce(add, (block.census for block in blocks)))


Spread: TypeAlias = Callable[["_BlockEngine"], Any]
"""What stands for an array whose rows are in the blocks: the function that gives one block's share."""


def spread(read: Callable[..., Floats], *names: str) -> Spread:
    """`read` turns the named arrays of a block into (rows, arms) gains or loads."""
    return lambda engine: read(*(engine.arrays[name] for name in names))


class _Choice(NamedTuple):
    """Which of the blocks' clauses an optimizer holds, and where they stand."""

    clauses: Integers
    order: Order

    def engine(self, block: Block) -> _BlockEngine:
        return block.engines.setdefault(id(self.order), _BlockEngine(block, self))


class _BlockEngine(CpuEngine):
    """Rows are not merged, so that no figure depends on which of them share a block."""

    def __init__(self, block: Block, choice: _Choice) -> None:
        self.arrays, self.threads = block.arrays, 1
        self._bits, self._rows, self._choice = block.bits, block.rows, choice

    @cached_property
    def columns(self) -> Words:
        return self._bits[self._choice.clauses]

    @cached_property
    def layout(self) -> Layout:  # type: ignore[override]
        return lay_out(self._choice.order, self.columns, self._rows, 1)

    def merge(self, values: Floats) -> Floats:
        return values


def _derived(change: Callable[..., Any], lines: Sequence[Spread], engine: _BlockEngine) -> Any:
    return change(engine, *(line(engine) for line in lines))


def _in_block(choice: _Choice, share: Spread, block: Block) -> Any:
    return share(choice.engine(block))


class PartitionEngine:
    is_sample = True
    rows = ROWS_A_CORE
    seconds_a_sum = 5e-8

    def __init__(self, jobs: SharedJobs[Block], choice: _Choice, sample: Layout) -> None:
        self.layout, self._jobs, self._choice = sample, jobs, choice

    def total(self, work: Callable[..., _Result], *lines: Spread) -> _Result:
        total: _Result = self._jobs.total(partial(_in_block, self._choice, self.derive(work, *lines)))
        return total

    def derive(self, change: Callable[..., Any], *lines: Spread) -> Spread:
        return partial(_derived, change, lines)

    def each(self, search: Callable[[_Task], _Result], tasks: Iterable[_Task]) -> list[_Result]:
        return self._jobs.each(search, tasks)

    def scan(
        self, measures: Spread, pairs: Floats, prefixes: Iterable[Prefix], bench: Bench, race: Race
    ) -> Iterator[int]:
        positions = len(self.layout.clause)

        def sift(summed: tuple[tuple[Prefix, range], tuple[Floats, Floats, Floats]]) -> int:
            (prefix, slab), (totals, later_pairs, triples) = summed
            within, record = pairs, race.record.copy()
            if prefix:
                within = np.pad(later_pairs, [(0, 0), (slab.start, 0), (slab.start, 0)])
            if not race.stopped():
                lower = Lower.of(prefix, slab.start, within, totals, bench.sieve.mix)
                sift_list(triples, slab.stop, lower, bench, record)
                race.offer(record)
            return triples_from(slab, positions)

        for slabs in self._slabs(prefixes, len(pairs)):
            if race.stopped():
                return
            sums = self.total(partial(_slab_sums, slabs), measures)
            yield from each(sift, zip(slabs, sums, strict=True))

    def _slabs(self, prefixes: Iterable[Prefix], measures: int) -> Iterator[list[tuple[Prefix, range]]]:
        """For each job, the prefixes and first positions whose triples it sums. That bounds what it sends."""
        positions, size = len(self.layout.clause), 0
        slabs: list[tuple[Prefix, range]] = []
        for prefix in prefixes:
            start, lines = prefix[-1] + 1 if prefix else int(self.layout.starts[0]), measures << len(prefix)
            for position in range(start, positions - 2):
                if position == start and prefix:
                    size += lines * (positions - start) ** 2
                size += lines * comb(positions - position - 1, 2)
                if size >= _SUMS_A_JOB or position == positions - 3:
                    slabs.append((prefix, range(start, position + 1)))
                    start = position + 1
                if size >= _SUMS_A_JOB:
                    yield slabs
                    slabs, size = [], 0
        if slabs:
            yield slabs


def _slab_sums(slabs: list[tuple[Prefix, range]], engine: CpuEngine, measures: Floats) -> tuple[Any, ...]:
    return tuple(engine.slab_sums(measures, prefix, slab) for prefix, slab in slabs)


class PartitionOptimizer(Optimizer):
    """Some `clauses` of the blocks that `jobs` sums. Gains and loads are each a `Spread`.

    `sample` holds the same clauses on a sample of the rows, from which they are arranged.
    """

    patience = 600.0

    def __init__(
        self,
        jobs: SharedJobs[Block],
        census: Census,
        clauses: Integers,
        sample: Words,
        sample_rows: int,
        cores: int = 1,
    ) -> None:
        self.rows, self.columns, self._load = sample_rows, sample, census.rows / cores / ROWS_A_CORE
        twice, digests = 2 * census.counts[clauses], census.digests[clauses]
        flipped = (twice > census.rows) | ((twice == census.rows) & (digests[:, 0, 0] > digests[:, 1, 0]))
        sides = (both[int(flip)].tobytes() for both, flip in zip(digests, flipped, strict=True))
        order = order_clauses(sample, sample_rows, flipped, sides)
        self.layout = lay_out(order, sample, sample_rows, 1)
        self.engine = PartitionEngine(jobs, _Choice(clauses, order), self.layout)

    def seconds(self, max_clauses: int) -> float:
        return self.work(max_clauses) * max(self._load, 1)

    def value(self, plan: Plan, gains: Spread) -> float:
        return self.engine.total(lambda engine, gains: plan_value(plan, engine.columns, gains), gains)

    def _checked(self, gains: Spread, limits: Sequence[Limit]) -> tuple[Spread, Sequence[Limit]]:
        return gains, limits

    def _engine_for(self, work: float) -> Engine:
        return self.engine
