"""The result of `find_policy`: the policy, what it earns, its runners-up, and how all that is laid out."""

import difflib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from targetif.analysis.diff.difference import Difference
from targetif.experiment import Estimate, GroupRate, PolicyValue
from targetif.experiment.inference.group_rates import rate_blocks
from targetif.experiment.inference.guardrails import Guardrail, guardrail_blocks
from targetif.experiment.inference.lift import Lift, lift_blocks
from targetif.experiment.inference.policy_value import policy_quote
from targetif.grammar import nodes
from targetif.layout import Block, Detail, Displayable, Heading, Notes, Private, Quote, TextTable, Verbatim
from targetif.option_names import option
from targetif.policy import Policy
from targetif.search.assessment.complexity import Complexity
from targetif.search.assessment.resampling import Bootstrap, Stability
from targetif.search.wording.starter import starter_vocabulary

# An alternative that keeps less of the gain than this is no runner-up.
_NEAR_BEST = 0.5


@dataclass(frozen=True)
class PathPoint:
    """The best policy found at one length or cap on the share treated. Its `training` value is optimistic."""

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
    """The best sentence found that does not read `without`, one of the chosen sentence's columns."""

    policy: Policy
    without: str
    kept: float
    """Its share of what the chosen sentence adds to the better blanket policy, in searched gains."""
    holdout: PolicyValue | None

    def quote(self) -> Quote:
        gained = f" On the holdout it gains {_gain(self.holdout)}." if self.holdout else ""
        label = f"Without {self.without}, {self.kept:.0%} of the expected benefit is left.{gained}"
        return Quote(self.policy.sentence, label, minor=True)

    def to_dict(self) -> dict[str, Any]:
        return {
            "sentence": self.policy.sentence,
            "policy": self.policy.to_english(),
            "without": self.without,
            "kept": self.kept,
            "holdout": self.holdout and self.holdout.to_dict(),
        }


@dataclass(frozen=True)
class Revision:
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


