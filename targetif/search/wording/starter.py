"""A starter vocabulary for a found policy: words for each of its columns, for the user to edit."""

import re
from contextlib import suppress

from targetif.errors import PolicyError
from targetif.grammar import nodes, walk
from targetif.grammar.parser import parse_vocabulary
from targetif.grammar.printer import print_document
from targetif.grammar.rewording import reword


def starter_vocabulary(policy: nodes.Document) -> str:
    """The text of a `.vocabulary` file. A column is left out if it has words, or its name makes none."""
    called = {call.column for call in policy.all(nodes.Call)}
    statements: list[nodes.Statement] = []
    for clause in walk.sentence_clauses(policy):
        if isinstance(column := clause.operand, nodes.ColumnRef) and column.name not in called:
            new = _statement(column, walk.when_filled(clause))
            if new not in statements and _serves([*statements, new], policy):
                statements.append(new)
    statements.sort(key=lambda statement: isinstance(statement, nodes.Call))
    return print_document(nodes.Document(tuple(statements)))


def _statement(column: nodes.ColumnRef, test: nodes.Clause) -> nodes.Call | nodes.Define:
    words = " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name))).lower()
    if isinstance(test, nodes.Flag):
        # No phrase is given for the opposite, which would hold of a blank where `is false` does not.
        words = re.sub(r"^is (?=.)", "", words)
        return nodes.Define(f"is marked {words}" if test.value else f"is marked as not {words}", test)
    return nodes.Call(column.name, f"her {words}")


def _serves(statements: list[nodes.Statement], policy: nodes.Document) -> bool:
    """Whether the statements read back as written, and the policy reads one way in their words."""
    vocabulary = nodes.Document(tuple(statements))
    with suppress(PolicyError):
        reword(policy, vocabulary)
        return parse_vocabulary(print_document(vocabulary), "the starter vocabulary") == vocabulary
    return False
