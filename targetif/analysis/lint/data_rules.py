"""The lint rules that check a policy against a table. They evaluate it with the same code as `apply`."""

from collections.abc import Container, Iterator, Sequence
from datetime import date
from decimal import Decimal

from targetif.analysis.lint.blank_codes import likely_code
from targetif.analysis.lint.findings import Finding, TargetingRate, finding, quote
from targetif.analysis.lint.protected_groups import protected_rates
from targetif.analysis.lint.wording_rules import is_named, written_clauses
from targetif.compiler.as_of import AsOf, as_of_time
from targetif.compiler.column_kinds import find_column, fold, nearest, operand_key
from targetif.compiler.lottery import Lottery
from targetif.compiler.lower import Lowering
from targetif.errors import DataError, TargetifError, UsageError
from targetif.grammar import nodes, walk
from targetif.grammar.clause_printer import print_name, print_operand
from targetif.grammar.nodes import Clause, Condition, Document, Node, Sentence
from targetif.option_names import option
from targetif.runtime.mask import formula_mask
from targetif.runtime.row import condition_holds
from targetif.runtime.safeguards.table_check import Safeguards
from targetif.tables.table import Table
from targetif.words import counted


def data_findings(
    document: Document, table: Table, protected: Sequence[str], as_of: AsOf
) -> tuple[list[Finding], list[TargetingRate]]:
    """The findings on a table and, if the policy can run on it, the rates in its protected groups."""
    as_of = as_of_time(as_of)
    table, event_columns, found = _with_events(document, table, as_of)
    if event_columns is not None:
        _refuse_unknown_protected(protected, [*table.names, *event_columns])
        for treat in walk.treats(document.statements):
            own = [name for name in treat.columns if fold(name) not in map(fold, event_columns)]
            found += _unknown_columns(treat, own, table)
    found += _of_the_ids(document, table)
    lowering = Lowering.of(document)
    usable: dict[Clause, bool] = {}
    for clause in written_clauses(document):
        if isinstance(clause.operand, nodes.Aggregate) and clause.operand.name not in table.summaries:
            continue
        if unknown := list(_unknown_columns(clause, walk.columns_of(clause), table)):
            found += unknown
            continue
        try:
            usable[clause] = bool(formula_mask(lowering.formula(clause), table, as_of).any())
        except DataError as error:
            found.append(finding("type-mismatch", clause, str(error), ""))
    safeguards = Safeguards(_on_clauses(document, usable), as_of).add(table)
    reported = {earlier.rule for earlier in found} & {"unknown-column"}
    stops = [stop for stop in safeguards.stops() if stop.rule not in reported]
    found += (finding(stop.rule, stop.clause, stop.problem, stop.advice) for stop in stops)
    explained = {stop.clause for stop in stops if stop.rule != "unstated-never-blanks"}
    for clause, note in safeguards.unseen_values():
        if clause not in explained:
            explained.add(clause)
            found.append(finding("unknown-value", clause, note, "Check the spelling."))
    for clause, matches in usable.items():
        # A policy may well say where blanks go before there are any.
        if len(table) and not matches and not isinstance(clause, nodes.Missing) and clause not in explained:
            found.append(_matches_no_row(clause, document))
        elif matches and isinstance(walk.when_filled(clause), nodes.OneOfNumbers):
            found += (
                _matches_no_row(test, document)
                for test in dict.fromkeys(walk.one_by_one(clause))
                if not formula_mask(lowering.formula(test), table, as_of).any()
            )
    stopped = {operand_key(stop.clause) for stop in stops if stop.rule == "unstated-never-blanks"}
    blanks = [_blanks(*pair) for pair in safeguards.blanks().items() if operand_key(pair[0]) not in stopped]
    rates: list[TargetingRate] = []
    if (
        protected
        and document.sentences
        and len(table)
        and usable.keys() >= set(walk.decision_clauses(document))
    ):
        rates, unequal = protected_rates(document, table, protected, as_of)
        found += unequal
    return [*found, *_codes(document, list(usable), table), *blanks], rates


def _matches_no_row(clause: Clause, document: Document) -> Finding:
    message = f"{quote(clause, document)} is true of no row in the data."
    return finding("matches-no-row", clause, message, "Check the value and its unit.")


