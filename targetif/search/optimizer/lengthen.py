"""Growing groups and checklists past five clauses, where no table of forms reaches.

A *draft* is a sentence with one gap. One pass over the rows finds the best clause for each of many drafts.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np

from targetif.compiler.sentence_shapes import connectives
from targetif.numeric import Words
from targetif.search.optimizer.beam import grow, literal_sums
from targetif.search.optimizer.packs import Layout
from targetif.search.optimizer.problem import Problem, Scored, best_of
from targetif.search.optimizer.sentence import Operator, Plan, Sentence, Step

_GAP = -1
_KEPT, _PAIR_WIDTH, _MOST_ROUNDS = 3, 8, 12
_INNER: dict[Operator | None, Operator] = {"and": "or", "or": "and"}


def lengthened(
    problem: Problem, met: Sequence[Scored], length: int, operators: tuple[Operator, ...]
) -> list[Scored]:
    """Good sentences of just `length` clauses, grown from those in `met` that have one or two fewer."""

    def leaders(among: Sequence[Scored], clauses: int) -> list[Scored]:
        own = {scored.value: scored for scored in among if scored.plan.clauses == clauses}
        return [own[value] for value in sorted(own, reverse=True)[:_KEPT] if value > -np.inf]

    drafts = [draft for plan, _ in leaders(met, length - 1) for draft in _drafts(plan.sentence, operators)]
    grown = _filled(problem, drafts)
    for plan, _ in leaders(met, length - 2) if "groups" in operators else ():
        grown += _with_a_group(problem, plan.sentence)
    climbing = leaders(grown, length)
    for _ in range(_MOST_ROUNDS):
        moves = _filled(problem, [draft for plan, _ in climbing for draft in _replacements(plan.sentence)])
        moved = (best_of(moves[at * length : (at + 1) * length]) for at in range(len(climbing)))
        climbing = [new for new, old in zip(moved, climbing, strict=True) if new.value > old.value]
        grown += climbing
    return grown


def _drafts(sentence: Sentence, operators: tuple[Operator, ...]) -> Iterator[Sentence]:
    """The sentence with a gap added: at its end, in each group, and in its checklist."""
    steps = sentence.steps
    for name in connectives(operators):
        yield sentence._replace(steps=(*steps, Step(name, _GAP, False)))
    for at, step in enumerate(steps) if "groups" in operators else ():
        if step.operator in _INNER and not step.grouped:
            gap = Step(_INNER[step.operator], _GAP, False, grouped=True)
            yield sentence._replace(steps=(*steps[: at + 1], gap, *steps[at + 1 :]))
    for needed in (sentence.needed, sentence.needed + 1) if sentence.needed else ():
        yield Sentence((Step(None, _GAP, False), *steps), needed=needed)


def _replacements(sentence: Sentence) -> Iterator[Sentence]:
    for at, step in enumerate(steps := sentence.steps):
        yield sentence._replace(
            steps=(*steps[:at], step._replace(clause=_GAP, negated=False), *steps[at + 1 :])
        )


def _filled(problem: Problem, drafts: list[Sentence]) -> list[Scored]:
    """Each draft with the clause that serves it best."""
    if not drafts:
        return []
    sums, both = literal_sums(problem.engine, problem.one_arm, partial(_outcomes, drafts))
    merits = problem.merit(both[:, 0::2] + sums[:, 1::2] - both[:, 1::2])
    found, clauses = [], list(problem.engine.layout.positions)
    for draft, own in zip(drafts, merits, strict=True):
        negated, index = divmod(int(own.argmax()), len(clauses))
        at = [step.clause for step in draft.steps].index(_GAP)
        step = draft.steps[at]._replace(clause=clauses[index], negated=bool(negated))
        whole = draft._replace(steps=(*draft.steps[:at], step, *draft.steps[at + 1 :]))
        found.append(Scored(Plan.of(whole), float(own.max())))
    return found


def _outcomes(drafts: list[Sentence], layout: Layout) -> list[Words]:
    """Each draft's rows if its gap holds, and then if it fails."""
    no_one = np.zeros_like(layout.everyone)

    def rows(gap: Words, number: int) -> Words:
        return gap if number == _GAP else layout.holds(number)

    ends = layout.everyone, no_one
    return [draft.fold(partial(rows, gap), no_one) & layout.everyone for draft in drafts for gap in ends]


def _with_a_group(problem: Problem, sentence: Sentence) -> Iterator[Scored]:
    """The sentence with a good pair of clauses joined to it, by `or` and by `and`."""
    own, everyone, no_one = Plan.of(sentence), Plan(otherwise=1), Plan()
    for outer, inner in _INNER.items():
        hole, fixed = problem.hole(*((everyone, own) if outer == "or" else (own, no_one)))
        beams = grow(problem.engine, hole.one_arm, 2, (inner,), _PAIR_WIDTH, diverse=True)
        for pair in next(islice(beams, 1, None), []):
            first, second = pair.sentence.steps
            steps = (*sentence.steps, first._replace(operator=outer), second._replace(grouped=True))
            yield Scored(Plan.of(sentence._replace(steps=steps)), float(hole.merit(pair.sums)) + fixed)
