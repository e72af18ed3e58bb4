"""The lint rules that hold a policy against a table. They ask the runtime, as `apply` does."""

from collections.abc import Iterator, Sequence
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
    Document,
    Missing,
    Never,
    OneOf,
    Or,
    Target,
    Treat,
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
    for treat in document.all(Treat):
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
    values = list(_values(document, list(usable), table))
    explained = {one.span for one in values}
    for clause, matches in usable.items():
        # A policy may well say where blanks go before there are any.
        if len(table) and not matches and not isinstance(clause, Missing) and clause.span not in explained:
            message = f"{quote(clause, document)} is true of no row in the data."
            found.append(finding("matches-no-row", clause, message, "Check the value and its unit."))
    return [*found, *values, *_codes(document, list(usable), table), *_blanks(document, list(usable), table)]


def _refuse_unknown_protected(protected: Sequence[str], table: Table) -> None:
    """A misspelled name would protect nothing, and lint would pass."""
    for item in protected:
        for pattern in [item] if item in table.names else filter(str.strip, item.split(",")):
            if not any(is_named(name, pattern) for name in table.names):
                close = nearest(pattern, table.names)
                guess = f" Did you mean `{close}`?" if close else ""
                raise UsageError(f"--protected names `{pattern}`, but the data has no such column.{guess}")


def _from_error(rule: str, at: Clause | Treat, error: DataError) -> Finding:
    return finding(rule, at, str(error), "")


def _unknown_column(at: Clause | Treat, column: str, table: Table) -> Finding | None:
    try:
        if column not in table.names:
            find_column(column, table.names)
    except DataError as error:
        return _from_error("unknown-column", at, error)
    return None


def _safeguards(document: Document, clauses: Sequence[Condition], table: Table) -> Safeguards:
    """The checks that `apply` makes, on some of a policy's clauses."""
    return Safeguards(Document((*document.all(Treat), Target(walk.join(Or, clauses)))), table)


def _values(document: Document, clauses: list[Clause], table: Table) -> Iterator[Finding]:
    texts = [clause for clause in clauses if isinstance(walk.when_filled(clause), OneOf)]
    try:
        if not list(_safeguards(document, texts, table).unseen_values(allow=False)):
            return
        apply_stops = False
    except DataError:
        apply_stops = True
    for clause in texts:
        try:
            for note in _safeguards(document, [clause], table).unseen_values(allow=not apply_stops):
                yield finding("unknown-value", clause, note, "Check the spelling.")
        except DataError as error:
            message = str(error).rpartition(" Correct the spelling")[0] or str(error)
            yield finding("misspelled-value", clause, message, "Correct the spelling: `apply` stops on this.")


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


def _blanks(document: Document, clauses: list[Clause], table: Table) -> Iterator[Finding]:
    guarded = {id(clause) for never in document.all(Never) for clause in walk.clauses(never.condition)}
    in_never = [clause for clause in written_clauses(document) if id(clause) in guarded and clause in clauses]
    reported = set()
    for rule, group in (("unstated-never-blanks", in_never), ("unstated-blanks", clauses)):
        for column, rows in _safeguards(document, group, table).blanks().items():
            if fold(column) in reported:
                continue
            reported.add(fold(column))
            clause, name = next(clause for clause in group if clause.column == column), print_name(column)
            subject = "the `Never` rule" if group is in_never else "the policy"
            message = (
                f"`{column}` is blank in {counted(rows, 'row')}, and {subject} does not say where they go."
            )
            advice = (
                "A comparison with a blank is false, and `is not` is true. "
                f"Say it: `{name} is missing or ...`, or `... and {name} is not missing`."
            )
            yield finding(rule, clause, message, advice)
