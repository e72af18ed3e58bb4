"""Section 7.1 of "Optimal Comprehensible Targeting": profit given up, against a fine that may come."""

from dataclasses import asdict, astuple, dataclass
from math import isfinite
from numbers import Real
from typing import Any

from targetif.errors import UsageError
from targetif.experiment import Estimate

LEAST_FINE, REVENUE_SHARE = 20_000_000, 0.04
DISCLAIMER = "This is a calculation from your inputs, not legal advice."


@dataclass(frozen=True, kw_only=True)
class Exposure:
    """A firm's position over one year. Without `fine`, it is the larger of 20 million and 4% of `revenue`.

    `enforcement_rate` is the chance of being fined in a year of using the black box, and `benefit` is what
    the sentence is worth each year for other reasons, such as trust. It may be negative.
    """

    customers: float
    enforcement_rate: float
    campaigns: float = 1
    fine: float | None = None
    revenue: float | None = None
    benefit: float = 0

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            option = f"--{name.replace('_', '-')}"
            if value is None and name in ("fine", "revenue"):
                continue
            if not isinstance(value, Real) or not isfinite(value) or abs(float(value)) > 1e30:
                raise UsageError(f"{option} needs a number, not {value!r}.")
            if name == "enforcement_rate" and not 0 <= float(value) <= 1:
                raise UsageError(f"{option} is a chance from 0 to 1, such as 0.1 for 10%, not {value:g}.")
            if name not in ("enforcement_rate", "benefit") and value <= 0:
                raise UsageError(f"{option} must be above 0, not {value:g}.")
        if self.fine is not None and self.revenue is not None:
            raise UsageError("--revenue only serves to work out the fine. Pass it or --fine, not both.")

    @property
    def penalty(self) -> float:
        return self.fine or max(LEAST_FINE, REVENUE_SHARE * (self.revenue or 0))

    def weigh(self, cost: Estimate) -> "Compliance":
        """The year's expected losses, given the cost of explanation per customer and campaign."""
        contacts, fined = self.customers * self.campaigns, self.enforcement_rate * self.penalty
        losses = [contacts * it - self.benefit for it in (cost.estimate, cost.low, cost.high)]
        return Compliance(
            exposure=self,
            loss_with_sentence=Estimate(*losses),
            loss_with_black_box=fined,
            saving=-Estimate(*(loss - fined for loss in losses)),
            break_even_rate=Estimate(*(max(loss, 0.0) / self.penalty for loss in losses)),
        )


@dataclass(frozen=True, repr=False)
class Compliance:
    """Amounts a year. The expected fine follows from the inputs alone, so it has no interval."""

    exposure: Exposure
    loss_with_sentence: Estimate
    loss_with_black_box: float
    saving: Estimate
    """What the firm expects to save by using the sentence; negative if the black box is cheaper."""
    break_even_rate: Estimate
    """The sentence is cheaper at any higher enforcement rate. Above 1, no rate is high enough."""

    @property
    def setting(self) -> str:
        firm = self.exposure
        campaigns = f"{firm.campaigns:g} campaign{'s' * (firm.campaigns != 1)}"
        benefit = f", and a long-term benefit of {amount(firm.benefit)} a year" * bool(firm.benefit)
        return (
            f"For {amount(firm.customers)} customers, {campaigns} a year, a fine of {amount(firm.penalty)} "
            f"enforced with a chance of {100 * firm.enforcement_rate:g}% a year{benefit}:"
        )

    def facts(self) -> dict[str, str]:
        def shown(it: Estimate, write: Any = amount) -> str:
            middle, low, high = map(write, astuple(it))
            return middle if low == high else f"{middle} ({low} to {high})"

        return {
            "Expected loss with the sentence": shown(self.loss_with_sentence),
            "Expected fine with the black box": amount(self.loss_with_black_box),
            "Saved by using the sentence": shown(self.saving),
            "Break-even enforcement rate": shown(self.break_even_rate, _chance),
        }

    @property
    def verdict(self) -> str:
        cheaper = "sentence" if self.saving.estimate >= 0 else "black box"
        doubt = ", but the interval allows either" * (self.saving.low < 0 < self.saving.high)
        return f"On these inputs the {cheaper} is expected to cost less{doubt}. {DISCLAIMER}"

    def __repr__(self) -> str:
        return "\n".join(
            [self.setting, *(f"  {name}: {it}" for name, it in self.facts().items()), self.verdict]
        )

    def to_dict(self) -> dict[str, Any]:
        figures = asdict(self)
        return {**figures.pop("exposure"), **figures, "fine": self.exposure.penalty, "verdict": self.verdict}


def _chance(rate: float) -> str:
    return "over 100%" if rate > 1 else "under 0.01%" if 0 < rate < 1e-4 else f"{100 * rate:.3g}%"


def amount(value: float) -> str:
    for size, word in ((1e9, "billion"), (1e6, "million")):
        if abs(value) >= size:
            return f"{value / size:,.2f}".rstrip("0").rstrip(".") + f" {word}"
    return f"{round(value):,}"
