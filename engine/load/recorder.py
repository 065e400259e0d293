"""Checks and counts a shard's measured exchanges.

Invariants:
- An answer's time was taken before it gets here, so no check is part of its latency.
- A small body is always checked against its schema. Large ones are checked while that takes less
  than a tenth of the time, because other answers wait meanwhile. The rest count as unchecked.
"""

from array import array
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from ...core.body_check import BodyCheck, SchemaMiss
from ...core.case import Tier
from ...core.exchange import MAX_BODY_BYTES, Exchange, Failure, Outcome, is_error
from ...core.rule_tally import Response
from ...core.samples import SAMPLE_BODY_BYTES, Sample
from ...core.stream import StreamTally
from ...core.tally import EndpointTally, Traces
from ..http.body import decode, too_large
from ..http.channel import clock
from ..http.garbled import GarbledError
from ..http.generation import whole_generation
from ..http.head import Head
from .job import Group, InFlight, Job, LazyResponse, ResponseSort, Sighting
from .protocol import Batch, Timings
from .streams import count_generated, count_stream, is_good

if TYPE_CHECKING:
    from ...rules.responses import EndpointRules
    from ...rules.screen import Screen

_SMALL_BODY = 64 * 1024  # its check takes well under a millisecond
_RULED_BODY = 1024 * 1024  # a user's rules see every body up to this size
_CHECKING_SHARE = 0.1
_CHECKING_BURST = 0.03  # seconds
_MISSES_PER_STEP = 16
_FAILED_TRACES = 3  # in each batch


