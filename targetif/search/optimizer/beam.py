"""Beam search, which grows sentences a clause at a time. With a width of one it is greedy search."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from targetif.compiler.sentence_shapes import CONNECTIVES, connectives
from targetif.numeric import Floats, Words
from targetif.search.optimizer.bits import by_row
from targetif.search.optimizer.engine import Engine, Lines, LocalEngine
from targetif.search.optimizer.packs import Layout
from targetif.search.optimizer.sentence import Operator, Sentence, Step
from targetif.search.optimizer.sums import mask_totals

Merit: TypeAlias = Callable[[Floats], Floats]
"""From the sums of each measure over a sentence's rows, stacked on the first axis, to what is maximized."""
Masks: TypeAlias = Callable[[Layout], list[Words]]
"""Some sets of a layout's rows, as packed bits."""

# Different wordings often pick the same rows, so more are tried than are kept.
_TRIES_A_PLACE = 16
# A column with blanks has each cut twice.
_NEIGHBOURS = 2


class BeamEntry(NamedTuple):
    """A sentence in the beam, with its objective value (`merit`)."""

    sentence: Sentence
    merit: float
    sums: Floats
    """The sum of each measure over the sentence's rows."""
    rows: Words
    """The layout's rows that the sentence targets, as packed bits."""


def total_gain(sums: Floats) -> Floats:
    gain: Floats = sums[0]
    return gain


def grow(
    engine: Engine,
    measures: Lines,
    max_clauses: int,
    operators: tuple[Operator, ...],
    width: int,
    merit: Merit = total_gain,
    deadline: float = np.inf,
    *,
    diverse: bool = False,
) -> Iterator[list[BeamEntry]]:
    """Yield the beam at each length from one up: the `width` best sentences with different rows, best first.

    `measures` is (quantities, rows), and `merit` scores a sentence from their sums over its rows. Cost for
    each length and quantity: one vector addition for each row, group of related clauses and 32 sentences.

    The cuts of a column are numbered in order, and one good cut's neighbours would fill the beam. A `diverse`
    beam takes a clause only if it does no worse than those numbered next to it.
    """
    layout = engine.layout
    clauses = list(layout.positions)
    beam = [BeamEntry(Sentence(everyone=True), 0.0, np.zeros(0), layout.everyone)]

    def identity(rows: Words, sums: Floats) -> bytes:
        # Sentences that differ only outside a sample differ in their sums, unless those rows add nothing.
        return rows.tobytes() + (sums + 0.0).tobytes() if engine.is_sample else rows.tobytes()

    for length in range(max_clauses):
        sums, both = literal_sums(engine, measures, _masks(engine, beam))
        if length == 0:
            alone, whole = both, sums.ravel()
            seen = {identity(layout.everyone, whole), identity(0 * layout.everyone, 0 * whole)}
        joins = connectives(operators) if length else ("and",)
        options = np.stack([joined(operator, sums, alone, both) for operator in joins], axis=1)

        merits = _peaks(merit(options)) if diverse else merit(options)
        parents, beam = beam, []
        for choice in best_first(merits.ravel(), width * _TRIES_A_PLACE):
            join, parent, negated, index = map(int, np.unravel_index(choice, merits.shape))
            literal = layout.targeted(Sentence((Step(None, clauses[index], bool(negated)),)))
            rows = CONNECTIVES[joins[join]](parents[parent].rows, literal)
            totals = options[:, join, parent, negated, index].copy()
            # Greedy search must take its best step even if that changes nothing; a beam has better uses for
            # a place.
            if (key := identity(rows, totals)) in seen and width > 1:
                continue
            seen.add(key)
            step = Step(joins[join] if length else None, clauses[index], bool(negated))
            sentence = Sentence((*parents[parent].sentence.steps, step))
            beam.append(BeamEntry(sentence, merits.flat[choice], totals, rows))
            if len(beam) == width:
                break
        if not beam:
            return
        yield beam
        if time.monotonic() > deadline:
            return


def _masks(engine: Engine, beam: list[BeamEntry]) -> Masks:
    if not engine.is_sample:
        return lambda _: [grown.rows for grown in beam]
    sentences = [grown.sentence for grown in beam]
    return lambda layout: list(map(layout.targeted, sentences))


def mask_seconds(engine: Engine) -> float:
    """Estimate one core's seconds to try every next clause on one sentence of a beam, per summed array."""
    layout = engine.layout
    return 6e-11 * engine.rows * (float(layout.busy.sum()) + 10) + 5e-8 * len(layout.clause) + 3e-5


def literal_sums(engine: Engine, measures: Lines, masks: Masks) -> tuple[Floats, Floats]:
    """Sum each array in `measures` over each mask, and over its rows where each clause holds or fails.

    Both results are (measures, masks, 2, clauses), the first by broadcasting.
    """
    positions = list(engine.layout.positions.values())
    sums, stored = engine.total(partial(_stored_sums, masks, positions), measures)
    holds = np.where(engine.layout.flipped[positions], sums - stored, stored)
    return sums[..., None], np.stack([holds, sums - holds], axis=2)


def _stored_sums(
    masks: Masks, positions: list[int], engine: LocalEngine, measures: Floats
) -> tuple[Floats, Floats]:
    rows = np.array(masks(engine.layout))
    lanes = np.ascontiguousarray(by_row(rows)[:, : engine.layout.rows])
    none = np.zeros((len(rows), len(positions)))
    return (
        np.array([mask_totals(line, lanes)[: len(rows), None] for line in measures]),
        np.array(
            [
                engine.cross_sums(line, lanes)[positions, : len(rows)].T if line.any() else none
                for line in measures
            ]
        ),
    )


def joined(operator: Operator, sentence: Floats, clause: Floats, both: Floats) -> Floats:
    """The sum over the rows of "sentence `operator` clause", from the sums over each and over both."""
    if operator == "and":
        return both
    return sentence + clause - (both if operator == "or" else 2 * both)


def _peaks(merits: Floats) -> Floats:
    """The merits, with minus infinity in the place of any that a neighbour on the last axis beats."""
    peaks = merits.copy()
    for shift in range(1, _NEIGHBOURS + 1):
        peaks[..., shift:][merits[..., shift:] < merits[..., :-shift]] = -np.inf
        peaks[..., :-shift][merits[..., :-shift] < merits[..., shift:]] = -np.inf
    return peaks


def best_first(merits: Floats, count: int) -> list[int]:
    """The indices of the `count` greatest merits above minus infinity; equal ones stay in order."""
    cut = np.partition(merits, -count)[-count] if count < len(merits) else -np.inf
    places = np.flatnonzero((merits >= cut) & (merits > -np.inf))
    return list(places[np.argsort(-merits[places], kind="stable")[:count]].tolist())
