"""The least change that gives a customer another decision: the fewest columns, each moved the least."""

from collections.abc import Callable, Iterator, Mapping
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from typing import Any

from targetif.analysis.explain.customer import CustomerCase
from targetif.compiler.column_kinds import Kind
from targetif.compiler.proofs.axes import Axis
from targetif.grammar import walk
from targetif.grammar.nodes import Clause
from targetif.runtime.row import ROW_FAULTS, policy_function

_NEVER_BLANK = ("count", "distinct", "total")


def same_as(customer: CustomerCase) -> dict[str, int]:
    """For each column of the customer, a circuit signal that is true when its clauses answer as for her."""
    literals: dict[str, list[int]] = {}
    for clause in walk.decision_clauses(customer.evaluator.document):
        if all(customer.keys(clause)):
            key = customer.logic.key(customer.evaluator.lowering.operand(clause))
            signal = customer.logic.signal(clause)
            literals.setdefault(key, []).append(signal if customer.holds(clause) else -signal)
    return {key: customer.logic.circuit.all(signals) for key, signals in literals.items()}


def least_changes(customer: CustomerCase) -> list[dict[str, Any]]:
    """The smallest changes, as {column: new value}, that would give the customer each other decision.

    For each decision it gives every one-column change that works, or else one change of the fewest columns.
    Raises `UndecidedError` if the solver's time runs out.
    """
    evaluator = customer.evaluator
    chosen, decide = customer.logic.choices(evaluator.branches), policy_function(evaluator.document)

    @cache
    def decision(cells: tuple[tuple[str, Any], ...]) -> object:
        try:
            return decide({**customer.row, **dict(cells)}, evaluator.now)
        except ROW_FAULTS as fault:
            return fault

    def changes(choice: int) -> list[dict[str, Any]]:
        goal = evaluator.decisions[choice]
        search = _ChangeSearch(customer, lambda change: decision(tuple(change.items())) == goal)
        return search.singles() or list(search.several(chosen[choice]))

    others = (choice for choice in range(len(evaluator.decisions)) if choice != customer.choice)
    return sorted((change for choice in others for change in changes(choice)), key=len)


class _ChangeSearch:
    """Finds the smallest change to a customer that gives one target decision. `flips` tests a change."""

    def __init__(self, customer: CustomerCase, flips: Callable[[Mapping[str, Any]], bool]) -> None:
        self._customer, self._logic, self._flips = customer, customer.logic, flips
        self._read = list(walk.decision_clauses(customer.evaluator.document))
        self._clauses: dict[str, Clause] = {str(clause.operand): clause for clause in self._read}

    def singles(self) -> list[dict[str, Any]]:
        # Making a cell blank is rarely something a customer can do, so it is the last resort.
        for blanks in (False, True):
            singles = [change for axis in self._logic.axes if (change := self._move(axis, {}, blanks=blanks))]
            if singles:
                return singles
        return []

    def several(self, flipped: int) -> Iterator[dict[str, Any]]:
        logic = self._logic
        kept = (clause for clause in self._customer.evaluator.not_ahead if self._customer.holds(clause))
        required = [flipped, *(logic.signal(clause, 1) for clause in kept)]
        if not logic.circuit.possible(*required):
            return
        unchanged = same_as(self._customer)
        wishes, moment = (list(unchanged.values()), logic.filled()), self._customer.moment
        cells, _ = logic.example(required, *wishes, now=lambda axis: moment(axis.column))
        moved = self._customer.changed({self._key(axis): cells[axis] for axis in logic.axes})
        flipping = (clause for clause in self._read if moved.holds(clause) != self._customer.holds(clause))
        differs = {key for clause in flipping for key in self._customer.keys(clause)}
        axes = [axis for axis in logic.axes if self._key(axis) in differs]
        change = {self._key(axis): cells[axis] for axis in axes}
        for axis in axes:
            change = self._move(axis, change, blanks=False) or change
        if self._flips(change) and not self._is_ahead(change):
            yield change

    def _is_ahead(self, change: Mapping[str, Any]) -> bool:
        """Whether a change puts something that has happened, such as a last order, in the future."""
        customer = self._customer
        return any(
            cell > (customer.moment(name) if isinstance(cell, datetime) else customer.evaluator.as_of)
            for name in customer.evaluator.past
            if isinstance(cell := change.get(customer.key(name) or name), date)
        )

    def _is_possible(self, change: Mapping[str, Any]) -> bool:
        """Whether one customer could have these values. This month's orders are this year's too."""
        if not any(read.summary for read in self._logic.operands):
            return True
        changed = self._customer.changed(change)
        sums = (clause for clause in self._read if getattr(clause.operand, "function", "") in _NEVER_BLANK)
        is_filled = all(changed.value(clause) is not None for clause in sums)
        return is_filled and self._logic.circuit.possible(*same_as(changed).values())

    def _key(self, axis: Axis) -> str:
        return self._customer.key(axis.column) or axis.column

    def _move(self, axis: Axis, others: Mapping[str, Any], *, blanks: bool) -> dict[str, Any] | None:
        """The changes `others`, plus this column's nearest value (or a blank) that flips the decision."""
        for cell in [None] if blanks else self._nearest_first(axis):
            change = {**others, self._key(axis): cell}
            if not self._is_ahead(change) and self._flips(change) and self._is_possible(change):
                return change
        return None

    def _nearest_first(self, axis: Axis) -> list[Any]:
        clause = self._clauses[axis.column]
        blank = set(axis.blanks(self._customer.evaluator.lowering.operand(clause)))
        cells = [cell for at, cell in enumerate(axis.cells) if at not in blank]
        now: Any = self._customer.value(clause)
        if axis.column in self._customer.evaluator.timed:
            cells = self._logic.times(axis, self._customer.moment(axis.column))
        elif getattr(clause.operand, "is_count", False):
            cells = [cell for cell in cells if cell >= 0 and cell == int(cell)]
        if axis.kind in (Kind.NUMBER, Kind.DATE) and cells and type(now) is type(cells[0]):
            is_whole = isinstance(now, Decimal) and now == now.to_integral_value()
            cells.sort(key=lambda cell: (is_whole and cell != cell.to_integral_value(), abs(cell - now)))
        return cells
