"""Whether a value could be the key of a row that exists, however loosely a server reads it."""

import math
import re

from ...core.capture import is_key
from ...core.operation import Json
from .serials import Serials

_ALIASES = frozenset("me self my all any current default latest last first root true".split())
# With these, one value can name several resources, or another one.
_SPREADS = re.compile(r"""[,/\\'";|*%]|\s(?i:or)\s|\.\.""")
_UUID = re.compile(r"(?i)[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")
_LEADING_NUMBER = re.compile(r"\s*[+-]?\d{1,400}")


def implausible(serials: Serials, value: Json, typed: bool = False) -> bool:
    """`typed` says that real keys are numbers or UUIDs, so that no plain word is one."""
    if isinstance(value, bool | dict):
        return not value
    if isinstance(value, list):
        return all(implausible(serials, item, typed) for item in value)
    if isinstance(value, float):  # JavaScript's parseInt reads 1e308 as 1
        return not math.isfinite(value) or ("e" not in repr(value) and _far(int(value)))
    if isinstance(value, int):
        return _far(value)
    if value is None or value == "":
        return True
    if _SPREADS.search(value):
        return False
    if serials.marks(value) and not (typed and _LEADING_NUMBER.fullmatch(value[:3])):
        return True
    if _UUID.search(value):
        return serials.marks(value)
    if number := _LEADING_NUMBER.match(value):  # many servers read "1abc" as 1
        return _far(int(number[0]))
    word = "".join(filter(str.isalnum, value)).lower()
    return len(word) >= 80 or (typed and word not in _ALIASES and not word[:1].isdigit())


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
    """Far from any sequence, also after a server cuts it to 32 bits."""
    return not (-1 <= number < 10**9 or 0 < number % 2**32 < 10**6)
