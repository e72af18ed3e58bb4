"""A contrastive explanation: the decision, what settled it, and the least change that would flip it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from typing import Any, Literal

from targetif.analysis.explain.counterfactuals import least_changes
from targetif.analysis.explain.customer import ClauseEvaluator, CustomerCase, Fact
from targetif.analysis.explain.phrasing import FactPrinter, as_json, receives
from targetif.compiler.as_of import AsOf, as_of_day, as_of_time
from targetif.compiler.cells import fold, read_today
from targetif.compiler.checked_form import Read, reads_of
from targetif.compiler.lottery import Lottery
from targetif.compiler.lower import lower_policy
from targetif.compiler.proofs.netlist import UndecidedError
from targetif.errors import DataError
from targetif.grammar import walk
from targetif.grammar.nodes import And, Decision, Document, Operand, Value
from targetif.grammar.printer import Printer, print_action, print_sentence
from targetif.layout.html import str_as_html
from targetif.runtime.row import policy_decision

_LINES_SHOWN = 10


@dataclass(frozen=True)
class Reason:
    """A clause or phrase that settles a decision: whether it `holds`, given the customer's `values`."""

    text: str
    statement: Literal["target", "send", "never", "lottery"]
    clause: str
    holds: bool
    values: Mapping[str, Value | None]

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "values": as_json(self.values)}


@dataclass(frozen=True)
class Counterfactual:
    """A change that gives a customer another `decision`, as `text` and as the nearest `values` that fit."""

    text: str
    values: Mapping[str, Value | None]
    decision: Decision

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "values": as_json(self.values)}


@dataclass(frozen=True)
class Explanation:
    """One customer's decision, the reasons for it, and the least changes that would bring another.

    Each of `changes` is enough alone. It is empty if nothing would do, and `None` if time ran out.
    """

    decision: Decision
    sentence: str
    reasons: tuple[Reason, ...]
    changes: tuple[Counterfactual, ...] | None
    has_lottery: bool = False

    @property
    def targeted(self) -> bool:
        return bool(self.decision)

    def __str__(self) -> str:
        reasons = list(dict.fromkeys(reason.text for reason in self.reasons))
        if isinstance(self.decision, bool):
            alike = f"the policy targets {'everyone' if self.decision else 'no one'}"
        else:
            alike = "the policy is the same for everyone"
        lines = [_spoken(f"This customer {receives(self.decision)}, because", reasons or [alike], "and")]
        ways: dict[Decision, list[str]] = {}
        for change in self.changes or ():
            ways.setdefault(change.decision, []).append(f"if {change.text}")
        for other in list(ways)[:_LINES_SHOWN]:
            lines.append(_spoken(f"This customer {receives(other, 'would be')}", ways[other], "or"))
        if len(ways) > _LINES_SHOWN:
            lines.append(f"Other changes would bring {len(ways) - _LINES_SHOWN} more of the decisions.")
        if self.changes is None:
            lines.append("The least change that would flip this decision was not found in the time allowed.")
        elif not self.changes and not self.has_lottery:
            lines.append("No change to this customer would flip the decision.")
        return "\n".join(lines)

    __repr__ = __str__
    _repr_html_ = str_as_html

    def to_dict(self) -> dict[str, Any]:
        return {
            "targeted": self.targeted,
            "decision": self.decision,
            "sentence": self.sentence,
            "reasons": [reason.to_dict() for reason in self.reasons],
            "changes": None if self.changes is None else [change.to_dict() for change in self.changes],
            "text": str(self),
        }


def explain(document: Document, row: Mapping[str, Any], *, as_of: AsOf = None) -> Explanation:
    """Why one customer, given as a mapping from column names to cells, gets the decision that she gets."""
    moment = as_of_time(as_of)
    plain = _by_the_sentence(document, row, moment)
    if not (lottery := Lottery.of(document)):
        return plain
    final = partial(policy_decision, document, as_of=moment, lottery=lottery)
    if (decision := final(row)) != plain.decision:
        return Explanation(
            decision, plain.sentence, (lottery_reason(document, bool(decision)),), (), has_lottery=True
        )
    changes = plain.changes and tuple(
        one for one in plain.changes if final(_changed(dict(row), one)) == one.decision
    )
    return replace(plain, changes=changes, has_lottery=True)


def _changed(row: Mapping[str, Any], change: Counterfactual) -> dict[str, Any]:
    names = set(map(fold, change.values))
    return {name: cell for name, cell in row.items() if fold(str(name)) not in names} | dict(change.values)


