"""Sentences over numbered clauses, and the operators that build them.

A sentence is read from left to right. It opens with a clause or a *checklist* (`at least 2 of (A, B, C)`),
and each later clause or *group* (`..., or C and D`) is joined to all that came before.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

from targetif.errors import UsageError
from targetif.words import counted

Operator: TypeAlias = Literal["and", "or", "xor", "groups", "checklist"]

CONNECTIVES: dict[Operator, Callable[[Any, Any], Any]] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}
"""The operators of the paper's class, each of which joins one more clause to a sentence."""
SHAPES: tuple[Operator, ...] = ("groups", "checklist")
OPERATORS: tuple[Operator, ...] = (*CONNECTIVES, *SHAPES)

MOST_CLAUSES = 5
"""The most clauses in exact search. The truth table of more would not fit a word."""

_Mask = TypeVar("_Mask", bound=Any)
_Value = TypeVar("_Value")


class Step(NamedTuple):
    """One clause of a sentence, and the operator that joins it to all before it. An opening one has none."""

    operator: Operator | None
    clause: int
    negated: bool
    grouped: bool = False
    """Whether it joins only the group before it, as D does in `A and B, or C and D`."""


class Sentence(NamedTuple):
    """Numbered clauses joined from left to right. With no steps, it is "everyone" or "no one"."""

    steps: tuple[Step, ...] = ()
    everyone: bool = False
    needed: int = 0
    """If it opens with a checklist, how many of the opening steps must hold."""

    def build(
        self,
        literal: Callable[[Step], _Value],
        join: Callable[[Operator, _Value, _Value], _Value],
        checklist: Callable[[int, list[_Value]], _Value],
        blanket: _Value,
    ) -> _Value:
        """Put the sentence together from a value for each step, such as its rows or its words."""
        parts: list[tuple[Operator | None, _Value]] = []
        for step in self.steps:
            if step.grouped and step.operator:
                parts[-1] = parts[-1][0], join(step.operator, parts[-1][1], literal(step))
            else:
                parts.append((step.operator, literal(step)))
        opening = [value for name, value in parts if name is None]
        whole = checklist(self.needed, opening) if self.needed else opening[0] if opening else blanket
        for name, value in parts:
            whole = join(name, whole, value) if name else whole
        return whole

    def fold(self, clause: Callable[[int], _Mask], no_one: _Mask) -> _Mask:
        """Evaluate the sentence bitwise on the masks `clause(number)`. `no_one` is the all-false mask."""
        mask: _Mask = self.build(
            lambda step: ~clause(step.clause) if step.negated else clause(step.clause),
            lambda name, left, right: CONNECTIVES[name](left, right),
            at_least,
            ~no_one if self.everyone else no_one,
        )
        return mask

    @property
    def shapes(self) -> int:
        """How many groups and checklists it has. With none, it is a sentence of the paper's class."""
        pairs = zip(self.steps, self.steps[1:], strict=False)
        return bool(self.needed) + sum(step.grouped and not before.grouped for before, step in pairs)

    def awkwardness(self) -> tuple[int, int, int, int]:
        """The sort key that breaks a tie in value: fewer clauses, then xors, shapes and negations."""
        xors = sum(step.operator == "xor" for step in self.steps)
        return len(self.steps), xors, self.shapes, sum(step.negated for step in self.steps) + self.everyone

    def __str__(self) -> str:
        def enclosed(text: str) -> str:
            return f"({text})" if any(f" {name} " in text for name in CONNECTIVES) else text

        return self.build(
            lambda step: f"{'not ' if step.negated else ''}clause {step.clause}",
            lambda name, left, right: f"{enclosed(left)} {name} {enclosed(right)}",
            lambda needed, items: f"at least {needed} of ({', '.join(items)})",
            "everyone" if self.everyone else "no one",
        )


def at_least(needed: int, masks: Sequence[_Mask]) -> _Mask:
    """The bits that are set in at least `needed` of the masks."""
    reached: list[_Mask] = []
    for mask in masks:
        raised = [mask, *(bits & mask for bits in reached[: needed - 1])]
        reached = [*map(operator.or_, reached, raised), *raised[len(reached) :]]
    return reached[needed - 1]


def checked_operators(names: Iterable[str] | str) -> tuple[Operator, ...]:
    """Validate the names of operators, and put them in standard order. A string is split at commas."""
    given = {name.strip().lower() for name in (names.split(",") if isinstance(names, str) else names)}
    if not given or not given <= set(OPERATORS):
        raise UsageError(f"operators must be one or more of {', '.join(OPERATORS)}; got {sorted(given)}.")
    if given & set(SHAPES) and {"and", "or"} - given:
        raise UsageError('With groups or checklist, name both "and" and "or" too: and,or,groups.')
    return tuple(name for name in OPERATORS if name in given)


def connectives(operators: Iterable[Operator]) -> tuple[Operator, ...]:
    return tuple(name for name in operators if name in CONNECTIVES)


def described(clauses: int, operators: Sequence[Operator]) -> str:
    """A class of sentences in words, from "up to". It names a shape only if so many clauses can make one."""
    words = f"up to {counted(clauses, 'clause')}"
    words += f" joined by {'/'.join(connectives(operators))}" if clauses > 1 else ""
    names = {
        "groups": (4, "in groups joined by and/or" if "xor" in operators else "in groups"),
        "checklist": (3, "in a checklist"),
    }
    shapes = [said for name, (fewest, said) in names.items() if name in operators and clauses >= fewest]
    return f"{words} (also {' or '.join(shapes)})" if shapes else words
