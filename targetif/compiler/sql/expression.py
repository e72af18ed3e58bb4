"""Compiles a policy to one SQL expression, laid out with a clause to a line, beside its English."""

from collections.abc import Callable, Mapping
from datetime import date
from functools import partial
from textwrap import indent

from sqlglot import exp

from targetif.compiler.added_columns import AddedColumns
from targetif.compiler.checked_form import Operand
from targetif.compiler.lottery import Lottery
from targetif.compiler.lower import Lowering, lower_policy
from targetif.compiler.sql import build
from targetif.compiler.sql.dialects import SqlEngine, comment, engine_named
from targetif.compiler.sql.draws import SqlDraw
from targetif.compiler.sql.moments import decided_at
from targetif.compiler.sql.operands import SqlOperand, failures, fetch, formula_sql
from targetif.compiler.sql.storage import StoredColumn
from targetif.grammar import nodes, walk
from targetif.grammar.nodes import Condition
from targetif.grammar.printer import Printer

INDENT = "  "


def to_sql(
    document: nodes.Document, dialect: str, columns: Mapping[str, StoredColumn], as_of: date | None = None
) -> str:
    """A policy's SQL. `columns` says what is known of each column, under the policy's name for it."""
    engine, operands = engine_named(dialect), lower_policy(document).operands
    known = {read: fetch(engine, read, columns, as_of) for read in operands}
    return decision_sql(document, engine, known, draw_of(document, engine, columns))


def draw_of(
    document: nodes.Document, engine: SqlEngine, columns: Mapping[str, StoredColumn], table: str = ""
) -> SqlDraw | None:
    if not (lottery := Lottery.of(document)):
        return None
    return SqlDraw(engine, lottery, columns.get(lottery.id) or StoredColumn(lottery.id), table)


def decision_sql(
    document: nodes.Document, engine: SqlEngine, known: Mapping[Operand, SqlOperand], draw: SqlDraw | None
) -> str:
    """The SQL for a decision, given that of each column that it reads, and of any lottery.

    A "Send" policy gives the action's name, or the empty string: NULL would slip through `<> 'Catalog'`.
    """
    policy, writer = lower_policy(document), _Writer(document, engine, known)
    guarded = set(map(Lowering.of(document).operand, walk.never_clauses(document)))
    faults = list(failures(policy, known, guarded))
    *branches, last = walk.decision_list(document)
    names = [
        engine.render(exp.Boolean(this=one) if isinstance(one, bool) else engine.string(one or ""))
        for one in policy.decisions
    ]
    if draw:
        fails = engine.render(build.first_of([draw.fault(), *faults], exp.false()))
        cases = _drawn(document, writer, [fails], names[0], partial(draw.outcome, decisions=names))
        words = " ".join(map(Printer(document).statement, document.draws))
        return f"{comment(words)}\n{cases}"
    if policy.formula is not None:
        # Beside the decision, and not around it, the failures leave an engine free to use its indexes.
        checks = [engine.render(build.first_of(faults, exp.true()))] if faults else []
        condition = branches[0].condition
        parts = condition.parts if isinstance(condition, nodes.And) else [condition]
        return chain("AND", [*checks, *map(writer.write, parts)])
    ways = [(engine.render(build.first_of(faults, exp.false())), names[0])] if faults else []
    ways += [(writer.write(condition), names[choice]) for choice, condition in branches]
    return _case(ways, names[last.choice])


def lottery_columns(
    document: nodes.Document,
    engine: SqlEngine,
    known: Mapping[Operand, SqlOperand],
    draw: SqlDraw,
    names: AddedColumns,
    as_of: date | None,
) -> dict[str, str]:
    """The SQL for what a lottery adds, by column: chances, whether a rule bars her, and the moment."""
    writer, offers = _Writer(document, engine, known), names.chances_of(walk.actions(document))
    chances = {
        name: _drawn(document, writer, [], "0", partial(draw.chance, action=action or None))
        for action, name in enumerate([names.chance, *offers])
    }
    if rules := document.all(nodes.Never):
        yes, no = (engine.render(exp.Boolean(this=it)) for it in (True, False))
        chances[names.barred] = _case([(writer.write(never.condition), yes) for never in rules], no)
    return chances | {names.moment: decided_at(engine, document.zone, as_of)}


def _drawn(
    document: nodes.Document, writer: "_Writer", checks: list[str], barred: str, outcome: Callable[[int], str]
) -> str:
    """A CASE that gives `barred` under a `Never` rule, and else the `outcome` of the sentence's choice."""
    *branches, last = walk.branches(document)
    rules = (writer.write(never.condition) for never in document.all(nodes.Never))
    ways = [(condition, barred) for condition in (*checks, *rules)]
    ways += [(writer.write(condition), outcome(choice)) for choice, condition in branches]
    return _case(ways, outcome(last.choice))


def _case(ways: list[tuple[str, str]], otherwise: str) -> str:
    lines = [f"WHEN {condition}\n{INDENT}THEN {answer}" for condition, answer in ways]
    return f"CASE\n{block([*lines, f'ELSE {otherwise}'])}\nEND" if lines else otherwise


def block(lines: list[str]) -> str:
    return indent("\n".join(lines), INDENT)


def chain(connective: str, parts: list[str]) -> str:
    """Parts joined by an operator such as AND, one to a line, in parentheses unless there is only one."""
    if len(parts) == 1:
        return parts[0]
    if len(parts) > (size := build.LONGEST_CHAIN):
        return chain(
            connective, [chain(connective, parts[at : at + size]) for at in range(0, len(parts), size)]
        )
    return f"(\n{block([parts[0], *(f'{connective} {part}' for part in parts[1:])])}\n)"


class _Writer:
    """Writes conditions as SQL text. What it gives keeps its meaning beside any other condition."""

    def __init__(
        self, document: nodes.Document, engine: SqlEngine, known: Mapping[Operand, SqlOperand]
    ) -> None:
        self._engine, self._known = engine, known
        self._lowering, self._printer = Lowering.of(document), Printer(document)

    def write(self, condition: Condition) -> str:
        if isinstance(condition, nodes.Constant):
            return self._engine.render(exp.Boolean(this=condition.value))
        if all(len(walk.children(node)) < 2 for node in walk.descend(condition)):
            test = formula_sql(self._lowering.formula(condition), self._known)
            return (
                f"{self._engine.render(build.enclosed(test))} {comment(self._printer.condition(condition))}"
            )
        parts = list(map(self.write, walk.children(condition)))
        match condition:
            case nodes.Phrase():
                return f"{comment(self._printer.condition(condition))} {parts[0]}"
            case nodes.Not():
                return f"(NOT {parts[0]})"
            case nodes.AtLeast(count):
                votes = [f"CASE WHEN {part} THEN 1 ELSE 0 END" for part in parts]
                return f"({chain('+', votes)} >= {count})"
        return chain({nodes.And: "AND", nodes.Or: "OR", nodes.Xor: "<>"}[type(condition)], parts)
