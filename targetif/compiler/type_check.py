"""Checks that a policy's clauses fit the types of a table's columns."""

from collections.abc import Mapping

from targetif.compiler.checked_form import reads_of
from targetif.compiler.column_kinds import Kind, wanted_kind
from targetif.compiler.lower import Lowering
from targetif.errors import PolicyError
from targetif.grammar import nodes, walk


def check(document: nodes.Document, kinds: Mapping[str, Kind]) -> None:
    """Raise one error listing each column compared as the wrong type. `kinds` uses the policy's names."""
    comparisons = filter(wanted_kind, walk.decision_clauses(document))
    problems = dict.fromkeys(
        f"`{read}` holds {kind.value}, but the policy compares it as {read.kind.value}."
        for operand in map(Lowering.of(document).operand, comparisons)
        for read in reads_of(operand)
        if read.kind and not (kind := kinds[read.column]).serves(read.kind)
    )
    if problems:
        raise PolicyError("\n".join(problems))
