"""Small worlds whose customers can all be listed, and run one by one: the reference for every proof."""

from contextlib import contextmanager, suppress
from datetime import date, timedelta
from decimal import Decimal
from itertools import product
from typing import NamedTuple
from unittest.mock import patch

from hypothesis import strategies as st

from targetif.compiler.proofs import circuit
from targetif.runtime.row import policy_function
from tests.strategies import Schema, documents

DAY = date(2024, 3, 1)


def days(first, last):
    return [DAY + timedelta(step) for step in range(first, last + 1)]


class World(NamedTuple):
    schema: Schema
    cells: dict
    as_ofs: list

    def customers(self):
        for *cells, as_of in product(*self.cells.values(), self.as_ofs):
            yield dict(zip(self.cells, cells, strict=True)), as_of

    def decisions(self, *policies):
        """Each policy's decision, for each customer whom all of them can read."""
        functions = list(map(policy_function, policies))
        for row, as_of in self.customers():
            with suppress(ValueError):
                yield tuple([function(row, as_of) for function in functions])


_LIMITS = st.sampled_from([Decimal(0), Decimal(1), Decimal(2)])
_NUMBERS = [None, -1, 0, 0.5, 1, 1.5, 2, 3]
_TEXTS = [None, "a", "A", " a", "a ", "b", "B", "c", "0", "1", "2", " 0", " 1", "NA"]

WORLDS = [
    World(
        Schema(("x",), ("t",), ("f",), (), _LIMITS, st.sampled_from(["a", "A", " a", "b", "NA", "1"])),
        {"x": _NUMBERS, "t": _TEXTS, "f": [None, True, False, 0, 1]},
        [DAY],
    ),
    # One column, read both as a number and as yes/no.
    World(Schema(("n", "x"), (), ("n",), (), _LIMITS), {"n": [*_NUMBERS, True, False], "x": _NUMBERS}, [DAY]),
    # Two columns of dates that share one as-of day.
    World(
        Schema((), (), (), ("d", "e"), date_values=st.sampled_from(days(0, 1)), day_counts=st.integers(0, 1)),
        {"d": [None, *days(-4, 5)], "e": [None, *days(-4, 5)]},
        days(-5, 7),
    ),
]


def policies(count, max_clauses=5):
    """A world, and that many policies about it."""
    return st.sampled_from(WORLDS).flatmap(
        lambda world: st.tuples(st.just(world), *[documents(world.schema, max_clauses)] * count)
    )


@contextmanager
def solver_only():
    """Send every question to Z3, as happens for a long policy."""
    with patch.object(circuit, "TABLE_ROWS", 0), patch.object(circuit, "SAMPLE_ROWS", 0):
        yield


@contextmanager
def samples_then_solver():
    with patch.object(circuit, "TABLE_ROWS", 0):
        yield


@contextmanager
def as_configured():
    yield


ENGINES = st.sampled_from([as_configured, samples_then_solver, solver_only])
