"""The *pool*: a search's candidate clauses, each with a bit mask of the rows that satisfy it.

The code that runs policies makes the masks, so the sentence that was scored is the sentence that is exported.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property, partial
from typing import NamedTuple, cast

import numpy as np

from targetif.compiler.cells import TIME_UNITS
from targetif.compiler.column_kinds import Kind, fold, operand_key
from targetif.compiler.lower import Lowering, Read
from targetif.errors import ExperimentError
from targetif.experiment import BaseExperiment, Experiment
from targetif.grammar import nodes, walk
from targetif.grammar.clause_printer import can_write, singular
from targetif.numeric import Floats, Words
from targetif.option_names import option
from targetif.progress import stage
from targetif.runtime.mask import condition_mask
from targetif.runtime.moments import assigned_days
from targetif.search.candidates.categories import MOST_CODES, Categories
from targetif.search.candidates.clauses import MOST_LEVELS, Candidate, column_candidates, worded
from targetif.search.candidates.events import event_candidates
from targetif.search.optimizer.bits import by_row, pack
from targetif.search.optimizer.sentence import Operator, Sentence, Step
from targetif.search.optimizer.simd import LANES
from targetif.search.optimizer.sums import mask_totals
from targetif.search.options import Bins
from targetif.tables.column import EPOCH
from targetif.tables.table import Column
from targetif.tables.values.blank_marks import marked_levels
from targetif.threads import each
from targetif.words import listed

_FEWEST_ROWS_A_CLAUSE = 20


class Categorical(NamedTuple):
    """How many values a column of text or whole numbers has, and whether it has blanks."""

    values: int
    blanks: bool


@dataclass(frozen=True)
class Pool:
    """A search's candidate clauses, the user's first, then by column. `bits` masks each one's rows."""

    candidates: tuple[Candidate, ...]
    bits: Words
    rows: int
    considered: int
    columns: int
    """How many different candidates there were before any screening, and on how many columns."""
    notes: tuple[str, ...] = ()
    readings: tuple[nodes.Statement, ...] = ()
    """What a policy must say to read the columns as these candidates did."""
    categorical: dict[str, Categorical] = field(default_factory=dict)
    """The columns whose levels the outcomes may pick from."""
    rivals: dict[Candidate, float] = field(default_factory=dict)
    """For a candidate that the outcomes picked, the log of how many it was picked from, beyond the usual."""

    def __len__(self) -> int:
        return len(self.candidates)

    @cached_property
    def places(self) -> dict[str, list[int]]:
        """For each column's name, the indices of the candidate clauses that test it."""
        places: dict[str, list[int]] = {}
        for place, candidate in enumerate(self.candidates):
            places.setdefault(candidate.column, []).append(place)
        return places

    @cached_property
    def ordered_cuts(self) -> dict[str, list[int]]:
        """By column, the places in `candidates` of clauses such as `age is above 30`. Copies are left out."""
        ordered: dict[bytes, tuple[str, list[int]]] = {}
        for name, places in self.places.items():
            if len(cuts := [place for place in places if _is_cut(self.candidates[place].holds)]) > 1:
                ordered.setdefault(self.bits[cuts].tobytes(), (name, cuts))
        return dict(ordered.values())

    def take(self, places: Iterable[int]) -> "Pool":
        kept = sorted(places)
        return replace(self, candidates=tuple(self.candidates[at] for at in kept), bits=self.bits[kept])

    def with_candidates(self, candidates: Sequence[Candidate], bits: Sequence[Words]) -> "Pool":
        return replace(self, candidates=(*self.candidates, *candidates), bits=np.vstack([self.bits, *bits]))

    def sums(self, *measures: Floats) -> Floats:
        """Sum each per-row array over the rows that satisfy each clause, as (measures, candidates)."""
        return sums_where(self.bits, *measures)

    def strengths(self, values: Floats, weights: Floats) -> Floats:
        """The share of the values' weighted variance that each candidate explains."""
        weights = weights / weights.sum()
        centred = values - weights @ values
        pulls, shares = self.sums(weights * centred, weights)
        spread = np.maximum(shares * (1 - shares), 1 / self.rows) * (weights @ centred**2)
        return np.asarray(pulls**2 / np.maximum(spread, 1e-300))

    def screened(self, strengths: Floats, most: int) -> "Pool":
        """Keep the columns whose best clauses have the highest `strengths`, up to `most` distinct clauses."""
        kept, seen = list[int](), set[bytes]()
        for places in sorted(self.places.values(), key=lambda places: -strengths[places].max()):
            new = {self.bits[place].tobytes() for place in places} - seen
            if not kept or len(seen) + len(new) <= most:
                kept += places
                seen |= new
        return self.take(kept)

    def condition(self, sentence: Sentence) -> nodes.Condition:
        """The syntax tree of a sentence whose clauses are given as indices into these candidates."""

        def literal(step: Step) -> nodes.Condition:
            candidate = self.candidates[step.clause]
            return candidate.fails if step.negated else candidate.holds

        def join(name: Operator, left: nodes.Condition, right: nodes.Condition) -> nodes.Condition:
            if name == "xor":
                return nodes.Xor(left, right)
            return (nodes.And if name == "and" else nodes.Or)((left, right))

        def checklist(needed: int, items: list[nodes.Condition]) -> nodes.Condition:
            return nodes.AtLeast(needed, tuple(items))

        blanket = cast(nodes.Condition, nodes.Constant(sentence.everyone))
        return sentence.build(literal, join, checklist, blanket)


