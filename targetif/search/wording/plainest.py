"""The pass that every found sentence goes through before it is printed and scored."""

from collections.abc import Callable, Collection, Iterable, Iterator
from decimal import Decimal
from functools import partial
from itertools import product

from targetif.experiment import BaseExperiment
from targetif.grammar import nodes, walk
from targetif.grammar.clause_printer import is_between
from targetif.search.wording.arrangement import as_cases, complement, direct, ordered, turned
from targetif.search.wording.effort import effort
from targetif.search.wording.facts import Facts, TableFacts
from targetif.search.wording.scales import Scales
from targetif.search.wording.simplify import Draft, signed_clauses, simplified

# How far an end of a range may move inward, so that `between` leaves out the cells that lie on it.
_STEPS = (Decimal(0), *(Decimal(1).scaleb(-places) for places in (0, 1, 2, 3, 4, 6, 9)))


class Wording:
    """The plainest way to say sentences about the `whole` experiment, most of which test only `columns`.

    What it returns has no more clauses than what was found, and decides every row of the table alike.
    """

    def __init__(self, whole: BaseExperiment, vocabulary: nodes.Document, columns: Iterable[str]) -> None:
        self._table = TableFacts(whole, vocabulary, columns)
        self._phrased = set(_phrased(vocabulary))

    def sentence(self, found: nodes.Sentence) -> nodes.Sentence:
        """The plainest form of a sentence that is all the search's own."""
        found = _changed(found, direct)
        scales = self._scales(found, ())
        best = simplified(found, scales, (), self._phrased)
        for at in range(len(walk.conditions(best))):
            best = self._best_turn(best, at, scales)

        def are_opposite(one: nodes.Condition, other: nodes.Condition) -> bool:
            scale = scales.of(one)
            both = scale.cells(one) ^ scale.cells(other) if scale is scales.of(other) else 0
            return not scale.possible & ~both

        best = _changed(best, partial(as_cases, are_opposite=are_opposite))
        return _changed(self._with_betweens(best, ()), ordered)

    def condition(self, found: nodes.Condition) -> nodes.Condition:
        return walk.conditions(self.sentence(nodes.Target(found)))[0]

    def around(self, found: nodes.Sentence, given: Iterable[nodes.Condition]) -> nodes.Sentence:
        """The plainest form of a sentence that keeps its order, and the clauses of the `given` conditions."""
        kept = {clause for condition in given for clause in signed_clauses(condition)}
        return self._with_betweens(simplified(found, self._scales(found, kept), kept, self._phrased), kept)

    def _scales(self, sentence: nodes.Sentence, kept: Collection[nodes.Condition]) -> Scales:
        free = {clause.operand for own in Draft(sentence, kept).free for clause in walk.clauses(own)}
        clauses = walk.sentence_clauses(nodes.Document((sentence,)))
        return Scales(clauses, lambda operand: self._table.facts(operand) if operand in free else Facts())

    def _best_turn(self, sentence: nodes.Sentence, at: int, scales: Scales) -> nodes.Sentence:
        """The sentence, or the plainest of those in which rule `at` says the same of opposite clauses."""
        old = walk.conditions(sentence)
        news = ([*old[:at], new, *old[at + 1 :]] for own in old[at : at + 1] for new in turned(own))
        rivals = (nodes.Document((walk.with_conditions(sentence, new),)).sentence for new in news)
        return min(
            [sentence, *(simplified(rival, scales, (), self._phrased) for rival in rivals)],
            key=lambda rival: sum(effort(own, self._phrased) for own in walk.conditions(rival)),
        )

    def _with_betweens(self, sentence: nodes.Sentence, kept: Collection[nodes.Condition]) -> nodes.Sentence:
        """The sentence with `between` for each `above ... but below ...` after a `not` or `missing or`."""
        draft = Draft(sentence, {*kept, *self._phrased})
        return draft.having(list(map(self._between, draft.free)))

    def _between(self, clause: nodes.Condition) -> nodes.Condition:
        test = walk.when_filled(inner := next(walk.clauses(clause)))
        if test is clause or not isinstance(test, nodes.Range) or is_between(test):
            return clause
        lows = [test.low] if test.includes_low else [test.low + step for step in _STEPS]
        highs = [test.high] if test.includes_high else [test.high - step for step in _STEPS]
        ranges = [nodes.Range(test.operand, low, high) for low, high in product(lows, highs) if low <= high]
        closed = self._table.first_alike(test, ranges)
        assert isinstance(closed, nodes.Range)
        said = closed if inner is test else nodes.MissingOr(closed)
        return said if inner is clause else nodes.Not(said)


def _changed(
    sentence: nodes.Sentence, change: Callable[[nodes.Condition], nodes.Condition]
) -> nodes.Sentence:
    return nodes.Document(walk.map_conditions([sentence], change)).sentence


def _phrased(vocabulary: nodes.Document) -> Iterator[nodes.Condition]:
    """The clauses that the user has words for. Reworded, they might no longer match those."""
    for define in vocabulary.all(nodes.Define):
        meaning = direct(walk.expand(define.meaning))
        yield from signed_clauses(meaning)
        yield from signed_clauses(complement(meaning)) if define.otherwise else ()
