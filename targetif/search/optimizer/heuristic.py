"""Heuristic search, for problems too large for exact search: beam search, then local search on the best."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, groupby, islice, pairwise, product
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from targetif.compiler.sentence_shapes import MOST_CLAUSES, connectives
from targetif.numeric import Floats
from targetif.progress import listening, stage
from targetif.search.optimizer.beam import Merit, grow, mask_seconds
from targetif.search.optimizer.exact import MOST_CLAUSES_WITH_ARMS, exact_search, exact_seconds
from targetif.search.optimizer.exchange import clauses_of, exchanged, informative
from targetif.search.optimizer.lengthen import lengthened
from targetif.search.optimizer.moves import Steps, best_move, endings, shortened, solve_opening
from targetif.search.optimizer.problem import Problem, Scored, best_of, blanket
from targetif.search.optimizer.sentence import Operator, Plan, Sentence
from targetif.search.optimizer.simd import LANES

_WIDTHS = 2 * LANES, 2048
_MOST_CLIMBS = 16
_PLANS_KEPT = 4
_RULE_WIDTH = 6
_STARTS = 2
# Effort is counted in estimated seconds, not the clock's, so that every machine finds the same sentence.
_BEAM_SECONDS = 0.5
_CLIMB_SECONDS = 0.3
_SOLVING_SECONDS = {2: 0.15, 3: 0.6, 4: 0.8}
_SECONDS_A_SOLVE = 3e-3
_OPENING_PLAN_SECONDS = 10.0


@dataclass(frozen=True)
class Heuristic:
    """The greedy, beam and local searches, under one set of connectives and one deadline."""

    operators: tuple[Operator, ...]
    deadline: float

    def greedy(self, problem: Problem, max_clauses: int) -> Scored:
        """Add the best clause (or rule) at each step, and keep the best length: the paper's Algorithm 2."""
        return best_of(self.quick(problem, max_clauses, 1))

    def quick(self, problem: Problem, max_clauses: int, width: int = LANES) -> list[Scored]:
        """Run one narrow beam, and return the policies of every length that it visits."""
        met = [blanket(problem)]
        if problem.arms > 1:
            return self._plans(problem, max_clauses, met, 1, min(width, _RULE_WIDTH))
        if not problem.is_limited or width == 1:
            return [*met, *chain(*self._grown(problem, max_clauses, width, problem.merit))]
        each, grown = problem.engine.each, partial(self._grown, problem, max_clauses, width)
        within, over = each(grown, [problem.merit, _prorated(problem)])
        climbed = each(lambda at: self._climb(problem, at + 1, over[at][0]), range(len(over)))
        repaired = ([*beam, top] for beam, top in zip(over, climbed, strict=True))
        return list(chain(met, *within, *repaired))

    def path(self, problem: Problem, max_clauses: int, patience: float = 0.0) -> list[Scored]:
        """Run a narrow beam and improve each length's best, exactly if `patience` seconds will do."""
        met = self.quick(problem, max_clauses)
        longest = MOST_CLAUSES if problem.arms == 1 else MOST_CLAUSES_WITH_ARMS
        sorting: tuple[int, ...] = ()
        for length in range(2, min(max_clauses, longest) + 1):
            best = best_of([scored for scored in met if scored.plan.clauses <= length])
            if best.value == problem.ceiling or self._late():
                break
            seconds = exact_seconds(problem.engine, length) * problem.arms * problem.quantities
            if seconds <= patience:
                met.append(exact_search(problem, length, self.operators, best, self.deadline).best)
            elif problem.arms == 1:
                sorting = sorting or informative(problem, min(max_clauses, longest))
                starts = [*_starts(met, length), tuple(sorted(sorting[:length]))]
                met += exchanged(problem, starts, length, self.operators)
        for length in (
            range(MOST_CLAUSES + 1, max_clauses + 1) if problem.arms == 1 and self._has_shapes else ()
        ):
            if best_of(met).value < problem.ceiling and not self._late():
                met += lengthened(problem, met, length, self.operators)
        return met

    def thorough(self, problem: Problem, max_clauses: int) -> Scored:
        """Run a wide beam, then local search. The result is never worse than the greedy one."""
        best = self.greedy(problem, max_clauses)
        with stage("Searching for a sentence"), listening(None):
            if problem.arms == 1:
                chained = replace(self, operators=connectives(self.operators))
                return self._reshaped(problem, max_clauses, chained._sentences(problem, max_clauses, best))
            affordable = exact_seconds(problem.engine, 3) * problem.arms <= _OPENING_PLAN_SECONDS
            room = min(max_clauses, MOST_CLAUSES_WITH_ARMS if affordable else 2)
            start = exact_search(
                problem, room, connectives(self.operators), blanket(problem), self.deadline
            ).best
            starts = [blanket(problem), best, start]
            return best_of(self._plans(problem, max_clauses, starts, _PLANS_KEPT, LANES))

    def _reshaped(self, problem: Problem, max_clauses: int, best: Scored) -> Scored:
        """The best of a sentence without groups, the path's sentences, and what exchanges make of them."""
        longest = min(max_clauses, MOST_CLAUSES)
        if best.value == problem.ceiling or self._late() or not self._has_shapes:
            return best
        starts = [clauses_of(best.plan)] if 0 < best.plan.clauses <= longest else []
        return best_of(
            [best, *self.path(problem, max_clauses), *exchanged(problem, starts, longest, self.operators)]
        )

    @property
    def _has_shapes(self) -> bool:
        return self.operators != connectives(self.operators)

    def _late(self) -> bool:
        return time.monotonic() > self.deadline

    def _grown(self, problem: Problem, max_clauses: int, width: int, merit: Merit) -> list[list[Scored]]:
        engine, measures, narrow = problem.engine, problem.one_arm, 1 < width <= LANES
        beams = grow(
            engine, measures, max_clauses, self.operators, width, merit, self.deadline, diverse=narrow
        )
        return [
            [Scored(Plan.of(entry.sentence), float(problem.merit(entry.sums))) for entry in beam]
            for beam in beams
        ]

    def _sentences(self, problem: Problem, max_clauses: int, best: Scored) -> Scored:
        merits = [problem.merit, _prorated(problem)] if problem.is_limited else [problem.merit]
        a_mask = mask_seconds(problem.engine) * problem.quantities
        width = int(np.clip(_BEAM_SECONDS / (a_mask * max_clauses * len(merits)), *_WIDTHS))
        # A climb takes about three moves, each of which values five masks for each pair of places.
        climbs = min(int(_CLIMB_SECONDS / (15 * max_clauses**2 * a_mask)), _MOST_CLIMBS)
        climbs, seeds = max(climbs, problem.is_limited), [best]
        for beams in problem.engine.each(partial(self._grown, problem, max_clauses, width), merits):
            last = beams[-1] if beams else []
            climbed = problem.engine.each(partial(self._climb, problem, max_clauses), last[:climbs])
            best = best_of([best, *chain(*beams), *climbed])
            seeds += last
        best = self._climb(problem, max_clauses, best)
        if best.value == problem.ceiling:
            return best

        for room, seconds in _SOLVING_SECONDS.items():
            tried: set[Steps] = set()
            cost = exact_seconds(problem.engine, room) * problem.quantities + _SECONDS_A_SOLVE
            fits = room <= max_clauses if room <= 3 else room < max_clauses
            while fits and (len(tried) + 1) * cost <= seconds and not self._late():
                kept = _endings([best, *seeds], max_clauses - room)
                untried = (steps for steps in kept if steps not in tried)
                if (ending := next(untried, None)) is None:
                    break
                tried.add(ending)
                solved = solve_opening(problem, ending, room, self.operators, best)
                if solved != best:
                    best = self._climb(problem, max_clauses, solved)
        return best

    def _climb(self, problem: Problem, max_clauses: int, best: Scored) -> Scored:
        while not self._late():
            moved = best_move(problem, best.plan.steps, max_clauses, self.operators)
            if moved.badness() >= best.badness():
                break
            best = moved
        return best

    def _plans(
        self, problem: Problem, max_clauses: int, starts: list[Scored], kept: int, width: int
    ) -> list[Scored]:
        """Local search on rule lists: each round allows one more clause and edits the `kept` best."""
        known = list(starts)
        for room in range(1, max_clauses + 1):
            rewritten: set[Plan] = set()
            while not self._late():
                fitting = sorted((rival for rival in known if rival.plan.clauses <= room), key=Scored.badness)
                # Plans of equal value are nearly always one policy in different words.
                leaders = [next(same).plan for _, same in islice(groupby(fitting, attrgetter("value")), kept)]
                if (plan := next((leader for leader in leaders if leader not in rewritten), None)) is None:
                    break
                rewritten.add(plan)
                known += self._rewritten(problem, plan, room, width)
        return known

    def _rewritten(self, problem: Problem, plan: Plan, room: int, width: int) -> Iterator[Scored]:
        def valued(rewriting: Plan | _NewRule) -> list[Scored]:
            if isinstance(rewriting, Plan):
                return [Scored(rewriting, problem.value(rewriting))]
            base, place, arm = rewriting
            hole, fixed = problem.hole(Plan(base.rules[:place], arm), base)
            filled = best_of(self.quick(hole, room - base.clauses, width))
            rules = (*base.rules[:place], (arm, filled.plan.sentence), *base.rules[place:])
            return [Scored(base._replace(rules=rules), filled.value + fixed)] if filled.plan.rules else []

        return chain(*problem.engine.each(valued, _rewritings(plan, problem.arms, room, self.operators)))


