"""An experiment's rows in memory, and views of some of its rows or arms."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import copy
from datetime import date
from os import PathLike
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from targetif.errors import ExperimentError
from targetif.experiment.arrays import for_rows, once, row_numbers, taken_arrays
from targetif.experiment.balance import Assignment
from targetif.experiment.design import Design
from targetif.experiment.features import Names
from targetif.experiment.loading import load
from targetif.experiment.parts import Part
from targetif.experiment.records import Records
from targetif.experiment.roles import Amount, Propensity, Roles
from targetif.experiment.sizes import Sizes
from targetif.experiment.tallies import Tally
from targetif.experiment.vetting import vet
from targetif.experiment.whole import Whole
from targetif.numeric import Booleans, Floats, Integers
from targetif.runtime.batches import Batches, open_batches
from targetif.runtime.table import as_table
from targetif.words import listed


class Experiment(Whole):
    """A randomized experiment: a table (or the path of one) and the options that describe it.

    The keywords are those of the command line; docs/experiments.md explains each. Afterwards:

    - `table` holds the kept rows, with the `missing` codes blanked, and `source_rows` their first positions;
    - `features` names the columns that a sentence may use, `predictors` those that outcome models may, and
      `notes` holds what any output must say;
    - `arm` (an index into `arms`, where 0 is control), `treated`, `outcome`, `propensity`, `weights` (mean
      1), `strata` and `clusters` (codes, or `None`) have one entry per row, and may be read-only;
    - `actions` names what a policy chooses among: the control and each of the `offers`. Pooled arms are one
      offer. `action` is the one that each row received.
    """

    def __init__(
        self,
        table: Any,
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
        options = {name: it for name, it in locals().items() if name not in ("self", "table")}
        is_path = isinstance(table, str | PathLike)
        source = open_batches(table) if is_path else table
        if isinstance(source, Batches):
            table = load(source, roles := Roles(source.names, **options))
        else:
            roles = Roles((table := as_table(source)).names, **options)
        whole = Part(table, None, 0, whole_clusters=True)
        design = Design(roles, lambda function, columns, doing: function(whole))
        design.notes = (*(table.notes if is_path else ()), *design.notes)
        records = design.records(whole)
        self._hold(design, records)
        vet(design, self)
        self._hold(design, records)

    @classmethod
    def of(cls, design: Design, records: Records, rates: Floats | None = None) -> Experiment:
        """Some rows of a larger experiment. If they are a sample, it took each arm at its own of `rates`."""
        part = cls.__new__(cls)
        part._hold(design, records)
        if rates is not None and np.ptp(rates) > 0:
            part._chances, included = part._chances.sampled(rates)
            part._drawn = part._drawn and part._drawn.sampled(rates)[0]
            weights = once(part.weights) * (np.mean(1 / included) * included) ** -1
            part.weights = for_rows(weights, len(part))
        return part

    def _hold(self, design: Design, records: Records) -> None:
        roles = design.roles
        self.goal, self.as_of, self.missing = roles.goal, roles.as_of, roles.missing
        self.treatment_name, self.outcome_name = roles.treatment, roles.outcome
        self.features, self.before = design.features.usable, roles.before
        self.protected = (*roles.protected, *design.features.sensitive)
        self.arms, self.offers, self.pooled = design.arms.names, design.arms.offers, bool(roles.treated)
        self.notes, self.propensity_source = design.notes, design.propensity_source
        self.design = design

        self.table, self.origin = records.table, records.origin
        self.arm, self.action, self.outcome = records.arm, records.action, records.outcome
        self.strata, self.clusters = records.strata, records.clusters
        self.keys, self.cluster_keys = records.keys, records.cluster_keys
        self.weights: Floats = for_rows(once(records.weights) / design.mean_weight, len(records))
        self._chances, self._drawn = design.chances(records)
        self.payoff = design.prices.payoff(records)

    def __len__(self) -> int:
        return len(self.arm)

    def __repr__(self) -> str:
        return f"<Experiment: {self.summary}; {len(self.features):,} features>"

    @property
    def sample(self) -> Experiment:
        return self

    @property
    def sizes(self) -> Sizes:
        return Sizes.of(self, self.offers)

    def add_up(
        self, function: Callable[[Experiment], Tally], columns: Sequence[str] = (), doing: str = "Reading"
    ) -> Tally:
        return function(self)

    @property
    def source_rows(self) -> Integers:
        return self.origin.rows

    @property
    def predictors(self) -> tuple[str, ...]:
        return (*self.features, *self.design.adjusted_for)

    @property
    def vouched(self) -> frozenset[str]:
        """The columns that the user has named as known beforehand."""
        return self.design.features.named.union(self.before, filter(None, [self.design.roles.strata]))

    @property
    def arm_chances(self) -> Floats:
        """(arms, rows): each row's chance of each arm, pooled or not."""
        return self._chances.by_action(pooled=False)

    @property
    def treated(self) -> Booleans:
        return self.arm > 0

    @property
    def actions(self) -> tuple[str, ...]:
        return (self.arms[0], listed(self.arms[1:])) if self.offers == 1 else self.arms

    @property
    def propensity(self) -> Floats:
        return self._chances.treated

    @property
    def chances(self) -> Floats:
        """(actions, rows): each row's chance of each action."""
        return self._chances.by_action(pooled=self.offers == 1)

    @property
    def unit(self) -> str:
        """What values and gains are measured in: "profit", or the outcome's name."""
        return "profit" if self.payoff.is_profit else self.outcome_name

    @property
    def assignment(self) -> Assignment:
        """The chance of treatment among the rows themselves, whatever their weights."""
        chances = self._drawn or self._chances
        return Assignment(self.treated, chances.treated, self.clusters, self.cluster_keys)

    def take(self, rows: ArrayLike) -> Experiment:
        """Some of the rows, by position or by mask, under the same design."""
        rows, part = row_numbers(rows), copy(self)
        vars(part).update(taken_arrays(self, rows))
        part.table, part.origin = self.table.take(rows), self.origin.take(rows)
        part._chances, part._drawn = self._chances.take(rows), self._drawn and self._drawn.take(rows)
        part.payoff = self.payoff.take(rows)
        return part

    def versus(self, arm: int) -> Experiment:
        """The design of one arm against the control. It keeps every row, but only `compared(arm)` count."""
        pair = copy(self)
        pair.arm = pair.action = (self.arm == arm).astype(np.intp)
        pair.arms, pair.offers = (self.arms[0], self.arms[arm]), 1
        pair._chances, pair._drawn = self._chances.versus(arm), self._drawn and self._drawn.versus(arm)
        pair.payoff = self.payoff.of_actions([0, min(arm, self.offers)])
        return pair

    def compared(self, arm: int) -> Booleans:
        """The rows that got this arm or the control, and could have got either."""
        return np.asarray(((self.arm == arm) | (self.arm == 0)) & (self._chances.shares[arm - 1] > 0))

    def against(self, arm: int) -> Experiment:
        """The experiment of one arm and the control."""
        return self.versus(arm).take(self.compared(arm))

    def as_one_offer(self) -> Experiment:
        """The same rows with all treated arms pooled."""
        if self.offers == 1:
            return self
        pooled = copy(self)
        pooled.pooled, pooled.offers, pooled.action = True, 1, np.minimum(self.arm, 1)
        pooled.payoff = self.payoff.mixed(self._chances.shares)
        return pooled

    def require_one_treatment(self) -> None:
        if self.offers > 1:
            raise ExperimentError(
                f"Column `{self.treatment_name}` has {len(self.arms) - 1} arms besides the control: "
                f"""{listed([f'"{arm}"' for arm in self.arms[1:]])}. Name the one to target with, such as """
                f'--treated "{self.arms[1]}", or repeat --treated to pool several.{self.design.arms.strays}'
            )

    def require_offers_in_strata(self) -> None:
        for name, shares in zip(self.arms[1:], self._chances.shares, strict=True):
            problem = f'No one in the same stratum got "{name}"'
            self.origin.refuse(
                shares == 0,
                problem,
                "Leave that stratum's rows out of the table, or take one offer at a time with --treated.",
            )
