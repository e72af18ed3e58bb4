"""The reports on one policy: found by `search`, or given to `evaluate`."""

from collections.abc import Callable, Sequence

from targetif.experiment import Estimate, Evaluation, Whole
from targetif.report import figures
from targetif.report.blocks import INTERVALS
from targetif.report.page import Block, Notes, Page, Picture, Run, Section, Table
from targetif.report.pages import parts
from targetif.report.search import gain_cells, resampling_blocks
from targetif.search.result import PathPoint, SearchResult

_GAIN = "Gain over targeting no one"


def search_page(result: SearchResult, experiment: Whole) -> Page:
    held = result.holdout
    lead: list[Block] = [parts.quoted(result.policy, holdout=held)]
    if held is None:
        lead.append(result.judgement)
    else:
        lead += [parts.earnings(held, "customers who took no part in finding it"), parts.value_cards(held)]
    sections = [
        parts.tree_section(result.policy),
        Section(
            "Against targeting everyone or no one",
            [result.blanket, *([parts.gains_picture(held)] if held else [])],
        ),
        parts.columns_section(experiment, result.policy),
        _lengths(result),
        *search_extras(result),
        _alternatives(result),
        parts.rates_section(result.protected),
        parts.experiment_section(experiment, [result.proof, *result.notes]),
    ]
    return Page("Whom to target", lead, sections, Run(experiment, result.options))


def evaluation_page(result: Evaluation, experiment: Whole) -> Page:
    policy = result.policy
    lead: list[Block] = [
        parts.quoted(policy),
        parts.earnings(result, "customers in the experiment"),
        parts.value_cards(result),
    ]
    sections = [
        parts.tree_section(policy),
        Section("Against targeting everyone or no one", [parts.gains_picture(result)]),
        parts.columns_section(experiment, policy),
        parts.rates_section(result.protected),
        parts.experiment_section(experiment, result.notes, result.suspects),
    ]
    return Page(
        "What this policy earns",
        lead,
        sections,
        Run(experiment, {"scores": result.scores, "seed": result.seed}),
    )


def _gains(
    points: Sequence[PathPoint], place: Callable[[PathPoint], float]
) -> dict[str, dict[float, Estimate | float]]:
    gains: dict[str, dict[float, Estimate | float]] = {
        "Holdout": {place(it): it.holdout.gain_over_nobody for it in points if it.holdout},
        "Training rows": {place(it): it.training.gain_over_nobody.estimate for it in points},
    }
    return {name: line for name, line in gains.items() if line}


def _lengths(result: SearchResult) -> Section:
    path, title = result.path, "Shorter and longer sentences"
    if len(path) < 2:
        return Section(title, [])
    shares = {"Training rows": {it.policy.clauses: it.training.share for it in path}}
    return Section(
        title,
        [
            Picture(
                "Gain by length",
                figures.lines(_gains(path, lambda it: it.policy.clauses), _GAIN, chosen=result.clauses),
                "The training rows chose each sentence, so they flatter it."
                + " The band is the holdout's 95% interval." * bool(result.holdout),
            ),
            Picture(
                "Share targeted by length",
                figures.lines(shares, "Customers targeted", shares=True, chosen=result.clauses),
            ),
            Table(
                ["Clauses", "Sentence", *["Gain on the holdout"] * bool(result.holdout)],
                [[str(it.policy.clauses), it.policy.sentence, *gain_cells(it.holdout)] for it in path],
                labels=2,
                marked=[place for place, it in enumerate(path) if it.chosen],
                caption=f"The marked row is the policy. {INTERVALS}",
            ),
        ],
    )


def _alternatives(result: SearchResult) -> Section:
    table = Table(
        ["Without", "Best sentence", "Benefit left", *["Gain on the holdout"] * bool(result.holdout)],
        [
            [it.without, it.policy.sentence, f"{it.kept:.0%}", *gain_cells(it.holdout)]
            for it in result.alternatives
        ],
        labels=2,
        caption="The benefit is the gain over the better of everyone and no one, on the training rows.",
    )
    return Section("If a column could not be used", [table] if result.alternatives else [])


def search_extras(result: SearchResult) -> list[Section]:
    """What the search's other options asked for. Each is empty without its option."""
    lines = str(result.complexity).splitlines() if result.complexity else []
    complexity = Section("Complexity", [Notes(lines)] if lines else [])
    return [
        _change(result),
        _frontier(result),
        Section("How firm the sentence is", [*resampling_blocks(result)]),
        complexity,
    ]


def _change(result: SearchResult) -> Section:
    title, it = "Against the original policy", result.change
    if it is None:
        return Section(title, [])
    return Section(title, [parts.quoted(it.original, "The original"), it.verdict])


def _frontier(result: SearchResult) -> Section:
    title, points = "Targeting fewer or more", sorted(result.frontier, key=lambda it: it.training.share)
    if len(points) < 2:
        return Section(title, [])
    gains = _gains(points, lambda it: it.training.share)
    drawing = figures.lines(gains, _GAIN, across="Customers targeted", chosen=result.share)
    table = Table(
        ["Targeted", "Sentence", *["Gain on the holdout"] * bool(result.holdout)],
        [[f"{it.training.share:.1%}", it.policy.sentence, *gain_cells(it.holdout)] for it in points],
        labels=2,
        marked=[place for place, it in enumerate(points) if it.chosen],
        caption=f"Each is the best sentence found under a cap on the share. {INTERVALS}",
    )
    return Section(title, [Picture("Gain by share targeted", drawing), table])
