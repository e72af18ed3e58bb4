"""Find the clauses and rules that change no decision, and the shorter statements without them."""

from collections.abc import Iterable
from itertools import accumulate, chain, islice

from targetif.analysis.lint.findings import Finding, finding, quote
from targetif.compiler.column_kinds import fold, operand_key
from targetif.compiler.proofs.logic import Logic
from targetif.compiler.proofs.netlist import FALSE, TRUE
from targetif.grammar import nodes, walk
from targetif.grammar.nodes import Condition, Document, Sentence, Statement


def _places_blanks(part: Condition, siblings: Iterable[Condition]) -> bool:
    """Whether `part` spells out the blanks of a column that a sibling tests: `x > 5 and x is not missing`.

    `lint --data` asks for such a part, so it does not count as redundant.
    """
    clause = part.part if isinstance(part, nodes.Not) else part
    if not isinstance(clause, nodes.Missing):
        return False
    others = (other for sibling in siblings for other in walk.clauses(sibling))
    beside = [other for other in others if operand_key(other) == operand_key(clause)]
    return bool(beside) and not any(map(walk.asks_for_blanks, beside))


class Redundancy:
    """Finds parts that change no decision. It fills `found`, and `changes` (index to shorter statement)."""

    def __init__(self, document: Document, logic: Logic) -> None:
        self._document, self._logic, self._circuit = document, logic, logic.circuit
        self.found: list[Finding] = []
        self.changes: dict[int, Statement | None] = {}
        # `Age` and `age` are taken for one column, but a table may have both: too little to edit a file on.
        spellings = {name for rule in walk.all_conditions(document) for name in walk.columns_of(rule)}
        self._can_fix = len(spellings) == len(set(map(fold, spellings)))
        # Naming a mark such as NA makes it a value throughout the policy, so no clause may go.
        self._can_fix &= not any(operand.texts for operand in logic.operands)

    def search(self) -> None:
        used = walk.phrases_in(walk.all_conditions(self._document))
        for at, statement in enumerate(self._document.statements):
            if isinstance(statement, nodes.Define) and statement.phrase in used:
                self._prune(statement.meaning, TRUE, fixable=False)
            elif isinstance(statement, Sentence | nodes.Never):
                # A `Never` rule is a safeguard, so it is judged alone: the sentence may change under it.
                if isinstance(statement, nodes.Never):
                    shorter = [self._prune(statement.condition, TRUE, self._can_fix)]
                else:
                    shorter = self._prune_rules(statement)
                if self._can_fix and tuple(shorter) != walk.conditions(statement):
                    changed = walk.with_conditions(statement, shorter)
                    if _keeps_the_lottery(self._document, statement, changed):
                        self.changes[at] = changed

    def _prune_rules(self, sentence: Sentence) -> list[Condition]:
        """Each rule's condition without its redundant parts; false for a rule that changes no decision."""
        circuit, signal = self._circuit, self._logic.signal
        branches = list(walk.branches(self._document))
        reached = [circuit.all(-signal(never.condition) for never in self._document.all(nodes.Never))]
        for branch in branches:
            reached.append(circuit.all([reached[-1], -signal(branch.condition)]))
        for at in reversed(range(len(branches) - 1)):
            choice, condition = branches[at]
            matters = circuit.all([reached[at], -self._logic.choices(branches[at + 1 :])[choice]])
            others = (other.condition for other in branches[:at] + branches[at + 1 :])
            can_go = isinstance(sentence, nodes.Send) and not _places_blanks(condition, others)
            if self._document.all(nodes.AlsoTarget):  # It shares out the actions in their reading order.
                can_go &= not choice or any(earlier.choice == choice for earlier in branches[:at])
            if can_go and not circuit.possible(matters, signal(condition)):
                why = (
                    "whoever meets it would get the same from the parts after it"
                    if circuit.possible(reached[at], signal(condition))
                    else "whoever meets it is already settled by an earlier rule or a `Never`"
                )
                message = f"This rule changes nothing: {why}."
                advice = "Correct it, move it up, or remove it."
                found = finding("redundant-rule", condition, message, advice, fixable=self._can_fix)
                self.found.append(found)
                branches[at] = walk.Branch(choice, nodes.Constant(False))
            else:
                branches[at] = walk.Branch(choice, self._prune(condition, matters, self._can_fix))
        return [branch.condition for branch in branches[:-1]]

    def _prune(self, condition: Condition, matters: int, fixable: bool) -> Condition:
        """The condition without the parts that change no decision. Each is recorded as a finding.

        `matters` is the circuit signal for the customers whose decision `condition` settles. Parts go one at
        a time, last first, so that of two which repeat each other one stays.
        """
        circuit, signal = self._circuit, self._logic.signal
        if isinstance(condition, nodes.Not):
            inner = self._prune(condition.part, matters, fixable)
            return condition if inner == condition.part else walk.negate(inner)
        if isinstance(condition, nodes.Xor):
            return self._prune_xor(condition, matters, fixable)
        if isinstance(condition, nodes.AtLeast):
            return self._prune_checklist(condition, matters, fixable)
        if not isinstance(condition, nodes.And | nodes.Or):
            return condition
        sign = 1 if isinstance(condition, nodes.And) else -1
        before = [matters]
        for part in condition.parts[:-1]:
            before.append(circuit.all([before[-1], sign * signal(part)]))
        kept: list[Condition] = []
        after = TRUE
        for at, part in reversed(list(enumerate(condition.parts))):
            can_go = (kept or at) and not _places_blanks(part, chain(islice(condition.parts, at), kept))
            if can_go and not circuit.possible(before[at], after, -sign * signal(part)):
                self._report(part, fixable)
                continue
            kept.append(self._prune(part, circuit.all([before[at], after]), fixable))
            after = circuit.all([after, sign * signal(kept[-1])])
        return walk.join(type(condition), kept[::-1])

    def _prune_xor(self, condition: nodes.Xor, matters: int, fixable: bool) -> Condition:
        for side, other in ((condition.right, condition.left), (condition.left, condition.right)):
            for constant in (FALSE, TRUE):
                if not self._circuit.possible(matters, -constant * self._logic.signal(side)):
                    self._report(side, fixable)
                    rest = self._prune(other, matters, fixable)
                    return rest if constant == FALSE else walk.negate(rest)
        return walk.rebuild(condition, lambda side: self._prune(side, matters, fixable))

    def _prune_checklist(self, checklist: nodes.AtLeast, matters: int, fixable: bool) -> Condition:
        """An item goes if, wherever it would tip the count, it is always false or always true."""
        circuit, signal = self._circuit, self._logic.signal
        count, parts = checklist.count, list(checklist.parts)
        after = [TRUE, *[FALSE] * count]
        before = list(accumulate(map(signal, parts[:-1]), circuit.counted, initial=after))
        for at, part in reversed(list(enumerate(parts))):
            one_short, enough = (
                circuit.any(circuit.all([before[at][some], after[total - some]]) for some in range(total + 1))
                for total in (count - 1, count)
            )
            tips, others = circuit.all([matters, one_short, -enough]), parts[:at] + parts[at + 1 :]
            fixed = (
                constant
                for constant, sign in ((nodes.Constant(False), 1), (nodes.Constant(True), -1))
                if not isinstance(walk.at_least(count, [*others, constant]), nodes.Constant)
                and not circuit.possible(tips, sign * signal(part))
            )
            if not _places_blanks(part, others) and (constant := next(fixed, None)):
                self._report(part, fixable)
                parts[at] = constant
            else:
                parts[at] = self._prune(part, tips, fixable)
            after = circuit.counted(after, signal(parts[at]))
        return checklist if tuple(parts) == checklist.parts else walk.at_least(count, parts)

    def _report(self, part: Condition, fixable: bool) -> None:
        signal = self._logic.signal(part)
        if not self._circuit.possible(signal):
            why = "it is never true"
        elif not self._circuit.possible(-signal):
            why = "it is always true"
        else:
            why = "the rest of the policy already settles everyone it applies to"
        message = f"{quote(part, self._document)} changes nothing: {why}."
        advice = "Correct it, or remove it."
        self.found.append(finding("redundant-clause", part, message, advice, fixable=fixable))


def _keeps_the_lottery(document: nodes.Document, old: nodes.Statement, new: nodes.Statement) -> bool:
    """Whether `Also target` would share out the same actions in the same order after a change."""
    before, after = (walk.actions(nodes.Document((statement,))) for statement in (old, new))
    return not document.all(nodes.AlsoTarget) or before == after
