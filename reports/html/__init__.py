"""The HTML report: one file that needs nothing else."""

from .pages import render_html, write_html

__all__ = ["render_html", "write_html"]
