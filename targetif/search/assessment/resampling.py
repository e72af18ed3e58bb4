"""Inference by resampling the training rows. Clusters are drawn whole."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from math import comb, log
from typing import Any

import numpy as np
from scipy.special import ndtri_exp

from targetif.compiler.sentence_shapes import Operator, checked_operators, described
from targetif.compiler.vc_bounds import class_size
from targetif.errors import UsageError
from targetif.experiment import Estimate, Experiment, actions_taken, assign_folds
from targetif.experiment.inference.intervals import LEVEL
from targetif.grammar import nodes
from targetif.grammar.printer import print_condition
from targetif.layout import Block, Displayable, TextTable
from targetif.numeric import Floats, Integers
from targetif.option_names import option
from targetif.policy import Policy
from targetif.progress import listening, stage
from targetif.search.candidates.levels import LARGEST_GROUP, with_every_level
from targetif.search.optimizer.driver import MOST_CANDIDATES, Optimizer
from targetif.search.optimizer.sentence import Plan
from targetif.search.options import SearchOptions
from targetif.search.partitions import arranged
from targetif.search.selection import PLAIN, choose
from targetif.search.training import Training, decide

_BOOTSTRAP_STREAM, _STABILITY_STREAM = 2, 3
_CLAUSES, _MOST_ADDED = 3, 600
_MOST_CHOICES = 8


@dataclass(frozen=True)
class Bootstrap:
    """Gains on the training rows, with 95% bounds that hold for every searchable sentence at once.

    So they hold for the chosen one, although the same rows chose it. The `least_` fields are one-sided.
    `draws` is 0 if a union bound was used instead, for a sentence too long or complex to bootstrap.
    """

    draws: int
    gain_over_nobody: Estimate
    gain_over_everyone: Estimate
    least_gain_over_nobody: float
    least_gain_over_everyone: float
    covered: str
    """The class of sentences for which the bounds hold."""

    def __str__(self) -> str:
        union = "The bootstrap does not cover this sentence. By a wider union bound"
        method = f"Bootstrap, {self.draws:,} draws" if self.draws else union
        return (
            f"{method}, over all {self.covered}: on the training rows it gains "
            f"{self.gain_over_nobody} over targeting no one and {self.gain_over_everyone} over everyone."
        )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def bootstrap(
    training: Training, plan: Plan, options: SearchOptions, announce: Callable[[str], None]
) -> Bootstrap:
    """Bound `plan`'s unbiased gain by bootstrapping the worst error of any sentence (Kitagawa, Tetenov)."""
    rows, draws = training.rows, options.bootstrap
    gains, targeted = training.scores.gains / rows.weights.sum(), decide(training.policy(plan), rows)
    if (drawn := drawn_class(training, plan, options)) is None:
        far = union_reach(training, options, gains)
        inside, outside = map(float, gains @ np.transpose([targeted, ~targeted]))
        wide = [Estimate(gain, gain - far, gain + far) for gain in (inside, 0.0 - outside)]
        return Bootstrap(
            0,
            wide[0],
            wide[1],
            wide[0].low,
            wide[1].low,
            f"sentences of {described(options.most_clauses, drawn_operators(options))}",
        )
    optimizer, clauses = drawn
    seconds = draws * optimizer.seconds(clauses)
    announce(f"The bootstrap's {draws:,} searches will take about {duration(seconds)}.")
    totals = []

    def errors() -> Iterator[Floats]:
        for extra in extra_copies(rows, draws, [options.seed, _BOOTSTRAP_STREAM]):
            error = extra * gains
            totals.append((error @ training.allowed, error.sum()))
            yield error * training.allowed

    highest = optimizer.maxima(errors(), clauses, drawn_operators(options))
    allowed, everyone = np.transpose(totals)
    lowest = allowed - highest

    def bounds(estimate: float, shift: Floats | float) -> tuple[Estimate, float]:
        both = np.maximum(highest - shift, shift - lowest)
        reach, one_sided = np.quantile([both, highest - shift], LEVEL, axis=1, method="higher").tolist()
        return Estimate(estimate, estimate - reach, estimate + reach), estimate - one_sided

    over_nobody, least_over_nobody = bounds(float(gains @ targeted), 0.0)
    over_everyone, least_over_everyone = bounds(0.0 - float(gains @ ~targeted), everyone)
    covered = f"sentences of {described(clauses, drawn_operators(options))}"
    return Bootstrap(draws, over_nobody, over_everyone, least_over_nobody, least_over_everyone, covered)


def drawn_operators(options: SearchOptions) -> tuple[Operator, ...]:
    """The search's operators with "and" and "or". They make complements, so one search gives both ends."""
    return checked_operators((*PLAIN, *options.joins))


