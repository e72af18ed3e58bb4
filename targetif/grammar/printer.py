"""Syntax tree to English. Whatever is printed parses back to the same tree."""

from collections.abc import Sequence

from targetif.grammar.neutral import is_unit
from targetif.grammar.nodes import (
    And,
    Call,
    Clause,
    Condition,
    Constant,
    CountDays,
    Define,
    Document,
    Example,
    Hole,
    MissingOr,
    Never,
    Not,
    Or,
    Phrase,
    Send,
    Statement,
    Target,
    Treat,
    TreatAsText,
    Use,
    Xor,
)
from targetif.grammar.scanner import keys
from targetif.grammar.spelling import print_name, print_predicate, print_value
from targetif.grammar.wording import extends_clause, is_plain, not_runs_on

WIDTH = 100
# Spaces at which a long statement may break. No name or value holds these characters.
_RULE_BREAK, _GROUP_BREAK, _BREAK = "\f", "\n", "\r"

_VERBS = frozenset(
    ["is", "has", "was", "had", "does", "did", "can", "cannot", "will", "never", "bought", "spent"]
)
_THINGS = frozenset(["account", "business", "company", "firm", "household", "order", "shop", "store"])


def print_document(document: Document) -> str:
    """The text of a policy file."""
    printer = Printer(document)
    text = ""
    for before, statement in zip((None, *document.statements), document.statements, strict=False):
        text += (
            ("\n" if before and starts_paragraph(before, statement) else "") + printer.lines(statement) + "\n"
        )
    return text


def print_sentence(document: Document) -> str:
    """The `Target` or `Send` statement, on one line."""
    return Printer(document).statement(document.sentence)


def print_condition(condition: Condition, document: Document | None = None) -> str:
    """A condition on one line, in the words that the `Call` and `Define` statements of `document` give it."""
    return Printer(document or Document(())).condition(condition)


def print_action(action: str | None) -> str:
    return "nothing" if action is None else print_value(action)


def starts_paragraph(before: Statement, statement: Statement) -> bool:
    preamble = Use | Define | Call | Treat | TreatAsText | CountDays
    both_preamble = isinstance(before, preamble) and isinstance(statement, preamble)
    return not both_preamble and type(before) is not type(statement)


