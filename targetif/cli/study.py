"""The options that describe an experiment, shared by every command that reads one, and the study file."""

import re
import shlex
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

from targetif.cli import command_line
from targetif.cli.reading import AS_FOUND, Reading
from targetif.compiler.kinds import nearest
from targetif.errors import TargetifError, UsageError
from targetif.files import read_text
from targetif.words import listed

if TYPE_CHECKING:
    from targetif.experiment import Experiment
    from targetif.runtime.batches import Batches

# Codes and arms such as -999 or -1 start with a hyphen.
_Value = Annotated[str | None, Parameter(allow_leading_hyphen=True)]
_Values = Annotated[tuple[str, ...], Parameter(allow_leading_hyphen=True)]


@Parameter(name="*", group=Group("Describing the experiment"), show_default=False)
@dataclass(frozen=True, kw_only=True)
class Study:
    """How a table describes an experiment.

    Parameters
    ----------
    study
        A TOML file that holds any of these options, such as outcome = "spend". Flags win over it, but add
        to its lists of codes, and of columns to adjust for, ignore, vouch for or protect.
    treatment
        The column that names each row's arm. Required.
    outcome
        The column that the treatment should move. Required.
    control
        The untreated arm. Optional when the column is 0/1, true/false or yes/no.
    treated
        The arm to target with. Repeat it to pool arms; any other arm is left out.
    goal
        Whether more of the outcome is better (the default) or worse.
    margin
        The money that one unit of outcome is worth: a number, a column, or ARM=NUMBER for each arm.
    cost
        The cost of treating one customer, in the same forms. Needs --margin.
    redemption_cost
        A cost paid only for treated customers who buy, such as a coupon. Needs --margin.
    propensity
        The chance of treatment: a number, a column, "estimate", or ARM=NUMBER for each arm. Default: the
        observed share.
    features
        The columns that a sentence may use, as A,B or patterns such as "spend_*". Default: all.
    adjust
        Columns from before treatment that make the estimates sharper and fairer, but appear in no sentence.
    ignore
        Columns to use for nothing, such as those measured after treatment.
    before
        Columns measured before treatment, whatever the leak checks suspect.
    protected
        Columns that no sentence may use. Results give the targeting rate in each of their groups.
    as_of
        The day of the experiment, such as 2024-01-31, for clauses about dates.
    strata
        The column within whose groups treatment was assigned.
    cluster
        The column whose groups (households, stores) were assigned together.
    weight
        The column that says how many customers each row stands for.
    weight_kind
        Whether those are counts of customers with the very same row, or the weights of a sample.
    missing
        A code that means blank, such as -999. Repeatable.
    blank_as_zero
        Count a blank outcome as 0, for customers who bought nothing.
    drop_missing
        Leave out rows whose treatment or outcome is blank.
    cap
        Count any outcome above this amount as this amount. No row is dropped.
    """

    study: Path | None = None
    treatment: str | None = None
    outcome: str | None = None
    control: _Value = None
    treated: _Values = ()
    goal: Literal["maximize", "minimize"] | None = None
    margin: tuple[str, ...] = ()
    cost: tuple[str, ...] = ()
    redemption_cost: tuple[str, ...] = ()
    propensity: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    adjust: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    before: tuple[str, ...] = ()
    protected: tuple[str, ...] = ()
    as_of: str | None = None
    strata: str | None = None
    cluster: str | None = None
    weight: str | None = None
    weight_kind: Literal["counts", "sampling"] | None = None
    missing: _Values = ()
    blank_as_zero: bool = False
    drop_missing: bool = False
    cap: float | None = None
    reading: Reading = AS_FOUND

    @property
    def files(self) -> tuple[Path, ...]:
        """The files that these options read, which no output may replace."""
        return () if self.study is None else (self.study,)

    def options(self) -> dict[str, Any]:
        """The keywords of `Experiment` and `Reading`: the study file's, with the flags laid over them."""
        given = vars(self) | vars(self.reading)
        flags = {name: given[name] for name, default in _DEFAULTS.items() if given[name] != default}
        stored = {} if self.study is None else _read_study(self.study)
        lists = {name: it if isinstance(it, list) else [it] for name, it in stored.items() if name in _ADDED}
        return stored | {name: (*lists[name], *it) if name in lists else it for name, it in flags.items()}


NO_OPTIONS = Study()

_DEFAULTS = {
    name: it for name, it in (vars(NO_OPTIONS) | vars(AS_FOUND)).items() if name not in ("study", "reading")
}
# Were a flag to replace one of these lists, a column that the study rules out would come back.
_ADDED = ("adjust", "ignore", "before", "protected", "missing")
_MOST_NAMES = 40
_CHOICES = {
    "decimal": ("point", "comma"),
    "dates": ("day-first", "month-first"),
    "weight_kind": ("counts", "sampling"),
}
_SPACE = "[\u00a0\u2007\u202f]"
_TYPESET = re.compile(
    r"""(?P<valid>"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|#.*)"""
    '|(?P<double>["\u201c\u201d\u201e][^"\u201c\u201d\n]*["\u201c\u201d])'
    # A closing single quote is also an apostrophe, so only one that ends a value or a key counts.
    "|(?P<single>[\u2018\u2019'][^\n]*?[\u2019'](?=\\s*(?:[,=#\\]}]|$)))"
    f"|(?P<dash>[\u2013\u2212])|{_SPACE}",
    re.MULTILINE,
)


