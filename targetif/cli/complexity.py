"""The `complexity` command, which measures a policy's complexity and how far policies like it can overfit."""

from typing import Any

from targetif.cli.console import show_result
from targetif.cli.experiments import correcting_commands
from targetif.cli.flags import Json, PolicyFile, with_flags
from targetif.cli.reading import open_table
from targetif.experiment.options import ExperimentOptions


@with_flags
def run(
    policy: PolicyFile,
    /,
    *,
    data: str | None = None,
    candidates: int | None = None,
    clauses: int | None = None,
    operators: str | None = None,
    draws: int = 20,
    seed: int | None = None,
    study: ExperimentOptions,
    json: Json = False,
) -> None:
    """Measure how complex a policy is, and how much room its class of sentences has to fit noise.

    Example: targetif complexity mail.policy --data customers.csv

    Parameters
    ----------
    data
        A table, whose columns give the candidates. For an experiment, the class is that of its search.
    candidates
        Without a table, the number of clauses to choose from. Default: the policy's own.
    clauses
        The most clauses in a sentence of the class. Default: a search's, or else the policy's length.
    operators
        The operators of the class. Default: a search's, or else and,or,xor and the policy's own shapes.
    draws
        Sets of random gains for Rademacher complexity.
    seed
        Decides the random gains, and an experiment's training rows. Default: the policy's record, or 0.
    """
    from targetif.policy import load
    from targetif.search.assessment.complexity import complexity

    loaded, table = load(policy), data and open_table(data, study).read()
    sentences: dict[str, Any] = {"candidates": candidates, "clauses": clauses, "operators": operators}
    with correcting_commands():
        measured = complexity(loaded, table, draws=draws, seed=seed, study=study, **sentences)
    show_result(measured, json=json, plain=True)
