"""Syntax tree to English. Whatever is printed parses back to the same tree."""

import re
from collections.abc import Sequence

from targetif.grammar import nodes
from targetif.grammar.clause_printer import print_name, print_operand, print_predicate, print_value
from targetif.grammar.event_printer import EventPrinter, runs_into
from targetif.grammar.keywords import AUXILIARIES, extends_clause, is_plain, not_runs_on, one_event
from targetif.grammar.neutral_words import is_unit
from targetif.grammar.nodes import Clause, Condition, Document, Operand, Statement
from targetif.grammar.scanner import keys

WIDTH = 100
_STEP = "    "
# Spaces at which a long statement may break. No name or value holds these characters.
_RULE_BREAK, _GROUP_BREAK, _BREAK = "\f", "\n", "\r"
# Before a long checklist's first item, before each further one, and after the last.
_INDENT, _ITEM_BREAK, _DEDENT = "\v", "\x85", "\u2028"
_ON_ONE_LINE = str.maketrans(
    dict.fromkeys([_RULE_BREAK, _GROUP_BREAK, _BREAK, _ITEM_BREAK], " ") | {_INDENT: "", _DEDENT: ""}
)
_LONGEST_UNBROKEN = 70  # The items of a checklist, in characters.

_VERBS = AUXILIARIES | {"bought", "spent"}
_THINGS = frozenset(["account", "business", "company", "firm", "household", "order", "shop", "store"])


def print_document(document: Document) -> str:
    """The text of a policy file."""
    printer = Printer(document)
    text = ""
    for before, statement in zip((None, *document.statements), document.statements, strict=False):
        gap = "\n" if before and starts_paragraph(before, statement) else ""
        text += gap + printer.lines(statement) + "\n"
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
    preamble = nodes.Use | nodes.Define | nodes.Call | nodes.Treat | nodes.TreatAsText | nodes.CountDays
    preamble |= nodes.Events
    kinds = preamble, nodes.LotteryStatement
    are_akin = any(isinstance(before, kind) and isinstance(statement, kind) for kind in kinds)
    return not are_akin and type(before) is not type(statement)


