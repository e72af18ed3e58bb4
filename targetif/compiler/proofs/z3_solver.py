"""Uses Z3 to decide whether conditions can hold together, when a circuit's batch of customers cannot."""

from collections.abc import Iterable, Sequence
from datetime import date
from itertools import islice, pairwise
from time import monotonic
from typing import Any

import z3

from targetif.compiler.proofs.axes import Axis
from targetif.compiler.proofs.netlist import TRUE, Netlist, UndecidedError


class Solver:
    """A Z3 solver for a Boolean circuit that may keep growing. It has `seconds` for all of its answers."""

    def __init__(self, circuit: Netlist, seconds: float) -> None:
        self._circuit = circuit
        self._deadline = monotonic() + seconds
        # Z3's default context is not safe to share between threads.
        self._context = z3.Context()
        self._solver = z3.SolverFor("QF_IDL" if circuit.clocks else "QF_FD", self._context)
        self._script: list[str] = []
        self._gates_sent = 0
        self._ladders: dict[Axis, dict[int, int]] = {axis: {} for axis in circuit.axes}
        self._steps_sent = 0
        self._send([f"(declare-const s{TRUE} Bool)(assert s{TRUE})", *self._clock_declarations()])

    def possible(self, signals: Sequence[int]) -> bool:
        self._catch_up()
        return self._check(self._solver, signals)

    def example(self, required: Sequence[int], *wishes: Sequence[int]) -> tuple[dict[Axis, Any], date | None]:
        """A customer who makes the `required` wires true: a value for each column, and today if it matters.

        As many of the first `wishes` hold as can, then as many of the next. `required` must be possible.
        """
        self._catch_up()
        optimizer = z3.Optimize(ctx=self._context)
        optimizer.from_string("".join([*self._script, *(f"(assert {_term(signal)})" for signal in required)]))
        for rank, signals in enumerate(wishes):
            for signal in signals:
                optimizer.add_soft(self._literal(signal), id=f"wish{rank}")
        if self._circuit.clocks:
            optimizer.add_soft(z3.Int("today", self._context) == date.today().toordinal(), id="today")
        if not self._check(optimizer, ()):
            raise UndecidedError
        model = optimizer.model()

        def day(name: str) -> date:
            return date.fromordinal(model.eval(z3.Int(name, self._context), True).as_long())

        cells = {}
        for axis, ladder in self._ladders.items():
            reached = (cell for cell in ladder if z3.is_true(model.eval(self._literal(ladder[cell]), True)))
            cells[axis] = axis.cells[max(reached, default=0)]
        for number, (days, _) in enumerate(self._circuit.clocks):
            cells[days] = cells[days] and day(f"day{number}")
        return cells, day("today") if self._circuit.clocks else None

    def _check(self, solver: Any, signals: Sequence[int]) -> bool:
        left = self._deadline - monotonic()
        if left <= 0:
            raise UndecidedError
        solver.set("timeout", int(left * 1000) + 1)
        answer = solver.check(*map(self._literal, signals))
        if answer == z3.unknown:
            # Z3 takes Ctrl-C for itself, and reports it as giving up early.
            reason = solver.reason_unknown()
            if monotonic() < self._deadline and ("cancel" in reason or "interrupt" in reason):
                raise KeyboardInterrupt
            raise UndecidedError
        return bool(answer == z3.sat)

    def _literal(self, signal: int) -> Any:
        variable = z3.Bool(f"s{abs(signal)}", self._context)
        return variable if signal > 0 else z3.Not(variable)

    def _catch_up(self) -> None:
        """Give Z3 the circuit's inputs and gates that were added since the last query."""
        circuit = self._circuit
        lines, changed = [], set()
        for (axis, cell), signal in islice(circuit.steps.items(), self._steps_sent, None):
            lines.append(f"(declare-const s{signal} Bool)")
            lines += self._clock_links(axis, cell, signal)
            self._ladders[axis][cell] = signal
            changed.add(axis)
        for axis in (axis for axis in circuit.axes if axis in changed):
            ladder = [signal for _, signal in sorted(self._ladders[axis].items())]
            lines += (f"(assert (=> s{later} s{earlier}))" for earlier, later in pairwise(ladder))
        for inputs, signal in islice(circuit.gates.items(), self._gates_sent, None):
            terms = " ".join(map(_term, inputs))
            lines.append(f"(declare-const s{signal} Bool)(assert (= s{signal} (and {terms})))")
        self._steps_sent, self._gates_sent = len(circuit.steps), len(circuit.gates)
        self._send(lines)

    def _clock_declarations(self) -> Iterable[str]:
        if self._circuit.clocks:
            for name in ["today", *(f"day{number}" for number in range(len(self._circuit.clocks)))]:
                yield f"(declare-const {name} Int)(assert (>= {name} 1))"
                yield f"(assert (<= {name} {date.max.toordinal()}))"

    def _clock_links(self, axis: Axis, cell: int, signal: int) -> Iterable[str]:
        """Z3 assertions that tie the input "`axis` is at index `cell` or later" to an actual date.

        The first non-blank value stands for all earlier dates too, so it gets none.
        """
        for number, (days, ages) in enumerate(self._circuit.clocks if cell > 1 else ()):
            if axis is days:
                filled = self._circuit.steps[days, 1]
                yield f"(assert (=> s{filled} (= s{signal} (>= day{number} {axis.cells[cell].toordinal()}))))"
            elif axis is ages:
                yield f"(assert (= s{signal} (>= (- day{number} today) {axis.cells[cell]})))"

    def _send(self, lines: list[str]) -> None:
        if lines:
            self._script += lines
            self._solver.from_string("".join(lines))


def _term(signal: int) -> str:
    return f"s{signal}" if signal > 0 else f"(not s{-signal})"
