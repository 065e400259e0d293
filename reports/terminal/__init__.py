"""Results for a terminal or a CI log."""

from .comparison import print_comparison
from .history import print_history
from .run import print_finding, print_run

__all__ = ["print_comparison", "print_finding", "print_history", "print_run"]
