"""The ways in which seven SQL engines differ that sqlglot does not hide."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Literal, TypeAlias

from sqlglot import Dialect, ErrorLevel, exp

from targetif.compiler.kinds import nearest
from targetif.errors import PolicyError, UsageError

# A sqlglot expression. Its base class has changed names between releases.
Sql: TypeAlias = Any

_HIDDEN = re.compile("([\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069])")
_HIDDEN_IN_SPARK = re.compile(rf"({_HIDDEN.pattern[1:-1]}|\$(?=\{{))")
_ALIASES = {"postgresql": "postgres", "databricks": "spark"}


@dataclass(frozen=True)
class Engine:
    name: str
    # What a comparison makes of NaN: above every number, false as in IEEE 754, or there is no NaN.
    nan: Literal["highest", "ieee", "none"]
    # What LOWER knows: ASCII, one character for one, or all of Unicode's special cases.
    lower: Literal["ascii", "simple", "full"]
    has_float32: bool
    # The names that the engine's typeof gives its floating-point types, and its timestamps with a zone.
    float_types: tuple[str, ...]
    instant_types: tuple[str, ...]

    @property
    def reads_offsets(self) -> bool:
        """Whether it can cast text such as 2024-01-31T23:00Z to an instant."""
        return self.name not in ("sqlite", "mysql")

    def column(self, name: str, *, keeps_case: bool = False) -> Sql:
        # BigQuery has no column with a dot in its name, and would read one as a path.
        # Spark would put a setting's value in the place of ${...}, even between quotes.
        barred = {"bigquery": ".", "spark": "${"}.get(self.name)
        if _HIDDEN.search(name) or not name or (barred and barred in name):
            raise PolicyError(f"{self.name} cannot name the column {name!r}. Rename it.")
        # Snowflake stores a plain name in capitals, and matches a quoted one exactly.
        if self.name == "snowflake" and not keeps_case and re.fullmatch(r"[A-Za-z_][A-Za-z0-9_$]*", name):
            name = name.upper()
        return exp.Column(this=exp.to_identifier(name, quoted=True))

    def string(self, text: str) -> Sql:
        """A literal. What a terminal, an editor or the engine would act on is written by number."""
        parts = [
            self._character(part) if place % 2 else exp.Literal.string(part)
            for place, part in enumerate((_HIDDEN_IN_SPARK if self.name == "spark" else _HIDDEN).split(text))
            if part
        ]
        return joined(parts) if parts else exp.Literal.string("")

    def _character(self, letter: str) -> Sql:
        if ord(letter) > {"mysql": 127, "spark": 255}.get(self.name, 0xFFFF) or letter == "\0":
            raise PolicyError(
                f"A value holds the control character {letter!r}, which {self.name} cannot write."
            )
        written = character(ord(letter))
        if self.name == "mysql":
            written.set("charset", exp.Var(this="utf8mb4"))  # Otherwise the whole text becomes bytes.
        return written

    def has_type(self, cell: Sql, names: Sequence[str]) -> Sql:
        if self.name == "postgres":
            named = as_text(call("PG_TYPEOF", cell))
        elif self.name == "mysql":
            named = call(
                "JSON_TYPE", call("JSON_EXTRACT", call("JSON_ARRAY", cell), exp.Literal.string("$[0]"))
            )
        else:
            named = call("TYPEOF", call("TO_VARIANT", cell) if self.name == "snowflake" else cell)
        return one_of(named, [exp.Literal.string(name) for name in names])

    def failure(self, message: str, cell: Sql) -> Sql:
        """A condition that fails the query with this message and the cell. Not every engine has a raise."""
        shown = exp.Coalesce(this=as_text(cell), expressions=[exp.Literal.string("NULL")])
        text = joined([self.string(f"targetif: {message} The cell is "), shown])
        if self.name in ("postgres", "snowflake"):
            return cast(text, "boolean")
        if self.name == "sqlite":
            return is_null(call("JSON_EXTRACT", exp.Literal.string("{}"), text))
        if self.name == "mysql":
            return is_null(call("UUID_TO_BIN", text))
        return call("RAISE_ERROR" if self.name == "spark" else "ERROR", text)

    def render(self, expression: Sql) -> str:
        generator: Any = Dialect.get_or_raise(self.name).generator(unsupported_level=ErrorLevel.RAISE)
        if self.name == "sqlite":
            expression = expression.transform(_for_sqlite, copy=False)
        return str(generator.generate(expression, copy=False))


def _for_sqlite(node: Sql) -> Sql:
    """SQLite reads a misspelled name in double quotes as a string, and TRUE as any column of that name."""
    if isinstance(node, exp.Identifier):
        return exp.Var(this="`" + node.name.replace("`", "``") + "`")
    return exp.Literal.number(int(node.this)) if isinstance(node, exp.Boolean) else node


ENGINES = {
    engine.name: engine
    for engine in (
        Engine("duckdb", "highest", "simple", True, ("FLOAT", "DOUBLE"), ("TIMESTAMP WITH TIME ZONE",)),
        Engine("sqlite", "none", "ascii", False, ("real",), ()),
        Engine(
            "postgres",
            "highest",
            "ascii",
            True,
            ("real", "double precision", "numeric"),
            ("timestamp with time zone",),
        ),
        Engine("mysql", "none", "simple", True, (), ("TIMESTAMP",)),
        Engine("bigquery", "ieee", "full", False, ("FLOAT64",), ("TIMESTAMP",)),
        Engine("snowflake", "highest", "full", False, ("DOUBLE",), ("TIMESTAMP_LTZ", "TIMESTAMP_TZ")),
        Engine("spark", "highest", "full", True, ("float", "double"), ("timestamp",)),
    )
}


def engine_named(dialect: str) -> Engine:
    name = _ALIASES.get(str(dialect).lower(), str(dialect).lower())
    if name not in ENGINES:
        close = nearest(name, ENGINES)
        raise UsageError(
            f"There is no SQL dialect {dialect!r}. "
            + (f"Did you mean {close}?" if close else f"The dialects are {', '.join(ENGINES)}.")
        )
    return ENGINES[name]


# Each builder copies its operands, because a sqlglot node has one parent.


def call(name: str, *arguments: Sql) -> Sql:
    return exp.Anonymous(this=name, expressions=[argument.copy() for argument in arguments])


def cast(cell: Sql, kind: str) -> Sql:
    return exp.Cast(this=cell.copy(), to=exp.DataType.build(kind))


def as_text(cell: Sql) -> Sql:
    return cast(cell, "text")


def character(code: int) -> Sql:
    return exp.Chr(expressions=[exp.Literal.number(code)])


def joined(parts: list[Sql]) -> Sql:
    return reduce(lambda left, right: exp.DPipe(this=left, expression=right), parts)


def one_of(cell: Sql, values: list[Sql]) -> Sql:
    if len(values) == 1:
        return exp.EQ(this=cell.copy(), expression=values[0])
    return exp.In(this=cell.copy(), expressions=values) if values else exp.false()


def is_null(cell: Sql) -> Sql:
    return exp.Is(this=cell.copy(), expression=exp.Null())


def compared(cell: Sql, relation: str, limit: Sql) -> Sql:
    node = {"=": exp.EQ, "<>": exp.NEQ, ">": exp.GT, ">=": exp.GTE, "<": exp.LT, "<=": exp.LTE}[relation]
    return node(this=cell.copy(), expression=limit)


# The connectives take over their operands.

# SQLite and DuckDB refuse an expression over 1,000 levels deep, and a chain is as deep as it is long.
_LONGEST_CHAIN = 32


def all_of(parts: list[Sql]) -> Sql:
    return _chain(exp.And, parts) if parts else exp.true()


def any_of(parts: list[Sql]) -> Sql:
    return _chain(exp.Or, parts) if parts else exp.false()


def _chain(connective: Any, parts: list[Sql]) -> Sql:
    if len(parts) == 1:
        return parts[0]
    if len(parts) > _LONGEST_CHAIN:
        starts = range(0, len(parts), _LONGEST_CHAIN)
        return _chain(connective, [_chain(connective, parts[at : at + _LONGEST_CHAIN]) for at in starts])
    operands = (exp.Paren(this=part) if isinstance(part, exp.Connector) else part for part in parts)
    return reduce(lambda left, right: connective(this=left, expression=right), operands)


def first_of(ways: list[tuple[Sql, Sql]], otherwise: Sql | None = None) -> Sql:
    """The value beside the first condition that holds."""
    cases = [exp.If(this=condition, true=value) for condition, value in ways]
    return exp.Case(ifs=cases, default=otherwise) if cases else otherwise


def negated(part: Sql) -> Sql:
    return exp.Not(this=enclosed(part))


def enclosed(part: Sql) -> Sql:
    return part if isinstance(part, exp.Paren | exp.Coalesce | exp.Boolean) else exp.Paren(this=part)


def or_false(part: Sql) -> Sql:
    return exp.Coalesce(this=part, expressions=[exp.false()])
