"""The one optimizer: maximize `gains @ mask` over sentences. It knows nothing of tables or experiments.

`driver` is the way in. `layout` arranges the clauses and `problem` rounds the gains. `exact` and `heuristic`
search, through an `engine`: `cpu` (with `sums` and `scan`), `cuda` (with `kernels.cu`), or the one over
partitions in `targetif.spark`. Exact search bounds each set of clauses with the `sieve`, and `judge` tries
the `forms` on those that pass.
"""

from targetif.search.optimizer.checks import LONGEST_SENTENCE, Method, check_request
from targetif.search.optimizer.driver import MOST_CANDIDATES, QUICK_SECONDS, Found, Optimizer, best_sentence

__all__ = [
    "LONGEST_SENTENCE",
    "MOST_CANDIDATES",
    "QUICK_SECONDS",
    "Found",
    "Method",
    "Optimizer",
    "best_sentence",
    "check_request",
]
