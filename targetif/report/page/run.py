"""What reproduces a run: its options, seed and version, and a hash of its data."""

from __future__ import annotations

import hashlib
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from targetif.experiment import Experiment, Whole
from targetif.experiment.cells import as_list, floats
from targetif.words import listed


@dataclass(frozen=True)
class Run:
    """`options` are the keywords that steered the run, its seed among them.

    `files` are those that it read. `libraries` names the distributions, besides targetif, whose version
    could change the result.
    """

    experiment: Whole
    options: Mapping[str, Any] = field(default_factory=dict)
    command: Sequence[str] = ()
    files: Sequence[Path] = ()
    libraries: Sequence[str] = ()

    def facts(self) -> dict[str, str]:
        options = {name: it for name, it in self.options.items() if it is not False and as_list(it)}
        seed = options.pop("seed", "none is needed")
        facts = {
            "Command": shlex.join(self.command),
            "Experiment": _describe(self.experiment),
            "Options": "; ".join(f"{name} = {_spelled(it)}" for name, it in options.items()),
            "Seed": str(seed),
            "Version": ", ".join(f"{name} {version(name)}" for name in ("targetif", *self.libraries)),
        }
        # A pipe cannot be read a second time.
        for file in filter(Path.is_file, self.files):
            with file.open("rb") as stream:
                facts[f"SHA-256 of {file.name}"] = hashlib.file_digest(stream, "sha256").hexdigest()
        sample = self.experiment.sample
        facts[f"Hash of the {'data' if len(sample) == len(self.experiment) else 'sample'} as read"] = (
            data_hash(sample)
        )
        return {name: fact for name, fact in facts.items() if fact}


def data_hash(experiment: Experiment) -> str:
    """SHA-256 of the arms, outcomes, prices, design and features, whatever kind of table held them."""
    digest = hashlib.sha256()
    design = (experiment.arm, experiment.outcome, experiment.payoff.reward, experiment.weights)
    for values in (*design, experiment.strata, experiment.clusters):
        digest.update(b"" if values is None else np.asarray(values, "<f8").tobytes())
    for column in map(experiment.table.column, experiment.features):
        digest.update(repr([column.name, *column.levels]).encode())
        digest.update(np.nan_to_num(floats(column), nan=np.inf).astype("<f8").tobytes())
    return digest.hexdigest()


def _spelled(value: object) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key}={it}" for key, it in value.items())
    return ", ".join(map(str, as_list(value)))


def _describe(whole: Whole) -> str:
    experiment = whole.sample
    payoff = experiment.payoff
    prices = {"margin": payoff.margin, "cost": payoff.cost, "redemption cost": payoff.redemption}
    parts = [
        whole.summary,
        f"treatment {experiment.treatment_name}: {listed(experiment.arms[1:])} against {experiment.arms[0]}",
        f"{experiment.goal} {experiment.outcome_name}",
        *(
            f"{name} {it[1].mean():g}{' on average' * bool(np.ptp(it[1]))}"
            for name, it in prices.items()
            if payoff.is_profit and it.any()
        ),
        f"propensity {experiment.propensity_source}",
        f"features {listed(experiment.features, 20) if experiment.features else 'none'}",
    ]
    return "; ".join(parts)
