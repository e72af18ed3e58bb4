"""What only a page can show. Every string is plain text, and the template escapes it."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from targetif.compiler.drawing import Outline
from targetif.report.blocks import Text
from targetif.report.page.style import Chart


@dataclass(frozen=True)
class Cards:
    """Headline figures, each a label, the figure, and a line of detail."""

    cards: Sequence[tuple[str, str, str]]
    caption: str = ""


@dataclass(frozen=True)
class Picture:
    """A chart, or the text of an SVG. Neighbouring pictures share a row where the page is wide enough."""

    title: str
    drawing: Chart | str
    caption: str = ""

    @property
    def address(self) -> str:
        """As an image, an SVG can neither run a script nor fetch anything."""
        svg = self.drawing if isinstance(self.drawing, str) else self.drawing.to_svg()
        return f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"


@dataclass(frozen=True)
class Tree:
    """A decision tree: its picture where the screen is wide enough to read that, and else its outline."""

    picture: Picture
    width: float
    outline: Outline


Block: TypeAlias = Text | Cards | Picture | Tree


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
