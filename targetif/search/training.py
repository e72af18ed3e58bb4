"""From training rows to what the optimizer needs: candidate clauses, and gains worth searching."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from targetif.compiler.kinds import fold
from targetif.errors import ExperimentError
from targetif.experiment import Experiment, Scores, assign_folds, score
from targetif.experiment.scores import METHOD_NAMES
from targetif.grammar import nodes
from targetif.grammar.vocabulary import reword
from targetif.numeric import Booleans, Floats
from targetif.policy import Policy
from targetif.progress import stage
from targetif.search.compound import with_compounds
from targetif.search.denoise import Evidence, expected_gains, read_evidence
from targetif.search.limits import limits_of, share_limit
from targetif.search.optimizer import Optimizer
from targetif.search.optimizer.problem import Limit
from targetif.search.optimizer.sentence import Plan, Sentence
from targetif.search.options import SearchOptions
from targetif.search.pool import Pool, build_pool

_MOST_CANDIDATES = 1500
_MOST_DENOISED_CANDIDATES = 400
# Cuts finer than deciles pay only once the gains are denoised.
_DENOISED_BINS = 20
# Denoising is slow, so it is repeated for no more folds than hold this many rows.
_ENOUGH_JUDGES = 40_000


class Fold(NamedTuple):
    """The gains to search without one fold's rows, and the gains by which those rows judge the result."""

    without: Floats
    within: Floats


@dataclass(frozen=True)
class Training:
    """Everything that a search learns from the training rows before it chooses a sentence.

    A free search reads rows only through these methods and the optimizer, so they may lie on other machines.
    """

    rows: Experiment
    vocabulary: nodes.Document
    allowed: Booleans
    """The rows that no `Never` rule excludes."""
    scores: Scores
    """Unbiased, for estimates of profit."""
    whole_pool: Pool
    """The candidates that were fixed without looking at an outcome."""
    pool: Pool
    optimizer: Optimizer
    """The candidates to search, and the optimizer that holds them."""
    gains: Floats
    """What to search, shaped like `scores.gains`: times the rows' weights, and zero where not allowed."""
    limits: tuple[Limit, ...] = ()
    evidence: tuple[Evidence, ...] | None = None
    standard_error: float = 0.0
    """If the gains are denoised, what each offer's were made from, and the standard error of their mean."""
    teachers: Booleans | None = None
    """The rows that the gains were learned from, if not all."""
    at_stake: Callable[[Floats], Floats] = lambda gains: gains
    """From the gains of the offers to what the searched sentence decides: less, if it is part of a policy."""

    @property
    def size(self) -> int:
        return len(self.rows)

    @property
    def gains_name(self) -> str:
        return METHOD_NAMES[self.scores.method] if self.evidence is None else "denoised"

    def policy(self, plan: Plan | Sentence, pool: Pool | None = None) -> Policy:
        """A plan over the pool's clauses, in the user's vocabulary."""
        plan, pool = Plan.of(plan) if isinstance(plan, Sentence) else plan, pool or self.pool
        if self.rows.offers == 1:
            return _policy(nodes.Target(pool.condition(plan.sentence)), self.vocabulary)
        names = (None, *self.rows.actions[1:])
        rules = tuple(nodes.Rule(names[arm], pool.condition(sentence)) for arm, sentence in plan.rules)
        return _policy(nodes.Send(rules, names[plan.otherwise]), self.vocabulary)

    def arranged(self, pool: Pool, options: SearchOptions) -> Optimizer:
        """An optimizer for some of the candidates."""
        return arranged(pool, options)

    def whole_optimizer(self, options: SearchOptions) -> Optimizer:
        """The optimizer of `whole_pool`, arranged anew only if the search used other candidates."""
        return self.optimizer if self.pool is self.whole_pool else self.arranged(self.whole_pool, options)

    def strengths(self) -> Floats:
        return strengths(self.pool, self.gains)

    def share_limit(self, least: float | None, most: float | None) -> Limit:
        return share_limit(self.rows.weights * self.allowed, float(self.rows.weights.sum()), least, most)

    def folds(self, count: int, seed: int) -> Iterator[Fold]:
        """Held-out rows judge by their unbiased gains or, for denoised ones, by the forecast's error."""
        numbers = assign_folds(self.rows, count, seed)
        tried = count if self.evidence is None else min(count, ceil(_ENOUGH_JUDGES * count / self.size))
        for held in (numbers == number for number in range(tried)):
            without = self.learned_from(~held).gains
            if self.evidence is None:
                yield Fold(without, only(held, self.gains))
            else:
                errors = self.at_stake(only(self.allowed, self.scores.gains)) - without
                yield Fold(without, only(self._teaching(held), errors) * count / tried)

    def learned_from(self, rows: Booleans) -> "Training":
        """The gains as they would be with only some of the rows. The pool and the outcome models stay."""
        rows = self._teaching(rows)
        if self.evidence is None:
            return replace(self, gains=only(rows, self.gains), teachers=rows)
        return replace(self, teachers=rows).denoised()

    def _teaching(self, rows: Booleans) -> Booleans:
        return rows if self.teachers is None else rows & self.teachers

    def denoised(self) -> "Training":
        assert self.evidence is not None
        evidence = (it if self.teachers is None else it.only(self.teachers) for it in self.evidence)
        gains, errors = zip(*(expected_gains(it, self.pool, self.optimizer) for it in evidence), strict=True)
        weighted = (np.array(gains) * self.rows.weights * self.allowed).T.reshape(self.scores.gains.shape)
        return replace(self, gains=self.at_stake(weighted), standard_error=float(np.mean(errors)))