def _of_the_ids(document: Document, table: Table) -> list[Finding]:
    """What would stop the lottery."""
    if not (lottery := Lottery.of(document)):
        return []
    if unknown := list(_unknown_columns(document.draws[0], [lottery.id], table)):
        return unknown
    from targetif.runtime.lottery import check_ids

    try:
        check_ids(lottery, table)
    except DataError as error:
        return [finding("unusable-ids", document.draws[0], str(error), "")]
    return []


def _with_events(
    document: Document, table: Table, as_of: date
) -> tuple[Table, list[str] | None, list[Finding]]:
    """The table with its values from events, those events' column names if known, and any findings."""
    if not document.sentences or not (logs := walk.event_tables(document)):
        return table, None if document.all(nodes.Events) else [], []
    from targetif.runtime.events.history import open_log, with_history

    try:
        names = [(log.name, name) for log in logs for name in open_log(log.name, table.events).names]
        table, notes = with_history(document, table, as_of)
    except TargetifError as error:
        return table, None, [finding("unusable-events", logs[0], str(error), "")]
    unseen = [
        finding("unknown-value", logs[0], note, "Check the spelling.")
        for note in notes
        if "No row has" in note
    ]
    return table, [form for log, name in names for form in (name, f"{log}.{name}")], unseen


def _on_clauses(document: Document, usable: Container[Clause]) -> Document:
    """The policy cut down to the `usable` clauses. If it has no sentence left, it targets everyone."""

    def kept(condition: Condition) -> Condition:
        if all(clause in usable for clause in walk.clauses(condition)):
            return condition
        return walk.join(nodes.Or, [clause for clause in walk.clauses(condition) if clause in usable])

    statements = list(walk.map_conditions(document.in_force, kept))
    # A sentence that decides nothing would hide the `Never` rules.
    if not document.sentences or not walk.columns(Document(tuple(statements))):
        others = (statement for statement in statements if not isinstance(statement, Sentence))
        statements = [nodes.Target(nodes.Constant(True)), *others]
    return Document(tuple(statements))


def _refuse_unknown_protected(protected: Sequence[str], names: Sequence[str]) -> None:
    """Refuse a misspelled protected name, which would protect nothing while lint passed."""
    for item in protected:
        for pattern in [item] if item in names else filter(str.strip, item.split(",")):
            if not any(is_named(name, pattern) for name in names):
                close = nearest(pattern, names)
                guess = f" Did you mean `{close}`?" if close else ""
                problem = f"{option('protected')} names `{pattern}`, but the data has no such column."
                raise UsageError(problem + guess)


def _unknown_columns(at: Node, columns: Sequence[str], table: Table) -> Iterator[Finding]:
    for column in columns:
        try:
            if column not in table.names:
                find_column(column, table.names)
        except DataError as error:
            yield finding("unknown-column", at, str(error), "")


def _codes(document: Document, clauses: list[Clause], table: Table) -> Iterator[Finding]:
    """A finding for each column whose likely code for a blank, such as -999, changes a clause's answer."""
    lowering, reported = Lowering.of(document), set()
    for clause in clauses:
        read = lowering.operand(clause)
        if read.summary or fold(read.column) in reported:
            continue
        if (code := likely_code(table.read(read))) is None:
            continue
        column, tests = read.column, walk.one_by_one(clause)
        answers = {condition_holds(clause, {column: cell}) for cell in (code, None)}
        if len(answers) > 1 and nodes.Compare(clause.operand, "=", Decimal(code)) not in tests:
            reported.add(fold(column))
            message = f"`{column}` holds {code}, which looks like a code for a blank but counts as a number."
            advice = f"If it is one, add `Treat {code} as missing in {print_name(column)}.`"
            yield finding("undeclared-code", clause, message, advice)


def _blanks(clause: Clause, rows: int) -> Finding:
    name = print_operand(clause.operand)
    where = counted(rows, "row")
    message = f"`{clause.operand}` is blank in {where}, and the policy does not say where they go."
    advice = (
        "A comparison with a blank is false, and `is not` is true. "
        f"Say it: `{name} is missing or ...`, or `... and {name} is not missing`."
    )
    return finding("unstated-blanks", clause, message, advice)
