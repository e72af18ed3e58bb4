"""Numbers in SQL, compared as the decimals that they print as.

The plain `spend > 129.99` is used wherever it is right for every type that the column may have.
"""

from collections.abc import Sequence
from decimal import Decimal

from sqlglot import exp

from targetif.compiler.sql import build
from targetif.compiler.sql.build import Sql
from targetif.compiler.sql.dialects import SqlEngine
from targetif.compiler.sql.storage import Storage
from targetif.compiler.thresholds import FloatBits, float_bound, integer_bound, nearest_float, plain_digits
from targetif.errors import PolicyError
from targetif.grammar.nodes import Relation

_MOST_DIGITS = 38
_DOUBLE_DIGITS, _FLOAT32_DIGITS = 15, 7


def comparison(
    engine: SqlEngine, cell: Sql, storage: Storage | None, relation: Relation, value: Decimal
) -> Sql:
    """SQL for `cell RELATION value`. It may also be true for NaN or text, which `not_a_number` detects."""
    if _digits(value) > _MOST_DIGITS:
        raise PolicyError(f"SQL compares numbers of at most {_MOST_DIGITS} digits, and {value:f} has more.")
    plain = build.compared(cell, relation, _literal(engine, value))
    short = _digits(value) <= _DOUBLE_DIGITS
    if _is_exact_in_float32(value) or storage == "decimal":
        return plain
    if storage == "float32":
        return _as_float(engine, cell, relation, value, 32)
    if short and (storage is not None or not engine.has_float32):
        return plain
    if storage == "double":
        return _as_float(engine, cell, relation, value, 64)
    if storage == "integer":
        return _as_integer(engine, cell, relation, value)
    return _of_any_type(engine, cell, relation, value, plain)


def one_of(engine: SqlEngine, cell: Sql, storage: Storage | None, values: Sequence[Decimal]) -> Sql:
    """SQL for `cell IN (values)`, or a chain of OR where IN could answer otherwise than `=` does."""
    # IN brings all values to one type. In SQLite it drops their affinity, and Spark may make them text.
    is_alike = engine.name != "sqlite" and (engine.name != "spark" or storage is not None)
    are_whole = all(value == int(value) and abs(value) < 2**63 for value in values)
    if is_alike and (all(map(_is_exact_in_float32, values)) or (are_whole and storage == "integer")):
        return build.one_of(cell, [_literal(engine, value) for value in values])
    return build.any_of([comparison(engine, cell, storage, "=", value) for value in values])


def _of_any_type(engine: SqlEngine, cell: Sql, relation: Relation, value: Decimal, plain: Sql) -> Sql:
    if engine.name == "duckdb" and _digits(value) < _FLOAT32_DIGITS:
        return plain  # DuckDB rounds the literal to the column's type.
    if engine.name in ("postgres", "mysql"):
        exact = build.cast(build.as_text(cell), "decimal" if engine.name == "postgres" else "decimal(65, 30)")
        as_printed = build.compared(exact, relation, _literal(engine, value))
        if engine.name == "postgres":
            return as_printed
        # MySQL prints a FLOAT to only six digits, which is how one can be told.
        is_float32 = build.compared(build.cast(build.as_text(cell), "double"), "<>", cell.copy())
        return build.first_of([(is_float32, _as_float(engine, cell, relation, value, 32))], as_printed)
    printed = build.cast(build.as_text(cell), "double") if engine.has_float32 else cell
    as_double = _as_float(engine, printed, relation, value, 64)
    if _digits(value) <= _DOUBLE_DIGITS:
        return as_double
    if engine.name == "sqlite":
        # Adding 0 shows the type that a number stored as text would have.
        as_number = exp.Add(this=cell.copy(), expression=build.number(0))
        is_float = engine.has_type(as_number, engine.float_types)
        plain = _as_integer(engine, cell, relation, value)
    else:
        is_float = engine.has_type(cell, engine.float_types)
    return build.first_of([(is_float, as_double)], plain)


def _as_float(engine: SqlEngine, cell: Sql, relation: Relation, value: Decimal, bits: FloatBits) -> Sql:
    if not (bound := float_bound(relation, value, bits)):
        return exp.false()
    relation, near = bound
    short = bits == 64 and _digits(value) <= _DOUBLE_DIGITS
    return build.compared(cell, relation, _literal(engine, value) if short else _double(near))


def _as_integer(engine: SqlEngine, cell: Sql, relation: Relation, value: Decimal) -> Sql:
    most = 2**63 - 1 if engine.name == "sqlite" else 10**_MOST_DIGITS
    bound = integer_bound(relation, value, -most - 1, most)
    if isinstance(bound, bool):
        return exp.Boolean(this=bound)
    return build.compared(cell, bound[0], _literal(engine, Decimal(bound[1])))


def not_a_number(engine: SqlEngine, cell: Sql, storage: Storage | None) -> Sql | None:
    """SQL that is true for NaN, or for text in a SQLite number column; `None` if neither can occur."""
    if engine.name == "sqlite":
        return build.compared(cell, ">", build.cast(build.number("9e999"), "double"))
    if engine.nan == "none" or storage == "integer" or (storage == "decimal" and engine.name != "postgres"):
        return None
    if engine.nan == "ieee":
        return build.call("IS_NAN", cell)
    return build.compared(
        cell, "=", build.cast(build.string("NaN"), "decimal" if storage == "decimal" else "double")
    )


def is_a_number(engine: SqlEngine, cell: Sql, storage: Storage | None) -> Sql | None:
    """SQL that rules out NaN and text where they would pass `>` by sorting above numbers; else `None`."""
    if engine.nan == "ieee" or (odd := not_a_number(engine, cell, storage)) is None:
        return None
    return build.compared(cell, "<>" if isinstance(odd, exp.EQ) else "<=", odd.expression)


def _digits(value: Decimal) -> int:
    return len(plain_digits(value).lstrip("-").removeprefix("0").replace(".", ""))


def _is_exact_in_float32(value: Decimal) -> bool:
    if _digits(value) > _FLOAT32_DIGITS:
        return False
    # A whole number is settled without loading NumPy.
    return value == int(value) or all(Decimal(form) == value for form in nearest_float(value, 32))


def _double(value: float) -> Sql:
    return build.cast(build.string(repr(value)), "double")


def _literal(engine: SqlEngine, value: Decimal) -> Sql:
    text = plain_digits(value)
    number = exp.Literal(this=text, is_string=False)
    if engine.name == "sqlite":
        # A cast gives the literal an affinity, so that a cell stored as text is compared as a number.
        return build.cast(number, "double" if "." in text or abs(value) >= 2**63 else "int")
    if engine.name == "bigquery" and _digits(value) > _DOUBLE_DIGITS and ("." in text or abs(value) >= 2**63):
        return build.cast(build.string(text), "bigdecimal")
    return number