class Printer:
    """Prints in one document's vocabulary."""

    def __init__(self, document: Document) -> None:
        self._calls = {call.column: call for call in document.all(Call)}
        self._taken = {call.words.casefold() for call in document.all(Call)} - set(
            map(str.casefold, self._calls)
        )
        self._opposites = {define.phrase: define.otherwise for define in document.all(Define)}
        nouns = [word for target in document.all(Target) for word in target.noun.lower().split()[-1:]]
        self._pronoun = "it" if _THINGS.intersection(nouns) else "she"
        self._sends = bool(document.all(Send))

    def column(self, column: str) -> str:
        return self._calls[column].words if column in self._calls else self._name(column)

    def _name(self, column: str) -> str:
        """Backticks keep a column from being read as the one that a `Call` has given its name to."""
        return f"`{column}`" if is_plain(column) and column.casefold() in self._taken else print_name(column)

    def unit(self, column: str) -> str | None:
        return self._calls[column].unit if column in self._calls else None

    def condition(self, condition: Condition) -> str:
        return _one_line(self._sentence(condition))

    def statement(self, statement: Statement) -> str:
        return _one_line(self._statement(statement))

    def lines(self, statement: Statement) -> str:
        """A statement as a file holds it. Each rule of a `Send` starts a line."""
        return "\n".join(map(_filled, self._statement(statement).split(_RULE_BREAK)))

    def _statement(self, statement: Statement) -> str:
        match statement:
            case Target(Constant() as everyone):
                return f"Target {self._sentence(everyone)}."
            case Target(condition, noun, offer):
                audience = f"{noun} with {offer}" if offer else noun
                return f"Target {audience} if{_GROUP_BREAK}{self._sentence(condition)}."
            case Send((), action):
                return f"Send {print_action(action)} to {'everyone' if action else 'anyone'}."
            case Send(rules, action):
                parts = [
                    f"{print_action(rule.action)} if{_GROUP_BREAK}{self._sentence(rule.condition)}"
                    for rule in rules
                ]
                return "Send " + f";{_RULE_BREAK}otherwise send ".join([*parts, print_action(action)]) + "."
            case Never(condition):
                return f"Never target anyone if{_GROUP_BREAK}{self._sentence(condition)}."
            case Define(phrase, meaning, otherwise):
                opposite = f",{_GROUP_BREAK}otherwise {print_value(otherwise)}" if otherwise else ""
                return f"Define {print_value(phrase)} as{_GROUP_BREAK}{self._sentence(meaning)}{opposite}."
            case Call(column, words, unit):
                measure = (
                    f", in {unit if is_plain(unit) and is_unit(unit) else print_value(unit)}" if unit else ""
                )
                return f"Call {print_name(column)} {print_value(words)}{measure}."
            case Treat(value, columns) | TreatAsText(value, columns):
                where = " in " + f",{_BREAK}".join(map(print_name, columns)) if columns else ""
                way = "missing" if isinstance(statement, Treat) else "text"
                return f"Treat {print_value(value)} as {way}{where}."
            case CountDays(zone):
                return f"Count days in {print_value(zone)}."
            case Use(path):
                return f"Use {print_value(path)}."
            case Example(cells, targeted, action):
                facts = f",{_BREAK}".join(
                    f"{print_name(name)} is {print_value(cell)}" for name, cell in cells
                )
                if action or (self._sends and not targeted):
                    return f"Example: {facts}:{_BREAK}send {print_action(action)}."
                return f"Example: {facts}:{_BREAK}{'target' if targeted else 'do not target'}."

    def _sentence(self, condition: Condition, *, outermost: bool = True) -> str:
        """Groups that join left to right, with a comma at each change of connective."""
        if not isinstance(condition, And | Or):
            return self._item(condition)
        first, *others = condition.operands
        groups: list[str] = []
        run: list[Condition] = []
        if _is_compound(first):
            groups.append(self._sentence(first, outermost=False))
        else:
            run.append(first)
        for operand in others:
            # In "A, or B and C, and D" a reader would take D into the second group.
            if _is_compound(operand) and outermost and _is_one_group(operand):
                groups += [self._group(condition, run)] if run else []
                groups.append(self._sentence(operand))
                run = []
            else:
                run.append(operand)
        groups += [self._group(condition, run)] if run else []
        return f",{_GROUP_BREAK}{_word(condition)} ".join(groups)

    def _group(self, connective: And | Or, operands: Sequence[Condition]) -> str:
        items, has_subject = [], False
        for operand, following in zip(operands, [*operands[1:], None], strict=True):
            if isinstance(connective, Or) and following and self.not_runs_on(operand, following):
                items.append(self._enclosed(operand))
                has_subject = False
                continue
            items.append(
                self._operand(operand, beside_or=isinstance(connective, Or), has_subject=has_subject)
            )
            # "she lives in Chicago and has not bought": one pronoun serves a run of verbs.
            spoken = self._spoken(operand)
            continues = has_subject and spoken is not None and _starts_with_verb(spoken[1])
            has_subject = continues or bool(self._subject(operand))
        return f"{_BREAK}{_word(connective)} ".join(items)

    def not_runs_on(self, first: Condition, second: Condition) -> bool:
        """Whether these are two phrases that would mislead with only `or` between them."""
        one, other = self._spoken(first), self._spoken(second)
        return bool(one and other and not other[0].pronoun and not_runs_on(one[1], other[1]))

    def _operand(self, condition: Condition, *, beside_or: bool = False, has_subject: bool = False) -> str:
        if _is_compound(condition) or (isinstance(condition, MissingOr) and not beside_or):
            return self._enclosed(condition)
        item = self._item(condition, has_subject=has_subject)
        return f"({item})" if item.endswith(',"') else item  # That comma would seem to end a group.

    def _enclosed(self, condition: Condition) -> str:
        return f"({self._sentence(condition).replace(_GROUP_BREAK, _BREAK)})"

    def _item(self, condition: Condition, *, has_subject: bool = False) -> str:
        if spoken := self._spoken(condition):
            phrase, words = spoken
            subject = "" if has_subject and phrase.pronoun is None else self._subject(condition)
            if subject:
                return f"{subject} {words}"
            return f"({words})" if not has_subject and extends_clause(keys(words)) else words
        match condition:
            case Constant(value):
                return "everyone" if value else "no one"
            case Hole():
                return "..."
            case Not(Hole()):
                return "not ..."
            case Xor(left, right):
                return f"either {self._side(left)}{_BREAK}or {self._side(right)} but not both"
            case Not(Or(operands)):
                return "neither " + f"{_BREAK}nor ".join(map(self._side, operands))
            case Not(operand) if isinstance(operand, Clause):
                return self._clause(operand, negated=True)
            case Not(operand):
                return f"not {self._enclosed(operand)}"
        assert isinstance(condition, Clause)
        return self._clause(condition, negated=False)

    def _side(self, condition: Condition) -> str:
        """One side of `either` or `neither`, where an inner "neither ... nor" would blur the outer one."""
        is_neither = isinstance(condition, Not) and isinstance(condition.operand, MissingOr)
        return self._enclosed(condition) if is_neither else self._operand(condition)

    def _clause(self, clause: Clause, *, negated: bool) -> str:
        predicate = print_predicate(clause, self.unit(clause.column), negated=negated)
        return f"{self.column(clause.column)} {predicate}"

    def _spoken(self, condition: Condition) -> tuple[Phrase, str] | None:
        """The phrase and its words, if this condition is a phrase or has an `otherwise` wording."""
        if isinstance(condition, Phrase):
            return condition, condition.text
        if isinstance(condition, Not) and isinstance(condition.operand, Phrase):
            opposite = self._opposites.get(condition.operand.text)
            return (condition.operand, opposite) if opposite else None
        return None

    def _subject(self, condition: Condition) -> str:
        spoken = self._spoken(condition)
        if spoken is None:
            return ""
        phrase, words = spoken
        if phrase.pronoun is not None:
            return phrase.pronoun
        return self._pronoun if _starts_with_verb(words) else ""


