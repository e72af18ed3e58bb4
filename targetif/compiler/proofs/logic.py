"""Turns conditions into a Boolean circuit over every possible customer, to prove things of them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import permutations
from typing import Any

from targetif.compiler.checked_form import Blank, Formula, Operand, Read, Test, TimeAgo, Within, leaves
from targetif.compiler.column_kinds import Kind, fold
from targetif.compiler.lower import Lowering
from targetif.compiler.proofs.axes import STEPS, Axis, age_axis, make_axis, offset, scale
from targetif.compiler.proofs.circuit import Circuit
from targetif.compiler.proofs.event_facts import EventFacts
from targetif.compiler.proofs.netlist import FALSE, TRUE
from targetif.grammar import nodes, walk
from targetif.grammar.nodes import Condition, Document, Period, Relation

SECONDS = 10.0
_MOST_LIMITS = 60


class Logic:
    """The conditions of some policies as wires (signals) of one Boolean circuit over all possible customers.

    With no `as_of`, what is proved holds on every day. Names that differ only by case are one column, unless
    `names` (a table's) has both. A column that is read as several types counts as an unrelated variable for
    each: that can hide a proof, but never makes a false one.
    """

    def __init__(
        self, documents: Sequence[Document], *, as_of: date | None = None, names: Iterable[str] = ()
    ) -> None:
        self._as_of = as_of
        self._twins = {name for name, count in Counter(map(fold, set(names))).items() if count > 1}
        self._lowered: list[dict[nodes.Clause, Formula[Test]]] = []
        spellings: dict[str, str] = {}
        by_operand: dict[str, list[Test]] = {}
        for document in documents:
            lowering = Lowering.of(document)
            written = dict.fromkeys(walk.all_clauses(document))
            self._lowered.append({clause: lowering.formula(clause) for clause in written})
            for clause, formula in self._lowered[-1].items():
                for test in leaves(formula):
                    by_operand.setdefault(self.key(test.operand), []).append(test)
                if isinstance(plain := walk.when_filled(clause), nodes.OneOf):
                    spellings.update((fold(value), value) for value in plain.values)
        self.operands = {test.operand for tests in by_operand.values() for test in tests}
        self.events = EventFacts(test for tests in by_operand.values() for test in tests)
        for test in self.events.extra:
            by_operand[self.key(test.operand)].append(test)
        self.columns = {key: self._axes(tests, spellings) for key, tests in by_operand.items()}
        # A date's age in days, in months and in hours each have an axis. With `as_of`, only hours need one.
        limits = {
            axes[Kind.DATE]: {limit for test in by_operand[key] for _, limit in getattr(test, "ages", ())}
            for key, axes in self.columns.items()
            if Kind.DATE in axes
        }
        self._ages = {
            (axis, unit): age_axis(axis.column, own)
            for axis, every in limits.items()
            for unit in (("hour",) if as_of else ("day", "month", "hour"))
            if (own := [limit for limit in every if scale(limit) == unit])
        }
        self.axes = [axis for axes in self.columns.values() for axis in axes.values()]
        clocks = [(axis, ages) for (axis, unit), ages in self._ages.items() if unit == "day"]
        self.circuit = Circuit([*self.axes, *self._ages.values()], clocks, SECONDS)
        facts = self.events.facts(self._test, self.circuit)
        facts += (self.circuit.among(axis, range(1, len(axis.cells))) for axis in self._ages.values())
        facts += (fact for axis, own in limits.items() for fact in self._between_scales(axis, own))
        counts = {self.key(read) for read in self.operands if read.summary and read.summary.is_count}
        facts += (self._is_ordinary(axis) for key in counts for axis in self.columns[key].values())
        self.circuit.facts = self.circuit.all(facts)
        self._signals: dict[tuple[int, int], tuple[Condition, int]] = {}

    def key(self, operand: Operand) -> str:
        """The name that identifies a column in proofs. Columns with different keys are taken as unrelated."""
        match operand:
            case Read(column):
                if operand.summary:
                    return f"\n{column}"  # No column's name holds a line break.
                return column if fold(column) in self._twins else fold(column)

    def _axes(self, tests: list[Test], spellings: dict[str, str]) -> dict[Kind | None, Axis]:
        kinds = list(dict.fromkeys(_family(test.operand) for test in tests if test.operand.kind)) or [None]
        groups: dict[Kind | None, list[Test]] = {kind: [] for kind in kinds}
        for test in tests:
            groups[_family(test.operand) or kinds[0]].append(test)
        return {kind: make_axis(kind, group, spellings, self._as_of) for kind, group in groups.items()}

    def signal(self, condition: Condition, document: int = 0) -> int:
        """The circuit wire for a condition, read under the `Treat`s of the policy at index `document`."""
        key = id(condition), document
        if key not in self._signals:
            # Keeping the condition keeps its id from being reused.
            self._signals[key] = condition, self._signal(condition, document)
        return self._signals[key][1]

    def choices(self, branches: Sequence[walk.Branch], document: int = 0) -> defaultdict[int, int]:
        """For each decision's index, the circuit wire that is true when the first matching rule picks it."""
        ways: dict[int, list[int]] = {}
        reached = TRUE
        for choice, condition in branches:
            holds = self.signal(condition, document)
            ways.setdefault(choice, []).append(self.circuit.all([reached, holds]))
            reached = self.circuit.all([reached, -holds])
        return defaultdict(lambda: FALSE, {choice: self.circuit.any(way) for choice, way in ways.items()})

    def _signal(self, condition: Condition, document: int) -> int:
        inner = [self.signal(child, document) for child in walk.children(condition)]
        match condition:
            case nodes.And():
                return self.circuit.all(inner)
            case nodes.Or():
                return self.circuit.any(inner)
            case nodes.Xor():
                return self.circuit.differ(*inner)
            case nodes.AtLeast(count):
                return self.circuit.at_least(count, inner)
            case nodes.Not():
                return -inner[0]
            case nodes.Phrase():
                return inner[0]
            case nodes.Constant(value):
                return TRUE if value else FALSE
        assert isinstance(condition, nodes.Clause)
        formula = self._lowered[document][condition]
        return self.circuit.any(map(self._test, leaves(formula)))

    def _test(self, test: Test) -> int:
        circuit, axes = self.circuit, self.columns[self.key(test.operand)]
        axis = axes.get(_family(test.operand)) or next(iter(axes.values()))
        blank = circuit.among(axis, axis.blanks(test.operand))
        if isinstance(test, Blank):
            return blank
        if not isinstance(test, Within):
            return circuit.all([-blank, circuit.among(axis, axis.passing(test))])
        if test.counts_back:
            return circuit.all([-blank, *(self._aged(axis, *bound) for bound in test.ages)])
        return circuit.all([-blank, circuit.among(axis, axis.between(test.bounds))])

    def _aged(self, axis: Axis, relation: Relation, limit: TimeAgo) -> int:
        """The wire that is true when a date, if it is filled in, stands in `relation` to a relative limit."""
        if ages := self._ages.get((axis, scale(limit))):
            return self.circuit.among(ages, ages.between([(relation, offset(limit))]))
        assert self._as_of is not None
        return self.circuit.among(axis, axis.between([(relation, limit.on(self._as_of))]))

    def _between_scales(self, axis: Axis, limits: set[TimeAgo]) -> Iterator[int]:
        """The facts that tie a date's ages together: the last 30 days lie within the last 2 months."""
        filled = -self.circuit.among(axis, [0])
        is_mixed = len(set(map(scale, limits))) > 1 and len(limits) <= _MOST_LIMITS
        for near, far in permutations(sorted(limits, key=repr), 2) if is_mixed else ():
            inner, outer = Period(near.length, near.unit), Period(far.length, far.unit)
            ways: list[tuple[Relation, Relation]] = []
            if scale(near) != scale(far) and outer.covers(inner):
                ways.append((">=", ">="))
                if near.unit != "hour":
                    ways.append((">", ">"))
                if "hour" not in (near.unit, far.unit) and outer.days[0] > inner.days[1]:
                    ways.append((">=", ">"))
            elif near == TimeAgo(0) and far.unit == "hour":
                ways = [(">", ">")]
            for premise, conclusion in ways:
                holds = self.circuit.all([filled, self._aged(axis, premise, near)])
                yield self.circuit.implies(holds, self._aged(axis, conclusion, far))

    @property
    def counts_months(self) -> bool:
        """Whether a limit in months has no day to count from, so that an example may not meet it."""
        return any(unit == "month" for _, unit in self._ages)

    def example(
        self, goal: Sequence[int], *wishes: Sequence[int], now: Callable[[Axis], datetime] | None = None
    ) -> tuple[dict[Axis, Any], date | None]:
        """A value for each column that meets the `goal`, and today if it matters. See `Solver.example`.

        A column that is counted in hours gets a time, from `now(axis)` or else the start of today.
        """
        cells, day = self.circuit.solver.example([*goal, self.circuit.facts], *wishes)
        for (axis, unit), ages in self._ages.items():
            if unit == "hour" and cells[axis] is not None:
                day = day or self._as_of or date.today()
                start = now(axis) if now else datetime.combine(day, time())
                moment, noon = (
                    _time_at(cells[ages], start),
                    datetime.combine(cells[axis], time(12), start.tzinfo),
                )
                is_outermost = cells[ages] == ages.cells[1 if noon < moment else -1]
                cells[axis] = noon if is_outermost and len(axis.cells) > 2 else moment
        return cells, day

    def times(self, axis: Axis, now: datetime) -> list[datetime]:
        """Representative times for a column that is counted in hours. Any other column has none."""
        if (ages := self._ages.get((axis, "hour"))) is None:
            return []
        noons = (datetime.combine(day, time(12), now.tzinfo) for day in axis.cells[1:])
        return [*(_time_at(cell, now) for cell in ages.cells[1:]), *noons]

    def filled(self) -> list[int]:
        """For each column, the circuit wire that is true when it is not blank."""
        return [-self.circuit.among(axis, [0]) for axis in self.axes]

    def ordinary(self) -> list[int]:
        """For each number column, the circuit wire that is true when it is whole and not negative."""
        return [self._is_ordinary(axis) for axis in self.axes if axis.kind is Kind.NUMBER]

    def _is_ordinary(self, axis: Axis) -> int:
        return self.circuit.among(axis, [at for at, cell in enumerate(axis.cells) if _is_count(cell)])


def _time_at(place: int, now: datetime) -> datetime:
    """The time at a `place` on the scale of hours: on a limit, or a minute to either side of one."""
    hours, minutes = divmod(place + 1, STEPS)
    return now + timedelta(hours=hours, minutes=minutes - 1)


def _family(operand: Operand) -> Kind | None:
    """The type under which proofs model a column. Yes/no counts as numbers, since it may hold 0 and 1."""
    return Kind.NUMBER if operand.kind is Kind.FLAG else operand.kind


def _is_count(cell: object) -> bool:
    return isinstance(cell, Decimal) and cell >= 0 and cell == int(cell)
