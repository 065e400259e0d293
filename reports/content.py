"""What a report says and in which order, whatever its format."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ..core.faults import count_causes
from ..core.run import (
    Capacity,
    Diagnostic,
    EndpointResult,
    Finding,
    Run,
    Status,
    StatusCounts,
    Thresholds,
)
from ..core.success import failures_in_words
from ..core.text import counted, duration, millis, number, percent, some

WORST_FIRST: tuple[Status, ...] = ("FAILED", "DEGRADED", "UNREACHED", "SKIPPED", "PASSED")
UNTESTED: tuple[Status, ...] = ("UNREACHED", "SKIPPED")
GROUPS = ("error", "warning", "note", "accepted")
LOW_SAMPLE = "too few requests to trust the p95; raise --requests or use --duration"
MOST_CHANGES = 100  # in HTML and JUnit; the JSON report holds them all
NO_SUSPECT = "no write of this run is known to reach it"
_FEW_KEYS = 20


@dataclass(frozen=True)
class Reason:
    """Endpoints that did not pass, for one and the same reason."""

    status: Status
    text: str
    endpoints: list[str]
    settings: str  # lines for rubric.toml, for the first of them


def worst_first(run: Run) -> list[EndpointResult]:
    return sorted(
        run.endpoints,
        key=lambda e: (WORST_FIRST.index(e.status), -e.error_rate_pct, -(e.p95_ms or 0)),
    )


def changes_in_words(run: Run) -> str:
    """What the reads before and after the run showed. Empty when there were none."""
    if run.changed:
        return f"Existing data changed during this run: {counted(len(run.changed), 'difference')}"
    if not run.watched:
        return ""
    if run.watched == 1:
        return "1 existing row or setting was read before and after the run, and was unchanged"
    return (
        f"{run.watched:,} existing rows and settings were read before and after the run,"
        " and were unchanged"
    )


def status_counts(run: Run) -> dict[Status, int]:
    counts = Counter(result.status for result in run.endpoints)
    return {status: counts[status] for status in WORST_FIRST if counts[status]}


def reached(result: EndpointResult) -> bool:
    """Whether it ever succeeded, set-up included. FAILED hides UNREACHED."""
    if result.reached or result.status == "FAILED":
        return result.reached or result.status_2xx + result.status_3xx > 0
    return result.status not in UNTESTED


def thin(result: EndpointResult) -> bool:
    return result.low_sample and result.p95_ms is not None


def successes(result: EndpointResult) -> str:
    """`40% of happy requests; 12 got 429`. Empty where none was timed."""
    if result.success_pct is None:
        return ""
    parts = (
        f"{percent(result.success_pct)} of happy requests",
        failures_in_words(result.unsuccessful),
    )
    return "; ".join(filter(None, parts))


def any_thin(results: list[EndpointResult]) -> bool:
    return any(map(thin, results))


def answers(counts: StatusCounts) -> str:
    """`160 2xx, 6 4xx`."""
    names = {"timeouts": "timed out", "connection_drops": "dropped"}
    return ", ".join(
        f"{count:,} {names.get(name, name.removeprefix('status_'))}"
        for name in StatusCounts.model_fields
        if (count := getattr(counts, name))
    )


def reach(run: Run) -> int:
    return sum(map(reached, run.endpoints))


def reasons(run: Run, statuses: tuple[Status, ...]) -> list[Reason]:
    """By status, and then the commonest first: one setting often cures a whole group."""
    groups: dict[tuple[Status, str], list[str]] = defaultdict(list)
    for result in worst_first(run):
        if result.status in statuses:
            groups[result.status, result.reason].append(result.endpoint)
    settings = {result.endpoint: result.settings for result in run.endpoints}
    found = [Reason(*key, names, settings[names[0]]) for key, names in groups.items()]
    return sorted(found, key=lambda r: (WORST_FIRST.index(r.status), -len(r.endpoints)))


def next_step(run: Run, reason: Reason) -> str:
    """The command that shows why an endpoint was not reached."""
    if reason.status != "UNREACHED":
        return ""
    words = ["rubric", "try", run.url, reason.endpoints[0]]
    for key in ("spec", "hooks"):
        words += [f"--{key}", str(run.settings[key])] if run.settings.get(key) else []
    return shlex.join(words)


def needs_of(run: Run, finding: Finding) -> str:
    """What a finding's curl command must be given, or does not do."""
    names = dict.fromkeys(re.findall(r"\$(RUBRIC_[A-Z0-9_]+)", finding.curl))
    meanings = ", ".join(f"{name} to {_meaning(name)}" for name in names)
    said = [f"No report holds a credential, so first set {meanings}."] if names else []
    if finding.curl and run.settings.get("hooks"):
        said.append("It runs no hook, so it carries no signature.")
    return " ".join(said)


