"""The optimizer's engine on CPU threads."""

from collections.abc import Iterable, Iterator

import numpy as np

from targetif.numeric import Bytes, Floats, Integers, Words
from targetif.runtime.threads import each
from targetif.search.optimizer.engine import LocalEngine, Lower, Prefix, Race, split_lines, triples_from
from targetif.search.optimizer.judge import Bench
from targetif.search.optimizer.layout import PACK_CLAUSES, Layout
from targetif.search.optimizer.native import LANES, aligned_zeros
from targetif.search.optimizer.scan import list_pack, scan_pack
from targetif.search.optimizer.sums import SCRATCH, add_pack_sums

# 400 MB, which holds 670 clauses.
_MOST_KEPT_TRIPLES = 50_000_000
_NO_TRIPLES = np.empty((0, 0))


class CpuEngine(LocalEngine):
    def __init__(self, layout: Layout, threads: int) -> None:
        self.layout = layout
        self.threads = threads

    def cross_sums(self, gains: Floats, masks: Words | None = None) -> Floats:
        return self._cross_sums(gains[None], masks, 0, self.threads).squeeze(0)

    def _cross_sums(self, gains: Floats, masks: Words | None, first_pack: int, threads: int) -> Floats:
        layout = self.layout
        words = layout.words if masks is None else masks
        sums = aligned_zeros(len(gains), len(layout.clause), len(words) * LANES)

        def add(packs: range) -> None:
            scratch = aligned_zeros(SCRATCH)
            for pack in packs:
                start, stop = layout.starts[pack : pack + 2]
                first_word = start // LANES if masks is None else 0
                for part, line in enumerate(gains):
                    add_pack_sums(
                        sums[part, start:stop][None],
                        1,
                        line,
                        layout.states[pack],
                        layout.patterns[pack],
                        words,
                        first_word,
                        0,
                        layout.rows,
                        scratch,
                    )

        list(each(add, (range(first_pack + i, layout.packs, threads) for i in range(threads)), threads))
        return sums

    def scan(
        self, measures: Floats, pairs: Floats, prefixes: Iterable[Prefix], bench: Bench, race: Race
    ) -> Iterator[int]:
        """Threads share the packs when the only prefix is empty, and otherwise share the prefixes."""
        layout, mix = self.layout, bench.sieve.mix

        if prefixes == [()]:
            lower = Lower.of((), int(layout.starts[0]), pairs, measures.sum(axis=1), mix)
            return self._scan(measures, _NO_TRIPLES, lower, bench, race, self.threads)
        unsplit, count = self._triples(measures), len(measures)

        def scan_prefix(prefix: Prefix) -> int:
            lines, first = split_lines(measures, layout.words, prefix), prefix[-1] + 1
            others = self._cross_sums(lines[count:], None, layout.pack_of(first), 1)
            within = np.concatenate([pairs - others.reshape(-1, *pairs.shape).sum(axis=0), others])
            lower = Lower.of(prefix, first, within, lines.sum(axis=1), mix)
            return sum(self._scan(lines, unsplit, lower, bench, race, 1))

        return each(scan_prefix, prefixes, self.threads)

    def _triples(self, measures: Floats) -> Floats:
        """Each measure's sum over every a < b < c, if there is room to keep those."""
        layout, lanes = self.layout, len(self.layout.clause)
        first = int(layout.starts[0])
        if len(measures) * (count := triples_from(range(first, lanes), lanes)) > _MOST_KEPT_TRIPLES:
            return _NO_TRIPLES
        triples = np.empty((len(measures), count))

        def fill(pack: int) -> None:
            list_pack(
                pack, measures, len(measures), first, lanes, *self._arranged, triples, *self._room(measures)
            )

        list(each(fill, range(layout.packs), self.threads))
        return triples

    def _scan(
        self, lines: Floats, unsplit: Floats, lower: Lower, bench: Bench, race: Race, threads: int
    ) -> Iterator[int]:
        layout, lanes = self.layout, len(self.layout.clause)

        def scan(pack: int) -> int:
            if race.stopped():
                return 0
            record = race.record.copy()
            scan_pack(
                pack, lines, unsplit, lower, *self._arranged, bench, record, race.stop, *self._room(lines)
            )
            race.offer(record)
            start, stop = max(lower.first, layout.starts[pack]), layout.starts[pack + 1]
            return triples_from(range(start, stop), lanes)

        return each(scan, range(layout.pack_of(lower.first), layout.packs), threads)

    def slab_sums(self, measures: Floats, prefix: Prefix, slab: range) -> tuple[Floats, Floats, Floats]:
        """The sums that `scan` would use on the spot, with a line for each part of the prefix and measure.

        They are the totals; the pairs from the slab's start on, unless the prefix is empty; and the triples
        a < b < c with a in the slab, in order.
        """
        layout = self.layout
        lines, first = split_lines(measures, layout.words, prefix), layout.pack_of(slab.start)
        triples, room = np.empty((len(lines), triples_from(slab, len(layout.clause)))), self._room(lines)
        for pack in range(first, layout.pack_of(slab.stop - 1) + 1):
            list_pack(pack, lines, len(measures), slab.start, slab.stop, *self._arranged, triples, *room)
        pairs = self._cross_sums(lines if prefix else lines[:0], None, first, 1)
        return lines.sum(axis=1), pairs[:, slab.start :, slab.start :], triples

    @property
    def _arranged(self) -> tuple[Words, Integers, Bytes, Integers]:
        return self.layout.words, self.layout.starts, self.layout.states, self.layout.patterns

    def _room(self, lines: Floats) -> tuple[Floats, Floats]:
        """A thread's tile and scratch."""
        return aligned_zeros(len(lines) * PACK_CLAUSES**2 * len(self.layout.clause)), aligned_zeros(SCRATCH)
