"""How complex a policy is, and how much room its class of sentences has to fit noise."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import date
from typing import Any

import numpy as np

from targetif.compiler.complexity import class_size, tree_depth, vc_bounds
from targetif.errors import DataError, UsageError
from targetif.experiment.features import Names, choose_features, match
from targetif.grammar import walk
from targetif.policy import Policy
from targetif.progress import listening, stage
from targetif.runtime.column import EPOCH
from targetif.runtime.mask import condition_mask
from targetif.runtime.table import as_table
from targetif.search.candidates import column_candidates
from targetif.search.optimizer import LONGEST_SENTENCE, QUICK_SECONDS, Optimizer
from targetif.search.optimizer.bits import pack
from targetif.search.optimizer.sentence import OPERATORS, Operator, checked_operators
from targetif.words import counted

DRAWS = 20
_LARGEST_WRITTEN_BITS = 1000


@dataclass(frozen=True)
class Rademacher:
    """The mean over draws of the most that a sentence earns, per row, from random gains of +1 or -1."""

    estimate: float
    standard_error: float
    draws: int
    rows: int
    exact: bool
    """Whether every draw was searched exactly. If not, the true figure may be higher."""

    def __str__(self) -> str:
        return (
            f"{'' if self.exact else 'at least '}{self.estimate:.3g} "
            f"(standard error {self.standard_error:.1g}; "
            f"{self.draws:,} draws on {counted(self.rows, 'row')})"
        )


@dataclass(frozen=True, repr=False)
class Complexity:
    """A policy, and the left-to-right sentences of at most `class_clauses` of `candidates` clauses.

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

    def __repr__(self) -> str:
        count = f"{self.sentences:,}" if self.sentences < 10**18 else f"10^{math.log10(self.sentences):.1f}"
        lines = [
            f"The policy has {counted(self.clauses, 'clause')}, and its tree has depth {self.tree_depth}.",
            f"Sentences of up to {counted(self.class_clauses, 'clause')} from "
            f"{counted(self.candidates, 'candidate')}, joined by {'/'.join(self.operators)}:",
            f"  Distinct sentences: {'' if self.sentences_exact else 'at most '}{count}",
            f"  VC dimension: {self.vc_low:,} to {self.vc_high:,}",
        ]
        return "\n".join(lines + [f"  Rademacher complexity: {self.rademacher}"] * bool(self.rademacher))

    def to_dict(self) -> dict[str, Any]:
        written = self.sentences if self.sentences.bit_length() <= _LARGEST_WRITTEN_BITS else None
        return asdict(self) | {"sentences": written, "log10_sentences": math.log10(self.sentences)}


def complexity(
    policy: Policy,
    data: object = None,
    *,
    candidates: int | None = None,
    clauses: int | None = None,
    operators: Iterable[str] = tuple(OPERATORS),
    features: Names = None,
    ignore: Names = None,
    as_of: date | None = None,
    draws: int = DRAWS,
    seed: int = 0,
) -> Complexity:
    """Measure a policy and the class of sentences of its length, or of `clauses` clauses.

    With `data`, the candidates are those that a search of that table would make, and Rademacher complexity is
    measured on its rows. Otherwise there are `candidates` of them: by default, the policy's own clauses.
    """
    length = max(policy.clauses, 1) if clauses is None else clauses
    allowed = checked_operators(operators)
    if data is None:
        own = len(set(walk.sentence_clauses(policy.document)))
        return measure(policy, max(own, 1) if candidates is None else candidates, length, allowed, None)
    if candidates is not None:
        raise UsageError("The candidates come from --data, so leave out --candidates.")
    table = as_table(data)
    today = None if as_of is None else as_of.toordinal() - EPOCH
    names = (
        choose_features(table, features, match(ignore, table, "--ignore"), (), today).usable
        if len(table)
        else ()
    )
    found = [it for name in names for it in column_candidates(table.column(name), "auto", as_of, False)]
    if not found:
        raise DataError("The table has no rows, or no column that a sentence could use.")
    bits = np.array([pack(condition_mask(it.holds, table, as_of=as_of)) for it in found])
    optimizer = Optimizer(bits, len(table))
    return measure(policy, len(found), length, allowed, rademacher(optimizer, length, allowed, draws, seed))


def measure(
    policy: Policy, candidates: int, clauses: int, operators: tuple[Operator, ...], fit: Rademacher | None
) -> Complexity:
    size, bounds = class_size(candidates, clauses, operators), vc_bounds(candidates, clauses, operators)
    depth = tree_depth(policy.document)
    return Complexity(policy.clauses, depth, clauses, candidates, operators, *size, *bounds, fit)


def rademacher(
    optimizer: Optimizer, clauses: int, operators: tuple[Operator, ...], draws: int = DRAWS, seed: int = 0
) -> Rademacher:
    """Search random signs as if they were gains: exactly where all the draws are quick, else by the beam."""
    if draws < 2 or seed < 0:
        raise UsageError("Rademacher complexity needs at least 2 draws, and a seed of 0 or more.")
    searched = min(clauses, LONGEST_SENTENCE)
    quick = optimizer.work(searched) * draws <= QUICK_SECONDS
    random, found = np.random.default_rng(seed), []
    with stage("Searching random gains", draws) as advance, listening(None):
        for _ in range(draws):
            signs = random.choice([-1.0, 1.0], optimizer.rows)
            found.append(optimizer.best(signs, searched, "exact" if quick else "beam", operators))
            if quick and not found[-1].proven_optimal:
                raise KeyboardInterrupt
            advance(1)
    values = np.array([it.value for it in found]) / optimizer.rows
    exact = searched == clauses and all(it.proven_optimal for it in found)
    return Rademacher(
        float(values.mean()), float(values.std(ddof=1)) / draws**0.5, draws, optimizer.rows, exact
    )