class Printer:
    """Prints conditions and statements in the words that one document's `Call` and `Define` give them."""

    def __init__(self, document: Document) -> None:
        calls = document.all(nodes.Call)
        self._calls: dict[Operand, nodes.Call] = {nodes.ColumnRef(call.column): call for call in calls}
        self._taken = {call.words.casefold() for call in calls} - {call.column.casefold() for call in calls}
        self._opposites = {define.phrase: define.otherwise for define in document.all(nodes.Define)}
        nouns = [word for target in document.all(nodes.Target) for word in target.noun.lower().split()[-1:]]
        self._pronoun = "it" if _THINGS.intersection(nouns) else "she"
        self._sends = bool(document.all(nodes.Send))
        self._singulars = {events.name: events.singular for events in document.all(nodes.Events)}

    @property
    def _events(self) -> EventPrinter:
        return EventPrinter(
            lambda column: self.operand(nodes.ColumnRef(column)),
            lambda column: self.unit(nodes.ColumnRef(column)),
            lambda events: self._singulars.get(events) or one_event(events),
            "her" if self._pronoun == "she" else "its",
        )

    def operand(self, operand: Operand) -> str:
        if isinstance(operand, nodes.Aggregate):
            return self._events.noun(operand)
        if call := self._calls.get(operand):
            return call.words
        # Backticks keep a column from being read as the one that a `Call` has given its name to.
        words = print_operand(operand)
        return f"`{words}`" if is_plain(words) and words.casefold() in self._taken else words

    def unit(self, operand: Operand) -> str | None:
        if isinstance(operand, nodes.Aggregate) and operand.column is not None and not operand.is_count:
            operand = nodes.ColumnRef(operand.column)
        return call.unit if (call := self._calls.get(operand)) else None

    def possession(self, condition: Condition) -> str | None:
        """A clause that counts events, or its negation, without its pronoun: `has no orders`. Else `None`."""
        clause = condition.part if isinstance(condition, nodes.Not) else condition
        quantity = self._events.quantity(clause) if isinstance(clause, Clause) else None
        if quantity and clause is not condition:
            return None if quantity.startswith("no ") else f"does not have {quantity}"
        return quantity and f"has {quantity}"

    def condition(self, condition: Condition) -> str:
        return _one_line(self._sentence(condition))

    def statement(self, statement: Statement) -> str:
        return _one_line(self._statement(statement))

    def lines(self, statement: Statement) -> str:
        """A statement's text, wrapped for a file. Each rule of a `Send` starts a line."""
        return "\n".join(map(_filled, self._statement(statement).split(_RULE_BREAK)))

    def _statement(self, statement: Statement) -> str:
        match statement:
            case nodes.Target(nodes.Constant() as everyone):
                return f"Target {self._sentence(everyone)}."
            case nodes.Target(condition, noun, offer):
                audience = f"{noun} with {offer}" if offer else noun
                return f"Target {audience} if{_GROUP_BREAK}{self._sentence(condition)}."
            case nodes.Send((), action):
                return f"Send {print_action(action)} to {'everyone' if action else 'anyone'}."
            case nodes.Send(rules, action):
                said = [(print_action(rule.action), self._sentence(rule.condition)) for rule in rules]
                parts = [f"{name} if{_GROUP_BREAK}{condition}" for name, condition in said]
                return "Send " + f";{_RULE_BREAK}otherwise send ".join([*parts, print_action(action)]) + "."
            case nodes.Never(condition):
                return f"Never target anyone if{_GROUP_BREAK}{self._sentence(condition)}."
            case nodes.Define(phrase, meaning, otherwise):
                opposite = f",{_GROUP_BREAK}otherwise {print_value(otherwise)}" if otherwise else ""
                return f"Define {print_value(phrase)} as{_GROUP_BREAK}{self._sentence(meaning)}{opposite}."
            case nodes.Call(column, words, unit):
                is_bare = unit and is_plain(unit) and is_unit(unit)
                measure = f", in {unit if is_bare else print_value(unit)}" if unit else ""
                return f"Call {print_name(column)} {print_value(words)}{measure}."
            case nodes.Treat(value, columns) | nodes.TreatAsText(value, columns):
                where = " in " + f",{_BREAK}".join(map(print_name, columns)) if columns else ""
                way = "missing" if isinstance(statement, nodes.Treat) else "text"
                return f"Treat {print_value(value)} as {way}{where}."
            case nodes.CountDays(zone):
                return f"Count days in {print_value(zone)}."
            case nodes.Events(name, time, key, singular):
                one = f",{_BREAK}and one is called {print_value(singular)}" if singular else ""
                return (
                    f"Events in {name} are dated by {print_name(time)} and matched by {print_name(key)}{one}."
                )
            case nodes.NamePolicy(name):
                return f"Name this policy {print_value(name)}."
            case nodes.HoldOut(percent, key):
                return f"Hold out {percent:f}% of those targeted, by {print_name(key)}."
            case nodes.AlsoTarget(percent, key):
                return f"Also target {percent:f}% of the rest, by {print_name(key)}."
            case nodes.Use(path):
                return f"Use {print_value(path)}."
            case nodes.Example(cells, targeted, action):
                names = (
                    print_name(name) if isinstance(name, str) else self.operand(name) for name, _ in cells
                )
                pairs = (
                    f"{name} is {print_value(cell)}" for name, (_, cell) in zip(names, cells, strict=True)
                )
                facts = f",{_BREAK}".join(pairs)
                if action or (self._sends and not targeted):
                    return f"Example: {facts}:{_BREAK}send {print_action(action)}."
                return f"Example: {facts}:{_BREAK}{'target' if targeted else 'do not target'}."

    def _sentence(self, condition: Condition, depth: int = 0) -> str:
        """A condition in English that reads left to right, with a comma at each change of connective."""
        if not isinstance(condition, nodes.And | nodes.Or):
            return self._item(condition)
        first, *others = condition.parts
        groups: list[str] = []
        run: list[Condition] = []
        # Two changes of connective deep, more commas would hide which of them end a group.
        if _is_group(first, condition) and (depth < 2 or not isinstance(first, nodes.MissingOr)):
            groups.append(self._sentence(first, depth + 1))
        else:
            run.append(first)
        for part in others:
            # In "A, or B and C, and D" a reader would take D into the second group.
            if _is_group(part, condition) and depth == 0 and _is_one_group(part):
                groups += [self._group(condition, run)] if run else []
                groups.append(
                    self._group(part, part.parts)
                    if isinstance(part, nodes.And | nodes.Or)
                    else self._item(part)
                )
                run = []
            else:
                run.append(part)
        groups += [self._group(condition, run)] if run else []
        return f",{_GROUP_BREAK}{_word(condition)} ".join(groups)

    def _group(self, connective: nodes.And | nodes.Or, parts: Sequence[Condition]) -> str:
        items, has_subject, is_or = [], False, isinstance(connective, nodes.Or)
        for part, following in zip(parts, [*parts[1:], None], strict=True):
            if following and ((is_or and self.not_runs_on(part, following)) or runs_into(part, following)):
                items.append(self._enclosed(part))
                has_subject = False
                continue
            items.append(self._part(part, beside_or=is_or, has_subject=has_subject))
            # "she lives in Chicago and has not bought": one pronoun serves a run of verbs.
            spoken = self._spoken(part)
            continues = has_subject and spoken is not None and _starts_with_verb(spoken[1])
            has_subject = continues or bool(self._subject(part) or self.possession(part))
        return f"{_BREAK}{_word(connective)} ".join(items)

    def not_runs_on(self, first: Condition, second: Condition) -> bool:
        """Whether both are phrases, and a `not` in `first` would seem to cover `second` after `or`."""
        one, other = self._spoken(first), self._spoken(second)
        return bool(one and other and not other[0].pronoun and not_runs_on(one[1], other[1]))

    def _part(self, condition: Condition, *, beside_or: bool = False, has_subject: bool = False) -> str:
        if _is_compound(condition) or (isinstance(condition, nodes.MissingOr) and not beside_or):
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
        if possession := self.possession(condition):
            return possession if has_subject else f"{self._pronoun} {possession}"
        match condition:
            case nodes.Constant(value):
                return "everyone" if value else "no one"
            case nodes.Hole():
                return "..."
            case nodes.Not(nodes.Hole()):
                return "not ..."
            case nodes.Xor(left, right):
                return f"either {self._side(left)}{_BREAK}or {self._side(right)} but not both"
            case nodes.AtLeast(count, parts):
                return f"at least {count} of {self._checklist(parts)}"
            case nodes.Not(nodes.AtLeast(count, parts)):
                return f"{'none' if count == 1 else f'fewer than {count}'} of {self._checklist(parts)}"
            case nodes.Not(nodes.Or(parts)):
                return "neither " + f"{_BREAK}nor ".join(map(self._side, parts))
            case nodes.Not(part) if isinstance(part, Clause):
                return self._clause(part, negated=True)
            case nodes.Not(part):
                return f"not {self._enclosed(part)}"
        assert isinstance(condition, Clause)
        return self._clause(condition, negated=False)

    def _checklist(self, parts: Sequence[Condition]) -> str:
        """A checklist's items in parentheses. One that could be taken for two has parentheses of its own."""
        items = []
        for part, following in zip(parts, [*parts[1:], None], strict=True):
            item = self._part(part, beside_or=True)
            runs_on = following and (self.not_runs_on(part, following) or runs_into(part, following))
            is_closed = item.startswith(("(", "not (")) or _is_checklist(part)
            items.append(f"({item})" if (runs_on or ", " in item) and not is_closed else item)
        listed = f",{_ITEM_BREAK}".join(items)
        return (
            f"({_INDENT}{listed}{_DEDENT})" if len(listed) > _LONGEST_UNBROKEN else f"({_one_line(listed)})"
        )

    def _side(self, condition: Condition) -> str:
        """Print one part of `either` or `neither`, in parentheses if it is compound or has a `neither`."""
        is_neither = isinstance(condition, nodes.Not) and isinstance(condition.part, nodes.MissingOr)
        return self._enclosed(condition) if is_neither else self._part(condition)

    def _clause(self, clause: Clause, *, negated: bool) -> str:
        predicate = print_predicate(clause, self.unit(clause.operand), negated=negated)
        return f"{self.operand(clause.operand)} {predicate}"

    def _spoken(self, condition: Condition) -> tuple[nodes.Phrase, str] | None:
        """The phrase and the words to print, for a defined phrase or a negated one with its own wording."""
        if isinstance(condition, nodes.Phrase):
            return condition, condition.text
        if isinstance(condition, nodes.Not) and isinstance(condition.part, nodes.Phrase):
            opposite = self._opposites.get(condition.part.text)
            return (condition.part, opposite) if opposite else None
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
    is_neither = isinstance(condition, nodes.Not) and isinstance(condition.part, nodes.Or)
    return is_neither or isinstance(condition, nodes.And | nodes.Or | nodes.Xor)


