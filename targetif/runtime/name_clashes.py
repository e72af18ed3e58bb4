"""A policy's own names that a table's columns show to be mistakes."""

from collections.abc import Iterator, Sequence

from targetif.compiler.kinds import fold, nearest
from targetif.grammar import nodes, walk
from targetif.runtime.stop import Stop

_SAME_NAME = 0.8


def name_clashes(document: nodes.Document, names: Sequence[str]) -> Iterator[Stop]:
    """A `Treat` for a misspelt column does nothing, and words that spell a column hide it."""
    present = set(map(fold, names))
    clauses = {fold(clause.column): clause for clause in walk.decision_clauses(document)}
    treats = (it for it in document.in_force if isinstance(it, nodes.Treat | nodes.TreatAsText))
    for name in dict.fromkeys(name for treat in treats for name in treat.columns):
        # A shared `Treat` may well name columns that this table lacks, such as spend_6m beside spend_3m.
        alike = (it for it in clauses if list(filter(str.isdigit, it)) == list(filter(str.isdigit, name)))
        if present and fold(name) not in present and (close := nearest(name, alike, _SAME_NAME)):
            problem = f"A `Treat` statement names `{name}`, but there is no such column."
            yield Stop(
                "unknown-column",
                clauses[close],
                problem,
                f"If it means `{close}`, correct it; if not, remove it.",
            )
    worded = [
        (call.words, [clauses[key]])
        for call in document.all(nodes.Call)
        if (key := fold(call.column)) in clauses
    ]
    for rule in walk.all_conditions(document):
        worded += (
            (it.text, list(walk.clauses(it))) for it in walk.descend(rule) if isinstance(it, nodes.Phrase)
        )
    for words, meant in dict(worded).items():
        if fold(words) in present.difference(fold(clause.column) for clause in meant):
            problem = (
                f'The policy gives "{words}" a meaning of its own, but the table has a column of that name.'
            )
            yield Stop("ambiguous", meant[0], problem, "Word its `Define` or `Call` differently.")
