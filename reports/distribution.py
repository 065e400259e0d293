"""A report's latency histogram, in a form that is quick to ask for quantiles."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import accumulate

from ..core.hdr_format import decode, lowest


class Distribution:
    """Latencies in milliseconds. Never changed once made."""

    def __init__(self, counts: Mapping[float, int]) -> None:
        self._counts = counts
        self._values = sorted(counts)
        self._ranks = list(accumulate(counts[value] for value in self._values))
        self.size = self._ranks[-1] if self._ranks else 0

    @staticmethod
    @lru_cache(maxsize=2048)  # a report is decoded to check it, and again to use it
    def decode(encoded: str) -> "Distribution":
        """Raises ValueError for anything but an HdrHistogram of microseconds in base64, or ''."""
        counts: Counter[float] = Counter()
        for index, count in decode(encoded).items() if encoded else ():
            counts[max(lowest(index + 1) - 1, 1) / 1000] += count
        return Distribution(counts)

    @staticmethod
    def merge(parts: Iterable["Distribution"]) -> "Distribution":
        counts: Counter[float] = Counter()
        for part in parts:
            counts.update(part._counts)
        return Distribution(counts)

    @property
    def mean(self) -> float:
        return sum(value * count for value, count in self._counts.items()) / self.size

    def quantile(self, share: float) -> float:
        """Ranked as HdrHistogram does it. The distribution must not be empty."""
        rank = min(max(int(share * self.size + 0.5), 1), self.size)
        return self._values[bisect_left(self._ranks, rank)]
