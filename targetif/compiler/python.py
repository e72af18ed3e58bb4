"""Python source for a policy. `decide_one` runs the same statements that `compile --to python` prints.

Users' names and values enter the source through `repr` alone.
"""

import re
from collections.abc import Callable, Mapping
from datetime import date
from decimal import Decimal
from functools import lru_cache
from typing import Any

from targetif.compiler import cells, lottery, lower, times
from targetif.compiler.checked_form import (
    AllOf,
    Among,
    Answer,
    AnyOf,
    Blank,
    DecisionList,
    Differ,
    Formula,
    Limit,
    Negated,
    Operand,
    Quorum,
    Read,
    Summary,
    Test,
    TimeAgo,
    Within,
    reads_of,
)
from targetif.compiler.column_kinds import Kind
from targetif.compiler.lottery import Lottery
from targetif.compiler.thresholds import nearest_float
from targetif.grammar import nodes
from targetif.grammar.clause_printer import visible
from targetif.grammar.nodes import Relation
from targetif.grammar.printer import print_document

_READERS = {
    Kind.NUMBER: "read_number",
    Kind.TEXT: "read_text",
    Kind.FLAG: "read_flag",
    Kind.DATE: "read_day",
    None: "read_any",
}
# Each may call those before it.
_FUNCTIONS = (
    *("fold", "find_cell", "count_duration", "find_moment", "read_today", *_READERS.values()),
    *("go_back", "ticks", "midnight", "is_now", "decision_time", "read_time", "read_age"),
    *("past_events", "in_window", "distinct_key", "summed", "read_draw"),
)
_CONSTANTS = ("SPACES", "YES", "NO", "BLANKS", "NUMBER", "DAY", "TIME_UNITS", "HOUR", "MILLION", "FLOAT_ID")
_SCOPE = vars(lottery) | vars(cells) | vars(times)
_IMPORTS = {
    "calendar": ("monthrange",),
    "collections.abc": ("Callable", "Container", "Iterable", "Mapping"),
    "datetime": ("UTC", "date", "datetime", "timedelta", "timezone"),
    "decimal": ("Decimal",),
    "hashlib": ("md5",),
    "typing": ("Any",),
    "zoneinfo": ("ZoneInfo",),
}
_EXACT_INTEGERS = 2**53


def operand_value(operand: Operand, row: Mapping[str, Any]) -> Any:
    """A column's value in one row, parsed as the compiled policy parses it; `None` for a blank."""
    return _fetcher(operand)(row)


@lru_cache
def _fetcher(operand: Operand) -> Any:
    return eval(f"lambda row: {_fetch(operand)}", vars(cells))


def _fetch(operand: Operand, row: str = "row") -> str:
    """The Python source of an expression that reads a column from `row`, giving `None` for a blank."""
    match operand:
        case Read():
            codes, detail = operand.codes, operand.texts or operand.zone or operand.unit
            options = (codes or (), detail) if detail else (codes,) if codes else ()
            return f"{_READERS[operand.kind]}({row}, {', '.join(map(_literal, (operand.column, *options)))})"


def row_function(
    policy: DecisionList, drawn: Lottery | None = None
) -> Callable[[Any, date | None], nodes.Decision]:
    """Compile `policy` to a function of one row, which holds any values from events, and the as-of day."""
    return _defined(f"def compiled(row, as_of):\n{_body(policy, drawn)}")


def history_function(policy: DecisionList) -> Callable[[Any, date | None, Any], dict[str, Any]]:
    """Compile a function of a row, the as-of day and her events that adds the policy's values from those."""
    return _defined(f"def compiled(row, as_of, events):\n{_history(policy)}    return row\n")


def _defined(source: str) -> Callable[..., Any]:
    exec(compile(source, "<policy>", "exec"), scope := dict(_SCOPE))
    function: Callable[..., Any] = scope["compiled"]
    return function


