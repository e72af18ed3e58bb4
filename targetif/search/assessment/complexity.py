"""How complex a policy is, and how much room its class of sentences has to fit noise."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from targetif.arguments import checks_arguments
from targetif.compiler.as_of import as_of_day
from targetif.compiler.sentence_shapes import CONNECTIVES, Operator, checked_operators, described
from targetif.compiler.vc_bounds import class_size, tree_depth, vc_bounds
from targetif.errors import DataError, UsageError
from targetif.experiment import Experiment, split
from targetif.experiment.design.features import choose_features, matching_columns
from targetif.experiment.options import ExperimentOptions
from targetif.grammar import nodes, walk
from targetif.layout import Block, Displayable
from targetif.option_names import option
from targetif.policy import Policy
from targetif.progress import listening, stage
from targetif.provenance import read_record
from targetif.runtime.mask import condition_mask
from targetif.runtime.moments import has_later_times
from targetif.search.assessment.record import is_whole
from targetif.search.candidates.clauses import column_candidates
from targetif.search.candidates.pool import Pool
from targetif.search.optimizer.bits import pack
from targetif.search.optimizer.driver import QUICK_SECONDS, Optimizer
from targetif.search.optimizer.request import LONGEST_SENTENCE, Method
from targetif.search.options import SearchOptions
from targetif.search.partitions import arranged
from targetif.search.training import candidates_of, vocabulary_of
from targetif.tables.table import Table, as_table
from targetif.words import counted, listed

DRAWS = 20
_LARGEST_WRITTEN_BITS = 1000
_BARRED = ("ignore", "protected", "adjust", "treatment", "outcome")
# The recorded options that decide a search's candidates.
_STEERING = ("clauses", "operators", "bins", "scores", "preset", "holdout", "seed")


@dataclass(frozen=True)
class Rademacher:
    """Rademacher complexity: the best sentence's gain per row, averaged over draws of +1/-1 gains."""

    estimate: float
    standard_error: float
    draws: int
    rows: int
    exact: bool
    """Whether every draw was searched exactly. If not, the true figure may be higher."""

    def __str__(self) -> str:
        return (
            f"{'' if self.exact else 'at least '}{self.estimate:.3g} (standard error "
            f"{self.standard_error:.1g}; {self.draws:,} draws on {counted(self.rows, 'row')})"
        )


@dataclass(frozen=True, repr=False)
class Complexity(Displayable):
    """The size of a policy, and of its class: sentences of at most `class_clauses` of `candidates` clauses.

    The count and the VC bounds treat the candidates as free of each other. Cuts of one column are not, so
    for them the count and the upper bound are generous, and the lower bound may not be reached.
    """

    clauses: int
    tree_depth: int
    class_clauses: int
    candidates: int
    operators: tuple[Operator, ...]
    sentences: int
    sentences_exact: bool
    vc_low: int
    vc_high: int
    rademacher: Rademacher | None
    columns: tuple[str, ...] = ()

    def __repr__(self) -> str:
        bounds = f"{self.vc_low:,} to {self.vc_high:,}"
        return f"<Complexity: {counted(self.clauses, 'clause')}; VC dimension {bounds}>"

    def blocks(self) -> list[Block]:
        count = f"{self.sentences:,}" if self.sentences < 10**18 else f"10^{math.log10(self.sentences):.1f}"
        lines = [
            f"The policy has {counted(self.clauses, 'clause')}, and its tree has depth {self.tree_depth}.",
            f"Sentences of {described(self.class_clauses, self.operators)}, from "
            f"{counted(self.candidates, 'candidate')}:",
            f"  Distinct sentences: {'' if self.sentences_exact else 'at most '}{count}",
            f"  VC dimension: {self.vc_low:,} to {self.vc_high:,}",
        ]
        if self.rademacher:
            lines.append(f"  Rademacher complexity: {self.rademacher}")
        if self.columns:
            lines.append(f"The candidates read {listed(self.columns, 20)}.")
        return ["\n".join(lines)]

    def to_dict(self) -> dict[str, Any]:
        written = self.sentences if self.sentences.bit_length() <= _LARGEST_WRITTEN_BITS else None
        return asdict(self) | {"sentences": written, "log10_sentences": math.log10(self.sentences)}


