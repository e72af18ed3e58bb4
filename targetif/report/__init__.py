"""Draws results in the terminal and as pages. The results themselves are plain data."""
