"""Improving today's policy with a few edits.

An edit replaces a clause (which may shift or negate it), drops one, adds one, swaps "and" for "or" in a
group, moves a checklist's count by one, or changes what a rule sends. A new rule of one clause is one
edit too.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from targetif.errors import LimitError, UsageError
from targetif.experiment import actions_taken
from targetif.grammar import nodes, walk
from targetif.grammar.rewording import reword
from targetif.option_names import option
from targetif.policy import Policy
from targetif.progress import listening, stage
from targetif.search.optimizer.problem import names_of
from targetif.search.optimizer.request import Method
from targetif.search.optimizer.sentence import Operator
from targetif.search.options import SearchOptions
from targetif.search.partitions import Spread
from targetif.search.selection import PLAIN, price_of_a_clause
from targetif.search.strategies.fitted import Fitted
from targetif.search.strategies.holes import ceiling, hole, worth
from targetif.search.training import Training
from targetif.words import counted

MOST_START_CLAUSES = 30
_DEFAULT_EDITS = 2
_KEPT = 3


def improve(training: Training, options: SearchOptions, start: nodes.Document) -> Fitted:
    """The best policy found within the allowed edits. Every single edit is tried."""
    length = len(walk.sentence_clauses(start))
    if length > MOST_START_CLAUSES:
        raise UsageError(
            f"{option('start')} takes a policy of up to {MOST_START_CLAUSES} clauses, not {length:,}."
        )
    longest = max(options.most_clauses, length) if options.clauses is None else options.clauses
    editor = _Editor(training, options.connectives if options.operators else PLAIN)
    levels, most = [{start.sentence: editor.worth(start.sentence)}], options.edits or _DEFAULT_EDITS

    def short(level: dict[nodes.Sentence, float]) -> dict[nodes.Sentence, float]:
        return {sentence: value for sentence, value in level.items() if _length(sentence) <= longest}

    with stage("Trying edits", most) as advance, listening(None):
        for _ in range(most):
            # Of policies that are worth the same, the shortest stands for all.
            by_value = {
                levels[-1][edited]: edited for edited in sorted(levels[-1], key=_length, reverse=True)
            }
            leaders = [by_value[value] for value in sorted(by_value, reverse=True)]
            # A policy that is too long has to be shortened before it can compete.
            leaders.sort(key=lambda sentence: max(_length(sentence) - longest, 0))
            levels.append(editor.edited(leaders[:_KEPT]))
            advance(1)
    values = np.maximum.accumulate([max(short(level).values(), default=-np.inf) for level in levels])
    if values[-1] == -np.inf:
        names = names_of(training.limits)
        unmet = " and ".join([*names, option("clauses", longest)] if length > longest else names)
        raise LimitError(f"No policy was found within {counted(most, 'edit')} that meets {unmet}.")
    edits = int(np.argmax(values - price_of_a_clause(training, values) * np.arange(most + 1)))
    value = float(values[edits])
    best = min((sentence for sentence, own in short(levels[edits]).items() if own == value), key=_length)
    best = training.wording.around(best, walk.conditions(start.sentence))

    statements = tuple(best if statement is start.sentence else statement for statement in start.statements)
    # A policy that needs no change keeps its own words.
    unchanged = not edits and set(training.vocabulary.statements) <= {*statements, *training.pool.readings}
    policy = Policy(start if unchanged else reword(nodes.Document(statements), training.vocabulary))
    reach = f"within {counted(edits, 'edit')} of the original"
    searched = f"policies of up to {counted(longest, 'clause')} {reach}"
    bound = value + 1e-9 * abs(value) if edits <= 1 else ceiling(training)
    failing = not policy.test(as_of=training.rows.as_of).ok
    notes = ("Some of the policy's own examples now fail; `targetif test` names them.",) if failing else ()
    method: Method = "exact" if edits <= 1 else "beam"
    return Fitted(policy, value, bound, edits <= 1, method, searched, notes, edits=edits)


def _length(sentence: nodes.Sentence) -> int:
    return len(walk.sentence_clauses(nodes.Document((sentence,))))


class _Editor:
    """Generates the policies that are one edit from a given one, and values each on the training rows."""

    def __init__(self, training: Training, operators: tuple[Operator, ...]) -> None:
        self.training, self.operators = training, operators
        self._rows = training.parts.keep(training.parts.rows)

    def worth(self, sentence: nodes.Sentence) -> float:
        return worth(self.training, self._actions(sentence))

    def _actions(self, sentence: nodes.Sentence) -> Spread:
        document = nodes.Document((sentence, *self.training.vocabulary.statements))
        return self.training.parts.map(partial(actions_taken, document), self._rows)

    def edited(self, sentences: Sequence[nodes.Sentence]) -> dict[nodes.Sentence, float]:
        """Map the policies one edit from `sentences` to their gains. Only the best new clauses count."""
        each = self.training.parts.each
        shapes = dict.fromkeys(shape for sentence in sentences for shape in self._shapes(sentence))
        policies = list(dict.fromkeys(chain.from_iterable(each(self._fillings, shapes))))
        return dict(zip(policies, each(self.worth, policies), strict=True))

    def _fillings(self, shape: nodes.Sentence) -> list[nodes.Sentence]:
        if not walk.holes(nodes.Document((shape,))):
            return [shape]
        filled = [_filled(shape, nodes.Constant(answer)) for answer in (True, False)]
        part, _ = hole(self.training, *map(self._actions, filled))
        with suppress(LimitError):
            found = part.optimizer.best(part.gains, 1, "greedy", limits=part.limits)
            filled.append(_filled(shape, self.training.pool.condition(found.sentence)))
        return filled

    def _shapes(self, sentence: nodes.Sentence) -> Iterator[nodes.Sentence]:
        """Yield the policy after each possible single edit, with a placeholder where a new clause goes."""
        if isinstance(sentence, nodes.Target):
            yield from (replace(sentence, condition=new) for new in self._variants(sentence.condition))
            return
        rules, actions = sentence.rules, (None, *self.training.rows.actions[1:])
        for at, rule in enumerate(rules):
            changed = [replace(rule, condition=new) for new in self._variants(rule.condition)]
            for new in (*changed, *(replace(rule, action=action) for action in actions)):
                yield replace(sentence, rules=(*rules[:at], new, *rules[at + 1 :]))
        for action in actions:
            yield replace(sentence, otherwise=action)
            for at in range(len(rules) + 1):
                yield replace(sentence, rules=(*rules[:at], nodes.Rule(action, nodes.Hole()), *rules[at:]))

    def _variants(self, node: nodes.Condition) -> Iterator[nodes.Condition]:
        """Yield the condition after each possible edit. A user's named phrase is only replaced whole."""
        if isinstance(node, nodes.Constant):
            yield nodes.Hole()
            return
        for operator in self.operators:
            group = nodes.And if operator == "and" else nodes.Or
            yield nodes.Xor(node, nodes.Hole()) if operator == "xor" else group((node, nodes.Hole()))
        inner = node.part if isinstance(node, nodes.Not) else node
        if isinstance(inner, nodes.Clause | nodes.Phrase):
            yield from (nodes.Hole(), walk.negate(node))
        elif isinstance(node, nodes.Not):
            yield from map(walk.negate, self._variants(inner))
        elif isinstance(node, nodes.Xor):
            yield from (nodes.Xor(left, node.right) for left in self._variants(node.left))
            yield from (nodes.Xor(node.left, right) for right in self._variants(node.right))
        elif isinstance(node, nodes.AtLeast):
            count, parts = node.count, node.parts
            yield from (nodes.AtLeast(new, parts) for new in (count - 1, count + 1) if 0 < new <= len(parts))
            yield from (nodes.AtLeast(new, (*parts, nodes.Hole())) for new in (count, count + 1))
            for at, item in enumerate(parts):
                yield from (
                    nodes.AtLeast(count, (*parts[:at], new, *parts[at + 1 :])) for new in self._variants(item)
                )
        elif isinstance(node, nodes.And | nodes.Or):
            yield (nodes.Or if isinstance(node, nodes.And) else nodes.And)(node.parts)
            for at, operand in enumerate(node.parts):
                for new in self._variants(operand):
                    yield type(node)((*node.parts[:at], new, *node.parts[at + 1 :]))


def _filled(shape: nodes.Sentence, filler: nodes.Condition) -> nodes.Sentence:
    return walk.fill(nodes.Document((shape,)), [filler]).sentence
