"""A policy's answers for a whole table: text -> syntax tree -> checked form -> program -> array."""

import numpy as np

from targetif.compiler.as_of import AsOf, as_of_time
from targetif.compiler.checked_form import DecisionList, Formula, Test
from targetif.compiler.lower import lower, lower_policy
from targetif.grammar import nodes
from targetif.runtime.execute import execute
from targetif.runtime.program import bind
from targetif.tables.column import Array, Column
from targetif.tables.table import as_table


def formula_mask(formula: Formula[Test], table: object, as_of: AsOf = None) -> Array:
    return execute(bind(formula, as_table(table), as_of_time(as_of)))


def choices(policy: DecisionList, table: object, as_of: AsOf = None) -> Array:
    """Each row's decision, as an index into `policy.decisions`. The limit on rules keeps it within int8."""
    known, day = as_table(table), as_of_time(as_of)
    xp = known.xp
    chosen = xp.full(len(known), policy.otherwise, dtype=xp.int8)
    for choice, formula in reversed(policy.rules):
        # Arithmetic, because `where` branches on every row.
        chosen += (choice - chosen) * xp.asarray(formula_mask(formula, known, day), dtype=xp.int8)
    return chosen


def targeted(policy: DecisionList, table: object, as_of: AsOf = None) -> Array:
    if policy.formula is not None:
        return formula_mask(policy.formula, table, as_of)
    return choices(policy, table, as_of) > 0


def decisions(policy: DecisionList, table: object, as_of: AsOf = None) -> Array:
    """Each row's decision: a bool, or an action's name or `None`. Names are in NumPy, even from a GPU."""
    if policy.formula is not None:
        return targeted(policy, table, as_of)
    return named(policy, choices(policy, table, as_of))


def named(policy: DecisionList, chosen: Array) -> Array:
    """The decisions that these indexes stand for."""
    if policy.formula is not None:
        return chosen > 0
    on_host: Array = chosen.get() if hasattr(chosen, "get") else np.from_dlpack(chosen)
    return np.array(policy.decisions, dtype=object).take(on_host)


def condition_mask(
    condition: nodes.Condition, table: object, *, document: nodes.Document | None = None, as_of: AsOf = None
) -> Array:
    """For each row, whether `condition` holds. The policy `document` says which cells count as missing."""
    return formula_mask(lower(condition, document), table, as_of)


def policy_actions(document: nodes.Document, table: object, *, as_of: AsOf = None) -> Array:
    """Each row's action as int8: 0 for none, i for the policy's i-th. A "Target" policy has one action."""
    return choices(lower_policy(document), table, as_of)


def policy_columns(document: nodes.Document, table: object) -> dict[str, Column]:
    """The columns that a policy uses, under its own names for them, typed and blanked as it reads them."""
    known = as_table(table)
    return {read.column: known.read(read) for read in lower_policy(document).reads}
