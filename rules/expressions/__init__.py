"""CEL expressions over JSON. The library evaluates them, after `rewrite` has adapted them."""

from .errors import AbsentError, ExpressionError, UnreadableError
from .expression import Expression

__all__ = ["AbsentError", "Expression", "ExpressionError", "UnreadableError"]
