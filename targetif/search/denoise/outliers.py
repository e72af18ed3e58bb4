"""Giving back the gain that was cut off extreme outcomes before denoising."""

from dataclasses import replace
from functools import partial

import numpy as np

from targetif.grammar import nodes
from targetif.numeric import Floats, Words
from targetif.search.candidates.categories import level_of
from targetif.search.candidates.pool import Pool, sums_where
from targetif.search.denoise.signals import Evidence
from targetif.search.optimizer.bits import unpack
from targetif.search.partitions import Partitions, Spread

_RARE = 0.1
# A level keeps its excess at this squared z-score, which takes as many outcomes or more. The second is for a
# level that stood out even without its excess.
_CLEAR, _CLEAR_IF_PICKED = 16.0, 9.0


def with_excess(parts: Partitions, pool: Pool, bits: Spread, evidence: Spread) -> Spread:
    """Each row's known gain, plus its share of the excess.

    That is spread over all rows, so that a few big spenders cannot decide whom to target. But in a rare level
    with a large effect, most treated outcomes are extreme. So a level whose excess is clear keeps it.
    """
    places, sums = _rare_levels(pool), np.zeros((4, 0))
    if places:
        sums = parts.total(partial(_sums, places, False), evidence, bits)
        scores = _squared_scores(sums)
        bars = [_CLEAR_IF_PICKED if pool.candidates[place] in pool.rivals else _CLEAR for place in places]
        places = [places[at] for at in np.argsort(-scores, kind="stable") if scores[at] > bars[at]]
    # Two columns may name the same rows, and then only the clearer level has them.
    sums = parts.total(partial(_sums, places, True), evidence, bits) if places else sums[:, :0]
    kept = np.where(_squared_scores(sums) > _CLEAR_IF_PICKED, sums[0], 0)
    whole = parts.total(Evidence.total_excess, evidence)
    rest, means = replace(whole, total=whole.total - kept.sum()).average(), kept / np.maximum(sums[3], 1e-300)

    def known(own: Evidence, bits: Words) -> Floats:
        levels = zip(means, _exclusive(bits[places]), strict=True)
        return sum((mean * unpack(rows, len(own.known)) for mean, rows in levels), own.known + rest)

    return parts.map(known, evidence, bits)


def _rare_levels(pool: Pool) -> list[int]:
    tests = (candidate.comparison for candidate in pool.candidates)
    levels = (
        at for at, test in enumerate(tests) if isinstance(test, nodes.Flag) or level_of(test) is not None
    )
    return [at for at in levels if np.bitwise_count(pool.bits[at]).sum(dtype=np.int64) < _RARE * pool.rows]


def _sums(places: list[int], exclusive: bool, evidence: Evidence, bits: Words) -> Floats:
    """For each level: its excess, the variance of that as seen and over all assignments, and its weight."""
    terms, masks = evidence.excess * evidence.counted, _exclusive(bits[places]) if exclusive else bits[places]
    return sums_where(
        masks, terms, terms**2, (evidence.excess_spread * evidence.counted) ** 2, evidence.counted
    )


def _squared_scores(sums: Floats) -> Floats:
    return np.asarray(sums[0] ** 2 / np.maximum(sums[1:3].max(axis=0), 1e-300))


def _exclusive(masks: Words) -> Words:
    """Each mask less the rows of those before it."""
    own = masks.copy()
    own[1:] &= ~np.bitwise_or.accumulate(masks, axis=0)[:-1]
    return own
