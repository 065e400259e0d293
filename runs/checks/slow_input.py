"""One input costs the server far more than a plain request."""

from ..context import RunContext
from ..findings.collector import Candidate
from ..findings.culprit import explain
from ..findings.kinds import FindingKind
from ..findings.symptoms import Symptom
from ..resources.draft import Attempt
from .check import Check, Fuzzed

_SLOW_MS, _SLOW_FACTOR = 1000.0, 20

SLOW_INPUT = FindingKind(
    "slow_input",
    "warning",
    "This input costs far more than others. Bound it (maximum, maxLength, maxItems), and look for "
    "a backtracking pattern or a query without a limit.",
    lambda attempt: attempt.exchange.latency_ms > _SLOW_MS,
)


def is_slow(attempt: Attempt, usual_ms: float) -> bool:
    return usual_ms > 0 and attempt.exchange.latency_ms > max(_SLOW_MS, _SLOW_FACTOR * usual_ms)


async def follow(context: RunContext, fuzzed: Fuzzed) -> None:
    """It counts only if the plain request is quick and this one is slow again."""
    draft = fuzzed.attempt.draft
    if not is_slow(fuzzed.attempt, fuzzed.usual_ms) or draft is fuzzed.base:
        return
    if context.collector.has(draft.node.endpoint, SLOW_INPUT.name):
        return
    usual = (await context.dispatcher.send(fuzzed.base))[0].exchange.latency_ms
    if not is_slow(fuzzed.attempt, usual):
        return
    again, _ = await context.dispatcher.send(draft)
    if is_slow(again, usual):
        took = again.exchange.latency_ms
        title = f"took {took:,.0f} ms, against {usual:,.0f} ms for a plain request"
        symptom = Symptom(SLOW_INPUT.name, title, cause=explain(draft, fuzzed.base, "is slow"))
        context.collector.add(Candidate(symptom, again, again.history()))


CHECK = Check(SLOW_INPUT, follow=follow)