def _starts(met: list[Scored], length: int) -> list[tuple[int, ...]]:
    """Sets to climb from: those of the best sentences of this length and the last, and two pairs joined."""

    def leaders(clauses: int, count: int) -> list[Plan]:
        own = sorted(
            (scored for scored in met if 0 < scored.plan.clauses <= clauses), key=lambda own: -own.value
        )
        return list(islice({clauses_of(plan): plan for plan, _ in own}.values(), count))

    sets = [clauses_of(plan) for plan in (*leaders(length, _STARTS), *leaders(length - 1, 1))]
    if length == 4 and (pairs := leaders(2, LANES)):
        joined = (clauses_of(pairs[0], other) for other in pairs[1:])
        sets += islice((both for both in joined if len(both) == 4), _STARTS)
    return sets


class _NewRule(NamedTuple):
    """A new rule for `arm`, whose sentence is yet to be found, at `place` among the rules of `base`."""

    base: Plan
    place: int
    arm: int


def _rewritings(
    plan: Plan, offers: int, room: int, operators: tuple[Operator, ...]
) -> Iterator[Plan | _NewRule]:
    """A plan's local search neighbours: a clause less, another default arm, or a rule added or replaced."""
    arms = range(offers + 1)
    for place, (arm, sentence) in enumerate(plan.rules):
        for steps in shortened(sentence.steps) if len(sentence.steps) > 1 else ():
            yield plan._replace(rules=(*plan.rules[:place], (arm, Sentence(steps)), *plan.rules[place + 1 :]))
    if "or" in operators:
        yield from _merged(plan)
    for out in range(len(plan.rules) + 1):
        rules = plan.rules[:out] + plan.rules[out + 1 :]
        bases = [Plan(rules, arm) for arm in arms]
        yield from bases
        for base in [bases[plan.otherwise]] if rules else bases:
            for place, arm in product(range(len(rules) + 1), arms if base.clauses < room else ()):
                yield _NewRule(base, place, arm)


