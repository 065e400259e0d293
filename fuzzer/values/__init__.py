"""Reading schemas, and making values that fit them.

Only the reading is exported here, so that importing this package does not import Hypothesis.
"""

from .shapes import Shape, Shapes, branches, flatten, json_type, type_of

__all__ = ["Shape", "Shapes", "branches", "flatten", "json_type", "type_of"]
