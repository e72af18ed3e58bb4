"""The parts that several reports share."""

from collections.abc import Collection, Sequence

from targetif.compiler.drawing import Drawing
from targetif.errors import PolicyError
from targetif.experiment import Estimate, Experiment, GroupRate, PolicyValue, Whole
from targetif.grammar import nodes
from targetif.policy import Policy
from targetif.report import figures
from targetif.report.blocks import FEWEST_SHOWN, UNCONFIRMED
from targetif.report.page import Block, Cards, Notes, Picture, Quote, Section, Tree
from targetif.report.value import rates_table

_MOST_COLUMNS, _MOST_LEAVES = 6, 32

RANGES = "Amounts are per customer, and each range is a 95% interval."


def quoted(policy: Policy, label: str = "The policy", holdout: PolicyValue | None = None) -> Quote:
    """The statements that affect decisions, laid out as in the policy's file; and the `holdout`'s doubts."""
    statements = policy.document.statements
    shown = nodes.Document(
        (policy.document.sentence, *(it for it in statements if isinstance(it, nodes.Standing)))
    )
    text = str(Policy(shown)).strip()
    return Quote(text, label if holdout is None or holdout.reliable else f"{label}, {UNCONFIRMED}")


def card(name: str, estimate: Estimate) -> tuple[str, str, str]:
    figure, low, high = estimate.figures()
    return (
        name,
        figure,
        f"{low} to {high}" if estimate.low < estimate.high else "the same customers",
    )


def earnings(value: PolicyValue, customers: str) -> str:
    """What a policy earns, in plain words. `customers` says on whom that was measured."""
    figure = value.value.figures()[0]
    result = f"earns a profit of {figure}" if value.unit == "profit" else f"brings {value.unit} to {figure}"
    name, gain = value.over_blanket
    gap = f"{gain.figures()[0].lstrip('-')} {'better' if gain.estimate >= 0 else 'worse'}"
    against = f", which is {gap} than {name}, the better blanket policy" * (gain.low < gain.high)
    average = f"Over all of them, targeted or not, it {result} a customer{against}."
    parts = [value.reach(customers), average]
    return " ".join([*parts, value.verdict] if value.reliable else [value.verdict, *parts])


def _rivals(value: PolicyValue) -> dict[str, Estimate]:
    """The policy's gain over each blanket policy."""
    return {name.removeprefix("Gain over "): it for name, it in value.estimates().items() if name != "Value"}


def blanket_card(value: PolicyValue) -> tuple[str, str, str]:
    name, gain = value.over_blanket
    return card(f"Gain over {name}, the better blanket policy", gain)


def value_cards(value: PolicyValue) -> Cards:
    cards = [
        blanket_card(value),
        card("Profit" if value.unit == "profit" else value.unit, value.value),
        ("Customers targeted", f"{value.share:.1%}", f"of {value.rows:,}"),
    ]
    return Cards(cards, RANGES)


def gains_picture(value: PolicyValue) -> Picture:
    gains = {f"Over {name}": gain for name, gain in _rivals(value).items()}
    return Picture(
        "The policy's gains",
        figures.intervals(gains, f"Gain per customer, in {value.unit}"),
        "Each line is a 95% interval. A gain is reliable if its whole line lies to the right of zero.",
    )


def tree_section(policy: Policy) -> Section:
    title = "The policy as a tree"
    try:
        tree = policy.to_tree()
    except PolicyError as error:
        return Section(title, [str(error)])
    if tree.leaves > _MOST_LEAVES:
        return Section(title, [f"The tree has {tree.leaves} leaves, too many to read on a page."])
    drawing = Drawing(tree)
    block = Tree(
        Picture("Start at the top, and follow the answers", drawing.svg()), drawing.width, drawing.outline()
    )
    return Section(title, [block] if tree.depth else [])


def columns_section(whole: Whole, policy: Policy) -> Section:
    pictures = [
        Picture(name, figures.clause_bins(whole.sample, policy, name))
        for name in policy.columns[:_MOST_COLUMNS]
    ]
    first = f"the first {_MOST_COLUMNS} columns" if len(policy.columns) > _MOST_COLUMNS else "each column"
    lead = (
        f"How customers are spread over {first} that the policy reads, and whom the whole policy targets. "
        f"A bin of fewer than {FEWEST_SHOWN} customers is not drawn.{_sampled(whole)}"
    )
    return Section("Whom it targets", [lead, *pictures] if pictures else [])


def rates_section(rates: Sequence[GroupRate]) -> Section:
    return Section("Protected groups", [rates_table(rates, FEWEST_SHOWN)] if rates else [])


def overlap_picture(experiment: Experiment, without: Collection[str] = ()) -> Picture:
    return Picture(
        "Propensity overlap",
        figures.propensity_overlap(experiment, without),
        "A logistic regression tries to tell from the columns who was treated. If everyone had the same "
        "chance it cannot, and the two shapes nearly coincide.",
    )


def notes_blocks(notes: Sequence[str]) -> list[Block]:
    return [Notes(notes)] if notes else []


def experiment_section(whole: Whole, notes: Sequence[str], without: Collection[str] = ()) -> Section:
    blocks: list[Block] = [
        f"It has {whole.summary}.{_sampled(whole)}",
        overlap_picture(whole.sample, without),
    ]
    return Section("The experiment, and notes", [*blocks, *notes_blocks(notes)])


def _sampled(whole: Whole) -> str:
    return f" What is drawn is a sample of {len(whole.sample):,} rows." * (len(whole.sample) < len(whole))