def _is_group(part: Condition, chain: nodes.And | nodes.Or) -> bool:
    """Whether a part joins things otherwise than its chain does, so that commas should set it apart."""
    has_other_word = isinstance(part, nodes.MissingOr) and isinstance(chain, nodes.And)
    return _is_compound(part) or _is_checklist(part) or has_other_word


def _is_checklist(condition: Condition) -> bool:
    return isinstance(condition.part if isinstance(condition, nodes.Not) else condition, nodes.AtLeast)


def _is_one_group(condition: Condition) -> bool:
    return not isinstance(condition, nodes.And | nodes.Or) or not any(map(_is_compound, condition.parts))


def _word(connective: nodes.And | nodes.Or) -> str:
    return "and" if isinstance(connective, nodes.And) else "or"


def _one_line(text: str) -> str:
    return text.translate(_ON_ONE_LINE)


def _filled(text: str) -> str:
    """Wrap a printed statement to `WIDTH`.

    If it is too long, each group of clauses starts a line, and so does each item of a long checklist.
    """
    if len(_one_line(text)) <= WIDTH:
        return _one_line(text)
    lines: list[str] = []
    groups = text.split(_GROUP_BREAK)
    for group in groups:
        first, *rest = re.split(f"([{_BREAK}{_INDENT}{_ITEM_BREAK}{_DEDENT}])", group)
        lines.append((_STEP if lines else "") + first)
        margins: list[str] = []  # Of the line that opens each checklist around this place.
        for mark, part in zip(rest[::2], rest[1::2], strict=True):
            if mark == _INDENT:
                margins.append(lines[-1].removesuffix(lines[-1].lstrip(" ")))
            if mark == _DEDENT:
                lines.append(margins.pop() + part)
            elif mark != _BREAK:
                lines.append(margins[-1] + _STEP + part)
            elif len(lines[-1]) + len(part) < WIDTH:
                lines[-1] += " " + part
            else:
                lines.append((margins[-1] if margins else "") + _STEP * (2 if len(groups) > 1 else 1) + part)
    return "\n".join(lines)
