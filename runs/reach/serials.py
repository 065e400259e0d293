"""Serial numbers for unique values, and telling a value of this run's from anybody else's."""

import re
import secrets
from collections.abc import Callable

from ...core.operation import Json
from ...core.unique import Unique

_FIRST_SPAN = 2**16
# Only the spellings that no hash or UUID of a server's could have by chance.
_IN_LETTERS = re.compile(r"(?=([a-kmnp-r]{10}))")
_IN_UUID = re.compile(r"7ab1-?4c0d-?9e57-?([0-9a-f]{12})")
_FROM_LETTERS = str.maketrans("ghijkmnpqr", "0123456789")
_SEARCHED = 300  # characters of a value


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
        if not isinstance(value, str):
            return ""
        text = value[:_SEARCHED].lower()
        for mark in (*_IN_LETTERS.findall(text), *_IN_UUID.findall(text)):
            if 0 <= int(mark.translate(_FROM_LETTERS), 16) - self.base < self.span:
                return str(mark)
        return ""

    def marks(self, value: Json) -> bool:
        return bool(self.mark_in(value))
