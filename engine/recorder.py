"""Checks and counts a shard's measured exchanges.

Invariants:
- An answer's time was taken before it gets here, so no check is part of its latency.
- A small body is always checked against its schema. Large ones are checked while that takes less
  than a tenth of the time, because other answers wait meanwhile. The rest count as unchecked.
"""

from array import array
from collections.abc import Callable
from typing import TYPE_CHECKING

from ..core.case import Tier
from ..core.contract import BodyCheck, SchemaMiss
from ..core.exchange import MAX_BODY_BYTES, Exchange, Failure, Outcome, is_error
from ..core.rule_tally import Response
from ..core.samples import SAMPLE_BODY_BYTES, Sample, SampleKey
from ..core.success import BodyTest
from .answer import Answer
from .body import decode, too_large
from .channel import clock
from .head import GarbledError, Head
from .job import Job
from .news import Alike, Batch

if TYPE_CHECKING:
    from ..rules.responses import EndpointRules
    from ..rules.screen import Screen
    from .slot import Slot

_SMALL_BODY = 8 * 1024
_RULED_BODY = 1024 * 1024  # a user's rules see every body up to this size
_CHECKING_SHARE = 0.1
_CHECKING_BURST = 0.03  # seconds
_MISSES_PER_STEP = 16


class Group:
    __slots__ = ("first_bytes", "latencies", "service_times", "unchecked", "untried")

    def __init__(self) -> None:
        self.latencies: list[float] = []
        self.service_times: list[float] = []
        self.first_bytes: list[float] = []
        self.unchecked = 0
        self.untried = True


class Sighting:
    """How often a sample's kind came again."""

    __slots__ = ("count", "key", "min_in_flight")

    def __init__(self, key: SampleKey, min_in_flight: int) -> None:
        self.key = key
        self.count = 0
        self.min_in_flight = min_in_flight


class Reading:
    """What is known of one step's answers with one status and content type."""

    __slots__ = ("accepts", "check", "content_type", "group", "is_data", "routine")

    def __init__(
        self,
        content_type: bytes,
        check: BodyCheck | SchemaMiss | None,
        group: Group,
        is_data: BodyTest | None,
    ) -> None:
        self.content_type = content_type
        self.check = check
        self.group = group
        self.is_data = is_data  # where only the body can tell a success from a page
        self.accepts: Callable[[bytes], bool] | None = is_data
        if isinstance(check, BodyCheck):
            self.accepts = check.accepts
        self.routine: Sighting | None = None  # set once a good answer needs only counting


