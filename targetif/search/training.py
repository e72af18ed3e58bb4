"""From training rows to what the optimizer needs: candidate clauses, and gains worth searching."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from operator import methodcaller
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from targetif.compiler.column_kinds import fold
from targetif.errors import ExperimentError
from targetif.experiment import BaseExperiment, Experiment, Scorer, Scores
from targetif.experiment.inference.guardrails import SecondOutcomes
from targetif.experiment.inference.scores import METHOD_NAMES
from targetif.grammar import nodes
from targetif.grammar.rewording import reword
from targetif.numeric import Booleans, Floats, Integers
from targetif.option_names import option
from targetif.policy import Policy
from targetif.search.candidates.compound import with_compounds
from targetif.search.candidates.levels import with_levels
from targetif.search.candidates.pool import Pool, build_pool
from targetif.search.denoise.expectation import Shapes, expected_gains
from targetif.search.denoise.signals import Evidence, Statistics, read_evidence
from targetif.search.denoise.terms import trend_values
from targetif.search.limits import limits_of
from targetif.search.optimizer.driver import Optimizer
from targetif.search.optimizer.problem import Limit
from targetif.search.optimizer.sentence import Plan, Sentence
from targetif.search.options import SearchOptions
from targetif.search.partitions import Partitions, Spread, arranged
from targetif.search.screening import lines_of, screened, screened_for_denoising, unweighted_lines
from targetif.search.wording.plainest import Wording

_Rows = TypeVar("_Rows", bound=BaseExperiment)

# Cuts finer than deciles pay only once the gains are denoised.
_DENOISED_BINS = 20


class Fold(NamedTuple):
    """One cross-validation fold: gains to search `without` its rows, and gains `within` it to judge by."""

    without: Spread
    within: Spread


@dataclass(frozen=True)
class Training:
    """Everything that a search learns from the training rows before it chooses a sentence.

    The rows lie in `parts`. `rows`, `allowed`, `scores` and the clauses' row masks cover only a sample of
    them on Spark, and all of them otherwise.
    """

    parts: Partitions
    scorer: Scorer
    vocabulary: nodes.Document
    wording: Wording
    allowed: Booleans
    """The rows that no `Never` rule excludes."""
    scores: Scores
    """Unbiased, for estimates of profit."""
    whole_pool: Pool
    """The candidates that were fixed without looking at an outcome."""
    pool: Pool
    optimizer: Optimizer
    """The candidates to search, and the optimizer that holds them."""
    share: Spread
    """Each row's weight, or zero where it is not allowed."""
    unbiased: Spread
    gains: Spread
    """The scores' gains, and those to search: shaped like `scores.gains`, and weighted by `share`."""
    second: SecondOutcomes
    limits: tuple[Limit, ...] = ()
    guardrails: tuple[Limit, ...] = ()
    """Those of the `limits` that are on the `second` outcomes."""
    evidence: tuple[Spread, ...] | None = None
    trends: Spread = None
    standard_error: float = 0.0
    """If the gains are denoised, what each offer's were made from, and the standard error of their mean."""
    learned_rows: Spread = None
    """The rows that the gains were learned from, if not all."""
    between: tuple[Spread, Spread] | None = None
    """If the searched sentence is part of a policy, each row's action where it holds and where it fails."""

    @property
    def rows(self) -> Experiment:
        return self.parts.experiment.sample

    @property
    def size(self) -> int:
        return len(self.parts.experiment)

    @property
    def bits(self) -> Spread:
        return self.parts.bits(self.pool, self.vocabulary)

    @property
    def gains_name(self) -> str:
        return METHOD_NAMES[self.scores.method] if self.evidence is None else "denoised"

    def policy(self, plan: Plan | Sentence, pool: Pool | None = None) -> Policy:
        """Turn a result over the numbered clauses in `pool` into a policy in the user's vocabulary."""
        plan, pool = Plan.of(plan) if isinstance(plan, Sentence) else plan, pool or self.pool
        if self.rows.offers == 1:
            return self._said(nodes.Target(pool.condition(plan.sentence)))
        names = (None, *self.rows.actions[1:])
        rules = tuple(nodes.Rule(names[arm], pool.condition(sentence)) for arm, sentence in plan.rules)
        return self._said(nodes.Send(rules, names[plan.otherwise]))

    def _said(self, found: nodes.Sentence) -> Policy:
        return _policy(self.wording.sentence(found), self.vocabulary)

    def whole_optimizer(self, options: SearchOptions) -> Optimizer:
        """An optimizer over all the clauses from before screening, reusing the search's if it has them."""
        return self.optimizer if self.pool is self.whole_pool else arranged(self.whole_pool, options)

    def at_stake(self, amounts: Spread) -> Spread:
        """Each row's change in gain or cost if the searched condition, part of a larger policy, holds."""
        if self.between is None:
            return amounts
        return self.parts.map(lambda own, yes, no: under(yes, own) - under(no, own), amounts, *self.between)

    def folds(self, count: int, seed: int) -> Iterable[Fold]:
        """Cross-validation folds of gains that are not denoised."""
        parts, numbers = self.parts, self.parts.folds(count, seed)

        def fold(number: int) -> Fold:
            held = parts.map(lambda numbers: numbers == number, numbers)
            return Fold(
                self.learned_from(parts.map(np.invert, held)).gains, parts.map(only, held, self.gains)
            )

        return map(fold, range(count))

    def learned_from(self, rows: Spread) -> "Training":
        """A copy whose gains use only the masked `rows`. Clauses and outcome models are not refitted."""
        if self.learned_rows is not None:
            rows = self.parts.map(np.logical_and, rows, self.learned_rows)
        if self.evidence is None:
            return replace(self, gains=self.parts.map(only, rows, self.gains), learned_rows=rows)
        return replace(self, learned_rows=rows).denoised()

    def denoised(self) -> "Training":
        """A copy in which each row's noisy gain is replaced by its posterior mean."""
        parts, evidence = self.parts, self.evidence
        assert evidence is not None
        if self.learned_rows is not None:
            evidence = tuple(parts.map(Evidence.only, offer, self.learned_rows) for offer in evidence)
        shapes = Shapes(parts, self.pool, self.optimizer, self.bits, self.trends)
        gains, error = expected_gains(evidence, shapes)
        weighted = parts.map(
            lambda unbiased, share, gains: (gains * share).T.reshape(unbiased.shape),
            self.unbiased,
            self.share,
            gains,
        )
        return replace(self, gains=parts.keep(self.at_stake(weighted)), standard_error=error)


