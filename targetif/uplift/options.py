"""The options that steer an uplift analysis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import isfinite
from numbers import Integral
from typing import Any

from targetif.errors import UsageError
from targetif.uplift.learners import LEARNERS, Learner
from targetif.uplift.tuning import Ladders

# Fewer refits than this cannot say how far a curve moves.
_RANGES = {"refits": (5, 1000), "background": (1, 10_000), "top": (0, 1000)}


@dataclass(frozen=True, kw_only=True)
class UpliftOptions:
    """The keywords of `model_uplift`. docs/uplift.md explains each."""

    learner: Learner = "dr"
    base: Any = "boosting"
    settings: Mapping[str, Any] = field(default_factory=dict)
    tune: bool | Ladders = False
    compare_learners: bool = False
    threshold: float | None = None
    rows: Sequence[int] = ()
    top: int = 8
    refits: int | None = None
    background: int = 100
    clauses: int | None = None
    holdout: float = 0.2
    seed: int = 0

    def __post_init__(self) -> None:
        if self.learner not in LEARNERS:
            raise UsageError(f"--learner must be one of {', '.join(LEARNERS)}, not {self.learner!r}.")
        if self.threshold is not None and not (isfinite(self.threshold) and self.threshold >= 0):
            raise UsageError(f"--threshold must be 0 or more, such as 0.01, not {self.threshold!r}.")
        if self.holdout == 0:
            raise UsageError("an uplift model is judged on held-out rows, so --holdout must be above 0.")
        for name, (least, most) in _RANGES.items():
            count = getattr(self, name)
            if name == "refits" and count is None:
                continue
            if not isinstance(count, Integral) or not least <= int(count) <= most:
                raise UsageError(f"--{name} must be from {least} to {most:,}, not {count!r}.")
