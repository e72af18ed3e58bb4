"""A contrastive explanation: the decision, what settled it, and the least change that would flip it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

from targetif.analysis.changes import least_changes
from targetif.analysis.circuit import UndecidedError
from targetif.analysis.customer import Customer, Fact, Judge
from targetif.analysis.speech import Speaker, as_json, receives
from targetif.compiler.cells import read_today
from targetif.compiler.lower import Read, Within, as_of_day, as_of_time, lower_policy
from targetif.errors import DataError
from targetif.grammar import walk
from targetif.grammar.nodes import And, Condition, Decision, Document, Value
from targetif.grammar.printer import Printer, print_action, print_sentence
from targetif.runtime.row import policy_decision

_LINES_SHOWN = 10


@dataclass(frozen=True)
class Reason:
    """`clause` (or a phrase) of the sentence or of a `Never` rule `holds`, or does not, given `values`."""

    text: str
    statement: Literal["target", "send", "never"]
    clause: str
    holds: bool
    values: Mapping[str, Value | None]

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "values": as_json(self.values)}


@dataclass(frozen=True)
class Change:
    """Any cells that fit `text` bring `decision` instead; `values` are the nearest such cells."""

    text: str
    values: Mapping[str, Value | None]
    decision: Decision

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "values": as_json(self.values)}


@dataclass(frozen=True)
class Explanation:
    """Each of `changes` is enough alone. It is empty if nothing would do, and `None` if time ran out."""

    decision: Decision
    sentence: str
    reasons: tuple[Reason, ...]
    changes: tuple[Change, ...] | None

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
        elif not self.changes:
            lines.append("No change to this customer would flip the decision.")
        return "\n".join(lines)

    __repr__ = __str__

    def to_dict(self) -> dict[str, Any]:
        return {
            "targeted": self.targeted,
            "decision": self.decision,
            "sentence": self.sentence,
            "reasons": [reason.to_dict() for reason in self.reasons],
            "changes": None if self.changes is None else [change.to_dict() for change in self.changes],
            "text": str(self),
        }


def explain(document: Document, row: Mapping[str, Any], *, as_of: date | str | None = None) -> Explanation:
    """Why one customer, given as a mapping from column names to cells, gets the decision that she gets."""
    moment = as_of_time(as_of)
    decision = policy_decision(document, row, as_of=moment)
    day = one_today(document, moment, lambda read: read_today(row, read.column, moment, read.zone))
    if not walk.columns(document):
        return Explanation(decision, print_sentence(document), (), ())
    customer = Customer(Judge(document, day), {str(name): row[name] for name in row.keys()})  # noqa: SIM118
    reasons = reasons_for(customer)
    try:
        changes = tuple(_change(customer, cells) for cells in least_changes(customer))
    except UndecidedError:
        changes = None
    return Explanation(decision, print_sentence(document), reasons, changes)


def one_today(document: Document, as_of: date, today_for: Callable[[Read], date]) -> date:
    """The day from which a customer's days are counted, which depends on the zones of her cells."""
    tests = lower_policy(document).tests
    days = {today_for(test.read) for test in tests if isinstance(test, Within) and test.counts_back}
    if len(days) > 1:
        raise DataError(
            "This customer's dates are in time zones that are now on different days. Name one zone for the "
            'policy, as in `Count days in "America/Chicago".`'
        )
    return days.pop() if days else as_of_day(as_of, document.zone)


def reasons_for(customer: Customer) -> tuple[Reason, ...]:
    """What settles the decision, from the sentence and then from each `Never` rule."""
    document, speaker = customer.judge.document, Speaker(customer)
    printer, choice = Printer(document), customer.choice
    reasons: dict[tuple[str, str], Reason] = {}

    def add(condition: Condition, statement: Literal["target", "send", "never"], upshot: str) -> None:
        facts = customer.reasons(condition)
        for fact in facts:
            text = speaker.reason(fact) + (upshot if fact is facts[-1] or statement == "never" else "")
            values = {clause.column: customer.value(clause) for clause in walk.clauses(fact.subject)}
            clause = printer.condition(fact.subject)
            reasons.setdefault((text, clause), Reason(text, statement, clause, fact.holds, values))

    *passed, taken = customer.deciding(walk.branches(document))
    if own := customer.reasons(taken.condition):
        passed = [branch for branch in passed if not customer.follows(branch.condition, own)]
    for branch in [taken, *passed] if taken.choice == choice else ():
        action = customer.judge.decisions[branch.choice]
        if isinstance(action, bool):
            add(branch.condition, "target", "")
        else:
            applies = "applies" if branch.choice == choice else "does not apply"
            add(branch.condition, "send", f", so the rule to send {print_action(action)} {applies}")
    for _, never in walk.exclusions(document):
        if customer.holds(never) != bool(choice):
            add(never, "never", f", so a rule against targeting {'does not apply' if choice else 'applies'}")
    return tuple(reasons.values())


def _change(customer: Customer, cells: dict[str, Any]) -> Change:
    judge = customer.judge
    changed = customer.changed(cells)
    *passed, taken = changed.deciding(judge.branches)
    settled = walk.join(And, [*(walk.negate(branch.condition) for branch in passed), taken.condition])
    facts = changed.grounds(settled, lambda clause: customer.key(clause.column) in cells)
    by_column: dict[str, list[Fact]] = {}
    for fact in dict.fromkeys(facts):
        by_column.setdefault(next(walk.clauses(fact.subject)).column, []).append(fact)
    for group in by_column.values():
        for fact in list(group):
            # `tier were "Gold"` already says that it would not be "Silver".
            others = [other for other in group if other is not fact]
            if others and changed.follows(fact.subject, others):
                group[:] = others
    said = Speaker(changed).supposition(fact for group in by_column.values() for fact in group)
    return Change(said, cells, judge.decisions[taken.choice])


def _spoken(opening: str, parts: list[str], connective: str) -> str:
    if len(parts) == 1:
        return f"{opening} {parts[0]}."
    if len(parts) > _LINES_SHOWN:
        parts = [*parts[: _LINES_SHOWN - 1], f"{len(parts) - _LINES_SHOWN + 1:,} more like these"]
    return f"{opening}:\n  - " + f"; {connective}\n  - ".join(parts) + "."
