"""One method for each rule of policy.lark, called by Lark as the rule is recognized."""

from datetime import date
from decimal import Decimal
from functools import partialmethod
from typing import Any

from targetif.grammar import checklists, event_clauses, nodes, predicates, send_rules
from targetif.grammar.ambiguity.scope import doubt_running_nots, doubt_shared_tests
from targetif.grammar.connectives import Item, checked, combine, negated, resolve
from targetif.grammar.lexer import Token, field_spans
from targetif.grammar.predicates import Predicate, WrittenTest
from targetif.grammar.walk import clause_count, place, when_filled
from targetif.grammar.zone_names import zone_named

Parts = list[Any]
# A statement, and its condition's size if it has one.
Built = tuple[nodes.Statement, Item | None]


def _span(parts: Parts) -> nodes.Span:
    first: Token = parts[0]
    return first.source.span(first.start, parts[-1].end)


def _located(parts: Parts, **tokens: Token | list[Token] | None) -> dict[str, Any]:
    """A node's `span` and `field_spans` arguments: where the statement and each named field are written."""
    return {"span": _span(parts), "field_spans": field_spans(**tokens)}


def _tidy(quotation: Token) -> str:
    return " ".join(quotation.value.split())


def _flatten(run: Parts) -> Predicate:
    """Merge alternating tests and connectives into one `Predicate`, unpacking any `between` or list."""
    whole = Predicate([], [])
    for part in run:
        if isinstance(part, Token):
            whole.joiners.append(part.value)
        elif isinstance(part, Predicate):
            whole.tests.extend(part.tests)
            whole.joiners.extend(part.joiners)
        else:
            whole.tests.append(part)
    return whole


def _clause(name: Token, predicate: Predicate, *, negative: bool, is_neither: bool = False) -> Item:
    source, end = name.source, predicate.tests[-1].end
    span = source.span(name.start, end)
    node = predicates.build(name, predicate, span, negative=negative and not is_neither)
    event_clauses.refuse_misfit(name, node)
    item = Item(node, name.start, end)
    if not isinstance(node, nodes.Clause):
        item = checked(Item(node, name.start, end, clause_count(node), 1), source)
    elif isinstance(listed := when_filled(node), nodes.OneOfNumbers):
        item = checked(item._replace(clauses=len(listed.values)), source)  # Each is a test to run.
    return negated(item, name.start, source) if negative else item


def _cut(run: Parts) -> Token | None:
    """The token `, or` (or `, and`) in a clause such as `x is missing, or above 5`. Lists have none."""
    joiners: list[Token] = run[1::2]
    if not joiners or any(joiner.value == "COMMA" for joiner in joiners):
        return None
    return next((joiner for joiner in joiners if joiner.text.startswith(",")), None)


def _with_test(name: Token, verb: str, run: Parts, *, negative: bool) -> Item:
    item = _clause(name, _flatten(run), negative=negative)
    return item._replace(cut=_cut(run), verb=verb.lower().partition(" ")[0])


def _has_two_bounds(run: Parts) -> bool:
    return len(run) == 3 and run[1].value == "AND" and _flatten(run).tests[0].how[0] in "<>"


def _doubt_reach_of_not(name: Token, run: Parts) -> None:
    """Flag as ambiguous an `is not` that may not cover a second bound, or a value after a comma or `is`."""
    restart = next((joiner for joiner in run[1::2] if joiner.text.lower().endswith(" is")), None)
    if (cut := restart or _cut(run)) and not _has_two_bounds(run):
        advice = "To rule that value out too, write just `or` before it. Otherwise name the column again."
        name.source.doubt(cut, f"`not` could end at `{cut.text}`, or go on.", advice)
    if _has_two_bounds(run):
        source, (first, second) = name.source, _flatten(run).tests
        one, two = (source.words(test.start, test.end) for test in (first, second))
        advice = (
            f"Write the one that you mean:\n  {name.text} is not both {one} and {two}\n"
            f"  ({name.text} is not {one} and {name.text} is {two})"
        )
        whole = source.span(name.start, second.end)
        source.doubt(whole, "`not` could cover the first bound, or both.", advice)


