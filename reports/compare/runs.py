"""Two runs, compared."""

import json
from collections.abc import Sequence

from ...core.run import Finding, Run
from ...core.text import counted, millis, number, percent, signed
from .. import content
from .changes import VERDICTS, Comparison, EndpointChange, Movement
from .findings import only_in
from .latency import LatencyTest, Pair, at_capacity
from .thresholds import broken_journeys, missed_thresholds
from .working import breakdown, chance_of_rise, served

DEFAULT_TOLERANCE = 0.10
# The chance of a false alarm in a whole comparison, shared out over its tests (Bonferroni).
FALSE_ALARMS = 0.05
_BY_CHANCE = ("timeout", "connection_drop")  # under load, these are judged by the error rate alone


def compare(
    before: Run, after: Run, tolerance: float = DEFAULT_TOLERANCE, thresholds: Sequence[str] = ()
) -> Comparison:
    """`tolerance` is the share by which `after` may be worse without it being a regression."""
    old = {result.endpoint: result for result in before.endpoints}
    new = {result.endpoint: result for result in after.endpoints}
    pairs = [(old[name], result) for name, result in new.items() if name in old]
    # Fuzzing sends other inputs each time, and capacity runs end at different rates.
    timed = before.command == after.command != "fuzz"
    steady = before.command == after.command == "run"
    tested = max(sum(bool(a.requests and b.requests) for a, b in pairs), 1)
    latency = LatencyTest(before, after, tolerance)
    alike = [pair for pair in pairs if timed and served(pair[0]) == served(pair[1])]
    comparable = {result.endpoint for result, _ in alike}
    fresh = only_in(after, before)
    new_errors = [finding for finding in fresh.judged if _is_regression(finding, after)]
    with_new_error = {finding.endpoint for finding in new_errors}

    def changed(pair: Pair) -> EndpointChange:
        a, b = pair
        p50, p95 = Movement(a.p50_ms, b.p50_ms), Movement(a.p95_ms, b.p95_ms)
        if a.endpoint in comparable and steady:
            p50 = latency.quantile(pair, 0.5, FALSE_ALARMS * 0.4 / tested)
            p95 = latency.quantile(pair, 0.95, FALSE_ALARMS * 0.1 / tested)
        elif a.endpoint in comparable:
            p50 = at_capacity(before, after, pair, tolerance)
        chance = FALSE_ALARMS * 0.1 / tested
        errors = _errors(pair, tolerance, chance if steady else None)
        stopped = breakdown(before, after, pair, tolerance, chance)
        streams = latency.streams(pair, chance) if a.endpoint in comparable and steady else {}
        is_broken = a.endpoint in with_new_error
        return EndpointChange(a, b, p50, p95, errors, stopped, is_broken, streams)

    changes = sorted(
        map(changed, pairs), key=lambda c: (VERDICTS.index(c.verdict), -abs(c.p50.share or 0))
    )
    overall = latency.overall(alike, FALSE_ALARMS * 0.3) if steady else None
    gone = only_in(before, after, [change.endpoint for change in changes if change.breakdown])
    missed = list(missed_thresholds(before, after, thresholds))
    return Comparison(
        before=before,
        after=after,
        tolerance=tolerance,
        timed=timed,
        endpoints=changes,
        overall=overall,
        added=[name for name in new if name not in old],
        removed=[name for name in old if name not in new],
        new_findings=fresh.judged,
        fixed_findings=gone.judged,
        only_before=gone.untried,
        only_after=fresh.untried,
        regressions=[
            *_overall_regression(overall),
            *_capacity_regression(before, after, tolerance),
            *(text for change in changes for text in _endpoint_regressions(change)),
            *(f"{f.endpoint}: new error {f.id}, {content.summary_of(f)}" for f in new_errors),
            *(text for text, was_met in missed if was_met),
            *broken_journeys(before, after),
        ],
        warnings=[
            *_differences(before, after),
            *(_doubts(changes) if steady else []),
            *(
                f"{text}. The earlier run did not meet it either."
                for text, was_met in missed
                if not was_met
            ),
        ],
    )


