"""Boolean circuits that decide whether some conditions can all hold for one customer.

A signal is the number of a condition's wire, and has one bit for each customer in a batch. A match in the
batch answers "yes" at once. If the batch is every combination of the columns' representative values, it is a
truth table and answers "no" too. The rest goes to Z3 (z3_solver.py), which most policies never load.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property, reduce
from itertools import pairwise
from math import prod
from random import Random
from typing import TYPE_CHECKING

from targetif.compiler.proofs.axes import Axis
from targetif.compiler.proofs.netlist import FALSE, TRUE, Netlist

if TYPE_CHECKING:
    from targetif.compiler.proofs.z3_solver import Solver

TABLE_ROWS = 2**15
SAMPLE_ROWS = 2**12


class Circuit(Netlist):
    """A Boolean circuit over columns, to ask if conditions can hold together. Z3 gets `seconds` in all."""

    def __init__(self, axes: Sequence[Axis], clocks: Sequence[tuple[Axis, Axis]], seconds: float) -> None:
        super().__init__(axes, clocks)
        self._seconds = seconds
        self.facts = TRUE  # What holds of every real customer, beyond the order of each column's values.
        rows = prod(len(axis.cells) for axis in axes)
        # Two columns that each have a day and an age fix the as-of day twice, so not every row can exist.
        is_free = sum(len(days.cells) > 2 for days, _ in clocks) < 2
        self._is_table = is_free and rows <= TABLE_ROWS
        self._rows = rows if self._is_table else SAMPLE_ROWS * is_free
        self._bits = {TRUE: (1 << self._rows) - 1, FALSE: 0}
        self._strides: dict[Axis, int] = {}
        self._draws: dict[Axis, list[int]] = {}
        stride, random = 1, None if self._is_table else Random(0)
        for axis in axes:
            if random:
                digits = len(axis.cells).bit_length()
                self._draws[axis] = [random.getrandbits(self._rows) for _ in range(digits)]
            else:
                self._strides[axis], stride = stride, stride * len(axis.cells)
        for days, _ in clocks:
            self._from(days, 1)  # The solver ties a day to the calendar only when it is not blank.

    @cached_property
    def solver(self) -> "Solver":
        from targetif.compiler.proofs.z3_solver import Solver

        return Solver(self, self._seconds)

    def possible(self, *signals: int) -> bool:
        """Whether one customer can make all these wires true. Raises `UndecidedError` if time runs out."""
        bits, signals = self._bits[TRUE], (*signals, self.facts)
        for signal in signals:
            bits &= self._bits[signal]
        if bits or self._is_table or FALSE in signals:
            return bits != 0
        return self.solver.possible(signals)

    def all(self, signals: Iterable[int]) -> int:
        inputs = set(signals) - {TRUE}
        if FALSE in inputs:
            return FALSE
        if len(inputs) < 2:
            return inputs.pop() if inputs else TRUE
        key = tuple(sorted(inputs))
        if key not in self.gates:
            bits = self._bits[TRUE]
            for signal in key:
                bits &= self._bits[signal]
            self.gates[key] = self._new(bits)
        return self.gates[key]

    def any(self, signals: Iterable[int]) -> int:
        return -self.all([-signal for signal in signals])

    def implies(self, premise: int, conclusion: int) -> int:
        return self.any([-premise, conclusion])

    def differ(self, left: int, right: int) -> int:
        return self.any([self.all([left, -right]), self.all([-left, right])])

    def at_least(self, count: int, signals: Sequence[int]) -> int:
        """The wire that is true when `count` or more of `signals` are."""
        # In one order, so that two checklists of the same items share their gates.
        return reduce(self.counted, sorted(signals, key=abs), [TRUE, *[FALSE] * count])[count]

    def counted(self, tally: list[int], signal: int) -> list[int]:
        """A `tally` with one more signal counted. Its wire at index n says that n or more are true."""
        return [TRUE, *(self.any([same, self.all([fewer, signal])]) for fewer, same in pairwise(tally))]

    def among(self, axis: Axis, cells: Iterable[int]) -> int:
        """The circuit wire that is true when the column has one of `axis`'s values at the indexes `cells`."""
        if isinstance(cells, range):
            start, stop = cells.start, cells.stop
            return self.all([self._from(axis, start), -self._from(axis, stop)]) if cells else FALSE
        return self.any([self.among(axis, range(cell, cell + 1)) for cell in cells])

    def _from(self, axis: Axis, cell: int) -> int:
        """The circuit wire that is true when the column is at index `cell` of `axis`, or later."""
        if not 0 < cell < len(axis.cells):
            return FALSE if cell else TRUE
        if (axis, cell) not in self.steps:
            bits = self._tabulated(axis, cell) if self._is_table else self._drawn(axis, cell)
            self.steps[axis, cell] = self._new(bits)
        return self.steps[axis, cell]

    def _tabulated(self, axis: Axis, cell: int) -> int:
        """A bit mask of the truth table's rows in which `axis` is at index `cell` or later.

        Row `r` is at index `r // stride % len(axis.cells)`.
        """
        period = self._strides[axis] * len(axis.cells)
        bits = (1 << period) - (1 << self._strides[axis] * cell)
        while period < self._rows:
            bits, period = bits | bits << period, period * 2
        return bits & self._bits[TRUE]

    def _drawn(self, axis: Axis, cell: int) -> int:
        """A bit mask of the random sample's rows in which `axis` is at index `cell` or later.

        Each draw holds one binary digit of every row's random number, which is compared with a threshold.
        """
        draws = self._draws[axis]
        threshold, bits = (cell << len(draws)) // len(axis.cells), self._bits[TRUE]
        for digit, draw in enumerate(draws):
            bits = bits & draw if threshold >> digit & 1 else bits | draw
        return bits

    def _new(self, bits: int) -> int:
        signal = len(self._bits) // 2 + 1
        self._bits[signal], self._bits[-signal] = bits, bits ^ self._bits[TRUE]
        return signal
