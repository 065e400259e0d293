"""What changed between two runs, and whether that is more than noise."""

from .changes import Change, Comparison, EndpointChange
from .runs import DEFAULT_TOLERANCE, compare

__all__ = ["DEFAULT_TOLERANCE", "Change", "Comparison", "EndpointChange", "compare"]