def _errors(pair: Pair, tolerance: float, chance: float | None) -> Movement:
    old, new = (result.error_rate_pct if result.requests else None for result in pair)
    if old is None or new is None or chance is None:
        return Movement(old, new)
    low, high = sorted(pair, key=lambda result: result.error_rate_pct)
    if high.error_rate_pct <= low.error_rate_pct * (1 + tolerance):
        return Movement(old, new, "same")
    counts = [n for r in (low, high) for n in (min(r.errors, r.requests), r.requests)]
    if chance_of_rise(*counts) > chance:
        return Movement(old, new, "unclear")
    return Movement(old, new, "worse" if new > old else "better")


def _slower(name: str, change: Movement) -> str:
    noise = f", noise {change.margin}" if change.margin else ""
    return (
        f"{name} rose from {millis(change.before)} to {millis(change.after)}"
        f" ({signed(change.share)}{noise})"
    )


def _overall_regression(overall: Movement | None) -> list[str]:
    if overall and overall.verdict == "worse":
        return [_slower("Across all endpoints, the typical p50", overall)]
    return []


def _endpoint_regressions(change: EndpointChange) -> list[str]:
    found = [
        _slower(name, latency)
        for name, latency in (("p50", change.p50), ("p95", change.p95), *change.streams.items())
        if latency.verdict == "worse"
    ]
    if (errors := change.errors).verdict == "worse":
        found.append(f"errors rose from {percent(errors.before)} to {percent(errors.after)}")
    if change.breakdown:
        found.append(change.breakdown)
    return [f"{change.endpoint}: {'; '.join(found)}"] if found else []


def _capacity_regression(before: Run, after: Run, tolerance: float) -> list[str]:
    """A search only brackets the limit, so it takes a rate that was really missed."""
    if not (before.capacity and before.capacity.max_rate and after.capacity):
        return []
    best = after.capacity.max_rate or 0
    missed = [p.rate for p in after.capacity.curve if not p.passed and p.rate > best]
    if not missed or min(missed) * (1 + tolerance) >= before.capacity.max_rate:
        return []
    rates = f"{number(before.capacity.max_rate)} to {number(best)}"
    return [f"Capacity fell from {rates} {content.rate_unit(after)}"]


def _is_regression(new: Finding, run: Run) -> bool:
    by_chance = run.command != "fuzz" and new.kind in _BY_CHANCE
    return content.group_of(new) == "error" and not by_chance


def _differences(before: Run, after: Run) -> list[str]:
    old, new = (
        {"command": run.command, "URL": run.url, "seed": run.seed, **run.settings}
        | {"transport": run.transport, "Rubric version": run.rubric_version}
        for run in (before, after)
    )
    differing = [
        f"{name} {_spelled(old.get(name))} and {_spelled(new.get(name))}"
        for name in old | new
        if old.get(name) != new.get(name)
    ]
    found = [f"The runs' settings differ: {'; '.join(differing)}."] if differing else []
    if after.started_at and before.started_at > after.started_at:
        found.append("The run given as before is the newer one, so better and worse are reversed.")
    for label, run in (("Before", before), ("After", after)):
        found += [f"{label}: {caution}" for caution in content.cautions(run)]
    return found


def _spelled(value: object) -> str:
    if value is None:
        return "unset"
    return value if isinstance(value, str) and value else json.dumps(value)


def _doubts(changes: list[EndpointChange]) -> list[str]:
    if not changes:
        return ["The runs have no endpoint in common."]
    alike = (c.p50 for c in changes if served(c.before) == served(c.after))
    thin = sum(p50.noise is None and p50.share is not None for p50 in alike)
    advice = "could not be tested one by one: too few comparable requests. Raise --requests."
    return [f"The latency of {counted(thin, 'endpoint')} {advice}"] if thin else []
