"""Reading the columns that have a role, in one part of a table, and refusing a cell that cannot be used."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from targetif.compiler.kinds import Kind
from targetif.compiler.lower import Read
from targetif.errors import ExperimentError
from targetif.experiment.arms import BLANK, LEFT_OUT, Arms, arms_column
from targetif.experiment.arrays import Keys, for_rows
from targetif.experiment.cells import floats
from targetif.experiment.levels import Levels
from targetif.experiment.parts import Part, cell_keys
from targetif.experiment.roles import POSSIBLE_PROPENSITY, Roles
from targetif.numeric import Booleans, Floats, Integers
from targetif.runtime.column import MisfitError
from targetif.runtime.table import Column

_LARGEST = 1e30


@dataclass(frozen=True, eq=False)
class Origin:
    """Where some rows stand in the user's table, as far as that is known, for messages."""

    rows: Integers
    numbered: bool
    complete: bool

    def take(self, rows: Integers) -> Origin:
        return replace(self, rows=self.rows[rows])

    def first(self, wrong: Booleans) -> str:
        return f"in row {self.rows[wrong.argmax()] + 1:,}" if self.numbered else "in at least one row"

    def refuse(self, wrong: Booleans, problem: str, fix: str) -> None:
        if count := int(wrong.sum()):
            others = f" and {count - 1:,} more" * (count > 1 and self.complete)
            raise ExperimentError(f"{problem} {self.first(wrong)}{others}. {fix}")


class Records:
    """The rows of a part that belong to the experiment. `kept` marks them, and `counts` is for the notes.

    `keys` is each row's key, or its cluster's. `cluster_keys` is the same, but only where other parts may
    hold more rows of these clusters.
    """

    def __init__(self, part: Part, roles: Roles, arms: Arms, strata: Levels | None) -> None:
        self.table, self.counts = part.table.without(roles.missing), Counter[str]()
        start = part.first_row or 0
        positions = np.arange(start, start + len(self.table))
        self.origin = Origin(positions, part.first_row is not None, part.keys is None)
        self.arm = arms.read(arms_column(self.table, roles))
        self.outcome = self.numbers(roles.outcome, "--outcome")
        self.keys = part.keys
        self.kept = self._keep(roles)
        self.action = self.arm if arms.offers == len(arms.names) - 1 else np.minimum(self.arm, 1)
        if roles.cap is not None:
            self.counts["capped"] = int((self.outcome > roles.cap).sum())
            self.outcome = np.minimum(self.outcome, roles.cap)

        self.clusters: Integers | None = None
        self.cluster_keys: Keys | None = None
        if roles.cluster is not None:
            column = self._groups(roles.cluster, "--cluster")
            self.clusters = np.unique(column.values, return_inverse=True)[1]
            self.keys = None if part.keys is None else cell_keys(column)
            self.cluster_keys = None if part.whole_clusters else self.keys
        self.strata = None if strata is None else strata.codes(self._groups(strata.column, "--strata"))
        self.weights = self._weights(roles.weight)
        self.propensity = self._propensity(roles.propensity)

    def __len__(self) -> int:
        return len(self.arm)

    def numbers(self, name: str, option: str) -> Floats:
        """A column that must hold finite numbers or blanks."""
        column = self.table.column(name)
        if column.kind in (Kind.TEXT, Kind.DATE):
            column = self._as_numbers(name, option)
        values = floats(column)
        if (huge := np.abs(values) > _LARGEST).any():
            raise ExperimentError(
                f"{option} needs numbers no larger than {_LARGEST:g}, but column `{name}` is "
                f"{values[huge][0]:g} {self.origin.first(huge)}."
            )
        return values

    def _as_numbers(self, name: str, option: str) -> Column:
        """The table names the cell that spoils the column, even if that is in another part."""
        misfits = []
        for kind in (Kind.NUMBER, Kind.FLAG):
            try:
                return self.table.read(Read(name, kind))
            except MisfitError as misfit:
                misfits.append(misfit)
        odd = max(misfits, key=lambda misfit: misfit.row)
        raise ExperimentError(
            f"{option} needs numbers or yes/no values, but column `{name}` holds {str(odd.cell)[:60]!r}"
            f"{f' in row {odd.row + 1:,}' * self.origin.numbered}. Correct the cell, or pass it as --missing "
            "if it means blank."
        )

    def _keep(self, roles: Roles) -> Booleans:
        other = self.arm == LEFT_OUT
        blank = ((self.arm == BLANK) | np.isnan(self.outcome)) & ~other
        if not roles.drop_missing:
            fix = "Fill it in, or pass --drop-missing to leave such rows out."
            self.origin.refuse(self.arm == BLANK, f"The treatment `{roles.treatment}` is blank", fix)
            self.origin.refuse(blank, f"The outcome `{roles.outcome}` is blank", fix)
        dropped = self.arm[blank]
        self.counts.update(other=int(other.sum()), blank=len(dropped))
        self.counts.update(blank_treated=int((dropped > 0).sum()), blank_control=int((dropped == 0).sum()))
        if not (kept := ~other & ~blank).all():
            rows = np.flatnonzero(kept)
            self.table, self.origin = self.table.take(rows), self.origin.take(rows)
            self.arm, self.outcome = self.arm[rows], self.outcome[rows]
            self.keys = None if self.keys is None else self.keys[rows]
        return np.asarray(kept)

    def _groups(self, name: str, option: str) -> Column:
        column = self.table.column(name)
        if column.missing is not None:
            self.origin.refuse(
                column.missing, f"{option} column `{name}` is blank", "Every row needs a value there."
            )
        return column

    def _weights(self, name: str | None) -> Floats:
        if name is None:
            return for_rows(np.ones(1), len(self))
        weights = self.numbers(name, "--weight")
        self.origin.refuse(
            ~(weights > 0), f"--weight column `{name}` is blank, zero or negative", "Weights must be above 0."
        )
        return weights

    def _propensity(self, declared: float | str | None) -> Floats | None:
        if not isinstance(declared, str):
            return None if declared is None else for_rows(np.array([declared]), len(self))
        propensity = self.numbers(declared, "--propensity")
        if (wrong := ~((propensity > 0) & (propensity < 1))).any():
            value = "blank" if np.isnan(first := propensity[wrong.argmax()]) else f"{first:g}"
            raise ExperimentError(
                f"--propensity column `{declared}` is {value} {self.origin.first(wrong)}. "
                + POSSIBLE_PROPENSITY
            )
        return propensity
