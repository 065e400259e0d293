"""Each endpoint's status with the reason, and why a suite fails beyond what one endpoint did."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ...core.breach import exceeds, missed_p95, other_breaches, stream_figure
from ...core.case import Tier
from ...core.exchange import is_error
from ...core.faults import count_causes
from ...core.figures import bottleneck, endpoint_figures, success_pct
from ...core.figures import percent as share_of
from ...core.histogram import Histogram
from ...core.options import Limits, Options
from ...core.run import Capacity, EndpointResult, Finding, Status, Thresholds
from ...core.success import failure_name, failures_in_words
from ...core.tally import EndpointTally, Tally
from ...core.text import counted, millis, percent, some
from ...core.thresholds import Threshold
from ...reports.content import UNTESTED
from ...target.client import THROTTLED
from ..context import RunContext
from .unreached import why_unreached

_MOST_UNSENT = 0.01
_HEADROOM = 1.5  # one endpoint is never given all the connections


@dataclass(frozen=True)
class Measured:
    """What a command hands over to be judged."""

    command: Literal["run", "fuzz", "capacity"]
    tally: Tally  # counts the engine's own set-up and clean-up; the client has its own
    origins: Mapping[str, Mapping[str, int]]
    shortfall: str = ""  # why less was measured than a pass needs
    further: int = 0  # requests that were added to settle a doubt
    capacity: Capacity | None = None
    fuzzed: Collection[str] = ()
    lost: Mapping[str, str] = field(default_factory=dict)  # how, for those that lost access
    by_count: bool = False  # --requests ended the fuzzing
    missed_rates: Mapping[str, str] = field(
        default_factory=dict
    )  # by what `rate_breaches` calls it
    unsent_journeys: Mapping[str, str] = field(default_factory=dict)  # why, by name

    @property
    def timed(self) -> bool:
        """Only a timed run has thresholds for latency and errors."""
        return self.command != "fuzz"


def thresholds(limits: Limits, suite: Options | None = None) -> Thresholds:
    """As a report holds them. Rounded, since 0.07 * 100 is not 7."""
    return Thresholds(
        p95_ms=limits.p95_ms,
        error_rate_pct=round(limits.error_rate * 100, 8),
        min_success_pct=round(limits.min_success * 100, 8),
        min_reach_pct=round(suite.min_reach * 100, 8) if suite else None,
        others=list(map(str, limits.others)),
        least_rps=str(suite.least_rps) if suite and suite.least_rps else None,
    )


def guard_reason(context: RunContext, measured: Measured, endpoint: str) -> str:
    """Why a guard kept the endpoint from being tested, if one did."""
    if endpoint in context.scope.skipped:
        return context.scope.skipped[endpoint]
    if endpoint in context.known.reached:
        only_odd = measured.timed and Tier.HAPPY not in context.options.tiers
        if only_odd and measured.origins and not measured.origins.get(endpoint, True):
            return "it has no case of these tiers that is safe to send"
        return ""
    if measured.timed and endpoint == context.connection.login.endpoint:
        return "it worked for the run's login, but your credentials are never sent as load"
    search = context.explorer.searches.get(endpoint)
    if search and search.objection not in ("", THROTTLED) and not search.best:
        return f"no valid request was safe to send: {search.objection}; see --allow-destructive"
    return ""


def endpoint_result(
    context: RunContext, measured: Measured, endpoint: str, failure: str
) -> EndpointResult:
    """`failure` is the reason that a rubric or a finding gives, if any does."""
    limits = context.options.limits(endpoint)
    counts = measured.tally.endpoints.get(endpoint) or EndpointTally()
    reached = _reached(context, measured, endpoint, counts)
    status, reason = _status(context, measured, endpoint, counts, failure, reached)
    unsuccessful = counts.unsuccessful if measured.timed else {}
    return EndpointResult(
        endpoint=endpoint,
        bucket=context.graph.bucket(endpoint),
        status=status,
        reason=context.redactor.secrets(reason),
        settings=why_unreached(context, endpoint, counts).settings if status == "UNREACHED" else "",
        reached=reached or endpoint == context.connection.login.endpoint,
        success_pct=success_pct([counts]) if measured.timed else None,
        # These keys name a redirect's target, and the Run's redaction reads values alone.
        unsuccessful={context.redactor.prose(name): n for name, n in unsuccessful.items()},
        thresholds=thresholds(limits) if limits != context.options.limits() else None,
        origins=dict(measured.origins.get(endpoint, {})),
        access={role: " or ".join(it) for role, it in context.access.get(endpoint, {}).items()},
        intended_access=dict(context.options.intended(endpoint)),
        **endpoint_figures(measured.tally, endpoint),
    )


def _reached(context: RunContext, measured: Measured, endpoint: str, counts: EndpointTally) -> bool:
    """Where set-up found nothing, the timed phase sends guesses. One lucky guess is too little."""
    if endpoint in context.known.reached:
        return endpoint not in context.dispatcher.tasks.failing
    if not measured.timed and endpoint == context.connection.login.endpoint:
        return True
    limits = context.options.limits(endpoint)
    return bool(counts.valid_ok) and not (measured.timed and _too_few_successes(counts, limits))


def _status(
    context: RunContext,
    measured: Measured,
    endpoint: str,
    counts: EndpointTally,
    failure: str,
    reached: bool,
) -> tuple[Status, str]:
    limits, timed = context.options.limits(endpoint), measured.timed
    if endpoint in context.scope.skipped and not (
        failure and endpoint in context.known.own_account
    ):
        return "SKIPPED", context.scope.skipped[endpoint]
    if timed and exceeds(counts.errors, counts.requests, limits.error_rate):
        share, most = share_of(counts.errors, counts.requests), limits.error_rate * 100
        return "FAILED", f"error rate {percent(share)} is above {percent(most)}{_errors(counts)}"
    if failure:
        return "FAILED", failure
    if not (reached and counts.requests) and (guarded := guard_reason(context, measured, endpoint)):
        return "SKIPPED", guarded
    if not reached and (counts.requests or endpoint in context.known.closest):
        return "UNREACHED", why_unreached(context, endpoint, counts).reason
    if not timed:
        if endpoint in measured.fuzzed:
            return "PASSED", ""
        return "SKIPPED", _unmeasured(context, measured, endpoint, "no fuzzing")
    if not counts.requests:
        return "SKIPPED", _unmeasured(context, measured, endpoint, "no request")
    if refused := _too_few_successes(counts, limits):
        return "FAILED", refused
    if Tier.HAPPY in context.options.tiers and not counts.happy_requests:
        return "SKIPPED", _unmeasured(context, measured, endpoint, "no happy request")
    missed = _too_slow(counts, limits) or measured.missed_rates.get(endpoint, "")
    return ("DEGRADED", missed) if missed else ("PASSED", "")


def _too_slow(counts: EndpointTally, limits: Limits) -> str:
    p95 = missed_p95(limits.p95_ms, limits.others, counts)
    missed = [f"p95 {millis(p95)} is above {millis(limits.p95_ms)}"] if p95 else []
    return "; ".join([*missed, *(it.reason for it in other_breaches("", limits.others, counts))])


def unmeasured_figures(options: Options, tally: Tally) -> Iterator[str]:
    """A threshold for streams is not met by answers that are none."""
    asked = [("any endpoint", it, list(tally.endpoints)) for it in options.thresholds]
    asked += [
        (n, it, [n])
        for n, own in options.endpoints.items()
        if n in tally.endpoints
        for it in own.thresholds
    ]
    for where, threshold, names in asked:
        figures = (stream_figure(threshold, tally.endpoints[name]) for name in names)
        if threshold.is_of_streams and all(it is None for it in figures):
            yield f"{threshold} was not measured: no answer of {where} has that figure"


def unjudged_thresholds(options: Options, results: Sequence[EndpointResult]) -> str:
    """One that was set for this very endpoint is not met by leaving it untested. A file may
    have thresholds for more than one run selects, and a flag may not."""
    own = {name for name, it in options.endpoints.items() if it.thresholds}
    names = [it.endpoint for it in results if it.endpoint in own and it.status in UNTESTED]
    selected = {*(it.endpoint for it in results), *(it.name for it in options.journeys)}
    names += [name for name in options.demanded if name not in selected]
    return f"a threshold is set for {some(names, 2)}, which was not tested" if names else ""


def thin_percentiles(options: Options, results: Sequence[EndpointResult]) -> list[str]:
    thin: dict[Threshold, list[str]] = defaultdict(list)
    for result in results:
        for threshold in options.limits(result.endpoint).others:
            if 0 < result.sample_size < threshold.fewest_answers:
                thin[threshold].append(result.endpoint)
    return [
        f"{it} was judged on the slowest of fewer than {it.fewest_answers:,} answers, at"
        f" {some(names, 2)}. Send more."
        for it, names in thin.items()
    ]


def _errors(counts: EndpointTally) -> str:
    errors: Counter[str] = Counter()
    for (_, outcome), count in counts.outcomes.items():
        if is_error(outcome):
            errors[failure_name(outcome)] += count
    return f": {failures_in_words(errors)}"


def _too_few_successes(counts: EndpointTally, limits: Limits) -> str:
    """The other tiers may be refused, but a 429 says that they were not even read."""
    failures, happy, allowed = counts.unsuccessful, counts.happy_requests, 1 - limits.min_success
    if exceeds(failed := sum(failures.values()), happy, allowed):
        return (
            f"{percent(share_of(happy - failed, happy))} of {counted(happy, 'happy request')}"
            f" succeeded, below {percent(100 * limits.min_success)}: {failures_in_words(failures)}"
        )
    if not happy and exceeds(throttled := counts.statuses[429], counts.requests, allowed):
        return f"{throttled:,} of {counted(counts.requests, 'request')} got 429"
    return ""


def _unmeasured(context: RunContext, measured: Measured, endpoint: str, what: str) -> str:
    if context.stop.requested or context.client.abort_reason or measured.tally.stopped:
        return "the run ended before its turn"
    if context.options.journeys:
        return "no journey got as far as this step"
    if measured.timed and endpoint in context.explorer.searches.keys() - measured.origins.keys():
        return "none of its requests could be sent as load; pin values that work in rubric.toml"
    by_count = context.options.load.requests is not None if measured.timed else measured.by_count
    return f"the budget gave it {what}; raise {'--requests' if by_count else '--duration'}"


def gate_reasons(
    results: Sequence[EndpointResult], findings: Sequence[Finding], command: str, *, strict: bool
) -> list[str]:
    """`capacity` overloads the server on purpose, so its errors fail it only when strict."""
    gating = [] if command == "fuzz" else ["FAILED", "DEGRADED"]
    severities = [] if command == "capacity" else ["error"]
    if strict:
        gating.append("UNREACHED")
        severities = ["error", "warning"]
    counts = {status: sum(result.status == status for result in results) for status in gating}
    reasons = [f"{counted(n, 'endpoint')} {status}" for status, n in counts.items() if n]
    for severity in severities:
        if found := count_causes(f for f in findings if f.severity == severity and not f.accepted):
            reasons.append(f"{counted(found, severity)} found")
    return reasons


def too_few_tested(unguarded: Sequence[EndpointResult], min_reach: float) -> str:
    """The commonest reason among the untested is the one whose remedy would help most."""
    untested = [result for result in unguarded if result.status in UNTESTED]
    if not exceeds(len(untested), len(unguarded), 1 - min_reach):
        return ""
    tested = len(unguarded) - len(untested)
    remedies = Counter(result.reason.rpartition("; ")[2] for result in untested)
    [(remedy, count)] = remedies.most_common(1)
    example = next(result for result in untested if result.reason.endswith(remedy))
    others = f" and {count - 1:,} more" if count > 1 else ""
    return (
        f"only {tested:,} of the {counted(len(unguarded), 'operation')} that no guard skips"
        f" {'was' if tested == 1 else 'were'} tested, and --min-reach is"
        f" {percent(100 * min_reach)}. {example.endpoint}{others}: {example.reason}"
    )


def load_not_sent(tally: Tally, options: Options) -> str:
    unsent, asked = tally.unsent_requests, tally.unsent_requests + tally.requests
    if not exceeds(unsent, asked, _MOST_UNSENT):
        return ""
    problem = f"{percent(share_of(unsent, asked))} of the load ({unsent:,} of {asked:,} requests)"
    return f"{problem} was not sent; {_more_load(tally, options)}"


def _more_load(tally: Tally, options: Options) -> str:
    load, service = options.load, Histogram()
    if tally.client.shortage:
        return f"this machine ran out of {tally.client.shortage}, so lower the load"
    for times in [it.durations for it in tally.journeys.values()] or [
        it.service for it in tally.endpoints.values()
    ]:
        service.merge(times)
    seconds = (service.percentile(95) or 1000 * options.transport.timeout) / 1000
    peak = load.rate or max((stage.level for stage in load.stages), default=0.0)
    needed = math.ceil(peak * seconds * _HEADROOM)
    if needed <= load.concurrency and bottleneck(tally):
        return "Rubric could not keep up, so add --workers or lower the rate"
    if needed <= load.concurrency:  # a few answers held their connections for long
        slowest = max(c.service.percentile(100) or 0.0 for c in tally.endpoints.values()) / 1000
        needed = max(math.ceil(peak * slowest * _HEADROOM), 2 * load.concurrency)
    return f"at this latency, {peak:,g} a second need --concurrency {needed}"