class Recorder:
    def __init__(self) -> None:
        self.batch = Batch()
        self._groups: dict[tuple[str, Tier, Outcome, bool, bool], Group] = {}
        self._sightings: list[Sighting] = []
        self._notable: set[Sighting] = set()  # sent with every batch, in case this shard is lost
        self._screens: set[Screen] = set()  # each holds counts until a batch is taken
        self._checks_paid_until = 0.0

    def answered(self, slot: "Slot", head: Head, body: bytes, now: float) -> None:
        reading = slot.job.readings.get(head.status)
        if reading is None or reading.content_type != head.content_type:
            reading = self._reading(slot.job, head)
        sighting, accepts, rules = reading.routine, reading.accepts, slot.job.lane.rules
        latency, group = now - (slot.due or slot.channel.sent), reading.group
        try:
            good = (
                sighting is not None
                and head.ordinary
                and (len(body) <= _SMALL_BODY or (accepts is None and rules is None))
                and (accepts is None or accepts(body))
            )
        except ValueError:
            good = False
        if good and sighting:
            sighting.count += 1
            if rules and not (
                rules.screen
                and rules.screen.passes(head, body, latency, slot.job.step, slot.values)
            ):
                self._rule(slot, rules, Answer(slot, head, body, now))
        else:
            try:
                group = self._inspect(slot, reading, head, body, now)
            except GarbledError as error:
                self.failed(slot, Failure.GARBLED, str(error), now)
                return
        group.latencies.append(latency)
        if slot.due:
            group.service_times.append(now - slot.channel.sent)

    def failed(self, slot: "Slot", failure: Failure, detail: str, now: float) -> None:
        channel = slot.channel
        group = self._group(slot.job, failure, success=False, has_schema=False)
        group.latencies.append(now - (slot.due or channel.started))
        if slot.due:
            group.service_times.append(now - channel.started)
        if channel.first_byte:
            group.first_bytes.append(channel.first_byte - (slot.due or channel.sent))
        self._sight(
            slot, failure, None, lambda: channel.failure(slot.request(), failure, detail, now)
        )

    def take(self, last: bool) -> Batch:
        batch, self.batch = self.batch, Batch()
        for screen in self._screens:
            screen.flush(batch.rest.rules)
        for (endpoint, tier, outcome, success, has_schema), group in self._groups.items():
            if group.latencies:
                lists = group.latencies, group.service_times, group.first_bytes
                times = (array("d", values).tobytes() for values in lists)
                checked = len(group.latencies) - group.unchecked if has_schema else 0
                batch.groups.append(
                    Alike._make(
                        (endpoint, tier, outcome, success, *times, checked, group.unchecked)
                    )
                )
                group.latencies, group.service_times, group.first_bytes = [], [], []
                group.unchecked = 0
        for sighting in self._sightings if last else self._notable:
            if sighting.count:
                batch.repeats.append((sighting.key, sighting.count, sighting.min_in_flight))
                sighting.count = 0
        self._notable.clear()
        batch.last = last
        return batch

    def _reading(self, job: Job, head: Head) -> Reading:
        content_type = head.content_type.decode("latin-1")
        check = job.lane.contract.lookup(head.status, content_type)
        verdict = job.lane.contract.success.test(head.status, content_type)
        if job.lane.rules and job.lane.rules.screen:
            self._screens.add(job.lane.rules.screen)
        group = self._group(job, head.status, success=bool(verdict), has_schema=check is not None)
        is_data = None if isinstance(verdict, bool) else verdict
        reading = job.readings[head.status] = Reading(head.content_type, check, group, is_data)
        return reading

    def _group(self, job: Job, outcome: Outcome, *, success: bool, has_schema: bool) -> Group:
        key = job.lane.endpoint, job.step.tier, outcome, success, has_schema
        return self._groups.get(key) or self._groups.setdefault(key, Group())

    def _inspect(
        self, slot: "Slot", reading: Reading, head: Head, body: bytes, now: float
    ) -> Group:
        """Returns the group that the answer belongs to."""
        job, channel, group, check = slot.job, slot.channel, reading.group, reading.check
        rules, began = job.lane.rules, clock()
        limit = _RULED_BODY if rules else _SMALL_BODY
        affordable = self._checks_paid_until - began < _CHECKING_BURST / _CHECKING_SHARE
        whole = not channel.cut and not too_large(body, head.encoding)
        checkable = isinstance(check, BodyCheck) and whole
        if (rules or checkable) and (affordable or group.untried):
            limit, group.untried = MAX_BODY_BYTES, False
        content, more = decode(body, head.encoding, limit)
        cut = more or channel.cut
        if reading.is_data and not reading.is_data(content):
            group = self._group(job, head.status, success=False, has_schema=check is not None)
        miss = check if isinstance(check, SchemaMiss) else None
        if isinstance(check, BodyCheck):
            group.unchecked += cut
            miss = None if cut else check.miss(content)
        if len(content) > _SMALL_BODY:
            cost = (clock() - began) / _CHECKING_SHARE
            self._checks_paid_until = max(self._checks_paid_until, began) + cost

        def exchange(size: int = SAMPLE_BODY_BYTES) -> Exchange:
            shorter = cut or len(content) > size
            return channel.exchange(slot.request(), head, content[:size], shorter, now, slot.due)

        if rules and (limit == MAX_BODY_BYTES or not cut):
            self._rule(slot, rules, exchange(limit))
        if head.length < 0:
            group.first_bytes.append((channel.first_byte or now) - (slot.due or channel.sent))
        sighting = self._sight(slot, head.status, miss, exchange)
        if not miss and not is_error(head.status):
            reading.routine = sighting
        return group

    def _rule(self, slot: "Slot", rules: "EndpointRules", response: Response) -> None:
        step = slot.job.step
        rules.check(response, step.tier, step.params_with(slot.values), self.batch.rest.rules)

    def _sight(
        self,
        slot: "Slot",
        outcome: Outcome,
        miss: SchemaMiss | None,
        exchange: Callable[[], Exchange],
    ) -> Sighting | None:
        job, kind = slot.job, (outcome, miss.kind if miss else "")
        sighting = job.sightings.get(kind)
        if sighting is None:
            if miss and not is_error(outcome) and len(job.sightings) >= _MISSES_PER_STEP:
                return None  # keys that are data make a new kind of each answer
            crowd = slot.in_flight()
            sample = Sample(job.lane.endpoint, job.index, exchange(), slot.values, 1, miss, crowd)
            self.batch.samples.append(sample)
            sighting = job.sightings[kind] = Sighting(sample.key, crowd)
            self._sightings.append(sighting)
            return sighting
        sighting.count += 1
        if miss or is_error(outcome):
            sighting.min_in_flight = min(sighting.min_in_flight, slot.in_flight())
            self._notable.add(sighting)
        return sighting
