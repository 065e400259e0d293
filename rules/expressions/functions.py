"""The functions that expressions can call, and those that stand in for operators."""

import math
import operator
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from typing import Any

from cel.stdlib import STDLIB_FUNCTIONS

from ...core.case import ABSENT
from ..patterns import compile_pattern
from .errors import NOT_GIVEN
from .standard import CORRECTED, RENAMED

MACROS = frozenset({"all", "exists", "exists_one", "existsOne", "map", "filter"})
TYPES = frozenset({"int", "uint", "double", "bool", "string", "bytes", "list", "map", "null_type"})
NATIVE = frozenset(
    {"has", "dyn", "type", "uint", "double", "bytes", "timestamp", "duration"}
    | {"startsWith", "endsWith"}
)
ARITHMETIC = {"+": "_add", "-": "_subtract", "*": "_multiply", "/": "_divide", "%": "_remainder"}
SIZE = object()  # a step in a path, like a key, that stands for `size(...)`
_SEQUENCES = (str, list, tuple, bytes)
_INT64 = range(-(2**63), 2**63)
_UINT64 = range(2**64)


def follow(value: Any, keys: tuple[Any, ...]) -> Any:
    """The value under `keys`, or ABSENT. Strings and lists have a `length`."""
    for key in keys:
        if type(value) is dict:
            value = len(value) if key is SIZE else value.get(key, ABSENT)
        elif not isinstance(value, _SEQUENCES):
            # Asking for a Mapping is slow, and only a caller's own data holds other kinds.
            value = follow(dict(value), (key,)) if isinstance(value, Mapping) else ABSENT
        elif key is SIZE or key == "length":
            value = len(value)
        elif type(key) is int and 0 <= key < len(value) and isinstance(value, list | tuple):
            value = value[key]
        else:
            return ABSENT
    return value


def _or_null(value: Any, *keys: Any) -> Any:
    found = follow(value, keys)
    return None if found is ABSENT else found


def _has(value: Any, *keys: Any) -> bool:
    return follow(value, keys) is not ABSENT


def _given(value: Any, *keys: Any) -> Any:
    found = follow(value, keys)
    if found is ABSENT:
        raise ValueError(NOT_GIVEN)
    return found


def as_key(value: Any) -> Any:
    """A whole decimal is as good an index as an integer."""
    return int(value) if type(value) is float and value.is_integer() else value


def _length(value: Any) -> Any:
    found = follow(value, ("length",))
    if found is ABSENT:
        raise TypeError("only strings and lists have a length")
    return found


def _arithmetic(
    calculate: Callable[[Any, Any], Any], *others: type | tuple[type, ...]
) -> Callable[[Any, Any], Any]:
    """Numbers of either kind mix. Each of `others` also works, with its own kind."""

    def apply(left: Any, right: Any) -> Any:
        if type(left) in (int, float) and type(right) in (int, float):
            result = calculate(left, right)
            if type(result) is int and result not in _INT64:
                # Python is not told which integers are unsigned, but one above the range must be.
                unsigned = max(left, right) not in _INT64
                if not (unsigned and result in _UINT64):
                    raise OverflowError("an integer overflows")
            return result
        if any(isinstance(left, kind) and isinstance(right, kind) for kind in others):
            return calculate(left, right)
        raise TypeError(f"no arithmetic on {type(left).__name__} and {type(right).__name__}")

    return apply


def _divide(left: float, right: float) -> float:
    # JSON does not tell 10 from 10.0, so dropping the remainder would make the result hang on how
    # the server spells a number, and `errors / total < 0.1` would hold for 5 errors in 10.
    if not right:
        raise ZeroDivisionError("it divides by zero")
    return left // right if left % right == 0 else left / right


def _remainder(left: float, right: float) -> float:
    if not right:
        raise ZeroDivisionError("it divides by zero")
    remainder = abs(left) % abs(right)
    return remainder if math.copysign(1, left) > 0 else -remainder


def _matches(text: str, pattern: str) -> bool:
    return compile_pattern(pattern).search(text) is not None


_TIMES = (datetime, timedelta)
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **STDLIB_FUNCTIONS,
    **CORRECTED,
    "_add": _arithmetic(operator.add, str, bytes, list, _TIMES),
    "_subtract": _arithmetic(operator.sub, _TIMES),
    "_multiply": _arithmetic(operator.mul),
    "_divide": _arithmetic(_divide),
    "_remainder": _arithmetic(_remainder),
    "_or_null": _or_null,
    "_has": _has,
    "_given": _given,
    "_key": as_key,
    "_length": _length,
    "_size": len,  # the library counts a string's bytes
    "_matches": _matches,  # the same dialect as `pattern`, and compiled only once
}
REPLACED = {"size": "_size", "matches": "_matches", **RENAMED}
