"""Does a policy fit a table's columns and types?"""

from collections.abc import Mapping

from targetif.compiler.kinds import Kind, wanted_kind
from targetif.errors import PolicyError
from targetif.grammar import nodes, walk


def check(document: nodes.Document, kinds: Mapping[str, Kind]) -> None:
    """Raise one error that lists every clause on an unlike type. `kinds` is by the policy's own names."""
    problems = dict.fromkeys(
        f"`{clause.column}` holds {kind.value}, but the policy compares it as {wanted.value}."
        for clause in walk.decision_clauses(document)
        if (wanted := wanted_kind(clause)) and not (kind := kinds[clause.column]).serves(wanted)
    )
    if problems:
        raise PolicyError("\n".join(problems))
