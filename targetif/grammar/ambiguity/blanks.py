"""Flags SQL-style negations whose author may expect missing values to be handled as in SQL.

SQL leaves a null out of `country <> 'DE'` and of `NOT opted_out`, but `is not` takes every blank in. Such a
spelling is accepted only where the two agree, which is when a clause beside it says where the blanks go.
"""

from bisect import bisect_left
from collections.abc import Sequence

from targetif.grammar import nodes, walk
from targetif.grammar.clause_printer import print_operand
from targetif.grammar.lexer import Token
from targetif.grammar.nodes import Clause, Comparison, Condition, Operand
from targetif.grammar.printer import print_condition

_SIGNS = frozenset(["=", "==", "!=", "<>", "<", "<=", ">", ">=", "!", "≠", "≤", "≥"])
_ONLY_ENGLISH = frozenset(
    ["PHRASE", "EITHER", "NEITHER", "WHEN", "WITHIN", "EXACTLY", "OR_BEYOND", "HOLE", "HAS", "AGGREGATE"]
)
_LONGEST_ADVICE = 600


def doubt_blanks(conditions: Sequence[Condition], tokens: Sequence[Token]) -> None:
    """Flag as ambiguous negations that treat blanks unlike SQL. `tokens` are the whole statement's."""
    if any(map(_is_suspect, tokens)):
        for condition in conditions:
            _SqlReading(_within(condition, tokens)).doubt(condition)


def _within(node: Condition, tokens: Sequence[Token]) -> Sequence[Token]:
    span = walk.place(node)
    first, after = (bisect_left(tokens, at, key=lambda token: token.start) for at in (span.start, span.end))
    return tokens[first:after]


def _is_suspect(token: Token) -> bool:
    if token.type == "TEXT":
        return not token.value.strip()
    return token.type in ("NOT", "MISSING") or (token.type == "IS" and not token.value)


def _marks_sql(token: Token) -> bool:
    """Whether whoever wrote this was probably writing SQL."""
    text = token.text
    if token.type in ("AND", "OR", "NOT") and text.isupper():
        return True
    is_null = token.type == "MISSING" and text.lower() == "null"
    return is_null or text in _SIGNS or (token.type == "TEXT" and text[0] == "'")


def _marks_english(token: Token, following: Token) -> bool:
    """Whether this token, given the one after it, is English wording that is not valid SQL."""
    if token.type == "IS" and token.text not in _SIGNS:
        return following.text.lower() not in ("true", "false", "null")
    return token.type in _ONLY_ENGLISH or (token.type == "RELATION" and token.text not in _SIGNS)


