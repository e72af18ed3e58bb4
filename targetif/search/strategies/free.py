"""The search that starts from nothing: choose a class of sentences, then find its best."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from targetif.compiler.sentence_shapes import described
from targetif.grammar import nodes
from targetif.option_names import option
from targetif.search.assessment.resampling import duration
from targetif.search.candidates.levels import LARGEST_GROUP
from targetif.search.optimizer.driver import Found
from targetif.search.options import SearchOptions
from targetif.search.selection import Choice, choose, fit
from targetif.search.strategies.alternatives import runners_up
from targetif.search.strategies.fitted import Fitted
from targetif.search.training import Training
from targetif.words import counted

_MEASURED_CLAUSES = 3


def search_freely(training: Training, options: SearchOptions, announce: Callable[[str], None]) -> Fitted:
    """Search with no template: choose a length, then find its best policy and the runners-up."""
    choice = choose(training, options)
    if options.method == "exact" and (seconds := training.optimizer.seconds(choice.clauses)) > 30:
        announce(f"The proof will take about {duration(seconds)}. Ctrl-C keeps the best sentence so far.")
    found = fit(training, choice, options)
    share, shortfall = _against_the_optimum(training, choice, found, options)
    return Fitted(
        training.policy(found.plan),
        found.value,
        found.upper_bound,
        found.proven_optimal,
        found.method,
        _sentences(training, choice),
        (*shortfall, *_notes(training, choice, found, options)),
        choice,
        tuple(runners_up(training, found.plan, choice, options)),
        plan=found.plan,
        share_of_optimum=share,
    )


def _against_the_optimum(
    training: Training, choice: Choice, found: Found, options: SearchOptions
) -> tuple[float | None, list[str]]:
    """Greedy search's share of the optimal gain, and a note. It has no guarantee if gains can be negative."""
    if found.method != "greedy":
        return None, []
    # A poor greedy path also makes a short sentence look long enough.
    clauses = max(choice.clauses, _MEASURED_CLAUSES) if options.clauses is None else options.clauses
    afresh = choice._replace(clauses=clauses, path=[None] * (clauses + 1))
    best = fit(training, afresh, replace(options, method="auto", clauses=None))
    most, blanket = max(best.value, found.value), choice.path[0]
    if most <= 0:
        return None, []
    level = training.optimizer.value(blanket, training.gains) if blanket else 0.0
    shares = [1.0 if found.value >= most else (found.value - base) / (most - base) for base in (0.0, level)]
    bound, optimum = ("", "proven optimum") if best.proven_optimal else ("at most ", "optimum")
    note = (
        f"On the training rows, greedy search reaches {bound}{shares[0]:.1%} of the {optimum}'s gain with "
        f"{counted(clauses, 'clause')}, and {bound}{shares[1]:.1%} of what that adds to the better blanket "
        "policy."
    )
    return shares[0], [note]


def _sentences(training: Training, choice: Choice) -> str:
    if not choice.clauses:
        return '"everyone" and "no one"' if training.rows.offers == 1 else "policies that treat all alike"
    kind = "sentences" if training.rows.offers == 1 else '"Send" policies'
    return f"{kind} of {described(choice.clauses, choice.operators)}"


def _notes(training: Training, choice: Choice, found: Found, options: SearchOptions) -> Iterator[str]:
    seconds, most = training.optimizer.seconds(choice.clauses), len(choice.path) - 1
    if not found.proven_optimal and options.method == "auto" and training.rows.offers == 1 and seconds < 1e6:
        yield f"A proof, with {option('method', 'exact')}, would take about {duration(seconds)}."
    for clause in dict.fromkeys(
        training.pool.candidates[step.clause].comparison for step in found.plan.steps
    ):
        if isinstance(clause, nodes.OneOf | nodes.OneOfNumbers) and len(clause.values) == LARGEST_GROUP:
            yield f"A list has at most {LARGEST_GROUP} values, so more of `{clause.operand}` may belong."
    if choice.clauses < most:
        none = "Targeting shows no reliable gain over one policy for all."
        lead = "The longer" if choice.clauses else f"{none} The"
        longest = counted(most, "clause")
        shortfall = (
            "add too little in cross-validation"
            if training.evidence is None
            else "are expected to add too little"
        )
        yield f"{lead} sentences found, of up to {longest}, {shortfall}."
