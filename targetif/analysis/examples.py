"""Run a policy's `Example` statements."""

from dataclasses import dataclass
from typing import Any

from targetif.analysis.explain.counterfactuals import same_as
from targetif.analysis.explain.customer import ClauseEvaluator, CustomerCase
from targetif.analysis.explain.explanation import reasons_for
from targetif.analysis.explain.phrasing import receives
from targetif.compiler.as_of import AsOf, as_of_day, as_of_time
from targetif.compiler.column_kinds import nearest
from targetif.compiler.proofs.netlist import UndecidedError
from targetif.errors import DataError
from targetif.grammar import walk
from targetif.grammar.nodes import Decision, Document, Example
from targetif.grammar.printer import Printer, print_action
from targetif.layout.html import str_as_html
from targetif.words import listed

_IMPOSSIBLE = "No customer's events could give these values together."


@dataclass(frozen=True)
class ExampleResult:
    """The result of one `Example`. If it fails, it has a `problem`, and the clauses it was `decided_by`."""

    example: str
    line: int
    expected: Decision
    problem: str = ""
    decided_by: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        return not self.problem


@dataclass(frozen=True)
class ExampleReport:
    """The results of one file's `Example` statements."""

    source: str
    outcomes: tuple[ExampleResult, ...]

    @property
    def failures(self) -> tuple[ExampleResult, ...]:
        return tuple(outcome for outcome in self.outcomes if not outcome.passed)

    @property
    def ok(self) -> bool:
        return not self.failures

    def __str__(self) -> str:
        failed = len(self.failures)
        tally = f"{len(self.outcomes) - failed} passed" + (f", {failed} failed" if failed else "")
        failures = [f"{self.source}:{one.line}: {one.example}\n  {one.problem}\n" for one in self.failures]
        return "\n".join([*failures, f"{self.source}: {tally if self.outcomes else 'no examples'}"])

    __repr__ = __str__
    _repr_html_ = str_as_html

    def to_dict(self) -> dict[str, Any]:
        examples = [{**vars(outcome), "passed": outcome.passed} for outcome in self.outcomes]
        return {"path": self.source, "ok": self.ok, "examples": examples}


def run_examples(document: Document, source: str = "<policy>", *, as_of: AsOf = None) -> ExampleReport:
    """Check each `Example`'s expected decision. It may omit a column if it passes for any value there."""
    day = as_of_day(as_of, document.zone)
    if not document.sentences:
        return ExampleReport(source, ())
    evaluator, printer = ClauseEvaluator(document, day, as_of_time(as_of)), Printer(document)
    outcomes = []
    for example in document.all(Example):
        try:
            problem, decided_by = _problem(
                CustomerCase(evaluator, {str(name): cell for name, cell in example.cells}), example
            )
        except DataError as error:
            problem, decided_by = str(error), ()
        line = walk.place(example).line
        expected = example.action or example.targeted or evaluator.decisions[0]
        outcomes.append(ExampleResult(printer.statement(example), line, expected, problem, decided_by))
    return ExampleReport(source, tuple(outcomes))


def _problem(customer: CustomerCase, example: Example) -> tuple[str, tuple[str, ...]]:
    document, decisions = customer.evaluator.document, customer.evaluator.decisions
    used = walk.columns(document)
    expected = {
        choice
        for choice, decision in enumerate(decisions)
        if bool(choice) == example.targeted and example.action in (None, decision)
    }
    if example.action and not expected:
        close = nearest(example.action, walk.actions(document))
        guess = f" Did you mean {print_action(close)}?" if close else ""
        return f"The policy has no action {print_action(example.action)}.{guess}", ()
    if absent := [column for column in used if customer.key(column) is None]:
        spare = set(customer.row) - set(map(customer.key, used))
        for column in absent:
            if close := nearest(column, spare, cutoff=0.8):
                return f"The policy has no column `{close}`. Did you mean `{column}`?", ()
        logic = customer.logic
        given, chosen = same_as(customer).values(), logic.choices(customer.evaluator.branches)
        try:
            possible = {choice for choice, signal in chosen.items() if logic.circuit.possible(*given, signal)}
            is_open = len(possible) > 1 and not possible <= expected
        except UndecidedError:
            is_open = True
        if is_open:
            names = listed([f"`{column}`" for column in absent])
            return f"The decision depends on what is left out. Give a value for {names}.", ()
        if any(read.summary for read in logic.operands):
            # Values from events are tied to each other, so a blank cannot stand for those that are left out.
            if possible and possible <= expected:
                return "", ()
            problem = f"This customer {receives(decisions[min(possible)])}." if possible else _IMPOSSIBLE
            return problem, ()
        customer = CustomerCase(customer.evaluator, {**customer.row, **dict.fromkeys(absent)})
    if customer.choice in expected:
        return "", ()
    reasons = [why for why in (reasons_for(customer) if used else ()) if not set(why.values) <= set(absent)]
    texts = "; and ".join(dict.fromkeys(reason.text for reason in reasons))
    because = f", because {texts}" if reasons else ""
    problem = f"This customer {receives(decisions[customer.choice])}{because}."
    return problem, tuple(reason.clause for reason in reasons)
