"""Serial numbers for unique values, and telling a value of this run's from anybody else's."""

import random
import re
import zlib
from collections import Counter

from ...core.operation import Json
from ...core.unique import Unique

# Each endpoint counts in a lane of its own, so that the order of sending changes no value.
# The timed phase has the last lane, which has no end.
_LANES, _LANE = 4096, 1_000_003
_MARK = re.compile(r"(?=([0-9a-f]{10}))")
_FROM_LETTERS = str.maketrans("ghijkmnpqr", "0123456789")


class Serials:
    """Seeded, so that a seed repeats its requests, until that collides with an earlier run's."""

    def __init__(self, seed: int) -> None:
        self._bases = [_base(random.Random(seed))]
        self._used: Counter[int] = Counter()

    def next(self, endpoint: str) -> int:
        lane = zlib.crc32(endpoint.encode(errors="replace")) % _LANES
        self._used[lane] += 1
        return self._bases[-1] + lane * _LANE + self._used[lane]

    @property
    def first_timed(self) -> int:
        return self._bases[-1] + _LANES * _LANE + self._used[_LANES]

    def spend_timed(self, count: int) -> None:
        self._used[_LANES] += count

    def jump(self) -> None:
        """Leaves the seeded range for a random one."""
        if len(self._bases) == 1:
            self._bases.append(_base(random.SystemRandom()))

    def token(self) -> str:
        return str(Unique("lower").value(self.next("")))

    def marks(self, value: Json) -> bool:
        """Whether a string holds a serial that this run has handed out."""
        if not isinstance(value, str):
            return False
        for text in _MARK.findall(value[:300].lower().translate(_FROM_LETTERS)):
            for offset in (int(text, 16) - base for base in self._bases):
                lane = min(offset // _LANE, _LANES)
                if lane in self._used and offset - lane * _LANE <= self._used[lane]:
                    return True
        return False


def _base(rng: random.Random) -> int:
    # From here, the first hex digit is a letter, which no server reads as a number.
    return rng.randrange(0xA * 16**9, 0xF * 16**9)