@checks_arguments
def complexity(
    policy: Policy,
    data: object = None,
    *,
    candidates: int | None = None,
    clauses: int | None = None,
    operators: Iterable[str] | None = None,
    draws: int = DRAWS,
    seed: int | None = None,
    **keywords: Any,
) -> Complexity:
    """Measure a policy's size, and the count, VC dimension and Rademacher complexity of sentences like it.

    Those sentences are a search's, on the candidates that it fixes before reading an outcome, if `data` is an
    experiment, or a table whose roles `keywords` or the policy's record name.
    Otherwise they have the policy's length, or `clauses`, and
    draw on every usable column of the table or, without data, on `candidates` clauses (by default, the
    policy's own). Rademacher complexity needs data, and is a mean over `draws` sets of random gains.

    >>> policy = targetif.parse("Target a customer if age is above 30 and spend is below 50.")
    >>> targetif.complexity(policy, candidates=10)
    <Complexity: 2 clauses; VC dimension ...>
    """
    length = max(policy.clauses, 1) if clauses is None else clauses
    allowed = checked_operators(_operators_of(policy) if operators is None else operators)
    roles = ExperimentOptions.of(keywords).description
    if data is None:
        if roles:
            raise UsageError(f"{option(next(iter(roles)))} describes a table, so give {option('data')} too.")
        own = len(set(walk.sentence_clauses(policy.document)))
        return _measure(policy, max(own, 1) if candidates is None else candidates, length, allowed, None)
    if candidates is not None:
        raise UsageError(f"The candidates come from {option('data')}, so leave out {option('candidates')}.")
    recorded = read_record(policy.record).get("options", {})
    if not isinstance(data, Experiment):
        data = as_table(data, keywords.get("events"))
        is_worded = "event_time" in recorded and (data.events.given or data.events.home)
        if {recorded.get("treatment"), recorded.get("treatment" if is_worded else "outcome")} <= set(
            data.names
        ):
            described = ExperimentOptions.declared()
            roles = {name: recorded[name] for name in described if is_whole(recorded.get(name))} | roles
        if "treatment" in roles and "outcome" in roles:
            data = Experiment(data, **roles)
    if not isinstance(data, Experiment):
        return _of_table(policy, as_table(data), length, allowed, draws, seed or 0, **roles)
    given: dict[str, Any] = {"clauses": clauses, "operators": operators, "seed": seed}
    steering = {name: recorded[name] for name in _STEERING if name in recorded}
    steering |= {name: value for name, value in given.items() if value is not None}
    options = SearchOptions(**steering).with_preset()
    data = data.reading(policy.document)
    standing = (line for line in policy.document.statements if isinstance(line, nodes.Standing))
    vocabulary = nodes.Document((*vocabulary_of(data, options).statements, *standing))
    pool = candidates_of(split(data, options.holdout, options.seed)[0], data, options, vocabulary)
    return of_search(policy, pool, arranged(pool, options), options, draws)


def _operators_of(policy: Policy) -> Iterator[Operator]:
    """The paper's connectives, and any shape that the policy needs beyond them."""
    yield from CONNECTIVES
    for root in walk.conditions(policy.document.sentence):
        for node in walk.descend(root):
            if isinstance(node, nodes.AtLeast):
                yield "checklist"
            elif (
                isinstance(node, nodes.And | nodes.Or)
                and sum(len(list(walk.clauses(part))) > 1 for part in node.parts) > 1
            ):
                yield "groups"


def of_search(
    policy: Policy, pool: Pool, optimizer: Optimizer, options: SearchOptions, draws: int = DRAWS
) -> Complexity:
    """Measure the complexity of a policy, and of all the sentences that the clauses in `pool` could form."""
    clauses, operators = max(options.most_clauses, 1), options.joins
    fit = rademacher(optimizer, clauses, operators, draws, options.seed)
    return replace(_measure(policy, len(pool), clauses, operators, fit), columns=tuple(pool.places))


def _of_table(
    policy: Policy,
    table: Table,
    clauses: int,
    operators: tuple[Operator, ...],
    draws: int,
    seed: int,
    **roles: Any,
) -> Complexity:
    as_of = None if roles.get("as_of") is None else as_of_day(roles["as_of"])
    barred = [
        name for role in _BARRED for name in matching_columns(roles.pop(role, None), table, option(role))
    ]
    if unused := sorted(set(roles) - {"features", "as_of"}):
        needed = f"{option('treatment')} and {option('outcome')}"
        raise UsageError(f"{option(unused[0])} describes an experiment, so give {needed} too.")
    is_late = None if as_of is None else partial(has_later_times, table, as_of)
    names = choose_features(table, roles.get("features"), barred, (), is_late).usable if len(table) else ()
    found = [new for name in names for new in column_candidates(table.column(name), "auto", as_of, False)]
    if not found:
        raise DataError("The table has no rows, or no column that a sentence could use.")
    bits = np.array([pack(condition_mask(candidate.holds, table, as_of=as_of)) for candidate in found])
    fit = rademacher(Optimizer(bits, len(table)), clauses, operators, draws, seed)
    return replace(_measure(policy, len(found), clauses, operators, fit), columns=tuple(names))


def _measure(
    policy: Policy, candidates: int, clauses: int, operators: tuple[Operator, ...], fit: Rademacher | None
) -> Complexity:
    size, bounds = class_size(candidates, clauses, operators), vc_bounds(candidates, clauses, operators)
    depth = tree_depth(policy.document)
    return Complexity(policy.clauses, depth, clauses, candidates, operators, *size, *bounds, fit)


def rademacher(
    optimizer: Optimizer, clauses: int, operators: tuple[Operator, ...], draws: int = DRAWS, seed: int = 0
) -> Rademacher:
    """Estimate Rademacher complexity by searching random +1/-1 gains: exactly if quick, else by a beam."""
    if draws < 2 or seed < 0:
        raise UsageError("Rademacher complexity needs at least 2 draws, and a seed of 0 or more.")
    searched = min(clauses, LONGEST_SENTENCE)
    quick = optimizer.work(searched) * draws <= (QUICK_SECONDS if searched <= 3 else QUICK_SECONDS / 10)
    method: Method = "exact" if quick else "beam"
    random, found = np.random.default_rng(seed), []
    with stage("Searching random gains", draws) as advance, listening(None):
        for _ in range(draws):
            signs = random.choice([-1.0, 1.0], optimizer.rows)
            found.append(optimizer.best(signs, searched, method, operators, catch_interrupt=False))
            advance(1)
    values = np.array([best.value for best in found]) / optimizer.rows
    exact = searched == clauses and all(best.proven_optimal for best in found)
    error = float(values.std(ddof=1)) / draws**0.5
    return Rademacher(float(values.mean()), error, draws, optimizer.rows, exact)
