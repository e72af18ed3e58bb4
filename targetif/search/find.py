"""The main job: from an experiment to a sentence, and an honest figure for what it earns."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

from targetif.errors import UsageError
from targetif.experiment import Experiment, Whole, actions_taken, examine, split
from targetif.experiment.checks.later import ask_about
from targetif.experiment.evaluation import columns_read, safeguards_on
from targetif.experiment.fingerprint import Fingerprint
from targetif.grammar import nodes, walk
from targetif.search.complexity import of_search
from targetif.search.conclusion import conclude
from targetif.search.editing import improve
from targetif.search.free import search_freely
from targetif.search.optimizer import check_request
from targetif.search.options import SearchOptions
from targetif.search.resampling import bootstrap, stability
from targetif.search.result import SearchResult
from targetif.search.template import fill_template
from targetif.search.training import Training, train
from targetif.search.valuation import Side, Valuer
from targetif.words import listed


def find_policy(
    experiment: Experiment, *, announce: Callable[[str], None] = lambda message: None, **keywords: Any
) -> SearchResult:
    """`targetif.find_policy`, for an experiment in memory."""
    return search(experiment, keywords, announce, keep_screened=False, every_column=False)[0]


def search(
    experiment: Experiment,
    keywords: dict[str, Any],
    announce: Callable[[str], None],
    *,
    keep_screened: bool = True,
    every_column: bool = True,
) -> tuple[SearchResult, Training]:
    """`find_policy`'s result, and what it learned from the training rows, for further searches.

    With `every_column`, models that read all the features will be judged on the same holdout.
    """
    options = SearchOptions(**keywords).with_preset()
    rows, holdout = split(experiment, options.holdout, options.seed)
    examination = examine(experiment, check_given(experiment, holdout, options)).passed()
    if every_column:
        ask_about(experiment, experiment.features, "A black box")
    training = train(rows, experiment, options, keep_screened=keep_screened)
    if options.given is None:
        fitted = search_freely(training, options, announce)
    else:
        fitted = (improve if options.start else fill_template)(training, options, options.given)

    # Nothing below may change the policy.
    held = None if holdout is None else Side(holdout, cache(training.scores.on))
    valuer = Valuer(experiment, Side(rows, lambda _: training.scores), held)
    result = conclude(fitted, training, valuer, options, keywords, examination)
    actions = partial(actions_taken, result.policy.document, rows)
    result = replace(
        result,
        bootstrap=bootstrap(training, fitted.plan, options, announce)
        if options.bootstrap and fitted.plan
        else None,
        stability=stability(training, actions(), options) if options.stability else None,
        complexity=of_search(result.policy, training.whole_pool, training.whole_optimizer(options), options)
        if options.complexity
        else None,
    )
    return result, training


def check_given(whole: Whole, holdout: Whole | None, options: SearchOptions) -> set[str]:
    """The columns that the user's own statements read. They are held to the rules for a found clause."""
    experiment = whole.sample
    check_request(options.clauses or 0, options.method, options.time_limit, experiment.offers)
    if experiment.offers > 1 and (options.bootstrap or options.complexity):
        raise UsageError("--bootstrap and --complexity cover one offer. Name it with --treated.")
    sentence = options.given.sentence if options.given else nodes.Target(nodes.Constant(True))
    read = columns_read(nodes.Document((sentence, *options.read_vocabulary().statements)), experiment)
    if protected := columns_read(nodes.Document((sentence,)), experiment) & set(
        experiment.design.roles.protected
    ):
        raise UsageError(f"The given sentence reads {listed(sorted(protected))}, which is --protected.")
    clauses = walk.sentence_clauses(nodes.Document((sentence,)))
    written = nodes.Target(
        walk.join(nodes.Or, clauses) if clauses else nodes.Constant(True)
    )  # It has no holes.
    given = nodes.Document((written, *options.read_vocabulary().statements))
    safeguards_on(given, whole).judge(allow_unseen=True)
    if holdout is not None and (start := options.start_policy) is not None and start.record:
        source = Fingerprint.in_record(start.record)
        if source.overlaps(holdout):
            raise UsageError(
                "The policy of --start was found on some of the rows that this search would hold out, so "
                f"they would flatter it. Use its table with --seed {source.seed} "
                f"--holdout {source.holdout:g}, or a new experiment."
            )
    return read
