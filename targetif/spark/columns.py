"""A policy as a native Column: its Spark SQL, typed by the DataFrame's schema."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date
from decimal import Decimal

from pyspark.sql import Column, DataFrame, types
from pyspark.sql import functions as F

from targetif.compiler.added_columns import AddedColumns
from targetif.compiler.as_of import as_of_time
from targetif.compiler.cells import BLANKS, DOUBTFUL, SPACES
from targetif.compiler.checked_form import Blank, Operand, Read
from targetif.compiler.column_kinds import Kind, find_column
from targetif.compiler.lower import lower_policy
from targetif.compiler.sql.dialects import ENGINES
from targetif.compiler.sql.draws import SqlDraw
from targetif.compiler.sql.expression import decision_sql, draw_of, lottery_columns
from targetif.compiler.sql.operands import SqlOperand, fetch
from targetif.compiler.sql.storage import READABLE_TEXT, StoredColumn, declared
from targetif.compiler.type_check import check
from targetif.errors import DataError, UsageError
from targetif.grammar import walk
from targetif.policy import Policy
from targetif.runtime.safeguards.ambiguous_cells import doubtful_mark
from targetif.tables.table import as_table
from targetif.tables.values.blank_marks import marks_held

_STORAGE: dict[type[types.DataType], str] = {
    types.IntegralType: "integer",
    types.DecimalType: "decimal",
    types.FloatType: "float32",
    types.DoubleType: "double",
    types.BooleanType: "boolean",
    types.DateType: "date",
    types.TimestampType: "timestamp",
    types.TimestampNTZType: "timestamp",
    types.StringType: "text",
    types.CharType: "text",
    types.VarcharType: "text",
    types.NullType: "text",
}
_PROBED_ROWS = 1000
_MARK = "\0"
_EXACT_INTEGERS = 2.0**53


def decision_column(
    policy: Policy,
    frame: DataFrame,
    as_of: date | str | None,
    summed: Mapping[Operand, SqlOperand] | None = None,
) -> Column:
    """A Spark column of the policy's decision for each row: true or false, or the offer (null for none).

    `summed` has the columns that hold any values from events.
    """
    if frame.sparkSession.conf.get("spark.sql.parser.escapedStringLiterals") == "true":
        raise UsageError(
            "Spark would misread the policy's text. Unset spark.sql.parser.escapedStringLiterals."
        )
    lowered = lower_policy(policy.document)
    if lowered.summaries and summed is None:
        raise UsageError(
            "This policy reads events, which takes a join. Use targetif.spark_apply(policy, frame, events=)."
        )
    reads = [read for read in lowered.reads if not read.summary]
    columns = {read.column: stored_column(read, frame) for read in reads}
    kinds = {name: held.kind for name, held in columns.items() if held.kind and held.storage != "text"}
    check(policy.document, dict.fromkeys(walk.columns(policy.document), Kind.BLANK) | kinds)
    decision = F.expr(
        decision_sql(policy.document, ENGINES["spark"], *_in_sql(policy, frame, as_of, summed or {}))
    )
    if lowered.formula is None:
        decision = F.nullif(decision, F.lit(""))
    for read in reads:
        for misfit, message in misfits(read, columns[read.column]):
            decision = F.when(misfit, F.raise_error(message)).otherwise(decision)
    for read in dict.fromkeys(test.operand for test in lowered.tests if isinstance(test, Blank)):
        if not read.summary and columns[read.column].kind is Kind.TEXT and read.kind in (Kind.TEXT, None):
            doubtful, message = _doubtful_marks(read, columns[read.column], frame)
            decision = F.when(doubtful, F.raise_error(message)).otherwise(decision)
    return decision.alias("decision")


def lottery_spark_columns(
    policy: Policy,
    frame: DataFrame,
    as_of: date | str | None,
    summed: Mapping[Operand, SqlOperand],
    names: AddedColumns,
) -> list[Column]:
    """The columns that the policy's lottery adds beside its decision, if it has one."""
    known, draw = _in_sql(policy, frame, as_of, summed)
    moment = None if as_of is None else as_of_time(as_of)
    added = lottery_columns(policy.document, ENGINES["spark"], known, draw, names, moment) if draw else {}
    return [
        (F.expr(sql) if name in (names.barred, names.moment) else F.expr(sql).cast("double")).alias(name)
        for name, sql in added.items()
    ]


def _in_sql(
    policy: Policy, frame: DataFrame, as_of: date | str | None, summed: Mapping[Operand, SqlOperand]
) -> tuple[dict[Operand, SqlOperand], SqlDraw | None]:
    """What the policy reads, and any draw, in Spark's SQL."""
    reads = [read for read in lower_policy(policy.document).reads if not read.summary]
    columns = {read.column: stored_column(read, frame) for read in reads}
    engine, moment = ENGINES["spark"], None if as_of is None else as_of_time(as_of)
    ids = {draw.id: stored_column(Read(draw.id, None), frame) for draw in policy.document.draws[:1]}
    known = {read: fetch(engine, read, columns, moment) for read in reads} | dict(summed)
    return known, draw_of(policy.document, engine, ids)


