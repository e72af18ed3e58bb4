"""An uplift analysis, drawn for the terminal."""

from targetif.report.blocks import Notes, Table
from targetif.report.search import policy_box
from targetif.report.terminal import show
from targetif.report.uplift import tables
from targetif.report.value import rates_table
from targetif.uplift.result import UpliftResult


def show_uplift(result: UpliftResult) -> None:
    areas = [[name, str(area)] for name, area in result.curve.areas().items()]
    show(
        [
            result.summary,
            result.headline,
            Table(
                ["On the holdout", "Estimate (95%)"],
                areas,
                caption=f"{result.curve.verdict} {result.curve.meaning}",
            ),
            tables.fit_table(result),
            *([tables.learner_table(result)] if result.learners else []),
            tables.group_table(result),
            result.sleeping_dogs,
            *[tables.arm_table(result)] * (len(result.arm_shares) > 2),
            tables.importance_table(result),
            *map(tables.customer_table, result.customers),
            result.bridge.doubt
            or policy_box(result.bridge.projected, result.bridge.projected_value, "Projected from the model"),
            policy_box(result.bridge.direct, result.bridge.direct_value, "Found directly"),
            tables.bridge_table(result),
            rates_table(result.protected),
            Notes(result.notes),
        ]
    )
