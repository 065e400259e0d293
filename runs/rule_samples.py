"""Runs the slow rules, judges and commands, on the responses that the tally kept for them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..core.case import ABSENT
from ..core.progress import Stop
from ..core.redaction import Redactor
from ..core.rule_tally import SAMPLE_SIZE, RubricCount, RuleTally, Sampled, Waiting
from ..rules import Context, Outcome, Rubric
from ..rules.evaluation import run
from ..rules.graders.judging import unanswered
from ..rules.responses import response_context
from ..rules.scoring import UNMET, holds
from .evidence import show_payload
from .judge import judge_for

if TYPE_CHECKING:
    from ..llm import Llm

MAX_SAMPLED = 100  # in a run, once each group has had its first turn
_NO_JUDGE = "Set LLM_PROVIDER and its key, and see the run's warnings. The server may be right."


@dataclass
class Settled:
    """What the samples add to the tally, by rubric and endpoint."""

    # The misses that a sample stands for: one of five in a group of 1,000 counts as 200.
    missed: Counter[tuple[int, str]] = field(default_factory=Counter)
    # Why no response of a group could be checked, when the verdict hung on that.
    unchecked: dict[tuple[int, str], str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


@dataclass
class _Group:
    key: tuple[int, str]
    rubric: Rubric
    count: RubricCount
    outcomes: tuple[str, ...]
    waiting: Waiting
    decided: int = 0
    missed: int = 0
    silence: tuple[int, str, Sampled] | None = None  # a judge's failure: rule, evidence, response


async def settle(
    rubrics: Sequence[Rubric], tally: RuleTally, llm: "Llm | None", redactor: Redactor, stop: Stop
) -> Settled:
    """Adds each slow rule's passes and failures to `tally`."""
    groups = [
        _Group(key, rubrics[key[0]], count, outcomes, waiting)
        for key, count in sorted(tally.counts.items())
        for outcomes, waiting in sorted(count.waiting.items())
    ]
    for group, sampled in _turns(groups):
        if stop.requested:
            return Settled(warnings=["Stopped before judges and commands had seen their sample."])
        context = _context(group.key[1], sampled, redactor)
        context.judge = judge_for(llm)
        await _run_slow_rules(group, sampled, context)
    settled = Settled()
    for group in groups:
        _account(group, settled)
    if llm is not None and any(group.silence for group in groups):
        settled.warnings += llm.warnings
    return settled


def _turns(groups: Sequence[_Group]) -> Iterator[tuple[_Group, Sampled]]:
    """Groups take turns, so that a token budget is spread over the endpoints."""
    taken = 0
    for turn in range(SAMPLE_SIZE):
        for group in groups:
            sample = group.waiting.sample
            if turn < len(sample) and (turn == 0 or taken < MAX_SAMPLED):
                taken += 1
                yield group, sample[sorted(sample)[turn]]


def _context(endpoint: str, sampled: Sampled, redactor: Redactor) -> Context:
    context = response_context(endpoint, sampled.exchange, sampled.tier, sampled.params)
    payload = context.names["request"].get("body", ABSENT)
    redactor = redactor.knowing([payload, dict(sampled.params)])
    sent = "" if payload is ABSENT else f" with the body {show_payload(payload, redactor)}"
    context.prompt = f"{endpoint}{sent}, answered with status {sampled.exchange.status}"
    context.excerpt = redactor.excerpt
    return context


async def _run_slow_rules(group: _Group, sampled: Sampled, context: Context) -> None:
    results = {
        position: await run(group.rubric.rules[position], context.names["text"], context)
        for position, outcome in enumerate(group.outcomes)
        if outcome == Outcome.PENDING
    }
    outcomes = list(group.outcomes)
    for position, result in results.items():
        if unanswered(result):
            group.silence = group.silence or (position, result.evidence, sampled)
        else:
            outcomes[position] = result.outcome
    missed = not holds(group.rubric, outcomes, {Outcome.PENDING})
    group.missed += missed
    group.decided += missed or holds(group.rubric, outcomes)
    for position, result in results.items():
        if outcomes[position] == Outcome.PASSED:
            group.count.passed[position] += 1
        elif outcomes[position] in UNMET:
            group.count.fail(position, result.evidence, result.hint, sampled.exchange, missed)


def _account(group: _Group, settled: Settled) -> None:
    rubric, outcomes = group.rubric, group.outcomes
    if not holds(rubric, outcomes, {Outcome.PENDING}):
        return  # the quick rules have counted these as misses already
    if group.decided:
        settled.missed[group.key] += round(group.waiting.count * group.missed / group.decided)
    elif group.silence:
        position, evidence, sampled = group.silence
        group.count.blame(position, evidence, _NO_JUDGE, sampled.exchange)
        settled.missed[group.key] += group.waiting.count
        settled.unchecked[group.key] = (
            f"{rubric.rules[position].id} could not be checked, as {evidence}"
        )