def session_zone(frame: DataFrame) -> str:
    """The session's time zone, by a name that Arrow knows."""
    zone = str(frame.sparkSession.conf.get("spark.sql.session.timeZone"))
    return re.sub(r"^(?:GMT|UTC?)(?=[-+])", "", "UTC" if zone == "Z" else zone)


def named(name: str) -> Column:
    """The column of exactly this name, whatever dots or backticks it holds."""
    return F.col("`" + name.replace("`", "``") + "`")


def storage_of(kind: types.DataType) -> str | None:
    """The SQL compiler's name for a Spark type; `None` for lists and such, which allow only `is missing`."""
    return next((word for known, word in _STORAGE.items() if isinstance(kind, known)), None)


def text_columns(frame: DataFrame) -> list[str]:
    return [field.name for field in frame.schema if storage_of(field.dataType) == "text"]


def stored_column(read: Read, frame: DataFrame) -> StoredColumn:
    name = find_column(read.column, frame.columns)
    kind = frame.schema[name].dataType
    if (word := storage_of(kind)) is None:
        if read.kind is not None:
            held = kind.simpleString()
            raise DataError(f"`{name}` holds {held}, which cannot be compared as {read.kind.value}.")
        return declared(name, "boolean")
    stored = replace(declared(name, word), zoned=isinstance(kind, types.TimestampType))
    if word == "text" and read.kind is None and not frame.isStreaming:
        # "NA" is a blank among numbers and a country among words, and only the cells tell which they are.
        cells = frame.select(named(name).cast("string").alias("cells"))
        probe = cells.where(~_is_blank(F.col("cells"), read)).limit(_PROBED_ROWS).toArrow()
        if probe.num_rows:
            stored = replace(stored, kind=as_table(probe).column("cells").kind)
    return replace(stored, parsed=word == "text")


def _folded(cell: Column) -> Column:
    return F.lower(F.btrim(cell.cast("string"), F.lit(SPACES)))


def _is_blank(cell: Column, read: Read) -> Column:
    return _folded(cell).isin(*sorted(BLANKS), *(code for code in read.codes if isinstance(code, str)))


def _doubtful_marks(read: Read, stored: StoredColumn, frame: DataFrame) -> tuple[Column, Column]:
    """A Spark test for cells such as "NA", which may be text or missing, and an error message for them.

    A mark passes if the frame's first rows show that its other columns of strings use it as a blank.
    """
    cell = F.btrim(named(stored.name).cast("string"), F.lit(SPACES))
    doubtful = F.lower(cell).isin(*sorted(DOUBTFUL - read.texts - read.codes))
    texts = [named(name).cast("string") for name in text_columns(frame)]
    if len(texts) > 1 and not frame.isStreaming:
        probe = as_table(frame.select(texts).toDF(*map(str, range(len(texts)))).limit(_PROBED_ROWS).toArrow())
        held = {mark for name in probe.names for mark in marks_held(probe.read(Read(name, Kind.TEXT)))}
        doubtful &= ~cell.isin(*filter(probe.context.uses_as_blank, sorted(held)), "")
    opening, *rest = "\n".join(doubtful_mark(stored.name, _MARK)).split(_MARK)
    return doubtful, F.concat(F.lit(opening), *(part for text in rest for part in (cell, F.lit(text))))


def misfits(read: Read, stored: StoredColumn) -> Iterator[tuple[Column, Column]]:
    """Yield a Spark test for cells of the wrong type, which SQL would ignore, and an error message."""
    cell = named(stored.name)
    if stored.storage == "text" and read.kind in READABLE_TEXT:
        readable = _folded(cell).rlike(f"^(?:{READABLE_TEXT[read.kind].pattern})$")
        if read.kind is Kind.DATE:
            readable &= F.substring(_folded(cell), 1, 10).try_cast("date").isNotNull()
        elif read.kind is Kind.NUMBER:
            is_huge = F.abs(_folded(cell).try_cast("double")) >= _EXACT_INTEGERS
            readable &= ~(_folded(cell).rlike("^[-+]?[0-9]+$") & is_huge)
        misfit = ~readable & ~_is_blank(cell, read)
    elif stored.kind is Kind.NUMBER and read.kind is Kind.FLAG:
        codes = (str(code) for code in read.codes if isinstance(code, Decimal))
        kind = "float" if stored.storage == "float32" else "double"
        misfit = ~cell.cast(kind).isin(*(F.lit(text).cast(kind) for text in ("0", "1", "NaN", *codes)))
    else:
        return
    opening = f'`{stored.name}` is compared as {read.kind.value}, but a row holds "'
    fix = '". Convert the column or, if that stands for a blank, add a `Treat` statement.'
    yield misfit, F.concat(F.lit(opening), cell.cast("string"), F.lit(fix))
