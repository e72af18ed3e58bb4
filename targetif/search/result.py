"""What a search gives back."""

import difflib
from dataclasses import dataclass
from typing import Any

from targetif.analysis.difference import Difference
from targetif.experiment import Estimate, GroupRate, PolicyValue
from targetif.policy import Policy
from targetif.search.complexity import Complexity
from targetif.search.resampling import Bootstrap, Stability


@dataclass(frozen=True)
class PathPoint:
    """The best policy found of one length or share. The `training` rows chose it, so they flatter it."""

    policy: Policy
    training: PolicyValue
    holdout: PolicyValue | None
    chosen: bool

    def to_dict(self) -> dict[str, Any]:
        return {
            "clauses": self.policy.clauses,
            "sentence": self.policy.sentence,
            "chosen": self.chosen,
            "share": self.training.share,
            "spend": self.training.spend,
            "training": {
                name: getattr(self.training, name).to_dict()
                for name in ("value", "gain_over_nobody", "gain_over_everyone")
            },
            "holdout": self.holdout and self.holdout.to_dict(),
        }


@dataclass(frozen=True)
class Alternative:
    """The best sentence found that does `without` one of the chosen sentence's columns."""

    policy: Policy
    without: str
    kept: float
    """Its share of what the chosen sentence adds to the better blanket policy, in searched gains."""
    holdout: PolicyValue | None

    def to_dict(self) -> dict[str, Any]:
        return {
            "sentence": self.policy.sentence,
            "policy": self.policy.to_english(),
            "without": self.without,
            "kept": self.kept,
            "holdout": self.holdout and self.holdout.to_dict(),
        }


@dataclass(frozen=True)
class Change:
    """How the policy differs from the one that the search started from."""

    original: Policy
    policy: Policy
    edits: int
    difference: Difference
    gain_over_original: Estimate | None
    """On the holdout, with a paired interval."""

    @property
    def diff(self) -> str:
        old, new = (str(policy).splitlines() for policy in (self.original, self.policy))
        return "\n".join(line for line in difflib.ndiff(old, new) if line.startswith(("-", "+")))

    @property
    def verdict(self) -> str:
        if self.original == self.policy:
            return "No edit was worth making, so the policy stays as it was."
        if (gain := self.gain_over_original) is None:
            return "No rows were held out, so no gain over the original is claimed."
        return f"On the holdout it gains {gain} a customer over the original: {gain.finding}."

    def __str__(self) -> str:
        return "\n".join(filter(None, [self.diff, str(self.difference), self.verdict]))

    def to_dict(self) -> dict[str, Any]:
        return {
            "original": self.original.to_english(),
            "edits": self.edits,
            "diff": self.diff,
            "difference": self.difference.to_dict(),
            "gain_over_original": self.gain_over_original and self.gain_over_original.to_dict(),
        }


@dataclass(frozen=True, repr=False)
class SearchResult:
    policy: Policy
    share: float
    """The share of the training rows that the policy targets."""
    holdout: PolicyValue | None
    """What the policy earns on rows that nothing was fitted to; `None` if none were held out."""
    average_gain: Estimate
    """The gain of targeting everyone over no one. Nothing is chosen in that, so it uses all the rows."""
    proven_optimal: bool
    searched: str
    """The class of sentences, and the gains, that `proven_optimal` speaks of."""
    method: str
    objective: float
    """The searched gain over targeting no one, per training row. It flatters the policy."""
    upper_bound: float
    """No sentence of the searched class has a greater `objective`."""
    training_rows: int
    path: tuple[PathPoint, ...]
    """From no clauses up; a length is left out if it adds nothing to the one before."""
    frontier: tuple[PathPoint, ...]
    """The best policies found under rising caps on the share treated, with the chosen one among them."""
    alternatives: tuple[Alternative, ...]
    change: Change | None
    protected: tuple[GroupRate, ...]
    notes: tuple[str, ...]
    options: dict[str, Any]
    """The keywords that the search was given, and its seed."""
    share_of_optimum: float | None = None
    """Of greedy search: its `objective` over the best that `auto` finds at the allowed length."""
    bootstrap: Bootstrap | None = None
    stability: Stability | None = None
    complexity: Complexity | None = None

    @property
    def sentence(self) -> str:
        return self.policy.sentence

    @property
    def clauses(self) -> int:
        return self.policy.clauses

    @property
    def proof(self) -> str:
        if self.proven_optimal:
            return f"Proven optimal among {self.searched}."
        if self.method == "exact":
            gap = self.upper_bound - self.objective
            return f"Stopped early, within {gap:.3g} a customer of the best of {self.searched}."
        return f"Found by {self.method} search, and not proven optimal, among {self.searched}."

    @property
    def judgement(self) -> str:
        if self.holdout is None:
            return f"It targets {self.share:.1%} of the rows. None were held out, so no profit is claimed."
        return f"On the holdout: {self.holdout}"

    @property
    def blanket(self) -> str:
        everyone = (
            "the experiment's mix of offers" if self.path[0].training.best_offer else "targeting everyone"
        )
        return f"On all rows, {everyone} gains {self.average_gain} over targeting no one."

    def __repr__(self) -> str:
        extras = [
            str(it)
            for it in (
                self.blanket,
                self.change,
                *self.protected,
                self.bootstrap,
                self.stability,
                self.complexity,
            )
            if it
        ]
        lead = [self.sentence, *([self.holdout.verdict] if self.holdout else [])]
        return "\n".join(
            [*lead, self.judgement.removesuffix(f"\n{lead[-1]}"), *extras, self.proof, *self.notes]
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "policy": self.policy.to_english(),
            "sentence": self.sentence,
            "clauses": self.clauses,
            "share": self.share,
            "holdout": self.holdout and self.holdout.to_dict(),
            "average_gain": self.average_gain.to_dict(),
            "proven_optimal": self.proven_optimal,
            "searched": self.searched,
            "method": self.method,
            "objective": self.objective,
            "upper_bound": self.upper_bound,
            "share_of_optimum": self.share_of_optimum,
            "training_rows": self.training_rows,
            "path": [point.to_dict() for point in self.path],
            "frontier": [point.to_dict() for point in self.frontier],
            "change": self.change and self.change.to_dict(),
            "complexity": self.complexity and self.complexity.to_dict(),
            "alternatives": [it.to_dict() for it in self.alternatives],
            "protected": [rate.to_dict() for rate in self.protected],
            "bootstrap": self.bootstrap and self.bootstrap.to_dict(),
            "stability": self.stability and self.stability.to_dict(),
            "notes": list(self.notes),
        }
