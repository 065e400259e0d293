"""What changed between two runs, and whether that is more than noise."""

from .changes import Comparison, EndpointChange, Movement
from .runs import DEFAULT_TOLERANCE, compare

__all__ = ["DEFAULT_TOLERANCE", "Comparison", "EndpointChange", "Movement", "compare"]
