"""What a shard is told, and what it tells. All of it is pickled on the way."""

from array import array
from dataclasses import dataclass, field
from enum import Enum
from statistics import median
from typing import NamedTuple, TypeAlias

from ...core.case import Tier
from ...core.errors import RubricError
from ...core.exchange import Outcome
from ...core.plan import Plan
from ...core.samples import Sample, SampleKey
from ...core.tally import Tally
from ...core.target import Credentials

_ENOUGH_FOR_A_MEDIAN = 100


class Signal(Enum):
    READY = "ready"  # from a shard: all is compiled
    GO = "go"
    HALT = "halt"  # stop sending, and clean up
    ABORT = "abort"  # and skip the clean-up
    LEND = "lend"  # keep one place free, for a request of the run's own
    LENT = "lent"  # from a shard: it is free now
    RESUME = "resume"  # take it back
    ENDED = "ended"  # from a link: nothing more will come


class Timings(NamedTuple):
    """Exchanges that ended the same way. Times are packed doubles, in seconds."""

    endpoint: str
    tier: Tier
    outcome: Outcome
    success: bool
    latencies: bytes
    service_times: bytes
    first_bytes: bytes
    checked: int
    unchecked: int
    size: int = 0  # of all their bodies


class RowChanges(NamedTuple):
    """Rows that were made and deleted. Encoded by the shard, since the run only files them."""

    encoded: bytes


@dataclass
class Batch:
    """What happened since the last batch. Raw times: sorting them would stall the sending."""

    second: int = 0
    elapsed: float = 0.0  # of the measured phase, at its end
    groups: list[Timings] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
    repeats: list[tuple[SampleKey, int, int]] = field(default_factory=list)
    lateness: "array[float]" = field(default_factory=lambda: array("d"))
    loop_lag: "array[float]" = field(default_factory=lambda: array("d"))
    unmeasured: Tally = field(default_factory=Tally)
    ran_dry: str = ""  # why a feed has no more rows for this shard
    last: bool = False

    def add_to(self, tally: Tally) -> None:
        for group in self.groups:
            latencies = array("d", group.latencies)
            ending = group.endpoint, group.tier, group.outcome
            counts = tally.add(*ending, latencies, self.second, success=group.success)
            counts.checked += group.checked
            counts.unchecked += group.unchecked
            if group.service_times and group.success:
                counts.service.extend(array("d", group.service_times))
                mean = sum(latencies) / len(latencies)
                counts.trend.add(self.elapsed - mean, mean)
            if group.success and group.tier is Tier.HAPPY:
                times = array("d", group.service_times) or latencies
                middle = median(times[:: len(times) // _ENOUGH_FOR_A_MEDIAN + 1])
                counts.course.add(self.elapsed, middle, group.size / len(latencies))
            if group.first_bytes and group.success:
                counts.first_byte.extend(array("d", group.first_bytes))
        for sample in self.samples:
            tally.sample_set.add(sample)
            if sample.endpoint in tally.endpoints:
                tally.endpoints[sample.endpoint].note_redirect(sample.exchange)
        for repeat in self.repeats:
            tally.sample_set.seen_again(*repeat)
        tally.client.lateness.extend(self.lateness)
        tally.client.loop_lag.extend(self.loop_lag)
        for counts in self.unmeasured.endpoints.values():
            if counts.stream:
                counts.stream.until = self.elapsed
        tally.merge(self.unmeasured)


ToShard: TypeAlias = Plan | Signal | Credentials
FromShard: TypeAlias = Batch | RowChanges | Signal | RubricError
