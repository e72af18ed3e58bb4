"""An uplift analysis on one page."""

from collections.abc import Iterator

from targetif.report.blocks import FEWEST_SHOWN
from targetif.report.page import Block, Cards, Page, Picture, Run, Section
from targetif.report.pages.parts import RANGES, blanket_card, card, notes_blocks, quoted, rates_section
from targetif.report.uplift import columns, curves, tables
from targetif.uplift.dependence import Dependence
from targetif.uplift.explanations import EVERYONE
from targetif.uplift.result import UpliftResult
from targetif.words import counted

_PANELS, _MOST_DISTRIBUTIONS, _MOST_SCATTERS = 4, 200, 4


def uplift_page(result: UpliftResult, *, show_customers: bool = False) -> Page:
    """The page holds no customer's row unless `show_customers`. Its `figures` are matplotlib's."""
    unit = result.experiment.outcome_name + " avoided" * (result.experiment.goal == "minimize")
    sections = [
        Section("Who responds", [*_groups(result, unit)]),
        Section("How well the model ranks customers", [*_ranking(result, unit)]),
        Section("From the model to a sentence", [*_bridge(result)]),
        rates_section(result.protected),
        Section("What the model relies on", [*_reliance(result)]),
        Section("How uplift depends on each column", [*_dependence(result, unit)]),
        Section("Single customers", [*_customers(result)] if show_customers else []),
        Section("The columns", [*_distributions(result)]),
        Section("Notes", notes_blocks(result.notes)),
    ]
    options = vars(result.options) | {
        "base": result.base_name,
        "rows": result.options.rows if show_customers else (),
    }
    return Page(
        f"Uplift in {result.experiment.outcome_name}",
        [f"{result.headline} {result.curve.verdict} {result.sleeping_dogs}", _cards(result), result.summary],
        sections,
        Run(result.experiment, options, libraries=["scikit-learn"]),
    )


def _cards(result: UpliftResult) -> Cards:
    value = result.value
    treated = "The model would treat", f"{value.share:.1%}", "of customers"
    area = next(iter(result.curve.areas().items()))
    return Cards(
        [blanket_card(value), treated, card(*area)],
        f"{RANGES} Gains are in {value.unit}. {result.curve.meaning}",
    )


def _groups(result: UpliftResult, unit: str) -> Iterator[Block]:
    yield tables.group_table(result, FEWEST_SHOWN)
    if len(result.arm_shares) > 2:
        yield tables.arm_table(result)
    caption = "A well calibrated model's predictions fall inside the holdout's 95% intervals."
    yield Picture("Uplift by decile", curves.decile_chart(result, unit), caption)
    caption = "What treating the best customers earns on the holdout, over treating no one, with a 95% band."
    yield Picture("Gain against the share treated", curves.profit_chart(result), caption)


def _ranking(result: UpliftResult, unit: str) -> Iterator[Block]:
    caption = "The band is a 95% bootstrap interval at each share. The curve ends at the average effect."
    yield Picture("Cumulative gain on the holdout", curves.gain_chart(result.curve, unit), caption)
    caption = "These rows flatter the model. A curve far above the holdout's means overfitting."
    yield Picture("Cumulative gain in training", curves.gain_chart(result.training_curve, unit), caption)
    if len(result.curve.references) > 1:
        caption = "The references know each customer's response, which no model can."
        yield Picture(
            "Against perfect rankings", curves.gain_chart(result.curve, unit, references=True), caption
        )
    yield Picture(
        "Qini curve", curves.qini_chart(result.curve, unit), f"Area above random: {result.curve.qini_area}."
    )
    yield tables.fit_table(result)
    if result.learners:
        yield tables.learner_table(result)


def _bridge(result: UpliftResult) -> Iterator[Block]:
    yield result.bridge.doubt or quoted(
        result.bridge.projected, "Projected from the model", result.bridge.projected_value
    )
    yield quoted(result.bridge.direct, "Found directly", result.bridge.direct_value)
    yield tables.bridge_table(result)


def _reliance(result: UpliftResult) -> Iterator[Block]:
    yield (
        "A SHAP value is a column's share of the distance between a customer's predicted uplift and the "
        "baseline. It describes the model, which may have learned noise."
    )
    yield tables.importance_table(result)
    for name, found in result.importances.items():
        caption = "Colour shows what a higher value, or the named text, does."
        yield Picture(
            f"Importance among {name}".replace("among everyone", "overall"),
            columns.importance_chart(found),
            caption,
        )
    yield tables.routes_agree(result)
    for it in result.importances.get(EVERYONE, ())[:_MOST_SCATTERS]:
        if it.size:
            caption = (
                "Each dot stands for ten or more customers. Above the line, the column adds to their uplift."
            )
            yield Picture(
                f"Treated against untreated: {it.column}",
                columns.treated_untreated_chart(result, it.column),
                caption,
            )


def _dependence(result: UpliftResult, unit: str) -> Iterator[Block]:
    if result.dependence:
        yield (
            f"The bands come from refitting the model to {result.options.refits} random halves of the "
            "training rows, and hold for a whole curve at once. If a level line fits inside a band, its "
            "peaks could be noise."
        )
    for it in result.dependence:
        yield Picture(f"Dependence on {it.column}", columns.dependence_chart(it, unit), _reading(it))


def _reading(dependence: Dependence) -> str:
    shape = "could be noise" if dependence.partial.flat else "survives refitting"
    if dependence.p_value is None:
        return f"The shape {shape}."
    p_value = "p\xa0<\xa00.001" if dependence.p_value < 0.001 else f"p\xa0=\xa0{dependence.p_value:.2g}"
    differ = "differ" if dependence.confirmed else "differ in another way"
    if not dependence.differs:
        differ = "do not clearly differ"
    return f"The shape {shape}. The measured effects {differ} ({p_value})."


def _customers(result: UpliftResult) -> Iterator[Block]:
    for it in result.customers:
        yield Picture(f"{it.title}: row {it.row:,}", columns.customer_chart(it))
    for it in result.customers:
        yield tables.customer_table(it)


def _distributions(result: UpliftResult) -> Iterator[Block]:
    names = [it.column for it in result.importances.get(EVERYONE, ())] or list(result.shapley.columns)
    shown = names[:_MOST_DISTRIBUTIONS]
    left_out = f" Left out: {counted(len(names) - len(shown), 'other')}." * (shown != names)
    yield f"The share of all the experiment's rows at each value, most important column first.{left_out}"
    for start in range(0, len(shown), _PANELS):
        some = shown[start : start + _PANELS]
        title = f"Columns {start + 1} to {start + len(some)}" if len(some) > 1 else f"Column {start + 1}"
        yield Picture(title, columns.distribution_chart(result.experiment, some))
