"""Puts a finished run into one redacted Run."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ... import __version__
from ...core.figures import client_health, load_warnings, series, summary_figures
from ...core.redaction import Redactor
from ...core.run import EndpointResult, Finding, Run, Summary
from ...core.tally import Tally
from ...core.text import counted, some
from ...core.urls import public_url
from ...target.discover.address import names_file
from ...target.login.curl import connection_arguments, curl_arguments
from ...target.login.stored import stored_login
from ..assist.diagnose import diagnose
from ..checks import KINDS
from ..checks.intended_access import untested_intentions
from ..context import RunContext
from ..findings.collector import Candidate
from ..findings.curl import Server
from ..findings.outage import settle_outage
from ..findings.publish import Publisher
from ..findings.symptoms import Symptom
from .journeys import journey_reasons, journey_result
from .redact import redact_run
from .rules import RuleOutcome, conclude
from .verdicts import (
    Measured,
    endpoint_result,
    gate_reasons,
    guard_reason,
    thin_percentiles,
    thresholds,
    too_few_tested,
    unjudged_thresholds,
    unmeasured_figures,
)


async def record(context: RunContext, measured: Measured) -> Run:
    options, stop, tally, timed = context.options, context.stop, measured.tally, measured.timed
    _learn_from_timed_phase(context.redactor, tally)
    for line in context.leftovers:  # nothing has read the answers that gave a timed phase's keys
        context.redactor.learned.read_keys(line)
    outcome = await conclude(context.rule_data, tally.rules, context.llm, context.redactor, stop)
    findings, fixes = _findings(context, outcome)
    errors = [f for f in findings[::-1] if f.severity == "error" and not f.accepted]
    if timed:  # a crash is judged by the error rate
        known = {f.endpoint for f in findings if f.kind == "rule" and f.accepted}
        known -= {error.endpoint for error in errors if error.kind == "rule"}
        failed = {name: why for name, why in outcome.failed.items() if name not in known}
    else:
        failed = {error.endpoint: error.title for error in errors}
    failed |= measured.lost
    results = [
        endpoint_result(context, measured, node.endpoint, failed.get(node.endpoint, ""))
        for node in context.scope.selected
    ]
    unguarded = [
        result
        for result in results
        if result.status != "SKIPPED" or not guard_reason(context, measured, result.endpoint)
    ]
    own_faults = [
        f"Rubric hit a fault of its own and left out {counted(count, 'step')}: {error}. "
        "Please report it."
        for error, count in context.dispatcher.internal_errors.items()
    ]
    reasons = own_faults + _reasons(context, measured, results, unguarded, findings)
    journeys = [journey_result(journey, measured) for journey in options.journeys]
    reasons += [*journey_reasons(journeys), *outcome.reasons]
    if not reasons and not any(result.status == "PASSED" for result in results):
        reasons.append("no endpoint PASSED")
    if stop.requested:
        reasons.append("it was interrupted")
    llm = context.llm if options.diagnostics and not stop.requested else None
    diagnostics = await diagnose(findings, KINDS, fixes, context.api, llm)
    run = Run(
        suite_result="SUITE FAILED" if reasons else "SUITE PASSED",
        seed=context.seed,
        thresholds=thresholds(options.limits(), options),
        summary=_summary(context, measured, results, guarded=len(results) - len(unguarded)),
        endpoints=results,
        journeys=journeys,
        findings=findings,
        failure_diagnostics=diagnostics,
        command=measured.command,
        url=public_url(options.url if "://" in options.url else context.connection.target.origin),
        title=context.api.title,
        started_at=context.started_at.isoformat(timespec="seconds"),
        rubric_version=__version__,
        transport=tally.transport or context.client.sender.name,
        interrupted=stop.requested,
        reasons=reasons,
        own_faults=own_faults,
        settings=_settings(context),
        logins={
            user.name: stored_login(user.login, user.role, context.connection.target.origin)
            for user in context.client.users
            if findings and user.login.parts
        },
        series=series(tally),
        client=client_health(tally) if timed else None,
        capacity=measured.capacity,
        rules=outcome.results,
        llm=context.llm.usage() if context.llm else None,
        warnings=_warnings(context, measured, outcome) + thin_percentiles(options, results),
        unchecked=_unchecked(context, timed=timed),
        leftovers=context.leftovers,
        changed=context.changed,
        watched=context.watch.watched,
        tried=context.collector.tried.stored(),
    )
    return redact_run(run, context.redactor)


def _reasons(
    context: RunContext,
    measured: Measured,
    results: Sequence[EndpointResult],
    unguarded: Sequence[EndpointResult],
    findings: Sequence[Finding],
) -> list[str]:
    """Why the suite fails. Too little was tested of a run that was cut short: that goes unsaid."""
    options, capacity = context.options, measured.capacity
    ended = context.client.abort_reason or measured.tally.stopped
    reasons = [ended, measured.shortfall, "" if ended else untested_intentions(context)]
    if measured.lost:
        endpoint, how = next(iter(measured.lost.items()))
        others = f" and {len(measured.lost) - 1:,} more" if len(measured.lost) > 1 else ""
        reasons.append(f"{endpoint}{others}: {how}")
    reasons += gate_reasons(results, findings, measured.command, strict=options.strict)
    if capacity and capacity.max_rate is None:
        reasons.append(f"no rate met the thresholds. {capacity.reason}")
        unguarded = [result for result in unguarded if result.status != "SKIPPED"]
    if not (ended or measured.shortfall or context.stop.requested):
        reasons += (
            too_few_tested(unguarded, options.min_reach),
            unjudged_thresholds(options, results),
        )
        reasons += unmeasured_figures(options, measured.tally)
    if missed := measured.missed_rates.get("the run"):
        reasons.append(f"the run sent {missed}")
    return [reason for reason in reasons if reason]


def _learn_from_timed_phase(redactor: Redactor, tally: Tally) -> None:
    """The engine has no time to read answers, so this reads the few that a report can show."""
    for sample in tally.samples:
        redactor.learned.read_sample(sample.exchange, sample.endpoint)
    for (_, endpoint), count in tally.rules.counts.items():
        for example in count.examples.values():
            redactor.learned.read_sample(example.exchange, endpoint)
        for waiting in count.waiting.values():
            for sampled in waiting.sample.values():
                redactor.learned.read_sample(sampled.exchange, endpoint)


def _findings(context: RunContext, outcome: RuleOutcome) -> tuple[list[Finding], dict[str, str]]:
    """Also returns the fix for each, by its id. A rule's own hint comes first."""
    dispatcher, known, transport = context.dispatcher, context.known, context.options.transport
    for failure in outcome.failures:
        attempt = context.rule_examples.get((failure.endpoint, failure.rule_id))
        near = known.reached.get(failure.endpoint) or known.closest.get(failure.endpoint)
        attempt = attempt or (near and replace(near, exchange=failure.exchange))
        if attempt:
            symptom = Symptom("rule", failure.title, failure.rule_id, failure.evidence)
            context.collector.add(Candidate(symptom, attempt, count=failure.count))
    settle_outage(dispatcher, context.collector)
    logins = {it.name: curl_arguments(it.login, transport, it.name) for it in context.client.users}
    server = Server(context.connection.target.origin, logins, connection_arguments(transport))
    publisher = Publisher(dispatcher, context.redactor, server, context.options.accepted, KINDS)
    document = None if context.stop.requested else context.document
    findings = publisher.findings(context.collector, document)
    hints = {(rule.endpoint, rule.title): rule.hint for rule in outcome.failures}
    fixes = {f.id: hints.get((f.endpoint, f.title)) or publisher.fixes[f.id] for f in findings}
    return findings, fixes


