"""Why an expression has no value."""

import re

WRONG_TYPE = "a value has the wrong type"
# No AbsentError: what a caller forgot or misspelt must not switch a rule off.
NOT_GIVEN = "the context lacks a value"

_FUNCTION_ERROR = re.compile(r"call failed: \w+: (.*)\. Check function", re.DOTALL)


class ExpressionError(Exception):
    """The expression has no value for these names."""


class AbsentError(ExpressionError):
    """It needs a field that is not there."""


class UnreadableError(ExpressionError):
    """It needs a field of something that could not be read, and that may well have the field."""


def translate(error: Exception) -> ExpressionError:
    """One of the library's errors."""
    message = str(error)
    if isinstance(error, KeyError):
        return AbsentError(f"there is no field {error.args[0]}")
    if isinstance(error, IndexError):
        return AbsentError(message)
    # The library calls a function undefined when it has no form for these arguments.
    if isinstance(error, TypeError) or "Undefined variable or function" in message:
        return ExpressionError(WRONG_TYPE)
    inner = _FUNCTION_ERROR.search(message)
    return ExpressionError(inner[1] if inner else message)