@dataclass(frozen=True)
class SearchResult(Displayable):
    """The best policy that a search found, what it earns on held-out rows, and whether it is proven best."""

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
    change: Revision | None
    protected: tuple[GroupRate, ...]
    notes: tuple[str, ...]
    options: dict[str, Any]
    """The keywords that the search was given, and its seed."""
    source: tuple[object, ...]
    """The `identity` of the experiment that was searched."""
    outcome: str = ""
    lift: tuple[Lift, ...] = ()
    guardrails: tuple[Guardrail, ...] = ()
    """The name of the outcome; and on the holdout, the lift in it and whether each guardrail holds."""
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
    def starter_vocabulary(self) -> str:
        """Words for the sentence's columns, as the text of a vocabulary to edit; none if one was given."""
        has_words = self.options.get("vocabulary") or self.policy.document.all(nodes.Define)
        return "" if has_words else starter_vocabulary(self.policy.document)

    @property
    def proof(self) -> str:
        """A sentence for the user on whether the policy is proven optimal, and among which sentences."""
        if self.proven_optimal:
            return f"Proven optimal among {self.searched}."
        if self.method == "exact":
            gap = self.upper_bound - self.objective
            return f"Stopped early, within {gap:.3g} a customer of the best of {self.searched}."
        return f"Found by {self.method} search, and not proven optimal, among {self.searched}."

    def blocks(self) -> Iterator[Block]:
        held, offers = self.holdout, self.path[0].training.best_offer
        yield policy_quote(self.policy, held, guardrails=self.guardrails)
        yield from held.total_blocks() if held else ()
        if held is None:
            yield f"It targets {self.share:.1%} of the rows. None were held out, so no profit is claimed."
        yield Heading("Against targeting everyone or no one")
        if held:
            yield from (held.reach("held-out rows"), held.table())
        everyone = "the experiment's mix of offers" if offers else "targeting everyone"
        blanket = f"On all rows, {everyone} gains {self.average_gain} over targeting no one."
        blanket = blanket if self.average_gain.is_known else ""
        yield f"{held.verdict}\n{blanket}".strip() if held and held.reliable else blanket
        if held:
            yield held.unknowns()
            yield from (*guardrail_blocks(self.guardrails), *lift_blocks(self.lift, self.outcome, held.unit))
        yield from self.frontier_blocks()
        yield Heading("Shorter and longer sentences")
        if len(self.path) > 1:
            yield "Gain over targeting no one, by length. The training rows flatter a sentence."
            yield Detail(["Figures are per customer. The range in brackets is a 95% interval."])
            lengths = [str(point.policy.clauses) for point in self.path]
            yield _path_table(self.path, {"Clauses": lengths, "Targeted": _shares(self.path)})
        yield Heading("If a column could not be used")
        if self.alternatives:
            yield Detail(["The benefit is the gain over the better blanket policy, on the training rows."])
        for other in self.alternatives:
            yield other.quote() if other.kept >= _NEAR_BEST else Detail([other.quote()])
        yield from self.optional_blocks()
        if starter := self.starter_vocabulary:
            yield Heading("In your own words")
            yield f"For a sentence in your own words, edit these lines into a {option('vocabulary')} file."
            yield Verbatim(starter.rstrip())
        yield from (Heading("Notes"), Notes([self.proof, *self.notes]))

    def frontier_blocks(self) -> Iterator[Block]:
        yield Heading("Targeting fewer or more")
        if self.frontier:
            yield "Gain over targeting no one, per customer, by the share treated."
            yield Detail(["Each is the best sentence found under a cap on the share, with 95% intervals."])
            columns = {"Targeted": _shares(self.frontier)}
            if any(point.training.spend for point in self.frontier):
                columns["Spend"] = [f"{point.training.spend:.3g}" for point in self.frontier]
            yield _path_table(self.frontier, columns)

    def optional_blocks(self) -> Iterator[Block]:
        """Any output sections on edits, the bootstrap, stability, complexity and protected groups."""
        if change := self.change:
            yield Heading("Against the original policy")
            yield Detail([policy_quote(change.original, label="The original")])
            # The difference names rows by their numbers.
            yield Private([str(change)], instead=[change.verdict])
        yield from (Heading("How firm the sentence is"), str(self.bootstrap or ""))
        if self.stability:
            yield from self.stability.blocks()
        if self.complexity:
            yield from (Heading("Complexity"), *self.complexity.blocks())
        yield from rate_blocks(self.protected)

    def __repr__(self) -> str:
        return f"<SearchResult: {self.sentence} {self.holdout.verdict if self.holdout else 'No holdout.'}>"

    def to_dict(self) -> dict[str, Any]:
        return {
            "policy": self.policy.to_english(),
            "sentence": self.sentence,
            "clauses": self.clauses,
            "share": self.share,
            "holdout": self.holdout and self.holdout.to_dict(),
            "average_gain": self.average_gain.to_dict(),
            "lift": [one.to_dict() for one in self.lift],
            "guardrails": [one.to_dict() for one in self.guardrails],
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
            "alternatives": [other.to_dict() for other in self.alternatives],
            "protected": [rate.to_dict() for rate in self.protected],
            "bootstrap": self.bootstrap and self.bootstrap.to_dict(),
            "stability": self.stability and self.stability.to_dict(),
            "starter_vocabulary": self.starter_vocabulary,
            "notes": list(self.notes),
        }


def _gain(value: PolicyValue) -> str:
    return str(value.gain_over_nobody) if value.share else "0"


def _shares(points: Sequence[PathPoint]) -> list[str]:
    return [f"{point.training.share:.1%}" for point in points]


def _path_table(points: Sequence[PathPoint], columns: dict[str, list[str]]) -> TextTable:
    """A table of policies: the first of `columns`, the sentence, the other columns, and then the gains."""
    columns = columns | {"Gain in training": [_gain(point.training) for point in points]}
    if held := [_gain(point.holdout) for point in points if point.holdout]:
        columns["Gain on the holdout"] = held
    rows = [
        [f"{name} (chosen)" if point.chosen else name, point.policy.sentence, *cells]
        for point, name, *cells in zip(points, *columns.values(), strict=True)
    ]
    first, *others = columns
    chosen = [place for place, point in enumerate(points) if point.chosen]
    return TextTable([first, "Sentence", *others], rows, labels=2, marked=chosen, wide=1)
