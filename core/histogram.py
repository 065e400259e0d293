"""An HDR histogram of durations that holds only the ranges it has seen.

Its buckets are those of `HdrHistogram(1, HIGHEST_MICROS, 3)`, so the encoded form gives the same
percentiles. That one takes 188 KB from the start, and a run may need thousands.
"""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from math import trunc

from .hdr_format import HALF_BITS, encode, lowest

HIGHEST_MICROS = 3_600_000_000

_PAGE_BITS = 7
_PAGE = 1 << _PAGE_BITS
_FOLD_AT = 256


class Histogram:
    """Takes seconds and answers in milliseconds, at most 0.1% above the exact value."""

    __slots__ = ("_page_totals", "_pages", "_recent", "count")

    def __init__(self) -> None:
        self.count = 0
        self._recent = array("d")  # not yet in a bucket: counting many at once is cheaper
        self._pages: dict[int, array[int]] = {}
        self._page_totals: dict[int, int] = {}

    def record(self, seconds: float) -> None:
        self.extend((seconds,))

    def extend(self, seconds: Iterable[float]) -> None:
        before = len(self._recent)
        self._recent.extend(seconds)
        self.count += len(self._recent) - before
        if len(self._recent) >= _FOLD_AT:
            self._fold()

    def extend_with(self, other: "Histogram", seconds: Sequence[float]) -> None:
        """Extends both, and sorts the values into buckets only once."""
        if len(seconds) < _FOLD_AT:
            self.extend(seconds)
            other.extend(seconds)
            return
        buckets = list(_counted(seconds))
        for histogram in (self, other):
            histogram._add(buckets)
            histogram.count += len(seconds)

    def merge(self, other: "Histogram") -> None:
        buckets = list(other._buckets())
        self._add(buckets)
        self.count += sum(count for _, count in buckets)
        self.extend(other._recent)

    def percentile(self, percent: float) -> float | None:
        self._fold()
        wanted = max(1, int(percent * self.count / 100 + 0.5))
        for number, total in sorted(self._page_totals.items()):
            if total < wanted:
                wanted -= total
                continue
            for offset, count in enumerate(self._pages[number]):
                wanted -= count
                if wanted <= 0:
                    return (lowest(number * _PAGE + offset + 1) - 1) / 1000
        return None

    def mean(self) -> float | None:
        self._fold()
        total = sum((lowest(index + 1) - 1) * count for index, count in self._buckets())
        return total / self.count / 1000 if self.count else None

    def count_above(self, milliseconds: float) -> int:
        self._fold()
        [(limit, _)] = _bucketed([(int(milliseconds * 1000), 1)])
        number, offset = divmod(limit, _PAGE)
        later = sum(total for page, total in self._page_totals.items() if page > number)
        return later + sum(self._pages.get(number, ())[offset + 1 :])

    def encode(self) -> str:
        """HdrHistogram's compressed base64 form, in microseconds."""
        self._fold()
        return encode(self._buckets(), HIGHEST_MICROS)

    def _fold(self) -> None:
        self._add(_counted(self._recent))
        self._recent = array("d")

    def _add(self, buckets: Iterable[tuple[int, int]]) -> None:
        pages, totals = self._pages, self._page_totals
        for index, count in buckets:
            number = index >> _PAGE_BITS
            if number not in pages:
                pages[number], totals[number] = array("I", [0]) * _PAGE, 0
            pages[number][index & (_PAGE - 1)] += count
            totals[number] += count

    def _buckets(self) -> Iterator[tuple[int, int]]:
        for number, page in self._pages.items():
            yield from ((index, n) for index, n in enumerate(page, number * _PAGE) if n)


def _counted(seconds: Iterable[float]) -> Iterator[tuple[int, int]]:
    return _bucketed(Counter([trunc(value * 1e6) for value in seconds]).items())


def _bucketed(counts: Iterable[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """From (microseconds, count) to (bucket, count). A value out of range is clamped, not lost."""
    for micros, count in counts:
        if micros < 2 << HALF_BITS:
            yield (micros if micros > 0 else 0), count
        else:
            if micros > HIGHEST_MICROS:
                micros = HIGHEST_MICROS
            shift = micros.bit_length() - HALF_BITS - 1
            yield (shift << HALF_BITS) + (micros >> shift), count
