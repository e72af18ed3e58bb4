"""The report of `compare`."""

from collections.abc import Callable
from dataclasses import replace

from targetif.blackbox.lineup import SENTENCE
from targetif.blackbox.result import Comparison, Length
from targetif.experiment import Estimate, Experiment
from targetif.grammar import walk
from targetif.report import figures
from targetif.report.blocks import FEWEST_SHOWN, INTERVALS
from targetif.report.comparison import compliance_blocks, distinct, length_table, model_table, overlap_table
from targetif.report.page import Block, Cards, Page, Picture, Run, Section, Table
from targetif.report.page.style import BLUE, ORANGE, Chart
from targetif.report.pages import parts
from targetif.report.pages.policy import search_extras


def comparison_page(result: Comparison, experiment: Experiment) -> Page:
    own, cost, best = result.models[SENTENCE].holdout, result.cost_of_explanation, result.best
    blanket = own.over_blanket[0]
    cards = [
        parts.card(f"The sentence's gain over {blanket}", own.over_blanket[1]),
        parts.card(f"The best black box's gain over {blanket}", best.holdout.over_blanket[1]),
        parts.card("Cost of explanation", cost),
    ]
    if not result.alike and (percent := cost.percent_figures()):
        cards.append(("Cost in percent", percent[0], " to ".join(percent[1:])))
    lead: list[Block] = [
        parts.quoted(result.policy, "The sentence", result.search.holdout),
        f"{result.verdict} {result.retention}",
        Cards(cards, f"A black box is a model that cannot say why it targets someone. {parts.RANGES}"),
        parts.earnings(own, "customers who took no part in finding it").replace("It", "The sentence", 1),
    ]
    sections = [
        Section("Lost profit against a fine", compliance_blocks(result.compliance)),
        parts.tree_section(result.policy),
        _models(result),
        _disagreement(result, experiment),
        parts.columns_section(experiment, result.policy),
        _lengths(result),
        _ex_post(result),
        *search_extras(result.search),
        parts.rates_section(result.search.protected),
        parts.experiment_section(experiment, [*result.notes, result.search.proof]),
    ]
    return Page(
        "The cost of explanation", lead, sections, Run(experiment, result.options, libraries=result.libraries)
    )


def _models(result: Comparison) -> Section:
    best = result.best
    gains = {result.title(it): it.gain_over_sentence for it in result.models.values()}
    colours = {result.title(result.models[SENTENCE]): BLUE, result.title(best): ORANGE}
    blocks: list[Block] = [
        f"Every model is judged on the same {best.holdout.rows:,} held-out customers. The best black box was "
        "chosen beforehand, on other customers.",
        replace(model_table(result), caption=INTERVALS),
        Picture(
            "Each model against the sentence",
            figures.intervals(gains, "Gain over the sentence", colours),
            "Each line is a paired 95% interval. If it crosses zero, the experiment cannot tell that model "
            "from the sentence. Orange is the best black box.",
        ),
        Picture(
            "Value against comprehension",
            figures.trade_off(result),
            "Values on the holdout. The upright bar is the cost of explanation, and grey marks are the other "
            "black boxes.",
        ),
    ]
    trees = [parts.quoted(tree, f"The {name}") for name, tree in result.trees.items()]
    return Section("The sentence against every model", [*blocks, *trees])


def _disagreement(result: Comparison, experiment: Experiment) -> Section:
    best, lengths = result.best, [it for it in result.lengths if it.most_clauses >= 2]
    pair = lengths[0]
    blocks: list[Block] = [
        f"They treat {result.overlap.agreement:.1%} of held-out customers alike.",
        overlap_table(result),
    ]
    # If the two clauses rest on one column, the second axis is the next that any sentence or the tree reads.
    policies = [*(it.policy for it in lengths), *filter(None, [result.tree])]
    read = [clause.column for it in policies for clause in walk.sentence_clauses(it.document)]
    columns = list(
        dict.fromkeys(experiment.table.column(name).name for name in (*read, *experiment.features))
    )[:2]
    if len(columns) == 2 and 0 < pair.policy.clauses <= 2:
        caption = (
            f"The outline is the best sentence of up to two clauses: “{pair.policy.sentence}” The shading "
            f"is the share of each cell that the black box targets. A cell of fewer than {FEWEST_SHOWN} "
            "customers is left blank."
        )
        drawing = figures.region(experiment, pair.policy, columns, best.decisions > 0, best.name)
        blocks.append(Picture("Two clauses against the black box's picks", drawing, caption))
    return Section("Where the sentence and the black box differ", blocks)


def _lengths(result: Comparison) -> Section:
    best, paths = (
        result.best,
        {"Direct": result.lengths} | ({"Ex post": result.ex_post.lengths} if result.ex_post else {}),
    )

    if all(len(distinct(it)) == 1 for it in paths.values()):
        same = f"Every length from 1 to {result.lengths[-1].most_clauses} clauses gives the same sentence."
        return Section("Shorter and longer sentences", [same])

    def drawn(read: Callable[[Length], Estimate | float], level: float, shares: bool = False) -> Chart:
        series = {
            name if result.ex_post else "Sentence": {it.most_clauses: read(it) for it in lengths}
            for name, lengths in paths.items()
        }
        axis = "Customers targeted" if shares else f"Value, in {best.holdout.unit}"
        return figures.lines(series, axis, level=(best.name, level), shares=shares)

    pictures = [
        Picture(
            "Value by length, in sample",
            drawn(lambda it: it.training.value.estimate, best.training.value.estimate),
            "The training rows flatter every model, and a flexible one most.",
        ),
        Picture(
            "Value by length, on the holdout",
            drawn(lambda it: it.holdout.value, best.holdout.value.estimate),
            "Bands are 95% intervals. Differences between the lines are known more closely: see the table.",
        ),
        Picture(
            "Share targeted by length", drawn(lambda it: it.holdout.share, best.holdout.share, shares=True)
        ),
    ]
    return Section(
        "Shorter and longer sentences", [*pictures, _length_table(result, result.lengths), _sentences(paths)]
    )


def _sentences(paths: dict[str, tuple[Length, ...]]) -> Table:
    """Each kind's sentence at each length where it changes."""
    changes = [
        {it.most_clauses: it.policy.sentence for it in distinct(lengths)} for lengths in paths.values()
    ]
    rows = [
        [str(most), *(it.get(most, "The same.") for it in changes)] for most in sorted(set().union(*changes))
    ]
    return Table(["Clauses", *(f"{name} sentence" for name in paths)], rows, labels=3)


def _length_table(result: Comparison, lengths: tuple[Length, ...]) -> Table:
    caption = f"Cost is the cost of explanation. A length that adds nothing is left out. {INTERVALS}"
    return replace(length_table(result, lengths), caption=caption)


def _ex_post(result: Comparison) -> Section:
    title, it = "A sentence that imitates the black box", result.ex_post
    if it is None:
        return Section(title, [])
    lengths = [_length_table(result, it.lengths)] * (len(distinct(it.lengths)) > 1)
    return Section(
        title, [parts.quoted(it.policy, "The ex post sentence", it.chosen.holdout), *it.summary(), *lengths]
    )