def to_python(document: nodes.Document) -> str:
    """The policy as Python source: one function, `decide`, that needs only the standard library."""
    from inspect import getsource
    from textwrap import indent

    lowered = lower.lower_policy(document)
    body = _history(lowered) + _body(lowered, Lottery.of(document))
    used = {"Mapping", "Any", "date", *re.findall(r"(\w+)\(", body)}
    events = ""
    if lowered.summaries:
        events = ", events: Mapping[str, Iterable[Mapping[str, Any]]] | None = None"
    sources = {name: re.sub(r"  # noqa.*", "", getsource(_SCOPE[name])) for name in _FUNCTIONS}
    for name in reversed(_FUNCTIONS):
        if name in used:
            # A docstring may name a later function, which the code cannot call.
            used |= set(re.findall(r"\w+", sources[name])).difference(_FUNCTIONS[_FUNCTIONS.index(name) :])

    imports = "import re\n" if "re" in used else ""
    imports += "".join(
        f"from {module} import {needed}\n"
        for module, names in _IMPORTS.items()
        if (needed := ", ".join(name for name in names if name in used))
    )
    constants = "".join(f"{name} = {_literal(_SCOPE[name])}\n" for name in _CONSTANTS if name in used)
    helpers = "\n".join([constants, *(sources[name] for name in _FUNCTIONS if name in used)])
    policy = "".join(f"# {visible(line)}".rstrip() + "\n" for line in print_document(document).splitlines())
    answer, question = (
        ("str | None", "Which action does this customer get, if any?")
        if lowered.formula is None
        else ("bool", "Is this customer targeted?")
    )
    return (
        f"# Compiled by targetif. To change it, edit the policy and compile again.\n#\n"
        f"{policy}\n{imports}\n\n"
        f"def decide(row: Mapping[str, Any], as_of: date | None = None{events}) -> {answer}:\n"
        f'    """{question} Raises KeyError or ValueError if the row does not fit."""\n'
        f"{indent(helpers, '    ')}\n{body}"
    )


def _history(policy: DecisionList) -> str:
    """The source that sums up a customer's `events`, and adds each value to her `row` under its name."""
    tables: dict[tuple[str, Read], str] = {}
    lines, values = [], []
    for name, summary in policy.summaries.items():
        time = summary.time
        if (summary.events, time) not in tables:
            past = tables[summary.events, time] = f"past_{len(tables) + 1}"
            is_timed = any(one.in_hours for one in policy.summaries.values() if one.events == summary.events)
            details = ", ".join(map(_literal, (time.codes or (), time.zone, is_timed)))
            names = ", ".join(map(repr, (summary.events, summary.id, time.column)))
            lines.append(f"{past} = past_events(row, events, {names}, as_of, {details})")
        values.append(f"    {name!r}: {_summed(summary, tables[summary.events, time])},")
    if values:
        lines += ["row = {", "    **row,", *values, "}"]
    return "".join(f"    {line}\n" for line in lines)


def _summed(summary: Summary, past: str) -> str:
    cell, conditions = "time", []
    if (value := summary.value) and summary.is_amount:
        cell = _fetch(value, "event")
    elif value:
        details = ", ".join(map(_literal, (value.column, value.codes or (), value.texts or ())))
        cell = f"distinct_key(event, {details})"
    if window := summary.window:
        near = f", {window.near.length}" if window.near else ""
        conditions.append(f"in_window(time, now, {window.far.length}, {window.far.unit!r}{near})")
    if summary.filtered:
        conditions.append(
            _expression(summary.filter, {read: _fetch(read, "event") for read in summary.filtered})
        )
    chosen = "".join(f" if {condition}" for condition in conditions)
    return f"summed({summary.function!r}, ({cell} for time, now, event in {past}{chosen}))"


