"""A comparison's tables, which the terminal and the page both show, and the terminal's view of it."""

from collections.abc import Iterator
from dataclasses import astuple
from itertools import groupby

from targetif.blackbox.compliance import Compliance
from targetif.blackbox.lineup import SENTENCE
from targetif.blackbox.result import Comparison, Length
from targetif.experiment import Estimate
from targetif.report.blocks import Notes, Table, Text
from targetif.report.search import extra_blocks, policy_box
from targetif.report.terminal import show


def _figure(comparison: Comparison, amount: float) -> str:
    """To the places of the best black box's value, so that a column lines up."""
    places = len(comparison.best.holdout.value.figures()[0].partition(".")[2])
    return f"{amount:z,.{places}f}"


def _difference(comparison: Comparison, it: Estimate) -> str:
    figures = [_figure(comparison, amount) for amount in astuple(it)[:3]]
    return "{} ({} to {})".format(*figures) if it.low < it.high else "same customers"


def model_table(comparison: Comparison, *, narrow: bool = False) -> Table:
    """The paper's Table 1. If `narrow`, only the paired gains, which tell models apart, have intervals."""
    rows = [
        [
            comparison.title(it),
            f"{it.holdout.share:.1%}",
            _figure(comparison, it.holdout.value.estimate) if narrow else str(it.holdout.value),
            "" if it.name == SENTENCE else _difference(comparison, it.gain_over_sentence),
        ]
        for it in comparison.models.values()
    ]
    marked = [list(comparison.models).index(SENTENCE)]
    return Table(["Model", "Targeted", "Value", "Gain over the sentence"], rows, marked=marked)


def overlap_table(comparison: Comparison) -> Table:
    """The paper's Table 2."""
    it, name = comparison.overlap, comparison.best.name
    counts = {
        "The sentence targets": (it.both, it.only_sentence),
        "It does not": (it.only_black_box, it.neither),
    }
    total = sum(map(sum, counts.values()))
    rows = [[side, *(f"{count:,} ({count / total:.1%})" for count in pair)] for side, pair in counts.items()]
    caption = f"Of those that both target, {it.other_offer:,} get different offers." * bool(it.other_offer)
    return Table(["Held-out customers", f"{name} targets", "It does not"], rows, caption=caption)


def distinct(lengths: tuple[Length, ...]) -> list[Length]:
    """Without the lengths that add nothing to the one before."""
    return [next(same) for _, same in groupby(lengths, lambda it: it.policy)]


def length_table(comparison: Comparison, lengths: tuple[Length, ...]) -> Table:
    """The paper's Table 3, at every length."""
    rows = []
    for it in distinct(lengths):
        amounts = it.training.value.estimate, it.training_cost, it.holdout.value.estimate
        figures = (_figure(comparison, amount) for amount in amounts)
        rows.append(
            [str(it.most_clauses), f"{it.holdout.share:.1%}", *figures, _difference(comparison, it.cost)]
        )
    return Table(
        ["Clauses", "Targeted", "Value in\nsample", "Cost in\nsample", "Holdout\nvalue", "Holdout cost"], rows
    )


def compliance_blocks(it: Compliance | None) -> list[Text]:
    if it is None:
        return []
    return [it.setting, Table(["In a year", "Estimate (95% interval)"], list(it.facts().items())), it.verdict]


def show_comparison(comparison: Comparison) -> None:
    show(_blocks(comparison))


def _blocks(comparison: Comparison) -> Iterator[Text]:
    holdout = comparison.best.holdout
    yield policy_box(comparison.policy, comparison.search.holdout)
    yield f"{comparison.verdict} {comparison.retention}"
    yield from compliance_blocks(comparison.compliance)
    yield f"Per customer, in {holdout.unit}, on {holdout.rows:,} held-out rows, with 95% intervals:"
    yield model_table(comparison, narrow=True)
    yield Notes([f"The {name}: {tree.sentence}" for name, tree in comparison.trees.items()])
    if not comparison.alike:
        yield overlap_table(comparison)
    if ex_post := comparison.ex_post:
        yield policy_box(ex_post.policy, ex_post.chosen.holdout, "Ex post policy")
        yield from ex_post.summary()
        for name, lengths in (("direct", comparison.lengths), ("ex post", ex_post.lengths)):
            if len(distinct(lengths)) == 1:
                yield f"The {name} sentence is the same at every length."
                continue
            yield f"The {name} sentence and its cost of explanation, by length:"
            yield length_table(comparison, lengths)
    yield from extra_blocks(comparison.search)
    yield Notes(comparison.notes)
