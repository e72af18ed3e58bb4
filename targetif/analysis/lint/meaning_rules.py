"""The lint rules about a policy's logic, such as a rule that never fires, proved for any customer and day."""

from collections.abc import Iterable, Iterator

from targetif.analysis.lint.findings import Finding, finding, quote
from targetif.analysis.lint.redundancy import Redundancy
from targetif.compiler.proofs.logic import SECONDS, Logic
from targetif.compiler.proofs.netlist import TRUE, UndecidedError
from targetif.grammar import walk
from targetif.grammar.nodes import And, Condition, Constant, Document, Never, Send, Sentence
from targetif.grammar.printer import print_action


class MeaningRules:
    """Finds impossible, constant and redundant rules. `changes` then has shorter statements, by index."""

    def __init__(self, document: Document, names: Iterable[str] = ()) -> None:
        self._document = document
        self._logic = Logic([document], names=names)
        self._circuit, self._possible = self._logic.circuit, self._logic.circuit.possible
        self._redundancy = Redundancy(document, self._logic)
        self.changes = self._redundancy.changes

    def findings(self) -> list[Finding]:
        found: list[Finding] = []
        try:
            found += self._impossible_nevers()
            for sentence in self._document.sentences:
                found += list(self._constant_rules(sentence)) or self._unsent_actions(sentence)
            if not found:
                self._redundancy.search()
        except UndecidedError:
            message = f"The solver did not finish checking this policy's logic in {SECONDS:g} seconds."
            advice = "A policy this intricate is hard for people to check too. Shorten it."
            found.append(finding("undecided", self._document.statements[0], message, advice))
        return found + self._redundancy.found

    def _impossible_nevers(self) -> Iterator[Finding]:
        for never in self._document.all(Never):
            if not self._possible(self._logic.signal(never.condition)):
                message = "This `Never` rule protects no one: no customer can meet its condition."
                yield finding("impossible-never", never.condition, message, self._conflict(never.condition))

    def _constant_rules(self, sentence: Sentence) -> Iterator[Finding]:
        is_send = isinstance(sentence, Send)
        for condition in walk.conditions(sentence):
            if isinstance(condition, Constant):
                continue
            if not self._possible(self._logic.signal(condition)):
                sent = "No customer can meet this rule."
                message = sent if is_send else "This policy can never target anyone."
                yield finding("never-fires", condition, message, self._conflict(condition))
            elif not self._possible(-self._logic.signal(condition)):
                plainly = "make it the last part, with no `if`." if is_send else "write `Target everyone.`"
                advice = f"Check each `or` and `not`. If that is what you mean, {plainly}"
                yield finding("always-fires", condition, "This condition holds for every customer.", advice)

    def _unsent_actions(self, sentence: Sentence) -> Iterator[Finding]:
        possible, signal = self._possible, self._logic.signal
        branches, nevers = walk.branches(self._document), self._document.all(Never)
        chosen = self._logic.choices(branches)
        allowed = self._circuit.all(-signal(never.condition) for never in nevers)
        for choice, action in enumerate(walk.decisions(self._document)[1:], 1):
            if possible(chosen[choice], allowed):
                continue
            if possible(chosen[choice]):
                alone = (never for never in nevers if not possible(chosen[choice], -signal(never.condition)))
                culprit = next(alone, None)
                subject = "This `Never` rule excludes" if culprit else "Together, the `Never` rules exclude"
                verb = f"send {print_action(action)} to" if isinstance(action, str) else "target"
                message = f"{subject} everyone that the policy would {verb}."
                advice = "Narrow the rule, or widen the condition that it overrides."
                yield finding("swallowed-by-never", (culprit or nevers[0]).condition, message, advice)
            elif isinstance(action, str):
                rule = next((one.condition for one in branches[:-1] if one.choice == choice), sentence)
                message = f"{print_action(action)} can never be sent: earlier rules take everyone it is for."
                advice = "The first match wins. Put the narrower rule first, or remove the action."
                yield finding("action-never-sent", rule, message, advice)

    def _conflict(self, condition: Condition) -> str:
        """Advice for a condition that is never true. It names the one or two parts at fault, if it can."""
        parts = condition.parts if isinstance(condition, And) else ()
        signals = list(map(self._logic.signal, parts))
        earlier = TRUE
        for at, signal in enumerate(signals):
            if not self._possible(signal):
                return f"{quote(parts[at], self._document)} is never true."
            if not self._possible(earlier, signal):
                for other in (other for other in range(at) if not self._possible(signals[other], signal)):
                    pair = (quote(parts[one], self._document) for one in (other, at))
                    return f"{' and '.join(pair)} cannot both be true. Did you mean `or`?"
                break
            earlier = self._circuit.all([earlier, signal])
        return "Check each `and` and `not`, and the ends of each range."
