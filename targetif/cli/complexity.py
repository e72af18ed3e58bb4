"""`targetif complexity`"""

from pathlib import Path

from targetif.cli.reading import AS_FOUND, Reading
from targetif.cli.study import NO_OPTIONS, Study
from targetif.report.console import say, say_json


def run(
    policy: Path,
    /,
    *,
    data: Path | None = None,
    candidates: int | None = None,
    clauses: int | None = None,
    operators: str | None = None,
    draws: int = 20,
    seed: int | None = None,
    study: Study = NO_OPTIONS,
    json: bool = False,
) -> None:
    """Measure how complex a policy is, and how much room its class of sentences has to fit noise.

    Example: targetif complexity mail.policy --data customers.csv

    Parameters
    ----------
    policy
        The policy file.
    data
        A table, whose columns give the candidates. For an experiment, the class is that of its search.
    candidates
        Without a table, the number of clauses to choose from. Default: the policy's own.
    clauses
        The most clauses in a sentence of the class. Default: a search's, or else the policy's length.
    operators
        The connectives of the class. Default: and,or,xor.
    draws
        Sets of random gains for Rademacher complexity.
    seed
        Decides the random gains, and an experiment's training rows. Default: the policy's record, or 0.
    json
        Print one JSON document.
    """
    from targetif.policy import load
    from targetif.search.complexity import complexity

    roles = study.options()
    reading = Reading(**{name: roles.pop(name, None) for name in vars(AS_FOUND)})
    measured = complexity(
        load(policy),
        data and reading.read(data),
        candidates=candidates,
        clauses=clauses,
        operators=operators,
        draws=draws,
        seed=seed,
        **roles,
    )
    if json:
        say_json(measured.to_dict())
    else:
        say(str(measured))
