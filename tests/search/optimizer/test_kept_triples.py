"""Long searches keep the triples' sums where there is room, and sum every part where there is not."""

import numpy as np
import pytest

from targetif.search import Limit, best_sentence
from targetif.search.optimizer import cpu


@pytest.mark.parametrize("length", [4, 5])
@pytest.mark.parametrize("limits", [(), (Limit("at most 300", high=300),)])
def test_the_sentence_is_the_same_either_way(monkeypatch, length, limits):
    random = np.random.default_rng(length)
    clauses, gains = random.random((1500, 37)) < random.uniform(0.1, 0.9, 37), random.normal(size=1500)
    kept = best_sentence(clauses, gains, length, "exact", limits=limits, device="cpu")
    monkeypatch.setattr(cpu, "_MOST_KEPT_TRIPLES", 0)
    assert best_sentence(clauses, gains, length, "exact", limits=limits, device="cpu") == kept
    assert kept.plan.clauses == length
