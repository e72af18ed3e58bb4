"""The search of an experiment on Spark. Only the preparation is its own; `targetif.search` does the rest."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

from targetif.errors import TargetifError, UsageError
from targetif.experiment import Experiment, ExperimentInParts, Scorer, assign_folds, examine
from targetif.experiment.evaluation import columns_read
from targetif.experiment.parts import Part
from targetif.grammar import nodes
from targetif.numeric import Floats
from targetif.progress import stage
from targetif.search.candidates import Candidate
from targetif.search.conclusion import conclude
from targetif.search.find import check_given
from targetif.search.free import search_freely
from targetif.search.limits import limits_on, loads_of, share_limit
from targetif.search.optimizer import Optimizer
from targetif.search.optimizer.problem import Limit
from targetif.search.options import SearchOptions
from targetif.search.pool import Cells, Pool, build_pool, candidate_bits
from targetif.search.result import SearchResult
from targetif.search.selection import FOLDS
from targetif.search.training import Fold, Training, allowed_rows, only, shortlisted, strengths, vocabulary_of
from targetif.search.valuation import Side, Valuer
from targetif.spark.engine import Block, Census, PartitionOptimizer, joined, spread
from targetif.spark.experiment import SparkExperiment
from targetif.spark.frames import BATCH_BYTES, cached
from targetif.spark.jobs import SharedJobs, add_up
from targetif.words import listed

_IN_MEMORY_ONLY = ("template", "start", "edits", "bootstrap", "stability", "complexity")


def find_policy(
    experiment: SparkExperiment, announce: Callable[[str], None], keywords: dict[str, Any]
) -> SearchResult:
    refused = [name for name in _IN_MEMORY_ONLY if keywords.get(name) not in (None, 0)]
    if refused := refused + ['device="cuda"'] * (keywords.get("device") == "cuda"):
        raise UsageError(
            f"A search on Spark cannot honour {listed(refused)}. Leave that out, or search a table in "
            "memory, such as frame.sample(0.01).toArrow()."
        )
    options = SearchOptions(**keywords).with_preset()
    rows, holdout = experiment.split(options.holdout, options.seed)
    examination = examine(experiment, check_given(experiment, holdout, options)).passed()

    scorer = Scorer(rows, options.scores, seed=options.seed)
    with _train(rows, experiment, scorer, options) as training:
        fitted = search_freely(training, options, announce)
        held = None if holdout is None else Side(holdout, scorer.on, scorer.columns)
        valuer = Valuer(experiment, Side(rows, scorer, scorer.columns), held)
        result = conclude(fitted, training, valuer, options, keywords, examination)
    return replace(result, notes=(*result.notes, *_notes(rows, scorer, options)))


@contextmanager
def _train(
    rows: ExperimentInParts, whole: SparkExperiment, scorer: Scorer, options: SearchOptions
) -> Iterator[Training]:
    """Choose the candidates on the sample, and cache their bits and the gains for all the `rows`."""
    sample, vocabulary = rows.sample, vocabulary_of(rows.sample, options)
    whole_pool = build_pool(sample, whole.sample, options.bins, vocabulary, _cells(whole, vocabulary))
    vocabulary = nodes.Document(vocabulary.statements + whole_pool.readings)
    allowed, scores = allowed_rows(vocabulary, sample), scorer(sample)
    pool = shortlisted(whole_pool, only(allowed, scores.gains))
    loads = {name: spread(_as_columns, name) for name in loads_of(options, sample, scores, allowed)}
    limits = limits_on(options, loads, scores, rows.total_weight, whole.total_weight)

    everyone = nodes.Document((nodes.Target(nodes.Constant(True)), *vocabulary.statements))
    read, columns = rows.reader([*pool.places, *scorer.columns, *columns_read(everyone, sample)])
    block = partial(_block, scorer, pool.candidates, vocabulary, options)
    blocks = cached(whole.frame_parts.parts(columns).mapPartitions(partial(_blocks, read, block)))
    jobs, cores = SharedJobs[Block](partial(add_up, blocks)), blocks.context.defaultParallelism
    numbers = {id(candidate): number for number, candidate in enumerate(pool.candidates)}

    def arrange(some: Pool) -> Optimizer:
        clauses = np.array([numbers[id(candidate)] for candidate in some.candidates])
        return PartitionOptimizer(jobs, census, clauses, some.bits, some.rows, cores)

    try:
        with stage("Scoring the rows"):
            census = jobs.total(attrgetter("census"))
        gains: Any = spread(_as_columns, "gains")
        known = sample, vocabulary, allowed, scores, whole_pool, pool, arrange(pool), gains, limits
        training = _PartitionTraining(*known, whole=rows, arrange=arrange)
        yield (
            replace(training, standard_error=_standard_error(training))
            if options.scores == "auto"
            else training
        )
    finally:
        blocks.unpersist()


def _notes(rows: ExperimentInParts, scorer: Scorer, options: SearchOptions) -> Iterator[str]:
    if options.scores == "auto":
        yield "On Spark, doubly robust gains are searched as they are. A search in memory denoises them."
    if len(rows.sample) < len(rows):
        learned = "Cut points and outcome models" if scorer.method == "dr" else "Cut points"
        yield f"{learned} come from a sample of {len(rows.sample):,} rows. Sums are over all the rows."


@dataclass(frozen=True, kw_only=True)
class _PartitionTraining(Training):
    """`gains` and the limits' loads lie in the blocks. All else that has rows is the sample's."""

    whole: ExperimentInParts
    arrange: Callable[[Pool], Optimizer]

    @property
    def size(self) -> int:
        return len(self.whole)

    def arranged(self, pool: Pool, options: SearchOptions) -> Optimizer:
        return self.arrange(pool)

    def strengths(self) -> Floats:
        return strengths(self.pool, only(self.allowed, self.scores.gains))

    def share_limit(self, least: float | None, most: float | None) -> Limit:
        return share_limit(spread(_as_columns, "share"), self.whole.total_weight, least, most)

    def folds(self, count: int, seed: int) -> Iterator[Fold]:
        for fold in range(count):
            sides: list[Any] = [
                spread(partial(_of_fold, fold, held), "gains", "fold") for held in (False, True)
            ]
            yield Fold(*sides)


def _standard_error(training: Training) -> float:
    """Of an offer's average gain, as if the rows were independent."""
    totals, squares = training.optimizer.engine.total(
        lambda _, gains: (gains.sum(axis=0), (gains**2).sum(axis=0)), training.gains
    )
    return float(np.sqrt(np.maximum(squares - totals**2 / training.size, 0)).mean()) / training.size


