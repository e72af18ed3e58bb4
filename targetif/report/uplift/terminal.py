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
            Table(["On the holdout", "Estimate (95%)"], areas, caption=result.curve.verdict),
            tables.fit_table(result),
            tables.group_table(result),
            result.sleeping_dogs,
            *[tables.arm_table(result)] * (len(result.arm_shares) > 2),
            tables.importance_table(result),
            *map(tables.customer_table, result.customers),
            policy_box(result.bridge.projected, result.bridge.projected_value, "Projected from the model"),
            policy_box(result.bridge.direct, result.bridge.direct_value, "Found directly"),
            tables.bridge_table(result),
            rates_table(result.protected),
            Notes(result.notes),
        ]
    )
