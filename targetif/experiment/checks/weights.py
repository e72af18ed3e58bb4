"""Do whole-number weights count customers, or scale up a sample? Mistaking them gives false figures."""

from collections.abc import Iterator, Sequence

import numpy as np

from targetif.experiment.cells import floats
from targetif.experiment.checks.findings import Finding, Remedy
from targetif.experiment.experiment import Experiment
from targetif.experiment.parts import mixed
from targetif.experiment.row_keys import combination
from targetif.experiment.whole import Whole

_FEW = 0.005


def weight_finding(whole: Whole, columns: Sequence[str]) -> Iterator[Finding]:
    """A table of counts has rows that differ only in their outcome, and none that agree in every column."""
    sample, roles = whole.sample, whole.sample.design.roles
    counted = roles.weight_kind == "counts"
    if not (counted or is_in_doubt(sample)):
        return
    rows = sample.take(np.unique(sample.source_rows, return_index=True)[1])
    cells = mixed(combination(rows.table, columns), rows.arm.astype(np.uint64))
    kinds = len(np.unique(cells))
    different = len(np.unique(mixed(cells, combination(rows.table, [roles.outcome]))))
    could_be_counts = different - kinds > _FEW * len(rows) * len(sample) / len(whole)
    sampling = Remedy(
        "If each row is one sampled customer, or an average of several:", {"weight_kind": "sampling"}
    )
    if counted and not could_be_counts and floats(rows.table.column(str(roles.weight))).mean() >= 2:
        problem = (
            f"`{roles.weight}` does not look like counts, "
            "because no two rows differ only in their outcome. Taken "
            "for counts, it would make noise look reliable."
        )
        yield Finding("rows", problem, remedies=[sampling])
    elif not counted and could_be_counts:
        counts = Remedy(
            "If it counts the customers who had just that row's cells:", {"weight_kind": "counts"}
        )
        other = [sampling] if different < len(rows) else [Remedy("If not, give --weight-kind sampling.")]
        problem = f"`{roles.weight}` holds whole numbers, which may be counts or sampling weights."
        yield Finding("rows", problem, remedies=[counts, *other])


def is_in_doubt(rows: Experiment) -> bool:
    """Whether the weights are whole numbers, not all 1, and of no stated kind."""
    design = rows.design
    return design.has_whole_weights and design.roles.weight_kind is None and design.mean_weight != 1
