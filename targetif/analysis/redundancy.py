"""Find the clauses and rules that change no decision, and the shorter statements without them."""

from collections.abc import Iterable
from itertools import chain, islice

from targetif.analysis.circuit import FALSE, TRUE
from targetif.analysis.findings import Finding, finding, quote
from targetif.analysis.logic import Logic
from targetif.compiler.kinds import fold
from targetif.grammar import walk
from targetif.grammar.nodes import (
    And,
    Condition,
    Constant,
    Define,
    Document,
    Missing,
    MissingOr,
    Never,
    Not,
    Or,
    Phrase,
    Send,
    Sentence,
    Statement,
    Xor,
)


def _places_blanks(operand: Condition, siblings: Iterable[Condition]) -> bool:
    """`spend is above 5 and spend is not missing` says where blanks go, as `lint --data` asks it to."""
    clause = operand.operand if isinstance(operand, Not) else operand
    if not isinstance(clause, Missing):
        return False
    beside = [
        c for sibling in siblings for c in walk.clauses(sibling) if fold(c.column) == fold(clause.column)
    ]
    return bool(beside) and not any(isinstance(other, Missing | MissingOr) for other in beside)


class Redundancy:
    """`search` fills `found`, and `changes` with the shorter statements by index."""

    def __init__(self, document: Document, logic: Logic) -> None:
        self._document, self._logic, self._circuit = document, logic, logic.circuit
        self.found: list[Finding] = []
        self.changes: dict[int, Statement | None] = {}
        # `Age` and `age` are taken for one column, but a table may have both: too little to edit a file on.
        spellings = {clause.column for rule in walk.all_conditions(document) for clause in walk.clauses(rule)}
        self._can_fix = len(spellings) == len(set(map(fold, spellings)))
        # Naming a mark such as NA makes it a value throughout the policy, so no clause may go.
        self._can_fix &= not any(read.texts for read in logic.reads)

    def search(self) -> None:
        nodes = (node for rule in walk.all_conditions(self._document) for node in walk.descend(rule))
        used = {node.text for node in nodes if isinstance(node, Phrase)}
        for at, statement in enumerate(self._document.statements):
            if isinstance(statement, Define) and statement.phrase in used:
                self._prune(statement.meaning, TRUE, fixable=False)
            elif isinstance(statement, Sentence | Never):
                # A `Never` rule is a safeguard, so it is judged alone: the sentence may change under it.
                shorter = (
                    [self._prune(statement.condition, TRUE, self._can_fix)]
                    if isinstance(statement, Never)
                    else self._prune_rules(statement)
                )
                if self._can_fix and tuple(shorter) != walk.conditions(statement):
                    self.changes[at] = walk.with_conditions(statement, shorter)

    def _prune_rules(self, sentence: Sentence) -> list[Condition]:
        """A rule matters to the customers who reach it and would otherwise get something else."""
        circuit, signal = self._circuit, self._logic.signal
        branches = list(walk.branches(self._document))
        reached = [circuit.all(-signal(never.condition) for never in self._document.all(Never))]
        for branch in branches:
            reached.append(circuit.all([reached[-1], -signal(branch.condition)]))
        for at in reversed(range(len(branches) - 1)):
            choice, condition = branches[at]
            matters = circuit.all([reached[at], -self._logic.choices(branches[at + 1 :])[choice]])
            others = (other.condition for other in branches[:at] + branches[at + 1 :])
            can_go = isinstance(sentence, Send) and not _places_blanks(condition, others)
            if can_go and not circuit.possible(matters, signal(condition)):
                why = (
                    "whoever meets it would get the same from the parts after it"
                    if circuit.possible(reached[at], signal(condition))
                    else "whoever meets it is already settled by an earlier rule or a `Never`"
                )
                message, advice = (
                    f"This rule changes nothing: {why}.",
                    "Correct it, move it up, or remove it.",
                )
                self.found.append(
                    finding("redundant-rule", condition, message, advice, fixable=self._can_fix)
                )
                branches[at] = walk.Branch(choice, Constant(False))
            else:
                branches[at] = walk.Branch(choice, self._prune(condition, matters, self._can_fix))
        return [branch.condition for branch in branches[:-1]]

    def _prune(self, condition: Condition, matters: int, fixable: bool) -> Condition:
        """Drop what changes nothing. `matters` holds for the customers whose decision `condition` settles.

        Operands go one at a time, last first, so that of two which repeat each other one stays.
        """
        circuit, signal = self._circuit, self._logic.signal
        if isinstance(condition, Not):
            inner = self._prune(condition.operand, matters, fixable)
            return condition if inner == condition.operand else walk.negate(inner)
        if isinstance(condition, Xor):
            return self._prune_xor(condition, matters, fixable)
        if not isinstance(condition, And | Or):
            return condition
        sign = 1 if isinstance(condition, And) else -1
        before = [matters]
        for operand in condition.operands[:-1]:
            before.append(circuit.all([before[-1], sign * signal(operand)]))
        kept: list[Condition] = []
        after = TRUE
        for at, operand in reversed(list(enumerate(condition.operands))):
            can_go = (kept or at) and not _places_blanks(operand, chain(islice(condition.operands, at), kept))
            if can_go and not circuit.possible(before[at], after, -sign * signal(operand)):
                self._report(operand, fixable)
                continue
            kept.append(self._prune(operand, circuit.all([before[at], after]), fixable))
            after = circuit.all([after, sign * signal(kept[-1])])
        return walk.join(type(condition), kept[::-1])

    def _prune_xor(self, condition: Xor, matters: int, fixable: bool) -> Condition:
        for side, other in ((condition.right, condition.left), (condition.left, condition.right)):
            for constant in (FALSE, TRUE):
                if not self._circuit.possible(matters, -constant * self._logic.signal(side)):
                    self._report(side, fixable)
                    rest = self._prune(other, matters, fixable)
                    return rest if constant == FALSE else walk.negate(rest)
        return Xor(
            self._prune(condition.left, matters, fixable), self._prune(condition.right, matters, fixable)
        )

    def _report(self, operand: Condition, fixable: bool) -> None:
        signal = self._logic.signal(operand)
        if not self._circuit.possible(signal):
            why = "it is never true"
        elif not self._circuit.possible(-signal):
            why = "it is always true"
        else:
            why = "the rest of the policy already settles everyone it applies to"
        message = f"{quote(operand, self._document)} changes nothing: {why}."
        self.found.append(
            finding("redundant-clause", operand, message, "Correct it, or remove it.", fixable=fixable)
        )