def _merged(plan: Plan) -> Iterator[Plan]:
    """The same plan with two neighbouring rules for one arm as one rule, where "or" can join them."""
    for place, ((arm, first), (other, second)) in enumerate(pairwise(plan.rules)):
        longer, shorter = sorted((first.steps, second.steps), key=len, reverse=True)
        if arm == other and len(shorter) == 1:
            rule = (arm, Sentence((*longer, shorter[0]._replace(operator="or"))))
            yield plan._replace(rules=(*plan.rules[:place], rule, *plan.rules[place + 2 :]))


def _endings(sentences: list[Scored], length: int) -> Iterator[Steps]:
    """Yield up to `length` clauses of each sentence in turn, to keep as its end while the rest is redone."""
    for steps in (scored.plan.steps for scored in sentences):
        if len(steps) > 1:
            yield from endings(steps, max(len(steps) - length, 1))
    yield ()


def _prorated(problem: Problem) -> Merit:
    """An objective that scales an over-limit sentence's gain to the share that fits, as "and" can trim it."""

    def merit(totals: Floats) -> Floats:
        fits = np.ones_like(totals[0])
        for load, high in zip(totals[1:], problem.highs[1:], strict=True):
            if 0 <= high < np.inf:
                fits = np.minimum(fits, high / np.maximum(load, max(high, 1)))
        return np.asarray(totals[0] * fits)

    return merit
