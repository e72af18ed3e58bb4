"""The policy that users hold. Each method loads only the libraries that it needs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from targetif.compiler.json_form import MAX_JSON_BYTES, english_in, from_json, is_json, to_json
from targetif.compiler.lower import DecisionList, as_of_time, lower_policy
from targetif.compiler.python import row_function, to_python
from targetif.errors import UsageError
from targetif.files import PathLike, read_text, write_text
from targetif.grammar import nodes, walk
from targetif.grammar.parser import parse_policy
from targetif.grammar.printer import print_document, print_sentence
from targetif.provenance import record_in
from targetif.runtime.never_blanks import refuse_unplaced_blanks
from targetif.runtime.row import ROW_FAULTS, Row, RowFunction, row_error

if TYPE_CHECKING:
    from targetif.analysis.difference import Difference
    from targetif.analysis.examples import ExampleReport
    from targetif.analysis.explain import Explanation
    from targetif.analysis.findings import LintReport
    from targetif.compiler.tree import DecisionTree
    from targetif.runtime.ambiguous_cells import AmbiguousCells
    from targetif.runtime.apply import Applied
    from targetif.runtime.table import Table


class Policy:
    """A targeting policy. `is within the last ...` counts from the `as_of` day, by default today.

    One that a search found has a `record` of where it came from, as lines of comment.
    """

    def __init__(self, document: nodes.Document, folder: Path | None = None, record: str = "") -> None:
        self.document, self.record = document, record
        self._folder = folder

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Policy) and self.document == other.document

    def __hash__(self) -> int:
        return hash(self.document)

    def __reduce__(self) -> tuple[Any, ...]:
        return Policy, (self.document, self._folder, self.record)

    def __str__(self) -> str:
        return print_document(self.document).rstrip("\n")

    def __repr__(self) -> str:
        return f"<Policy: {self.sentence}>"

    @property
    def sentence(self) -> str:
        """The `Target` or `Send` statement, on one line."""
        return print_sentence(self.document)

    @property
    def clauses(self) -> int:
        """The length of the sentence. `Never` rules do not count."""
        return len(walk.sentence_clauses(self.document))

    @property
    def actions(self) -> tuple[str, ...]:
        """The actions of a "Send" policy, in reading order. A "Target" policy has none."""
        return walk.actions(self.document)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(walk.columns(self.document))

    @cached_property
    def _lowered(self) -> DecisionList:
        return lower_policy(self.document)

    @cached_property
    def _decide(self) -> RowFunction:
        return row_function(self._lowered)

    @cached_property
    def _ambiguous(self) -> AmbiguousCells:
        from targetif.runtime.ambiguous_cells import AmbiguousCells

        return AmbiguousCells(self.document)

    def _unambiguous(self, table: object, as_of: date | str | None) -> tuple[Table, date]:
        from targetif.runtime.table import as_table

        known, moment = as_table(table), as_of_time(as_of)
        self._ambiguous.refuse(known, moment)
        return known, moment

    def mask(self, table: object, *, as_of: date | str | None = None) -> Any:
        """For each row, whether it gets any action.

        `table` is a pandas, Polars or Arrow table, or a dict of NumPy or CuPy arrays.
        """
        from targetif.runtime.mask import targeted

        return targeted(self._lowered, *self._unambiguous(table, as_of))

    def decide(self, table: object, *, as_of: date | str | None = None) -> Any:
        """For each row: a bool for "Target"; the action's name or `None` for "Send"."""
        from targetif.runtime.mask import decisions

        return decisions(self._lowered, *self._unambiguous(table, as_of))

    def decide_one(self, row: Row, *, as_of: date | str | None = None) -> nodes.Decision:
        """The decision for one row, given as a mapping from column names to cells."""
        try:
            return self._decide(row, None if as_of is None else as_of_time(as_of))
        except ROW_FAULTS as fault:
            raise row_error(fault, row) from None

    def explain(self, row: Row, *, as_of: date | str | None = None) -> Explanation:
        """Why this customer gets her decision, and the least change that would bring each other one."""
        from targetif.analysis.explain import explain

        explanation = explain(self.document, row, as_of=as_of)
        refuse_unplaced_blanks(self.document, row)
        return explanation

    def lint(
        self, *, data: object = None, protected: Sequence[str] = (), as_of: date | str | None = None
    ) -> LintReport:
        """Mistakes in the policy and, given a table, in how it fits that table."""
        from targetif.analysis.lint import lint_document

        return lint_document(self.document, data=data, protected=protected, as_of=as_of, folder=self._folder)

    def test(self, *, as_of: date | str | None = None) -> ExampleReport:
        """Run the policy's `Example` statements."""
        from targetif.analysis.examples import run_examples

        return run_examples(self.document, as_of=as_of)

    def diff(self, new: Policy, *, data: object = None, as_of: date | str | None = None) -> Difference:
        """Is `new` equivalent, narrower, broader or different? Given a table, who changes side?"""
        from targetif.analysis.diff import diff_documents

        return diff_documents(self.document, new.document, data=data, as_of=as_of)

    def check(self, table: object, *, as_of: date | str | None = None, allow_unseen: bool = False) -> None:
        """Raise whatever error would stop `apply` on this table."""
        from targetif.runtime.safeguards import check_table

        check_table(self.document, table, as_of=as_of, allow_unseen=allow_unseen)

    def apply(self, data: PathLike, out: PathLike, **options: Any) -> Applied:
        """Write the file `data` to `out` with a decision column, and the options of `targetif apply`."""
        from targetif.runtime.apply import apply_policy

        return apply_policy(self.document, data, out, **options)

    def to_english(self) -> str:
        """The text of the policy's file."""
        return "\n".join(filter(None, [print_document(self.document), self.record]))

    def to_tree(self) -> DecisionTree:
        """The decision tree. Print it, or call its `to_dot` or `to_svg`."""
        from targetif.compiler.tree import DecisionTree

        return DecisionTree.of(self.document)

    def to_sql(
        self,
        dialect: str = "duckdb",
        *,
        data: object = None,
        types: Mapping[str, str] | None = None,
        as_of: date | str | None = None,
        allow_unseen: bool = False,
    ) -> str:
        """One expression that gives the decision. A sample table or `types` tells how columns are stored.

        Whatever would stop `apply` on the sample stops this.
        """
        from targetif.compiler.sql.expression import to_sql
        from targetif.runtime.storage import stored_columns

        columns = stored_columns(self.document, data, types or {}, as_of, allow_unseen)
        return to_sql(self.document, dialect, columns, None if as_of is None else as_of_time(as_of))

    def to_python(self) -> str:
        """The source of a function `decide(row)` that needs only the standard library."""
        return to_python(self.document)

    def to_json(self) -> str:
        """The versioned JSON form, which `parse` and `load` read back."""
        return to_json(self.document, self.to_english())

    def save(self, path: PathLike) -> None:
        """Write the policy as English or, if the name ends in .json, as JSON."""
        write_text(path, self.to_json() if str(path).lower().endswith(".json") else self.to_english())


def parse(text: str, source: str = "<policy>") -> Policy:
    """The policy that `text` states, in English or in the JSON form. Errors call it `source`."""
    if not isinstance(text, str):
        raise UsageError(f"parse takes a policy's text, not a {type(text).__name__}. For a file, use load.")
    if not is_json(text):
        return Policy(parse_policy(text, source), record=record_in(text))
    return Policy(from_json(text, source), record=record_in(english_in(text)))


def load(path: PathLike) -> Policy:
    """The policy in a file, in English or in the JSON form."""
    policy = parse(read_text(path, limit=MAX_JSON_BYTES), str(path))
    return Policy(policy.document, Path(path).absolute().parent, policy.record)
