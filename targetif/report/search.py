"""A search's result: its tables, and the terminal's view."""

from collections.abc import Iterator

from targetif.experiment import PolicyValue
from targetif.policy import Policy
from targetif.report.blocks import UNCONFIRMED, Notes, Quote, Table, Text
from targetif.report.terminal import show
from targetif.report.value import rates_table, value_table
from targetif.search.result import PathPoint, SearchResult

_MOST_CHOICES = 8
# An alternative that keeps less of the gain than this is no runner-up.
_NEAR_BEST = 0.5


def gain_cells(value: PolicyValue | None) -> list[str]:
    """The gain over targeting no one; no cell at all where there is no holdout."""
    return [] if value is None else [str(value.gain_over_nobody) if value.share else "0"]


def resampling_blocks(result: SearchResult) -> Iterator[Text]:
    if result.bootstrap:
        yield str(result.bootstrap)
    if stability := result.stability:
        yield stability.summary
        for heading, shares in (("Column", stability.columns), ("Clause", stability.clauses)):
            if shares:
                yield Table([heading, "Chosen"], [(it, f"{shares[it]:.0%}") for it in shares][:_MOST_CHOICES])


def extra_blocks(result: SearchResult) -> Iterator[Text]:
    """What the search's other options asked for."""
    yield str(result.change or "")
    yield from resampling_blocks(result)
    yield str(result.complexity or "")
    yield rates_table(result.protected)


def policy_box(policy: Policy, holdout: PolicyValue | None, label: str = "Policy") -> Quote:
    """A policy that has not shown a gain says so in its own box."""
    if holdout is None or holdout.reliable:
        return Quote(str(policy), label)
    return Quote(f"{policy}\n\n# {holdout.verdict}", f"{label}, {UNCONFIRMED}")


def show_search(result: SearchResult) -> None:
    show(_blocks(result))


def _blocks(result: SearchResult) -> Iterator[Text]:
    yield policy_box(result.policy, result.holdout)
    if (held := result.holdout) is None:
        yield Notes([result.judgement, result.blanket])
    else:
        verdict = [held.verdict] if held.reliable else []
        yield from (held.reach("held-out rows"), value_table(held), Notes([*verdict, result.blanket]))
    gains = ["Gain in training", *["Gain on the holdout"] * bool(held)]
    if result.frontier:
        spends = any(it.training.spend for it in result.frontier)
        yield "Gain over targeting no one, per customer, by the share treated."
        rows = [_row(it, _share(it), *[f"{it.training.spend:.3g}"] * spends) for it in result.frontier]
        yield Table(["Targeted", *["Spend"] * spends, *gains], rows)
    if len(result.path) > 1:
        yield "Gain over targeting no one, by length. The training rows flatter a sentence."
        rows = [_row(it, str(it.policy.clauses), _share(it)) for it in result.path]
        yield Table(["Clauses", "Targeted", *gains], rows)
    for other in result.alternatives:
        if other.kept >= _NEAR_BEST:
            gained = "".join(f" On the holdout it gains {gain}." for gain in gain_cells(other.holdout))
            lead = f"Without {other.without}, {other.kept:.0%} of the expected benefit is left.{gained}"
            yield Notes([lead, f"  {other.policy.sentence}"])
    yield from extra_blocks(result)
    yield Notes([result.proof, *result.notes])


def _share(point: PathPoint) -> str:
    return f"{point.training.share:.1%}"


def _row(point: PathPoint, name: str, *cells: str) -> list[str]:
    return [
        name + " (chosen)" * point.chosen,
        *cells,
        *gain_cells(point.training),
        *gain_cells(point.holdout),
    ]