def _as_columns(values: Floats) -> Floats:
    return values.reshape(len(values), -1)


def _of_fold(fold: int, held: bool, gains: Floats, folds: Floats) -> Floats:
    return _as_columns(only((folds == fold) == held, gains))


def _cells(experiment: SparkExperiment, vocabulary: nodes.Document) -> dict[str, Cells]:
    names = experiment.sample.features
    tally = experiment.add_up(
        lambda part: {name: tuple(Cells.of(part, name, vocabulary)) for name in names},
        names,
        "Looking for blanks",
    )
    return {name: Cells(*counts) for name, counts in tally.items()}


def _block(
    scorer: Scorer,
    candidates: Sequence[Candidate],
    vocabulary: nodes.Document,
    options: SearchOptions,
    part: Experiment,
) -> Block:
    scores, allowed = scorer(part), allowed_rows(vocabulary, part)
    arrays: dict[str, Any] = {
        "gains": only(allowed, scores.gains),
        "fold": assign_folds(part, FOLDS, options.seed).astype(np.uint8),
    }
    bits = np.array([candidate_bits(candidate, part, vocabulary) for candidate in candidates])
    return Block(
        len(part), bits, arrays | loads_of(options, part, scores, allowed), Census.of(bits, len(part))
    )


def _blocks(
    read: Callable[[Part], Experiment | None], block: Callable[[Experiment], Block], parts: Iterable[Part]
) -> Iterator[Block | TargetifError]:
    """A block is far smaller than the batch that it came from, and the kernels are quicker on more rows."""
    held: list[Block] = []
    try:
        for rows in filter(None, map(read, parts)):
            held.append(block(rows))
            if sum(it.bits.nbytes + it.arrays["gains"].nbytes for it in held) >= BATCH_BYTES:
                yield joined(held)
                held = []
        if held:
            yield joined(held)
    except TargetifError as error:
        yield error
