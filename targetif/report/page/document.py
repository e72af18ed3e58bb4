"""A page, and its HTML."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from itertools import groupby

from jinja2 import Environment, PackageLoader, StrictUndefined

from targetif.files import PathLike, write_text
from targetif.progress import stage
from targetif.report.console import printable
from targetif.report.page.blocks import Block, Picture, Section
from targetif.report.page.run import Run
from targetif.report.page.style import Chart


@dataclass(frozen=True, repr=False)
class Page:
    """`lead` comes straight after the title. A section with no blocks is left out."""

    title: str
    lead: Sequence[Block]
    sections: Sequence[Section]
    run: Run

    def __repr__(self) -> str:
        return f"<Page: {self.title}; figures {', '.join(map(repr, self.figures)) or 'none'}>"

    @property
    def figures(self) -> dict[str, Chart]:
        """The page's matplotlib figures, by title."""
        blocks = [*self.lead, *(block for section in self.sections for block in section.blocks)]
        return {
            it.title: it.drawing for it in blocks if isinstance(it, Picture) and isinstance(it.drawing, Chart)
        }

    def to_html(self) -> str:
        templates = Environment(
            loader=PackageLoader(__package__, "."),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            # A bidirectional override in a name could reorder the sentence around it.
            finalize=lambda value: printable(value) if type(value) is str else value,
        )
        with stage("Drawing the report"):
            return templates.get_template("page.html.jinja").render(page=self, runs=_runs)

    def save(self, path: PathLike) -> None:
        write_text(path, self.to_html())

    def _repr_html_(self) -> str:
        """A frame keeps the page's styles out of the notebook's."""
        return (
            f'<iframe sandbox title="{escape(self.title)}" style="width:100%;height:80vh;border:0" '
            f'srcdoc="{escape(self.to_html())}"></iframe>'
        )


def _runs(blocks: Sequence[Block]) -> Iterator[tuple[str, list[Block]]]:
    """Neighbouring blocks of one kind, with the kind's name."""
    for kind, run in groupby(blocks, type):
        yield kind.__name__, list(run)
