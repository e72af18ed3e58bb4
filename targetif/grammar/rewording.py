"""Say a found policy in the user's own words, without changing whom it targets."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import replace

from targetif.errors import PolicyError
from targetif.grammar import nodes, walk
from targetif.grammar.nodes import Clause, Condition, Document, Statement
from targetif.grammar.parser import parse_policy
from targetif.grammar.printer import print_document, print_sentence
from targetif.grammar.walk import clauses, join, rebuild

# A condition up to word order and letter case, and whether it is that (True) or its complement.
_Form = tuple[Hashable, bool]


def reword(document: Document, vocabulary: Document) -> Document:
    """The policy with each condition replaced by a `vocabulary` phrase of the same meaning, blanks included.

    It gains the vocabulary's statements, less those that only concern phrases or columns that it lacks.
    """
    both = Document(tuple(dict.fromkeys(document.statements + vocabulary.statements)))
    said = list(map(_Phrasebook(both).say, walk.conditions(document.sentence)))
    conditions = [*said, *(never.condition for never in both.all(nodes.Never))]
    used = walk.phrases_in(conditions)
    # A `Call` is printed for the spelling that it names, so it takes the spelling of the sentence.
    spellings = {name.casefold(): name for whole in conditions[::-1] for name in walk.named_columns(whole)}
    calls = {call.column.casefold(): call for call in both.all(nodes.Call)}
    # Whether a mark is text matters to a test for blanks, and to the stop for blanks under a `Never` rule.
    blank_tests = (clause for whole in said for clause in clauses(whole) if walk.asks_for_blanks(clause))
    guards = [*blank_tests, *walk.never_clauses(both)]
    asked = {name.casefold() for clause in guards for name in walk.columns_of(clause)}
    operands = [clause.operand for whole in conditions for clause in clauses(whole)]
    asked.update(name.casefold() for operand in operands for name in walk.event_columns(operand))
    logs = {operand.events for operand in operands if isinstance(operand, nodes.Aggregate)}
    logs.update(getattr(key, "events", "") for one in document.all(nodes.Example) for key, _ in one.cells)
    texts = both.all(nodes.TreatAsText)
    statements: list[Statement] = [
        *(events for events in both.all(nodes.Events) if events.name in logs),
        *(define for define in both.all(nodes.Define) if define.phrase in used),
        *(replace(call, column=spellings[name]) for name, call in calls.items() if name in spellings),
        *both.all(nodes.Treat),
        *(treat for treat in texts if asked.intersection(map(str.casefold, treat.columns))),
        *both.all(nodes.CountDays),
        walk.with_conditions(document.sentence, said),
        *both.all(nodes.Never),
        *document.all(nodes.NamePolicy),
        *(() if walk.treats_no_one(document) else document.draws),
        *document.all(nodes.Example),
    ]
    reworded = Document(tuple(statements))
    # The found clauses may give a phrase a second reading. Parsing usually says which.
    if parse_policy(print_document(reworded), "the policy in your vocabulary") != reworded:
        problem = f"In this vocabulary the policy can be read two ways: {print_sentence(reworded)}"
        raise PolicyError(f"{problem}\nReword any phrase that also reads as a clause.")
    return reworded


class _Phrasebook:
    """A vocabulary's phrases by meaning, for putting them in the place of equal conditions."""

    def __init__(self, vocabulary: Document) -> None:
        self._wordings: dict[_Form, Condition] = {}
        for define in vocabulary.all(nodes.Define):
            self._wordings.setdefault(_form(define.meaning), nodes.Phrase(define.phrase, define.meaning))
        for define in vocabulary.all(nodes.Define):
            if define.otherwise:
                opposite = nodes.Not(nodes.Phrase(define.phrase, define.meaning))
                self._wordings.setdefault(_form(opposite), opposite)

    def say(self, condition: Condition) -> Condition:
        if not isinstance(condition, nodes.Phrase) and (wording := self._wordings.get(_form(condition))):
            return wording
        if isinstance(condition, nodes.Not) and isinstance(condition.part, Clause):
            return condition  # `city is not "Chicago"` reads better than `not (she lives in Chicago)`.
        if isinstance(condition, nodes.And | nodes.Or):
            condition = self._merge(condition)
        return rebuild(condition, self.say)

    def _merge(self, chain: nodes.And | nodes.Or) -> Condition:
        """Where several parts of an `and` or `or` together match a defined phrase, replace them by it."""
        is_and = isinstance(chain, nodes.And)
        parts = list(chain.parts)
        for (members, positive), wording in self._wordings.items():
            if isinstance(members, frozenset) and positive == is_and:
                forms = [_form(part if is_and else nodes.Not(part)) for part in parts]
                if members <= set(forms):
                    first = next(at for at, form in enumerate(forms) if form in members)
                    parts = [kept for kept, form in zip(parts, forms, strict=True) if form not in members]
                    parts.insert(first, wording)
        return join(type(chain), parts)


def _form(condition: Condition) -> _Form:
    match condition:
        case nodes.Phrase(_, meaning):
            return _form(meaning)
        case nodes.Not(part):
            shape, positive = _form(part)
            return shape, not positive
        case nodes.And(parts):
            return frozenset(map(_form, parts)), True
        case nodes.Or(parts):
            return frozenset(_form(nodes.Not(part)) for part in parts), False
        case nodes.Xor(left, right):
            return ("xor", frozenset([_form(left), _form(right)])), True
        case nodes.AtLeast(count, parts):
            return ("at least", count, frozenset(Counter(map(_form, parts)).items())), True
    return _clause_form(condition) if isinstance(condition, Clause) else (condition, True)


def _clause_form(clause: Clause) -> _Form:
    """A key shared by clauses that are equivalent or complementary, and a flag that tells the two apart.

    Blanks count: `at most 30` is the complement of `missing or above 30`, not of `above 30`.
    """
    on_blank = isinstance(clause, nodes.MissingOr)
    test = walk.when_filled(clause)
    test = replace(test, operand=nodes.ColumnRef(walk.operand_key(test.operand)))
    # Of a comparison and its opposite, one stands for both.
    is_lower = isinstance(test, nodes.Compare | nodes.CompareDate) and test.relation in ("<", "<=")
    if is_lower or (isinstance(test, nodes.Flag) and not test.value):
        return (walk.opposite(test), not on_blank), False
    if isinstance(test, nodes.OneOf):
        # Beyond ASCII, which texts match is the compiler's to say, so those have to be written alike.
        folds = not test.exact
        values = [text.strip(" ").lower() if folds and text.isascii() else text for text in test.values]
        test = replace(test, values=tuple(sorted(set(values))))
    if isinstance(test, nodes.OneOfNumbers):
        test = replace(test, values=tuple(sorted(set(test.values))))
    return (test, on_blank), True
