"""What an uplift analysis gives back."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

from targetif.experiment import Experiment, GroupRate, PolicyValue
from targetif.files import PathLike
from targetif.numeric import Floats
from targetif.uplift.bridge import Bridge
from targetif.uplift.contenders import Contender
from targetif.uplift.curves import GainCurve
from targetif.uplift.decisions import Decider
from targetif.uplift.dependence import Dependence
from targetif.uplift.explanations import Customer, Importance, Route
from targetif.uplift.groups import Group, Grouping, ProfitPoint
from targetif.uplift.learners import LEARNERS
from targetif.uplift.model import UpliftModel
from targetif.uplift.options import UpliftOptions
from targetif.uplift.output import write_predictions
from targetif.uplift.shapley import Shapley
from targetif.uplift.tuning import Fit


@dataclass(frozen=True, eq=False, repr=False)
class UpliftResult:
    """Everything is measured on `holdout`, except `training_curve` and the fits' training figures."""

    experiment: Experiment
    options: UpliftOptions
    decider: Decider
    holdout: Experiment
    uplift: Floats
    """The prediction for each held-out row, in the outcome's units. More is better, whichever the goal."""
    fit: Fit
    trials: tuple[Fit, ...]
    learners: tuple[Contender, ...]
    curve: GainCurve
    training_curve: GainCurve
    grouping: Grouping
    groups: tuple[Group, ...]
    unconfirmed: Group
    """The customers of any group whose name the holdout does not bear out."""
    predicted_dogs: Group
    """Those whom the model expects the treatment to harm, confirmed or not."""
    deciles: tuple[Group, ...]
    profit: tuple[ProfitPoint, ...]
    value: PolicyValue
    """What giving each customer the arm with the highest predicted gain earns."""
    arm_shares: dict[str, float]
    protected: tuple[GroupRate, ...]
    bridge: Bridge
    shapley: Shapley
    importances: dict[str, tuple[Importance, ...]]
    """For everyone, and for each group that is large enough."""
    customers: tuple[Customer, ...]
    routes: tuple[Route, ...]
    routes_exact: bool
    dependence: tuple[Dependence, ...]
    notes: tuple[str, ...]

    @property
    def model(self) -> UpliftModel:
        return self.decider.model

    @property
    def threshold(self) -> float:
        return self.grouping.threshold

    @property
    def headline(self) -> str:
        """What following the model earns, against the better blanket policy."""
        name, gain = self.value.over_blanket
        if gain.low == gain.high:
            return f"The model does no more than {name}."
        return (
            f"Following the model gains {gain} a customer over {name}, the better blanket policy: "
            f"{gain.finding}."
        )

    @property
    def base_name(self) -> str:
        base = self.options.base
        return base if isinstance(base, str) else type(base).__name__

    @property
    def summary(self) -> str:
        return (
            f"A {LEARNERS[self.options.learner]} ({self.base_name}) of the uplift in "
            f"{self.experiment.outcome_name}, fitted to {len(self.experiment) - len(self.holdout):,} rows "
            f"and judged on {len(self.holdout):,} others."
        )

    @property
    def sleeping_dogs(self) -> str:
        """Whether the customers predicted to be harmed really are."""
        dogs = self.predicted_dogs
        return {
            "none": "The model predicts no sleeping dogs: customers whom the treatment harms.",
            "too few to judge": "The predicted sleeping dogs are too few to judge.",
            "harmed": "The sleeping dogs are real: the treatment harms them on the holdout.",
            "helped": "The predicted sleeping dogs are not real: the treatment helps them on the holdout.",
            "no clear effect": "The holdout does not confirm that the predicted sleeping dogs are harmed.",
        }[dogs.finding]

    def write(self, data: PathLike, out: PathLike, **reading: Any) -> list[str]:
        """Copy the experiment's file with each row's uplift and group. `reading` is as for `read_table`."""
        held = self.holdout.source_rows
        return write_predictions(data, out, self.experiment, self.decider, self.grouping, held, **reading)

    def __repr__(self) -> str:
        groups = [
            f"  {it.name}: {it.share:.1%}, effect {it.effect or it.finding}"
            for it in (*self.groups, self.unconfirmed)
            if it.rows
        ]
        leading = ", ".join(it.column for it in next(iter(self.importances.values()), ())[:5] if it.size)
        return "\n".join(
            [
                self.summary,
                self.headline,
                repr(self.curve),
                "Groups:",
                *groups,
                self.sleeping_dogs,
                f"Leading columns: {leading or 'none'}",
                self.bridge.doubt or f"Projected: {self.bridge.projected.sentence}",
                f"Direct: {self.bridge.direct.sentence}",
                *self.notes,
            ]
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "learner": self.options.learner,
            "base": self.base_name,
            "outcome": self.experiment.outcome_name,
            "holdout_rows": len(self.holdout),
            "fit": self.fit.to_dict(),
            "trials": [it.to_dict() for it in self.trials],
            "learners": [it.to_dict() for it in self.learners],
            "curve": self.curve.to_dict(),
            "training_curve": self.training_curve.to_dict(),
            "threshold": self.threshold,
            "groups": [it.to_dict() for it in self.groups],
            "unconfirmed": self.unconfirmed.to_dict(),
            "deciles": [it.to_dict() for it in self.deciles],
            "profit": [it.to_dict() for it in self.profit],
            "holdout": self.value.to_dict(),
            "arm_shares": self.arm_shares,
            "protected": [it.to_dict() for it in self.protected],
            "bridge": self.bridge.to_dict(),
            "shap": {
                "baseline": self.shapley.baseline,
                "exact": self.shapley.exact,
                "importance": {
                    name: [it.to_dict() for it in found] for name, found in self.importances.items()
                },
                "routes": [asdict(it) for it in self.routes],
                "routes_exact": self.routes_exact,
                "customers": [it.to_dict() for it in self.customers],
            },
            "dependence": [it.to_dict() for it in self.dependence],
            "notes": list(self.notes),
        }
