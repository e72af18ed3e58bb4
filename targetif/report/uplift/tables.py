"""An uplift analysis as tables of text, for the terminal and the page alike."""

from collections.abc import Sequence
from dataclasses import replace
from math import floor, log10

from targetif.report.blocks import Table
from targetif.uplift.explanations import EVERYONE, Customer
from targetif.uplift.groups import Group
from targetif.uplift.result import UpliftResult
from targetif.words import listed

_MOST_LINES = 10


def figure(value: float, largest: float, sign: str = "") -> str:
    """To the places that give `largest` three digits, so that a column lines up."""
    places = min(max(2 - floor(log10(largest)), 0), 12) if largest > 0 else 2
    return f"{value:{sign}z,.{places}f}"


def fit_table(result: UpliftResult) -> Table:
    fits, binary = [result.fit], result.curve.normalized_area is not None
    caption = "Validation is on the holdout."
    if result.trials:
        best = max(result.trials, key=lambda it: it.valid_gain)
        fits[:0] = replace(result.trials[0], name="Before tuning"), replace(best, name="After tuning")
        chosen = listed([f"{name}={it}" for name, it in best.settings.items()])
        caption = (
            f"Tuning tried {len(result.trials)} settings by cross-validation and chose {chosen}. Choosing "
            "flatters its row; the final model's validation is on the holdout."
        )
    accuracy, gain = ("accuracy", "normalized area") if binary else ("R²", "area above random")
    headings = ["Model", f"Train {accuracy}", f"Valid {accuracy}", "Train gain", "Valid gain", "Gap"]
    rows = []
    for it in fits:
        figures = (
            it.train_accuracy,
            it.valid_accuracy,
            it.train_gain,
            it.valid_gain,
            it.train_gain - it.valid_gain,
        )
        rows.append([it.name, *(f"{value:z,.4f}" for value in figures)])
    return Table(headings, rows, caption=f"Gain is the cumulative gain curve's {gain}. {caption}")


def _groups(heading: str, groups: Sequence[Group], fewest: int, caption: str = "") -> Table:
    largest = max(abs(it.predicted or 0) for it in groups)
    rows = [
        [
            it.name,
            it.finding,
            f"{it.rows:,}",
            f"{it.share:.1%}",
            "" if it.predicted is None or it.rows < fewest else figure(it.predicted, largest),
            str(it.effect or ""),
        ]
        for it in groups
        if it.rows
    ]
    return Table(
        [heading, "Finding", "Rows", "Share", "Predicted", "Measured (95%)"], rows, 2, caption=caption
    )


def group_table(result: UpliftResult, fewest: int = 1) -> Table:
    caption = (
        f"Persuadables have a predicted uplift above {result.threshold:g}, and sleeping dogs below "
        f"-{result.threshold:g}. A group whose measured effect does not bear its name out is unconfirmed. "
        "The groups describe average effects: no experiment shows one person's type."
    ) + " Not every persuadable need repay the cost." * result.experiment.payoff.is_profit
    return _groups("Group", [*result.groups, result.unconfirmed], fewest, caption)


def importance_table(result: UpliftResult) -> Table:
    found = result.importances.get(EVERYONE, ())[:_MOST_LINES]
    shapes = {it.column: it.finding for it in result.dependence}
    rows = [
        [it.column, it.direction, shapes.get(it.column, ""), figure(it.size, found[0].size)] for it in found
    ]
    kind = "exact" if result.shapley.exact else "sampled"
    caption = f"From {kind} SHAP values of the uplift for all {len(result.holdout):,} held-out rows."
    return Table(["Column", "Direction", "Dependence", "Mean |SHAP|"], rows, 3, caption=caption)


def routes_agree(result: UpliftResult) -> str:
    largest, gap = result.routes[0].difference, max(it.gap for it in result.routes)
    agree = (
        "to rounding" if gap <= 1e-4 * largest else f"within {figure(gap, largest)}, since they are sampled"
    )
    return (
        "As a check, ten customers were explained in two ways: with the uplift as a black box, and by "
        f"subtracting the values of the untreated prediction from those of the treated. They agree {agree}."
    )


def learner_table(result: UpliftResult) -> Table:
    blanket = result.value.over_blanket[0]
    rows = [
        [it.fit.name.capitalize(), f"{it.fit.train_gain:z,.4f}", str(it.area), str(it.value.over_blanket[1])]
        for it in result.learners
    ]
    area = next(iter(result.curve.areas()))
    return Table(
        ["Learner", f"{area}\nin training", "On the holdout", f"Gain over\n{blanket}"],
        rows,
        marked=[[it.learner for it in result.learners].index(result.options.learner)],
        caption="All four read the same rows"
        + ", but only the chosen one was tuned" * bool(result.trials)
        + ". If you pick one by these figures, they then flatter it.",
    )


def customer_table(customer: Customer) -> Table:
    shown, rest = customer.contributions[:_MOST_LINES], customer.contributions[_MOST_LINES:]
    lines = [("Baseline", "", customer.baseline), *((it.column, it.value, it.shap) for it in shown)]
    if rest:
        lines.append((f"{len(rest):,} more", "", sum(it.shap for it in rest)))
    lines.append(("Predicted uplift", "", customer.uplift))
    largest = max(abs(line[2]) for line in lines)
    rows = [[name, value, figure(amount, largest, "+")] for name, value, amount in lines]
    return Table([f"{customer.title}: row {customer.row:,}", "Value", "SHAP"], rows, 2)


def bridge_table(result: UpliftResult) -> Table:
    bridge = result.bridge
    values = {
        "Uplift model": result.value,
        "Projected sentence": bridge.projected_value,
        "Direct sentence": bridge.direct_value,
    }
    rows = [
        [name, f"{it.share:.1%}", str(it.gain_over_nobody), str(it.gain_over_everyone)]
        for name, it in values.items()
    ]
    caption = (
        f"Per held-out customer, in {result.value.unit}, with 95% intervals. The projected sentence agrees "
        f"with the model on {bridge.agreement:.1%} of them. The model's gain over the direct sentence is "
        f"{bridge.model_advantage}."
    )
    everyone = f'"{result.value.best_offer}" for all' if result.value.best_offer else "everyone"
    return Table(["Policy", "Treats", "Gain over no one", f"Gain over {everyone}"], rows, caption=caption)


def arm_table(result: UpliftResult) -> Table:
    return Table(["Best arm", "Customers"], [[arm, f"{it:.1%}"] for arm, it in result.arm_shares.items()])
