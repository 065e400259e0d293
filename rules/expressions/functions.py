"""The functions that expressions can call, and those that stand in for operators."""

import math
import operator
import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

import cel
from cel.stdlib import STDLIB_FUNCTIONS

from ...core.case import ABSENT
from ..patterns import compile_pattern
from .errors import NOT_GIVEN, WRONG_TYPE, translate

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

_EPOCH = datetime.fromtimestamp(0, UTC)
_OFFSET = re.compile(r"([+-]?)(\d\d):(\d\d)")
_TIME_PARTS: dict[str, Callable[[datetime], int]] = {
    "getFullYear": lambda it: it.year,
    "getMonth": lambda it: it.month - 1,
    "getDate": lambda it: it.day,
    "getDayOfMonth": lambda it: it.day - 1,
    "getDayOfWeek": lambda it: it.isoweekday() % 7,
    "getDayOfYear": lambda it: it.timetuple().tm_yday - 1,
    "getHours": lambda it: it.hour,
    "getMinutes": lambda it: it.minute,
    "getSeconds": lambda it: it.second,
    "getMilliseconds": lambda it: it.microsecond // 1000,
}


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


# Standard functions of which the library lacks a form, or gives another answer than CEL's.


def _library(source: str) -> Callable[[Any], Any]:
    """The library's own answer, for the forms that it gets right."""
    program = cel.compile(source)

    def call(value: Any) -> Any:
        try:
            return program.execute({"x": value})
        except Exception as error:
            raise translate(error) from None

    return call


_to_int, _to_string = _library("int(x)"), _library("string(x)")


def _int(value: Any) -> Any:
    if isinstance(value, datetime):
        return (value - _EPOCH) // timedelta(seconds=1)
    return _to_int(value)


def _string(value: Any) -> Any:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, datetime):
        moment = value.astimezone(UTC).replace(tzinfo=None).isoformat(timespec="microseconds")
        return moment.rstrip("0").removesuffix(".") + "Z"
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}".rstrip("0").removesuffix(".") + "s"
    return _to_string(value)


def _moment(value: Any) -> Any:
    """The argument of `timestamp`. Text stays text, for the library to read to the nanosecond."""
    if type(value) is int:
        value = _EPOCH + timedelta(seconds=value)
    return value.isoformat() if isinstance(value, datetime) else value


def _time_part(name: str) -> Callable[..., Any]:
    of_duration = _library(f"x.{name}()")

    def part(value: Any, zone: str | None = None) -> Any:
        if isinstance(value, datetime):
            return _TIME_PARTS[name](value.astimezone(UTC if zone is None else _zone(zone)))
        if zone is not None:
            raise TypeError(WRONG_TYPE)
        return of_duration(value)

    return part


def _zone(name: str) -> tzinfo:
    if offset := _OFFSET.fullmatch(name):
        size = timedelta(hours=int(offset[2]), minutes=int(offset[3]))
        return timezone(-size if offset[1] == "-" else size)
    try:
        return ZoneInfo(name)
    except (KeyError, OSError, ValueError):
        raise ValueError(f"there is no time zone {name!r}") from None


def _equal(left: Any, right: Any) -> bool:
    """Python's equality, but that true is not 1."""
    if left != right or isinstance(left, bool) is not isinstance(right, bool):
        return False
    if isinstance(left, list):
        return all(map(_equal, left, right))
    return not isinstance(left, dict) or all(_equal(it, right[key]) for key, it in left.items())


def _contains(container: Any, item: Any) -> bool:
    if isinstance(container, list):
        return item in container and any(_equal(item, it) for it in container)
    return item in container


def _held(container: Any, items: Any) -> list[bool]:
    if not (isinstance(container, list) and isinstance(items, list)):
        raise TypeError(WRONG_TYPE)
    return [_contains(container, item) for item in items]


def _distinct(items: list[Any]) -> list[Any]:
    kept: list[Any] = []
    for item in items:
        if not _contains(kept, item):
            kept.append(item)
    return kept


def _without_booleans(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        for argument in arguments:
            if type(argument) is bool or (type(argument) is list and bool in map(type, argument)):
                raise TypeError(WRONG_TYPE)
        return function(*arguments)

    return call


_TIMES = (datetime, timedelta)

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **STDLIB_FUNCTIONS,
    **{
        name: _without_booleans(function)
        for name, function in STDLIB_FUNCTIONS.items()
        if name.startswith("math.") or name in ("min", "max")
    },
    **{f"_{name}": _time_part(name) for name in _TIME_PARTS},
    "_int": _int,
    "_string": _string,
    "_moment": _moment,
    "contains": _contains,
    "distinct": _distinct,
    "sets.contains": lambda left, right: all(_held(left, right)),
    "sets.intersects": lambda left, right: any(_held(left, right)),
    "sets.equivalent": lambda left, right: all(_held(left, right) + _held(right, left)),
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
# The library's own would be tried first, so these go by another name.
REPLACED = {name: f"_{name}" for name in ("size", "matches", "int", "string", *_TIME_PARTS)}
