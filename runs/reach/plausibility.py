"""Whether a value could be the key of a row that exists, however loosely a server reads it."""

import math
import re

from ...core.capture import is_key
from ...core.operation import Json
from ...core.unique import Unique
from .serials import Serials

FAR_NUMBER = 1_234_567_891  # no sequence gets here, and no narrower type makes it small

_NEAR = 10**8  # a sequence may have got this far
_ALIASES = frozenset("me self my all any current default latest last first root true".split())
# With these, one value can name several resources, or another one.
_SPREADS = re.compile(r"""[,/\\'";|*%]|\s(?i:or)\s|\.\.""")
_UUID = re.compile(r"(?i)[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")
_LEADING_NUMBER = re.compile(r"\s*[+-]?\d{1,400}")
_RANDOM = re.compile(r"\d{10,}|(?=(?:\D*\d){3})(?=.*[A-Za-z])[\w-]{16,}", re.ASCII)
_LONGER_THAN_ANY_NAME = 80


def implausible(serials: Serials, value: Json, *, numbers: bool, uuids: bool = False) -> bool:
    """`numbers` and `uuids` say what real keys are known to be."""
    if isinstance(value, dict):
        return not value
    if isinstance(value, list):
        return all(implausible(serials, item, numbers=numbers, uuids=uuids) for item in value)
    if isinstance(value, bool):
        return not value and not numbers
    if isinstance(value, float):  # JavaScript's parseInt reads 1e308 as 1
        return math.isfinite(value) and "e" not in repr(value) and _far(int(value))
    if isinstance(value, int):
        return _far(value)
    if value is None or value == "":
        return True
    if _SPREADS.search(value):
        return False
    number = _LEADING_NUMBER.match(value)  # many servers read "1abc" as 1, and "abc" as 0
    if numbers:
        return number is not None and _far(int(number[0]))
    if serials.marks(value):
        return True
    if _UUID.search(value):
        return False
    if number:
        return _far(int(number[0]))
    word = "".join(filter(str.isalnum, value)).lower()
    return len(word) >= _LONGER_THAN_ANY_NAME or (uuids and word not in _ALIASES)


def is_wide(unique: Unique) -> bool:
    """Whether its values are too many for an existing row to hold one by chance."""
    if unique.style == "integer":
        return _far(unique.low) and _far(unique.low + unique.span - 1) and unique.span > _NEAR
    return unique.width >= 8


def unguessable(serials: Serials, value: Json) -> bool:
    """Whether a key can name no other row: not in another table, and not once it is free again."""
    return serials.marks(value) or bool(_RANDOM.fullmatch(str(value)))


def may_vanish(value: Json) -> bool:
    """Whether a server that trims or cuts a path could be left with the whole collection's."""
    if isinstance(value, list):
        return not value or may_vanish(value[0])
    if isinstance(value, str):
        return not value[:1].isalnum() and not _LEADING_NUMBER.match(value)
    return value is None or value == {}


def nameable(value: Json) -> bool:
    """Whether a key can stand in a path and mean one resource. Other types are refused anyway."""
    if not isinstance(value, str):
        return True
    printable = value.isprintable() and value == value.strip()
    return is_key(value) and printable and len(value) <= 500 and not _SPREADS.search(value)


def _far(number: int) -> bool:
    """Far from any sequence, also after a server drops its sign, rounds it or cuts it short."""
    if abs(number) >= 10**21:  # JavaScript prints it as 1e+21, and then reads that as 1
        return False
    readings = (number, -number, int(float(number)), -int(float(number)))
    return all(_NEAR <= reading % 2**31 <= 2**31 - _NEAR for reading in readings)
