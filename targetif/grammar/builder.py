"""One method for each rule of policy.lark, called by Lark as the rule is recognized."""

from typing import Any

from targetif.grammar import actions, nodes, predicates
from targetif.grammar.connectives import Item, checked, combine, negated, resolve
from targetif.grammar.lexer import Token
from targetif.grammar.predicates import Predicate, Test
from targetif.grammar.walk import clause_count

Parts = list[Any]
# A statement, and its condition's size if it has one.
Built = tuple[nodes.Statement, Item | None]


def _span(parts: Parts) -> nodes.Span:
    first: Token = parts[0]
    return first.source.span(first.start, parts[-1].end)


def _tidy(quotation: Token) -> str:
    return " ".join(quotation.value.split())


def _flatten(run: Parts) -> Predicate:
    """A test that is a predicate itself (`between`, a list in brackets) is spliced into the run."""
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
    item = Item(node, name.start, end)
    if not isinstance(node, nodes.Clause):
        item = checked(Item(node, name.start, end, clause_count(node), 1), source)
    return negated(item, name.start, source) if negative else item


def _cut(run: Parts) -> Token | None:
    """A connective after a comma, unless it only ends a list such as `1, 2, or 3`."""
    joiners: list[Token] = run[1::2]
    if any(joiner.value == "COMMA" for joiner in joiners):
        return None
    return next((joiner for joiner in joiners if joiner.text.startswith(",")), None)


def _cell(item: Item, example: Token) -> tuple[str, nodes.Value | None]:
    match item.node:
        case nodes.Missing(column):
            return column, None
        case nodes.Not(nodes.Flag(column, True)) if (
            example.source.words(item.start, item.end)[:3].lower() == "not"
        ):
            return column, False
        case (
            nodes.Flag(column, value)
            | nodes.Compare(column, "=", value)
            | nodes.CompareDate(column, "=", value)
            | nodes.OneOf(column, (value,))
        ):
            return column, value
    advice = 'Write `Example: spend is 12, city is "Boston", age is missing: target.`'
    raise example.source.error(item, "An example gives each column one value.", advice)


def _refuse_choice(joiner: Token) -> None:
    if joiner.type not in ("COMMA", "AND"):
        raise joiner.source.error(joiner, f"`{joiner.text}` cannot go in this list.", "Use commas.")


