"""One self-contained HTML page: sections of text, tables and figures, and what reproduces the run."""

from targetif.report.blocks import Notes, Quote, Table
from targetif.report.page.blocks import Block, Cards, Picture, Section, Tree
from targetif.report.page.document import Page
from targetif.report.page.run import Run

__all__ = ["Block", "Cards", "Notes", "Page", "Picture", "Quote", "Run", "Section", "Table", "Tree"]
