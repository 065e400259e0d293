"""The first exchange of each kind that a timed phase saw, within a fixed amount of memory."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from .body_check import SchemaMiss
from .exchange import Exchange, Outcome, is_error
from .operation import Json

SAMPLE_BODY_BYTES = 4096

_KINDS_PER_ENDPOINT = 32
_SPARE_BYTES = 8 * 1024 * 1024
_OVERHEAD_BYTES = 1024

_Kind: TypeAlias = tuple[str, Outcome, str]  # endpoint, outcome, schema miss
SampleKey: TypeAlias = tuple[_Kind, int]  # and the step


@dataclass(slots=True)
class Sample:
    endpoint: str
    step: int  # its position in the endpoint's steps
    exchange: Exchange  # with the first SAMPLE_BODY_BYTES of the body
    values: Mapping[str, Json] = field(default_factory=dict)  # what filled the slots
    count: int = 1
    miss: SchemaMiss | None = None
    min_in_flight: int = 1  # for an error, the fewest requests in flight whenever it was seen

    @property
    def key(self) -> SampleKey:
        miss = self.miss.kind if self.miss else ""
        return (self.endpoint, self.exchange.outcome, miss), self.step


class SampleSet:
    """The first sample of a kind is kept. Those of other steps are kept while there is room.

    Errors have room of their own, and one that finds none is counted with the first of its kind.
    """

    def __init__(self) -> None:
        self._samples: dict[SampleKey, Sample] = {}
        self._first: dict[_Kind, Sample] = {}
        self._kinds: Counter[tuple[str, bool]] = Counter()
        self._bytes: Counter[bool] = Counter()

    def __iter__(self) -> Iterator[Sample]:
        return iter(self._samples.values())

    def add(self, sample: Sample) -> None:
        key = sample.key
        if key not in self._samples and self._make_room(sample, key[0]):
            self._samples[key] = replace(sample)
            self._first.setdefault(key[0], self._samples[key])
        else:
            self.seen_again(key, sample.count, sample.min_in_flight)

    def seen_again(self, key: SampleKey, count: int, min_in_flight: int) -> None:
        kind = key[0]
        sample = self._samples.get(key) or (self._first.get(kind) if is_error(kind[1]) else None)
        if sample:
            sample.count += count
            sample.min_in_flight = min(sample.min_in_flight, min_in_flight)

    def _make_room(self, sample: Sample, kind: _Kind) -> bool:
        error = is_error(kind[1])
        if kind not in self._first:
            self._kinds[sample.endpoint, error] += 1
            if self._kinds[sample.endpoint, error] <= _KINDS_PER_ENDPOINT:
                return True
        exchange = sample.exchange
        size = _OVERHEAD_BYTES + len(exchange.body) + len(exchange.request.body or b"")
        size += len(exchange.request.target) + sum(map(len, exchange.headers.values()))
        if self._bytes[error] + size > _SPARE_BYTES:
            return False
        self._bytes[error] += size
        return True
