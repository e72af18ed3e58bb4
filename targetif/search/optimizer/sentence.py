"""Plans, which choose among arms with sentences over numbered clauses."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from targetif.compiler.sentence_shapes import Operator, Sentence, Step

__all__ = ["Operator", "Plan", "Sentence", "Step"]


class Plan(NamedTuple):
    """A decision list: the first rule whose sentence holds names the arm. Arm 0 is no treatment."""

    rules: tuple[tuple[int, Sentence], ...] = ()
    otherwise: int = 0

    @classmethod
    def of(cls, sentence: Sentence) -> "Plan":
        """The plan that gives arm 1 to those whom the sentence targets."""
        return cls(((1, sentence),)) if sentence.steps else cls((), int(sentence.everyone))

    @property
    def sentence(self) -> Sentence:
        """The sentence of a plan with one arm; the inverse of `of`."""
        return self.rules[0][1] if self.rules else Sentence(everyone=self.otherwise > 0)

    @property
    def steps(self) -> tuple[Step, ...]:
        return tuple(step for _, sentence in self.rules for step in sentence.steps)

    @property
    def clauses(self) -> int:
        return len(self.steps)

    def awkwardness(self) -> tuple[int, ...]:
        """The sort key for ties: fewer clauses, rules, xors, shapes and negations, then a lower last arm."""
        each = [sentence.awkwardness() for _, sentence in self.rules]
        clauses, *counts = map(sum, zip((0, 0, 0, 0), *each, strict=True))
        return clauses, len(self.rules), *counts, self.otherwise

    def arms(self, holds: Callable[[Sentence], NDArray[np.bool_]]) -> NDArray[np.int64]:
        """The arm of each row, given a function from a sentence to the rows on which it holds."""
        arms = np.full(len(holds(Sentence())), self.otherwise)
        for arm, sentence in reversed(self.rules):
            arms[holds(sentence)] = arm
        return arms

    def with_steps(self, change: Callable[[Step], Step]) -> "Plan":
        rules = tuple((arm, own._replace(steps=tuple(map(change, own.steps)))) for arm, own in self.rules)
        return self._replace(rules=rules)

    def numbered(self, clauses: Sequence[int]) -> "Plan":
        """The plan with `clauses[i]` in the place of each clause i."""
        return self.with_steps(lambda step: step._replace(clause=clauses[step.clause]))

    def __str__(self) -> str:
        rules = (f"arm {arm} if {sentence}" for arm, sentence in self.rules)
        return "; otherwise ".join([*rules, f"arm {self.otherwise}"])
