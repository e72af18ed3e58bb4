"""Blanks that a `Never` rule does not place. One may be a lost refusal, so nobody may guess its side."""

from collections.abc import Iterable, Mapping
from typing import Any

from targetif.compiler.cells import DOUBTFUL, find_cell, fold
from targetif.compiler.kinds import Kind
from targetif.compiler.lower import Lowering
from targetif.compiler.python import read_cell
from targetif.grammar import nodes, walk
from targetif.grammar.printer import print_condition
from targetif.grammar.spelling import print_name, print_value
from targetif.runtime.stop import Stop
from targetif.words import counted


def unplaced_in_rules(document: nodes.Document) -> list[nodes.Clause]:
    """The `unplaced` clauses of the `Never` rules. A policy that targets no one has nothing to guard."""
    return unplaced(never.condition for never in document.all(nodes.Never)) if walk.columns(document) else []


def unplaced(conditions: Iterable[nodes.Condition]) -> list[nodes.Clause]:
    """The first clause on each column whose blanks the conditions do not mention."""
    clauses = [clause for condition in conditions for clause in walk.clauses(condition)]
    placed = {fold(it.column) for it in clauses if isinstance(it, nodes.Missing | nodes.MissingOr)}
    firsts: dict[str, nodes.Clause] = {}
    for clause in clauses:
        firsts.setdefault(fold(clause.column), clause)
    return [clause for column, clause in firsts.items() if column not in placed]


def blanks_stop(
    document: nodes.Document, clause: nodes.Clause, blanks: int, marks: Iterable[str] = ()
) -> Stop:
    """`marks` are those among the blanks that could also be values."""
    rule = next(it.condition for it in document.all(nodes.Never) if clause in walk.clauses(it.condition))
    excluded = print_condition(nodes.Missing(clause.column), document)
    allowed = print_condition(_unless_blank(rule, clause.column), document)
    return Stop(
        "unstated-never-blanks",
        clause,
        f"`{clause.column}` is blank in {counted(blanks, 'row')}, and the Never rule does not say "
        "where they go.",
        f"To leave them out, add:\n  Never target anyone if {excluded}.\n"
        f"To let them be targeted, change the rule to:\n  Never target anyone if {allowed}."
        + "".join(
            f"\nThe cell {mark} counts as a blank, as it does in other columns. If it is a value here, add:\n"
            f"  Treat {mark} as text in {print_name(clause.column)}."
            for mark in map(print_value, marks)
        ),
    )


def refuse_unplaced_blanks(document: nodes.Document, row: Mapping[str, Any]) -> None:
    """The stop for one row. As in a table that says no more, a doubtful mark among text is a value here."""
    lowering = Lowering.of(document)
    for clause in unplaced_in_rules(document):
        if read_cell(read := lowering.read(clause), row) is None:
            cell = row[read.column] if read.column in row else find_cell(row, read.column)
            is_text = read.kind is Kind.TEXT and isinstance(cell, str)
            if not is_text or fold(cell) not in DOUBTFUL - read.codes:
                raise blanks_stop(document, clause, 1).error


def _unless_blank(rule: nodes.Condition, column: str) -> nodes.Condition:
    """The rule, with a blank in this column no reason to leave anyone out. Its other reasons still hold."""
    parts = rule.operands if isinstance(rule, nodes.Or) else (rule,)
    filled = nodes.Not(nodes.Missing(column))
    guarded = (
        nodes.And((part, filled))
        if any(fold(it.column) == fold(column) for it in walk.clauses(part))
        else part
        for part in parts
    )
    return walk.join(nodes.Or, list(guarded))