def drawn_class(training: Training, plan: Plan, options: SearchOptions) -> tuple[Optimizer, int] | None:
    """The candidates and the most clauses that the bootstrap searches, unless `plan` is not of that class.

    No outcome chose the candidates. If the plan has a level or a cut that one picked, all such are added.
    """
    pool, clauses = training.whole_pool, min(max(options.most_clauses, 1), _CLAUSES)
    used = {training.pool.candidates[step.clause] for step in plan.steps}
    if plan.clauses <= clauses and not used <= set(pool.candidates):
        pool = with_every_level(pool, training.rows, training.vocabulary, len(pool) + _MOST_ADDED)
    if plan.clauses > clauses or not used <= set(pool.candidates):
        return None
    if len(pool) > MOST_CANDIDATES:
        raise UsageError(
            f"{option('bootstrap')} must search all {len(pool):,} candidate clauses, and the limit is "
            f"{MOST_CANDIDATES:,}. Name fewer columns with {option('features')}."
        )
    return training.optimizer if pool is training.pool else arranged(pool, options), clauses


def union_reach(training: Training, options: SearchOptions, terms: Floats) -> float:
    """A 95% union bound on the error in any sentence's sum of per-row `terms`, ranges and groups included."""
    pool = training.whole_pool
    sizes = [*map(len, pool.places.values()), *(levels.values for levels in pool.categorical.values())]
    candidates = sum(2 * comb(size, count) for size in sizes for count in range(1, LARGEST_GROUP + 1))
    sentences = class_size(candidates, options.most_clauses, drawn_operators(options)).sentences
    clusters = training.rows.clusters
    if clusters is not None:  # A sentence may take any part of a cluster.
        terms = np.maximum(np.bincount(clusters, terms.clip(0)), np.bincount(clusters, (-terms).clip(0)))
    return float(-ndtri_exp(log((1 - LEVEL) / 4) - log(sentences)) * np.linalg.norm(terms))


def extra_copies(rows: Experiment, draws: int, seed: list[int]) -> Iterator[Integers]:
    """For each bootstrap draw, how many times each row was drawn, less one."""
    units = np.arange(len(rows)) if rows.clusters is None else np.unique_inverse(rows.clusters)[1]
    count, random = int(units.max()) + 1, np.random.default_rng(seed)
    with stage("Bootstrapping", draws) as advance:
        for _ in range(draws):
            yield (np.bincount(random.integers(count, size=count), minlength=count) - 1)[units]
            advance(1)


def duration(seconds: float) -> str:
    """A rough time in words, such as "5 minutes"."""
    size, unit = (3600, "hours") if seconds > 7200 else (60, "minutes") if seconds > 120 else (1, "seconds")
    return f"{max(seconds / size, 2):,.0f} {unit}"


@dataclass(frozen=True)
class Stability(Displayable):
    """How often each column and clause was chosen in `draws` searches on halves of the training rows."""

    draws: int
    columns: dict[str, float]
    clauses: dict[str, float]
    blanket: float
    """The share that chose everyone or no one."""
    agreement: float
    """The mean share of customers whom a half's sentence and the chosen one treat alike."""

    def blocks(self) -> Iterator[Block]:
        yield (
            f"{self.draws:,} searches on random halves of the training rows agreed with the policy on "
            f"{self.agreement:.0%} of customers; {self.blanket:.0%} of them chose everyone or no one."
        )
        for heading, shares in (("Column", self.columns), ("Clause", self.clauses)):
            rows = [(name, f"{share:.0%}") for name, share in shares.items()]
            rest = ", ".join(map(" ".join, rows[_MOST_CHOICES:])) if shares is self.columns else ""
            yield TextTable([heading, "Chosen"], rows[:_MOST_CHOICES], caption=rest and f"Also: {rest}.")

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def stability(training: Training, policy: Policy, options: SearchOptions) -> Stability:
    """Repeat the search on random halves of the rows. A bootstrap's repeats would pass for more evidence."""
    draws, pool, actions = options.stability, training.pool, actions_taken(policy.document, training.rows)
    columns, clauses = Counter[str](), Counter[nodes.Condition]()
    blanket = agreement = 0.0
    seeds = np.random.default_rng([options.seed, _STABILITY_STREAM]).integers(2**31, size=draws)
    with stage("Searching resampled rows", draws) as advance, listening(None):
        for seed in seeds.tolist():
            choice = choose(training.learned_from(assign_folds(training.rows, 2, seed) == 0), options)
            plan = choice.path[choice.clauses] or Plan()
            used = [(pool.candidates[step.clause], step.negated) for step in plan.steps]
            columns.update({candidate.column for candidate, _ in used})
            said = {candidate.fails if negated else candidate.holds for candidate, negated in used}
            clauses.update(set(map(training.wording.condition, said)))
            blanket += not used
            same = plan.arms(training.optimizer.mask) * training.allowed == actions
            agreement += float(np.average(same, weights=training.rows.weights))
            advance(1)

    def shares(counts: dict[str, int]) -> dict[str, float]:
        return {name: counts[name] / draws for name in sorted(counts, key=lambda name: (-counts[name], name))}

    worded = {print_condition(clause): count for clause, count in clauses.items()}
    return Stability(draws, shares(columns), shares(worded), blanket / draws, agreement / draws)
