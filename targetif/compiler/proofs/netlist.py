"""The wiring of a Boolean circuit over columns: what `circuit` builds, and `z3_solver` hands to Z3."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from targetif.compiler.proofs.axes import Axis

# A signal is a positive number, and its negative is its complement.
TRUE, FALSE = 1, -1


class UndecidedError(Exception):
    """The solver's time ran out."""


@dataclass
class Netlist:
    """A Boolean circuit's inputs (`steps`) and AND `gates`, each mapped to its wire's number, or signal.

    An axis lists a column's representative values, and a step is true from a given index of one onward.
    `clocks` pairs each date axis with its axis of offsets from today, a day that all columns share.
    """

    axes: Sequence[Axis]
    clocks: Sequence[tuple[Axis, Axis]]
    steps: dict[tuple[Axis, int], int] = field(default_factory=dict)
    gates: dict[tuple[int, ...], int] = field(default_factory=dict)
