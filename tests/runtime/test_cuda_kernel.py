"""Masks on CuPy arrays give the CPU's answers, which the back-end tests hold to the reference."""

import shutil
import subprocess
from datetime import date
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings

import targetif
from targetif import Coded, Policy
from targetif.compiler.lower import lower_policy
from targetif.runtime.cuda_kernel import FusedKernel
from targetif.runtime.program import bind
from targetif.tables.table import as_table
from tests import strategies

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
LEVELS = [f"city {number}" for number in range(40)]
MANY = ", ".join(f'"{level}"' for level in LEVELS[::2])


def edges(kind):
    if "int" in kind:
        limits = np.iinfo(kind)
        return np.array([limits.min, limits.max, limits.max - 1, 0, 1, 9, 10, 11, 100], kind)
    tiny = np.finfo(kind).smallest_subnormal
    return np.array([np.nan, np.inf, -np.inf, tiny, -tiny, -0.0, 0.1, 10, 10.5, 9.5, 0.05], kind)


def moved(cupy, table):
    """Dates stay on the host, as CuPy has no type for them."""

    def move(cells):
        if isinstance(cells, Coded):
            return Coded(cupy.asarray(cells.codes), cells.levels)
        return cells if cells.dtype.kind == "M" else cupy.asarray(cells)

    return {name: move(cells) for name, cells in table.items()}


def assert_same(cupy, policy, table):
    mask = policy.mask(moved(cupy, table), as_of=strategies.AS_OF)
    assert isinstance(mask, cupy.ndarray)
    if policy.actions:
        decide = partial(policy.decide, as_of=strategies.AS_OF)
        assert decide(moved(cupy, table)).tolist() == decide(table).tolist()
    assert mask.get().tolist() == policy.mask(table, as_of=strategies.AS_OF).tolist()


@pytest.mark.parametrize("kind", [*INTEGERS, "float16", "float32", "float64"])
def test_every_number_type_at_its_edges(cupy, kind):
    for test in ("above 0", "at most 0.1", "missing or 10", "9223372036854775806", "not below -128"):
        assert_same(cupy, targetif.parse(f"Target a customer if x is {test}."), {"x": edges(kind)})


@settings(max_examples=60)
@given(strategies.documents())
def test_any_policy(cupy, document):
    rng, schema, rows = np.random.default_rng(0), strategies.TYPICAL, 1001
    numbers = np.array([*map(float, strategies.NUMBERS), np.nan])
    texts = list(strategies.TEXTS)
    table = {name: rng.choice(numbers, rows) for name in schema.numbers}
    table |= {name: rng.choice([0, 1, np.nan], rows) for name in schema.flags}
    table |= {name: Coded(rng.integers(-1, len(texts), rows), texts) for name in schema.texts}
    table |= {name: rng.choice(np.array([*strategies.DAYS, None], "M8[D]"), rows) for name in schema.dates}
    assert_same(cupy, Policy(document), table)


def test_a_long_list_of_texts(cupy):
    policy = targetif.parse(f"Target a customer if city is one of {MANY}.")
    assert_same(cupy, policy, {"city": Coded(np.arange(-1, 40, dtype=np.int8), LEVELS)})


@pytest.mark.parametrize("rows", [slice(0), slice(1, None), slice(None, None, 3), slice(None, None, -1)])
def test_slices_of_any_alignment(cupy, rows):
    cells = np.arange(50.0)
    mask = targetif.parse("Target a customer if x is above 20.").mask({"x": cupy.asarray(cells)[rows]})
    assert mask.get().tolist() == (cells[rows] > 20).tolist()


def test_a_cell_that_is_neither_yes_nor_no_is_named(cupy):
    with pytest.raises(targetif.TargetifError, match="row 3 holds 2"):
        targetif.parse("Target a customer if newbie.").mask({"newbie": cupy.asarray([0, 1, 2])})


@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not installed")
def test_the_generated_source_compiles(tmp_path):
    table = {kind: edges(kind)[:9] for kind in [*INTEGERS, "float16", "float32", "float64"]}
    tests = [f"{kind} is missing or above 9" for kind in table]
    table |= {"city": Coded(np.arange(9), LEVELS), "new": np.zeros(9, bool), "old": np.zeros(9)}
    policy = targetif.parse(
        f"Target a customer if ({') or ('.join(tests)}) or (new xor old) or (city is not one of {MANY})"
        " or at least 2 of (new, old, not new)."
    )
    program = bind(lower_policy(policy.document).formula, as_table(table), date(2024, 1, 1))
    (tmp_path / "mask.cu").write_text(FusedKernel(program).source)
    subprocess.run(
        ["nvcc", "-std=c++17", "-ptx", "-o", tmp_path / "mask.ptx", tmp_path / "mask.cu"], check=True
    )
    assert ".entry mask" in (tmp_path / "mask.ptx").read_text()


@pytest.mark.skipif(not shutil.which("g++"), reason="g++ is not installed")
def test_a_checklist_in_the_generated_source_counts_right_as_plain_cpp(tmp_path):
    policy = targetif.parse(
        "Target anyone if at least 2 of (x > 2, x is one of 1, 4, 7, x is not 4) xor x > 7."
    )
    program = bind(lower_policy(policy.document).formula, as_table({"x": np.arange(9)}), date(2024, 1, 1))
    mask = FusedKernel(program).source.partition("answers.at[i] = ")[2].partition(";")[0]
    (tmp_path / "mask.cpp").write_text(
        'extern "C" int putchar(int); long long exact(long long cell) { return cell; }'
        "struct { long long at[9] = {0, 1, 2, 3, 4, 5, 6, 7, 8}; } cells0;"
        f"int main() {{ for (int i = 0; i < 9; ++i) putchar('0' + {mask}); }}"
    )
    subprocess.run(["g++", "-o", tmp_path / "mask", tmp_path / "mask.cpp"], check=True)
    assert subprocess.run(tmp_path / "mask", capture_output=True, text=True).stdout == "010111110"