class Builder:
    # Statements.

    def target(self, parts: Parts) -> Built:
        _, audience, item, _ = parts
        return nodes.Target(item.node, *audience.value, span=_span(parts)), item

    def target_all(self, parts: Parts) -> Built:
        return nodes.Target(nodes.Constant(parts[1].value, span=_span(parts[1:2])), span=_span(parts)), None

    def send(self, parts: Parts) -> Built:
        keyword, *rules, _ = parts
        return actions.build(rules, _span(parts), keyword.source)

    def rule(self, parts: Parts) -> actions.WrittenRule:
        return actions.WrittenRule(*parts)

    def never(self, parts: Parts) -> Built:
        return nodes.Never(parts[2].node, span=_span(parts)), parts[2]

    def define(self, parts: Parts) -> Built:
        _, phrase, item, opposite, _ = parts
        return nodes.Define(_tidy(phrase), item.node, opposite and _tidy(opposite), span=_span(parts)), item

    def call(self, parts: Parts) -> Built:
        _, name, words, unit, _ = parts
        return nodes.Call(name.value, _tidy(words), unit and unit.value, span=_span(parts)), None

    def treat(self, parts: Parts) -> Built:
        _, code, *columns, _ = parts
        return nodes.Treat(code.value, tuple(*columns), span=_span(parts)), None

    def columns(self, parts: Parts) -> list[str]:
        return [parts[1].value]

    def more_columns(self, parts: Parts) -> Any:
        names, joiner, name = parts
        _refuse_choice(joiner)
        names.append(name.value)
        return names

    def example(self, parts: Parts) -> Built:
        keyword, run, verdict, _ = parts
        for joiner in run[1::2]:
            _refuse_choice(joiner)
        cells: dict[str, nodes.Value | None] = {}
        for item in run[::2]:
            column, value = _cell(item, keyword)
            if column in cells:
                raise keyword.source.error(item, f"This example gives {column} twice.", "Keep one value.")
            cells[column] = value
        action = None if verdict.type == "VERDICT" else actions.name(verdict)
        return nodes.Example(tuple(cells.items()), bool(verdict.value), action, span=_span(parts)), None

    # Runs, which alternate between things and the joiners between them.

    def first(self, parts: Parts) -> Parts:
        return parts

    def more(self, parts: Parts) -> Any:
        parts[0].extend(parts[1:])
        return parts[0]

    # Conditions.

    def condition(self, parts: Parts) -> Item:
        return resolve(parts[0][::2], parts[0][1::2])

    def either(self, parts: Parts) -> Item:
        either, left, _, right, not_both = parts
        ends = [left._replace(start=either.start), right._replace(end=not_both.end)]
        return combine("XOR", ends, either.source)

    def neither(self, parts: Parts) -> Item:
        word, *items = parts
        return negated(combine("OR", items, word.source), word.start, word.source)._replace(is_neither=True)

    def phrase(self, parts: Parts) -> Any:
        return parts[0].value

    def hole(self, parts: Parts) -> Item:
        return Item(nodes.Hole(span=_span(parts)), parts[0].start, parts[0].end)

    def negation(self, parts: Parts) -> Item:
        word, item = parts
        return negated(item, word.start, word.source)

    def enclosed(self, parts: Parts) -> Item:
        opening, item, closing = parts
        return Item(item.node, opening.start, closing.end, item.clauses, item.depth)

    # Clauses.

    def flag(self, parts: Parts) -> Item:
        (name,) = parts
        return Item(nodes.Flag(name.value, span=_span(parts)), name.start, name.end)

    def clause(self, parts: Parts) -> Item:
        name, verb, run = parts
        return _clause(name, _flatten(run), negative=not verb.value)._replace(cut=_cut(run))

    def terse_clause(self, parts: Parts) -> Item:
        name, negation, run = parts
        return _clause(name, _flatten(run), negative=negation is not None)._replace(cut=_cut(run))

    def neither_clause(self, parts: Parts) -> Item:
        name, verb, word, first, run = parts
        if not verb.value:
            raise name.source.error(word, "This is a double negative.", "Write `is neither ... nor ...`.")
        head, rest = _flatten([first]), _flatten(run)
        predicate = Predicate(head.tests + rest.tests, [*head.joiners, "OR", *rest.joiners])
        return _clause(name, predicate, negative=True, is_neither=True)

    # Tests.

    def equal(self, parts: Parts, how: str = "=") -> Test:
        return Test(how, parts[-1].value, parts[-1], parts[0].start, parts[-1].end)

    def missing(self, parts: Parts) -> Test:
        return self.equal(parts, "missing")

    def exactly(self, parts: Parts) -> Test:
        return self.equal(parts, "exactly")

    def one_of(self, parts: Parts) -> Test:
        return self.equal(parts, "one of")

    def listed(self, parts: Parts) -> Predicate:
        word, opening, run, closing = parts
        if opening.text + closing.text not in ("()", "[]"):
            advice = "Write a range as `is above 0 but at most 5`, and a list as `is one of 0, 5`."
            raise word.source.error(closing, "This could be a range or a list.", advice, "ambiguous")
        tests, joiners = _flatten(run)
        for test in tests:
            if test.how != "=":
                raise word.source.error(test, "A list holds plain values.", 'Write `is one of "a", "b"`.')
        return Predicate([test._replace(how="one of", end=closing.end) for test in tests], joiners)

    def relation(self, parts: Parts) -> Test:
        word, value = parts
        return predicates.relation(word.value, word, value)

    def beyond(self, parts: Parts) -> Test:
        value, word = parts
        return predicates.relation(word.value, word, value)

    def between(self, parts: Parts) -> Predicate:
        word, low, also, high, *_ = parts
        if also.value != "AND":
            raise word.source.error(
                also, "A range needs `and`.", f"Write `between {low.text} and {high.text}`."
            )
        upper = predicates.relation("<=", word, high)._replace(end=parts[-1].end)
        return Predicate([predicates.relation(">=", word, low), upper], ["AND"])

    def within(self, parts: Parts) -> Test:
        return predicates.within(*parts)
