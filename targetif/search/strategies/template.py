"""Completing a template: a policy in which the user wrote "..." (a *hole*) where the search should choose."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from targetif.compiler.sentence_shapes import MOST_CLAUSES, described
from targetif.errors import LimitError, UsageError
from targetif.experiment import actions_taken
from targetif.grammar import nodes, walk
from targetif.grammar.rewording import reword
from targetif.numeric import Floats, Integers, Words
from targetif.option_names import option
from targetif.policy import Policy
from targetif.progress import listening, stage
from targetif.search.optimizer.bits import sentence_mask, unpack
from targetif.search.optimizer.driver import QUICK_SECONDS
from targetif.search.optimizer.exchange import clauses_of
from targetif.search.optimizer.problem import names_of
from targetif.search.optimizer.request import Method
from targetif.search.optimizer.sentence import Operator, Plan, Sentence, Step
from targetif.search.options import SearchOptions
from targetif.search.partitions import Spread
from targetif.search.selection import PLAIN, choose, default_operators, fit, price_of_a_clause
from targetif.search.strategies.fitted import Fitted
from targetif.search.strategies.holes import ceiling, hole, worth
from targetif.search.training import Training, under
from targetif.words import counted

MOST_HOLES = 4
_EVERYONE, _NO_ONE = Sentence(everyone=True), Sentence()

Fillers = tuple[Sentence, ...]


class _Filling(NamedTuple):
    """A sentence for each "..." of a template, and the total training gain of the template so filled."""

    value: float
    fillers: Fillers

    @property
    def clauses(self) -> int:
        return sum(len(filler.steps) for filler in self.fillers)

    def merit(self) -> tuple[float, int]:
        return self.value, -self.clauses


def fill_template(
    training: Training,
    options: SearchOptions,
    template: nodes.Document,
    kind: str = "fillings of the template",
) -> Fitted:
    """Find the best condition for each "..." in the template. One that is better left out is removed."""
    holes, fixed = walk.holes(template), len(walk.sentence_clauses(template))
    if not 1 <= holes <= MOST_HOLES:
        raise UsageError(f"A template needs from 1 to {MOST_HOLES} holes, each written as three dots (...).")
    room = max(options.most_clauses - fixed, holes) if options.clauses is None else options.clauses - fixed
    if room < holes:
        raise UsageError(
            f"The template has {counted(fixed, 'clause')} and {counted(holes, 'hole')}, so "
            f"{option('clauses')} must be at least {fixed + holes}."
        )
    search = _Search(training, template, holes)
    if holes == 1:
        part, rest = hole(training, search.actions((_EVERYONE,)), search.actions((_NO_ONE,)))
        choice = choose(part, options, room)
        found = fit(part, choice, options)
        best = _Filling(found.value + rest, (found.sentence,))
        room, operators = choice.clauses, choice.operators
        bound, proven, method = found.upper_bound + rest, found.proven_optimal, found.method
    else:
        operators = options.connectives if options.operators else PLAIN
        with stage("Filling the template"), listening(None):
            best, room, proven = search.several(options, room, operators)
        bound, method = best.value + 1e-9 * abs(best.value) if proven else ceiling(training), "beam"
    filled = _filled(training, template, best.fillers)
    searched = f"{kind} with {described(room, operators)}"
    policy = Policy(reword(filled, training.vocabulary))
    lost = set(walk.sentence_clauses(template)) - set(walk.sentence_clauses(policy.document))
    gone = "Part of the template is gone, since it is best to treat all whom it concerns alike."
    notes = (gone,) if lost else ()
    return Fitted(policy, best.value, bound, proven, "exact" if proven else method, searched, notes)


def _filled(training: Training, template: nodes.Document, fillers: Fillers) -> nodes.Document:
    """The template with its holes filled in plain words, and its own words as they were."""
    wording = training.wording
    filled = walk.fill(template, [wording.condition(training.pool.condition(filler)) for filler in fillers])
    plain = wording.around(filled.sentence, walk.conditions(template.sentence))
    return nodes.Document(tuple(plain if own is filled.sentence else own for own in filled.statements))


class _Search:
    """The search for the conditions to put in place of each "..." (*hole*) in a policy template."""

    def __init__(self, training: Training, template: nodes.Document, holes: int) -> None:
        self.training, self.holes, self._bits, parts = training, holes, training.bits, training.parts
        whole = nodes.Document((template.sentence, *training.vocabulary.statements))
        answers = ([nodes.Constant(bool(bits >> at & 1)) for at in range(holes)] for bits in range(2**holes))
        settled = [walk.fill(whole, answer) for answer in answers]
        self._outcomes = parts.keep(
            parts.map(lambda rows: np.array([actions_taken(each, rows) for each in settled]), parts.rows)
        )
        """Each row's action for every way that the holes could come out, with the first as the lowest bit."""

    def actions(self, fillers: Fillers) -> Spread:
        def chosen(outcomes: Integers, clauses: Words) -> Integers:
            rows = outcomes.shape[1]
            masks = (sentence_mask(filler, clauses, rows).astype(np.intp) for filler in fillers)
            return np.asarray(outcomes[sum(mask << at for at, mask in enumerate(masks)), np.arange(rows)])

        return self.training.parts.map(chosen, self._outcomes, self._bits)

    def several(
        self, options: SearchOptions, room: int, operators: tuple[Operator, ...]
    ) -> tuple[_Filling, int, bool]:
        """Fill several holes greedily, then exactly if quick. Give (best, clause limit, whether proven)."""
        at_once = self._all_at_once()
        paths = self.training.parts.each(
            lambda start: self._path(start, at_once, room, operators), (_NO_ONE, _EVERYONE)
        )
        path = [max(rivals, key=_Filling.merit) for rivals in zip(*paths, strict=True)]
        values = np.array([filling.value for filling in path])
        if self.training.evidence is not None and values.max() > -np.inf:
            room = int(np.argmax(values - price_of_a_clause(self.training, values) * np.arange(room + 1)))
        elif options.clauses is None:
            room = self.holes
        best, count = path[room], self._count(room, operators)
        seconds = count * (self.training.optimizer.work(room) + self.training.parts.seconds_a_search)
        proven = options.method in ("auto", "exact") and seconds <= (options.time_limit or QUICK_SECONDS)
        if options.method == "exact" and not proven:
            raise UsageError(
                f"Proving the best filling of {self.holes} holes would take {count:,} searches. Lower "
                f"{option('clauses')}, name fewer {option('features')}, or leave {option('method')} out."
            )
        if proven:
            best = max([best, *self._every_filling(room, operators)], key=_Filling.merit)
        if best.value == -np.inf:
            names = " and ".join(names_of(self.training.limits))
            raise LimitError(f"No filling of the template was found that meets {names}. Loosen the limit.")
        return best, room, proven

    def _all_at_once(self) -> _Filling:
        """The best way to put one clause in every hole, from the clauses of a free sentence in their place.

        Filling one hole at a time never starts on `... and ... and ...` if no one clause pays by itself.
        """
        training = self.training
        part, _ = hole(training, *(self.actions((blanket,) * self.holes) for blanket in (_EVERYONE, _NO_ONE)))
        free = part.optimizer.path(part.gains, MOST_CLAUSES, default_operators(1))[-1] or Plan()
        clauses = list(clauses_of(free))

        def sums(outcomes: Integers, bits: Words, gains: Floats) -> Floats:
            cells = 2 ** np.arange(len(clauses)) @ unpack(bits[clauses], len(gains))
            return np.array([np.bincount(cells, under(own, gains), 2 ** len(clauses)) for own in outcomes])

        if not clauses:
            return _Filling(-np.inf, (_NO_ONE,) * self.holes)
        table = training.parts.total(sums, self._outcomes, self._bits, training.gains)
        literals, cells = list(product(range(len(clauses)), (False, True))), np.arange(2 ** len(clauses))
        holds = np.array([(cells >> at & 1) ^ negated for at, negated in literals])
        choices = np.array(list(product(range(len(literals)), repeat=self.holes)))
        outcomes = (holds[choices] << np.arange(self.holes)[:, None]).sum(axis=1)
        chosen = (literals[choice] for choice in choices[table[outcomes, cells].sum(axis=1).argmax()])
        fillers = tuple(Sentence((Step(None, clauses[at], negated),)) for at, negated in chosen)
        return _Filling(worth(training, self.actions(fillers)), fillers)

    def _path(
        self, start: Sentence, at_once: _Filling, room: int, operators: tuple[Operator, ...]
    ) -> list[_Filling]:
        fillers = (start,) * self.holes
        path = [_Filling(worth(self.training, self.actions(fillers)), fillers)]
        for allowed in range(1, room + 1):
            best, before = path[-1], None
            if allowed == self.holes:
                best = max(best, at_once, key=_Filling.merit)
            while best != before:
                before, places = best, range(self.holes)
                refilled = [self._refilled(best.fillers, at, allowed, operators, "greedy") for at in places]
                best = max([best, *refilled], key=_Filling.merit)
            path.append(best)
        return path

    def _refilled(
        self, fillers: Fillers, at: int, room: int, operators: tuple[Operator, ...], method: Method
    ) -> _Filling:
        def having(filler: Sentence) -> Fillers:
            return (*fillers[:at], filler, *fillers[at + 1 :])

        part, _ = hole(self.training, *(self.actions(having(blanket)) for blanket in (_EVERYONE, _NO_ONE)))
        left = room - _Filling(0, having(_NO_ONE)).clauses
        with suppress(LimitError):
            # The proof needs every search to finish, so Ctrl-C ends them all.
            found = part.optimizer.best(
                part.gains, left, method, operators, limits=part.limits, catch_interrupt=False
            )
            filled = having(found.sentence)
            return _Filling(worth(self.training, self.actions(filled)), filled)
        return _Filling(-np.inf, fillers)

    def _every_filling(self, room: int, operators: tuple[Operator, ...]) -> Iterator[_Filling]:
        """Yield each filling of the holes in `room` clauses, solving the longest exactly given the rest."""
        for lengths in self._other_lengths(room):
            for others in product(*(self._sentences(length, operators) for length in lengths)):
                for at in range(self.holes):
                    yield self._refilled((*others[:at], _NO_ONE, *others[at:]), at, room, operators, "exact")

    def _other_lengths(self, room: int) -> list[tuple[int, ...]]:
        every = product(range(room // 2 + 1), repeat=self.holes - 1)
        return [lengths for lengths in every if sum(lengths) + max(lengths) <= room]

    def _sentences(self, length: int, operators: tuple[Operator, ...]) -> list[Sentence]:
        if not length:
            return [_NO_ONE, _EVERYONE]
        literals = list(product(self.training.optimizer.layout.positions, (False, True)))
        joins: list[tuple[Operator | None, ...]] = [(None,), *[operators] * (length - 1)]
        choices = ([Step(operator, *literal) for operator in join for literal in literals] for join in joins)
        return [Sentence(steps) for steps in product(*choices)]

    def _count(self, room: int, operators: tuple[Operator, ...]) -> int:
        literals = 2 * len(self.training.optimizer.layout.positions)
        sizes = [2, *(literals**length * len(operators) ** (length - 1) for length in range(1, room + 1))]
        counts = (prod(sizes[length] for length in lengths) for lengths in self._other_lengths(room))
        return self.holes * sum(counts)
