"""A bound in a cell's own type must give the answers that exact decimals give."""

from decimal import Decimal

import numpy as np
import pytest

from targetif.compiler.thresholds import float_bound, integer_bound, plain_digits
from tests.reference import RELATIONS

VALUES = ["0", "0.1", "-0.1", "0.09999999999999999999", "0.10000000000000000001", "2049", "16777217", "1e400"]


@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64])
def test_the_floats_around_a_threshold(kind):
    for value in map(Decimal, VALUES):
        with np.errstate(over="ignore"):
            near = kind(float(value))
        cells = [np.nextafter(near, kind(-np.inf)), near, np.nextafter(near, kind(np.inf))]
        for relation, holds in RELATIONS.items():
            bound = float_bound(relation, value, np.finfo(kind).bits)
            found = [bound and RELATIONS[bound[0]](float(cell), bound[1]) for cell in cells]
            assert found == [holds(Decimal(str(cell)), value) for cell in cells], (relation, value)


@pytest.mark.parametrize("relation", RELATIONS)
def test_every_integer_of_a_narrow_type(relation):
    cells = range(-2, 3)
    for value in (Decimal(halves) / 2 for halves in range(-7, 8)):
        bound = integer_bound(relation, value, cells[0], cells[-1])
        assert isinstance(bound, bool) or bound[1] in cells
        found = [bound if isinstance(bound, bool) else RELATIONS[bound[0]](cell, bound[1]) for cell in cells]
        assert found == [RELATIONS[relation](cell, value) for cell in cells], value


def test_plain_digits():
    written = ["100", "1E+2", "100.00", "0.50", "1e-7"]
    assert [plain_digits(Decimal(text)) for text in written] == ["100", "100", "100", "0.5", "0.0000001"]
