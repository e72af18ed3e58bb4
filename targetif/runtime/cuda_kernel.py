"""Evaluating a condition on every row in one CUDA kernel, so that the GPU reads each column only once."""

from functools import lru_cache
from typing import Any

import numpy as np

from targetif.compiler.checked_form import AllOf, AnyOf, Differ, Formula, Negated, Quorum
from targetif.runtime.program import IsNan, IsTrue, LookUp, Program, Step, Threshold
from targetif.tables.column import Array

_ROWS_A_THREAD = 4
_THREADS = 256
_TYPES = {"b": "bool", "f4": "float", "f8": "double"}
for _size, _name in ((1, "char"), (2, "short"), (4, "int"), (8, "long long")):
    _TYPES |= {f"i{_size}": "signed char" if _size == 1 else _name, f"u{_size}": f"unsigned {_name}"}

_SOURCE = """
template <typename T> struct alignas({count} * sizeof(T)) Several {{ T at[{count}]; }};

template <typename T> __device__ Several<T> load(const T* column, long long first, long long rows) {{
    if (first + {count} <= rows) return *(const Several<T>*)(column + first);
    Several<T> tail;
    for (int i = 0; i < {count}; ++i) tail.at[i] = column[first + i < rows ? first + i : first];
    return tail;
}}

// CuPy compiles with tiny float32 values flushed to zero, which changes answers. This keeps them.
__device__ double exact(float narrow) {{
    double wide;
    asm("cvt.f64.f32 %0, %1;" : "=d"(wide) : "f"(narrow));
    return wide;
}}
template <typename T> __device__ T exact(T value) {{ return value; }}

extern "C" __global__ void mask(bool* out, bool* refused, long long rows{parameters}) {{
    const long long first = {count} * (blockIdx.x * (long long)blockDim.x + threadIdx.x);
    if (first >= rows) return;
    {loads}
    Several<bool> answers;
    #pragma unroll
    for (int i = 0; i < {count}; ++i) {{
        answers.at[i] = {mask};
        if ({guard}) *refused = true;
    }}
    *(Several<bool>*)(out + first) = answers;
}}
"""


class FusedKernel:
    """Generated CUDA source for a condition, and the arrays that it reads. No user's text is pasted in."""

    def __init__(self, program: Program) -> None:
        self.columns: list[Array] = []
        self.tables: list[Array] = []
        self._numbers: dict[int, int] = {}
        mask = self._expression(program.formula)
        guard = self._expression(AnyOf(tuple(guard for _, guard in program.guards)))
        parameters = [f", const {_type(array)}* column{at}" for at, array in enumerate(self.columns)]
        parameters += [f", const bool* table{at}" for at in range(len(self.tables))]
        loads = (f"auto cells{at} = load(column{at}, first, rows);" for at in range(len(self.columns)))
        code = {"parameters": "".join(parameters), "loads": " ".join(loads), "mask": mask, "guard": guard}
        self.source = _SOURCE.format(count=_ROWS_A_THREAD, **code)

    def _expression(self, formula: Formula[Step]) -> str:
        match formula:
            case AllOf(parts):
                return f"({' & '.join(map(self._expression, parts)) or 'true'})"
            case AnyOf(parts):
                return f"({' | '.join(map(self._expression, parts)) or 'false'})"
            case Differ(left, right):
                return f"({self._expression(left)} != {self._expression(right)})"
            case Quorum(count, parts):
                return f"({' + '.join(f'int({self._expression(part)})' for part in parts)} >= {count})"
            case Negated(part):
                return f"(!{self._expression(part)})"
        number = self._numbers.setdefault(id(formula.array), len(self.columns))
        if number == len(self.columns):
            self.columns.append(formula.array)
        cell = f"exact(cells{number}.at[i])"
        match formula:
            case Threshold(array, relation, value):
                return f"({cell} {'==' if relation == '=' else relation} {_literal(value, array)})"
            case IsNan():
                return f"({cell} != {cell})"
            case IsTrue():
                return cell
            case LookUp(_, table):
                self.tables.append(table)
                return f"({cell} >= 0 && {cell} < {len(table)} && table{len(self.tables) - 1}[{cell}])"


def _stored_type(array: Array) -> np.dtype[Any]:
    """The dtype in which an array is passed to the CUDA kernel: its own, except that float16 is widened."""
    return np.dtype(np.float32 if array.dtype == np.float16 else array.dtype)


def _type(array: Array) -> str:
    stored = _stored_type(array)
    return _TYPES["b" if stored.kind == "b" else f"{stored.kind}{stored.itemsize}"]


def _literal(value: int | float, array: Array) -> str:
    """A CUDA literal for `value` in the array's type, as bits, so infinities and the least integer work."""
    if array.dtype.kind == "f":
        return f"__longlong_as_double({np.float64(value).view(np.uint64)}ull)"
    return f"({_type(array)}){int(value) % 2**64}ull"


@lru_cache(maxsize=256)
def _compiled(source: str) -> Any:
    import cupy

    return cupy.RawKernel(source, "mask", options=("-std=c++17",))


def _aligned(array: Array, cupy: Any) -> Array:
    """The array as contiguous GPU memory, copied if it is not aligned for loading several rows at once."""
    dense = cupy.ascontiguousarray(cupy.asarray(array[:]), _stored_type(array))
    return dense.copy() if dense.data.ptr % (_ROWS_A_THREAD * dense.itemsize) else dense


def fused_mask(program: Program) -> Array | None:
    """Evaluate the condition on the GPU, as a CuPy array of bools; `None` if some cell is invalid."""
    cupy, fusion = program.xp, FusedKernel(program)
    out = cupy.empty(-(-program.rows // _ROWS_A_THREAD) * _ROWS_A_THREAD, bool)
    refused = cupy.zeros(1, bool) if program.guards else out
    columns = [_aligned(array, cupy) for array in fusion.columns]
    if program.rows:
        arguments = (out, refused, np.int64(program.rows), *columns, *map(cupy.asarray, fusion.tables))
        _compiled(fusion.source)((-(-len(out) // (_ROWS_A_THREAD * _THREADS)),), (_THREADS,), arguments)
    return None if program.guards and refused[0] else out[: program.rows]
