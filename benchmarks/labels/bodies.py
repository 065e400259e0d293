"""The `jsonschema` library's view of a JSON body, with a real ECMA engine for patterns."""

import base64
import json
import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import cache
from typing import Any

import regress
from jsonschema import Draft202012Validator, FormatChecker, ValidationError, validators

from rubric.core.exchange import Request
from rubric.core.operation import Operation


@cache
def ecma(pattern: str) -> regress.Regex:
    try:
        return regress.Regex(pattern, "u")
    except regress.RegressError:  # browsers allow more spellings without the flag
        return regress.Regex(pattern)


def ecma_pattern(validator: Any, pattern: str, text: Any, _: Any) -> Iterator[ValidationError]:
    """Python's own `$` also matches before a final newline, and its `\\d` is not only ASCII."""
    if isinstance(text, str) and ecma(pattern).find(text) is None:
        yield ValidationError("does not match")


def exact_multiple(validator: Any, step: float, value: Any, _: Any) -> Iterator[ValidationError]:
    """jsonschema's own check divides as floats, by which 0.3 is no multiple of 0.1."""
    finite = type(value) in (int, float) and abs(value) != math.inf
    if finite and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError("is not a multiple")


def openapi_formats() -> FormatChecker:
    checker = FormatChecker(Draft202012Validator.FORMAT_CHECKER.checkers)

    def within(low: int, high: int) -> Callable[[Any], bool]:
        return lambda value: type(value) not in (int, float) or low <= value < high

    for bits in (8, 16, 32, 64):
        checker.checks(f"int{bits}")(within(-(2 ** (bits - 1)), 2 ** (bits - 1)))
        checker.checks(f"uint{bits}")(within(0, 2**bits))
    checker.checks("byte", ValueError)(
        lambda text: not isinstance(text, str) or base64.b64decode(text, validate=True) is not None
    )
    return checker


Independent = validators.extend(
    Draft202012Validator, {"pattern": ecma_pattern, "multipleOf": exact_multiple}
)
FORMATS = openapi_formats()


def body_fault(operation: Operation, request: Request) -> str | None:
    """Why `jsonschema` refuses the body, "" if it does not, and None if the body is not JSON."""
    media_type = dict(request.headers).get("Content-Type", "")
    schemas = [body.schema for body in operation.bodies if body.media_type == media_type]
    if (
        request.body is None
        or not schemas
        or not media_type.split(";")[0].endswith(("/json", "+json"))
    ):
        return None
    try:
        value = json.loads(request.body)
    except ValueError:
        return "not JSON"
    root = {"allOf": schemas[:1], "$defs": operation.defs}
    error = next(Independent(root, format_checker=FORMATS).iter_errors(value), None)
    return f"{error.validator}: {error.message[:100]}" if error else ""