def _starts_with_verb(words: str) -> bool:
    first, second, *_ = [*words.split(), ""]
    if first in _VERBS or first.endswith(("n't", "n’t")):
        return True
    is_noun = first.endswith(("ss", "us", "'s")) or first in ("his", "its", "this")
    has_own_verb = second in ("is", "are", "was", "were", "has", "have", "and")
    return first.islower() and first.endswith(("s", "ed")) and not is_noun and not has_own_verb


def _is_compound(condition: Condition) -> bool:
    is_neither = isinstance(condition, Not) and isinstance(condition.operand, Or)
    return is_neither or isinstance(condition, And | Or | Xor)


def _is_one_group(condition: Condition) -> bool:
    return not isinstance(condition, And | Or) or not any(map(_is_compound, condition.operands))


def _word(connective: And | Or) -> str:
    return "and" if isinstance(connective, And) else "or"


def _one_line(text: str) -> str:
    return text.replace(_RULE_BREAK, " ").replace(_GROUP_BREAK, " ").replace(_BREAK, " ")


def _filled(text: str) -> str:
    """One line if it fits; otherwise a line for each group, filled to `WIDTH`."""
    if len(text) <= WIDTH:
        return _one_line(text)
    lines: list[str] = []
    groups = text.split(_GROUP_BREAK)
    for group in groups:
        first, *parts = group.split(_BREAK)
        lines.append(("    " if lines else "") + first)
        for part in parts:
            if len(lines[-1]) + len(part) < WIDTH:
                lines[-1] += " " + part
            else:
                lines.append(" " * (8 if len(groups) > 1 else 4) + part)
    return "\n".join(lines)
