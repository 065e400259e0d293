"""Standard functions of which the library lacks a form, or gives another answer than CEL's."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

import cel
from cel.stdlib import STDLIB_FUNCTIONS

from .errors import WRONG_TYPE, translate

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


CORRECTED: dict[str, Callable[..., Any]] = {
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
}
# The library's own would be tried first, so these go by another name.
RENAMED = {name: f"_{name}" for name in ("int", "string", *_TIME_PARTS)}
