"""The options that steer a search."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral, Real
from os import PathLike
from typing import Literal

from targetif.errors import UsageError
from targetif.experiment.scores import Method as ScoreMethod
from targetif.files import read_text
from targetif.grammar.nodes import Document, Standing
from targetif.grammar.parser import parse_template, parse_vocabulary
from targetif.policy import Policy, load
from targetif.search.candidates import Bins
from targetif.search.optimizer import Method, check_request
from targetif.search.optimizer.devices import Device, check_device
from targetif.search.optimizer.sentence import OPERATORS, Operator, checked_operators

_MOST_BINS = 100
_DEFAULT_CLAUSES = 5
# Fewer draws than this cannot place a 95% quantile.
_FEWEST_DRAWS, _MOST_DRAWS = 20, 100_000
_MOST_EDITS = 10


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    """The keywords of `find_policy`. docs/search.md explains each."""

    clauses: int | None = None
    method: Method = "auto"
    time_limit: float | None = None
    operators: Iterable[str] | None = None
    scores: ScoreMethod = "auto"
    bins: Bins = "auto"
    preset: Literal["paper"] | None = None
    holdout: float = 0.2
    seed: int = 0
    bootstrap: int = 0
    stability: int = 0
    complexity: bool = False
    max_share: float | None = None
    min_share: float | None = None
    budget: float | None = None
    frontier: bool = False
    vocabulary: str | PathLike[str] | None = None
    template: str | None = None
    start: Policy | str | PathLike[str] | None = None
    edits: int | None = None
    device: Device = "auto"

    def __post_init__(self) -> None:
        check_request(self.clauses or 0, self.method, self.time_limit)
        check_device(self.device)
        if self.operators is not None:
            object.__setattr__(self, "operators", checked_operators(self.operators))
        if self.bins not in ("auto", "paper", *range(2, _MOST_BINS + 1)):
            raise UsageError(f"--bins must be auto, paper, or from 2 to {_MOST_BINS}, not {self.bins!r}.")
        if self.preset not in (None, "paper"):
            raise UsageError(f"The only preset is paper, not {self.preset!r}.")
        for name, fewest in (("bootstrap", _FEWEST_DRAWS), ("stability", 1)):
            draws = getattr(self, name)
            if not isinstance(draws, Integral) or (draws and not fewest <= int(draws) <= _MOST_DRAWS):
                raise UsageError(f"--{name} takes from {fewest} to {_MOST_DRAWS:,} draws, not {draws!r}.")
        self._check_limits()
        self._check_steering()

    def _check_limits(self) -> None:
        for name, share in (("--max-share", self.max_share), ("--min-share", self.min_share)):
            if share is not None and not (isinstance(share, Real) and 0 <= share <= 1):
                raise UsageError(f"{name} is a fraction from 0 to 1, such as 0.25 for 25%, not {share!r}.")
        if self.max_share is not None and (self.min_share or 0) > self.max_share:
            raise UsageError(f"--min-share {self.min_share:g} is above --max-share {self.max_share:g}.")
        if self.budget is not None and not (isinstance(self.budget, Real) and self.budget >= 0):
            raise UsageError(f"--budget is an amount of 0 or more, not {self.budget!r}.")

    def _check_steering(self) -> None:
        if self.template is not None and self.start is not None:
            raise UsageError("Give either --template or --start, not both.")
        if self.edits is not None and self.start is None:
            raise UsageError("--edits counts changes to a policy. Name that policy with --start.")
        if self.edits not in (None, *range(1, _MOST_EDITS + 1)):
            raise UsageError(f"--edits must be from 1 to {_MOST_EDITS}, not {self.edits!r}.")
        if self.template is not None or self.start is not None:
            for name in ("bootstrap", "stability", "complexity", "frontier"):
                if getattr(self, name):
                    raise UsageError(f"--{name} is for a free search. Leave out --template and --start.")

    @property
    def is_limited(self) -> bool:
        return (self.max_share, self.min_share, self.budget) != (None, None, None)

    @property
    def most_clauses(self) -> int:
        return _DEFAULT_CLAUSES if self.clauses is None else self.clauses

    @property
    def connectives(self) -> tuple[Operator, ...]:
        """Those that a sentence may use."""
        return checked_operators(self.operators or OPERATORS)

    def with_preset(self) -> "SearchOptions":
        """The preset's choice wherever the user made none."""
        if self.preset is None:
            return self
        return replace(
            self,
            clauses=3 if self.clauses is None else self.clauses,
            method="greedy" if self.method == "auto" else self.method,
            operators=self.operators or ("and", "or", "xor"),
            scores="ipw" if self.scores == "auto" else self.scores,
            bins="paper" if self.bins == "auto" else self.bins,
        )

    @cached_property
    def given(self) -> Document | None:
        """The template, or the policy to start from."""
        if self.template is not None:
            return parse_template(self.template, "--template", vocabulary=self._vocabulary)
        return None if self.start_policy is None else self.start_policy.document

    @cached_property
    def start_policy(self) -> Policy | None:
        return self.start if self.start is None or isinstance(self.start, Policy) else load(self.start)

    def read_vocabulary(self) -> Document:
        """The user's phrases and rules, from the vocabulary file and from a given policy or template."""
        given = self.given.statements if self.given else ()
        own = (it for it in given if isinstance(it, Standing))
        return Document(tuple(dict.fromkeys((*own, *self._vocabulary.statements))))

    @cached_property
    def _vocabulary(self) -> Document:
        if self.vocabulary is None:
            return Document(())
        return parse_vocabulary(read_text(self.vocabulary), str(self.vocabulary))
