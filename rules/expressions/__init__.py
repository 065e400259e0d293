"""CEL expressions over JSON. The library evaluates them, after `rewrite` has adapted them."""

from .expression import AbsentError, Expression, ExpressionError

__all__ = ["AbsentError", "Expression", "ExpressionError"]
