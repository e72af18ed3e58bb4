"""The main job: from an experiment to a sentence, and an honest figure for what it earns."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from targetif.errors import UsageError
from targetif.experiment import BaseExperiment, examine, split
from targetif.experiment.checks.fingerprint import Fingerprint
from targetif.experiment.checks.post_treatment import stop_on_unvouched
from targetif.experiment.decisions import columns_read, safeguards_on
from targetif.experiment.fair_rows import in_unseen_files
from targetif.grammar import nodes, walk
from targetif.option_names import option
from targetif.search.assessment.complexity import of_search
from targetif.search.assessment.conclusion import conclude
from targetif.search.assessment.holdout import Valuer
from targetif.search.assessment.resampling import bootstrap, stability
from targetif.search.logged_rules import with_logged_rules
from targetif.search.optimizer.validation import check_request
from targetif.search.options import SearchOptions
from targetif.search.partitions import Partitions
from targetif.search.result import SearchResult
from targetif.search.rollouts import frame_of, held_to_evidence, search_within
from targetif.search.strategies.editing import improve
from targetif.search.strategies.free import search_freely
from targetif.search.strategies.template import fill_template
from targetif.search.training import Training, train, vocabulary_of, with_vocabulary
from targetif.threads import one_blas_thread
from targetif.words import listed


class Searched(NamedTuple):
    """A search's result, and what it learned from the training rows, for further searches."""

    result: SearchResult
    training: Training


@one_blas_thread()
def search(
    experiment: BaseExperiment,
    asked: SearchOptions,
    announce: Callable[[str], None] = lambda message: None,
    *,
    keep_screened: bool = False,
    every_column: bool = False,
    partitions: Callable[[Any, Sequence[str]], Partitions] = lambda rows, columns: Partitions(rows),
) -> Searched:
    """Run a whole search: split and check the experiment, choose a sentence, and judge it on the holdout.

    `every_column` checks every feature for being post-treatment, for a black box that will share the holdout.
    `keep_screened` keeps the clauses that screening drops. `partitions` wraps the training rows, as for
    Spark.
    """
    options, events = asked.with_preset(), experiment.sample.events
    options = options.declaring(events.statements) if events else options
    sample = (experiment := with_vocabulary(experiment, options)).sample
    options, notes = with_logged_rules(experiment, options)
    rows, holdout = split(experiment, options.holdout, options.seed)
    read = _check_given(experiment, options)
    holdout = holdout and _unseen_by_the_start(experiment, holdout, options, notes)
    examination = examine(experiment, read).passed()
    if every_column:
        stop_on_unvouched(experiment, sample.features, "A black box")
    parts = partitions(
        rows, [*sample.predictors, *read, *(sample.protected if options.max_gap is not None else ())]
    )
    training = train(parts, experiment, options, keep_screened=keep_screened)
    if options.given is not None:
        training = held_to_evidence(training, experiment)
        fitted = (improve if options.start else fill_template)(training, options, options.given)
    elif frame := frame_of(experiment, training.vocabulary):
        fitted = search_within(training, options, frame)
    else:
        fitted = search_freely(training, options, announce)

    fitted = fitted._replace(notes=(*fitted.notes, *notes))

    # Nothing below may change the policy.
    valuer = Valuer.of(experiment, rows, holdout, training.scorer, training.second)
    result = conclude(fitted, training, valuer, options, asked.keywords(), examination)
    if options.bootstrap and fitted.plan:
        result = replace(result, bootstrap=bootstrap(training, fitted.plan, options, announce))
    if options.stability:
        result = replace(result, stability=stability(training, result.policy, options))
    if options.complexity:
        measured = of_search(result.policy, training.whole_pool, training.whole_optimizer(options), options)
        result = replace(result, complexity=measured)
    return Searched(result, training)


def _check_given(whole: BaseExperiment, options: SearchOptions) -> set[str]:
    """Check the user's template, start policy and vocabulary like found clauses. Return the columns read."""
    sample, given = whole.sample, options.read_vocabulary()
    vocabulary = (vocabulary_of(sample, options) if sample.events else given).statements
    check_request(options.clauses or 0, options.method, options.time_limit, sample.offers)
    if sample.offers > 1 and (options.bootstrap or options.complexity):
        both = f"{option('bootstrap')} and {option('complexity')}"
        raise UsageError(f"{both} cover one offer. Name it with {option('treated')}.")
    sentence = options.given.sentence if options.given else nodes.Target(nodes.Constant(True))
    read, alone = columns_read(nodes.Document((sentence, *vocabulary)), sample), nodes.Document((sentence,))
    protected = sorted(columns_read(alone, sample).intersection(sample.design.roles.protected))
    for clause in walk.sentence_clauses(alone):
        if sample.events and isinstance(clause.operand, nodes.Aggregate):
            protected += sample.events.barred(clause.operand)
    if protected:
        raise UsageError(f"The given sentence reads {listed(protected)}, which is {option('protected')}.")
    without_holes = nodes.Target(walk.join(nodes.Or, walk.sentence_clauses(alone) or [nodes.Constant(True)]))
    safeguards_on(nodes.Document((without_holes, *vocabulary)), whole).enforce(allow_unseen=True)
    return read


def _unseen_by_the_start(
    whole: BaseExperiment, holdout: BaseExperiment, options: SearchOptions, notes: list[str]
) -> BaseExperiment:
    """The holdout less any pooled files that the starting policy was found on, of which it adds a note."""
    if (start := options.start_policy) is None or not start.record:
        return holdout
    source = Fingerprint.in_record(start.record)
    if unseen := in_unseen_files(source, whole, holdout, "The starting policy"):
        notes.append(unseen[1])
        return unseen[0]
    if source.overlaps(holdout):
        raise UsageError(
            f"The policy of {option('start')} was found on some of the rows that this search would hold "
            f"out, so they would flatter it. Use its table with {option('seed', source.seed)} and "
            f"{option('holdout', source.holdout)}, or a new experiment."
        )
    return holdout
