"""The options that steer a search: keywords of `find_policy`, and flags."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self, TypeAlias

from targetif.errors import UsageError
from targetif.experiment.options import ScoreMethod
from targetif.files import read_text
from targetif.option_names import option
from targetif.options import (
    FILE,
    FRACTION,
    SEED,
    SWITCH,
    TEXT,
    TEXTS,
    Accepts,
    Options,
    declare,
    number,
    one_of,
    whole_number,
)
from targetif.search.optimizer.request import LONGEST_SENTENCE, Device, Method

if TYPE_CHECKING:
    from collections.abc import Sequence

    from targetif.grammar.nodes import Document, Statement
    from targetif.policy import Policy
    from targetif.search.optimizer.sentence import Operator

Bins: TypeAlias = Literal["auto", "paper"] | int

CLAUSES = whole_number(0, LONGEST_SENTENCE)
_DEFAULT_CLAUSES = 5
_BIN_COUNT = whole_number(2, 100)
_BINS = Accepts(
    f"auto, paper, or {_BIN_COUNT.wanted}",
    lambda bins: bins in ("auto", "paper") if isinstance(bins, str) else _BIN_COUNT.test(bins),
    from_flag=lambda text: int(text) if text.isdecimal() else text,
)
# Fewer draws than this cannot place a 95% quantile.
_DRAWS = whole_number(20, 100_000)
_FREE_SEARCH_ONLY = ("bootstrap", "stability", "complexity", "frontier")


@dataclass(frozen=True, kw_only=True)
class SearchOptions(Options):
    """The options of a search. docs/search.md and docs/steering.md explain each."""

    heading = "Steering the search"

    clauses: int | None = declare(
        None, CLAUSES, "The most clauses in the sentence, up to 10. Default: as many as pay, up to 5."
    )
    method: Method = declare(
        "auto",
        one_of(Method),
        "exact proves its sentence best, up to five clauses. auto is exact wherever that is quick.",
    )
    time_limit: float | None = declare(
        None,
        number("a positive number of seconds", lambda seconds: seconds > 0),
        "Stop the optimizer after this many seconds and keep the best sentence so far.",
    )
    operators: Iterable[str] | None = declare(
        None,
        TEXTS._replace(flag_type=str),
        "The ways to join clauses, such as and,or. "
        "Default: and,or,groups,checklist; xor too if it clearly pays and --clauses is under 5.",
    )
    scores: ScoreMethod = declare(
        "auto",
        one_of(ScoreMethod),
        "The gains to search. auto denoises doubly robust gains; dr and ipw search those gains as they are.",
    )
    bins: Bins = declare(
        "auto",
        _BINS,
        "Cut numbers at round values into about N equal bins, or use the paper's bins. auto is 20, or 10 "
        "with dr or ipw scores.",
    )
    preset: Literal["paper"] | None = declare(
        None, one_of(Literal["paper"]), "The paper's procedure: its bins, ipw, greedy, three clauses."
    )
    holdout: float = declare(
        0.2,
        number("at least 0 and below 1, such as 0.2", lambda share: 0 <= share < 1),
        "The share of rows that judge the sentence and take no part in finding it. "
        "With 0, no profit is claimed.",
    )
    seed: int = declare(0, SEED, "Decides the holdout and the folds.")
    bootstrap: int = declare(
        0,
        _DRAWS._replace(test=lambda draws: whole_number(0, 0).test(draws) or _DRAWS.test(draws)),
        "Also bound the gain on the training rows, with this many draws (try 1000) over every sentence of up "
        "to three clauses.",
    )
    stability: int = declare(
        0,
        whole_number(0, 100_000),
        "Also repeat the search on this many random halves of the training rows, and count its choices.",
    )
    complexity: bool = declare(
        False,
        SWITCH,
        "Also measure the size, VC dimension and Rademacher complexity of the class of sentences.",
    )
    max_share: float | None = declare(
        None, FRACTION, "Treat at most this fraction of customers, such as 0.25."
    )
    min_share: float | None = declare(None, FRACTION, "Treat at least this fraction of customers.")
    budget: float | None = declare(
        None,
        number("an amount of 0 or more", lambda budget: budget >= 0),
        "Spend at most this much on --customers, or else on as many as the experiment has. Needs --cost.",
    )
    max_gap: float | None = declare(
        None,
        FRACTION,
        "Keep the shares treated of any two groups of a protected column within this of each other, such as "
        "0.05.",
    )
    frontier: bool = declare(
        False, SWITCH, "Also show profit against the share treated. Any limit on share or budget implies it."
    )
    template: str | None = declare(
        None,
        TEXT,
        """A sentence with holes to fill, such as 'Target a customer if ..., and channel is "Web".'""",
    )
    start: "Policy | str | PathLike[str] | None" = declare(
        None,
        Accepts("a policy or its file", lambda start: hasattr(start, "document") or FILE.test(start), Path),
        "A policy file to improve with a few edits.",
    )
    edits: int | None = declare(
        None, whole_number(1, 10), "The most edits to the --start policy. Default: 2."
    )
    vocabulary: str | PathLike[str] | None = declare(
        None, FILE, "A file of Define, Call and Never statements: your own phrases, and whom never to target."
    )
    device: Device = declare("auto", one_of(Device), "Where the optimizer runs.")
    _rules: "tuple[Statement, ...]" = field(default=(), repr=False)

    def __post_init__(self) -> None:
        from targetif.search.optimizer.validation import check_request

        super().__post_init__()
        check_request(self.clauses or 0, self.method, self.time_limit)
        if self.operators is not None:
            object.__setattr__(self, "operators", self.joins)
        if self.max_share is not None and (self.min_share or 0) > self.max_share:
            least, most = option("min_share", self.min_share), option("max_share", self.max_share)
            raise UsageError(f"{least} is above {most}.")
        template, start = option("template"), option("start")
        if self.template is not None and self.start is not None:
            raise UsageError(f"Give either {template} or {start}, not both.")
        if self.edits is not None and self.start is None:
            raise UsageError(f"{option('edits')} counts changes to a policy. Name that policy with {start}.")
        for name in self.free_search_only:
            if self.template is not None or self.start is not None:
                raise UsageError(f"{option(name)} is for a free search. Leave out {template} and {start}.")
        self._check_device()

    def _check_device(self) -> None:
        from targetif.search.optimizer.devices import check_device

        check_device(self.device)

    @property
    def files(self) -> tuple[Path, ...]:
        """The files that these options read, which no output may replace."""
        return tuple(Path(file) for file in (self.vocabulary, self.start) if isinstance(file, str | PathLike))

    @property
    def free_search_only(self) -> list[str]:
        """The options that were given, of those that cannot go with a template or a starting policy."""
        return [name for name in _FREE_SEARCH_ONLY if getattr(self, name)]

    @property
    def is_limited(self) -> bool:
        return (self.max_share, self.min_share, self.budget) != (None, None, None)

    @property
    def most_clauses(self) -> int:
        return _DEFAULT_CLAUSES if self.clauses is None else self.clauses

    @property
    def joins(self) -> tuple["Operator", ...]:
        """The operators that a sentence may use, in their standard order."""
        from targetif.compiler.sentence_shapes import OPERATORS, checked_operators

        return checked_operators(OPERATORS if self.operators is None else self.operators)

    @property
    def connectives(self) -> tuple["Operator", ...]:
        """Those of the `joins` that add a single clause."""
        from targetif.compiler.sentence_shapes import connectives

        return connectives(self.joins)

    def with_preset(self) -> Self:
        """These options, with the preset's choice wherever the user made none."""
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

    def declaring(self, statements: "Sequence[Statement]") -> Self:
        """These options, with a template that knows an experiment's `Events` statements."""
        from targetif.grammar.nodes import Document, Events
        from targetif.grammar.parser import extended_template

        if self.template is None or "events in" in self.template.lower() or self._vocabulary.all(Events):
            return self
        known = Document(tuple(statement for statement in statements if isinstance(statement, Events)))
        return replace(self, template=extended_template(self.template, option("template"), known))

    @cached_property
    def given(self) -> "Document | None":
        """The parsed `template` or, failing that, the parsed `start` policy; `None` if neither was given."""
        from targetif.grammar.parser import parse_template

        if self.template is not None:
            return parse_template(self.template, option("template"), vocabulary=self._vocabulary)
        return None if self.start_policy is None else self.start_policy.document

    @cached_property
    def start_policy(self) -> "Policy | None":
        from targetif.policy import Policy, load

        return self.start if self.start is None or isinstance(self.start, Policy) else load(self.start)

    def read_vocabulary(self) -> "Document":
        """The user's phrases and rules, from the vocabulary file and from a given policy or template."""
        from targetif.grammar.nodes import Document, Standing

        given = self.given.statements if self.given else ()
        own = (statement for statement in given if isinstance(statement, Standing))
        return Document(tuple(dict.fromkeys((*own, *self._vocabulary.statements))))

    @cached_property
    def _vocabulary(self) -> "Document":
        from targetif.grammar.nodes import Document
        from targetif.grammar.parser import parse_vocabulary

        text = "" if self.vocabulary is None else read_text(self.vocabulary)
        return Document((*parse_vocabulary(text, str(self.vocabulary)).statements, *self._rules))

    def barring(self, rule: "Statement") -> Self:
        """These options, with one more `Never` rule in their vocabulary."""
        return replace(self, _rules=(*self._rules, rule))
