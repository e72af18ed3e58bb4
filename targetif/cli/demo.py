"""`targetif demo`"""

from pathlib import Path

from targetif.report.console import say, say_json


def run(
    *,
    out: Path = Path("targetif-demo"),
    rows: int | None = None,
    columns: int | None = None,
    seed: int = 0,
    json: bool = False,
) -> None:
    """Simulate a retailer's experiment, search it, and leave the files to play with.

    Example: targetif demo --rows 20000 --out playground

    Parameters
    ----------
    out
        The folder for the files. If it holds any, a new numbered folder beside it is used.
    rows
        Customers to simulate. Default: 100,000.
    columns
        Columns of purchase history. Default: 20.
    seed
        Decides the simulated customers.
    json
        Print one JSON document.
    """
    from targetif.report.blocks import Quote
    from targetif.report.search import show_search
    from targetif.report.terminal import show
    from targetif.search.demo import run_demo

    size = {name: value for name, value in (("rows", rows), ("columns", columns)) if value is not None}
    demo = run_demo(out, seed=seed, **size)
    if json:
        say_json(demo.to_dict())
        return
    say(f"{demo.setting}\n")
    show_search(demo.result)
    say("")
    show([Quote(demo.planted.sentence, "The rule that the simulation planted"), demo.comparison])
    say(f"\n{demo.next_steps}")
