"""Whether an endpoint still works. That is judged whatever the seeds and the commands."""

import math

from ...core.run import EndpointResult, Run
from ...core.text import percent
from .. import content
from .latency import Pair

_HAPPY = "happy_path"
_MIN_SUCCESS = 90.0  # percent: the default, for a report that does not say


def served(result: EndpointResult) -> bool:
    """Whether its latencies are those of real work, which cannot be compared with refusals."""
    if result.success_pct == 0 or result.status == "UNREACHED":
        return False
    return result.status_2xx + result.status_3xx > 0


def breakdown(before: Run, after: Run, pair: Pair, tolerance: float, chance: float) -> str:
    """How the endpoint stopped working, or nothing."""
    old, new = pair
    if not content.reached(old) or new.status == "SKIPPED":
        return ""
    if not content.reached(new):
        return "no valid request succeeds any more" if new.requests else ""
    if "fuzz" not in (before.command, after.command) and (fall := _fall(pair, tolerance, chance)):
        return fall
    passed = old.status in ("PASSED", "DEGRADED")
    if passed and new.status == "FAILED" and _is_the_servers_doing(before, after, pair):
        return f"it went from {old.status} to FAILED" + (f": {new.reason}" if new.reason else "")
    return ""


def _fall(pair: Pair, tolerance: float, chance: float) -> str:
    (old_failed, old_sent), (new_failed, new_sent) = map(_happy_failures, pair)
    if not old_sent or not new_sent:
        return ""
    old, new = 1 - old_failed / old_sent, 1 - new_failed / new_sent
    if new * (1 + tolerance) >= old:
        return ""
    if new and chance_of_rise(old_failed, old_sent, new_failed, new_sent) > chance:
        return ""
    return f"successes fell from {percent(100 * old)} to {percent(100 * new)} of happy requests"


def _happy_failures(result: EndpointResult) -> tuple[int, int]:
    """How many happy requests did not succeed, of how many."""
    happy = result.tiers.get(_HAPPY)
    if happy is None:
        return 0, 0
    failed = happy.status_4xx + happy.errors
    sent = failed + happy.status_2xx + happy.status_3xx
    if result.success_pct is not None:  # older reports have the statuses alone
        failed = round(sent * (1 - min(result.success_pct, 100) / 100))
    return failed, sent


def _is_the_servers_doing(before: Run, after: Run, pair: Pair) -> bool:
    """False where the later run may have failed it only because it asked more."""
    endpoint = pair[1].endpoint
    errors = [f for f in after.findings if f.endpoint == endpoint and f.severity == "error"]
    if after.command == "fuzz":  # its findings are compared by their inputs
        return all(finding.accepted for finding in errors)
    known = {finding.id for finding in before.findings}
    fails_more = pair[1].error_rate_pct > pair[0].error_rate_pct
    if errors and known.issuperset(finding.id for finding in errors) and not fails_more:
        return False  # the same errors, which a baseline or an older gate let pass
    return _demands(before, pair[0]) == _demands(after, pair[1])


def _demands(run: Run, result: EndpointResult) -> object:
    limits = result.thresholds or run.thresholds
    rules = {(rule.rubric, rule.id) for rule in run.rules}
    tiers = run.settings.get("tiers")
    return run.command, tiers, rules, limits.error_rate_pct, limits.min_success_pct or _MIN_SUCCESS


def chance_of_rise(hits_before: int, before: int, hits_after: int, after: int) -> float:
    """That `after` tries get this many of all the hits, or more, by luck: Fisher's exact test."""
    hits = hits_before + hits_after
    whole = _log_choose(before + after, hits)
    total = 0.0
    for count in range(hits_after, min(hits, after) + 1):
        term = math.exp(_log_choose(after, count) + _log_choose(before, hits - count) - whole)
        total += term
        if term <= total * 1e-9 and count * (before + after) > hits * after:
            break  # past the peak, and the rest adds nothing
    return min(total, 1.0)


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
