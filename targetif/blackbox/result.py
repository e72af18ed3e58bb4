"""What a comparison gives back. Every figure is per customer, on the holdout unless it says otherwise."""

from dataclasses import asdict, astuple, dataclass, field
from typing import Any, Literal

from numpy.typing import NDArray

from targetif.blackbox.compliance import Compliance
from targetif.blackbox.lineup import BLANKET, SENTENCE, TREE
from targetif.blackbox.projection import Projection
from targetif.experiment import Estimate, PolicyValue
from targetif.policy import Policy
from targetif.search.result import SearchResult


@dataclass(frozen=True)
class Model:
    """One row of the paper's Table 1."""

    name: str
    kind: Literal["black box", "sentence", "tree", "blanket"]
    holdout: PolicyValue
    training: PolicyValue
    gain_over_sentence: Estimate
    decisions: NDArray[Any] = field(repr=False, compare=False)
    """For every row of the experiment: yes or no or, with several offers, the arm's number."""
    validation: float | None = None
    """A black box's gain over targeting no one on the validation rows, which is what chooses the best."""
    policy: Policy | None = None

    def to_dict(self) -> dict[str, Any]:
        return self.holdout.to_dict() | {
            "kind": self.kind,
            "gain_over_sentence": self.gain_over_sentence.to_dict(),
            "training_value": self.training.value.estimate,
            "validation_gain": self.validation,
            "sentence": self.policy and self.policy.sentence,
        }


@dataclass(frozen=True)
class Cost(Estimate):
    """What the best black box gains over a sentence, with a paired interval. It may be negative."""

    black_box: str
    percent: Estimate | None
    """Of the black box's value; `None` if that value cannot be told from zero."""
    kept: float | None
    """The sentence's share of the black box's gain over the better blanket policy; `None` if it has none."""

    @classmethod
    def of(cls, difference: Estimate, name: str, black_box: PolicyValue) -> "Cost":
        value, gain = black_box.value, black_box.over_blanket[1].estimate
        figures = (difference.estimate, difference.low, difference.high)
        clear = value.low > 0 or value.high < 0
        percent = Estimate(*(100 * it / abs(value.estimate) for it in figures)) if clear else None
        return cls(*figures, name, percent, 1 - difference.estimate / gain if gain > 0 else None)

    def percent_figures(self) -> list[str]:
        return [] if self.percent is None else [f"{it:z.1f}%" for it in astuple(self.percent)]


@dataclass(frozen=True)
class Overlap:
    """The paper's Table 2: how many held-out customers the sentence and the best black box each target."""

    both: int
    only_sentence: int
    only_black_box: int
    neither: int
    other_offer: int = 0
    """Of `both`, those who get different offers."""

    @property
    def agreement(self) -> float:
        rows = self.both + self.only_sentence + self.only_black_box + self.neither
        return (self.both - self.other_offer + self.neither) / rows

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"agreement": self.agreement}


@dataclass(frozen=True)
class Length:
    """The best sentence found of at most so many clauses. In-sample figures are on all the training rows."""

    most_clauses: int
    policy: Policy
    training: PolicyValue
    holdout: PolicyValue
    training_cost: float
    cost: Cost

    def to_dict(self) -> dict[str, Any]:
        return {
            "most_clauses": self.most_clauses,
            "clauses": self.policy.clauses,
            "sentence": self.policy.sentence,
            "training": {"value": self.training.value.estimate, "cost_of_explanation": self.training_cost},
            "holdout": self.holdout.to_dict(),
            "cost_of_explanation": self.cost.to_dict(),
        }


@dataclass(frozen=True)
class ExPost:
    """The sentence that imitates the best black box, and how it fares against the direct one."""

    projection: Projection
    chosen: Length
    gain_over_direct: Estimate
    lengths: tuple[Length, ...]
    imitated_share: float
    """The share that the imitated decisions target."""
    halved: bool
    """Whether they came from fitting the black box again, to half of the training rows."""
    holdout_agreement: float
    """The share of held-out rows that the sentence and the best black box treat alike."""

    @property
    def policy(self) -> Policy:
        return self.projection.policy

    def summary(self) -> list[str]:
        it, gain = self.projection, self.gain_over_direct
        halved = (
            f" as half of the training rows give it, when it targets {self.imitated_share:.1%}" * self.halved
        )
        side = (
            "reliably better"
            if gain.low > 0
            else "reliably worse"
            if gain.high < 0
            else "no clear difference"
        )
        judged = (
            "It targets the same customers as the direct sentence"
            if gain.low == gain.high == 0
            else f"Its cost of explanation is {self.chosen.cost}, and its gain over the direct sentence is "
            f"{gain}: {side}"
        )
        lines = [
            f"The ex post sentence imitates the {self.chosen.cost.black_box}{halved}. On the holdout it "
            f"agrees with that model on {self.holdout_agreement:.1%} of customers. {judged}."
        ]
        if it.bootstrap is not None:
            loss = f" Its loss against the black box's decisions is {it.loss_bounds}." * bool(it.loss_bounds)
            lines.append(f"{it.bootstrap}{loss}")
        return lines

    def to_dict(self) -> dict[str, Any]:
        it = self.projection
        return self.chosen.to_dict() | {
            "policy": it.policy.to_english(),
            "gain_over_direct": self.gain_over_direct.to_dict(),
            "imitated_share": self.imitated_share,
            "halved": self.halved,
            "holdout_agreement": self.holdout_agreement,
            "agreement": it.agreement,
            "loss": it.loss,
            "loss_bounds": it.loss_bounds and it.loss_bounds.to_dict(),
            "proven_optimal": it.proven_optimal,
            "bootstrap": it.bootstrap and it.bootstrap.to_dict(),
            "lengths": [length.to_dict() for length in self.lengths],
        }


