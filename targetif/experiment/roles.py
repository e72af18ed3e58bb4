"""The options that describe an experiment, checked against the names of a table's columns."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import Literal, TypeAlias

from targetif.compiler.kinds import find_column
from targetif.compiler.lower import as_of_day
from targetif.errors import DataError, ExperimentError
from targetif.experiment.cells import as_list, number
from targetif.experiment.features import Names, match
from targetif.runtime.sources import typed
from targetif.runtime.table import Column, Table

# A number, a column's name, or a number for each arm: {"Letter": 0.4} or ["Letter=0.4"].
Amount: TypeAlias = float | str | Mapping[object, float] | Sequence[float | str] | None

POSSIBLE_PROPENSITY = (
    "A propensity must lie strictly between 0 and 1: a customer who could be in only one arm says nothing "
    "about the other."
)


class Roles:
    """The keywords of `Experiment`, with each column under the table's own name. No cell is read.

    `propensity` is a declared number or column. `prices` holds, by option, a column or the amounts as given.
    """

    def __init__(
        self,
        names: Sequence[str],
        /,
        *,
        treatment: str,
        outcome: str,
        control: object = None,
        treated: object = None,
        goal: Literal["maximize", "minimize"] = "maximize",
        margin: Amount = None,
        cost: Amount = None,
        redemption_cost: Amount = None,
        propensity: float | str | None = None,
        features: Names = None,
        ignore: Names = None,
        before: Names = None,
        protected: Names = None,
        as_of: date | str | None = None,
        strata: str | None = None,
        cluster: str | None = None,
        weight: str | None = None,
        missing: object = None,
        drop_missing: bool = False,
        cap: float | None = None,
    ) -> None:
        if goal not in ("maximize", "minimize"):
            raise ExperimentError(f"--goal must be maximize or minimize, not {goal!r}.")
        if cap is not None and number(cap) is None:
            raise ExperimentError(f"--cap needs a number, not {cap!r}.")
        self.names, self._taken = tuple(names), dict[str, str]()
        self.goal, self.cap, self.drop_missing = goal, number(cap), drop_missing
        self.as_of = None if as_of is None else as_of_day(as_of)
        self.missing = tuple(dict.fromkeys(_code(code) for code in as_list(missing)))
        self.control, self.treated = control, as_list(treated)

        self.treatment, self.outcome = self._role(treatment, "--treatment"), self._role(outcome, "--outcome")
        self.cluster = None if cluster is None else self._role(cluster, "--cluster")
        self.strata = None if strata is None else self._role(strata, "--strata")
        self.weight = None if weight is None else self._role(weight, "--weight")
        self.estimates = propensity == "estimate"
        self.propensity = None if propensity is None or self.estimates else self._declared(propensity)
        amounts = {"--margin": margin, "--cost": cost, "--redemption-cost": redemption_cost}
        self.prices = {option: self._price(amount, option) for option, amount in amounts.items()}
        if any(self.prices.values()) and not self.prices["--margin"]:
            raise ExperimentError(
                "A cost needs --margin, the money that one unit of outcome is worth. "
                "If the outcome is already profit before this cost, pass --margin 1."
            )

        header = Table(((name, typed(Column.blank(name, 0))) for name in names), 0)
        self.protected = tuple(match(protected, header, "--protected"))
        self.unusable = {*self._taken, *match(ignore, header, "--ignore")}
        self.before = tuple(match(before, header, "--before"))
        self.features = features
        self._wanted = match(features, header, "--features") or self.names

    @property
    def price_columns(self) -> list[str]:
        return [price for price in self.prices.values() if isinstance(price, str)]

    @property
    def columns(self) -> list[str]:
        """Those that have a role."""
        return self.in_order([*self._taken, *filter(None, [self.strata]), *self.price_columns])

    @property
    def needed(self) -> list[str]:
        """Those that have a role, or may be features, or are protected or vouched for."""
        features = set(self._wanted) - self.unusable
        return self.in_order([*self.columns, *features, *self.protected, *self.before])

    def in_order(self, columns: Iterable[str]) -> list[str]:
        chosen = {name if name in self.names else find_column(name, self.names) for name in columns}
        return [name for name in dict.fromkeys(self.names) if name in chosen]

    def _role(self, name: str, option: str) -> str:
        try:
            name = find_column(str(name), self.names)
        except DataError as error:
            raise ExperimentError(f"{option}: {error}") from None
        if self._taken.get(name) in ("--treatment", "--outcome"):
            raise ExperimentError(f"Column `{name}` cannot be both {self._taken[name]} and {option}.")
        if option != "--strata":  # Strata were fixed before treatment, so a sentence may use them.
            self._taken[name] = option
        return name

    def _declared(self, propensity: float | str) -> float | str:
        if (constant := number(propensity)) is None:
            return self._role(str(propensity), "--propensity")
        if not 0 < constant < 1:
            raise ExperimentError(f"--propensity is {constant:g}. {POSSIBLE_PROPENSITY}")
        return constant

    def _price(self, amount: Amount, option: str) -> str | list[str]:
        if isinstance(amount, Mapping):
            return [f"{arm}={value}" for arm, value in amount.items()]
        items = as_list(amount)
        if len(items) == 1 and isinstance(items[0], str) and number(items[0]) is None:
            try:
                return find_column(items[0], self.names)
            except DataError as error:
                if "=" not in items[0]:
                    raise ExperimentError(
                        f"{option} takes a number such as 0.45, a column or ARM=NUMBER; {error}"
                    ) from None
        return list(map(str, items))


def _code(value: object) -> Decimal | str | date:
    """A missing-value code as a `Treat` statement holds it."""
    text = str(value).strip()
    if number(text) is not None:
        return Decimal(text)
    try:
        return date.fromisoformat(text)
    except ValueError:
        return text