class _SqlReading:
    """Checks one condition, given as its tokens, for wording where SQL would treat blanks differently."""

    def __init__(self, tokens: Sequence[Token]) -> None:
        self._tokens, self._source = tokens, tokens[0].source
        self._is_sql = any(map(_marks_sql, tokens)) and not any(map(_marks_english, tokens, tokens[1:]))
        self._culprits: list[tuple[Token, Operand]] = []
        self._has_one_reading = True

    def doubt(self, condition: Condition) -> None:
        in_sql = self._as_in_sql(condition, 1, None, frozenset())
        if not self._culprits:
            return
        token, operand = self._culprits[0]
        readings = print_condition(in_sql), print_condition(condition)
        advice = (
            "Write the condition that you mean:\n  {}\n      treats blanks as SQL does\n  {}\n"
            "      counts a blank as passing `is not`".format(*readings)
        )
        if not self._has_one_reading or len(advice) > _LONGEST_ADVICE:
            name = print_operand(operand)
            advice = (
                f"Write `{name} is neither missing nor ...` to leave blanks out, as SQL does, or "
                f"`{name} is not ...` to take them in."
            )
        problem = f"In SQL `{token.text}` leaves out a blank `{operand}`, but here it would take one in."
        self._source.doubt(token, problem, advice)

    def _as_in_sql(
        self, node: Condition, sign: int, negation: Token | None, settled: frozenset[str]
    ) -> Condition:
        """Rewrite a condition to treat blanks as SQL does, and note the negations that make it differ.

        In SQL a null makes a comparison unknown, which selects nobody, so a negated comparison acts as if it
        held for a blank. `sign` is -1 under an odd number of negations, 0 under xor, and otherwise 1.
        `negation` is an enclosing SQL-style one. `settled` has the columns whose blanks other clauses decide.
        """
        if isinstance(node, nodes.Not):
            inner = self._as_in_sql(node.part, -sign, negation or self._sql_negation(node), settled)
            if isinstance(inner, nodes.MissingOr) and isinstance(flag := inner.comparison, nodes.Flag):
                return nodes.Flag(flag.operand, not flag.value)
            return nodes.Not(inner)
        if isinstance(node, nodes.And | nodes.Or):
            settled |= {key for part in node.parts if (key := _settles(part, type(node)))}
        if isinstance(node, nodes.AtLeast):
            sign, negation = 1, None  # SQL would count each item in a CASE, which settles its nulls.
        if not isinstance(node, Clause):
            sign = 0 if isinstance(node, nodes.Xor) else sign
            return walk.rebuild(node, lambda part: self._as_in_sql(part, sign, negation, settled))
        if not isinstance(node, Comparison):
            self._doubt_null(node)
        elif walk.operand_key(node.operand) not in settled:
            self._doubt_empty_text(node)
            if negation and sign <= 0 and not self._is_never_null(node):
                self._culprits.append((negation, node.operand))
                self._has_one_reading &= sign < 0
                return nodes.MissingOr(node)
        return node

    def _sql_negation(self, node: nodes.Not) -> Token | None:
        """The token that negates `node`, if it is written in SQL's style, such as `<>` or `NOT IN`."""
        first, *rest = _within(node, self._tokens)
        if first.type == "NOT":
            is_sql = self._is_sql or _marks_sql(first) or any(token.text in _SIGNS for token in rest)
            return first if is_sql else None
        if first.type != "NAME" or not rest:
            return None
        if rest[0].type == "NOT":
            is_sql = rest[1].text.lower() in ("in", "between") and rest[2].text != "["  # That is Python's.
            return rest[0] if is_sql or rest[0].text == "!" else None
        return rest[0] if rest[0].text in _SIGNS else None

    def _is_never_null(self, node: Comparison) -> bool:
        """Whether this is SQL's `IS TRUE` or `IS FALSE`, which answer yes or no even for a null."""
        verbs = [token.text for token in _within(node, self._tokens)[1:2]]
        return isinstance(node, nodes.Flag) and bool(verbs) and verbs[0] not in _SIGNS

    def _doubt_null(self, node: nodes.Missing | nodes.MissingOr) -> None:
        _, verb, *rest = _within(node, self._tokens)
        null = next((word for word in rest if word.type == "MISSING" and word.text.lower() == "null"), None)
        if null and verb.text in _SIGNS:
            problem = f"In SQL no row meets `{verb.text} {null.text}`."
            advice = f"Write `{'is' if verb.value else 'is not'}` in the place of `{verb.text}`."
            self._source.doubt(verb, problem, advice)

    def _doubt_empty_text(self, node: Comparison) -> None:
        if isinstance(node, nodes.OneOf) and not all(value.strip() for value in node.values):
            name = print_operand(node.operand)
            problem = "An empty cell is a blank, so no cell equals empty text."
            advice = f"Test for it in a clause of its own: `{name} is missing`, or `{name} is not missing`."
            self._source.doubt(walk.place(node), problem, advice)


def _settles(part: Condition, connective: type) -> str | None:
    """The key of the column whose blank alone makes `part` decide its `and` or `or`, if there is one."""
    if connective is nodes.And:
        part = walk.negate(part)
    return walk.operand_key(part.operand) if isinstance(part, nodes.Missing | nodes.MissingOr) else None
