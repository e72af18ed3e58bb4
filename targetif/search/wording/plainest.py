"""The pass that every found sentence goes through before it is printed and scored."""

from collections.abc import Iterable

from targetif.experiment import BaseExperiment
from targetif.grammar import nodes, walk


class Wording:
    """The plainest way to say sentences about the `whole` experiment, most of which test only `columns`."""

    def __init__(self, whole: BaseExperiment, vocabulary: nodes.Document, columns: Iterable[str]) -> None:
        self._whole, self._vocabulary, self._columns = whole, vocabulary, tuple(columns)

    def sentence(self, found: nodes.Sentence) -> nodes.Sentence:
        """A sentence of no more clauses that decides every row of the table as `found` does."""
        return found

    def condition(self, found: nodes.Condition) -> nodes.Condition:
        return walk.conditions(self.sentence(nodes.Target(found)))[0]
