"""Each endpoint's status and the suite's result, with the reasons."""

from collections.abc import Mapping, Sequence

from ..core.case import Spot, spot_name
from ..core.run import EndpointResult, Finding, Status, Thresholds
from ..core.tally import Tally
from ..fuzzer.graph import Node
from ..fuzzer.hints import complaints
from ..reports.text import counted, cut, millis, percent
from .measure import endpoint_figures
from .reach.draft import Attempt
from .session import Session


def limits(session: Session, endpoint: str) -> tuple[float, float]:
    """The p95 in milliseconds and the error rate that an endpoint must stay within."""
    options, own = session.options, session.options.endpoints.get(endpoint)
    p95 = own.p95_ms if own and own.p95_ms is not None else options.p95_ms
    return p95, own.error_rate if own and own.error_rate is not None else options.error_rate


def thresholds(p95: float, error_rate: float) -> Thresholds:
    return Thresholds(p95_ms=p95, error_rate_pct=round(error_rate * 100, 8))


def endpoint_result(
    session: Session,
    node: Node,
    tally: Tally,
    failed: Mapping[str, str],
    origins: Mapping[str, int],
    *,
    timed: bool,
) -> EndpointResult:
    """`failed` holds the reasons from rubrics and findings. Only a timed run has thresholds."""
    endpoint, options = node.endpoint, session.options
    figures = endpoint_figures(tally, endpoint)
    p95, error_rate = limits(session, endpoint)
    counts = tally.endpoints.get(endpoint)
    logged_in = endpoint == session.connection.login.endpoint
    reached = endpoint in session.agent.reached or logged_in or bool(counts and counts.valid_ok)
    status: Status
    if endpoint in session.scope.skipped:
        status, reason = "SKIPPED", session.scope.skipped[endpoint]
    elif not counts and endpoint not in failed and (timed or not reached):
        status, reason = "SKIPPED", _unsent(session, endpoint, timed)
    elif timed and counts and counts.errors > error_rate * counts.requests * (1 + 1e-9):
        share, most = percent(figures["error_rate_pct"]), percent(error_rate * 100)
        status, reason = "FAILED", f"error rate {share} is above {most}"
    elif endpoint in failed:
        status, reason = "FAILED", failed[endpoint]
    elif not reached:
        status, reason = "UNREACHED", _unreached(session, endpoint)
    elif timed and (figures["p95_ms"] or 0) > p95:
        status, reason = "DEGRADED", f"p95 {millis(figures['p95_ms'])} is above {millis(p95)}"
    else:
        status, reason = "PASSED", ""
    differs = (p95, error_rate) != (options.p95_ms, options.error_rate)
    return EndpointResult(
        endpoint=endpoint,
        bucket=session.graph.bucket(endpoint),
        status=status,
        reason=session.redactor.secrets(reason),
        reached=reached,
        thresholds=thresholds(p95, error_rate) if differs else None,
        origins=dict(origins),
        **figures,
    )


def _unsent(session: Session, endpoint: str, timed: bool) -> str:
    search = session.explorer.searches.get(endpoint)
    if search and search.objection and not search.best and endpoint not in session.agent.reached:
        return f"no request was safe to send: {search.objection}; see --allow-destructive"
    if session.stop.requested or session.courier.trouble:
        return "the run ended before its turn"
    counted_run = timed and session.options.load.requests is not None
    return f"the budget gave it no request; raise {'--requests' if counted_run else '--duration'}"


def _unreached(session: Session, endpoint: str) -> str:
    search = session.explorer.searches.get(endpoint)
    if search and search.objection and search.best is None:
        return f"no valid request was safe to send: {search.objection}; see --allow-destructive"
    if search is None or search.best is None:
        return "set-up ended before a request that works was found"
    exchange = search.best.exchange
    if exchange.failure:
        return f"it gave no answer ({exchange.detail})"
    found = sorted(complaints(exchange), key=lambda c: (not c.field, " " not in c.message))
    said = next((f"{'.'.join(map(str, c.field))} {c.message}" for c in found), "")
    said = cut(session.redactor.secrets(said.strip()), 120)
    return (
        f"it answered {exchange.status}{f' ({said})' * bool(said)}; {_remedy(session, search.best)}"
    )


def _remedy(session: Session, attempt: Attempt) -> str:
    status, draft = attempt.exchange.status, attempt.draft
    if status in (401, 403) or attempt.exchange.ok:
        if session.connection.login.present:
            return "use a login with the right to call it"
        return "give a login with --username and --password, RUBRIC_AUTH_TOKEN or -H"
    if status == 429:
        return "lift the rate limit for this test"
    if status >= 500 or status == 405:
        return "check that the server supports it, or leave it out with --exclude"
    for spot in (spot for spot in draft.refs if spot not in attempt.binding.picks):
        if draft.node.writes and spot[0] == "path" and not session.options.allow_destructive:
            return (
                f"the run could not create its own resource for {spot_name(spot)}, and it changes "
                "no other without --allow-destructive"
            )
        if why := _not_named(session, attempt, spot):
            return f"{spot_name(spot)} names no existing row, as {why}: pin one in rubric.toml"
        return f"nothing gave a value for {spot_name(spot)}: pin one in rubric.toml"
    for spot in draft.uniques if status == 404 and not draft.node.makes else ():
        if session.agent.drafter.guard.references.is_id(draft.node, draft.inputs, spot):
            return f"{spot_name(spot)} got a made-up ID, to harm nothing: pin one in rubric.toml"
    return "pin values that work in rubric.toml"


def _not_named(session: Session, attempt: Attempt, spot: Spot) -> str:
    """Why the guard kept the existing rows out of a write."""
    agent, draft = session.agent, attempt.draft
    rows = [row for kind in draft.refs[spot].kinds for row in agent.world.usable(kind)]
    if not rows or agent.drafter.guard.may_refer(draft, spot, rows[0]):
        return ""
    return agent.drafter.guard.references.refusal(draft, spot, rows[0], [])


def suite_reasons(
    results: Sequence[EndpointResult], findings: Sequence[Finding], *, timed: bool, strict: bool
) -> list[str]:
    """Why the suite fails. Empty when it passes."""
    gating = ["FAILED", "DEGRADED"] * timed + ["UNREACHED"] * strict
    counts = {status: sum(result.status == status for result in results) for status in gating}
    reasons = [f"{counted(n, 'endpoint')} {status}" for status, n in counts.items() if n]
    for severity in ["error"] * (strict or not timed) + ["warning"] * strict:
        if found := sum(f.severity == severity and not f.accepted for f in findings):
            reasons.append(f"{counted(found, severity)} found")
    if not reasons and not any(result.status == "PASSED" for result in results):
        reasons.append("no endpoint PASSED")
    return reasons
