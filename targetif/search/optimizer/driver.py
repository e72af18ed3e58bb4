"""The optimizer's entry points, which choose the method and the device and report the result."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from targetif.arguments import checks_arguments
from targetif.compiler.sentence_shapes import CONNECTIVES, MOST_CLAUSES, checked_operators
from targetif.errors import LimitError, UsageError
from targetif.numeric import Booleans, Floats, Integers, Words
from targetif.progress import listening
from targetif.search.optimizer.bits import pack_columns, sentence_mask
from targetif.search.optimizer.devices import Engines
from targetif.search.optimizer.engine import Engine, Lines
from targetif.search.optimizer.exact import MOST_CLAUSES_WITH_ARMS, Solution, exact_search, exact_seconds
from targetif.search.optimizer.heuristic import Heuristic
from targetif.search.optimizer.packs import arrange
from targetif.search.optimizer.problem import Limit, Problem, best_of, blanket, names_of, pose
from targetif.search.optimizer.request import Device, Method
from targetif.search.optimizer.sentence import Operator, Plan, Sentence, Step
from targetif.search.optimizer.validation import (
    check_request,
    checked_amounts,
    checked_matrix,
    checked_threads,
)
from targetif.words import counted

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")

MOST_CANDIDATES = 10_000
QUICK_SECONDS = 30.0
"""`auto` is exact if that is estimated to take one core no longer than this."""


@dataclass(frozen=True)
class Found:
    """The best policy that a search found. None in the searched class is worth more than `upper_bound`."""

    plan: Plan
    value: float
    upper_bound: float
    proven_optimal: bool
    """If true, `upper_bound` exceeds `value` only by the error of rounding the gains."""
    method: Method
    interrupted: bool = False
    """Whether Ctrl-C ended the search early, so that this is only the best policy so far."""

    @property
    def sentence(self) -> Sentence:
        """The sentence that was found, in a search with one arm."""
        return self.plan.sentence

    @property
    def gap(self) -> float:
        return self.upper_bound - self.value

    def arms(self, clauses: ArrayLike) -> Integers:
        """The arm that the policy gives each row of a clause matrix, where 0 is no treatment."""
        matrix = np.asarray(clauses, np.bool_)
        no_one = np.zeros(len(matrix), np.bool_)
        return self.plan.arms(lambda sentence: sentence.fold(lambda clause: matrix[:, clause], no_one))

    def mask(self, clauses: ArrayLike) -> Booleans:
        return self.arms(clauses) > 0

    def __str__(self) -> str:
        proof = "proven optimal" if self.proven_optimal else f"the optimum is at most {self.upper_bound:.6g}"
        policy = self.sentence if self.plan == Plan.of(self.sentence) else self.plan
        return f"{policy}: value {self.value:.6g}, {proof}"


class _Request(NamedTuple):
    """The checked settings of one search. Only a long one, of four clauses or more, catches Ctrl-C."""

    max_clauses: int
    method: Method
    operators: tuple[Operator, ...]
    deadline: float
    catch_interrupt: bool


class Optimizer:
    """Finds the best sentence over one clause matrix, arranged once for any number of gain vectors."""

    patience = 60.0
    """Limits and arms loosen the bound by an unknown amount, so there `auto` stops after so many seconds."""

    def __init__(
        self, columns: Words, rows: int, *, device: Device = "auto", threads: int | None = None
    ) -> None:
        """Arrange clauses that `columns` holds as packed bits. `Optimizer.of` takes a Boolean matrix."""
        threads = checked_threads(threads)
        if len(columns) > MOST_CANDIDATES:
            raise UsageError(
                f"{len(columns):,} clauses is over the limit of {MOST_CANDIDATES:,}. Use fewer bins."
            )
        self.rows = rows
        self.columns = columns
        self.layout = arrange(columns, rows, threads)
        self._engines = Engines(self.layout, device, threads)
        self.engine: Engine = self._engines.for_work(0)

    @classmethod
    def of(cls, clauses: ArrayLike, *, device: Device = "auto", threads: int | None = None) -> "Optimizer":
        matrix, threads = checked_matrix(clauses), checked_threads(threads)
        return cls(pack_columns(matrix, threads), len(matrix), device=device, threads=threads)

    def mask(self, sentence: Sentence) -> Booleans:
        return sentence_mask(sentence, self.columns, self.rows)

    def each(self, search: Callable[[_Task], _Result], tasks: Iterable[_Task]) -> list[_Result]:
        """Map `search` over `tasks`, as independent searches that may share passes over the rows."""
        return self.engine.each(search, tasks)

    def work(self, max_clauses: int) -> float:
        """Estimate one core's seconds for an exact search. It is the same on every machine."""
        return exact_seconds(self.engine, max_clauses) if max_clauses <= MOST_CLAUSES else np.inf

    def seconds(self, max_clauses: int) -> float:
        """Estimate the seconds that an exact search takes on this machine's threads or GPU."""
        return self._engines.seconds(self.work(max_clauses))

    def best(
        self,
        gains: Lines,
        max_clauses: int = 3,
        method: Method = "auto",
        operators: Iterable[str] = tuple(CONNECTIVES),
        time_limit: float | None = None,
        limits: Sequence[Limit] = (),
        catch_interrupt: bool = True,
    ) -> Found:
        """Find the policy of highest total `gains`. With `catch_interrupt`, Ctrl-C keeps the best so far."""
        allowed = checked_operators(operators)
        started, (given, limits) = time.monotonic(), self._checked(gains, limits)
        problem, rounding = pose(self.engine, given, limits)
        check_request(max_clauses, method, time_limit, problem.arms)
        deadline = np.inf if time_limit is None else started + time_limit
        if method == "auto":
            method = "exact" if self._is_quick(problem, max_clauses, time_limit) else "beam"
            if time_limit is None and (limits or problem.arms > 1):
                deadline = time.monotonic() + self.patience
        request = _Request(max_clauses, method, allowed, deadline, catch_interrupt and max_clauses > 3)
        best, proven, interrupted = self._solve(problem, request)
        if best.value == -np.inf:
            names = self._unmet(given, limits, request)
            scope = f"sentence of up to {counted(max_clauses, 'clause')}"
            verdict = f"No {scope} meets" if proven else f"The {method} search found no {scope} that meets"
            raise LimitError(f"{verdict} {names}. Loosen the limit, or allow more clauses or finer bins.")

        plan = best.plan.with_steps(self._without_negation)
        proven = proven or best.value == problem.ceiling
        upper_bound = rounding.bound(best.value if proven else problem.ceiling)
        return Found(plan, self.value(plan, given), upper_bound, proven, method, interrupted)

    def path(
        self,
        gains: Lines,
        max_clauses: int,
        operators: Iterable[str],
        limits: Sequence[Limit] = (),
        *,
        greedy: bool = False,
        patience: float = 0.0,
    ) -> list[Plan | None]:
        """The best policy found of at most 0, 1, 2... clauses; `None` where none kept the limits.

        A length is searched exactly if that is estimated to take one core no more than `patience` seconds.
        """
        problem, rounding = pose(self.engine, *self._checked(gains, limits))
        heuristic = Heuristic(checked_operators(operators), np.inf)
        with listening(None):
            met = (
                heuristic.quick(problem, max_clauses, 1)
                if greedy
                else heuristic.path(problem, max_clauses, patience)
            )
        path, error = [met[0]], np.ldexp(rounding.error, rounding.exponent)
        for length in range(1, max_clauses + 1):
            best = best_of([scored for scored in met if scored.plan.clauses <= length])
            path.append(best if best.value > path[-1].value + error else path[-1])
        return [plan.with_steps(self._without_negation) if value > -np.inf else None for plan, value in path]

    def unproven(self, plan: Plan, gains: Lines) -> Found:
        """A policy from `path` as a search's result, with the bound that holds for any policy."""
        problem, rounding = pose(self.engine, *self._checked(gains, ()))
        value, bound = self.value(plan, gains), rounding.bound(problem.ceiling)
        return Found(plan, value, bound, bound - value <= 2 * rounding.error, "beam")

    def value(self, plan: Plan, gains: Lines) -> float:
        return plan_value(plan, self.columns, gains)

    def maxima(
        self, draws: Iterable[ArrayLike], max_clauses: int = 3, operators: Iterable[str] = tuple(CONNECTIVES)
    ) -> Floats:
        """For each vector of per-row gains in `draws`, the most that any policy can sum to, rounded up."""
        allowed = checked_operators(operators)
        check_request(max_clauses, "exact", None)
        bounds, work = [], self.work(max_clauses)
        for count, gains in enumerate(draws, 1):
            problem, rounding = pose(self._engine_for(work * count), *self._checked(gains, ()))
            with listening(None):
                best = exact_search(problem, max_clauses, allowed, blanket(problem)).best
            bounds.append(rounding.bound(best.value))
        return np.array(bounds)

    def _checked(self, gains: Lines, limits: Sequence[Limit]) -> tuple[Lines, Sequence[Limit]]:
        return checked_amounts(gains, limits, self.rows)

    def _engine_for(self, work: float) -> Engine:
        return self._engines.for_work(work)

    def _is_quick(self, problem: Problem, max_clauses: int, time_limit: float | None) -> bool:
        if max_clauses > (MOST_CLAUSES if problem.arms == 1 else MOST_CLAUSES_WITH_ARMS):
            return False
        return self._work(problem, max_clauses) <= (QUICK_SECONDS if time_limit is None else time_limit)

    def _work(self, problem: Problem, max_clauses: int) -> float:
        return self.work(max_clauses) * problem.arms * problem.quantities

    def _solve(self, problem: Problem, request: _Request) -> Solution:
        max_clauses, method, operators, deadline, catch_interrupt = request
        known = blanket(problem)
        if max_clauses == 0 or (known.value == -np.inf and problem.is_impossible()):
            return Solution(known, proven=True)
        heuristic = Heuristic(operators, deadline)
        if method != "exact":
            search = heuristic.greedy if method == "greedy" else heuristic.thorough
            return Solution(search(problem, max_clauses), proven=max_clauses == 1 and problem.arms == 1)
        problem = replace(problem, engine=self._engine_for(self._work(problem, max_clauses)))
        if max_clauses > 3 or deadline < np.inf or (problem.is_limited and problem.arms == 1):
            known = best_of([heuristic.greedy(problem, max_clauses), *heuristic.path(problem, max_clauses)])
        return exact_search(problem, max_clauses, operators, known, deadline, catch_interrupt)

    def _unmet(self, gains: Lines, limits: Sequence[Limit], request: _Request) -> str:
        """For an error message, name the limits that cannot be met even alone, or else all together."""

        def is_met(limit: Limit) -> bool:
            problem = pose(self.engine, gains, [limit])[0]
            return blanket(problem).value > -np.inf or self._solve(problem, request).best.value > -np.inf

        alone = [limit.name for limit in limits if len(limits) == 1 or not is_met(limit)]
        return ", or ".join(dict.fromkeys(alone)) or f"{' and '.join(names_of(limits))} together"

    def _without_negation(self, step: Step) -> Step:
        if step.negated and step.clause in self.layout.opposite:
            return step._replace(clause=self.layout.opposite[step.clause], negated=False)
        return step


