"""Proofs about every possible customer, on which trees, `lint`, `diff` and `explain` rest."""