@contextmanager
def open_experiment(data: Path, study: Study) -> Iterator["Experiment"]:
    """Read the experiment into memory, as `open_study` describes it."""
    with open_study(data, study) as (batches, options):
        from targetif.experiment import DesignError, Experiment, examine

        try:
            experiment = Experiment(batches, **options)
        except DesignError as error:
            # The table could not be read as described. Its first remedy lets the other faults be seen too.
            findings = list(error.findings)
            with suppress(TargetifError):
                mended = Experiment(batches, **options | dict(findings[0].remedies[0].options))
                findings += [it for it in examine(mended).findings if it.question != findings[0].question]
            raise DesignError(findings) from None
        yield experiment


@contextmanager
def open_study(data: Path, study: Study) -> Iterator[tuple["Batches", dict[str, Any]]]:
    """The file, unread, and the keywords of `Experiment`.

    A fault found inside the block is reported with a command line for each remedy.
    """
    options = study.options()
    batches = Reading(**{name: options.pop(name, None) for name in vars(AS_FOUND)}).batches(data)
    if absent := [f"--{name} COLUMN" for name in ("treatment", "outcome") if name not in options]:
        names = listed([f"`{name}`" for name in batches.names], _MOST_NAMES)
        raise UsageError(
            f"Pass {listed(absent)}, or a --study file that holds the same. The columns are {names}."
        )
    from targetif.experiment import DesignError

    try:
        yield batches, options
    except DesignError as error:
        raise UsageError(error.explain(corrected_command)) from error


def corrected_command(options: Mapping[str, Any]) -> str:
    """The current command line with more options. They replace its own, unless flags of their kind add up."""
    from targetif.experiment.checks.findings import flags

    replaced = {
        "--" + name.replace("_", "-"): it is True for name, it in options.items() if name not in _ADDED
    }
    words, kept = iter(command_line()), []
    positional: list[str] = []
    for word in words:
        if word == "--":
            positional = [word, *words]
        elif word.partition("=")[0] not in replaced:
            kept.append(word)
        elif replaced.get(word) is False:
            next(words, None)
    return shlex.join([*kept, *flags(options), *positional])


def _read_study(path: Path) -> dict[str, Any]:
    text = re.sub("\r\n?", "\n", read_text(path))
    try:
        document = tomllib.loads(_TYPESET.sub(_as_typed, text))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(
            f'{path} is not valid TOML: {error}. Write lines such as outcome = "spend".'
        ) from None
    options: dict[str, Any] = {}
    for key, value in document.items():
        name = key.replace("-", "_").lower()
        if name not in _DEFAULTS:
            close = nearest(name, _DEFAULTS)
            hint = f"Did you mean {close!r}?" if close else f"The keys are {', '.join(_DEFAULTS)}."
            raise UsageError(f"{path} has an unknown key {key!r}. {hint}")
        if name in options:
            raise UsageError(f"{path} gives {name!r} twice.")
        if wanted := _misfit(name, value):
            raise UsageError(f"{path}: {key} must be {wanted}, not {value!r}.")
        options[name] = value
    return options


def _as_typed(found: re.Match[str]) -> str:
    """Undo a word processor's quotes, spaces and minus signs, except inside a valid string."""
    if found["valid"]:
        return found["valid"]
    if (quoted := found["double"] or found["single"]) is not None:
        return '"{}"'.format(re.sub(_SPACE, " ", quoted[1:-1]))
    return "-" if found["dash"] else " "


def _misfit(name: str, value: object) -> str | None:
    """What the key's value should have been, if it is of the wrong type."""
    if name in _CHOICES:
        return None if value in _CHOICES[name] else " or ".join(f'"{choice}"' for choice in _CHOICES[name])
    types: tuple[type, ...]
    items = value if isinstance(value, list) and _DEFAULTS[name] == () else [value]
    if name in ("margin", "cost", "redemption_cost", "propensity"):
        items = list(value.values()) if isinstance(value, dict) else items
        types, wanted = (int, float, str), "a number, a column, or a table of arms and numbers"
    elif name in ("control", "treated", "missing", "cap", "as_of"):
        types, wanted = (int, float, str, bool, date), "a number, a date or text in quotes"
    elif name in ("drop_missing", "blank_as_zero"):
        types, wanted = (bool,), "true or false"
    else:
        types, wanted = (str,), "text in quotes"
    return None if all(type(item) in types for item in items) else wanted
