"""A policy's answer for one row, given as a mapping from column names to cells. Loads no array library."""

from collections.abc import Callable, Mapping
from datetime import date
from functools import lru_cache
from typing import Any, TypeAlias

from targetif.compiler.as_of import AsOf, as_of_time
from targetif.compiler.checked_form import DecisionList
from targetif.compiler.column_kinds import find_column
from targetif.compiler.lottery import Lottery
from targetif.compiler.lower import lower, lower_policy
from targetif.compiler.python import history_function, row_function
from targetif.errors import DataError, UsageError
from targetif.grammar import nodes

Row: TypeAlias = Mapping[str, Any]
RowFunction: TypeAlias = Callable[[Row, date | None], nodes.Decision]

# What the compiled function raises for a row that does not fit; `row_error` words it.
ROW_FAULTS = (KeyError, ValueError, TypeError, AttributeError)
_compiled = lru_cache(maxsize=4096)(row_function)
_history = lru_cache(maxsize=256)(history_function)


def policy_function(document: nodes.Document) -> RowFunction:
    """Compile a policy to a function of (row, date) that decides. Pass what it raises to `row_error`."""
    return _compiled(lower_policy(document))


def row_with_events(policy: DecisionList, row: Row, as_of: AsOf, events: object) -> Row:
    """The row with the values that a policy reads from the customer's `events`: rows or a table, by name."""
    if not policy.summaries:
        return row
    if events is not None and not isinstance(events, Mapping):
        raise UsageError(
            f"events= takes her events by name, as in {{'orders': [...]}}, not a {type(events).__name__}."
        )
    try:
        listed = events and {name: _rows(table) for name, table in events.items()}
        return _history(policy)(row, None if as_of is None else as_of_time(as_of), listed)
    except KeyError as fault:
        raise DataError(f"An event has no column `{fault.args[0]}`.") from None
    except ROW_FAULTS as fault:
        raise row_error(fault, row) from None


def _rows(table: Any) -> Any:
    """A pandas, Polars or Arrow table as a list of rows. Anything else is taken for one already."""
    if hasattr(table, "iloc"):
        return table.to_dict("records")
    return getattr(table, "to_dicts", getattr(table, "to_pylist", lambda: table))()


def row_error(fault: Exception, row: Row) -> DataError:
    if not hasattr(row, "keys"):
        return DataError(f"A row must be a mapping from column names to cells, not a {type(row).__name__}.")
    if isinstance(fault, KeyError):
        try:
            found = find_column(fault.args[0], map(str, row.keys()))
        except DataError as error:
            return error
        return DataError(f"There is no column `{fault.args[0]}`. `{found}` stores its accents another way.")
    return DataError(str(fault))


def _run(function: RowFunction, row: Row, as_of: AsOf) -> nodes.Decision:
    try:
        return function(row, as_of_time(as_of))
    except ROW_FAULTS as fault:
        raise row_error(fault, row) from None


def condition_holds(
    condition: nodes.Condition, row: Row, *, document: nodes.Document | None = None, as_of: AsOf = None
) -> bool:
    """Whether `condition` holds for `row`. The policy `document` says which cells count as missing."""
    return bool(_run(_compiled(DecisionList.of(lower(condition, document))), row, as_of))


def policy_decision(
    document: nodes.Document, row: Row, *, as_of: AsOf = None, lottery: Lottery | None = None
) -> nodes.Decision:
    """The policy's decision for `row`, with its `Treat` and `Never` rules, and any given `lottery`."""
    return _run(_compiled(lower_policy(document), lottery), row, as_of)