def under(actions: Integers, amounts: ArrayLike) -> Floats:
    """Each row's amount for its action, or 0 for control. `amounts` is by row, or by row and offer."""
    by_offer = np.reshape(amounts, (len(actions), -1))
    offers = np.clip(actions - 1, 0, by_offer.shape[1] - 1)
    return np.asarray(by_offer[np.arange(len(actions)), offers] * (actions > 0))


def only(rows: Booleans, gains: Floats) -> Floats:
    """The gains of any number of offers, with zeros outside the rows."""
    return np.asarray((gains.T * rows).T)


def train(
    rows: Experiment | Partitions,
    whole: BaseExperiment,
    options: SearchOptions,
    *,
    keep_screened: bool = True,
) -> Training:
    """Build candidate clauses, gains and limits from the training `rows` of `whole`, and no other outcome.

    Without `keep_screened`, clauses that screening rejects are dropped to save memory, if no option needs
    them.
    """
    parts = rows if isinstance(rows, Partitions) else Partitions(rows)
    sample, vocabulary = parts.experiment.sample, vocabulary_of(whole.sample, options)
    whole_pool = pool = candidates_of(sample, whole, options, vocabulary)
    vocabulary = nodes.Document(vocabulary.statements + pool.readings)
    scorer = Scorer(parts.experiment, options.scores, seed=options.seed)
    scores, allowed = parts.map(scorer, parts.rows), parts.map(partial(allowed_rows, vocabulary), parts.rows)
    share = parts.keep(parts.map(lambda rows, allowed: rows.weights * allowed, parts.rows, allowed))
    unbiased = parts.keep(parts.map(lambda allowed, scores: only(allowed, scores.gains), allowed, scores))
    limits, evidence = limits_of(options, parts, whole, scores, share), None
    if options.scores == "auto":
        evidence = tuple(_evidence(parts, parts.rows, scores, arm) for arm in range(1, sample.offers + 1))
        sampled = [parts.on_sample(offer) for offer in evidence]  # That fixes their statistics.
        pool, lines = (
            screened_for_denoising(pool, sampled),
            [line for own in sampled for line in lines_of(own)],
        )
    else:
        pool, lines = screened(pool, gains := parts.on_sample(unbiased)), unweighted_lines(gains)
    pool = with_levels(pool, lines, sample, vocabulary)
    if not (keep_screened or options.bootstrap or options.complexity):
        whole_pool = whole_pool.take(())

    training = Training(
        parts=parts,
        scorer=scorer,
        vocabulary=vocabulary,
        wording=Wording(whole, vocabulary, pool.places),
        allowed=parts.on_sample(allowed),
        scores=scorer(sample),
        whole_pool=whole_pool,
        pool=pool,
        optimizer=parts.optimizer(pool, vocabulary, options),
        share=share,
        unbiased=unbiased,
        gains=unbiased,
        second=SecondOutcomes(parts.experiment, options.scores, options.seed),
        limits=limits,
        evidence=evidence,
    )
    if evidence is None:
        return _guarded(training, allowed)
    trends = parts.map(partial(trend_values, list(pool.ordered_cuts.values())), training.bits, share)
    training = _guarded(replace(training, trends=trends).denoised(), allowed)
    if options.bins == "paper":
        return training
    grown = pool
    for line in np.atleast_2d(parts.on_sample(training.gains).T):
        grown = with_compounds(grown, line, sample, vocabulary)
    if grown is pool:
        return training
    return replace(training, pool=grown, optimizer=parts.optimizer(grown, vocabulary, options))


