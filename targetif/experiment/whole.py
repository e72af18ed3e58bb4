"""What an experiment in memory and one in parts have in common, so that each result is computed once."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from targetif.compiler.truth_tables import MOST_OFFERS
from targetif.errors import ExperimentError
from targetif.experiment.sizes import Sizes
from targetif.experiment.tallies import Tally

if TYPE_CHECKING:
    from targetif.experiment.balance import Assignment, Everywhere
    from targetif.experiment.bins import Binning
    from targetif.experiment.experiment import Experiment
    from targetif.runtime.table import Table


class Whole(ABC):
    """Rows that can be sampled and tallied. An `Experiment` is its own sample and its own only part."""

    @property
    @abstractmethod
    def sample(self) -> Experiment:
        """Rows to fit models to. It also names the features, the actions and the columns' roles."""

    @property
    @abstractmethod
    def sizes(self) -> Sizes: ...

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def add_up(
        self, function: Callable[[Experiment], Tally], columns: Sequence[str] = (), doing: str = "Reading"
    ) -> Tally:
        """The sum of `function` over the parts, which hold `columns` besides those that have a role."""

    def binned(
        self,
        binning: Binning,
        view: Callable[[Experiment], tuple[Table, Assignment]],
        doing: str,
        held: Sequence[str] | None = None,
    ) -> Everywhere | None:
        """A way to reach every part's `view` in the sample's bins, if the sample is not all the rows.

        The parts must hold the binned columns, unless `held` names others.
        """
        if self.sample is self:
            return None
        bins, columns = binning.without_rows(), binning.names if held is None else held

        def everywhere(function: Callable[..., Tally]) -> Tally:
            def of_part(part: Experiment) -> Tally:
                table, assignment = view(part)
                return function(bins.encode(table), assignment)

            return self.add_up(of_part, columns, doing)

        return everywhere

    @property
    def summary(self) -> str:
        return str(self.sizes)

    def require_enough(self, what: str, fix: str) -> None:
        """Refuse arms that are too small to compare, and an outcome that never varies."""
        self.sizes.require_enough(self.sample.outcome_name, what, fix)

    def require_every_offer(self, what: str, fix: str) -> None:
        """Refuse a choice among offers if any is too rare, overall or in a stratum, to be valued."""
        sample = self.sample
        if sample.offers == 1:
            return
        if sample.offers > MOST_OFFERS:
            raise ExperimentError(
                f"Column `{sample.treatment_name}` has {sample.offers} arms besides the control, and a "
                f"policy can choose among at most {MOST_OFFERS}. Leave some out, or pool them with --treated."
            )
        if not sample.design.offers_in_every_stratum:
            self.add_up(lambda part: part.require_offers_in_strata(), doing="Checking the strata")
        sizes = self.sizes
        for arm, name in enumerate(sample.arms[1:], 1):
            sizes.require_enough(
                sample.outcome_name, f'{what} for "{name}"', fix + sample.design.arms.strays, arm
            )