def sums_where(masks: Words, *measures: Floats) -> Floats:
    """Sum each per-row array over the rows of each bit mask, as (measures, masks)."""
    blocks, lines = [], [np.ascontiguousarray(measure, np.float64) for measure in measures]
    for start in range(0, len(masks), LANES):
        lanes = np.ascontiguousarray(by_row(masks[start : start + LANES])[:, : len(measures[0])])
        blocks.append([mask_totals(line, lanes) for line in lines])
    return np.hstack(blocks)[:, : len(masks)]


def _census(names: Sequence[str], vocabulary: nodes.Document, rows: Experiment) -> dict[str, tuple[int, int]]:
    """For each column, a tally of its blanks and of whether any cell is other than 0 or 1."""
    tally = {}
    for name in names:
        column = read_column(rows, vocabulary, name)
        blanks = 0 if column.missing is None else int(column.missing.sum())
        tally[name] = blanks, int(blanks < len(column) and not _is_zero_or_one(column))
    return tally


def build_pool(training: Experiment, whole: BaseExperiment, bins: Bins, vocabulary: nodes.Document) -> Pool:
    """Build a search's candidate clauses and their row masks, with cut points taken from `training`.

    The `whole` experiment only says which columns are of the yes/no type and, if `training` is a sample,
    which have blanks: one blank changes what a negated clause says.
    """
    names = [name for name in training.features if can_write(name)]
    candidates = _phrased(vocabulary, names)
    notes, crowded, bits, readings = [], [], list[Words](), list[nodes.Statement]()
    categorical = dict[str, Categorical]()
    if unwritable := [repr(name) for name in training.features if name not in names]:
        notes.append(f"Left out, since a policy cannot hold a line break: {listed(unwritable)}.")
    own_names = [name for name in names if name not in training.operands]
    census = whole.add_up(partial(_census, own_names, vocabulary), own_names, "Looking for blanks")

    def on_events(name: str) -> list[tuple[Candidate, Words]]:
        own = event_candidates(training.operands[name], training.table.column(name), bins)
        return [(candidate, candidate_bits(candidate, training, vocabulary)) for candidate in own]

    with stage("Making candidate clauses", len(names)) as advance:
        for name in own_names:
            column = read_column(training, vocabulary, name)
            readings += _readings(column, vocabulary)
            categories = Categories.of(column)
            if column.origin == "duration" or column.instants:  # Cuts are in the policy's own unit or zone.
                days: nodes.Clause = nodes.WithinLast(plain := nodes.ColumnRef(name), 0)
                clause = days if column.kind is Kind.DATE else nodes.Compare(plain, ">", Decimal(0))
                column = training.table.read(Lowering.of(vocabulary).operand(clause))
            if column.kind is Kind.DATE and training.table.assigned and training.as_of:
                # Each date lies as far from the last day as from its own row's.
                own = assigned_days(training.table, Read(name, Kind.DATE, zone=vocabulary.zone))
                column = replace(column, stored=column.values + (training.as_of.toordinal() - EPOCH - own))
            blanks, others = census[name]
            unsampled_blanks = blanks > 0 and whole.sample is not whole
            candidates += column_candidates(column, bins, training.as_of, not others, unsampled_blanks)
            levels = np.flatnonzero(categories.counts) if categories else ()
            if bins == "paper" and column.kind is Kind.TEXT and len(levels) > MOST_LEVELS:
                crowded.append(name)
            if categories and bins != "paper" and len(levels) > 2:
                categorical[name] = Categorical(len(levels), blanks > 0)
                # The cuts already set the least and the greatest code apart.
                for level in levels[1:-1] if categories.is_ordered and len(levels) <= MOST_CODES else ():
                    candidates += worded(categories.test([level]), blanks > 0, both_ways=False)
            for candidate in candidates[len(bits) :]:
                bits.append(candidate_bits(candidate, training, vocabulary))
            advance(1)
        bits += (candidate_bits(phrased, training, vocabulary) for phrased in candidates[len(bits) :])
        for pairs in each(on_events, (name for name in names if name in training.operands)):
            candidates += (candidate for candidate, _ in pairs)
            bits += (line for _, line in pairs)
            advance(1)
    if crowded:
        notes.append(f"Only the {MOST_LEVELS} commonest values were tried in {listed(crowded)}.")
    if not candidates:
        fix = f"Check {option('features')} and {option('ignore')}."
        said = ["No column is left for a sentence to use.", fix, *whole.sample.notes, *notes]
        raise ExperimentError(" ".join(said))
    different = len({line.tobytes() for line in bits})
    if bins != "paper":
        kept = _supported(bits, len(training))
        candidates, bits = [candidates[place] for place in kept], [bits[place] for place in kept]
    columns = len({candidate.column for candidate in candidates})
    return Pool(
        tuple(candidates),
        np.array(bits),
        len(training),
        different,
        columns,
        tuple(notes),
        tuple(readings),
        categorical,
    )