class Recorder:
    def __init__(self, *, traces: bool = False) -> None:
        self._traces = traces
        self.batch = Batch()
        self._groups: dict[tuple[str, Tier, Outcome, bool, bool], Group] = {}
        self._sightings: list[Sighting] = []
        self._notable: set[Sighting] = set()  # sent with every batch, in case this shard is lost
        self._screens: set[Screen] = set()  # each holds counts until a batch is taken
        self._checks_paid_until = 0.0

    def answered(self, runner: InFlight, head: Head, body: bytes, now: float) -> None:
        sort = runner.job.sorts.get(head.status)
        if sort is None or sort.content_type != head.content_type:
            sort = self._sort(runner.job, head)
        sighting, accepts, rules = sort.routine, sort.accepts, runner.job.endpoint.rules
        latency, group = now - (runner.due or runner.channel.sent), sort.group
        try:
            good = (
                sighting is not None
                and head.ordinary
                and (len(body) <= _SMALL_BODY or (accepts is None and rules is None))
                and (accepts is None or body == sort.accepted or accepts(body))
            )
        except ValueError:
            good = False
        if good and sighting:
            sighting.count += 1
            if accepts:
                sort.accepted = body
            if rules and not (
                rules.screen
                and rules.screen.passes(head, body, latency, runner.job.step, runner.values)
            ):
                self._rule(runner, rules, LazyResponse(runner, head, body, now))
        else:
            try:
                if head.framing and (stream := runner.channel.stream):
                    latency -= now - (stream.answered or now)
                    self._streamed(runner, sort, head, body, now, latency)
                else:
                    group = self._inspect(runner, sort, head, body, now)
            except GarbledError as error:
                self.failed(runner, Failure.GARBLED, str(error), now)
                return
        group.latencies.append(latency)
        group.size += len(body)
        if runner.due:
            group.service_times.append(latency - (runner.channel.sent - runner.due))
        if self._traces and (latency > group.to_beat or not group.success):
            self._note_trace(runner, group, latency, head.status)

    def failed(self, runner: InFlight, failure: Failure, detail: str, now: float) -> None:
        channel = runner.channel
        group = self._group(runner.job, failure, success=False, has_schema=False)
        group.latencies.append(now - (runner.due or channel.started))
        if runner.due:
            group.service_times.append(now - channel.started)
        if self._traces:
            self._note_trace(runner, group, 0.0, failure)
        if channel.first_byte:
            group.first_bytes.append(channel.first_byte - (runner.due or channel.sent))
        self._sight(
            runner, failure, None, lambda: channel.failure(runner.request(), failure, detail, now)
        )

    def take(self, last: bool) -> Batch:
        batch, self.batch = self.batch, Batch()
        for screen in self._screens:
            screen.flush(batch.unmeasured.rules)
        for (endpoint, tier, outcome, success, has_schema), group in self._groups.items():
            if group.latencies:
                lists = group.latencies, group.service_times, group.first_bytes
                times = (array("d", values).tobytes() for values in lists)
                checked = len(group.latencies) - group.unchecked if has_schema else 0
                timings = (
                    endpoint,
                    tier,
                    outcome,
                    success,
                    *times,
                    checked,
                    group.unchecked,
                    group.size,
                )
                batch.groups.append(Timings._make(timings))
                group.latencies, group.service_times, group.first_bytes = [], [], []
                group.unchecked = group.size = 0
        for sighting in self._sightings if last else self._notable:
            if sighting.count:
                batch.repeats.append((sighting.key, sighting.count, sighting.min_in_flight))
                sighting.count = 0
        self._notable.clear()
        batch.last = last
        return batch

    def _note_trace(self, runner: InFlight, group: Group, latency: float, outcome: Outcome) -> None:
        is_meant = runner.job.step.tier is not Tier.HAPPY and not is_error(outcome)
        if group.success or (len(group.latencies) <= _FAILED_TRACES and not is_meant):
            traces = self.batch.unmeasured.traces.setdefault(runner.job.endpoint.name, Traces())
            traces.add(runner.channel.trace.decode(), latency, None if group.success else outcome)
            group.to_beat = max(group.to_beat, traces.to_beat)

    def _stream_tally(self, job: Job) -> StreamTally:
        counts = self.batch.unmeasured.endpoints
        if job.endpoint.name not in counts:
            counts[job.endpoint.name] = EndpointTally(stream=StreamTally())
        tally = counts[job.endpoint.name].stream
        assert tally
        return tally

    def _streamed(
        self,
        runner: InFlight,
        sort: ResponseSort,
        head: Head,
        text: bytes,
        now: float,
        latency: float,
    ) -> None:
        job, channel, endpoint = runner.job, runner.channel, runner.job.endpoint
        stream, due, tally = channel.stream, runner.due or channel.sent, self._stream_tally(job)
        assert stream
        own = count_stream(tally, stream, due, now) | {"": latency}
        tally.good += job.step.tier is Tier.HAPPY and is_good(own, endpoint.stream_limits)
        miss = endpoint.contract.stream_miss(
            head.status, head.content_type.decode("latin-1"), stream
        )
        sort.group.first_bytes.append((channel.first_byte or now) - due)
        # A sample or a rule's example goes to the run, which has no use for the events.
        channel.stream = replace(stream, times=stream.times[:1], events=[], generated=None)

        def exchange(size: int = SAMPLE_BODY_BYTES) -> Exchange:
            cut = channel.cut or len(text) > size
            return channel.exchange(runner.request(), head, text[:size], cut, now, runner.due)

        if endpoint.rules:
            self._rule(runner, endpoint.rules, exchange(_RULED_BODY))
        self._sight(runner, head.status, miss, exchange)

    def _sort(self, job: Job, head: Head) -> ResponseSort:
        content_type = head.content_type.decode("latin-1")
        check = job.endpoint.contract.lookup(head.status, content_type)
        verdict = job.endpoint.contract.success.test(head.status, content_type)
        if job.endpoint.rules and job.endpoint.rules.screen:
            self._screens.add(job.endpoint.rules.screen)
        events = job.endpoint.contract.events(head.status, content_type) if head.framing else None
        group = self._group(
            job, head.status, success=bool(verdict), has_schema=bool(check or events)
        )
        is_data = None if isinstance(verdict, bool) else verdict
        sort = job.sorts[head.status] = ResponseSort(head.content_type, check, group, is_data)
        return sort

    def _group(self, job: Job, outcome: Outcome, *, success: bool, has_schema: bool) -> Group:
        key = job.endpoint.name, job.step.tier, outcome, success, has_schema
        return self._groups.get(key) or self._groups.setdefault(key, Group(success))

    def _inspect(
        self, runner: InFlight, sort: ResponseSort, head: Head, body: bytes, now: float
    ) -> Group:
        """Returns the group that the answer belongs to."""
        job, channel, group, check = runner.job, runner.channel, sort.group, sort.check
        rules, began = job.endpoint.rules, clock()
        limit = _RULED_BODY if rules else _SMALL_BODY
        affordable = self._checks_paid_until - began < _CHECKING_BURST / _CHECKING_SHARE
        whole = not channel.cut and not too_large(body, head.encoding)
        checkable = isinstance(check, BodyCheck) and whole
        if (rules or checkable) and (affordable or group.untried):
            limit, group.untried = MAX_BODY_BYTES, False
        content, more = decode(body, head.encoding, limit)
        cut = more or channel.cut
        if sort.is_data and not sort.is_data(content):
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
            return channel.exchange(
                runner.request(), head, content[:size], shorter, now, runner.due
            )

        if rules and (limit == MAX_BODY_BYTES or not cut):
            self._rule(runner, rules, exchange(limit))
        if head.length < 0:
            group.first_bytes.append((channel.first_byte or now) - (runner.due or channel.sent))
        sighting = self._sight(runner, head.status, miss, exchange)
        generated = whole_generation(content) if group.success and job.step.template.body else None
        if generated:
            tally, latency = self._stream_tally(job), now - (runner.due or channel.sent)
            count_generated(tally, generated)
            tally.good += job.step.tier is Tier.HAPPY and is_good(
                {"": latency}, job.endpoint.limits
            )
        elif not (miss or is_error(head.status) or job.endpoint.contract.success.from_model):
            sort.routine = sighting
        return group

    def _rule(self, runner: InFlight, rules: "EndpointRules", response: Response) -> None:
        step, tally = runner.job.step, self.batch.unmeasured.rules
        rules.check(response, step.tier, step.params_with(runner.values), tally)

    def _sight(
        self,
        runner: InFlight,
        outcome: Outcome,
        miss: SchemaMiss | None,
        exchange: Callable[[], Exchange],
    ) -> Sighting | None:
        job, kind = runner.job, (outcome, miss.kind if miss else "")
        sighting = job.sightings.get(kind)
        if sighting is None:
            if miss and not is_error(outcome) and len(job.sightings) >= _MISSES_PER_STEP:
                return None  # keys that are data make a new kind of each answer
            crowd = runner.in_flight()
            sample = Sample(job.endpoint.name, job.index, exchange(), runner.values, 1, miss, crowd)
            self.batch.samples.append(sample)
            sighting = job.sightings[kind] = Sighting(sample.key, crowd)
            self._sightings.append(sighting)
            return sighting
        sighting.count += 1
        if miss or is_error(outcome):
            sighting.min_in_flight = min(sighting.min_in_flight, runner.in_flight())
            self._notable.add(sighting)
        return sighting