def only(rows: Booleans, gains: Floats) -> Floats:
    """The gains of any number of offers, with zeros outside the rows."""
    return np.asarray((gains.T * rows).T)


def train(
    rows: Experiment, whole: Experiment, options: SearchOptions, *, keep_screened: bool = True
) -> Training:
    """Prepare a search on the training `rows` of `whole`. No outcome outside them is read.

    Without `keep_screened`, candidates that the options have no use for are dropped, to save memory.
    """
    vocabulary = vocabulary_of(whole, options)
    allowed = allowed_rows(vocabulary, rows)
    whole_pool = pool = candidates_of(rows, whole, options, vocabulary)
    vocabulary = nodes.Document(vocabulary.statements + pool.readings)
    scores = score(rows, options.scores, seed=options.seed)
    gains, evidence = only(allowed, scores.gains), None
    limits = limits_of(options, rows, whole, scores, allowed)
    if options.scores == "auto":
        evidence = _evidence(rows, scores)
        if len(pool) > _MOST_DENOISED_CANDIDATES:
            pool = pool.screened(_promise(pool, evidence), _MOST_DENOISED_CANDIDATES)
    else:
        pool = shortlisted(pool, gains)
    if not (keep_screened or options.bootstrap or options.complexity):
        whole_pool = whole_pool.take(())

    training = Training(
        rows, vocabulary, allowed, scores, whole_pool, pool, arranged(pool, options), gains, limits, evidence
    )
    if evidence is None:
        return training
    training = training.denoised()
    if options.bins == "paper":
        return training
    grown = pool
    for line in np.atleast_2d(training.gains.T):
        grown = with_compounds(grown, line, rows, vocabulary)
    return training if grown is pool else replace(training, pool=grown, optimizer=arranged(grown, options))


def candidates_of(
    rows: Experiment, whole: Experiment, options: SearchOptions, vocabulary: nodes.Document
) -> Pool:
    """The clauses that are fixed without looking at an outcome."""
    bins = _DENOISED_BINS if options.bins == options.scores == "auto" else options.bins
    return build_pool(rows, whole, bins, vocabulary)


def vocabulary_of(experiment: Experiment, options: SearchOptions) -> nodes.Document:
    """The statements that every found policy carries: the missing-value codes, and the user's own."""
    if experiment.offers > 1 and "nothing" in map(fold, experiment.actions[1:]):
        raise ExperimentError(
            'A policy cannot send an arm named "nothing". Rename it, or make it the --control.'
        )
    codes = tuple(nodes.Treat(code) for code in experiment.missing)
    return nodes.Document(codes + options.read_vocabulary().statements)


def allowed_rows(vocabulary: nodes.Document, rows: Experiment) -> Booleans:
    return np.asarray(decide(_policy(nodes.Target(nodes.Constant(True)), vocabulary), rows))


def shortlisted(pool: Pool, gains: Floats) -> Pool:
    """As many candidates as a search of unbiased gains takes."""
    return pool.screened(strengths(pool, gains), _MOST_CANDIDATES) if len(pool) > _MOST_CANDIDATES else pool


def arranged(pool: Pool, options: SearchOptions) -> Optimizer:
    with stage("Arranging the clauses"):
        return Optimizer(pool.bits, pool.rows, device=options.device)


def decide(policy: Policy, rows: Experiment) -> Any:
    return policy.mask(rows.table, as_of=rows.as_of)


def strengths(pool: Pool, gains: Floats) -> Floats:
    """How well each candidate separates the gains of the offer that it separates best."""
    return np.asarray(
        np.max([pool.strengths(line, np.ones(pool.rows)) for line in np.atleast_2d(gains.T)], 0)
    )


def _policy(sentence: nodes.Sentence, vocabulary: nodes.Document) -> Policy:
    return Policy(reword(nodes.Document((sentence,)), vocabulary))


def _evidence(rows: Experiment, scores: Scores) -> tuple[Evidence, ...]:
    """Each offer is learned from its own rows and the control's, and predicted for all."""
    if rows.offers == 1:
        return (read_evidence(rows, scores),)
    return tuple(
        read_evidence(rows.versus(arm), scores.versus(rows, arm)).only(rows.compared(arm))
        for arm in range(1, rows.offers + 1)
    )


def _promise(pool: Pool, evidence: tuple[Evidence, ...]) -> Floats:
    """Each candidate's best sign of shaping an effect. Shaping the outcome counts as half as good a sign."""
    signs = []
    for counted, signal in [(it.counted, signal) for it in evidence for signal in it.signals]:
        weights = signal.precision * signal.scales[0] ** 2 * (counted > 0)
        effect, outcome = (
            pool.strengths(readings / signal.scales[0], weights)
            for readings in (signal.readings, signal.pooling * signal.surprise)
        )
        signs.append(effect + outcome / 2)
    return np.asarray(np.max(signs, axis=0))
