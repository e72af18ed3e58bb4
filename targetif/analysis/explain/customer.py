"""One customer under one policy: what each part of the policy says of her, and which parts settle it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from functools import cache, cached_property
from typing import Any, NamedTuple

from targetif.analysis.explain.hindsight import past_dates
from targetif.compiler.checked_form import DecisionList
from targetif.compiler.column_kinds import find_column
from targetif.compiler.lower import Lowering, lower_policy
from targetif.compiler.proofs.logic import Logic
from targetif.compiler.proofs.netlist import UndecidedError
from targetif.compiler.python import operand_value, row_function
from targetif.compiler.times import decision_time, read_time
from targetif.errors import DataError
from targetif.grammar import nodes, walk
from targetif.grammar.nodes import Clause, Condition, Document, Value
from targetif.grammar.walk import Branch
from targetif.runtime.row import ROW_FAULTS, RowFunction, row_error


class Fact(NamedTuple):
    """A policy's clause or defined phrase, and whether it is true of one customer."""

    subject: Clause | nodes.Phrase
    holds: bool


class ClauseEvaluator:
    """Runs single clauses of one document on any customers, on the day `as_of` and at the moment `now`."""

    def __init__(self, document: Document, as_of: date, now: date | None = None) -> None:
        self.document, self.as_of = document, as_of
        self.timed = {read.column for read in lower_policy(document).in_hours}
        self.now = now if now and self.timed else as_of
        self.opposed = {define.phrase for define in document.all(nodes.Define) if define.otherwise}
        self.branches, self.decisions = walk.decision_list(document), walk.decisions(document)
        self.lowering = Lowering.of(document)
        self.past = {read.column for read in past_dates(document)}
        operands = dict.fromkeys(clause.operand for clause in walk.decision_clauses(document))
        self.not_ahead = [
            nodes.MissingOr(nodes.Ago(operand, ">=", nodes.Period(0)))
            for operand in operands
            if str(operand) in self.past - self.timed
        ]
        """For each date that records the past, the clause that it is not in the future."""
        settings = (one for one in document.in_force if not isinstance(one, nodes.Sentence | nodes.Never))
        self.pasts = Document((nodes.Target(walk.join(nodes.And, self.not_ahead)), *settings))
        self.function: Callable[[Clause], RowFunction] = cache(
            lambda clause: row_function(DecisionList.of(self.lowering.formula(clause)))
        )


class CustomerCase:
    """One customer's row, with the truth of each of a policy's conditions for her."""

    def __init__(self, evaluator: ClauseEvaluator, row: Mapping[str, Any]) -> None:
        self.evaluator, self.row = evaluator, row
        self._truths: dict[int, tuple[Condition, bool]] = {}

    @cached_property
    def logic(self) -> Logic:
        return Logic(
            [self.evaluator.document, self.evaluator.pasts], as_of=self.evaluator.as_of, names=self.row
        )

    def follows(self, condition: Condition, facts: Iterable[Fact]) -> bool:
        """Whether `facts` logically imply the condition's truth value for this customer."""

        def signal(subject: Condition) -> int:
            return self.logic.signal(subject) * (1 if self.holds(subject) else -1)

        try:
            return not self.logic.circuit.possible(-signal(condition), *(signal(one) for one, _ in facts))
        except UndecidedError:
            return False

    def changed(self, cells: Mapping[str, Any]) -> "CustomerCase":
        other = CustomerCase(self.evaluator, {**self.row, **cells})
        other.logic = self.logic
        return other

    def key(self, column: str) -> str | None:
        """The row's own name for a column, if it has the column."""
        try:
            return column if column in self.row else find_column(column, self.row)
        except DataError:
            return None

    def keys(self, clause: Clause) -> list[str | None]:
        return list(map(self.key, walk.columns_of(clause)))

    def value(self, clause: Clause) -> Value | None:
        """The customer's value in the column that a clause tests, parsed to its type; `None` if blank."""
        cell = operand_value(read := self.evaluator.lowering.operand(clause), self.row)
        if read.column in self.evaluator.timed and cell is not None:
            return read_time(self.row, read.column)
        if isinstance(cell, int | float) and not isinstance(cell, bool):
            return Decimal(repr(cell).removesuffix(".0"))
        return cell if cell is None or isinstance(cell, Value) else str(cell)

    def moment(self, column: str) -> datetime:
        """The moment of decision, on the clock of her cell in a column that is counted in hours."""
        cell, zone = read_time(self.row, column), self.evaluator.document.zone
        is_zoned = bool(cell.tzinfo if cell else getattr(self.evaluator.now, "tzinfo", None))
        return decision_time(column, self.evaluator.now, zone, is_zoned)

    def holds(self, condition: Condition) -> bool:
        if id(condition) not in self._truths:
            self._truths[id(condition)] = condition, self._holds(condition)
        return self._truths[id(condition)][1]

    def _holds(self, condition: Condition) -> bool:
        inner = [self.holds(child) for child in walk.children(condition)]
        match condition:
            case nodes.And() | nodes.Phrase():
                return all(inner)
            case nodes.Or():
                return any(inner)
            case nodes.Not():
                return not inner[0]
            case nodes.Xor():
                return inner[0] != inner[1]
            case nodes.AtLeast(count):
                return sum(inner) >= count
            case nodes.Constant(value):
                return value
        assert isinstance(condition, Clause)
        try:
            return bool(self.evaluator.function(condition)(self.row, self.evaluator.now))
        except ROW_FAULTS as fault:
            raise row_error(fault, self.row) from None

    @property
    def choice(self) -> int:
        return self.deciding(self.evaluator.branches)[-1].choice

    def deciding(self, branches: Sequence[Branch]) -> list[Branch]:
        """The earlier rules that fail but would have decided otherwise, then the first rule that holds."""
        at = next(at for at, branch in enumerate(branches) if self.holds(branch.condition))
        return [*(branch for branch in branches[:at] if branch.choice != branches[at].choice), branches[at]]

    def reasons(self, condition: Condition) -> list[Fact]:
        """The clauses and phrases that make a condition true or false for her, even if fewer would do."""
        # A false phrase with no `otherwise` wording has no words, short of a double negative; its clauses do.
        holds, opposed = self.holds(condition), self.evaluator.opposed
        has_words = isinstance(condition, nodes.Phrase) and (holds or condition.text in opposed)
        if isinstance(condition, Clause | nodes.Phrase) and (has_words or isinstance(condition, Clause)):
            return [Fact(condition, holds)]
        return [fact for child in self._settling(condition) for fact in self.reasons(child)]

    def grounds(self, condition: Condition, counts: Callable[[Clause], bool]) -> list[Fact]:
        """Clauses that suffice to settle a condition for her, of which only those that `counts` accepts."""
        if isinstance(condition, Clause):
            return [Fact(condition, self.holds(condition))] if counts(condition) else []
        options = [self.grounds(child, counts) for child in self._settling(condition)]
        if isinstance(condition, nodes.Or if self.holds(condition) else nodes.And):
            return min(options, key=len)
        if isinstance(condition, nodes.AtLeast):
            needed = condition.count if self.holds(condition) else len(condition.parts) - condition.count + 1
            shortest = sorted(range(len(options)), key=lambda at: len(options[at]))[:needed]
            options = [options[at] for at in sorted(shortest)]
        return [fact for option in options for fact in option]

    def _settling(self, condition: Condition) -> list[Condition]:
        children = walk.children(condition)
        if isinstance(condition, nodes.And | nodes.Or | nodes.AtLeast):
            return [child for child in children if self.holds(child) == self.holds(condition)]
        return list(children)
