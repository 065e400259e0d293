"""Checks and counts a shard's measured exchanges.

Invariants:
- An answer's time was taken before it gets here, so no check is part of its latency.
- A small body is always checked against its schema. Large ones are checked while that takes less
  than a tenth of the time, because other answers wait meanwhile. The rest count as unchecked.
"""

from array import array
from collections.abc import Callable
from typing import TYPE_CHECKING

from ...core.case import Tier
from ...core.contract import BodyCheck, SchemaMiss
from ...core.exchange import MAX_BODY_BYTES, Exchange, Failure, Outcome, is_error
from ...core.rule_tally import Response
from ...core.samples import SAMPLE_BODY_BYTES, Sample
from ..http.body import decode, too_large
from ..http.channel import clock
from ..http.head import GarbledError, Head
from .job import Group, InFlight, Job, LazyResponse, ResponseSort, Sighting
from .protocol import Batch, Timings

if TYPE_CHECKING:
    from ...rules.responses import EndpointRules
    from ...rules.screen import Screen

_SMALL_BODY = 8 * 1024
_RULED_BODY = 1024 * 1024  # a user's rules see every body up to this size
_CHECKING_SHARE = 0.1
_CHECKING_BURST = 0.03  # seconds
_MISSES_PER_STEP = 16


class Recorder:
    def __init__(self) -> None:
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
                and (accepts is None or accepts(body))
            )
        except ValueError:
            good = False
        if good and sighting:
            sighting.count += 1
            if rules and not (
                rules.screen
                and rules.screen.passes(head, body, latency, runner.job.step, runner.values)
            ):
                self._rule(runner, rules, LazyResponse(runner, head, body, now))
        else:
            try:
                group = self._inspect(runner, sort, head, body, now)
            except GarbledError as error:
                self.failed(runner, Failure.GARBLED, str(error), now)
                return
        group.latencies.append(latency)
        group.size += len(body)
        if runner.due:
            group.service_times.append(now - runner.channel.sent)

    def failed(self, runner: InFlight, failure: Failure, detail: str, now: float) -> None:
        channel = runner.channel
        group = self._group(runner.job, failure, success=False, has_schema=False)
        group.latencies.append(now - (runner.due or channel.started))
        if runner.due:
            group.service_times.append(now - channel.started)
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

    def _sort(self, job: Job, head: Head) -> ResponseSort:
        content_type = head.content_type.decode("latin-1")
        check = job.endpoint.contract.lookup(head.status, content_type)
        verdict = job.endpoint.contract.success.test(head.status, content_type)
        if job.endpoint.rules and job.endpoint.rules.screen:
            self._screens.add(job.endpoint.rules.screen)
        group = self._group(job, head.status, success=bool(verdict), has_schema=check is not None)
        is_data = None if isinstance(verdict, bool) else verdict
        sort = job.sorts[head.status] = ResponseSort(head.content_type, check, group, is_data)
        return sort

    def _group(self, job: Job, outcome: Outcome, *, success: bool, has_schema: bool) -> Group:
        key = job.endpoint.name, job.step.tier, outcome, success, has_schema
        return self._groups.get(key) or self._groups.setdefault(key, Group())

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
        if not miss and not is_error(head.status):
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