@checks_arguments
def best_sentence(
    clauses: ArrayLike,
    gains: ArrayLike,
    max_clauses: int = 3,
    method: Method = "auto",
    operators: Iterable[str] = tuple(CONNECTIVES),
    *,
    time_limit: float | None = None,
    limits: Sequence[Limit] = (),
    device: Device = "auto",
    threads: int | None = None,
) -> Found:
    """The left-to-right sentence of at most `max_clauses` clauses that maximizes `gains @ mask`.

    `clauses` is a Boolean matrix (rows, clauses) and `gains` has a number for each row. A clause may be
    negated or repeated, and "everyone" and "no one" compete too. Gains of shape (rows, arms), each against
    no treatment, give a list of rules that share the clauses.

    `method` is "exact" (up to five clauses, or three with several arms), "beam" or "greedy" (up to ten), or
    "auto", which is exact wherever that is quick. After `time_limit` seconds, or Ctrl-C in an exact search
    of four clauses or more, the best policy so far is returned. Every one of `limits` is kept.

    >>> print(best_sentence([[1, 1], [1, 0], [0, 1], [0, 0]], gains=[-1, 5, -2, -3]))
    clause 0 and not clause 1: value 5, proven optimal
    """
    optimizer = Optimizer.of(clauses, device=device, threads=threads)
    return optimizer.best(gains, max_clauses, method, operators, time_limit, limits)


def plan_value(plan: Plan, columns: Words, gains: Floats) -> float:
    """The total of each row's gain under the arm that the plan gives it."""
    arms = plan.arms(lambda sentence: sentence_mask(sentence, columns, len(gains)))
    return sum(float(line @ (arms == arm)) for arm, line in enumerate(gains.reshape(len(gains), -1).T, 1))