def _guarded(training: Training, allowed: Spread) -> Training:
    """The training rows with a limit for each guardrail. Its outcome is denoised if profit is."""
    parts, limits = training.parts, []
    for name, scorer in training.second.scorers.items():
        rows = parts.map(methodcaller("measuring", name), parts.rows)
        scores = parts.map(scorer, rows)
        rises = parts.keep(parts.map(lambda allowed, scores: only(allowed, scores.gains), allowed, scores))
        if training.evidence is not None:
            evidence = tuple(
                _evidence(parts, rows, scores, arm) for arm in range(1, training.rows.offers + 1)
            )
            for offer in evidence:
                parts.on_sample(offer)
            rises = replace(training, evidence=evidence, unbiased=rises).denoised().gains
        weight, sample = parts.experiment.sizes.weight, training.rows
        if training.scores.method == "ipw" and sample.files is not None and sample.design.has_gaps:
            # A row with no chance of an offer has a weighted score of 0, as if the offer did it no harm.
            counted = sample.files == fullest_file(sample, training.allowed)
            rises, weight = parts.keep(parts.map(partial(only, counted), rises)), sample.weights @ counted
        most = training.second.limits[name].most * weight
        limits.append(Limit(f"the {option('guardrail')} on {name}", rises, high=most))
    return replace(training, limits=(*training.limits, *limits), guardrails=tuple(limits))


def fullest_file(rows: Experiment, allowed: Booleans) -> int:
    """The pooled file with the smallest share of `allowed` rows that had no chance of some arm."""
    assert rows.files is not None
    gaps = allowed & (rows.chances == 0).any(axis=0)
    return int((np.bincount(rows.files, gaps) / np.bincount(rows.files)).argmin())


def candidates_of(
    rows: Experiment, whole: BaseExperiment, options: SearchOptions, vocabulary: nodes.Document
) -> Pool:
    """Build the candidate clauses from the rows' features alone, without looking at an outcome."""
    bins = _DENOISED_BINS if options.bins == options.scores == "auto" else options.bins
    return build_pool(rows, whole, bins, vocabulary)


def vocabulary_of(experiment: Experiment, options: SearchOptions) -> nodes.Document:
    """The statements that every found policy carries: the missing-value codes, and the user's own."""
    if experiment.offers > 1 and "nothing" in map(fold, experiment.actions[1:]):
        raise ExperimentError(
            f'A policy cannot send an arm named "nothing". Rename it, or make it the {option("control")}.'
        )
    codes = tuple(nodes.Treat(code) for code in experiment.missing)
    vocabulary = nodes.Document(codes + options.read_vocabulary().statements)
    return experiment.events.with_statements(vocabulary) if experiment.events else vocabulary


def with_vocabulary(experiment: _Rows, options: SearchOptions) -> _Rows:
    """The experiment with its values from events as the user's vocabulary, template or policy has them."""
    sentences = options.given.sentences if options.given else ()
    document = nodes.Document((*sentences, *vocabulary_of(experiment.sample, options).statements))
    return experiment.reading(document, searching=True)


def allowed_rows(vocabulary: nodes.Document, rows: Experiment) -> Booleans:
    """The rows that no `Never` rule of the vocabulary excludes."""
    return np.asarray(decide(_policy(nodes.Target(nodes.Constant(True)), vocabulary), rows))


def decide(policy: Policy, rows: Experiment) -> Any:
    """Whether the policy targets each of the rows, as of the experiment's date."""
    return policy.mask(rows.table, as_of=rows.as_of)


def _policy(sentence: nodes.Sentence, vocabulary: nodes.Document) -> Policy:
    return Policy(reword(nodes.Document((sentence,)), vocabulary))


def _evidence(parts: Partitions, rows: Spread, scores: Spread, arm: int) -> Spread:
    """One offer's gains, split for denoising. Its rows and the control's count, but all get predictions."""
    fixed = Statistics()

    def read(rows: Experiment, scores: Scores) -> Evidence:
        if rows.offers == 1:
            evidence = read_evidence(rows, scores, fixed)
            return evidence.only(rows.is_drawn) if rows.design.settled else evidence
        return read_evidence(rows.versus(arm), scores.versus(rows, arm), fixed).only(rows.compared(arm))

    return parts.keep(parts.map(read, rows, scores))
