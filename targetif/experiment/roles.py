"""The options that describe an experiment, checked against the names of a table's columns."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from targetif.compiler.kinds import find_column
from targetif.compiler.lower import as_of_day
from targetif.errors import DataError, ExperimentError
from targetif.experiment.cells import as_list, number
from targetif.experiment.features import Names, match
from targetif.numeric import Floats
from targetif.runtime.sources import typed
from targetif.runtime.table import Column, Table

# A number, a column's name, or a number for each arm: {"Letter": 0.4} or ["Letter=0.4"].
Amount: TypeAlias = float | str | Mapping[object, float] | Sequence[float | str] | None

# The chance of any treatment, or of each arm: {"Letter": 0.4} or ["Letter=0.4"].
Chance: TypeAlias = float | str | Floats
Propensity: TypeAlias = ArrayLike | Mapping[object, ArrayLike] | None

POSSIBLE_PROPENSITY = (
    "A propensity must lie strictly between 0 and 1: a customer who could be in only one arm says nothing "
    "about the other."
)


class Roles:
    """The keywords of `Experiment`, with each column under the table's own name. No cell is read.

    `given` has those that differ from their defaults. `propensity` holds the declared chances by arm, or
    under `None` that of any treatment. `prices` holds, by option, a column or the amounts as given.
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
        propensity: Propensity = None,
        features: Names = None,
        adjust: Names = None,
        ignore: Names = None,
        before: Names = None,
        protected: Names = None,
        as_of: date | str | None = None,
        strata: str | None = None,
        cluster: str | None = None,
        weight: str | None = None,
        weight_kind: Literal["counts", "sampling"] | None = None,
        missing: object = None,
        blank_as_zero: bool = False,
        drop_missing: bool = False,
        cap: float | None = None,
    ) -> None:
        self.given = {
            name: it
            for name, it in locals().items()
            if name not in ("self", "names") and it is not None and it is not False
        }
        if weight_kind not in (None, "counts", "sampling"):
            raise ExperimentError(f"--weight-kind must be counts or sampling, not {weight_kind!r}.")
        if weight_kind and weight is None:
            raise ExperimentError("--weight-kind describes a column of weights. Name it with --weight.")
        if goal not in ("maximize", "minimize"):
            raise ExperimentError(f"--goal must be maximize or minimize, not {goal!r}.")
        if cap is not None and number(cap) is None:
            raise ExperimentError(f"--cap needs a number, not {cap!r}.")
        self.names, self._taken = tuple(names), dict[str, str]()
        self.goal, self.cap, self.drop_missing = goal, number(cap), drop_missing
        self.weight_kind, self.blank_as_zero = weight_kind, blank_as_zero
        self.as_of = None if as_of is None else as_of_day(as_of)
        self.missing = tuple(dict.fromkeys(_code(code) for code in as_list(missing)))
        self.control, self.treated = control, as_list(treated)

        self.treatment, self.outcome = self._role(treatment, "--treatment"), self._role(outcome, "--outcome")
        self.cluster = None if cluster is None else self._role(cluster, "--cluster")
        self.strata = None if strata is None else self._role(strata, "--strata")
        self.weight = None if weight is None else self._role(weight, "--weight")
        self.estimates = False
        self.propensity = self._propensities(propensity)
        amounts = {"--margin": margin, "--cost": cost, "--redemption-cost": redemption_cost}
        self.prices = {option: self._price(amount, option) for option, amount in amounts.items()}
        if any(self.prices.values()) and not self.prices["--margin"]:
            raise ExperimentError(
                "A cost needs --margin, the money that one unit of outcome is worth. "
                "If the outcome is already profit before this cost, pass --margin 1."
            )

        header = Table(((name, typed(Column.blank(name, 0))) for name in names), 0)
        self.protected = tuple(match(protected, header, "--protected"))
        self.adjust = tuple(name for name in match(adjust, header, "--adjust") if name not in self._taken)
        self.ignored = set(match(ignore, header, "--ignore")).difference(self.adjust)
        self.unusable = {*self._taken, *self.ignored}
        self.before = tuple(dict.fromkeys([*match(before, header, "--before"), *self.adjust]))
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

    def _propensities(self, given: Any) -> dict[str | None, Chance]:
        if isinstance(given, Mapping):
            return {str(arm): self._chance(chance) for arm, chance in given.items()}
        if given is None or (isinstance(given, list | tuple) and not given):
            return {}
        if isinstance(given, list | tuple) and len(given) == 1:
            given = given[0]
        if isinstance(given, str) and given == "estimate":
            self.estimates = True
            return {}
        items = list(given) if isinstance(given, list | tuple) else [given]
        pairs = [it.rpartition("=") for it in items if isinstance(it, str) and it not in self.names]
        if len(pairs) == len(items) and all(equals for _, equals, _ in pairs):
            return {arm: self._chance(chance) for arm, _, chance in pairs}
        return {None: self._chance(given)}

    def _chance(self, given: Any) -> Chance:
        if np.ndim(given):
            if np.ndim(given) > 1 or np.asarray(given).dtype.kind not in "fiu":
                raise ExperimentError(
                    "--propensity takes one number, one column, or ARM=NUMBER for each arm. "
                    "In Python it also "
                    "takes an array with a number for each row, or a dict of them by arm."
                )
            return np.asarray(given, np.float64)
        if (constant := number(given)) is None:
            return self._role(str(given), "--propensity")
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
