"""The one examination that `check`, `search`, `evaluate`, `compare` and `uplift` share."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from targetif.errors import DataError
from targetif.experiment import features as kinds
from targetif.experiment import names as name_says
from targetif.experiment.checks.assignment import (
    Reading,
    assignment_finding,
    biases,
    joint_finding,
    reading,
    tells_the_arm,
)
from targetif.experiment.checks.blanks import attrition_finding
from targetif.experiment.checks.copies import copies_finding
from targetif.experiment.checks.extremes import extreme_finding
from targetif.experiment.checks.findings import Finding, Leak, stop_on
from targetif.experiment.checks.groups import Groups, could_name_groups, group_finding
from targetif.experiment.checks.later import leak_finding
from targetif.experiment.checks.order import has_order, order_finding
from targetif.experiment.checks.pairs import pair_finding
from targetif.experiment.checks.scan import Scanned, Scanner
from targetif.experiment.checks.unusable import date_finding, stray_findings
from targetif.experiment.checks.weights import is_in_doubt, weight_finding
from targetif.experiment.experiment import Experiment
from targetif.experiment.names import says
from targetif.experiment.whole import Whole
from targetif.progress import stage
from targetif.words import listed

_MANY_TEXTS, _MOST_SUSPECTED_KEYS = 20, 8
# In standard errors, after allowing for rows that were assigned together.
_CLEAR = 4.5
_DOUBTFUL = 0.01


@dataclass(frozen=True)
class Examination:
    """The `findings` stop a run. `unexamined` says what could not be looked at, or was taken on trust.

    `suspects` are the columns with a sign of a leak that outcome models would otherwise read.
    """

    findings: tuple[Finding, ...]
    suspects: tuple[Leak, ...]
    columns: tuple[Scanned, ...]
    notes: tuple[str, ...]
    unexamined: tuple[str, ...]

    def passed(self) -> "Examination":
        """Raises `DesignError`, or its kind `LeakError`, if there is any finding."""
        stop_on(self.findings)
        return self


def stop_on_leaks(experiment: Whole) -> None:
    """Raise `LeakError`, or another `DesignError`, for whatever would stop a search before it starts."""
    examine(experiment).passed()


def examine(whole: Whole, given: Collection[str] = (), *, searching: bool = True) -> Examination:
    """Look at every column, whatever its role.

    Decisions read the columns of a `given` policy and, if `searching`, any feature.
    """
    with stage("Examining the experiment"):
        return _Examiner(whole, given, searching).examination()


class _Columns:
    """The columns that have no part in the design, by what they seem to be."""

    def __init__(self, rows: Experiment, given: Collection[str]) -> None:
        roles, known = rows.design.roles, {*rows.predictors, *given}
        self.measured: list[str] = []
        self.ids: list[str] = []
        self.keys: list[str] = []
        self.unread: list[str] = []
        designed = set(roles.columns) - {roles.strata, roles.cluster}
        for name in dict.fromkeys(name for name in rows.table.names if name in known or name not in designed):
            try:
                column = rows.table.column(name)
            except DataError:
                self.unread.append(name)
                continue
            if name not in rows.predictors and kinds.uninformative(column):
                continue
            kind = None if name in known and name not in rows.vouched else kinds.identifying(column)
            if name not in known and kind in (kinds.AN_ID, kinds.FREE_TEXT):
                self.ids.append(name)
            elif name in known or kind != kinds.PERSONAL:
                self.measured.append(name)
            is_key = kind not in (None, kinds.EXPORT_TIME) or len(column.levels) > _MANY_TEXTS
            if is_key and name not in (roles.cluster, roles.strata):
                self.keys.append(name)


class _Examiner:
    def __init__(self, whole: Whole, given: Collection[str], searching: bool) -> None:
        self.whole, self.given, self.searching = whole, given, searching
        self.rows = rows = whole.sample
        self.roles, self.columns = rows.design.roles, _Columns(rows, given)
        self.scanner = Scanner(whole, len(self.columns.measured) + len(self.columns.ids) + 1)
        self.scanned = self.scanner.scan(self.columns.measured)
        self.groups: Groups | None = None
        self.taken_for_results: list[str] = []
        # An estimated propensity has read every feature, so there a leak cannot just be set aside.
        features = (*rows.features, *rows.design.features.undated)
        self.read = {*given, *(features if searching or self.roles.estimates else ())}

    def examination(self) -> Examination:
        whole, rows, design = self.whole, self.rows, self.rows.design
        findings = [
            *self._of_rows(),
            *self._of_columns(),
            *extreme_finding(whole),
            *attrition_finding(rows),
        ]
        suspects = (it.leak(rows) for it in self._unvouched() if it.name in rows.predictors)
        if self.searching:
            wanted = [
                it for it in self.roles.needed if it not in self.roles.columns and it not in rows.protected
            ]
            undated = [
                it.name for it in self.scanned if it.name in design.features.undated and not it.leak(rows)
            ]
            findings += [*stray_findings(whole, wanted), *date_finding(rows, undated)]
        return Examination(
            tuple(findings),
            tuple(filter(None, suspects)),
            tuple(self.scanned),
            (design.comparison, *self._notes()),
            tuple(self._unexamined()),
        )

    def _unvouched(self) -> list[Scanned]:
        """The propensity is adjusted for the other columns, or they are the design's own."""
        trusted = {*self.rows.before, *self.rows.protected, self.roles.cluster}
        return [it for it in self.scanned if it.name not in trusted]

    def _of_rows(self) -> Iterator[Finding]:
        rows = self.rows
        yield from weight_finding(self.whole, self.columns.measured)
        differing = sorted(
            (it for it in self._unvouched() if it.differs), key=lambda it: -it.difference.z_score
        )
        # A column that differs may name the groups, unless it is a result of the treatment.
        results = {it.name for it in differing if it.giveaway or says(it.name, name_says.RESPONSE)}
        suspected = [
            it.name
            for it in differing[:_MOST_SUSPECTED_KEYS]
            if could_name_groups(rows.table.column(it.name))
        ]
        keys = [name for name in dict.fromkeys([*self.columns.keys, *suspected]) if name not in results]
        telling = {it.name for it in differing if tells_the_arm(it)}
        features = [name for name in rows.predictors if name not in telling]
        if found := group_finding(self.whole, keys, features, [it.name for it in differing]):
            finding, self.groups = found
            yield finding
            self.scanned = list(map(self._allowing_for_groups, self.scanned))
        elif not self._has_ids:
            yield from copies_finding(rows, features)

    def _allowing_for_groups(self, column: Scanned) -> Scanned:
        assert self.groups is not None
        is_clear = column.difference.z_score >= _CLEAR * self.groups.inflation**0.5
        if is_clear and column.name != self.groups.name:
            return column
        return replace(column, difference=replace(column.difference, imbalanced=False, p_value=1.0))

    def _of_columns(self) -> Iterator[Finding]:
        rows, scanned = self.rows, self._unvouched()
        suspects = [it for it in scanned if it.name in self.read and it.leak(rows)]
        doubtful = {it.name for it in scanned if it.difference.p_value < _DOUBTFUL}
        leaks, causes = [], suspects
        if any(reading(it) is Reading.RESULT for it in suspects):
            # Beside a sure leak, a column that could be either is most likely another.
            causes = [it for it in suspects if reading(it) is Reading.CAUSE]
            leaks = list(filter(None, (it.leak(rows) for it in suspects if it not in causes)))
            yield leak_finding(rows, leaks, self.given, doubtful | {it.name for it in causes})

        others = [it for it in scanned if it.name not in self.read and it.differs]
        sound = [it.name for it in self.scanned if it.name in rows.predictors and not it.leak(rows)]
        barred = [it for it in others if biases(it, rows, sound)]
        self.taken_for_results = [it.name for it in others if it not in barred]
        if causes or barred:
            yield assignment_finding(rows, causes, barred, self.given, doubtful)
        if self.groups is None:
            if self.roles.weight_kind != "counts":
                yield from order_finding(self.scanner, self.columns.ids, [it for it in scanned if it.differs])
            if not (suspects or barred):
                yield from joint_finding(self.whole, [it for it in self.scanned if it.name in sound])
                yield from pair_finding(rows, sound)

    def _notes(self) -> Iterator[str]:
        if is_in_doubt(self.rows):
            yield (
                f"{self.roles.weight} is taken for sampling weights, since the rows are not those of counts."
            )
        if names := [name for name in self.taken_for_results if name not in self.rows.predictors]:
            yield f"Taken for results of the treatment, since the arms differ in them: {listed(names)}."

    @property
    def _has_ids(self) -> bool:
        return any(says(name, name_says.PERSON_ID) for name in (*self.columns.keys, self.roles.cluster or ""))

    def _unexamined(self) -> Iterator[str]:
        if not self._has_ids:
            yield "Whether a customer has several rows with different cells: no column is named as her id."
        if not has_order(self.rows):
            yield "The order of the rows, which could show waves: this table has none."
        if not self.roles.propensity:
            yield "Whether an arm lost rows before the export. To test that, give the planned --propensity."
        if unnamed := [name for name in self.rows.features if name not in self.rows.vouched]:
            yield (
                f"Whether {listed(unnamed)} came before the treatment: no test can date a column. Name those "
                "that did in --features."
            )
        if self.columns.unread:
            yield f"{listed(self.columns.unread)}, which could not be read."
        if self.taken_for_results:
            yield (
                f"Whether {listed(self.taken_for_results)} decided who was treated. "
                "The arms differ there, which is "
                "taken for a result of the treatment."
            )
