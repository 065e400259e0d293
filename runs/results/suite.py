"""Why a suite fails, beyond what one endpoint did."""

import math
from collections import Counter
from collections.abc import Sequence

from ...core.breach import exceeds
from ...core.figures import bottleneck
from ...core.figures import percent as share_of
from ...core.histogram import Histogram
from ...core.options import Options
from ...core.run import EndpointResult, Finding
from ...core.tally import Tally
from ...core.text import counted, percent
from ...reports.content import UNTESTED

_MOST_UNSENT = 0.01
_HEADROOM = 1.5  # one endpoint is never given all the connections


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
        if found := sum(f.severity == severity and not f.accepted for f in findings):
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
    for counts in tally.endpoints.values():
        service.merge(counts.service)
    seconds = (service.percentile(95) or 1000 * options.transport.timeout) / 1000
    peak = load.rate or max((stage.level for stage in load.stages), default=0.0)
    needed = math.ceil(peak * seconds * _HEADROOM)
    if needed <= load.concurrency and bottleneck(tally):
        return "Rubric could not keep up, so add --workers or lower the rate"
    if needed <= load.concurrency:  # a few answers held their connections for long
        slowest = max(c.service.percentile(100) or 0.0 for c in tally.endpoints.values()) / 1000
        needed = max(math.ceil(peak * slowest * _HEADROOM), 2 * load.concurrency)
    return f"at this latency, {peak:,g} a second need --concurrency {needed}"