def _by_the_sentence(document: Document, row: Mapping[str, Any], moment: date) -> Explanation:
    decision = policy_decision(document, row, as_of=moment)
    day = one_today(document, moment, lambda read: read_today(row, read.column, moment, read.zone))
    if not walk.columns(document):
        return Explanation(decision, print_sentence(document), (), ())
    customer = CustomerCase(
        ClauseEvaluator(document, day, moment), {str(name): cell for name, cell in dict(row).items()}
    )
    reasons = reasons_for(customer)
    try:
        changes = tuple(_change(customer, cells) for cells in least_changes(customer))
    except UndecidedError:
        changes = None
    return Explanation(decision, print_sentence(document), reasons, changes)


def one_today(document: Document, as_of: date, today_for: Callable[[Read], date]) -> date:
    """The single date that is today for all of a customer's date columns, or an error if zones disagree.

    `today_for` gives today in one column's time zone. If no column is compared with today, `as_of` is used.
    """
    days = {today_for(read) for operand in lower_policy(document).counted_back for read in reads_of(operand)}
    if len(days) > 1:
        raise DataError(
            "This customer's dates are in time zones that are now on different days. Name one zone for the "
            'policy, as in `Count days in "America/Chicago".`'
        )
    return days.pop() if days else as_of_day(as_of, document.zone)


def reasons_for(customer: CustomerCase) -> tuple[Reason, ...]:
    """The reasons for a customer's decision: from the `Target` or `Send`, then from each `Never` rule."""
    printer, phrasing = Printer(customer.evaluator.document), FactPrinter(customer)
    reasons: dict[tuple[str, str], Reason] = {}
    for facts, statement, upshot in settling_facts(customer):
        for fact in facts:
            text = phrasing.reason(fact) + (upshot if fact is facts[-1] or statement == "never" else "")
            values = {str(clause.operand): customer.value(clause) for clause in walk.clauses(fact.subject)}
            clause = printer.condition(fact.subject)
            reasons.setdefault((text, clause), Reason(text, statement, clause, fact.holds, values))
    return tuple(reasons.values())


def settling_facts(
    customer: CustomerCase,
) -> Iterator[tuple[list[Fact], Literal["target", "send", "never"], str]]:
    """For each rule that settles a decision: its settling facts, its statement, and the upshot."""
    document, choice = customer.evaluator.document, customer.choice
    *passed, taken = customer.deciding(walk.branches(document))
    if passed and (own := customer.reasons(taken.condition)):
        passed = [branch for branch in passed if not customer.follows(branch.condition, own)]
    for branch in [taken, *passed] if taken.choice == choice else ():
        action, facts = customer.evaluator.decisions[branch.choice], customer.reasons(branch.condition)
        if isinstance(action, bool):
            yield facts, "target", ""
        else:
            applies = "applies" if branch.choice == choice else "does not apply"
            yield facts, "send", f", so the rule to send {print_action(action)} {applies}"
    for _, never in walk.exclusions(document):
        if customer.holds(never) != bool(choice):
            applies = "does not apply" if choice else "applies"
            yield customer.reasons(never), "never", f", so a rule against targeting {applies}"


def lottery_reason(document: Document, is_added: bool) -> Reason:
    """The reason for a customer whom the lottery added, or else held out."""
    draw = document.draws[-1 if is_added else 0]
    words = "to try an action on" if is_added else "for the control group"
    text = f"the lottery drew this customer among the {draw.percent:f}% {words}"
    return Reason(text, "lottery", Printer(document).statement(draw), True, {})


def _change(customer: CustomerCase, cells: dict[str, Any]) -> Counterfactual:
    evaluator = customer.evaluator
    changed = customer.changed(cells)
    *passed, taken = changed.deciding(evaluator.branches)
    settled = walk.join(And, [*(walk.negate(branch.condition) for branch in passed), taken.condition])
    facts = changed.grounds(settled, lambda clause: not cells.keys().isdisjoint(customer.keys(clause)))
    by_operand: dict[Operand, list[Fact]] = {}
    for fact in dict.fromkeys(facts):
        by_operand.setdefault(next(walk.clauses(fact.subject)).operand, []).append(fact)
    for group in by_operand.values():
        for fact in list(group):
            # `tier were "Gold"` already says that it would not be "Silver".
            others = [other for other in group if other is not fact]
            if others and changed.follows(fact.subject, others):
                group[:] = others
    said = FactPrinter(changed).supposition(fact for group in by_operand.values() for fact in group)
    return Counterfactual(said, cells, evaluator.decisions[taken.choice])


def _spoken(opening: str, parts: list[str], connective: str) -> str:
    if len(parts) == 1:
        return f"{opening} {parts[0]}."
    if len(parts) > _LINES_SHOWN:
        parts = [*parts[: _LINES_SHOWN - 1], f"{len(parts) - _LINES_SHOWN + 1:,} more like these"]
    return f"{opening}:\n  - " + f"; {connective}\n  - ".join(parts) + "."
