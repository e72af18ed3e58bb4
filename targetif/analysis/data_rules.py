"""The lint rules that hold a policy against a table. They ask the runtime, as `apply` does."""

from collections.abc import Container, Iterator, Sequence
from datetime import date
from decimal import Decimal

from targetif.analysis.codes import likely_code
from targetif.analysis.findings import Finding, finding, quote
from targetif.analysis.wording_rules import is_named, written_clauses
from targetif.compiler.kinds import find_column, fold, nearest
from targetif.compiler.lower import Lowering
from targetif.errors import DataError, UsageError
from targetif.grammar import walk
from targetif.grammar.nodes import (
    Clause,
    Compare,
    Condition,
    Constant,
    Document,
    Missing,
    Node,
    Or,
    Sentence,
    Target,
    Treat,
    TreatAsText,
)
from targetif.grammar.spelling import print_name
from targetif.runtime.mask import formula_mask
from targetif.runtime.row import condition_holds
from targetif.runtime.safeguards import Safeguards
from targetif.runtime.table import Table
from targetif.words import counted


def data_findings(
    document: Document, table: Table, protected: Sequence[str], as_of: date | str | None
) -> list[Finding]:
    _refuse_unknown_protected(protected, table)
    found: list[Finding] = []
    for treat in (it for it in document.statements if isinstance(it, Treat | TreatAsText)):
        found += filter(None, (_unknown_column(treat, column, table) for column in treat.columns))
    lowering = Lowering.of(document)
    usable: dict[Clause, bool] = {}
    for clause in written_clauses(document):
        if unknown := _unknown_column(clause, clause.column, table):
            found.append(unknown)
            continue
        try:
            usable[clause] = bool(formula_mask(lowering.formula(clause), table, as_of).any())
        except DataError as error:
            found.append(_from_error("type-mismatch", clause, error))
    safeguards = Safeguards(_on_clauses(document, usable), as_of).add(table)
    reported = {it.rule for it in found} & {"unknown-column"}
    stops = [stop for stop in safeguards.stops() if stop.rule not in reported]
    found += (finding(stop.rule, stop.clause, stop.problem, stop.advice) for stop in stops)
    explained = {stop.clause for stop in stops if stop.rule != "unstated-never-blanks"}
    for clause, note in safeguards.unseen_values():
        if clause not in explained:
            explained.add(clause)
            found.append(finding("unknown-value", clause, note, "Check the spelling."))
    for clause, matches in usable.items():
        # A policy may well say where blanks go before there are any.
        if len(table) and not matches and not isinstance(clause, Missing) and clause not in explained:
            message = f"{quote(clause, document)} is true of no row in the data."
            found.append(finding("matches-no-row", clause, message, "Check the value and its unit."))
    stopped = {fold(stop.clause.column) for stop in stops if stop.rule == "unstated-never-blanks"}
    blanks = (_blanks(*it) for it in safeguards.blanks().items() if fold(it[0].column) not in stopped)
    return [*found, *_codes(document, list(usable), table), *blanks]


def _on_clauses(document: Document, usable: Container[Clause]) -> Document:
    """The policy without the clauses that the table cannot answer. A vocabulary gets a sentence."""

    def kept(condition: Condition) -> Condition:
        if all(clause in usable for clause in walk.clauses(condition)):
            return condition
        return walk.join(Or, [clause for clause in walk.clauses(condition) if clause in usable])

    statements = [walk.with_conditions(it, list(map(kept, walk.conditions(it)))) for it in document.in_force]
    # A sentence that decides nothing would hide the `Never` rules.
    if not document.sentences or not walk.columns(Document(tuple(statements))):
        statements = [Target(Constant(True)), *(it for it in statements if not isinstance(it, Sentence))]
    return Document(tuple(statements))


def _refuse_unknown_protected(protected: Sequence[str], table: Table) -> None:
    """A misspelled name would protect nothing, and lint would pass."""
    for item in protected:
        for pattern in [item] if item in table.names else filter(str.strip, item.split(",")):
            if not any(is_named(name, pattern) for name in table.names):
                close = nearest(pattern, table.names)
                guess = f" Did you mean `{close}`?" if close else ""
                raise UsageError(f"--protected names `{pattern}`, but the data has no such column.{guess}")


def _from_error(rule: str, at: Node, error: DataError) -> Finding:
    return finding(rule, at, str(error), "")


def _unknown_column(at: Node, column: str, table: Table) -> Finding | None:
    try:
        if column not in table.names:
            find_column(column, table.names)
    except DataError as error:
        return _from_error("unknown-column", at, error)
    return None


def _codes(document: Document, clauses: list[Clause], table: Table) -> Iterator[Finding]:
    """The first clause on each column that would answer differently if its likely code were a blank."""
    lowering, reported = Lowering.of(document), set()
    for clause in clauses:
        column, test = clause.column, walk.when_filled(clause)
        if fold(column) in reported or (code := likely_code(table.read(lowering.read(clause)))) is None:
            continue
        answers = {condition_holds(clause, {column: cell}) for cell in (code, None)}
        if len(answers) > 1 and test != Compare(column, "=", Decimal(code)):
            reported.add(fold(column))
            message = f"`{column}` holds {code}, which looks like a code for a blank but counts as a number."
            advice = f"If it is one, add `Treat {code} as missing in {print_name(column)}.`"
            yield finding("undeclared-code", clause, message, advice)


def _blanks(clause: Clause, rows: int) -> Finding:
    name = print_name(clause.column)
    message = (
        f"`{clause.column}` is blank in {counted(rows, 'row')}, and the policy does not say where they go."
    )
    advice = (
        "A comparison with a blank is false, and `is not` is true. "
        f"Say it: `{name} is missing or ...`, or `... and {name} is not missing`."
    )
    return finding("unstated-blanks", clause, message, advice)
