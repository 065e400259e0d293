"""Which values are this run's alone, and which could be the key of a row that exists."""

import math
import re
import secrets
from collections.abc import Callable

from ...core.capture import is_key
from ...core.operation import Json
from ...core.unique import Unique

_FIRST_SPAN = 2**16
# Only the spellings that no hash or UUID of a server's could have by chance.
_IN_LETTERS = re.compile(r"(?=([a-kmnp-r]{10}))")
_IN_UUID = re.compile(r"7ab1-?4c0d-?9e57-?([0-9a-f]{12})")
_FROM_LETTERS = str.maketrans("ghijkmnpqr", "0123456789")
_SEARCHED = 300  # characters of a value
FAR_NUMBER = 1_234_567_891  # no sequence gets here, and no narrower type makes it small

_NEAR = 10**8  # a sequence may have got this far
_ALIASES = frozenset("me self my all any current default latest last first root true".split())
# With these, one value can name several resources, or another one.
_SPREADS = re.compile(r"""[,/\\'";|*%]|\s(?i:or)\s|\.\.""")
_UUID = re.compile(r"(?i)[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")
_LEADING_NUMBER = re.compile(r"\s*[+-]?\d{1,400}")
_RANDOM = re.compile(r"\d{10,}|(?=(?:\D*\d){3})(?=.*[A-Za-z])[\w-]{16,}", re.ASCII)
_LONGER_THAN_ANY_NAME = 80


class Serials:
    """A range that is this run's alone. It does not follow the seed: two runs with one seed, on
    one server, would take each other's rows for their own."""

    def __init__(self, base: int | None = None, span: int = _FIRST_SPAN) -> None:
        # From here, the first hex digit is a letter, which no server reads as a number.
        self.base = 0xA * 16**9 + secrets.randbelow(5 * 16**9) if base is None else base
        self.span = span  # every serial that has been or may now be handed out is within it
        self.on_growth: Callable[[], None] = lambda: None
        self._used = 0

    def next(self) -> int:
        self.reserve(1)
        self._used += 1
        return self.base + self._used - 1

    @property
    def first_unused(self) -> int:
        return self.base + self._used

    def reserve(self, count: int) -> None:
        """Widens the range, before that many serials are used."""
        if self._used + count > self.span:
            self.span = max(2 * self.span, self._used + count)
            self.on_growth()

    def spend(self, count: int) -> None:
        """For serials that the timed phase used."""
        self.reserve(count)
        self._used += count

    def token(self) -> str:
        return str(Unique("lower").value(self.next()))

    def mark_in(self, value: Json) -> str:
        """The part of a string that spells a serial of this run's, in lower case, or nothing."""
        if not isinstance(value, str) or len(value) < 10:
            return ""
        text = value[:_SEARCHED].lower()
        for mark in (*_IN_LETTERS.findall(text), *_IN_UUID.findall(text)):
            if 0 <= int(mark.translate(_FROM_LETTERS), 16) - self.base < self.span:
                return str(mark)
        return ""

    def is_ours(self, value: Json) -> bool:
        return bool(self.mark_in(value))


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
    if serials.is_ours(value):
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
    return serials.is_ours(value) or bool(_RANDOM.fullmatch(str(value)))


def may_vanish(value: Json) -> bool:
    """Whether a server that trims or cuts a path could be left with the whole collection's."""
    if isinstance(value, list):
        return not value or may_vanish(value[0])
    if isinstance(value, str):
        return not value[:1].isalnum() and not _LEADING_NUMBER.match(value)
    return value is None or value == {}


def nameable(value: Json, pattern: str = "") -> bool:
    """Whether a key can stand in a path and mean one resource. Other types are refused anyway.

    With a `pattern`, it is a name that spans segments.
    """
    if pattern:
        return bool(re.search(pattern, str(value))) and all(map(nameable, str(value).split("/")))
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
