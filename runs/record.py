"""Puts a finished session into one redacted Run."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from .. import __version__
from ..core.redaction import Redactor
from ..core.run import EndpointResult, Finding, Run, Summary
from ..core.tally import Tally
from ..core.urls import public_url
from ..reports.text import counted
from .diagnose import diagnose
from .discover.address import names_file
from .findings.book import Entry
from .findings.oracle import Symptom
from .findings.publish import Publisher
from .limits import suite_limits
from .login import connection_arguments, curl_arguments
from .measure import client_health, load_warnings, series, summary_figures
from .redact import redact_run
from .rule_results import RuleOutcome, conclude
from .session import Session
from .suite import gate_reasons, too_few_tested
from .verdicts import Measured, endpoint_result, guard_reason


async def record(session: Session, measured: Measured) -> Run:
    options, stop, tally, timed = session.options, session.stop, measured.tally, measured.timed
    _learn_from_timed_phase(session.redactor, tally)
    for line in session.leftovers:  # nothing has read the answers that gave a timed phase's keys
        session.redactor.learned.read_keys(line)
    outcome = await conclude(session.rule_data, tally.rules, session.llm, session.redactor, stop)
    findings = _findings(session, outcome)
    failed = dict(outcome.failed)
    if not timed:
        failed = {
            f.endpoint: f.title for f in findings[::-1] if f.severity == "error" and not f.accepted
        }
    failed |= measured.lost
    results = [
        endpoint_result(session, measured, node.endpoint, failed.get(node.endpoint, ""))
        for node in session.scope.selected
    ]
    unguarded = [
        result
        for result in results
        if result.status != "SKIPPED" or not guard_reason(session, measured, result.endpoint)
    ]
    own_faults = [
        f"Rubric hit a fault of its own and left out {counted(count, 'step')}: {mishap}. "
        "Please report it."
        for mishap, count in session.agent.mishaps.items()
    ]
    reasons = own_faults + _reasons(session, measured, results, unguarded, findings)
    reasons += outcome.reasons
    if not reasons and not any(result.status == "PASSED" for result in results):
        reasons.append("no endpoint PASSED")
    llm = session.llm if options.diagnostics and not stop.requested else None
    diagnostics = await diagnose(findings, session.api, llm, outcome.failures)
    warnings = [
        *session.warnings,
        *outcome.warnings,
        *(session.llm.warnings if session.llm else ()),
    ]
    warnings += [*load_warnings(tally), *_warnings(session, timed)]
    run = Run(
        suite_result="SUITE FAILED" if reasons or stop.requested else "SUITE PASSED",
        seed=session.seed,
        thresholds=suite_limits(session).reported(options.min_reach),
        summary=_summary(session, measured, results, guarded=len(results) - len(unguarded)),
        endpoints=results,
        findings=findings,
        failure_diagnostics=diagnostics,
        command=measured.command,
        url=public_url(options.url if "://" in options.url else session.connection.target.origin),
        title=session.api.title,
        started_at=session.started_at.isoformat(timespec="seconds"),
        rubric_version=__version__,
        transport=tally.transport or session.courier.sender.name,
        interrupted=stop.requested,
        reasons=reasons + ["it was interrupted"] * stop.requested,
        own_faults=own_faults,
        settings=_settings(session),
        series=series(tally),
        client=client_health(tally) if timed else None,
        capacity=measured.capacity,
        rules=outcome.results,
        llm=session.llm.usage() if session.llm else None,
        warnings=list(dict.fromkeys(warnings)),
        leftovers=session.leftovers,
        changed=session.changed,
        watched=session.watched,
        tried=session.book.tried.stored(),
    )
    return redact_run(run, session.redactor)


def _reasons(
    session: Session,
    measured: Measured,
    results: Sequence[EndpointResult],
    unguarded: Sequence[EndpointResult],
    findings: Sequence[Finding],
) -> list[str]:
    """Why the suite fails. Too little was tested of a run that was cut short: that goes unsaid."""
    options, capacity = session.options, measured.capacity
    ended = session.courier.trouble or measured.tally.stopped
    reasons = [ended, measured.shortfall]
    if measured.lost:
        endpoint, how = next(iter(measured.lost.items()))
        others = f" and {len(measured.lost) - 1:,} more" if len(measured.lost) > 1 else ""
        reasons.append(f"{endpoint}{others}: {how}")
    reasons += gate_reasons(results, findings, measured.command, strict=options.strict)
    if capacity and capacity.max_rate is None:
        reasons.append(f"no rate met the thresholds. {capacity.reason}")
        unguarded = [result for result in unguarded if result.status != "SKIPPED"]
    if not (ended or measured.shortfall or session.stop.requested):
        reasons.append(too_few_tested(unguarded, options.min_reach))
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


def _findings(session: Session, outcome: RuleOutcome) -> list[Finding]:
    agent, transport = session.agent, session.options.transport
    for failure in outcome.failures:
        attempt = session.rule_examples.get((failure.endpoint, failure.rule_id))
        search = session.explorer.searches.get(failure.endpoint)
        near = agent.reached.get(failure.endpoint) or (search.best if search else None)
        attempt = attempt or (near and replace(near, exchange=failure.exchange))
        if attempt:
            symptom = Symptom("rule", failure.title, failure.rule_id, failure.evidence)
            session.book.add(Entry(symptom, attempt, count=failure.count))
    publisher = Publisher(
        agent,
        session.redactor,
        session.connection.target.origin,
        curl_arguments(session.connection.login, transport),
        connection_arguments(transport),
        session.options.accepted,
    )
    return publisher.findings(session.book)


def _summary(
    session: Session, measured: Measured, results: Sequence[EndpointResult], guarded: int
) -> Summary:
    figures, cleanup = summary_figures(measured.tally), session.courier.cleanup_sent
    fuzzed = 0 if measured.timed else measured.tally.requests  # they go through the session
    figures["setup_requests"] += session.connection.requests_sent - cleanup - fuzzed
    figures["cleanup_requests"] += cleanup
    statuses = Counter(result.status.lower() for result in results)
    return Summary(**figures, **statuses, guarded=guarded, further_requests=measured.further)


def _warnings(session: Session, timed: bool) -> list[str]:
    warnings = []
    if session.courier.throttled:
        warnings.append(
            f"The server asked Rubric to slow down {session.courier.throttled:,} times, and it "
            f"waited{' (in set-up only: the timed phase does not wait)' * timed}."
        )
    if session.api.warnings:
        count = len(session.api.warnings)
        warnings.append(f"The document has {count} flaw{'s' * (count > 1)}: see `rubric inspect`.")
    return warnings


def _settings(session: Session) -> dict[str, Any]:
    options, load = session.options, session.options.load
    return {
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