def _cell(item: Item, example: Token) -> tuple[nodes.Operand, nodes.Value | None, nodes.Span]:
    """An `Example` clause as (column, value, value's span). A blank or lone name has the clause's span."""
    span, *_ = next(iter(item.node.field_spans.values()), None) or [place(item.node)]
    starts_with_not = example.source.text[item.start : item.start + 3].lower() == "not"
    match item.node:
        case nodes.Missing(column):
            return column, None, span
        case nodes.Not(nodes.Flag(column, True)) if starts_with_not:
            return column, False, span
        case (
            nodes.Flag(column, value)
            | nodes.Compare(column, "=", value)
            | nodes.CompareDate(column, "=", value)
            | nodes.OneOf(column, (value,))
        ):
            return column, value, span
    advice = 'Write `Example: spend is 12, city is "Boston", age is missing: target.`'
    raise example.source.error(item, "An example gives each column one value.", advice)


def _refuse_choice(joiner: Token) -> None:
    if joiner.type not in ("COMMA", "AND"):
        raise joiner.source.error(joiner, f"`{joiner.text}` cannot go in this list.", "Use commas.")


class Builder:
    """Lark's transformer: it turns the parts of each rule into nodes."""

    # Statements.

    def target(self, parts: Parts) -> Built:
        _, audience, item, _ = parts
        return nodes.Target(item.node, *audience.value, span=_span(parts)), item

    def target_all(self, parts: Parts) -> Built:
        return nodes.Target(nodes.Constant(parts[1].value, span=_span(parts[1:2])), span=_span(parts)), None

    def send(self, parts: Parts) -> Built:
        keyword, *rules, _ = parts
        return send_rules.build(rules, _span(parts), keyword.source)

    def rule(self, parts: Parts) -> send_rules.WrittenRule:
        return send_rules.WrittenRule(*parts)

    def never(self, parts: Parts) -> Built:
        return nodes.Never(parts[2].node, span=_span(parts)), parts[2]

    def define(self, parts: Parts) -> Built:
        _, phrase, item, opposite, _ = parts
        spans = _located(parts, phrase=phrase, otherwise=opposite)
        return nodes.Define(_tidy(phrase), item.node, opposite and _tidy(opposite), **spans), item

    def call(self, parts: Parts) -> Built:
        _, name, words, unit, _ = parts
        spans = _located(parts, column=name, words=words, unit=unit)
        return nodes.Call(name.value, _tidy(words), unit and unit.value, **spans), None

    def treat(self, parts: Parts) -> Built:
        _, code, *listed, _ = parts
        if code.type == "NUMBER" and "," in code.text:
            advice = "Write a number without commas, and give each code a `Treat` statement of its own."
            code.source.doubt(code, f"{code.text} could be one code or several.", advice)
        names: list[Token] = list(*listed)
        spans = _located(parts, value=code, columns=names)
        return nodes.Treat(code.value, tuple(name.value for name in names), **spans), None

    def treat_as_text(self, parts: Parts) -> Built:
        _, mark, names, _ = parts
        if mark.type != "TEXT":
            raise mark.source.error(mark, "Text goes in quotes.", f'Write `"{mark.text}"`.')
        spans = _located(parts, value=mark, columns=names)
        return nodes.TreatAsText(mark.value, tuple(name.value for name in names), **spans), None

    def count_days(self, parts: Parts) -> Built:
        return nodes.CountDays(zone_named(parts[1]), **_located(parts, zone=parts[1])), None

    def events(self, parts: Parts) -> Built:
        _, name, time, key, one, _ = parts
        spans = _located(parts, name=name, time=time, id=key, singular=one)
        return event_clauses.declaration(name, time, key, one, **spans), None

    def name_policy(self, parts: Parts) -> Built:
        if not (name := _tidy(parts[1])):
            raise parts[1].source.error(
                parts[1], "The name is empty.", 'Write one, such as "Spring win-back".'
            )
        return nodes.NamePolicy(name, **_located(parts, name=parts[1])), None

    def hold_out(self, parts: Parts) -> Built:
        return nodes.HoldOut(
            parts[1].value, parts[2].value, **_located(parts, percent=parts[1], id=parts[2])
        ), None

    def also_target(self, parts: Parts) -> Built:
        return nodes.AlsoTarget(
            parts[1].value, parts[2].value, **_located(parts, percent=parts[1], id=parts[2])
        ), None

    def use(self, parts: Parts) -> Built:
        return nodes.Use(parts[1].value, **_located(parts, path=parts[1])), None

    def columns(self, parts: Parts) -> Parts:
        return parts[1:]

    def more_columns(self, parts: Parts) -> Any:
        names, joiner, name = parts
        _refuse_choice(joiner)
        names.append(name)
        return names

    def example(self, parts: Parts) -> Built:
        keyword, run, verdict, _ = parts
        for joiner in run[1::2]:
            _refuse_choice(joiner)
        if any((item.verb or "").startswith("are") for item in run[::2]):
            doubt_shared_tests(run[::2], [joiner.text for joiner in run[1::2]], keyword.source)
        cells: dict[str | nodes.Aggregate, nodes.Value | None] = {}
        action = None if verdict.type == "VERDICT" else verdict
        spans = field_spans(action=action)
        spans["columns"], spans["values"] = [], []
        for item in run[::2]:
            column, value, value_span = _cell(item, keyword)
            if (key := column if isinstance(column, nodes.Aggregate) else column.name) in cells:
                raise keyword.source.error(item, f"This example gives {column} twice.", "Keep one value.")
            cells[key] = value
            spans["columns"].append(place(column))
            spans["values"].append(value_span)
        decision = bool(verdict.value), send_rules.action_name(action) if action else None
        return nodes.Example(tuple(cells.items()), *decision, span=_span(parts), field_spans=spans), None

    # Runs, which alternate between things and the joiners between them.

    def first(self, parts: Parts) -> Parts:
        return parts

    def more(self, parts: Parts) -> Any:
        parts[0].extend(parts[1:])
        return parts[0]

    # Conditions.

    def condition(self, parts: Parts) -> Item:
        items, joiners = parts[0][::2], parts[0][1::2]
        whole = resolve(items, joiners)
        if joiners:
            doubt_shared_tests(items, [joiner.text for joiner in joiners], joiners[0].source)
            doubt_running_nots(items, joiners)
            event_clauses.doubt_loose_ends(items, joiners)
            event_clauses.doubt_shared_qualifiers(items, joiners)
        return whole

    def either(self, parts: Parts) -> Item:
        either, left, joiner, right, not_both = parts
        doubt_shared_tests([left, right], ["or"], either.source)
        doubt_running_nots([left, right], [joiner])
        event_clauses.doubt_loose_ends([left, right], [joiner])
        ends = [left._replace(start=either.start), right._replace(end=not_both.end)]
        return combine("XOR", ends, either.source)

    def neither(self, parts: Parts) -> Item:
        word, *items = parts
        doubt_shared_tests(items, ["nor"] * (len(items) - 1), word.source)
        return negated(combine("OR", items, word.source), word.start, word.source)._replace(is_neither=True)

    def checklist(self, parts: Parts) -> Item:
        head, _, run, closing = parts
        items, joiners = run[::2], run[1::2]
        whole = checklists.checklist(head, items, joiners, closing)
        doubt_shared_tests(items, [","] * len(joiners), head.source)
        if joiners[-1].type == "OR":  # In English, `not A, B, or C` is none of them.
            doubt_running_nots(items, joiners)
        return whole

    def phrase(self, parts: Parts) -> Any:
        return parts[0].value

    def hole(self, parts: Parts) -> Item:
        return Item(nodes.Hole(span=_span(parts)), parts[0].start, parts[0].end)

    def negation(self, parts: Parts) -> Item:
        word, item = parts
        is_enclosed = word.source.text[item.start] in "([" or isinstance(item.node, nodes.Hole)
        return negated(item, word.start, word.source)._replace(after_not=None if is_enclosed else item.start)

    def enclosed(self, parts: Parts) -> Item:
        opening, item, closing = parts
        return Item(item.node, opening.start, closing.end, item.clauses, item.depth)

    # Clauses.

    def flag(self, parts: Parts) -> Item:
        (name,) = parts
        flag = nodes.Flag(predicates.operand_of(name), span=_span(parts))
        return Item(flag, name.start, name.end, is_name=True)

    def clause(self, parts: Parts) -> Item:
        name, verb, run = parts
        item = _with_test(name, verb.text, run, negative=not verb.value)
        if not verb.value:
            _doubt_reach_of_not(name, run)
        return item

    def both_clause(self, parts: Parts) -> Item:
        name, verb, both, run = parts
        item = _with_test(name, verb.text, run, negative=not verb.value)
        if not _has_two_bounds(run):
            advice = "Leave it out. A cell holds one value, so it cannot equal two."
            name.source.doubt(both, "`both` goes only before two bounds.", advice)
        return item

    def terse_clause(self, parts: Parts) -> Item:
        name, negation, run = parts
        item = _with_test(name, "", run, negative=negation is not None)
        if negation is not None:
            _doubt_reach_of_not(name, run)
        return item

    def neither_clause(self, parts: Parts) -> Item:
        name, verb, word, first, run = parts
        if not verb.value:
            raise name.source.error(word, "This is a double negative.", "Write `is neither ... nor ...`.")
        head, rest = _flatten([first]), _flatten(run)
        predicate = Predicate(head.tests + rest.tests, [*head.joiners, "OR", *rest.joiners])
        return _clause(name, predicate, negative=True, is_neither=True)._replace(verb=verb.text.lower())

    # Events.

    def aggregate(self, parts: Parts) -> Token:
        return event_clauses.with_aggregate(parts[0], parts[1:])

    def has(self, parts: Parts) -> Item:
        is_negative = parts[0].value.negative
        item = event_clauses.counting_clause(parts[0], parts[1:])
        return negated(item, item.start, parts[0].source) if is_negative else item

    def event_filter(self, parts: Parts) -> Item:
        word, name, verb, run = parts
        item = _with_test(name, "", run, negative=(is_negative := verb is not None and not verb.value))
        if is_negative:
            _doubt_reach_of_not(name, run)
        return event_clauses.checked_filter(item, verb, word)

    # Tests.

    def equal(self, parts: Parts, how: str = "=") -> WrittenTest:
        return WrittenTest(how, parts[-1].value, parts[-1], parts[0].start, parts[-1].end)

    missing = partialmethod(equal, how="missing")
    exactly = partialmethod(equal, how="exactly")
    one_of = partialmethod(equal, how="one of")

    def listed(self, parts: Parts) -> Predicate:
        word, opening, run, closing = parts
        if opening.text + closing.text not in ("()", "[]"):
            advice = "Write a range as `is above 0 but at most 5`, and a list as `is one of 0, 5`."
            raise word.source.error(closing, "This could be a range or a list.", advice, "ambiguous")
        tests, joiners = _flatten(run)
        for test in tests:
            if test.how != "=":
                raise word.source.error(test, "A list holds plain values.", 'Write `is one of "a", "b"`.')
        if opening.text == "[" and len(tests) == 2 and isinstance(tests[0].value, Decimal | date):
            low, high = (test.token.text for test in tests)
            advice = f"For a range write `between {low} and {high}`, and for a list `one of {low}, {high}`."
            word.source.doubt(closing, "This could be a range or a list.", advice)
        return Predicate([test._replace(how="listed", end=closing.end) for test in tests], joiners)

    def relation(self, parts: Parts) -> WrittenTest:
        word, value = parts
        return predicates.relation(word.value, word, value)

    def beyond(self, parts: Parts) -> WrittenTest:
        value, word = parts
        return predicates.relation(word.value, word, value)

    def between(self, parts: Parts) -> Predicate:
        word, low, also, high, *_ = parts
        if also.value != "AND":
            advice = f"Write `between {low.text} and {high.text}`."
            raise word.source.error(also, "A range needs `and`.", advice)
        upper = predicates.relation("<=", word, high)._replace(end=parts[-1].end)
        lower = predicates.relation(">=", word, low)
        if type(lower.value) is type(upper.value) and lower.value > upper.value:
            problem = "The ends are the wrong way round, so no cell would lie between them."
            word.source.doubt(upper, problem, f"Write `between {high.text} and {low.text}`.")
        return Predicate([lower, upper], ["AND"])

    def within(self, parts: Parts) -> WrittenTest:
        return predicates.within(*parts)

    def ago(self, parts: Parts) -> WrittenTest:
        return predicates.ago(parts[0].value, *parts)

    def between_ago(self, parts: Parts) -> Predicate:
        word, one, also, other, unit = parts
        if also.value != "AND":
            raise word.source.error(also, "A range needs `and`.", "Write `between 11 and 13 months ago`.")
        ends = (predicates.ago("", word, count, unit) for count in (one, other))
        near, far = sorted(ends, key=lambda end: end.value.length)
        return Predicate([near._replace(how=">="), far._replace(how="<=")], ["AND"])
