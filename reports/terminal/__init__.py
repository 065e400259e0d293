"""Results for a terminal or a CI log."""

from .run import print_finding, print_run

__all__ = ["print_finding", "print_run"]