def _body(policy: DecisionList, drawn: Lottery | None) -> str:
    """The source of `decide`'s body. It reads all cells first, so one of the wrong type always raises."""
    names = {operand: _variable(operand, number) for number, operand in enumerate(policy.operands, 1)}
    lines = [f"{name} = {_fetch(operand)}" for operand, name in names.items()]
    for operand in policy.counted_back:
        read = reads_of(operand)[0]
        zone = f", {read.zone!r}" if read.zone else ""
        lines.append(f"{names[operand]}_today = read_today(row, {read.column!r}, as_of{zone})")
    for operand in policy.in_hours:
        details = ", ".join(map(_literal, (operand.codes or (), operand.zone)))
        lines.append(f"{names[operand]}_age = read_age(row, {operand.column!r}, as_of, {details})")
    if drawn:
        lines += _drawn(policy, drawn, names)
    elif policy.formula is not None:
        lines.append(f"return {_expression(policy.formula, names)}")
    else:
        for choice, formula in policy.rules:
            lines += [f"if {_expression(formula, names)}:", f"    return {policy.decisions[choice]!r}"]
        lines.append(f"return {policy.decisions[policy.otherwise]!r}")
    return "".join(f"    {line}\n" for line in lines)


def _drawn(policy: DecisionList, drawn: Lottery, names: dict[Operand, str]) -> list[str]:
    """The lines that decide with a lottery."""
    nothing, *actions = map(repr, policy.decisions)

    def outcome(choice: int) -> str:
        if choice:
            return f"{nothing} if draw < {drawn.held_below!r} else {actions[choice - 1]}"
        limits = zip(actions, drawn.explored_below, strict=False)
        return "".join(f"{action} if draw < {limit!r} else " for action, limit in limits) + nothing

    lines = [f"draw = read_draw(row, {drawn.id!r}, {drawn.name!r})"]
    for formula, answer in [(drawn.barred, nothing), *((rule, outcome(at)) for at, rule in policy.rules)]:
        lines += [f"if {_expression(formula, names)}:", f"    return {answer}"]
    return [*lines, f"return {outcome(policy.otherwise)}"]


def _variable(operand: Operand, number: int) -> str:
    stem = re.sub(r"[^a-z0-9]+", "_", str(operand).lower()).strip("_")[:30]
    return f"{stem if stem[:1].isalpha() else 'cell'}_{number}"


def _literal(value: object) -> str:
    if isinstance(value, frozenset):
        return f"{{{', '.join(sorted(map(_literal, value)))}}}"
    return f"date({value.year}, {value.month}, {value.day})" if isinstance(value, date) else repr(value)


def _expression(formula: Formula[Test], names: dict[Operand, str]) -> str:
    def enclosed(part: Formula[Test]) -> str:
        return f"({_expression(part, names)})"

    match formula:
        case AllOf(parts):
            return " and ".join(map(enclosed, parts)) or "True"
        case AnyOf(parts):
            return " or ".join(map(enclosed, parts)) or "False"
        case Differ(left, right):
            return f"{enclosed(left)} != {enclosed(right)}"
        case Quorum(count, parts):
            return f"sum([{', '.join(_expression(part, names) for part in parts)}]) >= {count}"
        case Negated(part):
            return f"not {enclosed(part)}"
        case Blank(operand):
            return f"{names[operand]} is None"
        case Answer(operand, value):
            return f"{names[operand]} is {value}"
        case Among(operand, values, exact):
            cell = names[operand] if exact else f"fold({names[operand]})"
            listed = ", ".join(map(repr, values))
            return f"{names[operand]} is not None and {cell} in {{{listed}}}" if values else "False"
        case Within(operand, bounds):
            comparisons = (_comparison(names[operand], relation, limit) for relation, limit in bounds)
            return " and ".join([f"{names[operand]} is not None", *comparisons])


def _comparison(name: str, relation: Relation, limit: Limit) -> str:
    sign = "==" if relation == "=" else relation
    if isinstance(limit, TimeAgo):
        if limit.unit == "hour":
            return f"{limit.length * times.HOUR:_} {sign} {name}_age"
        if limit.unit != "day":
            return f"{name} {sign} go_back({name}_today, {limit.length}, {limit.unit!r})"
        return f"{limit.length} {sign} ({name}_today - {name}).days"
    if not isinstance(limit, Decimal):
        return f"{name} {sign} {_literal(limit)}"
    near, meant = nearest_float(limit, 64)
    if meant == limit and abs(near) < _EXACT_INTEGERS:
        return f"{name} {sign} {int(near) if near.is_integer() else near!r}"
    return f"Decimal(str({name})) {sign} {limit!r}"
