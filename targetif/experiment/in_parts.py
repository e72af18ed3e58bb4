"""An experiment that is never held whole: a design from all its rows, a sample, and tallies of its parts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from targetif.experiment.design import Design
from targetif.experiment.experiment import Experiment
from targetif.experiment.parts import Draw, Part, Parts, lots
from targetif.experiment.records import Records
from targetif.experiment.roles import Roles
from targetif.experiment.sizes import FEWEST_ROWS, Sizes
from targetif.experiment.splits import holdout_mask, require_both_sides
from targetif.experiment.tallies import Tally
from targetif.experiment.vetting import vet
from targetif.experiment.whole import Whole
from targetif.numeric import Booleans

_SAMPLE_ROWS, _SAMPLE_CELLS = 250_000, 40_000_000
# A rare arm is sampled more heavily, until it has a fifth of an equal share of the sample.
_RARE = 5


def sample_size(columns: int) -> int:
    return min(_SAMPLE_ROWS, _SAMPLE_CELLS // columns)


class ExperimentInParts(Whole):
    """`options` are the keywords of `Experiment`, and `seed` draws a sample of about `sample_rows` rows."""

    def __init__(
        self,
        parts: Parts,
        *,
        sample_rows: int | None = None,
        seed: int = 0,
        **options: Any,
    ) -> None:
        roles = Roles(parts.names, **options)
        columns = roles.in_order(parts.names)
        self._parts, self._design = parts, (design := Design(roles, parts.add_up))
        self._sizes, self._sides = design.sizes, tuple[tuple[float, int, bool], ...]()

        wanted = sample_rows or sample_size(len(columns))
        fewest = max(wanted / (_RARE * len(design.arm_rows)), 4 * FEWEST_ROWS)
        rates = np.clip(fewest / np.maximum(design.arm_rows, 1), min(wanted / len(self), 1), 1)

        def sampled(records: Records) -> Booleans:
            # By row even with clusters, which may be too few and too large to sample whole.
            assert records.row_keys is not None
            return np.asarray(lots(records.row_keys, seed, Draw.SAMPLE) < rates[records.arm])

        def choose(part: Part) -> Booleans:
            records, chosen = design.records(part), np.zeros(len(part.table), bool)
            chosen[records.places[sampled(records)]] = True
            return chosen

        def sample() -> Experiment:
            rows = Experiment.of(design, records, rates)
            # A row that counts several customers comes back with all of them.
            return rows.take(sampled(records)) if roles.weight_kind == "counts" else rows

        drawn = parts.gather(choose, columns, "Drawing a sample")
        records = design.records(replace(drawn, whole_clusters=True))
        self._sample = sample()
        vet(design, self)
        self._sample = sample()

    def __len__(self) -> int:
        return int(self._sizes.rows.sum())

    def __repr__(self) -> str:
        return f"<ExperimentInParts: {self.summary}; a sample of {len(self._sample):,}>"

    @property
    def sample(self) -> Experiment:
        return self._sample

    @property
    def sizes(self) -> Sizes:
        return self._sizes

    @property
    def notes(self) -> tuple[str, ...]:
        return self._sample.notes

    @property
    def total_weight(self) -> float:
        return self._sizes.weight

    def reader(self, columns: Sequence[str] = ()) -> tuple[Callable[[Part], Experiment | None], list[str]]:
        """A function that gives a part's rows, or `None` if it has none; and the columns that it needs."""
        design, sides = self._design, self._sides

        def read(part: Part) -> Experiment | None:
            if not len(part.table) or not len(records := design.records(part)):
                return None
            rows = Experiment.of(design, records)
            for holdout, seed, held in sides:
                rows = rows.take(holdout_mask(rows, holdout, seed) == held)
            return rows if len(rows) else None

        return read, design.roles.in_order([*design.columns, *columns])

    def add_up(
        self, function: Callable[[Experiment], Tally], columns: Sequence[str] = (), doing: str = "Reading"
    ) -> Tally:
        read, needed = self.reader(columns)

        def of_part(part: Part) -> Any:
            return None if (rows := read(part)) is None else function(rows)

        total: Tally = self._parts.add_up(of_part, needed, doing)
        return total

    def split(
        self, holdout: float = 0.2, seed: int = 0
    ) -> tuple[ExperimentInParts, ExperimentInParts | None]:
        """The training rows and the held-out rows; with a holdout of 0, all rows and `None`."""
        in_sample = holdout_mask(self._sample, holdout, seed)
        if holdout == 0:
            return self, None

        def count(part: Experiment) -> list[Sizes]:
            held = holdout_mask(part, holdout, seed)
            return [part.take(~held).sizes, part.take(held).sizes]

        training, judging = sides = copy(self), copy(self)
        counts = self.add_up(count, doing="Splitting the rows")
        for side, sizes, held in zip(sides, counts, (False, True), strict=True):
            side._sizes, side._sides = sizes.closed(), (*self._sides, (holdout, seed, held))
            side._sample = self._sample.take(in_sample == held)
        require_both_sides(training, judging, holdout)
        return training, judging