@dataclass(frozen=True, repr=False)
class Comparison:
    search: SearchResult
    models: dict[str, Model]
    """By name, from the best on the holdout down."""
    failures: dict[str, str]
    """What went wrong, for each model that is not among the `models`."""
    cost_of_explanation: Cost
    overlap: Overlap
    lengths: tuple[Length, ...]
    """The direct sentence at one to ten clauses."""
    ex_post: ExPost | None
    compliance: Compliance | None
    notes: tuple[str, ...]
    options: dict[str, Any]
    libraries: tuple[str, ...]

    @property
    def policy(self) -> Policy:
        return self.search.policy

    @property
    def tree(self) -> Policy | None:
        """The Policy Tree, unless it failed."""
        return self.models[TREE].policy if TREE in self.models else None

    @property
    def trees(self) -> dict[str, Policy]:
        return {name: it.policy for name, it in self.models.items() if it.kind == "tree" and it.policy}

    @property
    def best(self) -> Model:
        """The black box that did best on the validation rows."""
        return self.models[self.cost_of_explanation.black_box]

    @property
    def alike(self) -> bool:
        """Whether the sentence and the best black box target the same held-out customers."""
        return self.overlap.agreement == 1

    @property
    def verdict(self) -> str:
        cost, unit = self.cost_of_explanation, self.best.holdout.unit
        box = f"the best black box ({cost.black_box})"
        if self.alike:
            return f"The sentence costs nothing: it targets the same held-out customers as {box}."
        if cost.low > 0:
            finding = f"The sentence does reliably worse than {box}."
        elif cost.high < 0:
            finding = f"The cost is negative: the sentence does reliably better than {box}."
        else:
            lead = "The sentence came out ahead, but the" if cost.estimate < 0 else "The"
            finding = (
                f"{lead} experiment cannot tell {'it' if cost.estimate < 0 else 'the sentence'} from {box}."
            )
        share = (
            ", or {} ({} to {}) of that model's value".format(*cost.percent_figures()) if cost.percent else ""
        )
        return f"{finding} Using the sentence costs {cost} per customer, in {unit}{share}."

    @property
    def retention(self) -> str:
        """How much of what the black box adds to the better blanket policy is left."""
        kept, (blanket, gain) = self.cost_of_explanation.kept, self.best.holdout.over_blanket
        if kept is None:
            return f"The black box gains nothing over {blanket}, so there is no gain to keep."
        if gain.low <= 0:
            return f"The black box itself shows no reliable gain over {blanket}, at {gain}."
        if self.alike:
            return f"Both gain {gain} per customer over {blanket}."
        share = "none" if kept <= 0 else "all" if kept >= 1 else f"{kept:.0%}"
        return f"The sentence keeps {share} of the black box's gain over {blanket}, which is {gain}."

    def title(self, model: Model) -> str:
        """The model's name in plain words, marked if it is the best black box."""
        offer = model.holdout.best_offer
        plain = {
            self.best.name: f"{model.name} (best)",
            SENTENCE: "The sentence",
            BLANKET: "Everyone" if offer is None else f'"{offer}" for all',
        }
        return plain.get(model.name, model.name)

    def __repr__(self) -> str:
        models = [
            f"  {self.title(it)}: {it.holdout.value}, targets {it.holdout.share:.1%}"
            for it in self.models.values()
        ]
        lines = [self.policy.sentence, "Value per held-out customer:", *models, self.verdict, self.retention]
        lines += map(str, self.search.protected)
        if self.ex_post:
            lines += [self.ex_post.policy.sentence, *self.ex_post.summary()]
        return "\n".join([*lines, *([str(self.compliance)] if self.compliance else []), *self.notes])

    def to_dict(self) -> dict[str, Any]:
        return {
            "policy": self.policy.to_english(),
            "sentence": self.policy.sentence,
            "models": {name: model.to_dict() for name, model in self.models.items()},
            "failures": self.failures,
            "best_black_box": self.best.name,
            "cost_of_explanation": self.cost_of_explanation.to_dict(),
            "verdict": self.verdict,
            "overlap": self.overlap.to_dict(),
            "lengths": [length.to_dict() for length in self.lengths],
            **({"ex_post": self.ex_post.to_dict()} if self.ex_post else {}),
            **({"compliance": self.compliance.to_dict()} if self.compliance else {}),
            "search": self.search.to_dict(),
            "notes": list(self.notes),
        }
