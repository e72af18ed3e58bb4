"""Say a found policy in the user's own words, without changing whom it targets."""

from collections.abc import Hashable
from dataclasses import replace

from targetif.errors import PolicyError
from targetif.grammar import walk
from targetif.grammar.nodes import (
    And,
    Call,
    Clause,
    Compare,
    CompareDate,
    Condition,
    CountDays,
    Define,
    Document,
    Example,
    Flag,
    Missing,
    MissingOr,
    Never,
    Not,
    OneOf,
    Or,
    Phrase,
    Relation,
    Statement,
    Treat,
    TreatAsText,
    Xor,
)
from targetif.grammar.parser import parse_policy
from targetif.grammar.printer import print_document, print_sentence
from targetif.grammar.walk import clauses, descend, join, rebuild

# A condition up to word order and letter case, and whether it is that (True) or its complement.
_Form = tuple[Hashable, bool]

_COMPLEMENTS: dict[Relation, Relation] = {"<": ">=", "<=": ">"}


def reword(document: Document, vocabulary: Document) -> Document:
    """The policy with a phrase wherever one means exactly the same, blanks included.

    It gains the vocabulary's statements, less those that only concern phrases or columns that it lacks.
    """
    both = Document(tuple(dict.fromkeys(document.statements + vocabulary.statements)))
    said = list(map(_Phrasebook(both).say, walk.conditions(document.sentence)))
    conditions = [*said, *(never.condition for never in both.all(Never))]
    used = {node.text for condition in conditions for node in descend(condition) if isinstance(node, Phrase)}
    # A `Call` is printed for the spelling that it names, so it takes the spelling of the sentence.
    spellings = {
        clause.column.casefold(): clause.column for whole in conditions[::-1] for clause in clauses(whole)
    }
    calls = {call.column.casefold(): call for call in both.all(Call)}
    # Whether a mark is text matters to a test for blanks, and to the stop for blanks under a `Never` rule.
    asked = {
        it.column.casefold() for whole in said for it in clauses(whole) if isinstance(it, Missing | MissingOr)
    }
    asked.update(it.column.casefold() for whole in conditions[len(said) :] for it in clauses(whole))
    statements: list[Statement] = [
        *(define for define in both.all(Define) if define.phrase in used),
        *(replace(call, column=spellings[name]) for name, call in calls.items() if name in spellings),
        *both.all(Treat),
        *(treat for treat in both.all(TreatAsText) if asked.intersection(map(str.casefold, treat.columns))),
        *both.all(CountDays),
        walk.with_conditions(document.sentence, said),
        *both.all(Never),
        *document.all(Example),
    ]
    reworded = Document(tuple(statements))
    # The found clauses may give a phrase a second reading. Parsing usually says which.
    if parse_policy(print_document(reworded), "the policy in your vocabulary") != reworded:
        problem = f"In this vocabulary the policy can be read two ways: {print_sentence(reworded)}"
        raise PolicyError(f"{problem}\nReword any phrase that also reads as a clause.")
    return reworded


class _Phrasebook:
    def __init__(self, vocabulary: Document) -> None:
        self._wordings: dict[_Form, Condition] = {}
        for define in vocabulary.all(Define):
            self._wordings.setdefault(_form(define.meaning), Phrase(define.phrase, define.meaning))
        for define in vocabulary.all(Define):
            if define.otherwise:
                opposite = Not(Phrase(define.phrase, define.meaning))
                self._wordings.setdefault(_form(opposite), opposite)

    def say(self, condition: Condition) -> Condition:
        if not isinstance(condition, Phrase) and (wording := self._wordings.get(_form(condition))):
            return wording
        if isinstance(condition, Not) and isinstance(condition.operand, Clause):
            return condition  # `city is not "Chicago"` reads better than `not (she lives in Chicago)`.
        if isinstance(condition, And | Or):
            condition = self._merge(condition)
        return rebuild(condition, self.say)

    def _merge(self, chain: And | Or) -> Condition:
        """Put a phrase of several clauses in the place of those operands."""
        is_and = isinstance(chain, And)
        operands = list(chain.operands)
        for (members, positive), wording in self._wordings.items():
            if isinstance(members, frozenset) and positive == is_and:
                forms = [_form(operand if is_and else Not(operand)) for operand in operands]
                if members <= set(forms):
                    first = next(at for at, form in enumerate(forms) if form in members)
                    operands = [
                        kept for kept, form in zip(operands, forms, strict=True) if form not in members
                    ]
                    operands.insert(first, wording)
        return join(type(chain), operands)


def _form(condition: Condition) -> _Form:
    match condition:
        case Phrase(_, meaning):
            return _form(meaning)
        case Not(operand):
            shape, positive = _form(operand)
            return shape, not positive
        case And(operands):
            return frozenset(map(_form, operands)), True
        case Or(operands):
            return frozenset(_form(Not(operand)) for operand in operands), False
        case Xor(left, right):
            return ("xor", frozenset([_form(left), _form(right)])), True
    return _clause_form(condition) if isinstance(condition, Clause) else (condition, True)


def _clause_form(clause: Clause) -> _Form:
    """`at most 30` is the complement of `missing or above 30`, and not of `above 30`."""
    on_blank = isinstance(clause, MissingOr)
    test = walk.when_filled(clause)
    test = replace(test, column=test.column.casefold())
    if isinstance(test, Compare | CompareDate) and test.relation in _COMPLEMENTS:
        return (replace(test, relation=_COMPLEMENTS[test.relation]), not on_blank), False
    if isinstance(test, Flag) and not test.value:
        return (replace(test, value=True), not on_blank), False
    if isinstance(test, OneOf):
        # Beyond ASCII, which texts match is the compiler's to say, so those have to be written alike.
        values = [
            text.strip(" ").lower() if text.isascii() and not test.exact else text for text in test.values
        ]
        test = replace(test, values=tuple(sorted(set(values))))
    return (test, on_blank), True
