"""Evaluating a compiled condition on every row of a table, with any array library.

The arithmetic is written once, against the array API standard. With NumPy it runs on blocks whose answers
stay in the processor's cache, on every core, so each column crosses the memory bus once. With another library
it runs on whole arrays, and the answer stays on their device. CuPy gets one fused kernel instead.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, TypeAlias

import numpy as np

from targetif.compiler.checked_form import AllOf, AnyOf, Differ, Formula, Negated, Quorum
from targetif.compiler.column_kinds import Kind
from targetif.runtime.cuda_kernel import fused_mask
from targetif.runtime.program import IsNan, IsTrue, LookUp, Program, Step, Threshold
from targetif.tables.column import Array, holds_floats, look_up, namespace, whole
from targetif.threads import over_blocks

Kernel: TypeAlias = Callable[..., Array]

BLOCK_ROWS = 1 << 20
_RELATIONS = {"=": "equal", ">": "greater", ">=": "greater_equal", "<": "less", "<=": "less_equal"}


def execute(program: Program) -> Array:
    """Evaluate a compiled condition on every row, giving a new array of bools. An invalid cell raises."""
    xp = program.xp
    if xp.__name__ == "cupy":
        if (fused := fused_mask(program)) is None:
            refuse(program)
        return fused
    mask = _kernel(program.formula, xp)
    guards = [_anywhere(guard, xp) for _, guard in program.guards]
    if xp is not np:
        everything = slice(0, program.rows)
        if program.rows and any(guard(everything) for guard in guards):
            refuse(program)
        return mask(everything)

    out = np.empty(program.rows, dtype=bool)

    def fill(rows: slice) -> bool:
        mask(rows, out=out[rows])
        # The guards come second, while their columns are still in the cache.
        return any(guard(rows) for guard in guards)

    if any(over_blocks(fill, program.rows, BLOCK_ROWS)):
        refuse(program)
    return out


def _anywhere(formula: Formula[Step], xp: Any) -> Callable[[slice], bool]:
    if isinstance(formula, Threshold) and formula.relation == ">" and not holds_floats(formula.array):
        array, value = on_device(formula.array, xp), formula.value
        return lambda rows: bool(xp.max(array[rows]) > value)
    kernel = _kernel(formula, xp)
    return lambda rows: bool(xp.any(kernel(rows)))


def refuse(program: Program) -> None:
    """Raise `DataError` for the first invalid cell: a yes/no number not 0 or 1, or a code out of range."""
    for column, guard in program.guards:
        column.check_codes()
        xp = namespace(column.stored)
        (rows,) = xp.nonzero(_kernel(guard, xp)(slice(0, program.rows)))
        if rows.shape[0]:
            raise column.misfit(Kind.FLAG, int(rows[0]))


def _kernel(formula: Formula[Step], xp: Any) -> Kernel:
    """Compile a formula to a function from a slice of rows to their bools, which the caller may change.

    Given NumPy's `out`, the function writes them there, which saves a copy.
    """
    match formula:
        case AllOf(()) | AnyOf(()):
            answer = isinstance(formula, AllOf)
            full = partial(xp.full, fill_value=answer, dtype=getattr(xp, "bool", bool))
            return lambda rows, **out: _copy(full(rows.stop - rows.start), xp, **out)
        case AllOf(parts):
            return _joined(operator.iand, parts, xp)
        case AnyOf(parts):
            return _joined(operator.ior, parts, xp)
        case Differ(left, right):
            return _joined(operator.ixor, (left, right), xp)
        case Quorum(count, parts):
            return _counted(count, parts, xp)
        case Negated(part):
            inner = _kernel(part, xp)
            return lambda rows, **out: xp.logical_not(inner(rows, **out), **out)
    array = on_device(formula.array, xp)
    match formula:
        case Threshold(_, relation, value):
            holds = getattr(xp, _RELATIONS[relation])
            return lambda rows, **out: holds(array[rows], value, **out)
        case IsNan():
            return lambda rows, **out: xp.isnan(array[rows], **out)
        case IsTrue():
            return lambda rows, **out: _copy(array[rows], xp, **out)
        case LookUp():
            table = xp.asarray(formula.table)
            return lambda rows, **out: _copy(look_up(table, array[rows]), xp, **out)


def _joined(join: Callable[[Array, Array], Array], parts: Sequence[Formula[Step]], xp: Any) -> Kernel:
    first, *others = (_kernel(part, xp) for part in parts)
    return lambda rows, **out: reduce(join, (other(rows) for other in others), first(rows, **out))


def _counted(count: int, parts: Sequence[Formula[Step]], xp: Any) -> Kernel:
    items, dtype = [_kernel(part, xp) for part in parts], xp.uint8 if len(parts) < 2**8 else xp.int32

    def enough(rows: slice, **out: Array) -> Array:
        votes = (xp.asarray(item(rows), dtype=dtype) for item in items)
        return xp.greater_equal(reduce(operator.iadd, votes), count, **out)

    return enough


def _copy(answers: Array, xp: Any, **out: Array) -> Array:
    return xp.logical_or(answers, answers, **out)


def on_device(array: Array, xp: Any) -> Array:
    """Convert `array` to the array library `xp`, such as NumPy to CuPy. One already in it is not copied."""
    return array if namespace(array) is xp else xp.asarray(whole(array))
