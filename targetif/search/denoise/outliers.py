"""Giving back the gain that was cut off extreme outcomes before denoising."""

from dataclasses import replace
from functools import partial

import numpy as np

from targetif.numeric import Floats, Words
from targetif.search.candidates.categories import level_of
from targetif.search.candidates.pool import Pool
from targetif.search.denoise.signals import Evidence
from targetif.search.optimizer.bits import unpack
from targetif.search.partitions import Partitions, Spread

# A level keeps its own excess if that is this many standard errors, which takes nine outcomes or more.
_CLEAR = 3.0


def with_excess(parts: Partitions, pool: Pool, bits: Spread, evidence: Spread) -> Spread:
    """Each row's known gain, plus its share of the excess.

    That is spread over all rows, so that a few big spenders cannot decide whom to target. But in a rare level
    with a large effect, most treated outcomes are extreme. So a level that stood out without its excess, and
    whose excess is clear too, keeps it.
    """
    picked = (place for place, candidate in enumerate(pool.candidates) if candidate in pool.rivals)
    places = [place for place in picked if level_of(pool.candidates[place].comparison) is not None]
    totals, squares, weights = (
        parts.total(partial(_by_level, places), evidence, bits) if places else np.zeros((3, 0))
    )
    kept = np.where(totals**2 > _CLEAR**2 * squares, totals, 0)
    whole = parts.total(Evidence.total_excess, evidence)
    rest, means = replace(whole, total=whole.total - kept.sum()).average(), kept / np.maximum(weights, 1e-300)
    return parts.map(
        lambda own, bits: own.known + rest + means @ unpack(bits[places], len(own.known)), evidence, bits
    )


def _by_level(places: list[int], evidence: Evidence, bits: Words) -> Floats:
    terms = evidence.excess * evidence.counted
    return np.asarray(np.array([terms, terms**2, evidence.counted]) @ unpack(bits[places], len(terms)).T)