def _readings(column: Column, vocabulary: nodes.Document) -> Iterator[nodes.Statement]:
    """Statements that make a policy read the column as the search did: a duration's unit, or "NA" as text."""
    called = {fold(call.column): call.unit for call in vocabulary.all(nodes.Call)}
    if column.origin == "duration":
        if fold(column.name) not in called:
            words = " ".join(re.findall(r"\w+", column.name))
            yield nodes.Call(column.name, words if words == column.name else f"the duration {words}", "days")
        elif singular((called[fold(column.name)] or "").lower()) not in TIME_UNITS:
            raise ExperimentError(
                f"`{column.name}` holds durations. End its `Call` with a unit, such as `, in days`."
            )
    for code in marked_levels(column):
        yield nodes.TreatAsText(column.levels[code], (column.name,))


def fewest_rows(rows: int) -> int:
    """The fewest of so many rows that a clause may set apart."""
    return min(_FEWEST_ROWS_A_CLAUSE, rows // 20)


def _supported(bits: Sequence[Words], rows: int) -> Sequence[int]:
    """The indices of the clauses with more than a handful of rows on each side; of all, if none has."""
    counts = np.array([np.bitwise_count(line).sum(dtype=np.int64) for line in bits])
    kept = np.minimum(counts, rows - counts) >= fewest_rows(rows)
    return np.flatnonzero(kept).tolist() or range(len(bits))


def candidate_bits(candidate: Candidate, training: Experiment, vocabulary: nodes.Document) -> Words:
    return pack(condition_mask(candidate.holds, training.table, document=vocabulary, as_of=training.as_of))


def _is_cut(condition: nodes.Condition) -> bool:
    """Whether the condition is a one-sided threshold on a number or a date, such as "age is above 30"."""
    match condition:
        case nodes.Not(nodes.MissingOr(comparison)):
            return isinstance(comparison, nodes.Compare | nodes.CompareDate)
        case nodes.MissingOr(comparison):
            return _is_cut(comparison)
        case nodes.Compare(relation=relation) | nodes.CompareDate(relation=relation):
            return relation in (">", ">=")
    return isinstance(condition, nodes.WithinLast | nodes.Ago)


def _phrased(vocabulary: nodes.Document, features: Sequence[str]) -> list[Candidate]:
    """Candidates for the clauses in the user's `Define` phrases, so that a found sentence can use those."""
    usable = {fold(name): name for name in features}
    clauses = (clause for define in vocabulary.all(nodes.Define) for clause in walk.clauses(define.meaning))
    return [
        Candidate(usable[fold(operand_key(clause))], clause, nodes.Not(clause))
        for clause in dict.fromkeys(clauses)
        if fold(operand_key(clause)) in usable
    ]


def read_column(rows: Experiment, vocabulary: nodes.Document, name: str) -> Column:
    return rows.table.column(name, missing=_codes(vocabulary, name))


def _codes(vocabulary: nodes.Document, name: str) -> list[nodes.Value]:
    treats = vocabulary.all(nodes.Treat)
    return [treat.value for treat in treats if not treat.columns or fold(name) in map(fold, treat.columns)]


def _is_zero_or_one(column: Column) -> bool:
    head_fails = len(column) > 1000 and not _is_zero_or_one(column.take(np.arange(1000)))
    if head_fails or column.kind is not Kind.NUMBER:
        return False
    known = (column.values == 0) | (column.values == 1)
    return bool((known if column.missing is None else known | column.missing).all())
