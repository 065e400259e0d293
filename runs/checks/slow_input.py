"""One input costs the server far more than a plain request, or a page than its size explains."""

from collections.abc import Iterator
from functools import partial

from ...core.case import Spot
from ...core.operation import Operation
from ...core.recipe import Expectation
from ...core.text import counted, millis
from ...fuzzer.values import flatten
from ..context import RunContext
from ..findings.collector import Candidate
from ..findings.culprit import explain
from ..findings.kinds import FindingKind
from ..findings.symptoms import Symptom
from ..ledger.pages import paging_of
from ..resources.draft import Attempt, Draft
from ..trials.lab import Lab, Trial
from ..trials.signs import SLOW_PAGE_MS, slower
from .check import Check, Fuzzed

_SLOW_MS, _SLOW_FACTOR = 1000.0, 20
_LARGEST_PAGE, _ROUNDS = 100_000, 2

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


def trials(lab: Lab) -> Iterator[Trial]:
    for lister in lab.listers:
        if sizes := _page_sizes(lister.node.operation):
            yield Trial(lister.node.endpoint, partial(_largest_page, lab, lister, *sizes))


def _page_sizes(operation: Operation) -> tuple[Spot, int, int] | None:
    """Where the size goes, a tenth of the largest that is allowed, and that."""
    name = paging_of(operation).size
    given = (flatten(p.schema, operation.defs) for p in operation.parameters if p.name == name)
    schema = next(given, {})
    if not isinstance(most := schema.get("maximum"), int | float) or not 2 <= most <= _LARGEST_PAGE:
        return None  # fuzzing tries the pages that have no bound
    return ("query", name), int(max(schema.get("minimum", 1), most // 10, 1)), int(most)


async def _largest_page(lab: Lab, lister: Draft, spot: Spot, small: int, large: int) -> None:
    """Each round must show it, since one slow answer may be another request's doing."""
    async with lab.lists.shelf(lister) as shelf:
        for _ in range(_ROUNDS):
            big = await shelf.read(lister.changing(spot, large, "its largest page"))
            if big.exchange.latency_ms <= SLOW_PAGE_MS:
                return
            little = await shelf.read(lister.changing(spot, small, "a small page"))
            if not slower(little, big):
                return
    story = [
        (f"A page of at most {n:,}: {_cost(it)}", it) for n, it in ((small, little), (large, big))
    ]
    cause = f"{spot[1]}={large} took {_cost(big)}, and {spot[1]}={small} took {_cost(little)}"
    title = "the largest page costs far more than its size explains"
    symptom, expect = Symptom(SLOW_INPUT.name, title, "page", cause), Expectation(sign="slower")
    lab.report(Candidate(symptom, big, shown=[little], expect=expect, story=story))


def _cost(page: Attempt) -> str:
    return f"{millis(page.exchange.latency_ms)} for {counted(len(page.exchange.body), 'byte')}"


CHECK = Check(SLOW_INPUT, follow=follow, trials=trials, stage="lists")