def _summary(
    context: RunContext, measured: Measured, results: Sequence[EndpointResult], guarded: int
) -> Summary:
    figures, cleanup = summary_figures(measured.tally), context.client.sent["clean-up"]
    fuzzed = 0 if measured.timed else measured.tally.requests  # the client sent those too
    figures["setup_requests"] += context.connection.requests_sent - cleanup - fuzzed
    figures["cleanup_requests"] += cleanup
    statuses = Counter(result.status.lower() for result in results)
    return Summary(**figures, **statuses, guarded=guarded, further_requests=measured.further)


def _warnings(context: RunContext, measured: Measured, outcome: RuleOutcome) -> list[str]:
    warnings = [
        *context.api.left_out,
        *context.connection.login.warnings,
        *context.warnings,
        *outcome.warnings,
    ]
    if context.llm:
        warnings += context.llm.warnings
    warnings += load_warnings(measured.tally)
    warnings += [f"{endpoint}: {why}." for why, endpoint in context.client.unread.items()]
    if times := context.client.pauses.count:
        when = " (in set-up only: the timed phase does not wait)" if measured.timed else ""
        warnings.append(
            f"The server asked Rubric to slow down {times:,} times, and it waited{when}."
        )
    if context.api.warnings:
        flaws = counted(len(context.api.warnings), "flaw")
        warnings.append(f"The document has {flaws}: see `rubric inspect`.")
    return list(dict.fromkeys(warnings))


def _unchecked(context: RunContext, *, timed: bool) -> list[str]:
    missed = context.out_of_time
    endpoints = sorted({endpoint for names in missed.values() for endpoint in names})
    if not endpoints or context.stop.requested or context.client.abort_reason:
        return context.unchecked
    remedy = "`rubric fuzz` takes a --duration for them" if timed else "raise --duration"
    late = (
        f"{', '.join(missed)}: the time ran out for {counted(len(endpoints), 'operation')}"
        f" ({some(endpoints, 2)}); {remedy}."
    )
    return [*context.unchecked, late]


def _settings(context: RunContext) -> dict[str, Any]:
    options, load = context.options, context.options.load
    shape = {  # only where they are set, so that a run still matches one from before they were
        "think": list(load.think) if load.think[1] else None,
        "journeys": {it.name: it.weight for it in options.journeys},
        "stream_time": options.transport.stream_seconds,
        "tags": list(options.tags),
        "exclude_tags": list(options.exclude_tags),
        "hooks": options.transport.hooks and options.transport.hooks.path,
        "resolve": list(context.connection.target.addresses),
    }
    return {name: value for name, value in shape.items() if value} | {
        "requests": load.requests,
        "duration": load.duration,
        "concurrency": load.concurrency,
        "rate": load.rate,
        "arrival": load.arrival,
        "stages": [[stage.seconds, stage.level] for stage in load.stages],
        "warmup": load.warmup,
        "tiers": [tier.value for tier in options.tiers],
        "timeout": options.transport.timeout,
        "include": list(options.include),
        "exclude": list(options.exclude),
        "weights": {name: own.weight for name, own in options.endpoints.items() if own.weight != 1},
        "spec": options.spec and _shown_spec(options.spec),
    }


def _shown_spec(spec: str) -> str:
    return spec if names_file(spec) else public_url(spec)