def _meaning(variable: str) -> str:
    name, user, *_ = *re.split(r"_((?:USER|THROWAWAY)_\d+)$", variable.removeprefix("RUBRIC_")), ""
    known = {"AUTH_TOKEN": "token", "AUTH_KEY": "API key", "USERNAME": "name", "PROXY": "proxy"}
    what = known.get(name) or ("password" if name == "PASSWORD" else "value for it")
    return f"{user.lower().replace('_', ' ')}'s {what}" if user else f"your {what}"


def group_of(finding: Finding) -> str:
    return "accepted" if finding.accepted else finding.severity


def grouped_findings(run: Run) -> dict[str, list[Finding]]:
    """The groups that have findings, errors first; in each, one kind and endpoint together."""
    ordered = sorted(run.findings, key=lambda f: (f.kind != "server_error", f.kind, f.endpoint))
    groups = {group: [f for f in ordered if group_of(f) == group] for group in GROUPS}
    return {group: findings for group, findings in groups.items() if findings}


def group_size(group: str, findings: Sequence[Finding]) -> str:
    """`2 errors`, or with one fault on many endpoints, `2 errors on 31 endpoints`."""
    count = count_causes(findings)
    size = f"{count:,} accepted" if group == "accepted" else counted(count, group)
    endpoints = len({finding.endpoint for finding in findings})
    return f"{size} on {endpoints:,} endpoints" if endpoints > count else size


def findings_in_words(run: Run) -> str:
    sizes = [group_size(group, found) for group, found in grouped_findings(run).items()]
    return ", ".join(sizes) or "no findings"


def title_of(finding: Finding) -> str:
    title = finding.title or finding.kind.replace("_", " ")
    return f"{title} (openapi-core disagrees)" if finding.second_opinion == "disagrees" else title


def summary_of(finding: Finding) -> str:
    return ", ".join(filter(None, [title_of(finding), finding.cause]))


def diagnosis_of(run: Run, finding: Finding) -> Diagnostic | None:
    return next((d for d in run.failure_diagnostics if d.finding == finding.id), None)


def loose_diagnoses(run: Run) -> list[Diagnostic]:
    """Those that belong to no finding."""
    ids = {finding.id for finding in run.findings}
    return [d for d in run.failure_diagnostics if d.finding not in ids]


def verdict(run: Run) -> str:
    return f"{run.suite_result} (interrupted)" if run.interrupted else run.suite_result


def outcome(run: Run) -> str:
    """The counts that go beside the verdict."""
    tested = sum(result.status not in UNTESTED for result in run.endpoints)
    text = f"{tested:,} of {counted(len(run.endpoints), 'operation')} tested"
    if run.command == "fuzz":
        return f"{text}; {findings_in_words(run)}"
    counts = [f"{count:,} {status.lower()}" for status, count in status_counts(run).items()]
    return f"{text}: {', '.join(counts)}" if counts else text


def gate_reasons(run: Run) -> list[str]:
    """Why the suite failed, unless the outcome beside the verdict says it all."""
    evident = r"errors? found" if run.command == "fuzz" else r"endpoints? (FAILED|DEGRADED)"
    said = all(re.fullmatch(rf"[\d,]+ {evident}", reason) for reason in run.reasons)
    return [] if said else run.reasons


def ungated(run: Run) -> str:
    """`capacity` passes on its thresholds, which must not read as "nothing is wrong"."""
    errors = count_causes([finding for finding in run.findings if group_of(finding) == "error"])
    if not errors or not run.passed or run.command == "fuzz":
        return ""
    return f"The thresholds held, despite {counted(errors, 'error')}. --strict fails on errors too."


