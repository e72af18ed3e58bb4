"""Blocks of text, drawn for the terminal."""

from collections.abc import Iterable
from dataclasses import replace

from rich import box
from rich.console import RenderableType
from rich.panel import Panel
from rich.table import Table as Grid
from rich.text import Text as Styled

from targetif.report.blocks import Notes, Quote, Table, Text
from targetif.report.console import console, printable


def show(blocks: Iterable[Text]) -> None:
    """Print each block that holds anything, with a blank line between."""
    terminal = console()
    for place, drawn in enumerate(
        filter(None, (it for block in blocks for it in _drawn(block, terminal.width)))
    ):
        if place:
            terminal.print()
        terminal.print(drawn)


def _drawn(block: Text, width: int) -> list[RenderableType]:
    match block:
        case Quote(text, label):
            return [
                Panel(Styled(printable(text), style="bold"), title=label, title_align="left", expand=False)
            ]
        case Table():
            return [_grid(_fitted(block, width)), printable(block.caption)] if block.rows else []
        case Notes(lines):
            return [printable("\n".join(lines))]
    return [printable(block)]


def _fitted(table: Table, width: int) -> Table:
    """In a table that is too wide, an interval goes under its estimate, where it would break anywhere."""
    columns = zip(*filter(None, [table.headings, *table.rows]), strict=True)
    if sum(3 + max(len(line) for cell in it for line in cell.split("\n")) for it in columns) - 3 <= width:
        return table
    rows = [
        [*row[: table.labels], *(it.replace(" (", "\n(") for it in row[table.labels :])] for row in table.rows
    ]
    return replace(table, rows=rows)


def _grid(table: Table) -> Grid:
    headed = bool(table.headings)
    grid = Grid(box=box.SIMPLE_HEAD, show_header=headed, show_edge=False, pad_edge=False)
    for place, heading in enumerate(table.headings or [""] * len(table.rows[0])):
        grid.add_column(
            printable(heading), justify="left" if place < table.labels else "right", overflow="fold"
        )
    for row in table.rows:
        grid.add_row(*map(printable, row))
    return grid