def traffic(run: Run) -> str:
    summary = run.summary
    parts = [
        f"{counted(summary.total_requests, 'request')} in {duration(summary.duration_seconds)}"
        f" ({number(summary.overall_rps)}/s)"
    ]
    if summary.further_requests:
        parts.append(f"{summary.further_requests:,} of them to settle a threshold in doubt")
    if summary.setup_requests or summary.cleanup_requests:
        parts.append(
            f"plus {summary.setup_requests:,} set-up and {summary.cleanup_requests:,} clean-up"
        )
    if summary.timeouts:
        parts.append(counted(summary.timeouts, "timeout"))
    if summary.connection_drops:
        parts.append(counted(summary.connection_drops, "dropped connection"))
    return ", ".join(parts)


def limits(thresholds: Thresholds) -> str:
    text = f"p95 up to {thresholds.p95_ms:,g} ms, errors up to {thresholds.error_rate_pct:g}%"
    if thresholds.min_success_pct is not None:
        text += f", successes from {thresholds.min_success_pct:g}%"
    text = ", ".join([text, *thresholds.others])
    return f"{text}; {thresholds.least_rps} in all" if thresholds.least_rps else text


def rate_unit(run: Run) -> str:
    return "journeys a second" if run.journeys else "requests a second"


def capacity_in_words(run: Run) -> str:
    if run.capacity is None or run.capacity.max_rate is None:
        return "No rate that was tried met the thresholds"
    return f"{number(run.capacity.max_rate)} {rate_unit(run)} met the thresholds"


def capacity_limit(capacity: Capacity) -> str:
    """What stood in the way of a higher rate."""
    endpoint = capacity.limiting_endpoint
    if not endpoint or endpoint in capacity.reason:
        return capacity.reason
    return f"Limited by {endpoint}: {capacity.reason}"


def cautions(run: Run) -> list[str]:
    """What a reader must know before believing the figures."""
    found = []
    if run.interrupted:
        found.append("The run was interrupted: these results are partial.")
    if run.client and run.client.bottleneck:
        found.append(run.client.bottleneck)
    if run.client and run.client.lost_workers:
        lost = f"{run.client.lost_workers} of {counted(run.client.workers, 'worker')}"
        found.append(
            f"Lost {lost}. Their share was not sent again, their last moments are not counted,"
            " and what they created may remain."
        )
    if unsent := run.summary.unsent_requests:
        found.append(f"{counted(unsent, 'request')} fell due and could not be sent in time.")
    if hot := [it for it in run.endpoints if _has_few_keys(it)]:
        names = some([f"{it.endpoint} ({counted(it.distinct_keys or 0, 'key')})" for it in hot], 2)
        found.append(
            f"A cache may be all that was timed at {names}. Put more rows in,"
            " or give a feed of keys."
        )
    return found


def _has_few_keys(result: EndpointResult) -> bool:
    """Of a read that names a row, and that went to the same ones again."""
    is_read = result.endpoint.startswith("GET ") and "{" in result.endpoint and result.status_2xx
    return bool(is_read) and 0 < (result.distinct_keys or 0) < min(_FEW_KEYS, result.requests)


def llm_in_words(run: Run) -> str:
    if not (llm := run.llm):
        return ""
    tokens = counted(llm.prompt_tokens + llm.completion_tokens, "token")
    text = f"{llm.provider} {llm.model}: {counted(llm.calls, 'call')}, {tokens}"
    if llm.cached_calls:
        text += f", {llm.cached_calls:,} from the cache"
    if llm.proposed:
        text += f"; {llm.accepted:,} of {counted(llm.proposed, 'proposed case')} accepted"
    return text


def client_in_words(run: Run) -> str:
    if not (client := run.client):
        return ""
    parts = [
        counted(client.workers, "worker"),
        f"{percent(round(client.cpu_pct))} of a core",
        f"loop lag p99 {millis(client.loop_lag_p99_ms)}",
    ]
    if client.lateness_p99_ms is not None:
        parts.append(f"lateness p99 {millis(client.lateness_p99_ms)}")
    return ", ".join(parts)
